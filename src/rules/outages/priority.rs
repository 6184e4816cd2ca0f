//! Priority classes that are refused, and Pods that name a class which does not exist.

use crate::kube::{PodSet, Resource};
use crate::model::Model;
use crate::rules::near_miss::looks_alike;
use crate::rules::{Findings, Severity};
use crate::systems::Kind;
use crate::wording::{code_list, did_you_mean};
use crate::yaml::path;

rules! {
    /// A PriorityClass that the API server refuses.
    ///
    /// Names that start with `system-`, and values above one billion, are Kubernetes' own, and only one class can be
    /// the `globalDefault`. Without its class, no Pod that names it is made.
    ///
    /// ```diff
    ///  kind: PriorityClass
    /// -metadata: {name: system-ingress}
    /// +metadata: {name: platform-ingress}
    ///  value: 900000
    /// ```
    REFUSED = "priority-class-refused", Error;

    /// Pods that name a PriorityClass which does not exist.
    ///
    /// The workload is admitted, and each of its Pods is refused. This is an error for a `system-` class that Kubernetes
    /// does not have, and a warning if the input has a class of a like name. If it has only other classes, it is a note.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    template:
    ///      spec:
    /// -      priorityClassName: system-critical
    /// +      priorityClassName: system-cluster-critical
    /// ```
    MISSING = "priority-class-missing", Warning;
}

const RESERVED_PREFIX: &str = "system-";
const SYSTEM_CLASSES: [&str; 2] = ["system-cluster-critical", "system-node-critical"];
const HIGHEST_USER_PRIORITY: i64 = 1_000_000_000;

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let classes = Vec::from_iter(model.target.resources(Kind::PriorityClass));
    for class in &classes {
        if !SYSTEM_CLASSES.contains(&class.name) {
            refused(*class, findings);
        }
    }
    second_default(&classes, findings);
    for set in &model.pods {
        let name = findings.written(&set.at)["priorityClassName"].text();
        let exists =
            SYSTEM_CLASSES.contains(&name) || classes.iter().any(|class| class.name == name);
        if !name.is_empty() && !exists {
            missing(set, name, &classes, findings);
        }
    }
}

fn refused(class: Resource, findings: &mut Findings) {
    let (path, cause, help) = if class.name.starts_with(RESERVED_PREFIX) {
        (
            path!["metadata", "name"],
            "the prefix `system-` is reserved",
            "give it another name",
        )
    } else if class.root["value"].int() > Some(HIGHEST_USER_PRIORITY) {
        (
            path!["value"],
            "its value is above 1000000000",
            "lower it, or use one of Kubernetes' own classes",
        )
    } else {
        return;
    };
    let message = format!(
        "PriorityClass/{} is refused, and so are its Pods: {cause}",
        class.name
    );
    findings
        .report(&REFUSED, class.id.at(path), message)
        .help(help);
}

fn second_default(classes: &[Resource], findings: &mut Findings) {
    let mut defaults = classes
        .iter()
        .filter(|class| class.root["globalDefault"].bool() == Some(true));
    let Some(first) = defaults.next() else { return };
    for later in defaults.filter(|later| later.name != first.name) {
        let message = format!(
            "PriorityClass/{} is refused, and so are its Pods: `{}` is the default already",
            later.name, first.name
        );
        let may_be_changed =
            findings.manifests[first.id].unbuilt || findings.manifests[later.id].unbuilt;
        findings
            .report(&REFUSED, later.id.at(path!["globalDefault"]), message)
            .note_if(may_be_changed || first.scope.folder != later.scope.folder)
            .related(&first.id.at(path!["globalDefault"]), "this is the default")
            .help("keep `globalDefault` on one of them");
    }
}

fn missing(set: &PodSet, name: &str, classes: &[Resource], findings: &mut Findings) {
    let at = set.at.then("priorityClassName");
    let message = format!(
        "there is no PriorityClass `{name}`, so no Pod of {} is made",
        set.describe()
    );
    if name.starts_with(RESERVED_PREFIX) {
        findings
            .report(&MISSING, at, message)
            .severity(Severity::Error)
            .help(format!(
                "the only classes with that prefix are {}",
                code_list(SYSTEM_CLASSES)
            ));
    } else if let Some(meant) = classes.iter().find(|class| looks_alike(class.name, name)) {
        let is_all_seen = findings.manifests.has_settled([meant.id, set.at.object]);
        findings
            .report(&MISSING, at, message)
            .note_if(!is_all_seen)
            .related(
                &meant.id.at(path!["metadata", "name"]),
                "this class is in the input",
            )
            .help(did_you_mean(meant.name));
    } else if !classes.is_empty() {
        findings
            .report(&MISSING, at, message)
            .severity(Severity::Note)
            .help("that is sound if the class is deployed from elsewhere");
    }
}
