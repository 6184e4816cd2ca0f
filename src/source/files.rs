//! Turns a path that came from a repository's file into bytes. No other code may.
//!
//! A path cannot leave its bound, by `..` or by a link, and reaches nothing in `.git` and nothing that git ignores.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::{PathEntry, Revision, Tree, lock, normalise};
use crate::paths::KUSTOMIZATION_NAMES;
use crate::yaml::{self, MAX_FILE_BYTES};

/// Where other commits appear. Nothing on the disk is read there.
const COMMITS: &str = "/strew-revision";
/// How many links one path may pass through.
const MAX_LINKS: usize = 40;
/// How many files and folders a walk may meet. Links can make a small tree look endless.
const MAX_WALK: usize = 100_000;

/// An absolute path, and the folder that neither it nor what it refers to may leave: the repository, or the copy of
/// a remote one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RootedPath {
    pub path: PathBuf,
    pub bound: Arc<Path>,
}

impl RootedPath {
    /// The top of a repository or of a copy.
    pub fn top(bound: &Path) -> Self {
        Self {
            path: bound.into(),
            bound: bound.into(),
        }
    }

    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self {
            path: self.path.join(path),
            bound: self.bound.clone(),
        }
    }
}

/// A path with no link and no `..` in it.
#[derive(Clone, Debug)]
pub enum ResolvedPath {
    File(RootedPath),
    Folder(RootedPath),
}

/// Why a path cannot be read. It completes a sentence that begins with the path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Absent,
    Outside,
    Ignored,
    Other(String),
}

impl fmt::Display for Unreadable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Absent => "does not exist",
            Self::Outside => "is outside the repository",
            Self::Ignored => "is ignored by git",
            Self::Other(cause) => cause,
        })
    }
}

/// The content of a file.
#[derive(Debug)]
pub struct FileBytes {
    pub bytes: Vec<u8>,
    digest: OnceLock<[u8; 32]>,
}

impl FileBytes {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Arc<Self> {
        Arc::new(Self {
            bytes: bytes.into(),
            digest: OnceLock::new(),
        })
    }

    pub fn digest(&self) -> &[u8; 32] {
        self.digest
            .get_or_init(|| Sha256::digest(&self.bytes).into())
    }

    pub fn text(&self) -> String {
        yaml::decode(self.bytes.clone()).0
    }
}

/// One revision, and the cache's remote copies. Each file is read once, however many builds use it.
#[derive(Clone)]
pub struct Files {
    pub tree: Tree,
    entries: Arc<Mutex<FxHashMap<PathBuf, Option<PathEntry>>>>,
    ignored: Arc<Mutex<FxHashMap<PathBuf, bool>>>,
    contents: Arc<Mutex<FxHashMap<PathBuf, Arc<FileBytes>>>>,
    overridden: FxHashMap<PathBuf, Arc<FileBytes>>,
    /// Other commits of the repository, by the folder that stands for the top of each.
    commits: Arc<Mutex<FxHashMap<PathBuf, Option<Tree>>>>,
    inclusions: Vec<Inclusion>,
}

/// A file or a folder that appears at another path too, over whatever is there.
#[derive(Clone, Debug)]
pub struct Inclusion {
    pub from: RootedPath,
    pub to: PathBuf,
}

impl Files {
    pub fn new(tree: Tree) -> Self {
        Self {
            tree,
            entries: Arc::default(),
            ignored: Arc::default(),
            contents: Arc::default(),
            overridden: FxHashMap::default(),
            commits: Arc::default(),
            inclusions: Vec::new(),
        }
    }

    /// The same files, but for these.
    pub fn with_texts(&self, texts: &HashMap<PathBuf, String>) -> Self {
        let mut files = self.clone();
        for (path, text) in texts {
            files
                .overridden
                .insert(path.clone(), FileBytes::new(text.as_str()));
        }
        files
    }

    pub fn including(&self, inclusions: &[Inclusion]) -> Self {
        Self {
            inclusions: inclusions.into(),
            ..self.clone()
        }
    }

    /// The top of another commit of this repository. `None` if git does not have it.
    pub fn commit(&self, revision: &str) -> Option<RootedPath> {
        let root = self.tree.root.as_deref()?;
        let top = Path::new(COMMITS).join(revision.replace('/', ":"));
        let mut commits = lock(&self.commits);
        let tree = commits.entry(top.clone()).or_insert_with(|| {
            Tree::open(&self.tree.cwd, root, &Revision::Commit(revision.into())).ok()
        });
        tree.as_ref().map(|_| RootedPath::top(&top))
    }

