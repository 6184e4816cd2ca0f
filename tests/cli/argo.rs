//! What Argo CD deploys, as far as that needs no program.

use crate::support::Sandbox;
use crate::support::deployed::deployment;
use crate::support::gitops::{OWN_URL, application, application_set};

fn folder(path: &str, more: &str) -> String {
    format!("source: {{repoURL: '{OWN_URL}', path: {path}, {more}}}")
}

fn repository() -> Sandbox {
    let sandbox = Sandbox::repository(&[("web/web.yaml", &deployment("web", "web"))]);
    sandbox.add_remote();
    sandbox
}

/// The names of the Applications of a set with these further fields, whose template has this name.
fn generated(sandbox: &Sandbox, name: &str, more: &str) -> Vec<String> {
    let template = format!(
        "template:\n  metadata: {{name: '{name}'}}\n  spec:\n    {}",
        folder("web", "")
    );
    sandbox.write(
        "set.yaml",
        application_set("set", &format!("{more}\n{template}")),
    );
    let builds = sandbox.builds(&[]).into_iter();
    builds
        .map(|it| {
            it.replace("Application/ops/", "")
                .replace(": as-written", "")
        })
        .collect()
}

fn git(fields: &str) -> String {
    format!("{{git: {{repoURL: '{OWN_URL}', revision: main, {fields}}}}}")
}

#[test]
fn each_destination_is_a_target_and_an_application_may_deploy_itself() {
    let sandbox = repository();
    sandbox.write("apps/root.yaml", application("root", &folder("apps", "")));
    sandbox.write("apps/near.yaml", application("near", &folder("web", "")));
    let far = application("far", &folder("web", ""));
    sandbox.write(
        "apps/far.yaml",
        far.replace("name: in-cluster", "server: 'https://eu.example/'"),
    );
    let expected = [
        "eu.example: Application/ops/far",
        "in-cluster: Application/ops/near",
        "in-cluster: Application/ops/root",
    ];
    assert_eq!(sandbox.builds_by_target(), expected);
    // With no remote, the Application that deploys its own file tells which repository this is.
    sandbox.git(&["remote", "remove", "origin"]);
    assert_eq!(sandbox.builds_by_target(), expected);
    assert!(sandbox.gap_reasons().is_empty());
}

#[test]
fn namesakes_belong_to_different_clusters() {
    let sandbox = repository();
    for cluster in ["prod", "test"] {
        sandbox.write(
            &format!("{cluster}/web.yaml"),
            application("web", &folder("web", "")),
        );
    }
    assert_eq!(
        sandbox.builds_by_target(),
        ["prod: Application/ops/web", "test: Application/ops/web"]
    );
}

#[test]
fn a_directory_is_read_as_its_settings_say() {
    let sandbox = repository();
    sandbox.write("web/deep/a.yml", deployment("a", "a"));
    sandbox.write("web/deep/old/b.yaml", deployment("b", "b"));
    sandbox.write(
        "web/c.yaml",
        format!("# +argocd:skip-file-rendering\n{}", deployment("c", "c")),
    );
    for (settings, objects) in [
        ("{}", "1 object "),
        ("{recurse: true}", "3 objects"),
        (
            "{recurse: true, include: '{*.yml,*/b.yaml}', exclude: '*/old/*'}",
            "1 object ",
        ),
    ] {
        sandbox.write(
            "app.yaml",
            application("web", &folder("web", &format!("directory: {settings}"))),
        );
        sandbox
            .strew(&["targets"])
            .prints(&format!("Application/ops/web  {objects}"));
    }
}

#[test]
fn what_only_argo_cd_can_build_is_a_gap() {
    let sandbox = repository();
    sandbox.write("code/main.jsonnet", "{}");
    for (source, reason) in [
        (folder("web", "plugin: {name: tanka}"), "not-offline"),
        (folder("code", ""), "not-offline"),
        (folder("web", "targetRevision: v1.2.3"), "not-offline"),
        (
            folder("web", "helm: {releaseName: a}, kustomize: {namePrefix: a}"),
            "build-failed",
        ),
        (folder("absent", ""), "build-failed"),
        (folder("../..", ""), "build-failed"),
        (
            "source: {repoURL: charts.example, chart: web, targetRevision: 1.0.0}".into(),
            "not-fetched",
        ),
    ] {
        sandbox.write("app.yaml", application("web", &source));
        assert_eq!(sandbox.gap_reasons(), [reason], "{source}");
    }
}

