//! Which of a rendered folder's old files stand for objects that are gone. A run that saw less than the one that wrote
//! a file cannot know, so the folder has a record of what its writers saw.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Files;
use crate::gap::Reason;
use crate::manifests::{FileErrorKind, Keep, Manifests, RenderedFrom};
use crate::paths::{normalise, relative, show};
use crate::source::{Revision, Tree, read_named};
use crate::workspace::{Building, Request, is_stdin};

/// It has no extension, so that nothing takes it for a manifest.
pub const RECORD: &str = ".strew-sources";

/// What one run of `render --out` saw.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// From the rendered folder, or `-`.
    paths: BTreeSet<String>,
    target: Option<String>,
    all: bool,
    no_build: bool,
    /// The builds that lacked something, and the files that could not be read.
    unseen: BTreeSet<String>,
}

pub struct Pruning<'a> {
    pub request: &'a Request,
    pub revision: &'a Revision,
    pub tree: &'a Tree,
    pub manifests: &'a Manifests,
    /// Absolute.
    pub folder: &'a Path,
    pub all: bool,
    pub unseen: &'a BTreeSet<String>,
}

/// The builds and files whose objects may be missing from `manifests`.
pub fn unseen_in(manifests: &Manifests) -> BTreeSet<String> {
    let incomplete = manifests.builds.iter().filter(|built| !built.is_complete());
    let mut names = BTreeSet::from_iter(incomplete.map(|built| built.build.name.clone()));
    for file_error in &manifests.file_errors {
        let is_unread = match &file_error.kind {
            FileErrorKind::FileGap(gap, _) => matches!(gap.reason, Reason::Syntax | Reason::Unread),
            kind => matches!(kind, FileErrorKind::StrayLink),
        };
        if is_unread {
            names.insert(manifests.files[file_error.file].name.clone());
        }
    }
    names
}

impl Pruning<'_> {
    fn view(&self) -> View {
        let mut paths = self.request.paths.clone();
        if paths.is_empty() {
            paths.push(".".into());
        }
        let from_folder = paths.iter().map(|path| match is_stdin(path) {
            true => show(path),
            false => show(&Path::new(".").join(relative(&self.tree.absolute(path), self.folder))),
        });
        View {
            paths: from_folder.collect(),
            target: self.request.target.clone(),
            all: self.all,
            no_build: self.request.building == Building::WithoutPrograms,
            unseen: self.unseen.clone(),
        }
    }

    /// `None` for a folder with no record that can be read.
    fn recorded(&self) -> Option<Vec<View>> {
        serde_json::from_slice(&read_named(&self.folder.join(RECORD)).ok()?).ok()
    }

    fn covers(&self, earlier: &View) -> bool {
        let now = self.view();
        earlier.paths.iter().all(|path| self.reaches(path))
            && earlier.target == now.target
            && (now.all || !earlier.all)
            && now.builds_all_of(earlier)
    }

    /// Whether this run reads all that is left of a recorded path.
    fn reaches(&self, recorded: &str) -> bool {
        if recorded == "-" {
            return self.request.has_stdin();
        }
        let (earlier, now) = (normalise(&self.folder.join(recorded)), self.view().paths);
        let mut starts = now.iter().filter(|path| *path != "-");
        starts.any(|start| earlier.starts_with(normalise(&self.folder.join(start))))
            || self.tree.entry(&earlier).is_none()
    }

    /// The names of those `unwanted` files whose objects may still exist.
    pub fn uncertain(&self, unwanted: &Files) -> BTreeSet<String> {
        let recorded = self.recorded();
        let mut views = recorded.iter().flatten();
        if recorded.is_some() && views.clone().all(|view| self.covers(view)) {
            return BTreeSet::new();
        }
        let is_as_whole = views.all(|view| self.view().builds_all_of(view));
        let sources = unwanted.iter();
        let mut uncertain =
            Vec::from_iter(sources.map(|(name, text)| (name, RenderedFrom::of(text))));
        // All that a parent in the input stands for has just been generated.
        uncertain.retain(|(_, source)| {
            let parent = source.as_ref().filter(|source| source.is_generated);
            !(is_as_whole && parent.is_some_and(|parent| parent.is_in(self.manifests)))
        });
        if recorded.is_none()
            && !uncertain.is_empty()
            && let Some(everything) = self.whole_repository()
        {
            uncertain.retain(|(_, source)| {
                source
                    .as_ref()
                    .is_none_or(|source| source.is_in(&everything) || source.is_in(self.manifests))
            });
        }
        uncertain
            .into_iter()
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// `None` unless all of it can be read and built.
    fn whole_repository(&self) -> Option<Manifests> {
        let top = self.tree.root.as_ref().unwrap_or(&self.tree.cwd);
        let request = Request {
            paths: vec![top.clone()],
            target: None,
            keep: Keep::Documents,
            ..self.request.clone()
        };
        let manifests = request.load(self.revision).ok()?.project.manifests;
        let findings = crate::rules::check_files(&manifests, manifests.file_errors.iter());
        let is_whole =
            unseen_in(&manifests).is_empty() && !findings.iter().any(|finding| finding.is_fatal());
        is_whole.then_some(manifests)
    }

    /// The record's next text, if it is to change. A run that changes no file leaves an adequate record alone.
    pub fn record(&self, is_changed: bool, keeps_others: bool) -> Option<String> {
        let mut views = match self.recorded() {
            Some(views) if is_changed || !views.iter().all(|view| self.covers(view)) => views,
            None if is_changed && !keeps_others => Vec::new(),
            _ => return None,
        };
        if keeps_others && !is_changed {
            return None;
        }
        views.retain(|view| keeps_others && !self.covers(view));
        views.push(self.view());
        Some(crate::yaml::write_json(&views))
    }
}

impl View {
    fn builds_all_of(&self, earlier: &View) -> bool {
        (earlier.no_build || !self.no_build) && self.unseen.is_subset(&earlier.unseen)
    }
}
