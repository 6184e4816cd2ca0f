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

pub use access::{Access, AccessTable, Callers};
pub use caller::{Caller, Presented};
pub use capacity::Capacity;
pub use credential::Credential;
pub use decide::{Request, record_name};
pub use decision::{Candidate, Decision, Refusal};
pub use discover::{Discovery, Resources, discover};
pub use eligibility::{Lane, names_production};
pub use flags::runs_hub;
pub use hub::{Hub, HubSettings, Provider};
pub use nearest::Difference;
pub use registry::{Cell, EntryId, Objects, Policy, Registry};
pub use token::Token;

pub const GROUP: &str = "cellcast.io";
