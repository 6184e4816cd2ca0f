//! The drill against what the real scheduler and controllers do when a zone's nodes become unreachable.
//!
//! The test plays the kubelets, and the node controller as far as its taints. Evictions are the real controller's.

mod scenario;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{ControlPlane, ZONE, assert_none, of_kind, path, random, yaml};
use crate::support::{Sandbox, each, text};
use scenario::{SCENARIO, Scenario, UNREACHABLE, priority_classes};

const SCENARIOS: usize = 24;
/// Evictions need the index of Pods by node that the DaemonSet controller sets up.
const CONTROLLERS: &str = "kube-controller-manager --resource-quota-sync-period 2s --controllers \
    deployment,replicaset,statefulset,daemonset,resourcequota,persistentvolume-binder,taint-eviction-controller";
const DUMP: &str = "get nodes,pods,deployments,replicasets,statefulsets,daemonsets,pvc,pv,storageclasses,\
    priorityclasses,resourcequotas,limitranges -A -o yaml";
/// With no change for this long, the cluster is taken to have settled. The scheduler backs off for up to 10 seconds.
const QUIET: Duration = Duration::from_secs(12);
/// The scheduler and the controllers back off, so a quiet cluster that falls short gets this long to catch up.
const PATIENCE: Duration = Duration::from_secs(300);

/// By `Kind/namespace/name`.
type Drill = BTreeMap<String, Value>;

struct Cluster {
    plane: ControlPlane,
    is_zone_lost: bool,
}

impl Cluster {
    fn with(scenarios: &[Scenario]) -> Self {
        let plane = ControlPlane::start()
            .with(CONTROLLERS)
            .with("kube-scheduler");
        let classes = list(priority_classes());
        plane.kubectl("create -f -", &classes).expect(0);
        for scenario in scenarios {
            plane.namespace(&scenario.name, "privileged");
            for object in &scenario.objects {
                plane.create(object).unwrap();
            }
        }
        Self {
            plane,
            is_zone_lost: false,
        }
    }

    /// A node's name ends in its zone and a digit.
    fn is_on_live_node(&self, pod: &Value) -> bool {
        let zone = pod["spec"]["nodeName"]
            .as_str()
            .and_then(|node| node.chars().nth_back(1));
        zone.is_some_and(|zone| zone != 'a' || !self.is_zone_lost)
    }

    fn play_kubelet(&self, pod: &Value) {
        let (namespace, name) = (
            text(&pod["metadata"]["namespace"]),
            text(&pod["metadata"]["name"]),
        );
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        let status = match self.is_on_live_node(pod) {
            true if pod["metadata"]["deletionTimestamp"].is_string() => {
                return self.plane.delete_if_present(&path);
            }
            true if pod["status"]["phase"] != "Running" => "True",
            false if pod["status"]["phase"] == "Running" && is_ready(pod) => "False",
            _ => return,
        };
        let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": status}]}});
        self.plane
            .patch_if_present(&format!("{path}/status"), &status);
    }

    /// The Pods, once they have stopped changing and pass the test, or have had all the time that they get.
    fn settle(&self, is_as_expected: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let (start, mut changed, mut last) = (Instant::now(), Instant::now(), Vec::new());
        loop {
            let pods = self.plane.list("/api/v1/pods");
            pods.iter().for_each(|pod| self.play_kubelet(pod));
            if pods != last {
                (changed, last) = (Instant::now(), pods);
            } else if changed.elapsed() > QUIET && !last.is_empty() && is_as_expected(&last) {
                return last;
            }
            if start.elapsed() > PATIENCE {
                return last;
            }
            std::thread::sleep(Duration::from_millis(300));
        }
    }

    fn lose_zone(&mut self, scenarios: &[Scenario]) {
        self.is_zone_lost = true;
        let pods = self.plane.list("/api/v1/pods");
        pods.iter().for_each(|pod| self.play_kubelet(pod));
        let nodes = scenarios
            .iter()
            .flat_map(|scenario| of_kind(&scenario.objects, "Node"));
        let lost: Vec<_> = nodes
            .filter(|node| node["metadata"]["labels"][ZONE] == "a")
            .collect();
        // As the node controller does, it closes all of the nodes before it empties any.
        for effects in [&["NoSchedule"][..], &["NoSchedule", "NoExecute"]] {
            let taints: Vec<_> = effects
                .iter()
                .map(|effect| json!({"key": UNREACHABLE, "effect": effect}))
                .collect();
            for node in &lost {
                self.plane
                    .patch(&path(node), &json!({"spec": {"taints": taints}}))
                    .unwrap();
            }
        }
    }

    /// How many of the workload's Pods run on live nodes.
    fn running(&self, pods: &[Value], workload: &str) -> u64 {
        let (_, name) = workload.split_once('/').unwrap();
        let (namespace, app) = name.split_once('/').unwrap();
        let own = pods.iter().filter(|pod| {
            let metadata = &pod["metadata"];
            metadata["namespace"] == namespace
                && metadata["labels"]["app"] == app
                && metadata["deletionTimestamp"].is_null()
        });
        own.filter(|pod| self.is_on_live_node(pod)).count() as u64
    }

