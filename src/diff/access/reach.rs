//! Who gains or loses which cell, and whose tokens last differently.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Governed, HubChange};
use crate::diff::{Cause, Impact, Side, Sides};
use crate::systems::cellcast::ttl::TtlBounds;
use crate::systems::cellcast::{Caller, HubPolicy, Lane};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Direction")]
pub enum AccessDirection {
    Gained,
    Lost,
}

#[derive(Serialize, JsonSchema)]
pub struct AccessChange {
    pub change: AccessDirection,
    pub caller: Caller,
    pub cell: String,
    /// The policy that grants it now, or that granted it before.
    pub policy: String,
    /// It is reached only with `--dark`.
    pub dark: bool,
    pub cause: Cause,
    /// The target, or the folder, whose copies of the objects this holds for.
    pub target: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Lifetime")]
pub struct LifetimeChange {
    pub policy: String,
    pub cells: Vec<String>,
    /// `default D, max M`, as the hub applies them.
    pub before: String,
    pub after: String,
    /// The maximum is higher than it was.
    #[serde(rename = "longer")]
    pub is_longer: bool,
    pub cause: Cause,
    pub target: Option<String>,
}

/// A cell that is gained or lost.
type CellChange<'a> = (AccessDirection, &'a str, Lane);

/// What differs between the cells of two policies.
#[derive(Default)]
struct Delta<'a> {
    steps: Vec<CellChange<'a>>,
    lifetimes: BTreeMap<(TtlBounds, TtlBounds), Vec<&'a str>>,
}

impl<'a> HubChange<'a> {
    pub(super) fn reach(&self, callers: &[Governed<'a>], impact: &mut Impact) {
        let mut deltas = FxHashMap::default();
        let mut shown = FxHashMap::<CellChange, Vec<&Caller>>::default();
        let (mut changes, mut lifetimes) = (Vec::new(), BTreeMap::new());
        for governed in callers {
            // Policies that share these reach the same cells for as long.
            let terms = governed.policies.map(|policy| {
                policy.map(|policy| (Arc::as_ptr(&policy.permitted), policy.lanes(), policy.ttl))
            });
            let delta = &*deltas
                .entry(terms)
                .or_insert_with(|| self.delta(governed.policies));
            for step in &delta.steps {
                // A line speaks for every caller that has what it names, so an overlap adds only what none shows.
                let earlier = shown.entry(*step).or_default();
                if governed.is_named
                    || !earlier.iter().any(|policy| policy.admits(&governed.caller))
                {
                    earlier.push(&governed.caller);
                    changes.push(self.access_change(governed, *step));
                }
            }
            for (bounds, cells) in &delta.lifetimes {
                let key = (governed.policies.head.map(HubPolicy::name), *bounds);
                (lifetimes.entry(key)).or_insert_with(|| self.lifetime(governed, *bounds, cells));
            }
        }
        changes.sort_by(|a, b| (a.change, &a.caller, &a.cell).cmp(&(b.change, &b.caller, &b.cell)));
        impact.access.extend(changes);
        impact.lifetimes.extend(lifetimes.into_values());
    }

    fn delta(&self, policies: Sides<Option<&HubPolicy>>) -> Delta<'a> {
        let reach = Sides::from_fn(|side| self.open_cells(side, policies[side]));
        let mut delta = Delta::default();
        for key @ &(cell, lane) in BTreeSet::from_iter(reach.base.keys().chain(reach.head.keys())) {
            match (reach.base.get(key), reach.head.get(key)) {
                (Some(before), Some(after)) if before.to_string() == after.to_string() => {}
                (Some(before), Some(after)) => {
                    let cells = delta.lifetimes.entry((*before, *after)).or_default();
                    cells.push(cell);
                }
                (None, _) => delta.steps.push((AccessDirection::Gained, cell, lane)),
                (_, None) => delta.steps.push((AccessDirection::Lost, cell, lane)),
            }
        }
        delta
    }

    /// With the lifetimes on each.
    pub(super) fn open_cells(
        &self,
        side: Side,
        policy: Option<&HubPolicy>,
    ) -> BTreeMap<(&'a str, Lane), TtlBounds> {
        let (registry, mut open) = (self.registries[side], BTreeMap::new());
        if let Some(policy) = policy {
            for (at, lane) in policy.open_cells() {
                let cell = &registry.cells[at];
                open.insert((cell.name.as_str(), lane), registry.ttl(policy, cell));
            }
        }
        open
    }

    fn access_change(&self, governed: &Governed, (change, cell, lane): CellChange) -> AccessChange {
        let granting = match change {
            AccessDirection::Gained => governed.policies.head,
            AccessDirection::Lost => governed.policies.base,
        };
        AccessChange {
            change,
            caller: governed.caller.clone(),
            cell: cell.into(),
            policy: granting.map(HubPolicy::name).unwrap_or_default().into(),
            dark: lane == Lane::Dark,
            cause: self.access_cause(governed, cell),
            target: self.target.clone(),
        }
    }

    fn lifetime(
        &self,
        governed: &Governed,
        (before, after): (TtlBounds, TtlBounds),
        cells: &[&str],
    ) -> LifetimeChange {
        let policy = governed.policies.head.map(HubPolicy::name);
        LifetimeChange {
            policy: policy.unwrap_or_default().into(),
            cells: cells.iter().map(ToString::to_string).collect(),
            before: before.to_string(),
            after: after.to_string(),
            is_longer: after.max > before.max && after.can_mint(),
            cause: self.lifetime_cause(governed, cells[0]),
            target: self.target.clone(),
        }
    }
}
