//! strew inside the programs that host it, set up by the snippets in the manual. Run it with `scripts/live`.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/mod.rs"]
mod support;

mod act;
mod manual;
mod objects;
mod release;
mod source;

mod action;
mod action_base;
mod action_builds;
mod action_install;
mod action_text;
mod agreement;
mod argo_cd;
mod editor;
mod fix;
mod generated;
mod helm;
mod helmfile;
mod install;
mod kustomize;
mod pre_commit;
mod prebuilt;
mod releases;
mod sarif;
mod templates;
mod tracing;
mod wheel;
mod workflows;
