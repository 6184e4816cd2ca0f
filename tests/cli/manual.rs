//! The manual: its commands print what it says that they do.

use crate::support::manual::{pages, run_blocks};
use crate::support::{Sandbox, project, run};

#[cfg(unix)]
#[test]
fn every_command_prints_what_the_manual_shows() {
    assert!(run_blocks("console") > 10);
}

#[cfg(unix)]
#[test]
fn the_first_command_of_the_readme_finds_a_fault_and_generates_nameservers() {
    let readme = std::fs::read_to_string(project("README.md")).unwrap();
    let command = readme
        .lines()
        .find(|line| line.starts_with("cargo run "))
        .unwrap()
        .replace("cargo run -q --", "strew");
    let sandbox = Sandbox::new();
    sandbox.copy("fixtures", "fixtures");
    run(sandbox.command("sh").args(["-c", &command]), "")
        .expect(0)
        .remarks("wrote 9 files")
        .prints("1 error in 1 file");
}

#[test]
fn the_generated_pages_are_current() {
    assert_generated("docs/rules.md", &[]);
    assert_generated("docs/reference/bind9cluster.md", &["Bind9Cluster"]);
    assert_generated("docs/reference/operator-kinds.md", &["operators"]);
    let index = std::fs::read_to_string(project("docs/rules.md")).unwrap();
    for rest in index.split("](rules/").skip(1) {
        let (family, _) = rest.split_once(".md").unwrap();
        assert_generated(&format!("docs/rules/{family}.md"), &[family]);
    }
}

fn assert_generated(page: &str, topic: &[&str]) {
    let arguments = [&["explain", "--format", "markdown"], topic].concat();
    let generated = Sandbox::new().strew(&arguments).expect(0).stdout;
    let committed = std::fs::read_to_string(project(page)).unwrap_or_default();
    assert!(
        generated == committed,
        "{page} is stale: run scripts/generate"
    );
}

#[test]
fn every_link_to_a_file_leads_to_one() {
    for (name, page) in pages() {
        let targets = page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains(':')) {
            assert!(
                project(&name).with_file_name(target).exists(),
                "{name} links to {target}"
            );
        }
    }
}
