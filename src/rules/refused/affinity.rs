//! Pod affinity and anti-affinity that the API server refuses.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::PodAffinity;

use super::field::{FieldChecker, WrittenField};
use crate::kube::{Labels, PREFERRED, REQUIRED, label};
use crate::schema::{Nulls, Shape};

rules! {
    /// A Pod affinity or anti-affinity that the API server refuses.
    ///
    /// That is an unknown field, a missing or malformed `topologyKey`, a `weight` outside 1 to 100, an invalid selector
    /// or namespace, or label keys without a selector. With a key in both the selector and `matchLabelKeys` the
    /// workload is admitted, and then each of its Pods is refused.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata: {name: web, labels: {app: web}}
    ///  spec:
    ///    affinity:
    ///      podAntiAffinity:
    ///        requiredDuringSchedulingIgnoredDuringExecution:
    ///        - topologyKey: kubernetes.io/hostname
    ///          labelSelector:
    ///            matchExpressions:
    /// -          - {key: app, operator: in, values: [web]}
    /// +          - {key: app, operator: In, values: [web]}
    /// ```
    INVALID = "affinity-invalid", Error;
}

/// An anti-affinity has the same fields.
static SHAPE: LazyLock<Shape> = LazyLock::new(|| Shape::of::<PodAffinity>(Nulls::Allowed));

pub(super) fn check(block: &WrittenField, labels: &Labels, judge: &mut FieldChecker) {
    if !judge.has_shape(&INVALID, block, &SHAPE) {
        return;
    }
    for required in block.field(REQUIRED).items() {
        term(&required, labels, judge);
    }
    for preferred in block.field(PREFERRED).items() {
        judge.weight(&INVALID, &preferred.field("weight"));
        term(&preferred.field("podAffinityTerm"), labels, judge);
    }
}

fn term(term: &WrittenField, labels: &Labels, judge: &mut FieldChecker) {
    judge.label_key(&INVALID, &term.field("topologyKey"));
    judge.selector(&INVALID, &term.field("labelSelector"));
    judge.selector(&INVALID, &term.field("namespaceSelector"));
    for namespace in term.field("namespaces").items() {
        if !label::is_dns_label(namespace.text()) {
            let help = match namespace.text() {
                "*" => "for every namespace, write `namespaceSelector: {}`",
                _ => "use lower-case letters, digits and `-`",
            };
            let message = format!("`{}` cannot name a namespace", namespace.text());
            judge.refuse(&INVALID, &namespace, message, help);
        }
    }
    label_keys(term, labels, judge);
}

fn label_keys(term: &WrittenField, labels: &Labels, judge: &mut FieldChecker) {
    let (alike, unlike) = (
        term.field("matchLabelKeys"),
        term.field("mismatchLabelKeys"),
    );
    if term.node["labelSelector"].is_null() {
        for keys in [alike, unlike] {
            if !keys.node.items().is_empty() {
                let message = format!("`{}` needs a `labelSelector`", keys.name());
                judge.refuse(&INVALID, &keys, message, "add one; `{}` will do");
            }
        }
        return;
    }
    judge.match_label_keys(&INVALID, term, labels);
    for key in unlike.items() {
        judge.label_key(&INVALID, &key);
        if alike.items().any(|other| other.text() == key.text()) {
            let message = format!("`{}` is under `matchLabelKeys` too", key.text());
            judge.refuse(&INVALID, &key, message, "keep it in one place");
        }
    }
}
