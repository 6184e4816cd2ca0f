//! What a Pod needs besides a place under its rules: to be admitted, to have room, and to reach its volumes.

use std::sync::Arc;

use super::{
    Charge, ClusterNode, Direction, Location, NodeRules, PodRefusal, PodSet, PodTerm, QuotaLine,
    Resources, VolumeReach, workload_id,
};

#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub requests: Resources,
    /// A request is a placeholder, or an operator decides it. `requests` has the rest.
    pub has_unknown_size: bool,
    pub priority: i64,
    pub may_preempt: bool,
    /// It tolerates an unreachable node for ever, so it is never evicted from one, and never replaced.
    pub stays_on_lost_node: bool,
    pub charges: Vec<Charge>,
    /// The lines of all quotas of its target, to which the charges refer.
    pub quotas: Arc<[QuotaLine]>,
    pub refusal: Option<Box<PodRefusal>>,
    pub storage: Storage,
}

#[derive(Clone, Debug, Default)]
pub struct Storage {
    /// A node must be within each.
    pub reach: Vec<VolumeReach>,
    /// The same for single Pods of a StatefulSet, by their ordinals.
    pub reach_by_ordinal: Vec<(usize, VolumeReach)>,
    /// A volume of it is yet to be made, and is taken to stay in the zone where that happens.
    pub stays_in_zone: bool,
    /// The claims, volumes and classes that it needs and the input lacks, each as `Kind/name`.
    pub unseen: Vec<String>,
    /// It mounts a claim that only one Pod can have.
    pub is_exclusive: bool,
    /// The name and the place of a class that puts zonal disks where it likes, before their Pods are scheduled.
    pub placed_early_by: Option<(String, Location)>,
}

impl PodSet {
    /// The Pods that are sure to be there, beside those of every other set.
    pub fn lasting_pods(&self) -> usize {
        let is_sure = !self.runs_to_completion() && self.has_known_count() && !self.scope.repeated;
        if is_sure { self.replicas } else { 0 }
    }

    /// With its autoscaler at the maximum.
    pub fn peak_pods(&self) -> usize {
        let most = self
            .autoscaler
            .as_ref()
            .and_then(|autoscaler| autoscaler.most);
        most.unwrap_or(0).max(self.replicas)
    }

    /// Whether its rules and its count alone decide how many of its Pods run, and where.
    pub fn needs_only_a_place(&self) -> bool {
        let needs = &self.needs;
        needs.requests.is_empty()
            && needs.storage.placed_early_by.is_none()
            && self.claims.is_empty()
            && self.observed.is_empty()
    }

    /// `Kind/namespace/name`
    pub fn workload_id(&self) -> String {
        let id = self.id();
        let (kind, name) = id.split_once('/').unwrap_or(("workload", &id));
        workload_id(kind, self.namespace.as_deref(), name)
    }

    pub fn required_affinities(&self) -> impl Iterator<Item = &PodTerm> {
        let terms = self.terms.iter();
        terms.filter(|term| term.required && term.direction == Direction::Toward)
    }
}

impl Storage {
    pub fn limits(&self) -> impl Iterator<Item = &NodeRules> {
        self.reach.iter().map(|reach| &reach.nodes)
    }

    pub fn reaches(&self, node: &ClusterNode) -> bool {
        self.limits().all(|limit| limit.selects(node))
    }

    /// Whether it keeps a Pod from any node.
    pub fn confines(&self) -> bool {
        !self.reach.is_empty() || !self.reach_by_ordinal.is_empty()
    }

    pub fn differs_by_pod(&self) -> bool {
        !self.reach_by_ordinal.is_empty()
    }

    pub fn of_ordinal(&self, ordinal: usize) -> Self {
        let own = self
            .reach_by_ordinal
            .iter()
            .filter(|(of, _)| *of == ordinal);
        let reach = self.reach.iter().chain(own.map(|(_, reach)| reach));
        Self {
            reach: reach.cloned().collect(),
            ..Self::default()
        }
    }

    /// Drops every test but those on `key`.
    pub fn keep_tests_on(&mut self, key: &str) {
        let by_ordinal = self.reach_by_ordinal.iter_mut().map(|(_, reach)| reach);
        for reach in self.reach.iter_mut().chain(by_ordinal) {
            reach.nodes = reach.nodes.only(key);
        }
    }
}
