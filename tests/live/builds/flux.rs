//! Flux Kustomizations and HelmReleases, built by the real programs, with `flux` as the referee.

use super::{NEWER, OLDER, Programs, faulty, faulty_despite_gaps, judge_if_changed};
use crate::support::deployed::deployment;
use crate::support::gitops::{OWN_URL, helm_release, kustomization, object, source};
use crate::support::{Sandbox, each, run};

const CHART: &str =
    "chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: own}}}";

fn sandbox(programs: Programs) -> Sandbox {
    super::sandbox(programs).refereed_by(judge_if_changed)
}

/// The referee brings its own programs, so once is enough.
fn sandboxes() -> [Sandbox; 2] {
    [sandbox(NEWER), super::sandbox(OLDER)]
}

/// The cluster deploys `apps`, by a Kustomization with these further fields.
fn deploy(sandbox: &Sandbox, more: &str) {
    sandbox.bootstrap("prod");
    sandbox.write("prod/apps.yaml", kustomization("apps", "apps", more));
}

fn data(kind: &str, name: &str, fields: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, namespace: ops}}\n{fields}\n"
    )
}

/// A patch, for a list of `patches`, after which a Deployment's constraint selects `app: SELECTED`.
fn selecting(selected: &str) -> String {
    let path = "/spec/template/spec/topologySpreadConstraints/0/labelSelector/matchLabels/app";
    format!(
        "{{target: {{kind: Deployment}}, patch: '- {{op: replace, path: {path}, value: {selected}}}'}}"
    )
}

#[test]
fn edits_are_written_into_the_folders_own_kustomization() {
    for sandbox in sandboxes() {
        sandbox.write("apps/web.yaml", deployment("web", "web"));
        sandbox.write(
            "apps/kustomization.yaml",
            "namespace: old\nnamePrefix: old-\nresources: [web.yaml]\n",
        );
        sandbox.write(
            "part/kustomization.yaml",
            format!("kind: Component\npatches: [{}]\n", selecting("wbe")),
        );
        let edits = "targetNamespace: shop\nnamePrefix: new-\nignoreMissingComponents: true\ncomponents: [../part, ../absent]";
        deploy(&sandbox, edits);
        assert_eq!(faulty(&sandbox, &[]), ["shop/new-web"]);
        deploy(
            &sandbox,
            &format!("{edits}\npatches: [{}]", selecting("web")),
        );
        assert!(faulty(&sandbox, &[]).is_empty());
    }
}

#[test]
fn a_variable_comes_from_the_last_source_that_has_it_and_then_from_strew_yaml() {
    let sandbox = sandbox(NEWER);
    sandbox.write("apps/web.yaml", deployment("web", "${APP:=web}"));
    sandbox.write(
        "prod/one.yaml",
        data("ConfigMap", "one", "data: {APP: web}"),
    );
    sandbox.write(
        "later/two.yaml",
        data("ConfigMap", "two", "data: {APP: wbe}"),
    );
    sandbox.write(
        "prod/later.yaml",
        kustomization("later", "later", "targetNamespace: ops"),
    );
    let from = |names: &[&str]| {
        let references = Vec::from_iter(
            names
                .iter()
                .map(|name| format!("{{kind: ConfigMap, name: {name}}}")),
        );
        deploy(
            &sandbox,
            &format!("postBuild: {{substituteFrom: [{}]}}", references.join(", ")),
        );
    };
    from(&["two", "one"]);
    assert!(faulty(&sandbox, &[]).is_empty());
    from(&["one", "two"]);
    assert_eq!(
        sandbox.findings(&[]),
        ["spread-selector-misses-own-pods later/two.yaml:5"]
    );

    from(&["absent"]);
    assert_eq!(sandbox.gap_reasons(), ["placeholder"]);
    assert!(faulty_despite_gaps(&sandbox, &[]).is_empty());
    sandbox.write("strew.yaml", "build: {variables: {APP: bew}}\n");
    assert_eq!(faulty(&sandbox, &[]).len(), 1);
    from(&["one"]);
    assert!(faulty(&sandbox, &[]).is_empty());
}

#[test]
fn the_bootstrap_kustomization_has_the_patches_that_it_applies_to_itself() {
    let sandbox = sandbox(NEWER);
    sandbox.bootstrap("prod");
    sandbox.write("prod/web.yaml", deployment("web", "${APP}"));
    let patch = "- {op: add, path: /spec/postBuild, value: {substitute: {APP: wbe}}}";
    sandbox.write(
        "prod/kustomization.yaml",
        format!("resources: [sync.yaml, web.yaml]\npatches: [{{target: {{kind: Kustomization}}, patch: '{patch}'}}]\n"),
    );
    assert_eq!(faulty(&sandbox, &[]).len(), 1);
}

