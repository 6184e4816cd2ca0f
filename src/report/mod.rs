//! Results as text, JSON, SARIF, GitHub annotations and Markdown. Builds strings, and prints nothing.
//!
//! Text from users' files stays text: each format escapes what it could take for a command, and hides Secrets' values.

mod answers;
pub mod coverage;
pub mod diff;
pub mod editor;
pub mod excerpt;
pub mod fields;
pub mod github;
pub mod init;
pub mod json;
pub mod markdown;
pub mod operators;
pub mod place;
pub mod policy;
mod pretty;
pub mod rules;
pub mod sarif;
pub mod spread;
pub mod targets;
pub mod terminal;

pub use pretty::pretty;
