//! What the search does not see: quotas, room, volumes that stay behind, and Pods that nothing replaces.
//!
//! Each is a bound of its own, and can only make the search's answer worse.

use super::drill::{DISK_STAYS_ATTACHED, RoomBound, Shortage};
use super::problem::ClassRole;
use super::{Bounds, Cluster, Outage, Progress, WorstCase};
use crate::kube::{AccessMode, ClusterNode, Controller, HOSTNAME, PodSet, QuotaLine};

const PACKING: &str = "whether there is room depends on the packing";

/// How many of a set's Pods the API server makes.
struct Admitted {
    at_least: usize,
    at_most: usize,
    reason: Option<String>,
}

/// What keeps a rollout from making its one Pod more.
pub enum SurgeLimit<'a> {
    Quota(&'a QuotaLine),
    Room,
}

impl Bounds {
    fn doubt(&mut self, cause: &'static str) {
        self.exact = false;
        self.inexact_because.get_or_insert(cause);
    }
}

impl Outage {
    /// The Pods that are no longer sure to survive are no more sure to be replaced.
    fn keep_at_most(&mut self, survivors: usize) {
        self.pending += self.survivors.saturating_sub(survivors);
        self.survivors = self.survivors.min(survivors);
    }
}

fn has_attached_disk(set: &PodSet) -> bool {
    let mut volumes = set.claims.iter().flat_map(|claim| &claim.volume);
    volumes.any(|volume| volume.access == AccessMode::OneNode && volume.is_attached)
}

fn add_reason(reasons: &mut Vec<String>, reason: &str) {
    if !reasons.iter().any(|known| known == reason) {
        reasons.push(reason.into());
    }
}

