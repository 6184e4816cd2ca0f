//! Argo CD's `ignoreDifferences`, as far as they leave `replicas` to an autoscaler.

use crate::yaml::Node;

/// The keys of `argocd-cm` that hold `ignoreDifferences` for a kind start with this.
const CUSTOMIZATION: &str = "resource.customizations.ignoreDifferences.";

/// The workloads whose `replicas` some Application, or Argo CD as a whole, is told to ignore.
#[derive(Default)]
pub struct IgnoredReplicas<'a> {
    /// Each is a kind or `*`, and a name unless it holds for all of that kind.
    workloads: Vec<(&'a str, Option<&'a str>)>,
}

impl<'a> IgnoredReplicas<'a> {
    pub fn in_all(objects: impl Iterator<Item = &'a Node>) -> Self {
        Self {
            workloads: objects.flat_map(ignored_by).collect(),
        }
    }

    /// Whether one of them is written for this very workload.
    pub fn names(&self, kind: &str, name: &str) -> bool {
        self.workloads.contains(&(kind, Some(name)))
    }

    /// Whether one holds for a whole kind, in the Application that has it.
    pub fn may_cover(&self, kind: &str) -> bool {
        self.workloads.contains(&(kind, None)) || self.workloads.contains(&("*", None))
    }
}

pub fn ignores_replicas(root: &Node) -> bool {
    !ignored_by(root).is_empty()
}

fn ignored_by(root: &Node) -> Vec<(&str, Option<&str>)> {
    let spec = match root["kind"].text() {
        "Application" => &root["spec"],
        "ApplicationSet" => &root["spec"]["template"]["spec"],
        "ConfigMap" => return ignored_by_settings(&root["data"]),
        _ => return Vec::new(),
    };
    let mut ignored = Vec::new();
    for rule in spec["ignoreDifferences"].items() {
        let ways = ["jsonPointers", "jqPathExpressions", "managedFieldsManagers"];
        if ways
            .iter()
            .flat_map(|way| rule[*way].items())
            .any(|item| covers_replicas(item.text()))
        {
            // An ApplicationSet's template may leave the name to each row.
            let name = rule["name"].str().filter(|name| !name.contains("{{"));
            ignored.push((rule["kind"].text(), name));
        }
    }
    ignored
}

fn ignored_by_settings(data: &Node) -> Vec<(&str, Option<&str>)> {
    let mut ignored = Vec::new();
    for entry in data.entries() {
        if let Some(scope) = entry.key.strip_prefix(CUSTOMIZATION)
            && covers_replicas(entry.value.text())
        {
            // The scope is `GROUP_KIND`, or `all`.
            ignored.push((scope.rsplit_once('_').map_or("*", |(_, kind)| kind), None));
        }
    }
    ignored
}

/// The autoscaler's controller writes the field under the name of kube-controller-manager.
fn covers_replicas(text: &str) -> bool {
    [
        "/spec/replicas",
        ".spec.replicas",
        "kube-controller-manager",
    ]
    .iter()
    .any(|sign| text.contains(sign))
}
