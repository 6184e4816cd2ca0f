//! `strew spread` on a snapshot and with `--lose`, and what room, quotas and volumes do to the bounds from git.

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, each, project, text};

const ZONE: &str = "topology.kubernetes.io/zone";

/// Objects in the namespace `shop`, on one node for each of the zones a, b and c.
#[derive(Clone)]
struct Cluster(Vec<Value>);

fn object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

/// A Pod spec with these further fields.
fn pod(cpus: f64, mut more: Value) -> Value {
    more["containers"] = json!([{"name": "main", "resources": {"requests": {"cpu": cpus}}}]);
    more
}

fn spread(app: &str, taints: &str) -> Value {
    json!({"topologySpreadConstraints": [{
        "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": taints,
        "labelSelector": {"matchLabels": {"app": app}}, "matchLabelKeys": ["pod-template-hash"],
    }]})
}

impl Cluster {
    fn of(cpus: [usize; 3]) -> Self {
        let nodes = ["a", "b", "c"].into_iter().zip(cpus).map(|(zone, cpus)| {
            json!({
                "apiVersion": "v1", "kind": "Node", "status": {"allocatable": {"cpu": cpus}},
                "metadata": {"name": zone, "labels": {ZONE: zone, "kubernetes.io/hostname": zone}},
            })
        });
        Self(nodes.collect())
    }

    fn with(mut self, object: Value) -> Self {
        self.0.push(object);
        self
    }

    fn workload(self, kind: &str, name: &str, replicas: usize, pod: &Value) -> Self {
        let labels = json!({"app": name});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
        self.with(object("apps/v1", kind, name, spec))
    }

    /// An owner of this kind, with a Pod on each of the nodes, which are named by one letter.
    fn running(self, kind: &str, name: &str, nodes: &str, spec: &Value) -> Self {
        let mut cluster = self.workload(kind, name, nodes.len(), spec);
        for (number, node) in nodes.chars().enumerate() {
            let mut pod = object("v1", "Pod", &format!("{name}-{number}"), spec.clone());
            pod["metadata"]["labels"] = json!({"app": name});
            if kind == "StatefulSet" {
                pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"] =
                    json!(number.to_string());
            }
            pod["metadata"]["ownerReferences"] =
                json!([{"kind": kind, "name": name, "controller": true}]);
            pod["spec"]["nodeName"] = json!(node);
            cluster.0.push(pod);
        }
        cluster
    }

    fn named(&mut self, kind: &str, name: &str) -> &mut Value {
        let mut objects = self.0.iter_mut();
        objects
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
            .unwrap()
    }

    fn sandbox(&self) -> Sandbox {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.0});
        Sandbox::with(&[("cluster.json", &list.to_string())])
    }

    fn spread(&self, flags: &[&str]) -> Run {
        self.sandbox().strew(&[&["spread"], flags].concat())
    }

    fn group(&self) -> Value {
        self.spread(&["--format", "json"]).expect(0).json()["groups"][0].take()
    }

    /// What losing zone a does to a workload, as `survivors recovered..atMost reasons`.
    fn fate(&self, name: &str) -> String {
        let drill = self
            .spread(&["--lose", "a", "--format", "json"])
            .expect(0)
            .json()["drill"]
            .take();
        let mut workloads = drill.as_object().unwrap().iter();
        let (_, own) = workloads
            .find(|(id, _)| id.ends_with(&format!("/shop/{name}")))
            .unwrap();
        let reasons = Vec::from_iter(each(&own["reasons"]).map(text)).join("; ");
        format!(
            "{} {}..{} {reasons}",
            own["survivors"], own["recovered"], own["atMost"]
        )
    }

    /// The findings under this entry of `require`, as `severity: message`.
    fn required(&self, requirement: &str) -> Vec<String> {
        let sandbox = self.sandbox();
        sandbox.write("strew.yaml", format!("require: [{requirement}]\n"));
        let result = sandbox.json(&["check", "--select", "spread-requirement-unmet"]);
        let findings = each(&result["findings"]);
        findings
            .map(|finding| {
                format!(
                    "{}: {}",
                    text(&finding["severity"]),
                    text(&finding["message"])
                )
            })
            .collect()
    }
}

fn class(name: &str, value: i64) -> Value {
    json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value})
}

fn example() -> String {
    std::fs::read_to_string(project("fixtures/drill/cluster.yaml")).unwrap()
}

