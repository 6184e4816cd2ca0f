//! A declaration of a quorum that declares nothing.

use crate::model::{MAJORITY, Model, QUORUM_ANNOTATION};
use crate::rules::Findings;
use crate::yaml::path;

rules! {
    /// A `strew.dev/quorum` annotation with a value that strew does not know.
    ///
    /// `majority` says that more than half of a workload's Pods must run. Budgets and the loss of a zone are then held
    /// to that. With any other value they are not.
    ///
    /// ```diff
    ///  kind: StatefulSet
    /// -metadata: {annotations: {strew.dev/quorum: "true"}}
    /// +metadata: {annotations: {strew.dev/quorum: majority}}
    /// ```
    UNKNOWN = "budget-quorum-unknown", Warning;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for (id, object) in model.target.objects() {
        let declared = &object.root["metadata"]["annotations"][QUORUM_ANNOTATION];
        if !declared.is_null() && declared.text() != MAJORITY {
            let at = id.at(path!["metadata", "annotations", QUORUM_ANNOTATION]);
            findings
                .report(
                    &UNKNOWN,
                    at,
                    format!("this declares no quorum for {}", object.title()),
                )
                .help(format!("write `{MAJORITY}`"));
        }
    }
}
