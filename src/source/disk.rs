//! Files and folders on disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::git::{self, Listing};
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
    let is_bare = |folder: &&Path| {
        ["HEAD", "objects", "refs"]
            .iter()
            .all(|name| folder.join(name).exists())
    };
    let bare = start.ancestors().find(is_bare)?;
    let is_content = repository_root(bare).is_some_and(|root| git::tracks(&root, bare));
    (!is_content).then(|| bare.into())
}

/// The manifests below a folder. What git ignores is left out, unless that is the folder itself.
pub fn list(folder: &Path) -> Result<Listing> {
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
fn is_ignored(root: &Path, folder: &Path, listing: &Listing) -> bool {
    let is_keep_file = |file: &PathBuf| {
        let is_hidden = file
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        is_hidden && !is_manifest(file)
    };
    (listing.repositories.is_empty() && listing.files.iter().all(is_keep_file))
        || git::ignores_manifests_in(root, folder)
}

/// The folders two levels down are walked on all cores. Links to folders are not followed, so there are no loops.
fn walk(top: &Path) -> Result<Listing> {
    const SHARED_DEPTH: usize = 2;
    let (mut files, folders) =
        entries(top, WalkDir::new(top).max_depth(SHARED_DEPTH), SHARED_DEPTH)?;
    let below = parallel::flat_map(folders.len(), &folders, |folder| {
        [entries(top, WalkDir::new(folder), 0)]
    });
    for found in below {
        files.extend(found?.0);
    }
    Ok(Listing {
        files,
        ..Listing::default()
    })
}

/// The files that a walk meets, relative to `top`, and the folders that it meets at `depth`.
fn entries(top: &Path, walk: WalkDir, depth: usize) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for entry in walk
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
    {
        let entry = entry.map_err(|error| {
            let cause = error
                .io_error()
                .map_or(error.to_string(), io::Error::to_string);
            Failure::io("list", error.path().unwrap_or(top), cause)
        })?;
        if !entry.file_type().is_dir() {
            files.extend(entry.path().strip_prefix(top).map(Path::to_owned));
        } else if entry.depth() == depth {
            folders.push(entry.into_path());
        }
    }
    Ok((files, folders))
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
