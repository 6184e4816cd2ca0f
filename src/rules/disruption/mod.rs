//! Rules about what keeps Pods from running or from being moved: affinity, node fit, rollouts, budgets and Services.

mod affinity;
mod budget;
mod claims;
mod drift;
mod erosion;
mod node_fit;
mod node_keys;
mod node_pools;
mod quorum;
mod quotas;
mod requirement;
mod rewritten;
mod rollout;
mod room;
mod service;
mod uncovered;
mod volumes;

use super::domains::{dead_domain, describe_limit, domain_noun, limit_severity};
use super::{Findings, Rule, near_miss};
use crate::model::Model;
use crate::spread::SelectorIndex;

pub(super) fn families() -> [&'static [&'static Rule]; 15] {
    [
        requirement::RULES,
        quorum::RULES,
        affinity::RULES,
        rewritten::RULES,
        node_fit::RULES,
        node_keys::RULES,
        node_pools::RULES,
        rollout::RULES,
        claims::RULES,
        room::RULES,
        quotas::RULES,
        volumes::RULES,
        drift::RULES,
        budget::RULES,
        service::RULES,
    ]
}

/// The rules about whether Pods, and the new Pods of a rollout, find a node.
pub(super) fn check_placement<'a>(
    model: &'a Model,
    selectors: &'a SelectorIndex<'a>,
    findings: &mut Findings,
) {
    for (at, set) in model.pods.iter().enumerate() {
        node_fit::check(set, model.nodes_for(set), findings);
        affinity::check(model, selectors, at, findings);
    }
    for set in model.pods.iter().chain(&model.pods_of_patches()) {
        node_keys::check(set, model.listed_nodes(), findings);
    }
    node_pools::check(model, findings);
    quotas::check(model, findings);
    volumes::check(model, findings);
    room::check(model, selectors, findings);
    rollout::check(model, selectors, findings);
}

/// The rules about claims, budgets, Services and requirements.
pub(super) fn check<'a>(
    model: &'a Model,
    selectors: &'a SelectorIndex<'a>,
    findings: &mut Findings,
) {
    claims::check(model, findings);
    drift::check(model, findings);
    budget::check(model, selectors, findings);
    service::check(model, selectors, findings);
    for voters in &model.quorums {
        quorum::check(voters, model, selectors, findings);
    }
    requirement::check(model, selectors, findings);
}
