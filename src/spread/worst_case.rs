//! The bounds of groups of Pod sets, on real nodes or on zones that are only named.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Bounds, Evictions, Progress, SelectorIndex, Snapshot};
use crate::kube::{ClusterNode, Controller, Direction, PodSet};

#[derive(Clone, Copy)]
pub(super) enum Cluster<'a> {
    Nodes(&'a [ClusterNode]),
    /// Each has as many untainted nodes as are needed, of every kind. So only rules on the key asked about can bind.
    Zones(&'a [String]),
}

/// Made by a `Topology`.
#[derive(Clone, Copy)]
pub struct WorstCase<'a, 's> {
    pub selectors: &'a SelectorIndex<'s>,
    pub(super) cluster: Cluster<'a>,
    pub(super) key: &'a str,
    /// A Pod that has no room in these domains may get a node in another.
    pub(super) may_gain_domains: bool,
    pub(super) snapshot: Option<&'a Snapshot>,
}

/// What holds a group's Pods apart on the key asked about. A soft rule guarantees nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Enforcement {
    None,
    Soft,
    Hard,
}

impl Enforcement {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Soft => "soft",
            Self::Hard => "hard",
        }
    }

    fn of(hard: bool) -> Self {
        if hard { Self::Hard } else { Self::Soft }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Group {
    /// Null for what is in no target.
    pub target: Option<String>,
    /// Empty if the workloads name none.
    pub namespace: String,
    pub workloads: Vec<String>,
    pub pods: usize,
    /// The weakest among the workloads.
    pub enforcement: Enforcement,
    #[serde(flatten)]
    pub bounds: Bounds,
    /// The worst among the workloads' rollouts. Null if no controller rolls them out.
    pub rollout: Option<Progress>,
    /// Whether any one of their nodes can be drained. Null if a drain evicts none of them.
    pub drain: Option<Progress>,
}

impl Group {
    /// The fewest Pods that outlive the loss of any one domain.
    pub fn survivors(&self) -> usize {
        self.bounds.survivors()
    }
}

impl WorstCase<'_, '_> {
    /// A lone Pod with no rules has nothing to spread, and neither has a DaemonSet.
    pub fn is_of_interest(selectors: &SelectorIndex, members: &[usize]) -> bool {
        let set = &selectors.sets[members[0]];
        let has_rules = !set.constraints.is_empty() || set.has_anti_affinity();
        let is_spread = set.controller != Controller::DaemonSet && (set.replicas > 1 || has_rules);
        members.len() > 1 || is_spread
    }

    pub fn group(&self, members: &[usize], evictions: &Evictions) -> Group {
        let sets = members.iter().map(|at| &self.selectors.sets[*at]);
        let namespace = sets.clone().find_map(|set| set.namespace.clone());
        Group {
            target: None,
            namespace: namespace.unwrap_or_default(),
            workloads: sets.map(PodSet::id).collect(),
            pods: self.selectors.pods(members),
            enforcement: self.enforcement(members),
            bounds: self.bounds(members, true),
            rollout: self.rollout_of_group(members),
            drain: self.drain(members, evictions),
        }
    }

    /// The weakest among the sets.
    pub fn enforcement(&self, members: &[usize]) -> Enforcement {
        let each = members.iter().map(|at| self.enforcement_of_set(*at));
        each.min().unwrap_or(Enforcement::None)
    }

    /// A rule that misses its own Pods, or a constraint that can count just one, enforces nothing.
    fn enforcement_of_set(&self, at: usize) -> Enforcement {
        let set = &self.selectors.sets[at];
        let mut strongest = Enforcement::None;
        for (index, constraint) in set.constraints.iter().enumerate() {
            let tally = self.selectors.tally(at, index);
            let counts_several =
                tally.is_some_and(|tally| tally.pods > 1) || set.autoscaler.is_some();
            if constraint.key == self.key && constraint.counts(&set.labels) && counts_several {
                strongest = strongest.max(Enforcement::of(constraint.hard));
            }
        }
        for term in &set.terms {
            if term.direction == Direction::Away && term.key == self.key && term.selects(set, set) {
                strongest = strongest.max(Enforcement::of(term.required));
            }
        }
        strongest
    }

    /// The fewest of the members' Pods that outlive a domain once the set `at` has been at its autoscaler's maximum, and
    /// has shrunk again. A ReplicaSet removes Pods with no regard to their domains.
    pub fn survivors_after_scale_down(&self, at: usize, members: &[usize]) -> usize {
        let set = &self.selectors.sets[at];
        let mut cast = self.cast(members);
        for (other, _) in &mut cast {
            if std::ptr::eq(other.as_ref(), set) {
                other.to_mut().replicas = set.peak_pods();
            }
        }
        let at_peak = Bounds::of(&self.search_input(cast), self.key, false);
        let pods = self.selectors.pods(members);
        let others = at_peak
            .survivors()
            .saturating_sub(set.peak_pods() - set.replicas);
        others.max(pods.saturating_sub(at_peak.most_in_one_domain))
    }

    /// As `bounds`, but with room and quota for every Pod, and with no regard to where Pods are now.
    pub fn bounds_by_rules(&self, members: &[usize], losses: bool) -> Bounds {
        Bounds::of(&self.search_input(self.cast(members)), self.key, losses)
    }
}
