//! What Flux deploys, as far as that needs no program. The live suite runs these again, with `flux` as the referee.

use super::flux_repository;
use crate::support::deployed::deployment;
use crate::support::gitops::{OWN_URL, helm_release, kustomization, object, source};
use crate::support::{Sandbox, each, text};

const MISSES: &str = "spread-selector-misses-own-pods";

/// One cluster, whose Kustomization `apps` has these further fields. It has no remote.
fn cluster(more: &str) -> Sandbox {
    let sandbox = flux_repository(&[("apps/web.yaml", &deployment("web", "web"))]);
    sandbox.bootstrap("clusters/prod");
    sandbox.write(
        "clusters/prod/apps.yaml",
        kustomization("apps", "./apps", more),
    );
    sandbox
}

/// How many objects the build `apps` has.
fn objects_of_apps(sandbox: &Sandbox) -> String {
    let listed = sandbox.strew(&["targets"]).expect(0).stdout;
    let line = listed
        .lines()
        .find(|line| line.contains("Kustomization/ops/apps"));
    line.unwrap().split_whitespace().nth(1).unwrap().into()
}

#[test]
fn each_entry_point_is_a_target_with_all_that_it_reaches() {
    let sandbox = cluster("");
    sandbox.bootstrap("clusters/test");
    sandbox.write("clusters/test/apps.yaml", kustomization("apps", "apps", ""));
    sandbox.write("apps/kustomization.yaml", "resources: [web.yaml]\n");
    let expected = [
        "clusters/prod: Kustomization/ops/apps",
        "clusters/prod: Kustomization/ops/sync",
        "clusters/test: Kustomization/ops/apps",
        "clusters/test: Kustomization/ops/sync",
    ];
    assert_eq!(sandbox.builds_by_target(), expected);
    assert!(sandbox.gap_reasons().is_empty());
}

#[test]
fn a_cycle_is_followed_once() {
    let sandbox = flux_repository(&[
        ("a/next.yaml", &kustomization("b", "b", "")),
        ("b/next.yaml", &kustomization("a", "a", "")),
        (
            "own.yaml",
            &source("GitRepository", "own", &format!("url: {OWN_URL}")),
        ),
    ]);
    sandbox.add_remote();
    assert_eq!(
        sandbox.builds_by_target(),
        ["a: Kustomization/ops/a", "a: Kustomization/ops/b"]
    );
}

#[test]
fn a_path_that_exists_here_does_not_make_another_repository_this_one() {
    let sandbox = cluster("");
    let tenant = source("GitRepository", "tenant", "url: https://git.example/tenant");
    let at_top = kustomization("top", "./", "").replace("name: own", "name: tenant");
    sandbox.write("clusters/prod/tenant.yaml", tenant + &at_top);
    sandbox.edit("clusters/prod/apps.yaml", "name: own", "name: tenant");
    let builds = sandbox.builds(&[]);
    assert_eq!(
        builds
            .iter()
            .filter(|build| build.contains("unbuilt, not-fetched"))
            .count(),
        2,
        "{builds:?}"
    );

    sandbox.write("vendor/apps/db.yaml", deployment("db", "bd"));
    sandbox.write(
        "strew.yaml",
        "build: {sources: {'git@git.example:tenant.git': vendor}}\n",
    );
    assert!(
        sandbox
            .builds(&[])
            .iter()
            .all(|build| build.ends_with("as-written"))
    );
}

#[test]
fn a_revision_that_git_lacks_is_judged_from_the_files_at_hand_and_says_so() {
    let sandbox = cluster("");
    sandbox.write("apps/web.yaml", deployment("web", "wbe"));
    sandbox.edit(
        "clusters/prod/sync.yaml",
        "  url:",
        "  ref: {tag: first}\n  url:",
    );
    assert_eq!(
        sandbox.findings(&[]),
        [format!("{MISSES} apps/web.yaml:24")]
    );
    assert_eq!(sandbox.gap_reasons(), ["not-offline"]);
    sandbox.write(
        "strew.yaml",
        format!("build: {{sources: {{'{OWN_URL}': .}}}}\n"),
    );
    assert!(sandbox.gap_reasons().is_empty());
}

