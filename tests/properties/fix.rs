//! `check --fix` does what `check` offers, and leaves nothing worse.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Sandbox, each, parse, pick, text};
use crate::{cases, one_in};

const ZONE: &str = "topology.kubernetes.io/zone";
const OLD_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";

fn node(random: &mut Rng, number: usize) -> Value {
    let mut labels = json!({"name": format!("n{number}")});
    for key in pick(
        random,
        &[
            &[ZONE][..],
            &[ZONE, OLD_ZONE],
            &[ZONE, OLD_ZONE],
            &[OLD_ZONE],
        ],
    ) {
        labels[*key] = json!(["a", "b", "c"][number % 3]);
    }
    let taints = if one_in(random, 4) {
        json!([{"key": "gpu", "effect": "NoSchedule"}])
    } else {
        json!([])
    };
    json!({"apiVersion": "v1", "kind": "Node", "status": {}, "metadata": {"name": labels["name"], "labels": labels}, "spec": {"taints": taints}})
}

fn workload(random: &mut Rng, number: usize) -> Value {
    let name = format!("app{number}");
    let own = json!({"matchLabels": {"app": name}});
    let mut constraint = json!({
        "maxSkew": 1,
        "topologyKey": pick(random, &[ZONE, ZONE, OLD_ZONE, "topology.kubernetes.io/zones"]),
        "whenUnsatisfiable": pick(random, &["DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]),
    });
    let wrong = json!({"matchLabels": {"app": format!("old-{name}")}});
    if let Some(selector) = pick(random, &[None, Some(&own), Some(&wrong)]) {
        constraint["labelSelector"] = selector.clone();
    }
    let mut pod = json!({"containers": [{"name": "main", "image": "main"}], "topologySpreadConstraints": [constraint]});
    if one_in(random, 3) {
        pod["nodeSelector"] = json!({OLD_ZONE: "a"});
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"replicas": random.u8(2..6), "selector": own, "template": {"metadata": {"labels": {"app": name}}, "spec": pod}},
    })
}

/// As documents or as a list, in block style, with any line end.
fn file(random: &mut Rng, objects: Vec<Value>) -> String {
    let block = |object: &Value| format!("---\n{}", serde_yaml::to_string(object).unwrap());
    let text = if random.bool() {
        objects.iter().map(block).collect()
    } else {
        block(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))
    };
    text.replace('\n', pick(random, &["\n", "\r\n"]))
}

/// What a user would be sorry to see grow: each object's findings by rule, and its most Pending Pods.
fn troubles(sandbox: &Sandbox, findings: &Value) -> BTreeMap<String, u64> {
    let mut troubles = BTreeMap::new();
    for finding in each(findings) {
        let kind = format!(
            "{} {} {}",
            finding["severity"], finding["rule"], finding["object"]["name"]
        );
        *troubles.entry(kind).or_default() += 1;
    }
    for group in each(&sandbox.json(&["spread", "--key", "name"])["groups"]) {
        troubles.insert(
            format!("Pending {}", group["workloads"]),
            group["pending"]["max"].as_u64().unwrap(),
        );
    }
    troubles
}

#[test]
fn just_the_offered_fixes_are_made_and_nothing_is_worse() {
    let (mut made, mut harmful) = (0, 0);
    for (seed, mut random) in cases(25) {
        let nodes = Vec::from_iter((0..random.usize(3..6)).map(|number| node(&mut random, number)));
        let workloads = Vec::from_iter((0..4).map(|number| workload(&mut random, number)));
        let sandbox = Sandbox::with(&[
            ("nodes.yaml", &file(&mut random, nodes)),
            ("apps.yaml", &file(&mut random, workloads)),
        ]);
        let case = format!(
            "seed {seed}\n{}{}",
            sandbox.read("nodes.yaml"),
            sandbox.read("apps.yaml")
        );
        let (found, documents) = (
            sandbox.json(&["check"]),
            parse(&sandbox.read("apps.yaml")).len(),
        );
        let before = troubles(&sandbox, &found["findings"]);
        let offered =
            Vec::from_iter(each(&found["findings"]).filter(|finding| finding["fixable"] == true));

        let fixing = sandbox.strew(&["check", "--fix", "--format", "json"]);
        assert!(
            fixing
                .stderr
                .starts_with(&format!("fixed {} finding", offered.len())),
            "{}{case}",
            fixing.stderr
        );
        let left = &fixing.json()["findings"];
        let place = |finding: &Value| {
            ["rule", "path"]
                .map(|key| text(&finding[key]).to_owned())
                .join(text(&finding["object"]["name"]))
        };
        for finding in &offered {
            assert!(
                each(left).all(|other| place(other) != place(finding)),
                "{finding}\n{case}"
            );
        }
        for (trouble, count) in troubles(&sandbox, left) {
            assert!(
                count <= before.get(&trouble).copied().unwrap_or(0),
                "{trouble}\n{case}"
            );
        }
        assert_eq!(parse(&sandbox.read("apps.yaml")).len(), documents, "{case}");
        made += offered.len();
        harmful += usize::from(fixing.stderr.contains("would leave Pods Pending"));
    }
    assert!(
        made >= 25 && harmful >= 5,
        "the cases are too easy: {made} made, {harmful} with harm"
    );
}
