//! What helmfile deploys, as far as that needs no program. A `chart` here is a folder of manifests.

use crate::support::Sandbox;
use crate::support::deployed::deployment;

fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::repository(files);
    sandbox.write("web/web.yaml", deployment("web", "web"));
    sandbox
}

fn release(more: &str) -> String {
    format!("releases:\n- {{name: web, chart: ./web, {more}}}\n")
}

#[test]
fn a_state_is_known_by_its_content_and_one_that_another_names_is_no_start() {
    let sandbox = repository(&[
        ("prod.yaml", "helmfiles: [shared.yaml]\n"),
        ("test.yml", &release("")),
        ("shared.yaml", &release("namespace: shop")),
        ("values.yaml", &release("")),
    ]);
    assert_eq!(
        sandbox.builds_by_target(),
        ["prod.yaml: Release/shop/web", "test.yml: Release/web"]
    );
}

#[test]
fn states_that_nest_each_other_are_a_gap() {
    let sandbox = repository(&[
        ("a.yaml", "helmfiles: [b.yaml]\n"),
        ("b.yaml", "helmfiles: [a.yaml]\n"),
    ]);
    assert_eq!(
        sandbox.builds(&[]),
        ["a.yaml: unbuilt, build-failed b.yaml:1"]
    );
}

#[test]
fn each_environment_and_each_context_is_a_target() {
    let state = format!(
        "environments: {{default: {{}}, prod: {{}}}}\n---\n{}\
         {{{{ if eq .Environment.Name `prod` }}}}- {{name: web, chart: ./web, kubeContext: west}}{{{{ end }}}}\n",
        release("kubeContext: east")
    );
    for text in [
        state.clone(),
        format!("\u{feff}{}", state.replace('\n', "\r\n")),
    ] {
        let sandbox = repository(&[("helmfile.yaml.gotmpl", &text)]);
        let targets = ["default", "prod/east", "prod/west"];
        assert_eq!(
            sandbox.builds_by_target(),
            targets.map(|name| format!("helmfile@{name}: Release/web"))
        );
    }
}

#[test]
fn a_state_that_no_environment_loads_is_a_gap() {
    let sandbox = repository(&[
        ("helmfile.d/a.yaml", "environments: {prod: {}}\n"),
        ("helmfile.d/b.yaml", &release("")),
    ]);
    assert_eq!(sandbox.gap_reasons(), ["unused"]);
}

#[test]
fn a_state_from_before_version_1_sees_its_own_values() {
    let state = "environments:\n  default:\n    values: [{web: {name: old}}]\nreleases:\n- name: {{ .Values.web.name }}\n  chart: ./web\n";
    let sandbox = repository(&[("helmfile.yaml", state)]);
    assert_eq!(sandbox.builds(&[]), ["Release/old: as-written"]);
    assert_eq!(sandbox.findings(&[]), [""; 0]);
}

#[test]
fn an_unknown_value_is_a_gap_only_if_something_rests_on_it_and_a_setting_supplies_it() {
    for (more, is_gap) in [
        ("values: [{host: 'a.{{ requiredEnv `HOME` }}'}]", false),
        ("values: [{password: 'ref+vault://shop#key'}]", false),
        ("values: [{replicaCount: {{ env `HOME` }} }]", true),
        (
            "set: [{name: pdb.enabled, value: '{{ env `HOME` }}'}]",
            true,
        ),
        ("values: [{{ env `HOME` }}.yaml]", true),
        ("installed: {{ eq (env `HOME`) `1` }}", true),
        ("{{ if env `HOME` }}namespace: shop{{ end }}", true),
    ] {
        let sandbox = repository(&[("helmfile.yaml.gotmpl", &release(more)), ("1.yaml", "")]);
        assert_eq!(
            sandbox.gap_reasons(),
            Vec::from_iter(is_gap.then_some("placeholder")),
            "{more}"
        );
        sandbox.write("strew.yaml", "build: {variables: {HOME: '1'}}\n");
        assert_eq!(sandbox.gap_reasons(), [""; 0], "{more}");
    }
}

