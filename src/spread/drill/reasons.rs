//! Why a Pod does not come back, in words.

use std::collections::BTreeSet;

use super::estimate::Estimate;
use super::events::Loss;
use super::occupancy::{Moment, Occupancy, PodState, RuleGate};
use super::snapshot::Replacement;
use crate::kube::{ClusterNode, HOSTNAME, PodSet, ZONE, resources};
use crate::wording::{SHOWN, count, list};

/// The nodes, and the label by whose values a message names places.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub nodes: &'a [ClusterNode],
    pub key: &'a str,
}

impl Places<'_> {
    /// ` in a and b`, or nothing if the nodes have no such label.
    pub fn of(self, nodes: impl Iterator<Item = usize>) -> String {
        let domains = ClusterNode::domains(nodes.map(|node| &self.nodes[node]), self.key);
        match &Vec::from_iter(domains)[..] {
            [] => String::new(),
            [others @ .., last] if (1..SHOWN).contains(&others.len()) => {
                format!(" in {} and {last}", list(others))
            }
            all => format!(" in {}", list(all)),
        }
    }
}

/// Why no node takes the set's `waiting` Pods at this moment.
pub fn skip_reason(
    moment: Moment,
    places: Places,
    at: usize,
    set: &PodSet,
    waiting: usize,
) -> String {
    let candidates: Vec<_> = moment.candidates(at).collect();
    if candidates.is_empty() {
        return unsuited(moment, places, set);
    }
    let gates = moment.gates(at);
    let mut allowed = candidates.clone();
    allowed.retain(|node| gates.iter().all(|gate| gate.admits(*node)));
    if let Some(short) = shortfall(moment, at, &allowed, waiting) {
        return format!("{short} short{}", places.of(allowed.into_iter()));
    }
    let tightest = gates
        .iter()
        .min_by_key(|gate| candidates.iter().filter(|node| gate.admits(**node)).count());
    match tightest {
        Some(gate) => closed_gate(moment, places, gate),
        None => "it has no room".into(),
    }
}

fn unsuited(moment: Moment, places: Places, set: &PodSet) -> String {
    let (nodes, storage) = (places.nodes.iter().enumerate(), &set.needs.storage);
    let mut live = nodes.clone().filter(|(at, _)| !moment.lost[*at]);
    if storage.confines() && live.any(|(_, node)| set.node_rules.admits(node)) {
        let reached = nodes.filter(|(_, node)| storage.reaches(node));
        match places.of(reached.map(|(at, _)| at)) {
            place if place.is_empty() => "no node reaches its volume".into(),
            place => format!("its volume is{place}"),
        }
    } else {
        "no live node passes its node rules and tolerations".into()
    }
}

/// The least that these nodes lack, of the resource that most of them lack, to take so many more Pods.
fn shortfall(moment: Moment, set: usize, nodes: &[usize], pods: usize) -> Option<String> {
    let requests = &moment.filters.shape(set).requests;
    let by_resource = (0..requests.len())
        .map(|resource| (resource, lacks(moment, nodes, resource, requests[resource])));
    let (resource, mut lacks) = by_resource.rev().max_by_key(|(_, lacks)| lacks.len())?;
    lacks.sort_unstable();
    // After its first Pod a node is full, and each further one needs all that it asks for.
    let each = lacks
        .iter()
        .copied()
        .chain(std::iter::repeat(requests[resource]));
    let total = each.take(pods).fold(0, i64::saturating_add);
    (!lacks.is_empty()).then(|| resources::describe(&moment.filters.resources[resource], total))
}

/// For each of the nodes that has less free than is asked, how much less.
fn lacks(moment: Moment, nodes: &[usize], resource: usize, asked: i64) -> Vec<i64> {
    let free = nodes
        .iter()
        .map(|node| moment.occupancy.free[*node][resource].max(0));
    free.filter(|free| *free < asked)
        .map(|free| asked - free)
        .collect()
}

