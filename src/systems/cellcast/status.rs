//! The conditions that the hub would report on each policy.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::spec::PlacementStrategy;
use super::{HubPolicy, Registry};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Status")]
pub struct ReadyStatus {
    pub name: String,
    pub strategy: PlacementStrategy,
    pub ready: Condition,
    pub issuer_trusted: Condition,
}

#[derive(Serialize, JsonSchema)]
pub struct Condition {
    /// `Unknown` where the hub's settings are not known.
    pub status: Truth,
    pub reason: ConditionReason,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub enum Truth {
    True,
    False,
    Unknown,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[schemars(rename = "Reason")]
pub enum ConditionReason {
    CellsMatched,
    NoCellsMatched,
    InvalidSelector,
    IssuersTrusted,
    IssuerNotTrusted,
    NoIssuersConfigured,
    IssuersUnknown,
}

impl fmt::Display for Truth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl ConditionReason {
    fn with(self, message: impl Into<String>) -> Condition {
        let status = match self {
            Self::CellsMatched | Self::IssuersTrusted => Truth::True,
            Self::IssuersUnknown => Truth::Unknown,
            Self::NoCellsMatched
            | Self::InvalidSelector
            | Self::IssuerNotTrusted
            | Self::NoIssuersConfigured => Truth::False,
        };
        Condition {
            status,
            reason: self,
            message: message.into(),
        }
    }
}

impl Registry {
    pub fn status(&self, policy: &HubPolicy) -> ReadyStatus {
        ReadyStatus {
            name: policy.name().into(),
            strategy: policy.strategy(),
            ready: ready(policy),
            issuer_trusted: self.issuer_trusted(policy),
        }
    }

    fn issuer_trusted(&self, policy: &HubPolicy) -> Condition {
        let Some(issuers) = &self.hub.issuers else {
            return ConditionReason::IssuersUnknown.with("the hub's issuers are not known");
        };
        if issuers.is_empty() {
            return ConditionReason::NoIssuersConfigured
                .with("this hub was started with no issuer, so it verifies nobody");
        }
        let mut missing = Vec::new();
        for issuer in policy.entries.iter().map(|entry| &entry.issuer) {
            if self.hub.provider(issuer).is_none() && !missing.contains(&issuer) {
                missing.push(issuer);
            }
        }
        let held = quoted(issuers.iter().map(|issuer| &issuer.url));
        if missing.is_empty() {
            return ConditionReason::IssuersTrusted.with(format!("this hub verifies {held}"));
        }
        ConditionReason::IssuerNotTrusted.with(format!(
            "this hub does not verify {}; it was started with {held}, and a policy does not add an issuer",
            quoted(missing)
        ))
    }
}

fn ready(policy: &HubPolicy) -> Condition {
    match (&policy.selector, policy.permitted.cells.len()) {
        (Err(faults), _) => {
            let causes = Vec::from_iter(faults.iter().map(|fault| fault.cause.as_str()));
            ConditionReason::InvalidSelector.with(causes.join("; "))
        }
        (Ok(selector), 0) => ConditionReason::NoCellsMatched.with(format!(
            "selector \"{selector}\" matches no registered cell"
        )),
        (Ok(selector), cells) => ConditionReason::CellsMatched.with(format!(
            "selector \"{selector}\" matches {cells} registered cell(s)"
        )),
    }
}

fn quoted<'a>(urls: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(urls.into_iter().map(|url| format!("\"{url}\""))).join(", ")
}
