//! The loss of one domain, node by node: who outlives it, who comes back, and why the rest do not.
//!
//! The filters are the search's own classes. This adds what differs from node to node: room, quotas and preemption.
//! Every count of recovered Pods is a lower bound for any order of events and any choice of node.

mod drift;
mod estimate;
mod events;
mod filters;
mod fresh;
mod occupancy;
mod orders;
mod preemption;
mod reasons;
mod reckoning;
mod room;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

pub use drift::PodDrift;
pub use events::DISK_STAYS_ATTACHED;
pub use fresh::{FreshCluster, RoomBound, Shortage};
pub use occupancy::PodState;
pub use snapshot::{Cohort, ObservedPod, ObservedWorkload, Replacement, Snapshot};

use crate::kube::resources::{CPU, MEMORY};
use estimate::Estimate;
use events::Loss;
use occupancy::{Moment, Occupancy};
use orders::Extremes;

/// What the loss of one domain does to one workload.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    /// How many Pods it should have.
    pub pods: usize,
    /// Those that run outside the domain.
    pub survivors: usize,
    /// The fewest that run once all has settled, with nobody stepping in.
    pub recovered: usize,
    /// No more than these run then.
    pub at_most: usize,
    /// If false, `recovered` is sure, but more may come back.
    pub exact: bool,
    /// Why the rest do not run.
    pub reasons: Vec<String>,
}

/// One domain before the loss, and in one possible outcome of it.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct DomainLoad {
    pub domain: String,
    pub nodes: usize,
    pub before: Load,
    pub after: Load,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    pub pods: usize,
    /// In thousandths of a CPU.
    pub cpu: Usage,
    /// In bytes.
    pub memory: Usage,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Usage {
    pub requested: i64,
    /// 0 if the nodes are lost, or their sizes are not known.
    pub allocatable: i64,
}

/// The loss of one domain of a snapshot.
pub struct Drilled {
    /// One for each of the snapshot's workloads.
    pub recoveries: Vec<Recovery>,
    pub loads: Vec<DomainLoad>,
}

impl Snapshot {
    /// The loss of the nodes on which the label `key` has this value.
    pub fn drill(&self, key: &str, domain: &str) -> Arc<Drilled> {
        let name = (key.to_owned(), domain.to_owned());
        if let Some(known) = self.known_drills().get(&name) {
            return known.clone();
        }
        // The work is shared among threads, so no lock may be held while it is done.
        let drilled = Arc::new(self.lose(key, domain));
        self.known_drills().insert(name, drilled.clone());
        drilled
    }

    fn known_drills(&self) -> MutexGuard<'_, FxHashMap<(String, String), Arc<Drilled>>> {
        self.drills.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lose(&self, key: &str, domain: &str) -> Drilled {
        let loss = Loss::new(self, |node| {
            let own = self.nodes[node].labels.get(key);
            own.is_some_and(|own| own == domain)
        });
        let evicted = loss.after_evicting(&loss.evicted());
        let estimates = loss.estimate(&evicted);
        let is_settled = estimates.iter().all(|set| set.least == set.most);
        let searched = match is_settled {
            true => Vec::new(),
            false => loss.search(&evicted).unwrap_or_default(),
        };
        let outcome = loss.one_outcome(evicted);
        let recoveries = (0..self.workloads.len())
            .map(|at| loss.recovery(at, key, &estimates, searched.get(at), &outcome));
        Drilled {
            recoveries: recoveries.collect(),
            loads: self.loads(key, loss.at(&outcome)),
        }
    }

    fn loads(&self, key: &str, after: Moment) -> Vec<DomainLoad> {
        let mut loads = BTreeMap::<_, DomainLoad>::new();
        for (at, node) in self.nodes.iter().enumerate() {
            if let Some(domain) = node.labels.get(key) {
                let load = loads.entry(domain).or_default();
                load.domain.clone_from(domain);
                load.nodes += 1;
                self.add_load(&mut load.before, self.start().moment(), at);
                self.add_load(&mut load.after, after, at);
            }
        }
        loads.into_values().collect()
    }

    fn add_load(&self, load: &mut Load, moment: Moment, node: usize) {
        if moment.lost[node] {
            return;
        }
        let (filters, occupancy) = (moment.filters, moment.occupancy);
        let pods = occupancy.on_node[node].iter();
        load.pods += pods.filter(|pod| occupancy.pods[**pod].is_active()).count();
        for (usage, resource) in [(&mut load.cpu, CPU), (&mut load.memory, MEMORY)] {
            let offered = self.nodes[node].allocatable.get(resource).unwrap_or(0);
            usage.allocatable = usage.allocatable.saturating_add(offered);
            if let Some(at) = filters.resources.iter().position(|name| name == resource) {
                let requested =
                    filters.allocatable[node][at].saturating_sub(occupancy.free[node][at]);
                usage.requested = usage.requested.saturating_add(requested);
            }
        }
    }
}

impl Loss<'_> {
    /// `outcome` is one possible end.
    fn recovery(
        &self,
        workload: usize,
        key: &str,
        estimates: &[Estimate],
        extremes: Option<&Extremes>,
        outcome: &Occupancy,
    ) -> Recovery {
        let sets = &self.snapshot.workloads[workload].sets;
        let mut recovery = Recovery {
            pods: self.snapshot.size(workload),
            survivors: sets.iter().map(|set| self.before().running(*set)).sum(),
            recovered: sets.iter().map(|set| estimates[*set].least).sum(),
            at_most: sets.iter().map(|set| estimates[*set].most).sum(),
            ..Recovery::default()
        };
        if let Some(extremes) = extremes {
            recovery.recovered = extremes.least;
            // Pods on lost nodes are no part of the search, and they can open a live node to a sibling.
            if !sets.iter().any(|set| self.may_return_to_lost_node(*set)) {
                recovery.at_most = extremes.most;
            }
        }
        recovery.exact = recovery.recovered == recovery.at_most;
        if recovery.recovered < recovery.pods {
            let end = extremes.map_or(outcome, |extremes| &extremes.worst);
            let mut reasons = BTreeSet::new();
            for &set in sets {
                reasons.extend(self.reasons(end, set, key));
                if extremes.is_none() && estimates[set].least < self.at(end).running(set) {
                    reasons.insert(self.doubt(set, &estimates[set]));
                }
            }
            recovery.reasons = reasons.into_iter().collect();
        }
        recovery
    }
}
