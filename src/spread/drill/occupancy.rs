//! Where the Pods are at one moment, and which nodes the filters then leave open to another.

use super::filters::{Amounts, CountRule, Filters, Footprint, TopologyKey};
use crate::kube::QuotaLine;

#[derive(Clone)]
pub struct Occupancy {
    pub pods: Vec<PlacedPod>,
    /// Positions in `pods`.
    pub on_node: Vec<Vec<usize>>,
    pub of_set: Vec<Vec<usize>>,
    pub free: Vec<Amounts>,
    /// By set, the Pods that are to have a node and have none.
    pub wanted: Vec<usize>,
    /// Those of them that exist, and so are past the quotas.
    pub made: Vec<usize>,
    /// They are neither placed nor wanted.
    pub nominees: Vec<Nominee>,
    /// By line of a quota.
    pub quota_left: Vec<i64>,
}

#[derive(Clone, Copy)]
pub struct PlacedPod {
    pub set: usize,
    pub node: usize,
    pub shape: usize,
    pub state: PodState,
}

/// A Pod that has preempted others, and is not bound yet. It counts only when its own node is filtered, only against
/// Pods of equal or lower priority, and for no affinity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nominee {
    pub set: usize,
    pub node: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodState {
    Running,
    Unready,
    /// It holds its room, and no spread rule counts it.
    Terminating,
    /// It was Terminating in the snapshot, and has ended.
    Gone,
    /// A Pod of this set took its place.
    PreemptedBy(usize),
}

impl PlacedPod {
    /// Whether its controller still counts it.
    pub fn is_active(&self) -> bool {
        matches!(self.state, PodState::Running | PodState::Unready)
    }

    pub fn is_leaving(&self, lost: &[bool]) -> bool {
        self.state == PodState::Terminating && !lost[self.node]
    }

    fn is_counted_by(&self, rule: &CountRule) -> bool {
        self.is_active() || (self.state == PodState::Terminating && !rule.is_spread())
    }
}

impl Occupancy {
    pub fn empty(filters: &Filters) -> Self {
        let sets = filters.shape_of_set.len();
        Self {
            pods: Vec::new(),
            on_node: vec![Vec::new(); filters.allocatable.len()],
            of_set: vec![Vec::new(); sets],
            free: filters.allocatable.clone(),
            wanted: vec![0; sets],
            made: vec![0; sets],
            nominees: Vec::new(),
            quota_left: Vec::new(),
        }
    }

    pub fn add(&mut self, filters: &Filters, pod: PlacedPod) {
        filters.shapes[pod.shape].take_from(&mut self.free[pod.node]);
        self.on_node[pod.node].push(self.pods.len());
        self.of_set[pod.set].push(self.pods.len());
        self.pods.push(pod);
    }

    /// Puts a new Pod of the set on the node.
    pub fn add_new(&mut self, filters: &Filters, set: usize, node: usize) {
        let pod = PlacedPod {
            set,
            node,
            shape: filters.shape_of_set[set],
            state: PodState::Running,
        };
        self.add(filters, pod);
    }

    /// Gives the node to a waiting Pod of the set.
    pub fn place(&mut self, filters: &Filters, set: usize, node: usize) {
        self.wanted[set] -= 1;
        self.made[set] -= 1;
        self.add_new(filters, set, node);
    }

    pub fn nominate(&mut self, nominee: Nominee) {
        self.wanted[nominee.set] -= 1;
        self.made[nominee.set] -= 1;
        self.nominees.push(nominee);
    }

    /// Makes a nominee wait again.
    pub fn withdraw(&mut self, nominee: Nominee) {
        if let Some(at) = self.nominees.iter().position(|other| *other == nominee) {
            self.nominees.remove(at);
            self.wanted[nominee.set] += 1;
            self.made[nominee.set] += 1;
        }
    }

    pub fn pods_of(&self, set: usize) -> impl Iterator<Item = &PlacedPod> {
        self.of_set[set].iter().map(|pod| &self.pods[*pod])
    }

    /// How many more such Pods the quotas admit.
    pub fn admissible(&self, shape: &Footprint) -> usize {
        let charges = shape.charges.iter();
        let each = charges.map(|charge| charge.pods_within(self.quota_left[charge.line]));
        each.min().unwrap_or(usize::MAX)
    }

    pub fn charge(&mut self, shape: &Footprint) {
        for charge in &shape.charges {
            self.quota_left[charge.line] -= charge.amount;
        }
    }