fn closed_gate(moment: Moment, places: Places, gate: &RuleGate) -> String {
    let noun = match gate.key.label.as_deref() {
        None => return "its host port is taken on every node that suits it".into(),
        Some(ZONE) => "zone".to_owned(),
        Some(HOSTNAME) => "node".to_owned(),
        Some(label) => format!("`{label}`"),
    };
    let Some(check) = gate.rule.check else {
        return format!("its affinity finds the Pods that it must join in no live {noun}");
    };
    if check.is_exclusion() {
        return format!("anti-affinity keeps it out of each {noun} that is left");
    }
    if gate.domains < check.min_domains {
        return format!(
            "its spread by {noun} has {}, fewer than `minDomains`",
            count(gate.domains, "domain")
        );
    }
    let emptiest = (0..places.nodes.len()).filter(|&node| {
        moment.domain_for(gate.rule, node).is_some() && gate.count_at(node) == Some(gate.least)
    });
    match emptiest.clone().any(|node| moment.lost[node]) {
        true => format!(
            "its spread by {noun} still counts the lost nodes; `nodeTaintsPolicy: Honor` would not"
        ),
        false => format!(
            "its spread by {noun} waits for a node{}",
            places.of(emptiest)
        ),
    }
}

impl Loss<'_> {
    /// Why the set has fewer Pods running at this end than it should.
    pub fn reasons(&self, end: &Occupancy, set: usize, key: &str) -> BTreeSet<String> {
        let (snapshot, mut reasons) = (self.snapshot, BTreeSet::new());
        let (cohort, needs) = (&snapshot.cohorts[set], &snapshot.sets[set].needs);
        let mut preemptors = BTreeSet::new();
        let mut needs_new_pod = cohort.missing > 0;
        for (at, pod) in end.of_set[set].iter().map(|at| (*at, &end.pods[*at])) {
            let before = self.before().occupancy.pods.get(at);
            let was_active = before.is_some_and(|pod| pod.is_active());
            if let PodState::PreemptedBy(by) = pod.state {
                preemptors.insert(self.name_of(by));
            } else if !self.lost[pod.node] && pod.state == PodState::Unready {
                reasons.insert("it is not ready now".into());
            } else if self.lost[pod.node] && was_active {
                let why = self.why_not_replaced(set, pod.node);
                needs_new_pod |= why.is_none();
                reasons.extend(why.map(String::from));
            }
        }
        if let Some(refusal) = needs.refusal.as_ref().filter(|_| needs_new_pod) {
            reasons.insert(format!("a new Pod is refused: {}", refusal.cause));
        }
        if !preemptors.is_empty() {
            reasons.insert(format!("preempted by {}", list(preemptors)));
        }
        reasons.extend(self.why_waiting(end, set, key));
        reasons
    }

    /// For a Pod of the set on this lost node.
    fn why_not_replaced(&self, set: usize, node: usize) -> Option<&'static str> {
        let cohort = &self.snapshot.cohorts[set];
        if let Replacement::Never(why) = cohort.replacement {
            Some(why)
        } else if self.snapshot.sets[set].needs.stays_on_lost_node {
            Some("it tolerates a lost node for ever, so it is never evicted")
        } else if self.is_paused[node] {
            Some(
                "nothing is evicted from a small zone that has lost most of its nodes, but not all",
            )
        } else {
            cohort.held_on_loss
        }
    }

    fn why_waiting(&self, end: &Occupancy, set: usize, key: &str) -> Vec<String> {
        let snapshot = self.snapshot;
        let (wanted, made) = (end.wanted[set], end.made[set]);
        if wanted == 0 {
            return Vec::new();
        }
        if let Some(why) = self.uncertainty(set) {
            return vec![why.into()];
        }
        let mut reasons = Vec::new();
        if made > 0 {
            let (nodes, own) = (&snapshot.nodes, &snapshot.sets[set]);
            reasons.push(skip_reason(
                self.at(end),
                Places { nodes, key },
                set,
                own,
                made,
            ));
        }
        if made < wanted {
            let mut charges = self.filters.shape(set).charges.iter();
            let full = charges.find(|charge| charge.amount > end.quota_left[charge.line]);
            reasons.push(match full {
                Some(charge) => format!("{} is used up", snapshot.quotas[charge.line].describe()),
                None => "its StatefulSet waits for an earlier Pod to be ready".into(),
            });
        }
        reasons
    }

    /// Why a set is not sure of all that it gets in one outcome.
    pub fn doubt(&self, set: usize, estimate: &Estimate) -> String {
        match estimate.threat {
            Some(by) => format!("it may be preempted by {}", self.name_of(by)),
            None if estimate.races_for_quota => "other Pods may use up its quota first".into(),
            None if self.filters.rules(set).is_empty() => {
                "other Pods may take its room first".into()
            }
            None => "other Pods may first take the room that its rules leave it".into(),
        }
    }

    /// `shop/pay`
    fn name_of(&self, set: usize) -> &str {
        let id = &self.snapshot.workloads[self.snapshot.cohorts[set].workload].id;
        id.split_once('/').map_or(id, |(_, name)| name)
    }
}
