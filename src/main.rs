//! strew: an offline manifest generator and linter for Kubernetes placement. See ARCHITECTURE.md.

mod allocator;
mod bindy;
mod cellcast;
mod cli;
mod config;
mod eck;
mod estate;
mod failure;
mod impact;
mod kube;
mod model;
mod parallel;
mod project;
mod render;
mod report;
mod rules;
mod schema;
mod source;
mod spread;
mod words;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
