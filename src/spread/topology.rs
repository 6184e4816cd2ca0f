//! The nodes or domains on which Pods are judged. Nothing else chooses them, and no search starts without them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::pools::sure_domains;
use super::worst_case::Cluster;
use super::{SelectorIndex, Snapshot, WorstCase};
use crate::kube::{ClusterNode, HOSTNAME, NodePool, PodSet, ZONE};

/// All that one target says of its nodes.
#[derive(Clone, Copy)]
pub struct Inventory<'a> {
    pub nodes: &'a [ClusterNode],
    pub pools: &'a [NodePool],
    /// For where no node is listed.
    pub zones: &'a [String],
    /// The domains of whichever key is asked about. They win over all else.
    pub domains: &'a [String],
    pub snapshot: Option<&'a Snapshot>,
}

/// Where a topology comes from, and so how far it can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The listed nodes are all that the Pods can get.
    Nodes,
    /// The user names the domains.
    Stated,
    /// NodePools make the nodes. These domains are sure, and more are possible.
    OnDemand,
    /// Nothing is known of the nodes, but the Pods' own node rules list their domains.
    NodeRules,
    /// Nothing is known.
    Assumed,
}

/// What a group of Pods can count on.
pub struct Topology<'a> {
    key: &'a str,
    basis: Basis,
    nodes: &'a [ClusterNode],
    domains: Cow<'a, [String]>,
    snapshot: Option<&'a Snapshot>,
}

/// The most domains of a key that a set's Pods can use.
pub struct DomainLimit<'a> {
    key: &'a str,
    names: Vec<String>,
    source: LimitSource,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LimitSource {
    /// It holds on any nodes.
    NodeAffinity,
    Pools,
    Nodes,
    Configuration,
}

impl<'a> Inventory<'a> {
    pub fn topology(self, sets: &[&PodSet], key: &'a str) -> Topology<'a> {
        let basis = self.basis(sets, key);
        let domains = match basis {
            Basis::Nodes => Cow::default(),
            Basis::Stated if self.domains.is_empty() => self.zones.into(),
            Basis::Stated => self.domains.into(),
            Basis::OnDemand => sure_domains(sets, self.pools, self.nodes, key).into(),
            Basis::NodeRules | Basis::Assumed => assumed_domains(sets, key).into(),
        };
        Topology {
            key,
            basis,
            nodes: self.nodes,
            domains,
            // Domains that the user names stand for another cluster.
            snapshot: self.snapshot.filter(|_| self.domains.is_empty()),
        }
    }

    fn basis(self, sets: &[&PodSet], key: &str) -> Basis {
        if !self.domains.is_empty() {
            Basis::Stated
        } else if !self.nodes.is_empty() {
            match sets.iter().any(|set| set.may_get_more_nodes()) {
                true => Basis::OnDemand,
                false => Basis::Nodes,
            }
        } else if key == ZONE && !self.zones.is_empty() {
            Basis::Stated
        } else if !self.pools.is_empty() {
            Basis::OnDemand
        } else if sets.iter().all(|set| set.node_rules.values(key).is_some()) {
            Basis::NodeRules
        } else {
            Basis::Assumed
        }
    }

    /// All the nodes that the set's Pods can get, or none if they are not known.
    pub fn nodes_for(self, set: &PodSet) -> &'a [ClusterNode] {
        match self.basis(&[set], HOSTNAME) {
            Basis::Nodes => self.nodes,
            _ => &[],
        }
    }

