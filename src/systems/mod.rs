//! What strew knows of each system that makes or places Pods. No system imports another.

pub mod argo_cd;
pub mod bindy;
pub mod cellcast;
pub mod eck;
pub mod flagger;
pub mod karpenter;
mod kinds;
pub mod operators;
mod recognise;
pub mod workloads;

pub use kinds::{Kind, System};
pub use recognise::{Recognition, recognise};
