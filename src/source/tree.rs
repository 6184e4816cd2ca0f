//! One state of the files: the work tree, the index or a commit.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::files::{Files, ResolvedPath, RootedPath};
use super::git;
use super::ignored::Ignored;
use super::stored::Stored;
use super::{disk, is_manifest, read_capped, show};
use crate::failure::{Failure, Result};
use crate::parallel;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Revision {
    WorkTree,
    Staged,
    Commit(String),
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Tree {
    pub cwd: PathBuf,
    /// The top of the repository, if there is one.
    pub root: Option<PathBuf>,
    stored: Option<Arc<Stored>>,
    /// What is read in place of some files.
    texts: Arc<HashMap<PathBuf, String>>,
    ignored: Arc<Ignored>,
    /// What may be read although git ignores it.
    named: Arc<BTreeSet<PathBuf>>,
}

/// What is at a path. A link is not followed.
#[derive(Clone, Debug)]
pub enum PathEntry {
    File,
    Folder,
    Link(PathBuf),
}

/// A file to read.
#[derive(Clone)]
pub struct Input {
    /// As reports show it.
    pub name: String,
    pub path: PathBuf,
    /// It was asked for by name, so it is never skipped quietly.
    pub named: bool,
    stream: Option<Vec<u8>>,
    is_repository: bool,
}

pub enum Content {
    Bytes(Vec<u8>),
    /// A link that leads out of the repository, to what git ignores, or nowhere.
    StrayLink,
    /// Stored in another form by a git filter, such as git-crypt or LFS. strew runs no filter.
    Filtered,
    /// A submodule or an untracked clone within the folder. It is read only if it is named.
    OtherRepository,
    /// Deleted but still tracked, not a regular file, or a link to a file that is read anyway.
    Nothing,
}

impl Input {
    pub const STDIN: &str = "<stdin>";

    fn file(name: &Path, path: PathBuf, named: bool) -> Self {
        Self {
            name: show(name),
            path,
            named,
            stream: None,
            is_repository: false,
        }
    }

    pub fn stream(reader: impl Read) -> Result<Self> {
        let bytes = read_capped(reader, 0)
            .map_err(|error| Failure::io("read", Path::new("standard input"), error))?;
        Ok(Self {
            stream: Some(bytes),
            ..Self::file(Path::new(Self::STDIN), PathBuf::new(), true)
        })
    }

    fn unreadable(&self, error: std::io::Error) -> Failure {
        Failure::io("read", Path::new(&self.name), error)
    }

    pub fn bytes(&self) -> &[u8] {
        self.stream.as_deref().unwrap_or_default()
    }
}

impl Tree {
    /// The repository is the one that holds `near`.
    pub fn open(cwd: &Path, near: &Path, revision: &Revision) -> Result<Self> {
        let cwd = disk::absolute(cwd, Path::new(""));
        let start = disk::absolute(&cwd, near);
        let mut root = disk::repository_root(&start);
        if let Revision::Commit(_) = revision {
            // The innermost wins, but the `.git` folder of a work tree is no bare repository.
            let bare = disk::bare_repository(&start).filter(|bare| !bare.ends_with(".git"));
            root = root.max(bare);
        }
        let files = match (revision, root.as_deref()) {
            (Revision::WorkTree, root) => root.and_then(git::outside_cone),
            (Revision::Staged, Some(root)) => Some(git::index(root)?),
            (Revision::Commit(name), Some(root)) => Some(git::commit(root, name)?),
            (_, None) => {
                return Err(Failure::new(format!(
                    "{} is not in a git repository",
                    near.display()
                )));
            }
        };
        let is_whole = *revision != Revision::WorkTree;
        let stored = files
            .zip(root.as_deref())
            .map(|(files, root)| Stored::new(root, files, is_whole));
        Ok(Self {
            cwd,
            root,
            stored: stored.map(Arc::new),
            texts: Arc::default(),
            ignored: Arc::default(),
            named: Arc::default(),
        })
    }

    /// The files as they would be with these texts, as after `--fix` or once an editor saves them.
    pub fn with_texts(&self, texts: HashMap<PathBuf, String>) -> Self {
        Self {
            texts: Arc::new(texts),
            ..self.clone()
        }
    }

    pub fn texts(&self) -> &HashMap<PathBuf, String> {
        &self.texts
    }

    /// The files that have a text and are not on the disk, relative to a folder that they are below.
    fn only_texts<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let absent = self.texts.keys().filter(|path| !path.exists());
        absent.filter_map(move |path| path.strip_prefix(folder).ok())
    }

    /// The files on the disk of the repository that holds `folder`, whichever revision this is.
    pub fn on_disk_at(&self, folder: &Path) -> Self {
        Self {
            root: disk::repository_root(folder),
            stored: None,
            ..self.clone()
        }
    }

    /// These files if `folder` is in their repository, which it is not when a submodule is asked for.
    pub fn holding(&self, folder: &Path) -> Self {
        match &self.root {
            Some(root) if folder.starts_with(root) => self.clone(),
            _ => self.on_disk_at(folder),
        }
    }

    /// Whether a commit could have written this file: it is in this repository, or in the one that the user is in.
    pub fn is_content(&self, file: &Path) -> bool {
        let around = disk::repository_root(&self.cwd);
        let mut roots = self.root.iter().chain(&around);
        roots.any(|root| file.starts_with(root))
    }

    /// The same files, and also these, which the user names, even if git ignores them.
    pub fn with_named(&self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self {
            named: Arc::new(self.named.iter().cloned().chain(paths).collect()),
            ..self.clone()
        }
    }

    pub(super) fn is_ignored(&self, path: &Path) -> bool {
        let root = self.root.as_ref().filter(|_| !self.is_from_git(path));
        root.is_some_and(|root| self.ignored.hides(root, path, &self.named))
    }

    /// A path, with the folder that it may not leave: the repository, else the working folder, else `fallback`.
    pub fn rooted(&self, path: &Path, fallback: &Path) -> RootedPath {
        let cwd = Some(self.cwd.as_path()).filter(|cwd| cwd.parent().is_some());
        let mut around = [self.root.as_deref(), cwd].into_iter().flatten();
        let bound = around.find(|folder| fallback.starts_with(folder));
        RootedPath::top(bound.unwrap_or(fallback)).join(path)
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        disk::absolute(&self.cwd, path)
    }

    /// The index or the commit, if that is what this is.
    fn revision(&self) -> Option<&Stored> {
        self.stored.as_deref().filter(|stored| stored.is_whole)
    }

    /// Whether `path` is read from git, not from the disk. What is outside the repository never is.
    pub fn is_from_git(&self, path: &Path) -> bool {
        self.revision().is_some()
            && self
                .root
                .as_ref()
                .is_some_and(|root| path.starts_with(root))
    }

    fn stored(&self, path: &Path) -> Option<&Stored> {
        self.stored.as_ref().map(|stored| stored.holding(path))
    }

    /// Whether git stores a file or link at this path, and it is to be read from there.
    fn is_stored(&self, path: &Path) -> bool {
        self.stored(path)
            .is_some_and(|stored| stored.blob(path).is_some())
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.is_stored(path)
            || self.texts.contains_key(path)
            || (!self.is_from_git(path) && path.is_file())
    }

    /// `None` if nothing is there, or a device or a pipe is.
    pub fn entry(&self, path: &Path) -> Option<PathEntry> {
        let stored = self.stored(path).and_then(|stored| stored.entry(path));
        if stored.is_some() || self.is_from_git(path) {
            return stored;
        }
        let Ok(found) = fs::symlink_metadata(path) else {
            return self.texts.contains_key(path).then_some(PathEntry::File);
        };
        match found.file_type() {
            found if found.is_file() => Some(PathEntry::File),
            found if found.is_dir() => Some(PathEntry::Folder),
            _ => fs::read_link(path).ok().map(PathEntry::Link),
        }
    }

    /// The names of all that is directly in a folder, ignored or not, in order.
    pub(super) fn children(&self, folder: &Path) -> Vec<OsString> {
        let stored = self
            .stored(folder)
            .into_iter()
            .flat_map(|stored| stored.below(folder));
        let mut names: Vec<OsString> = stored
            .filter_map(|(path, _)| Some(path.iter().next()?.into()))
            .collect();
        if let (false, Ok(entries)) = (self.is_from_git(folder), fs::read_dir(folder)) {
            names.extend(entries.flatten().map(|entry| entry.file_name()));
        }
        names.extend(
            self.only_texts(folder)
                .filter_map(|below| Some(below.iter().next()?.into())),
        );
        names.sort();
        names.dedup();
        names
    }

    /// The manifests at or below `given`, or `None` if there is no such path.
    pub fn list(&self, given: &Path) -> Result<Option<Vec<Input>>> {
        let start = self.absolute(given);
        let shown: PathBuf = given
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let named = Ok(Some(vec![Input::file(&shown, start.clone(), true)]));
        let mut listing = match self.revision() {
            Some(_) if !self.is_from_git(&start) => {
                return Err(Failure::new(format!(
                    "{} is outside the git repository",
                    given.display()
                )));
            }
            Some(_) if self.is_file(&start) => return named,
            Some(_) if self.entry(&start).is_none() && self.root.as_ref() != Some(&start) => {
                return Ok(None);
            }
            Some(stored) => stored.holding(&start).list(&start),
            None => match fs::metadata(&start) {
                Ok(found) if found.is_dir() => disk::list(&start)?,
                Ok(_) => return named,
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                Err(error) => return Err(Failure::io("read", given, error)),
            },
        };
        let unsaved = self.only_texts(&start).filter(|below| is_manifest(below));
        listing.files.extend(unsaved.map(Path::to_owned));
        let files = listing.files.len();
        listing.files.append(&mut listing.repositories);
        let inputs = listing
            .files
            .par_iter()
            .enumerate()
            .map(|(at, below)| Input {
                is_repository: at >= files,
                ..Input::file(&shown.join(below), start.join(below), false)
            });
        Ok(Some(inputs.with_min_len(1024).collect()))
    }

    /// The bytes of one file, or `None` if it is not there or a filter hides it.
    pub(super) fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        if !self.is_file(path) {
            return Ok(None);
        }
        match self.content(&Input::file(path, path.into(), true), &|_| false)? {
            Content::Bytes(bytes) => Ok(Some(bytes)),
            _ => Ok(None),
        }
    }

    /// Says that these files are about to be read, so that a partial clone can fetch them together.
    pub fn prefetch<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) {
        if let Some(stored) = &self.stored {
            stored.prefetch(paths);
        }
    }

    /// Reads the files on all cores, and returns what `parse` makes of each, in order.
    /// A link is not read if `counted` says that its target already is.
    pub fn read_each<T: Send>(
        &self,
        inputs: &[Input],
        counted: &(dyn Fn(&Path) -> bool + Sync),
        parse: impl Fn(&Input, Content) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.prefetch(inputs.iter().map(|input| input.path.as_path()));
        // Collected whole, so that the failure reported is the first and not the fastest.
        let parsed: Vec<_> = parallel::in_shares(inputs)
            // Waking the other threads costs more than reading a few files.
            .with_min_len(2)
            .map(|input| Ok(parse(input, self.content(input, counted)?)))
            .collect();
        parsed.into_iter().collect()
    }

    fn content(&self, input: &Input, counted: &dyn Fn(&Path) -> bool) -> Result<Content> {
        if let Some(text) = self.texts.get(&input.path) {
            return Ok(Content::Bytes(text.as_bytes().into()));
        }
        let content = match &input.stream {
            Some(bytes) => return Ok(Content::Bytes(bytes.clone())),
            None if input.is_repository => Content::OtherRepository,
            None => match self.stored(&input.path) {
                Some(stored) if stored.blob(&input.path).is_some() => {
                    stored.read(input, counted)?
                }
                _ => self.read_disk(input, counted)?,
            },
        };
        match content {
            Content::Bytes(bytes) if self.is_filtered(&input.path, &bytes) => Ok(Content::Filtered),
            content => Ok(content),
        }
    }

    /// A filter that leaves a manifest readable, as one that tidies it does, is no obstacle.
    fn is_filtered(&self, path: &Path, bytes: &[u8]) -> bool {
        // These are on the disk too, in a locked repository or one that was cloned without LFS.
        let marks: [&[u8]; 2] = [b"\0GITCRYPT\0", b"version https://git-lfs.github.com/spec/"];
        if marks.iter().any(|mark| bytes.starts_with(mark)) {
            return true;
        }
        let Some(root) = self.root.as_ref().filter(|_| self.is_stored(path)) else {
            return false;
        };
        let is_utf16 = matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
        let is_readable = bytes.is_empty()
            || is_utf16
            || (bytes.contains(&b':') && str::from_utf8(bytes).is_ok());
        is_manifest(path) && !is_readable && git::has_filter(root, path)
    }

    fn read_disk(&self, input: &Input, counted: &dyn Fn(&Path) -> bool) -> Result<Content> {
        let mut size = 0;
        if !input.named {
            if let Some(bytes) = disk::read_small(&input.path) {
                return Ok(Content::Bytes(bytes));
            }
            match fs::symlink_metadata(&input.path) {
                Ok(found) if found.is_file() => size = found.len(),
                Ok(found) if found.is_symlink() => match fs::canonicalize(&input.path) {
                    Ok(target) if !target.is_file() || counted(&target) => {
                        return Ok(Content::Nothing);
                    }
                    Ok(_) if self.may_follow(&input.path) => {}
                    _ => return Ok(Content::StrayLink),
                },
                Err(error)
                    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    return Err(input.unreadable(error));
                }
                _ => return Ok(Content::Nothing),
            }
        }
        disk::read(&input.path, size)
            .map(Content::Bytes)
            .map_err(|error| input.unreadable(error))
    }

    fn may_follow(&self, link: &Path) -> bool {
        let place = self.rooted(link, link.parent().unwrap_or(link));
        matches!(
            Files::new(self.clone()).resolve(&place),
            Ok(ResolvedPath::File(_))
        )
    }
}
