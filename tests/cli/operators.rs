//! The Pods that other operators make.
//!
//! Each shipped kind has a sound resource in `fixtures/operators/KIND.yaml`. Its `# Group:` lines say what `spread`
//! finds, and each line that ends in `# selected` is a label that the operator sets.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Sandbox, each, project, text};

const SELECTED: &str = "  # selected";
const ZONES: [&str; 3] = ["spread", "--zones", "a,b,c"];

fn fixture(kind: &str) -> String {
    let path = project(&format!("fixtures/operators/{kind}.yaml"));
    std::fs::read_to_string(path).unwrap_or_else(|_| panic!("{kind} needs a fixture"))
}

fn of(input: &str) -> Sandbox {
    Sandbox::with(&[("in.yaml", input)])
}

/// A fixture, with the first of each text replaced.
fn changed(kind: &str, changes: &[(&str, &str)]) -> Sandbox {
    let sandbox = of(&fixture(kind));
    for (old, new) in changes {
        sandbox.edit("in.yaml", old, new);
    }
    sandbox
}

/// `severity rule`, without notes.
fn found(sandbox: &Sandbox) -> Vec<String> {
    let show = |it: &Value| format!("{} {}", text(&it["severity"]), text(&it["rule"]));
    each(&sandbox.json(&["check"])["findings"])
        .map(show)
        .collect()
}

fn gaps(sandbox: &Sandbox) -> Vec<String> {
    let result = sandbox.json(&["check"]);
    each(&result["coverage"]["gaps"])
        .map(|it| text(&it["reason"]).into())
        .collect()
}

fn shipped_kinds() -> BTreeSet<String> {
    let table = Sandbox::new()
        .strew(&["explain", "operators"])
        .expect(0)
        .stdout;
    let first_word = |line: &str| line.split_whitespace().next().unwrap().to_lowercase();
    table.lines().skip(1).map(first_word).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn each_kind_has_a_sound_fixture_whose_pods_are_spread() {
    for kind in shipped_kinds() {
        let (input, sandbox) = (fixture(&kind), changed(&kind, &[]));
        assert_eq!(found(&sandbox), NONE, "{kind}");
        assert_eq!(gaps(&sandbox), NONE, "{kind}");
        let show = |group: &Value| {
            assert_eq!(group["enforcement"], "hard", "{kind}");
            format!("{} Pods of {}", group["pods"], text(&group["workloads"][0]))
        };
        let groups: BTreeSet<_> = each(&sandbox.json(&ZONES)["groups"]).map(show).collect();
        let stated = input
            .lines()
            .filter_map(|line| line.strip_prefix("# Group: "));
        assert_eq!(groups, stated.map(String::from).collect(), "{kind}");
    }
}

#[test]
fn a_wrong_value_in_each_fixture_is_one_error_that_lists_the_real_labels() {
    for kind in shipped_kinds() {
        let input = fixture(&kind);
        let line = input.lines().find(|line| line.ends_with(SELECTED)).unwrap();
        let sandbox = changed(&kind, &[(SELECTED, "-wrong")]);
        assert_eq!(
            found(&sandbox),
            ["error spread-selector-misses-own-pods"],
            "{kind}"
        );
        let label = line.trim().trim_end_matches(SELECTED).replace(": ", "=");
        let finding = &sandbox.json(&["check"])["findings"][0];
        assert!(
            text(&finding["related"][0]["message"]).contains(&label),
            "{kind}: {finding}"
        );
    }
}

#[test]
fn a_constraint_that_a_crd_admits_is_still_refused_in_the_pod() {
    let sandbox = changed("prometheus", &[("maxSkew: 1", "maxSkew: 0")]);
    assert_eq!(found(&sandbox), ["error spread-invalid-constraint"]);
    let field = (
        "maxSkew: 1",
        "maxSkew: 1\n      additionalLabelSelectors: OnShard",
    );
    assert_eq!(
        found(&changed("alertmanager", &[field])),
        ["error spread-invalid-constraint"]
    );
}

#[test]
fn a_missing_selector_is_a_fault_only_where_the_operator_adds_none() {
    let rule = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]";
    let resource = |kind: &str| {
        format!(
            "apiVersion: operator.victoriametrics.com/v1beta1\nkind: {kind}\nmetadata: {{name: a}}\nspec:\n  replicaCount: 2\n  {rule}\n"
        )
    };
    assert_eq!(found(&of(&resource("VMAlert"))), NONE);
    let sandbox = of(&resource("VMAuth"));
    assert_eq!(found(&sandbox), ["error spread-no-selector"]);
    sandbox.strew(&["check", "--fix"]);
    assert_eq!(found(&sandbox), NONE);
    assert!(sandbox.read("in.yaml").contains("vmauth"));
}

