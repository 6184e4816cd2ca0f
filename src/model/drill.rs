//! The loss of one domain, for all of a target: from a snapshot's placement if there is one, and else from the worst.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Model;
use crate::kube::{Controller, PodSet};
use crate::parallel;
use crate::spread::{Basis, Bounds, DomainLoad, Outage, Quorum, Recovery, SelectorIndex};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drill {
    /// Null for what is in no target.
    pub target: Option<String>,
    /// The one that is lost.
    pub domain: String,
    /// Whether it starts from a snapshot.
    pub observed: bool,
    /// By `Kind/namespace/name`.
    pub workloads: BTreeMap<String, Recovery>,
    pub lost_quorums: Vec<LostQuorum>,
    /// For a snapshot.
    pub domains: Vec<DomainLoad>,
}

#[derive(Serialize, JsonSchema)]
pub struct LostQuorum {
    pub namespace: String,
    pub cluster: String,
    /// What one voter is called.
    pub voter: String,
    pub voters: usize,
    /// How many must run.
    pub needed: usize,
    pub survivors: usize,
    /// Whether it is sure to be regained, with nobody stepping in.
    pub regained: bool,
}

/// How many workloads a loss harms, in an order that puts the worst loss last. DaemonSets are expected to shrink.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DrillHarm {
    /// With no Pod that is sure to run again.
    pub down: usize,
    quorums: usize,
    /// With no survivor.
    pub interrupted: usize,
    /// Not sure to get every Pod back.
    pub short: usize,
}

fn only_loses_its_nodes(id: &str, recovery: &Recovery) -> bool {
    id.starts_with("DaemonSet/") && recovery.recovered == recovery.survivors
}

impl Drill {
    pub fn harm(&self) -> DrillHarm {
        let mut harm = DrillHarm {
            quorums: self.lost_quorums.len(),
            ..DrillHarm::default()
        };
        for (id, recovery) in &self.workloads {
            if !only_loses_its_nodes(id, recovery) {
                harm.down += usize::from(recovery.recovered == 0);
                harm.interrupted += usize::from(recovery.survivors == 0);
                harm.short += usize::from(recovery.recovered < recovery.pods);
            }
        }
        harm
    }

    /// By the share of their Pods that run again, and then by that of the survivors. The larger comes first.
    pub fn worst_first(&self) -> Vec<(&String, &Recovery)> {
        let mut workloads: Vec<_> = self.workloads.iter().collect();
        workloads.sort_by_key(|(id, recovery)| {
            let shares =
                [recovery.recovered, recovery.survivors].map(|pods| pods * 1000 / recovery.pods);
            (
                only_loses_its_nodes(id, recovery),
                shares,
                Reverse(recovery.pods),
            )
        });
        workloads
    }
}

/// The bounds of some sets, and whether a pool makes their nodes.
struct GroupOutages {
    bounds: Bounds,
    basis: Basis,
}

impl GroupOutages {
    fn outage(&self, domain: &str) -> Option<&Outage> {
        let mut outages = self.bounds.outages.iter();
        match self.basis {
            // Any zone may be the one that the pool has used.
            Basis::OnDemand if !self.bounds.is_observed => {
                outages.min_by_key(|outage| (outage.recovered, outage.survivors))
            }
            _ => outages.find(|outage| outage.domain == domain),
        }
    }
}

