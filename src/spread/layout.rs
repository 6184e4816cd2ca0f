//! The nodes reduced by symmetry, for one component of a problem.
//!
//! Nodes have no capacity here, so those that no rule tells apart are one **unit**. A key is **private** if each of its
//! domains is one unit, as with host names. Units that differ only in private domains are interchangeable, and form a
//! **block**. A block with more units than it can ever hold Pods is **roomy**: it always has an empty unit, so no check
//! on a private key can close it, and only its total matters.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::problem::{Class, Counter, Interner, SearchProblem};
use super::search::Turnover;

#[derive(Clone)]
pub(super) struct UnitLayout {
    pub classes: Vec<Class>,
    pub counters: Vec<Counter>,
    pub private: Vec<bool>,
    pub blocks: Vec<Block>,
    /// The rollout that is under way.
    pub turnover: Option<Turnover>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Unit {
    /// By key. In a block, a private key's domain is only `Some(0)` or `None`.
    pub domains: Vec<Option<u32>>,
    /// By class.
    pub fits: Vec<bool>,
    /// By counter.
    pub takes_part: Vec<bool>,
}

#[derive(Clone)]
pub(super) struct Block {
    pub unit: Unit,
    /// Each unit's domain on key 0.
    pub members: Vec<Option<u32>>,
    pub roomy: bool,
    pub lost: bool,
}

impl Unit {
    fn is_usable(&self) -> bool {
        self.fits.contains(&true)
    }
}

impl Block {
    /// How many units the search tracks.
    pub fn size(&self) -> usize {
        if self.roomy { 1 } else { self.members.len() }
    }
}

impl UnitLayout {
    pub fn new(problem: &SearchProblem, component: &[usize]) -> Self {
        let narrow = |counter: &Counter| Counter {
            counts: component.iter().map(|at| counter.counts[*at]).collect(),
            ..counter.clone()
        };
        let mut layout = Self {
            classes: component
                .iter()
                .map(|at| problem.classes[*at].clone())
                .collect(),
            counters: problem.counters.iter().map(narrow).collect(),
            private: Vec::new(),
            blocks: Vec::new(),
            turnover: None,
        };
        loop {
            layout.forget_unused_counters();
            layout.arrange(layout.units(problem), problem.keys.len());
            // If every block is roomy, the private keys never matter, and dropping them may reveal more symmetry.
            let on_private = |counter: &Counter| layout.private[counter.key];
            if !layout.counters.iter().any(on_private)
                || !layout
                    .blocks
                    .iter()
                    .all(|block| block.roomy || !block.unit.is_usable())
            {
                return layout;
            }
            let dropped: Vec<_> = layout.counters.iter().map(on_private).collect();
            layout
                .classes
                .iter_mut()
                .for_each(|class| class.checks.retain(|check| !dropped[check.counter]));
        }
    }

    pub fn pods(&self) -> usize {
        self.classes.iter().map(|class| class.pods).sum()
    }

    fn forget_unused_counters(&mut self) {
        let mut used = Interner::new();
        self.classes
            .iter_mut()
            .flat_map(|class| &mut class.checks)
            .for_each(|check| check.counter = used.number(check.counter));
        self.counters = used
            .1
            .into_iter()
            .map(|at| self.counters[at].clone())
            .collect();
    }

    fn units(&self, problem: &SearchProblem) -> Vec<Unit> {
        let used: Vec<_> = (0..problem.keys.len())
            .map(|key| key == 0 || self.counters.iter().any(|counter| counter.key == key))
            .collect();
        let mut units = Interner::new();
        for node in 0..problem.keys[0].len() {
            units.number(Unit {
                domains: problem
                    .keys
                    .iter()
                    .zip(&used)
                    .map(|(domains, used)| domains[node].filter(|_| *used))
                    .collect(),
                fits: self
                    .classes
                    .iter()
                    .map(|class| problem.masks[class.fits][node])
                    .collect(),
                takes_part: self
                    .counters
                    .iter()
                    .map(|counter| problem.masks[counter.nodes][node])
                    .collect(),
            });
        }
        // A unit that no Pod can use matters only as a domain that stays empty, and not if a usable one stands for it.
        let roles = |unit: &Unit| -> Vec<_> {
            let counters = self
                .counters
                .iter()
                .enumerate()
                .filter(|(at, _)| unit.takes_part[*at]);
            counters
                .map(|(at, counter)| (at, unit.domains[counter.key], unit.domains[0]))
                .collect()
        };
        let covered: FxHashSet<_> = units
            .1
            .iter()
            .filter(|unit| unit.is_usable())
            .flat_map(roles)
            .collect();
        units
            .1
            .into_iter()
            .filter(|unit| {
                unit.is_usable() || !roles(unit).iter().all(|role| covered.contains(role))
            })
            .collect()
    }

