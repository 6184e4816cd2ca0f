//! Every host says the same of one repository: `render`, `check`, a pipe into `post-render`, and kustomize's function.

use fastrand::Rng;
use serde_json::Value;

use crate::manual::paste;
use crate::support::{Run, Sandbox, each, parse, pick, text};

const CLUSTER: &str = "apiVersion: bindy.firestoned.io/v1beta1
kind: Bind9Cluster
metadata: {name: edge}
spec:
  primary: {replicas: 3}
";
const MEMBER: &str = "---
apiVersion: bindy.firestoned.io/v1beta1
kind: Bind9Instance
metadata: {name: extra}
spec: {clusterRef: edge, role: secondary}
";
const ZONE: &str = "---
apiVersion: bindy.firestoned.io/v1beta1
kind: DNSZone
metadata:
  name: example
  annotations: {strew.dev/zone-file: files/db}
spec:
  zoneName: example.test
  clusterRef: edge
  soaRecord: {primaryNs: ns.example.net., adminEmail: keeper.example.net., serial: 1,
    refresh: 3600, retry: 600, expire: 604800, negativeTtl: 60}
";
const BASE: &str = "resources: [dns.yaml]
configMapGenerator:
- {name: files, files: [db]}
- {name: zones, literals: ['named.conf.zones=']}
";
const FUNCTION: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: strew
  annotations:
    config.kubernetes.io/function: 'exec: {path: strew}'
data: {compile-zones: 'true', no-sidecar: 'true'}
";
const WITH_FUNCTION: &str = "transformers: [function.yaml]\n";
const MOUNTS_ZONES: &str = "  configMapRefs: {namedConfZones: zones}\n";

/// A base with `objects`, and the overlay `prod`. Each kustomization gains the fields that are given.
fn repository(objects: &str, base: &str, overlay: &str) -> Sandbox {
    let overlay = format!("resources: [../base]\nnamespace: dns\n{overlay}");
    let sandbox = Sandbox::with(&[
        ("base/dns.yaml", objects),
        ("base/db", "$TTL 60\nwww A 192.0.2.80\n"),
        ("base/kustomization.yaml", &format!("{BASE}{base}")),
        ("prod/kustomization.yaml", &overlay),
    ]);
    for folder in ["base", "prod"] {
        let listed = sandbox.read(&format!("{folder}/kustomization.yaml"));
        if listed.contains("function.yaml") {
            sandbox.write(&format!("{folder}/function.yaml"), FUNCTION);
        }
        if listed.contains("references.yaml") {
            let references = sandbox.strew(&["schema", "--format", "kustomize"]);
            sandbox.write(&format!("{folder}/references.yaml"), references.stdout);
        }
    }
    sandbox.git(&["init", "--quiet"]);
    sandbox.commit();
    sandbox
}

fn by_function(sandbox: &Sandbox) -> Run {
    let command = "kustomize build --enable-alpha-plugins --enable-exec prod";
    paste(sandbox, command, &[])
}

fn by_pipe(sandbox: &Sandbox) -> Run {
    paste(sandbox, "kustomize build prod | strew post-render", &[])
}

/// What strew made, in one order.
fn generated(stream: &str) -> Vec<Value> {
    let mut objects = parse(stream);
    objects
        .retain(|object| object["metadata"]["annotations"]["strew.dev/generated-from"].is_string());
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    objects
}

fn rules(sandbox: &Sandbox) -> Vec<String> {
    let findings = sandbox.findings(&[]).into_iter();
    findings
        .map(|finding| finding.split(' ').next().unwrap().into())
        .collect()
}

fn draw_objects(random: &mut Rng) -> String {
    let fault = "  global: {dnssec: {signing: {enabled: true}}}\n";
    let more = pick(random, &["", "", MOUNTS_ZONES, fault]);
    let (member, zone) = (pick(random, &["", MEMBER]), pick(random, &["", ZONE, ZONE]));
    [CLUSTER, more, member, zone].concat()
}

