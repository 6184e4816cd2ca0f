//! A live cluster's Pods, where they are and what would replace them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Drilled;
use super::filters::Filters;
use super::occupancy::{Moment, Occupancy, PlacedPod, PodState};
use crate::kube::{ClusterNode, Needs, PodSet, QuotaLine};
use crate::spread::{Progress, SelectorIndex};

#[derive(Default)]
pub struct Snapshot {
    pub nodes: Vec<ClusterNode>,
    pub workloads: Vec<ObservedWorkload>,
    /// The Pods of one owner that have the same labels, with the rules and the needs of their replacements.
    pub sets: Vec<PodSet>,
    /// One for each set.
    pub cohorts: Vec<Cohort>,
    /// Without those that have finished.
    pub pods: Vec<ObservedPod>,
    /// `used` is what the finished Pods take.
    pub quotas: Vec<QuotaLine>,
    /// Budgets steer the choice of victims.
    pub has_budgets: bool,
    /// How many Pods are on nodes that it does not list. They are left out.
    pub strays: usize,
    start: OnceLock<InitialState>,
    /// By key and domain.
    pub(super) drills: Mutex<FxHashMap<(String, String), Arc<Drilled>>>,
}

pub struct ObservedWorkload {
    /// `Kind/namespace/name`
    pub id: String,
    pub sets: Vec<usize>,
}

impl ObservedWorkload {
    /// `Kind/name`
    pub fn title(&self) -> String {
        let parts: Vec<_> = self.id.splitn(3, '/').step_by(2).collect();
        parts.join("/")
    }

    pub fn is_daemon_set(&self) -> bool {
        self.id.starts_with("DaemonSet/")
    }
}

/// What becomes of the Pods of one set.
pub struct Cohort {
    pub workload: usize,
    /// How many its controller wants, and has not made.
    pub missing: usize,
    pub replacement: Replacement,
    /// Why a Pod on a lost node is not replaced, though one that is preempted may be.
    pub held_on_loss: Option<&'static str>,
    /// It mounts a disk that one node at a time can have.
    pub has_attached_disk: bool,
    /// The set that must run, and all that it follows, before a Pod of this one is made.
    pub follows: Option<usize>,
}

/// Whether a Pod that is gone gets a successor that meets the scheduler. The words say why not.
#[derive(Clone, PartialEq, Eq)]
pub enum Replacement {
    Sure,
    Unsure(String),
    Never(&'static str),
}

pub struct ObservedPod {
    pub set: usize,
    /// `None` while it is Pending.
    pub node: Option<usize>,
    pub state: PodState,
    /// Only its size, its priority and its charges.
    pub needs: Needs,
}

/// The cluster before any loss.
pub(super) struct InitialState {
    pub filters: Filters,
    pub occupancy: Occupancy,
    /// The nodes that are down already.
    pub down: Vec<bool>,
    /// By set, what shows already that a new Pod may not run.
    pub symptoms: Vec<Option<&'static str>>,
}

impl Snapshot {
    /// With no Pods yet.
    pub fn new(nodes: Vec<ClusterNode>, quotas: Vec<QuotaLine>, has_budgets: bool) -> Self {
        Self {
            nodes,
            quotas,
            has_budgets,
            ..Self::default()
        }
    }

    pub(super) fn start(&self) -> &InitialState {
        self.start.get_or_init(|| {
            let selectors = SelectorIndex::new(&self.sets);
            let filters = Filters::new(&selectors, &self.nodes, &self.pods, |set| {
                !matches!(self.cohorts[set].replacement, Replacement::Never(_))
            });
            let occupancy = self.occupancy(&filters);
            let down: Vec<_> = self.nodes.iter().map(|node| node.is_down).collect();
            let moment = Moment {
                filters: &filters,
                occupancy: &occupancy,
                lost: &down,
            };
            let symptoms = (0..self.sets.len()).map(|set| symptom(moment, set));
            InitialState {
                symptoms: symptoms.collect(),
                filters,
                occupancy,
                down,
            }
        })
    }

    fn occupancy(&self, filters: &Filters) -> Occupancy {
        let mut occupancy = Occupancy::empty(filters);
        let left = self.quotas.iter().map(|line| line.hard - line.used);
        occupancy.quota_left = left.collect();
        for (pod, &shape) in self.pods.iter().zip(&filters.shape_of_pod) {
            let ObservedPod { set, state, .. } = *pod;
            occupancy.charge(&filters.shapes[shape]);
            if state == PodState::Terminating {
                occupancy.refund_ended(&filters.shapes[shape], &self.quotas);
            }
            match pod.node {
                Some(node) => occupancy.add(
                    filters,
                    PlacedPod {
                        set,
                        node,
                        shape,
                        state,
                    },
                ),
                None if state == PodState::Terminating => {}
                None => {
                    occupancy.wanted[set] += 1;
                    occupancy.made[set] += 1;
                }
            }
        }
        for (set, cohort) in self.cohorts.iter().enumerate() {
            if self.is_remade(set) {
                occupancy.wanted[set] += cohort.missing;
            }
        }
        occupancy
    }

