//! All that one hub sees, sorted and indexed.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::eligibility::Permitted;
use super::index::EntryIndex;
use super::spec::{
    CellSpec, PlacementStrategy, PolicySpec, StickinessMode, TrustSpec, WorkloadPlacementSpec,
};
use super::ttl::{TtlBounds, WantedTtl};
use super::{Caller, Hub};
use crate::kube::{LabelIndex, Located, Location, Selector, SelectorFault};
use crate::yaml::path;

pub type Cell = Located<CellSpec>;

#[derive(Clone, Default)]
pub struct Objects {
    pub policies: Vec<Located<PolicySpec>>,
    pub cells: Vec<Cell>,
    pub trusts: Vec<Located<TrustSpec>>,
    pub records: Vec<Located<WorkloadPlacementSpec>>,
}

pub struct Registry {
    pub hub: Hub,
    /// The container whose flags say how the hub is started.
    pub started_at: Option<Location>,
    /// Sorted by name, as are the cells.
    pub policies: Vec<HubPolicy>,
    pub cells: Vec<Cell>,
    pub trusts: BTreeMap<String, Vec<Located<TrustSpec>>>,
    /// The TrustConfigs are kept somewhere else, so that a missing one proves nothing.
    pub lacks_trusts: bool,
    pub records: Vec<Located<WorkloadPlacementSpec>>,
    pub(super) index: EntryIndex,
}

/// A policy's position in the registry, and an entry's position in its `subjects`.
pub type EntryId = (usize, usize);

pub struct HubPolicy {
    pub object: Located<PolicySpec>,
    pub entries: Vec<Caller>,
    pub selector: Result<Selector, Vec<SelectorFault>>,
    pub permitted: Arc<Permitted>,
    pub ttl: WantedTtl,
}

impl HubPolicy {
    pub fn new(object: Located<PolicySpec>) -> Self {
        Self {
            entries: object.spec.subjects.iter().map(Caller::from).collect(),
            selector: object.spec.permitted_cells.compile(),
            permitted: Arc::default(),
            ttl: WantedTtl::of(object.spec.token_ttl.as_ref()),
            object,
        }
    }

    pub fn name(&self) -> &str {
        &self.object.name
    }

    pub fn strategy(&self) -> PlacementStrategy {
        self.object.spec.strategy.unwrap_or_default()
    }

    pub fn is_sticky(&self) -> bool {
        let stickiness = self.object.spec.stickiness.as_ref();
        stickiness.and_then(|stickiness| stickiness.mode) != Some(StickinessMode::None)
    }
}

impl Registry {
    pub fn new(hub: Hub, mut objects: Objects) -> Self {
        objects.policies.sort_by(|a, b| a.name.cmp(&b.name));
        objects.cells.sort_by(|a, b| a.name.cmp(&b.name));
        let mut policies = Vec::from_iter(objects.policies.into_iter().map(HubPolicy::new));
        select_cells(&mut policies, &objects.cells);

        let mut index = EntryIndex::default();
        for (at, policy) in policies.iter().enumerate() {
            for (position, entry) in policy.entries.iter().enumerate() {
                index.add((at, position), entry);
            }
        }
        let mut trusts = BTreeMap::<_, Vec<_>>::new();
        for trust in objects.trusts {
            trusts.entry(trust.name.clone()).or_default().push(trust);
        }
        Self {
            hub,
            started_at: None,
            lacks_trusts: trusts.is_empty(),
            policies,
            cells: objects.cells,
            trusts,
            records: objects.records,
            index,
        }
    }

    pub fn entry(&self, (policy, position): EntryId) -> &Caller {
        &self.policies[policy].entries[position]
    }

    pub fn entry_at(&self, (policy, position): EntryId) -> Location {
        self.policies[policy].object.at(path!["subjects", position])
    }

    pub fn entry_ids(&self) -> impl Iterator<Item = EntryId> {
        self.policies
            .iter()
            .enumerate()
            .flat_map(|(at, policy)| (0..policy.entries.len()).map(move |position| (at, position)))
    }

    /// The position of the cell with this name.
    pub fn find_cell(&self, name: &str) -> Option<usize> {
        self.cells
            .binary_search_by_key(&name, |cell| cell.name.as_str())
            .ok()
    }

    pub fn cell(&self, name: &str) -> Option<&Cell> {
        Some(&self.cells[self.find_cell(name)?])
    }

    pub fn policy(&self, name: &str) -> Option<&HubPolicy> {
        let at = self.policies.binary_search_by_key(&name, HubPolicy::name);
        Some(&self.policies[at.ok()?])
    }

    pub fn ttl(&self, policy: &HubPolicy, cell: &Cell) -> TtlBounds {
        policy.ttl.bounds(cell.tier(), self.hub.max_ttl)
    }
}

/// Each distinct selector is run once.
fn select_cells(policies: &mut [HubPolicy], cells: &[Cell]) {
    let mut index = LabelIndex::default();
    for (at, cell) in cells.iter().enumerate() {
        index.add(at, &cell.labels);
    }
    let mut shared = FxHashMap::default();
    for policy in policies {
        if let Ok(selector) = &policy.selector {
            policy.permitted = shared
                .entry(selector)
                .or_insert_with(|| Arc::new(Permitted::new(index.matching(selector), cells)))
                .clone();
        }
    }
}
