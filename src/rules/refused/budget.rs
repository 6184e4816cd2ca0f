//! Disruption budgets that the API server refuses.

use std::sync::LazyLock;

use k8s_openapi::api::policy::v1::PodDisruptionBudgetSpec;

use super::field::{FieldChecker, WrittenField};
use crate::kube::Selector;
use crate::rules::stray_keys::SELECTOR_FIELDS;
use crate::schema::{Nulls, Shape};
use crate::wording::nearest;
use crate::yaml::FieldChange;

rules! {
    /// A PodDisruptionBudget that the API server refuses.
    ///
    /// That is one with both limits, a limit that is not a whole number or a whole percentage up to 100, an invalid
    /// selector or an unknown field. A lenient client turns a selector without `matchLabels` into one for the whole
    /// namespace. `policy/v1beta1` is gone since Kubernetes 1.25; `--fix` replaces it, unless the selector is empty,
    /// which meant no Pod then and means every Pod now.
    ///
    /// ```diff
    ///  kind: PodDisruptionBudget
    ///  spec:
    /// -  minAvailable: 1
    ///    maxUnavailable: 1
    ///    selector: {matchLabels: {app: web}}
    /// ```
    INVALID = "budget-invalid", Error;
}

static SHAPE: LazyLock<Shape> =
    LazyLock::new(|| Shape::of::<PodDisruptionBudgetSpec>(Nulls::Allowed));

pub(super) fn check(root: &WrittenField, judge: &mut FieldChecker) {
    let spec = root.field("spec");
    let selector = spec.field("selector");
    if root.node["apiVersion"].text() == "policy/v1beta1" && !judge.is_partial {
        removed_version(root, &selector, judge);
    }
    if has_bare_labels(&selector) {
        let message = "these labels are not under `matchLabels`, so the budget is refused or selects every Pod";
        return judge.refuse(&INVALID, &selector, message, "put them under `matchLabels`");
    }
    if !judge.has_shape(&INVALID, &spec, &SHAPE) {
        return;
    }
    let (least, most) = (spec.field("minAvailable"), spec.field("maxUnavailable"));
    if least.is_set() && most.is_set() {
        judge
            .findings
            .report(
                &INVALID,
                most.at,
                "a budget takes `minAvailable` or `maxUnavailable`, not both",
            )
            .related(&least.at, "this is set too")
            .help("remove one, or set it to null");
    } else {
        judge.share(&INVALID, &least);
        judge.share(&INVALID, &most);
    }
    judge.selector(&INVALID, &selector);
    let policy = spec.field("unhealthyPodEvictionPolicy");
    judge.choice(&INVALID, &policy, &["IfHealthyBudget", "AlwaysAllow"]);
}

fn has_bare_labels(selector: &WrittenField) -> bool {
    selector.node.entries().iter().any(|entry| {
        let key = entry.key.as_str();
        !SELECTOR_FIELDS.contains(&key)
            && !key.starts_with('$')
            && nearest(key, SELECTOR_FIELDS).is_none()
    })
}

fn removed_version(root: &WrittenField, selector: &WrittenField, judge: &mut FieldChecker) {
    let at = root.at.then("apiVersion");
    let means_the_same = Selector::read(selector.node).is_some_and(|selector| !selector.is_empty());
    let fix = means_the_same.then(|| (at.path.clone(), FieldChange::Set("policy/v1".into())));
    judge
        .findings
        .report(
            &INVALID,
            at,
            "`policy/v1beta1` is not served since Kubernetes 1.25",
        )
        .help("use `policy/v1`")
        .fix(fix);
}
