//! Update strategies and access modes that the API server refuses.

use std::sync::LazyLock;

use k8s_openapi::api::apps::v1::{DeploymentStrategy, StatefulSetUpdateStrategy};

use super::field::{FieldChecker, WrittenField};
use crate::kube::{Amount, Controller};
use crate::schema::{Nulls, Shape};
use crate::wording::did_you_mean;

rules! {
    /// An update strategy that the API server refuses.
    ///
    /// A Deployment has a `strategy`, and a StatefulSet or a DaemonSet has an `updateStrategy`, each with its own types.
    /// `maxSurge` and `maxUnavailable` cannot both be 0. On a DaemonSet exactly one must be, and `maxUnavailable` is 1
    /// unless it is written.
    ///
    /// ```diff
    ///  kind: DaemonSet
    ///  spec:
    ///    updateStrategy:
    ///      rollingUpdate:
    ///        maxSurge: 1
    /// +      maxUnavailable: 0
    /// ```
    INVALID = "rollout-invalid-strategy", Error;

    /// A claim whose access modes the API server refuses.
    ///
    /// `ReadWriteOncePod` goes with no other mode.
    ///
    /// ```diff
    ///  kind: PersistentVolumeClaim
    ///  spec:
    /// -  accessModes: [ReadWriteOncePod, ReadWriteOnce]
    /// +  accessModes: [ReadWriteOncePod]
    /// ```
    CLAIM = "rollout-invalid-claim", Error;
}

/// A DaemonSet's has the same fields.
static ROLLING: LazyLock<Shape> = LazyLock::new(|| Shape::of::<DeploymentStrategy>(Nulls::Allowed));
static ONE_BY_ONE: LazyLock<Shape> =
    LazyLock::new(|| Shape::of::<StatefulSetUpdateStrategy>(Nulls::Allowed));

pub(super) fn check(controller: Controller, root: &WrittenField, judge: &mut FieldChecker) {
    let (right, wrong) = match controller {
        Controller::Deployment => ("strategy", "updateStrategy"),
        Controller::StatefulSet | Controller::DaemonSet => ("updateStrategy", "strategy"),
        _ => return,
    };
    let spec = &root.node["spec"];
    // Other projects' kinds make the same Pods by strategies of their own.
    if root.node["apiVersion"].text() != "apps/v1" {
        return;
    }
    if !spec[wrong].is_null() {
        let kind = controller.name();
        let message = format!("a {kind} has no `{wrong}`, so it is refused or dropped");
        let at = root.field("spec").field(wrong).at;
        let draft = judge.findings.report(&INVALID, at, message);
        draft.on_key().help(did_you_mean(right));
    }
    if spec[right].is_null() {
        return;
    }
    let strategy = root.field("spec").field(right);
    match controller {
        Controller::Deployment => deployment(&strategy, judge),
        Controller::StatefulSet => stateful_set(&strategy, judge),
        _ => daemon_set(&strategy, judge),
    }
}

/// Returns `rollingUpdate` if the type uses it. `other` is the type that does not.
fn rolling_update<'a>(
    strategy: &WrittenField<'a>,
    shape: &Shape,
    other: &str,
    judge: &mut FieldChecker,
) -> Option<WrittenField<'a>> {
    if !judge.has_shape(&INVALID, strategy, shape) {
        return None;
    }
    let kind = strategy.field("type");
    judge.choice(&INVALID, &kind, &["", "RollingUpdate", other]);
    matches!(kind.text(), "" | "RollingUpdate").then(|| strategy.field("rollingUpdate"))
}

fn without_rolling_update(strategy: &WrittenField, kind: &str, judge: &mut FieldChecker) {
    let rolling = strategy.field("rollingUpdate");
    if strategy.node["type"].text() == kind && rolling.node.is_map() {
        let message = format!("`{kind}` takes no `rollingUpdate`");
        judge.refuse(&INVALID, &rolling, message, "remove it, or set it to null");
    }
}

fn deployment(strategy: &WrittenField, judge: &mut FieldChecker) {
    without_rolling_update(strategy, "Recreate", judge);
    let Some(rolling) = rolling_update(strategy, &ROLLING, "Recreate", judge) else {
        return;
    };
    let surge = judge.amount(&INVALID, &rolling.field("maxSurge"));
    let unavailable = judge.share(&INVALID, &rolling.field("maxUnavailable"));
    if surge.is_some_and(Amount::is_zero) && unavailable.is_some_and(Amount::is_zero) {
        both_zero(&rolling, judge);
    }
}

fn both_zero(rolling: &WrittenField, judge: &mut FieldChecker) {
    judge.refuse(
        &INVALID,
        &rolling.field("maxUnavailable"),
        "`maxSurge` and `maxUnavailable` are both 0",
        "set one of them to 1",
    );
}

fn daemon_set(strategy: &WrittenField, judge: &mut FieldChecker) {
    let Some(rolling) = rolling_update(strategy, &ROLLING, "OnDelete", judge) else {
        return;
    };
    let no_surge = is_zero(&rolling.field("maxSurge"), true, judge);
    match (
        no_surge,
        is_zero(&rolling.field("maxUnavailable"), false, judge),
    ) {
        (Some(true), Some(true)) => both_zero(&rolling, judge),
        (Some(false), Some(false)) => judge.refuse(
            &INVALID,
            &rolling.field("maxSurge"),
            "a DaemonSet cannot surge unless `maxUnavailable` is 0",
            "set `maxUnavailable: 0`, or remove `maxSurge`",
        ),
        _ => {}
    }
}

/// `None` if that is not known.
fn is_zero(field: &WrittenField, by_default: bool, judge: &mut FieldChecker) -> Option<bool> {
    if !field.is_set() && !judge.is_partial {
        return Some(by_default);
    }
    judge.share(&INVALID, field).map(Amount::is_zero)
}

fn stateful_set(strategy: &WrittenField, judge: &mut FieldChecker) {
    without_rolling_update(strategy, "OnDelete", judge);
    if let Some(rolling) = rolling_update(strategy, &ONE_BY_ONE, "OnDelete", judge)
        && let Some(number @ ..0) = rolling.node["partition"].int()
    {
        let message = format!("`partition` is {number}");
        judge.refuse(
            &INVALID,
            &rolling.field("partition"),
            message,
            "use 0 or more",
        );
    }
}

pub(super) fn claim(root: &WrittenField, judge: &mut FieldChecker) {
    let modes = root.field("spec").field("accessModes");
    let known = [
        "ReadWriteOnce",
        "ReadOnlyMany",
        "ReadWriteMany",
        "ReadWriteOncePod",
    ];
    for mode in modes.items() {
        judge.choice(&CLAIM, &mode, &known);
        if mode.text() == known[3] && modes.items().any(|item| known[..3].contains(&item.text())) {
            let message = "`ReadWriteOncePod` goes with no other mode";
            judge.refuse(&CLAIM, &mode, message, "keep one of them");
        }
    }
}
