//! Guarantees of spread that weaken or strengthen, and workloads of several Pods that come or go.

mod cause;
mod guarantee;
mod progress;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

pub use guarantee::{Guarantee, Strength};
pub use progress::DisruptionChange;

use super::{Broken, Cause, Change, Impact, Scope, Side, Sides};
use crate::kube::{ClusterNode, Constraint, Direction, PodSet, PodTerm, ZONE};
use crate::spread::{Evictions, SelectorIndex, Topology, WorstCase};
use crate::wording::list;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpreadChange {
    /// `weaker` if anything got worse, else `stronger`.
    pub change: Strength,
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
    pub change: Change,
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
    scope: &'a Scope<'a>,
    censuses: Sides<SelectorIndex<'a>>,
    broken: &'a Broken,
    nodes_differ: bool,
}

/// The folder, the namespace, and the kind and name.
type SetKey<'a> = (Option<&'a String>, Option<&'a String>, String);

pub(super) fn compare(scope: &Scope, broken: &Broken, impact: &mut Impact) {
    if scope.blind.spread || scope.blind.bindy || scope.blind.eck {
        return impact.cannot("spread", "a changed file with Pods does not parse");
    }
    let comparison = Comparison::new(scope, broken);
    let groups = comparison.censuses.each().map(SelectorIndex::groups);
    let evictions = Sides::from_fn(|side| scope.models[side].evictions(&comparison.censuses[side]));
    let group_of = Sides::from_fn(|side| {
        let mut by_key = BTreeMap::new();
        for members in &groups[side] {
            by_key.extend(
                members
                    .iter()
                    .map(|at| (comparison.key(side, *at), members)),
            );
        }
        by_key
    });
    for side in [Side::Head, Side::Base] {
        for members in &groups[side] {
            let mut keys = members.iter().map(|at| comparison.key(side, *at));
            match (side, keys.find_map(|key| group_of[side.other()].get(&key))) {
                (Side::Head, Some(base)) => comparison.kept(
                    Sides {
                        base,
                        head: members,
                    },
                    &evictions,
                    impact,
                ),
                (Side::Base, Some(_)) => {}
                (_, None) => impact.workloads.extend(comparison.lone(side, members)),
            }
        }
    }
}

impl<'a> Comparison<'a> {
    fn new(scope: &'a Scope<'a>, broken: &'a Broken) -> Self {
        let node = |it: &'a ClusterNode| (&it.name, &it.labels, &it.taints);
        let models = scope.models.each();
        Self {
            scope,
            censuses: models.map(|model| SelectorIndex::new(&model.pods)),
            broken,
            nodes_differ: (models.map(|it| Vec::from_iter(it.listed_nodes().iter().map(node))))
                .differ(),
        }
    }

