//! Rollouts and drains that stop ending, or start to.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Comparison, Strength, cause};
use crate::diff::{Cause, Impact, Side, Sides};
use crate::kube::{Access, Budget, PodSet, Strategy, ZONE};
use crate::spread::{Evictions, Progress};
use crate::wording::list;
use crate::yaml::path;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DisruptionChange {
    pub change: Strength,
    pub of: Disruption,
    pub namespace: String,
    pub workloads: Vec<String>,
    pub before: Progress,
    pub after: Progress,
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
pub(super) struct Kept<'a> {
    pub members: Sides<&'a Vec<usize>>,
    /// Its sets, with all that they count.
    pub involved: &'a Sides<Vec<&'a PodSet>>,
    /// Something that the scheduler reads has changed.
    pub is_placed_anew: bool,
}

impl Comparison<'_> {
    pub(super) fn disruptions(
        &self,
        group: &Kept,
        evictions: &Sides<Evictions>,
        impact: &mut Impact,
    ) {
        let sets = || group.involved.base.iter().chain(&group.involved.head);
        // Why such a set was not judged is said with its spread, or with its file.
        if sets().any(|set| !set.has_known_labels() || !set.has_known_count()) {
            return;
        }
        let rollouts = Sides::from_fn(|side| {
            let own = group.members[side].iter().map(|at| self.set(side, *at));
            Vec::from_iter(own.map(RolloutFacts::of))
        });
        if group.is_placed_anew || rollouts.differ() {
            self.compare_progress(Disruption::Rollout, group, evictions, impact);
        }
        let budgets = Sides::from_fn(|side| {
            let covers = group.members[side]
                .iter()
                .flat_map(|at| evictions[side].budgets_of(*at));
            Vec::from_iter(
                covers.map(|it| (it.budget.limit, evictions[side].allowance(it).evictions())),
            )
        });
        if group.is_placed_anew || budgets.differ() {
            self.compare_progress(Disruption::Drain, group, evictions, impact);
        }
    }

    fn compare_progress(
        &self,
        of: Disruption,
        group: &Kept,
        evictions: &Sides<Evictions>,
        impact: &mut Impact,
    ) {
        let topologies = self.topologies(group.members, ZONE);
        let progress = Sides::from_fn(|side| {
            let worst_case = topologies[side].worst_case(&self.censuses[side]);
            match of {
                Disruption::Rollout => worst_case.rollout_of_group(group.members[side]),
                Disruption::Drain => worst_case.drain(group.members[side], &evictions[side]),
            }
        });
        let [Some(before), Some(after)] = progress.both() else {
            return;
        };
        if before == after {
            return;
        }
        let (namespace, workloads) = self.names(Side::Head, group.members.head);
        if before == Progress::Unknown || after == Progress::Unknown {
            let what = format!("whether a {} of {} ends", of.name(), list(&workloads));
            return impact.cannot(what, "on one side it rests on a placeholder, or on Pods or rules that the search cannot follow");
        }
        let own_cause = match of {
            Disruption::Rollout => self.cause_in_workload(group),
            Disruption::Drain => self.cause_in_budgets(group, evictions),
        };
        impact.disruptions.push(DisruptionChange {
            change: if after > before {
                Strength::Weaker
            } else {
                Strength::Stronger
            },
            of,
            namespace,
            workloads,
            before,
            after,
            assumed_domains: topologies.head.named_domains().map(<[_]>::len),
            cause: own_cause
                .unwrap_or_else(|| cause::of_change(self.scope, group.involved.each(), ZONE)),
            target: self.target(Side::Head, group.members.head),
        });
    }

    fn cause_in_workload(&self, group: &Kept) -> Option<Cause> {
        let manifests = self.scope.models.each().map(|model| model.manifests());
        let mut pairs = group.involved.base.iter().zip(&group.involved.head);
        let (base, head) =
            pairs.find(|(base, head)| RolloutFacts::of(base) != RolloutFacts::of(head))?;
        let sets = Sides {
            base: *base,
            head: *head,
        };
        let read = sets.map(RolloutFacts::of);
        if read.base.strategy != read.head.strategy {
            let (ids, at) = (sets.map(|set| set.at.object), &head.rollout.as_ref()?.at);
            return Cause::differing(manifests, ids, &at.path, "its strategy changed".into());
        }
        let is_of_ports = read.base.ports != read.head.ports;
        [Side::Head, Side::Base].into_iter().find_map(|side| {
            let (at, what) = match is_of_ports {
                true => (&sets[side].host_ports.first()?.at, "its host ports changed"),
                false => (&sets[side].claims.first()?.at, "its claims changed"),
            };
            Some(Cause::at(manifests, side, at, what.into()))
        })
    }

    fn cause_in_budgets(&self, group: &Kept, evictions: &Sides<Evictions>) -> Option<Cause> {
        let manifests = self.scope.models.each().map(|model| model.manifests());
        let budgets: Sides<Vec<&Budget>> = Sides::from_fn(|side| {
            let covers = group.members[side]
                .iter()
                .flat_map(|at| evictions[side].budgets_of(*at));
            covers.map(|cover| cover.budget).collect()
        });
        for (side, verb) in [
            (Side::Head, "now selects"),
            (Side::Base, "no longer selects"),
        ] {
            for budget in &budgets[side] {
                let name = budget.describe();
                let Some(twin) = budgets[side.other()]
                    .iter()
                    .find(|it| it.name == budget.name)
                else {
                    let at = budget.at.then("selector");
                    return Some(Cause::at(manifests, side, &at, format!("{name} {verb} it")));
                };
                if side == Side::Head
                    && (twin.limit != budget.limit || twin.selector != budget.selector)
                {
                    let ids = Sides {
                        base: twin,
                        head: budget,
                    }
                    .map(|it| it.at.object);
                    return Cause::differing(
                        manifests,
                        ids,
                        &path!["spec"],
                        format!("{name} changed"),
                    );
                }
            }
        }
        None
    }
}

/// What decides a rollout, beyond the rules that place a set.
#[derive(PartialEq)]
struct RolloutFacts {
    strategy: Option<Strategy>,
    ports: Vec<i64>,
    volumes: Vec<(Access, bool)>,
}

impl RolloutFacts {
    fn of(set: &PodSet) -> Self {
        let volumes = set.claims.iter().filter_map(|claim| claim.volume.as_ref());
        Self {
            strategy: set.rollout.as_ref().map(|rollout| rollout.strategy),
            ports: set.host_ports.iter().map(|port| port.number).collect(),
            volumes: volumes.map(|it| (it.access, it.is_attached)).collect(),
        }
    }
}
