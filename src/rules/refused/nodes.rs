//! Node selectors, node affinity, tolerations and host ports that the API server refuses.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{NodeAffinity, Toleration};

use super::field::{FieldChecker, WrittenField};
use crate::kube::{Labels, PREFERRED, REQUIRED, Unknown, label};
use crate::rules::Severity;
use crate::schema::{Nulls, Shape};

rules! {
    /// A node selector or a node affinity that the API server refuses.
    ///
    /// That is an unknown field or operator, a malformed key or value, a required affinity with no term, the wrong
    /// number of values for the operator, a field other than `metadata.name`, or a `weight` outside 1 to 100.
    ///
    /// ```diff
    ///  kind: Pod
    ///  spec:
    ///    nodeSelector:
    /// -    spot: true
    /// +    spot: "true"
    /// ```
    SELECTOR = "node-invalid-selector", Error;

    /// A toleration that the API server refuses.
    ///
    /// `Exists` takes no value, and no other operator goes without a key. `tolerationSeconds` is only for `NoExecute`.
    /// `Gt` and `Lt` are a warning: they need Kubernetes 1.35, with a feature gate.
    ///
    /// ```diff
    ///  kind: Pod
    ///  spec:
    ///    tolerations:
    /// -  - {key: dedicated, operator: Exists, value: batch}
    /// +  - {key: dedicated, operator: Equal, value: batch}
    /// ```
    TOLERATION = "node-invalid-toleration", Error;

    /// A host port that the API server refuses.
    ///
    /// A Pod can bind a port once. Under `hostNetwork` each `containerPort` is a host port, and a `hostPort` must
    /// equal it.
    ///
    /// ```diff
    ///  kind: Pod
    ///  spec:
    ///    hostNetwork: true
    ///    containers:
    ///    - ports:
    /// -    - {containerPort: 8443, hostPort: 443}
    /// +    - {containerPort: 443, hostPort: 443}
    /// ```
    HOST_PORT = "node-invalid-host-port", Error;
}

static LABELS: LazyLock<Shape> = LazyLock::new(|| Shape::of::<Labels>(Nulls::Allowed));
static AFFINITY: LazyLock<Shape> = LazyLock::new(|| Shape::of::<NodeAffinity>(Nulls::Allowed));
static TOLERATIONS: LazyLock<Shape> =
    LazyLock::new(|| Shape::of::<Vec<Toleration>>(Nulls::Allowed));

pub(super) fn selector(selector: &WrittenField, judge: &mut FieldChecker) {
    if !judge.has_shape(&SELECTOR, selector, &LABELS) {
        return;
    }
    for entry in selector.node.entries() {
        let (key, value) = (entry.key.as_str(), selector.field(&entry.key));
        match label::key_fault(key) {
            // A directive of a merge patch, or a placeholder.
            Some(_) if key.contains('$') && (judge.is_partial || Unknown::marks(key)) => {}
            Some(why) => {
                let message = format!("`{key}` is not a label key");
                let draft = judge.findings.report(&SELECTOR, value.at, message);
                draft.on_key().help(why);
            }
            None => judge.label_value(&SELECTOR, &value),
        }
    }
}

pub(super) fn affinity(block: &WrittenField, judge: &mut FieldChecker) {
    if !judge.has_shape(&SELECTOR, block, &AFFINITY) {
        return;
    }
    let required = block.field(REQUIRED);
    let terms = required.field("nodeSelectorTerms");
    if required.is_set() && terms.node.items().is_empty() && !judge.is_partial {
        let help = format!("add a term, or remove `{REQUIRED}`");
        judge.refuse(
            &SELECTOR,
            &terms,
            "a required node affinity has no term",
            help,
        );
    }
    for required in terms.items() {
        term(&required, judge);
        // Only a required term's values are checked.
        for expression in required.field("matchExpressions").items() {
            for value in expression.field("values").items() {
                judge.label_value(&SELECTOR, &value);
            }
        }
    }
    for preferred in block.field(PREFERRED).items() {
        judge.weight(&SELECTOR, &preferred.field("weight"));
        term(&preferred.field("preference"), judge);
    }
}

fn term(term: &WrittenField, judge: &mut FieldChecker) {
    for expression in term.field("matchExpressions").items() {
        judge.label_key(&SELECTOR, &expression.field("key"));
        let operators = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];
        let (operator, values) = (
            operator(&expression, &operators, judge),
            expression.field("values"),
        );
        let wanted = match (operator, values.node.items().len()) {
            ("In" | "NotIn", 0) => "at least one value",
            ("Exists" | "DoesNotExist", 1..) => "no values",
            ("Gt" | "Lt", 0 | 2..) => "exactly one value",
            _ => continue,
        };
        let message = format!("`{operator}` takes {wanted}");
        judge.refuse(
            &SELECTOR,
            &values,
            message,
            "mend the values, or the operator",
        );
    }
    for field in term.field("matchFields").items() {
        field_test(&field, judge);
    }
}

