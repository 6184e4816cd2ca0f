//! What the bounds take for granted, each thing said once.

use std::collections::BTreeSet;

use super::Model;
use crate::kube::PodSet;
use crate::spread::{Basis, Snapshot};
use crate::wording::{count, list};

/// For the bounds of these targets on the label `key`.
pub fn assumptions(models: &[Model], key: &str) -> Vec<String> {
    let mut all = vec!["Scoring is not modelled: a soft rule guarantees nothing. A lost domain's nodes stay, tainted.".to_owned()];
    for model in models {
        for assumption in model.assumptions(key) {
            if !all.contains(&assumption) {
                all.push(assumption);
            }
        }
    }
    let sets: Vec<_> = models
        .iter()
        .flat_map(|model| model.unobserved_sets(key))
        .collect();
    let kept = sets
        .iter()
        .copied()
        .filter(|set| set.needs.storage.stays_in_zone);
    if kept.clone().next().is_some() {
        all.push("A volume that is not in the input is assumed to stay in its zone, unless it is a file share.".into());
    }
    let unseen: BTreeSet<_> = kept.flat_map(|set| &set.needs.storage.unseen).collect();
    if !unseen.is_empty() {
        all.push(format!(
            "These are not in the input, and are assumed to serve every domain: {}.",
            list(unseen)
        ));
    }
    let without_size: BTreeSet<_> = sets
        .iter()
        .copied()
        .filter(|set| set.needs.has_unknown_size)
        .map(PodSet::describe)
        .collect();
    if !without_size.is_empty() {
        all.push(format!(
            "Requests that are not written out are assumed to take no room: {}.",
            list(without_size)
        ));
    }
    all
}

impl Model<'_> {
    fn unobserved_sets(&self, key: &str) -> impl Iterator<Item = &PodSet> + Clone {
        let has_snapshot = self.topology(&[], key).snapshot().is_some();
        let sets = self.pods.iter().filter(|set| set.replicas > 0);
        sets.filter(move |set| {
            !has_snapshot || (set.observed.is_empty() && !set.node_rules.is_bound())
        })
    }

    fn assumptions(&self, key: &str) -> Vec<String> {
        let whole = self.topology(&[], key);
        let topologies: Vec<_> = self
            .unobserved_sets(key)
            .map(|set| self.topology(&[set], key))
            .collect();
        let bases: Vec<_> = topologies.iter().map(|topology| topology.basis()).collect();
        let assumes_room = topologies
            .iter()
            .chain([&whole])
            .any(|topology| topology.assumes_room());
        let sentences = [
            (
                !bases.is_empty(),
                "The worst case is for Pods placed afresh, not after a rollout or a scale-down.",
            ),
            (
                assumes_room,
                "Where the nodes' sizes are not known, room for every Pod is assumed.",
            ),
            (
                !whole.assumes_room(),
                "Room is left by the requests in the input alone. Where an autoscaler adds nodes, \"short\" means that it must.",
            ),
            (
                self.listed_nodes().iter().any(|node| node.is_yet_to_come),
                "Each node group is assumed to reach its `max`, though in an outage everyone wants the same machines.",
            ),
            (
                bases.iter().any(|basis| *basis != Basis::Nodes),
                "Each domain is assumed to have enough nodes of every kind, so rules on other labels do not bind.",
            ),
            (
                bases.contains(&Basis::OnDemand),
                "A NodePool's nodes may all be in one domain. Another is sure only if it has a listed node, or if `minDomains`, anti-affinity or node rules force it.",
            ),
        ];
        let holding = sentences.into_iter().filter(|(holds, _)| *holds);
        let mut all: Vec<_> = holding.map(|(_, sentence)| sentence.to_owned()).collect();
        all.extend(whole.snapshot().into_iter().flat_map(of_snapshot));
        all
    }
}

fn of_snapshot(snapshot: &Snapshot) -> Vec<String> {
    let mut all = vec![
        "Nobody steps in. A Pod that gets a node is taken to start: attach limits, images and addresses are not modelled.".to_owned(),
        "The picture after a loss is one possible outcome. The counts hold for any.".to_owned(),
    ];
    let priorities: BTreeSet<_> = snapshot.pods.iter().map(|pod| pod.needs.priority).collect();
    if !snapshot.has_budgets && priorities.len() > 1 {
        all.push(
            "The snapshot has no PodDisruptionBudget, so none is assumed to steer preemption."
                .into(),
        );
    }
    if snapshot.strays > 0 {
        all.push(format!(
            "Left out: {} on nodes that are not listed.",
            count(snapshot.strays, "Pod")
        ));
    }
    all
}
