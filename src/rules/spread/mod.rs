//! Rules about topology spread, for Pod sets from any system.

mod keys;
mod pending;
mod selectors;
mod siblings;

use super::{Findings, Rule};
use crate::kube::{Constraint, Location, PodSet, REVISION_HASH, TEMPLATE_HASH};
use crate::model::Model;
use crate::spread::SelectorIndex;

pub(super) use keys::NodeKeys;
pub(super) use selectors::MISSES as MISSES_OWN_PODS;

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
    selectors: &'a SelectorIndex<'a>,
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
        self.selectors
            .tally(self.number, self.index)
            .filter(|_| self.constraint.counts(&self.set.labels))
    }
}

/// Whether the label is one by which a controller marks a revision.
fn holds_revision(key: &str, set: &PodSet) -> bool {
    key == TEMPLATE_HASH || key == REVISION_HASH || set.revision_key() == Some(key)
}

fn subjects<'a>(selectors: &'a SelectorIndex<'a>) -> impl Iterator<Item = ConstraintContext<'a>> {
    selectors
        .sets
        .iter()
        .enumerate()
        .flat_map(move |(number, set)| {
            let constraints = set.constraints.iter().enumerate();
            constraints.map(move |(index, constraint)| ConstraintContext {
                selectors,
                number,
                set,
                index,
                constraint,
            })
        })
}

pub(super) fn check<'a>(
    model: &'a Model,
    selectors: &'a SelectorIndex<'a>,
    findings: &mut Findings,
) {
    let node_keys = NodeKeys::of(model.listed_nodes());
    for subject in subjects(selectors) {
        selectors::check(&subject, findings);
        siblings::check(&subject, findings);
        if !keys::check(&subject, &node_keys, findings) {
            pending::domains(&subject, model.nodes_for(subject.set), findings);
        }
    }
    pending::check(model, selectors, findings);
    siblings::look_alikes(selectors, findings);
    for set in &model.pods {
        keys::check_terms(set, &node_keys, findings);
        keys::check_deprecated(set, &node_keys, findings);
    }
    check_spelling(&model.pods_of_patches(), &node_keys, findings);
}

/// Judges the topology keys alone, for sets of which nothing else is known.
pub(super) fn check_spelling(sets: &[PodSet], node_keys: &NodeKeys, findings: &mut Findings) {
    for subject in subjects(&SelectorIndex::new(sets)) {
        keys::check(&subject, node_keys, findings);
    }
    for set in sets {
        keys::check_terms(set, node_keys, findings);
        keys::check_deprecated(set, node_keys, findings);
    }
}
