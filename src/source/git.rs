//! Reads commits and the index by running git, which works in shallow clones and linked work trees.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::Instant;

use super::Program;
use super::program::log_run;
use crate::failure::{Failure, Result};

pub struct Blob {
    pub id: String,
    pub mode: EntryMode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryMode {
    File,
    Link,
    Submodule,
}

/// The files of one commit, or of the index, by absolute path.
pub type TrackedFiles = BTreeMap<PathBuf, Blob>;

/// git, for the repository whose top is `root`. Below the top, git would take a committed folder with `HEAD`, `objects`
/// and `refs` for a repository, and obey its configuration.
pub fn command(root: &Path, arguments: &[&str]) -> io::Result<Command> {
    static GIT: OnceLock<Option<Program>> = OnceLock::new();
    let git = GIT.get_or_init(|| Program::find("git").ok()).as_ref();
    let mut command = git
        .ok_or_else(|| io::Error::other("it is not on the PATH"))?
        .command();
    command
        .current_dir(root)
        .args(["-c", "core.fsmonitor=false"])
        .args(arguments)
        .stdin(Stdio::null());
    // In a hook these are set for the user's own work tree, and mislead git in a submodule.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    Ok(command)
}

fn output_of(command: &mut Command) -> io::Result<Output> {
    let started = Instant::now();
    let output = command.output();
    log_run(command, started);
    output
}

pub(super) fn run(root: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let output = command(root, arguments)
        .and_then(|mut command| output_of(&mut command))
        .map_err(|error| Failure::new(format!("cannot run git: {error}")))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(Failure::new(format!(
        "`git {}` failed: {}",
        arguments[0],
        String::from_utf8_lossy(&output.stderr).trim()
    )))
}

fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
}

fn path(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).split('/').collect();
}

/// What git does not ignore in a folder, relative to it.
#[derive(Default)]
pub struct FolderContents {
    pub files: Vec<PathBuf>,
    /// Submodules and untracked clones, which git does not look into.
    pub repositories: Vec<PathBuf>,
}

/// `None` if git is not installed, or the folder is not in a repository after all.
pub fn list_work_tree(root: &Path, folder: &Path) -> Result<Option<FolderContents>> {
    let arguments = [
        "ls-files",
        "-z",
        "-t",
        "--stage",
        "--others",
        "--exclude-standard",
    ];
    let Ok(output) = list_below(root, folder, &arguments) else {
        return Ok(None);
    };
    let complaint = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        if complaint.contains("not a git repository") {
            return Ok(None);
        }
        let cause = complaint
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("fatal: ");
        let advice = complaint
            .lines()
            .map(str::trim)
            .find(|line| line.starts_with("git "));
        let failure = Failure::new(format!(
            "git refuses to say which files it ignores: {cause}"
        ));
        return Err(failure.help(
            advice
                .map(|line| format!("run `{line}`"))
                .unwrap_or_default(),
        ));
    }
    let below = folder.strip_prefix(root).unwrap_or(folder);
    let mut listing = FolderContents::default();
    for record in records(&output.stdout) {
        let (path, is_repository) = match (record.strip_prefix(b"? "), entry(record)) {
            (Some(untracked), _) => (path(untracked), untracked.ends_with(b"/")),
            (None, Some((tracked, [_, mode, id]))) => {
                (tracked, blob(mode, id).mode == EntryMode::Submodule)
            }
            (None, None) => continue,
        };
        let Ok(path) = path.strip_prefix(below) else {
            continue;
        };
        if is_repository {
            listing.repositories.push(path.components().collect());
        } else {
            listing.files.push(path.into());
        }
    }
    // A file with conflicts is listed once for each side.
    listing.files.dedup();
    Ok(Some(listing))
}

