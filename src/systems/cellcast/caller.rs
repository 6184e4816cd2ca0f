//! A caller's identity. An entry of `subjects` has the same parts, and stands for the least that a caller must show.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spec::PolicySubject;
use crate::kube::Labels;

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Caller {
    /// The token's `iss`.
    pub issuer: String,
    /// The token's `sub`. Empty stands for any subject that no policy names.
    #[serde(default)]
    pub subject: String,
    /// Its other claims.
    #[serde(default)]
    pub claims: Labels,
}

/// A caller as a user gives it.
pub enum Presented {
    /// By flags or in a test. It stands for a real token, which also has the claims that its subject implies.
    Described(Caller),
    /// By a token, which has just the claims that it has.
    Token {
        caller: Caller,
        audiences: Vec<String>,
    },
}

impl Presented {
    pub fn caller(&self) -> &Caller {
        let (Self::Described(caller) | Self::Token { caller, .. }) = self;
        caller
    }

    pub fn in_full(&self) -> Caller {
        match self {
            Self::Described(caller) => caller.in_full(),
            Self::Token { caller, .. } => caller.clone(),
        }
    }
}

impl From<&PolicySubject> for Caller {
    fn from(entry: &PolicySubject) -> Self {
        Self {
            issuer: entry.issuer.clone(),
            subject: entry.subject.clone().unwrap_or_default(),
            claims: entry.claims.clone().unwrap_or_default(),
        }
    }
}

impl Caller {
    /// Of the policies that match a caller, the one with the most specific entry governs.
    pub fn specificity(&self) -> usize {
        self.claims.len() + usize::from(!self.subject.is_empty())
    }

    /// Whether `other` shows all that this entry asks for. Every comparison is of bytes.
    pub fn admits(&self, other: &Caller) -> bool {
        self.issuer == other.issuer
            && (self.subject.is_empty() || self.subject == other.subject)
            && self
                .claims
                .iter()
                .all(|(key, value)| other.claims.get(key) == Some(value))
    }

    /// The least that a caller must show to match both, if a real token can.
    pub fn overlap(&self, other: &Caller) -> Option<Caller> {
        let mut both = self.clone();
        both.claims.extend(other.claims.clone());
        if both.subject.is_empty() {
            both.subject.clone_from(&other.subject);
        }
        if !self.admits(&both) || !other.admits(&both) {
            return None;
        }
        // A contradiction that one of them has by itself is that one's own affair.
        let is_new = both.contradiction().is_some()
            && self.contradiction().is_none()
            && other.contradiction().is_none();
        (!is_new).then_some(both)
    }

    /// `None` stands for any issuer.
    pub(super) fn is_of(&self, issuer: Option<&str>) -> bool {
        issuer.is_none_or(|issuer| self.issuer == issuer)
    }

    pub fn claim(&self, key: &str) -> Option<&str> {
        self.claims.get(key).map(String::as_str)
    }

    /// The subject and claims, without the issuer.
    pub fn who(&self) -> String {
        let mut parts = Vec::new();
        if !self.subject.is_empty() {
            parts.push(self.subject.clone());
        }
        for (key, value) in &self.claims {
            parts.push(format!("{key}={value}"));
        }
        if parts.is_empty() {
            "anyone".into()
        } else {
            parts.join(" ")
        }
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let issuer = self.issuer.strip_prefix("https://");
        write!(f, "{} at {}", self.who(), issuer.unwrap_or(&self.issuer))
    }
}
