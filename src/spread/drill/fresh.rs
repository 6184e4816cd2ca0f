//! Room from git alone: no Pod has a node yet, so any placement must be reckoned with.

use super::filters::Filters;
use super::occupancy::{Moment, Occupancy};
use super::reasons::{Places, skip_reason};
use super::reckoning::{PreemptibleRoom, Prospect, Reckoning, Room, preemptible_room};
use super::room::Rivals;
use crate::kube::{ClusterNode, Controller, PodSet, resources};
use crate::spread::{Progress, SelectorIndex};

/// The nodes with only the DaemonSets' Pods on them.
pub struct FreshCluster {
    filters: Filters,
    occupancy: Occupancy,
    preemptible: PreemptibleRoom,
    /// The Pods that are sure to be there, those of the first day, and all that autoscalers may add.
    lasting: Rivals,
    first_day: Rivals,
    at_peak: Rivals,
}

/// What room does to one set, where it does anything.
pub struct RoomBound {
    pub at_least: usize,
    pub at_most: usize,
    /// The least that each domain of the key asked about gets, if a Pod is left waiting.
    pub by_domain: Option<Vec<usize>>,
    pub reason: String,
}

/// Nodes that are surely too small for the Pods that can run only there.
pub struct Shortage {
    /// The set that asks for the most of what is short.
    pub set: usize,
    /// How many of its Pods get a node at best, if it would be short even alone.
    pub alone: Option<usize>,
    pub reason: String,
}

/// One set in a fresh cluster, with some nodes lost.
struct RoomQuestion<'a> {
    reckoning: Reckoning<'a>,
    places: Places<'a>,
    at: usize,
    set: &'a PodSet,
}

fn meets_the_scheduler(set: &PodSet) -> bool {
    set.replicas > 0 && set.controller != Controller::DaemonSet && set.needs.refusal.is_none()
}

impl FreshCluster {
    pub fn new(selectors: &SelectorIndex, nodes: &[ClusterNode]) -> Self {
        let sets = selectors.sets;
        let filters = Filters::new(selectors, nodes, &[], |at| meets_the_scheduler(&sets[at]));
        let mut occupancy = Occupancy::empty(&filters);
        for (at, set) in sets.iter().enumerate() {
            if set.controller == Controller::DaemonSet && set.replicas > 0 {
                for node in (0..nodes.len()).filter(|node| set.node_rules.admits(&nodes[*node])) {
                    occupancy.add_new(&filters, at, node);
                }
            }
        }
        let moment = Moment {
            filters: &filters,
            occupancy: &occupancy,
            lost: &vec![false; nodes.len()],
        };
        Self {
            preemptible: preemptible_room(moment, sets.iter().map(|set| set.needs.priority)),
            lasting: rivals(&filters, sets, sure_tenants),
            first_day: rivals(&filters, sets, |set| set.replicas),
            at_peak: rivals(&filters, sets, PodSet::peak_pods),
            filters,
            occupancy,
        }
    }

    fn reckoning<'a>(&'a self, rivals: &'a Rivals, lost: &'a [bool]) -> Reckoning<'a> {
        Reckoning {
            moment: Moment {
                filters: &self.filters,
                occupancy: &self.occupancy,
                lost,
            },
            rivals,
            at_risk: &[],
            preemptible: &self.preemptible,
        }
    }

    /// For so many Pods of the set `at`: on the first day, or once the domain `lost` is gone, with every other workload
    /// at its largest. `None` if room refuses no Pod that the rules admit.
    pub fn bound(
        &self,
        (at, set): (usize, &PodSet),
        pods: usize,
        (nodes, key): (&[ClusterNode], &str),
        lost: Option<&str>,
    ) -> Option<RoomBound> {
        if pods == 0 || !meets_the_scheduler(set) {
            return None;
        }
        let domains = nodes
            .iter()
            .map(|node| node.labels.get(key).map(String::as_str));
        let is_lost: Vec<_> = domains.map(|own| lost.is_some() && own == lost).collect();
        let rivals = if lost.is_some() {
            &self.at_peak
        } else {
            &self.first_day
        };
        let question = RoomQuestion {
            reckoning: self.reckoning(rivals, &is_lost),
            places: Places { nodes, key },
            at,
            set,
        };
        let prospect = question.reckoning.prospect(at, pods);
        let fill = prospect.at_least(Room::Preemptible);
        if fill.placed == pods
            || fill.placed >= question.at_most(&prospect, Room::Ignored)
            || !prospect.may_lack_room(|_, _| pods)
        {
            return None;
        }
        let at_most = question.at_most(&prospect, Room::Preemptible);
        let reason = (at_most < pods)
            .then(|| question.skip_reason_alone(pods))
            .flatten();
        let on_key = fill
            .by_domain
            .filter(|(on, _)| self.filters.keys[*on].label.as_deref() == Some(key));
        Some(RoomBound {
            at_least: fill.placed,
            at_most,
            by_domain: on_key.map(|(_, pods)| pods),
            reason: reason
                .or_else(|| Some(question.overload(&self.lasting)?.1))
                .unwrap_or("its room depends on how the Pods are packed".into()),
        })
    }

    /// Whether there is room for one Pod more than the set has, wherever its rules send that Pod.
    pub fn surge(&self, at: usize, set: &PodSet) -> Progress {
        if !meets_the_scheduler(set) {
            return Progress::Ends;
        }
        let lost = vec![false; self.filters.allocatable.len()];
        let prospect = self
            .reckoning(&self.at_peak, &lost)
            .prospect(at, set.replicas + 1);

        if prospect.seats(Room::Preemptible) <= set.replicas
            && !self.filters.suitable(at).is_empty()
        {
            Progress::Hangs
        } else if prospect.may_lack_room(|domains, slack| surge_seats(set, domains, slack)) {
            Progress::MayHang
        } else {
            Progress::Ends
        }
    }

    /// Each shortage once, whichever way the Pods are packed. Places are named by `key`.
    pub fn shortages(&self, sets: &[PodSet], nodes: &[ClusterNode], key: &str) -> Vec<Shortage> {
        let lost = vec![false; nodes.len()];
        let questions = (0..sets.len())
            .filter(|at| self.lasting.by_set[*at] > 0)
            .map(|at| RoomQuestion {
                reckoning: self.reckoning(&self.lasting, &lost),
                places: Places { nodes, key },
                at,
                set: &sets[at],
            });
        let mut found = Vec::new();
        let mut is_judged = vec![false; self.filters.node_sets.len()];
        for question in questions.clone() {
            if let Some(shortage) = question.shortage_alone() {
                found.push(shortage);
                // One mistake would also overload every set of nodes that holds these.
                let own = self.filters.suitable(question.at);
                for (is_judged, others) in is_judged.iter_mut().zip(&self.filters.node_sets) {
                    *is_judged |= own.iter().all(|node| others.holds[*node]);
                }
            }
        }
        for question in questions {
            if let Some(own) = self.filters.of_set(question.at)
                && !std::mem::replace(&mut is_judged[own.fits], true)
                && let Some((set, reason)) = question.overload(&self.lasting)
                && found.iter().all(|shortage| shortage.set != set)
            {
                found.push(Shortage {
                    set,
                    alone: None,
                    reason,
                });
            }
        }
        found
    }
}

