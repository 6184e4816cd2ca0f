//! The bounds on nodes that have sizes, from git and from a snapshot, against brute force.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::scheduler::{Cluster, Node, State, Workload};
use crate::spread::{HOST, LOST, ZONE, brute_force, deployment, node, node_object, workloads};
use crate::support::{Sandbox, each, pick};
use crate::{cases, is_replay, stream};

fn sized(random: &mut Rng) -> (Vec<Node>, Vec<Workload>) {
    let mut nodes = Vec::from_iter((0..random.usize(3..6)).map(|index| node(random, index)));
    for node in &mut nodes {
        node.room = Some([random.usize(2..=8), random.usize(2..=8)]);
    }
    let mut workloads = workloads(random);
    for workload in &mut workloads {
        workload.size = [random.usize(0..=4), random.usize(1..=3)];
    }
    (nodes, workloads)
}

fn objects(nodes: &[Node], workloads: &[Workload]) -> Vec<Value> {
    let deployments = workloads.iter().enumerate();
    let deployments = deployments.map(|(at, workload)| deployment(0, at, workload));
    nodes.iter().map(node_object).chain(deployments).collect()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn the_bound_from_git_is_never_above_brute_force() {
    let (mut room_matters, mut is_tight) = (0, 0);
    for (seed, mut random) in cases(200) {
        let (nodes, workloads) = sized(&mut random);
        let input = stream(&objects(&nodes, &workloads));
        let arguments = ["spread", "-", "-l", "part=focus", "--format", "json"];
        let result = Sandbox::new().pipe(&arguments, &input).expect(0).json();
        let (said, real) = (&result["groups"][0], brute_force(&nodes, &workloads, ZONE));
        let context = format!("seed {seed}\n{input}\nstrew: {said}\nbrute force: {real}");
        assert!(
            number(&said["pending"]["max"]) >= number(&real["pending"]["max"]),
            "{context}"
        );
        assert!(
            number(&said["pending"]["min"]) <= number(&real["pending"]["min"]),
            "{context}"
        );
        for (ours, real) in each(&said["outages"]).zip(each(&real["outages"])) {
            assert!(
                number(&ours["survivors"]) <= number(&real["survivors"]),
                "{context}"
            );
            assert!(
                number(&ours["pending"]) >= number(&real["pending"]),
                "{context}"
            );
            assert!(
                number(&ours["recovered"]) + number(&real["pending"]) <= number(&said["pods"]),
                "{context}"
            );
        }
        let boundless = Vec::from_iter(
            nodes
                .iter()
                .cloned()
                .map(|node| Node { room: None, ..node }),
        );
        room_matters += usize::from(brute_force(&boundless, &workloads, ZONE) != real);
        let pending = |group: &Value| {
            Vec::from_iter(each(&group["outages"]).map(|outage| number(&outage["pending"])))
        };
        is_tight += usize::from(pending(said) == pending(&real));
    }
    assert!(
        is_replay() || (room_matters >= 50 && is_tight >= 100),
        "{room_matters} {is_tight}"
    );
}

/// The Pods of a ReplicaSet of this Deployment, on these nodes.
fn pods<'a>(deployment: &Value, nodes: impl Iterator<Item = Option<&'a str>>) -> Vec<Value> {
    let (template, name) = (
        &deployment["spec"]["template"],
        deployment["metadata"]["name"].as_str().unwrap(),
    );
    let each = nodes.enumerate().map(|(number, node)| {
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        pod["metadata"]["name"] = json!(format!("{name}-{number}"));
        pod["metadata"]["namespace"] = json!("n0");
        pod["metadata"]["labels"]["pod-template-hash"] = json!("h");
        pod["metadata"]["ownerReferences"] = json!([{"kind": "ReplicaSet", "name": format!("{name}-h")}]);
        pod["spec"]["nodeName"] = json!(node);
        pod
    });
    each.collect()
}

fn snapshot(nodes: &[Node], workloads: &[Workload], state: &State) -> Vec<Value> {
    let mut all = objects(nodes, workloads);
    for (at, workload) in workloads.iter().enumerate() {
        let placed = nodes.iter().zip(&state[at]);
        let placed = placed
            .flat_map(|(node, pods)| std::iter::repeat_n(Some(node.labels[HOST].as_str()), *pods));
        let places = placed
            .chain(std::iter::repeat(None))
            .take(workload.replicas);
        all.extend(pods(&deployment(0, at, workload), places));
    }
    all
}

/// So many Pods that take no room and are lost with the first node, that the drill does not search.
fn ballast() -> Vec<Value> {
    let workload = json!({"metadata": {"name": "ballast"}, "spec": {"template": {"metadata": {}, "spec": {}}}});
    pods(&workload, std::iter::repeat_n(Some("n0"), 50))
}

/// The least and the most Pods of each workload that run once the first node's zone is lost.
fn real_recovery(nodes: &[Node], workloads: &[Workload], state: &State) -> Vec<(u64, u64)> {
    let is_lost = |node: usize| nodes[node].labels.get(ZONE) == nodes[0].labels.get(ZONE);
    let (mut after, mut start) = (
        Cluster {
            nodes: nodes.into(),
            workloads,
        },
        state.clone(),
    );
    for node in (0..nodes.len()).filter(|node| is_lost(*node)) {
        after.nodes[node].taints.push(LOST);
        start.iter_mut().for_each(|pods| pods[node] = 0);
    }
    let ends = after.end_states([start].into());
    let each = (0..workloads.len()).map(|at| {
        let running = ends.iter().map(|end| end[at].iter().sum::<usize>() as u64);
        (running.clone().min().unwrap(), running.max().unwrap())
    });
    each.collect()
}

#[test]
fn the_drill_of_a_snapshot_brackets_brute_force_with_its_search_and_without() {
    let (mut exact, mut all) = ([0, 0], 0);
    for (seed, mut random) in cases(120) {
        let (nodes, mut workloads) = sized(&mut random);
        // Brute force takes evicted Pods to be gone, and puts none on a lost node.
        for workload in &mut workloads {
            workload.repels.take_if(|(key, _)| *key == "rack");
            workload.tolerates.retain(|key| *key != LOST);
        }
        let cluster = Cluster {
            nodes: nodes.clone(),
            workloads: &workloads,
        };
        let state = pick(
            &mut random,
            &cluster.end_states([vec![vec![0; nodes.len()]; workloads.len()]].into()),
        );
        let real = real_recovery(&nodes, &workloads, &state);
        all += workloads.len();
        for (exact, more) in exact.iter_mut().zip([Vec::new(), ballast()]) {
            let input = stream(&snapshot(&nodes, &workloads, &state));
            let arguments = [
                "spread",
                "-",
                "--lose",
                &nodes[0].labels[ZONE],
                "--format",
                "json",
            ];
            let result = Sandbox::new()
                .pipe(&arguments, input.clone() + &stream(&more))
                .expect(0)
                .json();
            for (at, (least, most)) in real.iter().enumerate() {
                let said = &result["drill"][format!("Deployment/n0/w{at}")];
                let is_within =
                    number(&said["recovered"]) <= *least && *most <= number(&said["atMost"]);
                assert!(
                    is_within,
                    "seed {seed}: w{at} gets {least} to {most}, not {said}\n{input}"
                );
                *exact += usize::from(said["exact"] == true);
            }
        }
    }
    assert!(
        is_replay() || (exact[0] * 4 >= all * 3 && exact[1] * 2 >= all),
        "{exact:?} of {all}"
    );
}
