//! `strew diff` on what the real kustomize and Helm build: each effect once, with the line that a person changed.

use serde_json::{Value, json};

use crate::builds::judge_if_changed;
use crate::support::{Sandbox, each, text};

const WEB: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:1
";

const RULE: &str = "      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
";

const FLUX: &str = "apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {url: 'https://git.example/self.git', ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec: {path: ./apps, sourceRef: {kind: GitRepository, name: flux-system}}
";

const RELEASE: &str = "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web
spec:
  chart:
    spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system}}
  valuesFrom:
    - {kind: ConfigMap, name: web}
  values:
    replicaCount: 6
";

const OVERLAY: &str = "resources:\n  - ../base\nimages:\n  - name: web\n    newTag: '2'\n";
const SOFT: &str = "whenUnsatisfiable: ScheduleAnyway";

/// A base with a hard rule, and two overlays.
fn overlays() -> Sandbox {
    Sandbox::repository(&[
        ("base/web.yaml", &format!("{WEB}{RULE}")),
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        ("prod/kustomization.yaml", OVERLAY),
        ("test/kustomization.yaml", OVERLAY),
    ])
}

/// A chart whose rule is hard unless a value says otherwise.
fn write_chart(sandbox: &Sandbox, folder: &str, version: &str, default: &str) {
    let chart = format!("apiVersion: v2\nname: web\nversion: {version}\n");
    let template = format!("{WEB}{RULE}")
        .replace("DoNotSchedule", "{{ .Values.mode }}")
        .replace("replicas: 3", "replicas: {{ .Values.replicaCount }}");
    sandbox.write(&format!("{folder}/Chart.yaml"), chart);
    sandbox.write(
        &format!("{folder}/values.yaml"),
        format!("tag: '1'\nmode: {default}\nreplicaCount: 3\n"),
    );
    sandbox.write(&format!("{folder}/templates/web.yaml"), template);
}

/// The one change in spread, which must be for the worse.
fn weakening(sandbox: &Sandbox) -> Value {
    let mut result = sandbox.json(&["diff", "HEAD"]);
    assert_eq!(each(&result["spread"]).count(), 1, "{result:#}");
    assert_eq!(result["spread"][0]["change"], "weaker");
    assert_eq!(
        [&result["workloads"], &result["notComputed"]],
        [&json!([]); 2]
    );
    result["spread"][0].take()
}

/// `file: text` of the line that an effect is sure to be caused by.
fn blamed(sandbox: &Sandbox, effect: &Value) -> String {
    let cause = &effect["cause"];
    assert_eq!(cause["approximate"], false, "{cause}");
    let file = text(&cause["file"]);
    let content = match text(&cause["side"]) {
        "base" => sandbox.git(&["show", &format!("HEAD:{file}")]),
        _ => sandbox.read(file),
    };
    let index = cause["line"].as_u64().unwrap() as usize - 1;
    format!("{file}: {}", content.lines().nth(index).unwrap().trim())
}

#[test]
fn a_change_to_a_shared_base_is_said_once() {
    let sandbox = overlays();
    sandbox.edit("base/web.yaml", "whenUnsatisfiable: DoNotSchedule", SOFT);
    sandbox.edit(
        "base/web.yaml",
        "  name: web\n",
        "  name: web\n  labels: {team: shop}\n",
    );
    let change = weakening(&sandbox);
    assert_eq!(change["targets"], json!(["prod", "test"]));
    assert_eq!(blamed(&sandbox, &change), format!("base/web.yaml: {SOFT}"));
    let report = sandbox.strew(&["diff", "HEAD"]).expect(0).stdout;
    assert_eq!(
        report.matches("hard to soft, survivors 2 to 0").count(),
        1,
        "{report}"
    );
}

#[test]
fn an_overlays_own_edit_is_blamed_and_not_its_other_changes() {
    let sandbox = overlays();
    let scaled = "replicas:\n  - name: web\n    count: 2\n";
    sandbox.write(
        "prod/kustomization.yaml",
        format!("{scaled}{}", OVERLAY.replace("'2'", "'4'")),
    );
    let change = weakening(&sandbox);
    assert_eq!(change["targets"], json!(["prod"]));
    assert!(
        ["replicas:", "count: 2"]
            .iter()
            .any(|it| blamed(&sandbox, &change) == format!("prod/kustomization.yaml: {it}"))
    );
}