#[test]
fn a_bare_folder_leaves_out_what_the_source_ignores() {
    let sandbox = cluster("");
    for name in [
        "deep/a.yml",
        "draft/b.yaml",
        "c.json",
        ".github/d.yaml",
        "local.yaml",
    ] {
        sandbox.write(
            &format!("apps/{name}"),
            deployment(&name.replace(['/', '.'], ""), "x"),
        );
    }
    sandbox.write(".gitignore", "local.yaml\n");
    assert_eq!(objects_of_apps(&sandbox), "3");
    // With any pattern, the default ones no longer apply.
    sandbox.write(".sourceignore", "draft/\ndeep/\n");
    assert_eq!(objects_of_apps(&sandbox), "2");
    sandbox.write("apps/.sourceignore", "!deep/a.yml\n");
    assert_eq!(objects_of_apps(&sandbox), "3");
    sandbox.edit(
        "clusters/prod/sync.yaml",
        "  url:",
        "  ignore: \"/apps/*.yaml\\n.github\"\n  url:",
    );
    assert_eq!(objects_of_apps(&sandbox), "1");
}

#[test]
fn an_artifact_that_is_packed_from_a_folder_is_found_by_the_bootstrap_name() {
    let flux = |name, path, kind, source| {
        let spec = format!("sourceRef: {{kind: {kind}, name: {source}}}\npath: {path}");
        object(
            "kustomize.toolkit.fluxcd.io/v1",
            "Kustomization",
            name,
            &spec,
        )
    };
    let generator = "sources: [{alias: all, kind: OCIRepository, name: flux-system}]\n\
                     artifacts: [{name: part, copy: [{from: '@all/apps/web/**', to: '@artifact/'}]}]";
    let sandbox = flux_repository(&[
        (
            "k8s/prod/start.yaml",
            &flux("start", "./list", "OCIRepository", "flux-system"),
        ),
        (
            "k8s/list/web.yaml",
            &flux("web", "./", "ExternalArtifact", "part"),
        ),
        (
            "k8s/list/other.yaml",
            &flux("other", "./apps/web", "OCIRepository", "other"),
        ),
        (
            "k8s/list/parts.yaml",
            &object(
                "source.extensions.fluxcd.io/v1beta1",
                "ArtifactGenerator",
                "parts",
                generator,
            ),
        ),
        ("k8s/apps/web/web.yaml", &deployment("web", "web")),
    ]);
    let mut builds = sandbox.builds(&[]);
    builds.sort();
    let expected = [
        "Kustomization/ops/other: unbuilt, not-offline k8s/list/other.yaml:6",
        "Kustomization/ops/start: as-written",
        "Kustomization/ops/web: as-written",
    ];
    assert_eq!(builds, expected);
    sandbox.write(
        "strew.yaml",
        "build: {sources: {OCIRepository/other: k8s}}\n",
    );
    assert!(sandbox.gap_reasons().is_empty());
}

#[test]
fn a_flux_instance_is_an_entry_point() {
    let sync = format!(
        "sync: {{kind: GitRepository, url: '{OWN_URL}', ref: refs/heads/main, path: apps}}"
    );
    let instance = object("fluxcd.controlplane.io/v1", "FluxInstance", "flux", &sync);
    let sandbox = flux_repository(&[
        ("prod/flux.yaml", &instance),
        ("apps/web.yaml", &deployment("web", "web")),
    ]);
    sandbox.add_remote();
    assert_eq!(sandbox.builds(&[]), ["Kustomization/ops/ops: as-written"]);
}

