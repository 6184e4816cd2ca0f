//! A target's NodePools, and which nodes each Pod set may be judged on.

use super::Model;
use crate::kube::{ClusterNode, PodSet, PodUnknown, QuotaLine};
use crate::spread::{Basis, DomainLimit, Evictions, Inventory, SelectorIndex, Topology};
use crate::systems::Kind;
use crate::systems::karpenter::{self, Pools};

impl Model<'_> {
    /// Call it once the Pod sets and the nodes are all there.
    pub(super) fn add_pools(&mut self) {
        let mut all = Vec::new();
        for pool in self.target.resources(Kind::NodePool) {
            all.push(match self.target.manifests[pool.id].unbuilt {
                true => karpenter::unknown(pool),
                false => karpenter::read(pool),
            });
        }
        if all.is_empty() {
            return;
        }
        self.pools = Pools {
            all,
            are_complete: self.config.karpenter.complete,
        };
        for set in &mut self.pods {
            if !self.nodes.is_empty() && self.pools.may_serve(set) {
                set.doubt(PodUnknown::MoreNodes);
            }
            let has_other_nodes = self.nodes.iter().any(|node| set.node_rules.admits(node));
            self.pools.confine(set, has_other_nodes);
        }
    }

    fn inventory(&self) -> Inventory<'_> {
        Inventory {
            nodes: &self.nodes,
            pools: &self.pools.all,
            zones: self.config.zones.as_slice(),
            domains: &self.config.domains,
            snapshot: self.snapshot.as_ref(),
        }
    }

    /// The nodes, or the domains of `key`, that these Pods can count on. With an empty key, the question is about no
    /// domain, which leaves the search the most symmetry.
    pub fn topology<'t>(&'t self, sets: &[&PodSet], key: &'t str) -> Topology<'t> {
        self.inventory().topology(sets, key)
    }

    /// The sets at these positions.
    pub fn sets(&self, members: &[usize]) -> Vec<&PodSet> {
        members.iter().map(|at| &self.pods[*at]).collect()
    }

    /// The most domains of `key` that the set's Pods can ever use, if there is a known end to them.
    pub fn domain_limit<'t>(&'t self, set: &PodSet, key: &'t str) -> Option<DomainLimit<'t>> {
        self.inventory().limit(set, key)
    }

    /// All the nodes that the set's Pods can get, or none if they are not known.
    pub fn nodes_for(&self, set: &PodSet) -> &[ClusterNode] {
        self.inventory().nodes_for(set)
    }

    /// The nodes that exist today. They show which labels are in use, but a pool may add more: judge no Pod on them.
    pub fn listed_nodes(&self) -> &[ClusterNode] {
        &self.nodes
    }

    /// Whether a NodePool may make a node on which the label `key` has this value.
    pub fn may_have_nodes_in(&self, key: &str, domain: &str) -> bool {
        let mut offered = self.pools.all.iter().map(|pool| pool.values(key));
        self.topology(&[], key).basis() == Basis::OnDemand
            && offered.any(|values| values.is_none_or(|values| values.contains(domain)))
    }

    /// The lines of the quotas, to which the Pod sets' charges refer.
    pub fn quotas(&self) -> &[QuotaLine] {
        &self.quotas
    }

    /// For the rules about the pools themselves.
    pub fn node_pools(&self) -> &Pools {
        &self.pools
    }

    pub fn evictions<'s>(&'s self, selectors: &'s SelectorIndex<'s>) -> Evictions<'s> {
        Evictions::new(selectors, &self.budgets, !self.nodes.is_empty())
    }
}
