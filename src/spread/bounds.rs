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
    pub(super) fn of(scene: &SearchInput, key: &str, losses: bool) -> Self {
        let unmodelled = scene.inexact_because();
        let problem = SearchProblem::new(scene, key, unmodelled.is_none());
        let mut effort = Effort(if unmodelled.is_some() { 0 } else { EFFORT });
        let parts: Vec<_> = problem
            .components()
            .iter()
            .map(|component| SearchedComponent::new(&problem, component, &mut effort))
            .collect();

        let outages = problem
            .domains
            .iter()
            .map(|domain| Outage {
                domain: domain.clone(),
                ..Outage::default()
            })
            .collect();
        let mut bounds = Self {
            exact: true,
            outages,
            ..Self::default()
        };
        let (mut most, mut effort) = (
            vec![0; problem.domains.len()],
            Effort(if losses { EFFORT } else { 0 }),
        );
        for part in &parts {
            let pending = part.pending();
            bounds.pending = Pending {
                min: bounds.pending.min + pending.min,
                max: bounds.pending.max + pending.max,
            };
            let mut known = BTreeMap::new();
            for (domain, target) in part.targets(most.len()).into_iter().enumerate() {
                let (held, survivors, pending) = *known.entry(target).or_insert_with(|| {
                    let (held, survivors) = part.before_loss(target);
                    let pending = part.after_loss(target, &mut effort);
                    bounds.exact &= pending.is_some() || !losses;
                    (held, survivors, pending.unwrap_or(part.pods() - survivors))
                });
                most[domain] += held;
                bounds.outages[domain].most_held += held;
                bounds.outages[domain].survivors += survivors;
                bounds.outages[domain].pending += pending;
            }
            bounds.exact &= part.ends.is_some();
        }
        bounds.inexact_because =
            (!bounds.exact).then(|| unmodelled.unwrap_or("the search passed its budget"));
        bounds.most_in_one_domain = most.iter().copied().max().unwrap_or(0);
        let fullest = most
            .iter()
            .position(|held| *held == bounds.most_in_one_domain);
        if let Some(fullest) = fullest.filter(|_| parts.iter().all(|part| part.ends.is_some())) {
            let mut held = vec![0; most.len()];
            parts.iter().for_each(|part| part.draw(fullest, &mut held));
            bounds.worst_case = problem.domains.into_iter().zip(held).collect();
        }
        bounds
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
        self.layout
            .classes
            .iter()
            .filter(|class| class.is_in_focus())
            .map(|class| class.pods * self.scale)
            .sum()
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
        let fits = |class: usize| {
            self.layout
                .blocks
                .iter()
                .enumerate()
                .any(|(at, block)| picked(at, block) && block.unit.fits[class])
        };
        self.layout
            .classes
            .iter()
            .enumerate()
            .filter(|(at, class)| class.is_in_focus() && fits(*at))
            .map(|(_, class)| class.pods * self.scale)
            .sum()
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
        let waiting = || {
            self.ends
                .iter()
                .flatten()
                .map(|end| self.pods() - self.placed(end, |_| true))
        };
        Pending {
            min: waiting()
                .min()
                .unwrap_or_else(|| self.pods() - self.able(|_, _| true)),
            max: waiting().max().unwrap_or(self.pods()),
        }
    }

    /// The most Pods that the target can hold, and the fewest that are elsewhere.
    fn before_loss(&self, target: Goal) -> (usize, usize) {
        let Some(ends) = &self.ends else {
            let on_key =
                (0..self.layout.counters.len()).filter(|at| self.layout.counters[*at].key == 0);
            return (
                on_key
                    .filter_map(|at| self.layout.ceiling(at, false))
                    .fold(self.able(|at, block| target.covers(at, block)), usize::min),
                0,
            );
        };
        let each = || ends.iter().map(|end| (self.held(end, target), end));
        (
            each().map(|(held, _)| held).max().unwrap_or(0),
            each()
                .map(|(held, end)| self.placed(end, |_| true) - held)
                .min()
                .unwrap_or(0),
        )
    }

    /// The most Pods left without a working node, from any end state, once the target is lost.
    fn after_loss(&self, target: Goal, effort: &mut Effort) -> Option<usize> {
        let (ends, mut layout) = (
            self.ends.as_ref().filter(|_| effort.0 > 0)?,
            self.layout.clone(),
        );
        let mut starts = Vec::new();
        if let Goal::UnitOf(at) = target {
            let block = &mut layout.blocks[at];
            let (size, members) = (
                block.members.len(),
                block.members.split_off(block.members.len() - 1),
            );
            let lost = Block {
                members,
                lost: true,
                ..block.clone()
            };
            layout.blocks.push(lost);
            for end in ends {
                let rows = || self.rows(end).filter(|row| row.block == at);
                if rows().map(|row| row.units).sum::<usize>() < size {
                    starts.push(end.clone());
                }
                starts.extend(rows().map(|row| {
                    let mut rest = end.clone();
                    rest.change(at, row.pods, false);
                    rest
                }));
            }
        } else {
            layout
                .blocks
                .iter_mut()
                .enumerate()
                .for_each(|(at, block)| block.lost = target.covers(at, block));
            starts.extend(
                ends.iter()
                    .map(|end| end.without(layout.classes.len(), |at| layout.blocks[at].lost)),
            );
        }
        layout
            .end_states(starts, effort)?
            .iter()
            .map(|end| self.pods() - self.placed(end, |at| !layout.blocks[at].lost))
            .max()
    }

    /// Adds to `held` an end state that puts the most Pods in the domain `fullest`.
    fn draw(&self, fullest: usize, held: &mut [usize]) {
        let target = self.targets(held.len())[fullest];
        let Some(end) = self
            .ends
            .iter()
            .flatten()
            .max_by_key(|end| self.held(end, target))
        else {
            return;
        };
        for (at, block) in self.layout.blocks.iter().enumerate() {
            let rows = self.rows(end).filter(|row| row.block == at);
            let mut loads: Vec<_> = rows
                .flat_map(|row| std::iter::repeat_n(self.on_unit(row), row.units))
                .collect();
            let mut domains: Vec<_> = block
                .members
                .iter()
                .flatten()
                .map(|domain| *domain as usize)
                .collect();
            loads.sort_unstable_by(|a, b| b.cmp(a));
            domains.sort_by_key(|domain| (*domain != fullest, *domain));
            domains
                .into_iter()
                .zip(loads)
                .for_each(|(domain, load)| held[domain] += load);
        }
    }
}
