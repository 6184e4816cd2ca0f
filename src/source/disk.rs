//! Files and folders on disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{git, is_manifest, normalise};
use crate::failure::{Failure, Result};
use crate::yaml::MAX_FILE_BYTES;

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
    start.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

/// The manifests below a folder, relative to it: in a git work tree, those that git does not ignore.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    // Without git, or in a folder that git ignores whole but the user asked for, there is still the walk.
    let listed =
        repository_root(folder).and_then(|_| git::work_tree_files(folder).ok()).filter(|files| !files.is_empty());
    let mut files = listed.map_or_else(|| walk(folder), Ok)?;
    files.retain(|path| is_manifest(path));
    Ok(files)
}

/// Links to folders are not followed, so there are no loops.
fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    let skipped = folder.as_os_str().len();
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.map_err(|error| {
            let cause = error.io_error().map_or(error.to_string(), io::Error::to_string);
            Failure::io("list", error.path().unwrap_or(folder), cause)
        })?;
        if !entry.file_type().is_dir() {
            // Cutting the text is several times faster than comparing components.
            let cut = entry
                .path()
                .to_str()
                .map(|text| Path::new(text[skipped..].trim_start_matches(std::path::is_separator)));
            files.extend(cut.or_else(|| entry.path().strip_prefix(folder).ok()).map(Path::to_owned));
        }
    }
    Ok(files)
}

/// At most one byte more than the limit, so that the caller can tell.
pub fn read_capped(reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let cap = MAX_FILE_BYTES as u64 + 1;
    let mut bytes = Vec::with_capacity(expected.min(cap) as usize + 1);
    reader.take(cap).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read(path: &Path, expected: u64) -> io::Result<Vec<u8>> {
    read_capped(File::open(path)?, expected)
}