#[test]
fn a_dropped_component_is_blamed_on_the_line_that_listed_it() {
    let component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches:\n  - path: rule.yaml\n";
    let patch = format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  template:\n    spec:\n{RULE}"
    );
    let sandbox = Sandbox::repository(&[
        ("base/web.yaml", WEB),
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        ("ha/kustomization.yaml", component),
        ("ha/rule.yaml", &patch),
        (
            "prod/kustomization.yaml",
            &format!("components:\n  - ../ha\n{OVERLAY}"),
        ),
    ]);
    sandbox.write("prod/kustomization.yaml", OVERLAY.replace("'2'", "'3'"));
    let change = weakening(&sandbox);
    assert_eq!(
        blamed(&sandbox, &change),
        "prod/kustomization.yaml: - ../ha"
    );
    assert!(text(&change["cause"]["what"]).contains("`../ha` is no longer listed"));
}

#[test]
fn a_renamed_overlay_is_compared_with_its_old_self_and_a_new_one_is_new() {
    let sandbox = overlays();
    sandbox.edit(
        "prod/kustomization.yaml",
        "resources",
        "namespace: prod\nresources",
    );
    sandbox.commit();
    sandbox.git(&["mv", "prod", "live"]);
    assert_eq!(
        sandbox.strew(&["diff", "HEAD"]).stdout,
        "No effect on placement.\n"
    );

    sandbox.edit(
        "live/kustomization.yaml",
        "images",
        "replicas: [{name: web, count: 2}]\nimages",
    );
    let change = weakening(&sandbox);
    assert_eq!(
        blamed(&sandbox, &change),
        "live/kustomization.yaml: replicas: [{name: web, count: 2}]"
    );

    sandbox.commit();
    sandbox.write("edge/kustomization.yaml", OVERLAY);
    let added = sandbox.json(&["diff", "HEAD"])["workloads"].take();
    assert_eq!(each(&added).count(), 1, "{added}");
    assert_eq!(
        [&added[0]["change"], &added[0]["target"]],
        ["added", "edge"]
    );
}

#[test]
fn what_a_failed_build_held_is_not_called_removed() {
    let sandbox = overlays();
    sandbox.edit("prod/kustomization.yaml", "../base", "../bse");
    sandbox.commit();
    for revisions in [["HEAD~", "HEAD"], ["HEAD", "HEAD~"]] {
        let result = sandbox.json(&["diff", revisions[0], revisions[1]]);
        assert_eq!([&result["workloads"], &result["spread"]], [&json!([]); 2]);
        let unknown = Vec::from_iter(each(&result["notComputed"]).map(|it| text(&it["what"])));
        assert_eq!(unknown, ["the change to prod/kustomization.yaml"]);
    }
}

#[test]
fn a_changed_value_is_blamed_where_it_is_written() {
    let config = "build:\n  releases:\n    - {name: web, chart: chart, values: [prod.yaml]}\n";
    let sandbox = Sandbox::repository(&[
        ("strew.yaml", config),
        ("prod.yaml", "tag: '2'\nregion: eu\n"),
    ]);
    write_chart(&sandbox, "chart", "1.0.0", "DoNotSchedule");
    sandbox.commit();
    for value in ["mode: ScheduleAnyway", "replicaCount: 2"] {
        sandbox.write("prod.yaml", format!("tag: '7'\nregion: eu\n{value}\n"));
        assert_eq!(
            blamed(&sandbox, &weakening(&sandbox)),
            format!("prod.yaml: {value}")
        );
    }

    sandbox.git(&["checkout", "prod.yaml"]);
    write_chart(&sandbox, "chart", "2.0.0", "ScheduleAnyway");
    assert_eq!(
        blamed(&sandbox, &weakening(&sandbox)),
        "chart/values.yaml: mode: ScheduleAnyway"
    );
}

