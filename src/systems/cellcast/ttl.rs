//! How long a credential lasts, from the cell's `env` label, the policy, the hub and the request.

use std::fmt;

use super::spec::TokenTtl;
use crate::kube::GoDuration;

/// Kubernetes mints nothing shorter.
pub const FLOOR: GoDuration = GoDuration::minutes(10);

/// The built-in bounds that a cell's `env` label picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Development,
    Staging,
    /// Also any other label, or none.
    Production,
}

impl Tier {
    pub fn of(env: Option<&str>) -> Self {
        match env {
            Some("dev" | "development") => Self::Development,
            Some("stage" | "staging") => Self::Staging,
            _ => Self::Production,
        }
    }
}

/// What a policy sets. Zero, a negative or an unreadable value is unset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct WantedTtl {
    pub default: Option<GoDuration>,
    pub max: Option<GoDuration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TtlBounds {
    pub default: GoDuration,
    pub max: GoDuration,
}

fn positive(text: &str) -> Option<GoDuration> {
    let duration: GoDuration = text.parse().ok()?;
    duration.is_positive().then_some(duration)
}

impl WantedTtl {
    pub fn of(written: Option<&TokenTtl>) -> Self {
        Self {
            default: written.and_then(|ttl| positive(ttl.default.as_ref()?)),
            max: written.and_then(|ttl| positive(ttl.max.as_ref()?)),
        }
    }

    pub fn bounds(self, tier: Tier, ceiling: GoDuration) -> TtlBounds {
        let (default, max) = match tier {
            Tier::Development => (30, 60),
            Tier::Staging => (15, 30),
            Tier::Production => (10, 15),
        };
        let max = self.max.unwrap_or(GoDuration::minutes(max)).min(ceiling);
        let default = self
            .default
            .unwrap_or(GoDuration::minutes(default))
            .min(max);
        TtlBounds { default, max }
    }
}

impl TtlBounds {
    pub fn can_mint(self) -> bool {
        self.max >= FLOOR
    }

    pub fn grant(self, requested: Option<GoDuration>) -> GoDuration {
        requested.unwrap_or(self.default).min(self.max).max(FLOOR)
    }
}

impl fmt::Display for TtlBounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.can_mint() {
            write!(f, "default {}, max {}", self.grant(None), self.max)
        } else {
            write!(f, "max {}, which cannot be minted", self.max)
        }
    }
}