    fn arrange(&mut self, units: Vec<Unit>, keys: usize) {
        let is_private = |key: usize| {
            let mut seen = FxHashSet::default();
            units
                .iter()
                .filter_map(|unit| unit.domains[key])
                .all(|domain| seen.insert(domain))
        };
        self.private = (0..keys).map(is_private).collect();
        let (mut kinds, mut members) = (Interner::new(), FxHashMap::<usize, Vec<_>>::default());
        for mut unit in units {
            let asked = unit.domains[0];
            unit.domains
                .iter_mut()
                .zip(&self.private)
                .filter(|(_, private)| **private)
                .for_each(|(domain, _)| *domain = domain.map(|_| 0));
            members.entry(kinds.number(unit)).or_default().push(asked);
        }
        let block = |(at, unit)| Block {
            unit,
            members: members.remove(&at).unwrap_or_default(),
            roomy: false,
            lost: false,
        };
        self.blocks = kinds.1.into_iter().enumerate().map(block).collect();

        let ceilings: Vec<_> = (0..self.counters.len())
            .map(|at| {
                self.ceiling(at, true)
                    .filter(|_| !self.private[self.counters[at].key])
            })
            .collect();
        let pods = self.pods();
        for block in &mut self.blocks {
            let bounded = ceilings
                .iter()
                .zip(&block.unit.takes_part)
                .filter_map(|(ceiling, takes_part)| ceiling.filter(|_| *takes_part));
            let has_private = block
                .unit
                .domains
                .iter()
                .zip(&self.private)
                .any(|(domain, private)| *private && domain.is_some());
            // Where key 0 is private, which unit holds a Pod is the very question.
            let asked_apart = self.private[0] && block.unit.domains[0].is_some();
            block.roomy = !asked_apart
                && (!has_private
                    || block.members.len() >= bounded.map(|most| most + 1).fold(pods, usize::min));
        }
    }

    /// The most Pods that one of a counter's domains can ever hold, if every Pod is counted by it and checks it.
    /// With `after_loss`, also once a domain of key 0 is lost.
    pub fn ceiling(&self, at: usize, after_loss: bool) -> Option<usize> {
        let counter =
            Some(&self.counters[at]).filter(|counter| !counter.counts.contains(&false))?;
        let checks: Vec<_> = self
            .classes
            .iter()
            .map(|class| class.checks.iter().find(|check| check.counter == at))
            .collect::<Option<_>>()?;
        let blocks = || self.blocks.iter().filter(|block| block.unit.takes_part[at]);
        let mut by_asked = FxHashMap::<_, BTreeSet<_>>::default();
        for block in blocks() {
            by_asked
                .entry(block.unit.domains[0])
                .or_default()
                .insert(block.unit.domains[counter.key]);
        }
        let domains = if self.private[counter.key] {
            blocks().map(|block| block.members.len()).sum()
        } else {
            by_asked.values().flatten().collect::<BTreeSet<_>>().len()
        };
        let lead = checks.iter().map(|check| check.slack).max()? + 1;
        if checks.iter().all(|check| check.min_domains > domains) {
            return Some(lead);
        }
        let lost = by_asked
            .values()
            .map(BTreeSet::len)
            .max()
            .filter(|_| after_loss)
            .unwrap_or(0);
        // A domain reaches `lead + n` only once every other has `n`.
        Some(lead + self.pods().saturating_sub(lead) / domains.saturating_sub(lost).max(1))
    }
}
