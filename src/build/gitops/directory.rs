//! Objects by kind, name and namespace, so that following a reference takes no search.

use std::collections::HashMap;
use std::path::Path;

use super::object::GitOpsObject;

/// Each list keeps the order in which its objects were added.
#[derive(Default)]
pub struct ObjectDirectory {
    objects: Vec<GitOpsObject>,
    positions: HashMap<DirectoryKey, Vec<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
enum DirectoryKey {
    Kind(String),
    Name([String; 2]),
    Namespace([String; 2], Option<String>),
}

/// What an object refers to. With no namespace, any will do.
pub struct Wanted<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub namespace: Option<&'a str>,
}

impl ObjectDirectory {
    pub fn add(&mut self, object: GitOpsObject) {
        let name = [object.kind_name(), object.name()].map(String::from);
        let keys = [
            DirectoryKey::Kind(object.kind_name().into()),
            DirectoryKey::Name(name.clone()),
            DirectoryKey::Namespace(name, object.namespace.clone()),
        ];
        for key in keys {
            let positions = self.positions.entry(key).or_default();
            positions.push(self.objects.len());
        }
        self.objects.push(object);
    }

    pub fn all(&self) -> &[GitOpsObject] {
        &self.objects
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &GitOpsObject> + use<'_> {
        let positions = self.list(DirectoryKey::Kind(kind.into()));
        positions.iter().map(|at| &self.objects[*at])
    }

    /// One in the wanted namespace comes before one that names none.
    pub fn first(&self, wanted: &Wanted) -> Option<&GitOpsObject> {
        let at = self.lists(wanted).into_iter().flatten().next()?;
        Some(&self.objects[*at])
    }

    /// Those that are written at or below a path. The objects must have been added in the order of their files.
    pub fn below(&self, wanted: &Wanted, path: &Path) -> Vec<&GitOpsObject> {
        let mut found = Vec::new();
        for list in self.lists(wanted) {
            let start = list.partition_point(|at| *self.objects[*at].origin < *path);
            let objects = list[start..].iter().map(|at| &self.objects[*at]);
            found.extend(objects.take_while(|object| object.origin.starts_with(path)));
        }
        found
    }

    fn lists(&self, wanted: &Wanted) -> [&[usize]; 2] {
        let name = [wanted.kind, wanted.name].map(String::from);
        match wanted.namespace {
            Some(namespace) => [Some(namespace.into()), None]
                .map(|namespace| self.list(DirectoryKey::Namespace(name.clone(), namespace))),
            None => [self.list(DirectoryKey::Name(name)), &[]],
        }
    }

    fn list(&self, key: DirectoryKey) -> &[usize] {
        self.positions.get(&key).map_or(&[], Vec::as_slice)
    }
}