#[test]
fn values_that_only_the_cluster_has_are_a_gap_if_they_may_decide_placement() {
    let sandbox = cluster("");
    sandbox.chart("charts/db", "");
    let lacks = |reference: &str| {
        let chart =
            "chart: {spec: {chart: charts/db, sourceRef: {kind: GitRepository, name: own}}}";
        sandbox.write(
            "apps/db.yaml",
            helm_release("db", &format!("{chart}\nvaluesFrom: [{reference}]")),
        );
        sandbox.gap_reasons().contains(&"not-offline".into())
    };
    assert!(lacks("{kind: Secret, name: db}"));
    assert!(lacks(
        "{kind: Secret, name: db, valuesKey: count, targetPath: replicaCount}"
    ));
    assert!(!lacks(
        "{kind: Secret, name: db, valuesKey: word, targetPath: auth.password}"
    ));
    assert!(lacks("{kind: Secret, name: db, optional: true}"));
    assert!(!lacks(
        "{kind: Secret, name: db, optional: true, targetPath: auth.password}"
    ));
    let sealed = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {values.yaml: 'ENC[AES256_GCM,data:x]'}\n";
    sandbox.write("apps/secret.yaml", sealed);
    assert!(lacks("{kind: Secret, name: db, optional: true}"));
    assert!(!lacks(
        "{kind: Secret, name: db, optional: true, valuesKey: other}"
    ));
}

#[test]
fn with_nothing_remote_there_is_nothing_to_fetch() {
    cluster("")
        .strew(&["fetch"])
        .expect(0)
        .prints("Nothing to fetch.");
}

#[test]
fn a_release_with_no_source_is_said_to_have_none() {
    let patch = helm_release("web", "chart: {spec: {version: 2.0.0}}");
    flux_repository(&[("patch.yaml", &patch)])
        .strew(&["check"])
        .expect(0)
        .says("HelmRelease/ops/web names no source");
}

#[test]
fn a_remote_is_compared_as_git_would_contact_it() {
    let sandbox = cluster("");
    sandbox.write(
        "clusters/prod/sync.yaml",
        source("GitRepository", "own", &format!("url: {OWN_URL}")),
    );
    sandbox.git(&["remote", "add", "origin", "work:deploy"]);
    assert_eq!(sandbox.gap_reasons(), ["not-fetched"]);
    sandbox.git(&["config", "url.https://git.example/team/.insteadOf", "work:"]);
    assert!(sandbox.gap_reasons().is_empty());
}

/// The targets of Kustomizations in these files, each named for its file, with no bootstrap in any.
fn targets_of(files: &[(&str, &str)]) -> Vec<String> {
    let own = source("GitRepository", "own", &format!("url: {OWN_URL}"));
    let sandbox = flux_repository(&[
        ("own.yaml", &own),
        ("apps/web.yaml", &deployment("web", "web")),
    ]);
    sandbox.add_remote();
    for (file, more) in files {
        let name = file.rsplit('/').next().unwrap();
        sandbox.write(&format!("{file}.yaml"), kustomization(name, "apps", more));
    }
    let builds = sandbox.builds_by_target();
    let mut targets = Vec::from_iter(
        builds
            .iter()
            .map(|build| build.split(':').next().unwrap().to_owned()),
    );
    targets.dedup();
    targets
}

#[test]
fn one_cluster_is_one_target_however_its_folders_lie() {
    assert_eq!(
        targets_of(&[("prod/a", ""), ("prod/more/b", ""), ("test/a", "")]),
        ["prod", "test"]
    );
    assert_eq!(
        targets_of(&[
            ("clusters/prod/x/a", ""),
            ("clusters/prod/y/b", ""),
            ("clusters/test/c", "")
        ]),
        ["clusters/prod", "clusters/test"]
    );
    assert_eq!(
        targets_of(&[("prod/x/a", ""), ("prod/y/b", "dependsOn: [{name: a}]")]),
        ["prod"]
    );
}

#[test]
fn folders_stay_apart_where_a_name_repeats_or_nothing_joins_them() {
    assert_eq!(
        targets_of(&[("clusters/eu/prod/a", ""), ("clusters/eu/test/a", "")]),
        ["clusters/eu/prod", "clusters/eu/test"]
    );
    assert_eq!(
        targets_of(&[("sites/prod/a", ""), ("sites/test/b", "")]),
        ["sites/prod", "sites/test"]
    );
}

fn operator_object(kind: &str, name: &str, spec: &str) -> String {
    object("fluxcd.controlplane.io/v1", kind, name, spec)
}

/// A set of one Deployment for each input, with these further fields.
fn resource_set(more: &str) -> String {
    let web = deployment("<< inputs.name >>", "<< inputs.selected >>")
        .replace("replicas: 3", "replicas: << inputs.pods | int >>");
    let item = web.replace('\n', "\n  ");
    operator_object(
        "ResourceSet",
        "teams",
        &format!("{more}\nresources:\n- {item}"),
    )
}

