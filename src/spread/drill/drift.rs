//! Pods that are no longer where their rules would put them. The scheduler looks only once, when it places a Pod.

use std::collections::BTreeMap;

use super::snapshot::Snapshot;
use crate::kube::{ClusterNode, Constraint, PodTerm};
use crate::spread::SelectorIndex;
use crate::spread::problem::counted_nodes;

pub enum PodDrift<'a> {
    /// The fullest and the emptiest domain, each with the Pods that the constraint counts there.
    Skew {
        constraint: &'a Constraint,
        fullest: (&'a str, usize),
        emptiest: (&'a str, usize),
    },
    /// A domain that holds so many Pods which a required anti-affinity keeps apart.
    Together {
        term: &'a PodTerm,
        domain: (&'a str, usize),
    },
    /// A node that holds a Pod, and does not pass its selector or its affinity.
    Unselected(&'a ClusterNode),
}

impl Snapshot {
    /// The first way in which the workload has drifted, hard rules before soft. `selectors` is of the snapshot's own sets.
    pub fn drift(&self, selectors: &SelectorIndex, workload: usize) -> Option<PodDrift<'_>> {
        // In the middle of a rollout, the revision with most Pods speaks for the workload.
        let sets = self.workloads[workload].sets.iter().copied();
        let at = sets.max_by_key(|set| self.active_nodes(*set).count())?;
        let set = &self.sets[at];
        let mut constraints: Vec<_> = set.constraints.iter().enumerate().collect();
        constraints.sort_by_key(|(_, constraint)| !constraint.hard);
        let mut skews = constraints.into_iter().filter_map(|(index, constraint)| {
            self.skew(at, constraint, &selectors.tally(at, index)?.counted)
        });
        let mut terms = set.anti_affinities();
        self.unselected(workload)
            .or_else(|| terms.find_map(|term| self.together(selectors, at, term)))
            .or_else(|| skews.next())
    }

    fn unselected(&self, at: usize) -> Option<PodDrift<'_>> {
        let workload = &self.workloads[at];
        // Each Pod of a DaemonSet selects its own node.
        let mut nodes = self.nodes_of(at).filter(|_| !workload.is_daemon_set());
        let rules = workload.sets.iter().map(|set| &self.sets[*set].node_rules);
        let node = nodes.find(|node| !rules.clone().any(|rules| rules.selects(node)))?;
        Some(PodDrift::Unselected(node))
    }

    fn active_nodes(&self, set: usize) -> impl Iterator<Item = usize> {
        let pods = self.start().occupancy.pods_of(set);
        pods.filter(|pod| pod.is_active()).map(|pod| pod.node)
    }

    fn skew<'a>(
        &'a self,
        at: usize,
        constraint: &'a Constraint,
        counted: &[usize],
    ) -> Option<PodDrift<'a>> {
        let set = &self.sets[at];
        let takes_part = counted_nodes(set, constraint, &self.nodes);
        let mut held = vec![0; self.nodes.len()];
        for node in counted.iter().flat_map(|set| self.active_nodes(*set)) {
            held[node] += 1;
        }
        let mut counts = BTreeMap::<&str, usize>::new();
        for node in (0..held.len()).filter(|node| takes_part[*node]) {
            let domain = &self.nodes[node].labels[&constraint.key];
            *counts.entry(domain).or_default() += held[node];
        }
        let counts = Vec::from_iter(counts);
        let fullest = *counts.iter().rev().max_by_key(|(_, pods)| *pods)?;
        let emptiest = counts.into_iter().min_by_key(|(_, pods)| *pods)?;
        let has_drifted =
            constraint.counts(&set.labels) && fullest.1 - emptiest.1 > constraint.max_skew;
        has_drifted.then_some(PodDrift::Skew {
            constraint,
            fullest,
            emptiest,
        })
    }

    fn together<'a>(
        &'a self,
        selectors: &SelectorIndex,
        at: usize,
        term: &'a PodTerm,
    ) -> Option<PodDrift<'a>> {
        let set = &self.sets[at];
        if !term.selects(set, set) || term.namespaces.needs_labels() {
            return None;
        }
        let mut counts = BTreeMap::<_, usize>::new();
        let own = selectors.selected_by(at, term).into_iter();
        let own = own.filter(|other| self.cohorts[*other].workload == self.cohorts[at].workload);
        for node in own.flat_map(|set| self.active_nodes(set)) {
            if let Some(domain) = self.nodes[node].labels.get(&term.key) {
                *counts.entry(domain.as_str()).or_default() += 1;
            }
        }
        let domain = counts.into_iter().find(|(_, pods)| *pods > 1)?;
        Some(PodDrift::Together { term, domain })
    }
}
