//! Rules about what keeps Pods from running or from being moved: affinity, node fit, rollouts, budgets and Services.

mod affinity;
mod budget;
mod claims;
pub(super) mod near_miss;
mod node_fit;
mod node_keys;
mod node_pools;
mod requirement;
mod rewritten;
mod rollout;
mod service;

use std::collections::BTreeSet;

use super::{Findings, Rule, Severity};
use crate::kube::ZONE;
use crate::model::Model;
use crate::spread::{DomainLimit, LimitSource, SelectorIndex};
use crate::wording::{count, list};

pub(super) use node_keys::check as check_node_keys;
pub(super) use rollout::check as check_rollouts;

pub(super) fn families() -> [&'static [&'static Rule]; 10] {
    [
        requirement::RULES,
        affinity::RULES,
        rewritten::RULES,
        node_fit::RULES,
        node_keys::RULES,
        node_pools::RULES,
        rollout::RULES,
        claims::RULES,
        budget::RULES,
        service::RULES,
    ]
}

/// The sets for which a rule has said why Pods stay Pending, so that no other repeats it.
pub(super) type Explained = BTreeSet<usize>;

/// The rules that name a cause of Pending Pods. They run before the search, which names only the effect.
pub(super) fn check_causes<'a>(
    model: &'a Model,
    census: &'a SelectorIndex<'a>,
    explained: &mut Explained,
    findings: &mut Findings,
) {
    for (at, set) in model.pods.iter().enumerate() {
        let has_no_node = node_fit::check(set, model.machines_for(set), findings);
        if affinity::check(model, census, at, findings) || has_no_node {
            explained.insert(at);
        }
    }
    node_pools::check(model, explained, findings);
}

/// The rules that hold whether or not Pods stay Pending.
pub(super) fn check<'a>(model: &'a Model, census: &'a SelectorIndex<'a>, findings: &mut Findings) {
    claims::check(model, findings);
    budget::check(model, census, findings);
    service::check(model, census, findings);
    requirement::check(model, census, findings);
}

/// What depends on the nodes is at most a warning.
fn limit_severity(limit: &DomainLimit) -> Severity {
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
