//! The fields by which Bindy's kinds name other objects, in the form of kustomize's `configurations`.

use serde_json::{Value as Json, json};

use super::{CLUSTER_LABEL, GROUP};

const CLUSTERS: [&str; 2] = ["Bind9Cluster", "ClusterBind9Provider"];
const INSTANCE: &str = "Bind9Instance";
const ZONE: &str = "DNSZone";

const CONFIG_MAP_FIELDS: [&str; 4] = [
    "spec/configMapRefs/namedConf",
    "spec/configMapRefs/namedConfOptions",
    "spec/configMapRefs/namedConfZones",
    "spec/volumes/configMap/name",
];
const SECRET_FIELDS: [&str; 9] = [
    "spec/volumes/secret/secretName",
    "spec/image/imagePullSecrets",
    "spec/rndcKey/secretRef/name",
    "spec/primary/rndcKey/secretRef/name",
    "spec/secondary/rndcKey/secretRef/name",
    "spec/rndcSecretRef/name",
    "spec/rndcSecretRefs/name",
    "spec/global/dnssec/signing/keysFrom/secretRef/name",
    "spec/config/dnssec/signing/keysFrom/secretRef/name",
];
const CLAIM_FIELDS: [&str; 1] = ["spec/volumes/persistentVolumeClaim/claimName"];

pub fn kustomize_configuration() -> Json {
    let mut references = Vec::from(CLUSTERS.map(to_cluster));
    references.extend([
        to_core_kind("ConfigMap", &CONFIG_MAP_FIELDS),
        to_core_kind("Secret", &SECRET_FIELDS),
        to_core_kind("PersistentVolumeClaim", &CLAIM_FIELDS),
    ]);
    json!({"nameReference": references})
}

fn to_cluster(kind: &str) -> Json {
    let label = CLUSTER_LABEL.replace('/', "\\/");
    let fields = [
        (INSTANCE, "spec/clusterRef".into()),
        (INSTANCE, format!("metadata/labels/{label}")),
        (ZONE, "spec/clusterRef".into()),
        (
            ZONE,
            format!("spec/bind9InstancesFrom/selector/matchLabels/{label}"),
        ),
    ];
    let specs = fields.map(|(kind, path)| json!({"group": GROUP, "kind": kind, "path": path}));
    json!({"group": GROUP, "kind": kind, "fieldSpecs": specs})
}

/// Each field counts in every kind of Bindy's that has it.
fn to_core_kind(kind: &str, paths: &[&str]) -> Json {
    let specs = paths
        .iter()
        .map(|path| json!({"group": GROUP, "path": path}));
    json!({"version": "v1", "kind": kind, "fieldSpecs": Json::from_iter(specs)})
}
