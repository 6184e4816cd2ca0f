//! Which Pods each budget selects, and how many of them the eviction API lets go.

use super::{Cluster, Progress, SelectorIndex, WorstCase};
use crate::kube::{Amount, Budget, BudgetLimit, Controller, HOSTNAME, PodSet, Selector};

pub struct Evictions<'a> {
    pub sets: &'a [PodSet],
    /// One for each budget.
    pub covers: Vec<Cover<'a>>,
    /// For each set, the positions in `covers` of the budgets that select a Pod of it.
    budgets_of: Vec<Vec<usize>>,
    nodes_are_known: bool,
}

/// A budget, with what it selects.
pub struct Cover<'a> {
    pub budget: &'a Budget,
    pub selected: Vec<Selected>,
}

pub struct Selected {
    pub set: usize,
    /// The ordinals of the Pods, if the selector tells them apart.
    pub ordinals: Option<Vec<usize>>,
    pub pods: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allowance {
    /// With every Pod ready, `ready` are selected, and `needed` of them must stay.
    Counted {
        ready: usize,
        needed: usize,
    },
    /// It must add up its Pods' `replicas`, and the controller of this set has none. It then allows no eviction.
    Uncomputable(usize),
    Unknown,
}

impl Allowance {
    /// How many Pods may be away at once.
    pub fn evictions(self) -> Option<usize> {
        match self {
            Self::Counted { ready, needed } => Some(ready.saturating_sub(needed)),
            Self::Uncomputable(_) => Some(0),
            Self::Unknown => None,
        }
    }
}

impl Selected {
    /// `None` if the selector matches no Pod that the set can have.
    fn of(at: usize, set: &PodSet, selector: &Selector) -> Option<Self> {
        const MOST_ORDINALS: usize = 500;
        if !selector.tells_pods_apart() || !set.numbers_its_pods() {
            return selector.matches(&set.labels).then_some(Self {
                set: at,
                ordinals: None,
                pods: set.replicas,
            });
        }
        let ordinals: Vec<_> = (0..set.replicas.min(MOST_ORDINALS))
            .filter(|ordinal| selector.matches(&set.labels_of_pod(*ordinal)))
            .collect();
        (!ordinals.is_empty()).then_some(Self {
            set: at,
            pods: ordinals.len(),
            ordinals: Some(ordinals),
        })
    }

    fn shares_a_pod_with(&self, other: &Self) -> bool {
        match (&self.ordinals, &other.ordinals) {
            (Some(ours), Some(theirs)) => ours.iter().any(|pod| theirs.contains(pod)),
            _ => self.pods > 0,
        }
    }
}

impl<'a> Cover<'a> {
    fn new(budget: &'a Budget, selectors: &SelectorIndex<'a>) -> Self {
        let mut selected = Vec::new();
        if let Some(selector) = &budget.selector {
            let shared = selector.without_per_pod_terms();
            let sets = selectors.selected(budget.namespace.as_deref(), budget.scope, &shared);
            for at in sets {
                selected.extend(Selected::of(at, &selectors.sets[at], selector));
            }
        }
        Self { budget, selected }
    }

    pub fn of_set(&self, set: usize) -> Option<&Selected> {
        let found = self
            .selected
            .binary_search_by_key(&set, |selected| selected.set);
        found.ok().map(|at| &self.selected[at])
    }
}

impl<'a> Evictions<'a> {
    pub fn new(
        selectors: &SelectorIndex<'a>,
        budgets: &'a [Budget],
        nodes_are_known: bool,
    ) -> Self {
        let covers: Vec<_> = budgets
            .iter()
            .map(|budget| Cover::new(budget, selectors))
            .collect();
        let mut budgets_of = vec![Vec::new(); selectors.sets.len()];
        for (at, cover) in covers.iter().enumerate() {
            for selected in &cover.selected {
                budgets_of[selected.set].push(at);
            }
        }
        Self {
            sets: selectors.sets,
            covers,
            budgets_of,
            nodes_are_known,
        }
    }

    pub fn budgets_of(&self, set: usize) -> impl Iterator<Item = &Cover<'a>> {
        self.budgets_of[set].iter().map(|at| &self.covers[*at])
    }

