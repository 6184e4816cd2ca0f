//! Flagger: a Canary's workload runs as a copy with other labels, while the original is scaled to zero.

use crate::yaml::{Node, Value};

/// The labels that Flagger tells the two apart by, unless its own flags name others.
const SELECTOR_LABELS: [&str; 3] = ["app", "name", "app.kubernetes.io/name"];
const SUFFIX: &str = "-primary";

/// The name of the workload whose primary copy would have this one.
pub fn original_name(name: &str) -> Option<&str> {
    name.strip_suffix(SUFFIX)
}

/// The workload as its primary Pods run. `None` if Flagger refuses it, for want of a label that it knows.
pub fn primary(workload: &Node) -> Option<Node> {
    let selected = &workload["spec"]["selector"]["matchLabels"];
    let key = SELECTOR_LABELS
        .into_iter()
        .find(|key| selected[*key].str().is_some())?;
    let mut primary = workload.clone();
    let template = primary.slot("spec").slot("template");
    let value = format!("{}{SUFFIX}", selected[key].text());
    *template.slot("metadata").slot("labels").slot(key) = value.as_str().into();
    if workload["kind"].text() == "Deployment" {
        let (name, pod) = (workload["metadata"]["name"].text(), template.slot("spec"));
        if pod["topologySpreadConstraints"].is_list() {
            rename_in_selectors(pod.slot("topologySpreadConstraints"), name);
        }
        if pod["affinity"]["podAntiAffinity"].is_map() {
            rename_in_selectors(pod.slot("affinity").slot("podAntiAffinity"), name);
        }
    }
    Some(primary)
}

/// Flagger rewrites only a value that equals the Deployment's name, whatever the Pods' label is.
fn rename_in_selectors(node: &mut Node, name: &str) {
    let is_expression = SELECTOR_LABELS.contains(&node["key"].text());
    match &mut node.value {
        Value::List(items) => {
            for item in items {
                rename_in_selectors(item, name);
            }
        }
        Value::Map(entries) => {
            for entry in entries {
                if is_expression && entry.key == "values" && entry.value.is_list() {
                    for value in entry.value.list() {
                        rename(value, name);
                    }
                } else if SELECTOR_LABELS.contains(&entry.key.as_str()) {
                    rename(&mut entry.value, name);
                } else {
                    rename_in_selectors(&mut entry.value, name);
                }
            }
        }
        _ => {}
    }
}

fn rename(value: &mut Node, name: &str) {
    if value.str() == Some(name) {
        *value = format!("{name}{SUFFIX}").as_str().into();
    }
}