    fn set(&self, side: Side, at: usize) -> &'a PodSet {
        &self.scope.models[side].pods[at]
    }

    fn key(&self, side: Side, at: usize) -> SetKey<'a> {
        let set = self.set(side, at);
        let folder = self.scope.pairing.0[side].get(&set.at.object);
        (folder, set.namespace.as_ref(), set.id())
    }

    /// The group's sets and all those whose Pods they count, in an order that is the same on both sides.
    fn involved(&self, side: Side, members: &[usize]) -> Vec<&'a PodSet> {
        let closure = self.censuses[side].closure(members, None).into_iter();
        let mut sets = Vec::from_iter(closure.map(|at| self.set(side, at)));
        sets.sort_by_key(|set| (set.controller, &set.name));
        sets
    }

    /// What a generated set would be is not known while its source cannot be rendered.
    fn is_unknown(&self, side: Side, sets: &[&PodSet]) -> bool {
        let is_broken = |set: &&PodSet| self.broken[side].contains(&set.at.object);
        sets.iter().any(|set| set.is_generated() && is_broken(set))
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
        Guarantee::of(&topology.worst_case(&self.censuses[side]), members)
    }

    /// The namespace, and each set's kind and name.
    fn names(&self, side: Side, members: &[usize]) -> (String, Vec<String>) {
        let sets = || members.iter().map(|at| self.set(side, *at));
        let namespace = sets().find_map(|set| set.namespace.clone());
        (
            namespace.unwrap_or_default(),
            sets().map(PodSet::id).collect(),
        )
    }

    fn target(&self, side: Side, members: &[usize]) -> Option<String> {
        self.scope
            .target_of(side, self.set(side, members[0]).at.object)
    }

    /// A group that both sides have.
    fn kept(&self, groups: Sides<&Vec<usize>>, evictions: &Sides<Evictions>, impact: &mut Impact) {
        let sets = Sides::from_fn(|side| self.involved(side, groups[side]));
        let is_unchanged = !self.nodes_differ
            && !groups.map(Vec::len).differ()
            && !sets.each().map(Vec::len).differ()
            && sets.base.iter().zip(&sets.head).all(|(a, b)| alike(a, b))
            && !self.domains_differ(groups, &sets.head);
        if Side::BOTH
            .iter()
            .any(|side| self.is_unknown(*side, &sets[*side]))
        {
            return;
        }
        let group = progress::Kept {
            members: groups,
            involved: &sets,
            is_placed_anew: !is_unchanged,
        };
        self.disruptions(&group, evictions, impact);
        let is_of_interest =
            |side: Side| WorstCase::is_of_interest(&self.censuses[side], groups[side]);
        if is_unchanged || !Side::BOTH.into_iter().any(is_of_interest) {
            return;
        }
        let all = [sets.base.as_slice(), &sets.head].concat();
        let (namespace, workloads) = self.names(Side::Head, groups.head);
        for key in topology_keys(&all) {
            let topologies = self.topologies(groups, key);
            let measured =
                Sides::from_fn(|side| self.measure(side, groups[side], &topologies[side]));
            let (before, after) = match measured.both() {
                [Ok(before), Ok(after)] => (before, after),
                [Err(why), _] | [_, Err(why)] => {
                    impact.cannot(
                        format!("the spread of {} over {key}", list(&workloads)),
                        why,
                    );
                    continue;
                }
            };
            if let Some(change) = after.against(before) {
                impact.spread.push(SpreadChange {
                    change,
                    namespace: namespace.clone(),
                    workloads: workloads.clone(),
                    topology_key: key.into(),
                    before,
                    after,
                    assumed_domains: topologies.head.named_domains().map(<[_]>::len),
                    cause: cause::of_change(self.scope, sets.each(), key),
                    target: self.target(Side::Head, groups.head),
                });
            }
        }
    }

    /// A group that only this side has.
    fn lone(&self, side: Side, members: &[usize]) -> Option<WorkloadChange> {
        let pods = members.iter().map(|at| self.set(side, *at).replicas).sum();
        let (first, sets) = (self.set(side, members[0]), self.involved(side, members));
        // Where the other side could not be rendered, a generated set may only seem to be missing from it.
        let may_be_there = self.scope.is_partial[side.other()]
            || (first.is_generated() && !self.broken[side.other()].is_empty());
        if pods < 2
            || !WorstCase::is_of_interest(&self.censuses[side], members)
            || may_be_there
            || self.is_unknown(side, &sets)
        {
            return None;
        }
        let (change, what) = match side {
            Side::Base => (Change::Removed, "it is removed"),
            Side::Head => (Change::Added, "it is new"),
        };
        let manifests = self.scope.models.each().map(|model| model.manifests());
        let name_at = first.at.object.at(crate::yaml::path!["metadata", "name"]);
        let model = &self.scope.models[side];
        let topology = model.topology(&model.sets(members), ZONE);
        let (namespace, workloads) = self.names(side, members);
        Some(WorkloadChange {
            change,
            namespace,
            workloads,
            pods,
            guarantee: self.measure(side, members, &topology).ok(),
            assumed_domains: topology.named_domains().map(<[_]>::len),
            cause: Cause::at(manifests, side, &name_at, what.into()),
            target: self.target(side, members),
        })
    }
}

/// The zone, and every other key that some rule spreads over.
fn topology_keys<'a>(sets: &[&'a PodSet]) -> BTreeSet<&'a str> {
    let mut keys = BTreeSet::from([ZONE]);
    for set in sets {
        keys.extend(set.constraints.iter().map(|it| it.key.as_str()));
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
    a.replicas == b.replicas
        && a.labels == b.labels
        && a.node_rules == b.node_rules
        && a.doubts == b.doubts
        && (a.host_ports.iter().map(|it| it.number)).eq(b.host_ports.iter().map(|it| it.number))
        && (a.terms.iter().map(PodTerm::meaning)).eq(b.terms.iter().map(PodTerm::meaning))
        && (a.constraints.iter().map(Constraint::meaning))
            .eq(b.constraints.iter().map(Constraint::meaning))
}