fn operator<'a>(test: &WrittenField<'a>, choices: &[&str], judge: &mut FieldChecker) -> &'a str {
    let operator = test.field("operator");
    if !operator.is_set() {
        judge.refuse(
            &SELECTOR,
            &operator,
            "`operator` is required",
            "add `operator: In`",
        );
    }
    judge.choice(&SELECTOR, &operator, choices);
    operator.text()
}

fn field_test(test: &WrittenField, judge: &mut FieldChecker) {
    let (key, values) = (test.field("key"), test.field("values"));
    if key.text() != "metadata.name" {
        let message = "`matchFields` can test only `metadata.name`";
        return judge.refuse(
            &SELECTOR,
            &key,
            message,
            "test a label under `matchExpressions`",
        );
    }
    if !matches!(operator(test, &["In", "NotIn"], judge), "In" | "NotIn") {
        return;
    }
    if values.node.items().len() != 1 {
        let message = "a test of `metadata.name` takes exactly one value";
        judge.refuse(&SELECTOR, &values, message, "write a term for each node");
    }
    for value in values
        .items()
        .filter(|item| !label::is_subdomain(item.text()))
    {
        let message = format!("`{}` cannot name a node", value.text());
        judge.refuse(&SELECTOR, &value, message, "use a lower-case DNS name");
    }
}

pub(super) fn tolerations(list: &WrittenField, judge: &mut FieldChecker) {
    if judge.has_shape(&TOLERATION, list, &TOLERATIONS) {
        for item in list.items() {
            toleration(&item, judge);
        }
    }
}

fn toleration(toleration: &WrittenField, judge: &mut FieldChecker) {
    let [key, operator, value, effect, seconds] =
        ["key", "operator", "value", "effect", "tolerationSeconds"]
            .map(|name| toleration.field(name));
    match operator.text() {
        "Exists" if !value.text().is_empty() => {
            let help = "remove it, or use `operator: Equal`";
            judge.refuse(&TOLERATION, &value, "`Exists` takes no value", help);
        }
        "" | "Equal" if key.text().is_empty() => {
            let help = "name a key, or use `operator: Exists` to tolerate every taint";
            judge.refuse(&TOLERATION, &key, "this toleration has no key", help);
        }
        "" | "Equal" => judge.label_value(&TOLERATION, &value),
        name @ ("Gt" | "Lt") => {
            let message = format!("`{name}` in a toleration is refused before Kubernetes 1.35");
            judge
                .findings
                .report(&TOLERATION, operator.at.clone(), message)
                .severity(Severity::Warning)
                .help("it also needs the feature gate `TaintTolerationComparisonOperators`");
        }
        _ => judge.choice(&TOLERATION, &operator, &["Equal", "Exists"]),
    }
    if !key.text().is_empty() {
        judge.label_key(&TOLERATION, &key);
    }
    let effects = ["", "NoSchedule", "PreferNoSchedule", "NoExecute"];
    judge.choice(&TOLERATION, &effect, &effects);
    if seconds.is_set() && effects[..3].contains(&effect.text()) {
        let message = "`tolerationSeconds` needs `effect: NoExecute`";
        judge.refuse(
            &TOLERATION,
            &seconds,
            message,
            "remove it, or set the effect",
        );
    }
}

pub(super) fn host_ports(pod: &WrittenField, judge: &mut FieldChecker) {
    let on_host_network = pod.node["hostNetwork"].bool() == Some(true);
    let mut first = BTreeMap::new();
    for container in pod.field("containers").items() {
        for port in container.field("ports").items() {
            let (host, inner) = (port.field("hostPort"), port.field("containerPort"));
            let bound = match host.node.int() {
                Some(number @ (..=-1 | 65536..)) => {
                    let help = "use a number from 1 to 65535";
                    judge.refuse(&HOST_PORT, &host, format!("`hostPort` is {number}"), help);
                    continue;
                }
                Some(number @ 1..) if on_host_network && inner.node.int() != Some(number) => {
                    let message = "under `hostNetwork`, `hostPort` must equal `containerPort`";
                    judge.refuse(&HOST_PORT, &host, message, "remove it");
                    continue;
                }
                Some(1..) => host,
                _ if on_host_network => inner,
                _ => continue,
            };
            let Some(number) = bound.node.int() else {
                continue;
            };
            let protocol = port.node["protocol"].str().unwrap_or("TCP");
            let binding = (number, protocol, port.node["hostIP"].text());
            let earlier = first.entry(binding).or_insert_with(|| bound.at.clone());
            if *earlier != bound.at {
                let message = format!("host port {number}/{protocol} is bound twice");
                judge
                    .findings
                    .report(&HOST_PORT, bound.at, message)
                    .related(earlier, "it is bound here too")
                    .help("keep one of the two");
            }
        }
    }
}
