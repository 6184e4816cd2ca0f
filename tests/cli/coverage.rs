//! What a run says of the placement that it did not judge. No build can run here.

use serde_json::json;

use crate::objects::{example, workload};
use crate::support::{Sandbox, each, text};

const VALUES: &str = "replicas: 3
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
";

const BROKER: &str = "apiVersion: queue.example/v1
kind: Broker
metadata: {name: mail}
spec:
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: mail}}}
";

fn web() -> String {
    workload("web", 3, json!({"app": "web"}), json!({"app": "web"})).to_string()
}

/// As `reason file:line`.
fn gaps(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    let result = sandbox.json(&[&["check"], arguments].concat());
    each(&result["coverage"]["gaps"])
        .map(|it| {
            format!(
                "{} {}:{}",
                text(&it["reason"]),
                text(&it["file"]),
                it["line"]
            )
        })
        .collect()
}

fn overlay(step: &str) -> Sandbox {
    Sandbox::repository(&[
        ("base/web.yaml", &web()),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        (
            "prod/kustomization.yaml",
            &format!("resources: [../base]\n{step}"),
        ),
    ])
}

#[test]
fn plain_manifests_are_judged_and_leave_no_gap() {
    let sandbox = overlay("");
    sandbox.write(
        "settings.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}",
    );
    assert_eq!(
        sandbox.json(&["check"])["coverage"],
        json!({"judged": 1, "gaps": [], "accepted": 0})
    );
    let run = sandbox.strew(&["check", "--fail-on-gaps"]).expect(0);
    assert!(!run.stdout.contains("Not judged"), "{}", run.stdout);
}

#[test]
fn placement_that_no_rule_reads_is_a_gap_at_its_line() {
    let in_a_string = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  values.yaml: |\n    {}",
        VALUES.replace('\n', "\n    ")
    );
    for (file, gap) in [
        (VALUES.to_owned(), "unused a.yaml:2"),
        (BROKER.to_owned(), "unknown-kind a.yaml:6"),
        (in_a_string, "unused a.yaml:7"),
        (
            web().replace("\"Deployment\"", "\"deployment\""),
            "unknown-kind a.yaml:1",
        ),
        (
            web().replace("topology.kubernetes.io/zone", "${ZONE}"),
            "placeholder a.yaml:1",
        ),
        (format!("{VALUES}x: ["), "syntax a.yaml:4"),
        (format!("{BROKER}x: {{% if %}}\n"), "syntax a.yaml:8"),
        (
            "pdb: {enabled: true, minAvailable: 2}".to_owned(),
            "unused a.yaml:1",
        ),
    ] {
        assert_eq!(
            gaps(&Sandbox::with(&[("a.yaml", &file)]), &[]),
            [gap],
            "{file}"
        );
    }
}

#[test]
fn cipher_text_is_a_gap_and_is_not_judged_as_a_label() {
    let encrypted = "ENC[AES256_GCM,data:eg==,iv:aQ==,tag:dA==,type:str]";
    let file = web().replace("topology.kubernetes.io/zone", encrypted);
    let sandbox = Sandbox::with(&[("a.yaml", &file)]);
    assert_eq!(gaps(&sandbox, &[]), ["placeholder a.yaml:1"]);
    let checked = sandbox.strew(&["check", "--fail-on", "warning"]);
    checked.expect(0).prints("encrypted_regex");
}

#[test]
fn a_schema_a_comment_and_an_empty_list_are_no_placement() {
    for file in [
        "topologySpreadConstraints: []\naffinity: {podAntiAffinity: {}}",
        "a: 1\n# topologySpreadConstraints:\n#   - {maxSkew: 1, topologyKey: zone}",
        "properties: {topologySpreadConstraints: {type: array}, podAntiAffinity: {type: object}, topologyKey: {type: string}}",
        "pdb: {enabled: false, minAvailable: 2}",
        "tests: [{set: {spread: [{maxSkew: 1, topologyKey: zone}]}, asserts: []}]",
    ] {
        assert_eq!(
            gaps(&Sandbox::with(&[("a.yaml", file)]), &[]),
            [""; 0],
            "{file}"
        );
    }
}

#[test]
fn a_gap_changes_the_status_only_on_request() {
    let sandbox = Sandbox::with(&[("values.yaml", VALUES)]);
    sandbox
        .strew(&["check"])
        .expect(0)
        .prints("Not judged: 1 place (no build reads it): values.yaml:2")
        .prints("build.releases");
    sandbox.strew(&["check", "--fail-on-gaps"]).expect(1);
}

