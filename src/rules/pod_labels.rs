//! How findings speak of sets of Pods, and of the labels that select them.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::{FindingBuilder, Findings};
use crate::kube::{OperatorManaged, PodSet, Selector, label};
use crate::wording::list;

/// In order, and each once.
pub(super) fn names<'a>(sets: impl IntoIterator<Item = &'a PodSet>) -> String {
    list(BTreeSet::from_iter(sets.into_iter().map(PodSet::describe)))
}

/// The words for the place of the Pods' labels.
pub(super) fn labelled(set: &PodSet) -> String {
    let telling = set
        .known_labels()
        .filter(|(key, _)| set.is_of_a_row() || set.may_identify(key));
    format!("the Pods have {}", label::show(telling))
}

impl FindingBuilder<'_> {
    pub(super) fn with_labels_of(self, set: &PodSet) -> Self {
        self.related(&set.labels_at, labelled(set))
    }
}

/// A label of the set, as `key: value`, that all of its `kin` have too, and none of the `strangers`.
pub(super) fn telling_label(
    set: &PodSet,
    kin: &[&PodSet],
    strangers: &[&PodSet],
) -> Option<String> {
    let (key, value) = set.known_labels().find(|(key, value)| {
        kin.iter()
            .all(|other| other.labels.get(*key) == Some(value))
            && strangers
                .iter()
                .all(|other| other.labels.get(*key) != Some(value))
    })?;
    Some(format!("{key}: {value}"))
}

/// The selector by which the controller finds its Pods.
pub(super) fn own_selector(set: &PodSet, findings: &Findings) -> Option<(Json, Selector)> {
    if let Some(operator) = &set.operator {
        return operators_selector(set, operator);
    }
    let written = &findings.manifests[set.at.object].root["spec"]["selector"];
    let selector = Selector::read(written)
        .filter(|selector| !selector.is_empty() && selector.matches(&set.labels))?;
    Some((serde_json::to_value(written).ok()?, selector))
}

fn operators_selector(set: &PodSet, operator: &OperatorManaged) -> Option<(Json, Selector)> {
    let mut labels = set.labels.clone();
    labels.retain(|key, _| operator.identity_keys.contains(key));
    if labels.is_empty() || operator.shares_rules || labels.keys().any(|key| set.is_made_up(key)) {
        return None;
    }
    let mut written = json!({"matchLabels": labels});
    if !operator.apart_from.is_empty() {
        written["matchExpressions"] = (operator.apart_from.iter())
            .map(|(key, value)| json!({"key": key, "operator": "NotIn", "values": [value]}))
            .collect();
    }
    let selector = Selector::read(&written.clone().into())?;
    Some((written, selector))
}
