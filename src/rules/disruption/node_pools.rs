//! Pods for which Karpenter's NodePools can make no node. Pools are not all the nodes, unless the user says so.

use std::collections::BTreeSet;

use super::domain_noun;
use super::node_fit::{key_at, node_rules_at, untolerated};
use crate::kube::{Constraint, Controller, Location, NodePool, NodeRules, PodSet, Unknown};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::systems::karpenter::{self, POOL, Pools};
use crate::wording::{code_list, count, did_you_mean, nearest};

rules! {
    /// Pods for which no NodePool can make a node.
    ///
    /// No pool allows the labels that they ask for, or each that does has a taint that they do not tolerate. That is
    /// an error if they select pools by name, or if `karpenter.complete` says that there are no other nodes.
    /// Otherwise it is a note, since a cluster has nodes that Karpenter did not make.
    ///
    /// ```diff
    ///  apiVersion: karpenter.sh/v1
    ///  kind: NodePool
    ///  metadata: {name: render}
    ///  spec:
    ///    template:
    ///      spec:
    ///        taints: [{key: gpu, effect: NoSchedule}]
    ///  ---
    ///  kind: Pod
    ///  spec:
    ///    nodeSelector: {karpenter.sh/nodepool: render}
    /// +  tolerations: [{key: gpu, operator: Exists}]
    /// ```
    NO_POOL = "node-no-pool-fits", Error;

    /// A hard spread over domains that only another NodePool offers.
    ///
    /// Karpenter counts the domains of every pool, also for Pods that select one by name. A domain that they cannot
    /// reach stays empty, and holds the others at `maxSkew`.
    ///
    /// ```diff
    ///  apiVersion: karpenter.sh/v1
    ///  kind: NodePool
    ///  metadata: {name: wide}
    ///  spec:
    ///    template:
    ///      spec:
    ///        requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [a, b, c]}]
    ///  ---
    ///  apiVersion: karpenter.sh/v1
    ///  kind: NodePool
    ///  metadata: {name: narrow}
    ///  spec:
    ///    template:
    ///      spec:
    ///        requirements:
    ///        - key: topology.kubernetes.io/zone
    ///          operator: In
    /// -        values: [a, b]
    /// +        values: [a, b, c]
    ///  ---
    ///  kind: StatefulSet
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: db}}
    ///      spec:
    ///        nodeSelector: {karpenter.sh/nodepool: narrow}
    ///        topologySpreadConstraints:
    ///        - maxSkew: 1
    ///          topologyKey: topology.kubernetes.io/zone
    ///          whenUnsatisfiable: DoNotSchedule
    ///          labelSelector: {matchLabels: {app: db}}
    /// ```
    OUT_OF_REACH = "node-pool-lacks-domain", Warning;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let pools = model.node_pools();
    if pools.all.is_empty() {
        return;
    }
    for set in &model.pods {
        let rules = &set.node_rules;
        let is_judged =
            set.replicas > 0 && set.controller != Controller::DaemonSet && set.has_final_labels();
        if !is_judged || rules.is_bound() || rules.is_unknown() {
            continue;
        }
        // Where the nodes are listed, `node-none-fits` speaks for the Pods that no pool serves.
        if model.listed_nodes().is_empty() && no_pool(set, pools, findings) {
            continue;
        }
        if let Some(own) = pools.named_by(set) {
            for constraint in set.hard_constraints() {
                out_of_reach(set, constraint, &own, pools, findings);
            }
        }
    }
}

/// Returns whether it has found that the Pods stay Pending.
fn no_pool(set: &PodSet, pools: &Pools, findings: &mut Findings) -> bool {
    let named = pools.named_by(set);
    if named.is_none() && set.node_rules.values(POOL).is_some() {
        unknown_name(set, pools, findings);
        return false;
    }
    let is_certain = named.is_some() || pools.are_complete;
    let (candidates, needs) = (
        named.unwrap_or_else(|| pools.seen_by(set)),
        karpenter::needs(set),
    );
    if candidates.is_empty() || candidates.iter().any(|pool| pool.can_serve(&needs)) {
        return false;
    }
    let suited: Vec<_> = candidates
        .iter()
        .copied()
        .filter(|pool| pool.can_suit(&needs))
        .collect();
    if !is_certain && !is_meant_for_pools(&needs, &suited) {
        return false;
    }
    let (at, cause, help) = match suited.is_empty() {
        true => unsuited(set, &needs, &candidates, findings),
        false => untolerated(set, suited.iter().flat_map(|pool| &pool.taints), |taints| {
            let pools = names(&suited);
            format!("it does not tolerate the taints of its NodePools ({pools}): {taints}")
        }),
    };
    let (severity, effect) = match is_certain {
        true => (Severity::Error, "stays Pending"),
        false => (Severity::Note, "needs a node that Karpenter did not make"),
    };
    let pool = suited.first().unwrap_or(&candidates[0]);
    let message = format!("{} {effect}: {cause}", set.describe());
    findings
        .report(&NO_POOL, at, message)
        .severity(severity)
        .holds_back(is_certain.then_some(&set.at))
        .unless_held_back([&set.at])
        .related(&pool.at, format!("the nodes of NodePool/{}", pool.name))
        .help(help);
    is_certain
}

