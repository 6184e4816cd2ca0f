//! `diff` says "No effect" of no change to a field of the placement table, and of every change to an image or a probe.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Sandbox, pick};
use crate::{cases, one_in, stream};

const NO_EFFECT: &str = "No effect on placement.";
const ZONE: &str = "topology.kubernetes.io/zone";

// The positions of the objects in `estate`.
const WEB: usize = 0;
const DATABASE: usize = 1;
const BUDGET: usize = 2;
const SCALER: usize = 3;
const POOL: usize = 4;
const CLAIM: usize = 5;
const OPERATED: usize = 6;

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn workload(random: &mut Rng, kind: &str, name: &str) -> Value {
    let labels = json!({"app": name});
    let container = json!({"name": "main", "image": "main:1", "ports": [{"containerPort": 80}]});
    let mut pod = json!({"containers": [container], "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    if !one_in(random, 3) {
        let rule = pick(random, &["DoNotSchedule", "ScheduleAnyway"]);
        pod["topologySpreadConstraints"] = json!([{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": rule, "labelSelector": {"matchLabels": labels}}]);
    }
    let template = json!({"metadata": {"labels": {"app": name, "tier": "front"}}, "spec": pod});
    let spec = json!({"replicas": random.usize(1..5), "selector": {"matchLabels": labels}, "template": template});
    object("apps/v1", kind, name, spec)
}

fn estate(random: &mut Rng) -> Vec<Value> {
    let target = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "database"});
    vec![
        workload(random, "Deployment", "web"),
        workload(random, "StatefulSet", "database"),
        object(
            "policy/v1",
            "PodDisruptionBudget",
            "front",
            json!({"selector": {"matchLabels": {"tier": "front"}}}),
        ),
        object(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            "database",
            json!({"scaleTargetRef": target, "maxReplicas": 20}),
        ),
        object(
            "karpenter.sh/v1",
            "NodePool",
            "general",
            json!({"template": {"spec": {}}}),
        ),
        object(
            "v1",
            "PersistentVolumeClaim",
            "data",
            json!({"accessModes": ["ReadWriteMany"]}),
        ),
        object(
            "postgresql.cnpg.io/v1",
            "Cluster",
            "orders",
            json!({"instances": 3}),
        ),
    ]
}

fn term(key: &str) -> Value {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": "other"}}});
    json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]})
}

fn node_term(value: &str) -> Value {
    let preference =
        json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": [value]}]});
    json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": preference}]})
}

/// The object that has the field, the route to its parent below `spec`, and two values.
fn mutation(field: &str) -> (usize, &'static str, [Value; 2]) {
    const POD: &str = "template/spec";
    let words = ["a", "b"].map(Value::from);
    let numbers = [2, 7].map(Value::from);
    let labels = ["a", "b"].map(|value| json!({"disk": value}));
    let keyed = ["a", "b"].map(|key| json!([{"key": key, "name": key, "operator": "Exists"}]));
    match field {
        "replicas" | "minReadySeconds" => (WEB, "", [5, 7].map(Value::from)),
        "labels" => (WEB, "template/metadata", ["front", "back"].map(|tier| json!({"app": "web", "tier": tier}))),
        "selector" => (BUDGET, "", ["web", "database"].map(|app| json!({"matchLabels": {"app": app}}))),
        "topologySpreadConstraints" => (WEB, POD, [8, 9].map(|skew| json!([{"maxSkew": skew, "topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway"}]))),
        "affinity" => (WEB, POD, ["a", "b"].map(|value| json!({"nodeAffinity": node_term(value)}))),
        "nodeAffinity" => (WEB, "template/spec/affinity", ["a", "b"].map(node_term)),
        "podAffinity" | "podAntiAffinity" => (DATABASE, "template/spec/affinity", ["a", "b"].map(term)),
        "topologyKey" => (OPERATED, "affinity", words),
        "nodeSelector" => (WEB, POD, labels),
        "tolerations" | "schedulingGates" | "resourceClaims" => (DATABASE, POD, keyed),
        "nodeName" | "priorityClassName" | "schedulerName" | "runtimeClassName" => (WEB, POD, words),
        "hostNetwork" => (WEB, POD, [true, false].map(Value::from)),
        "hostPort" => (WEB, "template/spec/containers/0/ports/0", numbers),
        "requests" => (WEB, "template/spec/containers/0/resources", ["1", "2"].map(|cpu| json!({"cpu": cpu}))),
        "claimName" => (WEB, "template/spec/volumes/0/persistentVolumeClaim", words),
        "accessModes" => (CLAIM, "", [json!(["ReadWriteOnce"]), json!(["ReadOnlyMany"])]),
        "storageClassName" => (CLAIM, "", words),
        "taints" | "requirements" => (POOL, POD, keyed),
        "strategy" => (WEB, "", [json!({"type": "Recreate"}), json!({"rollingUpdate": {"maxSurge": 2}})]),
        "maxSurge" => (WEB, "strategy/rollingUpdate", numbers),
        "updateStrategy" => (DATABASE, "", [json!({"type": "OnDelete"}), json!({"rollingUpdate": {"partition": 1}})]),
        "podManagementPolicy" => (DATABASE, "", ["Parallel", "OrderedReady"].map(Value::from)),
        "minAvailable" | "maxUnavailable" => (BUDGET, "", numbers),
        "unhealthyPodEvictionPolicy" => (BUDGET, "", ["AlwaysAllow", "IfHealthyBudget"].map(Value::from)),
        "minReplicas" | "maxReplicas" => (SCALER, "", numbers),
        "scaleTargetRef" => (SCALER, "", ["web", "absent"].map(|name| json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name}))),
        // The names that operators have for these.
        _ => (OPERATED, "", numbers),
    }
}

