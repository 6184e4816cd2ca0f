//! What a change does to a cellcast hub: who reaches which cell, with what credential, and where workloads go.

mod causes;
mod cells;
mod hubs;
mod memory;
mod openings;
mod reach;

use std::collections::BTreeSet;

pub use cells::{CredentialChange, ReporterChange};
pub use memory::{ChoiceChange, Move};
pub use openings::CellOpening;
pub use reach::{AccessChange, AccessDirection, LifetimeChange};

use super::{EffectGate, Impact, Side, Sides};
use crate::kube::ObjectId;
use crate::lint::{Project, TargetSpec};
use crate::manifests::Mentions;
use crate::systems::cellcast::{Caller, EntryId, HubPolicy, Registry, unknown};
use crate::trace::Tracer;

/// One hub on both sides.
struct HubChange<'a> {
    registries: Sides<&'a Registry>,
    tracers: Sides<Tracer<'a>>,
    target: Option<String>,
}

/// A kind of caller that the policies tell apart, and what governs it on each side.
struct Governed<'a> {
    caller: Caller,
    /// It is the least caller of an entry, and not of an overlap of two.
    is_named: bool,
    entries: Sides<Option<EntryId>>,
    policies: Sides<Option<&'a HubPolicy>>,
}

pub(super) fn compare<'a>(
    projects: Sides<&'a Project>,
    target_specs: &[Sides<TargetSpec<'a>>],
    blind: Mentions,
    impact: &mut Impact,
) {
    if blind.cellcast {
        let why = "a changed file with cellcast objects does not parse";
        return impact.cannot_tell_access("access", why);
    }
    hubs::compare_all(projects, target_specs, impact);
}

impl Impact {
    fn cannot_tell_access(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.cannot_tell(&[EffectGate::Access], what, why);
    }
}

impl<'a> HubChange<'a> {
    fn compare(&self, impact: &mut Impact) {
        if let Some(why) = self.missing_half() {
            impact.cannot_tell_access("access", why);
        }
        if self.moves_cells_past_a_placeholder() {
            let why = "cells changed, and a policy has a `${...}` whose value is not known; give it under `build.variables` in strew.yaml";
            impact.cannot_tell_access("access", why);
        }
        let callers = self.callers();
        self.reach(&callers, impact);
        self.openings(&callers, impact);
        self.credentials(&callers, impact);
        self.reporters(impact);
        self.choices(&callers, impact);
        self.moves(&callers, impact);
    }

    /// Says so if objects changed whose counterparts are kept somewhere else.
    fn missing_half(&self) -> Option<&'static str> {
        let registries = self.registries.both();

        if registries.iter().all(|registry| registry.cells.is_empty()) {
            let policies = Sides::from_fn(|side| {
                let all = self.registries[side].policies.iter();
                Vec::from_iter(all.map(|policy| (policy.name(), self.spec(side, policy.object.id))))
            });
            let trusts = Sides::from_fn(|side| {
                let all = self.registries[side].trusts.values().flatten();
                Vec::from_iter(all.map(|cell| (&cell.name, self.spec(side, cell.id))))
            });
            if policies.differ() {
                return Some("policies changed, but the input has no cell");
            }
            if trusts.differ() {
                return Some("TrustConfigs changed, but the input has no cell");
            }
        }
        let has_policy = self
            .registries
            .any(|registry| !registry.policies.is_empty());
        if !has_policy && self.cells_differ() {
            return Some("cells changed, but the input has no policy");
        }
        None
    }

    fn spec(&self, side: Side, id: ObjectId) -> serde_json::Value {
        self.tracers[side][id].root["spec"].data()
    }

    fn cells_differ(&self) -> bool {
        let cells = self.registries.map(|registry| {
            let cells = registry.cells.iter();
            Vec::from_iter(cells.map(|cell| (&cell.name, &cell.labels, cell.state())))
        });
        cells.differ()
    }

    fn moves_cells_past_a_placeholder(&self) -> bool {
        let mut policies = self.registries.head.policies.iter();

        self.cells_differ()
            && policies.any(|policy| unknown::is_in(&self.tracers.head[policy.object.id].root))
    }

    /// Callers that between them show every difference, the named ones first and then the least specific.
    ///
    /// A caller's fate rests on the one entry that governs it on each side. Two entries that both sides have rank the
    /// same on both, so only the overlaps of an entry that came or went can show more than the entries alone.
    fn callers(&self) -> Vec<Governed<'a>> {
        let registries = self.registries;

        let (mut named, mut overlaps) = (BTreeSet::new(), BTreeSet::new());
        for side in Side::BOTH {
            let (ours, theirs) = (registries[side], registries[side.other()]);
            for id in ours
                .entry_ids()
                .filter(|id| ours.can_match(ours.entry(*id)))
            {
                let entry = ours.entry(id);
                named.insert(self.as_real(entry.clone()));
                if !self.has_twin(side, id) || !theirs.can_match(entry) {
                    overlaps.extend(theirs.overlaps(entry).map(|caller| self.as_real(caller)));
                }
            }
        }
        let mut callers = Vec::new();
        for caller in &named | &overlaps {
            let entries =
                registries.map(|registry| registry.governing(&registry.hub.authenticate(&caller)?));
            callers.push(Governed {
                is_named: named.contains(&caller),
                policies: Sides::from_fn(|side| Some(&registries[side].policies[entries[side]?.0])),
                entries,
                caller,
            });
        }
        callers.sort_by_key(|governed| (!governed.is_named, governed.caller.specificity()));
        callers
    }

    fn as_real(&self, caller: Caller) -> Caller {
        let Sides { base, head } = self.registries;
        head.as_real(base.as_real(caller))
    }

    /// Whether the other side has this entry, in a policy of the same name.
    fn has_twin(&self, side: Side, id: EntryId) -> bool {
        let (ours, theirs) = (self.registries[side], self.registries[side.other()]);
        let twin = theirs.policy(ours.policies[id.0].name());
        twin.is_some_and(|twin| twin.entries.contains(ours.entry(id)))
    }
}
