//! strew as a kustomize function.

use crate::manual::{paste, snippet};
use crate::objects::*;
use crate::support::{Run, Sandbox, parse};

fn transformer() -> Sandbox {
    Sandbox::with(&[
        (
            "kustomization.yaml",
            &snippet("# kustomization.yaml, with a transformer\n"),
        ),
        ("strew-function.yaml", &snippet("# strew-function.yaml\n")),
        ("dns.yaml", CLUSTER),
    ])
}

fn add(sandbox: &Sandbox, lines: &str) {
    sandbox.write(
        "kustomization.yaml",
        sandbox.read("kustomization.yaml") + lines,
    );
}

fn build(sandbox: &Sandbox) -> Run {
    paste(sandbox, &snippet("# kustomize\n"), &[])
}

#[test]
fn a_transformer_with_no_arguments_fails_at_the_faulty_line_and_expands_once_mended() {
    let sandbox = transformer();
    assert!(!sandbox.read("strew-function.yaml").contains("args"));
    let mended = build(&sandbox).expect(0).stdout;
    assert_expanded(&mended, &[]);
    assert!(
        !mended.contains("config.kubernetes.io") && !mended.contains("config.k8s.io"),
        "{mended}"
    );

    sandbox.edit("dns.yaml", "maxSkew: 1", "maxSkew: 0");
    add(&sandbox, "buildMetadata: [originAnnotations]\n");
    assert_quotes_bad_skew(&refused(build(&sandbox)).says("(from dns.yaml)").stderr);
}

#[test]
fn a_generator_fails_at_the_faulty_line_and_expands_once_mended() {
    let edge = snippet("# edge.yaml\n");
    let rule = "replicas: 3\n    placement:\n      spread:\n        - {topologyKey: example.com/rack, maxSkew: 0}";
    let sandbox = Sandbox::with(&[
        (
            "kustomization.yaml",
            &snippet("# kustomization.yaml, with a generator\n"),
        ),
        ("edge.yaml", &edge.replace("replicas: 3", rule)),
    ]);
    assert_quotes_bad_skew(&refused(build(&sandbox)).stderr);
    sandbox.write("edge.yaml", edge);
    let mended = build(&sandbox).expect(0).stdout;
    assert_expanded(&mended, &[]);
    assert!(!mended.contains("config.kubernetes.io"), "{mended}");
}

#[test]
fn arguments_and_data_configure_the_function() {
    let sandbox = transformer();
    sandbox.edit(
        "strew-function.yaml",
        "path: strew\n",
        "path: strew\n        args: [post-render, --no-service-account]\n",
    );
    assert_eq!(titles(&build(&sandbox).expect(0).stdout), GENERATED[..8]);
    sandbox.edit("strew-function.yaml", "fail-on: error", "bindy: operator");
    assert_eq!(
        titles(&build(&sandbox).expect(0).stdout),
        ["Bind9Cluster/edge"]
    );
}

#[test]
fn zones_are_compiled_on_request() {
    let sandbox = transformer();
    sandbox.write("dns.yaml", ZONED);
    sandbox.edit(
        "strew-function.yaml",
        "fail-on: error",
        "compile-zones: \"true\"\n  no-sidecar: \"true\"",
    );
    assert_zone_is_served(&build(&sandbox).expect(0).stdout);
}

#[test]
fn other_objects_come_out_as_they_would_without_the_function() {
    let sandbox = transformer();
    let pod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n  annotations: {on: 'yes', mode: '0700', time: '12:30'}\n\
               spec:\n  volumes:\n  - {name: pages, configMap: {name: pages, defaultMode: 0644}}\n";
    sandbox.write("dns.yaml", pod);
    add(
        &sandbox,
        "configMapGenerator:\n- {name: pages, literals: [n=off]}\n",
    );
    let with = build(&sandbox).expect(0).stdout;
    sandbox.edit(
        "kustomization.yaml",
        "transformers: [strew-function.yaml]\n",
        "",
    );
    assert_eq!(with, build(&sandbox).expect(0).stdout);
    assert_eq!(
        with.matches("name: pages-").count(),
        2,
        "the hash suffix and the reference to it:\n{with}"
    );
}