#[test]
fn a_chart_upgrade_is_blamed_on_its_version() {
    let kustomization = "helmCharts:\n  - name: web\n    releaseName: web\n    repo: https://charts.example\n    version: 1.0.0\n";
    let sandbox = Sandbox::repository(&[("prod/kustomization.yaml", kustomization)]);
    write_chart(
        &sandbox,
        "prod/charts/web-1.0.0/web",
        "1.0.0",
        "DoNotSchedule",
    );
    sandbox.commit();
    sandbox.git(&["rm", "-rq", "prod/charts"]);
    write_chart(
        &sandbox,
        "prod/charts/web-2.0.0/web",
        "2.0.0",
        "ScheduleAnyway",
    );
    sandbox.edit("prod/kustomization.yaml", "1.0.0", "2.0.0");
    assert_eq!(
        blamed(&sandbox, &weakening(&sandbox)),
        "prod/kustomization.yaml: version: 2.0.0"
    );
}

#[test]
fn a_patched_policy_is_blamed_on_its_patch() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.copy("fixtures/example/policies", "base");
    let patch = "apiVersion: cellcast.io/v1beta1\nkind: PlacementPolicy\nmetadata: {name: shop-preview, namespace: cellcast-system}\nspec:\n  permittedCells:\n    matchLabels:\n      env: dev\n";
    sandbox.write(
        "base/kustomization.yaml",
        "resources: [cells.yaml, policies.yaml]\n",
    );
    sandbox.write(
        "prod/kustomization.yaml",
        "resources: [../base]\npatches: [{path: preview.yaml}]\n",
    );
    sandbox.write("prod/preview.yaml", patch);
    sandbox.commit();
    sandbox.edit("prod/preview.yaml", "env: dev", "env: prod");
    let result = sandbox
        .strew(&["diff", "HEAD", "--fail-on=access", "--format=json"])
        .expect(1)
        .json();
    assert_eq!(result["access"][0]["cell"], "north");
    assert_eq!(
        blamed(&sandbox, &result["access"][0]),
        "prod/preview.yaml: env: prod"
    );
}

#[test]
fn a_releases_value_is_blamed_inline_and_in_the_file_that_its_config_map_is_made_from() {
    let sandbox = Sandbox::repository(&[
        ("clusters/prod/sync.yaml", FLUX),
        ("apps/release.yaml", RELEASE),
        ("apps/web.yaml", "tag: '2'\nmode: DoNotSchedule\n"),
        (
            "apps/kustomization.yaml",
            "namespace: flux-system\nresources: [release.yaml]\nconfigMapGenerator:\n  - {name: web, files: [values.yaml=web.yaml], options: {disableNameSuffixHash: true}}\n", ), ]).refereed_by(judge_if_changed);
    sandbox.git(&["remote", "add", "origin", "https://git.example/self.git"]);
    write_chart(&sandbox, "chart", "1.0.0", "DoNotSchedule");
    sandbox.commit();
    for (file, old, new) in [
        ("apps/release.yaml", "replicaCount: 6", "replicaCount: 2"),
        (
            "apps/web.yaml",
            "mode: DoNotSchedule",
            "mode: ScheduleAnyway",
        ),
    ] {
        sandbox.edit(file, old, new);
        assert_eq!(
            blamed(&sandbox, &weakening(&sandbox)),
            format!("{file}: {new}")
        );
        sandbox.commit();
    }
}

#[test]
fn the_values_of_a_release_that_is_not_fetched_are_a_change_that_is_not_computed() {
    let source = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {name: web, namespace: shop}\nspec: {url: 'oci://charts.example/web', ref: {tag: 1.0.0}}\n";
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: shop}\nspec:\n  chartRef: {kind: OCIRepository, name: web}\n";
    let sandbox = Sandbox::repository(&[
        ("clusters/prod/sync.yaml", FLUX),
        ("apps/source.yaml", source),
        ("apps/release.yaml", release),
    ])
    .refereed_by(judge_if_changed);
    sandbox.add_remote();
    sandbox.write("apps/release.yaml", format!("# The shop.\n{release}"));
    assert_eq!(sandbox.json(&["diff", "HEAD"])["notComputed"], json!([]));
    sandbox.write(
        "apps/release.yaml",
        format!("{release}  values: {{replicas: 1}}\n"),
    );
    let result = sandbox.json(&["diff", "HEAD"]);
    let unknown = Vec::from_iter(each(&result["notComputed"]).map(|entry| text(&entry["what"])));
    assert_eq!(unknown, ["the change to apps/release.yaml"]);
}
