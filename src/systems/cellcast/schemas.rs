//! The schemas and CRDs of cellcast's kinds, under upstream's names, and the schema of strew's own PolicyTest.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use super::expect::TestSpec;
use super::spec::{CellSpec, PolicySpec, TrustSpec, WorkloadPlacementSpec};
use crate::kube::immutable::Immutable;
use crate::schema::{Column, Crd, Nulls, READY, Schema, Shape, status_with_conditions};

const READY_MESSAGE: &str = r#".status.conditions[?(@.type=="Ready")].message"#;
const ISSUER_TRUSTED: &str = r#".status.conditions[?(@.type=="IssuerTrusted")].status"#;
const ACCEPTING: &str = r#".status.conditions[?(@.type=="AcceptingPlacements")].status"#;
const AGE: Column = ("Age", "date", ".metadata.creationTimestamp");

pub static POLICY: Schema = Schema {
    spec: LazyLock::new(|| Shape::of::<PolicySpec>(Nulls::Refused)),
    requires_spec: false,
    status: Some(status_with_conditions),
    crd: Some(Crd {
        plural: "placementpolicies",
        short_names: &["ccpol"],
        columns: &[
            ("Strategy", "string", ".spec.strategy"),
            READY,
            ("Issuers", "string", ISSUER_TRUSTED),
            ("Cells", "string", READY_MESSAGE),
            AGE,
        ],
        admission_rules: None,
    }),
};

pub static CELL: Schema = Schema {
    spec: LazyLock::new(|| Shape::of::<CellSpec>(Nulls::Refused)),
    requires_spec: false,
    status: Some(cell_status),
    crd: Some(Crd {
        plural: "clusters",
        short_names: &["cc"],
        columns: &[
            ("Provider", "string", ".spec.provider"),
            ("State", "string", ".spec.state"),
            ("Accepting", "string", ACCEPTING),
            ("Endpoint", "string", ".spec.endpoint"),
            AGE,
        ],
        admission_rules: None,
    }),
};

pub static TRUST: Schema = Schema {
    spec: LazyLock::new(|| Shape::of::<TrustSpec>(Nulls::Refused)),
    requires_spec: false,
    status: Some(status_with_conditions),
    crd: Some(Crd {
        plural: "trustconfigs",
        short_names: &["cctrust"],
        columns: &[
            ("Provider", "string", ".spec.provider"),
            READY,
            ("Detail", "string", READY_MESSAGE),
            AGE,
        ],
        admission_rules: None,
    }),
};

pub static PLACEMENT: Schema = Schema {
    spec: LazyLock::new(|| Shape::of::<WorkloadPlacementSpec>(Nulls::Refused)),
    requires_spec: true,
    status: None,
    crd: Some(Crd {
        plural: "workloadplacements",
        short_names: &["ccwp"],
        columns: &[
            ("Policy", "string", ".spec.policy"),
            ("Workload", "string", ".spec.workload"),
            ("Cell", "string", ".spec.cell"),
            ("Last Placed", "date", ".spec.lastPlacedAt"),
        ],
        admission_rules: None,
    }),
};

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
