//! What the controllers and the scheduler can do next, once some nodes are lost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::filters::Filters;
use super::occupancy::{Moment, Occupancy, PodState, RuleGate};
use super::snapshot::{Replacement, Snapshot};
use crate::kube::{ClusterNode, ZONE};

/// A snapshot with some nodes lost.
pub struct Loss<'a> {
    pub snapshot: &'a Snapshot,
    pub filters: &'a Filters,
    pub lost: Vec<bool>,
    /// By node: the node controller has stopped evicting in its zone.
    pub is_paused: Vec<bool>,
}

/// It stops in a small zone that has lost most of its nodes, but not all.
fn paused(nodes: &[ClusterNode], lost: &[bool]) -> Vec<bool> {
    let mut zones = BTreeMap::<Option<&String>, (usize, usize)>::new();
    for (node, is_lost) in nodes.iter().zip(lost) {
        let (all, down) = zones.entry(node.labels.get(ZONE)).or_default();
        *all += 1;
        *down += usize::from(*is_lost);
    }
    let each = nodes.iter().map(|node| zones[&node.labels.get(ZONE)]);
    each.map(|(all, down)| all <= 50 && (3..all).contains(&down) && down * 100 >= all * 55)
        .collect()
}

#[derive(Clone)]
pub enum Event {
    /// This Pod of a lost node starts to terminate.
    Evict(usize),
    /// The quotas admit a Pod of this set.
    Make(usize),
    Place {
        set: usize,
        node: usize,
        victims: Vec<usize>,
    },
}

impl<'a> Loss<'a> {
    pub fn new(snapshot: &'a Snapshot, is_lost: impl Fn(usize) -> bool) -> Self {
        let start = snapshot.start();
        let nodes = start.down.iter().enumerate();
        let lost: Vec<bool> = nodes.map(|(node, down)| *down || is_lost(node)).collect();
        Self {
            snapshot,
            filters: &start.filters,
            is_paused: paused(&snapshot.nodes, &lost),
            lost,
        }
    }

    pub fn at<'m>(&'m self, occupancy: &'m Occupancy) -> Moment<'m> {
        Moment {
            filters: self.filters,
            occupancy,
            lost: &self.lost,
        }
    }

