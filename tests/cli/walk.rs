//! What a folder walk reads, and what it leaves alone.

use crate::objects::OPEN_POLICY;
use crate::support::Sandbox;

#[test]
fn a_monorepo_gives_no_error_and_no_warning() {
    let sandbox = Sandbox::new();
    sandbox.copy("fixtures/monorepo", ".");
    let run = sandbox
        .strew(&["check", "--format", "json"])
        .expect(1)
        // No kustomize runs in this suite, so the policy under an overlay is a gap.
        .remarks("a policy that was not judged cannot pass");
    assert_eq!(run.json()["findings"], serde_json::json!([]));
    assert!(
        run.json()["summary"]["files"].as_u64() > Some(15),
        "{}",
        run.stdout
    );

    // The quiet is not for want of reading.
    sandbox.edit(
        "apps/shop/base/deployment.yaml",
        "kubernetes.io/zone",
        "kubernetes.io/zones",
    );
    sandbox.edit("hub/overlays/prod/ttl.yaml", "max: 20m", "max: 2m");
    let expected = [
        "spread-misspelt-key apps/shop/base/deployment.yaml:16",
        "policy-ttl-max-below-floor hub/overlays/prod/ttl.yaml:7",
    ];
    assert_eq!(sandbox.findings(&[]), expected);
}

#[test]
fn a_file_that_does_not_parse_is_reported_if_it_is_named_or_mentions_our_kinds() {
    let sandbox = Sandbox::with(&[
        ("other.yaml", "a: [\n"),
        ("ours.yaml", &OPEN_POLICY.replace("dev}}", "dev}")),
    ]);
    assert_eq!(sandbox.findings(&[]), ["yaml-syntax ours.yaml:7"]);
    assert_eq!(
        sandbox.findings(&["other.yaml"]),
        ["yaml-syntax other.yaml:1"]
    );
    sandbox
        .strew(&["check", "absent.yaml"])
        .expect(2)
        .remarks("absent.yaml");
}

#[test]
fn one_broken_document_hides_no_other() {
    let sandbox = Sandbox::with(&[("both.yaml", &format!("a: [\n---\n{OPEN_POLICY}"))]);
    assert_eq!(
        sandbox.findings(&[]),
        ["yaml-syntax both.yaml:1", "policy-issuer-only both.yaml:8"]
    );
}

#[test]
fn a_file_named_twice_is_read_once() {
    let sandbox = Sandbox::with(&[("a/policy.yaml", OPEN_POLICY)]);
    assert_eq!(sandbox.findings(&[".", "a", "a/../a/policy.yaml"]).len(), 1);
}

#[test]
fn a_simulated_node_is_not_taken_for_the_whole_cluster() {
    let pod =
        "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {nodeSelector: {disk: fast}}";
    let node = "apiVersion: v1\nkind: Node\nstatus: {}\nmetadata: {name: one}";
    let sandbox = Sandbox::with(&[("pod.yaml", pod), ("node.yaml", node)]);
    assert_eq!(sandbox.findings(&[]), ["node-none-fits pod.yaml:4"]);
    sandbox.edit(
        "node.yaml",
        "name: one",
        "name: one, annotations: {kwok.x-k8s.io/node: fake}",
    );
    assert_eq!(sandbox.findings(&[]), [""; 0]);
}