#[test]
fn a_lost_pod_comes_back_only_where_there_is_room() {
    let web =
        |cpus| Cluster::of([4, 4, 4]).running("ReplicaSet", "web", "aabbcc", &pod(cpus, json!({})));
    assert_eq!(web(1.0).fate("web"), "4 6..6 ");
    assert_eq!(web(2.0).fate("web"), "4 4..4 4 CPUs short in b and c");
}

#[test]
fn where_the_order_matters_the_answer_is_the_sure_bound_and_says_so() {
    let cluster = Cluster::of([4, 2, 2])
        .running("ReplicaSet", "large", "a", &pod(2.0, json!({})))
        .running("ReplicaSet", "small", "aa", &pod(1.0, json!({})));
    assert_eq!(cluster.fate("large"), "0 0..1 1 CPU short in b and c");
    assert_eq!(cluster.fate("small"), "0 2..2 ");
    cluster
        .spread(&["--lose", "a"])
        .expect(0)
        .prints("at least 0");
}

#[test]
fn a_spread_rule_counts_the_lost_zone_unless_it_honours_taints() {
    let web = |taints, nodes| {
        Cluster::of([9, 9, 9]).running("ReplicaSet", "web", nodes, &pod(1.0, spread("web", taints)))
    };
    assert_eq!(web("Honor", "abc").fate("web"), "2 3..3 ");
    assert!(
        web("Ignore", "abc")
            .fate("web")
            .starts_with("2 2..2 its spread by zone still counts the lost nodes")
    );
    // Until the second Pod of zone a is evicted it counts there, and so lets the first one's replacement in.
    assert!(web("Ignore", "aabc").fate("web").starts_with("2 2..3"));
}

#[test]
fn a_victim_of_preemption_is_named_and_its_volume_holds_it() {
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk", "labels": {ZONE: "b"}}});
    let claim =
        json!({"volumes": [{"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}]});
    let cluster = Cluster::of([2, 2, 1])
        .with(class("urgent", 10))
        .with(volume)
        .with(object(
            "v1",
            "PersistentVolumeClaim",
            "disk",
            json!({"volumeName": "disk"}),
        ))
        .running(
            "ReplicaSet",
            "pay",
            "a",
            &pod(2.0, json!({"priorityClassName": "urgent"})),
        )
        .running("StatefulSet", "db", "b", &pod(1.0, claim));
    assert_eq!(cluster.fate("pay"), "0 1..1 ");
    assert_eq!(
        cluster.fate("db"),
        "1 0..0 1 CPU short in b; preempted by shop/pay"
    );
}

#[test]
fn a_budget_in_the_snapshot_puts_the_victims_of_any_node_at_risk() {
    let cluster = Cluster::of([1, 1, 1])
        .with(class("urgent", 10))
        .with(class("spare", -10))
        .running(
            "ReplicaSet",
            "pay",
            "a",
            &pod(1.0, json!({"priorityClassName": "urgent"})),
        )
        .running(
            "ReplicaSet",
            "web",
            "b",
            &pod(1.0, json!({"preemptionPolicy": "Never"})),
        )
        .running(
            "ReplicaSet",
            "crunch",
            "c",
            &pod(1.0, json!({"priorityClassName": "spare"})),
        );
    assert_eq!(cluster.fate("web"), "1 1..1 ");
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "crunch"}}});
    let guarded = cluster.with(object("policy/v1", "PodDisruptionBudget", "crunch", budget));
    assert!(guarded.fate("web").starts_with("1 0..1"));
}

#[test]
fn a_replacement_is_admitted_anew_and_keeps_what_was_injected() {
    let cluster = Cluster::of([2, 2, 2]).running("ReplicaSet", "web", "abc", &pod(0.5, json!({})));
    let quota = |hard| {
        cluster
            .clone()
            .with(object("v1", "ResourceQuota", "team", json!({"hard": hard})))
    };
    assert_eq!(quota(json!({"pods": 3})).fate("web"), "2 3..3 ");
    assert_eq!(
        quota(json!({"count/pods": 3})).fate("web"),
        "2 2..2 `count/pods` of ResourceQuota/team is used up"
    );
    assert!(
        quota(json!({"limits.cpu": 9}))
            .fate("web")
            .starts_with("2 2..2 a new Pod is refused")
    );

    let mut meshed = cluster.clone();
    for name in ["web-0", "web-1", "web-2"] {
        let containers = meshed.named("Pod", name)["spec"]["containers"]
            .as_array_mut()
            .unwrap();
        containers.push(json!({"name": "proxy", "resources": {"requests": {"cpu": 0.6}}}));
    }
    assert_eq!(meshed.fate("web"), "2 2..2 200m of CPU short in b and c");
}