    /// `None` if there is no known end to the domains.
    pub fn limit(self, set: &PodSet, key: &'a str) -> Option<DomainLimit<'a>> {
        if set.node_rules.is_unknown() {
            return None;
        }
        let nodes = self.nodes_for(set);
        let (names, source) = if !nodes.is_empty() {
            let usable = nodes.iter().filter(|node| set.node_rules.admits(node));
            // Anti-affinity does not bind on a node without the label.
            if usable.clone().any(|node| !node.labels.contains_key(key)) {
                return None;
            }
            (ClusterNode::domains(usable, key), LimitSource::Nodes)
        } else if let Some(listed) = set.node_rules.values(key) {
            match set.is_narrowed_by_pools(key) {
                true => (listed, LimitSource::Pools),
                false => (listed, LimitSource::NodeAffinity),
            }
        } else if key == ZONE {
            let zones = self.zones.iter().map(String::as_str);
            (zones.collect(), LimitSource::Configuration)
        } else {
            return None;
        };
        let names: Vec<_> = names.into_iter().map(String::from).collect();
        (!names.is_empty()).then_some(DomainLimit { key, names, source })
    }
}

impl<'a> Topology<'a> {
    pub fn basis(&self) -> Basis {
        self.basis
    }

    /// Whether nothing but the Pods themselves says which domains there are.
    pub fn is_guessed(&self) -> bool {
        matches!(self.basis, Basis::NodeRules | Basis::Assumed)
    }

    /// The nodes, if they are all known.
    pub fn nodes(&self) -> Option<&'a [ClusterNode]> {
        (self.basis == Basis::Nodes).then_some(self.nodes)
    }

    /// The domains that stand in for the nodes, if those are not all known.
    pub fn named_domains(&self) -> Option<&[String]> {
        (self.basis != Basis::Nodes).then_some(&self.domains)
    }

    pub fn worst_case<'t, 's>(&'t self, selectors: &'t SelectorIndex<'s>) -> WorstCase<'t, 's> {
        WorstCase {
            selectors,
            cluster: match self.nodes() {
                Some(nodes) => Cluster::Nodes(nodes),
                None => Cluster::Zones(&self.domains),
            },
            key: self.key,
            may_gain_domains: self.basis == Basis::OnDemand,
            snapshot: self.snapshot,
        }
    }

    /// The values of the key that the nodes have, or that stand in for the nodes.
    pub fn domains(&self) -> Vec<&str> {
        match self.nodes() {
            Some(nodes) => Vec::from_iter(ClusterNode::domains(nodes.iter(), self.key)),
            None => self.domains.iter().map(String::as_str).collect(),
        }
    }

    /// The cluster as it is, if the input is a dump of it.
    pub fn snapshot(&self) -> Option<&'a Snapshot> {
        self.snapshot
    }

    /// Whether a Pod that its rules admit is taken to have room.
    pub fn assumes_room(&self) -> bool {
        let nodes = self.nodes().or(self.snapshot.map(|_| self.nodes));
        nodes.is_none_or(|nodes| nodes.iter().any(|node| node.allocatable.is_empty()))
    }
}

impl DomainLimit<'_> {
    pub fn key(&self) -> &str {
        self.key
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn source(&self) -> LimitSource {
        self.source
    }

    /// On all of these domains. What finds no room here finds none on any nodes.
    pub fn worst_case<'t, 's>(&'t self, selectors: &'t SelectorIndex<'s>) -> WorstCase<'t, 's> {
        WorstCase {
            selectors,
            cluster: Cluster::Zones(&self.names),
            key: self.key,
            may_gain_domains: false,
            snapshot: None,
        }
    }
}

/// The domains that the Pods name, and more if that makes fewer than three; of hosts, enough for every Pod and a surge.
fn assumed_domains(sets: &[&PodSet], key: &str) -> Vec<String> {
    let named: BTreeSet<_> = sets
        .iter()
        .flat_map(|set| set.node_rules.values(key).unwrap_or_default())
        .collect();
    let mut least = 3;
    if key == HOSTNAME {
        let pods: usize = sets.iter().map(|set| set.replicas).sum();
        least = (pods + 1).clamp(3, 1000);
    }
    let more = (named.len()..least).map(|number| format!("<{number}>"));
    named
        .iter()
        .map(|name| name.to_string())
        .chain(more)
        .collect()
}
