//! Seeded property tests of the built program.

#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod access;
mod agreement;
mod fix;
mod hub;
mod layout;
mod lowering;
mod room;
mod scheduler;
mod spread;
mod subtraction;

use serde_json::Value;
use support::seeds::{cases, is_replay, one_in};

/// The objects as a YAML stream in flow style.
fn stream<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects
        .into_iter()
        .map(|object| format!("---\n{object}\n"))
        .collect()
}
