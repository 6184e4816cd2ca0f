//! Every end state that the filters allow, in any order of arrival. In an end state no waiting Pod can be placed,
//! and no rollout can remove one.

use rustc_hash::FxHashSet;

use super::layout::{Block, UnitLayout};
use super::problem::SkewCheck;
use crate::kube::Pace;

/// The occupied units, as sorted rows of: block, how many units are so, then the Pods of each class on one of them.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct SearchState(Vec<u32>);

#[derive(Clone, Copy)]
pub(super) struct StateRow<'a> {
    pub block: usize,
    pub units: usize,
    pub pods: &'a [u32],
}

/// How much work is left, in words of state touched. It makes giving up the same on every machine.
pub(super) struct Effort(pub usize);

impl Effort {
    pub fn spend(&mut self, work: usize) -> Option<()> {
        self.0 = self.0.saturating_sub(work);
        (self.0 > 0).then_some(())
    }
}

/// A controller that replaces the Pods of one class with those of another.
#[derive(Clone, Copy)]
pub(super) struct Turnover {
    pub old: usize,
    pub new: usize,
    pub replicas: usize,
    pub pace: Pace,
}

impl Turnover {
    /// Cuts `waiting` down to the Pods that the controller has made by now. Returns whether it removes an old one.
    fn step(&self, waiting: &mut [usize]) -> bool {
        let (replicas, pace) = (self.replicas, self.pace);
        let (old, new) = (replicas - waiting[self.old], replicas - waiting[self.new]);
        let made = (replicas + pace.surge - old).min(replicas - pace.kept);
        (waiting[self.old], waiting[self.new]) = (0, made.saturating_sub(new));
        old > pace.kept && old + new + pace.unavailable > replicas
    }
}

impl SearchState {
    /// With one Pod of a class more on a unit of the row, or one fewer.
    fn with_pod(&self, row: StateRow, class: usize, change: i32) -> Self {
        let mut pods = row.pods.to_vec();
        pods[class] = pods[class].saturating_add_signed(change);
        let mut next = self.clone();
        next.change(row.block, row.pods, false);
        if pods.iter().any(|pods| *pods > 0) {
            next.change(row.block, &pods, true);
        }
        next
    }

    pub fn rows(&self, classes: usize) -> impl Iterator<Item = StateRow<'_>> {
        self.0.chunks_exact(classes + 2).map(|row| StateRow {
            block: row[0] as usize,
            units: row[1] as usize,
            pods: &row[2..],
        })
    }

    /// Adds a unit so occupied, or takes one away.
    pub fn change(&mut self, block: usize, pods: &[u32], add: bool) {
        let width = pods.len() + 2;
        let at = self
            .rows(pods.len())
            .take_while(|row| (row.block, row.pods) < (block, pods))
            .count()
            * width;
        let found = self
            .0
            .get(at..at + width)
            .is_some_and(|row| row[0] as usize == block && row[2..] == *pods);
        match (found, add) {
            (true, true) => self.0[at + 1] += 1,
            (true, false) if self.0[at + 1] > 1 => self.0[at + 1] -= 1,
            (true, false) => drop(self.0.drain(at..at + width)),
            (false, true) => drop(self.0.splice(
                at..at,
                [block as u32, 1].into_iter().chain(pods.iter().copied()),
            )),
            (false, false) => {}
        }
    }

    pub fn without(&self, classes: usize, gone: impl Fn(usize) -> bool) -> Self {
        let rows = self.0.chunks_exact(classes + 2);
        let kept = rows.filter(|row| !gone(row[0] as usize));
        Self(kept.flatten().copied().collect())
    }
}

/// One counter's view of one state.
#[derive(Default)]
struct Counts {
    /// The domains that take part; for a private key, none are listed.
    listed: Vec<u32>,
    domains: usize,
    by_domain: Vec<usize>,
    floor: usize,
}

impl UnitLayout {
    fn takes_part(&self, block: &Block, counter: usize) -> bool {
        // A block is empty once its only unit is lost.
        block.unit.takes_part[counter]
            && !block.members.is_empty()
            && !(block.lost && self.counters[counter].drops_lost)
    }

    fn counted(&self, counter: usize, pods: &[u32]) -> usize {
        pods.iter()
            .zip(&self.counters[counter].counts)
            .map(|(pods, counts)| *pods as usize * usize::from(*counts))
            .sum()
    }

    /// For each class, the Pods that are on no node.
    pub fn waiting(&self, state: &SearchState) -> Vec<usize> {
        let mut waiting: Vec<_> = self.classes.iter().map(|class| class.pods).collect();
        for row in state.rows(self.classes.len()) {
            for (waiting, pods) in waiting.iter_mut().zip(row.pods) {
                *waiting -= *pods as usize * row.units;
            }
        }
        waiting
    }