#[test]
fn git_generators_give_the_same_rows_in_both_syntaxes() {
    let sandbox = repository();
    for name in ["EU_1", "us", "old", ".hidden", "us/deep"] {
        sandbox.write(
            &format!("envs/{name}/env.json"),
            "{\"size\": {\"pods\": 3}}",
        );
    }
    let folders = git("directories: [{path: envs/old, exclude: true}, {path: envs/*}]");
    let files = git("files: [{path: 'envs/u*/env.json'}], pathParamPrefix: at");
    let [folders, files] = [folders, files].map(|it| format!("generators: [{it}]"));
    let go = |generators| format!("goTemplate: true\n{generators}");

    let expected = ["envs-eu-1", "envs-us"];
    assert_eq!(
        generated(
            &sandbox,
            "{{path[0]}}-{{path.basenameNormalized}}",
            &folders
        ),
        expected
    );
    let name = "{{index .path.segments 0}}-{{.path.basenameNormalized}}";
    assert_eq!(generated(&sandbox, name, &go(&folders)), expected);

    let expected = ["deep-3", "us-3"];
    assert_eq!(
        generated(&sandbox, "{{at.path.basename}}-{{size.pods}}", &files),
        expected
    );
    assert_eq!(
        generated(
            &sandbox,
            "{{.at.path.basename}}-{{.size.pods}}",
            &go(&files)
        ),
        expected
    );
}

#[test]
fn a_matrix_multiplies_a_merge_overrides_and_a_selector_filters() {
    let sandbox = repository();
    sandbox.write("eu/a/x.txt", "");
    sandbox.write("eu/b/x.txt", "");
    sandbox.write("us/c/x.txt", "");
    let list = "{list: {elements: [{env: eu, size: s}], elementsYaml: '[{env: us, size: s}]'}}";
    let folders = git("directories: [{path: '{{env}}/*'}], values: {app: '{{path.basename}}'}");
    let matrix = format!("generators: [{{matrix: {{generators: [{list}, {folders}]}}}}]");
    assert_eq!(
        generated(&sandbox, "{{env}}-{{values.app}}", &matrix),
        ["eu-a", "eu-b", "us-c"]
    );

    let larger = "{list: {elements: [{env: us, size: l}, {env: ap, size: l}]}}";
    let merge = format!("merge: {{mergeKeys: [env], generators: [{list}, {larger}]}}");
    let name = "{{env}}-{{size}}";
    assert_eq!(
        generated(&sandbox, name, &format!("generators: [{{{merge}}}]")),
        ["eu-s", "us-l"]
    );
    let selected = format!("generators: [{{{merge}, selector: {{matchLabels: {{size: l}}}}}}]");
    assert_eq!(generated(&sandbox, name, &selected), ["us-l"]);
}

#[test]
fn a_generator_or_a_function_that_needs_argo_cd_is_a_gap_and_the_other_rows_are_built() {
    let sandbox = repository();
    let generators = "generators: [{pullRequest: {}}, {list: {elements: [{env: eu}]}}]";
    let gap = |line| format!("ApplicationSet/ops/set: unbuilt, not-offline set.yaml:{line}");
    assert_eq!(
        generated(&sandbox, "{{env}}", generators),
        ["eu".into(), gap(6)]
    );
    let list = "goTemplate: true\ngenerators: [{list: {elements: [{env: eu}]}}]";
    assert_eq!(generated(&sandbox, "{{ uuidv4 }}", list), [gap(9)]);
    let patched = format!("{list}\ntemplatePatch: 'metadata: {{name: {{{{ .env | upper }}}}}}'");
    assert_eq!(generated(&sandbox, "any", &patched), ["EU"]);
}

fn cluster_secret(name: &str, env: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {env}\n  labels: {{argocd.argoproj.io/secret-type: cluster, env: {env}}}\n\
         stringData: {{name: '{name}', server: 'https://{env}.example'}}\n"
    )
}

#[test]
fn clusters_come_from_secrets_and_settings_and_name_their_targets() {
    let sandbox = repository();
    let all = "generators: [{clusters: {}}]";
    let prod = "generators: [{clusters: {selector: {matchLabels: {env: prod}}}}]";
    let gap = "ApplicationSet/ops/set: unbuilt, not-offline set.yaml:6";
    assert_eq!(generated(&sandbox, "{{name}}", all), ["in-cluster", gap]);

    sandbox.write(
        "clusters.yaml",
        cluster_secret("West", "prod") + &cluster_secret("lab", "test"),
    );
    assert_eq!(
        generated(&sandbox, "{{nameNormalized}}", all),
        ["west", "lab", "in-cluster"]
    );
    let flat = "goTemplate: true\ngenerators: [{clusters: {flatList: true}}]";
    assert_eq!(generated(&sandbox, "n{{ len .clusters }}", flat), ["n3"]);
    let far = application("far", &folder("web", ""));
    sandbox.write(
        "set.yaml",
        far.replace("name: in-cluster", "server: 'https://prod.example/'"),
    );
    assert_eq!(sandbox.builds_by_target(), ["West: Application/ops/far"]);

    sandbox.write(
        "clusters.yaml",
        cluster_secret("ENC[AES256_GCM,data:YQ==]", "prod"),
    );
    assert_eq!(generated(&sandbox, "{{name}}", prod), [gap]);
    sandbox.write(
        "strew.yaml",
        "build: {clusters: [{name: east, labels: {env: prod}}, {name: lab}]}\n",
    );
    assert_eq!(
        generated(&sandbox, "{{name}}-{{metadata.labels.env}}", prod),
        ["east-prod"]
    );
}

