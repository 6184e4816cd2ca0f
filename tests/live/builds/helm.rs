//! Charts, with Helm 3 and 4.

use super::{faulty, sandboxes};
use crate::support::deployed::deployment;
use crate::support::run;

#[test]
fn a_chart_is_built_with_its_defaults_and_each_file_under_ci() {
    for sandbox in sandboxes() {
        sandbox.chart("web", "");
        sandbox.write("web/.helmignore", "ci/\ntemplates/old.yaml\n");
        sandbox.write("web/templates/old.yaml", "{{ fail \"ignored\" }}");
        sandbox.write("web/ci/right-values.yaml", "selected: web\n");
        assert!(faulty(&sandbox, &[]).is_empty());
        sandbox.write("web/ci/wrong, twice-values.yaml", "selected: wrong\n");
        assert_eq!(faulty(&sandbox, &[]), ["default/web"]);
    }
}

#[test]
fn a_chart_is_built_with_each_file_of_values_that_plainly_belongs_to_it() {
    let sandbox = super::sandbox(super::NEWER);
    sandbox.chart("web", "");
    sandbox.write("web/notes.yaml", "selected: wrong\n");
    sandbox.write("web/values-old.yaml", "selected: wrong\n");
    sandbox.write("strew.yaml", "exclude: [web/values-old.yaml]\n");
    assert!(faulty(&sandbox, &[]).is_empty());
    for file in [
        "web/values-eu.yaml",
        "web/values.us.yml",
        "web/values/asia.yaml",
    ] {
        sandbox.write(file, "selected: wrong\n");
        assert_eq!(faulty(&sandbox, &["--target", file]), ["default/web"]);
    }
}

#[test]
fn subcharts_archives_and_local_dependencies_get_the_values_of_a_release() {
    for sandbox in sandboxes() {
        let dependencies = "\
dependencies:
  - {name: local, alias: renamed, version: 1.x, repository: file://../local}
  - {name: packed, version: 1.x, repository: https://charts.example}
";
        sandbox.chart("shop", dependencies);
        sandbox.chart("shop/charts/inner", "");
        sandbox.chart(
            "local",
            "dependencies: [{name: deep, version: 1.x, repository: file://../deep}]\n",
        );
        sandbox.chart("deep", "");
        sandbox.chart("packed", "");
        run(
            sandbox
                .command("helm")
                .args(["package", "packed", "-d", "shop/charts"])
                .env("HOME", sandbox.outside("home")),
            "",
        )
        .expect(0);
        std::fs::remove_dir_all(sandbox.path("packed")).unwrap();
        sandbox.write(".gitignore", "*.tgz\n");
        sandbox.write(
            "first.yaml",
            "selected: wrong\ninner: {selected: wrong}\npacked: {selected: wrong}\n",
        );
        sandbox.write(
            "last.yaml",
            "selected: shop\nrenamed: {deep: {selected: wrong}}\n",
        );
        let release =
            "{name: shop, chart: shop, namespace: front, values: [first.yaml, last.yaml]}";
        sandbox.write("strew.yaml", format!("build: {{releases: [{release}]}}\n"));
        assert_eq!(
            faulty(&sandbox, &[]),
            ["front/deep", "front/inner", "front/packed"]
        );
    }
}

#[test]
fn both_versions_are_told_of_the_same_cluster() {
    for sandbox in sandboxes() {
        sandbox.chart("web", "");
        let selected = "v{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has \"policy/v1/PodDisruptionBudget\" }}";
        sandbox.write("web/templates/all.yaml", deployment("v34-true", selected));
        assert!(faulty(&sandbox, &[]).is_empty());
        sandbox.write("strew.yaml", "build: {kubeVersion: \"1.30\"}\n");
        assert_eq!(faulty(&sandbox, &[]), ["default/v34-true"]);
    }
}

#[test]
fn a_chart_is_told_of_the_apis_that_the_settings_list() {
    for sandbox in sandboxes() {
        sandbox.chart("web", "");
        sandbox.write(
            "web/templates/monitor.yaml",
            "{{ if not (.Capabilities.APIVersions.Has \"watch.example/v1\") }}{{ fail \"install it\" }}{{ end }}",
        );
        sandbox
            .strew(&["check"])
            .expect(0)
            .says("`build.apiVersions`");
        sandbox.write("strew.yaml", "build: {apiVersions: [watch.example/v1]}\n");
        assert_eq!(sandbox.builds(&[]), ["web: built"]);
    }
}

#[test]
fn a_chart_that_helm_refuses_is_a_gap_in_its_words() {
    for sandbox in sandboxes() {
        sandbox.chart("web", "");
        sandbox.write(
            "web/templates/host.yaml",
            "# {{ required \"give a host\" .Values.host }}\n",
        );
        assert_eq!(
            sandbox.builds(&[]),
            ["web: unbuilt, build-failed web/Chart.yaml:1"]
        );
        sandbox.strew(&["check"]).expect(0).says("give a host");
    }
}

#[test]
fn random_and_dated_output_is_never_a_change() {
    for sandbox in sandboxes() {
        sandbox.chart("web", "");
        let name = "web-{{ randAlpha 8 | lower }}";
        let labelled = deployment("web", "t{{ now | unixEpoch }}")
            .replace("name: web", &format!("name: {name}"));
        sandbox.write("web/templates/all.yaml", labelled);
        sandbox.commit();
        sandbox.write("web/values.yaml", "unused: 1\n");
        sandbox.strew(&["diff", "HEAD"]).expect(0).says("No effect");
        let check = |flags: &[&str]| sandbox.strew(&[&["check"], flags].concat()).stdout;
        assert_eq!(check(&[]), check(&["--no-cache"]));
        assert!(check(&[]).contains("web-variable") && !check(&[]).contains("t17"));
    }
}

#[test]
fn a_remote_dependency_is_missed_only_where_it_is_turned_on() {
    for sandbox in sandboxes() {
        let dependency = "{name: redis, alias: cache, version: ^2.1, repository: oci://charts.example, condition: cache.enabled}";
        sandbox.chart("web", &format!("dependencies:\n  - {dependency}\n"));
        sandbox.write(
            "web/values.yaml",
            "selected: web\ncache: {enabled: false}\n",
        );
        sandbox.write(
            "web/ci/cache-values.yaml",
            "selected: wrong\ncache: {enabled: true}\n",
        );
        let expected = [
            "web: built",
            "web/ci/cache-values.yaml: built, not-fetched web/Chart.yaml:5",
        ];
        assert_eq!(sandbox.builds(&[]), expected);
        assert_eq!(super::faulty_despite_gaps(&sandbox, &[]), ["default/web"]);
    }
}

#[test]
fn what_rests_on_the_order_of_keys_varies_as_it_does_under_helm() {
    for sandbox in sandboxes() {
        sandbox.chart("web", "");
        sandbox.write("web/values.yaml", "parts: {c: 1, a: 1, d: 1, b: 1}\n");
        sandbox.write(
            "web/templates/all.yaml",
            deployment("abcd", "{{ range keys .Values.parts }}{{ . }}{{ end }}"),
        );
        sandbox.write(
            "web/templates/parts.yaml",
            "{{ range keys .Values.parts }}---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ . }}}\n{{ end }}",
        );
        let built = sandbox.strew(&["build", "--no-cache"]).stdout;
        assert!(
            built.contains("app: variable") && built.contains("name: d\n"),
            "{built}"
        );
        for _ in 0..3 {
            assert_eq!(sandbox.strew(&["build", "--no-cache"]).stdout, built);
        }
        assert_eq!(sandbox.builds(&[]), ["web: built"]);
    }
}
