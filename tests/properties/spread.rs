//! `strew spread` against brute force.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::scheduler::{Cluster, Constraint, Labels, Node, State, Workload};
use crate::support::{Sandbox, each, pick};
use crate::{cases, one_in, stream};

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const HOST: &str = "kubernetes.io/hostname";
const CORDON: &str = "node.kubernetes.io/unschedulable";
pub const LOST: &str = "node.kubernetes.io/unreachable";

fn label(key: &'static str, value: &str) -> Labels {
    Labels::from([(key, value.into())])
}

pub fn node(random: &mut Rng, index: usize) -> Node {
    let mut labels = label(HOST, &format!("n{index}"));
    labels.extend(
        (index == 0 || !one_in(random, 8)).then(|| (ZONE, pick(random, &["a", "b", "c"]).into())),
    );
    labels.extend((!one_in(random, 6)).then(|| ("rack", pick(random, &["r1", "r2"]).into())));
    labels.extend((!one_in(random, 3)).then(|| ("disk", "ssd".into())));
    Node {
        labels,
        taints: ["dedicated", CORDON]
            .into_iter()
            .filter(|_| one_in(random, 8))
            .collect(),
        room: None,
    }
}

fn selector(random: &mut Rng) -> Labels {
    pick(
        random,
        &[
            label("all", "yes"),
            label("all", "yes"),
            label("app", "x"),
            label("part", "focus"),
        ],
    )
}

fn constraint(random: &mut Rng, key: &'static str) -> Constraint {
    let hard = !one_in(random, 8);
    Constraint {
        key,
        max_skew: pick(random, &[1, 1, 1, 2]),
        min_domains: (hard && one_in(random, 5)).then(|| random.usize(2..5)),
        selector: selector(random),
        match_label_keys: Vec::from_iter(one_in(random, 4).then_some("revision")),
        honours_affinity: !one_in(random, 3),
        honours_taints: one_in(random, 3),
        hard,
    }
}

pub fn workloads(random: &mut Rng) -> Vec<Workload> {
    let (count, mut constraints) = (random.usize(1..4), Vec::new());
    let workload = |index: usize| {
        // Siblings often have the same rules, which is what the search's symmetry rests on.
        if index == 0 || random.bool() {
            let keys = pick::<&[_]>(
                random,
                &[
                    &[ZONE],
                    &[ZONE],
                    &[ZONE, HOST],
                    &[HOST],
                    &["rack", ZONE],
                    &[],
                ],
            );
            constraints = keys.iter().map(|key| constraint(random, key)).collect();
        }
        let labels = [
            ("all", "yes"),
            ("app", pick(random, &["x", "x", "y"])),
            ("revision", pick(random, &["1", "1", "2"])),
            (
                "part",
                if index == 0 || random.bool() {
                    "focus"
                } else {
                    "other"
                },
            ),
        ];
        Workload {
            replicas: random.usize(1..=[6, 3, 2][count - 1]),
            size: [0, 0],
            labels: labels.map(|(key, value)| (key, value.into())).into(),
            node_selector: if one_in(random, 5) {
                label("disk", "ssd")
            } else {
                Labels::new()
            },
            avoids: one_in(random, 6).then(|| (ZONE, "c".into())),
            tolerates: ["dedicated", CORDON, LOST]
                .into_iter()
                .filter(|_| one_in(random, 6))
                .collect(),
            constraints: constraints.clone(),
            repels: one_in(random, 4)
                .then(|| (pick(random, &[HOST, HOST, ZONE, "rack"]), selector(random))),
        }
    };
    (0..count).map(workload).collect()
}

fn amounts([cpus, gibibytes]: [usize; 2]) -> Value {
    json!({"cpu": cpus, "memory": format!("{gibibytes}Gi")})
}

pub fn node_object(node: &Node) -> Value {
    let taints = Vec::from_iter(
        node.taints
            .iter()
            .map(|key| json!({"key": key, "effect": "NoSchedule"})),
    );
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.labels[HOST], "labels": node.labels},
        "spec": {"taints": taints, "unschedulable": node.taints.contains(&CORDON)},
        "status": {"allocatable": node.room.map(amounts)}})
}

