//! Files and folders on disk.

use std::fs::{self, File, FileType};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::git::{self, FolderContents};
use super::{is_manifest, normalise, read_capped};
use crate::failure::{Failure, Result};
use crate::parallel;

/// The path with the links in its folders resolved, so that one file has one name. It need not exist.
pub fn absolute(cwd: &Path, path: &Path) -> PathBuf {
    let joined = cwd.join(path);
    if let Some(folder) = fs::canonicalize(&joined).ok().filter(|real| real.is_dir()) {
        return folder;
    }
    match (joined.parent(), joined.file_name()) {
        (Some(parent), Some(name)) => absolute(cwd, parent).join(name),
        _ => normalise(&joined),
    }
}

pub fn repository_root(start: &Path) -> Option<PathBuf> {
    start
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .map(Path::to_owned)
}

/// The bare repository that `start` is in. A committed folder that looks like one is just files.
pub fn bare_repository(start: &Path) -> Option<PathBuf> {
    let bare = start.ancestors().find(|folder| is_git_folder(folder))?;
    let is_content = repository_root(bare).is_some_and(|root| git::tracks(&root, bare));
    (!is_content).then(|| bare.into())
}

fn is_git_folder(folder: &Path) -> bool {
    let parts = ["HEAD", "objects", "refs"];
    parts.iter().all(|name| folder.join(name).exists())
}

/// The manifests below a folder. What git ignores is left out, unless that is the folder itself.
pub fn list(folder: &Path) -> Result<FolderContents> {
    let root = repository_root(folder);
    let listed = match &root {
        Some(root) => git::list_work_tree(root, folder)?,
        None => None,
    };
    let mut listing = match listed.zip(root) {
        Some((listing, root)) if root == folder || !is_ignored(&root, folder, &listing) => listing,
        _ => walk(folder)?,
    };
    listing.files.retain(|path| is_manifest(path));
    Ok(listing)
}

/// Whether git ignores the manifests in a folder, or all but a file such as `.gitkeep`.
fn is_ignored(root: &Path, folder: &Path, listing: &FolderContents) -> bool {
    (listing.repositories.is_empty() && listing.files.iter().all(|file| is_keep_file(file)))
        || git::ignores_manifests_in(root, folder)
}

fn is_keep_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".") && !is_manifest(file)
}

/// Each level of folders is listed on all cores. Links to folders are not followed, so there are no loops.
fn walk(top: &Path) -> Result<FolderContents> {
    let mut listing = FolderContents::default();
    let mut level = vec![PathBuf::new()];
    while !level.is_empty() {
        let listed = parallel::flat_map(level.len(), &level, |below| {
            [entries(top, below).map_err(|error| Failure::io("list", &top.join(below), error))]
        });
        level.clear();
        for entries in listed {
            for (path, kind) in entries? {
                match kind.is_dir() {
                    true => level.push(path),
                    false => listing.files.push(path),
                }
            }
        }
    }
    Ok(listing)
}

/// What is in the folder `below`, relative to `top` as that is.
fn entries(top: &Path, below: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(top.join(below))? {
        let entry = entry?;
        let name = entry.file_name();
        if name != ".git" {
            entries.push((below.join(name), entry.file_type()?));
        }
    }
    Ok(entries)
}

/// The bytes of a small, ordinary file, with no call to ask what it is first. `None` for all else, errors included.
#[cfg(unix)]
pub fn read_small(path: &Path) -> Option<Vec<u8>> {
    use std::os::unix::fs::OpenOptionsExt;
    // A link fails to open, and a pipe does not make us wait.
    let mut file = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)
        .ok()?;
    let mut buffer = [0; 8192];
    let size = file
        .read(&mut buffer)
        .ok()
        .filter(|size| (1..buffer.len()).contains(size))?;
    (file.read(&mut buffer[size..]).ok()? == 0).then(|| buffer[..size].to_vec())
}

#[cfg(not(unix))]
pub fn read_small(_: &Path) -> Option<Vec<u8>> {
    None
}

#[expect(clippy::disallowed_methods, reason = "`Tree` has vetted the path")]
pub fn read(path: &Path, expected: u64) -> io::Result<Vec<u8>> {
    read_capped(File::open(path)?, expected)
}
