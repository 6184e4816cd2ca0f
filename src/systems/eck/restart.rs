//! Which NodeSets a change to an Elasticsearch resource restarts.
//!
//! ECK replaces a NodeSet's Pods when their template changes, and it hashes much of the resource into that template.
//! So the lists here name what is known *not* to restart. A field that they do not know is taken to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::pods::{Propagated, has_tls, node_count, propagated};
use super::template::{effective, settings};
use super::{Awareness, DOWNWARD_LABELS, downward_labels, statefulset_name, version};
use crate::kube::label;
use crate::yaml::{Node, Path};

const ANNOTATION_PREFIX: &str = "eck.k8s.elastic.co/";
const RESTART_TRIGGER: &str = "eck.k8s.elastic.co/restart-trigger";
const SUSPEND: &str = "eck.k8s.elastic.co/suspend";
const FILE_BASED_SECRETS: &str = "eck.k8s.elastic.co/file-based-secure-settings";

/// How the fields below one place bear on the Pods.
struct RestartFields {
    /// They never reach the Pods' template.
    harmless: &'static [&'static str],
    /// `fingerprint` takes from them what reaches it.
    understood: &'static [&'static str],
}

const SPEC: RestartFields = RestartFields {
    harmless: &[
        "auth.disableElasticUser",
        "auth.fileRealm",
        "auth.roles",
        "http.service",
        "http.tls.selfSignedCertificate.subjectAltNames",
        "podDisruptionBudget",
        "remoteClusterServer.service",
        "revisionHistoryLimit",
        "serviceAccountName",
        "transport.service",
        "transport.tls.certificate",
        "transport.tls.certificateAuthorities",
        "transport.tls.otherNameSuffix",
        "transport.tls.subjectAltNames",
        "updateStrategy",
        "volumeClaimDeletePolicy",
    ],
    understood: &[
        "http.tls.certificate",
        "http.tls.client.authentication",
        "http.tls.selfSignedCertificate.disabled",
        "image",
        "monitoring",
        "nodeSets",
        "remoteClusterServer.enabled",
        "remoteClusters",
        "secureSettings",
        "transport.tls.selfSignedCertificates.disabled",
        "version",
    ],
};

const NODE_SET: RestartFields = RestartFields {
    harmless: &["count", "name"],
    understood: &[
        "config",
        "podTemplate",
        "resources.limits",
        "resources.requests",
        "volumeClaimTemplates",
    ],
};

/// Those that start with `ANNOTATION_PREFIX`, without it.
const ANNOTATIONS: RestartFields = RestartFields {
    harmless: &[
        "disable-downgrade-validation",
        "disable-upgrade-predicates",
        "es-client-timeout",
        "es-observer-interval",
        "managed",
        "orchestration-hints",
        "pause-orchestration",
        "restart-allocation-delay",
    ],
    understood: &[
        "downward-node-labels",
        "file-based-secure-settings",
        "restart-trigger",
        "suspend",
    ],
};

pub struct Restart {
    pub statefulset: String,
    /// What changed, by the name that a reviewer knows it under.
    pub changed: Vec<String>,
    /// Changed fields that strew does not know.
    pub unknown: Vec<String>,
}

type TemplateParts = BTreeMap<String, Json>;

#[derive(Clone, Default)]
struct Fingerprint {
    known: TemplateParts,
    /// Setting or changing one of these restarts, and removing it does not.
    one_way: TemplateParts,
    unknown: TemplateParts,
}

/// Both are the resource as it is applied, so lowered if it is lowered.
pub fn restarts(before: &Node, after: &Node) -> Vec<Restart> {
    let (before, mut restarts) = (fingerprints(before), Vec::new());
    for (statefulset, new) in fingerprints(after) {
        let Some(old) = before.get(&statefulset) else {
            continue;
        };
        let mut changed = differing(&old.known, &new.known);
        let triggers = differing(&old.one_way, &new.one_way).into_iter();
        changed.extend(triggers.filter(|name| new.one_way.contains_key(name)));
        let unknown = differing(&old.unknown, &new.unknown);
        if !changed.is_empty() || !unknown.is_empty() {
            restarts.push(Restart {
                statefulset,
                changed,
                unknown,
            });
        }
    }
    restarts
}

fn differing(before: &TemplateParts, after: &TemplateParts) -> Vec<String> {
    let names = BTreeSet::from_iter(before.keys().chain(after.keys()));
    let names = names.into_iter().cloned();
    names
        .filter(|name| before.get(name) != after.get(name))
        .collect()
}

/// For each StatefulSet that has Pods, by name.
fn fingerprints(resource: &Node) -> BTreeMap<String, Fingerprint> {
    let (shared, effective) = (of_cluster(resource), effective(resource));
    let mut all = BTreeMap::new();
    for node_set in effective["spec"]["nodeSets"].items() {
        if node_count(node_set) != Some(0) {
            let name =
                statefulset_name(resource["metadata"]["name"].text(), node_set["name"].text());
            let mut fingerprint = shared.clone();
            fingerprint.add_node_set(resource, node_set, &name);
            all.insert(name, fingerprint);
        }
    }
    all
}