#[test]
fn every_format_tells_of_gaps() {
    let sandbox = Sandbox::with(&[("one.yaml", VALUES), ("two.yaml", VALUES)]);
    let said = |format: &str| sandbox.strew(&["check", "--format", format]).expect(0);
    assert!(!said("text").prints("2 places").stdout.contains("two.yaml:"));
    sandbox.strew(&["check", "--pedantic"]).prints("two.yaml:2");
    said("markdown").prints("**Not judged: 2 places.**");
    said("github").prints("::notice file=one.yaml,line=2");
    said("counts").prints("judged=0\ngaps=2\n");
    let run = &said("sarif").json()["runs"][0];
    assert_eq!(
        each(&run["invocations"][0]["toolExecutionNotifications"]).count(),
        2
    );
    assert_eq!(run["results"], json!([]));
}

#[test]
fn one_run_writes_several_formats() {
    let sandbox = Sandbox::with(&[("values.yaml", VALUES)]);
    sandbox
        .strew(&[
            "check",
            "--output",
            "counts=counts.txt",
            "--output",
            "markdown=summary.md",
        ])
        .expect(0)
        .prints("Not judged");
    assert!(sandbox.read("counts.txt").contains("gaps=1"));
    assert!(sandbox.read("summary.md").starts_with("### strew check"));
    sandbox
        .strew(&["check", "--output", "counts.txt"])
        .expect(2)
        .remarks("FORMAT=FILE");
}

#[test]
fn a_comment_accepts_a_gap() {
    for (name, is_accepted) in [("gap", true), ("unused", true), ("not-fetched", false)] {
        let file = VALUES.replace(
            "topologySpread",
            &format!("# strew: ignore {name} (Terraform installs it)\ntopologySpread"),
        );
        let sandbox = Sandbox::with(&[("values.yaml", &file)]);
        let result = sandbox.json(&["check"]);
        assert_eq!(
            result["coverage"]["accepted"],
            usize::from(is_accepted),
            "{name}"
        );
        assert_eq!(result["findings"], json!([]), "{name}");
        sandbox
            .strew(&["check", "--fail-on-gaps"])
            .expect(i32::from(!is_accepted));
        sandbox
            .strew(&["check", "--fail-on-gaps", "--no-suppress"])
            .expect(1);
    }
}

#[test]
fn an_overlay_that_is_not_built_is_a_gap_with_its_cause() {
    let sandbox = overlay("commonLabels: {env: prod}");
    assert_eq!(
        gaps(&sandbox, &[]),
        [
            "program-missing base/web.yaml:1",
            "program-missing prod/kustomization.yaml:1"
        ]
    );
    assert_eq!(
        gaps(&sandbox, &["--no-build"]),
        [
            "not-built base/web.yaml:1",
            "not-built prod/kustomization.yaml:1"
        ]
    );
    assert_eq!(gaps(&sandbox, &["base"]), [""; 0]);
}

#[test]
fn no_bytes_on_standard_input_are_refused_unless_they_are_allowed() {
    let sandbox = Sandbox::new();
    for command in [
        &["check", "-"][..],
        &["spread", "-", "--zones=a,b"],
        &["render", "-"],
    ] {
        sandbox
            .pipe(command, "")
            .expect(2)
            .remarks("standard input is empty");
        sandbox
            .pipe(&[command, &["--allow-empty"]].concat(), "")
            .expect(0);
    }
}

#[test]
fn survive_does_not_pass_on_what_it_did_not_see() {
    let survive = |sandbox: &Sandbox, path: &str| {
        sandbox.strew(&["spread", path, "--zones=a,b,c", "--survive=2"])
    };
    let sandbox = overlay("replicas: [{name: web, count: 1}]");
    survive(&sandbox, "base").expect(0);
    survive(&sandbox, ".").expect(1).prints("Not judged");

    let sandbox = Sandbox::with(&[
        ("apps/web.yaml", &web()),
        (
            "config/a.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}",
        ),
    ]);
    survive(&sandbox, "config")
        .expect(1)
        .remarks("read no workload");
    survive(&sandbox, ".").expect(0);
    sandbox.write("apps/till.yaml", web().replace("web", "till") + "\nx: [");
    survive(&sandbox, ".").expect(1).prints("does not parse");
}

#[test]
fn policy_tests_do_not_pass_beside_a_policy_that_was_not_seen() {
    let sandbox = example();
    sandbox.write("values.yaml", VALUES);
    sandbox.strew(&["policy", "test"]).expect(0);
    sandbox.write(
        "wide.yaml",
        "apiVersion: cellcast.io/v1beta1\nkind: PlacementPolicy\nspec: [",
    );
    sandbox
        .strew(&["policy", "test"])
        .expect(1)
        .remarks("did not judge");
}

