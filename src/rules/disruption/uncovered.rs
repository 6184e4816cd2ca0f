//! Workloads that a requirement may be meant for, and that are not held to it.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use super::requirement::{UNMET, applies, name_at};
use crate::config::Requirement;
use crate::kube::{PodSet, Unknown};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::wording::is_near;

pub(super) fn check(requirement: &Requirement, model: &Model, findings: &mut Findings) {
    let manifests = model.manifests();
    // Of all targets. Few requirements need them.
    let namespaces = LazyCell::new(|| {
        let named = manifests
            .ids()
            .filter_map(|id| manifests[id].namespace.as_deref());
        FxHashSet::from_iter(named)
    });
    for set in &model.pods {
        let file = manifests.file_of(set.at.object);
        let is_candidate = set.is_replaced_on_eviction()
            && requirement.selector.matches(&set.labels)
            && requirement.covers_target(model.target.name, &file.path);
        if !is_candidate || applies(requirement, set, model) {
            continue;
        }
        if requirement.covers_pods(set) {
            let cause = "its Pods' labels are not all known".into();
            report(
                requirement,
                set,
                cause,
                "check it together with all that builds or completes it",
                findings,
            );
        } else if let Some(own) = set.namespace.as_deref().filter(|own| !Unknown::marks(own)) {
            let mut listed = requirement.namespaces.iter().flatten();
            if let Some(slip) =
                listed.find(|name| is_near(name, own, 1) && !namespaces.contains(name.as_str()))
            {
                let cause = format!("it is in `{own}`, and nothing here is in `{slip}`");
                report(
                    requirement,
                    set,
                    cause,
                    "correct `namespaces`, if that is a slip",
                    findings,
                );
            }
        } else {
            let cause = "its namespace is not known".into();
            report(
                requirement,
                set,
                cause,
                "write its namespace, or pass `--namespace`",
                findings,
            );
        }
    }
}

fn report(
    requirement: &Requirement,
    set: &PodSet,
    cause: String,
    help: &str,
    findings: &mut Findings,
) {
    let message = format!(
        "{} is not held to this requirement: {cause}",
        set.describe()
    );
    findings
        .report(&UNMET, name_at(set), message)
        .severity(Severity::Note)
        .despite_unknowns()
        .label(requirement.label())
        .help(help);
}