#[test]
fn values_are_stacked_as_the_helm_controller_stacks_them() {
    for sandbox in sandboxes() {
        sandbox.chart("charts/web", "");
        deploy(&sandbox, "");
        sandbox.write("wrong.yaml", "selected: wbe\n");
        sandbox.write(
            "apps/data.yaml",
            data(
                "ConfigMap",
                "data",
                "data: {values.yaml: 'selected: web', app: bew}",
            ),
        );
        let is_faulty = |spec: &str| {
            sandbox.write("apps/web.yaml", helm_release("web", spec));
            faulty(&sandbox, &[]) == ["ops/web"]
        };
        let files = CHART.replace(
            "sourceRef",
            "valuesFiles: [charts/web/values.yaml, wrong.yaml], sourceRef",
        );
        let from = format!("{files}\nvaluesFrom: [{{kind: ConfigMap, name: data}}]");
        let inline = format!("{from}\nvalues: {{selected: ebw}}");
        let rendered = format!(
            "{inline}\npostRenderers: [{{kustomize: {{patches: [{}]}}}}]",
            selecting("web")
        );
        let targeted = format!(
            "{CHART}\nvaluesFrom: [{{kind: ConfigMap, name: data, valuesKey: app, targetPath: selected}}]"
        );
        let found = [CHART, &files, &from, &inline, &rendered, &targeted].map(is_faulty);
        assert_eq!(found, [false, true, false, true, false, true]);
        let later = targeted.replace("selected}]", "selected}, {kind: ConfigMap, name: data}]");
        assert!(!is_faulty(&later));
    }
}

#[test]
fn a_release_whose_kustomization_is_elsewhere_has_its_defaults() {
    let sandbox = sandbox(NEWER);
    sandbox.chart("charts/web", "");
    sandbox.write("strew.yaml", "build: {sources: {GitRepository/own: .}}\n");
    let spec = format!("{CHART}\nvalues: {{selected: '${{APP:=wbe}}'}}");
    sandbox.write("web.yaml", helm_release("web", &spec));
    assert_eq!(faulty(&sandbox, &[]), ["ops/web"]);
    sandbox.edit("strew.yaml", "{sources", "{variables: {APP: web}, sources");
    assert!(faulty(&sandbox, &[]).is_empty());
}

#[test]
fn a_gap_in_a_built_release_is_at_the_release() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "targetNamespace: shop");
    let release = helm_release("web", "chartRef: {kind: OCIRepository, name: web}");
    sandbox.write("apps/web.yaml", release);
    let builds = sandbox.builds(&[]);
    let expected = "HelmRelease/shop/web: unbuilt, not-offline apps/web.yaml:6";
    assert!(builds.contains(&expected.into()), "{builds:?}");
}

#[test]
fn a_long_release_name_is_shortened_as_by_flux() {
    let sandbox = sandbox(NEWER);
    sandbox.chart("charts/web", "");
    sandbox.write(
        "charts/web/templates/all.yaml",
        deployment("{{ .Release.Name }}", "other"),
    );
    deploy(&sandbox, "");
    let spec = format!("{CHART}\ntargetNamespace: a-very-lengthy-target-namespace");
    sandbox.write(
        "apps/web.yaml",
        helm_release("with-a-nice-object-name", &spec),
    );
    let name = "a-very-lengthy-target-namespace-with-a-n-97af5d7f41f3";
    assert_eq!(
        faulty(&sandbox, &[]),
        [format!("a-very-lengthy-target-namespace/{name}")]
    );
}

#[test]
fn values_from_a_secret_are_used_and_never_shown() {
    let sandbox = sandbox(NEWER);
    sandbox.chart("charts/web", "");
    deploy(&sandbox, "");
    let values = "stringData:\n  values.yaml: |\n    password: opensesame\n    selected: wbe";
    sandbox.write("apps/secret.yaml", data("Secret", "web", values));
    sandbox.write(
        "apps/web.yaml",
        helm_release(
            "web",
            &format!("{CHART}\nvaluesFrom: [{{kind: Secret, name: web}}]"),
        ),
    );
    let check = || {
        let run = sandbox.strew(&["check", "--pedantic"]);
        assert!(!format!("{run:?}").contains("opensesame"), "{run:?}");
        run
    };
    check().expect(1).says("spread-selector-misses-own-pods");
    sandbox.write(
        "charts/web/templates/fail.yaml",
        "{{ fail .Values.password }}",
    );
    check().says("helm cannot build");
}

