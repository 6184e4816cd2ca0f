//! How many of a workload's Pods a rollout or a drain may take down together.

use schemars::JsonSchema;
use serde::Serialize;

use super::StrengthChange;
use crate::diff::Sides;
use crate::kube::{Controller, PodSet};
use crate::spread::Evictions;

/// A DaemonSet on nodes that are not known is taken to have this many Pods, so that shares and counts differ.
const ASSUMED_DAEMONS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct AtOnce {
    pub before: Share,
    pub after: Share,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Share {
    /// The most that may be down together.
    pub down: usize,
    pub pods: usize,
}

impl Share {
    pub fn is_all(self) -> bool {
        self.down == self.pods
    }

    fn kept(self) -> usize {
        self.pods - self.down
    }

    /// `None` if nothing rolls the set out, or it is not known how.
    pub(super) fn of_rollout(set: &PodSet) -> Option<Self> {
        let pods = match set.controller {
            Controller::DaemonSet if set.replicas <= 1 => ASSUMED_DAEMONS,
            _ => set.replicas,
        };
        let pace = set.rollout.as_ref()?.strategy.pace(pods);
        let down = pace.unavailable.min(pods - pace.kept);
        Some(Self { down, pods })
    }

    /// For siblings together, since they share their budget. `None` if what one allows is not known.
    pub(super) fn of_drain(members: &[usize], evictions: &Evictions) -> Option<Self> {
        let (mut pods, mut unguarded, mut allowed) = (0, 0, None);
        for &at in members {
            let replicas = evictions.sets[at].replicas;
            let covers = evictions.budgets_of(at);
            let each: Option<Vec<_>> = covers
                .map(|cover| evictions.allowance(cover).evictions())
                .collect();
            match each?.into_iter().min() {
                Some(fewest) => allowed = allowed.max(Some(fewest)),
                None => unguarded += replicas,
            }
            pods += replicas;
        }
        let down = pods.min(unguarded + allowed.unwrap_or(0));
        Some(Self { down, pods })
    }
}

impl AtOnce {
    pub(super) fn new(shares: Sides<Share>) -> Self {
        Self {
            before: shares.base,
            after: shares.head,
        }
    }

    /// A faster or slower rollout is neither weaker nor stronger, as long as it leaves a Pod up.
    pub(super) fn for_rollout(self) -> Option<StrengthChange> {
        match (self.before.is_all(), self.after.is_all()) {
            _ if self.before.pods == 0 || self.after.pods == 0 => None,
            (false, true) => Some(StrengthChange::Weaker),
            (true, false) => Some(StrengthChange::Stronger),
            _ => None,
        }
    }

    /// A budget that only follows the count is neither. To loosen one that allowed nothing is to mend it, unless
    /// several Pods are then left with no guard.
    pub(super) fn for_drain(self) -> Option<StrengthChange> {
        let Self { before, after } = self;
        let is_mended = before.down == 0 && (after.pods == 1 || !after.is_all());
        let is_unguarded = before.kept() > 0 && after.is_all() && after.pods > 1;
        if (is_unguarded || (after.down > before.down && after.kept() < before.kept()))
            && !is_mended
        {
            Some(StrengthChange::Weaker)
        } else if after.down < before.down && after.kept() > before.kept() && after.down > 0 {
            Some(StrengthChange::Stronger)
        } else {
            None
        }
    }
}
