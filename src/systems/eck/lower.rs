//! Writes out what `zoneAwareness` stands for. Only appends and fills in: nothing of the user's is changed or moved.

use serde_json::json;

use super::config::{AWARENESS_ATTRIBUTES, ElasticsearchConfig, ZONE_ATTRIBUTE};
use super::{
    Awareness, CLUSTER_NAME, DOWNWARD_LABELS, MAIN_CONTAINER, STATEFULSET_NAME, downward_labels,
    statefulset_name,
};
use crate::kube::{HOSTNAME, PREFERRED, REQUIRED};
use crate::yaml::Node;

pub fn lower(root: &Node) -> Node {
    let mut lowered = root.clone();
    let Some(key) = Awareness::cluster_key(root) else {
        return lowered;
    };
    let mut labels = downward_labels(root);
    if !labels.contains(&key.as_str()) {
        labels.push(&key);
    }
    *lowered
        .slot("metadata")
        .slot("annotations")
        .slot(DOWNWARD_LABELS) = labels.join(",").as_str().into();
    let node_sets = lowered.slot("spec").slot("nodeSets").list();
    for node_set in node_sets.iter_mut().filter(|node_set| node_set.is_map()) {
        lower_node_set(node_set, root["metadata"]["name"].text(), &key);
    }
    lowered
}

fn lower_node_set(node_set: &mut Node, cluster: &str, cluster_key: &str) {
    let awareness = Awareness::of(node_set);
    let statefulset = statefulset_name(cluster, node_set["name"].text());
    node_set.retain(|field| field != "zoneAwareness");
    for (name, value) in [
        (ZONE_ATTRIBUTE, "${ZONE}"),
        (AWARENESS_ATTRIBUTES, "k8s_node_name,zone"),
    ] {
        if !ElasticsearchConfig::of(node_set).overrides(name) {
            *node_set.slot("config").slot(name) = value.into();
        }
    }
    let pod = node_set.slot("podTemplate").slot("spec");
    let key = awareness.as_ref().map_or(cluster_key, |own| &own.key);
    let source = json!({"fieldRef": {"apiVersion": "v1", "fieldPath": format!("metadata.annotations['{key}']")}});
    define(pod, json!({"name": "ZONE", "valueFrom": source}).into());
    default_affinity(pod, cluster);
    require(pod, key, awareness.as_ref().map_or(&[], |own| &own.zones));
    if awareness.is_some() {
        let labels = json!({CLUSTER_NAME: cluster, STATEFULSET_NAME: statefulset});
        spread(pod, key, json!({"matchLabels": labels}).into());
    }
}

/// The container that runs Elasticsearch. ECK appends one if the user wrote none.
pub(super) fn main_container(pod: &mut Node) -> &mut Node {
    let container = json!({"name": MAIN_CONTAINER}).into();
    find_or_append(pod.slot("containers"), "name", container)
}

/// The first item of the list that has the same `field` as `new`, which is appended if there is none.
fn find_or_append<'a>(list: &'a mut Node, field: &str, new: Node) -> &'a mut Node {
    let items = list.list();
    let found = (items.iter()).position(|item| item[field].text() == new[field].text());
    let at = found.unwrap_or(items.len());
    if found.is_none() {
        items.push(new);
    }
    &mut items[at]
}

/// Appends a variable to the main container, unless it has one of that name.
pub(super) fn define(pod: &mut Node, variable: Node) {
    find_or_append(main_container(pod).slot("env"), "name", variable);
}

/// ECK adds this only where there is no affinity at all, so it would be lost once the node affinity is written.
pub(super) fn default_affinity(pod: &mut Node, cluster: &str) {
    if pod["affinity"].is_null() {
        let term = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {CLUSTER_NAME: cluster}}});
        *pod.slot("affinity") =
            json!({"podAntiAffinity": {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}})
                .into();
    }
}

fn require(pod: &mut Node, key: &str, zones: &[String]) {
    let required = pod.slot("affinity").slot("nodeAffinity").slot(REQUIRED);
    let terms = required.slot("nodeSelectorTerms").list();
    if terms.is_empty() {
        terms.push(Node::default());
    }
    let wanted = if zones.is_empty() {
        json!({"key": key, "operator": "Exists"})
    } else {
        json!({"key": key, "operator": "In", "values": zones})
    };
    for term in terms {
        let mut expressions = term["matchExpressions"].items().iter();
        if !expressions.any(|expression| suffices(expression, key, zones)) {
            let expressions = term.slot("matchExpressions").list();
            expressions.push(wanted.clone().into());
        }
    }
}

fn suffices(expression: &Node, key: &str, zones: &[String]) -> bool {
    match expression["operator"].text() {
        _ if expression["key"].text() != key => false,
        operator if zones.is_empty() => matches!(operator, "In" | "Exists" | "Gt" | "Lt"),
        operator => operator == "In" && expression["values"].scalars() == zones,
    }
}

fn spread(pod: &mut Node, key: &str, selector: Node) {
    let constraints = pod.slot("topologySpreadConstraints");
    let default = json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"});
    let own = find_or_append(constraints, "topologyKey", default.into()).slot("labelSelector");
    if own["matchLabels"].entries().is_empty() && own["matchExpressions"].items().is_empty() {
        *own = selector;
    }
}
