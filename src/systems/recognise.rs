//! Which row of the table of kinds an object is, or was meant to be.

use super::kinds::KUSTOMIZE_GROUP;
use super::{Kind, System};
use crate::wording::{distance, is_near};
use crate::yaml::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recognition {
    Is(Kind),
    /// Meant as this kind, but its `apiVersion` or `kind` is wrong.
    Misfiled(Kind),
}

/// `None` if this is not a Kubernetes object.
pub fn recognise(root: &Node) -> Option<Recognition> {
    let (api_version, name) = (root["apiVersion"].text(), root["kind"].text());
    let (group, version) = match api_version.split_once('/') {
        Some(parts) => parts,
        None if api_version.contains('.') => (api_version, ""),
        None => ("", api_version),
    };
    if group == KUSTOMIZE_GROUP {
        return Some(Recognition::Is(Kind::Kustomization));
    }
    let mut rows = Kind::ALL.iter().copied();
    if let Some(kind) = rows.find(|kind| kind.name() == name && kind.definition().group == group) {
        let versions = kind.definition().versions;
        if versions.is_empty() || versions.contains(&version) {
            return Some(Recognition::Is(kind));
        }
        if is_guarded(kind) {
            return Some(Recognition::Misfiled(kind));
        }
    }
    let guarded = Kind::ALL.iter().copied().filter(|kind| is_guarded(*kind));
    let mut candidates = guarded.filter(|kind| was_meant(*kind, group, name, root));
    // With no name to go by, the first row of the group is taken: for Bindy, one whose loss stops `render`.
    let meant = match name {
        "" => candidates.next(),
        _ => candidates.min_by_key(|kind| distance(name, kind.name())),
    };
    match meant {
        Some(kind) => Some(Recognition::Misfiled(kind)),
        None if api_version.is_empty() || name.is_empty() => None,
        None => Some(Recognition::Is(Kind::Other)),
    }
}

/// Whether a slip in the kind's name is strew's to report. Other linters know Kubernetes' own kinds.
fn is_guarded(kind: Kind) -> bool {
    kind.definition().schema.is_some() || kind.system() == System::Eck
}

fn was_meant(kind: Kind, group: &str, name: &str, root: &Node) -> bool {
    let spec = &root["spec"];
    if group == kind.definition().group {
        return is_near(name, kind.name(), 2) || (name.is_empty() && root["metadata"].is_map());
    }
    if name != kind.name() || spec.is_null() {
        return false;
    }
    if !group.is_empty() {
        return is_near(group, kind.definition().group, 2);
    }
    // With no group at all, a common name needs a field of ours to tell.
    match kind {
        Kind::Cluster => !spec["trustConfigRef"].is_null(),
        Kind::Elasticsearch => !spec["nodeSets"].is_null(),
        _ => true,
    }
}