#[test]
fn a_cluster_whose_bootstrap_is_put_together_from_patches_gets_its_variables() {
    let sandbox = sandbox(NEWER);
    sandbox.add_remote();
    let own = source("GitRepository", "own", &format!("url: {OWN_URL}"));
    let shared = [
        own,
        kustomization("sync", "clusters/${STAGE}", ""),
        kustomization("apps", "apps/${STAGE}", ""),
    ];
    sandbox.write("shared/flux.yaml", shared.concat());
    sandbox.write("shared/kustomization.yaml", "resources: [flux.yaml]\n");
    let defaults = kustomization("any", "", "prune: true").replace("  path: \n", "");
    sandbox.write("patches/defaults.yaml", defaults);
    sandbox.write(
        "patches/prod.yaml",
        kustomization(
            "sync",
            "clusters/prod",
            "postBuild: {substitute: {STAGE: prod}}",
        ),
    );
    sandbox.write(
        "clusters/prod/kustomization.yaml",
        "resources: [../../shared]
patches:
  - {path: ../../patches/defaults.yaml, target: {kind: Kustomization}}
  - {path: ../../patches/prod.yaml}
",
    );
    sandbox.write("apps/prod/web.yaml", deployment("web", "wrong"));
    assert_eq!(faulty(&sandbox, &[]).len(), 1);
    assert_eq!(
        sandbox.json(&["check"])["findings"][0]["target"],
        "clusters/prod"
    );
}

#[test]
fn an_object_that_flux_is_told_to_ignore_is_not_deployed() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "targetNamespace: shop");
    let policy = "metadata:\n  annotations: {kustomize.toolkit.fluxcd.io/ssa: Merge}\n";
    let web = deployment("web", "wbe").replacen("metadata:\n", policy, 1);
    sandbox.write("apps/web.yaml", web);
    assert_eq!(faulty(&sandbox, &[]), ["shop/web"]);
    sandbox.edit("apps/web.yaml", "Merge", "ignore");
    assert!(faulty(&sandbox, &[]).is_empty());
}

#[test]
fn an_overlay_is_built_on_what_its_source_includes() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "targetNamespace: shop");
    let include = "  include: [{repository: {name: platform}, fromPath: web, toPath: lent/base}]\n";
    sandbox.edit("prod/sync.yaml", "  url:", &format!("{include}  url:"));
    let platform = source("GitRepository", "platform", "url: https://git.example/all");
    sandbox.write("prod/platform.yaml", platform);
    sandbox.write("apps/kustomization.yaml", "resources: [../lent/base]\n");
    assert!(sandbox.gap_reasons().contains(&"not-fetched".into()));

    sandbox.write("strew.yaml", "build: {sources: {git.example/all: all}}\n");
    sandbox.write("all/web/kustomization.yaml", "resources: [web.yaml]\n");
    sandbox.write("all/web/web.yaml", deployment("web", "wbe"));
    assert_eq!(faulty(&sandbox, &[]), ["shop/web"]);
}

#[test]
fn an_instance_patches_the_kustomization_of_its_sync() {
    let sandbox = sandbox(NEWER);
    sandbox.add_remote();
    sandbox.write("apps/web.yaml", deployment("web", "wbe"));
    let spec = format!(
        "sync: {{kind: GitRepository, url: '{OWN_URL}', ref: refs/heads/main, path: apps}}
kustomize:
  patches:
    - {{target: {{kind: Deployment}}, patch: '- {{op: remove, path: /spec/replicas}}'}}
    - {{target: {{kind: Kustomization}}, patch: '- {{op: add, path: /spec/targetNamespace, value: shop}}'}}"
    );
    let instance = object("fluxcd.controlplane.io/v1", "FluxInstance", "flux", &spec);
    sandbox.write("prod/flux.yaml", instance);
    assert_eq!(faulty(&sandbox, &[]), ["shop/web"]);
    let unbuilt = sandbox.builds(&["--no-build"]);
    assert!(unbuilt[0].contains("not-built"), "{unbuilt:?}");
}

