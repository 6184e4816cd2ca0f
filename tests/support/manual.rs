//! Runs the commands in the manual.
//!
//! In a block, each `$` line is run by `sh` in a repository that holds `fixtures`, and is followed by its output, standard
//! error included. A line of `...` stands for any lines. A tutorial that names no fixture starts from an empty
//! repository, and each of its `yaml` blocks that begins with `# PATH` is written to that file.

use super::{Sandbox, project, run};

/// Each page's name and text.
pub fn pages() -> Vec<(String, String)> {
    let mut names = vec!["README.md".to_owned(), "ARCHITECTURE.md".to_owned()];
    names.extend(["CHANGELOG.md", "CONTRIBUTING.md"].map(String::from));
    for entry in walkdir::WalkDir::new(project("docs")) {
        let entry = entry.unwrap();
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(project("")).unwrap();
            names.push(name.display().to_string());
        }
    }
    let read = |name: String| {
        let text = std::fs::read_to_string(project(&name)).unwrap();
        (name, text)
    };
    names.into_iter().map(read).collect()
}

/// Asserts that each command in the blocks with this tag prints what is shown, and returns how many there are.
pub fn run_blocks(tag: &str) -> usize {
    let (mut faults, mut commands) = (Vec::new(), 0);
    for (name, page) in pages() {
        if !page.contains(&format!("```{tag}")) {
            continue;
        }
        let sandbox = Sandbox::repository(&[]);
        let starts_empty = name.starts_with("docs/tutorial-") && !page.contains("fixtures");
        if !starts_empty {
            sandbox.copy("fixtures", "fixtures");
            sandbox.commit();
        }
        for step in steps(&page, tag) {
            let (command, shown) = match step {
                Step::Run { command, shown } => (command, shown),
                Step::Write { path, text } => {
                    if name.starts_with("docs/tutorial-") {
                        sandbox.write(&path, text);
                    }
                    continue;
                }
            };
            let printed = run(
                sandbox
                    .command("sh")
                    .args(["-c", &format!("exec 2>&1; {command}")]),
                "",
            )
            .stdout;
            if !fits(&lines(&shown), &lines(&printed)) {
                faults.push(format!("{name}: $ {command}\n{printed}"));
            }
            commands += 1;
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    commands
}

enum Step {
    Write { path: String, text: String },
    Run { command: String, shown: String },
}

fn steps(page: &str, tag: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in page.split("\n```").skip(1).step_by(2) {
        if let Some((path, text)) = block
            .strip_prefix("yaml\n# ")
            .and_then(|rest| rest.split_once('\n'))
        {
            let (path, text) = (path.into(), format!("{text}\n"));
            steps.push(Step::Write { path, text });
        } else if block.starts_with(tag) {
            for step in block.replace("\\\n", "").split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                let (command, shown) = (command.into(), shown.into());
                steps.push(Step::Run { command, shown });
            }
        }
    }
    steps
}

fn lines(text: &str) -> Vec<&str> {
    text.trim_end().lines().map(str::trim_end).collect()
}

fn fits(shown: &[&str], printed: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        ["...", rest @ ..] => (0..=printed.len()).any(|skipped| fits(rest, &printed[skipped..])),
        [line, rest @ ..] => printed.first() == Some(line) && fits(rest, &printed[1..]),
    }
}
