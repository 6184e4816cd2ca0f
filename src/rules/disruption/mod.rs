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
use crate::kube::{ClusterNode, PodSet, ZONE};
use crate::model::Model;
use crate::spread::SelectorIndex;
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

/// The most domains of a key that a set's Pods can use, and who says so.
pub(super) struct Domains {
    pub names: Vec<String>,
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// It holds on any nodes.
    NodeAffinity,
    Pools,
    Nodes,
    Configuration,
}

impl Domains {
    /// `None` if there is no known end to them.
    pub fn of(set: &PodSet, key: &str, model: &Model) -> Option<Self> {
        if set.node_rules.is_unknown() {
            return None;
        }
        let listed = set.node_rules.values(key);
        let machines = model.machines_for(set);
        let (names, source) = if !machines.is_empty() {
            let usable = || machines.iter().filter(|it| set.node_rules.admits(it));
            // Anti-affinity does not bind on a node without the label.
            if usable().any(|machine| !machine.labels.contains_key(key)) {
                return None;
            }
            (ClusterNode::domains(usable(), key), Source::Nodes)
        } else if let Some(listed) = listed {
            match set.is_narrowed_by_pools(key) {
                true => (listed, Source::Pools),
                false => (listed, Source::NodeAffinity),
            }
        } else if key == ZONE {
            let zones = model.config.zones.iter().map(String::as_str);
            (zones.collect(), Source::Configuration)
        } else {
            return None;
        };
        let names: Vec<_> = names.into_iter().map(String::from).collect();
        (!names.is_empty()).then_some(Self { names, source })
    }

    /// What depends on the nodes is at most a warning.
    fn severity(&self) -> Severity {
        match self.source {
            Source::NodeAffinity | Source::Pools => Severity::Error,
            Source::Nodes | Source::Configuration => Severity::Warning,
        }
    }

    /// `the 3 zones that its node rules allow (a, b, c)`
    pub fn describe(&self, key: &str) -> String {
        let source = match self.source {
            Source::NodeAffinity => "that its node rules allow",
            Source::Pools => "that its NodePools allow",
            Source::Nodes => "that it can use",
            Source::Configuration => "that the configuration names",
        };
        let number = match self.names.len() {
            1 => format!("one {}", domain_noun(key)),
            many => count(many, domain_noun(key)),
        };
        format!("the {number} {source} ({})", list(&self.names))
    }
}

/// What to call a domain of this key.
pub(super) fn domain_noun(key: &str) -> &'static str {
    match key {
        crate::kube::HOSTNAME => "node",
        ZONE => "zone",
        _ => "domain",
    }
}
