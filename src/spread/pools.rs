//! The domains that Pods are sure of where their nodes are made on demand.
//!
//! The scheduler sees only the nodes that exist, and they may all be in one domain. Another is sure only if a Pod must
//! wait for it: under `minDomains`, a required anti-affinity, or node rules that name it.

use crate::kube::{ClusterNode, NodePool, PodSet};

/// More than any region has zones.
const MOST_DOMAINS: usize = 1000;

/// `nodes` are the nodes that exist already, if they are known.
pub(super) fn sure_domains(
    sets: &[&PodSet],
    pools: &[NodePool],
    nodes: &[ClusterNode],
    key: &str,
) -> Vec<String> {
    let mut wishes: Vec<_> = sets
        .iter()
        .map(|set| (possible(set, pools, key), needed(set, sets, key)))
        .collect();
    // Those with the least choice go first, so that the others can share their domains.
    wishes.sort_by_key(|(possible, _)| possible.as_ref().map_or(usize::MAX, Vec::len));
    let usable = nodes
        .iter()
        .filter(|node| sets.iter().any(|set| set.node_rules.admits(node)));
    let mut sure: Vec<_> = ClusterNode::domains(usable, key)
        .into_iter()
        .map(String::from)
        .collect();
    for (possible, needed) in wishes {
        let has = sure
            .iter()
            .filter(|domain| possible.as_ref().is_none_or(|all| all.contains(domain)))
            .count();
        let unnamed = (1..=MOST_DOMAINS).map(|number| format!("<{number}>"));
        let mut more = possible.unwrap_or_else(|| unnamed.collect());
        more.retain(|domain| !sure.contains(domain));
        sure.extend(more.into_iter().take(needed.saturating_sub(has)));
    }
    sure
}

/// `None` if there is no end to them.
fn possible(set: &PodSet, pools: &[NodePool], key: &str) -> Option<Vec<String>> {
    let mut domains = set.node_rules.values(key);
    if domains.is_none() {
        let serving = pools
            .iter()
            .filter(|pool| set.scope.sees(pool.scope) && pool.can_serve(&set.node_rules));
        let offered: Vec<_> = serving
            .map(|pool| pool.values(key))
            .collect::<Option<_>>()?;
        domains = offered.into_iter().reduce(|all, more| &all | &more);
    }
    Some(domains?.into_iter().map(String::from).collect())
}

fn needed(set: &PodSet, sets: &[&PodSet], key: &str) -> usize {
    let on_key = set
        .hard_constraints()
        .filter(|constraint| constraint.key == key && constraint.counts(&set.labels));
    let for_spread = on_key
        .map(|constraint| constraint.min_domains)
        .max()
        .unwrap_or(1);
    let repelled = sets
        .iter()
        .filter(|other| set.repels_on(key, other) && other.repels_on(key, other));
    for_spread.max(repelled.map(|other| other.replicas).sum())
}
