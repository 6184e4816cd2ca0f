//! What strew builds of a helmfile, refereed by the real program on `fixtures/helmfile`, and where its findings point.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::deployed::deployment;
use crate::support::{Run, Sandbox, each, parse, run, text};

/// A repository with the charts, and with the state's files in `state`.
fn repository(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::repository(&[("README.md", "")]);
    sandbox.copy("fixtures/helmfile/charts", "charts");
    sandbox.copy(&format!("fixtures/helmfile/{fixture}"), "state");
    sandbox
}

fn helmfile(sandbox: &Sandbox, environment: &str) -> Run {
    let mut command = sandbox.command("helmfile");
    command.args(["--environment", environment, "template", "--skip-deps"]);
    for folder in ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
        command.env(folder, sandbox.outside("home"));
    }
    run(command.current_dir(sandbox.path("state")), "")
}

fn config_maps(run: Run) -> BTreeSet<String> {
    let mut objects = BTreeSet::new();
    for mut object in parse(&run.expect(0).stdout) {
        object.sort_all_objects();
        objects.insert(json!([object["metadata"], object["data"]]).to_string());
    }
    objects
}

/// `environments` has the name of each, and how many objects it gets.
fn assert_agrees(fixture: &str, environments: &[(&str, usize)]) {
    let sandbox = repository(fixture);
    let listed = sandbox.json(&["targets", "state"]);
    let targets = Vec::from_iter(each(&listed["targets"]).map(|target| text(&target["name"])));
    assert_eq!(targets.len(), environments.len(), "{targets:?}");
    for (target, &(environment, count)) in targets.into_iter().zip(environments) {
        assert_eq!(
            target.split_once('@').map_or("default", |(_, name)| name),
            environment
        );
        let ours = config_maps(sandbox.strew(&["build", "--target", target, "state"]));
        assert_eq!(
            ours,
            config_maps(helmfile(&sandbox, environment)),
            "{target}"
        );
        assert_eq!(ours.len(), count, "{target}");
    }
    assert_eq!(sandbox.gap_reasons(), [""; 0]);
}

#[test]
fn parts_bases_and_values_make_each_environment() {
    assert_agrees("environments", &[("hidden", 1), ("lab", 1), ("prod", 1)]);
}

#[test]
fn releases_inherit_are_switched_and_set_values() {
    assert_agrees("releases", &[("default", 4)]);
}

#[test]
fn templates_have_helmfiles_own_functions() {
    assert_agrees("functions", &[("default", 1)]);
}

#[test]
fn a_nested_state_gets_only_what_its_entry_passes() {
    assert_agrees("nested", &[("lab", 1), ("prod", 2)]);
}

#[test]
fn each_file_of_a_folder_is_a_state() {
    assert_agrees("folder", &[("office", 2), ("prod", 3)]);
}

#[test]
fn folders_patches_and_dependencies_are_built() {
    assert_agrees("edits", &[("default", 6)]);
}

#[test]
fn a_nested_folder_holds_states_and_an_environment_takes_only_the_first_document() {
    let sandbox = repository("functions");
    sandbox.write(
        "state/helmfile.yaml",
        "helmfiles: [{path: inner, values: [two.yaml]}]\n",
    );
    sandbox.write("state/two.yaml", "first: 1\n---\nsecond: 2\n");
    let inner = "releases: [{name: a, chart: ../../charts/echo, values: [{{ toJson .Values }}]}]\n";
    sandbox.write("state/inner/a.yaml.gotmpl", inner);
    let ours = config_maps(sandbox.strew(&["build", "--target", "state/helmfile", "state"]));
    assert_eq!(ours.len(), 1);
    assert_eq!(ours, config_maps(helmfile(&sandbox, "default")));
}

