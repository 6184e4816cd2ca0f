//! Every order of events and every choice of node after a loss, where those are few enough.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::events::{Event, Loss};
use super::occupancy::{Nominee, Occupancy, PodState};
use crate::spread::search::Effort;

/// For one loss: some tenths of a second.
const EFFORT: usize = 30_000_000;
/// With more Pods to place, the effort is sure to run out.
const MOST_WAITING: usize = 40;

/// How one workload can end.
#[derive(Clone)]
pub struct Extremes {
    pub least: usize,
    pub most: usize,
    /// An end in which it has the least.
    pub worst: Rc<Occupancy>,
}

/// What has happened, without its order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum OrderStep {
    Evicted {
        pod: usize,
    },
    Exited {
        pod: usize,
    },
    Made {
        set: usize,
    },
    Placed {
        set: usize,
        node: usize,
    },
    Nominated(Nominee),
    Preempted {
        set: usize,
        node: usize,
        shape: usize,
        was_running: bool,
    },
}

impl Loss<'_> {
    /// By workload. `evicted` is the cluster after all evictions. `None` if there is too much to search.
    pub fn search(&self, evicted: &Occupancy) -> Option<Vec<Extremes>> {
        if evicted.wanted.iter().sum::<usize>() > MOST_WAITING {
            return None;
        }
        let (lingering, at_once): (Vec<_>, Vec<_>) = self
            .evicted()
            .into_iter()
            .partition(|pod| self.lends_to_floor(*pod));
        let first = self.after_evicting(&at_once);
        let size = first.pods.len() + 4 * (first.free.len() + first.wanted.len());
        let (mut effort, mut seen) = (Effort(EFFORT), FxHashSet::default());
        let mut open = vec![(Rc::new(first), Vec::new())];
        let mut extremes = Vec::new();
        while let Some((occupancy, steps)) = open.pop() {
            let events = self.events(&occupancy, &lingering)?;
            effort
                .spend(size * (1 + occupancy.nominees.len()) + events.len() * (steps.len() + 8))?;
            if events.iter().all(|event| self.may_not_happen(event)) {
                self.record(&occupancy, &mut extremes);
            }
            for event in events {
                let steps = with_event(&steps, &event, &occupancy);
                if seen.insert(steps.clone()) {
                    effort.spend(size)?;
                    let mut next = Occupancy::clone(&occupancy);
                    self.apply(&mut next, &event);
                    open.push((Rc::new(next), steps));
                }
            }
        }
        Some(extremes)
    }

    /// Nodes are emptied one by one, and until then a spread rule counts their Pods. So the time of this eviction matters.
    fn lends_to_floor(&self, pod: usize) -> bool {
        let before = self.before();
        let pod = &before.occupancy.pods[pod];
        let mut rules = (0..self.snapshot.sets.len()).flat_map(|set| self.filters.rules(set));
        rules.any(|rule| {
            rule.is_spread() && rule.counts(pod.set) && before.domain_for(rule, pod.node).is_some()
        })
    }

    fn events(&self, occupancy: &Occupancy, lingering: &[usize]) -> Option<Vec<Event>> {
        let mut events = Vec::new();
        for set in (0..occupancy.wanted.len()).filter(|set| occupancy.wanted[*set] > 0) {
            if self.may_make(occupancy, set) {
                // With no quota to race for, making a Pod early rules nothing out.
                if self.filters.shape(set).charges.is_empty()
                    && self.is_sure(set)
                    && self.snapshot.cohorts[set].follows.is_none()
                {
                    return Some(vec![Event::Make(set)]);
                }
                events.push(Event::Make(set));
            }
            if occupancy.made[set] > 0 {
                events.extend(self.placements(occupancy, set)?);
            }
        }
        let waiting = lingering
            .iter()
            .filter(|pod| occupancy.pods[**pod].is_active());
        events.extend(waiting.map(|pod| Event::Evict(*pod)));
        for nominee in &occupancy.nominees {
            events.extend(self.retries(occupancy, *nominee));
        }
        for &pod in &self.leaving {
            if occupancy.pods[pod].state == PodState::Terminating {
                events.push(Event::Exit(pod));
            }
        }
        Some(events)
    }

    fn may_not_happen(&self, event: &Event) -> bool {
        match event {
            Event::Evict(_) | Event::Retry { .. } => false,
            Event::Exit(_) => true,
            Event::Nominate { nominee, .. } => !self.is_sure(nominee.set),
            Event::Make(set) | Event::Place { set, .. } => !self.is_sure(*set),
        }
    }

    fn record(&self, end: &Rc<Occupancy>, extremes: &mut Vec<Extremes>) {
        for (at, workload) in self.snapshot.workloads.iter().enumerate() {
            let each = workload.sets.iter().map(|set| self.at(end).running(*set));
            let running = each.sum();
            let Some(known) = extremes.get_mut(at) else {
                let worst = end.clone();
                extremes.push(Extremes {
                    least: running,
                    most: running,
                    worst,
                });
                continue;
            };
            known.most = known.most.max(running);
            if running < known.least {
                (known.least, known.worst) = (running, end.clone());
            }
        }
    }
}

fn with_event(steps: &[OrderStep], event: &Event, occupancy: &Occupancy) -> Vec<OrderStep> {
    let mut steps = steps.to_vec();
    match *event {
        Event::Evict(pod) => steps.push(OrderStep::Evicted { pod }),
        Event::Exit(pod) => steps.push(OrderStep::Exited { pod }),
        Event::Make(set) => steps.push(OrderStep::Made { set }),
        Event::Place { set, node } => steps.push(OrderStep::Placed { set, node }),
        Event::Retry { nominee, node } => {
            let set = nominee.set;
            if let Some(at) = steps
                .iter()
                .position(|step| *step == OrderStep::Nominated(nominee))
            {
                steps.remove(at);
            }
            steps.extend(node.map(|node| OrderStep::Placed { set, node }));
        }
        Event::Nominate {
            nominee,
            ref victims,
        } => {
            steps.push(OrderStep::Nominated(nominee));
            for victim in victims.iter().map(|pod| &occupancy.pods[*pod]) {
                steps.push(OrderStep::Preempted {
                    set: victim.set,
                    node: victim.node,
                    shape: victim.shape,
                    was_running: victim.state == PodState::Running,
                });
            }
        }
    }
    steps.sort_unstable();
    steps
}
