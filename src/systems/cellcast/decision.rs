//! What the hub would answer, in the words and JSON keys of its own command line.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spec::PlacementStrategy;
use super::{Caller, Credential};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Refusal")]
pub enum HubRefusal {
    Unauthenticated,
    InvalidRequest,
    NoPolicy,
    DarkNotPermitted,
    CapacityUnknown,
    NoEligibleCells,
    NoPermittedCells,
    MintFailed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    #[serde(rename = "")]
    Admitted,
    Stickiness,
    Permission,
    State,
    Capacity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    High,
    Degraded,
    Unknown,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Candidate")]
pub struct CandidateCell {
    pub cell: String,
    pub admitted: bool,
    /// Where it dropped out; or `stickiness` if memory chose it.
    pub stage: Stage,
    pub reason: String,
    /// Null if no fresh report is known.
    pub utilisation: Option<f64>,
    pub chosen: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Ttl {
    pub granted: String,
    pub default: String,
    pub max: String,
    /// Empty if none was asked for.
    pub requested: String,
    pub clamped: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// Absent on a refusal, and when only capacity could tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<HubRefusal>,
    /// Why it is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub policy: Option<String>,
    pub strategy: Option<PlacementStrategy>,
    /// `high`, `degraded` if a cell fell at `capacity`, or `unknown` without a capacity file.
    pub confidence: Option<Confidence>,
    pub previous_cell: Option<String>,
    pub ttl: Option<Ttl>,
    /// What the credential is good for: on the chosen cell, or else on each cell that may be chosen.
    pub credentials: Vec<Credential>,
    pub candidates: Vec<CandidateCell>,
    /// The caller as the hub reads it.
    pub identity: Option<Caller>,
    /// What could not be known offline.
    pub assumptions: Vec<String>,
}

impl fmt::Display for HubRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