#[test]
fn copies_in_two_files_are_a_note_and_in_one_file_a_warning() {
    let severities = |sandbox: &Sandbox| -> Vec<String> {
        let result = sandbox.json(&["check", "--pedantic"]);
        let copies = each(&result["findings"]).filter(|it| it["rule"] == "yaml-duplicate-object");
        copies.map(|it| text(&it["severity"]).into()).collect()
    };
    let sandbox = Sandbox::with(&[("before.yaml", &web()), ("after.yaml", &web())]);
    assert_eq!(severities(&sandbox), ["note"]);
    sandbox.write("strew.yaml", "targets: {prod: ['*.yaml']}");
    assert_eq!(severities(&sandbox), ["warning"]);
    assert_eq!(
        severities(&Sandbox::with(&[(
            "both.yaml",
            &format!("---\n{0}\n---\n{0}\n", web())
        )])),
        ["warning"]
    );
}

#[test]
fn a_warning_that_became_an_error_is_new() {
    let pending = web()
        .replace("\"maxSkew\":1", "\"maxSkew\":1,\"minDomains\":5")
        .replace("\"replicas\":3", "\"replicas\":1");
    let node = "apiVersion: v1\nkind: Node\nmetadata: {name: a, labels: {topology.kubernetes.io/zone: a}}\nstatus: {}";
    let sandbox = Sandbox::repository(&[("web.yaml", &pending), ("node.yaml", node)]);
    sandbox.strew(&["check"]).expect(0).prints("warning[");
    sandbox.edit("web.yaml", "\"replicas\":1", "\"replicas\":6");
    sandbox.strew(&["check", "--since", "HEAD"]).expect(1);
    assert_eq!(
        sandbox.json(&["diff", "HEAD"])["findings"]["new"][0]["severity"],
        "error"
    );
}

#[test]
fn a_stream_names_the_template_or_file_that_an_object_came_from() {
    let faulty = workload("web", 3, json!({"app": "web"}), json!({"app": "wbe"}));
    let origin = |stream: String| {
        Sandbox::new()
            .pipe(&["check", "-", "--format=json"], stream)
            .json()["findings"][0]["origin"]
            .clone()
    };
    assert_eq!(
        origin(format!(
            "---\n# Source: shop/templates/web.yaml\n{faulty}\n"
        )),
        "shop/templates/web.yaml"
    );
    let mut annotated = faulty;
    annotated["metadata"]["annotations"] =
        json!({"config.kubernetes.io/origin": "path: ../base/web.yaml\n"});
    assert_eq!(origin(annotated.to_string()), "../base/web.yaml");
}

#[test]
fn placement_in_terraform_or_jsonnet_is_a_gap_but_not_in_a_comment() {
    let rule = "topology_key = \"zone\"\n";
    let comments = format!("# {rule}// {rule}/*\n{rule}*/\n");
    let sandbox = Sandbox::with(&[
        ("comments.tf", &comments),
        ("main.tf", &format!("{comments}{rule}")),
        ("main.jsonnet", "{ topologyKey: 'zone' }\n"),
        ("vendor/lib.libsonnet", "{ topologyKey: 'zone' }\n"),
    ]);
    let listed = sandbox.strew(&["check", "--pedantic"]).expect(0);
    let listed = listed.prints("Not judged: 2 places");
    listed.prints("main.tf:6").prints("main.jsonnet:1");
}

#[test]
fn the_zones_of_a_view_are_a_gap() {
    let cluster = json!({
        "apiVersion": "bindy.firestoned.io/v1beta1", "kind": "Bind9Cluster", "metadata": {"name": "edge"},
        "spec": {"primary": {"replicas": 1}, "configMapRefs": {"namedConfZones": "bindy-zones"}},
    });
    let unread = |declarations: &str| {
        let map = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "bindy-zones"},
            "data": {"named.conf.zones": declarations},
        });
        let sandbox = Sandbox::with(&[
            ("edge.json", &cluster.to_string()),
            ("zones.json", &map.to_string()),
        ]);
        gaps(&sandbox, &[])
    };
    let zone = "zone \"a.test\" { type secondary; primaries { 192.0.2.1; }; };";
    assert_eq!(unread(zone), [""; 0]);
    assert_eq!(
        unread(&format!("view inside {{ {zone} }};")),
        ["unread zones.json:1"]
    );
}
