//! Topology spread constraints that the API server refuses.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::TopologySpreadConstraint;

use super::field::{FieldChecker, WrittenField};
use super::levels;
use crate::kube::Labels;
use crate::rules::Rule;
use crate::rules::stray_keys::SELECTOR_FIELDS;
use crate::schema::{Nulls, Shape, Violation, ViolationKind};
use crate::wording::nearest;
use crate::yaml::{Node, Path};

rules! {
    /// A constraint that the API server refuses.
    ///
    /// That is a missing, unknown or out-of-range field, an invalid selector, `minDomains` on a soft rule, or two
    /// constraints with the same key and `whenUnsatisfiable`. With a key in both the selector and `matchLabelKeys` the
    /// workload is admitted, and then each of its Pods is refused.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata:
    ///    name: web
    ///    labels:
    ///      app: web
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - topologyKey: rack
    /// -      maxSkew: 0
    /// +      maxSkew: 1
    ///        whenUnsatisfiable: DoNotSchedule
    ///        labelSelector:
    ///          matchLabels:
    ///            app: web
    /// ```
    INVALID = "spread-invalid-constraint", Error;
}

pub(super) const LIST: &str = "topologySpreadConstraints";
const REQUIRED_FIELDS: [&str; 3] = ["maxSkew", "topologyKey", "whenUnsatisfiable"];
pub(in crate::rules) const FIELDS: [&str; 8] = [
    "maxSkew",
    "topologyKey",
    "whenUnsatisfiable",
    "labelSelector",
    "minDomains",
    "matchLabelKeys",
    "nodeAffinityPolicy",
    "nodeTaintsPolicy",
];

static SHAPE: LazyLock<Shape> =
    LazyLock::new(|| Shape::of::<TopologySpreadConstraint>(Nulls::Allowed));

pub(super) fn check(list: &WrittenField, labels: &Labels, judge: &mut FieldChecker) {
    if !list.node.is_list() {
        let message = format!(
            "`{LIST}` must be a list, but it is {}",
            list.node.type_name()
        );
        judge.refuse(&INVALID, list, message, "start each constraint with `- `");
    }
    let mut first = BTreeMap::new();
    for (index, constraint) in list.items().enumerate() {
        if has_shape(&constraint, judge) {
            values(&constraint, labels, judge);
        }
        let key = constraint.node["topologyKey"].text();
        let action = constraint.node["whenUnsatisfiable"].text();
        let earlier = *first.entry((key, action)).or_insert(index);
        if earlier != index && !key.is_empty() && !action.is_empty() {
            let message = format!("there is already a `{action}` constraint on `{key}`");
            judge
                .findings
                .report(&INVALID, constraint.at.then("topologyKey"), message)
                .related(&list.at.then(earlier), "this one")
                .help("keep one of the two");
        }
    }
}

fn has_shape(constraint: &WrittenField, judge: &mut FieldChecker) -> bool {
    if !constraint.node.is_map() {
        if constraint.is_set() || !judge.is_partial {
            let found = constraint.node.type_name();
            let message = format!("a constraint must be a map, but this is {found}");
            judge.refuse(&INVALID, constraint, message, "write `key: value` pairs");
        }
        return false;
    }
    let mut is_sound = true;
    for violation in SHAPE.validate(constraint.node, &Path::default()) {
        let Some((rule, help)) = verdict(&violation, constraint.node, judge.is_partial) else {
            continue;
        };
        is_sound = false;
        let message = match violation.breach {
            ViolationKind::Null => format!("`{}` is null", violation.path),
            _ => violation.message,
        };
        let at = constraint.at.join(&violation.path);
        let draft = judge.findings.report(rule, at, message).help(help);
        if violation.breach == ViolationKind::UnknownField {
            draft.on_key();
        }
    }
    is_sound
}

/// The rule and the help for what the schema finds, unless it is no fault.
fn verdict(
    violation: &Violation,
    constraint: &Node,
    is_partial: bool,
) -> Option<(&'static Rule, String)> {
    let (field, depth) = (violation.path.field(), violation.path.steps().len());
    let is_in_selector = constraint["labelSelector"].entry(field).is_some();
    let (rule, help) = match violation.breach {
        ViolationKind::Null if !is_partial && depth == 1 && REQUIRED_FIELDS.contains(&field) => {
            (&INVALID, "give it a value")
        }
        ViolationKind::Null => return None,
        ViolationKind::MissingField if is_partial || is_in_selector => return None,
        ViolationKind::UnknownField if field.starts_with('$') && is_partial => return None,
        ViolationKind::UnknownField if depth > 1 && FIELDS.contains(&field) => {
            (&levels::SPREAD, "move it out, beside `labelSelector`")
        }
        ViolationKind::UnknownField if depth == 1 && SELECTOR_FIELDS.contains(&field) => {
            (&levels::SPREAD, "move it under `labelSelector`")
        }
        ViolationKind::UnknownField if depth == 2 && nearest(field, SELECTOR_FIELDS).is_none() => {
            (&levels::SPREAD, "a label goes under `matchLabels`")
        }
        ViolationKind::UnknownField if field == "selector" => {
            (&INVALID, "did you mean `labelSelector`?")
        }
        _ => (&INVALID, violation.help.as_str()),
    };
    Some((rule, help.into()))
}

fn values(constraint: &WrittenField, labels: &Labels, judge: &mut FieldChecker) {
    let node = constraint.node;
    for field in ["maxSkew", "minDomains"] {
        if let Some(number) = node[field].int().filter(|number| *number < 1) {
            let message = format!("`{field}` is {number}");
            judge.refuse(&INVALID, &constraint.field(field), message, "use 1 or more");
        }
    }
    if node["topologyKey"].str() == Some("") {
        let (key, help) = (constraint.field("topologyKey"), "name a label of the nodes");
        judge.refuse(&INVALID, &key, "`topologyKey` is empty", help);
    }
    let action = constraint.field("whenUnsatisfiable");
    judge.choice(&INVALID, &action, &["DoNotSchedule", "ScheduleAnyway"]);
    for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
        judge.choice(&INVALID, &constraint.field(policy), &["Honor", "Ignore"]);
    }
    if !node["minDomains"].is_null() && action.text() == "ScheduleAnyway" {
        judge.refuse(
            &INVALID,
            &constraint.field("minDomains"),
            "`minDomains` needs a hard rule, and this one is soft",
            "use `DoNotSchedule`, or remove it",
        );
    }
    judge.selector(&INVALID, &constraint.field("labelSelector"));
    judge.match_label_keys(&INVALID, constraint, labels);
}