#[test]
fn a_plugin_has_the_rows_that_the_settings_give_it() {
    let sandbox = repository();
    let plugin = "goTemplate: true\ngenerators: [{plugin: {configMapRef: {name: tenants}, input: {parameters: {tier: gold}}}}]";
    let name = "{{ .site.name }}-{{ .generator.input.parameters.tier }}";
    assert_eq!(
        generated(&sandbox, name, plugin),
        ["ApplicationSet/ops/set: unbuilt, not-offline set.yaml:7"]
    );
    sandbox.write(
        "strew.yaml",
        "build: {generators: {tenants: [{site: {name: shop}}]}}\n",
    );
    assert_eq!(generated(&sandbox, name, plugin), ["shop-gold"]);
}

#[test]
fn a_chart_of_rows_that_are_not_known_is_not_built_with_its_defaults() {
    let sandbox = repository();
    sandbox.chart("charts/cache", "");
    for path in ["charts/cache", "'charts/{{name}}'", "'{{path}}'"] {
        let generators = format!(
            "[{{matrix: {{generators: [{}, {{scmProvider: {{}}}}]}}}}]",
            git("directories: [{path: charts/*}]")
        );
        let spec = format!(
            "generators: {generators}\ntemplate: {{spec: {{{}}}}}",
            folder(path, "")
        );
        sandbox.write("set.yaml", application_set("set", &spec));
        assert_eq!(
            sandbox.builds(&[]),
            ["ApplicationSet/ops/set: unbuilt, not-offline set.yaml:6"],
            "{path}"
        );
    }
}

#[test]
fn an_unknown_field_or_a_refused_generator_is_a_gap() {
    let sandbox = repository();
    let twice = "{list: {elements: [{env: eu}, {env: eu}]}}";
    for (generator, reason) in [
        (git("directory: [{path: web}]"), "not-offline"),
        ("{list: {elements: [{env: 3}]}}".into(), "build-failed"),
        (
            format!("{{merge: {{mergeKeys: [env], generators: [{twice}, {twice}]}}}}"),
            "build-failed",
        ),
    ] {
        let builds = generated(&sandbox, "{{env}}", &format!("generators: [{generator}]"));
        assert_eq!(
            builds,
            [format!(
                "ApplicationSet/ops/set: unbuilt, {reason} set.yaml:6"
            )]
        );
    }
    sandbox.write(
        "set.yaml",
        application("web", &folder("web", "directory: {recursive: true}")),
    );
    assert_eq!(
        sandbox.builds(&[]),
        ["Application/ops/web: as-written, not-offline set.yaml:7"]
    );
}

#[test]
fn an_object_that_argo_cd_skips_is_not_deployed() {
    let sandbox = repository();
    let annotated = "metadata:\n  annotations: {argocd.argoproj.io/hook: Skip}\n";
    sandbox.write(
        "web/old.yaml",
        deployment("old", "old").replacen("metadata:\n", annotated, 1),
    );
    sandbox.write("app.yaml", application("web", &folder("web", "")));
    sandbox
        .strew(&["targets"])
        .prints("Application/ops/web  1 object ");
}

#[test]
fn values_that_argo_cd_would_refuse_or_that_are_encrypted_are_a_gap() {
    let cipher = "'ENC[AES256_GCM,data:YQ==,type:str]'";
    for (helm, words) in [
        ("valueFiles: prod.yaml".into(), "`valueFiles` is a string"),
        (
            "valueFiles: [$valeus/prod.yaml], ignoreMissingValueFiles: true".into(),
            "no source has the `ref`",
        ),
        (
            "valueFiles: [../../prod.yaml], ignoreMissingValueFiles: true".into(),
            "outside the repository",
        ),
        (
            "parameters: [{name: replicas, vaule: '3'}]".into(),
            "no field `vaule`",
        ),
        (format!("valuesObject: {{app: {cipher}}}"), "are encrypted"),
        (
            format!("parameters: [{{name: app, value: {cipher}}}]"),
            "are encrypted",
        ),
    ] {
        let sandbox = repository();
        sandbox.write(
            "web/Chart.yaml",
            "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        );
        let sources = format!("sources: [{{repoURL: '{OWN_URL}', path: web, helm: {{{helm}}}}}]");
        sandbox.write("web.yaml", application("web", &sources));
        sandbox.strew(&["targets"]).prints(words);
    }
}

#[test]
fn a_generator_that_cannot_mean_what_it_says_is_a_gap() {
    let sandbox = repository();
    for (generator, words) in [
        (git("directories: [{path: '[a'}]"), "is no glob"),
        (git(""), "needs `directories` or `files`"),
        (
            "{list: {elements: [{a: b}]}, selector: {matchLabel: {a: c}}}".into(),
            "no field `matchLabel`",
        ),
    ] {
        generated(&sandbox, "web", &format!("generators: [{generator}]"));
        sandbox.strew(&["targets"]).prints(words);
    }
}
