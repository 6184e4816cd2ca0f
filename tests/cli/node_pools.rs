//! Nodes that are only described: Karpenter's NodePools, and `nodeGroups`.

use serde_json::Value;

use crate::support::{Sandbox, each, text};

const INPUT: &str = "apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    metadata: {labels: {duty: web}}
    spec:
      startupTaints: [{key: starting, effect: NoSchedule}]
      requirements:
      - {key: topology.kubernetes.io/zone, operator: In, values: [a, b, c]}
      - {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ['4']}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: general}
      topologySpreadConstraints:
      - maxSkew: 1
        minDomains: 3
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: db}}
";

const BY_NAME: &str = "karpenter.sh/nodepool: general";
const NONE: [&str; 0] = [];

fn changed(changes: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with(&[("in.yaml", INPUT)]);
    for (old, new) in changes {
        sandbox.edit("in.yaml", old, new);
    }
    sandbox
}

fn found(sandbox: &Sandbox) -> Vec<String> {
    let show = |it: &Value| format!("{} {}", text(&it["severity"]), text(&it["rule"]));
    each(&sandbox.json(&["check", "--pedantic"])["findings"])
        .map(show)
        .collect()
}

#[test]
fn a_named_pool_must_offer_the_labels_and_have_its_taints_tolerated() {
    let also = |label: &str| found(&changed(&[(BY_NAME, &format!("{BY_NAME}, {label}"))]));
    for label in [
        "duty: web",
        "karpenter.k8s.aws/instance-cpu: '8'",
        "kubernetes.io/arch: arm64",
    ] {
        assert_eq!(also(label), NONE, "{label}");
    }
    for label in [
        "duty: db",
        "karpenter.k8s.aws/instance-cpu: '4'",
        "rack: one",
    ] {
        assert_eq!(also(label), ["error node-no-pool-fits"], "{label}");
    }
    assert_eq!(
        found(&changed(&[("startupTaints", "taints")])),
        ["error node-no-pool-fits"]
    );
}

#[test]
fn pools_are_all_the_nodes_only_if_the_user_says_so() {
    for selector in ["duty: db", "karpenter.sh/nodepool: other"] {
        let sandbox = changed(&[(BY_NAME, selector)]);
        assert_eq!(found(&sandbox), ["note node-no-pool-fits"], "{selector}");
        sandbox.write("strew.yaml", "karpenter: {complete: true}");
        assert_eq!(found(&sandbox), ["error node-no-pool-fits"], "{selector}");
    }
    assert_eq!(
        found(&changed(&[(BY_NAME, "duty: web"), ("[a, b, c]", "[a, b]")])),
        NONE
    );
}

#[test]
fn listed_zones_are_an_upper_bound_and_a_placeholder_is_none() {
    let sandbox = changed(&[("[a, b, c]", "[a, b]")]);
    assert_eq!(found(&sandbox), ["error spread-min-domains-unreachable"]);
    sandbox
        .strew(&["check"])
        .prints("its NodePools allow only 2");
    assert_eq!(found(&changed(&[("[a, b, c]", "['${ZONES}']")])), NONE);
}

#[test]
fn possible_zones_are_sure_only_under_min_domains() {
    changed(&[]).strew(&["spread", "--survive", "2"]).expect(0);
    let sandbox = changed(&[("        minDomains: 3\n", "")]);
    sandbox
        .strew(&["spread", "--survive", "1"])
        .expect(1)
        .prints("minDomains");
    sandbox.write("strew.yaml", "require: [{survive: 2}]");
    assert_eq!(found(&sandbox), ["error spread-requirement-unmet"]);
    sandbox.strew(&["check"]).prints("set `minDomains: 3`");
}

#[test]
fn a_dump_does_not_speak_for_pods_that_a_pool_can_serve() {
    let node = "apiVersion: v1\nkind: Node\nmetadata: {name: old, labels: {topology.kubernetes.io/zone: a, duty: system}}\nstatus: {}\n";
    let with_dump = |selector: &str| {
        let sandbox = changed(&[(BY_NAME, selector)]);
        sandbox.write("nodes.yaml", node);
        found(&sandbox)
    };
    for selector in [BY_NAME, "duty: web", ""] {
        assert_eq!(with_dump(selector), NONE, "{selector}");
    }
    assert_eq!(
        with_dump("duty: system"),
        ["error spread-min-domains-unreachable"]
    );
}

#[test]
fn beside_pools_a_dump_adds_its_zones_to_those_that_are_sure() {
    let node = |zone: &str| {
        format!(
            "---\napiVersion: v1\nkind: Node\nstatus: {{}}\nmetadata: {{name: in-{zone}, labels: {{topology.kubernetes.io/zone: {zone}, {BY_NAME}}}}}\n"
        )
    };
    let survive = |sandbox: &Sandbox, zones: &[&str]| {
        sandbox.write(
            "dump.txt",
            String::from_iter(zones.iter().map(|zone| node(zone))),
        );
        sandbox
            .strew(&["spread", "--nodes", "dump.txt", "--survive", "2"])
            .status
    };
    assert_eq!(survive(&changed(&[]), &["a"]), 0);
    let unforced = changed(&[("        minDomains: 3\n", "")]);
    assert_eq!(survive(&unforced, &["a"]), 1);
    assert_eq!(survive(&unforced, &["a", "b", "c"]), 0);
}

const GROUPS: &str = "nodeGroups:
- name: work
  zones: [a, b, c]
  count: 6
  labels: {duty: web}
  taints: ['spot=yes:PreferNoSchedule']
";

fn on_groups() -> Sandbox {
    let workload = INPUT
        .split("---\n")
        .nth(1)
        .unwrap()
        .replace(BY_NAME, "duty: web, kubernetes.io/os: linux");
    Sandbox::with(&[("in.yaml", &workload), ("strew.yaml", GROUPS)])
}

#[test]
fn node_groups_stand_for_a_dump() {
    let sandbox = on_groups();
    assert_eq!(found(&sandbox), NONE);
    sandbox.strew(&["spread", "--survive", "2"]).expect(0);
    sandbox.edit("strew.yaml", "PreferNoSchedule", "NoSchedule");
    assert_eq!(found(&sandbox), ["warning node-none-fits"]);
}

#[test]
fn a_mistake_in_a_node_group_is_an_error_at_its_line() {
    let mistakes = [
        ("count: 6", "count: 2", "4:10: `count` is for all the zones"),
        ("count: 6", "count: 0", "4:10:"),
        ("b, c]", "b, b]", "3:17: `b` cannot be a zone here"),
        (":PreferNoSchedule", "", "6:12: `spot=yes` is not a taint"),
        (
            "nodeGroups:",
            "nodes: dump.yaml\nnodeGroups:",
            "1:8: `nodes` and `nodeGroups`",
        ),
    ];
    for (old, new, message) in mistakes {
        let sandbox = on_groups();
        sandbox.edit("strew.yaml", old, new);
        sandbox
            .strew(&["check"])
            .expect(2)
            .remarks(&format!("strew.yaml:{message}"));
    }
}

#[test]
fn what_only_a_pool_shows_stops_a_deploy() {
    let stream = INPUT.replace("[a, b, c]", "[a, b]");
    let run = Sandbox::new().pipe(&["post-render"], stream).expect(1);
    assert!(
        run.stderr.contains("error[spread-min-domains-unreachable]"),
        "{}",
        run.stderr
    );
}