pub fn deployment(namespace: usize, index: usize, workload: &Workload) -> Value {
    let policy = |honours: bool| if honours { "Honor" } else { "Ignore" };
    let constraint = |it: &Constraint| {
        json!({"topologyKey": it.key, "maxSkew": it.max_skew, "minDomains": it.min_domains,
            "whenUnsatisfiable": if it.hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "labelSelector": {"matchLabels": it.selector}, "matchLabelKeys": it.match_label_keys,
            "nodeAffinityPolicy": policy(it.honours_affinity), "nodeTaintsPolicy": policy(it.honours_taints)})
    };
    let required = |terms: Value| json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
    let avoid = |(key, value): &(&str, String)| {
        required(
            json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]}]}]}),
        )
    };
    let repel = |(key, labels): &(&str, Labels)| {
        required(json!([{"topologyKey": key, "labelSelector": {"matchLabels": labels}}]))
    };
    let pod = json!({
        "containers": [{"name": "main", "image": "main", "resources": {"requests": amounts(workload.size)}}],
        "nodeSelector": workload.node_selector,
        "tolerations": Vec::from_iter(workload.tolerates.iter().map(|key| json!({"key": key, "operator": "Exists", "effect": "NoSchedule"}))),
        "topologySpreadConstraints": Vec::from_iter(workload.constraints.iter().map(constraint)),
        "affinity": {"nodeAffinity": workload.avoids.as_ref().map(avoid), "podAntiAffinity": workload.repels.as_ref().map(repel)},
    });
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": format!("w{index}"), "namespace": format!("n{namespace}")},
        "spec": {"replicas": workload.replicas, "selector": {"matchLabels": workload.labels},
            "template": {"metadata": {"labels": workload.labels}, "spec": pod}}})
}

pub fn brute_force(nodes: &[Node], workloads: &[Workload], key: &str) -> Value {
    let in_focus = || {
        workloads
            .iter()
            .enumerate()
            .filter(|(_, workload)| workload.labels["part"] == "focus")
    };
    let pods: usize = in_focus().map(|(_, workload)| workload.replicas).sum();
    let placed = |state: &State, on: &dyn Fn(&Node) -> bool| -> usize {
        in_focus()
            .flat_map(|(at, _)| state[at].iter().zip(nodes))
            .filter(|(_, node)| on(node))
            .map(|(pods, _)| pods)
            .sum()
    };
    let ends = Cluster {
        nodes: nodes.into(),
        workloads,
    }
    .end_states([vec![vec![0; nodes.len()]; workloads.len()]].into());
    let pending = || ends.iter().map(|end| pods - placed(end, &|_| true));
    let (mut most, mut outages) = (0, Vec::new());
    for domain in nodes
        .iter()
        .filter_map(|node| node.labels.get(key))
        .collect::<BTreeSet<_>>()
    {
        let lost = |node: &Node| node.labels.get(key) == Some(domain);
        let outside = |state: &State| placed(state, &|node| !lost(node));
        most = ends
            .iter()
            .map(|end| placed(end, &lost))
            .fold(most, usize::max);
        let mut after = Cluster {
            nodes: nodes.into(),
            workloads,
        };
        after
            .nodes
            .iter_mut()
            .filter(|node| lost(node))
            .for_each(|node| node.taints.push(LOST));
        let evict = |row: &Vec<usize>| {
            row.iter()
                .zip(nodes)
                .map(|(pods, node)| if lost(node) { 0 } else { *pods })
                .collect()
        };
        let replaced = after.end_states(
            ends.iter()
                .map(|end| end.iter().map(evict).collect())
                .collect(),
        );
        outages.push(
            json!({"domain": domain, "survivors": ends.iter().map(outside).min(),
            "pending": replaced.iter().map(|end| pods - outside(end)).max()}),
        );
    }
    json!({"exact": true, "pending": {"min": pending().min(), "max": pending().max()}, "mostInOneDomain": most, "outages": outages})
}