    /// The same path in the work tree, for one in another commit.
    pub fn in_work_tree(&self, path: &Path) -> PathBuf {
        self.holder(path).1
    }

    /// The tree that has a path, and the path there.
    fn holder(&self, path: &Path) -> (Tree, PathBuf) {
        let in_commit = path.strip_prefix(COMMITS).ok().and_then(|below| {
            let mut names = below.iter();
            let top = Path::new(COMMITS).join(names.next()?);
            let tree = lock(&self.commits).get(&top)?.clone()?;
            let path = tree.root.as_ref()?.join(names.as_path());
            Some((tree, path))
        });
        in_commit.unwrap_or_else(|| (self.tree.clone(), path.into()))
    }

    /// What is included at a path, the last inclusion first.
    fn included(&self, path: &Path) -> impl Iterator<Item = RootedPath> {
        self.inclusions.iter().rev().filter_map(move |inclusion| {
            let path = normalise(path);
            Some(inclusion.from.join(path.strip_prefix(&inclusion.to).ok()?))
        })
    }

    /// The names in a folder that lead to inclusions further down.
    fn ways_to_inclusions(&self, folder: &Path) -> impl Iterator<Item = &OsStr> {
        let inclusions = self.inclusions.iter();
        inclusions
            .filter_map(move |inclusion| inclusion.to.strip_prefix(folder).ok()?.iter().next())
    }

    fn entry(&self, path: &Path) -> Option<PathEntry> {
        if let Some(known) = lock(&self.entries).get(path) {
            return known.clone();
        }
        let (tree, path_in_tree) = self.holder(path);
        let entry = tree.entry(&path_in_tree);
        lock(&self.entries).insert(path.into(), entry.clone());
        entry
    }

    /// A remote copy has a bound of its own, and is whole even if the cache lies in an ignored folder.
    fn is_ignored(&self, bound: &Path, path: &Path) -> bool {
        if self.tree.root.as_deref() != Some(bound) {
            return false;
        }
        if let Some(known) = lock(&self.ignored).get(path) {
            return *known;
        }
        let is_ignored = self.tree.is_ignored(path);
        lock(&self.ignored).insert(path.into(), is_ignored);
        is_ignored
    }

    /// Follows `..` and links as the system would, but never looks at anything outside the bound.
    pub fn resolve(&self, place: &RootedPath) -> Result<ResolvedPath, Unreadable> {
        if self.inclusions.is_empty() {
            return self.follow(place);
        }
        let merged = ResolvedPath::Folder(place.join(normalise(&place.path)));
        match self
            .included(&place.path)
            .find_map(|other| self.follow(&other).ok())
        {
            Some(ResolvedPath::Folder(_)) => Ok(merged),
            Some(file) => Ok(file),
            None if self.ways_to_inclusions(&place.path).next().is_some() => Ok(merged),
            None => self.follow(place),
        }
    }

    fn follow(&self, place: &RootedPath) -> Result<ResolvedPath, Unreadable> {
        let bound = &*place.bound;
        let mut real = bound.to_owned();
        let mut rest = match place.path.strip_prefix(bound) {
            Ok(below) => below.to_owned(),
            Err(_) => return Err(Unreadable::Outside),
        };
        let (mut is_file, mut links) = (false, 0);
        loop {
            let mut components = rest.components();
            let Some(component) = components.next() else {
                break;
            };
            let mut after = components.as_path().to_owned();
            match component {
                _ if is_file => return Err(Unreadable::Absent),
                Component::CurDir => {}
                Component::ParentDir if real != bound => drop(real.pop()),
                // It holds the credentials of a checkout.
                Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => {
                    real.push(name);
                    let entry = self.entry(&real).ok_or(Unreadable::Absent)?;
                    if self.is_ignored(bound, &real) {
                        return Err(Unreadable::Ignored);
                    }
                    match entry {
                        PathEntry::File => is_file = true,
                        PathEntry::Folder => {}
                        PathEntry::Link(_) if links == MAX_LINKS => {
                            return Err(Unreadable::Other("is a loop of links".into()));
                        }
                        PathEntry::Link(target) => {
                            links += 1;
                            real.pop();
                            if let Ok(below) = target.strip_prefix(bound) {
                                (real, after) = (bound.to_owned(), below.join(after));
                            } else {
                                after = target.join(after);
                            }
                        }
                    }
                }
                _ => return Err(Unreadable::Outside),
            }
            rest = after;
        }
        let found = place.join(real);
        Ok(if is_file {
            ResolvedPath::File(found)
        } else {
            ResolvedPath::Folder(found)
        })
    }

