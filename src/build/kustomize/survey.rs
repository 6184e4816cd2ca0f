//! Which kustomizations list which, to find those that are built by themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::fields::values_of;
use crate::build::files::{Found, RootedPath};
use crate::build::{Context, first_document};
use crate::parallel;

/// The fields in which a folder may stand.
const LISTS: [&str; 6] = [
    "resources",
    "bases",
    "components",
    "generators",
    "transformers",
    "validators",
];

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
    pub fn new(context: &Context, folders: Vec<RootedPath>) -> Self {
        let surveyed =
            parallel::flat_map(folders.len(), &folders, |folder| survey(context, folder));
        Self(
            surveyed
                .into_iter()
                .map(|it| (it.folder.path.clone(), it))
                .collect(),
        )
    }

    /// Those that nothing lists, and then one of each cycle that none of those reaches, so that it is reported.
    pub fn roots(&self) -> Vec<SurveyedRoot> {
        let listed: BTreeSet<_> = self.0.values().flat_map(|it| &it.lists).collect();
        let candidates = self.0.values().filter(|it| !it.is_component);
        let (inner, outer): (Vec<_>, Vec<_>) =
            candidates.partition(|it| listed.contains(&it.folder.path));
        let mut roots: Vec<_> = outer.into_iter().map(|it| self.root(it)).collect();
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
fn survey(context: &Context, folder: &RootedPath) -> Option<Surveyed> {
    let place = context.files.kustomization_in(folder)?;
    let read = context.files.read(&place).ok();
    let fields = read
        .and_then(|(_, file)| first_document(&file.text()).ok())
        .unwrap_or_default();
    let group = fields["apiVersion"]
        .text()
        .split('/')
        .next()
        .unwrap_or_default();
    if !matches!(group, "" | "kustomize.config.k8s.io") && fields["spec"].is_map() {
        return None;
    }
    let entries = LISTS
        .iter()
        .flat_map(|list| values_of(&fields, list))
        .flat_map(|list| list.items());
    let resolve = |entry| match context.files.resolve(&folder.join(entry)).ok()? {
        Found::File(found) | Found::Folder(found) => Some(found.path),
    };
    Some(Surveyed {
        folder: folder.clone(),
        file: place.path,
        is_component: fields["kind"].text() == "Component",
        lists: entries
            .filter_map(|entry| entry.str())
            .filter_map(resolve)
            .collect(),
    })
}
