//! How the Pods of one set differ: from each other, and from one rollout to the next.

use super::{
    COMPLETION_INDEX, Controller, Labels, PER_POD_LABELS, POD_INDEX, POD_NAME, PodSet, label,
};

/// Whether a label's name suggests that its value changes with each release.
pub fn marks_a_rollout(key: &str) -> bool {
    const HINTS: [&str; 9] = [
        "rev",
        "hash",
        "version",
        "release",
        "commit",
        "sha",
        "build",
        "generation",
        "deploy",
    ];
    HINTS.iter().any(|hint| key.contains(hint))
}

impl PodSet {
    /// Whether each Pod has labels with its own number.
    pub fn numbers_its_pods(&self) -> bool {
        self.controller == Controller::StatefulSet || self.is_made_up(COMPLETION_INDEX)
    }

    /// For a set that numbers its Pods. `position` counts from 0, wherever its numbers start.
    pub fn labels_of_pod(&self, position: usize) -> Labels {
        let ordinal = self.first_ordinal + position;
        let (name, number) = (format!("{}-{ordinal}", self.name), ordinal.to_string());
        let mut labels = self.labels.clone();
        labels.extend(match self.controller {
            Controller::StatefulSet => label::from([(POD_NAME, &name), (POD_INDEX, &number)]),
            _ => label::from([(COMPLETION_INDEX, &number)]),
        });
        labels
    }

    /// The same Pods with other labels, and so with their rules narrowed to other values.
    pub fn relabelled(&self, labels: Labels) -> Self {
        let constraints = self.constraints.iter().cloned();
        let terms = self.terms.iter().cloned();
        Self {
            constraints: constraints
                .map(|constraint| constraint.for_labels(&labels))
                .collect(),
            terms: terms.map(|term| term.for_labels(&labels)).collect(),
            labels,
            ..self.clone()
        }
    }

    /// The Pods that a rollout replaces with these. They differ in the labels that are made up for each revision, and
    /// in a written one that a rule is keyed by and that looks like a version.
    pub fn previous_revision(&self) -> Self {
        let of_constraints = self
            .constraints
            .iter()
            .flat_map(|constraint| &constraint.label_keys);
        let of_terms = self.terms.iter().flat_map(|term| &term.label_keys);
        let keyed_by: Vec<_> = of_constraints.chain(of_terms).collect();
        let mut labels = self.labels.clone();
        for (key, value) in &mut labels {
            let changes = match self.is_made_up(key) {
                true => !PER_POD_LABELS.contains(&key.as_str()),
                false => keyed_by.contains(&key) && marks_a_rollout(key),
            };
            if changes {
                *value = Self::made_up(&format!("before {value}"));
            }
        }
        self.relabelled(labels)
    }

    /// Whether its rollout removes no old Pod until a new one is ready.
    pub fn keeps_every_old_pod(&self) -> bool {
        let rollout = self.rollout.as_ref();
        self.replicas > 0
            && rollout.is_some_and(|rollout| rollout.strategy.pace(self.replicas).unavailable == 0)
    }
}
