//! What the rules must know of Pods that an operator labels, to word a finding and to offer a fix.

use std::borrow::Cow;

use super::{Labels, Location, Part, PodSet, REVISION_HASH, SelectorTerm, TEMPLATE_HASH};
use crate::yaml::Node;

#[derive(Clone, Debug, Default)]
pub struct OperatorManaged {
    /// Its name in results, if that is its resource's and not a workload's: `Prometheus/main (shard 1)`.
    pub id: Option<String>,
    /// The labels by which the operator tells these Pods from others.
    pub identity_keys: Vec<String>,
    /// Labels of other Pods that share those, which a selector should leave out.
    pub apart_from: Labels,
    /// Other sets get the same written rules, so no one set's selector is right for them.
    pub shares_rules: bool,
    /// Labels of the operator's own that differ on every Pod, and those that change with each rollout.
    pub per_pod_keys: Vec<String>,
    pub revision_keys: Vec<String>,
    pub excuses: Vec<Excuse>,
    /// Fields that the operator takes out of a constraint before it passes it on.
    pub extra_constraint_fields: &'static [&'static str],
    /// Fields that the operator gives a constraint which lacks them.
    pub constraint_defaults: Option<Node>,
    /// Text that the operator replaces wherever it stands, and with what.
    pub placeholder: Option<(&'static str, String)>,
    /// The user writes the whole Pod template, as for a Deployment.
    pub takes_whole_template: bool,
    /// The part of its resource in which a placement field outside the Pod spec is known to be no field.
    pub strays_within: Option<Location>,
    /// The Pod spec is written nowhere, so `PodSet::at` is what it is generated from.
    pub generates_spec: bool,
    /// A topology key stands in several fields that must change together, so no fix renames it.
    pub keys_repeat: bool,
    /// What to do about a selector that also counts other Pods.
    pub help_for_strangers: Option<String>,
    /// What to do about a rollout that counts the old Pods with the new.
    pub help_for_rollouts: Option<&'static str>,
    /// What to do about a rollout that removes no old Pod, and has no room for a new one.
    pub help_for_hangs: Option<String>,
    /// What to do if its own budget allows no eviction.
    pub help_for_budget: Option<&'static str>,
    /// The user asked for the operator's budget in so many words, so holding a lone Pod is meant.
    pub budget_is_meant: bool,
}

impl OperatorManaged {
    /// Adds the fields that the operator gives a constraint.
    pub fn fill_in(&self, constraint: &mut Node) {
        for default in self.constraint_defaults.iter().flat_map(Node::entries) {
            if constraint.is_map() && constraint[default.key.as_str()].is_null() {
                *constraint.slot(&default.key) = default.value.clone();
            }
        }
    }
}

/// Why a selector on this label may be right, or partly right, though it misses the set's Pods.
#[derive(Clone, Debug)]
pub struct Excuse {
    pub key: String,
    /// `None` for any.
    pub value: Option<String>,
    pub help: String,
}

impl PodSet {
    /// A written field without what only its operator reads.
    pub fn passed_on<'a>(&self, part: Part, written: &'a Node) -> Cow<'a, Node> {
        let mut node = Cow::Borrowed(written);
        let Some(operator) = &self.operator else {
            return node;
        };
        let extra = operator.extra_constraint_fields;
        let is_changed = !extra.is_empty() || operator.constraint_defaults.is_some();
        if part == Part::Constraints && written.is_list() && is_changed {
            for constraint in node.to_mut().list() {
                constraint.retain(|field| !extra.contains(&field));
                operator.fill_in(constraint);
            }
        }
        if let Some((placeholder, value)) = &operator.placeholder {
            node.to_mut().replace_text(placeholder, value);
        }
        node
    }

    /// Whether a row under `operators` made it.
    pub fn is_of_a_row(&self) -> bool {
        self.operator
            .as_ref()
            .is_some_and(|operator| operator.id.is_some())
    }

    /// Whether all of its containers and labels are written, and nothing but a controller's own labels is added.
    pub fn has_whole_template(&self) -> bool {
        self.operator
            .as_ref()
            .is_none_or(|operator| operator.takes_whole_template)
    }

    /// Whether these are the labels of its own Pods, as far as those that its operator selects by tell.
    pub fn identifies(&self, labels: &Labels) -> bool {
        let mut keys = self
            .operator
            .iter()
            .flat_map(|operator| &operator.identity_keys);
        keys.all(|key| labels.get(key) == self.labels.get(key))
    }

    /// The label that tells the Pods of one rollout from those of the next.
    pub fn revision_key(&self) -> Option<&str> {
        let own = self
            .operator
            .iter()
            .flat_map(|operator| &operator.revision_keys);
        let mut keys = own
            .map(String::as_str)
            .chain([TEMPLATE_HASH, REVISION_HASH]);
        keys.find(|key| self.is_made_up(key))
    }

    /// Whether this is Kubernetes' revision label, where the operator has one of its own instead.
    pub fn is_foreign_revision(&self, key: &str) -> bool {
        let has_own = self
            .operator
            .as_ref()
            .is_some_and(|operator| !operator.revision_keys.is_empty());
        has_own && [TEMPLATE_HASH, REVISION_HASH].contains(&key) && !self.labels.contains_key(key)
    }

    /// Whether the operator gives each Pod another value of this label.
    pub fn has_per_pod_label(&self, key: &str) -> bool {
        let mut keys = self
            .operator
            .iter()
            .flat_map(|operator| &operator.per_pod_keys);
        keys.any(|own| own == key)
    }

    pub fn excuse_for(&self, term: &SelectorTerm) -> Option<&Excuse> {
        let mut excuses = self.operator.iter().flat_map(|operator| &operator.excuses);
        excuses.find(|excuse| {
            let value = excuse.value.as_deref();
            excuse.key == term.key && (value.is_none() || term.test.holds(value))
        })
    }
}
