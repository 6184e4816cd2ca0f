//! Guarantees of spread that weaken or strengthen, and workloads of several Pods that come or go.

mod at_once;
mod cause;
mod guarantee;
mod progress;
mod unseen_pods;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

pub use at_once::{AtOnce, Share};
pub use guarantee::{Guarantee, StrengthChange};
pub use progress::DisruptionChange;

use super::rest::Rest;
use super::{Broken, Cause, ChangeKind, EffectGate, Impact, SetKey, Side, Sides, TargetPair};
use crate::kube::placement::Bearing;
use crate::kube::{Constraint, Direction, PodSet, PodTerm, ZONE};
use crate::spread::{Evictions, SelectorIndex, Topology, WorstCase};
use crate::wording::list;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpreadChange {
    /// `weaker` if anything got worse, else `stronger`.
    pub change: StrengthChange,
    pub namespace: String,
    pub workloads: Vec<String>,
    pub topology_key: String,
    pub before: Guarantee,
    pub after: Guarantee,
    /// How many domains were assumed, or null if the nodes are known.
    pub assumed_domains: Option<usize>,
    pub cause: Cause,
    pub target: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadChange {
    /// `added` or `removed`.
    pub change: ChangeKind,
    pub namespace: String,
    pub workloads: Vec<String>,
    pub pods: usize,
    /// Over the zones, on the side that has it. Null if that could not be computed exactly.
    pub guarantee: Option<Guarantee>,
    /// How many zones were assumed, or null if the nodes are known.
    pub assumed_domains: Option<usize>,
    pub cause: Cause,
    pub target: Option<String>,
}

/// One scope's Pod sets, on both sides. A group is a list of positions among them.
struct Comparison<'a> {
    scope: &'a TargetPair<'a>,
    selector_indexes: Sides<SelectorIndex<'a>>,
    broken: &'a Broken,
    nodes_differ: bool,
}

pub(super) fn compare(scope: &TargetPair, broken: &Broken, rest: &mut Rest, impact: &mut Impact) {
    if scope.is_partial.head && (scope.blind.spread || scope.blind.bindy || scope.blind.eck) {
        let why = "a changed file with Pods does not parse";
        return impact.cannot_tell(&[EffectGate::Weaker], "spread", why);
    }
    let comparison = Comparison::new(scope, broken);
    let groups = comparison
        .selector_indexes
        .each()
        .map(SelectorIndex::groups);
    let evictions =
        Sides::from_fn(|side| scope.models[side].evictions(&comparison.selector_indexes[side]));
    comparison.budgets_of_unseen_pods(&evictions, impact);
    let group_of = Sides::from_fn(|side| {
        let mut by_key = BTreeMap::new();
        for members in &groups[side] {
            for at in members {
                by_key.insert(comparison.key(side, *at), members);
            }
        }
        by_key
    });
    for side in [Side::Head, Side::Base] {
        for members in &groups[side] {
            let mut keys = members.iter().map(|at| comparison.key(side, *at));
            match (side, keys.find_map(|key| group_of[side.other()].get(&key))) {
                (Side::Head, Some(base)) => {
                    comparison.kept(Sides::new(base, members), &evictions, rest, impact)
                }
                (Side::Base, Some(_)) => {}
                (Side::Base, None) if comparison.scaled_to_zero(members, rest, impact) => {}
                (_, None) => comparison.lone(side, members, rest, impact),
            }
        }
    }
}

impl<'a> Comparison<'a> {
    fn new(scope: &'a TargetPair<'a>, broken: &'a Broken) -> Self {
        let models = scope.models.each();
        let nodes = models.map(|model| {
            let listed = model.listed_nodes().iter();
            Vec::from_iter(
                listed.map(|node| (&node.name, &node.labels, &node.taints, &node.allocatable)),
            )
        });
        Self {
            scope,
            selector_indexes: models.map(|model| SelectorIndex::new(&model.pods)),
            broken,
            nodes_differ: nodes.differ(),
        }
    }

