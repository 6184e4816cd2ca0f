//! What the controllers and the scheduler can do next, once some nodes are lost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::filters::Filters;
use super::occupancy::{Moment, Nominee, Occupancy, PodState};
use super::preemption::Preemption;
use super::snapshot::{Replacement, Snapshot};
use crate::kube::{ClusterNode, ZONE};

/// Kubernetes detaches no disk from a node while a Pod there is Terminating.
pub const DISK_STAYS_ATTACHED: &str = "its disk stays attached to the lost node";

/// A snapshot with some nodes lost.
pub struct Loss<'a> {
    pub snapshot: &'a Snapshot,
    pub filters: &'a Filters,
    pub lost: Vec<bool>,
    /// By node: the node controller has stopped evicting in its zone.
    pub is_paused: Vec<bool>,
    /// The Pods that are Terminating on live nodes. They may go at any time, or be stuck.
    pub leaving: Vec<usize>,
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
    /// This Pod of a live node ends its termination.
    Exit(usize),
    /// The quotas admit a Pod of this set.
    Make(usize),
    Place {
        set: usize,
        node: usize,
    },
    /// A Pod that fits nowhere takes these victims, and is promised their node.
    Nominate {
        nominee: Nominee,
        victims: Vec<usize>,
    },
    /// The scheduler tries a nominee again. It gets this node, or waits like any other Pod.
    Retry {
        nominee: Nominee,
        node: Option<usize>,
    },
}

impl<'a> Loss<'a> {
    pub fn new(snapshot: &'a Snapshot, is_lost: impl Fn(usize) -> bool) -> Self {
        let start = snapshot.start();
        let nodes = start.down.iter().enumerate();
        let lost: Vec<bool> = nodes.map(|(node, down)| *down || is_lost(node)).collect();
        let pods = start.occupancy.pods.iter().enumerate();
        let leaving = pods.filter(|(_, pod)| pod.is_leaving(&lost));
        Self {
            leaving: leaving.map(|(at, _)| at).collect(),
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
        let outlasts = self.filters.of_set(set).is_some_and(|own| own.outlasts);
        let mut nodes = self.filters.suitable(set).iter();
        outlasts && nodes.any(|node| self.lost[*node])
    }

    /// Whether its waiting Pods take any live node that is open to them.
    pub fn is_sure(&self, set: usize) -> bool {
        self.uncertainty(set).is_none()
    }

    /// Why a new Pod of the set may not run, though a live node is open to it.
    pub fn uncertainty(&self, set: usize) -> Option<&str> {
        match &self.snapshot.cohorts[set].replacement {
            Replacement::Unsure(why) => Some(why),
            Replacement::Never(_) => Some("it is Pending now"),
            Replacement::Sure if self.may_return_to_lost_node(set) => {
                Some("it tolerates a lost node, so a new Pod may be put there again")
            }
            Replacement::Sure if self.strands_a_disk(set) => Some(DISK_STAYS_ATTACHED),
            Replacement::Sure => self.snapshot.start().symptoms[set],
        }
    }

    /// Whether a new Pod can get a node from which to ask for a disk that a lost Pod holds.
    fn strands_a_disk(&self, set: usize) -> bool {
        let before = self.before();
        self.snapshot.cohorts[set].has_attached_disk
            && before.occupancy.pods_of(set).any(|pod| self.lost[pod.node])
            && before.candidates(set).next().is_some()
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
            Event::Exit(pod) => occupancy.exit(self.filters, *pod, &self.snapshot.quotas),
            Event::Make(set) => {
                occupancy.made[*set] += 1;
                occupancy.charge(self.filters.shape(*set));
            }
            Event::Place { set, node } => occupancy.place(self.filters, *set, *node),
            Event::Nominate { nominee, victims } => {
                for victim in victims {
                    self.preempt(occupancy, *victim, nominee.set);
                }
                occupancy.nominate(*nominee);
            }
            Event::Retry { nominee, node } => {
                occupancy.withdraw(*nominee);
                if let Some(node) = node {
                    occupancy.place(self.filters, nominee.set, *node);
                }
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
        let open = moment.open_nodes(set);
        let mut events = Vec::from_iter(open.iter().map(|&node| Event::Place { set, node }));
        // Victims take time to go. Until then a Pod that needs their room looks for victims of its own.
        if self.has_victims(set) && open.iter().all(|node| moment.awaits_victims(set, *node)) {
            let joining = open.iter().map(|node| (*node, Vec::new()));
            for (node, victims) in joining.chain(self.preemptions(moment, set, &open)?) {
                let nominee = Nominee { set, node };
                events.push(Event::Nominate { nominee, victims });
            }
        }
        Some(events)
    }

    /// While its victims go, a nominee takes any node that opens. If its own has closed by then, it starts anew.
    pub fn retries(&self, occupancy: &Occupancy, nominee: Nominee) -> Vec<Event> {
        let mut without = occupancy.clone();
        without.withdraw(nominee);
        let open = self.at(&without).open_nodes(nominee.set);
        let nodes = match open.contains(&nominee.node) {
            true => open.into_iter().map(Some).collect(),
            false => vec![None],
        };
        let nodes = nodes.into_iter();
        nodes.map(|node| Event::Retry { nominee, node }).collect()
    }

    /// Nodes, each with its victims. The nodes that are `open` have had theirs.
    fn preemptions(
        &self,
        moment: Moment,
        set: usize,
        open: &[usize],
    ) -> Option<Vec<(usize, Vec<usize>)>> {
        /// The scheduler compares only so many nodes, from a random start.
        const MOST_COMPARED: usize = 100;
        let gates = moment.gates(set);
        let mut choices = Vec::new();
        // The scheduler takes the node with the least harm, so none that is worse than another node at its worst.
        let mut tolerable = open
            .iter()
            .map(|node| harm(moment, &moment.victims_on(*node)))
            .min();
        for node in moment.candidates(set).filter(|node| !open.contains(node)) {
            let options = Preemption::new(moment, set, node, &gates)
                .all_victims(self.snapshot.has_budgets)?;
            let worst = options.iter().map(|victims| harm(moment, victims)).max();
            tolerable = tolerable.into_iter().chain(worst).min();
            choices.extend(options.into_iter().map(|victims| (node, victims)));
        }
        if !self.snapshot.has_budgets && choices.len() + open.len() <= MOST_COMPARED {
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
        if let Some(&nominee) = occupancy.nominees.first() {
            let node = Some(nominee.node);
            return Some(Event::Retry { nominee, node });
        }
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
            return Some(Event::Place { set, node });
        }
        if !self.has_victims(set) {
            return None;
        }
        let gates = moment.gates(set);
        moment.candidates(set).find_map(|node| {
            let victims = Preemption::new(moment, set, node, &gates).likely_victims()?;
            let nominee = Nominee { set, node };
            Some(Event::Nominate { nominee, victims })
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
