//! strew against a real API server, scheduler and named. Run it with `scripts/live`.
//!
//! Each test starts servers of its own, on loopback. `STREW_SEED=N` draws other random cases.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;
#[path = "../support/values.rs"]
mod values;

mod harness;

mod admission;
mod bounds;
mod builds;
mod constraints;
mod crds;
mod diff;
mod disruption;
mod drill;
mod elasticsearch;
mod immutable;
mod named;
mod read_back;
mod refusals;
mod rollout;
mod zones;
