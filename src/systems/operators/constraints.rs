//! What an operator does to the spread constraints that it is given, and what its labels mean for them.

use serde_json::json;

use super::draft::PodSetBuilder;
use super::format::{OperatorRow, all_hold};
use super::made::OperatorFault;
use crate::kube::{
    Constraint, Labels, Location, PER_POD_LABELS, PodSet, PodUnknown, Selector, label,
};
use crate::yaml::{Node, Null, path};

/// The operator's own constraints.
#[derive(Default)]
pub(super) struct Defaults {
    /// Those on whose keys nothing is written.
    added: Vec<Constraint>,
    /// The keys of those into which a written one was merged.
    merged: Vec<String>,
}

/// Changes the written constraints as the operator does.
pub(super) fn apply_defaults(draft: &mut PodSetBuilder) -> Defaults {
    let row = draft.row;
    let mut own = draft.set.labels.clone();
    own.retain(|key, _| draft.operated.identity_keys.contains(key));
    if row.fill_selector {
        for constraint in draft.constraints() {
            if constraint.is_map() && constraint["labelSelector"].is_null() {
                select(constraint, &own);
            }
        }
    }
    let mut defaults = Defaults::default();
    let Some(spread) = &row.default_spread else {
        return defaults;
    };
    if !spread.unless.is_empty() && all_hold(&spread.unless, &draft.source) {
        return defaults;
    }
    for key in &spread.keys {
        let mut merged = Node::from(
            json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway"}),
        );
        select(&mut merged, &own);
        let written = draft
            .constraints()
            .iter_mut()
            .filter(|constraint| constraint["topologyKey"].text() == key);
        let mut is_written = false;
        for constraint in written {
            merged.merge(constraint, Null::IsIgnored);
            (*constraint, is_written) = (merged.clone(), true);
        }
        if is_written {
            defaults.merged.push(key.clone());
        } else {
            let at = draft.source.at(&path!["metadata", "name"]);
            defaults
                .added
                .push(Constraint::read(&merged, at, &draft.set.labels));
        }
    }
    defaults
}

/// Adds these to a constraint's `matchLabels`.
pub(super) fn select(constraint: &mut Node, labels: &Labels) {
    let match_labels = constraint.slot("labelSelector").slot("matchLabels");
    for (key, value) in labels {
        *match_labels.slot(key) = value.as_str().into();
    }
}

/// Completes the constraints of a set that has just been read.
pub(super) fn settle(
    row: &OperatorRow,
    set: &mut PodSet,
    defaults: Defaults,
    faults: &mut Vec<(Location, OperatorFault)>,
) {
    for key in defaults.merged {
        let Some(last) = set.constraints.iter().rfind(|rule| rule.key == key) else {
            continue;
        };
        let last = last.at.clone();
        for folded in set
            .constraints
            .extract_if(.., |other| other.key == key && other.at != last)
        {
            let (key, into) = (key.clone(), last.clone());
            faults.push((folded.at, OperatorFault::Folded { key, into }));
        }
    }
    if set.has_final_labels() {
        for rule in &set.constraints {
            faults.extend(late_label(row, set, rule));
            faults.extend(foreign_revision(set, &rule.at, &rule.label_keys));
        }
        for term in &set.terms {
            faults.extend(foreign_revision(set, &term.at, &term.label_keys));
        }
    }
    set.constraints.extend(defaults.added);
    count_lone_pods(set);
    doubt_made_up_values(row, set);
}

/// A rule that is keyed by a label of one Pod is about no other Pod.
fn count_lone_pods(set: &mut PodSet) {
    let Some(operator) = &set.operator else {
        return;
    };
    let per_pod = &operator.per_pod_keys;
    let (terms, mut has_any) = (set.terms.len(), false);
    for rule in &mut set.constraints {
        if rule.label_keys.iter().any(|key| per_pod.contains(key)) {
            let one_pod = label::from([(per_pod[0].as_str(), &PodSet::made_up("one Pod"))]);
            (rule.counts, has_any) = (Some(Selector::of(&one_pod)), true);
        }
    }
    set.terms
        .retain(|term| !term.label_keys.iter().any(|key| per_pod.contains(key)));
    if has_any || set.terms.len() < terms {
        set.doubt(PodUnknown::Unmodelled(
            "a rule on labels that differ from Pod to Pod",
        ));
    }
}

fn late_label(
    row: &OperatorRow,
    set: &PodSet,
    constraint: &Constraint,
) -> Option<(Location, OperatorFault)> {
    let terms = constraint.selector.as_ref()?.terms().iter();
    let mut keys = terms
        .filter(|term| !term.test.holds(None))
        .map(|term| &term.key);
    let key = keys.find(|key| set.is_made_up(key) && is_late(row, key))?;
    let path = path!["labelSelector", "matchLabels", key.as_str()];
    let (at, key, owner) = (constraint.at.join(&path), key.clone(), set.describe());
    Some((at, OperatorFault::SetLate { key, owner }))
}

fn is_late(row: &OperatorRow, key: &str) -> bool {
    let mut late = row.labels.iter().flat_map(|layer| &layer.late);
    late.any(|late| late == key)
}

fn foreign_revision(
    set: &PodSet,
    rule: &Location,
    label_keys: &[String],
) -> Option<(Location, OperatorFault)> {
    let own_key = set.operator.as_ref()?.revision_keys.first()?;
    if label_keys.contains(own_key) {
        return None;
    }
    let index = label_keys
        .iter()
        .position(|key| set.is_foreign_revision(key))?;
    let fault = OperatorFault::ForeignRevision {
        key: label_keys[index].clone(),
        owner: set.describe(),
        own_key: own_key.clone(),
    };
    Some((rule.join(&path!["matchLabelKeys", index]), fault))
}

/// Doubts the set if it cannot be told whether one of its rules selects its own Pods.
fn doubt_made_up_values(row: &OperatorRow, set: &mut PodSet) {
    let of_constraints = set.constraints.iter().flat_map(|rule| &rule.selector);
    let of_terms = set.terms.iter().flat_map(|term| &term.written);
    let mut undecided = Vec::new();
    for selector in of_constraints.chain(of_terms) {
        let failing = selector
            .terms()
            .iter()
            .filter(|term| !term.holds(&set.labels));
        let keys: Vec<_> = failing.map(|term| term.key.as_str()).collect();
        if keys.iter().all(|key| set.is_made_up(key)) {
            undecided.extend(keys);
        }
    }
    // No input could tell the values of these, so nothing is missing from it.
    let are_set_at_run_time = undecided.iter().all(|key| {
        PER_POD_LABELS.contains(key)
            || set.has_per_pod_label(key)
            || set.revision_key() == Some(key)
            || is_late(row, key)
    });
    if !are_set_at_run_time {
        set.doubt(PodUnknown::UnknownLabel);
    } else if !undecided.is_empty() {
        set.doubt(PodUnknown::Unmodelled(
            "a selector on a label that is set as the Pods run",
        ));
    }
}
