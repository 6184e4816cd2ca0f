//! Runs the rules, turns what they report into what the user sees, and accounts for what they did not judge.

mod coverage;
mod diagnostic;
mod explains;
pub mod fix;
mod gaps;
mod hub;
mod left_over;
mod policies;
mod project;
mod reach;
pub mod result;
mod run;
pub mod suppress;
mod targets;
mod triage;
mod unknowns;
mod unrendered;
mod zone_gaps;

pub use coverage::{Coverage, Gap, PredictionTopic};
pub use diagnostic::Diagnostic;
pub use hub::HubParts;
pub use project::Project;
pub use reach::FileReach;
pub use run::{LintResult, Purpose, RawFindings, examine, run};
pub use targets::TargetSpec;
pub use triage::Suppression;
