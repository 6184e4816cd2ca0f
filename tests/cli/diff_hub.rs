//! `strew diff` on a cellcast hub, and `--fail-on`.

use serde_json::{Value, json};

use crate::objects::{example, workload};
use crate::support::{Sandbox, each, text};

const CELLS: &str = "policies/cells.yaml";
const POLICIES: &str = "policies/policies.yaml";
const GATES: [&str; 5] = ["access", "restarts", "weaker", "refused", "not-computed"];

fn edited(file: &str, old: &str, new: &str) -> Sandbox {
    let sandbox = example();
    sandbox.edit(file, old, new);
    sandbox
}

fn diff(sandbox: &Sandbox) -> Value {
    sandbox.json(&["diff", "HEAD"])
}

/// The text of the line that a cause names.
fn line_of(sandbox: &Sandbox, cause: &Value) -> String {
    let file = sandbox.read(text(&cause["file"]));
    let index = cause["line"].as_u64().unwrap() as usize - 1;
    file.lines().nth(index).unwrap().trim().into()
}

fn tripped(sandbox: &Sandbox) -> Vec<&'static str> {
    sandbox.strew(&["diff", "HEAD"]).expect(0);
    let trips = |gate: &&str| {
        let status = sandbox.strew(&["diff", "HEAD", "--fail-on", gate]).status;
        assert!(matches!(status, 0 | 1));
        status == 1
    };
    GATES.into_iter().filter(trips).collect()
}

#[test]
fn whatever_changes_what_a_credential_is_for_is_named_at_its_line() {
    for (old, new, line, words) in [
        (
            "endpoint: https://north",
            "endpoint: https://south",
            "endpoint: https://south.example",
            "that of the cell south",
        ),
        (
            "  provider: generic",
            "  caBundle: AAAA\n  provider: generic",
            "caBundle: AAAA",
            "authority",
        ),
        (
            "Ref:\n    name: north\n",
            "Ref:\n    name: south\n",
            "name: south",
            "south-kubeconfig",
        ),
        (
            "Name: deployer",
            "Name: admin",
            "serviceAccountName: admin",
            "was deployer and is admin",
        ),
        (
            "namespace: apps",
            "namespace: kube-system",
            "namespace: kube-system",
            "was apps and is kube-system",
        ),
        (
            "namespace: apps",
            "namespace: apps\n    audiences: [vault]",
            "audiences: [vault]",
            "is vault",
        ),
        (
            "north-kubeconfig",
            "root-kubeconfig",
            "name: root-kubeconfig",
            "Secret root-kubeconfig",
        ),
    ] {
        let sandbox = edited(CELLS, old, new);
        let result = diff(&sandbox);
        assert_eq!(each(&result["credentials"]).count(), 1, "{new}");
        let (change, cause) = (
            &result["credentials"][0],
            &result["credentials"][0]["causes"][0],
        );
        assert_eq!(
            [&change["cell"], &change["policies"][0]],
            ["north", "shop-prod"]
        );
        assert_eq!(line_of(&sandbox, cause), line);
        assert!(text(&cause["what"]).contains(words), "{cause}");
        sandbox
            .strew(&["diff", "HEAD", "--fail-on=access"])
            .expect(1);
    }
}

#[test]
fn a_renamed_trust_config_and_a_default_written_out_change_nothing() {
    let sandbox = edited(CELLS, "Ref:\n    name: north\n", "Ref:\n    name: other\n");
    sandbox.edit(
        CELLS,
        "TrustConfig\nmetadata:\n  name: north",
        "TrustConfig\nmetadata:\n  name: other",
    );
    sandbox.edit(
        CELLS,
        "north-kubeconfig",
        "north-kubeconfig\n      key: kubeconfig",
    );
    assert_eq!(
        sandbox.strew(&["diff", "HEAD"]).stdout,
        "No effect on placement.\n"
    );
}

#[test]
fn a_changed_reporter_is_named() {
    let sandbox = edited(CELLS, "oidc.north", "oidc.elsewhere");
    let change = diff(&sandbox)["reporters"][0].take();
    assert_eq!(change["after"]["issuer"], "https://oidc.elsewhere.example");
    assert_eq!(
        line_of(&sandbox, &change["cause"]),
        "issuer: https://oidc.elsewhere.example"
    );
    assert_eq!(tripped(&sandbox), ["access"]);
}

#[test]
fn a_policy_that_loses_its_memory_places_its_workloads_afresh() {
    for (old, new, line, afresh) in [
        (
            "name: shop-prod",
            "name: shop-live",
            "name: shop-live",
            true,
        ),
        (
            "  tokenTTL",
            "  stickiness: {mode: None}\n  tokenTTL",
            "stickiness: {mode: None}",
            true,
        ),
        (
            "  tokenTTL",
            "  strategy: RoundRobin\n  tokenTTL",
            "strategy: RoundRobin",
            false,
        ),
    ] {
        let sandbox = edited(POLICIES, old, new);
        let result = diff(&sandbox);
        assert_eq!(each(&result["choices"]).count(), 1, "{new}");
        let change = &result["choices"][0];
        assert_eq!(
            [&change["policy"], &change["afresh"]],
            [&json!("shop-prod"), &json!(afresh)]
        );
        assert_eq!(line_of(&sandbox, &change["cause"]), line);
        assert_eq!(result["access"], json!([]));
    }
}