    pub fn before(&self) -> Moment<'_> {
        self.at(&self.snapshot.start().occupancy)
    }

    /// The Pods of the lost nodes that are evicted sooner or later.
    pub fn evicted(&self) -> Vec<usize> {
        let pods = self.before().occupancy.pods.iter().enumerate();
        let evicted = pods.filter(|(_, pod)| {
            self.lost[pod.node]
                && !self.is_paused[pod.node]
                && pod.is_active()
                && !self.snapshot.sets[pod.set].needs.stays_on_lost_node
        });
        evicted.map(|(at, _)| at).collect()
    }

    /// The cluster once these Pods are evicted, and before any is replaced.
    pub fn after_evicting(&self, pods: &[usize]) -> Occupancy {
        let mut occupancy = self.before().occupancy.clone();
        for pod in pods {
            self.apply(&mut occupancy, &Event::Evict(*pod));
        }
        occupancy
    }

    /// Whether the scheduler may bind a new Pod of the set to a lost node.
    pub fn may_return_to_lost_node(&self, set: usize) -> bool {
        self.filters.of_set(set).is_some_and(|own| own.outlasts)
            && self
                .filters
                .suitable(set)
                .iter()
                .any(|node| self.lost[*node])
    }

    /// Whether its waiting Pods take any live node that is open to them.
    pub fn is_sure(&self, set: usize) -> bool {
        self.snapshot.cohorts[set].replacement == Replacement::Sure
            && !self.snapshot.start().is_unexplained[set]
            && !self.may_return_to_lost_node(set)
    }

    /// Whether a Pod that must run before one of the set is made does not.
    pub fn waits_its_turn(&self, occupancy: &Occupancy, set: usize) -> bool {
        let cohorts = &self.snapshot.cohorts;
        let mut earlier = std::iter::successors(cohorts[set].follows, |set| cohorts[*set].follows);
        earlier.any(|set| self.at(occupancy).running(set) == 0)
    }

    pub fn may_make(&self, occupancy: &Occupancy, set: usize) -> bool {
        occupancy.made[set] < occupancy.wanted[set]
            && occupancy.admissible(self.filters.shape(set)) > 0
            && !self.waits_its_turn(occupancy, set)
    }

    pub fn apply(&self, occupancy: &mut Occupancy, event: &Event) {
        match event {
            Event::Evict(pod) => {
                let evicted = occupancy.pods[*pod];
                occupancy.pods[*pod].state = PodState::Terminating;
                occupancy.refund_ended(&self.filters.shapes[evicted.shape], &self.snapshot.quotas);
                let is_held = self.snapshot.cohorts[evicted.set].held_on_loss.is_some();
                if self.snapshot.is_remade(evicted.set) && !is_held {
                    occupancy.wanted[evicted.set] += 1;
                }
            }
            Event::Make(set) => {
                occupancy.made[*set] += 1;
                occupancy.charge(self.filters.shape(*set));
            }
            Event::Place { set, node, victims } => {
                for victim in victims {
                    self.preempt(occupancy, *victim, *set);
                }
                occupancy.wanted[*set] -= 1;
                occupancy.made[*set] -= 1;
                occupancy.add_new(self.filters, *set, *node);
            }
        }
    }

    fn preempt(&self, occupancy: &mut Occupancy, pod: usize, by: usize) {
        let victim = occupancy.pods[pod];
        let shape = &self.filters.shapes[victim.shape];
        occupancy.pods[pod].state = PodState::PreemptedBy(by);
        shape.give_back(&mut occupancy.free[victim.node]);
        occupancy.refund(shape);
        if self.snapshot.is_remade(victim.set) {
            occupancy.wanted[victim.set] += 1;
        }
    }

    /// Each way in which the scheduler can place a Pod of the set. `None` if there are too many to list.
    pub fn placements(&self, occupancy: &Occupancy, set: usize) -> Option<Vec<Event>> {
        let moment = self.at(occupancy);
        let mut choices: Vec<_> = moment
            .open_nodes(set)
            .into_iter()
            .map(|node| (node, Vec::new()))
            .collect();
        if choices.is_empty() && self.has_victims(set) {
            choices = self.preemptions(moment, set)?;
        }
        let events = choices.into_iter();
        Some(
            events
                .map(|(node, victims)| Event::Place { set, node, victims })
                .collect(),
        )
    }

    /// Nodes, each with its victims.
    fn preemptions(&self, moment: Moment, set: usize) -> Option<Vec<(usize, Vec<usize>)>> {
        let gates = moment.gates(set);
        let mut choices = Vec::new();
        // The scheduler takes the node with the least harm, so none that is worse than another node at its worst.
        let mut tolerable = None;
        for node in moment.candidates(set) {
            let preemption = Preemption {
                moment,
                set,
                node,
                gates: &gates,
            };
            let options = preemption.all_victims(self.snapshot.has_budgets)?;
            let worst = options.iter().map(|victims| harm(moment, victims)).max();
            tolerable = tolerable.into_iter().chain(worst).min();
            choices.extend(options.into_iter().map(|victims| (node, victims)));
        }
        if !self.snapshot.has_budgets {
            choices.retain(|(_, victims)| Some(harm(moment, victims)) <= tolerable);
        }
        Some(choices)
    }

    /// The victims' replacements are placed in their turn. It prefers the emptiest node, as the scheduler's scores do.
    pub fn one_outcome(&self, mut occupancy: Occupancy) -> Occupancy {
        let mut sets: Vec<_> = (0..self.snapshot.sets.len())
            .filter(|set| self.is_sure(*set))
            .collect();
        sets.sort_by_key(|set| Reverse(self.filters.shape(*set).priority));
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for &set in &sets {
                while let Some(event) = self.likely_event(&occupancy, set) {
                    self.apply(&mut occupancy, &event);
                    has_moved = true;
                }
            }
        }
        occupancy
    }

    fn likely_event(&self, occupancy: &Occupancy, set: usize) -> Option<Event> {
        if self.may_make(occupancy, set) {
            return Some(Event::Make(set));
        }
        if occupancy.made[set] == 0 {
            return None;
        }
        let moment = self.at(occupancy);
        let scored = moment
            .open_nodes(set)
            .into_iter()
            .map(|node| (emptiness(moment, node), node));
        if let Some((_, node)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            let victims = Vec::new();
            return Some(Event::Place { set, node, victims });
        }
        if !self.has_victims(set) {
            return None;
        }
        let gates = moment.gates(set);
        moment.candidates(set).find_map(|node| {
            let victims = Preemption {
                moment,
                set,
                node,
                gates: &gates,
            }
            .likely_victims()?;
            Some(Event::Place { set, node, victims })
        })
    }
}