    /// Whether a Pod of the set that is gone may be made again, quotas allowing.
    pub(super) fn is_remade(&self, set: usize) -> bool {
        !matches!(self.cohorts[set].replacement, Replacement::Never(_))
            && self.sets[set].needs.refusal.is_none()
    }

    pub fn domains(&self, key: &str) -> BTreeSet<&str> {
        ClusterNode::domains(self.nodes.iter(), key)
    }

    /// How many Pods the workload should have.
    pub fn size(&self, workload: usize) -> usize {
        let occupancy = &self.start().occupancy;
        let each = self.workloads[workload].sets.iter().map(|&set| {
            let placed = occupancy.pods_of(set).filter(|pod| pod.is_active());
            placed.count() + occupancy.made[set] + self.cohorts[set].missing
        });
        each.sum()
    }

    /// The node of each Pod of the workload that runs.
    pub fn nodes_of(&self, workload: usize) -> impl Iterator<Item = &ClusterNode> {
        let occupancy = &self.start().occupancy;
        let sets = self.workloads[workload].sets.iter();
        let pods = sets.flat_map(|set| occupancy.pods_of(*set));
        let running = pods.filter(|pod| pod.state == PodState::Running);
        running
            .map(|pod| &self.nodes[pod.node])
            .filter(|node| !node.is_down)
    }

    /// How many of the workload's Pods wait for a node.
    pub fn pending(&self, workload: usize) -> usize {
        let sets = self.workloads[workload].sets.iter();
        sets.map(|set| self.start().occupancy.made[*set]).sum()
    }

    /// Whether a rollout of the workload that needs room for one more Pod gets it.
    pub fn surge(&self, workload: usize) -> Progress {
        let sets = self.workloads[workload].sets.iter();
        let each = sets.map(|set| self.surge_of_set(*set, self.size(workload)));
        each.max().unwrap_or(Progress::Ends)
    }

    fn surge_of_set(&self, set: usize, pods: usize) -> Progress {
        let moment = self.start().moment();
        let (filters, occupancy) = (moment.filters, moment.occupancy);
        let shape = filters.shape(set);
        if occupancy.admissible(shape) == 0 || !self.is_remade(set) {
            return Progress::Hangs;
        }
        let (roomy, full): (Vec<_>, Vec<_>) = moment
            .candidates(set)
            .partition(|node| shape.fits_in(&occupancy.free[*node]));
        if roomy.is_empty() {
            let mut victims = full
                .iter()
                .flat_map(|node| moment.below(shape.priority, *node));
            return match filters.may_preempt(set) && victims.next().is_some() {
                true => Progress::MayHang,
                false => Progress::Hangs,
            };
        }
        let has_full_domain = filters.rules(set).iter().any(|rule| {
            let key = &filters.keys[rule.key];
            let with_room: FxHashSet<_> = roomy.iter().map(|node| key.domain_of[*node]).collect();
            let has_spare_nodes = key.is_private && roomy.len() > pods;
            let mut domains = full.iter().map(|node| key.domain_of[*node]);
            !has_spare_nodes && domains.any(|domain| !with_room.contains(&domain))
        });
        if has_full_domain {
            Progress::MayHang
        } else {
            Progress::Ends
        }
    }
}

impl InitialState {
    pub fn moment(&self) -> Moment<'_> {
        Moment {
            filters: &self.filters,
            occupancy: &self.occupancy,
            lost: &self.down,
        }
    }
}

fn symptom(moment: Moment, set: usize) -> Option<&'static str> {
    if could_start(moment, set) {
        return Some("a Pod is Pending or missing now, for a reason that strew does not see");
    }
    let mut pods = moment.occupancy.pods_of(set);
    let has_unready = pods.any(|pod| pod.state == PodState::Unready && !moment.lost[pod.node]);
    (has_unready && moment.running(set) == 0).then_some("none of its Pods is ready now")
}

fn could_start(moment: Moment, set: usize) -> bool {
    let occupancy = moment.occupancy;
    if occupancy.made[set] > 0 {
        return !moment.open_nodes(set).is_empty();
    }
    occupancy.wanted[set] > 0 && occupancy.admissible(moment.filters.shape(set)) > 0
}
