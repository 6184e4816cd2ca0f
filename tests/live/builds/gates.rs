//! The gates, on what only kustomize or Helm shows.

use super::{NEWER, sandbox};
use crate::support::deployed::deployment;
use crate::support::gitops::{helm_release, source};
use crate::support::{Sandbox, run};

const SINCE: &[&str] = &["check", "--since", "HEAD"];
const WEAKER: &[&str] = &["diff", "HEAD", "--fail-on", "weaker"];
const ACCESS: &[&str] = &["diff", "HEAD", "--fail-on", "access"];

fn chart() -> Sandbox {
    let sandbox = sandbox(NEWER);
    sandbox.chart("web", "");
    sandbox.commit();
    sandbox
}

#[test]
fn turning_builds_off_hides_no_fault_of_the_same_change() {
    let sandbox = chart();
    sandbox.write("strew.yaml", "build: {enabled: false}\n");
    sandbox.strew(SINCE).expect(0).remarks("`build.enabled`");
    sandbox.strew(WEAKER).expect(0);
    sandbox.write("web/values.yaml", "selected: wrong\n");
    sandbox.strew(SINCE).expect(1).prints("web/values.yaml");
    sandbox.strew(WEAKER).expect(1);
}

#[test]
fn another_remote_base_is_a_gap_but_a_remote_component_takes_the_overlay_out_of_sight() {
    const OVERLAY: &str = "prod/kustomization.yaml";
    let sandbox = sandbox(NEWER);
    sandbox.write("prod/web.yaml", deployment("web", "web"));
    sandbox.write(OVERLAY, "namePrefix: eu-\nresources: [web.yaml]\n");
    sandbox.commit();
    let remote = "https://git.example/cache.git?ref=v1";
    let with_base = format!("namePrefix: eu-\nresources: [web.yaml, '{remote}']\n");
    sandbox.write(
        OVERLAY,
        format!("namePrefix: eu-\nresources: [web.yaml]\ncomponents: ['{remote}']\n"),
    );
    sandbox.strew(SINCE).expect(1);
    sandbox.strew(WEAKER).expect(1);
    sandbox.write(OVERLAY, &with_base);
    sandbox.strew(SINCE).expect(0);
    sandbox.strew(WEAKER).expect(0).prints("Not computed");
    sandbox.commit();

    sandbox.edit("prod/web.yaml", "main:1", "main:2");
    sandbox.strew(WEAKER).expect(0).prints("No effect");
    sandbox.write(OVERLAY, with_base.replace("v1", "v2"));
    sandbox.strew(WEAKER).expect(1);
    sandbox.write(OVERLAY, format!("{with_base}commonLabels: {{team: a}}\n"));
    sandbox.strew(WEAKER).expect(1).prints("Not computed");
}

#[test]
fn placement_that_rests_on_lookup_is_a_gap_and_other_uses_of_it_are_none() {
    const FOUND: &str = r#"{{ if lookup "v1" "Namespace" "" "shop" }}"#;
    let sandbox = chart();
    sandbox.edit(
        "web/templates/all.yaml",
        "main:1",
        &format!("main:{FOUND}2{{{{ else }}}}1{{{{ end }}}}"),
    );
    sandbox.strew(&["check", "--fail-on-gaps"]).expect(0);
    let rule = format!("{FOUND}ScheduleAnyway{{{{ else }}}}DoNotSchedule{{{{ end }}}}");
    sandbox.edit("web/templates/all.yaml", "DoNotSchedule", &rule);
    sandbox.strew(SINCE).expect(1).remarks("`lookup`");
    sandbox.strew(WEAKER).expect(1);
}

#[test]
fn lookup_is_seen_in_a_packed_dependency_too() {
    let sandbox = chart();
    sandbox.chart("packed", "");
    let rule = r#"{{ if lookup "v1" "Namespace" "" "shop" }}ScheduleAnyway{{ else }}DoNotSchedule{{ end }}"#;
    sandbox.edit("packed/templates/all.yaml", "DoNotSchedule", rule);
    let mut package = sandbox.command("helm");
    package
        .args(["package", "packed", "-d", "web/charts"])
        .env("HOME", sandbox.outside("home"));
    run(&mut package, "").expect(0);
    std::fs::remove_dir_all(sandbox.path("packed")).unwrap();
    let checked = sandbox.strew(&["check", "--fail-on-gaps"]);
    checked.expect(1).prints("`lookup`");
}

#[test]
fn a_new_version_is_seen_only_if_its_stand_in_moves_with_it() {
    let sandbox = chart();
    let pinned = "chart: {spec: {chart: web, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}";
    let repository = source("HelmRepository", "charts", "url: https://charts.example");
    sandbox.write("release.yaml", repository + &helm_release("web", pinned));
    sandbox.write(
        "strew.yaml",
        "build: {sources: {'https://charts.example/web': web}}\n",
    );
    sandbox.commit();
    sandbox.edit("release.yaml", "1.0.0", "2.0.0");
    sandbox.strew(WEAKER).expect(1).prints("stand-in");
    sandbox.edit("web/Chart.yaml", "1.0.0", "2.0.0");
    sandbox.strew(WEAKER).expect(0).prints("No effect");
}

#[test]
fn policies_of_a_chart_meet_plain_cells_in_whatever_namespace_it_is_installed() {
    let sandbox = sandbox(NEWER);
    sandbox.copy("fixtures/example/policies", ".");
    let policies = sandbox.read("policies.yaml");
    std::fs::remove_file(sandbox.path("policies.yaml")).unwrap();
    std::fs::remove_file(sandbox.path("tests.yaml")).unwrap();
    let template = policies
        .replace("cellcast-system", "{{ .Release.Namespace }}")
        .replace("env: dev", "env: {{ .Values.preview }}");
    sandbox.write(
        "access/Chart.yaml",
        "apiVersion: v2\nname: access\nversion: 1.0.0\n",
    );
    sandbox.write("access/templates/policies.yaml", template);
    sandbox.write("access/values.yaml", "preview: dev\n");
    sandbox.write("access/values-eu.yaml", "preview: dev\n");
    sandbox.write("strew.yaml", "hub: {namespace: cellcast-system}\n");
    sandbox.commit();
    sandbox.strew(&["check", "--fail-on=warning"]).expect(0);
    sandbox.write("access/values-eu.yaml", "preview: prod\n");
    sandbox.strew(ACCESS).expect(1).prints("gains north, south");
}
