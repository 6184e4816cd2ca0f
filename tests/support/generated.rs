//! Small random repositories with two targets, `prod` and `stage`, on nodes, a NodePool or named zones.

use fastrand::Rng;
use serde_json::{Value, json};

use super::seeds::one_in;
use super::{Sandbox, pick};

pub const NAMESPACE: &str = "shop";
pub const STORAGE_CLASS: &str = "fast-disk";
pub const CHART: &str = "storefront";
pub const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONES: [&str; 3] = ["a", "b", "c"];

/// How a target's objects are written.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Files,
    /// A base for each object, so that some builds yield no Pod, under overlays that set the namespace and the count.
    Overlays,
    /// A chart that takes each count from its values.
    Chart,
}

#[derive(Clone, Debug)]
pub struct Repository {
    pub layout: Layout,
    pub prod: Vec<Value>,
    pub stage: Vec<Value>,
    /// The content of `strew.yaml`.
    pub settings: Value,
    nodes: Vec<Value>,
}

impl Repository {
    pub fn new(random: &mut Rng, layouts: &[Layout]) -> Self {
        let mut repository = Self {
            layout: pick(random, layouts),
            prod: objects(random),
            stage: objects(random),
            settings: json!({"targets": {"prod": ["prod/**"], "stage": ["stage/**"]}}),
            nodes: Vec::new(),
        };
        match random.u8(..3) {
            0 => repository.settings["zones"] = json!(ZONES[..random.usize(2..=3)]),
            1 => {
                repository.settings["nodes"] = json!("nodes.yaml");
                repository.nodes = (0..random.usize(2..=5))
                    .map(|number| node(random, number))
                    .collect();
            }
            _ => {
                repository.prod.push(pool(random));
                repository.stage.push(pool(random));
            }
        }
        repository
    }

    /// Each file's path and text.
    pub fn files(&self) -> Vec<(String, String)> {
        let mut files = vec![("strew.yaml".into(), yaml(&self.settings))];
        if !self.nodes.is_empty() {
            files.push(("nodes.yaml".into(), stream(&self.nodes)));
        }
        for (folder, objects) in [("prod", &self.prod), ("stage", &self.stage)] {
            let written = match self.layout {
                Layout::Files => vec![("objects.yaml".into(), stream(objects))],
                Layout::Overlays => overlays(objects),
                Layout::Chart => chart(objects),
            };
            files.extend(
                written
                    .into_iter()
                    .map(|(path, text)| (format!("{folder}/{path}"), text)),
            );
        }
        files
    }

    pub fn write(&self, sandbox: &Sandbox) {
        for (path, text) in self.files() {
            sandbox.write(&path, text);
        }
    }

    pub fn committed(&self) -> Sandbox {
        let files = self.files();
        let files = files
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()));
        Sandbox::repository(&Vec::from_iter(files))
    }
}

fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap()
}

fn stream(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| format!("---\n{}", yaml(object)))
        .collect()
}

fn overlays(objects: &[Value]) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for (number, object) in objects.iter().enumerate() {
        let mut base = object.clone();
        let mut overlay = json!({"resources": ["../base"]});
        if let Some(namespace) = base["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("namespace")
        {
            overlay["namespace"] = namespace;
        }
        if let Some(count) = object["spec"].get("replicas") {
            base["spec"]["replicas"] = json!(1);
            let patch = json!([{"op": "replace", "path": "/spec/replicas", "value": count}]);
            overlay["patches"] = json!([{"target": {"kind": ".*"}, "patch": yaml(&patch)}]);
        }
        files.push((format!("{number}/base/object.yaml"), yaml(&base)));
        files.push((
            format!("{number}/base/kustomization.yaml"),
            "resources: [object.yaml]\n".into(),
        ));
        files.push((format!("{number}/live/kustomization.yaml"), yaml(&overlay)));
    }
    files
}

