//! Where a record was written, and what keeps one from being read.

use crate::kube::{Location, ObjectId};
use crate::yaml::path;

#[derive(Clone, Debug)]
pub enum RecordSource {
    /// A record object, with the field that holds the data and the position in it if it is a list.
    Object {
        id: ObjectId,
        field: &'static str,
        index: Option<usize>,
    },
    /// A field of a DNSZone, or a line of a zone file: the position of that line below the field that holds the file.
    Whole(Location),
}

impl RecordSource {
    pub fn object(&self) -> ObjectId {
        match self {
            Self::Object { id, .. } => *id,
            Self::Whole(at) => at.object,
        }
    }

    pub fn owner(&self) -> Location {
        self.field("name", None)
    }

    pub fn ttl(&self) -> Location {
        self.field("ttl", None)
    }

    pub fn data(&self) -> Location {
        match self {
            Self::Object { field, index, .. } => self.field(field, *index),
            Self::Whole(at) => at.clone(),
        }
    }

    /// A field of a record object. Any other source has no parts.
    pub fn field(&self, field: &str, index: Option<usize>) -> Location {
        match (self, index) {
            (Self::Object { id, .. }, None) => id.at(path!["spec", field]),
            (Self::Object { id, .. }, Some(index)) => id.at(path!["spec", field, index]),
            (Self::Whole(at), _) => at.clone(),
        }
    }
}

/// Something that a reader could not take as it was written.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub at: Location,
    pub message: String,
    pub help: String,
}

impl FaultKind {
    pub fn at(self, at: Location, message: String, help: &str) -> Fault {
        Fault {
            kind: self,
            at,
            message,
            help: help.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Name,
    Data,
    Selector,
    /// In a zone file or in declarations.
    Syntax,
    /// A target without its final dot. It is read as if it had one.
    MissingDot,
    /// A line of a zone file whose owner is in another zone. It is dropped.
    OutsideZone,
    /// The zone file that a DNSZone names cannot be found, or cannot be compiled whole.
    NotImported,
}
