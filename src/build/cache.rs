//! The results of earlier runs of the programs, by the hash of all that went into them.
//!
//! The cache is only ever a saving: an entry that cannot be read or written, or is damaged, is a miss.
//!
//! A result can hold Secrets and private charts, and CI hands its cache to pull requests. So each entry is encrypted
//! with its key, which is kept nowhere: only one who has all the inputs, and could build it anyway, can read it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::SystemRandom;
use sha2::{Digest, Sha256};

use crate::wording::hex;

const MAX_BYTES: u64 = 512 << 20;
/// An entry's time of change is its time of last use, to within this.
const USE_PRECISION: Duration = Duration::from_secs(24 * 60 * 60);

pub type CacheKey = [u8; 32];

/// `STREW_CACHE_DIR`, or else `strew` in the user's cache folder.
pub fn folder() -> Option<PathBuf> {
    let folder = match std::env::var_os("STREW_CACHE_DIR").filter(|named| !named.is_empty()) {
        Some(named) => std::path::absolute(named).ok()?,
        None => etcetera::choose_base_strategy()
            .ok()?
            .cache_dir()
            .join("strew"),
    };
    Some(fs::canonicalize(&folder).unwrap_or(folder))
}

pub struct Cache {
    folder: PathBuf,
    has_grown: AtomicBool,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            has_grown: AtomicBool::new(false),
        }
    }

    fn path(&self, key: &CacheKey) -> PathBuf {
        self.folder.join(hex(&Sha256::digest(key)))
    }

    #[expect(clippy::disallowed_methods, reason = "the path is a hash")]
    pub fn get(&self, key: &CacheKey) -> Option<Vec<u8>> {
        let path = self.path(key);
        let value = unseal(key, fs::read(&path).ok()?)?;
        let _ = File::open(&path).and_then(|file| note_use(&file));
        Some(value)
    }

    pub fn put(&self, key: &CacheKey, value: &[u8]) {
        self.has_grown.store(true, Ordering::Relaxed);
        let _ = self.write(key, value);
    }

    fn write(&self, key: &CacheKey, value: &[u8]) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&seal(key, value).ok_or(io::ErrorKind::Other)?)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    fn trim(&self, max_bytes: u64) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            // The folder may be one that the user keeps other things in.
            let is_ours = entry.file_name().len() == 2 * size_of::<CacheKey>();
            if let (true, Ok(about)) = (is_ours, entry.metadata()) {
                entries.push((about.modified()?, about.len(), entry.path()));
            }
        }
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in entries {
            if total <= max_bytes {
                break;
            }
            let _ = fs::remove_file(path);
            total -= size;
        }
        Ok(())
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if *self.has_grown.get_mut() {
            let _ = self.trim(MAX_BYTES);
        }
    }
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut folder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(path)
}

fn cipher(key: &CacheKey) -> Option<LessSafeKey> {
    UnboundKey::new(&CHACHA20_POLY1305, key)
        .ok()
        .map(LessSafeKey::new)
}

/// The cipher text, its tag, and then its nonce.
fn seal(key: &CacheKey, value: &[u8]) -> Option<Vec<u8>> {
    let random: [u8; NONCE_LEN] = ring::rand::generate(&SystemRandom::new()).ok()?.expose();
    let (nonce, mut entry) = (Nonce::assume_unique_for_key(random), value.to_vec());
    cipher(key)?
        .seal_in_place_append_tag(nonce, Aad::empty(), &mut entry)
        .ok()?;
    entry.extend(random);
    Some(entry)
}

fn unseal(key: &CacheKey, mut entry: Vec<u8>) -> Option<Vec<u8>> {
    let (sealed, nonce) = entry.split_last_chunk_mut::<NONCE_LEN>()?;
    let nonce = Nonce::assume_unique_for_key(*nonce);
    let length = cipher(key)?
        .open_in_place(nonce, Aad::empty(), sealed)
        .ok()?
        .len();
    entry.truncate(length);
    Some(entry)
}

pub fn note_use(file: &File) -> io::Result<()> {
    let age = file.metadata()?.modified()?.elapsed().unwrap_or_default();
    if age > USE_PRECISION {
        file.set_modified(SystemTime::now())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let cache = Cache::new(folder.path().into());

        cache.put(&[1; 32], b"kind: Pod");
        assert_eq!(cache.get(&[1; 32]).as_deref(), Some(&b"kind: Pod"[..]));

        let entry = fs::read(cache.path(&[1; 32]))?;
        assert!(!String::from_utf8_lossy(&entry).contains("Pod"));
        fs::write(cache.path(&[2; 32]), &entry)?;
        assert_eq!(cache.get(&[2; 32]), None);
        for length in [0, 31, entry.len() - 1] {
            fs::write(cache.path(&[1; 32]), &entry[..length])?;
            assert_eq!(cache.get(&[1; 32]), None);
        }
        Ok(())
    }

    #[test]
    fn trimming_keeps_what_was_used_last() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let cache = Cache::new(folder.path().into());
        fs::write(folder.path().join("notes"), [0; 500])?;
        for number in 1..=3 {
            cache.put(&[number; 32], &[0; 72]);
            let long_ago = SystemTime::UNIX_EPOCH + USE_PRECISION * number.into();
            File::open(cache.path(&[number; 32]))?.set_modified(long_ago)?;
        }
        cache.get(&[1; 32]);
        cache.trim(200)?;
        let kept = [1, 2, 3].map(|number| cache.get(&[number; 32]).is_some());
        assert_eq!(kept, [true, false, true]);
        assert!(folder.path().join("notes").exists());
        Ok(())
    }
}
