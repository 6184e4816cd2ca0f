//! Where bytes come from: folders, git and standard input.
//!
//! Reads, and never writes.

mod blobs;
mod disk;
pub mod files;
mod git;
mod ignored;
mod named;
pub mod program;
mod refs;
mod stored;
mod tree;

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::paths::{has_extension, is_kustomization, normalise, show};
pub use disk::{absolute, repository_root};
pub use named::{read_named, refuse_committed_link};
pub use program::Program;
pub use refs::{Refs, remote_urls};
pub use tree::{Content, Input, PathEntry, Revision, Tree};

use crate::yaml::{MAX_FILE_BYTES, size_limit};

/// At most one byte more than the limit, so that the caller can tell.
fn read_capped(mut reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let cap = MAX_FILE_BYTES as u64 + 1;
    let mut bytes = Vec::with_capacity(expected.min(cap) as usize + 1);
    reader.by_ref().take(cap).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        let rest = size_limit(&bytes) + 1 - bytes.len();
        reader.take(rest as u64).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a folder walk reads this file.
fn is_manifest(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml", "json", "gotmpl"])
        || crate::paths::is_foreign_code(path)
        || is_kustomization(path)
}
