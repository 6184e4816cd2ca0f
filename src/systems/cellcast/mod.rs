//! cellcast: its four kinds, and what its hub would decide. Pure: nothing is verified, minted or remembered.
//!
//! One engine, `Registry`, serves the commands and the lint rules.

mod access;
mod caller;
mod capacity;
mod credential;
mod decide;
mod decision;
mod discover;
mod eligibility;
pub mod expect;
mod flags;
mod hub;
mod index;
mod nearest;
mod precedence;
mod registry;
pub mod schemas;
pub mod spec;
pub mod status;
pub mod subject;
mod token;
pub mod ttl;
pub mod unknown;
pub mod verify;

pub use access::{AccessRow, AccessTable, Callers};
pub use caller::{Caller, Presented};
pub use capacity::Capacity;
pub use credential::Credential;
pub use decide::{PlacementRequest, record_name};
pub use decision::{CandidateCell, Decision, HubRefusal};
pub use discover::{HubDiscovery, HubResources, discover};
pub use eligibility::{Lane, names_production};
pub use flags::runs_hub;
pub use hub::{Hub, HubSettings, Provider};
pub use nearest::SubjectMismatch;
pub use registry::{Cell, EntryId, HubPolicy, Objects, Registry};
pub use token::Token;

pub const GROUP: &str = "cellcast.io";
