//! The real `flux` says what a Kustomization yields, and what `${...}` means.

use std::process::Command;

use serde_json::Value;

use super::{NEWER, sandbox};
use crate::support::deployed::deployment;
use crate::support::gitops::kustomization;
use crate::support::{Run, Sandbox, parse, programs, project, run};

/// The file of the Kustomization `apps`, in the cluster `prod`.
const APPS: &str = "prod/apps.yaml";

fn flux(sandbox: &Sandbox) -> Command {
    sandbox.command(programs::installed("flux").to_str().unwrap())
}

fn flux_build(sandbox: &Sandbox) -> Run {
    let spec = &parse(&sandbox.read(APPS))[0]["spec"];
    let mut command = flux(sandbox);
    command.args(["build", "kustomization", "apps", "--namespace=ops"]);
    command.args(["--dry-run", "--kustomization-file", APPS, "--path"]);
    run(command.arg(spec["path"].as_str().unwrap()), "")
}

fn envsubst(sandbox: &Sandbox, text: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = flux(sandbox);
    command.arg("envsubst").envs(variables.iter().copied());
    run(&mut command, text)
}

/// Asserts that strew gives `prod` each object that Flux builds for `apps`. A dry run reads no ConfigMap, so
/// `variables` are those that `substituteFrom` should lead to.
#[track_caller]
pub fn assert_built_as_by_flux(sandbox: &Sandbox, variables: &[(&str, &str)]) {
    let mut stream = flux_build(sandbox).expect(0).stdout;
    if !variables.is_empty() {
        stream = envsubst(sandbox, &stream, variables).expect(0).stdout;
    }
    let ours = sandbox.strew(&["build", "--target=prod"]).ran().stdout;
    let ours = Vec::from_iter(parse(&ours).into_iter().map(comparable));
    let mut theirs = parse(&stream);
    // Each hides the values of Secrets in its own way.
    theirs.retain(|object| !object.is_null() && object["kind"] != "Secret");
    assert!(!theirs.is_empty());
    for object in theirs.into_iter().map(comparable) {
        assert!(ours.contains(&object), "{object:#} is not in {ours:#?}");
    }
}

/// Without the labels that name the owner, which reach no Pod.
fn comparable(mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    let mut labels = metadata.remove("labels").unwrap_or_default();
    if let Some(labels) = labels.as_object_mut() {
        labels.retain(|key, _| !key.starts_with("kustomize.toolkit.fluxcd.io/name"));
    }
    if labels.as_object().is_some_and(|labels| !labels.is_empty()) {
        metadata.insert("labels".into(), labels);
    }
    object
}

fn cluster(more: &str) -> Sandbox {
    let sandbox = sandbox(NEWER);
    sandbox.bootstrap("prod");
    sandbox.write(APPS, kustomization("apps", "apps", more));
    sandbox.write("apps/web.yaml", deployment("web", "web"));
    sandbox
}

/// The unit tests hold strew to the same file.
#[test]
fn flux_gives_the_recorded_answer_for_each_form_of_substitution() {
    let sandbox = Sandbox::new();
    let recorded = std::fs::read_to_string(project("fixtures/upstream/envsubst.txt")).unwrap();
    for line in recorded.lines() {
        let (written, expected) = line.split_once('|').unwrap();
        let answer = envsubst(&sandbox, written, &[("zone", "eu-west-1a"), ("empty", "")]);
        match expected {
            "refused" => drop(answer.expect(1)),
            _ => assert_eq!(answer.expect(0).stdout.trim_end(), expected, "{written}"),
        }
    }
}

#[test]
fn a_bare_folder_is_listed_labelled_and_substituted_as_by_flux() {
    let sandbox = cluster(
        "commonMetadata: {labels: {team: red}}\nnameSuffix: -new\n\
         images: [{name: registry.example/main, newTag: '2'}]\n\
         postBuild: {substitute: {APP: web-eu, PODS: '5'}}",
    );
    let db = deployment("db", "${APP%-*}").replace("replicas: 3", "replicas: ${PODS}");
    sandbox.write("apps/deep/db.yml", db);
    sandbox.write("apps/own/kustomization.yaml", "resources: [cart.yaml]\n");
    let exempt = "metadata:\n  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}\n";
    let cart = deployment("cart", "${APP}").replacen("metadata:\n", exempt, 1);
    sandbox.write("apps/own/cart.yaml", cart);
    sandbox.write("apps/own/unlisted.yaml", "colour: blue\n");
    assert_built_as_by_flux(&sandbox, &[]);
}

#[test]
fn what_flux_cannot_build_is_not_judged_as_deployed() {
    let sandbox = cluster("postBuild: {substitute: {APP: web}}");
    sandbox.edit("apps/web.yaml", "main:1", "main:${field.name}");
    flux_build(&sandbox).expect(1).says("missing closing brace");
    let refusal = "Flux cannot parse `${field.name}` in Deployment/web";
    sandbox.strew(&["check"]).prints(refusal);

    sandbox.chart("apps/charts/db", "");
    sandbox.write("apps/kustomization.yaml", "helmCharts: [{name: db}]\n");
    flux_build(&sandbox).expect(1).says("--enable-helm");
    sandbox
        .strew(&["check"])
        .prints("Flux renders no `helmCharts`");
}

#[test]
fn a_file_is_stray_just_where_flux_refuses_it() {
    let sandbox = cluster("");
    for content in [
        "# a comment",
        "{}",
        "[]",
        "colour: blue",
        "- a",
        "hello",
        "kind: Thing",
        "kind: Thing\nmetadata: {name: a}",
        "apiVersion: v1\nmetadata: {name: a}",
        "apiVersion: v1\nkind: List\nitems: []",
        "apiVersion: v1\nkind: List\nitems: [{a: b}]",
    ] {
        sandbox.write("apps/other.yaml", content);
        let theirs = flux_build(&sandbox).stderr.contains("failed to decode");
        let ours = sandbox.findings(&[]) == ["build-stray-file apps/other.yaml:1"];
        assert_eq!(ours, theirs, "{content}");
    }
}
