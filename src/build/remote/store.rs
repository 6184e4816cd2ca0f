//! The cache's copies of what is remote. Only `strew fetch` writes them.
//!
//! An entry is a folder named by the hash of its item. It holds the copy, a note of the names and sizes of the copy's
//! files, and a receipt. It comes into place whole, by a rename, under a lock that jobs with one cache share.

#![expect(clippy::disallowed_methods, reason = "the paths are in the cache")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::item::RemoteItem;
use crate::build::cache::{create_private_folder, note_use};
use crate::build::lock;
use crate::wording::hex;

const COPY: &str = "copy";
/// Its time of change is the entry's time of last use.
const NOTE: &str = "note";
const RECEIPT: &str = "receipt.json";
/// An empty file, which is there while the last fetch is one that failed.
const STALE: &str = "stale";
const LOCK: &str = "remote.lock";
/// The name, within a copy, of a file that was fetched by itself.
pub const FILE: &str = "file.yaml";

/// The Action saves only what is in `shareable`, since pull requests can restore what it saves.
const PRIVATE: &str = "remote";
const PUBLIC: &str = "shareable/remote";

const LONGEST_UNUSED: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// What a fetch brought, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The version, tag or branch that the item resolved to.
    pub version: String,
    /// The commit, or the hash of the archive, manifest or file.
    pub digest: String,
    /// Fetching it again should bring the same.
    pub is_pinned: bool,
    pub trail: RequestTrail,
}

