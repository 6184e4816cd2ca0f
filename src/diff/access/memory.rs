//! How the hub chooses among a caller's cells, and which remembered workloads will move.
//!
//! The hub remembers a workload's cell under the name of the policy that governed. Its records are seldom in git.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Governed, HubChange};
use crate::diff::{Cause, Impact, Side, Sides};
use crate::kube::Located;
use crate::systems::cellcast::spec::WorkloadPlacementSpec;
use crate::systems::cellcast::{HubPolicy, Lane, record_name};
use crate::yaml::path;

#[derive(Serialize, JsonSchema)]
pub struct ChoiceChange {
    /// The policy that governed before the change. Null for a setting of the hub.
    pub policy: Option<String>,
    pub what: String,
    /// Workloads lose their place, so that their next deployment may go to another cell.
    pub afresh: bool,
    pub cause: Cause,
    pub target: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Move {
    pub workload: String,
    pub policy: String,
    pub from: String,
    /// Null if it is placed afresh.
    pub to: Option<String>,
    pub cause: Cause,
    pub target: Option<String>,
}

impl<'a> HubChange<'a> {
    pub(super) fn choices(&self, callers: &[Governed], impact: &mut Impact) {
        let mut seen = BTreeSet::new();
        for governed in callers {
            let Some(policies) = governed.policies.transpose() else {
                continue;
            };
            if !seen.insert(policies.map(HubPolicy::name).both()) {
                continue;
            }
            if policies.map(HubPolicy::name).differ() {
                impact.choices.extend(self.takeover(governed, policies));
            } else {
                impact.choices.extend(self.stickiness(policies));
                impact.choices.extend(self.strategy(policies));
            }
        }
        let expiry = self.registries.map(|registry| registry.hub.expiry);
        if expiry.head < expiry.base {
            impact.choices.push(ChoiceChange {
                policy: None,
                what: format!(
                    "workloads are placed afresh after {} without a deployment, not {}",
                    expiry.head, expiry.base
                ),
                afresh: true,
                cause: self.hub_cause("the hub's settings changed"),
                target: self.target.clone(),
            });
        }
    }

    fn choice(&self, policy: &HubPolicy, what: String, afresh: bool, cause: Cause) -> ChoiceChange {
        ChoiceChange {
            policy: Some(policy.name().into()),
            what,
            afresh,
            cause,
            target: self.target.clone(),
        }
    }

    /// Where the two policies share no cell, the change in access says it all.
    fn takeover(&self, governed: &Governed, policies: Sides<&HubPolicy>) -> Option<ChoiceChange> {
        let open = Sides::from_fn(|side| self.open_cells(side, Some(policies[side])));
        let mut live = open.base.keys().filter(|(_, lane)| *lane == Lane::Live);
        if !policies.base.is_sticky() || !live.any(|cell| open.head.contains_key(cell)) {
            return None;
        }
        let Sides { base, head } = policies.map(HubPolicy::name);
        let is_rename = self.registries.head.policy(base).is_none()
            && self.registries.base.policy(head).is_none();
        if is_rename {
            let ids = policies.map(|policy| policy.object.id);
            let renamed =
                format!("{base} is renamed to {head}, and the hub remembers by the policy's name");
            let cause = Cause::differing(self.tracers, ids, &path!["metadata", "name"], renamed)?;
            let what = format!("every workload under policy {base} is placed afresh");
            return Some(self.choice(policies.base, what, true, cause));
        }
        let what = format!("workloads that pass from policy {base} to {head} are placed afresh");
        Some(self.choice(policies.base, what, true, self.takeover_cause(governed)))
    }

    fn stickiness(&self, policies: Sides<&HubPolicy>) -> Option<ChoiceChange> {
        let name = policies.head.name();
        let what = match policies.map(HubPolicy::is_sticky).both() {
            [true, false] => {
                format!("every workload under policy {name} is placed afresh each time")
            }
            [false, true] => {
                format!("workloads under policy {name} stay in their cell from now on")
            }
            _ => return None,
        };
        let cause = self.in_policy(policies, "stickiness")?;
        Some(self.choice(policies.base, what, policies.base.is_sticky(), cause))
    }

    fn strategy(&self, policies: Sides<&HubPolicy>) -> Option<ChoiceChange> {
        let Sides { base, head } = policies.map(HubPolicy::strategy);
        if base == head {
            return None;
        }
        let what = format!(
            "policy {} ranks cells by {head}, not {base}",
            policies.head.name()
        );
        let cause = self.in_policy(policies, "strategy")?;
        Some(self.choice(policies.base, what, false, cause))
    }

    /// Expiry is not considered, so that the answer does not depend on the day.
    pub(super) fn moves(&self, callers: &[Governed], impact: &mut Impact) {
        let governing = Sides::from_fn(|side| {
            let policies = callers
                .iter()
                .filter_map(|governed| governed.policies[side]);
            BTreeMap::from_iter(policies.map(|policy| (policy.name(), policy)))
        });
        let later = self.registries.head.records.iter();
        let later = BTreeMap::from_iter(later.map(|record| (&record.name, record)));
        for old in &self.registries.base.records {
            let (record, new) = (&old.spec, later.get(&old.name).copied());
            let policies = (governing.each()).map(|all| all.get(record.policy.as_str()).copied());
            let is_found = old.name == record_name(&record.policy, &record.workload);
            if !is_found || !self.keeps(Side::Base, policies.base, &record.cell) {
                continue;
            }
            let next = new.map(|new| &new.spec.cell);
            let to = next.filter(|cell| self.keeps(Side::Head, policies.head, cell));
            if to != Some(&record.cell) {
                impact.moves.push(Move {
                    workload: record.workload.clone(),
                    policy: record.policy.clone(),
                    from: record.cell.clone(),
                    to: to.cloned(),
                    cause: self.move_cause(old, new, policies.transpose()),
                    target: self.target.clone(),
                });
            }
        }
    }

    /// Whether a workload that is remembered in this cell goes back there.
    fn keeps(&self, side: Side, policy: Option<&HubPolicy>, cell: &str) -> bool {
        let registry = self.registries[side];
        let Some((policy, at)) = policy.zip(registry.find_cell(cell)) else {
            return false;
        };
        policy.is_sticky() && registry.rejection(policy, at, Lane::Live).is_none()
    }

    fn move_cause(
        &self,
        old: &Located<WorkloadPlacementSpec>,
        new: Option<&Located<WorkloadPlacementSpec>>,
        policies: Option<Sides<&HubPolicy>>,
    ) -> Cause {
        match (new, policies) {
            (None, _) => {
                let what = "its record is removed".into();
                Cause::at(self.tracers, Side::Base, &old.name_at(), what)
            }
            (Some(new), _) if new.spec.cell != old.spec.cell => {
                let what = "its record is edited".into();
                Cause::at(self.tracers, Side::Head, &new.at(path!["cell"]), what)
            }
            (_, Some(policies)) => self.cell_cause(policies, &old.spec.cell),
            (_, None) => Cause::nowhere(&format!(
                "{} no longer governs any caller, and the memory is kept by policy",
                old.spec.policy
            )),
        }
    }
}
