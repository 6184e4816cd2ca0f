//! Who counts whom, and the worst that the scheduler's filters allow. Sees only Pod sets, budgets and nodes.
//!
//! Scoring is not imitated, and node capacity is not modelled. A bound is exact or says that it is not.

mod bounds;
mod census;
mod eviction;
mod layout;
mod likeness;
mod pools;
mod problem;
mod quorum;
pub mod rollout;
mod scene;
mod search;
mod topology;
mod worst_case;

pub use bounds::{Bounds, Outage};
pub use census::{SelectorIndex, Tally};
pub use eviction::{Allowance, Cover, Evictions};
pub use likeness::SearchKey;
pub use problem::counted_domains;
pub use quorum::{Quorum, QuorumBounds};
pub use rollout::Progress;
pub use topology::{Basis, DomainLimit, Inventory, LimitSource, Topology};
use worst_case::Cluster;
pub use worst_case::{Enforcement, Group, WorstCase};
