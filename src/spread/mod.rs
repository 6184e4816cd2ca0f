//! Who counts whom, and the worst that the scheduler's filters allow. Sees only Pod sets, budgets and nodes.
//!
//! Scoring is not imitated. Room and quotas are bounds beside the search, and no part of it. A bound is exact or says that it is not.

mod bounds;
mod drill;
mod eviction;
mod layout;
mod limits;
mod observed;
mod pools;
mod problem;
mod quorum;
pub mod rollout;
mod search;
mod search_input;
mod search_key;
mod selector_index;
mod topology;
mod worst_case;

pub use bounds::{Bounds, Outage};
pub use drill::{
    Cohort, DomainLoad, Load, ObservedPod, ObservedWorkload, PodDrift, PodState, Recovery,
    Replacement, Shortage, Snapshot, Usage,
};
pub use eviction::{Allowance, Cover, Evictions};
pub use limits::SurgeLimit;
pub use problem::counted_domains;
pub use quorum::{Quorum, QuorumBounds};
pub use rollout::Progress;
pub use search_key::SearchKey;
pub use selector_index::{SelectorIndex, Tally};
pub use topology::{Basis, DomainLimit, Inventory, LimitSource, Topology};
use worst_case::Cluster;
pub use worst_case::{Enforcement, Group, WorstCase};