#[test]
fn what_the_snapshot_does_not_show_is_never_counted_on() {
    let web = |kind, more| {
        Cluster::of([4, 4, 4])
            .running(kind, "web", "ab", &pod(1.0, more))
            .fate("web")
    };
    let claim =
        json!({"volumes": [{"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}]});
    assert!(
        web("Runner", json!({})).starts_with("1 1..2 whether Runner/web replaces it is not known")
    );
    assert!(
        web("ReplicaSet", claim)
            .starts_with("1 1..2 PersistentVolumeClaim/disk is not in the snapshot")
    );
    assert!(
        web("ReplicaSet", json!({"priorityClassName": "gone"}))
            .starts_with("1 1..2 PriorityClass/gone")
    );
    assert!(
        web("ReplicaSet", json!({"schedulerName": "other"}))
            .starts_with("1 1..2 the scheduler `other`")
    );
}

#[test]
fn a_pod_that_is_unready_pending_or_on_a_dead_node_is_no_survivor() {
    let mut cluster =
        Cluster::of([4, 4, 4]).running("ReplicaSet", "web", "abbbc", &pod(0.1, json!({})));
    cluster.named("Pod", "web-1")["status"] =
        json!({"conditions": [{"type": "Ready", "status": "False"}]});
    cluster.named("Pod", "web-2")["spec"]["nodeName"].take();
    cluster.named("Node", "c")["status"]["conditions"] =
        json!([{"type": "Ready", "status": "Unknown"}]);
    assert!(
        cluster.fate("web").starts_with("1 1..4"),
        "{}",
        cluster.fate("web")
    );
}

#[test]
fn a_gate_judges_pods_where_they_are_even_without_their_owner() {
    for has_owner in [true, false] {
        let web = |nodes| {
            let spec = pod(1.0, spread("web", "Ignore"));
            let mut cluster = Cluster::of([4, 4, 4]).running("ReplicaSet", "web", nodes, &spec);
            cluster
                .0
                .retain(|object| has_owner || object["kind"] != "ReplicaSet");
            cluster
        };
        web("abc").spread(&["--survive", "2"]).expect(0);
        web("aaa").spread(&["--survive", "2"]).expect(1);
        web("aaa")
            .spread(&["--survive", "2", "--lose", "a"])
            .expect(1);
        web("aaa")
            .spread(&["--survive", "2", "--lose", "b"])
            .expect(0);
    }
}

#[test]
fn a_snapshot_is_drilled_for_each_zone_worst_first_in_every_format() {
    let run = |format| {
        Sandbox::new()
            .pipe(&["spread", "-", "--format", format], example())
            .expect(0)
    };
    let result = run("json").json();
    let lost = Vec::from_iter(each(&result["drills"]).map(|drill| text(&drill["domain"])));
    assert_eq!(lost, ["eu-1a", "eu-1b", "eu-1c"]);
    let zone = &result["drills"][0]["domains"][0];
    assert_eq!(
        zone["before"]["cpu"],
        json!({"requested": 5500, "allocatable": 8000})
    );
    assert_eq!(zone["after"]["pods"], 0);
    run("text").prints("If eu-1c is lost").prints("→ lost");
    run("markdown")
        .prints("#### If eu-1c is lost")
        .prints("| Deployment/shop/wiki | 1 | 0 | 0 | its volume is in eu-1a |");
}

#[test]
fn a_zone_that_no_node_has_is_refused() {
    let run = Sandbox::new().pipe(&["spread", "-", "--lose", "eu-1d"], example());
    run.expect(2)
        .remarks("the domains are `eu-1a`, `eu-1b`, `eu-1c`");
}

#[test]
fn a_lost_quorum_is_said() {
    let mut cluster =
        Cluster::of([4, 4, 4]).running("StatefulSet", "db", "aab", &pod(1.0, json!({})));
    cluster.named("StatefulSet", "db")["metadata"]["annotations"] =
        json!({"strew.dev/quorum": "majority"});
    let run = cluster.spread(&["--lose", "a"]).expect(0);
    run.prints("StatefulSet/db loses its quorum, and is not sure to regain it: it needs 2 of 3");
    assert!(
        !cluster
            .spread(&["--lose", "b"])
            .expect(0)
            .stdout
            .contains("quorum")
    );
}

#[test]
fn from_git_the_drill_starts_from_the_worst_case() {
    let web = |kind, cpus| {
        Cluster::of([4, 4, 4]).workload(kind, "web", 6, &pod(cpus, spread("web", "Honor")))
    };
    assert_eq!(web("Deployment", 1.0).fate("web"), "4 6..6 ");
    assert_eq!(
        web("Deployment", 1.5).fate("web"),
        "4 4..6 1 CPU short in b and c"
    );
    assert!(
        web("StatefulSet", 1.0)
            .fate("web")
            .starts_with("4 4..6 a StatefulSet replaces no Pod")
    );
}

#[test]
fn a_zone_too_small_for_its_share_holds_back_the_others() {
    let group = Cluster::of([16, 16, 1])
        .workload("Deployment", "web", 9, &pod(1.0, spread("web", "Ignore")))
        .group();
    assert_eq!(group["pending"], json!({"min": 4, "max": 4}));
    assert_eq!(
        Vec::from_iter(each(&group["outages"]).map(|outage| &outage["survivors"])),
        [3, 3, 4]
    );
}

#[test]
fn room_that_suffices_only_in_total_is_not_counted_on() {
    let cluster =
        Cluster::of([4, 4, 4]).workload("Deployment", "web", 3, &pod(3.0, spread("web", "Ignore")));
    assert_eq!(cluster.group()["outages"][0]["survivors"], 2);
    let crowded = cluster
        .workload("Deployment", "small", 3, &pod(1.0, json!({})))
        .group();
    assert_eq!(
        (&crowded["exact"], &crowded["pending"]["min"]),
        (&json!(false), &json!(0))
    );
    assert_ne!(crowded["pending"]["max"], 0);
}

#[test]
fn a_zonal_volume_stays_behind_and_a_class_that_is_not_there_is_an_assumption() {
    let db = |mode| {
        let mut cluster = Cluster::of([4, 4, 4]).workload(
            "StatefulSet",
            "db",
            3,
            &pod(1.0, spread("db", "Honor")),
        );
        let claim = json!({"metadata": {"name": "disk"}, "spec": {"storageClassName": "fast", "accessModes": [mode]}});
        cluster.named("StatefulSet", "db")["spec"]["volumeClaimTemplates"] = json!([claim]);
        cluster
    };
    assert_eq!(db("ReadWriteOnce").group()["outages"][0]["pending"], 1);
    assert_eq!(db("ReadWriteMany").group()["outages"][0]["pending"], 0);
    db("ReadWriteOnce")
        .spread(&["--survive", "2"])
        .expect(0)
        .prints("StorageClass/fast");
}

#[test]
fn node_groups_give_sizes_and_without_them_room_is_said_to_be_assumed() {
    let sandbox = Cluster(Vec::new())
        .workload("Deployment", "web", 6, &pod(3.0, spread("web", "Ignore")))
        .sandbox();
    let run = |settings: &str| {
        sandbox.write(
            "strew.yaml",
            format!("nodeGroups: [{{name: main, zones: [a, b, c], {settings}}}]\n"),
        );
        sandbox.strew(&["spread", "--survive", "4"])
    };
    assert_eq!(
        run("count: 3")
            .expect(0)
            .stdout
            .matches("room for every Pod is assumed")
            .count(),
        1
    );
    run("allocatable: {cpu: 4}")
        .expect(1)
        .prints("6 CPUs short in a, b and c");
    run("allocatable: {cpu: 3900m}, max: 6")
        .expect(0)
        .prints("assumed to reach its `max`");
    run("allocatable: {cpu: 4 cores}")
        .expect(2)
        .remarks("`4 cores` is not a quantity");
    run("allocatable: {cpus: 4}")
        .expect(2)
        .remarks("`cpus` is not a resource");
    run("max: 2").expect(2).remarks("at least the count");
}

#[test]
fn require_asks_for_pods_that_run_again() {
    let web = |taints| {
        Cluster::of([4, 4, 4]).workload("Deployment", "web", 3, &pod(1.0, spread("web", taints)))
    };
    assert_eq!(web("Honor").required("{recover: 3}"), [""; 0]);
    let found = web("Ignore").required("{recover: 3}");
    assert!(
        found[0].starts_with("error: Deployment/web must have 3 Pods running again"),
        "{found:?}"
    );
}

#[test]
fn require_asks_for_a_budget_that_keeps_a_pod() {
    let web = |replicas| {
        Cluster::of([4, 4, 4]).workload("Deployment", "web", replicas, &pod(1.0, json!({})))
    };
    let budget = |most| {
        let spec = json!({"maxUnavailable": most, "selector": {"matchLabels": {"app": "web"}}});
        web(3)
            .with(object("policy/v1", "PodDisruptionBudget", "web", spec))
            .required("{budget: true}")
    };
    assert!(web(3).required("{budget: true}")[0].ends_with("none selects its Pods"));
    assert!(budget(3)[0].ends_with("lets all of its Pods go at once"));
    assert_eq!(
        [budget(1), web(1).required("{budget: true}")].concat(),
        [""; 0]
    );
}

#[test]
fn a_rollout_or_a_scale_down_that_can_undo_survive_is_a_warning() {
    let keyed =
        Cluster::of([9, 9, 9]).workload("Deployment", "web", 3, &pod(1.0, spread("web", "Ignore")));
    assert_eq!(keyed.required("{survive: 2}"), [""; 0]);

    let mut unkeyed = keyed.clone();
    unkeyed.named("Deployment", "web")["spec"]["template"]["spec"]["topologySpreadConstraints"][0]
        ["matchLabelKeys"]
        .take();
    let found = unkeyed.required("{survive: 2}");
    assert!(
        found[0].starts_with("warning") && found[0].ends_with("a rollout can leave it sure of 1"),
        "{found:?}"
    );
    assert_eq!(unkeyed.required("{survive: 1}"), [""; 0]);

    let scaler = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "minReplicas": 3, "maxReplicas": 6});
    let scaled = keyed.with(object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        scaler,
    ));
    assert!(
        scaled.required("{survive: 2}")[0]
            .ends_with("a scale-down from 6 Pods can leave it sure of 1")
    );
    assert_eq!(scaled.required("{survive: 1}"), [""; 0]);
}

#[test]
fn the_table_of_groups_comes_worst_first_with_totals() {
    let mut cluster = Cluster::of([99, 99, 99]);
    for name in ["ash", "birch", "cedar", "elm", "fir"] {
        cluster = cluster.workload("Deployment", name, 3, &pod(1.0, spread(name, "Honor")));
    }
    let cluster = cluster.workload("Deployment", "oak", 2, &pod(1.0, json!({})));
    let run = cluster.spread(&[]).expect(0).prints("6 groups of 17 Pods");
    assert!(
        run.stdout
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("shop: Deployment/oak")
    );
    let run = cluster.spread(&["--format", "markdown"]).expect(0);
    run.prints("---|\n| shop: Deployment/oak | 2 | none | 0 | 2 |");
}

#[test]
fn a_pod_may_preempt_while_the_victim_of_another_is_still_terminating() {
    let cluster = Cluster::of([2, 2, 2])
        .with(class("urgent", 10))
        .running(
            "ReplicaSet",
            "pay",
            "aa",
            &pod(1.0, json!({"priorityClassName": "urgent"})),
        )
        .running("ReplicaSet", "crunch", "bc", &pod(2.0, json!({})));
    assert_eq!(cluster.fate("pay"), "0 2..2 ");
    let crunch = cluster.fate("crunch");
    assert!(crunch.starts_with("2 0..1"), "{crunch}");
}

#[test]
fn a_terminating_pod_on_a_live_node_may_go_or_stay() {
    let beside_leaving = |cpus, more| {
        let mut cluster = Cluster::of([2, 2, 0])
            .running("ReplicaSet", "web", "a", &pod(cpus, more))
            .running("Job", "old", "b", &pod(1.0, json!({})));
        cluster.named("Pod", "old-0")["metadata"]["deletionTimestamp"] =
            json!("2026-01-01T00:00:00Z");
        cluster.fate("web")
    };
    assert_eq!(beside_leaving(1.0, json!({})), "0 1..1 ");
    assert_eq!(
        beside_leaving(2.0, json!({})),
        "0 0..1 1 CPU short in b and c"
    );
    let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "old"}}});
    let follows = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let follower = beside_leaving(1.0, follows);
    assert!(follower.starts_with("0 0..1 its affinity"), "{follower}");
}

