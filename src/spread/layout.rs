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
        let mut counters = problem.counters.clone();
        for counter in &mut counters {
            counter.counts = component.iter().map(|at| counter.counts[*at]).collect();
        }
        let classes = component.iter().map(|at| problem.classes[*at].clone());
        let mut layout = Self {
            classes: classes.collect(),
            counters,
            private: Vec::new(),
            blocks: Vec::new(),
            turnover: None,
        };
        loop {
            layout.forget_unused_counters();
            layout.arrange(layout.units(problem), problem.keys.len());
            // If every block is roomy, the private keys never matter, and dropping them may reveal more symmetry.
            let counters = layout.counters.iter();
            let on_private = Vec::from_iter(counters.map(|counter| layout.private[counter.key]));
            let mut usable = layout.blocks.iter().filter(|block| block.unit.is_usable());
            if !on_private.contains(&true) || !usable.all(|block| block.roomy) {
                return layout;
            }
            for class in &mut layout.classes {
                class.checks.retain(|check| !on_private[check.counter]);
            }
        }
    }

    pub fn pods(&self) -> usize {
        self.classes.iter().map(|class| class.pods).sum()
    }

    fn forget_unused_counters(&mut self) {
        let mut used = Interner::new();
        for check in self.classes.iter_mut().flat_map(|class| &mut class.checks) {
            check.counter = used.number(check.counter);
        }
        self.counters = used.1.iter().map(|at| self.counters[*at].clone()).collect();
    }

    fn units(&self, problem: &SearchProblem) -> Vec<Unit> {
        let used: Vec<_> = (0..problem.keys.len())
            .map(|key| key == 0 || self.counters.iter().any(|counter| counter.key == key))
            .collect();
        let mut units = Interner::new();
        for node in 0..problem.keys[0].len() {
            let keys = problem.keys.iter().zip(&used);
            let (classes, counters, masks) =
                (self.classes.iter(), self.counters.iter(), &problem.masks);
            units.number(Unit {
                domains: keys.map(|(of, used)| of[node].filter(|_| *used)).collect(),
                fits: classes.map(|class| masks[class.fits][node]).collect(),
                takes_part: counters.map(|counter| masks[counter.nodes][node]).collect(),
            });
        }
        // A unit that no Pod can use matters only as a domain that stays empty, and not if a usable one stands for it.
        let mut units = units.1;
        let usable = units.iter().filter(|unit| unit.is_usable());
        let covered: FxHashSet<_> = usable.flat_map(|unit| self.roles(unit)).collect();
        units.retain(|unit| {
            unit.is_usable() || !self.roles(unit).all(|role| covered.contains(&role))
        });
        units
    }

    /// Each counter in which the unit takes part, with its domain there and its domain on key 0.
    fn roles(&self, unit: &Unit) -> impl Iterator<Item = (usize, Option<u32>, Option<u32>)> {
        let counters = (0..self.counters.len()).filter(|at| unit.takes_part[*at]);
        counters.map(|at| (at, unit.domains[self.counters[at].key], unit.domains[0]))
    }

    fn arrange(&mut self, units: Vec<Unit>, keys: usize) {
        self.private = (0..keys).map(|key| is_private(&units, key)).collect();
        self.blocks.clear();
        let mut kinds = Interner::new();
        for mut unit in units {
            let asked = unit.domains[0];
            for key in (0..keys).filter(|key| self.private[*key]) {
                unit.domains[key] = unit.domains[key].and(Some(0));
            }
            let at = kinds.number(unit.clone());
            if at == self.blocks.len() {
                self.blocks.push(Block {
                    unit,
                    members: Vec::new(),
                    roomy: false,
                    lost: false,
                });
            }
            self.blocks[at].members.push(asked);
        }
        self.mark_roomy_blocks();
    }

    fn mark_roomy_blocks(&mut self) {
        let shared = (0..self.counters.len()).filter(|at| !self.private[self.counters[*at].key]);
        let ceilings = Vec::from_iter(shared.filter_map(|at| Some((at, self.ceiling(at, true)?))));
        let pods = self.pods();
        for block in &mut self.blocks {
            let bounded = ceilings.iter().filter(|(at, _)| block.unit.takes_part[*at]);
            let enough = bounded.map(|(_, most)| most + 1).fold(pods, usize::min);
            let mut keys = block.unit.domains.iter().zip(&self.private);
            let has_private = keys.any(|(domain, private)| *private && domain.is_some());
            // Where key 0 is private, which unit holds a Pod is the very question.
            let asked_apart = self.private[0] && block.unit.domains[0].is_some();
            block.roomy = !asked_apart && (!has_private || block.members.len() >= enough);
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
        let blocks = self.blocks.iter().filter(|block| block.unit.takes_part[at]);
        let mut by_asked = FxHashMap::<_, BTreeSet<_>>::default();
        for block in blocks.clone() {
            let within = by_asked.entry(block.unit.domains[0]).or_default();
            within.insert(block.unit.domains[counter.key]);
        }
        let domains = if self.private[counter.key] {
            blocks.map(|block| block.members.len()).sum()
        } else {
            by_asked.values().flatten().collect::<BTreeSet<_>>().len()
        };
        let lead = checks.iter().map(|check| check.slack).max()? + 1;
        if checks.iter().all(|check| check.min_domains > domains) {
            return Some(lead);
        }
        let largest = by_asked.values().map(BTreeSet::len).max();
        let lost = largest.filter(|_| after_loss).unwrap_or(0);
        // A domain reaches `lead + n` only once every other has `n`.
        Some(lead + self.pods().saturating_sub(lead) / domains.saturating_sub(lost).max(1))
    }
}

fn is_private(units: &[Unit], key: usize) -> bool {
    let mut seen = FxHashSet::default();
    let mut domains = units.iter().filter_map(|unit| unit.domains[key]);
    domains.all(|domain| seen.insert(domain))
}
