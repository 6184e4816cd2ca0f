//! Annotations and budgets that are meant to hold a node autoscaler back, and do not.

use crate::kube::{Controller, GoDuration, Location, ObjectId, PodSet};
use crate::model::Model;
use crate::rules::Findings;
use crate::systems::Kind;
use crate::wording::{did_you_mean, is_near};
use crate::yaml::{Node, path};

rules! {
    /// An annotation that is meant to protect Pods from a node autoscaler, which does not read it.
    ///
    /// The cluster autoscaler and Karpenter read them as annotations of Pods, spelt exactly: not as labels, and not on
    /// workloads. Karpenter 1 no longer reads `do-not-evict`; without one of its NodePools in the input, that is a note.
    ///
    /// ```diff
    ///  kind: Deployment
    /// -metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
    ///  spec:
    ///    template:
    /// +    metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
    ///      spec: {}
    /// ```
    IGNORED = "node-autoscaler-ignores-annotation", Warning;

    /// A NodePool whose disruption budgets hold for only a part of the day or the week.
    ///
    /// A budget only restricts. Outside its schedule nothing limits disruption, not even the default of 10%. A
    /// scheduled budget of zero is a freeze, and is left alone.
    ///
    /// ```diff
    ///  apiVersion: karpenter.sh/v1
    ///  kind: NodePool
    ///  spec:
    ///    disruption:
    ///      budgets:
    ///      - {nodes: 20%, schedule: "0 2 * * *", duration: 4h}
    /// +    - {nodes: "0", schedule: "0 6 * * *", duration: 20h}
    /// ```
    LAPSES = "node-pool-budget-lapses", Warning;
}

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const DO_NOT_EVICT: &str = "karpenter.sh/do-not-evict";

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let mut has_karpenter_1 = false;
    for (id, _) in model.target.of_kind(Kind::NodePool) {
        has_karpenter_1 |= model.manifests()[id].version() == "v1";
        lapses(id, findings);
    }
    for set in model.pods.iter().filter(|set| set.has_whole_template()) {
        annotations(set, has_karpenter_1, findings);
    }
}

fn annotations(set: &PodSet, has_karpenter_1: bool, findings: &mut Findings) {
    let mut template = set.at.clone();
    template.path.pop();
    let at = template.join(&path!["metadata", "annotations"]);
    let of_pods = findings.written(&at);
    for key in [SAFE_TO_EVICT, DO_NOT_DISRUPT] {
        if of_pods[key].is_null() {
            misplaced(set, key, &at, findings);
            misspelt(set, key, of_pods, &at, findings);
        }
    }
    // Karpenter does not wait for a DaemonSet's Pods in any case.
    if !of_pods[DO_NOT_EVICT].is_null()
        && of_pods[DO_NOT_DISRUPT].is_null()
        && set.controller != Controller::DaemonSet
    {
        let message = format!(
            "Karpenter 1 does not read `{DO_NOT_EVICT}`, so it may evict the Pods of {}",
            set.id()
        );
        findings
            .report(&IGNORED, at.then(DO_NOT_EVICT), message)
            .on_key()
            .note_if(!has_karpenter_1)
            .help(format!("use `{DO_NOT_DISRUPT}`"));
    }
}

/// `home` is the place of the Pods' annotations, which lack the key.
fn misplaced(set: &PodSet, key: &str, home: &Location, findings: &mut Findings) {
    let root = &findings.manifests[home.object].root;
    let of_job = &root["spec"]["jobTemplate"]["metadata"];
    let is_label = set.labels.contains_key(key);
    let at = if is_label {
        set.labels_at.clone()
    } else if !root["metadata"]["annotations"][key].is_null() {
        home.object.at(path!["metadata", "annotations"])
    } else if !of_job["annotations"][key].is_null() {
        home.object
            .at(path!["spec", "jobTemplate", "metadata", "annotations"])
    } else {
        return;
    };
    let name = set.id();
    let message = match is_label {
        true => {
            format!("`{key}` is read as an annotation, and the Pods of {name} have it as a label")
        }
        false => format!("`{key}` is read on Pods, and those of {name} do not get it"),
    };
    findings
        .report(&IGNORED, at.then(key), message)
        .on_key()
        .help(format!("move it to `{}`", home.path));
}

fn misspelt(set: &PodSet, key: &str, of_pods: &Node, at: &Location, findings: &mut Findings) {
    let mut written = of_pods.entries().iter().map(|entry| entry.key.as_str());
    if let Some(slip) = written.find(|written| is_near(written, key, 3)) {
        let message = format!(
            "no node autoscaler reads `{slip}` on the Pods of {}",
            set.id()
        );
        findings
            .report(&IGNORED, at.then(slip), message)
            .on_key()
            .help(did_you_mean(key));
    }
}

fn lapses(pool: ObjectId, findings: &mut Findings) {
    let object = &findings.manifests[pool];
    let budgets = object.root["spec"]["disruption"]["budgets"].items();
    let windows: Option<Vec<_>> = budgets.iter().map(time_per_week).collect();
    let Some(windows) = windows.filter(|windows| !windows.is_empty()) else {
        return;
    };
    let covered = windows.into_iter().fold(0, i64::saturating_add);
    if GoDuration(covered) < GoDuration::hours(7 * 24) && !budgets.iter().any(is_freeze) {
        let message = format!(
            "outside this schedule no budget of {} holds, so all of its nodes may be disrupted at once",
            object.title()
        );
        let at = pool.at(path!["spec", "disruption", "budgets", 0, "schedule"]);
        findings.report(&LAPSES, at, message).help(
            "add a budget with no schedule, or one with `nodes: \"0\"` for the rest of the day",
        );
    }
}

fn is_freeze(budget: &Node) -> bool {
    matches!(budget["nodes"].scalar().as_deref(), Some("0" | "0%"))
}

/// The longest that a budget holds in a week, in nanoseconds. `None` if it has no schedule that can be read.
fn time_per_week(budget: &Node) -> Option<i64> {
    let starts = match Vec::from_iter(budget["schedule"].str()?.split_whitespace())[..] {
        ["@hourly"] => 7 * 24,
        ["@daily" | "@midnight"] => 7,
        ["@weekly" | "@monthly" | "@yearly" | "@annually"] => 1,
        [minute, hour, "*", _, weekday] => {
            values(minute, 60) * values(hour, 24) * values(weekday, 7)
        }
        [minute, hour, _, _, _] => values(minute, 60) * values(hour, 24) * 7,
        _ => return None,
    };
    let duration: GoDuration = budget["duration"].text().parse().ok()?;
    Some(duration.0.saturating_mul(starts))
}

/// The most values, of `all`, that a field of a schedule stands for.
fn values(field: &str, all: i64) -> i64 {
    match field
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == ',')
    {
        true => all.min(field.split(',').count() as i64),
        false => all,
    }
}
