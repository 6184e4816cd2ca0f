//! Whether a rollout ends: the same search, with old Pods leaving as their controller lets them.

use std::borrow::Cow;

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::layout::Layout;
use super::problem::{Problem, Role};
use super::search::{Effort, State, Turnover};
use super::{Cluster, SearchKey, WorstCase};
use crate::kube::{
    Access, Claim, ClusterNode, Controller, Direction, HOSTNAME, HostPort, PodSet, PodTerm,
    Strategy,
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

/// Whether two Pods of the set cannot always mount the claim at once. `machines` is empty if they are not known.
pub fn is_contended(claim: &Claim, set: &PodSet, machines: &[ClusterNode]) -> bool {
    claim
        .volume
        .as_ref()
        .is_some_and(|volume| match volume.access {
            Access::OnePod => true,
            Access::OneNode => volume.is_attached && !stays_on_one_node(set, machines),
            Access::Many => false,
        })
}

fn stays_on_one_node(set: &PodSet, machines: &[ClusterNode]) -> bool {
    let hosts = set.node_rules.values(HOSTNAME);
    let usable = machines.iter().filter(|it| set.node_rules.admits(it));
    let follows_a_pod = |term: &PodTerm| {
        term.required && term.direction == Direction::Toward && term.key == HOSTNAME
    };
    hosts.is_some_and(|hosts| hosts.len() <= 1)
        || (!machines.is_empty() && usable.count() <= 1)
        || set.terms.iter().any(follows_a_pod)
}

/// A claim that an old Pod holds until a new one, which needs it, is ready.
pub fn held_claim<'a>(set: &'a PodSet, machines: &[ClusterNode]) -> Option<&'a Claim> {
    if set.controller == Controller::DaemonSet || !set.keeps_every_old_pod() {
        return None;
    }
    let mut claims = set.claims.iter();
    claims.find(|claim| is_contended(claim, set, machines))
}

impl WorstCase<'_, '_> {
    /// The worst among the group's rollouts. `None` if it has none.
    pub fn rollout_of_group(&self, members: &[usize]) -> Option<Progress> {
        let mut judged = FxHashSet::default();
        let mut worst = None;
        for &at in members {
            let set = &self.census.sets[at];
            let likeness = SearchKey::of(self.census, at, members);
            if set.rollout.is_some() && likeness.is_none_or(|it| judged.insert(it)) {
                worst = worst.max(Some(self.rollout(at, set).max(self.volume_handover(set))));
            }
        }
        worst
    }

    fn volume_handover(&self, set: &PodSet) -> Progress {
        let machines = match self.cluster {
            Cluster::Nodes(machines) => machines,
            Cluster::Zones(_) => &[],
        };
        match held_claim(set, machines).and_then(|claim| claim.volume.as_ref()) {
            Some(volume) if volume.access == Access::OnePod => Progress::Hangs,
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
        let mut cast = self.cast(&[at]);
        cast.retain(|(_, role)| *role == Role::Bystander);
        cast.push((Cow::Owned(set.previous_revision()), Role::Outgoing));
        cast.push((Cow::Owned(set.clone()), Role::Focus));
        let sets = cast.len();
        let scene = self.scene(cast);
        // Pods that are told apart would each have to be replaced in their turn.
        if scene.inexact_because().is_some() || scene.sets.len() != sets {
            return Progress::Unknown;
        }
        let problem = Problem::new(&scene, self.key, true);
        match search(&problem, rollout.strategy, set.replicas) {
            Some(progress) if progress == Progress::Ends || !self.may_gain_domains => progress,
            _ => Progress::Unknown,
        }
    }
}

/// `None` if the effort runs out, or if the old Pods never all ran.
fn search(problem: &Problem, strategy: Strategy, replicas: usize) -> Option<Progress> {
    let component = problem.components().into_iter().next()?;
    let mut layout = Layout::new(problem, &component);
    if layout.classes.iter().all(|class| class.checks.is_empty()) {
        return Some(Progress::Ends);
    }
    let class = |role: Role| layout.classes.iter().position(|class| class.role == role);
    let (old, new) = (class(Role::Outgoing)?, class(Role::Focus)?);
    let mut effort = Effort(EFFORT);

    let mut before = layout.clone();
    before.classes[new].pods = 0;
    let mut starts = before.end_states([State::default()], &mut effort)?;
    starts.retain(|start| before.waiting(start).iter().all(|pods| *pods == 0));
    if starts.is_empty() {
        return None;
    }

    let pace = strategy.pace(replicas);
    layout.turnover = Some(Turnover {
        old,
        new,
        replicas,
        pace,
    });
    let ends = layout.end_states(starts, &mut effort)?;
    let is_done = |end: &&State| layout.waiting(end)[new] == pace.kept;
    Some(match ends.iter().filter(is_done).count() {
        0 => Progress::Hangs,
        done if done < ends.len() => Progress::MayHang,
        _ => Progress::Ends,
    })
}
