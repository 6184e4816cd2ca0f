//! A NodeSet as ECK completes it, in one spelling, so that two which come to the same Pods are equal.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::config::{AWARENESS_ATTRIBUTES, ElasticsearchConfig, HOST_ATTRIBUTE, ZONE_ATTRIBUTE};
use super::lower::{default_affinity, define, main_container};
use super::{OWN_ENV, lower};
use crate::kube::canonical_quantity;
use crate::yaml::{Node, Value};

const DEFAULT_MEMORY: &str = "2Gi";

/// The resource with ECK's additions to each Pod template.
pub(super) fn effective(resource: &Node) -> Node {
    let cluster = resource["metadata"]["name"].text();
    let mut completed = resource.clone();
    for node_set in completed.slot("spec").slot("nodeSets").list() {
        let shorthand = node_set["resources"].clone();
        let pod = node_set.slot("podTemplate").slot("spec");
        // The operator appends its own variables before ZONE, so the order tells native from lowered.
        for name in OWN_ENV {
            define(pod, json!({"name": name}).into());
        }
        default_affinity(pod, cluster);
        set_resources(main_container(pod).slot("resources"), &shorthand);
    }
    let mut completed = lower(&completed);
    for node_set in completed.slot("spec").slot("nodeSets").list() {
        drop_defaults(node_set.slot("podTemplate"));
    }
    completed
}

/// A NodeSet's `resources` win over the container's. With neither, ECK sets the memory.
fn set_resources(resources: &mut Node, shorthand: &Node) {
    const SIDES: [&str; 2] = ["limits", "requests"];
    for side in SIDES {
        for amount in shorthand[side].entries() {
            *resources.slot(side).slot(&amount.key) = amount.value.clone();
        }
    }
    if SIDES.iter().all(|side| resources[*side].is_null()) {
        for side in SIDES {
            *resources.slot(side).slot("memory") = DEFAULT_MEMORY.into();
        }
    }
}

/// The API server fills in `fieldRef.apiVersion`, so writing it changes nothing. Nor does respelling a quantity.
fn drop_defaults(node: &mut Node) {
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(drop_defaults),
        Value::Map(entries) => {
            entries.retain(|entry| !(entry.key == "resources" && entry.value.entries().is_empty()));
            for entry in entries {
                match (entry.key.as_str(), &mut entry.value.value) {
                    ("fieldRef", _) => entry.value.retain(|field| field != "apiVersion"),
                    ("limits" | "requests", Value::Map(amounts)) => {
                        for amount in amounts {
                            let text = amount.value.scalar().unwrap_or_default();
                            amount.value = canonical_quantity(&text).as_str().into();
                        }
                    }
                    _ => drop_defaults(&mut entry.value),
                }
            }
        }
        _ => {}
    }
}

/// A NodeSet's settings by dotted name, with those of ECK's defaults that people write out.
pub(super) fn settings(node_set: &Node) -> BTreeMap<String, Json> {
    let mut settings = BTreeMap::from([
        (AWARENESS_ATTRIBUTES.into(), HOST_ATTRIBUTE.into()),
        (format!("node.attr.{HOST_ATTRIBUTE}"), "${NODE_NAME}".into()),
    ]);
    for setting in ElasticsearchConfig::of(node_set).0 {
        // A null or `{}` above one of ECK's settings overrides nothing.
        let below = format!("{}.", setting.name);
        let is_parent = [ZONE_ATTRIBUTE, AWARENESS_ATTRIBUTES]
            .iter()
            .any(|own| own.starts_with(&below));
        if !(is_parent && (setting.value.is_null() || setting.value.is_map())) {
            settings.insert(setting.name, setting.value.data());
        }
    }
    settings
}
