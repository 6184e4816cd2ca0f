//! What git ignores in a work tree. It is no part of the repository, and often holds credentials.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{git, has_extension, lock};
use crate::paths::KUSTOMIZATION_NAMES;

/// `None` if git could not say, and then all counts as ignored.
type IgnoredPaths = Option<Arc<HashSet<PathBuf>>>;

#[derive(Default)]
pub struct Ignored {
    /// By the top of each repository: the user's own, its submodules, and clones within it.
    lists: Mutex<HashMap<PathBuf, IgnoredPaths>>,
}

impl Ignored {
    /// Whether `path` is out of a repository's reach. `named` are the paths that the user opens to it.
    pub fn hides(&self, root: &Path, path: &Path, named: &BTreeSet<PathBuf>) -> bool {
        // Asking git takes longer than checking the few files that a hook names.
        let mut later = named.range(path.to_owned()..);
        if later.next().is_some_and(|name| name.starts_with(path)) {
            return false;
        }
        let mut repository = root;
        let mut list = self.list(root);
        let mut steps: Vec<_> = path.ancestors().take_while(|step| *step != root).collect();
        while let Some(step) = steps.pop() {
            let Some(ignored) = &list else {
                return true;
            };
            if ignored.contains(step) {
                let is_opened = named.iter().any(|name| opens(name, repository, step, path));
                return !is_opened && !is_dependency(step);
            }
            if step != path && step.join(".git").exists() {
                (repository, list) = (step, self.list(step));
            }
        }
        false
    }

    fn list(&self, repository: &Path) -> IgnoredPaths {
        let mut lists = lock(&self.lists);
        let list = lists.entry(repository.into());
        list.or_insert_with(|| git::ignored(repository).map(Arc::new))
            .clone()
    }
}

/// Whether naming `name` opens `path`, which is at or below `ignored`. Naming an ordinary folder opens nothing in it.
fn opens(name: &Path, repository: &Path, ignored: &Path, path: &Path) -> bool {
    if name.starts_with(ignored) {
        return path.starts_with(name);
    }
    path.starts_with(name)
        && name != repository
        && name.starts_with(repository)
        && git::ignores_manifests_in(repository, name)
}

/// What `helm dependency build` or kustomize puts under `charts/`, or that folder itself.
fn is_dependency(ignored: &Path) -> bool {
    let is_chart = has_extension(ignored, &["tgz"]) || ignored.is_dir();
    is_chart && ignored.ancestors().take(2).any(is_folder_of_dependencies)
}

fn is_folder_of_dependencies(folder: &Path) -> bool {
    let mut owners = KUSTOMIZATION_NAMES.iter().chain(&["Chart.yaml"]);
    folder.ends_with("charts") && owners.any(|name| folder.with_file_name(name).is_file())
}
