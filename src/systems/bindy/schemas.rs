//! The schemas and CRDs of the kinds that stand for nameservers, under upstream's names.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde_json::Value as Json;

use super::names::{cluster_rules, instance_rules};
use super::spec::{ClusterSpec, InstanceSpec, ProviderSpec};
use crate::schema::{Column, Crd, Nulls, READY, Schema, Shape, open_status};

const CLUSTER_COLUMNS: &[Column] = &[
    ("Version", "string", ".spec.version"),
    ("Primary", "integer", ".spec.primary.replicas"),
    ("Secondary", "integer", ".spec.secondary.replicas"),
    READY,
];

pub static CLUSTER: Schema = schema::<ClusterSpec>(
    "bind9clusters",
    &["b9c", "b9cs"],
    CLUSTER_COLUMNS,
    Some(cluster_rules),
);

pub static INSTANCE: Schema = schema::<InstanceSpec>(
    "bind9instances",
    &["b9", "b9s"],
    &[
        ("Cluster", "string", ".spec.clusterRef"),
        ("Role", "string", ".spec.role"),
        ("Replicas", "integer", ".spec.replicas"),
        ("Zones", "integer", ".status.zonesCount"),
        READY,
    ],
    Some(instance_rules),
);

pub static PROVIDER: Schema = schema::<ProviderSpec>(
    "clusterbind9providers",
    &["cb9p", "cb9ps"],
    CLUSTER_COLUMNS,
    Some(cluster_rules),
);

pub(super) const fn schema<T: JsonSchema>(
    plural: &'static str,
    short_names: &'static [&'static str],
    columns: &'static [Column],
    admission_rules: Option<fn() -> Json>,
) -> Schema {
    Schema {
        spec: LazyLock::new(|| Shape::of::<T>(Nulls::OutsideEnums)),
        requires_spec: true,
        status: Some(open_status),
        crd: Some(Crd {
            plural,
            short_names,
            columns,
            admission_rules,
        }),
    }
}