fn chart(objects: &[Value]) -> Vec<(String, String)> {
    let about = json!({"apiVersion": "v2", "name": CHART, "version": "1.0.0"});
    let mut files = vec![("chart/Chart.yaml".to_owned(), yaml(&about))];
    let mut values = json!({});
    for (number, object) in objects.iter().enumerate() {
        let mut template = object.clone();
        if let Some(count) = template["spec"].get_mut("replicas") {
            values[format!("count{number}")] = std::mem::replace(count, json!("COUNT"));
        }
        let text = yaml(&template).replace("COUNT", &format!("{{{{ .Values.count{number} }}}}"));
        files.push((format!("chart/templates/{number}.yaml"), text));
    }
    files.push(("chart/values.yaml".into(), yaml(&values)));
    files
}

fn node(random: &mut Rng, number: usize) -> Value {
    let name = format!("node{number}");
    let labels = json!({HOSTNAME: name, ZONE: ZONES[number % 3], "disk": pick(random, &["ssd", "ssd", "hdd"])});
    let mut node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}});
    if one_in(random, 6) {
        node["spec"] = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    }
    node
}

fn pool(random: &mut Rng) -> Value {
    let requirements = json!([
        {"key": ZONE, "operator": "In", "values": ZONES[..random.usize(2..=3)]},
        {"key": "disk", "operator": "In", "values": ["ssd"]},
    ]);
    json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "general"},
        "spec": {"template": {"spec": {"requirements": requirements}}},
    })
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec})
}

/// One or two Deployments, the first named `web`, and some of what goes with each.
fn objects(random: &mut Rng) -> Vec<Value> {
    let mut objects = Vec::new();
    for name in &["web", "api"][..random.usize(1..=2)] {
        objects.push(deployment(random, name));
        if one_in(random, 2) {
            let mut spec = json!({"selector": selector(random, name)});
            spec[pick(random, &["minAvailable", "maxUnavailable"])] = json!(random.u8(..4));
            objects.push(object("policy/v1", "PodDisruptionBudget", name, spec));
        }
        if one_in(random, 2) {
            let mode = pick(
                random,
                &["ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany"],
            );
            let spec = json!({"accessModes": [mode], "storageClassName": STORAGE_CLASS});
            objects.push(object("v1", "PersistentVolumeClaim", name, spec));
        }
        if one_in(random, 4) {
            let scaled = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
            let spec =
                json!({"scaleTargetRef": scaled, "minReplicas": random.u8(2..4), "maxReplicas": 5});
            objects.push(object(
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                name,
                spec,
            ));
        }
    }
    objects
}

/// Most select the workload's own Pods; some also its neighbour's, and some none.
fn selector(random: &mut Rng, name: &str) -> Value {
    match random.u8(..8) {
        0 => json!({"matchLabels": {"tier": "front"}}),
        1 => json!({"matchLabels": {"app": format!("old-{name}")}}),
        _ => json!({"matchLabels": {"app": name}}),
    }
}

pub fn deployment(random: &mut Rng, name: &str) -> Value {
    let mut pod = json!({"containers": [{"name": "main", "image": "registry.example/main:1"}]});
    if !one_in(random, 6) {
        pod["topologySpreadConstraints"] = json!([constraint(random, name)]);
    }
    if one_in(random, 4) {
        let term = json!({"topologyKey": pick(random, &[ZONE, HOSTNAME]), "labelSelector": selector(random, name)});
        pod["affinity"] =
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    }
    if one_in(random, 5) {
        pod["nodeSelector"] = pick(random, &[json!({"disk": "ssd"}), json!({ZONE: "a"})]);
    }
    if one_in(random, 3) {
        pod["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
    }
    let spec = json!({
        "replicas": random.u8(2..6),
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name, "tier": "front"}}, "spec": pod},
    });
    object("apps/v1", "Deployment", name, spec)
}

fn constraint(random: &mut Rng, name: &str) -> Value {
    let mut constraint = json!({
        "maxSkew": pick(random, &[1, 1, 2]),
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": selector(random, name),
    });
    match random.u8(..8) {
        0 => constraint["whenUnsatisfiable"] = json!("ScheduleAnyway"),
        1 => constraint["topologyKey"] = json!("topology.kubernetes.io/zones"),
        2..5 => constraint["minDomains"] = json!(random.u8(2..4)),
        _ => {}
    }
    constraint
}
