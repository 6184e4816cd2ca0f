//! Nodes that are too small for the Pods, and rollouts with no room or no quota for their extra Pod.

use super::rollout::{self, ONE_AT_A_TIME_TEXT};
use crate::kube::{Location, PodSet, ZONE};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::spread::{Progress, SelectorIndex, Shortage, SurgeLimit};
use crate::wording::count;
use crate::yaml::path;

rules! {
    /// Known nodes that have too little room for the Pods.
    ///
    /// A Pod is larger than every node, a hard rule waits for a domain that is full, or the Pods that can run only on
    /// some nodes ask for more than those have. Room is a node's `allocatable` less its DaemonSets' requests, and each
    /// workload counts at its least size. What depends on how the Pods are packed is no finding; `strew spread` shows it.
    ///
    /// ```diff
    ///  kind: Node
    ///  status:
    ///    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    ///  ---
    ///  kind: Pod
    ///  spec:
    ///    containers:
    /// -  - resources: {requests: {cpu: "6"}}
    /// +  - resources: {requests: {cpu: 600m}}
    /// ```
    SHORT = "node-room-short", Warning;
}

pub(super) fn check(model: &Model, selectors: &SelectorIndex, findings: &mut Findings) {
    let has_sizes = model
        .listed_nodes()
        .iter()
        .any(|node| !node.allocatable.is_empty());
    if has_sizes {
        for shortage in model.topology(&[], ZONE).worst_case(selectors).shortages() {
            short(&selectors.sets[shortage.set], &shortage, findings);
        }
    }
    for (at, set) in selectors.sets.iter().enumerate() {
        let is_limited = has_sizes || !set.needs.charges.is_empty();
        if is_limited && set.keeps_every_old_pod() && set.has_known_count() {
            surge(model, selectors, at, findings);
        }
    }
}

/// The first container's `resources`, or the nearest field that is written.
fn size_at(set: &PodSet) -> Location {
    match set.is_generated() {
        true => set.at.clone(),
        false => set.at.join(&path!["containers", 0, "resources"]),
    }
}

fn short(set: &PodSet, shortage: &Shortage, findings: &mut Findings) {
    let (name, reason) = (set.describe(), &shortage.reason);
    let message = match shortage.alone {
        Some(placed) => format!(
            "{} of {} of {name} stay Pending on these nodes: {reason}",
            set.replicas - placed,
            count(set.replicas, "Pod")
        ),
        None => format!("the nodes of {name} cannot hold all the Pods that need them: {reason}"),
    };
    findings
        .report(&SHORT, size_at(set), message)
        .label(if shortage.alone.is_some() {
            ""
        } else {
            "this asks for the most"
        })
        .holds_back([&set.at])
        .help("ask for less, or add nodes; a limit without a request is also the request");
}

fn surge(model: &Model, selectors: &SelectorIndex, at: usize, findings: &mut Findings) {
    let set = &selectors.sets[at];
    let topology = model.topology(&[set], ZONE);
    let (Progress::Hangs, Some(limit)) = topology.worst_case(selectors).surge(at) else {
        return;
    };
    let (cause_at, cause, remedy, severity) = match limit {
        // The quota's own rule says that.
        SurgeLimit::Quota(line) if line.used > line.hard => return,
        SurgeLimit::Quota(line) => {
            let cause = format!("{} has no room for one more Pod", line.describe());
            (line.at.clone(), cause, "raise the quota", Severity::Error)
        }
        SurgeLimit::Room => {
            let cause = "these nodes have no room for one more Pod".to_owned();
            (size_at(set), cause, "add a node", Severity::Warning)
        }
    };
    let message = format!("no rollout of {} can finish: {cause}", set.describe());
    let help = match set.operator {
        None => format!("{remedy}, or set `{ONE_AT_A_TIME_TEXT}`"),
        Some(_) => remedy.into(),
    };
    rollout::report(set, &cause_at, message, help, severity, findings);
}
