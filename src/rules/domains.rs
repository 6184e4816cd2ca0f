//! How findings speak of domains, and of what limits their number.

use super::Severity;
use crate::kube::{ClusterNode, Constraint, PodSet, ZONE};
use crate::spread::{DomainLimit, LimitSource, counted_domains};
use crate::wording::{count, list};

/// What depends on the nodes is at most a warning.
pub(super) fn limit_severity(limit: &DomainLimit) -> Severity {
    match limit.source() {
        LimitSource::NodeAffinity | LimitSource::Pools => Severity::Error,
        LimitSource::Nodes | LimitSource::Configuration => Severity::Warning,
    }
}

/// `the 3 zones that its node rules allow (a, b, c)`
pub(super) fn describe_limit(limit: &DomainLimit) -> String {
    let source = match limit.source() {
        LimitSource::NodeAffinity => "that its node rules allow",
        LimitSource::Pools => "that its NodePools allow",
        LimitSource::Nodes => "that it can use",
        LimitSource::Configuration => "that the configuration names",
    };
    let noun = domain_noun(limit.key());
    let number = match limit.names().len() {
        1 => format!("one {noun}"),
        many => count(many, noun),
    };
    format!("the {number} {source} ({})", list(limit.names()))
}

/// What to call a domain of this key.
pub(super) fn domain_noun(key: &str) -> &'static str {
    match key {
        crate::kube::HOSTNAME => "node",
        ZONE => "zone",
        _ => "domain",
    }
}

/// What to do about a domain that a hard constraint counts, though the Pods have no node there.
pub(super) fn dead_domain(
    set: &PodSet,
    constraint: &Constraint,
    nodes: &[ClusterNode],
) -> Option<String> {
    let rules = &set.node_rules;
    let usable = nodes.iter().filter(|node| rules.admits(node));
    let usable = ClusterNode::domains(usable, &constraint.key);
    let selected = nodes.iter().filter(|node| rules.selects(node));
    let selected = ClusterNode::domains(selected, &constraint.key);
    let counted = counted_domains(set, constraint, nodes);
    let dead = counted.difference(&usable).next()?;
    let policy = match selected.contains(dead) {
        true => "nodeTaintsPolicy",
        false => "nodeAffinityPolicy",
    };
    Some(format!(
        "set `{policy}: Honor`: `{dead}` has no node for these Pods, but counts as an empty domain"
    ))
}
