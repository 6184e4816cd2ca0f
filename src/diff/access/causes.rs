//! The changed line behind a change in access.

use super::{Governed, HubChange};
use crate::diff::{Cause, Side, Sides};
use crate::systems::cellcast::{Cell, HubPolicy};
use crate::yaml::{Path, path};

impl Governed<'_> {
    /// The two versions of the governing policy, if one policy governs on both sides.
    fn same_policy(&self) -> Option<Sides<&HubPolicy>> {
        let policies = self.policies.transpose()?;
        (!policies.map(HubPolicy::name).differ()).then_some(policies)
    }
}

impl HubChange<'_> {
    pub(super) fn access_cause(&self, governed: &Governed, cell: &str) -> Cause {
        match governed.same_policy() {
            Some(policies) => self.cell_cause(policies, cell),
            None => self.takeover_cause(governed),
        }
    }

    pub(super) fn selector_cause(&self, governed: &Governed) -> Cause {
        let in_policy = governed.same_policy().and_then(|policies| {
            self.in_policy(policies, "permittedCells")
                .or_else(|| self.in_policy(policies, "allowDarkTargeting"))
        });
        in_policy.unwrap_or_else(|| self.takeover_cause(governed))
    }

    pub(super) fn lifetime_cause(&self, governed: &Governed, cell: &str) -> Cause {
        let Some(policies) = governed.same_policy() else {
            return self.takeover_cause(governed);
        };
        let cells = self.registries.map(|hub| hub.cell(cell)).transpose();
        self.in_policy(policies, "tokenTTL")
            .or_else(|| self.in_cell_at(cells?, path!["metadata", "labels", "env"]))
            .unwrap_or_else(|| self.hub_cause("the hub's ceiling changed"))
    }

    /// Why another policy, or none, governs this caller now.
    pub(super) fn takeover_cause(&self, governed: &Governed) -> Cause {
        let identities = self
            .registries
            .map(|registry| registry.hub.authenticate(&governed.caller));
        if identities.differ() {
            return self.hub_cause("the hub's issuers changed");
        }
        let (side, id, verb) = match governed.entries.both() {
            [_, Some(new)] if !self.has_twin(Side::Head, new) => (Side::Head, new, "now governs"),
            [Some(old), _] => (Side::Base, old, "no longer governs"),
            _ => return self.hub_cause("the hub's settings changed"),
        };
        let registry = self.registries[side];
        let what = format!("this entry of {} {verb}", registry.policies[id.0].name());
        Cause::at(self.tracers, side, &registry.entry_at(id), what)
    }

    /// At the changed flag, if a container starts the hub on both sides.
    pub(super) fn hub_cause(&self, what: &str) -> Cause {
        let containers = self.registries.map(|hub| hub.started_at.as_ref());
        let in_flags = containers.transpose().and_then(|containers| {
            let ids = containers.map(|container| container.object);
            let lists = ["args", "command"].map(|list| containers.head.path.then(list));
            lists
                .iter()
                .find_map(|list| Cause::differing(self.tracers, ids, list, what.into()))
        });
        in_flags.unwrap_or_else(|| Cause::nowhere(what))
    }

    /// Why one policy's two versions differ on a cell.
    pub(super) fn cell_cause(&self, policies: Sides<&HubPolicy>, name: &str) -> Cause {
        let subject = format!("the cell {name}");
        let cells = match self.registries.map(|registry| registry.cell(name)).both() {
            [Some(base), Some(head)] => Sides { base, head },
            [None, Some(new)] => return Cause::lone(self.tracers, Side::Head, new.id, &subject),
            [Some(old), None] => return Cause::lone(self.tracers, Side::Base, old.id, &subject),
            [None, None] => return Cause::nowhere("the cell does not exist"),
        };
        self.permission_cause(policies, cells)
            .or_else(|| self.state_cause(cells))
            .or_else(|| self.in_policy(policies, "allowDarkTargeting"))
            .or_else(|| self.in_policy(policies, "stickiness"))
            .or_else(|| self.in_cell_at(cells, path!["spec", "reporter"]))
            .unwrap_or_else(|| self.hub_cause("the hub's settings changed"))
    }

    /// A label of the cell on which some term turns, or else the selector.
    fn permission_cause(&self, policies: Sides<&HubPolicy>, cells: Sides<&Cell>) -> Option<Cause> {
        let selectors = policies.map(|policy| policy.selector.as_ref().ok());
        let permits = Sides::from_fn(|side| {
            selectors[side].is_some_and(|selector| selector.matches(&cells[side].labels))
        });
        if !permits.differ() {
            return None;
        }
        let mut terms = selectors
            .both()
            .into_iter()
            .flatten()
            .flat_map(|selector| selector.terms());
        match terms.find(|term| cells.map(|cell| term.holds(&cell.labels)).differ()) {
            Some(term) => self.in_cell_at(cells, path!["metadata", "labels", term.key.as_str()]),
            None => self.in_policy(policies, "permittedCells"),
        }
    }

    fn state_cause(&self, cells: Sides<&Cell>) -> Option<Cause> {
        if !cells.map(Cell::state).differ() {
            return None;
        }
        self.in_cell_at(cells, path!["spec", "state"])
    }

    fn in_cell_at(&self, cells: Sides<&Cell>, path: Path) -> Option<Cause> {
        let what = format!("`{}` of the cell {} changed", path.field(), cells.head.name);
        Cause::differing(self.tracers, cells.map(|cell| cell.id), &path, what)
    }

    pub(super) fn in_policy(&self, policies: Sides<&HubPolicy>, field: &str) -> Option<Cause> {
        let what = format!("`{field}` of {} changed", policies.head.name());
        let ids = policies.map(|policy| policy.object.id);
        Cause::differing(self.tracers, ids, &path!["spec", field], what)
    }
}