fn pods_by_workload(sandbox: &Sandbox) -> Vec<String> {
    let result = sandbox.json(&["spread", "--zones=a,b,c"]);
    let groups = each(&result["groups"]);
    Vec::from_iter(
        groups.map(|group| format!("{} {}", text(&group["workloads"][0]), group["pods"])),
    )
}

#[test]
fn a_resource_set_is_filled_in_for_each_input() {
    let sandbox = cluster("");
    let inputs =
        "inputs:\n- {name: red, selected: red, pods: 2}\n- {name: blue, selected: blue, pods: '4'}";
    sandbox.write("apps/web.yaml", resource_set(inputs));
    assert_eq!(
        pods_by_workload(&sandbox),
        ["Deployment/red 2", "Deployment/blue 4"]
    );
    assert!(sandbox.gap_reasons().is_empty());
    sandbox.edit("apps/web.yaml", "selected: blue", "selected: bleu");
    assert_eq!(sandbox.findings(&[]), [format!("{MISSES} apps/web.yaml:8")]);
    sandbox.edit("apps/web.yaml", "selected: red, ", "");
    assert!(sandbox.gap_reasons().contains(&"build-failed".into()));
}

#[test]
fn only_a_static_provider_gives_inputs_offline() {
    let sandbox = cluster("");
    sandbox.write("apps/web.yaml", resource_set("inputsFrom: [{name: red}]"));
    let spec = "type: Static\ndefaultValues: {name: red, selected: red, pods: 2}";
    sandbox.write(
        "apps/red.yaml",
        operator_object("ResourceSetInputProvider", "red", spec),
    );
    assert_eq!(pods_by_workload(&sandbox), ["Deployment/red 2"]);

    let permuted = resource_set("inputStrategy: {name: Permute}\ninputsFrom: [{selector: {}}]");
    sandbox.write("apps/web.yaml", permuted.replace("inputs.", "inputs.red."));
    assert_eq!(pods_by_workload(&sandbox), ["Deployment/red 2"]);

    sandbox.edit("apps/red.yaml", "Static", "GitHubPullRequest");
    assert!(pods_by_workload(&sandbox).is_empty());
    assert!(sandbox.gap_reasons().contains(&"not-offline".into()));
}

fn left_over(sandbox: &Sandbox) -> Vec<String> {
    let result = sandbox.json(&["targets"]);
    let targets = each(&result["targets"]).filter(|target| target["leftOver"] == true);
    targets.map(|target| text(&target["name"]).into()).collect()
}

/// A cluster that lists one of two applications, beside an archive and a kustomization that nothing names.
fn cluster_with_left_overs() -> Sandbox {
    let sandbox = cluster("");
    sandbox.write("apps/kustomization.yaml", "resources: [web.yaml]\n");
    let remote = helm_release("db", "chartRef: {kind: OCIRepository, name: absent}");
    sandbox.write("apps/db/release.yaml", &remote);
    sandbox.write(".archive/db/release.yaml", remote.replace("db", "old"));
    sandbox.write("spare/kustomization.yaml", "resources: [cart.yaml]\n");
    sandbox.write("spare/cart.yaml", deployment("cart", "catr"));
    sandbox
}

#[test]
fn what_no_cluster_reaches_is_checked_and_set_apart() {
    let sandbox = cluster_with_left_overs();
    assert_eq!(left_over(&sandbox), [".archive/db", "apps/db", "spare"]);
    let listed = sandbox.strew(&["targets"]).prints("Left over: 3 targets");
    listed.prints("1 target with 2 builds.");
    let checked = sandbox
        .strew(&["check"])
        .expect(1)
        .prints("spare/cart.yaml");
    let checked = checked.prints("Left over: 2 places not judged");
    assert!(!checked.stdout.contains("Not judged"), "{}", checked.stdout);
    sandbox
        .strew(&["check", "--pedantic"])
        .prints("apps/db/release.yaml:6");

    sandbox.write("strew.yaml", "targets: {mine: [spare]}\n");
    assert_eq!(left_over(&sandbox), [".archive/db", "apps/db"]);
}

