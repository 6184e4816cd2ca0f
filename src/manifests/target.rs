//! The objects that are judged together, and which of them can meet.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Manifests, Object};
use crate::kube::{FolderScope, Identity, ObjectId, Resource};
use crate::systems::{Kind, System};

pub struct Target<'a> {
    pub manifests: &'a Manifests,
    /// The target's name.
    pub name: Option<&'a str>,
    /// Nothing more can belong to it, so what it lacks is missing.
    pub is_whole: bool,
    /// Whole objects, in file order.
    pub members: Vec<(ObjectId, FolderScope)>,
    by_kind: FxHashMap<Kind, Vec<(ObjectId, FolderScope)>>,
    /// Fragments: patches and values that no build stands for.
    pub patches: Vec<ObjectId>,
    /// Pairs of copies of one identity that are applied together: the first, then a later one.
    pub conflicts: Vec<(ObjectId, ObjectId)>,
    /// Such pairs in different files of one folder, which nothing is known to apply together.
    pub alternatives: Vec<(ObjectId, ObjectId)>,
}

impl<'a> Target<'a> {
    /// With `together`, all of `ids` go to one cluster. Without, only those of one file are sure to.
    pub fn new(
        manifests: &'a Manifests,
        name: Option<&'a str>,
        ids: impl Iterator<Item = ObjectId>,
        together: bool,
    ) -> Self {
        let (patches, mut whole): (Vec<_>, Vec<_>) =
            ids.partition(|id| manifests[*id].is_fragment());
        drop_earlier_output(manifests, &mut whole);
        let mut target = Self {
            manifests,
            name,
            is_whole: false,
            members: Vec::with_capacity(whole.len()),
            by_kind: FxHashMap::default(),
            patches,
            conflicts: Vec::new(),
            alternatives: Vec::new(),
        };
        target.admit(&whole, together);
        target
    }

    fn admit(&mut self, ids: &[ObjectId], together: bool) {
        let manifests = self.manifests;
        let repeated = repeated_identities(manifests, ids);
        let mut first_in_folder = FxHashMap::default();
        let mut first_in_file = FxHashMap::default();
        for &id in ids {
            let object = &manifests[id];
            let folder = if together {
                0
            } else {
                manifests.file_of(id).folder
            };
            let repeated = !repeated.is_empty() && repeated.contains(&object.identity());
            let mut scope = FolderScope { folder, repeated };
            if repeated {
                let first = *first_in_folder
                    .entry((object.identity(), folder))
                    .or_insert(id);
                let in_file = *first_in_file
                    .entry((object.identity(), object.file))
                    .or_insert(id);
                if first != id {
                    let is_first_in_file = in_file == id;
                    let earlier = if together || is_first_in_file {
                        first
                    } else {
                        in_file
                    };
                    self.note_copy(earlier, id, together);
                    // It is still judged, but in a folder of its own, where nothing meets it.
                    scope.folder = manifests.files.len() + id.0;
                }
            }
            self.members.push((id, scope));
            self.by_kind
                .entry(object.kind)
                .or_default()
                .push((id, scope));
        }
    }

    fn note_copy(&mut self, first: ObjectId, later: ObjectId, together: bool) {
        let in_one_file = self.manifests[first].file == self.manifests[later].file;
        if together || in_one_file {
            self.conflicts.push((first, later));
        } else {
            self.alternatives.push((first, later));
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, &'a Object)> {
        self.members
            .iter()
            .map(|(id, _)| (*id, &self.manifests[*id]))
    }

    /// Whole objects, then patches.
    pub fn with_patches(&self) -> impl Iterator<Item = (ObjectId, &'a Object)> {
        self.objects()
            .chain(self.patches.iter().map(|id| (*id, &self.manifests[*id])))
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (ObjectId, FolderScope)> {
        self.by_kind.get(&kind).into_iter().flatten().copied()
    }

    pub fn resources(&self, kind: Kind) -> impl Iterator<Item = Resource<'a>> {
        self.of_kind(kind)
            .map(|(id, scope)| self.resource(id, scope))
    }

    pub fn resource(&self, id: ObjectId, scope: FolderScope) -> Resource<'a> {
        let object = &self.manifests[id];
        Resource {
            id,
            scope,
            name: &object.name,
            namespace: object.namespace.as_deref(),
            root: &object.root,
        }
    }
}

/// Earlier output, saved beside its source, must not count twice.
fn drop_earlier_output(manifests: &Manifests, ids: &mut Vec<ObjectId>) {
    if ids.iter().all(|id| manifests[*id].generated_from.is_none()) {
        return;
    }
    let sources: FxHashSet<_> = ids
        .iter()
        .map(|id| &manifests[*id])
        .filter(|object| object.kind.system() == System::Bindy)
        .map(|object| (object.title(), object.namespace.clone()))
        .collect();
    ids.retain(|id| {
        let object = &manifests[*id];
        let Some(source) = object.generated_from.as_deref() else {
            return true;
        };
        let is_cluster_wide = source.starts_with("ClusterBind9Provider/");
        let namespace = if is_cluster_wide {
            None
        } else {
            object.namespace.clone()
        };
        !sources.contains(&(source.to_owned(), namespace))
    });
}

fn repeated_identities<'a>(manifests: &'a Manifests, ids: &[ObjectId]) -> FxHashSet<Identity<'a>> {
    let mut seen = FxHashSet::with_capacity_and_hasher(ids.len(), FxBuildHasher);
    let mut repeated = FxHashSet::default();
    for object in ids.iter().map(|id| &manifests[*id]) {
        let is_known = !object.name.is_empty() && object.kind.definition().is_read;
        if is_known && !seen.insert(object.identity()) {
            repeated.insert(object.identity());
        }
    }
    repeated
}
