//! Paths that the user names. A workflow names the same ones for every commit, and a commit can put a link there.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{disk, git, read_capped};
use crate::failure::{Failure, Result};

/// How many links one path may pass through.
const MAX_LINKS: usize = 40;

/// Fails if `path` leaves a repository, or enters its `.git`, by a link that git tracks. Other links are the user's own.
pub fn refuse_committed_link(path: &Path) -> Result<()> {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let Some(link) = escaping_link(&whole, &mut 0) else {
        return Ok(());
    };
    let message = format!("{} is a link out of the repository", link.display());
    Err(Failure::new(message).help("name the place that it leads to, if that is meant"))
}

fn escaping_link(path: &Path, followed: &mut usize) -> Option<PathBuf> {
    for step in path.ancestors() {
        let Ok(target) = step.read_link() else {
            continue;
        };
        *followed += 1;
        if *followed > MAX_LINKS {
            return Some(step.into());
        }
        let folder = disk::absolute(step.parent()?, Path::new(""));
        let (link, target) = (folder.join(step.file_name()?), folder.join(target));
        if let Some(root) = disk::repository_root(&folder)
            && !is_content(&root, &disk::absolute(&folder, &target))
            && git::tracks(&root, &link)
        {
            return Some(link);
        }
        if let Some(further) = escaping_link(&target, followed) {
            return Some(further);
        }
    }
    None
}

fn is_content(root: &Path, path: &Path) -> bool {
    path.strip_prefix(root)
        .is_ok_and(|below| !below.iter().any(|name| name.eq_ignore_ascii_case(".git")))
}

/// The bytes of a file that a flag names, from the disk.
#[expect(clippy::disallowed_methods, reason = "the user chose the path")]
pub fn read_named(path: &Path) -> Result<Vec<u8>> {
    refuse_committed_link(path)?;
    File::open(path)
        .and_then(|file| read_capped(file, 0))
        .map_err(|error| Failure::io("read", path, error))
}