const LENDER: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: web}}
        matchLabelKeys: [pod-template-hash]
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web}
spec:
  replicas: 6
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
";

#[test]
fn a_lent_template_is_judged_once_as_the_rollouts() {
    let sandbox = of(LENDER);
    assert_eq!(
        sandbox.findings(&["--pedantic"]),
        ["operator-wrong-revision-label in.yaml:15"]
    );
    sandbox.strew(&["check", "--fix"]);
    assert_eq!(sandbox.findings(&["--pedantic"]), NONE);
    let groups = &sandbox.json(&ZONES)["groups"];
    assert_eq!(
        (&groups[0]["workloads"], &groups[0]["pods"]),
        (&serde_json::json!(["Rollout/web"]), &6.into())
    );
    sandbox.write(
        "in.yaml",
        format!("{LENDER}  template: {{spec: {{containers: [{{name: a}}]}}}}\n"),
    );
    assert_eq!(found(&sandbox), ["error operator-refuses-resource"]);
}

#[test]
fn a_canary_surges_and_so_can_hang() {
    let sandbox = changed(
        "rollout",
        &[(
            "matchLabelKeys: [rollouts-pod-template-hash]",
            "nodeTaintsPolicy: Ignore",
        )],
    );
    let help = &sandbox.json(&["check", "--pedantic"])["findings"][0]["help"];
    assert!(
        text(help).contains("[rollouts-pod-template-hash]"),
        "{help}"
    );

    let avoids_stable =
        "canary:\n      antiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {}}";
    let sandbox = changed("rollout", &[("canary: {}", avoids_stable)]);
    sandbox.write("strew.yaml", "nodeGroups: [{name: work, zones: [a, b, c]}]");
    assert_eq!(found(&sandbox), ["warning rollout-cannot-finish"]);
    sandbox.edit("in.yaml", avoids_stable, "canary: {}");
    assert_eq!(found(&sandbox), NONE);
}

#[test]
fn quorums_of_kafka_controllers_and_rabbitmq_are_reported() {
    for kind in ["kafkanodepool", "rabbitmqcluster"] {
        let quorum = |sandbox: Sandbox| sandbox.json(&ZONES)["quorums"][0].clone();
        let hard = quorum(changed(kind, &[]));
        assert_eq!(
            (&hard["needed"], &hard["survives"]),
            (&2.into(), &true.into()),
            "{kind}"
        );
        let soft = quorum(changed(kind, &[("DoNotSchedule", "ScheduleAnyway")]));
        assert_eq!(soft["survives"], false, "{kind}");
    }
}

#[test]
fn the_controllers_of_all_pools_vote_together() {
    let input = fixture("kafkanodepool");
    let pool = input.split("---\n").nth(1).unwrap();
    let more = pool
        .replace("voters", "more")
        .replace("replicas: 3", "replicas: 2");
    let brokers = pool
        .replace("voters", "logs")
        .replace("controller", "broker");
    let result = of(&[input.as_str(), &more, &brokers].join("---\n")).json(&ZONES);
    assert_eq!(each(&result["quorums"]).count(), 1);
    assert_eq!(result["quorums"][0]["masters"], 5);
}

