//! Tolerations that miss the taint which they name, or that tolerate too much.

use rustc_hash::FxHashSet;

use crate::kube::{Controller, Location, NodeRules, Part, PodSet, Taint};
use crate::model::Model;
use crate::rules::Findings;
use crate::yaml::Node;

rules! {
    /// A toleration that names a taint's key, but misses its effect or its value.
    ///
    /// The Pods stay off those nodes, and a DaemonSet skips them without a word. The taints are those of the known
    /// nodes and NodePools. Where the taint has a value, a toleration of another is taken to be for other nodes.
    ///
    /// ```diff
    ///  kind: Node
    ///  status: {}
    ///  metadata: {name: worker}
    ///  ---
    ///  kind: Node
    ///  status: {}
    ///  metadata: {name: ingress}
    ///  spec: {taints: [{key: edge, value: "true", effect: NoSchedule}]}
    ///  ---
    ///  kind: DaemonSet
    ///  spec:
    ///    template:
    ///      spec:
    /// -      tolerations: [{key: edge, effect: NoSchedule}]
    /// +      tolerations: [{key: edge, operator: Exists, effect: NoSchedule}]
    /// ```
    MISSES = "toleration-misses-taint", Warning;

    /// A toleration of every taint, on Pods that should move when their node goes.
    ///
    /// It also covers the taints of cordoned and dead nodes. For `NoSchedule`, an evicted Pod can come back to the node
    /// that is being drained. For `NoExecute`, a Pod loses the default limit of five minutes on a dead node, and is
    /// never replaced. A DaemonSet is left alone.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    template:
    ///      spec:
    /// -      tolerations: [{operator: Exists}]
    /// +      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
    /// ```
    EVERYTHING = "toleration-of-every-taint", Note;
}

/// Kubernetes sets and removes the taints with this prefix as a node's condition changes.
const CONDITION_PREFIX: &str = "node.kubernetes.io/";

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for set in &model.pods {
        let Some(at) = set.written_at(Part::Tolerations) else {
            continue;
        };
        let tolerations = findings.written(at).items();
        let in_the_way = taints_in_the_way(set, model);
        for (index, toleration) in tolerations.iter().enumerate() {
            misses(set, toleration, at.then(index), &in_the_way, findings);
        }
        if set.is_replaced_on_eviction() {
            of_every_taint(set, tolerations, at, findings);
        }
    }
}

/// The taints on nodes that the set selects, under keys that take it to no node. Empty if it can run nowhere,
/// which other rules say of all but a DaemonSet.
fn taints_in_the_way<'a>(set: &PodSet, model: &'a Model) -> Vec<&'a Taint> {
    let rules: &NodeRules = set.own_node_rules.as_deref().unwrap_or(&set.node_rules);
    let nodes = model
        .listed_nodes()
        .iter()
        .filter(|node| rules.selects(node));
    let pools = model.node_pools().seen_by(set);
    let pools = pools.into_iter().filter(|pool| pool.can_suit(rules));
    let groups: Vec<_> = nodes
        .map(|node| &node.taints)
        .chain(pools.map(|pool| &pool.taints))
        .collect();
    let (open, closed): (Vec<_>, Vec<_>) = groups
        .into_iter()
        .partition(|taints| taints.iter().all(|taint| rules.tolerates(taint)));
    if open.is_empty() && set.controller != Controller::DaemonSet {
        return Vec::new();
    }
    let passed = FxHashSet::from_iter(open.into_iter().flatten().map(|taint| &taint.key));
    let mut in_the_way = Vec::from_iter(closed.into_iter().flatten());
    in_the_way.retain(|taint| {
        !rules.tolerates(taint)
            && !taint.key.starts_with(CONDITION_PREFIX)
            && !passed.contains(&taint.key)
    });
    in_the_way
}

fn misses(
    set: &PodSet,
    toleration: &Node,
    at: Location,
    taints: &[&Taint],
    findings: &mut Findings,
) {
    let value = toleration["value"].scalar().unwrap_or_default();
    let mut named = taints
        .iter()
        .filter(|taint| taint.key == toleration["key"].text());
    let Some(taint) = named.find(|taint| {
        value.is_empty() || taint.value.is_empty() || value.eq_ignore_ascii_case(&taint.value)
    }) else {
        return;
    };
    let has_its_value = toleration["operator"].text() == "Exists" || value == taint.value;
    let (field, help) = match has_its_value {
        true => (
            "effect",
            format!("use `effect: {}`, or remove `effect`", taint.effect),
        ),
        false if taint.value.is_empty() => ("value", "remove `value`".into()),
        false => (
            "key",
            format!("use `operator: Exists`, or `value: \"{}\"`", taint.value),
        ),
    };
    let message = format!(
        "this toleration misses the taint `{taint}`, so no Pod of {} runs on those nodes",
        set.describe()
    );
    findings.report(&MISSES, at.then(field), message).help(help);
}

fn of_every_taint(set: &PodSet, tolerations: &[Node], at: &Location, findings: &mut Findings) {
    // Of the tolerations that match a dead node's taint, the first decides how long the Pod stays.
    let mut is_wait_decided = false;
    for (index, toleration) in tolerations.iter().enumerate() {
        let (key, effect) = (toleration["key"].text(), toleration["effect"].text());
        let is_of_any_key = key.is_empty() && toleration["operator"].text() == "Exists";
        let has_no_limit = !is_wait_decided && toleration["tolerationSeconds"].is_null();
        let harm = match effect {
            _ if !is_of_any_key => None,
            "" | "NoExecute" if has_no_limit => Some("is never replaced when its node dies"),
            "" | "NoSchedule" => Some("can come back to a node that is being drained"),
            _ => None,
        };
        if let Some(harm) = harm {
            let message = format!(
                "a Pod of {} {harm}: this tolerates every taint",
                set.describe()
            );
            findings
                .report(&EVERYTHING, at.then(index), message)
                .help("name the taints that it should tolerate");
            return;
        }
        let covers_dead_node = is_of_any_key || key == "node.kubernetes.io/unreachable";
        is_wait_decided |= covers_dead_node && matches!(effect, "" | "NoExecute");
    }
}
