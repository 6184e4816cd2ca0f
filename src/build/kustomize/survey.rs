//! Which kustomizations list which, to find those that are built by themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::build::files::{Found, RootedPath};
use crate::build::{BuildContext, first_document};
use crate::deployed::kustomization::Kustomization;
use crate::parallel;

/// Kustomizations, by folder.
pub struct Survey(BTreeMap<PathBuf, Surveyed>);

struct Surveyed {
    folder: RootedPath,
    file: PathBuf,
    is_component: bool,
    /// Real paths of files and folders.
    lists: Vec<PathBuf>,
}

pub struct SurveyedRoot {
    pub folder: RootedPath,
    pub file: PathBuf,
    /// All that it lists, at any depth.
    pub reaches: BTreeSet<PathBuf>,
}

impl Survey {
    pub fn new(context: &BuildContext, folders: Vec<RootedPath>) -> Self {
        let surveyed =
            parallel::flat_map(folders.len(), &folders, |folder| survey(context, folder));
        Self(
            surveyed
                .into_iter()
                .map(|found| (found.folder.path.clone(), found))
                .collect(),
        )
    }

    /// Those that nothing lists, and then one of each cycle that none of those reaches, so that it is reported.
    pub fn roots(&self) -> Vec<SurveyedRoot> {
        let listed: BTreeSet<_> = self.0.values().flat_map(|found| &found.lists).collect();
        let candidates = self.0.values().filter(|found| !found.is_component);
        let (inner, outer): (Vec<_>, Vec<_>) =
            candidates.partition(|found| listed.contains(&found.folder.path));
        let mut roots: Vec<_> = outer.into_iter().map(|found| self.root(found)).collect();
        let mut reached: BTreeSet<_> = roots
            .iter()
            .flat_map(|root| root.reaches.iter().cloned())
            .collect();
        for surveyed in inner {
            if reached.contains(&surveyed.folder.path) {
                continue;
            }
            let root = self.root(surveyed);
            if root.reaches.contains(&root.folder.path) {
                reached.extend(root.reaches.iter().cloned());
                roots.push(root);
            }
        }
        roots
    }

    fn root(&self, surveyed: &Surveyed) -> SurveyedRoot {
        let mut reaches = BTreeSet::new();
        let mut pending: Vec<&Path> = surveyed.lists.iter().map(PathBuf::as_path).collect();
        while let Some(path) = pending.pop() {
            if let (true, Some(inner)) = (reaches.insert(path.to_owned()), self.0.get(path)) {
                pending.extend(inner.lists.iter().map(PathBuf::as_path));
            }
        }
        SurveyedRoot {
            folder: surveyed.folder.clone(),
            file: surveyed.file.clone(),
            reaches,
        }
    }
}

/// `None` for a file that only has the name, such as one that holds a Flux Kustomization.
fn survey(context: &BuildContext, folder: &RootedPath) -> Option<Surveyed> {
    let place = context.files.kustomization_in(folder)?;
    let read = context.files.read(&place).ok();
    let fields = read
        .and_then(|(_, file)| first_document(&file.text()).ok())
        .unwrap_or_default();
    let kustomization = Kustomization::new(&fields);
    if kustomization.is_foreign() {
        return None;
    }
    let resolve = |entry| match context.files.resolve(&folder.join(entry)).ok()? {
        Found::File(found) | Found::Folder(found) => Some(found.path),
    };
    Some(Surveyed {
        folder: folder.clone(),
        file: place.path,
        is_component: kustomization.is_component(),
        lists: kustomization
            .listed()
            .filter_map(|entry| entry.str())
            .filter_map(resolve)
            .collect(),
    })
}