#[test]
fn what_only_helmfile_can_read_is_a_gap_and_the_rest_is_built() {
    for state in [
        release("secrets: [../elsewhere.yaml]"),
        release("postRenderer: ./edit.sh"),
        format!(
            "helmDefaults: {{args: [--set=replicas=1]}}\n{}",
            release("")
        ),
        format!(
            "environments: {{default: {{secrets: [sealed.yaml]}}}}\n---\n{}",
            release("values: [{password: {{ .Values.shop.password }} }]")
        ),
    ] {
        let sandbox = repository(&[("helmfile.yaml.gotmpl", &state)]);
        assert_eq!(sandbox.gap_reasons(), ["not-offline"], "{state}");
        assert!(
            sandbox
                .builds(&[])
                .iter()
                .any(|build| build.starts_with("Release/web: as-written"))
        );
    }
}

#[test]
fn a_chart_of_an_environment_that_lacks_its_values_is_not_built_with_its_defaults() {
    let state = "environments: {prod: {values: [private.yaml]}}\n---\nreleases: [{name: {{ .Values.name }}, chart: ./cache}]\n";
    let sandbox = Sandbox::repository(&[("helmfile.yaml.gotmpl", state)]);
    sandbox.chart("cache", "");
    assert_eq!(
        sandbox.builds(&[]),
        ["helmfile.yaml.gotmpl: unbuilt, build-failed helmfile.yaml.gotmpl:1"]
    );
}

#[test]
fn a_remote_chart_is_asked_for_at_its_locked_version() {
    let state = "repositories: [{name: house, url: charts.example/all, oci: true}]\n\
                 releases: [{name: cache, chart: house/cache, version: 1.10}]\n";
    let sandbox = Sandbox::repository(&[("helmfile.yaml", state)]);
    sandbox
        .strew(&["targets"])
        .prints("oci://charts.example/all/cache 1.10 is not in the cache");
    sandbox.write(
        "helmfile.lock",
        "dependencies: [{name: cache, version: 1.10.4}]\n",
    );
    sandbox
        .strew(&["targets"])
        .prints("cache 1.10.4 is not in the cache");
    sandbox.edit("helmfile.lock", "1.10.4", "2.0.0");
    sandbox
        .strew(&["targets"])
        .prints("helmfile.lock pins no version of `cache`");
}

#[test]
fn a_remote_state_is_a_gap_until_it_is_at_hand() {
    let state = "helmfiles: ['git::https://git.example/team/states.git@shop/state.yaml?ref=v1']\n";
    let sandbox = repository(&[("helmfile.yaml", state)]);
    assert_eq!(sandbox.gap_reasons(), ["not-fetched"]);
    sandbox.write(
        "vendor/shop/state.yaml",
        release("").replace("./web", "../../web"),
    );
    sandbox.write(
        "strew.yaml",
        "build: {sources: {'https://git.example/team/states': vendor}}\n",
    );
    assert_eq!(sandbox.builds_by_target(), ["helmfile: Release/web"]);
}

#[test]
fn an_environments_secrets_win_and_are_unknown() {
    let state = format!(
        "environments: {{default: {{values: [{{size: 3}}], secrets: [sealed.yaml]}}}}\n---\n{}",
        release("values: [{replicas: {{ .Values.size }} }]")
    );
    let sandbox = repository(&[
        ("helmfile.yaml.gotmpl", &state),
        ("sealed.yaml", "password: sesame\n"),
    ]);
    assert_eq!(sandbox.gap_reasons(), ["not-offline"]);
    sandbox.edit("sealed.yaml", "password", "size");
    assert_eq!(sandbox.gap_reasons(), ["not-offline", "placeholder"]);
    assert!(!sandbox.strew(&["check"]).stdout.contains("sesame"));
}

