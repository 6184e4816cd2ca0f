//! From end states to the numbers that matter. Components cannot affect each other, so their worst cases add up.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::layout::{Block, UnitLayout};
use super::problem::SearchProblem;
use super::search::{Effort, SearchState, StateRow};
use super::search_input::SearchInput;

/// For placing the Pods, and again for all outages together: some tenths of a second.
const EFFORT: usize = 60_000_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bounds {
    /// If false, the numbers are safe but may be worse than anything that can happen.
    pub exact: bool,
    /// Why they are not exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inexact_because: Option<&'static str>,
    /// They are for the one placement that a snapshot shows.
    #[serde(rename = "observed")]
    pub is_observed: bool,
    /// The most Pods that a quota or a limit range keeps from being made. They are not among the Pending.
    pub refused: usize,
    /// What holds Pods back, besides their own rules.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<String>,
    pub pending: Pending,
    pub most_in_one_domain: usize,
    pub outages: Vec<Outage>,
    /// The Pods in each domain in an end state that reaches `mostInOneDomain`. Empty if none was found.
    pub worst_case: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Pending {
    pub min: usize,
    pub max: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Outage {
    pub domain: String,
    /// The fewest Pods that still run when it is lost.
    pub survivors: usize,
    /// The most Pods that find no working node once the scheduler has placed what replacements it can.
    pub pending: usize,
    /// The fewest Pods that run once all has settled, with nobody stepping in.
    pub recovered: usize,
    /// Why the rest do not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// The most Pods that the domain can hold.
    #[serde(skip)]
    pub(super) most_held: usize,
}

impl Bounds {
    /// The fewest Pods that outlive the loss of any one domain.
    pub fn survivors(&self) -> usize {
        let each = self.outages.iter().map(|outage| outage.survivors);
        each.min().unwrap_or(0)
    }

    /// The fewest Pods that run again after the loss of any one domain.
    pub fn recovered(&self) -> usize {
        let each = self.outages.iter().map(|outage| outage.recovered);
        each.min().unwrap_or(0)
    }

    /// For the sets in focus, by their rules alone. Without `losses`, the outages' `pending` is only safe.
    pub(super) fn of(search_input: &SearchInput, key: &str, losses: bool) -> Self {
        let unmodelled = search_input.inexact_because();
        let problem = SearchProblem::new(search_input, key, unmodelled.is_none());
        let mut effort = Effort(if unmodelled.is_some() { 0 } else { EFFORT });
        let parts: Vec<_> = problem
            .components()
            .iter()
            .map(|component| SearchedComponent::new(&problem, component, &mut effort))
            .collect();

        let outages = problem.domains.iter().map(|domain| Outage {
            domain: domain.clone(),
            ..Outage::default()
        });
        let mut bounds = Self {
            exact: true,
            outages: outages.collect(),
            ..Self::default()
        };
        let mut effort = Effort(if losses { EFFORT } else { 0 });
        for part in &parts {
            bounds.add(part, losses, &mut effort);
        }
        if !bounds.exact {
            bounds.inexact_because = unmodelled.or(Some("the search passed its budget"));
        }
        let most = bounds.outages.iter().map(|outage| outage.most_held);
        // Of equals, `max_by_key` takes the last, and the first should win.
        if let Some((fullest, most)) = most.enumerate().rev().max_by_key(|(_, most)| *most) {
            bounds.most_in_one_domain = most;
            if parts.iter().all(|part| part.ends.is_some()) {
                let mut held = vec![0; problem.domains.len()];
                parts.iter().for_each(|part| part.draw(fullest, &mut held));
                bounds.worst_case = problem.domains.into_iter().zip(held).collect();
            }
        }
        bounds
    }

    fn add(&mut self, part: &SearchedComponent, losses: bool, effort: &mut Effort) {
        let pending = part.pending();
        self.pending.min += pending.min;
        self.pending.max += pending.max;
        self.exact &= part.ends.is_some();
        let (targets, mut known) = (part.targets(self.outages.len()), BTreeMap::new());
        for (outage, target) in self.outages.iter_mut().zip(targets) {
            let ((held, survivors), pending) = *known
                .entry(target)
                .or_insert_with(|| (part.before_loss(target), part.after_loss(target, effort)));
            self.exact &= pending.is_some() || !losses;
            outage.most_held += held;
            outage.survivors += survivors;
            outage.pending += pending.unwrap_or(part.pods() - survivors);
        }
    }
}

/// The fewest Pods in focus that outlive one of so many domains, over these end states.
pub(super) fn survivors_among(layout: UnitLayout, ends: Vec<SearchState>, domains: usize) -> usize {
    let part = SearchedComponent {
        layout,
        scale: 1,
        ends: Some(ends),
    };
    let targets = BTreeSet::from_iter(part.targets(domains));
    let each = targets.into_iter().map(|target| part.before_loss(target).1);
    each.min().unwrap_or(0)
}

/// One component, searched.
struct SearchedComponent {
    layout: UnitLayout,
    /// Pods that no check involves each go their own way, so one is searched and stands for this many.
    scale: usize,
    ends: Option<Vec<SearchState>>,
}

/// A domain of the key asked about, up to symmetry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    /// Whole blocks.
    Domain(u32),
    /// Any one unit of this block.
    UnitOf(usize),
    /// It has no node that matters to these Pods.
    Elsewhere,
}

impl Goal {
    fn covers(self, at: usize, block: &Block) -> bool {
        self == Self::UnitOf(at) || block.unit.domains[0].map(Self::Domain) == Some(self)
    }
}

impl SearchedComponent {
    fn new(problem: &SearchProblem, component: &[usize], effort: &mut Effort) -> Self {
        let mut layout = UnitLayout::new(problem, component);
        let scale = match &mut layout.classes[..] {
            [only] if only.checks.is_empty() => std::mem::replace(&mut only.pods, 1),
            _ => 1,
        };
        Self {
            ends: layout.end_states([SearchState::default()], effort),
            layout,
            scale,
        }
    }

    fn pods(&self) -> usize {
        let in_focus = self
            .layout
            .classes
            .iter()
            .filter(|class| class.is_in_focus());
        in_focus.map(|class| class.pods * self.scale).sum()
    }

    fn rows<'a>(&self, state: &'a SearchState) -> impl Iterator<Item = StateRow<'a>> + use<'a> {
        state.rows(self.layout.classes.len())
    }

    /// The Pods in focus on one unit of the row.
    fn on_unit(&self, row: StateRow) -> usize {
        row.pods
            .iter()
            .zip(&self.layout.classes)
            .map(|(pods, class)| *pods as usize * usize::from(class.is_in_focus()) * self.scale)
            .sum()
    }

    fn placed(&self, state: &SearchState, within: impl Fn(usize) -> bool) -> usize {
        self.rows(state)
            .filter(|row| within(row.block))
            .map(|row| self.on_unit(row) * row.units)
            .sum()
    }

    fn held(&self, state: &SearchState, target: Goal) -> usize {
        match target {
            Goal::UnitOf(block) => self
                .rows(state)
                .filter(|row| row.block == block)
                .map(|row| self.on_unit(row))
                .max()
                .unwrap_or(0),
            _ => self.placed(state, |at| target.covers(at, &self.layout.blocks[at])),
        }
    }

    /// The Pods in focus that could use one of the blocks picked, if they were alone.
    fn able(&self, picked: impl Fn(usize, &Block) -> bool) -> usize {
        let mut pods = 0;
        for (at, class) in self.layout.classes.iter().enumerate() {
            let mut blocks = self.layout.blocks.iter().enumerate();
            if class.is_in_focus()
                && blocks.any(|(number, block)| picked(number, block) && block.unit.fits[at])
            {
                pods += class.pods * self.scale;
            }
        }
        pods
    }

    fn targets(&self, domains: usize) -> Vec<Goal> {
        let mut targets = vec![Goal::Elsewhere; domains];
        for (at, block) in self.layout.blocks.iter().enumerate() {
            for domain in block.members.iter().flatten() {
                targets[*domain as usize] = if self.layout.private[0] {
                    Goal::UnitOf(at)
                } else {
                    Goal::Domain(*domain)
                };
            }
        }
        targets
    }

    fn pending(&self) -> Pending {
        let ends = self.ends.iter().flatten();
        let placed = ends.map(|end| self.placed(end, |_| true));
        let most = placed.clone().max();
        Pending {
            min: self.pods() - most.unwrap_or_else(|| self.able(|_, _| true)),
            max: self.pods() - placed.min().unwrap_or(0),
        }
    }

    /// The most Pods that the target can hold, and the fewest that are elsewhere.
    fn before_loss(&self, target: Goal) -> (usize, usize) {
        let Some(ends) = &self.ends else {
            let on_key =
                (0..self.layout.counters.len()).filter(|at| self.layout.counters[*at].key == 0);
            let ceilings = on_key.filter_map(|at| self.layout.ceiling(at, false));
            let able = self.able(|at, block| target.covers(at, block));
            return (ceilings.fold(able, usize::min), 0);
        };
        let ends = ends.iter();
        let held = ends.clone().map(|end| self.held(end, target));
        let elsewhere = ends.map(|end| self.placed(end, |_| true) - self.held(end, target));
        (held.max().unwrap_or(0), elsewhere.min().unwrap_or(0))
    }

    /// The most Pods left without a working node, from any end state, once the target is lost.
    fn after_loss(&self, target: Goal, effort: &mut Effort) -> Option<usize> {
        let ends = self.ends.as_ref().filter(|_| effort.0 > 0)?;
        let (mut layout, mut starts) = (self.layout.clone(), Vec::new());
        if let Goal::UnitOf(at) = target {
            let block = &mut layout.blocks[at];
            let lost = Block {
                members: block.members.split_off(block.members.len() - 1),
                lost: true,
                ..block.clone()
            };
            layout.blocks.push(lost);
            starts.extend(ends.iter().flat_map(|end| self.without_a_unit(end, at)));
        } else {
            for (at, block) in layout.blocks.iter_mut().enumerate() {
                block.lost = target.covers(at, block);
            }
            for end in ends {
                starts.push(end.without(layout.classes.len(), |at| layout.blocks[at].lost));
            }
        }
        let ends = layout.end_states(starts, effort)?;
        let running = ends
            .iter()
            .map(|end| self.placed(end, |at| !layout.blocks[at].lost));
        Some(self.pods() - running.min()?)
    }

    /// What is left of the state, for each kind of unit that the block can lose.
    fn without_a_unit(&self, state: &SearchState, block: usize) -> Vec<SearchState> {
        let (mut rests, mut occupied) = (Vec::new(), 0);
        for row in self.rows(state).filter(|row| row.block == block) {
            let mut rest = state.clone();
            rest.change(block, row.pods, false);
            rests.push(rest);
            occupied += row.units;
        }
        if occupied < self.layout.blocks[block].members.len() {
            rests.insert(0, state.clone());
        }
        rests
    }

    /// Adds to `held` an end state that puts the most Pods in the domain `fullest`.
    fn draw(&self, fullest: usize, held: &mut [usize]) {
        let target = self.targets(held.len())[fullest];
        let ends = self.ends.iter().flatten();
        let Some(end) = ends.max_by_key(|end| self.held(end, target)) else {
            return;
        };
        for (at, block) in self.layout.blocks.iter().enumerate() {
            let rows = self.rows(end).filter(|row| row.block == at);
            let mut loads: Vec<_> = rows
                .flat_map(|row| std::iter::repeat_n(self.on_unit(row), row.units))
                .collect();
            let mut domains = Vec::from_iter(block.members.iter().flatten().map(|at| *at as usize));
            loads.sort_unstable_by(|a, b| b.cmp(a));
            domains.sort_by_key(|domain| (*domain != fullest, *domain));
            for (domain, load) in domains.into_iter().zip(loads) {
                held[domain] += load;
            }
        }
    }
}