#[test]
fn a_budget_beside_the_operators_own_overlaps_it() {
    let budget = |label: &str| {
        format!(
            "---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {{name: mine, namespace: shop}}\nspec: {{maxUnavailable: 1, selector: {{matchLabels: {{{label}}}}}}}\n"
        )
    };
    let cases = [
        ("cluster", "cnpg.io/cluster: ledger", true),
        ("kafkanodepool", "strimzi.io/cluster: events", true),
        (
            "opentelemetrycollector",
            "app.kubernetes.io/name: traces-collector",
            true,
        ),
        ("alertmanager", "alertmanager: pager", false),
    ];
    for (kind, label, overlaps) in cases {
        let wanted: &[&str] = if overlaps {
            &["error budget-overlap"]
        } else {
            &[]
        };
        assert_eq!(
            found(&of(&(fixture(kind) + &budget(label)))),
            wanted,
            "{kind}"
        );
    }
    let sandbox = of(&(fixture("cluster") + &budget("cnpg.io/cluster: ledger")));
    sandbox.edit(
        "in.yaml",
        "instances: 3",
        "instances: 3\n  enablePDB: false",
    );
    assert_eq!(found(&sandbox), NONE);
}

#[test]
fn a_postgres_cluster_has_its_own_anti_affinity() {
    let affinity = "instances: 4\n  affinity: {podAntiAffinityType: required, topologyKey: topology.kubernetes.io/zone}";
    let sandbox = changed("cluster", &[("instances: 3", affinity)]);
    sandbox.write("strew.yaml", "zones: [a, b, c]");
    assert_eq!(found(&sandbox), ["warning affinity-outgrown"]);
    let slip = "instances: 3\n  affinity: {topologyKey: topology.kubernetes.io/hostname}";
    assert_eq!(
        found(&changed("cluster", &[("instances: 3", slip)])),
        ["error spread-misspelt-key"]
    );
}

#[test]
fn a_label_that_the_operator_may_inherit_is_a_warning_until_a_layer_says_so() {
    let changes = [
        ("  namespace: shop", "  labels: {team: pay}"),
        ("app.kubernetes.io/name: postgresql", "team: pay"),
    ];
    let sandbox = changed("cluster", &changes);
    assert_eq!(found(&sandbox), ["warning spread-selector-misses-own-pods"]);
    let layer = "operators: [{group: postgresql.cnpg.io, kind: Cluster, labels: [{from: metadata.labels, keys: [team]}]}]";
    sandbox.write("strew.yaml", layer);
    assert_eq!(found(&sandbox), NONE);
}

#[test]
fn a_patch_of_the_pod_leaves_a_gap_in_place_of_a_finding() {
    let patch = (
        "  namespace: shop",
        "  annotations: {cnpg.io/podPatch: '[]'}",
    );
    let sandbox = changed("cluster", &[patch, (SELECTED, "-wrong")]);
    assert_eq!(found(&sandbox), NONE);
    assert!(gaps(&sandbox).contains(&"not-offline".into()));
}

#[test]
fn placement_for_pods_without_a_row_stays_a_gap() {
    let other = "spec:\n  zookeeper: {template: {pod: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack}]}}}\n";
    assert_eq!(
        gaps(&changed("kafka", &[("spec:\n", other)])),
        ["unknown-kind"]
    );
}

#[test]
fn gateways_that_share_a_proxy_cannot_be_selected_by_one_name() {
    let input = fixture("envoyproxy");
    let second = input
        .split("---\n")
        .next()
        .unwrap()
        .replace("public", "inner");
    let sandbox = of(&format!("{second}---\n{input}"));
    assert_eq!(found(&sandbox), ["warning spread-selector-misses-own-pods"]);
    sandbox
        .strew(&["check"])
        .prints("shop/inner, shop/public share this EnvoyProxy");

    let alone = of(input.split("---\n").nth(1).unwrap());
    assert_eq!(found(&alone), NONE);
    assert_eq!(gaps(&alone), ["not-offline"]);
    let owner = "gateway.envoyproxy.io/owning-gateway-name: public";
    let layer = format!(
        "operators: [{{group: gateway.envoyproxy.io, kind: EnvoyProxy, labels: [set: {{{owner}}}]}}]"
    );
    alone.write("strew.yaml", layer);
    assert_eq!(gaps(&alone), NONE);
    alone.edit("in.yaml", "name: envoy", "name: edge");
    assert_eq!(found(&alone), ["error spread-selector-misses-own-pods"]);
}

