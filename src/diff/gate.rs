//! The kinds of effect that can be made to fail a change.

use std::collections::BTreeSet;

use super::{AccessDirection, Impact, NotComputed, StrengthChange};
use crate::manifests::{Mentions, Object};
use crate::systems::System;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum EffectGate {
    /// A caller may gain a cell or a longer token, or a credential or a reporter changes
    Access,
    /// Nameservers or Elasticsearch nodes restart
    Restarts,
    /// A workload's spread, budget or rollout gets weaker
    Weaker,
    /// A DNS answer disappears, or a signed zone loses or changes its keys
    Dns,
    /// The API server refuses an update
    Refused,
    /// Anything is not computed, even what cannot have one of the other effects
    NotComputed,
}

/// The effects that something which was not computed could have.
pub(super) type Gates = BTreeSet<EffectGate>;

impl EffectGate {
    /// For content of which nothing is known.
    pub(super) const EFFECTS: &[Self] = &[
        Self::Access,
        Self::Restarts,
        Self::Weaker,
        Self::Dns,
        Self::Refused,
    ];
    pub(super) const OF_PODS: &[Self] = &[Self::Weaker, Self::Refused];
    pub(super) const OF_NAMESERVERS: &[Self] =
        &[Self::Restarts, Self::Weaker, Self::Dns, Self::Refused];
    pub(super) const OF_NODE_SETS: &[Self] = &[Self::Restarts, Self::Weaker];

    /// For text that could not be built or parsed. Any may hold Pods.
    pub(super) fn of_text(text: &str) -> Gates {
        let mentions = Mentions::of(text);
        let mut gates = Gates::from_iter(Self::OF_PODS.iter().copied());
        if mentions.cellcast {
            gates.insert(Self::Access);
        }
        if mentions.bindy {
            gates.extend(Self::OF_NAMESERVERS);
        }
        if mentions.eck {
            gates.extend(Self::OF_NODE_SETS);
        }
        gates
    }

    pub(super) fn of_object(object: &Object) -> &'static [Self] {
        match object.meant_for() {
            System::Cellcast | System::Strew => &[Self::Access],
            System::Bindy | System::Zones => Self::OF_NAMESERVERS,
            System::Eck => Self::OF_NODE_SETS,
            System::Kubernetes | System::Kustomize | System::Other => &[Self::Weaker],
        }
    }
}

impl Impact {
    /// Whether the change is known to have the effect.
    pub fn has(&self, gate: EffectGate) -> bool {
        match gate {
            EffectGate::Access => self.widens_access(),
            EffectGate::Restarts => !self.restarts.is_empty(),
            EffectGate::Weaker => self.weakens(),
            EffectGate::Dns => self.loses_answers(),
            EffectGate::Refused => !self.refused.is_empty(),
            EffectGate::NotComputed => false,
        }
    }

    /// What was not computed, and could have the effect.
    pub fn unseen_by(&self, gate: EffectGate) -> impl Iterator<Item = &NotComputed> {
        let all = self.not_computed.iter();
        all.filter(move |entry| gate == EffectGate::NotComputed || entry.gates.contains(&gate))
    }

    pub fn trips(&self, gate: EffectGate) -> bool {
        self.has(gate) || self.unseen_by(gate).next().is_some()
    }

    fn weakens(&self) -> bool {
        let of_spread = self.spread.iter().map(|spread| spread.change);
        let of_disruptions = self.disruptions.iter().map(|disruption| disruption.change);
        of_spread
            .chain(of_disruptions)
            .any(|change| change == StrengthChange::Weaker)
    }

    fn loses_answers(&self) -> bool {
        self.answers.iter().any(|answer| answer.is_lost)
            || self.signing.iter().any(|change| change.before.is_some())
    }

    fn widens_access(&self) -> bool {
        (self.access.iter()).any(|access| access.change == AccessDirection::Gained)
            || !self.openings.is_empty()
            || self.credentials.iter().any(|change| change.is_issued)
            || self.reporters.iter().any(|change| change.after.is_some())
            || self.lifetimes.iter().any(|change| change.is_longer)
    }
}