    /// The sets that a budget guards: those with Pods that a drain evicts and a controller replaces.
    pub fn guarded(&self, cover: &Cover) -> Vec<&'a PodSet> {
        let with_pods = cover.selected.iter().filter(|selected| selected.pods > 0);
        let sets = with_pods.map(|selected| &self.sets[selected.set]);
        sets.filter(|set| set.is_replaced_on_eviction()).collect()
    }

    /// Two budgets that select one Pod of the set, which then cannot be evicted at all.
    pub fn overlap(&self, set: usize) -> Option<[&'a Budget; 2]> {
        let covers = self.budgets_of(set);
        let covering =
            Vec::from_iter(covers.filter_map(|cover| Some((cover.budget, cover.of_set(set)?))));
        for (at, &(first, ours)) in covering.iter().enumerate() {
            for &(second, theirs) in &covering[at + 1..] {
                let together = first.scope.sees(second.scope) && second.scope.sees(first.scope);
                if together && ours.shares_a_pod_with(theirs) {
                    return Some([first, second]);
                }
            }
        }
        None
    }

    pub fn allowance(&self, cover: &Cover) -> Allowance {
        let sums_replicas = match cover.budget.limit {
            BudgetLimit::Unknown => return Allowance::Unknown,
            BudgetLimit::MinAvailable(Amount::Pods(_)) | BudgetLimit::Neither => false,
            BudgetLimit::MinAvailable(Amount::Percent(_)) | BudgetLimit::MaxUnavailable(_) => true,
        };
        let (mut ready, mut expected) = (0, 0);
        let mut unscalable = Vec::new();
        for selected in cover.selected.iter().filter(|selected| selected.pods > 0) {
            let set = &self.sets[selected.set];
            if !set.has_known_labels() || !set.has_known_count() {
                return Allowance::Unknown;
            }
            match set.controller {
                Controller::DaemonSet | Controller::Job | Controller::CronJob if sums_replicas => {
                    unscalable.push(selected.set);
                }
                Controller::DaemonSet if !self.nodes_are_known => return Allowance::Unknown,
                // Between its runs it has no Pod.
                Controller::CronJob => {}
                // It is ready, but no controller expects it.
                Controller::Pod => ready += selected.pods,
                _ => {
                    ready += selected.pods;
                    expected += set.replicas;
                }
            }
        }
        // The one that lives longest is named.
        if let Some(&at) = unscalable
            .iter()
            .min_by_key(|at| self.sets[**at].is_transient)
        {
            return Allowance::Uncomputable(at);
        }
        let needed = match cover.budget.limit {
            BudgetLimit::MinAvailable(amount) => amount.rounded_up(expected),
            BudgetLimit::MaxUnavailable(amount) => {
                expected.saturating_sub(amount.rounded_up(expected))
            }
            BudgetLimit::Neither | BudgetLimit::Unknown => ready,
        };
        Allowance::Counted { ready, needed }
    }
}

impl WorstCase<'_, '_> {
    /// Whether any one node of the group's Pods can be drained. `None` if a drain evicts none of them.
    pub fn drain(&self, members: &[usize], evictions: &Evictions) -> Option<Progress> {
        let mut evicted = members.to_vec();
        evicted.retain(|at| self.selectors.sets[*at].is_replaced_on_eviction());
        if evicted.is_empty() {
            return None;
        }
        let (mut progress, mut fewest) = (Progress::Ends, usize::MAX);
        for &at in &evicted {
            if !self.selectors.sets[at].has_known_labels() {
                progress = Progress::Unknown;
            } else if evictions.overlap(at).is_some() {
                return Some(Progress::Hangs);
            }
            for cover in evictions.budgets_of(at) {
                match evictions.allowance(cover).evictions() {
                    Some(0) => return Some(Progress::Hangs),
                    Some(allowed) => fewest = fewest.min(allowed),
                    None => progress = Progress::Unknown,
                }
            }
        }
        Some(progress.max(self.replacements(&evicted, fewest)))
    }

    /// A drain stalls if more of a node's Pods have nowhere else to go than their budget lets be away.
    fn replacements(&self, members: &[usize], allowed: usize) -> Progress {
        if allowed >= self.selectors.pods(members) || matches!(self.cluster, Cluster::Zones(_)) {
            return Progress::Ends;
        }
        let by_host = WorstCase {
            key: HOSTNAME,
            ..*self
        };
        let bounds = by_host.bounds_by_rules(members, true);
        match bounds.outages.iter().any(|outage| outage.pending > allowed) {
            false => Progress::Ends,
            true if bounds.exact => Progress::MayHang,
            true => Progress::Unknown,
        }
    }
}
