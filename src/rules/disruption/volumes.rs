//! Volumes that cannot be where a Pod's own rules send it.

use std::collections::BTreeSet;

use super::node_fit::node_rules_at;
use crate::kube::{ClusterNode, Constraint, Controller, NodeRules, PodSet, VolumeReach, ZONE};
use crate::model::Model;
use crate::rules::domains::domain_noun;
use crate::rules::{Findings, Severity};
use crate::spread::counted_domains;
use crate::wording::{code_list, count};

rules! {
    /// A volume that cannot be where its Pod must run.
    ///
    /// A PersistentVolume's node affinity and a StorageClass's `allowedTopologies` confine the Pods that use them. If
    /// that contradicts the Pod's node rules, it is an error. It is a warning if no known node is left, or if a hard
    /// spread counts a domain that the volumes rule out: the scheduler still waits for a Pod to go there. So is a class
    /// of zonal disks that binds them at once, since the disks are then placed with no regard to the Pods' rules.
    ///
    /// ```diff
    ///  kind: StorageClass
    ///  metadata: {name: fast}
    ///  allowedTopologies:
    /// -- matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [a]}]
    /// +- matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [a, b]}]
    ///  ---
    ///  kind: StatefulSet
    ///  spec:
    ///    template:
    ///      spec:
    ///        nodeSelector: {topology.kubernetes.io/zone: b}
    ///    volumeClaimTemplates:
    ///    - spec: {storageClassName: fast}
    /// ```
    OUT_OF_REACH = "volume-out-of-reach", Error;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for set in &model.pods {
        if set.replicas == 0 || set.controller == Controller::DaemonSet || !set.has_known_rules() {
            continue;
        }
        let storage = &set.needs.storage;
        let by_ordinal = storage.reach_by_ordinal.iter().map(|(_, reach)| reach);
        let mut each = storage.reach.iter().chain(by_ordinal);
        if !each.any(|reach| is_unreachable(model, set, reach, findings)) {
            against_spread(model, set, findings);
        }
        placed_early(set, findings);
    }
}

/// A label for which both list values, and none in common.
fn contradiction<'a>(one: &'a NodeRules, other: &NodeRules) -> Option<&'a str> {
    one.keys().find(|key| {
        let both = one.values(key).zip(other.values(key));
        both.is_some_and(|(ours, theirs)| !theirs.is_empty() && ours.is_disjoint(&theirs))
    })
}

/// Returns whether it has reported that.
fn is_unreachable(
    model: &Model,
    set: &PodSet,
    reach: &VolumeReach,
    findings: &mut Findings,
) -> bool {
    if reach.nodes.is_unknown() {
        return false;
    }
    let others = set
        .needs
        .storage
        .limits()
        .take_while(|other| !std::ptr::eq(*other, &reach.nodes));
    let mut own = [&set.node_rules].into_iter().chain(others);
    let mut usable = model
        .nodes_for(set)
        .iter()
        .filter(|node| set.node_rules.admits(node))
        .peekable();
    let (cause, severity) = if let Some(key) =
        own.find_map(|rules| contradiction(&reach.nodes, rules))
    {
        let values = code_list(reach.nodes.values(key).unwrap_or_default());
        (
            format!("needs `{key}` to be {values}, which its other rules and volumes do not allow"),
            Severity::Error,
        )
    } else if usable.peek().is_some() && !usable.any(|node| reach.nodes.selects(node)) {
        (
            "can be used from none of its nodes".into(),
            Severity::Warning,
        )
    } else {
        return false;
    };
    let message = format!(
        "a Pod of {} stays Pending: {} {cause}",
        set.describe(),
        reach.owner
    );
    let at = node_rules_at(set).unwrap_or(&set.at);
    findings
        .report(&OUT_OF_REACH, at.clone(), message)
        .severity(severity)
        .related(&reach.at, "the volume is confined here")
        .holds_back([&set.at])
        .help("let the Pod run where its volume can be, or use another volume");
    true
}

/// The domains that the constraint counts: those where the volume can be, and the others.
fn reached_and_missed(
    model: &Model,
    set: &PodSet,
    constraint: &Constraint,
    reach: &VolumeReach,
) -> (Vec<String>, Vec<String>) {
    let (nodes, key) = (model.nodes_for(set), constraint.key.as_str());
    let (counted, reached): (BTreeSet<String>, _) = if nodes.is_empty() {
        let limit = model.domain_limit(set, key);
        let names = limit.iter().flat_map(|limit| limit.names());
        (names.cloned().collect(), reach.nodes.values(key))
    } else {
        let counted = counted_domains(set, constraint, nodes).into_iter();
        let usable = nodes.iter().filter(|node| reach.nodes.selects(node));
        let reached = ClusterNode::domains(usable, key);
        (counted.map(String::from).collect(), Some(reached))
    };
    counted.into_iter().partition(|domain| {
        reached
            .as_ref()
            .is_none_or(|reached| reached.contains(domain.as_str()))
    })
}

fn against_spread(model: &Model, set: &PodSet, findings: &mut Findings) {
    for constraint in set
        .hard_constraints()
        .filter(|constraint| constraint.counts(&set.labels))
    {
        for reach in &set.needs.storage.reach {
            let (reached, missed) = reached_and_missed(model, set, constraint, reach);
            let placed = reached.len() * constraint.max_skew;
            if missed.is_empty() || placed >= set.replicas {
                continue;
            }
            let message = format!(
                "{} of {} of {} stay Pending: its spread by {} counts {}, where {} allows no volume",
                set.replicas - placed,
                count(set.replicas, "Pod"),
                set.describe(),
                domain_noun(&constraint.key),
                code_list(missed),
                reach.owner
            );
            findings
                .report(&OUT_OF_REACH, constraint.at.clone(), message)
                .severity(Severity::Warning)
                .related(&reach.at, "the volume is confined here")
                .holds_back([&set.at])
                .help("allow volumes in every domain, or give the Pods a node affinity to the same domains");
            return;
        }
    }
}

fn placed_early(set: &PodSet, findings: &mut Findings) {
    let Some((class, mode_at)) = &set.needs.storage.placed_early_by else {
        return;
    };
    let spreads = set
        .hard_constraints()
        .map(|constraint| (&constraint.key, &constraint.at));
    let repels = set.anti_affinities().map(|term| (&term.key, &term.at));
    let Some((_, rule_at)) = spreads
        .chain(repels)
        .find(|(key, _)| *key == ZONE && !set.is_single())
    else {
        return;
    };
    let message = format!(
        "Pods of {} can stay Pending: StorageClass/{class} puts each disk in a zone before its Pod is scheduled",
        set.describe()
    );
    findings
        .report(&OUT_OF_REACH, mode_at.clone(), message)
        .severity(Severity::Warning)
        .related(rule_at, "this needs them in different zones")
        .help("use a class with `volumeBindingMode: WaitForFirstConsumer`");
}
