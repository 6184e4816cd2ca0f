//! A declaration of a quorum that declares nothing.

use crate::kube::ObjectId;
use crate::manifests::Object;
use crate::model::{MAJORITY, Model, QUORUM_ANNOTATION};
use crate::rules::Findings;
use crate::yaml::path;

rules! {
    /// A `strew.dev/quorum` annotation with a value that strew does not know, or where it does not look.
    ///
    /// `majority` says that more than half of a workload's Pods must run. Budgets and the loss of a zone are then held
    /// to that. With any other value they are not, nor if it is written as a label or on the Pod template.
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
        } else if declared.is_null() && object.kind.definition().is_read {
            misplaced(id, object, findings);
        }
    }
}

fn misplaced(id: ObjectId, object: &Object, findings: &mut Findings) {
    let template = &object.root["spec"]["template"]["metadata"];
    let path = if !object.root["metadata"]["labels"][QUORUM_ANNOTATION].is_null() {
        path!["metadata", "labels"]
    } else if !template["annotations"][QUORUM_ANNOTATION].is_null() {
        path!["spec", "template", "metadata", "annotations"]
    } else {
        return;
    };
    let message = format!("this declares no quorum for {}", object.title());
    findings
        .report(&UNKNOWN, id.at(path.then(QUORUM_ANNOTATION)), message)
        .on_key()
        .help("move it to the workload's own `metadata.annotations`");
}
