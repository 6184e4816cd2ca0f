//! `fixtures/platform`, from its gates to the answers of its servers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::keys::{Keys, ZONE as EXAMPLE, commands};
use super::servers;
use crate::harness::{ControlPlane, Scheduler, ZONE, eventually, node, of_kind};
use crate::support::{Sandbox, each, parse, project, text};

fn repository() -> Sandbox {
    let sandbox = Sandbox::repository(&[]);
    sandbox.copy("fixtures/platform", ".");
    sandbox.commit();
    sandbox
}

/// Runs the render hook with the arguments that the repository gives it, and returns what it wrote.
fn render_hook(sandbox: &Sandbox) -> Vec<Value> {
    let config = &parse(&sandbox.read(".pre-commit-config.yaml"))[0];
    let given = each(&config["repos"][0]["hooks"][1]["args"]).map(text);
    let hook = Vec::from_iter(
        ["render", "--staged", "--exit-code"]
            .into_iter()
            .chain(given),
    );
    sandbox.strew(&hook).expect(1);
    sandbox.commit();
    sandbox.strew(&hook).expect(0);
    let mut names = sandbox.list("rendered/prod");
    names.retain(|name| name.ends_with(".yaml"));
    let files = names
        .iter()
        .map(|name| sandbox.read(&format!("rendered/prod/{name}")));
    files.flat_map(|file| parse(&file)).collect()
}

#[test]
fn the_example_passes_its_workflows_gates_and_they_stop_harm() {
    let sandbox = repository();
    let references = sandbox.strew(&["schema", "--format=kustomize"]).stdout;
    let kept = project("fixtures/platform/base/bindy-references.yaml");
    assert_eq!(std::fs::read_to_string(kept).unwrap(), references);
    let workflow = &parse(&sandbox.read(".github/workflows/strew.yml"))[0];
    let effects = text(&workflow["jobs"]["strew"]["steps"][1]["with"]["fail-on-diff"]);
    let check = ["check", "--fail-on=warning", "--fail-on-gaps"];
    let diff = ["diff", "HEAD", "--fail-on", effects];
    sandbox.strew(&check).expect(0);

    for (file, old, new, check_status, diff_status) in [
        ("base/shop.test.zone", "192.0.2.90", "192.0.2.91", 0, 0),
        ("base/shop.test.zone", "till ", "til  ", 0, 1),
        (
            "base/nameservers.yaml",
            "enabled: true",
            "enabled: false",
            0,
            1,
        ),
        (
            "overlays/prod/patches.yaml",
            "replicas: 3",
            "replicas: 2",
            0,
            1,
        ),
        (
            "overlays/prod/patches.yaml",
            "heads/main",
            "heads/spike",
            1,
            1,
        ),
    ] {
        sandbox.edit(file, old, new);
        sandbox.strew(&check).expect(check_status);
        sandbox.strew(&diff).expect(diff_status);
        sandbox.git(&["checkout", "--quiet", "."]);
    }
}

#[test]
fn the_examples_servers_are_spread_and_give_signed_answers() {
    let sandbox = repository();
    let mut objects = render_hook(&sandbox);

    let plane =
        ControlPlane::start().with("kube-controller-manager --controllers deployment,replicaset");
    let cluster = Scheduler::on(plane);
    cluster.namespace("dns", "restricted");
    for (name, cores) in [("a0", 96), ("a1", 96), ("b0", 2), ("c0", 2)] {
        let labels = json!({ZONE: name[..1]});
        cluster.create(&node(name, cores, &labels)).unwrap();
    }
    cluster.catch_up();
    for object in &objects {
        cluster.apply(object).unwrap();
    }
    let zones = eventually("three Pods are placed", || {
        let pods = cluster.list("/api/v1/namespaces/dns/pods");
        let nodes = pods
            .iter()
            .filter_map(|pod| pod["spec"]["nodeName"].as_str());
        let zones: Vec<_> = nodes.map(|node| node[..1].to_owned()).collect();
        (zones.len() == 3).then_some(zones)
    });
    assert_eq!(BTreeSet::from_iter(zones).len(), 3);
    assert_eq!(of_kind(&objects, "PodDisruptionBudget").count(), 1);

    let mut keys = Keys::make(str::to_owned);
    let for_shop = commands("Make the first keys").replace(EXAMPLE, "shop.test");
    keys.run(&for_shop.replace("$(mktemp -d)", "."));
    objects.push(keys.secret());
    for mut server in servers(&objects) {
        server.edit_options(
            "listen-on port 5353 { any; }",
            "listen-on port 5353 { 127.0.0.1; }",
        );
        server.edit_options(
            "listen-on-v6 port 5353 { any; }",
            "listen-on-v6 port 5353 { none; }",
        );
        server.serve();
        for (ds, zone, question, answer) in [
            (0, EXAMPLE, "www.example.test A", "192.0.2.80"),
            (0, EXAMPLE, "www.example.test HTTPS", "alpn=\"h2,h3\""),
            (1, "shop.test", "till.shop.test A", "192.0.2.90"),
        ] {
            let validated = server.delv(&keys.anchor(&[ds]), zone, question);
            validated.says("fully validated").says(answer);
        }
    }
}
