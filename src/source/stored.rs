//! The files that are read from git: those of a commit, of the index, or outside a sparse checkout.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::blobs::Blobs;
use super::git::{self, Blob, EntryMode, FolderContents, TrackedFiles};
use super::{Content, Input, PathEntry, is_manifest, normalise};
use crate::failure::Result;

/// How many links in a row are followed. More are taken for a loop.
const MAX_LINKS: usize = 8;

pub struct Stored {
    files: TrackedFiles,
    /// These are all the files of the revision, not just those that a sparse checkout leaves off the disk.
    pub is_whole: bool,
    blobs: Blobs,
    /// Each is opened when something in it is first asked for.
    submodules: Vec<(PathBuf, OnceLock<Option<Stored>>)>,
}

impl Stored {
    pub fn new(root: &Path, files: TrackedFiles, is_whole: bool) -> Self {
        let submodules = files
            .iter()
            .filter(|(_, blob)| blob.mode == EntryMode::Submodule);
        Self {
            submodules: submodules
                .map(|(path, _)| (path.clone(), OnceLock::new()))
                .collect(),
            files,
            is_whole,
            blobs: Blobs::new(root),
        }
    }

    /// The repository that a path belongs to: this one, or a submodule that is checked out and has the recorded commit.
    pub fn holding(&self, path: &Path) -> &Self {
        let Some((root, opened)) = self
            .submodules
            .iter()
            .find(|(root, _)| path.starts_with(root))
        else {
            return self;
        };
        opened
            .get_or_init(|| self.open_submodule(root))
            .as_ref()
            .map_or(self, |submodule| submodule.holding(path))
    }

    fn open_submodule(&self, root: &Path) -> Option<Self> {
        if !root.join(".git").exists() {
            return None;
        }
        let files = git::commit(root, &self.files[root].id).ok()?;
        Some(Self::new(root, files, self.is_whole))
    }

    /// The file or link at a path.
    pub fn blob(&self, path: &Path) -> Option<&Blob> {
        self.files
            .get(path)
            .filter(|blob| blob.mode != EntryMode::Submodule)
    }

    pub fn prefetch<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) {
        let blobs = paths.into_iter().filter_map(|path| self.blob(path));
        self.blobs
            .prefetch(&blobs.map(|blob| blob.id.as_str()).collect::<Vec<_>>());
    }

    /// The files at or below a path, relative to it.
    pub fn below<'a>(&'a self, start: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Blob)> {
        let from_start = self.files.range(start.to_owned()..);
        from_start.map_while(move |(path, blob)| Some((path.strip_prefix(start).ok()?, blob)))
    }

    fn link_target(&self, link: &Blob) -> Result<PathBuf> {
        Ok(String::from_utf8_lossy(&self.blobs.read(&link.id)?)
            .as_ref()
            .into())
    }

    pub fn entry(&self, path: &Path) -> Option<PathEntry> {
        match self.below(path).next()? {
            (below, _) if !below.as_os_str().is_empty() => Some(PathEntry::Folder),
            (_, blob) => match blob.mode {
                EntryMode::File => Some(PathEntry::File),
                EntryMode::Link => self.link_target(blob).ok().map(PathEntry::Link),
                EntryMode::Submodule => None,
            },
        }
    }

    pub fn list(&self, start: &Path) -> FolderContents {
        let mut listing = FolderContents::default();
        for (path, blob) in self.below(start) {
            if blob.mode == EntryMode::Submodule {
                listing.repositories.push(path.into());
            } else if is_manifest(path) {
                listing.files.push(path.into());
            }
        }
        listing
    }

    pub fn read(&self, input: &Input, counted: &dyn Fn(&Path) -> bool) -> Result<Content> {
        let mut path = input.path.clone();
        for step in 0..=MAX_LINKS {
            let Some(blob) = self.files.get(&path) else {
                break;
            };
            match blob.mode {
                EntryMode::File if step > 0 && !input.named && counted(&path) => {
                    return Ok(Content::Nothing);
                }
                EntryMode::File => return self.blobs.read(&blob.id).map(Content::Bytes),
                EntryMode::Link => path = normalise(&path.with_file_name(self.link_target(blob)?)),
                EntryMode::Submodule => break,
            }
        }
        Ok(Content::StrayLink)
    }
}
