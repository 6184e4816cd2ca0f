//! Whether a rollout ends: the same search, with old Pods leaving as their controller lets them.

use std::borrow::Cow;

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::bounds::survivors_among;
use super::layout::UnitLayout;
use super::problem::{ClassRole, SearchProblem};
use super::search::{Effort, SearchState, Turnover};
use super::{Cluster, SearchKey, WorstCase};
use crate::kube::{
    AccessMode, Claim, ClusterNode, Controller, HOSTNAME, HostPort, PodSet, PodTerm, Strategy,
};

/// For one rollout: some hundredths of a second.
const EFFORT: usize = 10_000_000;

/// What becomes of a rollout or of a drain, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Ends,
    /// It rests on something that is not known.
    Unknown,
    /// It depends on where the Pods land, and in which order they go.
    MayHang,
    Hangs,
}

impl Progress {
    /// What follows `a rollout` or `a drain`.
    pub fn words(self) -> &'static str {
        match self {
            Self::Ends => "ends",
            Self::Unknown => "cannot be judged",
            Self::MayHang => "can hang",
            Self::Hangs => "hangs",
        }
    }
}

/// What keeps a DaemonSet's new Pod off the node where its old one runs.
pub enum SurgeBlock<'a> {
    Port(&'a HostPort),
    Term(&'a PodTerm),
}

/// A DaemonSet that surges keeps each old Pod until the new one runs on the same node.
pub fn surge_block(set: &PodSet) -> Option<SurgeBlock<'_>> {
    if set.controller != Controller::DaemonSet || !set.surges() {
        return None;
    }
    if let Some(port) = set.host_ports.first() {
        return Some(SurgeBlock::Port(port));
    }
    terms_against_old_pods(set).next().map(SurgeBlock::Term)
}

/// The required anti-affinities by which a set's new Pods shun its old ones.
pub fn terms_against_old_pods(set: &PodSet) -> impl Iterator<Item = &PodTerm> {
    let old = set.has_anti_affinity().then(|| set.previous_revision());
    set.anti_affinities()
        .filter(move |term| old.as_ref().is_some_and(|old| term.selects(set, old)))
}

/// Whether two Pods of the set cannot always mount the claim at once. `nodes` is empty if they are not known.
pub fn is_contended(claim: &Claim, set: &PodSet, nodes: &[ClusterNode]) -> bool {
    match &claim.volume {
        Some(volume) if volume.access == AccessMode::OneNode => {
            volume.is_attached && !stays_on_one_node(set, nodes)
        }
        Some(volume) => volume.access == AccessMode::OnePod,
        None => false,
    }
}

fn stays_on_one_node(set: &PodSet, nodes: &[ClusterNode]) -> bool {
    let hosts = set.node_rules.values(HOSTNAME);
    let usable = nodes.iter().filter(|node| set.node_rules.admits(node));
    hosts.is_some_and(|hosts| hosts.len() <= 1)
        || (!nodes.is_empty() && usable.count() <= 1)
        || set.required_affinities().any(|term| term.key == HOSTNAME)
}

/// A claim that an old Pod holds until a new one, which needs it, is ready.
pub fn held_claim<'a>(set: &'a PodSet, nodes: &[ClusterNode]) -> Option<&'a Claim> {
    if set.controller == Controller::DaemonSet || !set.keeps_every_old_pod() {
        return None;
    }
    let mut claims = set.claims.iter();
    claims.find(|claim| is_contended(claim, set, nodes))
}

impl WorstCase<'_, '_> {
    /// The worst among the group's rollouts. `None` if it has none.
    pub fn rollout_of_group(&self, members: &[usize]) -> Option<Progress> {
        let mut judged = FxHashSet::default();
        let mut worst = None;
        for &at in members {
            let set = &self.selectors.sets[at];
            if set.rollout.is_none() {
                continue;
            }
            worst = worst.max(Some(self.surge(at).0));
            if SearchKey::of(self.selectors, at, members).is_none_or(|key| judged.insert(key)) {
                worst = worst.max(Some(self.rollout(at, set).max(self.volume_handover(set))));
            }
        }
        worst
    }

    fn volume_handover(&self, set: &PodSet) -> Progress {
        let nodes = match self.cluster {
            Cluster::Nodes(nodes) => nodes,
            Cluster::Zones(_) => &[],
        };
        match held_claim(set, nodes).and_then(|claim| claim.volume.as_ref()) {
            Some(volume) if volume.access == AccessMode::OnePod => Progress::Hangs,
            Some(_) => Progress::MayHang,
            None => Progress::Ends,
        }
    }