#[test]
fn a_requirement_and_a_diff_cover_operators_pods() {
    let sandbox = Sandbox::repository(&[
        ("in.yaml", &fixture("alertmanager")),
        ("strew.yaml", "require: [{survive: 2}]"),
    ]);
    assert_eq!(found(&sandbox), NONE);
    sandbox.edit("in.yaml", "DoNotSchedule", "ScheduleAnyway");
    assert_eq!(found(&sandbox), ["error spread-requirement-unmet"]);
    let change = &sandbox.json(&["diff", "HEAD"])["spread"][0];
    assert_eq!(
        (text(&change["change"]), text(&change["workloads"][0])),
        ("weaker", "Alertmanager/pager")
    );
}

const CACHE: &str = "apiVersion: example.org/v1
kind: Cache
metadata: {name: hot}
spec:
  size: 3
  pod:
    topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
      labelSelector: {matchLabels: {example.org/cache: cold}}
";

const ROW: &str = "operators:
- group: example.org
  kind: Cache
  controller: StatefulSet
  replicas: [spec.size, 1]
  labels:
  - set: {example.org/cache: '{name}'}
  - perPod: [example.org/member]
  pod: [spec.pod]
";

#[test]
fn one_row_turns_a_gap_into_a_finding_with_a_fix() {
    let sandbox = of(CACHE);
    assert_eq!(
        (found(&sandbox), gaps(&sandbox)),
        (vec![], vec!["unknown-kind".into()])
    );
    sandbox.write("strew.yaml", ROW);
    assert_eq!(found(&sandbox), ["error spread-selector-misses-own-pods"]);
    assert_eq!(gaps(&sandbox), NONE);
    sandbox.strew(&["check", "--fix"]);
    sandbox
        .strew(&[&ZONES[..], &["--survive", "2"]].concat())
        .expect(0);

    sandbox.edit(
        "in.yaml",
        "maxSkew: 1",
        "maxSkew: 1\n      matchLabelKeys: [example.org/member]",
    );
    assert_eq!(found(&sandbox), ["warning spread-key-differs-per-pod"]);
    sandbox
        .strew(&[&ZONES[..], &["--survive", "2"]].concat())
        .expect(1);
}

#[test]
fn a_mistake_in_a_row_is_an_error_at_its_line() {
    let mistakes = [
        (
            "example.org\n",
            "example.org/v1\n",
            "2:10: `example.org/v1` is not an API group",
        ),
        (
            "StatefulSet",
            "Statefulset",
            "4:15: `Statefulset` is not a value",
        ),
        (
            "spec.size, 1",
            "1, spec.size",
            "5:14: a number is the default",
        ),
        (
            "spec.size",
            "spec..size",
            "5:14: `spec..size` is not the path of a field",
        ),
        ("{name}", "{nmae}", "7:30: `{nmae}` is not `{name}`"),
        (
            "perPod",
            "perpod",
            "8:5: `operators[0].labels[1].perpod` is not a known field",
        ),
        ("- perPod", "  perPod", "7:5: a layer has just one of"),
        (
            "  pod: [spec.pod]\n",
            "",
            "3:9: example.org/Cache is not known, so its row needs `pod`",
        ),
        (
            "  pod:",
            "  selector: [app]\n  pod:",
            "9:14: no layer of `labels` sets `app`",
        ),
    ];
    for (old, new, message) in mistakes {
        let sandbox = Sandbox::with(&[("in.yaml", CACHE), ("strew.yaml", ROW)]);
        sandbox.edit("strew.yaml", old, new);
        sandbox
            .strew(&["check"])
            .expect(2)
            .remarks(&format!("strew.yaml:{message}"));
    }
}