#[test]
fn nothing_is_left_over_where_no_controller_says_what_is_deployed() {
    let sandbox = cluster_with_left_overs();
    sandbox.write(
        "apps/kustomization.yaml",
        "resources: [web.yaml]\nnamespace: needs-kustomize\n",
    );
    assert_eq!(left_over(&sandbox), [".archive/db"]);
    std::fs::remove_dir_all(sandbox.path("clusters")).unwrap();
    assert!(left_over(&sandbox).is_empty());
}

#[test]
fn part_of_a_workload_is_a_gap_and_no_fault() {
    let sandbox = cluster("");
    sandbox.edit(
        "apps/web.yaml",
        "  selector:\n    matchLabels:\n      app: web\n",
        "",
    );
    sandbox.edit(
        "apps/web.yaml",
        "    metadata:\n      labels:\n        app: web\n",
        "",
    );
    assert_eq!(sandbox.findings(&[]), [""; 0]);
    assert_eq!(sandbox.gap_reasons(), ["not-offline"]);
}

#[test]
fn gaps_come_with_the_settings_that_close_them() {
    let sandbox = cluster("");
    sandbox.write(
        "apps/web.yaml",
        deployment("web", "${APP}") + "---\n" + &deployment("db", "${DB}"),
    );
    let lines = "    build:\n      variables:\n        APP: VALUE\n        DB: VALUE\n";
    sandbox
        .strew(&["check"])
        .prints("Not judged: 2 places")
        .prints(lines);
    sandbox
        .strew(&["check", "--format=markdown"])
        .prints("```yaml\nbuild:\n  variables:\n    APP: VALUE\n");
}

#[test]
fn the_branch_that_diff_compares_with_is_taken_for_the_base() {
    let sandbox = cluster("");
    sandbox.edit(
        "clusters/prod/sync.yaml",
        "  url:",
        "  ref: {branch: stable}\n  url:",
    );
    sandbox.commit();
    sandbox.git(&["branch", "stable"]);
    sandbox.edit("apps/web.yaml", "replicas: 3", "replicas: 1");
    let impact = sandbox.json(&["diff", "stable"]);
    assert_eq!(impact["spread"][0]["target"], "clusters/prod");
}

#[test]
fn a_file_that_is_no_object_is_an_error_in_a_bare_folder_until_the_source_ignores_it() {
    let sandbox = cluster("");
    sandbox.write("apps/settings.yaml", "# Ours.\ncolour: blue\n");
    assert_eq!(
        sandbox.findings(&[]),
        ["build-stray-file apps/settings.yaml:2"]
    );
    assert_eq!(sandbox.gap_reasons(), ["build-failed"]);
    sandbox.write(".sourceignore", "settings.yaml\n");
    sandbox.strew(&["check", "--fail-on-gaps"]).expect(0);
}

#[test]
fn two_releases_of_one_name_that_differ_are_both_followed() {
    let sandbox = cluster("");
    for (file, source) in [("a", "first"), ("b", "first"), ("c", "second")] {
        let spec = format!("chartRef: {{kind: OCIRepository, name: {source}}}");
        sandbox.write(&format!("apps/{file}.yaml"), helm_release("db", &spec));
    }
    let mut builds = sandbox.builds_by_target();
    builds.retain(|build| build.contains("HelmRelease"));
    assert_eq!(builds.len(), 2, "{builds:?}");
    sandbox
        .strew(&["check"])
        .prints("its folder has HelmRelease/db twice");
}

#[test]
fn a_kustomization_that_lists_what_is_no_object_is_not_taken_as_written() {
    let sandbox = cluster("");
    sandbox.write(
        "apps/kustomization.yaml",
        "resources: [web.yaml, values.yaml]\n",
    );
    sandbox.write("apps/values.yaml", "# Later: more.\n");
    assert!(sandbox.gap_reasons().is_empty());
    sandbox.write("apps/values.yaml", "colour: blue\n");
    assert!(sandbox.gap_reasons().contains(&"program-missing".into()));
}