/// Who was asked for something.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestTrail {
    pub hosts: BTreeSet<String>,
    /// It may have taken the user's credentials.
    pub is_private: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalCopy {
    pub folder: PathBuf,
    pub receipt: Receipt,
    /// The last fetch could not refresh it.
    pub is_stale: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CachedItem {
    Whole(LocalCopy),
    Damaged,
    Absent,
}

pub struct Store {
    cache: PathBuf,
    /// Each entry is checked once, however many builds use it.
    checked: Mutex<BTreeMap<RemoteItem, Arc<OnceLock<CachedItem>>>>,
}

impl Store {
    pub fn new(cache: &Path) -> Self {
        Self {
            cache: cache.into(),
            checked: Mutex::default(),
        }
    }

    fn entry(&self, shelf: &str, item: &RemoteItem) -> PathBuf {
        let name = hex(&Sha256::digest(item.key())[..16]);
        self.cache.join(shelf).join(name)
    }

    fn existing_entry(&self, item: &RemoteItem) -> Option<PathBuf> {
        let entries = [PRIVATE, PUBLIC].map(|shelf| self.entry(shelf, item));
        entries.into_iter().find(|entry| entry.exists())
    }

    pub fn get(&self, item: &RemoteItem) -> CachedItem {
        let known = lock(&self.checked).entry(item.clone()).or_default().clone();
        let kept = known.get_or_init(|| {
            // A cache that nothing was fetched into has no lock.
            let _guard = File::open(self.cache.join(LOCK)).inspect(|file| drop(file.lock_shared()));
            self.check(item)
        });
        kept.clone()
    }

    fn check(&self, item: &RemoteItem) -> CachedItem {
        let Some(entry) = self.existing_entry(item) else {
            return CachedItem::Absent;
        };
        let folder = entry.join(COPY);
        match (fs::read_to_string(entry.join(NOTE)), sizes_hash(&folder)) {
            (Ok(note), Ok(hash)) if note.lines().last() == Some(&hash) => {}
            _ => return CachedItem::Damaged,
        }
        let _ = File::open(entry.join(NOTE)).and_then(|note| note_use(&note));
        let receipt = fs::read(entry.join(RECEIPT)).unwrap_or_default();
        CachedItem::Whole(LocalCopy {
            folder,
            receipt: serde_json::from_slice(&receipt).unwrap_or_default(),
            is_stale: entry.join(STALE).exists(),
        })
    }

    /// An empty folder to fetch into, from which `put` can move a copy.
    pub fn workplace(&self) -> io::Result<TempDir> {
        create_private_folder(&self.cache.join(PRIVATE))?;
        tempfile::tempdir_in(self.cache.join(PRIVATE))
    }

    fn lock_for_writing(&self) -> io::Result<File> {
        let file = File::create(self.cache.join(LOCK))?;
        file.lock()?;
        Ok(file)
    }

    /// Moves a folder into the cache, in place of any earlier copy. An equal one stays, since a build may be reading it.
    pub fn put(&self, item: &RemoteItem, copy: &Path, receipt: &Receipt) -> io::Result<()> {
        let workplace = self.workplace()?;
        let new = workplace.path().join("new");
        fs::create_dir(&new)?;
        fs::write(new.join(NOTE), sizes_hash(copy)?)?;
        fs::write(new.join(RECEIPT), serde_json::to_vec(receipt)?)?;
        fs::rename(copy, new.join(COPY))?;

        let _guard = self.lock_for_writing()?;
        lock(&self.checked).remove(item);
        if matches!(self.check(item), CachedItem::Whole(old) if old.receipt == *receipt && !old.is_stale)
        {
            return Ok(());
        }
        if let Some(old) = self.existing_entry(item) {
            fs::rename(old, workplace.path().join("old"))?;
        }
        let shelf = if receipt.trail.is_private {
            PRIVATE
        } else {
            PUBLIC
        };
        create_private_folder(&self.cache.join(shelf))?;
        fs::rename(&new, self.entry(shelf, item))
    }

    pub fn mark_stale(&self, item: &RemoteItem) -> io::Result<()> {
        match self.existing_entry(item) {
            Some(entry) => fs::write(entry.join(STALE), ""),
            None => Ok(()),
        }
    }

    /// Removes the entries that nothing has used for long, and the workplaces of fetches that were killed.
    pub fn evict(&self) -> io::Result<()> {
        let _guard = self.lock_for_writing()?;
        let shelves = [PRIVATE, PUBLIC].map(|shelf| fs::read_dir(self.cache.join(shelf)));
        for entry in shelves.into_iter().flatten().flatten().flatten() {
            let about = fs::metadata(entry.path().join(NOTE)).or_else(|_| entry.metadata());
            let Ok(used) = about.and_then(|about| about.modified()) else {
                continue;
            };
            if is_ours(&entry) && used.elapsed().unwrap_or_default() > LONGEST_UNUSED {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }
}

/// The cache's folder may be one that the user keeps other things in.
fn is_ours(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().into_owned();
    name.starts_with(".tmp") || (name.len() == 32 && name.bytes().all(|c| c.is_ascii_hexdigit()))
}

fn sizes_hash(copy: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    for found in WalkDir::new(copy).sort_by_file_name() {
        let found = found?;
        if found.file_type().is_file() {
            let name = found.path().strip_prefix(copy).unwrap_or(found.path());
            hash.update(name.as_os_str().as_encoded_bytes());
            hash.update(found.metadata()?.len().to_le_bytes());
        }
    }
    Ok(hex(&hash.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item() -> RemoteItem {
        RemoteItem::File("https://files.example/a.yaml".into())
    }

    fn put(cache: &Path, is_private: bool) -> LocalCopy {
        let store = Store::new(cache);
        let workplace = store.workplace().unwrap();
        let copy = workplace.path().join("any");
        fs::create_dir(&copy).unwrap();
        fs::write(copy.join(FILE), "kind: Pod").unwrap();
        let mut receipt = Receipt::default();
        receipt.trail.is_private = is_private;
        store.put(&item(), &copy, &receipt).unwrap();
        match store.get(&item()) {
            CachedItem::Whole(copy) => copy,
            other => panic!("it was just put, and is {other:?}"),
        }
    }

    #[test]
    fn a_copy_that_lost_a_file_is_damaged_until_it_is_put_again() {
        let cache = tempfile::tempdir().unwrap();
        let get = || Store::new(cache.path()).get(&item());
        assert_eq!(get(), CachedItem::Absent);
        let copy = put(cache.path(), true);
        fs::remove_file(copy.folder.join(FILE)).unwrap();
        assert_eq!(get(), CachedItem::Damaged);
        assert_eq!(put(cache.path(), true), copy);
        assert_eq!(fs::read_dir(cache.path().join(PRIVATE)).unwrap().count(), 1);
    }

    #[test]
    fn a_copy_that_comes_to_need_credentials_leaves_the_public_folder() {
        let cache = tempfile::tempdir().unwrap();
        let public = put(cache.path(), false).folder;
        assert!(public.starts_with(cache.path().join(PUBLIC)));
        let private = put(cache.path(), true).folder;
        assert!(private.starts_with(cache.path().join(PRIVATE)) && !public.exists());
    }

    #[test]
    fn only_a_copy_that_nothing_has_used_for_long_is_evicted() {
        let cache = tempfile::tempdir().unwrap();
        let copy = put(cache.path(), false).folder;
        for is_used in [true, false] {
            let note = File::open(copy.with_file_name(NOTE)).unwrap();
            note.set_modified(std::time::UNIX_EPOCH).unwrap();
            let store = Store::new(cache.path());
            if is_used {
                store.get(&item());
            }
            store.evict().unwrap();
            assert_eq!(copy.exists(), is_used);
        }
    }
}
