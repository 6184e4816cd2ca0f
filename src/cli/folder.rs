//! `--out`: a folder that holds exactly one command's files, beside any of the user's own.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::write::Batch;
use super::{Outcome, console};
use crate::failure::{Failure, Result};
use crate::interrupt::Delay;
use crate::manifests::{HEADER, is_generated};
use crate::secrets;
use crate::source::{Content, Tree, show};
use crate::wording::count;

/// Texts by file name.
pub type Files = BTreeMap<String, String>;

pub struct Folder<'a> {
    pub path: &'a Path,
    pub wanted: Files,
    /// Whether this command could have written a file of this name. Another command's files are left alone.
    pub owns: fn(&str) -> bool,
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

pub fn unified(name: &str, old: Option<&String>, new: Option<&String>) -> String {
    let side = |prefix: &str, text: Option<&String>| {
        text.map_or("/dev/null".into(), |_| {
            format!("{prefix}/{}", name.trim_start_matches('/'))
        })
    };
    let (before, after) = (
        old.map_or("", String::as_str),
        new.map_or("", String::as_str),
    );
    let (before, after) = (secrets::mask(before), secrets::mask(after));
    if before == after {
        return format!("{name}: a Secret's value differs\n");
    }
    similar::TextDiff::from_lines(&*before, &*after)
        .unified_diff()
        .header(&side("a", old), &side("b", new))
        .to_string()
}

impl Folder<'_> {
    /// Git may have checked a file out with CRLF.
    fn text(bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).replace("\r\n", "\n")
    }

    /// The generated files on the disk. Fails if something else stands where a file is wanted.
    #[expect(clippy::disallowed_methods, reason = "only regular files are read")]
    fn on_disk(&self) -> Result<Files> {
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

    fn drift(&self, present: &Files) -> Vec<String> {
        let names: std::collections::BTreeSet<_> =
            present.keys().chain(self.wanted.keys()).collect();
        names
            .into_iter()
            .filter(|name| present.get(*name) != self.wanted.get(*name))
            .cloned()
            .collect()
    }

    pub fn is_current(&self, tree: &Tree) -> Result<bool> {
        Ok(self.drift(&self.in_tree(tree)?).is_empty())
    }

    /// Shows how the folder in `tree` differs from what is wanted.
    pub fn check(&self, tree: &Tree) -> Result<Outcome> {
        let present = self.in_tree(tree)?;
        let drift = self.drift(&present);
        console::show_diff(
            &drift
                .iter()
                .map(|name| {
                    unified(
                        &show(&self.path.join(name)),
                        present.get(name),
                        self.wanted.get(name),
                    )
                })
                .collect::<String>(),
        )?;
        if !drift.is_empty() {
            console::remark(&format!(
                "{} out of date; run the same command without `--check`\n",
                count(drift.len(), "file")
            ));
        }
        Ok(Outcome::objects_if(!drift.is_empty()))
    }

    pub fn write(&self) -> Result<()> {
        let drift = self.drift(&self.on_disk()?);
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
        let stage = || {
            fs::create_dir_all(self.path)
                .map_err(|error| Failure::io("create", self.path, error))?;
            let mut batch = Batch::new();
            changed.iter().try_for_each(|name| {
                batch.stage(&self.path.join(name), self.wanted[*name].as_bytes())
            })?;
            Ok(batch)
        };
        stage()
            .inspect_err(|_: &Failure| made.iter().for_each(|folder| drop(fs::remove_dir(folder))))?
            .commit()?;
        for path in stale.iter().map(|name| self.path.join(name)) {
            fs::remove_file(&path).map_err(|error| Failure::io("remove", &path, error))?;
        }
        drop(delay);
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
