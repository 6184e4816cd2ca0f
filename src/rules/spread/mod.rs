//! Rules about topology spread, for Pod sets from any system.

mod keys;
mod pending;
mod selectors;
mod siblings;

use super::{Findings, Rule};
use crate::kube::{ClusterNode, Constraint, Location, PodSet, label};
use crate::model::Model;
use crate::spread::SelectorIndex;

pub(super) use keys::{meant_topology_key, successor};
pub(super) use pending::dead_domain;
pub(super) use selectors::{MISSES as MISSES_OWN_PODS, own_selector};

pub(super) fn families() -> [&'static [&'static Rule]; 4] {
    [
        selectors::RULES,
        siblings::RULES,
        keys::RULES,
        pending::RULES,
    ]
}

/// One constraint of one Pod set.
struct ConstraintContext<'a> {
    census: &'a SelectorIndex<'a>,
    number: usize,
    set: &'a PodSet,
    index: usize,
    constraint: &'a Constraint,
}

impl ConstraintContext<'_> {
    fn selector_at(&self) -> Location {
        self.constraint.at.then("labelSelector")
    }

    /// Whether `other` has a constraint on the same key that counts these Pods.
    fn is_counted_by(&self, other: &PodSet) -> bool {
        let on_key = other
            .constraints
            .iter()
            .filter(|theirs| theirs.key == self.constraint.key);
        let mut selectors = on_key.filter_map(|theirs| theirs.selector.as_ref());
        selectors.any(|selector| !selector.is_empty() && selector.matches(&self.set.labels))
    }

    /// What it counts, if that includes its own Pods.
    fn tally(&self) -> Option<&crate::spread::Tally> {
        self.census
            .tally(self.number, self.index)
            .filter(|_| self.constraint.counts(&self.set.labels))
    }
}

/// The words for the place of the Pods' labels.
pub(super) fn labelled(set: &PodSet) -> String {
    let telling = set
        .known_labels()
        .filter(|(key, _)| set.is_of_a_row() || set.may_identify(key));
    format!("the Pods have {}", label::show(telling))
}

fn subjects<'a>(census: &'a SelectorIndex<'a>) -> impl Iterator<Item = ConstraintContext<'a>> {
    census
        .sets
        .iter()
        .enumerate()
        .flat_map(move |(number, set)| {
            set.constraints
                .iter()
                .enumerate()
                .map(move |(index, constraint)| ConstraintContext {
                    census,
                    number,
                    set,
                    index,
                    constraint,
                })
        })
}

pub(super) fn check<'a>(model: &'a Model, census: &'a SelectorIndex<'a>, findings: &mut Findings) {
    let node_keys = keys::NodeKeys::of(model.listed_nodes());
    for subject in subjects(census) {
        selectors::check(&subject, findings);
        siblings::check(&subject, findings);
        if !keys::check(&subject, &node_keys, findings) {
            pending::domains(&subject, model.machines_for(subject.set), findings);
        }
    }
    pending::check(model, census, findings);
    siblings::look_alikes(census, findings);

    let patched = model.pods_of_patches();
    for subject in subjects(&SelectorIndex::new(&patched)) {
        keys::check(&subject, &node_keys, findings);
    }
    for set in model.pods.iter().chain(&patched) {
        keys::check_terms(set, &node_keys, findings);
        keys::check_deprecated(set, &node_keys, findings);
    }
}

/// Judges the topology keys alone, for a set of which nothing else is known.
pub(super) fn check_spelling(set: &PodSet, machines: &[ClusterNode], findings: &mut Findings) {
    let node_keys = keys::NodeKeys::of(machines);
    for subject in subjects(&SelectorIndex::new(std::slice::from_ref(set))) {
        keys::check(&subject, &node_keys, findings);
    }
    keys::check_terms(set, &node_keys, findings);
    keys::check_deprecated(set, &node_keys, findings);
}