/// A domain may hold its share of the old Pods and its share of the new at once.
fn surge_seats(set: &PodSet, domains: usize, slack: usize) -> usize {
    2 * (set.replicas.div_ceil(domains.max(1)) + slack)
}

/// The Pods that have no other nodes than these.
fn sure_tenants(set: &PodSet) -> usize {
    match set.may_get_more_nodes() {
        true => 0,
        false => set.lasting_pods(),
    }
}

fn rivals(filters: &Filters, sets: &[PodSet], pods: impl Fn(&PodSet) -> usize) -> Rivals {
    let each = sets.iter().map(|set| match meets_the_scheduler(set) {
        true => pods(set),
        false => 0,
    });
    Rivals::new(filters, each.collect())
}

impl RoomQuestion<'_> {
    fn at_most(&self, prospect: &Prospect, room: Room) -> usize {
        prospect.at_most(room, &self.reckoning.moment.gates(self.at))
    }

    fn shortage_alone(&self) -> Option<Shortage> {
        let pods = self.set.replicas;
        let prospect = self.reckoning.prospect(self.at, pods);
        let most = self.at_most(&prospect, Room::Preemptible);
        if most == pods || most >= self.at_most(&prospect, Room::Ignored) {
            return None;
        }
        Some(Shortage {
            set: self.at,
            alone: Some(most),
            reason: self.skip_reason_alone(pods)?,
        })
    }

    /// What stops so many of its Pods, with no other workload's in the way.
    fn skip_reason_alone(&self, pods: usize) -> Option<String> {
        /// Placing them one by one takes a time that grows with their square.
        const MOST_PLACED: usize = 2000;
        let start = self.reckoning.moment;
        let mut alone = start.occupancy.clone();
        for placed in 0..pods.min(MOST_PLACED) {
            let moment = Moment {
                occupancy: &alone,
                ..start
            };
            let Some(&node) = moment.open_nodes(self.at).first() else {
                let waiting = pods - placed;
                return Some(skip_reason(moment, self.places, self.at, self.set, waiting));
            };
            alone.add_new(start.filters, self.at, node);
        }
        None
    }

    /// If the Pods that can use only this set's nodes ask for more than those have: the set that asks for most, and the words.
    fn overload(&self, lasting: &Rivals) -> Option<(usize, String)> {
        let moment = self.reckoning.moment;
        let confined = lasting.confined_with(moment, self.at);
        for (resource, name) in moment.filters.resources.iter().enumerate() {
            let sets = confined.iter().copied();
            let asked = sets.map(|set| (set, self.asked(lasting, set, resource)));
            let total = asked
                .clone()
                .map(|(_, asked)| asked)
                .fold(0, i64::saturating_add);
            let nodes = moment.candidates(self.at);
            let free = nodes.map(|node| moment.occupancy.free[node][resource].max(0));
            if let short @ 1.. = total - free.fold(0, i64::saturating_add) {
                let (largest, _) = asked.rev().max_by_key(|(_, asked)| *asked)?;
                let short = resources::describe(name, short);
                let place = self.places.of(moment.candidates(self.at));
                return Some((largest, format!("{short} short{place}")));
            }
        }
        None
    }

    fn asked(&self, rivals: &Rivals, set: usize, resource: usize) -> i64 {
        let each = self.reckoning.moment.filters.shape(set).requests[resource];
        each.saturating_mul(rivals.by_set[set] as i64)
    }
}
