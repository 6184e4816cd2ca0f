//! Rollouts and drains that stop ending or start to, or that take more Pods down at once.

use schemars::JsonSchema;
use serde::Serialize;

use super::{AtOnce, Comparison, Share, StrengthChange, cause};
use crate::diff::rest::Rest;
use crate::diff::{Cause, EffectGate, Impact, Side, Sides};
use crate::kube::placement::Bearing;
use crate::kube::{AccessMode, Budget, PodSet, Strategy, ZONE};
use crate::spread::{Evictions, Progress};
use crate::wording::list;
use crate::yaml::path;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DisruptionChange {
    pub change: StrengthChange,
    pub of: Disruption,
    pub namespace: String,
    pub workloads: Vec<String>,
    pub before: Progress,
    pub after: Progress,
    /// How many Pods it may take down together, if that is what changed.
    pub at_once: Option<AtOnce>,
    /// How many zones were assumed, or null if the nodes are known.
    pub assumed_domains: Option<usize>,
    pub cause: Cause,
    pub target: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Disruption {
    Rollout,
    Drain,
}

impl Disruption {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rollout => "rollout",
            Self::Drain => "drain",
        }
    }
}

/// A group that both sides have.
pub(super) struct CommonGroup<'a> {
    pub members: Sides<&'a Vec<usize>>,
    /// Its sets, with all that they count.
    pub involved: &'a Sides<Vec<&'a PodSet>>,
    /// Something that the scheduler reads has changed.
    pub is_placed_anew: bool,
}

impl Comparison<'_> {
    pub(super) fn disruptions(
        &self,
        group: &CommonGroup,
        evictions: &Sides<Evictions>,
        rest: &mut Rest,
        impact: &mut Impact,
    ) {
        let rollouts = Sides::from_fn(|side| {
            let own = group.members[side].iter().map(|at| self.set(side, *at));
            Vec::from_iter(own.map(RolloutFacts::of))
        });
        let limits = Sides::from_fn(|side| {
            let budgets = budgets_of(group, evictions, side);
            Vec::from_iter(budgets.iter().map(|budget| budget.limit))
        });
        let allowances = Sides::from_fn(|side| {
            let members = group.members[side].iter();
            let covers = members.flat_map(|at| evictions[side].budgets_of(*at));
            Vec::from_iter(covers.map(|cover| evictions[side].allowance(cover).evictions()))
        });
        for (of, has_changed, may_follow) in [
            (Disruption::Rollout, rollouts.differ(), false),
            (Disruption::Drain, limits.differ(), allowances.differ()),
        ] {
            if !(has_changed || may_follow || group.is_placed_anew) {
                continue;
            }
            match self.compare_disruption(of, has_changed, group, evictions) {
                Ok(Some(change)) => {
                    explain(&change, group, evictions, rest);
                    impact.disruptions.push(change);
                }
                Ok(None) => {}
                Err(why) => {
                    let workloads = list(self.names(Side::Head, group.members.head).1);
                    let what = format!("what a {} of {workloads} does", of.name());
                    impact.cannot_tell(&[EffectGate::Weaker], what, why);
                }
            }
        }
    }

    /// `has_changed` is whether the strategy or a budget itself did.
    fn compare_disruption(
        &self,
        of: Disruption,
        has_changed: bool,
        group: &CommonGroup,
        evictions: &Sides<Evictions>,
    ) -> Result<Option<DisruptionChange>, &'static str> {
        const UNKNOWN: &str =
            "it rests on a placeholder, or on Pods or rules that the search cannot follow";
        let mut sets = group.involved.base.iter().chain(&group.involved.head);
        if sets.any(|set| !set.has_known_labels() || !set.has_known_count()) {
            // Any other change to such a set is told with its spread.
            return if has_changed { Err(UNKNOWN) } else { Ok(None) };
        }
        let topologies = self.topologies(group.members, ZONE);
        let progress = Sides::from_fn(|side| {
            let worst_case = topologies[side].worst_case(&self.selector_indexes[side]);
            match of {
                Disruption::Rollout => worst_case.rollout_of_group(group.members[side]),
                Disruption::Drain => worst_case.drain(group.members[side], &evictions[side]),
            }
        });
        let [Some(before), Some(after)] = progress.both() else {
            return Ok(None);
        };
        let is_unknown = before == Progress::Unknown || after == Progress::Unknown;
        let at_once = match of {
            _ if !has_changed => None,
            Disruption::Rollout => self.rollout_at_once(group, before),
            Disruption::Drain => self.drain_at_once(group, evictions),
        };
        let (change, at_once) = match at_once {
            Some((StrengthChange::Weaker, at_once)) => (StrengthChange::Weaker, Some(at_once)),
            _ if is_unknown && (has_changed || before != after) => return Err(UNKNOWN),
            _ if after > before => (StrengthChange::Weaker, None),
            _ if after < before => (StrengthChange::Stronger, None),
            Some((change, at_once)) => (change, Some(at_once)),
            None => return Ok(None),
        };
        let own_cause = match of {
            Disruption::Rollout => self.cause_in_workload(group),
            Disruption::Drain => self.cause_in_budgets(group, evictions),
        };
        let (namespace, workloads) = self.names(Side::Head, group.members.head);
        Ok(Some(DisruptionChange {
            change,
            of,
            namespace,
            workloads,
            before,
            after,
            at_once,
            assumed_domains: topologies.head.named_domains().map(<[_]>::len),
            cause: own_cause
                .unwrap_or_else(|| cause::of_change(self.scope, group.involved.each(), ZONE)),
            target: self.target(Side::Head, group.members.head),
        }))
    }

    /// For the set of the group that fares worst.
    fn rollout_at_once(
        &self,
        group: &CommonGroup,
        before: Progress,
    ) -> Option<(StrengthChange, AtOnce)> {
        let mut changes = Vec::new();
        for &head in group.members.head {
            let mut earlier = group.members.base.iter().copied();
            let base = earlier.find(|at| self.key(Side::Base, *at) == self.key(Side::Head, head));
            let before_share = base.and_then(|base| Share::of_rollout(self.set(Side::Base, base)));
            let after_share = Share::of_rollout(self.set(Side::Head, head));
            // A lone Pod that cannot run twice has no other way.
            if let Some(at_once) = Sides::new(before_share, after_share)
                .transpose()
                .map(AtOnce::new)
                && (before == Progress::Ends || at_once.after.pods > 1)
                && let Some(change) = at_once.for_rollout()
            {
                changes.push((change, at_once));
            }
        }
        changes.into_iter().min()
    }

    fn drain_at_once(
        &self,
        group: &CommonGroup,
        evictions: &Sides<Evictions>,
    ) -> Option<(StrengthChange, AtOnce)> {
        let shares = Sides::from_fn(|side| Share::of_drain(group.members[side], &evictions[side]));
        let at_once = AtOnce::new(shares.transpose()?);
        Some((at_once.for_drain()?, at_once))
    }

    fn cause_in_workload(&self, group: &CommonGroup) -> Option<Cause> {
        let mut pairs = group.involved.base.iter().zip(&group.involved.head);
        let (base, head) =
            pairs.find(|(base, head)| RolloutFacts::of(base) != RolloutFacts::of(head))?;
        let (sets, tracers) = (Sides::new(*base, *head), self.scope.tracers);
        let read = sets.map(RolloutFacts::of);
        if read.base.strategy != read.head.strategy {
            let (ids, at) = (sets.map(|set| set.at.object), &head.rollout.as_ref()?.at);
            return Cause::differing(tracers, ids, &at.path, "its strategy changed".into());
        }
        let is_of_ports = read.base.ports != read.head.ports;
        [Side::Head, Side::Base].into_iter().find_map(|side| {
            let (at, what) = match is_of_ports {
                true => (&sets[side].host_ports.first()?.at, "its host ports changed"),
                false => (&sets[side].claims.first()?.at, "its claims changed"),
            };
            Some(Cause::at(self.scope.tracers, side, at, what.into()))
        })
    }

    fn cause_in_budgets(&self, group: &CommonGroup, evictions: &Sides<Evictions>) -> Option<Cause> {
        let budgets = Sides::from_fn(|side| budgets_of(group, evictions, side));
        let tracers = self.scope.tracers;
        for (side, when) in [(Side::Head, "now"), (Side::Base, "no longer")] {
            for budget in &budgets[side] {
                let mut others = budgets[side.other()].iter();
                let Some(twin) = others.find(|other| other.name == budget.name) else {
                    let what = format!("{} {when} selects it", budget.describe());
                    return Some(Cause::at(tracers, side, &budget.at.then("selector"), what));
                };
                let has_changed = twin.limit != budget.limit || twin.selector != budget.selector;
                if side == Side::Head && has_changed {
                    let ids = Sides::new(twin.at.object, budget.at.object);
                    let what = format!("{} changed", budget.describe());
                    return Cause::differing(tracers, ids, &path!["spec"], what);
                }
            }
        }
        None
    }
}