#[test]
fn what_helmfile_refuses_is_a_gap() {
    let release = |more: &str| format!("releases:\n- {{name: a, chart: ../charts/echo, {more}}}\n");
    for state in [
        release("values: [absent.yaml]"),
        release("values: ['env/prod/*.yaml']"),
        release("value: []"),
        release("condition: absent.enabled"),
        release("needs: [absent]"),
        release("inherit: [{template: absent}]"),
        release("namespace: '{{ .Values.absent | default `shop` }}'"),
        release("namespace: '{{ get .Values `absent` }}'"),
        release(
            "strategicMergePatches: [{apiVersion: v1, kind: ConfigMap, metadata: {name: absent}}]",
        ),
        format!("bases: [helmfile.yaml.gotmpl]\n---\n{}", release("")),
        format!("helmfiles: [absent/*.yaml]\n{}", release("")),
        format!(
            "environments: {{default: {{value: []}}}}\n---\n{}",
            release("")
        ),
        release("") + "- {name: a, chart: ../charts/part}\n",
    ] {
        let sandbox = repository("environments");
        sandbox.write("state/helmfile.yaml.gotmpl", &state);
        assert_ne!(helmfile(&sandbox, "default").status, 0, "{state}");
        assert_eq!(sandbox.gap_reasons(), ["build-failed"], "{state}");
    }
}

#[test]
fn a_finding_points_at_the_line_that_wrote_the_value() {
    let state = |values: &str, more: &str| {
        format!(
            "environments:\n  prod:\n    values: [env.yaml]\n---\nreleases:\n  - name: web\n    chart: ./web\n    values: {values}\n{more}"
        )
    };
    let patch = "    jsonPatches:\n      - target: {kind: Deployment}\n        patch:\n          - op: replace\n            \
                 path: /spec/template/spec/topologySpreadConstraints/0/labelSelector/matchLabels/app\n            value: wbe\n";
    for (state, values, place) in [
        (state("[{selected: wbe}]", ""), "", "helmfile.yaml.gotmpl:8"),
        (
            state(
                "[]",
                "    set:\n      - name: selected\n        value: wbe\n",
            ),
            "",
            "helmfile.yaml.gotmpl:11",
        ),
        (state("[]", patch), "", "helmfile.yaml.gotmpl:14"),
        (state("[{{ toJson .Values.web }}]", ""), "", "env.yaml:2"),
        (
            state("[a.yaml.gotmpl]", ""),
            "{{ if true }}\nselected: wbe\n{{ end }}",
            "a.yaml.gotmpl:2",
        ),
        (
            state("[a.yaml.gotmpl]", ""),
            "\nselected: {{ .Release.Name }}s",
            "a.yaml.gotmpl:2",
        ),
        (
            state("[a.yaml.gotmpl]", ""),
            "selected: {{ .Values.web.selected }}",
            "env.yaml:2",
        ),
        (
            state("[a.yaml.gotmpl]", ""),
            "{{ toYaml .Values.web }}",
            "env.yaml:2",
        ),
    ] {
        let sandbox = Sandbox::repository(&[
            ("helmfile.yaml.gotmpl", &state),
            ("a.yaml.gotmpl", values),
            ("env.yaml", "web:\n  selected: typo\n"),
        ]);
        sandbox.chart("web", "");
        let result = sandbox.json(&["check"]);
        let places = each(&result["findings"])
            .map(|finding| format!("{}:{}", text(&finding["file"]), finding["line"]));
        assert_eq!(Vec::from_iter(places), [place], "{state}{values}");
    }
}

#[test]
fn of_two_values_of_an_environment_that_change_the_one_that_weakens_is_blamed() {
    let state = "environments: {default: {values: [env.yaml]}}\n---\nreleases:\n- {name: web, chart: ./web, values: [web.yaml.gotmpl]}\n";
    let template = deployment("web", "web").replace("replicas: 3", "replicas: {{ .Values.pods }}");
    let sandbox = Sandbox::repository(&[
        ("helmfile.yaml.gotmpl", state),
        ("env.yaml", "tag: old\nsize: 3\n"),
        (
            "web.yaml.gotmpl",
            "pods: {{ .Values.size }}\ntag: {{ .Values.tag }}\n",
        ),
        (
            "web/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}\n",
        ),
        ("web/templates/web.yaml", &template),
    ]);
    sandbox.write("env.yaml", "tag: new\nsize: 2\n");
    let cause = &sandbox.json(&["diff", "HEAD"])["spread"][0]["cause"];
    assert!(cause["file"] == "env.yaml" && cause["line"] == 2, "{cause}");
}
