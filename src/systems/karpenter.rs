//! Karpenter's NodePools, and what they mean for the Pods that may run on them.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kube::{
    Controller, LabelTest, NodePool, NodeRules, PodSet, Resource, SelectorTerm, ZONE, label,
};
use crate::yaml::path;

pub const GROUP: &str = "karpenter.sh";
pub const POOL: &str = "karpenter.sh/nodepool";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KarpenterSettings {
    /// A target's NodePools, with any nodes that are listed, are all that it has.
    pub complete: bool,
}

pub fn read(object: Resource) -> NodePool {
    let template = &object.root["spec"]["template"];
    let at = object.id.at(path!["spec", "template"]);
    let mut pool = NodePool::new(object.name, object.scope, at, is_provided);
    pool.set_labels(label::read(&template["metadata"]["labels"]));
    pool.set_labels(label::from([(POOL, object.name)]));
    pool.add_requirements(&template["spec"]["requirements"]);
    // `startupTaints` are expected to go, and need no toleration.
    pool.add_taints(&template["spec"]["taints"]);
    pool
}

/// A pool that an overlay may change: all that is known of it is its name.
pub fn unknown(object: Resource) -> NodePool {
    let at = object.id.at(path!["spec", "template"]);
    let mut pool = NodePool::new(object.name, object.scope, at, |_| true);
    pool.set_labels(label::from([(POOL, object.name)]));
    pool
}

/// Whether the kubelet, Karpenter or the cloud may set this label on a pool's nodes.
pub fn is_provided(key: &str) -> bool {
    const OWNERS: [&str; 9] = [
        "kubernetes.io",
        "k8s.io",
        GROUP,
        "k8s.aws",
        "aws.com",
        "amazonaws.com",
        "azure.com",
        "google.com",
        "gke.io",
    ];
    let Some((prefix, _)) = key.split_once('/') else {
        return false;
    };
    let mut owners = OWNERS.iter();
    let is_owned = owners.any(|owner| prefix == *owner || prefix.ends_with(&format!(".{owner}")));
    (prefix.starts_with("karpenter.") || is_owned) && !marks_other_nodes(key)
}

/// Whether a Pod that asks for this label asks for a node that Karpenter did not make.
pub fn marks_other_nodes(key: &str) -> bool {
    key.starts_with("node-role.kubernetes.io/")
        || key.starts_with("alpha.eksctl.io/")
        || matches!(
            key,
            "eks.amazonaws.com/nodegroup" | "kubernetes.azure.com/agentpool"
        )
}

/// The pools of one target.
#[derive(Default)]
pub struct Pools {
    pub all: Vec<NodePool>,
    /// There are no other nodes, but for those that are listed.
    pub are_complete: bool,
}

impl Pools {
    pub fn seen_by(&self, set: &PodSet) -> Vec<&NodePool> {
        self.all
            .iter()
            .filter(|pool| set.scope.sees(pool.scope))
            .collect()
    }

    /// The pools that the set asks for by name, if it must run on those and all of them are in the input.
    pub fn named_by(&self, set: &PodSet) -> Option<Vec<&NodePool>> {
        let names = set
            .node_rules
            .values(POOL)
            .filter(|names| !names.is_empty())?;
        let seen = self.seen_by(set);
        let names = names.into_iter();
        names
            .map(|name| seen.iter().find(|pool| pool.name == name).copied())
            .collect()
    }

    /// Whether a pool may add a node for these Pods. Karpenter makes none for a DaemonSet.
    pub fn may_serve(&self, set: &PodSet) -> bool {
        let mut names = set.node_rules.values(POOL).into_iter().flatten();
        let asks_for_unseen =
            !self.are_complete && names.any(|name| self.all.iter().all(|pool| pool.name != name));
        set.controller != Controller::DaemonSet
            && !set.node_rules.is_bound()
            && (asks_for_unseen || self.all.iter().any(|pool| pool.can_serve(&set.node_rules)))
    }

    /// The pools that can serve the set, if it can run nowhere else.
    pub fn confining(&self, set: &PodSet, has_other_nodes: bool) -> Option<Vec<&NodePool>> {
        let mut pools = match self.named_by(set) {
            Some(named) => named,
            None if self.are_complete && !has_other_nodes => self.seen_by(set),
            None => return None,
        };
        pools.retain(|pool| pool.can_serve(&set.node_rules));
        Some(pools)
    }

    /// Adds to the set's node rules the upper bounds that its pools put on its domains.
    pub fn confine(&self, set: &mut PodSet, has_other_nodes: bool) {
        let pools = self.confining(set, has_other_nodes).unwrap_or_default();
        if pools.is_empty() {
            return;
        }
        let mut keys = BTreeSet::from([ZONE.to_owned()]);
        keys.extend(set.constraints.iter().map(|rule| rule.key.clone()));
        keys.extend(set.terms.iter().map(|term| term.key.clone()));
        let mut rules = set.node_rules.clone();
        for key in keys {
            if let Some(domains) = domains(&pools, &key) {
                rules.require(SelectorTerm {
                    key,
                    test: LabelTest::In(domains),
                });
            }
        }
        set.own_node_rules = Some(Box::new(std::mem::replace(&mut set.node_rules, rules)));
    }
}

/// `None` if any of the pools leaves them open.
pub fn domains(pools: &[&NodePool], key: &str) -> Option<BTreeSet<String>> {
    let mut all = BTreeSet::new();
    for pool in pools {
        all.extend(pool.values(key)?.into_iter().map(String::from));
    }
    Some(all)
}

/// The set's node rules, and that its nodes have the keys of its hard constraints.
pub fn needs(set: &PodSet) -> NodeRules {
    let own = set.own_node_rules.as_deref();
    let mut rules = own.unwrap_or(&set.node_rules).clone();
    for constraint in set.hard_constraints() {
        if label::key_fault(&constraint.key).is_none() {
            let (key, test) = (constraint.key.clone(), LabelTest::Exists);
            rules.require(SelectorTerm { key, test });
        }
    }
    rules
}