    /// The quota controller can write a stale count over what admission has just added, and so let in a Pod too many.
    /// The drill does not count on that.
    fn namespaces_over_quota(&self) -> Vec<String> {
        let mut quotas = self.plane.list("/api/v1/resourcequotas");
        quotas.retain(|quota| {
            let mut lines = quota["spec"]["hard"].as_object().unwrap().iter();
            lines
                .any(|(line, hard)| thousandths(&quota["status"]["used"][line]) > thousandths(hard))
        });
        let namespaces = quotas
            .iter()
            .map(|quota| text(&quota["metadata"]["namespace"]));
        namespaces.map(String::from).collect()
    }

    fn disagreements(&self, pods: &[Value], drill: &Drill) -> Vec<String> {
        let mut found = Vec::new();
        let overrun = self.namespaces_over_quota();
        for (workload, said) in drill {
            if overrun
                .iter()
                .any(|name| workload.contains(&format!("/{name}/")))
            {
                continue;
            }
            let (least, most) = (
                said["recovered"].as_u64().unwrap(),
                said["atMost"].as_u64().unwrap(),
            );
            let running = self.running(pods, workload);
            if !(least..=most).contains(&running) || (said["exact"] == true && running != least) {
                found.push(format!("{workload}: {running} run, and strew said {said}"));
            }
        }
        found
    }
}

fn thousandths(quantity: &Value) -> u64 {
    match text(quantity).strip_suffix('m') {
        Some(thousandths) => thousandths.parse().unwrap(),
        None => 1000 * text(quantity).parse::<u64>().unwrap(),
    }
}

fn is_ready(pod: &Value) -> bool {
    each(&pod["status"]["conditions"])
        .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn list(objects: Vec<Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

fn drill(snapshot: &str) -> Drill {
    let run = Sandbox::new().pipe(
        &["spread", "-", "--lose", "a", "--format", "json"],
        snapshot,
    );
    serde_json::from_value(run.expect(0).json()["drill"].take()).unwrap()
}

fn part_of(dump: &Value, scenario: &Scenario) -> String {
    let own = each(&dump["items"]).filter(|object| {
        let metadata = &object["metadata"];
        object["kind"] == "PriorityClass"
            || metadata["namespace"] == *scenario.name
            || metadata["labels"][SCENARIO] == *scenario.name
    });
    list(own.cloned().collect())
}

#[test]
#[expect(clippy::print_stdout, reason = "a failure shows what was printed")]
fn the_drill_is_never_above_what_happens_and_equal_where_it_is_exact() {
    let mut random = random();
    let scenarios: Vec<_> = (0..SCENARIOS)
        .map(|number| Scenario::draw(format!("s{number}"), &mut random))
        .collect();
    let mut cluster = Cluster::with(&scenarios);
    cluster.settle(|_| true);
    let dump = cluster.plane.kubectl(DUMP, "").expect(0).stdout;
    // The scheduler breaks ties at random, so the seed alone does not bring a failure back.
    let kept = concat!(env!("CARGO_TARGET_TMPDIR"), "/drill-snapshot.yaml");
    std::fs::write(kept, &dump).unwrap();
    println!("the snapshot is in {kept}");
    // One scenario is small enough to search. All of them together are not, which tests the bounds for large clusters.
    let objects = yaml(&dump);
    let searched: Drill = scenarios
        .iter()
        .flat_map(|scenario| drill(&part_of(&objects, scenario)))
        .collect();
    let estimated = drill(&dump);

    cluster.lose_zone(&scenarios);
    let before = each(&objects["items"]).filter(|object| object["kind"] == "Pod");
    let before: Vec<_> = before.cloned().collect();
    for (workload, said) in &searched {
        assert_eq!(
            said["survivors"],
            cluster.running(&before, workload),
            "{workload}"
        );
    }
    let disagreements = |pods: &[Value]| {
        [&searched, &estimated]
            .map(|drill| cluster.disagreements(pods, drill))
            .concat()
    };
    assert_none(&disagreements(
        &cluster.settle(|pods| disagreements(pods).is_empty()),
    ));
    let overrun = cluster.namespaces_over_quota();
    println!("not compared, since the cluster overran their quotas: {overrun:?}");
    assert!(overrun.len() <= 2, "{overrun:?}");

    let exact = searched.values().filter(|said| said["exact"] == true);
    let regained = exact
        .clone()
        .filter(|said| said["recovered"].as_u64() > said["survivors"].as_u64());
    let short = exact
        .clone()
        .filter(|said| said["recovered"].as_u64() < said["pods"].as_u64());
    let counts = [exact.count(), regained.count(), short.count()];
    assert!(
        counts[0] * 2 > searched.len() && counts[1] >= 5 && counts[2] >= 5,
        "{counts:?}"
    );
}