#[test]
fn a_generated_config_map_is_renamed_in_the_pods_that_mount_it() {
    let sandbox = transformer();
    add(
        &sandbox,
        "configMapGenerator:\n- {name: edge-zones, namespace: dns, literals: [named.conf.zones=]}\n",
    );
    let built = build(&sandbox).expect(0).stdout;
    let name = titles(&built)
        .into_iter()
        .find_map(|title| Some(title.strip_prefix("ConfigMap/edge-zones-")?.to_owned()));
    assert_eq!(
        built
            .matches(&format!("name: edge-zones-{}\n", name.unwrap()))
            .count(),
        4,
        "{built}"
    );
}

#[test]
fn a_prefix_a_namespace_and_labels_beside_it_reach_the_generated_objects() {
    let sandbox = transformer();
    add(
        &sandbox,
        "namePrefix: eu-\nnamespace: names\nlabels:\n- pairs: {team: net}\n",
    );
    let built = build(&sandbox).expect(0).stdout;
    assert_siblings_count_each_other(&built);
    assert!(titles(&built).contains(&"Deployment/eu-edge-primary-0".into()));
    for object in parse(&built) {
        assert_eq!(
            [
                &object["metadata"]["namespace"],
                &object["metadata"]["labels"]["team"]
            ],
            ["names", "net"]
        );
        assert!(!object["spec"].to_string().contains("team"), "{object}");
    }
}

#[test]
fn a_later_label_keeps_the_spread_unless_it_overwrites_a_sibling_label() {
    let sandbox = transformer();
    for file in sandbox.list("") {
        sandbox.write(&format!("base/{file}"), sandbox.read(&file));
    }
    sandbox.write(
        "kustomization.yaml",
        "resources: [base]\nlabels:\n- {pairs: {team: net}, includeSelectors: true}\n",
    );
    let built = build(&sandbox).expect(0).stdout;
    assert_expanded(&built, &[]);
    sandbox.pipe(&["check", "-"], built).expect(0);

    let overwriting = "{pairs: {bindy.firestoned.io/role: edge}, includeTemplates: true}";
    sandbox.write(
        "kustomization.yaml",
        format!("resources: [base]\nlabels:\n- {overwriting}\n"),
    );
    sandbox
        .pipe(&["check", "-"], build(&sandbox).expect(0).stdout)
        .expect(1)
        .says("spread-selector-misses-own-pods");
}

#[test]
fn an_annotation_suppresses_where_a_comment_cannot() {
    let sandbox = transformer();
    sandbox.write(
        "dns.yaml",
        open_policy("shop").replace(
            "  - issuer",
            "  # strew: ignore policy-issuer-only\n  - issuer",
        ),
    );
    refused(build(&sandbox)).says("error[policy-issuer-only]");
    sandbox.edit(
        "dns.yaml",
        "metadata:\n",
        "metadata:\n  annotations: {strew.dev/ignore: policy-issuer-only}\n",
    );
    assert_eq!(
        titles(&build(&sandbox).expect(0).stdout),
        ["PlacementPolicy/shop"]
    );
}

#[test]
fn generated_values_beside_a_base_that_is_not_fetched_are_not_without_effect() {
    let kustomization = "resources: ['https://git.example/team/cache//base?ref=v1']\nconfigMapGenerator: [{name: values, files: [values.yaml]}]\n";
    let sandbox = Sandbox::repository(&[
        ("kustomization.yaml", kustomization),
        ("values.yaml", "replicaCount: 3\n"),
    ]);
    let gate = ["diff", "HEAD", "--fail-on", "weaker"];
    sandbox.write("values.yaml", "replicaCount: 1\n");
    sandbox
        .strew(&gate)
        .expect(1)
        .prints("the change to values.yaml");
}
