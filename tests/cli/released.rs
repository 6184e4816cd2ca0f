//! What the first release read, wrote and offered still works.
//!
//! `fixtures/released` holds that release's own output. Never bring it up to date: a difference is a break.

use serde_json::Value;

use crate::objects::GITHUB;
use crate::support::{Sandbox, project};

/// The fields of a result that are prose, and may be reworded.
const WORDING: &[&str] = &[
    "message",
    "help",
    "reason",
    "why",
    "label",
    "assumptions",
    "notes",
];

fn released(path: &str) -> String {
    std::fs::read_to_string(project(&format!("fixtures/released/{path}"))).unwrap()
}

#[test]
fn its_configuration_suppressions_policy_tests_and_rendered_folder_still_open() {
    let sandbox = Sandbox::new();
    sandbox.copy("fixtures/released/stored-files", ".");
    sandbox
        .strew(&[
            "render",
            "src",
            "--out=rendered",
            "--lower-zone-awareness",
            "--check",
        ])
        .expect(0);
    sandbox.strew(&["policy", "test", "src"]).expect(0);
    let summary = &sandbox.json(&["check"])["summary"];
    assert_eq!([&summary["errors"], &summary["suppressed"]], [0, 2]);
}

#[test]
fn its_commands_flags_and_rules_are_still_there() {
    let sandbox = Sandbox::new();
    for line in released("flags.txt").lines() {
        let (command, flags) = line.split_once(':').unwrap();
        let arguments: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        let help = sandbox.strew(&arguments).expect(0).stdout;
        let words: Vec<_> = help.split([' ', '\n', ',', '[', '=']).collect();
        // The help hides a flag that does nothing for its command.
        for flag in flags
            .split_whitespace()
            .filter(|flag| !words.contains(flag))
        {
            let arguments: Vec<_> = command.split_whitespace().chain([flag]).collect();
            let refusal = sandbox.strew(&arguments).stderr;
            assert!(
                !refusal.contains("unexpected argument"),
                "`{command}` has lost {flag}"
            );
        }
    }
    let list = sandbox.strew(&["explain"]).expect(0).stdout;
    let rules: Vec<_> = list
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    for rule in include_str!("../../fixtures/released/rule-names.txt").lines() {
        assert!(rules.contains(&rule), "{rule} is gone");
    }
}

/// A result may gain fields, and its sentences may change.
fn assert_holds(then: &Value, now: &Value, path: &str) {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (key, value) in then {
                assert!(now.contains_key(key), "{path}.{key} is gone");
                if !WORDING.contains(&key.as_str()) {
                    assert_holds(value, &now[key], &format!("{path}.{key}"));
                }
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (index, (then, now)) in then.iter().zip(now).enumerate() {
                assert_holds(then, now, &format!("{path}[{index}]"));
            }
        }
        (Value::String(sentence), Value::String(_)) if sentence.contains(' ') => {}
        _ => assert_eq!(then, now, "{path}"),
    }
}

#[test]
fn its_json_results_keep_their_fields_and_values() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.copy("fixtures/released/results/input", ".");
    sandbox.commit();
    let compare = |name: &str, command: &str| {
        let then = serde_json::from_str(&released(&format!("results/{name}.json"))).unwrap();
        let arguments: Vec<_> = command.split(' ').collect();
        assert_holds(&then, &sandbox.strew(&arguments).json(), name);
    };
    compare("check", "check --format=json selector-matches-nothing.yaml");
    compare("spread", "spread --format=json src --zones=a,b,c");
    let caller = format!("--issuer={GITHUB} --subject=repo:acme@41/shop@7001:ref:refs/heads/main");
    compare(
        "place",
        &format!(
            "place --format=json src --workload=shop --capacity=capacity.json --explain {caller}"
        ),
    );
    for verb in ["status", "access", "test"] {
        compare(verb, &format!("policy {verb} --format=json src"));
    }
    // The change fails a test, which would be one more new finding.
    sandbox.git(&["rm", "--quiet", "src/policies/tests.yaml"]);
    sandbox.commit();
    let cells = "src/policies/cells.yaml";
    sandbox.write(cells, sandbox.read(cells).replace("env: dev", "env: prod"));
    compare("diff", "diff --format=json HEAD -- src");
}
