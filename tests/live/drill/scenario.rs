//! Small random clusters. Each has nodes and a namespace of its own, so that many can share one control plane.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::{ZONE, merged, node};

/// The label that ties a scenario's Pods to its nodes.
pub const SCENARIO: &str = "scenario";
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const HOSTNAME: &str = "kubernetes.io/hostname";

pub struct Scenario {
    pub name: String,
    pub objects: Vec<Value>,
}

pub fn priority_classes() -> Vec<Value> {
    let classes = [
        ("low", -10, "PreemptLowerPriority"),
        ("high", 1000, "PreemptLowerPriority"),
        ("patient", 2000, "Never"),
    ];
    let objects = classes.map(|(name, value, policy)| {
        json!({
            "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name},
            "value": value, "preemptionPolicy": policy,
        })
    });
    objects.into()
}

impl Scenario {
    /// Its zone `a` is the one to lose.
    pub fn draw(name: String, random: &mut Rng) -> Self {
        let mut scenario = Self {
            name,
            objects: Vec::new(),
        };
        for zone in ["a", "b", "c"] {
            for number in 0..random.usize(1..=2) {
                let labels = json!({ZONE: zone, SCENARIO: scenario.name});
                let name = format!("{}-{zone}{number}", scenario.name);
                scenario
                    .objects
                    .push(node(&name, random.usize(2..=4), &labels));
            }
        }
        if random.u8(..4) == 0 {
            let hard = match random.bool() {
                true => json!({"count/pods": random.usize(6..12).to_string()}),
                false => json!({"requests.cpu": random.usize(5..10).to_string()}),
            };
            scenario.add("v1", "ResourceQuota", "team", json!({"hard": hard}));
        }
        for number in 0..random.usize(2..=4) {
            scenario.add_workload(&format!("w{number}"), random);
        }
        scenario
    }

    fn add(&mut self, version: &str, kind: &str, name: &str, spec: Value) {
        let metadata = json!({"name": name, "namespace": self.name});
        let object =
            json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec});
        self.objects.push(object);
    }

    fn add_workload(&mut self, name: &str, random: &mut Rng) {
        let requests = json!({"cpu": format!("{}m", 500 * random.usize(1..=3)), "memory": format!("{}Gi", random.usize(1..=5))});
        let plain = json!({
            "containers": [{"name": "main", "image": "none", "resources": {"requests": requests}}],
            "nodeSelector": {SCENARIO: self.name},
            "tolerations": [{"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": random.usize(0..=2)}],
            "terminationGracePeriodSeconds": 1,
            "priorityClassName": random.choice(["", "", "", "low", "high", "patient"]),
        });
        let mut pod = merged(&plain, &rule(name, random));
        let mut replicas = random.usize(1..=5);
        if random.u8(..8) == 0 {
            replicas = 1;
            pod["volumes"] =
                json!([{"name": "disk", "persistentVolumeClaim": {"claimName": name}}]);
            self.add_volume(name, random);
        }
        let labels = json!({"app": name});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        let kind = if random.u8(..6) == 0 {
            "StatefulSet"
        } else {
            "Deployment"
        };
        self.add("apps/v1", kind, name, spec);
    }

    fn add_volume(&mut self, claim: &str, random: &mut Rng) {
        let name = format!("{}-{claim}", self.name);
        let zones = &["a", "b"][..random.usize(1..=2)];
        let terms =
            json!([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": zones}]}]);
        self.objects.push(json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name, "labels": {SCENARIO: self.name}},
            "spec": {
                "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
                "csi": {"driver": "disk.example.test", "volumeHandle": name},
                "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
            },
        }));
        let spec = json!({"volumeName": name, "storageClassName": "", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        self.add("v1", "PersistentVolumeClaim", claim, spec);
    }
}

/// A part of a Pod spec.
fn rule(app: &str, random: &mut Rng) -> Value {
    let key = if random.u8(..3) == 0 { HOSTNAME } else { ZONE };
    let own = json!({"matchLabels": {"app": app}});
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    match random.u8(..8) {
        0..=2 => json!({"topologySpreadConstraints": [{
            "maxSkew": random.usize(1..=2), "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own,
            "nodeTaintsPolicy": random.choice(["Honor", "Honor", "Ignore"]),
        }]}),
        3 => {
            json!({"affinity": {"podAntiAffinity": {required: [{"topologyKey": HOSTNAME, "labelSelector": own}]}}})
        }
        4 => {
            json!({"affinity": {"podAffinity": {required: [{"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "w0"}}}]}}})
        }
        _ => json!({}),
    }
}
