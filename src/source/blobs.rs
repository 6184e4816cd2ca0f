//! The content of files in git, a few at a time, so that a revision is never all in memory.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, OnceLock};

use super::{git, lock, read_capped};
use crate::failure::{Failure, Result};

/// Waiting for git's answer takes longer than reading a manifest, so this many are asked for at once.
const BATCH: usize = 64;
/// How much of one batch is kept. After a blob that is large enough to fill it, the next is asked for alone.
const BATCH_BYTES: usize = 4 << 20;

pub struct Blobs {
    root: PathBuf,
    /// Started by the first read, and kept for the rest.
    reader: Mutex<Option<CatFile>>,
    ahead: Mutex<ReadAhead>,
    partial: OnceLock<Option<PartialClone>>,
}

#[derive(Default)]
struct ReadAhead {
    /// The blobs that are about to be read, in order.
    order: Vec<String>,
    /// The positions of those that git has not been asked for yet.
    unasked: HashMap<String, usize>,
    arrived: HashMap<String, Vec<u8>>,
    are_large: bool,
}

impl ReadAhead {
    /// The blobs to ask for along with this one.
    fn followers(&mut self, id: &str) -> Vec<String> {
        // Not all that is expected is read.
        if self.arrived.values().map(Vec::len).sum::<usize>() > 4 * BATCH_BYTES {
            self.arrived.clear();
        }
        let Some(position) = self.unasked.remove(id).filter(|_| !self.are_large) else {
            return Vec::new();
        };
        let next = self.order[position + 1..].iter().take(BATCH - 1);
        next.filter(|id| self.unasked.remove(*id).is_some())
            .cloned()
            .collect()
    }
}

/// A running `git cat-file --batch`.
struct CatFile(Child);

struct PartialClone {
    remote: String,
    /// The objects that are here, or have been asked for.
    present: Mutex<HashSet<String>>,
}

impl Blobs {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            reader: Mutex::default(),
            ahead: Mutex::default(),
            partial: OnceLock::new(),
        }
    }

    pub fn read(&self, id: &str) -> Result<Vec<u8>> {
        let arrived = lock(&self.ahead).arrived.remove(id);
        match arrived {
            Some(bytes) => Ok(bytes),
            None => self
                .read_batch(id)
                .map_err(|error| Failure::new(format!("cannot read from git: {error}"))),
        }
    }

    /// Returns this blob, and keeps those that follow it.
    fn read_batch(&self, id: &str) -> io::Result<Vec<u8>> {
        let mut kept = lock(&self.reader);
        let followers = lock(&self.ahead).followers(id);
        // After a failure it is dropped, since its answers may be out of step.
        let mut reader = kept.take().map_or_else(|| CatFile::start(&self.root), Ok)?;
        let mut answers =
            reader.ask([id].into_iter().chain(followers.iter().map(String::as_str)))?;
        let bytes = read_answer(&mut answers, id)?;
        let (mut total, mut last_size) = (0, bytes.len());
        for follower in followers {
            let blob = read_answer(&mut answers, &follower)?;
            last_size = blob.len();
            total += last_size;
            if total <= BATCH_BYTES {
                lock(&self.ahead).arrived.insert(follower, blob);
            }
        }
        lock(&self.ahead).are_large = last_size > BATCH_BYTES / BATCH;
        drop(answers);
        *kept = Some(reader);
        Ok(bytes)
    }

    /// Says that these are about to be read, mostly in this order.
    pub fn prefetch(&self, ids: &[&str]) {
        if ids.len() < 2 {
            return;
        }
        self.fetch_missing(ids);
        let order: Vec<_> = ids.iter().map(|id| id.to_string()).collect();
        let unasked = order.iter().cloned().zip(0..).collect();
        *lock(&self.ahead) = ReadAhead {
            order,
            unasked,
            ..ReadAhead::default()
        };
    }

    /// In a partial clone, fetches those that are missing all at once. git would fetch each by itself as it is read,
    /// and still does if this fails.
    fn fetch_missing(&self, ids: &[&str]) {
        let Some(clone) = self.partial.get_or_init(|| PartialClone::open(&self.root)) else {
            return;
        };
        let mut present = lock(&clone.present);
        let mut missing = ids.to_vec();
        missing.retain(|id| present.insert((*id).into()));
        if !missing.is_empty() {
            let _ = git::fetch_objects(&self.root, &clone.remote, &missing);
        }
    }
}

impl PartialClone {
    fn open(root: &Path) -> Option<Self> {
        Some(Self {
            remote: git::promisor_remote(root)?,
            present: Mutex::new(git::local_objects(root).ok()?),
        })
    }
}

impl CatFile {
    fn start(root: &Path) -> io::Result<Self> {
        tracing::debug!("starting git cat-file --batch, which runs until strew ends");
        let mut command = git::command(root, &["cat-file", "--batch"])?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map(Self)
    }

    /// A batch's names fit in the pipe, so this never waits for git. It sends nothing past their answers.
    fn ask<'a>(
        &mut self,
        ids: impl Iterator<Item = &'a str>,
    ) -> io::Result<BufReader<&mut ChildStdout>> {
        let (Some(requests), Some(answers)) = (&mut self.0.stdin, &mut self.0.stdout) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let text: String = ids.flat_map(|id| [id, "\n"]).collect();
        requests.write_all(text.as_bytes())?;
        Ok(BufReader::with_capacity(1 << 16, answers))
    }
}

fn read_answer(answers: &mut impl BufRead, id: &str) -> io::Result<Vec<u8>> {
    let mut header = String::new();
    answers.read_line(&mut header)?;
    let size = header
        .trim_end()
        .rsplit(' ')
        .next()
        .and_then(|size| size.parse::<u64>().ok());
    let size = size.ok_or_else(|| io::Error::other(format!("the object {id} is missing")))?;
    let mut blob = answers.by_ref().take(size);
    let bytes = read_capped(&mut blob, size)?;
    let unread = blob.limit() + 1;
    if io::copy(&mut answers.take(unread), &mut io::sink())? < unread {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

impl Drop for CatFile {
    fn drop(&mut self) {
        // With both pipes closed, git ends.
        self.0.stdout = None;
        let _ = self.0.wait();
    }
}