#[test]
fn a_chart_is_told_of_the_apis_that_its_cluster_gets() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "");
    sandbox.chart("charts/web", "");
    let guard = "{{ if not (.Capabilities.APIVersions.Has \"a.example/v1/Meter\") }}{{ fail \"no\" }}{{ end }}";
    sandbox.write("charts/web/templates/guard.yaml", guard);
    sandbox.write("apps/web.yaml", helm_release("web", CHART));
    assert!(sandbox.gap_reasons().contains(&"build-failed".into()));

    let spec = "group: a.example\nnames: {kind: Meter}\nversions:\n- name: v1\n  served: true";
    let api = "apiextensions.k8s.io/v1";
    let crd = object(api, "CustomResourceDefinition", "meters.a.example", spec);
    sandbox.write("prod/crd.yaml", &crd);
    assert!(faulty(&sandbox, &[]).is_empty());

    sandbox.write("prod/crd.yaml", "");
    sandbox.chart("charts/meters", "");
    sandbox.write("charts/meters/crds/meter.yaml", &crd);
    let meters = helm_release("meters", &CHART.replace("web", "meters"));
    sandbox.write("apps/meters.yaml", meters);
    assert!(faulty(&sandbox, &[]).is_empty());
}

#[test]
fn cipher_text_in_a_release_is_a_gap_and_is_not_judged() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "");
    sandbox.chart("charts/web", "");
    let values = "values: {selected: 'ENC[AES256_GCM,data:c2Vh,type:str]'}";
    let release = helm_release("web", &format!("{CHART}\n{values}"));
    sandbox.write("apps/web.yaml", release);
    assert_eq!(sandbox.findings(&[]), [""; 0]);
    assert!(sandbox.gap_reasons().contains(&"not-offline".into()));
}

#[test]
fn a_count_that_a_chart_would_hide_is_a_gap() {
    let sandbox = sandbox(NEWER);
    deploy(
        &sandbox,
        "postBuild: {substituteFrom: [{kind: Secret, name: absent}]}",
    );
    sandbox.chart("charts/web", "");
    sandbox.edit(
        "charts/web/templates/all.yaml",
        "replicas: 3",
        "replicas: {{ int .Values.replicaCount }}",
    );
    let release = helm_release(
        "web",
        &format!("{CHART}\nvalues: {{replicaCount: '${{N:=3}}'}}"),
    );
    sandbox.write("apps/web.yaml", release);
    assert_eq!(sandbox.gap_reasons(), ["placeholder"]);
}

#[test]
fn a_chart_that_deploys_itself_ends_with_a_gap() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "");
    sandbox.chart("charts/web", "");
    let twins =
        ["a", "b"].map(|half| helm_release(&format!("{half}{{{{ .Release.Name }}}}"), CHART));
    sandbox.write("charts/web/templates/all.yaml", twins.concat());
    sandbox.write("apps/web.yaml", helm_release("web", CHART));
    let builds = sandbox.builds(&[]);
    let count = |outcome| {
        builds
            .iter()
            .filter(|build| build.contains(outcome))
            .count()
    };
    assert_eq!([count(": built"), count("build-failed")], [1 + 2 + 4, 8]);
}

/// How many Pods `web` has in the cluster, once its source has this `ref`.
fn pods_at(sandbox: &Sandbox, pin: &str, base: &str) -> u64 {
    let own = source(
        "GitRepository",
        "own",
        &format!("url: {OWN_URL}\nref: {pin}"),
    );
    sandbox.write("prod/sync.yaml", own);
    let mut command = sandbox.command("strew");
    command.args(["spread", "--zones=a,b,c", "--format=json", "--target=prod"]);
    let result = run(command.env("GITHUB_BASE_REF", base), "")
        .expect(0)
        .json();
    assert_eq!(each(&result["coverage"]["gaps"]).count(), 0, "{result:#}");
    result["groups"][0]["pods"].as_u64().unwrap()
}

#[test]
fn a_revision_is_the_work_tree_or_is_read_from_git() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "");
    sandbox.write("apps/web.yaml", deployment("web", "web"));
    sandbox.add_remote();
    sandbox.commit();
    let first = sandbox.git(&["rev-parse", "HEAD"]);
    sandbox.git(&["tag", "v1.2.0"]);
    for branch in ["stable", "trunk", "main"] {
        sandbox.git(&[
            "update-ref",
            &format!("refs/remotes/origin/{branch}"),
            "HEAD",
        ]);
    }
    sandbox.git(&["checkout", "-qb", "change"]);
    sandbox.edit("apps/web.yaml", "replicas: 3", "replicas: 5");
    let commit = format!("{{commit: '{}'}}", first.trim());
    for (pin, pods) in [
        ("{branch: main}", 5),
        ("{branch: change}", 5),
        ("{branch: stable}", 3),
        ("{tag: v1.2.0}", 3),
        ("{semver: 1.x}", 3),
        (&commit, 3),
    ] {
        assert_eq!(pods_at(&sandbox, pin, ""), pods, "{pin}");
    }
    assert_eq!(pods_at(&sandbox, "{branch: stable}", "stable"), 5);
    sandbox.git(&[
        "symbolic-ref",
        "refs/remotes/origin/HEAD",
        "refs/remotes/origin/trunk",
    ]);
    assert_eq!(pods_at(&sandbox, "{branch: trunk}", ""), 5);
    assert_eq!(pods_at(&sandbox, "{branch: main}", ""), 3);
}