fn budgets_of<'a>(
    group: &CommonGroup,
    evictions: &Sides<Evictions<'a>>,
    side: Side,
) -> Vec<&'a Budget> {
    let members = group.members[side].iter();
    let covers = members.flat_map(|at| evictions[side].budgets_of(*at));
    covers.map(|cover| cover.budget).collect()
}

fn explain(
    change: &DisruptionChange,
    group: &CommonGroup,
    evictions: &Sides<Evictions>,
    rest: &mut Rest,
) {
    rest.explain_line(&change.cause);
    for side in Side::BOTH {
        match change.of {
            Disruption::Rollout => {
                for set in &group.involved[side] {
                    rest.explain(side, set.at.object, Some(Bearing::Rollout));
                }
            }
            Disruption::Drain => {
                for budget in budgets_of(group, evictions, side) {
                    let bearing = budget.made_for.as_ref().map(|_| Bearing::Eviction);
                    rest.explain(side, budget.at.object, bearing);
                }
            }
        }
    }
}

/// What decides a rollout, beyond the rules that place a set.
#[derive(PartialEq)]
struct RolloutFacts {
    strategy: Option<Strategy>,
    ports: Vec<i64>,
    volumes: Vec<(AccessMode, bool)>,
}

impl RolloutFacts {
    fn of(set: &PodSet) -> Self {
        let volumes = set.claims.iter().filter_map(|claim| claim.volume.as_ref());
        Self {
            strategy: set.rollout.as_ref().map(|rollout| rollout.strategy),
            ports: set.host_ports.iter().map(|port| port.number).collect(),
            volumes: volumes
                .map(|volume| (volume.access, volume.is_attached))
                .collect(),
        }
    }
}
