//! The victims that the scheduler may choose on one node.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::occupancy::{Moment, PodState, RuleGate};

/// A Pod that fits on no node, at one of them. The scheduler takes all Pods of lower priority away, and then puts back
/// each that it can, highest priority first.
pub struct Preemption<'a> {
    moment: Moment<'a>,
    set: usize,
    node: usize,
    gates: &'a [RuleGate<'a>],
}

impl<'a> Preemption<'a> {
    pub fn new(moment: Moment<'a>, set: usize, node: usize, gates: &'a [RuleGate<'a>]) -> Self {
        Self {
            moment,
            set,
            node,
            gates,
        }
    }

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

    pub fn likely_victims(&self) -> Option<Vec<usize>> {
        let lower = self.lower_pods()?;
        let turns = lower.iter();
        Some(turns.fold(lower.clone(), |gone, pod| {
            self.spare(&gone, *pod).unwrap_or(gone)
        }))
    }

    /// For each order among Pods of one priority, which depends on their ages; or with budgets, among all.
    pub fn all_victims(&self, in_any_order: bool) -> Option<BTreeSet<Vec<usize>>> {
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
