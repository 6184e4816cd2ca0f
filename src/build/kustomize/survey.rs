//! Which kustomizations list which, to find those that are built by themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::build::BuildContext;
use crate::build::files::{ResolvedPath, RootedPath};
use crate::deployed::kustomization::Kustomization;
use crate::parallel;

#[derive(Clone)]
pub struct SurveyedKustomization {
    pub folder: RootedPath,
    pub file: PathBuf,
    is_component: bool,
    /// The real paths of the files and folders that it lists. For a root, those at any depth.
    pub reaches: BTreeSet<PathBuf>,
}

/// Those that nothing lists, and then one of each cycle that none of those reaches, so that it is reported.
pub fn roots(context: &BuildContext, files: &[RootedPath]) -> Vec<SurveyedKustomization> {
    let surveyed = parallel::flat_map(files.len(), files, |file| survey(context, file));
    let all = BTreeMap::from_iter(surveyed.iter().map(|found| (&found.folder.path, found)));
    let listed = BTreeSet::from_iter(surveyed.iter().flat_map(|found| &found.reaches));
    let mut candidates = Vec::from_iter(all.values().filter(|found| !found.is_component));
    candidates.sort_by_key(|found| listed.contains(&found.folder.path));
    let (mut roots, mut reached) = (Vec::new(), BTreeSet::new());
    for &found in candidates {
        let folder = &found.folder.path;
        if reached.contains(folder) {
            continue;
        }
        let mut root = found.clone();
        let mut pending = Vec::from_iter(&found.reaches);
        while let Some(path) = pending.pop() {
            let below = all.get(path).into_iter().flat_map(|inner| &inner.reaches);
            pending.extend(below.filter(|path| root.reaches.insert(path.to_path_buf())));
        }
        if !listed.contains(folder) || root.reaches.contains(folder) {
            reached.extend(root.reaches.iter().cloned());
            roots.push(root);
        }
    }
    roots
}

/// `None` for a file that only has the name, such as one that holds a Flux Kustomization.
fn survey(context: &BuildContext, file: &RootedPath) -> Option<SurveyedKustomization> {
    let folder = file.join(file.path.parent()?);
    let file = context.files.kustomization_in(&folder)?;
    let fields = context.document_in(&file);
    let kustomization = Kustomization::new(&fields);
    if kustomization.is_foreign() {
        return None;
    }
    let mut reaches = BTreeSet::new();
    for entry in kustomization.listed().filter_map(|entry| entry.str()) {
        if let Ok(ResolvedPath::File(found) | ResolvedPath::Folder(found)) =
            context.files.resolve(&folder.join(entry))
        {
            reaches.insert(found.path);
        }
    }
    let is_component = kustomization.is_component();
    Some(SurveyedKustomization {
        folder,
        file: file.path,
        is_component,
        reaches,
    })
}