#[test]
fn policies_meet_their_cells_when_each_has_its_own_kustomization() {
    let sandbox = example();
    for name in ["cells", "policies"] {
        let file = format!("policies/{name}.yaml");
        sandbox.write(&format!("hub/{name}/all.yaml"), sandbox.read(&file));
        sandbox.write(
            &format!("hub/{name}/kustomization.yaml"),
            "resources: [all.yaml]\n",
        );
        sandbox.git(&["rm", "--quiet", &file]);
    }
    sandbox.commit();
    sandbox.edit("hub/cells/all.yaml", "env: dev", "env: prod");
    let gain = diff(&sandbox)["access"][0].take();
    assert_eq!([&gain["change"], &gain["cell"]], ["gained", "lab"]);
}

#[test]
fn a_change_to_half_of_a_hub_is_not_called_harmless() {
    let sandbox = edited(CELLS, "env: dev", "env: prod");
    let run = sandbox.strew(&["diff", "HEAD", "--fail-on=access", "--", CELLS]);
    run.expect(1)
        .prints("cells changed, but the input has no policy");
}

#[test]
fn each_gate_fails_on_its_own_kind_of_effect() {
    let none: &[&str] = &[];
    for (file, old, new, gates) in [
        (CELLS, "kind: Cluster", "kind: Cluster # a remark", none),
        (
            CELLS,
            "  provider: generic",
            "  provider: generic\n  state: DRAINING",
            none,
        ),
        (POLICIES, "max: 30m", "max: 20m", none),
        (POLICIES, "max: 30m", "max: 40m", &["access"]),
        (CELLS, "env: dev", "env: prod", &["access"]),
        (CELLS, "env: dev", "env: [dev", &GATES),
        (
            "dns/edge.yaml",
            "spec:\n",
            "spec:\n  version: '9.20'\n",
            &["restarts"],
        ),
        (
            "dns/edge.yaml",
            "replicas: 3",
            "replicas: 1",
            &["restarts", "weaker"],
        ),
        ("dns/edge.yaml", "replicas: 3", "replicas: [3", &GATES),
    ] {
        assert_eq!(tripped(&edited(file, old, new)), gates, "{new}");
    }
}

#[test]
fn a_daemon_sets_selector_is_immutable() {
    let agents = |app: &str| {
        let spec = json!({"selector": {"matchLabels": {"app": app}}, "template": {"metadata": {"labels": {"app": app}}}});
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": spec}).to_string()
    };
    let sandbox = Sandbox::repository(&[("agent.json", &agents("old"))]);
    sandbox.write("agent.json", agents("new"));
    assert_eq!(tripped(&sandbox), ["refused"]);
    let run = sandbox.strew(&["diff", "HEAD", "--fail-on=weaker,refused"]);
    run.expect(1).remarks("the change fails on `refused`");
}

#[test]
fn workloads_of_several_pods_are_listed_when_they_come_or_go() {
    let deployment = |name: &str, replicas| {
        workload(name, replicas, json!({"app": name}), json!({"app": name})).to_string()
    };
    let sandbox = Sandbox::repository(&[("old.json", &deployment("old", 2))]);
    sandbox.git(&["rm", "--quiet", "old.json"]);
    sandbox.write("new.json", deployment("new", 3));
    sandbox.write("lone.json", deployment("lone", 1));
    let result = diff(&sandbox);
    let summary = |it: &Value| {
        json!([
            it["change"],
            it["workloads"],
            it["guarantee"]["survivors"],
            it["cause"]["file"]
        ])
    };
    assert_eq!(
        Vec::from_iter(each(&result["workloads"]).map(summary)),
        [
            json!(["added", ["Deployment/new"], 2, "new.json"]),
            json!(["removed", ["Deployment/old"], 1, "old.json"]),
        ]
    );

    sandbox.write("old.json", deployment("old", 2) + "[");
    assert_eq!(
        each(&diff(&sandbox)["workloads"])
            .filter(|it| it["change"] == "removed")
            .count(),
        0
    );
}

#[test]
fn markdown_holds_no_workflow_command_in_a_job() {
    let annotated = "  primary:\n    service: {annotations: {note: '##[error]boom'}}\n";
    let sandbox = edited("dns/edge.yaml", "  primary:\n", annotated);
    let mut command = sandbox.command(crate::support::STREW);
    command
        .env("GITHUB_ACTIONS", "true")
        .args(["diff", "HEAD", "--format=markdown"]);
    let page = crate::support::run(&mut command, "").expect(0).stdout;
    assert!(page.contains("boom") && !page.contains("##["), "{page}");
}
