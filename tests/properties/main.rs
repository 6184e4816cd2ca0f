//! Seeded property tests of the built program.
//!
//! `STREW_CASES=N` runs N times as many cases. `STREW_SEED=N` runs only the case with that seed, as a failure names it.

#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod access;
mod fix;
mod hub;
mod layout;
mod lowering;
mod scheduler;
mod spread;
mod subtraction;

use fastrand::Rng;
use serde_json::Value;

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a number")),
    )
}

/// A generator for each case, with its seed.
fn cases(usual: u64) -> impl Iterator<Item = (u64, Rng)> {
    let seeds = match setting("STREW_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..usual * setting("STREW_CASES").unwrap_or(1),
    };
    seeds.map(|seed| (seed, Rng::with_seed(seed)))
}

/// One case alone cannot show that the cases are varied enough.
fn is_replay() -> bool {
    setting("STREW_SEED").is_some()
}

fn one_in(random: &mut Rng, chances: u8) -> bool {
    random.u8(..chances) == 0
}

/// The objects as a YAML stream in flow style.
fn stream<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects
        .into_iter()
        .map(|object| format!("---\n{object}\n"))
        .collect()
}