#[test]
fn placement_at_the_wrong_level_of_a_shipped_kind_is_an_error() {
    let stray = |field: &str| format!("spec:\n  {field}\n");
    let cases = [
        (
            "rollout",
            "topologySpreadConstraints: []",
            "spread-wrong-level",
        ),
        ("kibana", "nodeSelector: {a: b}", "affinity-wrong-level"),
        (
            "alertmanager",
            "podAntiAffinity: {}",
            "affinity-wrong-level",
        ),
        (
            "rabbitmqcluster",
            "nodeSelector: {a: b}",
            "operator-misplaced-field",
        ),
    ];
    for (kind, field, rule) in cases {
        let sandbox = changed(kind, &[("spec:\n", &stray(field))]);
        assert_eq!(found(&sandbox), [format!("error {rule}")], "{kind}");
    }
}

#[test]
fn a_label_behind_a_placeholder_is_a_gap_and_no_fault() {
    for (kind, old, new) in [
        (
            "rollout",
            "labels: {app: checkout}",
            "labels: {app: '${APP}'}",
        ),
        (
            "pooler",
            "cluster: {name: ledger}",
            "cluster: {name: '${APP}'}",
        ),
        ("alertmanager", "name: pager", "name: ${APP}"),
    ] {
        let sandbox = changed(kind, &[(old, new)]);
        assert_eq!(found(&sandbox), NONE, "{kind}");
        assert_eq!(gaps(&sandbox), ["placeholder"], "{kind}");
    }
}

#[test]
fn what_an_operator_made_is_not_counted_twice_in_a_dump() {
    let made = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traces-collector, namespace: shop, ownerReferences: [{kind: OpenTelemetryCollector, name: traces}]}
spec:
  replicas: 3
  template:
    metadata:
      labels: {app.kubernetes.io/instance: shop.traces, app.kubernetes.io/component: opentelemetry-collector}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: traces-collector, namespace: shop, ownerReferences: [{kind: OpenTelemetryCollector, name: traces}]}
spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/instance: shop.traces}}}
";
    let sandbox = of(&(fixture("opentelemetrycollector") + made));
    assert_eq!(found(&sandbox), NONE);
    assert_eq!(each(&sandbox.json(&ZONES)["groups"]).count(), 1);
}

#[test]
fn a_kafka_budget_that_allows_nothing_needs_the_drain_cleaner() {
    let strict = "  kafka:\n    template: {podDisruptionBudget: {maxUnavailable: 0}}\n";
    let sandbox = changed("kafkanodepool", &[("  kafka:\n", strict)]);
    assert_eq!(found(&sandbox), ["warning budget-blocks-eviction"]);
    sandbox.write(
        "cleaner.yaml",
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: strimzi-drain-cleaner}\n",
    );
    assert_eq!(found(&sandbox), NONE);
}

#[test]
fn rabbitmq_keeps_only_the_last_constraint_on_the_zone() {
    let soft = "topologySpreadConstraints:\n              - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}";
    let sandbox = changed("rabbitmqcluster", &[("topologySpreadConstraints:", soft)]);
    assert_eq!(found(&sandbox), ["warning operator-drops-rule"]);
    let no_default =
        "  annotations: {rabbitmq.com/disable-default-topology-spread-constraints: 'true'}";
    sandbox.edit("in.yaml", "  namespace: shop", no_default);
    assert_eq!(found(&sandbox), ["error spread-no-selector"]);
}

#[test]
fn shards_that_are_pinned_to_zones_each_go_with_their_zone() {
    let pinned = "shards: 2\n  shardingStrategy: {mode: Topology, topology: {values: [a, b]}}";
    let survive = [&ZONES[..], &["--survive", "1"]].concat();
    changed("prometheus", &[]).strew(&survive).expect(0);
    changed("prometheus", &[("shards: 2", pinned)])
        .strew(&survive)
        .expect(1);
}

