//! `--out`: a folder that holds exactly one command's files, beside any of the user's own.

mod prune;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

pub use prune::{Pruning, unseen_in};

use super::write::{self, Batch};
use super::{Outcome, console};
use crate::failure::{Failure, Result};
use crate::interrupt::Delay;
use crate::manifests::{HEADER, is_generated};
use crate::secrets;
use crate::source::{Content, Tree, refuse_committed_link, show};
use crate::wording::count;

/// Texts by file name.
pub type Files = BTreeMap<String, String>;

pub struct Folder<'a> {
    pub path: &'a Path,
    pub wanted: Files,
    /// Whether this command could have written a file of this name. Another command's files are left alone.
    pub owns: fn(&str) -> bool,
    /// Without it, every file that is not wanted is known to be of no more use.
    pub pruning: Option<Pruning<'a>>,
}

/// JSON has no comments, so there the mark is the first member.
pub const JSON_MARK: (&str, &str) = ("$comment", HEADER.split_at(2).1);

fn is_ours(text: &str) -> bool {
    is_generated(text.as_bytes())
        || text
            .lines()
            .nth(1)
            .is_some_and(|line| line.trim() == format!("\"{}\": \"{}\",", JSON_MARK.0, JSON_MARK.1))
}

/// How a folder differs from what is wanted.
struct FolderDrift {
    /// The files to write or remove.
    names: Vec<String>,
    /// Those that are not wanted, but whose objects may still exist.
    kept: BTreeSet<String>,
}

fn holds_secret(text: &str) -> bool {
    !secrets::values_in(text).is_empty()
}

pub fn unified(name: &str, old: Option<&String>, new: Option<&String>) -> String {
    let [before, after] = [old, new].map(|text| secrets::mask(text.map_or("", String::as_str)));
    if before == after {
        return format!("{name}: a Secret's value differs\n");
    }
    let path = name.trim_start_matches('/');
    let from = old.map_or("/dev/null".into(), |_| format!("a/{path}"));
    let to = new.map_or("/dev/null".into(), |_| format!("b/{path}"));
    format!(
        "--- {from}\n+++ {to}\n{}",
        crate::line_diff::unified(&before, &after, 3)
    )
}

