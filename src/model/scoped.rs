//! The objects of one kind, found by name from where another object stands.

use rustc_hash::FxHashMap;

use crate::kube::{FolderScope, Resource};
use crate::manifests::Target;
use crate::systems::Kind;

#[derive(Default)]
pub struct ScopedIndex<'a> {
    /// In file order.
    objects: Vec<Resource<'a>>,
    by_name: FxHashMap<(Option<&'a str>, &'a str), Vec<usize>>,
    is_cluster_scoped: bool,
}

impl<'a> ScopedIndex<'a> {
    /// Without those that an overlay which was not built may change.
    pub fn of_kind(target: &Target<'a>, kind: Kind) -> Self {
        let mut index = Self {
            is_cluster_scoped: kind.definition().cluster_scoped,
            ..Self::default()
        };
        for object in target.resources(kind) {
            if !target.manifests[object.id].unbuilt {
                index.add(object.namespace, object.name, object);
            }
        }
        index
    }

    pub fn add(&mut self, namespace: Option<&'a str>, name: &'a str, object: Resource<'a>) {
        let copies = self.by_name.entry((namespace, name)).or_default();
        copies.push(self.objects.len());
        self.objects.push(object);
    }

    pub fn all(&self) -> impl Iterator<Item = Resource<'a>> {
        self.objects.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The first that an object in the folder `from` is sure to meet.
    pub fn find(
        &self,
        namespace: Option<&str>,
        name: &str,
        from: FolderScope,
    ) -> Option<Resource<'a>> {
        self.met(namespace, name, from).next()
    }

    /// All that it is sure to meet.
    pub fn met<'s>(
        &'s self,
        namespace: Option<&'s str>,
        name: &'s str,
        from: FolderScope,
    ) -> impl Iterator<Item = Resource<'a>> + Clone {
        let by_name: &FxHashMap<(Option<&str>, &str), Vec<usize>> = &self.by_name;
        let is_placed = self.is_cluster_scoped || namespace.is_some();
        let copies = by_name.get(&(namespace, name)).into_iter().flatten();
        let copies = copies.map(|at| self.objects[*at]);
        copies.filter(move |object| from.meets(object.scope, is_placed))
    }
}