fn set(object: &mut Value, route: &str, field: &str, value: Value) {
    let mut parent = &mut object["spec"];
    for step in route.split_terminator('/') {
        parent = match step.parse::<usize>() {
            Ok(index) => &mut parent[index],
            Err(_) => &mut parent[step],
        };
    }
    parent[field] = value;
}

fn diff(sandbox: &Sandbox, before: &[Value], after: &[Value]) -> String {
    sandbox.write("all.yaml", stream(before));
    sandbox.commit();
    sandbox.write("all.yaml", stream(after));
    sandbox.strew(&["diff", "HEAD"]).expect(0).stdout
}

#[test]
fn no_change_to_a_field_of_the_table_is_without_effect() {
    let sandbox = Sandbox::repository(&[]);
    for (seed, mut random) in cases(1) {
        for field in strew::PLACEMENT_FIELDS.iter().map(|field| field.name) {
            let (holder, route, [first, second]) = mutation(field);
            let mut sides = [estate(&mut random), Vec::new()];
            sides[1] = sides[0].clone();
            set(&mut sides[0][holder], route, field, first);
            // Otherwise one side has the usual value, or none.
            if field == "labels" || random.bool() {
                set(&mut sides[1][holder], route, field, second);
            }
            random.shuffle(&mut sides);
            let report = diff(&sandbox, &sides[0], &sides[1]);
            assert!(
                !report.starts_with(NO_EFFECT),
                "seed {seed}, `{field}`:\n{}",
                sandbox.git(&["diff"])
            );
        }
    }
}

#[test]
fn an_image_a_probe_a_variable_or_a_label_that_nothing_selects_has_none() {
    const CONTAINER: &str = "template/spec/containers/0";
    let sandbox = Sandbox::repository(&[]);
    for (seed, mut random) in cases(8) {
        let before = estate(&mut random);
        let mut after = before.clone();
        for (route, field, value) in [
            (CONTAINER, "image", json!("main:2")),
            (
                CONTAINER,
                "readinessProbe",
                json!({"tcpSocket": {"port": 80}}),
            ),
            (
                CONTAINER,
                "env",
                json!([{"name": "replicas", "value": "3"}]),
            ),
            ("template/metadata/labels", "version", json!("2")),
            ("template/metadata/annotations", "checksum", json!("abc")),
            ("template/spec", "tolerations", json!([])),
        ] {
            set(
                &mut after[pick(&mut random, &[WEB, DATABASE])],
                route,
                field,
                value,
            );
        }
        random.shuffle(&mut after);
        let report = diff(&sandbox, &before, &after);
        assert!(report.starts_with(NO_EFFECT), "seed {seed}:\n{report}");
    }
}
