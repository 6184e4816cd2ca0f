//! The built program, run as its users run it.

#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod argo;
mod config;
mod coverage;
mod dialect;
mod diff;
mod diff_hub;
mod discovery;
mod disruption;
mod drill;
mod eck;
mod fix;
#[cfg(unix)]
mod fix_files;
mod flux;
mod gates;
mod git;
mod helmfile;
mod init;
mod layers;
mod manners;
mod manual;
mod near_misses;
mod node_pools;
mod objects;
mod operators;
mod out;
mod overlays;
mod pieces;
mod place;
mod policy;
mod policy_gates;
mod released;
mod render;
mod results;
#[cfg(unix)]
mod robustness;
mod rule_cases;
mod rules;
#[cfg(unix)]
mod runs;
mod samples;
#[cfg(unix)]
mod server;
mod sizes;
mod spread;
mod walk;
mod zones;

/// For `flux`, which the live suite gives a repository with a referee.
fn flux_repository(files: &[(&str, &str)]) -> support::Sandbox {
    support::Sandbox::repository(files)
}