#[test]
fn check_and_render_agree_with_post_render_on_random_overlays() {
    const RENAMES: [&str; 4] = ["", "", "namePrefix: prod-\n", "nameSuffix: -prod\n"];
    let mut random = Rng::with_seed(1);
    let mut outcomes = [0, 0];
    for _ in 0..24 {
        let objects = draw_objects(&mut random);
        let mut base = pick(&mut random, &["", "configurations: [references.yaml]\n"]).to_owned();
        let mut overlay = pick(&mut random, &RENAMES).to_owned();
        match random.u8(..4) {
            0 => base += WITH_FUNCTION,
            1 => overlay += WITH_FUNCTION,
            _ => {}
        }
        let sandbox = repository(&objects, &base, &overlay);
        let settings = pick(&mut random, &["{}", "bindy: {compileZones: true}"]);
        sandbox.write("strew.yaml", settings);
        let case = format!("{objects}\n{base}\n{overlay}\n{settings}");
        let real = if case.contains(WITH_FUNCTION) {
            by_function(&sandbox)
        } else {
            by_pipe(&sandbox)
        };
        let check = sandbox.strew(&["check"]);
        assert_eq!(check.status, real.status, "{case}\n{check:#?}\n{real:#?}");
        if real.status == 0 {
            let rendered = sandbox.strew(&["render", "prod"]).expect(0).stdout;
            assert_eq!(generated(&rendered), generated(&real.stdout), "{case}");
            assert!(generated(&rendered).len() > 6, "{case}");
        }
        outcomes[usize::from(real.status != 0)] += 1;
    }
    assert!(outcomes.iter().all(|count| *count >= 5), "{outcomes:?}");
}

#[test]
fn the_shipped_configurations_keep_zones_members_and_config_maps_with_their_servers() {
    let objects = [CLUSTER, MOUNTS_ZONES, MEMBER, ZONE].concat();
    let renames = "namePrefix: prod-\nnameSuffix: -eu\n";
    let [untaught, taught] = ["", "configurations: [references.yaml]\n"].map(|base| {
        let sandbox = repository(&objects, base, renames);
        sandbox.write("strew.yaml", "bindy: {compileZones: true}");
        sandbox
    });
    let mut errors = untaught.findings(&[]);
    errors.retain(|finding| !finding.starts_with("bindy-no-zones"));
    let expected = [
        "bindy-config-map-renamed base/dns.yaml:6",
        "bindy-unresolved-cluster base/dns.yaml:11",
        "dns-zone-on-no-server base/dns.yaml:20",
    ];
    assert_eq!(errors, expected);

    assert_eq!(taught.findings(&[]), [""; 0]);
    let rendered = by_pipe(&taught).expect(0).prints("192.0.2.80");
    rendered
        .prints("name: prod-extra-eu")
        .prints("prod-zones-eu-");
}

#[test]
fn what_a_later_overlay_does_to_generated_objects_is_judged() {
    let objects = [CLUSTER, ZONE].concat();
    let patch = "patches:\n- patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: edge-primary-0}, spec: {minReadySeconds: 5}}'\n";
    let harmless = repository(&objects, WITH_FUNCTION, patch);
    harmless
        .strew(&["check", "--fail-on=warning", "--fail-on-gaps"])
        .expect(0);
    harmless
        .strew(&["render", "prod"])
        .expect(0)
        .prints("minReadySeconds: 5");
    harmless.edit("base/db", "www A", "ww A");
    for target in [&[][..], &["--target", "prod"]] {
        let diff = [&["diff", "HEAD", "--fail-on", "dns"], target].concat();
        harmless
            .strew(&diff)
            .expect(1)
            .prints("www.example.test. A");
    }

    let relabel = "labels:\n- pairs: {instance: shared, app.kubernetes.io/instance: shared}\n  includeSelectors: true\n";
    let harmful = repository(&objects, WITH_FUNCTION, relabel);
    assert!(
        rules(&harmful).contains(&"service-selects-sibling".into()),
        "{:?}",
        rules(&harmful)
    );
}