    /// `None` if the effort runs out.
    pub fn end_states(
        &self,
        starts: impl IntoIterator<Item = SearchState>,
        effort: &mut Effort,
    ) -> Option<Vec<SearchState>> {
        let counters = 0..self.counters.len();
        let mut counts: Vec<_> = counters.map(|at| self.blank_counts(at)).collect();
        let mut seen = FxHashSet::default();
        let mut open: Vec<_> = starts
            .into_iter()
            .filter(|state| seen.insert(state.clone()))
            .collect();
        let mut ends = Vec::new();
        while let Some(state) = open.pop() {
            let size = state.0.len();
            effort.spend((size + self.blocks.len()) * (counts.len() + self.classes.len()))?;
            let moves = self.moves(&state, &mut counts);
            effort.spend(moves.len() * (size + 24))?;
            if moves.is_empty() {
                ends.push(state);
            }
            for next in moves {
                if !seen.contains(&next) {
                    seen.insert(next.clone());
                    open.push(next);
                }
            }
        }
        Some(ends)
    }

    /// The states that one step of the scheduler or of a rollout leads to. `counts` is only room to work in.
    fn moves(&self, state: &SearchState, counts: &mut [Counts]) -> Vec<SearchState> {
        let classes = self.classes.len();
        let mut free: Vec<_> = self.blocks.iter().map(Block::size).collect();
        for row in state.rows(classes) {
            free[row.block] -= row.units;
        }
        for (counter, counts) in counts.iter_mut().enumerate() {
            self.count(counter, state, &free, counts);
        }
        let (mut waiting, mut moves) = (self.waiting(state), Vec::new());
        if let Some(turnover) = &self.turnover
            && turnover.step(&mut waiting)
        {
            for row in state.rows(classes).filter(|row| row.pods[turnover.old] > 0) {
                moves.push(state.with_pod(row, turnover.old, -1));
            }
        }
        let nothing = vec![0; classes];
        let with_room = (0..free.len()).filter(|block| free[*block] > 0);
        let empty = with_room.map(|block| StateRow {
            block,
            units: 0,
            pods: &nothing,
        });
        for row in state.rows(classes).chain(empty) {
            for (class, waiting) in waiting.iter().enumerate() {
                if *waiting > 0 && self.admits(class, row, counts) {
                    moves.push(state.with_pod(row, class, 1));
                }
            }
        }
        moves
    }

    fn blank_counts(&self, counter: usize) -> Counts {
        let key = self.counters[counter].key;
        let blocks = self.blocks.iter();
        let blocks = blocks.filter(|block| self.takes_part(block, counter));
        if self.private[key] {
            return Counts {
                domains: blocks.map(|block| block.members.len()).sum(),
                ..Counts::default()
            };
        }
        let mut listed: Vec<_> = blocks.filter_map(|block| block.unit.domains[key]).collect();
        listed.sort_unstable();
        listed.dedup();
        Counts {
            domains: listed.len(),
            by_domain: vec![0; listed.last().map_or(0, |last| *last as usize + 1)],
            listed,
            floor: 0,
        }
    }

    fn count(&self, counter: usize, state: &SearchState, free: &[usize], counts: &mut Counts) {
        let key = self.counters[counter].key;
        let rows = state
            .rows(self.classes.len())
            .filter(|row| self.takes_part(&self.blocks[row.block], counter));
        if self.private[key] {
            let has_empty =
                self.blocks.iter().zip(free).any(|(block, free)| {
                    self.takes_part(block, counter) && (block.roomy || *free > 0)
                });
            let least = rows.map(|row| self.counted(counter, row.pods));
            counts.floor = if has_empty {
                0
            } else {
                least.min().unwrap_or(0)
            };
            return;
        }
        counts.by_domain.fill(0);
        for row in rows {
            if let Some(domain) = self.blocks[row.block].unit.domains[key] {
                counts.by_domain[domain as usize] += self.counted(counter, row.pods) * row.units;
            }
        }
        let listed = counts.listed.iter();
        let each = listed.map(|domain| counts.by_domain[*domain as usize]);
        counts.floor = each.min().unwrap_or(0);
    }

    fn admits(&self, class: usize, row: StateRow, counts: &[Counts]) -> bool {
        let block = &self.blocks[row.block];
        let mut checks = self.classes[class].checks.iter();
        block.unit.fits[class]
            && (!block.lost || self.classes[class].outlasts)
            && checks.all(|check| self.passes(*check, row, &counts[check.counter]))
    }

    fn passes(&self, check: SkewCheck, row: StateRow, counts: &Counts) -> bool {
        let (block, key) = (&self.blocks[row.block], self.counters[check.counter].key);
        let here = match block.unit.domains[key] {
            // Anti-affinity does not hold where the label is missing.
            None => 0,
            Some(_) if self.private[key] && block.roomy => 0,
            Some(_) if self.private[key] => self.counted(check.counter, row.pods),
            Some(domain) => counts.by_domain[domain as usize],
        };
        check.headroom(here, check.floor(counts.domains, counts.floor)) > 0
    }
}
