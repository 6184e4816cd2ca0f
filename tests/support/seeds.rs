//! The seeds of the property tests.
//!
//! `STREW_CASES=N` runs N times as many cases. `STREW_SEED=N` runs only the case with that seed, as a failure names it.

use fastrand::Rng;

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a number")),
    )
}

/// A generator for each case, with its seed.
pub fn cases(usual: u64) -> impl Iterator<Item = (u64, Rng)> {
    let seeds = match setting("STREW_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..usual * setting("STREW_CASES").unwrap_or(1),
    };
    seeds.map(|seed| (seed, Rng::with_seed(seed)))
}

/// One case alone cannot show that the cases are varied enough.
pub fn is_replay() -> bool {
    setting("STREW_SEED").is_some()
}

pub fn one_in(random: &mut Rng, chances: u8) -> bool {
    random.u8(..chances) == 0
}
