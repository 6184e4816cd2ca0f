//! The scheduler's filters, stated plainly, and a search of every order of arrival that uses no symmetry.

use std::collections::{BTreeMap, BTreeSet};

pub type Labels = BTreeMap<&'static str, String>;

#[derive(Clone)]
pub struct Node {
    pub labels: Labels,
    /// The keys of its `NoSchedule` taints.
    pub taints: Vec<&'static str>,
    /// CPUs and gibibytes. `None` if that is not known.
    pub room: Option<[usize; 2]>,
}

#[derive(Clone)]
pub struct Constraint {
    pub key: &'static str,
    pub max_skew: usize,
    pub min_domains: Option<usize>,
    pub selector: Labels,
    pub match_label_keys: Vec<&'static str>,
    pub honours_affinity: bool,
    pub honours_taints: bool,
    pub hard: bool,
}

pub struct Workload {
    pub replicas: usize,
    /// CPUs and gibibytes.
    pub size: [usize; 2],
    pub labels: Labels,
    pub node_selector: Labels,
    /// A label's value that required node affinity rules out.
    pub avoids: Option<(&'static str, String)>,
    pub tolerates: Vec<&'static str>,
    pub constraints: Vec<Constraint>,
    /// Required anti-affinity: a topology key and a selector.
    pub repels: Option<(&'static str, Labels)>,
}

/// The Pods of each workload on each node.
pub type State = Vec<Vec<usize>>;

pub struct Cluster<'a> {
    pub nodes: Vec<Node>,
    pub workloads: &'a [Workload],
}

fn matches(selector: &Labels, labels: &Labels) -> bool {
    selector
        .iter()
        .all(|(key, value)| labels.get(key) == Some(value))
}

impl Workload {
    fn selects(&self, node: &Node) -> bool {
        matches(&self.node_selector, &node.labels)
            && self
                .avoids
                .as_ref()
                .is_none_or(|(key, value)| node.labels.get(key) != Some(value))
    }

    fn tolerates(&self, node: &Node) -> bool {
        node.taints
            .iter()
            .all(|taint| self.tolerates.contains(taint))
    }

    fn hard_constraints(&self) -> impl Iterator<Item = &Constraint> {
        self.constraints.iter().filter(|constraint| constraint.hard)
    }

    fn has_keys(&self, node: &Node) -> bool {
        self.hard_constraints()
            .all(|constraint| node.labels.contains_key(constraint.key))
    }
}

impl Cluster<'_> {
    fn keeps_skew(
        &self,
        state: &State,
        pod: &Workload,
        node: &Node,
        constraint: &Constraint,
    ) -> bool {
        let counts = |other: &Workload| {
            matches(&constraint.selector, &other.labels)
                && (constraint.match_label_keys.iter()).all(|key| {
                    !pod.labels.contains_key(key) || pod.labels.get(key) == other.labels.get(key)
                })
        };
        let mut domains = BTreeMap::<_, usize>::new();
        for (at, other) in self.nodes.iter().enumerate() {
            if pod.has_keys(other)
                && (!constraint.honours_affinity || pod.selects(other))
                && (!constraint.honours_taints || pod.tolerates(other))
            {
                let here = self
                    .workloads
                    .iter()
                    .zip(state)
                    .filter(|(it, _)| counts(it))
                    .map(|(_, pods)| pods[at]);
                *domains.entry(&other.labels[constraint.key]).or_default() += here.sum::<usize>();
            }
        }
        let enough = domains.len() >= constraint.min_domains.unwrap_or(1);
        let least = domains.values().min().filter(|_| enough).unwrap_or(&0);
        domains[&node.labels[constraint.key]] + usize::from(counts(pod))
            <= least + constraint.max_skew
    }

    fn is_repelled(&self, state: &State, pod: &Workload, node: &Node) -> bool {
        self.workloads.iter().zip(state).any(|(other, pods)| {
            self.nodes
                .iter()
                .zip(pods)
                .filter(|(_, pods)| **pods > 0)
                .any(|(theirs, _)| {
                    [(pod, other), (other, pod)].into_iter().any(|(from, to)| {
                        from.repels.as_ref().is_some_and(|(key, selector)| {
                            matches(selector, &to.labels)
                                && node.labels.contains_key(key)
                                && node.labels.get(key) == theirs.labels.get(key)
                        })
                    })
                })
        })
    }

    fn has_room(&self, state: &State, pod: &Workload, node: usize) -> bool {
        let mut resources = self.nodes[node].room.into_iter().flatten().enumerate();
        resources.all(|(resource, room)| {
            let pods = self.workloads.iter().zip(state);
            let taken = pods.map(|(other, pods)| other.size[resource] * pods[node]);
            taken.sum::<usize>() + pod.size[resource] <= room
        })
    }

    fn admits(&self, state: &State, pod: &Workload, node: &Node) -> bool {
        pod.selects(node)
            && pod.tolerates(node)
            && pod.has_keys(node)
            && pod
                .hard_constraints()
                .all(|constraint| self.keeps_skew(state, pod, node, constraint))
            && !self.is_repelled(state, pod, node)
    }

    /// The states, reached from any of `starts`, in which no waiting Pod can be placed.
    pub fn end_states(&self, starts: BTreeSet<State>) -> Vec<State> {
        let (mut open, mut seen, mut ends) = (Vec::from_iter(starts.clone()), starts, Vec::new());
        while let Some(state) = open.pop() {
            let mut stuck = true;
            for (at, pod) in self.workloads.iter().enumerate() {
                let waits = state[at].iter().sum::<usize>() < pod.replicas;
                for node in (0..self.nodes.len()).filter(|node| {
                    waits
                        && self.has_room(&state, pod, *node)
                        && self.admits(&state, pod, &self.nodes[*node])
                }) {
                    let mut next = state.clone();
                    next[at][node] += 1;
                    stuck = false;
                    open.extend(seen.insert(next.clone()).then_some(next));
                }
            }
            ends.extend(stuck.then_some(state));
        }
        ends
    }
}
