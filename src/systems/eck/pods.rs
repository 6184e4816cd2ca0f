//! Each NodeSet as a Pod set, with the labels that ECK gives it.

use super::config::ElasticsearchConfig;
use super::lower::default_affinity;
use super::{
    CLUSTER_NAME, Elasticsearch, GROUP, NodeSet, STATEFULSET_NAME, Version, statefulset_name,
    version,
};
use crate::kube::{Controller, Labels, OperatorManaged, PodSet, PodUnknown, label};
use crate::yaml::{Node, path};

/// Each role that has a label, and the first Elasticsearch with it.
const ROLES: [(&str, Version); 12] = [
    ("master", (0, 0)),
    ("data", (0, 0)),
    ("ingest", (0, 0)),
    ("ml", (0, 0)),
    ("voting_only", (7, 3)),
    ("transform", (7, 7)),
    ("remote_cluster_client", (7, 7)),
    ("data_content", (7, 10)),
    ("data_hot", (7, 10)),
    ("data_warm", (7, 10)),
    ("data_cold", (7, 10)),
    ("data_frozen", (7, 12)),
];

pub struct Roles(Vec<String>);

impl Roles {
    pub fn of(config: &ElasticsearchConfig) -> Self {
        let is_listed = config
            .get("node.roles")
            .is_some_and(|entry| !entry.value.is_null());
        if is_listed && let Some(roles) = config.words("node.roles") {
            return Self(roles);
        }

        let names = ROLES.into_iter().map(|(role, _)| role);
        let on = names.filter(|role| has_flag(config, role));
        Self(on.map(String::from).collect())
    }

    pub fn has(&self, role: &str) -> bool {
        self.0.iter().any(|own| own == role)
    }

    pub fn holds_data(&self) -> bool {
        self.0.iter().any(|role| role.starts_with("data"))
    }
}

/// Before `node.roles`, each role had a flag of its own.
fn has_flag(config: &ElasticsearchConfig, role: &str) -> bool {
    let flag = config.get(&format!("node.{role}"));
    match flag.and_then(|flag| flag.value.scalar()) {
        Some(text) => text == "true",
        None if role.starts_with("data_") || role == "transform" => has_flag(config, "data"),
        None => role != "voting_only",
    }
}

const PROPAGATE_LABELS: &str = "eck.k8s.alpha.elastic.co/propagate-labels";
const PROPAGATE_ANNOTATIONS: &str = "eck.k8s.alpha.elastic.co/propagate-annotations";

#[derive(Clone, Copy)]
pub(super) enum Propagated {
    Labels,
    Annotations,
}

/// The labels or annotations of the resource that it asks ECK to put on its Pods.
pub(super) fn propagated(resource: &Node, what: Propagated) -> Labels {
    let (field, annotation) = match what {
        Propagated::Labels => ("labels", PROPAGATE_LABELS),
        Propagated::Annotations => ("annotations", PROPAGATE_ANNOTATIONS),
    };
    let listed = resource["metadata"]["annotations"][annotation].text();

    let mut all = label::read(&resource["metadata"][field]);
    all.retain(|key, _| listed.trim() == "*" || listed.split(',').any(|name| name.trim() == key));
    if let Propagated::Annotations = what {
        all.retain(|key, _| !is_bookkeeping(key));
    }
    all
}

/// ECK passes on neither its own annotations nor kubectl's.
fn is_bookkeeping(annotation: &str) -> bool {
    let is_own = annotation.contains(".k8s.") && annotation.contains(".elastic.co/");
    is_own || annotation == "kubectl.kubernetes.io/last-applied-configuration"
}

/// Without its self-signed certificate, Elasticsearch still serves HTTPS if it has the user's own.
pub(super) fn has_tls(spec: &Node) -> bool {
    let tls = &spec["http"]["tls"];
    tls["selfSignedCertificate"]["disabled"].bool() != Some(true)
        || !tls["certificate"]["secretName"].text().is_empty()
}

/// `None` if it is written and is no number, as a placeholder is.
pub(super) fn node_count(node_set: &Node) -> Option<usize> {
    match &node_set["count"] {
        count if count.is_null() => Some(0),
        count => Some(count.int()?.clamp(0, i32::MAX.into()) as usize),
    }
}

impl Elasticsearch<'_> {
    pub fn pod_set(&self, node_set: &NodeSet) -> PodSet {
        let at = node_set.at.join(&path!["podTemplate", "spec"]);
        let name = statefulset_name(&self.name, node_set.name);
        let operator = OperatorManaged {
            identity_keys: vec![CLUSTER_NAME.into(), STATEFULSET_NAME.into()],
            keys_repeat: true,
            help_for_strangers: Some(format!(
                "also select `{STATEFULSET_NAME}: {name}`, or give every NodeSet this constraint"
            )),
            ..OperatorManaged::default()
        };
        let count = node_count(node_set.written);
        // ECK adds this with or without zone awareness.
        let mut pod = node_set.lowered["podTemplate"]["spec"].clone();
        default_affinity(&mut pod, &self.name);
        let mut set = PodSet {
            controller: Controller::StatefulSet,
            name,
            namespace: self.namespace.clone(),
            scope: self.scope,
            operator: Some(Box::new(operator)),
            title: Some(format!("NodeSet {} of {}", node_set.name, self.title())),
            at,
            labels_at: node_set.at.then("name"),
            replicas: count.unwrap_or(1),
            labels: self.pod_labels(node_set),
            ..PodSet::default()
        }
        .with_spec(&pod);
        if count.is_none() {
            set.doubt(PodUnknown::UnknownCount);
        }
        let written = node_set.written["podTemplate"]["spec"]["topologySpreadConstraints"]
            .items()
            .len();
        for added in set.constraints.iter_mut().skip(written) {
            added.at = node_set.at.then("zoneAwareness");
        }
        set
    }

    fn pod_labels(&self, node_set: &NodeSet) -> Labels {
        let spec = &self.spec.written["spec"];
        let mut labels = propagated(self.spec.written, Propagated::Labels);
        let release = spec["version"].scalar().unwrap_or_default();
        let roles = Roles::of(&ElasticsearchConfig::of(node_set.written));
        let statefulset = statefulset_name(&self.name, node_set.name);
        labels.extend(label::from([
            ("common.k8s.elastic.co/type", "elasticsearch"),
            (CLUSTER_NAME, &self.name),
            (STATEFULSET_NAME, &statefulset),
            ("elasticsearch.k8s.elastic.co/version", &release),
            (
                "elasticsearch.k8s.elastic.co/http-scheme",
                if has_tls(spec) { "https" } else { "http" },
            ),
        ]));
        let known = ROLES
            .into_iter()
            .filter(|(_, since)| version(&release).is_none_or(|ours| ours >= *since));
        labels.extend(
            known.map(|(role, _)| (format!("{GROUP}/node-{role}"), roles.has(role).to_string())),
        );
        labels.extend(label::read(
            &node_set.written["podTemplate"]["metadata"]["labels"],
        ));
        labels
    }
}