/// Runs a listing of git's on one path, which is no pattern.
fn list_below(root: &Path, path: &Path, arguments: &[&str]) -> io::Result<Output> {
    let below = path.strip_prefix(root).unwrap_or(path);
    let mut command = command(root, arguments)?;
    command.env("LC_ALL", "C").env("GIT_LITERAL_PATHSPECS", "1");
    output_of(command.arg("--").arg(Path::new(".").join(below)))
}

/// Whether the index has anything at or below `path`. If git cannot say, it may.
pub fn tracks(root: &Path, path: &Path) -> bool {
    !list_below(root, path, &["ls-files"])
        .is_ok_and(|output| output.status.success() && output.stdout.is_empty())
}

/// The ignored files and folders, by absolute path. `None` if git refuses the repository.
pub fn ignored(root: &Path) -> Option<HashSet<PathBuf>> {
    let arguments = [
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ];
    // As for a walk, nothing is ignored where there is no git.
    let Ok(output) = list_below(root, root, &arguments) else {
        return Some(HashSet::new());
    };
    let is_answer = output.status.success()
        || String::from_utf8_lossy(&output.stderr).contains("not a git repository");
    let paths = records(&output.stdout).map(|record| root.join(path(record)));
    is_answer.then(|| paths.collect())
}

/// Whether git would ignore any new manifest in this folder.
pub fn ignores_manifests_in(root: &Path, folder: &Path) -> bool {
    let manifest = folder.join("any-manifest.yaml");
    let manifest = manifest.to_string_lossy();
    run(root, &["check-ignore", "--quiet", "--no-index", &manifest]).is_ok()
}

/// Whether `.gitattributes` has git store the file in another form, as git-crypt and LFS do.
pub fn has_filter(root: &Path, file: &Path) -> bool {
    let answer = run(
        root,
        &["check-attr", "-z", "filter", "--", &file.to_string_lossy()],
    )
    .unwrap_or_default();
    let filter = records(&answer).nth(2);
    filter.is_some_and(|filter| !matches!(filter, b"unspecified" | b"unset"))
}

/// The remote from which a partial clone gets the objects that it lacks.
pub fn promisor_remote(root: &Path) -> Option<String> {
    let found = run(
        root,
        &["config", "--get-regexp", r"^remote\..*\.promisor$", "true"],
    )
    .ok()?;
    let line = str::from_utf8(&found).ok()?.lines().next()?;
    Some(
        line.strip_prefix("remote.")?
            .rsplit_once(".promisor ")?
            .0
            .into(),
    )
}

/// The objects that are here. Any other way of asking fetches those that are not.
pub fn local_objects(root: &Path) -> Result<HashSet<String>> {
    let arguments = [
        "cat-file",
        "--batch-all-objects",
        "--unordered",
        "--batch-check=%(objectname)",
    ];
    let listing = run(root, &arguments)?;
    Ok(String::from_utf8_lossy(&listing)
        .lines()
        .map(String::from)
        .collect())
}

/// Fetches objects as git itself does for a partial clone.
pub fn fetch_objects(root: &Path, remote: &str, ids: &[&str]) -> io::Result<()> {
    let mut fetch = command(
        root,
        &[
            "-c",
            "fetch.negotiationAlgorithm=noop",
            "fetch",
            "--quiet",
            "--stdin",
        ],
    )?;
    fetch.args([
        "--no-tags",
        "--no-write-fetch-head",
        "--recurse-submodules=no",
        "--filter=blob:none",
    ]);
    fetch
        .args(["--", remote])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = fetch.spawn()?;
    let sent = child
        .stdin
        .take()
        .map(|mut list| list.write_all((ids.join("\n") + "\n").as_bytes()));
    child.wait()?;
    sent.unwrap_or(Ok(()))
}

