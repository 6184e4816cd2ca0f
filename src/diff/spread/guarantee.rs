//! What is sure of a group of Pods, and whether that is more or less than before.

use std::cmp::Ordering;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::kube::ZONE;
use crate::spread::{Enforcement, WorstCase};

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Guarantee {
    pub pods: usize,
    pub enforcement: Enforcement,
    pub most_in_one_domain: usize,
    /// The fewest Pods that outlive the loss of any one domain.
    pub survivors: usize,
    /// The fewest Pods that run again after the loss of any one domain, with nobody stepping in.
    pub recovered: usize,
    /// The most Pods that stay Pending.
    pub pending: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Strength")]
pub enum StrengthChange {
    Weaker,
    Stronger,
}

impl Guarantee {
    /// Fails with the reason if the search is not exact.
    pub(super) fn of(worst_case: &WorstCase, members: &[usize]) -> Result<Self, String> {
        let bounds = worst_case.bounds(members, true);
        if let Some(why) = &bounds.inexact_because {
            return Err(why.to_string());
        }
        let sets = members.iter().map(|at| &worst_case.selectors.sets[*at]);
        let pods: usize = sets.map(|set| set.replicas).sum();
        Ok(Self {
            pods,
            recovered: bounds.recovered(),
            enforcement: worst_case.enforcement(members),
            most_in_one_domain: bounds.most_in_one_domain,
            survivors: bounds.survivors(),
            pending: bounds.pending.max,
        })
    }

    pub(super) fn without_pods(self) -> Self {
        Self {
            pods: 0,
            most_in_one_domain: 0,
            survivors: 0,
            recovered: 0,
            pending: 0,
            ..self
        }
    }

    /// Over the zones, a change that leaves all else as it was is judged by the Pods that come back. Where more
    /// survive, fewer coming back is only the price of a hard rule.
    pub(super) fn against(self, before: Self, key: &str) -> Option<StrengthChange> {
        let measures = [
            self.enforcement.cmp(&before.enforcement),
            self.survivors.cmp(&before.survivors),
            before.pending.cmp(&self.pending),
        ];
        let is_more_crowded =
            self.pods == before.pods && self.most_in_one_domain > before.most_in_one_domain;
        let is_now_alone = before.pods > 1 && self.pods <= 1;
        if is_more_crowded || is_now_alone || measures.contains(&Ordering::Less) {
            Some(StrengthChange::Weaker)
        } else if measures.contains(&Ordering::Greater) {
            Some(StrengthChange::Stronger)
        } else if key == ZONE && self.recovered < before.recovered {
            Some(StrengthChange::Weaker)
        } else if key == ZONE && self.recovered > before.recovered && self.pods == before.pods {
            Some(StrengthChange::Stronger)
        } else {
            None
        }
    }
}

impl fmt::Display for StrengthChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
