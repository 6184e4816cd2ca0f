//! The real `flux` says what a Kustomization yields, and what `${...}` means.

mod judge;
#[path = "../../cli/flux.rs"]
mod without_programs;

use std::process::Command;

pub use judge::judge_if_changed;
use judge::{Verdict, judge};

use super::{NEWER, sandbox};
use crate::support::deployed::deployment;
use crate::support::gitops::{kustomization, object};
use crate::support::{Run, Sandbox, parse, programs, project, run};

/// The file of the Kustomization `apps`, in the cluster `prod`.
const APPS: &str = "prod/apps.yaml";

/// One in which strew finds no program but git, as in the suite that these tests come from.
fn flux_repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::repository(files);
    sandbox.install("git", &programs::installed("git"));
    sandbox.refereed_by(judge_if_changed)
}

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
    assert_eq!(verdict_on_apps(&sandbox), Verdict::SameObjects);
}

fn verdict_on_apps(sandbox: &Sandbox) -> Verdict {
    let mut verdicts = judge(sandbox).into_iter();
    verdicts
        .find(|(name, _)| name.ends_with("/apps"))
        .unwrap()
        .1
}

#[test]
fn a_bare_yes_is_a_string_as_for_kustomize() {
    let sandbox = cluster("");
    sandbox.edit(
        "apps/web.yaml",
        "  name: web\n",
        "  name: web\n  labels: {watched: yes}\n",
    );
    assert_eq!(verdict_on_apps(&sandbox), Verdict::SameObjects);
}

#[test]
fn the_referee_says_why_it_cannot_judge() {
    let sandbox = cluster("postBuild: {substituteFrom: [{kind: Secret, name: absent}]}");
    assert_eq!(verdict_on_apps(&sandbox), Verdict::NeedsCluster);
    sandbox.write(APPS, kustomization("apps", "absent", ""));
    assert_eq!(verdict_on_apps(&sandbox), Verdict::BothRefuse);
    sandbox.edit(APPS, "GitRepository", "Bucket");
    assert_eq!(verdict_on_apps(&sandbox), Verdict::NeedsSourceController);
    let set = object(
        "fluxcd.controlplane.io/v1",
        "ResourceSet",
        "apps",
        "resources: []",
    );
    sandbox.write(APPS, set);
    assert_eq!(verdict_on_apps(&sandbox), Verdict::NeedsOperator);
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
