//! The Pod sets and nodes that one question is about.

use std::borrow::Cow;

use super::problem::ClassRole;
use super::{Cluster, WorstCase};
use crate::kube::{ClusterNode, Controller, HOSTNAME, PodSet, PodUnknown, Selector, label};

pub(super) struct SearchInput<'a> {
    pub sets: Vec<(Cow<'a, PodSet>, ClassRole)>,
    pub nodes: Cow<'a, [ClusterNode]>,
}

impl SearchInput<'_> {
    /// Why no answer about it can be exact.
    pub fn inexact_because(&self) -> Option<&'static str> {
        self.sets.iter().find_map(|(set, _)| set.inexact_because())
    }
}

impl<'a> WorstCase<'a, '_> {
    /// `members`, which must be ascending, and the sets that can get in their way.
    pub(super) fn cast(&self, members: &[usize]) -> Vec<(Cow<'a, PodSet>, ClassRole)> {
        let only_key = match self.cluster {
            Cluster::Nodes(_) => None,
            Cluster::Zones(_) => Some(self.key),
        };
        let mut cast = Vec::new();
        for at in self.selectors.closure(members, only_key) {
            let role = match members.binary_search(&at) {
                Ok(_) => ClassRole::Focus,
                Err(_) => ClassRole::Bystander,
            };
            cast.push((Cow::Borrowed(&self.selectors.sets[at]), role));
        }
        cast
    }

    pub(super) fn search_input(
        &self,
        mut sets: Vec<(Cow<'a, PodSet>, ClassRole)>,
    ) -> SearchInput<'a> {
        if sets
            .iter()
            .any(|(set, _)| tells_pods_apart(set) || set.needs.storage.differs_by_pod())
        {
            let mut pods = Vec::new();
            for (set, role) in &sets {
                for pod in each_pod(set) {
                    pods.push((Cow::Owned(pod), *role));
                }
            }
            sets = pods;
        }
        for (set, _) in &mut sets {
            if set.controller == Controller::DaemonSet {
                self.pin_to_nodes(set.to_mut());
            }
        }
        let nodes = match self.cluster {
            Cluster::Nodes(nodes) => Cow::Borrowed(nodes),
            Cluster::Zones(zones) => {
                for (set, _) in &mut sets {
                    keep_rules_on(self.key, set.to_mut());
                }
                let nodes = zones.iter().map(|zone| ClusterNode {
                    labels: label::from([(self.key, zone)]),
                    ..ClusterNode::default()
                });
                nodes.collect()
            }
        };
        SearchInput { sets, nodes }
    }

    /// Each Pod of a DaemonSet selects one node, so its constraints see one domain, in which any count is even.
    fn pin_to_nodes(&self, set: &mut PodSet) {
        let mut hard = set.constraints.iter().filter(|constraint| constraint.hard);
        if hard.any(|constraint| !constraint.honours_affinity || constraint.min_domains > 1) {
            set.doubt(PodUnknown::Unmodelled(
                "a DaemonSet's constraint that looks past its own node",
            ));
        }
        set.constraints.clear();
        if let Cluster::Zones(_) = self.cluster {
            set.doubt(PodUnknown::Unmodelled(
                "a DaemonSet's Pods, on nodes that are not known",
            ));
        }
    }
}

fn keep_rules_on(key: &str, set: &mut PodSet) {
    // Named domains have as many nodes as are needed, so more change nothing.
    set.doubts.retain(|doubt| *doubt != PodUnknown::MoreNodes);
    set.node_rules = set.node_rules.only(key);
    set.needs.storage.keep_tests_on(key);
    set.constraints.retain(|constraint| constraint.key == key);
    set.terms.retain(|term| term.key == key);
    if key != HOSTNAME {
        set.host_ports.clear();
    }
}

/// Whether a rule looks at a label that differs between the Pods of one workload.
pub(super) fn tells_pods_apart(set: &PodSet) -> bool {
    let counted = set.constraints.iter().flat_map(|rule| &rule.counts);
    let repelled = set.anti_affinities().flat_map(|term| &term.selector);
    counted.chain(repelled).any(Selector::tells_pods_apart)
}

fn each_pod(set: &PodSet) -> Vec<PodSet> {
    const MOST: usize = 500;
    if !set.numbers_its_pods() {
        return vec![set.clone()];
    }
    let mut repelled = set.anti_affinities().flat_map(|term| &term.selector);
    if set.replicas > MOST || repelled.any(Selector::tells_pods_apart) {
        return vec![PodSet {
            doubts: vec![PodUnknown::Unmodelled(
                "a rule on labels that differ from Pod to Pod",
            )],
            constraints: Vec::new(),
            ..set.clone()
        }];
    }
    (0..set.replicas)
        .map(|ordinal| one_pod(set, ordinal))
        .collect()
}

fn one_pod(set: &PodSet, ordinal: usize) -> PodSet {
    let mut pod = set.relabelled(set.labels_of_pod(ordinal));
    pod.replicas = 1;
    pod.needs.storage = set.needs.storage.of_ordinal(ordinal);
    pod
}
