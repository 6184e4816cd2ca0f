//! The bounds of Pods that a snapshot shows. They are where they are, so there is one placement to judge.

use std::collections::{BTreeMap, BTreeSet};

use super::bounds::Pending;
use super::{Bounds, Group, Outage, SelectorIndex, Snapshot, WorstCase};
use crate::kube::PodSet;

impl WorstCase<'_, '_> {
    /// `None` unless the snapshot shows all of the sets.
    pub(super) fn observed_bounds(&self, members: &[usize], losses: bool) -> Option<Bounds> {
        let snapshot = self.snapshot?;
        let each = members.iter().map(|at| &self.selectors.sets[*at].observed);
        if members.is_empty() || each.clone().any(Vec::is_empty) {
            return None;
        }
        let mut workloads: Vec<_> = each.flatten().copied().collect();
        workloads.sort_unstable();
        workloads.dedup();
        Some(self.bounds_of_workloads(snapshot, &workloads, losses))
    }

    /// The snapshot's workloads of several Pods that no set stands for, as their owners are not in it.
    pub fn ownerless_groups(&self, is_shown: impl Fn(&PodSet) -> bool) -> Vec<Group> {
        let Some(snapshot) = self.snapshot else {
            return Vec::new();
        };
        let joined = BTreeSet::from_iter(self.selectors.sets.iter().flat_map(|set| &set.observed));
        let of_pods = WorstCase {
            selectors: &SelectorIndex::new(&snapshot.sets),
            ..*self
        };
        let mut groups = Vec::new();
        for (at, workload) in snapshot.workloads.iter().enumerate() {
            let (sample, pods) = (&snapshot.sets[workload.sets[0]], snapshot.size(at));
            if !joined.contains(&at) && pods > 1 && !workload.is_daemon_set() && is_shown(sample) {
                groups.push(Group {
                    target: None,
                    namespace: sample.namespace.clone().unwrap_or_default(),
                    workloads: vec![workload.title()],
                    pods,
                    enforcement: of_pods.enforcement(&workload.sets),
                    bounds: self.bounds_of_workloads(snapshot, &[at], true),
                    rollout: None,
                    drain: None,
                });
            }
        }
        groups
    }

    fn bounds_of_workloads(
        &self,
        snapshot: &Snapshot,
        workloads: &[usize],
        losses: bool,
    ) -> Bounds {
        let domains = snapshot.domains(self.key).into_iter();
        let mut held: BTreeMap<_, _> = domains.map(|domain| (domain.to_owned(), 0)).collect();
        let (mut nodes, mut pods, mut pending) = (Vec::new(), 0, 0);
        for &workload in workloads {
            nodes.extend(snapshot.nodes_of(workload));
            pods += snapshot.size(workload);
            pending += snapshot.pending(workload);
        }
        for domain in nodes.iter().filter_map(|node| node.labels.get(self.key)) {
            *held.entry(domain.clone()).or_default() += 1;
        }

        let mut bounds = Bounds {
            exact: true,
            is_observed: true,
            pending: Pending {
                min: pending,
                max: pending,
            },
            most_in_one_domain: held.values().copied().max().unwrap_or(0),
            ..Bounds::default()
        };
        for (domain, held) in &held {
            let mut outage = Outage {
                domain: domain.clone(),
                survivors: nodes.len() - held,
                most_held: *held,
                ..Outage::default()
            };
            if losses {
                let drilled = snapshot.drill(self.key, domain);
                for recovery in workloads.iter().map(|at| &drilled.recoveries[*at]) {
                    outage.recovered += recovery.recovered;
                    outage.reasons.extend(recovery.reasons.iter().cloned());
                    bounds.exact &= recovery.exact;
                }
            }
            outage.pending = pods.saturating_sub(outage.recovered);
            bounds.outages.push(outage);
        }
        bounds.inexact_because =
            (!bounds.exact).then_some("what comes back depends on the order of events");
        bounds.worst_case = held;
        bounds
    }
}
