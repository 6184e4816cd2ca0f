//! The schemas and CRDs of cellcast's kinds, under upstream's names, and the schema of strew's own PolicyTest.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde_json::{Value as Json, json};

use super::expect::TestSpec;
use super::spec::{CellSpec, PolicySpec, TrustSpec, WorkloadPlacementSpec};
use crate::kube::immutable::Immutable;
use crate::schema::{Column, Crd, Nulls, READY, Schema, Shape, status_with_conditions};

const READY_MESSAGE: &str = r#".status.conditions[?(@.type=="Ready")].message"#;
const ISSUER_TRUSTED: &str = r#".status.conditions[?(@.type=="IssuerTrusted")].status"#;
const ACCEPTING: &str = r#".status.conditions[?(@.type=="AcceptingPlacements")].status"#;
const PROVIDER: Column = ("Provider", "string", ".spec.provider");
const AGE: Column = ("Age", "date", ".metadata.creationTimestamp");

const fn schema<T: JsonSchema>(
    plural: &'static str,
    short_names: &'static [&'static str],
    columns: &'static [Column],
    status: Option<fn() -> Json>,
) -> Schema {
    Schema {
        spec: LazyLock::new(|| Shape::of::<T>(Nulls::Refused)),
        // A kind with no status is only its spec.
        requires_spec: status.is_none(),
        status,
        crd: Some(Crd {
            plural,
            short_names,
            columns,
            admission_rules: None,
        }),
    }
}

pub static POLICY: Schema = schema::<PolicySpec>(
    "placementpolicies",
    &["ccpol"],
    &[
        ("Strategy", "string", ".spec.strategy"),
        READY,
        ("Issuers", "string", ISSUER_TRUSTED),
        ("Cells", "string", READY_MESSAGE),
        AGE,
    ],
    Some(status_with_conditions),
);

pub static CELL: Schema = schema::<CellSpec>(
    "clusters",
    &["cc"],
    &[
        PROVIDER,
        ("State", "string", ".spec.state"),
        ("Accepting", "string", ACCEPTING),
        ("Endpoint", "string", ".spec.endpoint"),
        AGE,
    ],
    Some(cell_status),
);

pub static TRUST: Schema = schema::<TrustSpec>(
    "trustconfigs",
    &["cctrust"],
    &[PROVIDER, READY, ("Detail", "string", READY_MESSAGE), AGE],
    Some(status_with_conditions),
);

pub static PLACEMENT: Schema = schema::<WorkloadPlacementSpec>(
    "workloadplacements",
    &["ccwp"],
    &[
        ("Policy", "string", ".spec.policy"),
        ("Workload", "string", ".spec.workload"),
        ("Cell", "string", ".spec.cell"),
        ("Last Placed", "date", ".spec.lastPlacedAt"),
    ],
    None,
);

pub const PLACEMENT_IMMUTABLE: &[Immutable] =
    &[Immutable::field("policy"), Immutable::field("workload")];

pub static TEST: Schema = Schema {
    spec: LazyLock::new(|| Shape::of::<TestSpec>(Nulls::Allowed)),
    requires_spec: true,
    status: None,
    crd: None,
};

fn cell_status() -> Json {
    let mut status = status_with_conditions();
    status["properties"]["observedState"] = json!({"type": "string"});
    status["properties"]["stateSince"] = json!({"type": "string", "format": "date-time"});
    status
}