/// The least fraction of any resource that is free.
fn emptiness(moment: Moment, node: usize) -> f64 {
    let amounts = moment.occupancy.free[node]
        .iter()
        .zip(&moment.filters.allocatable[node]);
    let offered = amounts.filter(|(_, all)| **all > 0);
    offered
        .map(|(free, all)| *free as f64 / *all as f64)
        .fold(1.0, f64::min)
}

/// How the scheduler ranks a node's victims: by their highest priority, then by the sum of all, made positive.
fn harm(moment: Moment, victims: &[usize]) -> (Option<i64>, i64) {
    let priorities = victims.iter().map(|pod| moment.priority_of(*pod));
    let positive = priorities
        .clone()
        .map(|priority| priority - i64::from(i32::MIN));
    (priorities.max(), positive.sum())
}

/// A Pod that fits on no node, at one of them. The scheduler takes all Pods of lower priority away, and then puts back
/// each that it can, highest priority first.
struct Preemption<'a> {
    moment: Moment<'a>,
    set: usize,
    node: usize,
    gates: &'a [RuleGate<'a>],
}

impl Preemption<'_> {
    fn fits_without(&self, gone: &[usize]) -> bool {
        self.moment
            .admits_without(self.set, self.node, self.gates, gone)
    }

    /// Highest priority first. `None` if taking them all away does not help.
    fn lower_pods(&self) -> Option<Vec<usize>> {
        let priority = self.moment.filters.shape(self.set).priority;
        let mut lower: Vec<_> = self.moment.below(priority, self.node).collect();
        lower.sort_by_key(|pod| Reverse(self.moment.priority_of(*pod)));
        (!lower.is_empty() && self.fits_without(&lower)).then_some(lower)
    }

    /// `None` if the Pod cannot be spared.
    fn spare(&self, gone: &[usize], pod: usize) -> Option<Vec<usize>> {
        let rest: Vec<_> = gone.iter().copied().filter(|other| *other != pod).collect();
        self.fits_without(&rest).then_some(rest)
    }

    fn likely_victims(&self) -> Option<Vec<usize>> {
        let lower = self.lower_pods()?;
        let turns = lower.iter();
        Some(turns.fold(lower.clone(), |gone, pod| {
            self.spare(&gone, *pod).unwrap_or(gone)
        }))
    }

    /// For each order among Pods of one priority, which depends on their ages; or with budgets, among all.
    fn all_victims(&self, in_any_order: bool) -> Option<BTreeSet<Vec<usize>>> {
        const MOST_ORDERS: usize = 2000;
        let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut open = Vec::from_iter(self.lower_pods());
        while let Some(gone) = open.pop() {
            let spared = gone
                .iter()
                .filter_map(|&pod| Some((pod, self.spare(&gone, pod)?)));
            let mut spared: Vec<_> = spared.collect();
            let Some(first) = spared.first().map(|(pod, _)| self.moment.priority_of(*pod)) else {
                found.insert(gone);
                continue;
            };
            spared.retain(|(pod, _)| in_any_order || self.moment.priority_of(*pod) == first);
            for (_, rest) in spared {
                let kinds = rest.iter().map(|pod| &self.moment.occupancy.pods[*pod]);
                let mut kinds: Vec<_> = kinds
                    .map(|pod| (pod.set, pod.shape, pod.state == PodState::Running))
                    .collect();
                kinds.sort_unstable();
                if seen.insert(kinds) {
                    open.push(rest);
                }
            }
            if seen.len() > MOST_ORDERS {
                return None;
            }
        }
        Some(found)
    }
}
