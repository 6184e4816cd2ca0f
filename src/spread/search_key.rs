//! Workloads that differ only in their names get the same answer, so one search serves them all.

use super::SelectorIndex;
use super::search_input::tells_pods_apart;
use crate::kube::{Controller, Namespaces, NodeRules, Selector, Strategy};

/// Equal for two sets about which the search says the same.
#[derive(PartialEq, Eq, Hash)]
pub struct SearchKey<'a> {
    /// The first of the sets that can get in its way, if there are any. Then selectors must be equal too.
    company: Option<usize>,
    controller: Controller,
    replicas: usize,
    strategy: Option<Strategy>,
    node_rules: &'a NodeRules,
    has_host_ports: bool,
    rules: Vec<RuleKey<'a>>,
}

#[derive(PartialEq, Eq, Hash)]
struct RuleKey<'a> {
    key: &'a str,
    selector: Option<&'a Selector>,
    label_keys: &'a [String],
    selects_own: bool,
    kind: ConstraintKey<'a>,
}

#[derive(PartialEq, Eq, Hash)]
enum ConstraintKey<'a> {
    Spread {
        max_skew: usize,
        min_domains: usize,
        honours_affinity: bool,
        honours_taints: bool,
    },
    Apart(Option<&'a Namespaces>),
}

impl<'a> SearchKey<'a> {
    /// For the set `at` of `group`. `None` if it is like no other.
    pub fn of(selectors: &SelectorIndex<'a>, at: usize, group: &[usize]) -> Option<Self> {
        let set = &selectors.sets[at];
        if !set.doubts.is_empty() || tells_pods_apart(set) || set.needs.storage.confines() {
            return None;
        }
        let is_alone = group.len() == 1 && selectors.closure(group, None).len() == 1;
        if !is_alone && !set.host_ports.is_empty() {
            return None;
        }
        let spread = set.hard_constraints().map(|constraint| RuleKey {
            key: &constraint.key,
            selector: constraint.selector.as_ref().filter(|_| !is_alone),
            label_keys: &constraint.label_keys,
            selects_own: constraint.counts(&set.labels),
            kind: ConstraintKey::Spread {
                max_skew: constraint.max_skew,
                min_domains: constraint.min_domains,
                honours_affinity: constraint.honours_affinity,
                honours_taints: constraint.honours_taints,
            },
        });
        let apart = set.anti_affinities().map(|term| RuleKey {
            key: &term.key,
            selector: term.written.as_ref().filter(|_| !is_alone),
            label_keys: &term.label_keys,
            selects_own: term.selects(set, set),
            kind: ConstraintKey::Apart((!is_alone).then_some(&term.namespaces)),
        });
        Some(Self {
            company: (!is_alone).then(|| group[0]),
            controller: set.controller,
            replicas: set.replicas,
            strategy: set.rollout.as_ref().map(|rollout| rollout.strategy),
            node_rules: &set.node_rules,
            has_host_ports: !set.host_ports.is_empty(),
            rules: spread.chain(apart).collect(),
        })
    }
}
