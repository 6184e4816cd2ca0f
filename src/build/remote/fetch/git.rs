//! The files of one commit, by `git fetch`.

use std::fs;
use std::path::PathBuf;

use super::{Run, cannot_write};
use crate::build::remote::item::{self, Reference};
use crate::build::versions::TagRange;

/// Not `file`, which reads this machine, nor `ext`, which runs a command.
const PROTOCOLS: &str = "https:ssh:http:git";
/// These win over the repository's own attributes, so that its files come as they are stored and no filter runs.
const ATTRIBUTES: &str = "* -filter -text -ident -working-tree-encoding\n";
/// A hook sets these for the user's own repository.
const HOOK_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
];

fn git(run: &Run, arguments: &[&str]) -> Result<String, String> {
    let mut command = run.command("git")?;
    for name in HOOK_VARIABLES {
        command.env_remove(name);
    }
    command.arg("--git-dir=git").args(arguments);
    // Several run at once, away from the terminal, so none can ask a question.
    command
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("SSH_ASKPASS_REQUIRE", "force");
    command.env("GIT_ALLOW_PROTOCOL", PROTOCOLS);
    run.output("git", command)
}

/// Gives the folder that holds them.
pub fn check_out(run: &Run, url: &str, reference: &Reference) -> Result<PathBuf, String> {
    git(run, &["init", "--quiet", "--bare", "--template="])?;
    let info = run.new_folder("git/info")?;
    fs::write(info.join("attributes"), ATTRIBUTES).map_err(cannot_write)?;
    let name = match reference {
        Reference::Name(name) => name.clone(),
        Reference::Range(range) => highest_tag(run, url, range)?,
    };
    // A server knows a commit only by its whole name, so one that is cut short must be looked for in the history.
    let commit = if item::is_commit(&name) && name.len() < 40 {
        git(
            run,
            &[
                "fetch",
                "--quiet",
                "--tags",
                "--",
                url,
                "refs/heads/*:refs/heads/*",
            ],
        )?;
        &name
    } else {
        git(
            run,
            &[
                "fetch",
                "--quiet",
                "--depth=1",
                "--no-tags",
                "--",
                url,
                &name,
            ],
        )?;
        "FETCH_HEAD"
    };
    let copy = run.new_folder("copy")?;
    git(
        run,
        &["--work-tree=copy", "read-tree", "--reset", "-u", commit],
    )?;
    Ok(copy)
}

fn highest_tag(run: &Run, url: &str, range: &TagRange) -> Result<String, String> {
    let listed = git(run, &["ls-remote", "--tags", "--refs", "--", url])?;
    let tags = listed
        .lines()
        .filter_map(|line| Some(line.split_once("refs/tags/")?.1));
    Ok(format!("refs/tags/{}", range.highest(tags)?))
}
