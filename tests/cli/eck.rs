//! Elasticsearch zone awareness.

use serde_json::json;

use crate::objects::example;
use crate::support::Sandbox;

fn with_node_sets(more: &str) -> Sandbox {
    let sandbox = example();
    sandbox.write("search/logs.yaml", sandbox.read("search/logs.yaml") + more);
    sandbox
}

#[test]
fn the_resource_is_rewritten_only_when_asked() {
    let sandbox = example();
    sandbox
        .strew(&["render", "--all", "search"])
        .expect(0)
        .prints(&sandbox.read("search/logs.yaml"));
    let lowered = sandbox
        .strew(&["render", "--lower-zone-awareness", "search"])
        .expect(0)
        .stdout;
    assert!(
        !lowered.contains("zoneAwareness") && lowered.contains("node.attr.zone: ${ZONE}"),
        "{lowered}"
    );

    // What is left is a correct hand-wired cluster, on an ECK that has no such field.
    sandbox.write("strew.yaml", "eck: {version: 3.3.2}");
    sandbox
        .strew(&["check", "search"])
        .expect(1)
        .prints("--lower-zone-awareness");
    sandbox
        .pipe(&["check", "--fail-on=warning", "-"], lowered)
        .expect(0);
}

#[test]
fn a_node_set_that_did_not_opt_in_gets_the_guard_and_no_constraint() {
    let result = with_node_sets("    - {name: other, count: 1}\n").json(&[
        "render",
        "--lower-zone-awareness",
        "search",
    ]);
    let pod = &result["items"][0]["spec"]["nodeSets"][1]["podTemplate"]["spec"];
    let terms = &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"];
    assert_eq!(
        *terms,
        json!([{"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "Exists"}]}])
    );
    assert!(
        pod["topologySpreadConstraints"].is_null()
            && pod["affinity"]["podAntiAffinity"].is_object()
    );
}

#[test]
fn mixed_keys_are_shown_on_every_node_set_and_stop_the_lowering() {
    let sandbox = with_node_sets(
        "    - {name: other, count: 1, zoneAwareness: {topologyKey: topology.kubernetes.io/region}}\n",
    );
    assert_eq!(
        sandbox.findings(&["search"]),
        [11, 12].map(|line| format!("eck-mixed-topology-keys search/logs.yaml:{line}"))
    );
    assert_eq!(
        sandbox
            .strew(&["render", "--lower-zone-awareness", "search"])
            .expect(1)
            .stdout,
        ""
    );
}

#[test]
fn a_quorum_needs_three_zones() {
    let quorum =
        |zones: &str| example().json(&["spread", "search", "--zones", zones])["quorums"][0].take();
    assert_eq!(quorum("a,b,c")["survives"], true);
    assert_eq!(quorum("a,b")["lostWith"], json!(["a", "b"]));
}

#[test]
fn votes_without_a_candidate_are_no_quorum() {
    let node_set = |zone: &str, roles: &str| {
        format!(
            "  - {{name: {zone}, count: 1, zoneAwareness: {{zones: [{zone}]}}, config: {{node.roles: [{roles}]}}}}\n"
        )
    };
    let sandbox = example();
    let head = sandbox
        .read("search/logs.yaml")
        .split_inclusive("nodeSets:\n")
        .next()
        .unwrap()
        .to_owned();
    let voters = ["b", "c"]
        .map(|zone| node_set(zone, "master, voting_only"))
        .concat();
    sandbox.write(
        "search/logs.yaml",
        head + &node_set("a", "master") + &voters,
    );
    assert_eq!(
        sandbox.json(&["spread", "search", "--zones=a,b,c"])["quorums"][0]["lostWith"],
        serde_json::json!(["a"])
    );
}

#[test]
fn an_attribute_that_only_ends_in_zone_is_not_one() {
    for (attribute, findings) in [
        ("timezone", 0),
        ("security_zone", 0),
        ("availability_zone", 2),
    ] {
        let sandbox = example();
        sandbox.edit(
            "search/logs.yaml",
            "zoneAwareness: {}",
            &format!("config: {{node.attr.{attribute}: one}}"),
        );
        assert_eq!(sandbox.findings(&["search"]).len(), findings, "{attribute}");
    }
}

#[test]
fn only_a_change_in_meaning_restarts_a_node_set() {
    let limits = "podTemplate: {spec: {containers: [{name: elasticsearch, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}";
    let propagate =
        "labels: {team: a}\n  annotations: {eck.k8s.alpha.elastic.co/propagate-labels: '*'}";
    for (old, new, restarts) in [
        ("cpu: 1, memory: 1Gi", "cpu: 1000m, memory: 1024Mi", 0),
        ("memory: 1Gi", "memory: 1G", 1),
        ("count: 3", "count: 3\n      config: {node: {}}", 0),
        ("team: a", "team: b", 1),
    ] {
        let sandbox = example();
        sandbox.edit(
            "search/logs.yaml",
            "count: 3",
            &format!("count: 3\n      {limits}"),
        );
        sandbox.edit(
            "search/logs.yaml",
            "name: logs",
            &format!("name: logs\n  {propagate}"),
        );
        sandbox.commit();
        sandbox.edit("search/logs.yaml", old, new);
        assert_eq!(
            sandbox.json(&["diff", "HEAD"])["restarts"]
                .as_array()
                .unwrap()
                .len(),
            restarts,
            "{new}"
        );
    }
}

#[test]
fn a_zone_that_is_the_same_on_every_node_is_found() {
    let selector = "podTemplate: {spec: {nodeSelector: {kubernetes.io/arch: amd64}}}";
    for (value, rule) in [("a", "eck-fixed-zone"), ("az-$ZONE", "eck-attribute-value")] {
        let sandbox = example();
        sandbox.edit(
            "search/logs.yaml",
            "count: 3",
            &format!("config: {{node.attr.zone: {value}}}\n      count: 3\n      {selector}"),
        );
        assert_eq!(
            sandbox.findings(&["search"]),
            [format!("{rule} search/logs.yaml:10")]
        );
    }
}

/// Why each NodeSet of a small cluster restarts when it goes from one form to another. Each form is the cluster's
/// annotations, further fields of its spec, and further fields of its one NodeSet.
fn restart_reasons(before: [&str; 3], after: [&str; 3]) -> Vec<String> {
    let resource = |[annotations, spec, node_set]: [&str; 3]| {
        format!(
            "apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {{name: logs, annotations: {{{annotations}}}}}
spec: {{version: 9.5.0, nodeSets: [{{name: hot, count: 3, {node_set}}}], {spec}}}
"
        )
    };
    let sandbox = Sandbox::repository(&[("logs.yaml", &resource(before))]);
    sandbox.write("logs.yaml", resource(after));
    let result = sandbox.json(&["diff", "HEAD"]);
    assert_eq!(result["notComputed"], serde_json::json!([]), "{after:?}");
    let restarts = result["restarts"].as_array().unwrap().iter();
    restarts
        .map(|it| it["why"].as_str().unwrap().into())
        .collect()
}

const PLAIN: [&str; 3] = ["", "", ""];
const TRIGGERED: [&str; 3] = ["eck.k8s.elastic.co/restart-trigger: now", "", ""];

#[test]
fn what_eck_hashes_into_the_pods_restarts_them() {
    let in_spec = |fields| ["", fields, ""];
    for (after, reason) in [
        (
            in_spec("monitoring: {logs: {elasticsearchRefs: [{name: watch}]}}"),
            "monitoring",
        ),
        (
            in_spec("http: {tls: {client: {authentication: true}}}"),
            "http.tls.client",
        ),
        (
            in_spec("http: {tls: {selfSignedCertificate: {disabled: true}}}"),
            "http.tls",
        ),
        (
            in_spec("transport: {tls: {selfSignedCertificates: {disabled: true}}}"),
            "transport",
        ),
        (
            in_spec("remoteClusterServer: {enabled: true}"),
            "remoteClusterServer",
        ),
        (
            in_spec("remoteClusters: [{name: far, apiKey: {}}]"),
            "API keys",
        ),
        (
            in_spec("secureSettings: [{secretName: s3}]"),
            "secureSettings",
        ),
        (["", "", "resources: {limits: {memory: 8Gi}}"], "containers"),
        (
            ["", "", "podTemplate: {spec: {securityContext: {}}}"],
            "securityContext",
        ),
        (
            ["", "", "volumeClaimTemplates: [{metadata: {name: other}}]"],
            "claims",
        ),
        (
            [
                "eck.k8s.alpha.elastic.co/propagate-annotations: team, team: a",
                "",
                "",
            ],
            "annotations",
        ),
        (
            ["eck.k8s.elastic.co/suspend: logs-es-hot-1", "", ""],
            "logs-es-hot-1",
        ),
        (TRIGGERED, "restart-trigger"),
    ] {
        let reasons = restart_reasons(PLAIN, after);
        assert!(
            reasons.len() == 1 && reasons[0].contains(reason),
            "{after:?}: {reasons:?}"
        );
    }
}

#[test]
fn a_field_that_is_not_known_is_taken_to_restart() {
    for (after, field) in [
        (["", "novelty: {}", ""], "novelty"),
        (["", "http: {tls: {novelty: 1}}", ""], "http.tls.novelty"),
        (["", "", "novelty: true"], "novelty"),
        (
            ["eck.k8s.elastic.co/novelty: a", "", ""],
            "eck.k8s.elastic.co/novelty",
        ),
    ] {
        let reason = format!("`{field}` changed, which is not known to be harmless");
        assert_eq!(restart_reasons(PLAIN, after), [reason]);
    }
}

#[test]
fn what_never_reaches_the_pods_restarts_nothing() {
    let in_spec = |fields| ["", fields, ""];
    let own_certificate =
        "http: {tls: {certificate: {secretName: own}, selfSignedCertificate: {disabled: true}}}";
    let in_file = "eck.k8s.elastic.co/file-based-secure-settings: 'true'";
    let in_container =
        "podTemplate: {spec: {containers: [{name: elasticsearch, resources: {limits: {cpu: 2}}}]}}";
    let larger = "volumeClaimTemplates: [{metadata: {name: elasticsearch-data}, spec: {resources: {requests: {storage: 9Gi}}}}]";
    for (before, after) in [
        (PLAIN, in_spec(own_certificate)),
        (
            PLAIN,
            in_spec("http: {service: {spec: {type: LoadBalancer}}}"),
        ),
        (
            PLAIN,
            in_spec("updateStrategy: {changeBudget: {maxSurge: 1}}, podDisruptionBudget: {}"),
        ),
        (
            PLAIN,
            in_spec("auth: {roles: [{secretName: roles}]}, monitoring: {}"),
        ),
        (
            PLAIN,
            in_spec("remoteClusters: [{name: far}], remoteClusterServer: {enabled: false}"),
        ),
        (PLAIN, ["", "", larger]),
        (
            PLAIN,
            [
                "",
                "",
                "resources: {limits: {memory: 2Gi}, requests: {memory: 2048Mi}}",
            ],
        ),
        (
            PLAIN,
            ["team: a, eck.k8s.elastic.co/managed: 'true'", "", ""],
        ),
        (
            PLAIN,
            [
                "eck.k8s.alpha.elastic.co/propagate-annotations: '*'",
                "",
                "",
            ],
        ),
        (TRIGGERED, PLAIN),
        (
            ["", "", in_container],
            ["", "", "resources: {limits: {cpu: 2}}"],
        ),
        (
            [in_file, "", ""],
            [in_file, "secureSettings: [{secretName: s3}]", ""],
        ),
    ] {
        assert_eq!(restart_reasons(before, after), [""; 0], "{after:?}");
    }
}

#[test]
fn a_node_set_whose_count_is_a_placeholder_is_still_judged() {
    let resource = json!({
        "apiVersion": "elasticsearch.k8s.elastic.co/v1", "kind": "Elasticsearch", "metadata": {"name": "logs"},
        "spec": {"version": "9.1.0", "nodeSets": [{"name": "all", "count": "${NODES}", "zoneAwareness": {}}]},
    });
    let sandbox = Sandbox::with(&[("logs.json", &resource.to_string())]);
    let result = sandbox.json(&["spread", "--zones", "a,b,c"]);
    assert_eq!(result["groups"][0]["exact"], false, "{result}");
}