impl<'a> WorstCase<'a, '_> {
    /// `members` must be ascending. Without `losses`, the outages' `pending` and `recovered` are only safe.
    pub fn bounds(&self, members: &[usize], losses: bool) -> Bounds {
        if let Some(bounds) = self.observed_bounds(members, losses) {
            return bounds;
        }
        let mut members = members.to_vec();
        members.retain(|at| self.selectors.sets[*at].replicas > 0);
        let admitted: Vec<_> = members
            .iter()
            .map(|at| self.admitted(&self.selectors.sets[*at]))
            .collect();
        let mut cast = self.cast(&members);
        let in_focus = cast
            .iter_mut()
            .filter(|(_, role)| *role == ClassRole::Focus);
        for ((set, _), admitted) in in_focus.zip(&admitted) {
            if admitted.at_least < set.replicas {
                set.to_mut().replicas = admitted.at_least;
            }
        }
        let mut bounds = Bounds::of(&self.search_input(cast), self.key, losses);
        let mut made = Vec::new();
        for (at, admitted) in members.into_iter().zip(admitted) {
            bounds.refused += self.selectors.sets[at].replicas - admitted.at_least;
            bounds.limits.extend(admitted.reason);
            if admitted.at_least < admitted.at_most {
                bounds.doubt("which Pods a quota admits depends on their order");
            }
            made.push((at, admitted.at_least));
        }
        self.limit_by_room(&mut bounds, &made);
        self.limit_by_volumes(&mut bounds, &made);
        for at in 0..bounds.outages.len() {
            self.settle(&mut bounds, at, &made, losses);
        }
        bounds
    }

    fn admitted(&self, set: &PodSet) -> Admitted {
        let pods = set.replicas;
        if let Some(refusal) = &set.needs.refusal {
            let reason = Some(format!("each Pod is refused: {}", refusal.cause));
            return Admitted {
                at_least: 0,
                at_most: 0,
                reason,
            };
        }
        let mut admitted = Admitted {
            at_least: pods,
            at_most: pods,
            reason: None,
        };
        for charge in &set.needs.charges {
            let line = &set.needs.quotas[charge.line];
            let others = line.used - charge.times(set.lasting_pods());
            let sure = charge.pods_within(line.hard - others);
            admitted.at_most = admitted.at_most.min(charge.pods_within(line.hard));
            if sure < admitted.at_least {
                admitted.at_least = sure;
                admitted.reason = Some(format!("{} does not hold all the Pods", line.describe()));
            }
        }
        admitted
    }

    /// The nodes, if they are known and have sizes.
    fn sized_nodes(&self) -> Option<&'a [ClusterNode]> {
        match self.cluster {
            Cluster::Nodes(nodes) if nodes.iter().any(|node| !node.allocatable.is_empty()) => {
                Some(nodes)
            }
            _ => None,
        }
    }

    /// Where the nodes are surely too small for all the sets.
    pub fn shortages(&self) -> Vec<Shortage> {
        let Some(nodes) = self.sized_nodes() else {
            return Vec::new();
        };
        let fresh = self.selectors.fresh_cluster(nodes);
        fresh.shortages(self.selectors.sets, nodes, self.key)
    }

    /// One for each of the sets, which come with their numbers of Pods. Empty if room plays no part.
    fn room_bounds(&self, made: &[(usize, usize)], lost: Option<&str>) -> Vec<Option<RoomBound>> {
        let Some(nodes) = self.sized_nodes() else {
            return Vec::new();
        };
        let fresh = self.selectors.fresh_cluster(nodes);
        let each = made.iter().map(|&(at, pods)| {
            fresh.bound(
                (at, &self.selectors.sets[at]),
                pods,
                (nodes, self.key),
                lost,
            )
        });
        let bounds: Vec<_> = each.collect();
        if bounds.iter().any(Option::is_some) {
            bounds
        } else {
            Vec::new()
        }
    }

    fn limit_by_room(&self, bounds: &mut Bounds, made: &[(usize, usize)]) {
        let rooms = self.room_bounds(made, None);
        if rooms.is_empty() {
            return;
        }
        let pods: usize = made.iter().map(|(_, pods)| pods).sum();
        let (mut at_least, mut at_most) = (pods, pods);
        for (room, (_, own)) in rooms.iter().zip(made) {
            match room {
                Some(room) => {
                    at_least -= own - room.at_least;
                    at_most -= own - room.at_most;
                    add_reason(&mut bounds.limits, &room.reason);
                }
                None => at_least = at_least.saturating_sub(bounds.pending.max.min(*own)),
            }
        }
        bounds.pending.max = bounds.pending.max.max(pods - at_least);
        bounds.pending.min = bounds.pending.min.max(pods - at_most);
        if at_least < at_most {
            bounds.doubt(PACKING);
        }
        let by_domain = match &rooms[..] {
            [Some(only)] => only.by_domain.as_deref(),
            _ => None,
        };
        for (at, outage) in bounds.outages.iter_mut().enumerate() {
            let elsewhere = by_domain.map_or(0, |pods| pods.iter().sum::<usize>() - pods[at]);
            let sure = at_least.saturating_sub(outage.most_held).max(elsewhere);
            outage.keep_at_most(sure);
        }
        bounds.most_in_one_domain = bounds.most_in_one_domain.min(at_most);
        bounds.worst_case.clear();
    }

    /// For volumes that put Pods in one domain whatever their rules say.
    fn limit_by_volumes(&self, bounds: &mut Bounds, made: &[(usize, usize)]) {
        let pods = made.iter().map(|(_, pods)| pods).sum();
        for set in made.iter().map(|(at, _)| &self.selectors.sets[*at]) {
            let Some(reason) = self.herded_by_volumes(set) else {
                continue;
            };
            if bounds.survivors() > 0 {
                add_reason(&mut bounds.limits, &reason);
                bounds.doubt("where its volumes are is not known");
                for outage in &mut bounds.outages {
                    outage.keep_at_most(0);
                }
                bounds.pending.max = pods;
                bounds.worst_case.clear();
            }
        }
    }

    /// Why all of the set's Pods may be in one domain.
    fn herded_by_volumes(&self, set: &PodSet) -> Option<String> {
        for claim in &set.claims {
            if claim
                .volume
                .as_ref()
                .is_some_and(|volume| volume.access != AccessMode::Many)
                && set.replicas > 1
                && set.controller != Controller::DaemonSet
            {
                let name = &claim.name;
                return Some(format!(
                    "its Pods share the claim `{name}`, which one node can mount"
                ));
            }
        }
        let early = set.needs.storage.placed_early_by.as_ref();
        let (class, _) = early.filter(|_| self.key != HOSTNAME)?;
        Some(format!(
            "StorageClass/{class} places its volumes before the Pods, and may put all in one zone"
        ))
    }

    /// Completes the outage `at`, in which the search has replaced every lost Pod that the rules let it.
    fn settle(&self, bounds: &mut Bounds, at: usize, made: &[(usize, usize)], losses: bool) {
        let pods: usize = made.iter().map(|(_, pods)| pods).sum();
        let lost = pods - bounds.outages[at].survivors;
        let rooms = match losses && lost > 0 {
            true => self.room_bounds(made, Some(&bounds.outages[at].domain)),
            false => Vec::new(),
        };
        let mut outage = std::mem::take(&mut bounds.outages[at]);
        let by_rules = outage.pending;
        let mut by_room = 0;
        for (room, (_, own)) in rooms.iter().zip(made) {
            by_room += room
                .as_ref()
                .map_or(by_rules.min(*own), |room| own - room.at_least);
        }
        if by_room.min(lost) > by_rules {
            outage.pending = by_room.min(lost);
            for room in rooms.iter().flatten() {
                add_reason(&mut outage.reasons, &room.reason);
                if room.at_least < room.at_most {
                    bounds.doubt(PACKING);
                }
            }
        }
        if outage.reasons.is_empty() && outage.pending > 0 && losses {
            outage.reasons = bounds.limits.clone();
            if outage.reasons.is_empty() {
                outage.reasons.extend(self.rule_in_the_way(made));
            }
        }
        self.hold_back(&mut outage, made, pods);
        bounds.outages[at] = outage;
    }

    /// The likeliest cause of Pods that the search leaves Pending after a loss.
    fn rule_in_the_way(&self, made: &[(usize, usize)]) -> Option<String> {
        let set = &self.selectors.sets[made.first()?.0];
        let mut on_key = set
            .hard_constraints()
            .filter(|constraint| constraint.key == self.key);
        let cause = if set.inexact_because().is_some() {
            "strew cannot follow all that places it"
        } else if set.needs.storage.confines() {
            "its volumes and its rules leave it no node"
        } else if on_key.any(|constraint| !constraint.honours_taints) {
            "its spread still counts the lost nodes; `nodeTaintsPolicy: Honor` would not"
        } else {
            "its rules leave it no node"
        };
        Some(cause.into())
    }

    /// Takes off the Pods that cannot leave their domain, and those that nothing replaces.
    fn hold_back(&self, outage: &mut Outage, made: &[(usize, usize)], pods: usize) {
        let lost = pods - outage.survivors;
        let mut unreplaced = 0;
        for &(at, own) in made.iter().filter(|_| lost > 0) {
            let set = &self.selectors.sets[at];
            if set.needs.storage.stays_in_zone && self.key != HOSTNAME {
                outage.pending = lost.min(outage.pending + own);
                add_reason(&mut outage.reasons, "its volume stays in the lost zone");
            }
            if let Some((spare, reason)) = self
                .replacements_made(set)
                .filter(|(spare, _)| *spare < own.min(lost))
            {
                unreplaced += own.min(lost) - spare;
                add_reason(&mut outage.reasons, &reason);
            }
        }
        let down = match made.len() {
            1 => outage.pending.max(unreplaced),
            _ => outage.pending + unreplaced,
        };
        outage.recovered = pods - down.min(lost);
    }

    /// The most lost Pods that get a successor with nobody stepping in, and why. `None` if all do.
    fn replacements_made(&self, set: &PodSet) -> Option<(usize, String)> {
        let why = match set.controller {
            Controller::StatefulSet => "a StatefulSet replaces no Pod that stays Terminating",
            Controller::DaemonSet => "a DaemonSet's Pod belongs to its node",
            Controller::Pod => "no controller replaces it",
            Controller::Custom => {
                "whether its operator replaces a Pod that stays Terminating is not known"
            }
            _ if set.needs.stays_on_lost_node => {
                "it tolerates a lost node for ever, so it is never evicted"
            }
            _ if set.needs.storage.is_exclusive => {
                "the lost Pod holds its `ReadWriteOncePod` claim"
            }
            _ if self.key == HOSTNAME && has_attached_disk(set) => DISK_STAYS_ATTACHED,
            _ => return spare_quota(set),
        };
        Some((0, why.into()))
    }

    /// Whether a rollout of the set `at` gets the quota and the room that it needs, and what it may lack.
    pub fn surge(&self, at: usize) -> (Progress, Option<SurgeLimit<'a>>) {
        let set = &self.selectors.sets[at];
        if set.needs.refusal.is_some() {
            return (Progress::Hangs, None);
        }
        if set.controller == Controller::DaemonSet || !set.keeps_every_old_pod() {
            return (Progress::Ends, None);
        }
        let room = match (self.snapshot, self.sized_nodes()) {
            _ if set.may_get_more_nodes() => Progress::Ends,
            (Some(snapshot), _) if !set.observed.is_empty() => {
                let each = set.observed.iter().map(|at| snapshot.surge(*at));
                each.max().unwrap_or(Progress::Ends)
            }
            (_, Some(nodes)) => self.selectors.fresh_cluster(nodes).surge(at, set),
            _ => Progress::Ends,
        };
        let mut worst = (room, (room != Progress::Ends).then_some(SurgeLimit::Room));
        for charge in &set.needs.charges {
            let line = &set.needs.quotas[charge.line];
            // Its own autoscaler takes it past the sizes at which no old Pod may go first.
            let at_peak = line.used_at_peak - charge.times(set.peak_pods() - set.replicas);
            let progress = match (line.used, at_peak) {
                (used, _) if charge.pods_within(line.hard - used) == 0 => Progress::Hangs,
                (_, used) if charge.pods_within(line.hard - used) == 0 => Progress::MayHang,
                _ => continue,
            };
            if progress >= worst.0 {
                worst = (progress, Some(SurgeLimit::Quota(line)));
            }
        }
        worst
    }
}

/// How many more Pods the quotas admit while the lost ones are Terminating, and why. `None` if no quota counts those.
fn spare_quota(set: &PodSet) -> Option<(usize, String)> {
    let mut spare = Vec::new();
    for charge in &set.needs.charges {
        let line = &set.needs.quotas[charge.line];
        if line.counts_ended_pods() {
            // The other workloads' lost Pods may be replaced first.
            let others = line.used - charge.times(set.lasting_pods());
            let why = format!("{} still counts the lost Pods", line.describe());
            spare.push((charge.pods_within(line.hard - line.used - others), why));
        }
    }
    spare.into_iter().min()
}
