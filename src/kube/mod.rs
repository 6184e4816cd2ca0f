//! Kubernetes vocabulary: labels, selectors, durations, Pod sets and nodes. Knows none of the three systems.

mod admission;
mod affinity;
mod budget;
pub mod container;
mod duration;
mod fields;
pub mod immutable;
mod index;
pub mod label;
mod location;
mod needs;
mod node;
mod object;
mod operated;
pub mod placement;
mod pods;
mod ports;
mod quantity;
mod quota;
mod refusal;
pub mod resources;
mod revision;
mod rollout;
mod selector;
mod service;
mod storage;
mod unknown;

pub use admission::{Admitter, LimitRangeItem, PodRefusal, PodSize};
pub use affinity::{Direction, Namespaces, PodTerm};
pub use budget::{Budget, BudgetLimit};
pub use duration::GoDuration;
pub use fields::{Part, PodField};
pub use index::LabelIndex;
pub use label::Labels;
pub use location::{FolderScope, Location, ObjectId};
pub use needs::{Needs, Storage};
pub use node::{ClusterNode, Contradiction, NodePool, NodeRules, Taint};
pub use object::{GENERATED_FROM, Identity, Located, Resource, workload_id};
pub use operated::{Excuse, OperatorManaged};
pub use pods::{Constraint, Controller, PodSet, PodUnknown};
pub use ports::{AccessMode, Claim, HostPort, Volume, lasting_containers};
pub use quantity::{canonical_quantity, quantity};
pub use quota::{Charge, QuotaLine};
pub use refusal::Refusal;
pub use resources::Resources;
pub use revision::marks_a_rollout;
pub use rollout::{Amount, Autoscaler, Pace, Rollout, Strategy};
pub use selector::{LabelSelector, LabelTest, Selector, SelectorFault, SelectorTerm};
pub use service::ServiceSpec;
pub use storage::{Driver, VolumeReach};
pub use unknown::Unknown;

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// What a lost domain's nodes are tainted with. They stay in the cluster.
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
pub const TEMPLATE_HASH: &str = "pod-template-hash";
pub const REVISION_HASH: &str = "controller-revision-hash";
pub const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
pub const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// The labels that differ between the Pods of one workload.
pub const PER_POD_LABELS: [&str; 3] = [POD_NAME, POD_INDEX, COMPLETION_INDEX];
/// The key under which node and Pod affinities list their hard rules.
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