/// Pods that ask for nothing special run on whatever nodes there are.
fn is_meant_for_pools(needs: &NodeRules, suited: &[&NodePool]) -> bool {
    if needs.keys().any(karpenter::marks_other_nodes) {
        return false;
    }
    let mut demanded = needs.keys().filter(|key| needs.demands(key));
    suited.is_empty() || demanded.any(|key| !karpenter::is_provided(key))
}

fn unknown_name(set: &PodSet, pools: &Pools, findings: &mut Findings) {
    let names = set.node_rules.values(POOL).unwrap_or_default();
    let known = Vec::from_iter(pools.all.iter().map(|pool| pool.name.as_str()));
    let Some(first) = names.first() else { return };
    if known
        .iter()
        .any(|name| names.contains(name) || Unknown::marks(name))
    {
        return;
    }
    let at = key_at(set, POOL, findings).into_iter().next();
    let help = match nearest(first, known.iter().copied()) {
        Some(near) => did_you_mean(near),
        None => format!(
            "the pools here are {}",
            code_list(BTreeSet::from_iter(known))
        ),
    };
    let message = format!(
        "{} asks for the NodePool `{first}`, which is not in the input",
        set.describe()
    );
    findings
        .report(&NO_POOL, at.unwrap_or_else(|| set.at.clone()), message)
        .unless_held_back([&set.at])
        .note_if(!pools.are_complete)
        .help(help);
}

fn names(pools: &[&NodePool]) -> String {
    code_list(pools.iter().map(|pool| &pool.name))
}

/// The place, the cause and the help, where no pool has the labels.
fn unsuited(
    set: &PodSet,
    needs: &NodeRules,
    pools: &[&NodePool],
    findings: &Findings,
) -> (Location, String, String) {
    let fallback = node_rules_at(set).unwrap_or(&set.at).clone();
    let Some(key) = needs.keys().find(|key| {
        let alone = needs.only(key);
        !pools.iter().any(|pool| pool.can_suit(&alone))
    }) else {
        let cause = format!(
            "none of its NodePools ({}) passes its node rules together",
            names(pools)
        );
        return (fallback, cause, "all of them must hold on one node".into());
    };
    let help = match karpenter::domains(pools, key) {
        Some(values) => format!("they allow {}", code_list(values)),
        None if pools.iter().any(|pool| pool.mentions(key)) => {
            "widen a pool's `requirements`, or change this rule".into()
        }
        None => "add the label to a pool's `labels` or `requirements`".into(),
    };
    let of_constraint = set
        .hard_constraints()
        .find(|constraint| constraint.key == key)
        .map(|constraint| constraint.at.then("topologyKey"));
    let at = key_at(set, key, findings)
        .into_iter()
        .next()
        .or(of_constraint);
    let cause = format!(
        "none of its NodePools ({}) gives a node the `{key}` that it needs",
        names(pools)
    );
    (at.unwrap_or(fallback), cause, help)
}

fn out_of_reach(
    set: &PodSet,
    constraint: &Constraint,
    own: &[&NodePool],
    pools: &Pools,
    findings: &mut Findings,
) {
    let key = constraint.key.as_str();
    let (Some(written), Some(reached)) = (&set.own_node_rules, karpenter::domains(own, key)) else {
        return;
    };
    let room = reached.len() * constraint.max_skew;
    // Karpenter does leave out the domains that the Pod's own rules on this key exclude.
    let narrows_them = written.keys().any(|own| own == key);
    if narrows_them || set.replicas <= room || !constraint.counts(&set.labels) {
        return;
    }
    for other in pools.seen_by(set) {
        if constraint.honours_taints && !other.taints.iter().all(|taint| written.tolerates(taint)) {
            continue;
        }
        let mut offered = other.values(key).into_iter().flatten();
        if let Some(domain) = offered.find(|domain| !reached.contains(*domain)) {
            let message = format!(
                "Karpenter counts the {} `{domain}`, which the NodePools of {} lack, so it makes nodes for only {room} of {}",
                domain_noun(key),
                set.describe(),
                count(set.replicas, "Pod")
            );
            findings
                .report(&OUT_OF_REACH, constraint.at.then("topologyKey"), message)
                .unless_held_back([&set.at])
                .related(&other.at, format!("NodePool/{} offers it", other.name))
                .help(format!(
                    "require `{key}` to be one of {} in the Pods' node affinity",
                    code_list(&reached)
                ));
            return;
        }
    }
}