    pub fn is_file(&self, place: &RootedPath) -> bool {
        matches!(self.resolve(place), Ok(ResolvedPath::File(_)))
    }

    pub fn is_link(&self, path: &Path) -> bool {
        matches!(self.entry(path), Some(PathEntry::Link(_)))
    }

    pub fn folder(&self, place: &RootedPath) -> Result<RootedPath, Unreadable> {
        match self.resolve(place)? {
            ResolvedPath::Folder(folder) => Ok(folder),
            ResolvedPath::File(_) => Err(Unreadable::Other("is not a folder".into())),
        }
    }

    /// A file's real path, and its content.
    pub fn read(&self, place: &RootedPath) -> Result<(PathBuf, Arc<FileBytes>), Unreadable> {
        let ResolvedPath::File(RootedPath { path, .. }) = self.resolve(place)? else {
            return Err(Unreadable::Other("is a folder".into()));
        };
        let known = self.overridden.get(&path).cloned();
        if let Some(file) = known.or_else(|| lock(&self.contents).get(&path).cloned()) {
            return Ok((path, file));
        }
        let (tree, path_in_tree) = self.holder(&path);
        let bytes = (tree.read(&path_in_tree))
            .map_err(|failure| Unreadable::Other(format!("is unreadable: {}", failure.message)))?
            .ok_or_else(|| Unreadable::Other("is hidden by a git filter".into()))?;
        if bytes.len() > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(Unreadable::Other(format!("is larger than {limit} MiB")));
        }
        let file = FileBytes::new(bytes);
        lock(&self.contents).insert(path.clone(), file.clone());
        Ok((path, file))
    }

    /// What is directly in a resolved folder, in order, without what git ignores.
    pub fn children(&self, folder: &RootedPath) -> Vec<RootedPath> {
        let mut names = self.names_in(folder);
        for other in self.included(&folder.path) {
            if let Ok(ResolvedPath::Folder(other)) = self.follow(&other) {
                names.append(&mut self.names_in(&other));
            }
        }
        names.extend(self.ways_to_inclusions(&folder.path).map(OsString::from));
        names.iter().map(|name| folder.join(name)).collect()
    }

    fn names_in(&self, folder: &RootedPath) -> BTreeSet<OsString> {
        let (tree, path) = self.holder(&folder.path);
        let names = tree.children(&path).into_iter();
        names
            .filter(|name| {
                name != ".git" && !self.is_ignored(&folder.bound, &folder.path.join(name))
            })
            .collect()
    }

    /// The files below a folder, in order, relative to it. Links are followed, and those that lead out are left out.
    pub fn below(&self, folder: &RootedPath) -> Result<Vec<PathBuf>, Unreadable> {
        self.below_except(folder, |_, _| false)
    }

    /// The same. `is_left_out` is given each relative path, and whether it is a folder.
    pub fn below_except(
        &self,
        folder: &RootedPath,
        is_left_out: impl Fn(&Path, bool) -> bool,
    ) -> Result<Vec<PathBuf>, Unreadable> {
        let mut files = Vec::new();
        let mut pending = vec![(PathBuf::new(), self.folder(folder)?)];
        let mut met = 0;
        while let Some((prefix, folder)) = pending.pop() {
            for child in self.children(&folder) {
                met += 1;
                if met > MAX_WALK || prefix.components().count() > MAX_LINKS {
                    let cause = "holds too many files, or a loop of links";
                    return Err(Unreadable::Other(cause.into()));
                }
                let relative = prefix.join(child.path.file_name().unwrap_or_default());
                match self.resolve(&child) {
                    Ok(ResolvedPath::File(_)) if !is_left_out(&relative, false) => {
                        files.push(relative)
                    }
                    Ok(ResolvedPath::Folder(inner)) if !is_left_out(&relative, true) => {
                        pending.push((relative, inner))
                    }
                    _ => {}
                }
            }
        }
        files.sort();
        Ok(files)
    }

    /// The kustomization file in a folder.
    pub fn kustomization_in(&self, folder: &RootedPath) -> Option<RootedPath> {
        let mut candidates = KUSTOMIZATION_NAMES.iter().map(|name| folder.join(name));
        candidates.find(|file| self.is_file(file))
    }
}