#[test]
fn a_rule_in_an_environments_values_is_a_gap_unless_a_template_passes_it_on() {
    let rule = "spread: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone}]\n";
    for (later, values, is_gap) in [
        ("{}", "{size: 3}", true),
        ("{}", "{{ toJson .Values }}", false),
        ("{spread: []}", "{size: 3}", false),
    ] {
        let state = format!(
            "environments: {{prod: {{values: [env.yaml, {later}]}}}}\n---\nreleases: [{{name: a, chart: ./cache, values: [{values}]}}]\n"
        );
        let sandbox = Sandbox::repository(&[("helmfile.yaml.gotmpl", &state), ("env.yaml", rule)]);
        sandbox.chart("cache", "");
        let gap = "env.yaml: unbuilt, unused env.yaml:1".to_owned();
        assert_eq!(sandbox.builds(&[]).contains(&gap), is_gap, "{state}");
    }
}

#[test]
fn a_named_state_or_a_file_that_it_uses_builds_the_state() {
    let state = "environments: {prod: {values: [../env.yaml]}}\n---\nhelmfiles: [{path: ../inner.yaml.gotmpl, values: [{name: {{ .Values.name }} }]}]\n";
    let inner = "releases:\n- {name: {{ .Values.name }}, chart: ./web, values: [web.yaml, web.yaml.gotmpl]}\n";
    let used = [
        ("clusters/eu.yaml.gotmpl", state),
        ("inner.yaml.gotmpl", inner),
        ("env.yaml", "name: shop\n"),
        ("web.yaml", "size: 1\n"),
        ("web.yaml.gotmpl", "name: {{ .Release.Name }}\n"),
    ];
    let sandbox = repository(&used);
    sandbox.write("helmfile.yaml", release(""));
    sandbox.write("notes.yaml", "size: 1\n");
    for (path, _) in used {
        assert_eq!(
            sandbox.builds(&[path]),
            ["Release/shop: as-written"],
            "{path}"
        );
        assert_eq!(sandbox.findings(&[path]), [""; 0], "{path}");
    }
    assert_eq!(
        sandbox.builds(&["helmfile.yaml"]),
        ["Release/web: as-written"]
    );
    assert_eq!(
        sandbox.findings(&["notes.yaml"]),
        ["yaml-not-an-object notes.yaml:1"]
    );
    sandbox.write("env.yaml", "name: a: b\n");
    assert_eq!(sandbox.findings(&["env.yaml"]), ["yaml-syntax env.yaml:1"]);
}

#[test]
fn devel_asks_for_pre_releases_unless_there_is_a_version() {
    for (defaults, more, wanted) in [
        ("", "devel: true", "cache >0.0.0-0 is not"),
        ("devel: true", "", "cache >0.0.0-0 is not"),
        ("devel: true", "devel: false", "cache is not"),
        ("", "devel: true, version: 1.x", "cache 1.x is not"),
    ] {
        let state = format!(
            "helmDefaults: {{{defaults}}}\nreleases: [{{name: a, chart: 'oci://charts.example/cache', {more}}}]\n"
        );
        let sandbox = Sandbox::repository(&[("helmfile.yaml", &state)]);
        sandbox.strew(&["targets"]).prints(wanted);
    }
}

#[test]
fn values_that_may_be_missing_are_a_gap_if_git_ignores_them() {
    let state = release("missingFileHandler: Warn, values: [local.yaml]");
    let sandbox = repository(&[("helmfile.yaml", &state), (".gitignore", "local.yaml\n")]);
    assert_eq!(sandbox.gap_reasons(), [""; 0]);
    sandbox.write("local.yaml", "replicas: 1\n");
    assert_eq!(sandbox.gap_reasons(), ["build-failed"]);
}

#[test]
fn a_release_that_is_selected_by_an_unknown_label_is_a_gap() {
    let inner = release("labels: {tier: '{{ env `TIER` }}'}");
    let sandbox = repository(&[
        (
            "helmfile.yaml",
            "helmfiles: [{path: inner.yaml, selectors: [tier=web]}]\n",
        ),
        ("inner.yaml", &inner),
    ]);
    assert_eq!(sandbox.gap_reasons(), ["placeholder"]);
}
