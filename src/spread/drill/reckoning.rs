//! Bounds on how many waiting Pods of a set get a node, with no search.
//!
//! The lower bound argues from the end: if a Pod is left waiting, every node refuses it, and that takes so many Pods.
//! So it holds for any order of arrival and any choice of node.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::filters::{Amounts, CountRule};
use super::occupancy::{Moment, RuleGate};
use super::room::{OpenNode, Pressure, Rivals};
use crate::kube::resources::UNLIMITED;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Free,
    /// With that of all Pods of lower priority, if the set may preempt.
    Preemptible,
    /// Only the rules bind.
    Ignored,
}

/// By priority, the room of each node without the Pods below it.
pub type PreemptibleRoom = FxHashMap<i64, Vec<Amounts>>;

#[derive(Clone, Copy)]
pub struct Reckoning<'a> {
    pub moment: Moment<'a>,
    pub rivals: &'a Rivals,
    /// By set, how many of its placed Pods may yet be preempted. Empty if none may.
    pub at_risk: &'a [usize],
    pub preemptible: &'a PreemptibleRoom,
}

/// A sure number of placed Pods.
#[derive(Default)]
pub struct Fill {
    pub placed: usize,
    /// A topology key, and the least that each of its domains gets if a Pod is left waiting.
    pub by_domain: Option<(usize, Vec<usize>)>,
}

/// For the sets with these priorities.
pub fn preemptible_room(moment: Moment, priorities: impl Iterator<Item = i64>) -> PreemptibleRoom {
    let mut rooms = PreemptibleRoom::default();
    for priority in priorities {
        rooms.entry(priority).or_insert_with(|| {
            let mut free = moment.occupancy.free.clone();
            for (node, free) in free.iter_mut().enumerate() {
                for pod in moment.below(priority, node) {
                    moment.filters.shapes[moment.occupancy.pods[pod].shape].give_back(free);
                }
            }
            free
        });
    }
    rooms
}

/// One set, with what stands in its way.
pub struct Prospect<'a> {
    reckoning: Reckoning<'a>,
    set: usize,
    wanted: usize,
    gates: Vec<CrowdedGate<'a>>,
}

struct CrowdedGate<'a> {
    gate: RuleGate<'a>,
    /// How many counted Pods of other sets may come, and how many counted Pods may go.
    coming: usize,
    going: usize,
}

impl CrowdedGate<'_> {
    /// How many Pods of the set the gate is sure to let onto the node, unless others close the node.
    fn allowed(&self, node: usize, wanted: usize) -> usize {
        let Self {
            gate,
            coming,
            going,
        } = self;
        let (check, count) = match (gate.rule.check, gate.count_at(node)) {
            (Some(check), Some(count)) => (check, count),
            (Some(_), None) => return usize::MAX,
            (None, Some(count)) if count > *going => return usize::MAX,
            (None, _) => return 0,
        };
        let floor = check.floor(gate.domains, gate.least.saturating_sub(*going));
        let headroom = check.headroom(count, floor);
        let own = if gate.rule.counts_own { wanted - 1 } else { 0 };
        match gate.key.is_private {
            true if gate.rule.counts_own => headroom,
            true if headroom > 0 => usize::MAX,
            false if headroom > coming + own => usize::MAX,
            _ => 0,
        }
    }

    /// How many open nodes the Pods of other sets can close.
    fn closable(&self) -> usize {
        let binds_by_node = self.gate.key.is_private && self.gate.rule.check.is_some();
        if binds_by_node { self.coming } else { 0 }
    }

    /// Whether the set's own Pods fill its domains.
    fn shares_out(&self) -> bool {
        self.gate.rule.check.is_some() && self.gate.rule.counts_own
    }

    /// What each domain gets before a Pod is left waiting, if it has these seats and the counts are off by `shift`.
    fn share_out(&self, seats: &[usize], shift: isize) -> Vec<usize> {
        let gate = &self.gate;
        let Some(check) = gate.rule.check else {
            return seats.to_vec();
        };
        let domains = gate.counts.iter().zip(seats);
        let full = domains
            .clone()
            .filter_map(|(count, seats)| Some((*count)? + seats));
        let least = full.min().unwrap_or(0).saturating_add_signed(shift);
        let floor = check.floor(gate.domains, least);
        let each =
            domains.map(|(count, seats)| check.headroom(count.unwrap_or(0), floor).min(*seats));
        each.collect()
    }
}

