//! Cells that a caller may gain later with no change to any policy: those that are not LIVE yet, or not registered yet.

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Governed, HubChange};
use crate::diff::{Cause, Impact, Side, Sides};
use crate::kube::{LabelTest, Selector};
use crate::systems::cellcast::{Caller, HubPolicy};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Opening")]
pub struct CellOpening {
    pub caller: Caller,
    pub policy: String,
    /// Cells that it is now permitted, but that take none of its placements today.
    pub cells: Vec<String>,
    /// If there is none, the selector that now permits it cells which the input does not have.
    pub selector: Option<String>,
    pub cause: Cause,
    pub target: Option<String>,
}

impl HubChange<'_> {
    pub(super) fn openings(&self, callers: &[Governed], impact: &mut Impact) {
        let (mut shown, mut closed) = (FxHashSet::default(), FxHashSet::default());
        for governed in callers {
            let names = governed.policies.map(|policy| policy.map(HubPolicy::name));
            if closed.contains(&names) || (!governed.is_named && shown.contains(&names)) {
                continue;
            }
            match self.opening(governed) {
                Some(opening) => {
                    shown.insert(names);
                    impact.openings.push(opening);
                }
                None => drop(closed.insert(names)),
            }
        }
    }

    fn opening(&self, governed: &Governed) -> Option<CellOpening> {
        let (before, after) = (governed.policies.base, governed.policies.head?);
        let cells = self.waiting_cells(before, after);
        let (selector, cause) = match cells.first() {
            Some(cell) => (None, self.access_cause(governed, cell)),
            None if self.gains_today(governed.policies) || !is_wider(before, after) => return None,
            None => {
                let selector = after.selector.as_ref().ok()?.to_string();
                (Some(selector), self.selector_cause(governed))
            }
        };
        Some(CellOpening {
            caller: governed.caller.clone(),
            policy: after.name().into(),
            cells,
            selector,
            cause,
            target: self.target.clone(),
        })
    }

    /// Those that only the later policy permits, and that are in no state to take its placements.
    fn waiting_cells(&self, before: Option<&HubPolicy>, after: &HubPolicy) -> Vec<String> {
        let open = FxHashSet::from_iter(after.open_cells().map(|(at, _)| at));
        let mut waiting = Vec::new();
        for at in after.permitted.cells.iter().filter(|at| !open.contains(at)) {
            let name = &self.registries.head.cells[*at].name;
            let earlier = before.zip(self.registries.base.find_cell(name));
            if !earlier.is_some_and(|(policy, at)| policy.permitted.cells.contains(&at)) {
                waiting.push(name.clone());
            }
        }
        waiting
    }

    fn gains_today(&self, policies: Sides<Option<&HubPolicy>>) -> bool {
        let before = self.open_cells(Side::Base, policies.base);
        let after = self.open_cells(Side::Head, policies.head);
        after.keys().any(|cell| !before.contains_key(cell))
    }
}

/// Whether some cell, if it were registered, would be open under the later policy alone.
fn is_wider(before: Option<&HubPolicy>, after: &HubPolicy) -> bool {
    let Ok(selector) = &after.selector else {
        return false;
    };
    let is_within = before.is_some_and(|before| {
        let earlier = before.selector.as_ref();
        after.lanes().len() <= before.lanes().len()
            && earlier.is_ok_and(|earlier| selects_within(selector, earlier))
    });
    !is_within && selector.contradiction().is_none()
}

/// Whether `outer` matches all labels that `inner` does.
fn selects_within(inner: &Selector, outer: &Selector) -> bool {
    /// No label can have this value, so it stands for each that neither selector names.
    const UNNAMED: &str = "*";
    outer.terms().iter().all(|term| {
        let own = Vec::from_iter(inner.terms().iter().filter(|own| own.key == term.key));
        let terms = own.iter().copied().chain([term]);
        let named = terms.flat_map(|term| named_values(&term.test));
        let mut values = named.map(Some).chain([Some(UNNAMED), None]);
        values.all(|value| term.test.holds(value) || !own.iter().all(|own| own.test.holds(value)))
    })
}

fn named_values(test: &LabelTest) -> Vec<&str> {
    match test {
        LabelTest::NotIn(values) => values.iter().map(String::as_str).collect(),
        test => test.values().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_is_within_another_however_each_is_spelt() {
        for (inner, outer, is_within) in [
            ("env=dev", "env in (dev)", true),
            ("env=dev,tier=a", "env in (dev,qa)", true),
            ("env in (dev,qa),env!=qa", "env=dev", true),
            ("env=dev", "env,env!=prod", true),
            ("!env", "env!=prod", true),
            ("env in (dev,qa)", "env=dev", false),
            ("env=dev", "env=dev,tier=a", false),
            ("env!=prod", "env", false),
            ("env,env!=prod", "env!=qa", false),
            ("env", "env in (dev,prod)", false),
        ] {
            let within = selects_within(&inner.parse().unwrap(), &outer.parse().unwrap());
            assert_eq!(within, is_within, "{inner} within {outer}");
        }
    }
}
