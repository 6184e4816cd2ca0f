//! For a cluster of any size: the least and the most Pods of each set that run once a loss has settled.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::events::Loss;
use super::occupancy::{Occupancy, PlacedPod};
use super::reckoning::{Reckoning, Room, preemptible_room};
use super::room::Rivals;
use crate::parallel;

/// Victims can preempt in their turn. Past so many rounds of that, every Pod below a preemptor is taken to be at risk.
const MOST_ROUNDS: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub least: usize,
    pub most: usize,
    /// A set whose Pods may preempt some of these.
    pub threat: Option<usize>,
    /// It gets fewer if other Pods are first to the quota.
    pub races_for_quota: bool,
}

/// What preemption may do.
#[derive(Default)]
struct Risk {
    /// By set, the most victims, and a set that may take them.
    victims: Vec<usize>,
    threats: Vec<Option<usize>>,
    /// What their replacements may ask for in all, and their highest priority.
    demand: Option<(Vec<f64>, i64)>,
}

/// What becomes of one set's waiting Pods, victims included.
#[derive(Clone, Copy, Default)]
struct Placing {
    least: usize,
    most: usize,
    /// How often they may look for victims.
    preemptors: usize,
    races_for_quota: bool,
}

impl Loss<'_> {
    /// By set. `evicted` is the cluster after all evictions.
    pub fn estimate(&self, evicted: &Occupancy) -> Vec<Estimate> {
        let mut preemptors = vec![0; evicted.wanted.len()];
        let mut risk = self.risk(evicted, &preemptors);
        let mut placings = self.placings(evicted, &risk);
        for round in 0.. {
            let mut has_grown = false;
            for (known, placing) in preemptors.iter_mut().zip(&placings) {
                if placing.preemptors > *known {
                    *known = if round < MOST_ROUNDS {
                        placing.preemptors
                    } else {
                        u32::MAX as usize
                    };
                    has_grown = true;
                }
            }
            if !has_grown {
                break;
            }
            risk = self.risk(evicted, &preemptors);
            placings = self.placings(evicted, &risk);
        }
        let may_free_room = preemptors.iter().any(|pods| *pods > 0);
        let each = placings.into_iter().enumerate().map(|(set, placing)| {
            let survivors = self.at(evicted).running(set);
            let most = match may_free_room || self.may_return_to_lost_node(set) {
                true => evicted.wanted[set],
                false => placing.most,
            };
            let live = evicted.pods_of(set).filter(|pod| !self.lost[pod.node]);
            let unready = live.filter(|pod| pod.is_active()).count() - survivors;
            Estimate {
                least: (survivors + placing.least).saturating_sub(risk.victims[set]),
                most: survivors + most + unready.min(risk.victims[set]),
                threat: risk.threats[set],
                races_for_quota: placing.races_for_quota,
            }
        });
        each.collect()
    }

    fn placings(&self, evicted: &Occupancy, risk: &Risk) -> Vec<Placing> {
        let moment = self.at(evicted);
        let sets: Vec<_> = (0..evicted.wanted.len()).collect();
        let mut wanted = evicted.wanted.clone();
        for &set in sets.iter().filter(|set| self.snapshot.is_remade(**set)) {
            wanted[set] += risk.victims[set];
        }
        let mut asked = vec![0; evicted.quota_left.len()];
        for &set in &sets {
            for charge in &self.filters.shape(set).charges {
                let more = charge.times(wanted[set] - evicted.made[set]);
                asked[charge.line] = more.saturating_add(asked[charge.line]);
            }
        }
        let waiting = sets.iter().filter(|set| wanted[**set] > 0);
        let priorities = waiting.map(|set| self.filters.shape(*set).priority);
        let reckoning = Reckoning {
            moment,
            rivals: &Rivals::new(self.filters, evicted.wanted.clone())
                .with_victims(risk.demand.clone()),
            at_risk: &risk.victims,
            preemptible: &preemptible_room(moment, priorities),
        };
        parallel::flat_map(sets.len(), &sets, |&set| match wanted[set] {
            0 => [Placing::default()],
            pods => [self.placing(reckoning, set, pods, &asked)],
        })
    }

    /// `asked` is what all the Pods that are yet to be made ask of each line of a quota.
    fn placing(&self, reckoning: Reckoning, set: usize, wanted: usize, asked: &[i64]) -> Placing {
        let (evicted, shape) = (reckoning.moment.occupancy, self.filters.shape(set));
        let (made, prospect) = (evicted.made[set], reckoning.prospect(set, wanted));
        let before = self.before().gates(set);
        let mut placing = Placing {
            least: prospect.at_least(Room::Free).placed,
            most: wanted,
            ..Placing::default()
        };
        if placing.least < wanted {
            placing.most = prospect.at_most(self.room_at_best(set), &before);
            if self.has_victims(set) {
                let rules = self.filters.rules(set).iter();
                let mut counted = rules.flat_map(|rule| &rule.counted);
                let counts_victims = counted.any(|&other| {
                    reckoning.at_risk[other] > 0 || self.is_below(evicted, other, shape.priority)
                });
                // A Pod that its rules refuse everywhere preempts nobody.
                let allowed = match counts_victims {
                    true => wanted,
                    false => prospect.at_most(Room::Ignored, &before),
                };
                if allowed > placing.least {
                    placing.preemptors = self.attempts(set, wanted - placing.least);
                }
                let by_force = prospect.at_least(Room::Preemptible).placed;
                placing.least = placing.least.max(by_force);
            }
        }
        let sure_of_quota = shape.charges.iter().map(|charge| {
            let others = asked[charge.line] - charge.times(wanted - made);
            charge.pods_within(evicted.quota_left[charge.line].saturating_sub(others))
        });
        let admitted = made.saturating_add(sure_of_quota.min().unwrap_or(usize::MAX));
        placing.races_for_quota = admitted < placing.least;
        placing.least = placing.least.min(admitted);
        let admissible = made.saturating_add(evicted.admissible(shape));
        placing.most = placing.most.min(admissible);
        if self.may_wait_for_an_exit(set) {
            placing.most = wanted;
        }
        if !self.is_sure(set) || self.snapshot.cohorts[set].follows.is_some() {
            placing.least = 0;
        }
        placing
    }

    /// How often so many Pods of the set can preempt. Its rules do not see nominees on other nodes, so each Pod that is
    /// bound can shut all the others out of theirs.
    fn attempts(&self, set: usize, pods: usize) -> usize {
        match self.filters.rules(set) {
            [] => pods,
            _ => pods.saturating_mul(pods + 1) / 2,
        }
    }

    fn leaving_pods(&self) -> impl Iterator<Item = &PlacedPod> {
        let pods = &self.before().occupancy.pods;
        self.leaving.iter().map(|pod| &pods[*pod])
    }

    /// A Pod that is leaving one of the set's nodes may free room there.
    fn room_at_best(&self, set: usize) -> Room {
        let nodes = self.filters.suitable(set);
        if self
            .leaving_pods()
            .any(|pod| nodes.binary_search(&pod.node).is_ok())
        {
            Room::Ignored
        } else {
            Room::Free
        }
    }

    /// Whether a Pod that is leaving repels the set's Pods, or still counts against a quota of theirs.
    fn may_wait_for_an_exit(&self, set: usize) -> bool {
        let own = &self.filters.shape(set).charges;
        self.leaving_pods().any(|pod| {
            let mut charges = self.filters.shapes[pod.shape].charges.iter();
            self.filters.is_repelled_by(set, pod.set)
                || charges.any(|charge| {
                    own.contains(charge) && self.snapshot.quotas[charge.line].counts_ended_pods()
                })
        })
    }

    /// Whether it may preempt, and some Pod has a lower priority.
    pub fn has_victims(&self, set: usize) -> bool {
        let priority = self.filters.shape(set).priority;
        self.filters.may_preempt(set) && self.filters.lowest_priority < priority
    }

    fn is_below(&self, evicted: &Occupancy, set: usize, priority: i64) -> bool {
        let mut shapes = evicted
            .pods_of(set)
            .map(|pod| pod.shape)
            .chain([self.filters.shape_of_set[set]]);
        shapes.any(|shape| self.filters.shapes[shape].priority < priority)
    }

    fn waiting_above(&self, evicted: &Occupancy, priority: i64) -> usize {
        let sets = 0..evicted.wanted.len();
        let above = sets.filter(|set| self.filters.shape(*set).priority > priority);
        above.map(|set| evicted.wanted[set]).sum()
    }

    /// Each Pod that preempts takes Pods from one node, so a set loses at most those of its fullest nodes.
    fn risk(&self, evicted: &Occupancy, preemptors: &[usize]) -> Risk {
        let moment = self.at(evicted);
        let mut by_priority = BTreeMap::<_, usize>::new();
        let mut threat_to_node: Vec<Option<(i64, usize)>> = vec![None; self.lost.len()];
        for (set, pods) in preemptors.iter().enumerate().filter(|(_, pods)| **pods > 0) {
            let priority = self.filters.shape(set).priority;
            // Each Pod of a higher priority can take the room that these have freed, and they preempt again.
            let attempts = pods.saturating_mul(1 + self.waiting_above(evicted, priority));
            *by_priority.entry(priority).or_default() += attempts.min(u32::MAX as usize);
            for node in moment.candidates(set) {
                threat_to_node[node] = threat_to_node[node].max(Some((priority, set)));
            }
        }
        let mut risk = Risk {
            victims: vec![0; preemptors.len()],
            threats: vec![None; preemptors.len()],
            demand: None,
        };
        let mut asked_by_node = vec![vec![0; self.filters.resources.len()]; self.lost.len()];
        let mut highest = None;
        for set in (0..preemptors.len()).filter(|_| !by_priority.is_empty()) {
            let (mut exposed, mut lowest) = (FxHashMap::<_, usize>::default(), i64::MAX);
            for pod in evicted.pods_of(set).filter(|pod| pod.is_active()) {
                let priority = self.filters.shapes[pod.shape].priority;
                if let Some((_, threat)) =
                    threat_to_node[pod.node].filter(|(above, _)| *above > priority)
                {
                    *exposed.entry(pod.node).or_default() += 1;
                    (lowest, risk.threats[set]) = (lowest.min(priority), Some(threat));
                    if self.snapshot.is_remade(set) {
                        let replacement = self.filters.shape(set);
                        replacement.give_back(&mut asked_by_node[pod.node]);
                        highest = highest.max(Some(replacement.priority));
                    }
                }
            }
            let above = by_priority.range(lowest.saturating_add(1)..);
            let events = above.map(|(_, pods)| pods).sum();
            risk.victims[set] =
                sum_of_largest(exposed.into_values().map(|pods| pods as f64), events) as usize;
        }
        let events = by_priority.values().sum();
        let demand = (0..self.filters.resources.len()).map(|resource| {
            let asked = asked_by_node.iter().map(|asked| asked[resource] as f64);
            sum_of_largest(asked, events)
        });
        risk.demand = highest.map(|highest| (demand.collect(), highest));
        risk
    }
}

fn sum_of_largest(values: impl Iterator<Item = f64>, how_many: usize) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(|a, b| b.total_cmp(a));
    values.into_iter().take(how_many).sum()
}