    /// Whether the scheduler can place a rollout of `set`, which is the set `at` or a variant of it.
    pub fn rollout(&self, at: usize, set: &PodSet) -> Progress {
        let Some(rollout) = &set.rollout else {
            return Progress::Unknown;
        };
        if set.controller == Controller::DaemonSet {
            return surge_block(set).map_or(Progress::Ends, |_| Progress::Hangs);
        }
        let Some(problem) = self.rollout_problem(at, set, &[at]) else {
            return Progress::Unknown;
        };
        match progress(&problem, rollout.strategy, set.replicas) {
            Some(progress) if progress == Progress::Ends || !self.may_gain_domains => progress,
            _ => Progress::Unknown,
        }
    }

    /// The fewest of the members' Pods that outlive a domain once the set `at` has been rolled out. `None` if that cannot
    /// be searched.
    pub fn survivors_after_rollout(&self, at: usize, members: &[usize]) -> Option<usize> {
        let set = &self.selectors.sets[at];
        let problem = self.rollout_problem(at, set, members)?;
        let layout = rollout_layout(&problem)?;
        let (mut layout, mut ends) =
            rollout_ends(layout, set.rollout.as_ref()?.strategy, set.replicas)?;
        ends.retain(|end| layout.is_rolled_out(end));
        let mut counted = 0;
        for class in &mut layout.classes {
            if matches!(class.role, ClassRole::Focus | ClassRole::Sibling) {
                class.role = ClassRole::Focus;
                counted += class.pods;
            }
        }
        // Siblings that no hard rule ties to it are no part of this search.
        (counted == self.selectors.pods(members) && !ends.is_empty())
            .then(|| survivors_among(layout, ends, problem.domains.len()))
    }

    /// `set` takes the place of the set `at`, which is one of `members`.
    fn rollout_problem(&self, at: usize, set: &PodSet, members: &[usize]) -> Option<SearchProblem> {
        let mut cast = self.cast(members);
        cast.retain(|(other, _)| !std::ptr::eq(other.as_ref(), &self.selectors.sets[at]));
        for (_, role) in &mut cast {
            if *role == ClassRole::Focus {
                *role = ClassRole::Sibling;
            }
        }
        let mut new = set.clone();
        // Each such Pod comes back to where it was.
        new.needs.storage.reach_by_ordinal.clear();
        cast.push((Cow::Owned(new.previous_revision()), ClassRole::Outgoing));
        cast.push((Cow::Owned(new), ClassRole::Focus));
        let sets = cast.len();
        let search_input = self.search_input(cast);
        // Pods that are told apart would each have to be replaced in their turn.
        let is_exact = search_input.inexact_because().is_none() && search_input.sets.len() == sets;
        is_exact.then(|| SearchProblem::new(&search_input, self.key, true))
    }
}

fn rollout_layout(problem: &SearchProblem) -> Option<UnitLayout> {
    let component = problem.components().into_iter().next()?;
    Some(UnitLayout::new(problem, &component))
}

fn progress(problem: &SearchProblem, strategy: Strategy, replicas: usize) -> Option<Progress> {
    let layout = rollout_layout(problem)?;
    if layout.classes.iter().all(|class| class.checks.is_empty()) {
        return Some(Progress::Ends);
    }
    let (layout, ends) = rollout_ends(layout, strategy, replicas)?;
    let done = ends.iter().filter(|end| layout.is_rolled_out(end));
    Some(match done.count() {
        0 => Progress::Hangs,
        done if done < ends.len() => Progress::MayHang,
        _ => Progress::Ends,
    })
}

/// `None` if the effort runs out, or if the old Pods never all ran.
fn rollout_ends(
    mut layout: UnitLayout,
    strategy: Strategy,
    replicas: usize,
) -> Option<(UnitLayout, Vec<SearchState>)> {
    let old = ClassRole::Outgoing.among(&layout.classes)?;
    let new = ClassRole::Focus.among(&layout.classes)?;
    let mut effort = Effort(EFFORT);

    let mut before = layout.clone();
    before.classes[new].pods = 0;
    let mut starts = before.end_states([SearchState::default()], &mut effort)?;
    starts.retain(|start| before.waiting(start).iter().all(|pods| *pods == 0));
    if starts.is_empty() {
        return None;
    }

    layout.turnover = Some(Turnover {
        old,
        new,
        replicas,
        pace: strategy.pace(replicas),
    });
    let ends = layout.end_states(starts, &mut effort)?;
    Some((layout, ends))
}

impl UnitLayout {
    fn is_rolled_out(&self, end: &SearchState) -> bool {
        self.turnover
            .is_some_and(|turnover| self.waiting(end)[turnover.new] == turnover.pace.kept)
    }
}
