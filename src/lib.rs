//! strew: an offline manifest generator and linter for Kubernetes placement. See ARCHITECTURE.md.
//!
//! The library serves the binary, the tests and the fuzzers. Its items are no public interface.
#![doc(hidden)]
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod build;
mod cli;
mod config;
mod deployed;
mod diff;
mod failure;
mod gap;
mod interrupt;
mod kube;
mod line_diff;
mod lint;
mod manifests;
mod model;
mod parallel;
mod paths;
mod render;
mod report;
mod rules;
mod schema;
mod secrets;
mod severity;
mod source;
mod spread;
mod systems;
mod trace;
mod wording;
mod workspace;
mod yaml;

#[cfg(feature = "fuzzing")]
pub mod fuzzing;

pub use cli::main;
pub use kube::placement::FIELDS as PLACEMENT_FIELDS;
