//! Bindy: its nameservers, the objects that each stands for, and their zones. Pure, and blind to the other systems.

pub mod acl;
pub mod dns;
pub mod dnssec;
mod duration;
mod fleet;
pub mod named;
pub mod names;
mod objects;
mod placement;
mod pod;
pub mod schemas;
pub mod service;
pub mod spec;
pub mod zones;

use schemars::JsonSchema;
use serde::Deserialize;

pub use fleet::{Fleet, Server, Specs};
pub use objects::{Generated, generate};
pub use pod::{BUILT_IN_ENV, BUILT_IN_VOLUMES, DNS_PORT, RNDC_PORT, SERVICE_ACCOUNT};

use crate::kube::label;
use crate::yaml::{Path, path};

pub const GROUP: &str = "bindy.firestoned.io";
pub const CLUSTER_LABEL: &str = "bindy.firestoned.io/cluster";
pub const ROLE_LABEL: &str = "bindy.firestoned.io/role";
pub const MANAGED_BY_LABEL: &str = "bindy.firestoned.io/managed-by";
pub const CONFIG_HASH: &str = "bindy.firestoned.io/config-hash";
/// On a Pod with compiled zones: a hash of them.
pub const ZONES_HASH: &str = "strew.dev/zones-hash";
/// How the name of each Secret, ConfigMap and claim that a user mounts must start.
pub const PREFIX: &str = "bindy-";
/// Shared by the Pods of a role, so that spread constraints count only those of one rollout.
pub const REVISION_LABEL: &str = "strew.dev/revision";
/// Changing this annotation on a Bindy object restarts its Pods.
pub const RESTART: &str = "strew.dev/restart";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Generate,
    Operator,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "BindySettings")]
pub struct BindySettings {
    /// `generate` replaces Bindy objects by what they stand for; `operator` leaves them to the Bindy operator.
    mode: Option<Mode>,
    /// Whether Pods get the bindcar sidecar, and Services its port. True by default.
    sidecar: Option<bool>,
    /// Whether the ServiceAccount `bind9` is generated. True by default.
    service_account: Option<bool>,
    /// Whether DNSZones and their records are compiled into the nameservers, in mode `generate`. False by default.
    compile_zones: Option<bool>,
    /// The operator's namespace: the sidecar admits its service account, and providers default to it.
    operator_namespace: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` if it was not stated, which means `Generate`.
    pub mode: Option<Mode>,
    pub sidecar: bool,
    pub service_account: bool,
    pub compile_zones: bool,
    pub operator_namespace: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            mode: None,
            sidecar: true,
            service_account: true,
            compile_zones: false,
            operator_namespace: "bindy-system".into(),
        }
    }
}

impl Options {
    pub fn generates(&self) -> bool {
        self.mode != Some(Mode::Operator)
    }

    pub fn compiles(&self) -> bool {
        self.compile_zones && self.generates()
    }

    /// Whether `bindcarConfig.serviceSpec` applies. It is the only way to give one server a fixed address, which glue
    /// needs.
    pub fn keeps_sidecar_overlay(&self) -> bool {
        self.has_sidecar() || self.compiles()
    }

    /// The operator always adds it.
    pub fn has_sidecar(&self) -> bool {
        self.sidecar || !self.generates()
    }
}

impl BindySettings {
    pub fn options(self) -> Result<Options, (Path, String)> {
        let default = Options::default();
        let operator_namespace = self
            .operator_namespace
            .unwrap_or(default.operator_namespace);
        if !label::is_dns_label(&operator_namespace) {
            return Err((
                path!["operatorNamespace"],
                format!("`{operator_namespace}` cannot name a namespace"),
            ));
        }
        Ok(Options {
            mode: self.mode,
            sidecar: self.sidecar.unwrap_or(default.sidecar),
            service_account: self.service_account.unwrap_or(default.service_account),
            compile_zones: self.compile_zones.unwrap_or(default.compile_zones),
            operator_namespace,
        })
    }
}