#[test]
fn a_selector_on_a_value_that_is_not_in_the_input_is_a_gap_and_fails_no_requirement() {
    let sandbox = changed("opentelemetrycollector", &[("  namespace: shop\n", "")]);
    sandbox.write("strew.yaml", "require: [{spread: hard}]");
    assert_eq!(found(&sandbox), NONE);
    assert_eq!(gaps(&sandbox), ["not-offline"]);
    let named =
        |namespace: &str| sandbox.strew(&["check", "--fail-on-gaps", "--namespace", namespace]);
    named("shop").expect(0);
    named("other").expect(1);
}

#[test]
fn a_kafkas_side_pods_are_counted_by_a_selector_on_its_cluster() {
    let pool = "apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: main, labels: {strimzi.io/cluster: orders}}
spec:
  replicas: 3
  roles: [broker]
  template:
    pod:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {strimzi.io/cluster: orders}}
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata: {name: orders}
spec:
  kafka: {}
";
    assert_eq!(found(&of(pool)), NONE);
    for part in ["entityOperator", "kafkaExporter", "cruiseControl"] {
        assert_eq!(
            found(&of(&format!("{pool}  {part}: {{}}\n"))),
            ["warning spread-selector-counts-strangers"],
            "{part}"
        );
    }
}

#[test]
fn a_written_budget_overlaps_an_operators_unless_it_has_that_name() {
    let input = "apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: metrics, namespace: shop}
spec:
  mode: statefulset
  targetAllocator: {enabled: true, replicas: 2}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: mine, namespace: shop}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/component: opentelemetry-targetallocator}}
";
    assert_eq!(found(&of(input)), ["error budget-overlap"]);
    let namesake = input.replace("mine", "metrics-targetallocator");
    assert_eq!(found(&of(&namesake)), NONE);
    let stateful = input.replace("replicas: 2", "allocationStrategy: least-weighted");
    assert_eq!(found(&of(&stateful)), NONE);
}

#[test]
fn an_operators_autoscaler_without_a_floor_may_leave_one_pod() {
    let input = "apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: edge}
spec:
  provider:
    kubernetes:
      envoyDeployment: {replicas: 3}
      envoyHpa: {maxReplicas: 6}
      envoyPDB: {minAvailable: 2}
";
    assert_eq!(found(&of(input)), ["warning budget-blocks-eviction"]);
    let with_floor = input.replace("maxReplicas", "minReplicas: 3, maxReplicas");
    assert_eq!(found(&of(&with_floor)), NONE);
}

#[test]
fn percona_takes_an_unknown_topology_key_for_the_host_name() {
    let key = "antiAffinityTopologyKey: topology.kubernetes.io/zone";
    let sandbox = changed(
        "perconaxtradbcluster",
        &[(key, "antiAffinityTopologyKey: example.org/rack")],
    );
    assert_eq!(found(&sandbox), ["warning operator-drops-rule"]);
}

#[test]
fn percona_fills_in_what_a_constraint_leaves_out() {
    let sandbox = changed(
        "perconaservermongodb",
        &[
            ("- maxSkew: 1\n          topologyKey", "- topologyKey"),
            ("          whenUnsatisfiable: DoNotSchedule\n", ""),
        ],
    );
    assert_eq!(found(&sandbox), NONE);
    assert_eq!(sandbox.json(&ZONES)["groups"][0]["enforcement"], "hard");
}

#[test]
fn an_arbiter_votes_with_the_members_of_its_replica_set() {
    let sandbox = changed(
        "perconaservermongodb",
        &[(
            "size: 3",
            "size: 2\n      arbiter: {enabled: true, size: 1}",
        )],
    );
    let result = sandbox.json(&ZONES);
    let quorums: Vec<_> = each(&result["quorums"]).collect();
    assert_eq!(quorums.len(), 1);
    assert_eq!(quorums[0]["masters"], 3);
    assert_eq!(quorums[0]["survives"], false);
}