    fn set(&self, side: Side, at: usize) -> &'a PodSet {
        &self.scope.models[side].pods[at]
    }

    fn key(&self, side: Side, at: usize) -> SetKey<'a> {
        self.scope.key_of(side, self.set(side, at))
    }

    /// The group's sets and all those whose Pods they count, in an order that is the same on both sides.
    fn involved(&self, side: Side, members: &[usize]) -> Vec<&'a PodSet> {
        let closure = self.selector_indexes[side]
            .closure(members, None)
            .into_iter();
        let mut sets = Vec::from_iter(closure.map(|at| self.set(side, at)));
        sets.sort_by_key(|set| (set.controller, &set.name));
        sets
    }

    /// What a generated set would be is not known while its source cannot be rendered.
    fn is_unknown(&self, side: Side, sets: &[&PodSet]) -> bool {
        sets.iter()
            .any(|set| set.is_generated() && self.broken[side].contains(&set.at.object))
    }

    /// What `spread` judges each side's group on. A side that knows nothing of its nodes borrows what the other knows,
    /// and if neither does, both get the domains that any of the Pods name.
    fn topologies(&self, groups: Sides<&Vec<usize>>, key: &'a str) -> Sides<Topology<'a>> {
        let models = &self.scope.models;
        Sides::from_fn(|side| {
            let sets = models[side].sets(groups[side]);
            let mut topology = models[side].topology(&sets, key);
            if topology.is_guessed() {
                topology = models[side.other()].topology(&sets, key);
            }
            if topology.is_guessed() {
                let all = Side::BOTH.map(|side| self.involved(side, groups[side]));
                topology = models[side].topology(&all.concat(), key);
            }
            topology
        })
    }

    /// Whether pools or settings give the group other domains than before.
    fn domains_differ(&self, groups: Sides<&Vec<usize>>, sets: &[&'a PodSet]) -> bool {
        topology_keys(sets).into_iter().any(|key| {
            let topologies = self.topologies(groups, key);
            topologies.each().map(Topology::named_domains).differ()
        })
    }

    /// The guarantee, or why it is not exact.
    fn measure(
        &self,
        side: Side,
        members: &[usize],
        topology: &Topology,
    ) -> Result<Guarantee, String> {
        Guarantee::of(&topology.worst_case(&self.selector_indexes[side]), members)
    }

    /// The namespace, and each set's kind and name.
    fn names(&self, side: Side, members: &[usize]) -> (String, Vec<String>) {
        let sets = self.scope.models[side].sets(members);
        let namespace = sets.iter().find_map(|set| set.namespace.clone());
        let workloads = sets.into_iter().map(PodSet::id).collect();
        (namespace.unwrap_or_default(), workloads)
    }

    fn target(&self, side: Side, members: &[usize]) -> Option<String> {
        self.scope
            .target_of(side, self.set(side, members[0]).at.object)
    }

    /// A group that both sides have.
    fn kept(
        &self,
        groups: Sides<&Vec<usize>>,
        evictions: &Sides<Evictions>,
        rest: &mut Rest,
        impact: &mut Impact,
    ) {
        let sets = Sides::from_fn(|side| self.involved(side, groups[side]));
        // The generated objects say that they are not known.
        if self.is_unknown(Side::Base, &sets.base) || self.is_unknown(Side::Head, &sets.head) {
            return;
        }
        let mut pairs = sets.base.iter().zip(&sets.head);
        let is_placed_anew = self.nodes_differ
            || groups.map(Vec::len).differ()
            || sets.each().map(Vec::len).differ()
            || pairs.any(|(base, head)| !self.scope.places_alike(base, head))
            || self.domains_differ(groups, &sets.head);
        let group = progress::CommonGroup {
            members: groups,
            involved: &sets,
            is_placed_anew,
        };
        self.disruptions(&group, evictions, rest, impact);
        let may_fit_anew = sets
            .head
            .iter()
            .any(|set| rest.touches(set) || rest.surrounds(set));
        if is_placed_anew || may_fit_anew {
            for key in self.keys_of_interest(&group) {
                self.compare_guarantees(&group, key, rest, impact);
            }
        }
    }

    /// A lone Pod has nothing to spread, but it may or may not come back when its zone is lost.
    fn keys_of_interest(&self, group: &progress::CommonGroup) -> BTreeSet<&'a str> {
        let mut sides = Side::BOTH.into_iter();
        if sides.any(|side| {
            WorstCase::is_of_interest(&self.selector_indexes[side], group.members[side])
        }) {
            let sets = Side::BOTH.map(|side| self.involved(side, group.members[side]));
            topology_keys(&sets.concat())
        } else if self
            .set(Side::Head, group.members.head[0])
            .is_replaced_on_eviction()
        {
            BTreeSet::from([ZONE])
        } else {
            BTreeSet::new()
        }
    }

    fn compare_guarantees(
        &self,
        group: &progress::CommonGroup,
        key: &'a str,
        rest: &mut Rest,
        impact: &mut Impact,
    ) {
        let groups = group.members;
        let (namespace, workloads) = self.names(Side::Head, groups.head);
        let topologies = self.topologies(groups, key);
        let measured = Sides::from_fn(|side| self.measure(side, groups[side], &topologies[side]));
        let (before, after) = match measured.both() {
            [Ok(before), Ok(after)] => (before, after),
            // What changed is then no input of the search, and is listed by itself.
            [Err(before), Err(after)] if before == after && !group.is_placed_anew => return,
            [Err(why), _] | [_, Err(why)] => {
                return cannot_tell_spread(&workloads, key, why, impact);
            }
        };
        let Some(change) = after.against(before, key) else {
            return;
        };
        let cause = cause::of_change(self.scope, group.involved.each(), key);
        rest.explain_line(&cause);
        for side in Side::BOTH {
            for set in &group.involved[side] {
                rest.explain(side, set.at.object, Some(Bearing::Count));
                rest.explain(side, set.at.object, Some(Bearing::Spread));
            }
        }
        impact.spread.push(SpreadChange {
            change,
            namespace,
            workloads,
            topology_key: key.into(),
            before,
            after,
            assumed_domains: topologies.head.named_domains().map(<[_]>::len),
            cause,
            target: self.target(Side::Head, groups.head),
        });
    }

    /// Reports a group of the base whose workloads all stay, with no Pods. Returns whether it is one.
    fn scaled_to_zero(&self, members: &[usize], rest: &mut Rest, impact: &mut Impact) -> bool {
        let later = &self.scope.models.head.pods;
        let twins: Option<Vec<_>> = members
            .iter()
            .map(|at| {
                later
                    .iter()
                    .filter(|set| set.replicas == 0)
                    .find(|set| self.scope.key_of(Side::Head, set) == self.key(Side::Base, *at))
            })
            .collect();
        let Some(twins) =
            twins.filter(|_| WorstCase::is_of_interest(&self.selector_indexes.base, members))
        else {
            return false;
        };
        let (namespace, workloads) = self.names(Side::Base, members);
        let sets = Vec::from_iter(members.iter().map(|at| self.set(Side::Base, *at)));
        let topology = self.scope.models.base.topology(&sets, ZONE);
        match self.measure(Side::Base, members, &topology) {
            Ok(before) => {
                for set in &twins {
                    rest.explain(Side::Head, set.at.object, Some(Bearing::Count));
                }
                impact.spread.push(SpreadChange {
                    change: StrengthChange::Weaker,
                    namespace,
                    workloads,
                    topology_key: ZONE.into(),
                    before,
                    after: before.without_pods(),
                    assumed_domains: topology.named_domains().map(<[_]>::len),
                    cause: cause::of_change(
                        self.scope,
                        Sides {
                            base: &sets,
                            head: &twins,
                        },
                        ZONE,
                    ),
                    target: self.target(Side::Base, members),
                });
            }
            Err(why) => cannot_tell_spread(&workloads, ZONE, why, impact),
        }
        true
    }

    /// A group that only this side has.
    fn lone(&self, side: Side, members: &[usize], rest: &mut Rest, impact: &mut Impact) {
        let pods = members.iter().map(|at| self.set(side, *at).replicas).sum();
        let (first, sets) = (self.set(side, members[0]), self.involved(side, members));
        // Where the other side could not be rendered, a generated set may only seem to be missing from it.
        let may_be_there = self.scope.is_partial[side.other()]
            || (first.is_generated() && !self.broken[side.other()].is_empty());
        if pods < 2
            || !WorstCase::is_of_interest(&self.selector_indexes[side], members)
            || may_be_there
            || self.is_unknown(side, &sets)
        {
            return;
        }
        for at in members {
            rest.explain(side, self.set(side, *at).at.object, None);
        }

        let model = &self.scope.models[side];
        let topology = model.topology(&model.sets(members), ZONE);
        let (namespace, workloads) = self.names(side, members);
        impact.workloads.push(WorkloadChange {
            change: ChangeKind::only_on(side),
            namespace,
            workloads,
            pods,
            guarantee: self.measure(side, members, &topology).ok(),
            assumed_domains: topology.named_domains().map(<[_]>::len),
            cause: Cause::lone(self.scope.tracers, side, first.at.object, "it"),
            target: self.target(side, members),
        });
    }
}