impl Model<'_> {
    /// One for each of these values of the label `key`, about the Pods that `is_shown` picks.
    pub fn drills(
        &self,
        key: &str,
        domains: &[&str],
        is_shown: impl Fn(&PodSet) -> bool + Sync,
    ) -> Vec<Drill> {
        let selectors = SelectorIndex::new(&self.pods);
        let mut drills: Vec<_> = domains
            .iter()
            .map(|domain| self.observed_drill(key, domain, &is_shown))
            .collect();
        let has_snapshot = self.topology(&[], key).snapshot().is_some();
        let mut unobserved: Vec<_> = (0..self.pods.len()).collect();
        unobserved.retain(|at| {
            let set = &self.pods[*at];
            let is_observed =
                has_snapshot && (!set.observed.is_empty() || set.controller == Controller::Pod);
            set.replicas > 0 && !set.runs_to_completion() && !is_observed && is_shown(set)
        });
        let judged = parallel::flat_map(unobserved.len(), &unobserved, |at| {
            [self.outages_of(&selectors, key, &[*at])]
        });
        for (set, judged) in unobserved.iter().map(|at| &self.pods[*at]).zip(judged) {
            for drill in &mut drills {
                if let Some(outage) = judged.outage(&drill.domain) {
                    drill.workloads.insert(
                        set.workload_id(),
                        worst_recovery(set, &judged.bounds, outage),
                    );
                }
            }
        }
        for quorum in self
            .quorums
            .iter()
            .filter(|quorum| quorum.voters.iter().any(|at| is_shown(&self.pods[*at])))
        {
            self.add_lost_quorum(&selectors, key, quorum, &mut drills);
        }
        drills
    }

    fn outages_of(&self, selectors: &SelectorIndex, key: &str, members: &[usize]) -> GroupOutages {
        let topology = self.topology(&self.sets(members), key);
        GroupOutages {
            bounds: topology.worst_case(selectors).bounds(members, true),
            basis: topology.basis(),
        }
    }

    fn observed_drill(
        &self,
        key: &str,
        domain: &str,
        is_shown: &impl Fn(&PodSet) -> bool,
    ) -> Drill {
        let snapshot = self.topology(&[], key).snapshot();
        let mut drill = Drill {
            target: self.target.name.map(String::from),
            domain: domain.into(),
            observed: snapshot.is_some(),
            workloads: BTreeMap::new(),
            lost_quorums: Vec::new(),
            domains: Vec::new(),
        };
        if let Some(snapshot) = snapshot {
            let drilled = snapshot.drill(key, domain);
            drill.domains.clone_from(&drilled.loads);
            for (workload, recovery) in snapshot.workloads.iter().zip(&drilled.recoveries) {
                if recovery.pods > 0
                    && workload
                        .sets
                        .iter()
                        .any(|set| is_shown(&snapshot.sets[*set]))
                {
                    drill
                        .workloads
                        .insert(workload.id.clone(), recovery.clone());
                }
            }
        }
        drill
    }

    fn add_lost_quorum(
        &self,
        selectors: &SelectorIndex,
        key: &str,
        quorum: &Quorum,
        drills: &mut [Drill],
    ) {
        let [voters, electable] =
            [&quorum.voters, &quorum.electable()].map(|sets| self.outages_of(selectors, key, sets));
        let needed = quorum.needed(&self.pods);
        for drill in drills {
            let Some(votes) = voters.outage(&drill.domain) else {
                continue;
            };
            // Votes are of no use without a Pod to vote for.
            let candidates = electable.outage(&drill.domain).cloned().unwrap_or_default();
            if votes.survivors < needed || candidates.survivors == 0 {
                drill.lost_quorums.push(LostQuorum {
                    namespace: self.pods[quorum.voters[0]]
                        .namespace
                        .clone()
                        .unwrap_or_default(),
                    cluster: quorum.title.clone(),
                    voter: quorum.noun.clone(),
                    voters: quorum.size(&self.pods),
                    needed,
                    survivors: votes.survivors,
                    regained: votes.recovered >= needed && candidates.recovered > 0,
                });
            }
        }
    }
}

fn worst_recovery(set: &PodSet, bounds: &Bounds, outage: &Outage) -> Recovery {
    let mut reasons = outage.reasons.clone();
    reasons.extend(
        bounds
            .limits
            .iter()
            .filter(|limit| !outage.reasons.contains(limit))
            .cloned(),
    );
    Recovery {
        pods: set.replicas,
        survivors: outage.survivors,
        recovered: outage.recovered,
        at_most: set.replicas,
        exact: bounds.exact,
        reasons,
    }
}
