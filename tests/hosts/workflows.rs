//! What can be checked of the workflows and the Action without running them.

use serde_json::Value;

use crate::manual;
use crate::support::{Sandbox, each, project, run};

fn read(file: &str) -> Value {
    serde_yaml::from_str(&std::fs::read_to_string(project(file)).unwrap()).unwrap()
}

#[test]
fn actionlint_accepts_the_workflows_of_the_project_and_of_the_manual() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.copy(".github", ".github");
    // Only of a local action does actionlint know the inputs.
    sandbox.write("action.yml", std::fs::read(project("action.yml")).unwrap());
    for snippet in manual::snippets()
        .iter()
        .filter(|snippet| snippet.starts_with("# .github/workflows/"))
    {
        sandbox.write(
            &snippet.lines().next().unwrap()[2..],
            snippet.replace("OWNER/strew@v0.1.0", "./"),
        );
    }
    let files = sandbox.list(".github/workflows");
    assert!(
        ["ci.yml", "release.yml", "scan.yml", "strew.yml"]
            .iter()
            .all(|file| files.iter().any(|it| it == file))
    );
    // Without shellcheck, actionlint would pass over the scripts in silence.
    run(sandbox.command("shellcheck").arg("--version"), "").expect(0);
    run(&mut sandbox.command("actionlint"), "").expect(0);

    sandbox.edit(".github/workflows/scan.yml", "only-new:", "only-old:");
    run(&mut sandbox.command("actionlint"), "")
        .expect(1)
        .says("only-old");
}

#[test]
fn every_remote_action_is_pinned_to_a_commit() {
    let mut pinned = 0;
    for file in [
        "action.yml",
        "integrations/action/cache/action.yml",
        "integrations/action/program/action.yml",
        ".github/workflows/ci.yml",
        ".github/workflows/release.yml",
    ] {
        let text = std::fs::read_to_string(project(file)).unwrap();
        let used = text.lines().filter_map(|line| line.split_once("uses: "));
        for (action, reference) in used.filter_map(|(_, action)| action.split_once('@')) {
            let digits = reference.chars().take_while(char::is_ascii_hexdigit);
            assert_eq!(digits.count(), 40, "{file} uses {action}@{reference}");
            pinned += 1;
        }
    }
    assert!(pinned > 0);
}

#[test]
fn no_script_of_the_action_holds_an_expression() {
    for action in ["action.yml", "integrations/action/program/action.yml"].map(read) {
        let scripts: Vec<_> = each(&action["runs"]["steps"])
            .filter_map(|step| step["run"].as_str())
            .collect();
        assert!(
            !scripts.is_empty() && !scripts.concat().contains("${{"),
            "{scripts:?}"
        );
    }
}

#[test]
fn the_manual_lists_every_input_output_and_hook() {
    let page = manual::page();
    let listed = |heading: &str| -> Vec<_> {
        let rows = page
            .lines()
            .skip_while(|line| !line.starts_with(heading))
            .skip(2);
        rows.take_while(|row| row.starts_with('|'))
            .map(|row| row.split('`').nth(1).unwrap())
            .collect()
    };
    let (action, hooks) = (read("action.yml"), read(".pre-commit-hooks.yaml"));
    assert_eq!(
        listed("| Input |"),
        Vec::from_iter(action["inputs"].as_object().unwrap().keys())
    );
    assert_eq!(
        listed("| Output |"),
        Vec::from_iter(action["outputs"].as_object().unwrap().keys())
    );
    assert_eq!(
        listed("| Hook |"),
        Vec::from_iter(each(&hooks).map(|hook| hook["id"].as_str().unwrap()))
    );
}
