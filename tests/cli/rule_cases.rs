//! What each rule says: its message, place, help and fix, for the cases in `fixtures/rules/RULE/`.
//!
//! A case is a YAML file, or a folder of files. It must trip the rule, unless its name starts with `near-miss`.
//! It is given to `strew check`; a file whose first line is `# run: ARGUMENTS` is piped to that command instead.
//! `findings.snap` holds what strew says of a rule's cases. To accept a change, run this and read git's diff:
//!
//! ```sh
//! INSTA_UPDATE=always cargo test --test cli rule_cases
//! ```

use std::collections::BTreeSet;
use std::panic::catch_unwind;

use rayon::prelude::*;

use crate::support::{Sandbox, project};

/// The rules that need a real build, a link or a huge file, each with the tests that trip it.
const TESTED_ELSEWHERE: &[(&str, &str)] = &[
    ("bindy-config-map-size", "tests/cli/zones.rs"),
    ("build-function-refuses", "tests/hosts/generated.rs"),
    ("build-setting-reaches-no-pod", "tests/hosts/tracing.rs"),
    ("build-stray-file", "tests/cli/flux.rs"),
    ("dns-record-set-too-large", "tests/cli/zones.rs"),
    ("dns-too-large-to-apply", "tests/cli/zones.rs"),
    ("yaml-stray-link", "tests/cli/robustness.rs"),
];

struct Case {
    rule: String,
    name: String,
}

impl Case {
    fn all_of(rule: &str) -> Vec<Self> {
        entries(&format!("fixtures/rules/{rule}"))
            .into_iter()
            .filter(|name| !name.starts_with("findings.snap"))
            .map(|name| Self {
                rule: rule.into(),
                name,
            })
            .collect()
    }

    fn is_near_miss(&self) -> bool {
        self.name.starts_with("near-miss")
    }

    /// What strew says, and then what `--fix` would change.
    fn run(&self) -> String {
        let sandbox = Sandbox::new();
        let source = format!("fixtures/rules/{}/{}", self.rule, self.name);
        let path = if project(&source).is_dir() {
            sandbox.copy(&source, ".");
            "."
        } else {
            let bytes = std::fs::read(project(&source)).unwrap();
            if let Some(arguments) = own_arguments(&bytes) {
                let run = sandbox.pipe(&arguments, &bytes).ran();
                return self.findings_in(&(run.stderr + "\n\n" + &run.stdout));
            }
            sandbox.write(&self.name, bytes);
            &self.name
        };
        let check = ["check", "--pedantic", "--no-build", path];
        let run = sandbox.strew(&check).ran();
        assert!(run.status < 2, "{source}: {}", run.stderr);
        let mut said = self.findings_in(&run.stdout);
        if said.contains("`strew check --fix`") {
            let fix = [&check[..], &["--fix", "--diff"]].concat();
            said += &sandbox.strew(&fix).ran().stdout;
        }
        said
    }

    /// The rule's own findings whole, and other rules' by name, so that a rewording changes one snapshot.
    fn findings_in(&self, output: &str) -> String {
        let mut findings = String::new();
        for paragraph in output.split("\n\n") {
            let Some((heading, _)) = paragraph.split_once("]: ") else {
                continue;
            };
            match heading.split_once('[') {
                Some((_, rule)) if rule == self.rule => findings += &format!("{paragraph}\n"),
                Some(("error" | "warning" | "note", _)) => {
                    findings += &format!("also {heading}]\n")
                }
                _ => {}
            }
        }
        findings
    }
}

fn own_arguments(file: &[u8]) -> Option<Vec<&str>> {
    let first_line = str::from_utf8(file).ok()?.lines().next()?;
    Some(first_line.strip_prefix("# run: ")?.split(' ').collect())
}

fn entries(folder: &str) -> BTreeSet<String> {
    std::fs::read_dir(project(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

/// What is wrong with a rule's cases.
fn faults_of(rule: &str) -> Vec<String> {
    let (mut faults, mut snapshot) = (Vec::new(), String::new());
    for case in Case::all_of(rule) {
        let said = case.run();
        match (said.contains(&format!("[{rule}]: ")), case.is_near_miss()) {
            (true, true) => faults.push(format!("{rule}/{} trips the rule", case.name)),
            (false, false) => faults.push(format!("{rule}/{} does not trip the rule", case.name)),
            _ => {}
        }
        snapshot += &format!("=== {}\n", case.name);
        for line in said.lines() {
            snapshot.extend([line.trim_end(), "\n"]);
        }
        snapshot.push('\n');
    }
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(project(&format!("fixtures/rules/{rule}")));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();
    // insta prints the difference and panics. The other rules are still to be compared.
    if catch_unwind(|| insta::assert_snapshot!("findings", snapshot)).is_err() {
        faults.push(format!("{rule} differs from its snapshot"));
    }
    faults
}

#[test]
fn each_rule_says_what_its_snapshot_holds() {
    let faults: Vec<_> = entries("fixtures/rules")
        .par_iter()
        .flat_map(|rule| faults_of(rule))
        .collect();
    assert!(
        faults.is_empty(),
        "{}\nTo accept a difference: INSTA_UPDATE=always cargo test --test cli rule_cases",
        faults.join("\n")
    );
}

#[test]
fn each_rule_has_a_case_that_trips_it_and_a_near_miss() {
    let list = Sandbox::new().strew(&["explain"]).expect(0).stdout;
    let mut rules: BTreeSet<_> = list
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    for (rule, tests) in TESTED_ELSEWHERE {
        let source = std::fs::read_to_string(project(tests)).unwrap();
        assert!(
            rules.remove(rule) && source.contains(rule),
            "{rule} is not tested in {tests}"
        );
    }
    let folders = entries("fixtures/rules");
    let mut faults = Vec::new();
    for rule in rules {
        let cases = if folders.contains(rule) {
            Case::all_of(rule)
        } else {
            Vec::new()
        };
        if cases.iter().all(Case::is_near_miss) {
            faults.push(format!(
                "add a case to fixtures/rules/{rule}/ that trips the rule"
            ));
        }
        if !cases.iter().any(Case::is_near_miss) {
            faults.push(format!("add fixtures/rules/{rule}/near-miss.yaml"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