    /// For a Pod that is gone.
    pub fn refund(&mut self, shape: &Footprint) {
        for charge in &shape.charges {
            self.quota_left[charge.line] += charge.amount;
        }
    }

    /// Takes a Terminating Pod away.
    pub fn exit(&mut self, filters: &Filters, pod: usize, quotas: &[QuotaLine]) {
        let pod = &mut self.pods[pod];
        let shape = &filters.shapes[pod.shape];
        pod.state = PodState::Gone;
        shape.give_back(&mut self.free[pod.node]);
        for charge in &shape.charges {
            if quotas[charge.line].counts_ended_pods() {
                self.quota_left[charge.line] += charge.amount;
            }
        }
    }

    /// For a Pod that stays Terminating.
    pub fn refund_ended(&mut self, shape: &Footprint, quotas: &[QuotaLine]) {
        for charge in &shape.charges {
            if !quotas[charge.line].counts_ended_pods() {
                self.quota_left[charge.line] += charge.amount;
            }
        }
    }
}

/// The cluster, with some of its nodes lost.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub filters: &'a Filters,
    pub occupancy: &'a Occupancy,
    pub lost: &'a [bool],
}

/// One rule's view of one moment.
pub struct RuleGate<'a> {
    pub rule: &'a CountRule,
    pub key: &'a TopologyKey,
    /// By domain. `None` for one that takes no part.
    pub counts: Vec<Option<usize>>,
    pub domains: usize,
    pub least: usize,
    total: usize,
}

impl RuleGate<'_> {
    /// `None` if the node lacks the key.
    pub fn count_at(&self, node: usize) -> Option<usize> {
        Some(self.counts[self.key.domain_of[node]? as usize].unwrap_or(0))
    }

    /// With so many counted Pods taken off the node.
    fn admits_without(&self, node: usize, removed: usize) -> bool {
        // Anti-affinity does not hold where the label is missing, and affinity cannot be met there.
        let Some(count) = self.count_at(node) else {
            return self.rule.check.is_some();
        };
        let count = count.saturating_sub(removed);
        match self.rule.check {
            Some(check) => {
                let floor = check.floor(self.domains, self.least.min(count));
                check.headroom(count, floor) > 0
            }
            // The first Pod of a group that follows itself may go anywhere.
            None => count > 0 || (self.rule.counts_own && self.total == removed),
        }
    }

    /// With so many counted Pods taken off the node, and so many counted nominees on it.
    fn admits_beside(&self, node: usize, removed: usize, nominees: usize) -> bool {
        let (Some(check), Some(own), 1..) = (self.rule.check, self.key.domain_of[node], nominees)
        else {
            return self.admits_without(node, removed);
        };
        let count = (self.counts[own as usize].unwrap_or(0) + nominees).saturating_sub(removed);
        let others = (0..self.counts.len()).filter(|domain| *domain != own as usize);
        let least = others
            .filter_map(|domain| self.counts[domain])
            .fold(count, usize::min);
        check.headroom(count, check.floor(self.domains, least)) > 0
    }

    pub fn admits(&self, node: usize) -> bool {
        self.admits_without(node, 0)
    }
}