#[test]
fn a_generator_and_a_transformer_after_the_function_give_what_kustomize_gives() {
    let annotated =
        "{name: edge, annotations: {config.kubernetes.io/function: 'exec: {path: strew}'}}";
    let as_generator = repository(
        &CLUSTER.replace("{name: edge}", annotated),
        "",
        "namePrefix: a-\n",
    );
    as_generator.write("base/kustomization.yaml", "generators: [dns.yaml]\n");

    let patch = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: later}, path: patch.yaml, target: {kind: Deployment}}";
    let [followed, preceded] = ["later.yaml", patch].map(|entry| {
        let listed = format!("transformers: [function.yaml, '{entry}']\n");
        let sandbox = repository(CLUSTER, "", &listed);
        sandbox.write("prod/later.yaml", patch.replace(", ", ",\n  "));
        let operation = "- {op: add, path: /spec/minReadySeconds, value: 5}";
        sandbox.write("prod/patch.yaml", operation);
        sandbox
    });
    by_function(&followed).prints("minReadySeconds: 5");

    for sandbox in [as_generator, followed, preceded] {
        let rendered = sandbox.strew(&["render", "prod"]).expect(0).stdout;
        assert_eq!(
            generated(&rendered),
            generated(&by_function(&sandbox).expect(0).stdout)
        );
        let groups = sandbox.json(&["spread", "--zones", "a,b,c"]);
        assert!(
            each(&groups["groups"]).any(|group| group["target"] == "prod"),
            "{groups}"
        );
    }
}

#[test]
fn check_fails_where_the_functions_own_settings_fail_the_build() {
    let sandbox = repository(CLUSTER, "", WITH_FUNCTION);
    sandbox.strew(&["check"]).expect(0).prints("bindy-no-zones");
    for (old, new) in [
        ("data: {", "data: {fail-on: warning, "),
        (
            "data: {",
            "data: {strew.yaml: 'rules: {bindy-no-zones: error}', ",
        ),
        ("data: {", "data: {compile-zone: 'true', "),
        (
            "{path: strew}",
            "{path: strew, args: [post-render, --fail-on, warning]}",
        ),
    ] {
        sandbox.write("prod/function.yaml", FUNCTION.replace(old, new));
        by_function(&sandbox).expect(1);
        let result = sandbox.strew(&["check", "--format=json"]).expect(1).json();
        let mut errors = each(&result["findings"]).filter(|found| found["severity"] == "error");
        let error = errors.next().unwrap();
        assert_eq!(text(&error["rule"]), "build-function-refuses");
        assert_eq!(text(&error["file"]), "prod/function.yaml");
        assert_eq!(sandbox.strew(&["render", "prod"]).expect(2).stdout, "");
    }
}

#[test]
fn a_fault_in_a_generated_config_map_is_shown_in_its_file() {
    let sandbox = repository(&[CLUSTER, ZONE].concat(), "", WITH_FUNCTION);
    sandbox.write("base/db", "$TTL 60\r\n\r\nwww A 192.0.2.800\r\n");
    assert_eq!(sandbox.findings(&[]), ["dns-syntax base/db:3"]);
}

#[test]
fn render_asks_for_one_target_and_takes_no_broken_build_for_the_result() {
    let sandbox = repository(CLUSTER, "", "");
    sandbox.write(
        "dev/kustomization.yaml",
        "resources: [../base]\nnamespace: dev\n",
    );
    sandbox
        .strew(&["render"])
        .expect(2)
        .remarks("`dev`, `prod`");
    let dev = sandbox.strew(&["render", "--target", "dev"]).expect(0);
    dev.prints("namespace: dev");

    sandbox.edit(
        "prod/kustomization.yaml",
        "[../base]",
        "[../base, gone.yaml]",
    );
    let broken = sandbox
        .strew(&["render", "prod"])
        .expect(2)
        .remarks("gone.yaml");
    assert_eq!(broken.stdout, "");
    let committed = sandbox.strew(&["render", "prod", "--rev", "HEAD"]);
    committed.expect(0).prints("namespace: dns");
}

#[test]
fn flux_blanks_the_zone_of_a_lowered_elasticsearch_unless_it_is_told_not_to() {
    const FLUX: &str = "apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: search, namespace: flux-system}
spec:
  path: ./rendered
  sourceRef: {kind: GitRepository, name: flux-system}
  postBuild: {substitute: {CLUSTER: north}}
";
    let sandbox = Sandbox::repository(&[("clusters/search.yaml", FLUX)]);
    sandbox.copy("fixtures/example/search", "search");
    let render = [
        "render",
        "search",
        "--lower-zone-awareness",
        "--out=rendered",
    ];
    sandbox.strew(&render).expect(0);
    assert_eq!(rules(&sandbox), ["eck-attribute-value"]);

    let exempt = "metadata:\n  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}\n";
    sandbox.edit("search/logs.yaml", "metadata:\n", exempt);
    sandbox.strew(&render).expect(0);
    assert_eq!(rules(&sandbox), [""; 0]);
}
