//! Results as text, JSON, SARIF, GitHub annotations and Markdown. Builds strings, and prints nothing.
//!
//! Text from users' files stays text: each format escapes what it could take for a command.

pub mod diff;
pub mod excerpt;
pub mod github;
pub mod json;
pub mod markdown;
pub mod place;
pub mod policy;
pub mod sarif;
pub mod spread;
pub mod terminal;

pub fn pretty(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("reports have only string keys") + "\n"
}
