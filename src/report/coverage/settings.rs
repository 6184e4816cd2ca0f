//! The settings that close gaps, as lines of strew.yaml. A word in capitals is for the user to replace.

use std::path::Path;

use serde_json::{Value as Json, json};

use crate::gap::Setting;
use crate::paths::show;
use crate::yaml::{self, Node};

/// Empty if there are none.
pub fn text<'a>(settings: impl Iterator<Item = &'a Setting>) -> String {
    let mut root = json!({});
    for setting in settings {
        let keys = section(setting).split('.');
        let holder = keys.fold(&mut root, |node, key| &mut node[key]);
        match (entry(setting), holder) {
            ((Some(key), value), holder) => holder[key] = value,
            ((None, item), Json::Array(items)) => items.push(item),
            ((None, item), holder) => *holder = json!([item]),
        }
    }
    if root == json!({}) {
        return String::new();
    }
    yaml::write(&Node::from(root))
}

pub fn section(setting: &Setting) -> &'static str {
    match setting {
        Setting::Source(_) | Setting::OwnSource(_) => "build.sources",
        Setting::Variable(_) => "build.variables",
        Setting::Release(_) | Setting::Chart(_) => "build.releases",
        Setting::Cluster => "build.clusters",
        Setting::Generator(_) => "build.generators",
        Setting::Operator { .. } => "operators",
    }
}

/// Its key, unless its section is a list, and its value.
fn entry(setting: &Setting) -> (Option<&str>, Json) {
    match setting {
        Setting::Source(address) => (Some(address), json!("FOLDER")),
        Setting::OwnSource(address) => (Some(address), json!(".")),
        Setting::Variable(name) => (Some(name), json!("VALUE")),
        Setting::Generator(name) => (Some(name), json!([{"PARAMETER": "VALUE"}])),
        Setting::Release(values) => (
            None,
            json!({"name": "NAME", "chart": "FOLDER", "values": [show(values)]}),
        ),
        Setting::Chart(folder) => (
            None,
            json!({"name": "NAME", "chart": show(&Path::new(".").join(folder)), "set": {"KEY": "VALUE"}}),
        ),
        Setting::Cluster => (None, json!({"name": "NAME", "labels": {"LABEL": "VALUE"}})),
        Setting::Operator { group, kind } => (
            None,
            json!({"group": group, "kind": kind, "replicas": ["FIELD"], "labels": [{"from": "FIELD"}], "pod": ["FIELD"]}),
        ),
    }
}
