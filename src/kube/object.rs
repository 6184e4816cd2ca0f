//! An object as the systems see it: its fields and its name, but not its file.

use super::{FolderScope, Labels, Location, ObjectId, label};
use crate::yaml::{Node, Path, path};

/// The annotation that names the object that another was generated from, as `Kind/name`.
pub const GENERATED_FROM: &str = "strew.dev/generated-from";

/// Group, kind, namespace and name.
pub type Identity<'a> = (&'a str, &'a str, Option<&'a str>, &'a str);

/// One object of a target, untyped.
#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub id: ObjectId,
    pub scope: FolderScope,
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    pub root: &'a Node,
}

impl Resource<'_> {
    pub fn with_spec<T>(self, spec: T) -> Located<T> {
        Located {
            id: self.id,
            scope: self.scope,
            name: self.name.into(),
            namespace: self.namespace.map(String::from),
            labels: label::read(&self.root["metadata"]["labels"]),
            annotations: label::read(&self.root["metadata"]["annotations"]),
            spec,
        }
    }
}

/// An object's typed spec, with what the systems need of its metadata.
#[derive(Clone, Debug)]
pub struct Located<T> {
    pub id: ObjectId,
    pub scope: FolderScope,
    pub name: String,
    pub namespace: Option<String>,
    pub labels: Labels,
    pub annotations: Labels,
    pub spec: T,
}

impl<T> Located<T> {
    /// A field below `spec`.
    pub fn at(&self, path: Path) -> Location {
        self.id.at(path!["spec"].join(&path))
    }

    pub fn name_at(&self) -> Location {
        self.id.at(path!["metadata", "name"])
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Located<U> {
        let Self {
            id,
            scope,
            name,
            namespace,
            labels,
            annotations,
            spec,
        } = self;
        Located {
            id,
            scope,
            name,
            namespace,
            labels,
            annotations,
            spec: change(spec),
        }
    }
}

/// `Kind/namespace/name`
pub fn workload_id(kind: &str, namespace: Option<&str>, name: &str) -> String {
    format!("{kind}/{}/{name}", namespace.unwrap_or("default"))
}