fn cannot_tell_spread(workloads: &[String], key: &str, why: String, impact: &mut Impact) {
    let what = format!("the spread of {} over {key}", list(workloads));
    impact.cannot_tell(&[EffectGate::Weaker], what, why);
}

/// The zone, and every other key that some rule spreads over.
fn topology_keys<'a>(sets: &[&'a PodSet]) -> BTreeSet<&'a str> {
    let mut keys = BTreeSet::from([ZONE]);
    for set in sets {
        keys.extend(set.constraints.iter().map(|rule| rule.key.as_str()));
        let repelling = set
            .terms
            .iter()
            .filter(|term| term.direction == Direction::Away);
        keys.extend(repelling.map(|term| term.key.as_str()));
    }
    keys.remove("");
    keys
}

/// Whether two sets are the same to the scheduler, wherever they are written.
fn alike(a: &PodSet, b: &PodSet) -> bool {
    a.labels == b.labels && have_same_rules(a, b)
}

pub(super) fn have_same_rules(a: &PodSet, b: &PodSet) -> bool {
    a.replicas == b.replicas
        && a.node_rules == b.node_rules
        && a.doubts == b.doubts
        && (a.host_ports.iter().map(|port| port.number))
            .eq(b.host_ports.iter().map(|port| port.number))
        && (a.terms.iter().map(PodTerm::meaning)).eq(b.terms.iter().map(PodTerm::meaning))
        && (a.constraints.iter().map(Constraint::meaning))
            .eq(b.constraints.iter().map(Constraint::meaning))
}