impl<'a> Moment<'a> {
    pub fn gates(self, set: usize) -> Vec<RuleGate<'a>> {
        let rules = self.filters.rules(set).iter();
        rules.map(|rule| self.gate(rule)).collect()
    }

    fn gate(self, rule: &'a CountRule) -> RuleGate<'a> {
        let key = &self.filters.keys[rule.key];
        let nodes = &self.filters.node_sets[rule.nodes];
        let mut counts = vec![None; key.domains];
        for &node in &nodes.members {
            if let Some(domain) = self.domain_for(rule, node) {
                counts[domain] = Some(0);
            }
        }
        for set in &rule.counted {
            for pod in self.occupancy.pods_of(*set) {
                if let Some(domain) = self.domain_for(rule, pod.node)
                    && pod.is_counted_by(rule)
                {
                    *counts[domain].get_or_insert(0) += 1;
                }
            }
        }
        RuleGate {
            rule,
            key,
            domains: counts.iter().flatten().count(),
            least: counts.iter().flatten().copied().min().unwrap_or(0),
            total: counts.iter().flatten().sum(),
            counts,
        }
    }

    /// `None` if the node takes no part.
    pub fn domain_for(self, rule: &CountRule, node: usize) -> Option<usize> {
        let takes_part =
            self.filters.node_sets[rule.nodes].holds[node] && !(rule.drops_lost && self.lost[node]);
        let domain = self.filters.keys[rule.key].domain_of[node]?;
        takes_part.then_some(domain as usize)
    }

    /// The live nodes that a Pod of the set could use if it were alone.
    pub fn candidates(self, set: usize) -> impl Iterator<Item = usize> + use<'a> {
        let suitable = self.filters.suitable(set).iter().copied();
        suitable.filter(move |node| !self.lost[*node])
    }

    /// The nodes that take a Pod of the set now.
    pub fn open_nodes(self, set: usize) -> Vec<usize> {
        let (gates, shape) = (self.gates(set), self.filters.shape(set));
        let open = self.candidates(set).filter(|&node| {
            shape.fits_in(&self.occupancy.free[node])
                && gates.iter().all(|gate| gate.admits(node))
                && (self.occupancy.nominees.is_empty()
                    || self.admits_without(set, node, &gates, &[]))
        });
        open.collect()
    }

    /// Whether the node would take a Pod of the set, were these Pods taken off it.
    pub fn admits_without(
        self,
        set: usize,
        node: usize,
        gates: &[RuleGate],
        gone: &[usize],
    ) -> bool {
        let gone = gone.iter().map(|pod| &self.occupancy.pods[*pod]);
        let mut free = self.room_for(set, node);
        for pod in gone.clone() {
            self.filters.shapes[pod.shape].give_back(&mut free);
        }
        self.filters.shape(set).fits_in(&free)
            && gates.iter().all(|gate| {
                let counted = gone.clone().filter(|pod| gate.rule.counts(pod.set));
                let nominees = self
                    .nominees_before(set, node)
                    .filter(|other| gate.rule.counts(*other));
                gate.admits_beside(node, counted.count(), nominees.count())
            })
    }

    /// The set of each of the node's nominees to which a Pod of this set gives way.
    fn nominees_before(self, set: usize, node: usize) -> impl Iterator<Item = usize> + use<'a> {
        let priority = self.filters.shape(set).priority;
        let here = self
            .occupancy
            .nominees
            .iter()
            .filter(move |other| other.node == node);
        here.map(|other| other.set)
            .filter(move |other| self.filters.shape(*other).priority >= priority)
    }

    fn room_for(self, set: usize, node: usize) -> Amounts {
        let mut free = self.occupancy.free[node].clone();
        for other in self.nominees_before(set, node) {
            self.filters.shape(other).take_from(&mut free);
        }
        free
    }

    /// The Pods that have been preempted on the node.
    pub fn victims_on(self, node: usize) -> Vec<usize> {
        let mut pods = self.occupancy.on_node[node].clone();
        pods.retain(|pod| matches!(self.occupancy.pods[*pod].state, PodState::PreemptedBy(_)));
        pods
    }

    /// Whether the node is closed to the set for as long as its victims are Terminating.
    pub fn awaits_victims(self, set: usize, node: usize) -> bool {
        // A Pod is bound only once its victims are gone.
        if self
            .occupancy
            .nominees
            .iter()
            .all(|other| other.node != node)
        {
            return false;
        }
        let mut free = self.room_for(set, node);
        for victim in self.victims_on(node) {
            let victim = &self.occupancy.pods[victim];
            if self.filters.is_repelled_by(set, victim.set) {
                return true;
            }
            self.filters.shapes[victim.shape].take_from(&mut free);
        }
        !self.filters.shape(set).fits_in(&free)
    }

    pub fn priority_of(self, pod: usize) -> i64 {
        self.filters.shapes[self.occupancy.pods[pod].shape].priority
    }

    /// The node's Pods that one of this priority may preempt.
    pub fn below(self, priority: i64, node: usize) -> impl Iterator<Item = usize> + use<'a> {
        let pods = self.occupancy.on_node[node].iter().copied();
        pods.filter(move |&pod| {
            self.occupancy.pods[pod].is_active() && self.priority_of(pod) < priority
        })
    }

    /// The set's Pods that run on live nodes.
    pub fn running(self, set: usize) -> usize {
        let pods = self.occupancy.pods_of(set);
        pods.filter(|pod| pod.state == PodState::Running && !self.lost[pod.node])
            .count()
    }
}
