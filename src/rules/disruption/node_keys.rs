//! Slips for the labels that Kubernetes gives every node, in selectors and node affinity.

use crate::kube::{ClusterNode, HOSTNAME, Location, PodSet};
use crate::rules::node_labels::{NodeLabelTest, meant_topology_key, successor};
use crate::rules::{Findings, Severity};
use crate::wording::{did_you_mean, is_near};
use crate::yaml::FieldChange;

rules! {
    /// A key or a value in a node selector or a node affinity that is a slip for one that Kubernetes sets.
    ///
    /// A Pod that needs it stays Pending, which is an error. An exclusion or a preference does nothing, which is a
    /// warning. It is not reported if a known node has the label. `--fix` corrects it.
    ///
    /// ```diff
    ///  kind: Pod
    ///  spec:
    ///    nodeSelector:
    /// -    topology.kubernetes.io/zones: north-1
    /// +    topology.kubernetes.io/zone: north-1
    /// ```
    MISSPELT = "node-misspelt-label", Error;
}

const ARCH: &str = "kubernetes.io/arch";
const OS: &str = "kubernetes.io/os";
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

fn meant_key(key: &str) -> Option<&'static str> {
    // These are deprecated or conventional, but real.
    let is_real = [ARCH, OS, INSTANCE_TYPE, CONTROL_PLANE].contains(&key)
        || key.starts_with("beta.kubernetes.io/")
        || (key.starts_with("node-role.kubernetes.io/") && !is_near(key, CONTROL_PLANE, 1))
        // Rancher sets this one.
        || key == "node-role.kubernetes.io/controlplane";
    if is_real {
        return None;
    }
    let (prefix, name) = key.split_once('/')?;
    // A kubelet may be given any label under `node.kubernetes.io`.
    if prefix == "node.kubernetes.io" {
        return is_near(key, INSTANCE_TYPE, 2).then_some(INSTANCE_TYPE);
    }
    let is_ours = [
        "kubernetes.io",
        "topology.kubernetes.io",
        "node-role.kubernetes.io",
    ]
    .iter()
    .any(|ours| is_near(prefix, ours, 2));
    match name {
        "arch" | "architecture" if is_ours => Some(ARCH),
        "os" if is_ours => Some(OS),
        "instance-type" if is_ours => Some(INSTANCE_TYPE),
        _ if is_near(key, CONTROL_PLANE, 2) => Some(CONTROL_PLANE),
        _ if is_near(key, ARCH, 1) => Some(ARCH),
        _ if key.eq_ignore_ascii_case(OS) => Some(OS),
        "node" | "host" => None,
        _ => meant_topology_key(key).filter(|meant| *meant != HOSTNAME || is_ours),
    }
}

fn meant_value(key: &str, value: &str) -> Option<&'static str> {
    let meant = match (key, value.to_lowercase().as_str()) {
        (ARCH, "amd64" | "x86_64" | "x86-64" | "x64") => "amd64",
        (ARCH, "arm64" | "aarch64") => "arm64",
        (OS, "linux") => "linux",
        (OS, "windows") => "windows",
        _ => return None,
    };
    (meant != value).then_some(meant)
}

fn any_has(nodes: &[ClusterNode], key: &str) -> bool {
    nodes.iter().any(|node| node.labels.contains_key(key))
}

/// Whether the set's node rules have a misspelt or a deprecated label that no node has, which gets a finding of its own.
pub(super) fn has_slip(set: &PodSet, nodes: &[ClusterNode]) -> bool {
    set.node_rules.keys().any(|key| {
        let is_wrong_key = meant_key(key).is_some() || successor(key).is_some();
        let mut values = set.node_rules.values(key).into_iter().flatten();
        (is_wrong_key && !any_has(nodes, key))
            || values.any(|value| meant_value(key, value).is_some())
    })
}

pub(super) fn check(set: &PodSet, nodes: &[ClusterNode], findings: &mut Findings) {
    let mentions = NodeLabelTest::in_node_rules(set, findings);
    for mention in &mentions {
        let key = mention.key;
        if let Some(meant) = meant_key(key).filter(|_| !any_has(nodes, key)) {
            // Naming both is how one manifest serves clusters that differ.
            if !mentions.iter().any(|other| other.key == meant) {
                let fix = (&mention.key_at, mention.renaming(meant));
                report(set, mention, fix, [key, meant], findings);
            }
        } else if let Some((value, at)) = &mention.value
            && let Some(meant) = meant_value(key, value)
        {
            let names = [format!("{key}: {value}"), format!("{key}: {meant}")];
            let fix = (at, FieldChange::Set(meant.into()));
            report(set, mention, fix, [&names[0], &names[1]], findings);
        }
    }
}

fn report(
    set: &PodSet,
    mention: &NodeLabelTest,
    (at, change): (&Location, FieldChange),
    [written, meant]: [&str; 2],
    findings: &mut Findings,
) {
    let (severity, effect) = match mention.is_needed {
        true => (Severity::Error, format!("no node suits {}", set.describe())),
        false => (Severity::Warning, "this test tells no nodes apart".into()),
    };
    let is_rename = matches!(change, FieldChange::Rename(_));
    let message = format!("Kubernetes sets no label `{written}`, so {effect}");
    let draft = findings
        .report(&MISSPELT, at.clone(), message)
        .severity(severity)
        .holds_back(mention.is_needed.then_some(&set.at))
        .help(did_you_mean(meant))
        .fix(set.may_rename_keys().then(|| (at.path.clone(), change)));
    if is_rename {
        draft.on_key();
    }
}
