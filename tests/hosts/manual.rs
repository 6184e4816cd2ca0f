//! The code blocks of the pages on hosts, and those of the manual that build.

use crate::support::{Run, Sandbox, project, run};

/// What the manual writes for the project's address.
pub const URL: &str = "https://github.com/OWNER/strew";

pub fn page() -> String {
    ["installing", "ci", "post-rendering"]
        .map(|name| std::fs::read_to_string(project(&format!("docs/{name}.md"))).unwrap())
        .concat()
}

pub fn snippets() -> Vec<String> {
    page()
        .split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap().1.to_owned())
        .collect()
}

/// The one block that starts so.
#[track_caller]
pub fn snippet(start: &str) -> String {
    let mut found: Vec<_> = snippets()
        .into_iter()
        .filter(|block| block.starts_with(start))
        .collect();
    assert_eq!(found.len(), 1, "blocks that start with {start:?}");
    found.remove(0)
}

/// Runs a script as a person would who pasted it.
pub fn paste(sandbox: &Sandbox, script: &str, environment: &[(&str, &str)]) -> Run {
    run(
        sandbox
            .command("bash")
            .args(["-e", "-o", "pipefail", "-c", script])
            .envs(environment.iter().copied()),
        "",
    )
}

#[test]
fn every_command_that_builds_prints_what_the_manual_shows() {
    assert!(crate::support::manual::run_blocks("shell-session") >= 2);
}