impl<'a> Reckoning<'a> {
    /// How many of the Pods that an affinity follows are about to go.
    fn leaving_company(self, rule: &CountRule) -> usize {
        if rule.check.is_some() {
            return 0;
        }
        let pods = rule
            .counted
            .iter()
            .flat_map(|set| self.moment.occupancy.pods_of(*set));
        pods.filter(|pod| pod.is_leaving(self.moment.lost)).count()
    }

    /// `wanted` must not be 0.
    pub fn prospect(self, set: usize, wanted: usize) -> Prospect<'a> {
        let gates = self.moment.gates(set).into_iter().map(|gate| {
            let counted = gate.rule.counted.iter();
            let going = counted.clone().filter_map(|other| self.at_risk.get(*other));
            let others = counted.filter(|other| **other != set);
            let coming = others
                .map(|other| self.rivals.by_set[*other] + self.at_risk.get(*other).unwrap_or(&0));
            CrowdedGate {
                coming: coming.sum(),
                going: going.sum::<usize>() + self.leaving_company(gate.rule),
                gate,
            }
        });
        Prospect {
            reckoning: self,
            set,
            wanted,
            gates: gates.collect(),
        }
    }
}

/// The room that a bound counts on.
struct Supply<'a> {
    /// `None` if every node has `unlimited`.
    free: Option<&'a [Amounts]>,
    unlimited: Amounts,
    pressure: Pressure,
}

impl Supply<'_> {
    fn of(&self, node: usize) -> &Amounts {
        self.free.map_or(&self.unlimited, |free| &free[node])
    }
}

