//! Annotations and budgets that are meant to hold a node autoscaler back, and do not.

use crate::kube::{Controller, GoDuration, ObjectId, PodSet};
use crate::model::Model;
use crate::rules::Findings;
use crate::systems::Kind;
use crate::yaml::{Node, path};

rules! {
    /// An annotation that is meant to protect Pods from a node autoscaler, which does not read it.
    ///
    /// The cluster autoscaler and Karpenter read their annotations on Pods, not on workloads. Karpenter 1 no longer
    /// reads `do-not-evict`; without one of its NodePools in the input, that is a note.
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

    /// A NodePool whose disruption budgets hold for only a part of the day.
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
    let workload = set.at.object;
    let root = &findings.manifests[workload].root;
    let mut of_pods_at = set.at.path.clone();
    of_pods_at.pop();
    let of_pods_at = of_pods_at.join(&path!["metadata", "annotations"]);
    let of_pods = findings.written(&workload.at(of_pods_at.clone()));
    for key in [SAFE_TO_EVICT, DO_NOT_DISRUPT] {
        if !root["metadata"]["annotations"][key].is_null() && of_pods[key].is_null() {
            let message = format!(
                "`{key}` is read on Pods, and those of {} do not get it",
                set.id()
            );
            findings
                .report(
                    &IGNORED,
                    workload.at(path!["metadata", "annotations", key]),
                    message,
                )
                .on_key()
                .help(format!("move it to `{of_pods_at}`"));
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
            .report(
                &IGNORED,
                workload.at(of_pods_at.then(DO_NOT_EVICT)),
                message,
            )
            .on_key()
            .note_if(!has_karpenter_1)
            .help(format!("use `{DO_NOT_DISRUPT}`"));
    }
}

fn lapses(pool: ObjectId, findings: &mut Findings) {
    let object = &findings.manifests[pool];
    let budgets = object.root["spec"]["disruption"]["budgets"].items();
    let windows: Option<Vec<_>> = budgets.iter().map(daily_window).collect();
    let Some(windows) = windows.filter(|windows| !windows.is_empty()) else {
        return;
    };
    let covered = windows.into_iter().fold(0, i64::saturating_add);
    if GoDuration(covered) < GoDuration::hours(24) && !budgets.iter().any(is_freeze) {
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

/// How long a budget holds, in nanoseconds, if its schedule starts it at most once a day.
fn daily_window(budget: &Node) -> Option<i64> {
    let schedule = budget["schedule"].str()?;
    let mut minute_and_hour = schedule.split_whitespace().take(2);
    let starts_once = match schedule.strip_prefix('@') {
        Some(period) => period != "hourly",
        None => minute_and_hour.all(|field| field.parse::<u8>().is_ok()),
    };
    let duration: GoDuration = budget["duration"].text().parse().ok()?;
    starts_once.then_some(duration.0)
}