#[test]
fn a_workload_with_no_ready_pod_is_not_counted_on_to_come_back() {
    let mut cluster =
        Cluster::of([4, 4, 4]).running("ReplicaSet", "web", "a", &pod(1.0, json!({})));
    cluster.named("Pod", "web-0")["status"] =
        json!({"conditions": [{"type": "Ready", "status": "False"}]});
    assert_eq!(cluster.fate("web"), "0 0..1 none of its Pods is ready now");
}

#[test]
fn a_regional_disk_stays_attached_to_the_lost_node() {
    let web = |driver, zones| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "csi": {"driver": driver}});
        let metadata = json!({"name": "disk", "labels": {ZONE: zones}});
        let claim =
            json!({"volumes": [{"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}]});
        Cluster::of([4, 4, 4])
            .with(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}))
            .with(object("v1", "PersistentVolumeClaim", "disk", json!({"volumeName": "disk"})))
            .running("ReplicaSet", "web", "a", &pod(1.0, claim))
            .fate("web")
    };
    assert_eq!(
        web("pd.csi.storage.gke.io", "a__b"),
        "0 0..1 its disk stays attached to the lost node"
    );
    assert_eq!(
        web("pd.csi.storage.gke.io", "a"),
        "0 0..0 its volume is in a"
    );
    assert_eq!(web("filestore.csi.storage.gke.io", "a__b"), "0 1..1 ");
}