impl<'a> Prospect<'a> {
    fn supply(&self, room: Room) -> Supply<'a> {
        let Reckoning {
            moment,
            rivals,
            preemptible,
            ..
        } = self.reckoning;
        let priority = moment.filters.shape(self.set).priority;
        let (free, gives_way_below) = match room {
            Room::Ignored => (None, i64::MIN),
            Room::Preemptible if moment.filters.may_preempt(self.set) => {
                (Some(preemptible[&priority].as_slice()), priority)
            }
            Room::Free | Room::Preemptible => (Some(moment.occupancy.free.as_slice()), i64::MIN),
        };
        let pressure = free.map(|free| rivals.pressure(moment, self.set, gives_way_below, free));
        Supply {
            free,
            unlimited: vec![UNLIMITED; moment.filters.resources.len()],
            pressure: pressure.unwrap_or_default(),
        }
    }

    /// The nodes that have room for a Pod, and that these gates are sure to leave open.
    fn openings<'s>(&self, supply: &'s Supply, gates: &[&CrowdedGate]) -> Vec<OpenNode<'s>> {
        let moment = self.reckoning.moment;
        let mut openings = Vec::new();
        for node in moment.candidates(self.set) {
            let each = gates.iter().map(|gate| gate.allowed(node, self.wanted));
            let (free, allowed) = (supply.of(node), each.min().unwrap_or(usize::MAX));
            if allowed > 0 && moment.filters.shape(self.set).fits_in(free) {
                openings.push(OpenNode {
                    node,
                    free,
                    allowed,
                });
            }
        }
        openings
    }

    /// The sure seats under `gates` in each domain of `divider`, or with none, on all nodes together.
    fn sure_seats(
        &self,
        supply: &Supply,
        gates: &[&CrowdedGate],
        divider: Option<&CrowdedGate>,
    ) -> Vec<usize> {
        let shape = self.reckoning.moment.filters.shape(self.set);
        let closed = gates.iter().map(|gate| gate.closable()).sum();
        let domains = by_domain(self.openings(supply, gates), divider);
        let each = domains.iter();
        each.map(|open| supply.pressure.sure_seats(shape, open, closed, self.wanted))
            .collect()
    }

    fn gates_but(&self, left_out: &CrowdedGate) -> Vec<&CrowdedGate<'a>> {
        let others = self.gates.iter();
        others
            .filter(|gate| !std::ptr::eq(*gate, left_out))
            .collect()
    }

    pub fn at_least(&self, room: Room) -> Fill {
        let supply = self.supply(room);
        let mut best = Fill {
            placed: self.sure_seats(&supply, &Vec::from_iter(&self.gates), None)[0],
            by_domain: None,
        };
        for divider in self.gates.iter().filter(|gate| gate.shares_out()) {
            if best.placed < self.wanted {
                let fill = self.fill_by(divider, &supply);
                if fill.placed >= best.placed {
                    best = fill;
                }
            }
        }
        best
    }

    fn fill_by(&self, divider: &CrowdedGate, supply: &Supply) -> Fill {
        let gate = &divider.gate;
        let seats = self.sure_seats(supply, &self.gates_but(divider), Some(divider));
        let shares = divider.share_out(&seats, -(divider.going as isize));
        let mut placed = shares.iter().sum::<usize>().saturating_sub(divider.coming);
        // A spread rule never closes the emptiest domain, so that one must be full.
        if gate
            .rule
            .check
            .is_some_and(|check| gate.domains >= check.min_domains)
        {
            let domains = gate.counts.iter().zip(&seats);
            let taking_part = domains.filter_map(|(count, seats)| count.and(Some(*seats)));
            placed = placed.max(taking_part.min().unwrap_or(0));
        }
        Fill {
            placed: placed.min(self.wanted),
            by_domain: (divider.coming == 0).then_some((gate.rule.key, shares)),
        }
    }

    /// If no placed Pod is preempted by another set. `before` is this set's gates at their most lenient: the Pods of a
    /// lost domain still count there until they are evicted.
    pub fn at_most(&self, room: Room, before: &[RuleGate]) -> usize {
        let supply = self.supply(room);
        let mut open = self.openings(&supply, &[]);
        for crowded in &self.gates {
            let gate = &crowded.gate;
            let may_open =
                gate.rule.is_spread() || (gate.rule.check.is_none() && crowded.coming > 0);
            open.retain(|at| may_open || gate.admits(at.node));
        }
        let mut most = self.seats_among(&open).min(self.wanted);
        for (divider, before) in self.gates.iter().zip(before) {
            let domain_of = &divider.gate.key.domain_of;
            if divider.shares_out() && open.iter().all(|at| domain_of[at.node].is_some()) {
                let domains = by_domain(open.clone(), Some(divider));
                let seats: Vec<_> = domains.iter().map(|open| self.seats_among(open)).collect();
                let shift = divider.coming + self.floor_lent(&divider.gate, before);
                most = most.min(divider.share_out(&seats, shift as isize).iter().sum());
            }
        }
        most
    }

    /// How many of its Pods the nodes hold, with no rule and no other waiting Pod in the way.
    pub fn seats(&self, room: Room) -> usize {
        self.seats_among(&self.openings(&self.supply(room), &[]))
    }

    fn seats_among(&self, open: &[OpenNode]) -> usize {
        let shape = self.reckoning.moment.filters.shape(self.set);
        let each = open.iter().map(|at| shape.seats_in(at.free));
        each.map(|seats| seats.min(self.wanted)).sum()
    }

    /// How far the Pods that are yet to be evicted can raise the floor of a spread rule.
    fn floor_lent(&self, after: &RuleGate, before: &RuleGate) -> usize {
        let moment = self.reckoning.moment;
        let lost = (0..moment.lost.len()).filter(|node| moment.lost[*node]);
        let lost: BTreeSet<_> = lost
            .filter_map(|node| moment.domain_for(after.rule, node))
            .collect();
        let lent: Vec<_> = lost
            .into_iter()
            .map(|domain| before.counts[domain].unwrap_or(0) - after.counts[domain].unwrap_or(0))
            .collect();
        match lent[..] {
            // A replacement comes only once a Pod is evicted, and that one no longer counts.
            [only] if only >= self.wanted => only - 1,
            _ if self.has_empty_lost_node(before) => 0,
            _ => lent.into_iter().max().unwrap_or(0),
        }
    }

    fn has_empty_lost_node(&self, gate: &RuleGate) -> bool {
        let moment = self.reckoning.moment;
        let mut lost = (0..moment.lost.len()).filter(|node| moment.lost[*node]);
        gate.key.is_private
            && lost.any(|node| {
                moment.domain_for(gate.rule, node).is_some() && gate.count_at(node) == Some(0)
            })
    }

    /// Whether a lack of room can cost it a seat that its rules would give. A domain of a spread rule needs as many
    /// seats as `need` says, from the number of domains and the rule's slack.
    pub fn may_lack_room(&self, need: impl Fn(usize, usize) -> usize) -> bool {
        let (real, ideal) = (self.supply(Room::Preemptible), self.supply(Room::Ignored));
        let mut dividers = vec![None];
        for crowded in &self.gates {
            let gate = &crowded.gate;
            let fills_every_node =
                gate.rule.is_spread() && self.wanted + crowded.coming > gate.domains;
            if !gate.key.is_private || fills_every_node {
                dividers.push(Some(crowded));
            }
        }
        dividers.into_iter().any(|divider| {
            let mut gates =
                divider.map_or(Vec::from_iter(&self.gates), |gate| self.gates_but(gate));
            gates
                .retain(|crowded| crowded.gate.key.is_private && crowded.gate.rule.check.is_some());
            let rule =
                divider.and_then(|crowded| Some((crowded.gate.domains, crowded.gate.rule.check?)));
            let need = match rule {
                Some((_, check)) if check.is_exclusion() => 1,
                Some((domains, check)) => need(domains, check.slack),
                None => self.wanted,
            };
            let by_rules = self.sure_seats(&ideal, &gates, divider);
            let may_be_shut_out = gates.iter().any(|gate| gate.closable() > 0);
            let is_crowded = may_be_shut_out && by_rules.iter().any(|seats| *seats < need);
            // Any one node may then be all that is left to it.
            if is_crowded || divider.is_some_and(|crowded| self.has_node_outside(&crowded.gate)) {
                return self.may_fill_a_node(&real, &ideal, &gates);
            }
            let sure = self.sure_seats(&real, &gates, divider);
            let mut pairs = sure.into_iter().zip(by_rules);
            pairs.any(|(sure, by_rules)| sure < by_rules.min(need))
        })
    }

    /// Whether one of its nodes lacks the gate's key, and so is in no domain.
    fn has_node_outside(&self, gate: &RuleGate) -> bool {
        let mut nodes = self.reckoning.moment.candidates(self.set);
        nodes.any(|node| gate.key.domain_of[node].is_none())
    }

    /// Whether some node that these gates leave open is not sure of room for all the Pods that they allow there.
    fn may_fill_a_node(&self, real: &Supply, ideal: &Supply, gates: &[&CrowdedGate]) -> bool {
        let shape = self.reckoning.moment.filters.shape(self.set);
        self.openings(ideal, gates).into_iter().any(|opening| {
            let (free, pods) = (real.of(opening.node), opening.allowed.min(self.wanted));
            let alone = [OpenNode { free, ..opening }];
            !shape.fits_in(free) || real.pressure.sure_seats(shape, &alone, 0, pods) < pods
        })
    }
}

/// With no divider, all are in one.
fn by_domain<'s>(open: Vec<OpenNode<'s>>, divider: Option<&CrowdedGate>) -> Vec<Vec<OpenNode<'s>>> {
    let Some(CrowdedGate { gate, .. }) = divider else {
        return vec![open];
    };
    let mut domains = vec![Vec::new(); gate.key.domains];
    for opening in open {
        if let Some(domain) = gate.key.domain_of[opening.node] {
            domains[domain as usize].push(opening);
        }
    }
    domains
}