/// Without what controllers add to the scheduler's part.
fn placement_only(group: &Value) -> Value {
    let mut group = group.clone();
    for outage in group["outages"].as_array_mut().unwrap() {
        let outage = outage.as_object_mut().unwrap();
        outage.retain(|field, _| !matches!(field.as_str(), "recovered" | "reasons"));
    }
    group
}

#[test]
fn bounds_equal_brute_force_outages_included() {
    let (mut waiting, mut order_matters) = (0, 0);
    for (seed, mut random) in cases(80) {
        let nodes = Vec::from_iter((0..random.usize(2..7)).map(|index| node(&mut random, index)));
        // Namespaces do not meet, so one run answers for ten cases.
        let namespaces = Vec::from_iter((0..10).map(|_| workloads(&mut random)));
        let objects = |namespace: usize| {
            Vec::from_iter(
                namespaces[namespace]
                    .iter()
                    .enumerate()
                    .map(|(at, it)| deployment(namespace, at, it)),
            )
        };
        let node_objects = Vec::from_iter(nodes.iter().map(node_object));
        let input = stream(&node_objects) + &stream(&Vec::from_iter((0..10).flat_map(objects)));
        let key = pick(&mut random, &[ZONE, ZONE, ZONE, HOST]);
        let arguments = [
            "spread",
            "-",
            "--selector",
            "part=focus",
            "--key",
            key,
            "--format",
            "json",
        ];
        let result = Sandbox::new().pipe(&arguments, input).expect(0).json();
        assert_eq!(each(&result["groups"]).count(), 10);
        for (namespace, group) in each(&result["groups"]).map(placement_only).enumerate() {
            let expected = brute_force(&nodes, &namespaces[namespace], key);
            for (field, value) in expected.as_object().unwrap() {
                assert_eq!(
                    &group[field],
                    value,
                    "{field} on {key}, seed {seed}\n{}{}",
                    stream(&node_objects),
                    stream(&objects(namespace))
                );
            }
            waiting += usize::from(group["pending"]["max"] != 0);
            order_matters += usize::from(group["pending"]["max"] != group["pending"]["min"]);
        }
    }
    assert!(
        crate::is_replay() || (waiting > 100 && order_matters > 20),
        "the cases are too easy: {waiting}, {order_matters}"
    );
}

#[test]
fn a_hundred_pods_on_five_thousand_nodes_are_answered_exactly() {
    let node = |index: usize| {
        let labels = Labels::from([
            (HOST, format!("n{index}")),
            (ZONE, format!("z{}", index % 3)),
        ]);
        node_object(&Node {
            room: None,
            labels,
            taints: Vec::new(),
        })
    };
    let all = label("all", "yes");
    let constraint = |key| Constraint {
        key,
        max_skew: 1,
        min_domains: None,
        selector: all.clone(),
        match_label_keys: Vec::new(),
        honours_affinity: true,
        honours_taints: false,
        hard: true,
    };
    let workload = Workload {
        size: [0, 0],
        replicas: 100,
        labels: all.clone(),
        node_selector: Labels::new(),
        avoids: None,
        tolerates: Vec::new(),
        constraints: vec![constraint(ZONE), constraint(HOST)],
        repels: Some((HOST, all.clone())),
    };
    let input = stream(&Vec::from_iter(
        (0..5000).map(node).chain([deployment(0, 0, &workload)]),
    ));
    let result = Sandbox::new()
        .pipe(&["spread", "-", "--format", "json"], input)
        .expect(0)
        .json();
    let group = &result["groups"][0];
    assert_eq!(
        [&group["exact"], &group["mostInOneDomain"]],
        [&json!(true), &json!(34)]
    );
    assert_eq!(
        placement_only(group)["outages"][0],
        json!({"domain": "z0", "survivors": 66, "pending": 34})
    );
}