#[test]
fn a_pod_that_never_preempts_may_take_the_room_that_a_lower_one_has_freed() {
    let mut patient = class("patient", 20);
    patient["preemptionPolicy"] = json!("Never");
    let cluster = Cluster::of([4, 2, 0])
        .with(patient)
        .with(class("urgent", 10))
        .running(
            "ReplicaSet",
            "report",
            "a",
            &pod(1.0, json!({"priorityClassName": "patient"})),
        )
        .running(
            "ReplicaSet",
            "pay",
            "a",
            &pod(1.5, json!({"priorityClassName": "urgent"})),
        )
        .running("ReplicaSet", "crunch", "b", &pod(2.0, json!({})));
    for name in ["report", "pay"] {
        let fate = cluster.fate(name);
        assert!(fate.starts_with("0 0..1"), "{name}: {fate}");
    }
}

#[test]
fn a_spread_rule_does_not_see_a_pod_that_is_only_nominated() {
    let mut urgent = pod(1.0, spread("pay", "Honor"));
    urgent["priorityClassName"] = json!("urgent");
    let pinned = pod(1.0, json!({"nodeSelector": {ZONE: "c"}}));
    let cluster = Cluster::of([2, 2, 3])
        .with(class("urgent", 10))
        .running("ReplicaSet", "pay", "aab", &urgent)
        .running("ReplicaSet", "crunch", "ccc", &pinned);
    assert_eq!(cluster.fate("pay"), "1 3..3 ");
    // The second Pod would fit in b once the first is bound in c, but it may preempt before that.
    let crunch = cluster.fate("crunch");
    assert!(crunch.starts_with("3 1..2"), "{crunch}");
}

#[test]
fn from_git_another_scheduler_or_a_runtime_class_that_selects_nodes_is_not_exact() {
    let is_exact = |field: &str, name: &str, selector: Value| {
        let mut spec = pod(1.0, spread("web", "Honor"));
        spec[field] = json!(name);
        let runtime = json!({
            "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "boxed"},
            "handler": "boxed", "scheduling": {"nodeSelector": selector},
        });
        let cluster = Cluster::of([4, 4, 4]).with(runtime);
        cluster.workload("Deployment", "web", 3, &spec).group()["exact"] == true
    };
    assert!(is_exact("schedulerName", "default-scheduler", json!({})));
    assert!(!is_exact("schedulerName", "other", json!({})));
    assert!(is_exact("runtimeClassName", "boxed", json!({})));
    assert!(!is_exact("runtimeClassName", "boxed", json!({ZONE: "a"})));
}

#[test]
fn a_scheduling_gate_leaves_no_exact_bound() {
    let gated = pod(
        0.1,
        json!({"schedulingGates": [{"name": "example.test/quota"}]}),
    );
    let cluster = Cluster::of([4, 4, 4]).workload("Deployment", "web", 3, &gated);
    assert_eq!(cluster.group()["exact"], false);
}
