//! Quotas and limit ranges, where they keep a Pod from being made.

use std::collections::BTreeSet;

use crate::kube::{Admitter, PodSet, QuotaLine};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::wording::list;

rules! {
    /// A ResourceQuota that refuses Pods of the input.
    ///
    /// The workload is admitted, its Pods are never made, and nothing shows as Pending. It is an error if the workloads,
    /// each at its least size, need more than the quota has. A quota on CPU or memory also refuses a Pod in which any
    /// container lacks that request or limit. That is a warning, since a LimitRange from elsewhere may fill it in.
    ///
    /// ```diff
    ///  kind: ResourceQuota
    ///  spec:
    /// -  hard: {pods: "2"}
    /// +  hard: {pods: "3"}
    ///  ---
    ///  kind: StatefulSet
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: db}}
    /// ```
    QUOTA = "quota-refuses-pods", Error;

    /// A LimitRange that refuses every Pod of a workload.
    ///
    /// A container or the Pod is outside its `min`, `max` or `maxLimitRequestRatio`, or asks for more than the `default`
    /// limit that it is given. The workload is admitted, and its Pods are never made.
    ///
    /// ```diff
    ///  kind: LimitRange
    ///  spec:
    ///    limits: [{type: Container, default: {cpu: 200m}}]
    ///  ---
    ///  kind: Pod
    ///  spec:
    ///    containers:
    ///    - name: main
    ///      resources:
    ///        requests: {cpu: 600m}
    /// +      limits: {cpu: 600m}
    /// ```
    LIMIT_RANGE = "limit-range-refuses-pods", Error;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for set in model.pods.iter().filter(|set| set.replicas > 0) {
        refused(set, findings);
    }
    let mut reported = BTreeSet::new();
    for (at, line) in model.quotas().iter().enumerate() {
        if line.used > line.hard && reported.insert(line.at.object) {
            exceeded(model, at, line, findings);
        }
    }
}

fn refused(set: &PodSet, findings: &mut Findings) {
    let Some(refusal) = &set.needs.refusal else {
        return;
    };
    let (rule, severity) = match refusal.by {
        Admitter::LimitRange => (&LIMIT_RANGE, Severity::Error),
        Admitter::Quota => (&QUOTA, Severity::Warning),
    };
    let message = format!(
        "no new Pod of {} is made: {}",
        set.describe(),
        refusal.cause
    );
    findings
        .report(rule, refusal.at.clone(), message)
        .severity(severity)
        .related(&refusal.rule_at, "this refuses it")
        .holds_back([&set.at])
        .help(&refusal.help);
}

/// `at` is the position of the line.
fn exceeded(model: &Model, at: usize, line: &QuotaLine, findings: &mut Findings) {
    let mut users = Vec::new();
    for set in model
        .pods
        .iter()
        .filter(|set| set.lasting_pods() > 0 && set.needs.refusal.is_none())
    {
        let mut charges = set.needs.charges.iter();
        if let Some(charge) = charges.find(|charge| charge.line == at) {
            users.push((set, charge.times(set.lasting_pods())));
        }
    }
    users.sort_by_key(|(_, amount)| std::cmp::Reverse(*amount));
    let Some((largest, amount)) = users.first() else {
        return;
    };
    let message = format!(
        "{} allows {}, and the Pods need {}, so some are never made: {}",
        line.describe(),
        line.describe_amount(line.hard),
        line.describe_amount(line.used),
        list(users.iter().map(|(set, _)| set.describe()))
    );
    findings
        .report(&QUOTA, line.at.clone(), message)
        .related(
            &largest.at,
            format!("this takes {}", line.describe_amount(*amount)),
        )
        .help("raise it, with room for a rollout's extra Pod, or ask for less");
}