#[test]
fn what_a_kustomization_lists_and_the_source_leaves_out_is_a_gap() {
    let sandbox = cluster("");
    sandbox.write(
        "apps/kustomization.yaml",
        "resources: [web.yaml, ../base]\n",
    );
    sandbox.write("base/kustomization.yaml", "resources: [db.yaml]\n");
    sandbox.write("base/db.yaml", deployment("db", "db"));
    for (pattern, place) in [
        ("db.yaml", "base/kustomization.yaml:1"),
        ("base/", "apps/kustomization.yaml:1"),
        ("apps/", "clusters/prod/apps.yaml:7"),
    ] {
        sandbox.write(".sourceignore", pattern);
        let builds = sandbox.builds(&[]).join("\n");
        assert!(
            builds.contains(&format!("build-failed {place}")),
            "{builds}"
        );
    }
    sandbox.write(".sourceignore", "*.md");
    assert!(sandbox.gap_reasons().is_empty());
}

#[cfg(unix)]
#[test]
fn a_source_has_no_links() {
    let sandbox = cluster("");
    sandbox.write("apps/kustomization.yaml", "resources: [link.yaml]\n");
    std::os::unix::fs::symlink("web.yaml", sandbox.path("apps/link.yaml")).unwrap();
    sandbox
        .strew(&["check"])
        .prints("its source leaves out apps/link.yaml");
}

#[test]
fn what_is_no_list_of_paths_fails_the_build() {
    let sandbox = cluster("");
    for fields in [
        "resources: [web.yaml, {path: db.yaml}]",
        "resources: [web.yaml, null]",
        "resources: [web.yaml, 12]",
        "resources: web.yaml",
        "resources: [web.yaml]\npatchesStrategicMerge: [{a: b}]",
        "resources: [web.yaml]\ntransformers: [{kind: LabelTransformer}]",
        "resources: [web.yaml]\nconfigMapGenerator: [{name: a, envs: [[b]]}]",
    ] {
        sandbox.write("apps/kustomization.yaml", fields);
        sandbox.strew(&["check"]).prints("where kustomize wants a");
    }
}

#[test]
fn an_included_folder_brings_what_its_own_source_includes_there() {
    let sandbox = cluster("");
    let sources = "build: {sources: {git.example/middle: middle, git.example/inner: inner}}\n";
    sandbox.write("strew.yaml", sources);
    sandbox.write("middle/lent/cart.yaml", deployment("cart", "cart"));
    sandbox.write("inner/lent/db.yaml", deployment("db", "db"));
    let include = "  include: [{repository: {name: middle}, fromPath: lent, toPath: apps/more}]\n";
    sandbox.edit(
        "clusters/prod/sync.yaml",
        "  url:",
        &format!("{include}  url:"),
    );
    for (to, objects) in [("lent/deep", "3"), (".", "3"), ("elsewhere", "2")] {
        let middle = format!(
            "url: https://git.example/middle\ninclude: [{{repository: {{name: inner}}, toPath: {to}}}]"
        );
        let inner = source("GitRepository", "inner", "url: https://git.example/inner");
        sandbox.write(
            "clusters/prod/lent.yaml",
            source("GitRepository", "middle", &middle) + &inner,
        );
        assert_eq!(objects_of_apps(&sandbox), objects, "{to}");
    }
}

#[test]
fn a_path_or_a_chart_that_the_source_does_not_check_out_is_a_gap() {
    let sandbox = cluster("");
    sandbox.chart("charts/db", "");
    let chart = "chart: {spec: {chart: charts/db, sourceRef: {kind: GitRepository, name: own}}}";
    sandbox.write("clusters/prod/db.yaml", helm_release("db", chart));
    let sparse = "  sparseCheckout: [./clusters]\n  url:";
    sandbox.edit("clusters/prod/sync.yaml", "  url:", sparse);
    let listed = sandbox.strew(&["targets", "--format=json"]);
    listed
        .prints("leaves out its `path`")
        .prints("leaves out its chart");
    sandbox.edit(
        "clusters/prod/sync.yaml",
        "./clusters",
        "apps, charts, clusters",
    );
    assert!(!sandbox.gap_reasons().contains(&"build-failed".into()));
}

#[test]
fn flux_refuses_a_variable_with_a_dash_in_its_name() {
    cluster("postBuild: {substitute: {zone-key: a}}")
        .strew(&["check"])
        .prints("`zone-key` is no name of a variable");
}
