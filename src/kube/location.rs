//! Where something was written, so that what is derived from it can point back there.

use crate::yaml::{Path, Step};

/// An object's position among the manifests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub usize);

impl ObjectId {
    pub fn at(self, path: Path) -> Location {
        Location { object: self, path }
    }
}

/// A field of an object. It need not exist: a finding is then shown at the nearest field above that does.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub object: ObjectId,
    pub path: Path,
}

impl Location {
    pub fn then(&self, step: impl Into<Step>) -> Self {
        self.object.at(self.path.then(step))
    }

    pub fn join(&self, rest: &Path) -> Self {
        self.object.at(self.path.join(rest))
    }
}

/// Which other objects one can meet, when a repository holds several copies of some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FolderScope {
    pub folder: usize,
    /// Its identity occurs more than once, so it is known only in its own folder.
    pub repeated: bool,
}

impl FolderScope {
    pub fn sees(self, other: FolderScope) -> bool {
        !other.repeated || self.folder == other.folder
    }

    /// Objects that name no namespace are sure to share one only within a folder.
    pub fn meets(self, other: FolderScope, has_namespace: bool) -> bool {
        self.sees(other) && (has_namespace || self.folder == other.folder)
    }
}
