//! How a controller replaces its Pods, and how many an autoscaler lets it have.

use std::fmt;

use super::Location;
use crate::yaml::Node;

/// A number of Pods, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Amount {
    Pods(usize),
    Percent(usize),
}

impl Amount {
    /// `None` if it is absent, or anything that the API server refuses.
    pub fn read(node: &Node) -> Option<Self> {
        if let Some(number) = node.int() {
            let number = i32::try_from(number).ok()?;
            return usize::try_from(number).ok().map(Self::Pods);
        }
        let digits = node.str()?.strip_suffix('%')?;
        if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let percent: u32 = digits.parse().ok()?;
        Some(Self::Percent(percent as usize))
    }

    fn read_or(node: &Node, default: Self) -> Option<Self> {
        if node.is_null() {
            Some(default)
        } else {
            Self::read(node)
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Pods(0) | Self::Percent(0))
    }

    pub fn rounded_up(self, total: usize) -> usize {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => total.saturating_mul(percent).div_ceil(100),
        }
    }

    pub fn rounded_down(self, total: usize) -> usize {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => total.saturating_mul(percent) / 100,
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pods(pods) => write!(f, "{pods}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strategy {
    /// Every old Pod goes before a new one comes.
    Recreate,
    /// A Deployment's or a DaemonSet's rolling update.
    Rolling { surge: Amount, unavailable: Amount },
    /// A StatefulSet's: each Pod from this ordinal up is deleted, then made anew.
    OneByOne { partition: usize },
}

/// A strategy in whole Pods, for one number of replicas.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub surge: usize,
    pub unavailable: usize,
    /// The old Pods that are not replaced.
    pub kept: usize,
}

impl Strategy {
    pub const DEPLOYMENT_DEFAULT: Self = Self::Rolling {
        surge: Amount::Percent(25),
        unavailable: Amount::Percent(25),
    };
    pub const STATEFULSET_DEFAULT: Self = Self::OneByOne { partition: 0 };
    pub const DAEMONSET_DEFAULT: Self = Self::Rolling {
        surge: Amount::Pods(0),
        unavailable: Amount::Pods(1),
    };

    /// Reads a `strategy` or an `updateStrategy` over the kind's default. `None` for `OnDelete`, which replaces
    /// nothing, and for what is not understood.
    pub fn read(node: &Node, default: Self) -> Option<Self> {
        let rolling = &node["rollingUpdate"];
        match (node["type"].text(), default) {
            ("Recreate", _) => Some(Self::Recreate),
            ("" | "RollingUpdate", Self::Rolling { surge, unavailable }) => Some(Self::Rolling {
                surge: Amount::read_or(&rolling["maxSurge"], surge)?,
                unavailable: Amount::read_or(&rolling["maxUnavailable"], unavailable)?,
            }),
            ("" | "RollingUpdate", _) => Some(Self::OneByOne {
                partition: Amount::read_or(&rolling["partition"], Amount::Pods(0))?.rounded_up(0),
            }),
            _ => None,
        }
    }

    pub fn pace(self, replicas: usize) -> Pace {
        let (mut surge, mut unavailable, mut kept) = (0, 1, 0);
        match self {
            Self::Recreate => unavailable = replicas,
            Self::OneByOne { partition } => kept = partition.min(replicas),
            Self::Rolling {
                surge: extra,
                unavailable: away,
            } => {
                surge = extra.rounded_up(replicas).min(replicas);
                // With both at 0 nothing could move, so the controller lets one Pod go.
                unavailable = away.rounded_down(replicas).max(usize::from(surge == 0));
            }
        }
        Pace {
            surge,
            unavailable,
            kept,
        }
    }

    /// Whether new Pods start while the old ones still run.
    pub fn surges(self) -> bool {
        matches!(self, Self::Rolling { surge, .. } if !surge.is_zero())
    }
}

#[derive(Clone, Debug)]
pub struct Rollout {
    /// The strategy's field, written or not.
    pub at: Location,
    pub strategy: Strategy,
}

/// A HorizontalPodAutoscaler, a KEDA ScaledObject, or an operator's own.
#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub least: usize,
    pub least_at: Location,
    /// `None` if it is not written as a number.
    pub most: Option<usize>,
    pub most_at: Location,
}
