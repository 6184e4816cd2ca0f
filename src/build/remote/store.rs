//! The cache's copies of what is remote. Only `strew fetch` writes them.
//!
//! An entry is a folder named by the hash of its item. It holds the copy, and a note of the item and of the names and
//! sizes of the copy's files. It comes into place whole, by a rename.

#![expect(clippy::disallowed_methods, reason = "the paths are in the cache")]

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::item::Item;
use crate::build::lock;
use crate::wording::hex;

const COPY: &str = "copy";
const NOTE: &str = "note";
/// The name, within a copy, of a file that was fetched by itself.
pub const FILE: &str = "file.yaml";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kept {
    /// In this folder.
    Whole(PathBuf),
    Damaged,
    Absent,
}

pub struct Store {
    folder: PathBuf,
    /// Each entry is checked once, however many builds use it.
    checked: Mutex<BTreeMap<Item, Arc<OnceLock<Kept>>>>,
}

impl Store {
    pub fn new(cache: &Path) -> Self {
        Self {
            folder: cache.join("remote"),
            checked: Mutex::default(),
        }
    }

    fn entry(&self, item: &Item) -> PathBuf {
        self.folder.join(hex(&Sha256::digest(item.key())[..16]))
    }

    pub fn get(&self, item: &Item) -> Kept {
        let known = lock(&self.checked).entry(item.clone()).or_default().clone();
        known.get_or_init(|| self.check(item)).clone()
    }

    fn check(&self, item: &Item) -> Kept {
        let entry = self.entry(item);
        if !entry.exists() {
            return Kept::Absent;
        }
        let copy = entry.join(COPY);
        match (fs::read_to_string(entry.join(NOTE)), note(item, &copy)) {
            (Ok(written), Ok(found)) if written == found => Kept::Whole(copy),
            _ => Kept::Damaged,
        }
    }

    /// An empty folder to fetch into, from which `put` can move a copy.
    pub fn workplace(&self) -> io::Result<TempDir> {
        let mut folder = DirBuilder::new();
        // What is fetched with the user's credentials is for the user alone.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        tempfile::tempdir_in(&self.folder)
    }

    /// Moves a folder into the cache, in place of any earlier copy.
    pub fn put(&self, item: &Item, copy: &Path) -> io::Result<()> {
        let workplace = self.workplace()?;
        let (new, entry) = (workplace.path().join("new"), self.entry(item));
        fs::create_dir(&new)?;
        fs::write(new.join(NOTE), note(item, copy)?)?;
        fs::rename(copy, new.join(COPY))?;
        if entry.exists() {
            fs::rename(&entry, workplace.path().join("old"))?;
        }
        lock(&self.checked).remove(item);
        fs::rename(&new, &entry)
    }
}

fn note(item: &Item, copy: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    for found in WalkDir::new(copy).sort_by_file_name() {
        let found = found?;
        if found.file_type().is_file() {
            let name = found.path().strip_prefix(copy).unwrap_or(found.path());
            hash.update(name.as_os_str().as_encoded_bytes());
            hash.update(found.metadata()?.len().to_le_bytes());
        }
    }
    Ok(format!("{}\n{}\n", item.key(), hex(&hash.finalize())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_lost_a_file_is_damaged_until_it_is_put_again() -> io::Result<()> {
        let cache = tempfile::tempdir()?;
        let item = Item::File("https://files.example/a.yaml".into());
        let get = || Store::new(cache.path()).get(&item);
        let put = || {
            let store = Store::new(cache.path());
            let workplace = store.workplace()?;
            let copy = workplace.path().join("any");
            fs::create_dir(&copy)?;
            fs::write(copy.join(FILE), "kind: Pod")?;
            store.put(&item, &copy)
        };
        assert_eq!(get(), Kept::Absent);
        put()?;
        let Kept::Whole(copy) = get() else {
            panic!("it was just put");
        };
        fs::remove_file(copy.join(FILE))?;
        assert_eq!(get(), Kept::Damaged);
        put()?;
        assert_eq!(get(), Kept::Whole(copy));
        assert_eq!(fs::read_dir(cache.path().join("remote"))?.count(), 1);
        Ok(())
    }
}
