//! What kustomizations say of the files that they name, for when those files are judged as written.
//!
//! Nothing here predicts a build. It tells a patch from a whole object, and says which objects a build may change.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::deployed::kustomization::{FieldUse, Kustomization, value_of};
use crate::paths::normalise;
use crate::yaml::Node;

#[derive(Clone, Default, PartialEq)]
pub struct Kustomizations {
    /// Each patch file, with the kind that its `target` names, which may be none.
    patches: FxHashMap<PathBuf, String>,
    /// For a file or folder, the folders whose kustomizations list it.
    listed_by: FxHashMap<PathBuf, Vec<PathBuf>>,
    /// The folders whose kustomizations may change what they list.
    editing: FxHashSet<PathBuf>,
    /// Every folder that has a kustomization.
    folders: FxHashSet<PathBuf>,
}

impl Kustomizations {
    pub fn add(&mut self, folder: &Path, root: &Node) {
        let kustomization = Kustomization::new(root);
        for patch in kustomization.entries(&[FieldUse::Patches]) {
            if let Some(file) =
                named_path(folder, patch).or_else(|| named_path(folder, value_of(patch, "path")))
            {
                self.patches.insert(file, targeted_kind(patch).into());
            }
        }
        let entries = kustomization.entries(&[FieldUse::Resources, FieldUse::Components]);
        for listed in entries.filter_map(|entry| named_path(folder, entry)) {
            self.listed_by
                .entry(listed)
                .or_default()
                .push(folder.into());
        }
        if kustomization.may_change_objects() {
            self.editing.insert(folder.into());
        }
        self.folders.insert(folder.into());
    }

    /// If the file is a patch, the kind that it is aimed at. That is empty if it may be any.
    pub fn patched_kind(&self, path: &Path) -> Option<&str> {
        if self.patches.is_empty() {
            return None;
        }
        self.patches.get(path).map(String::as_str)
    }

    pub fn lists(&self, path: &Path) -> bool {
        !self.listed_by.is_empty() && self.listed_by.contains_key(path)
    }

    /// Whether the file lies below a kustomization, and none lists it.
    pub fn passes_over(&self, path: &Path) -> bool {
        !self.folders.is_empty()
            && !self.lists(path)
            && path.ancestors().any(|folder| self.folders.contains(folder))
    }

    /// Whether a kustomization that lists the file, however indirectly, may change its objects.
    pub fn may_change(&self, path: &Path) -> bool {
        if self.editing.is_empty() {
            return false;
        }
        let mut seen = FxHashSet::default();
        let mut next = vec![path];
        while let Some(listed) = next.pop() {
            for folder in self.listed_by.get(listed).into_iter().flatten() {
                if self.editing.contains(folder) {
                    return true;
                }
                if seen.insert(folder) {
                    next.push(folder);
                }
            }
        }
        false
    }
}

/// `None` for an entry that is written inline.
fn named_path(folder: &Path, entry: &Node) -> Option<PathBuf> {
    let name = entry.str().filter(|text| !text.contains('\n'))?;
    Some(normalise(&folder.join(name)))
}

/// Empty if the patch names no kind, or names it by a regular expression.
pub(super) fn targeted_kind(patch: &Node) -> &str {
    let kind = value_of(value_of(patch, "target"), "kind").text();
    if kind.chars().all(char::is_alphanumeric) {
        kind
    } else {
        ""
    }
}
