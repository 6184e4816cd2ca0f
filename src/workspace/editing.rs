//! A work tree that is being edited: read many times, with the editor's unsaved text in place of some files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::{Listing, Opened, Request, Workspace};
use crate::failure::Result;
use crate::parallel;
use crate::paths::is_configuration;
use crate::source::Revision;

pub struct EditedTree {
    pub request: Request,
    texts: HashMap<PathBuf, String>,
    /// `None` if the disk is to be read afresh.
    disk: Option<DiskState>,
}

/// What was on the disk when it was last read.
struct DiskState {
    opened: Opened,
    listing: Listing,
    /// One for each of the listing's files.
    stamps: Vec<FileStamp>,
    /// The other files that went into the last result, and their folders.
    watched: HashMap<PathBuf, FileStamp>,
}

/// A file's time of change and its size, if it is there.
type FileStamp = Option<(SystemTime, u64)>;

impl EditedTree {
    pub fn new(request: Request) -> Self {
        Self {
            request,
            texts: HashMap::new(),
            disk: None,
        }
    }

    /// With no text, the file is read from the disk again.
    pub fn set_text(&mut self, path: &Path, text: Option<String>) {
        let was_open = self.texts.contains_key(path);
        let comes_or_goes = was_open != text.is_some() && !path.exists();
        if comes_or_goes || is_configuration(path) {
            self.disk = None;
        }
        match text {
            Some(text) => self.texts.insert(path.into(), text),
            None => self.texts.remove(path),
        };
    }

    /// Has the next `read` start afresh.
    pub fn forget_disk(&mut self) {
        self.disk = None;
    }

    /// Whether the next `read` would find the same files as the last one.
    pub fn is_disk_unchanged(&self) -> bool {
        let (Some(disk), Ok(now)) = (&self.disk, self.survey()) else {
            return false;
        };
        let mut inputs = disk.listing.inputs.iter().zip(&now.listing.inputs);
        disk.stamps == now.stamps
            && disk.opened.config.name == now.opened.config.name
            && inputs.all(|(old, new)| old.name == new.name)
            && disk.watched.iter().all(|(path, old)| stamp(path) == *old)
    }

    pub fn read(&mut self) -> Result<Workspace> {
        let mut disk = match self.disk.take() {
            Some(disk) => disk,
            None => self.survey()?,
        };
        let opened = Opened {
            tree: disk.opened.tree.with_texts(self.texts.clone()),
            config: disk.opened.config.clone(),
        };
        let workspace = self.request.read(opened, disk.listing.clone())?;
        self.request.check_target(&[&workspace.project])?;
        disk.watch(&workspace);
        self.disk = Some(disk);
        Ok(workspace)
    }

    fn survey(&self) -> Result<DiskState> {
        let opened = self
            .request
            .open_with_texts(&Revision::WorkTree, self.texts.clone())?;
        let mut listing = self.request.list(&opened, &Revision::WorkTree)?;
        listing.sort();
        listing.parsed = Some(Arc::default());
        let inputs = &listing.inputs;
        Ok(DiskState {
            stamps: parallel::flat_map(inputs.len(), inputs, |input| [stamp(&input.path)]),
            opened,
            listing,
            watched: HashMap::new(),
        })
    }
}

impl DiskState {
    /// A file that was watched already keeps its stamp, so that no change to it is missed.
    fn watch(&mut self, workspace: &Workspace) {
        let (config, builds) = (
            &workspace.project.config,
            &workspace.project.manifests.builds,
        );
        let settings = config.build.file.iter().chain(&config.nodes);
        let reads = builds.iter().flat_map(|built| &built.build.reads);
        let mut watched = HashMap::new();
        for path in reads
            .chain(settings)
            .flat_map(|file| file.ancestors().take(2))
        {
            if !watched.contains_key(path) {
                let known = self.watched.remove(path);
                watched.insert(path.to_owned(), known.unwrap_or_else(|| stamp(path)));
            }
        }
        self.watched = watched;
    }
}

fn stamp(path: &Path) -> FileStamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
