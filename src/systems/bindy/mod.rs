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
mod references;
pub mod schemas;
pub mod service;
mod settings;
pub mod spec;
pub mod zones;

pub use fleet::{Fleet, Server, Specs};
pub use objects::{GeneratedObject, generate};
pub use pod::{BUILT_IN_ENV, BUILT_IN_VOLUMES, DNS_PORT, RNDC_PORT, SERVICE_ACCOUNT};
pub use references::kustomize_configuration;
pub use settings::{BindyOptions, BindySettings, Mode};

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
/// The end of the help for a reference that kustomize did not rename.
pub const TEACH_KUSTOMIZE: &str = "list the output of `strew schema --format kustomize` under `configurations`, unless strew runs as its function";
/// Changing this annotation on a Bindy object restarts its Pods.
pub const RESTART: &str = "strew.dev/restart";
