//! What an operator makes of a resource, and what in the resource it will not do as written.

use crate::kube::{Budget, Location, ObjectId, Part, PodSet};
use crate::yaml::Path;

#[derive(Default)]
pub struct Made {
    pub sets: Vec<(PodSet, Option<Voter>)>,
    pub budgets: Vec<Budget>,
    pub faults: Vec<(Location, OperatorFault)>,
    /// Workloads that only lend their template, and so have no Pods of their own.
    pub lenders: Vec<ObjectId>,
    /// Placement that is accounted for, though no Pod set holds it.
    pub settled: Vec<Location>,
}

impl Made {
    pub(super) fn refuse(&mut self, at: Location, cause: String, help: &'static str) {
        let fault = OperatorFault::Refused { cause, help };
        self.faults.push((at, fault));
    }
}

/// The quorum in which a set's Pods vote.
#[derive(Clone)]
pub struct Voter {
    pub cluster: String,
    pub noun: &'static str,
    /// The resource that `cluster` names, if it is in the input.
    pub resource: Option<ObjectId>,
}

#[derive(Clone)]
pub enum OperatorFault {
    /// The operator makes no Pods of the resource.
    Refused { cause: String, help: &'static str },
    /// A Pod's field that the kind has elsewhere, or lacks.
    Misplaced {
        kind: String,
        belongs_at: Option<Path>,
    },
    /// A template that replaces another one whole, and so drops a rule of it.
    Hides {
        owner: String,
        part: Part,
        hidden: Location,
    },
    /// A constraint that a later one on the same key overwrites.
    Folded { key: String, into: Location },
    /// A topology key that the operator does not know, and silently replaces with the host name.
    UnknownKey {
        key: String,
        known: &'static [&'static str],
    },
    /// A selector on a label that Pods get only after they are scheduled.
    SetLate { key: String, owner: String },
    /// Another controller's revision label under `matchLabelKeys`.
    ForeignRevision {
        key: String,
        owner: String,
        own_key: String,
    },
}