pub fn index(root: &Path) -> Result<TrackedFiles> {
    let listing = run(root, &["ls-files", "-z", "--stage"])?;
    let mut snapshot = TrackedFiles::new();
    for (file, [mode, id, stage]) in records(&listing).filter_map(entry) {
        if stage != "0" {
            return Err(
                Failure::new(format!("{} has unresolved conflicts", file.display()))
                    .help("resolve them and `git add` it"),
            );
        }
        snapshot.insert(root.join(file), blob(mode, id));
    }
    Ok(snapshot)
}

/// The tracked files that a sparse checkout leaves off the disk.
pub fn outside_cone(root: &Path) -> Option<TrackedFiles> {
    // Asking git takes longer than checking a small repository. A linked work tree keeps its settings elsewhere.
    let folder = root.join(".git");
    if !folder.is_file() && !folder.join("info/sparse-checkout").exists() {
        return None;
    }
    let listing = run(root, &["ls-files", "-z", "-t", "--stage"]).ok()?;
    let skipped = records(&listing)
        .filter(|record| record.starts_with(b"S "))
        .filter_map(entry);
    let blobs = skipped.map(|(file, [_, mode, id])| (root.join(file), blob(mode, id)));
    Some(blobs.filter(|(file, _)| !file.exists()).collect())
}

pub fn commit(root: &Path, revision: &str) -> Result<TrackedFiles> {
    let named = object_id(root, revision).ok_or_else(|| unknown_revision(root, revision))?;
    let tree = object_id(root, &format!("{named}^{{tree}}"))
        .ok_or_else(|| unknown_revision(root, revision))?;
    let listing = run(root, &["ls-tree", "-r", "-z", "--full-tree", &tree])?;
    let files = records(&listing).filter_map(entry);
    Ok(files
        .map(|(file, [mode, _, id])| (root.join(file), blob(mode, id)))
        .collect())
}

fn object_id(root: &Path, name: &str) -> Option<String> {
    let arguments = ["rev-parse", "--verify", "--quiet", "--end-of-options", name];
    let id = run(root, &arguments).ok()?;
    Some(String::from_utf8_lossy(&id).trim().into())
}

/// "WORD WORD WORD\tPATH"
fn entry(record: &[u8]) -> Option<(PathBuf, [&str; 3])> {
    let tab = record.iter().position(|byte| *byte == b'\t')?;
    let mut words = str::from_utf8(&record[..tab]).ok()?.split(' ');
    Some((
        path(&record[tab + 1..]),
        [words.next()?, words.next()?, words.next()?],
    ))
}

fn blob(mode: &str, id: &str) -> Blob {
    let mode = match mode {
        "160000" => EntryMode::Submodule,
        "120000" => EntryMode::Link,
        _ => EntryMode::File,
    };
    Blob {
        id: id.into(),
        mode,
    }
}

fn unknown_revision(root: &Path, revision: &str) -> Failure {
    if revision.contains("..") {
        return Failure::new(format!(
            "`{revision}` is a range, and one revision is wanted"
        ))
        .help("give each side by itself; for where a branch forked, use `$(git merge-base A B)`");
    }
    let shallow = match run(root, &["rev-parse", "--is-shallow-repository"]) {
        Ok(answer) => answer.starts_with(b"true"),
        Err(failure) => return failure,
    };
    if !shallow {
        return Failure::new(format!("git knows no revision `{revision}`"))
            .help("check its spelling, or run `git fetch`");
    }
    let is_hash = revision.len() >= 7 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    // A server gives a commit only for its whole hash.
    let mend = if revision.contains(['~', '^']) || (is_hash && revision.len() < 40) {
        "git fetch --unshallow".into()
    } else if is_hash {
        format!("git fetch --depth 1 origin {revision}")
    } else if let Some(branch) = revision.strip_prefix("origin/") {
        format!("git fetch --depth 1 origin {branch}:refs/remotes/origin/{branch}")
    } else {
        format!("git fetch --depth 1 origin {revision}:{revision}")
    };
    Failure::new(format!("this shallow clone does not have `{revision}`"))
        .help(format!("run `{mend}`"))
}