#[test]
fn placement_is_a_gap_where_an_absent_source_may_replace_its_variable() {
    let sandbox = sandbox(NEWER);
    sandbox.write("apps/web.yaml", deployment("web", "${APP:=wbe}"));
    sandbox.write(
        "prod/one.yaml",
        data("ConfigMap", "one", "data: {APP: bew}"),
    );
    let (one, absent) = (
        "{kind: ConfigMap, name: one}",
        "{kind: Secret, name: absent, optional: true}",
    );
    for (post_build, gaps) in [
        (format!("substituteFrom: [{absent}, {one}]"), 0),
        (
            format!("substituteFrom: [{absent}], substitute: {{APP: ebw}}"),
            0,
        ),
        (
            format!("substituteFrom: [{absent}], substitute: {{OTHER: a}}"),
            1,
        ),
        (format!("substituteFrom: [{one}, {absent}]"), 1),
    ] {
        deploy(&sandbox, &format!("postBuild: {{{post_build}}}"));
        assert_eq!(sandbox.gap_reasons().len(), gaps, "{post_build}");
        assert_eq!(faulty_despite_gaps(&sandbox, &[]).len(), 1, "{post_build}");
    }
    sandbox
        .strew(&["check"])
        .prints("Secret/absent is not in this repository, and may change `${APP}`");
    sandbox.write("strew.yaml", "build: {variables: {APP: web}}\n");
    assert!(faulty(&sandbox, &[]).is_empty());
}

#[test]
fn an_unset_variable_is_a_gap_wherever_a_finding_may_rest_on_it() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "postBuild: {substitute: {OTHER: a}}");
    let scaled = "minReplicas: 1\nmaxReplicas: 3\nscaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}";
    sandbox.write(
        "apps/scaler.yaml",
        object("autoscaling/v2", "HorizontalPodAutoscaler", "web", scaled),
    );
    let web =
        deployment("web", "web").replacen("  name: web\n", "  name: web\n  namespace: ops\n", 1);
    for (old, new, is_gap) in [
        ("name: web", "name: ${V}", true),
        ("namespace: ops", "namespace: ${V}", true),
        (
            "labels:\n        app: web",
            "labels:\n        app: ${V}",
            true,
        ),
        ("kind: Deployment", "kind: ${V}", true),
        (
            "      containers:",
            "      ${V}: {}\n      containers:",
            true,
        ),
        ("main:1", "main:${V}", false),
    ] {
        sandbox.write("apps/web.yaml", web.replacen(old, new, 1));
        assert_eq!(!sandbox.gap_reasons().is_empty(), is_gap, "{new}");
    }
}

#[test]
fn a_variable_that_a_chart_branches_on_is_a_gap() {
    let sandbox = sandbox(NEWER);
    deploy(&sandbox, "");
    sandbox.chart("charts/web", "");
    sandbox.write(
        "charts/web/values.yaml",
        "selected: web\nha: false\nmode: single\nhost: a\n",
    );
    sandbox.write(
        "charts/web/templates/more.yaml",
        "{{ if eq .Values.mode \"ha\" }}{{ end }}",
    );
    sandbox.write(
        "apps/data.yaml",
        data("ConfigMap", "data", "data: {values.yaml: 'ha: ${V}'}"),
    );
    for (values, gaps) in [
        ("values: {ha: '${V}'}", 1),
        ("values: {mode: '${V}'}", 1),
        ("values: {cache: {enabled: '${V}'}}", 1),
        ("values: ${V}", 1),
        ("valuesFrom: [{kind: ConfigMap, name: data}]", 1),
        ("values: {host: '${V}'}", 0),
    ] {
        sandbox.write(
            "apps/web.yaml",
            helm_release("web", &format!("{CHART}\n{values}")),
        );
        assert_eq!(sandbox.gap_reasons(), vec!["placeholder"; gaps], "{values}");
    }
}