impl Folder<'_> {
    /// Git may have checked a file out with CRLF.
    fn text(bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).replace("\r\n", "\n")
    }

    /// The generated files on the disk. Fails if something else stands where a file is wanted.
    #[expect(clippy::disallowed_methods, reason = "only regular files are read")]
    fn on_disk(&self) -> Result<Files> {
        refuse_committed_link(self.path)?;
        let entries = match fs::read_dir(self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Files::new()),
            listed => listed
                .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
                .map_err(|error| Failure::io("list", self.path, error))?,
        };
        let mut found = Files::new();
        for (entry, name) in entries
            .iter()
            .filter_map(|entry| Some((entry, entry.file_name().into_string().ok()?)))
        {
            // On some file systems a name in another case is the same file.
            let wanted = self.wanted.contains_key(&name.to_lowercase());
            let regular = (wanted || (self.owns)(&name))
                && entry.file_type().is_ok_and(|kind| kind.is_file());
            let bytes = regular
                .then(|| fs::read(entry.path()))
                .transpose()
                .map_err(|error| Failure::io("read", &entry.path(), error))?;
            match bytes
                .map(|bytes| Self::text(&bytes))
                .filter(|text| is_ours(text))
            {
                Some(text) => drop(found.insert(name, text)),
                None if wanted => {
                    return Err(
                        Failure::io("write", &entry.path(), "strew did not generate it")
                            .help("move it away; nothing was written"),
                    );
                }
                None => {}
            }
        }
        Ok(found)
    }

    /// The generated files as `tree` has them.
    fn in_tree(&self, tree: &Tree) -> Result<Files> {
        let folder = tree.absolute(self.path);
        if !tree.is_from_git(&folder) {
            return self.on_disk();
        }
        let mut inputs = tree.list(self.path)?.unwrap_or_default();
        inputs.retain(|input| input.path.parent() == Some(&folder));
        let read = tree.read_each(&inputs, &|_| true, |input, content| {
            let Content::Bytes(bytes) = content else {
                return None;
            };
            Some((
                input.path.file_name()?.to_str()?.to_owned(),
                Self::text(&bytes),
            ))
            .filter(|(name, text)| (self.owns)(name) && is_ours(text))
        })?;
        Ok(read.into_iter().flatten().collect())
    }

    fn drift(&self, present: &Files) -> FolderDrift {
        let mut unwanted = present.clone();
        unwanted.retain(|name, _| !self.wanted.contains_key(name));
        let kept = match &self.pruning {
            Some(pruning) => pruning.uncertain(&unwanted),
            None => BTreeSet::new(),
        };
        let mut names = BTreeSet::from_iter(present.keys().chain(self.wanted.keys()));
        names.retain(|name| present.get(*name) != self.wanted.get(*name) && !kept.contains(*name));
        FolderDrift {
            names: names.into_iter().cloned().collect(),
            kept,
        }
    }

    fn say_kept(&self, kept: &BTreeSet<String>) {
        if let Some(first) = kept.first() {
            console::remark(&format!(
                "warning: left {} that this run cannot account for, such as {}\n  \
                help: render all that the folder was rendered from, or delete what is gone\n",
                count(kept.len(), "file"),
                crate::report::terminal::line(&show(&self.path.join(first)))
            ));
        }
    }

    fn stage(&self, changed: &[&String], record: Option<String>) -> Result<Batch> {
        fs::create_dir_all(self.path).map_err(|error| Failure::io("create", self.path, error))?;
        let mut batch = Batch::new();
        for name in changed {
            let (path, text) = (self.path.join(name), &self.wanted[*name]);
            if holds_secret(text) {
                batch.stage_private(&path, text.as_bytes())?;
            } else {
                batch.stage(&path, text.as_bytes())?;
            }
        }
        if let Some(record) = record {
            batch.stage(&self.path.join(prune::RECORD), record.as_bytes())?;
        }
        Ok(batch)
    }

    /// git keeps no such mode, so a file that needs no writing may still need this.
    fn protect_secrets(&self) -> Result<()> {
        for (name, _) in self.wanted.iter().filter(|(_, text)| holds_secret(text)) {
            let path = self.path.join(name);
            write::make_private(&path).map_err(|error| Failure::io("protect", &path, error))?;
        }
        Ok(())
    }

    pub fn is_current(&self, tree: &Tree) -> Result<bool> {
        Ok(self.drift(&self.in_tree(tree)?).names.is_empty())
    }

    /// Shows how the folder in `tree` differs from what is wanted.
    pub fn check(&self, tree: &Tree) -> Result<Outcome> {
        let present = self.in_tree(tree)?;
        let FolderDrift { names: drift, kept } = self.drift(&present);
        self.say_kept(&kept);
        let diffs = drift.iter().map(|name| {
            let path = show(&self.path.join(name));
            unified(&path, present.get(name), self.wanted.get(name))
        });
        console::show_diff(&String::from_iter(diffs))?;
        if !drift.is_empty() {
            console::remark(&format!(
                "{} out of date; run the same command without `--check`\n",
                count(drift.len(), "file")
            ));
        }
        Ok(Outcome::objects_if(!drift.is_empty()))
    }

    pub fn write(&self) -> Result<()> {
        let FolderDrift { names: drift, kept } = self.drift(&self.on_disk()?);
        let pruning = self.pruning.as_ref();
        let record =
            pruning.and_then(|pruning| pruning.record(!drift.is_empty(), !kept.is_empty()));
        let (changed, stale): (Vec<_>, Vec<_>) = drift
            .iter()
            .partition(|name| self.wanted.contains_key(*name));
        let made: Vec<_> = self
            .path
            .ancestors()
            .take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists())
            .collect();
        // Ctrl-C leaves the folder as it was, or as it should be.
        let delay = Delay::begin();
        self.stage(&changed, record)
            .inspect_err(|_: &Failure| made.iter().for_each(|folder| drop(fs::remove_dir(folder))))?
            .commit()?;
        for path in stale.iter().map(|name| self.path.join(name)) {
            fs::remove_file(&path).map_err(|error| Failure::io("remove", &path, error))?;
        }
        self.protect_secrets()?;
        drop(delay);
        self.say_kept(&kept);
        let folder = crate::report::terminal::line(&show(self.path));
        console::inform(&format!(
            "{folder}: wrote {}, removed {}, kept {}\n",
            count(changed.len(), "file"),
            stale.len(),
            self.wanted.len() - changed.len()
        ));
        Ok(())
    }
}