/// What all NodeSets share.
fn of_cluster(resource: &Node) -> Fingerprint {
    let (spec, annotations) = (&resource["spec"], &resource["metadata"]["annotations"]);

    let known = [
        ("version", spec["version"].data()),
        ("image", json!(spec["image"].text())),
        ("secureSettings", keystore_sources(resource)),
        ("http.tls", json!(has_tls(spec))),
        (
            "http.tls.client",
            is_on(&spec["http"]["tls"]["client"]["authentication"]),
        ),
        (
            "transport.tls.selfSignedCertificates",
            is_on(&spec["transport"]["tls"]["selfSignedCertificates"]["disabled"]),
        ),
        (
            "remoteClusterServer",
            is_on(&spec["remoteClusterServer"]["enabled"]),
        ),
        ("the API keys of remoteClusters", api_key_clusters(spec)),
        ("monitoring", json!(set_leaves(&spec["monitoring"]))),
        ("the downward node labels", json!(hashed_labels(resource))),
    ];
    let mut fingerprint = Fingerprint {
        known: known.map(|(name, value)| (name.into(), value)).into(),
        one_way: TemplateParts::new(),
        unknown: SPEC.unknown_in(spec),
    };
    let trigger = annotations[RESTART_TRIGGER].scalar().unwrap_or_default();
    if !trigger.is_empty() {
        let name = "the restart-trigger annotation".into();
        fingerprint.one_way.insert(name, trigger.into());
    }
    for (key, value) in label::read(annotations) {
        if (key.strip_prefix(ANNOTATION_PREFIX)).is_some_and(|name| !ANNOTATIONS.lists(name)) {
            fingerprint.unknown.insert(key, value.into());
        }
    }
    fingerprint
}

impl Fingerprint {
    fn add_node_set(&mut self, resource: &Node, node_set: &Node, statefulset: &str) {
        let template = &node_set["podTemplate"];
        self.known
            .insert("config".into(), json!(settings(node_set)));
        (self.known).insert("the volume claims' names".into(), claim_names(node_set));
        for (field, what) in [
            ("labels", Propagated::Labels),
            ("annotations", Propagated::Annotations),
        ] {
            let mut all = propagated(resource, what);
            all.extend(label::read(&template["metadata"][field]));
            self.known.insert(format!("the Pods' {field}"), json!(all));
        }
        for field in template["spec"].entries() {
            // An empty `securityContext` is how ECK's own is turned off.
            if !is_unset(&field.value) || (field.key == "securityContext" && field.value.is_map()) {
                (self.known).insert(format!("the Pods' {}", field.key), field.value.data());
            }
        }
        let suspended = resource["metadata"]["annotations"][SUSPEND].text();
        for pod in suspended.split(',').map(str::trim) {
            if pod.rsplit_once('-').unzip().0 == Some(statefulset) {
                (self.one_way).insert(format!("the suspension of {pod}"), Json::Null);
            }
        }
        self.unknown.extend(NODE_SET.unknown_in(node_set));
    }
}

impl RestartFields {
    fn all(&self) -> impl Iterator<Item = &str> {
        self.harmless.iter().chain(self.understood).copied()
    }

    fn lists(&self, name: &str) -> bool {
        self.all().any(|listed| listed == name)
    }

    /// The outermost fields that are neither listed nor above a listed one, by dotted name.
    fn unknown_in(&self, node: &Node) -> TemplateParts {
        let mut unknown = TemplateParts::new();
        node.walk(&mut Path::default(), &mut |path, value| {
            let name = Vec::from_iter(path.keys()).join(".");
            if value.is_null() || self.lists(&name) {
                return false;
            }
            let below = format!("{name}.");
            let is_above = name.is_empty() || self.all().any(|field| field.starts_with(&below));
            if is_above && value.is_map() {
                return true;
            }
            unknown.insert(name, value.data());
            false
        });
        unknown
    }
}

fn is_on(flag: &Node) -> Json {
    json!(flag.bool() == Some(true))
}

fn is_unset(node: &Node) -> bool {
    node.scalar().is_none() && node.entries().is_empty() && node.items().is_empty()
}

/// Each value below a node by its path, so that empty parts do not count.
fn set_leaves(node: &Node) -> BTreeMap<String, String> {
    let mut leaves = BTreeMap::new();
    node.walk(&mut Path::default(), &mut |path, value| {
        leaves.extend(value.scalar().map(|text| (path.to_string(), text)));
        true
    });
    leaves
}

/// From Elasticsearch 9.5 they can be delivered in a file, which is reloaded, instead of the keystore.
fn keystore_sources(resource: &Node) -> Json {
    let (spec, annotations) = (&resource["spec"], &resource["metadata"]["annotations"]);
    let in_file = annotations[FILE_BASED_SECRETS].text() == "true"
        && version(spec["version"].text()).is_some_and(|release| release >= (9, 5));
    let sources = if in_file {
        BTreeMap::new()
    } else {
        set_leaves(&spec["secureSettings"])
    };
    json!(sources)
}

/// Each has a key in the keystore. Other remote clusters are set through Elasticsearch's API.
fn api_key_clusters(spec: &Node) -> Json {
    let clusters = spec["remoteClusters"].items().iter();
    let with_keys = clusters.filter(|cluster| cluster["apiKey"].is_map());
    json!(BTreeMap::from_iter(with_keys.map(|cluster| (
        cluster["name"].text(),
        set_leaves(&cluster["elasticsearchRef"])
    ))))
}

/// The annotation's text as it is written, with the zone key after it unless it is listed.
fn hashed_labels(resource: &Node) -> String {
    let written = resource["metadata"]["annotations"][DOWNWARD_LABELS].text();
    match Awareness::cluster_key(resource) {
        Some(key) if written.is_empty() => key,
        Some(key) if !downward_labels(resource).contains(&key.as_str()) => {
            format!("{written},{key}")
        }
        _ => written.into(),
    }
}

/// Each claim is a volume of the Pod. Its size and class are not in the template.
fn claim_names(node_set: &Node) -> Json {
    match node_set["volumeClaimTemplates"].items() {
        [] => json!(["elasticsearch-data"]),
        claims => (claims.iter().map(|claim| claim["metadata"]["name"].text())).collect(),
    }
}
