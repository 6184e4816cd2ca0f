//! Pod sets and nodes reduced to numbers: classes of interchangeable Pods, and the counts that hold them back.

use std::collections::BTreeSet;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::search_input::SearchInput;
use super::selector_index::Partition;
use crate::kube::{
    ClusterNode, Constraint, Controller, NodeRules, PodSet, Selector, Taint, UNREACHABLE,
};

pub(super) struct SearchProblem {
    pub classes: Vec<Class>,
    pub counters: Vec<Counter>,
    /// For each topology key, each node's domain. Key 0 is the one that is asked about.
    pub keys: Vec<Vec<Option<u32>>>,
    /// The names of key 0's domains, in order.
    pub domains: Vec<String>,
    /// Sets of nodes.
    pub masks: Vec<Vec<bool>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ClassRole {
    /// The question is about these Pods.
    Focus,
    /// A rollout replaces these with those in focus.
    Outgoing,
    /// These stay while those in focus are replaced, and count with them afterwards.
    Sibling,
    /// These only get in the way.
    Bystander,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub pods: usize,
    pub role: ClassRole,
    /// The mask of the nodes that it could use if it were alone.
    pub fits: usize,
    /// It tolerates a lost node, so the scheduler may bind it to one.
    pub outlasts: bool,
    pub checks: Vec<SkewCheck>,
}

impl ClassRole {
    /// The position of the first class with this role.
    pub fn among(self, classes: &[Class]) -> Option<usize> {
        classes.iter().position(|class| class.role == self)
    }
}

impl Class {
    pub fn is_in_focus(&self) -> bool {
        self.role == ClassRole::Focus
    }
}

/// Counts some classes' Pods in each domain of a key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Counter {
    pub key: usize,
    pub counts: Vec<bool>,
    /// The mask of the nodes that take part.
    pub nodes: usize,
    /// Lost nodes stop taking part.
    pub drops_lost: bool,
}

/// A Pod may enter a domain only while its count is at most `slack` above the floor. The floor is the least count of any
/// domain, or 0 if there are fewer than `min_domains`. Anti-affinity is the case of no slack and a floor of 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SkewCheck {
    pub counter: usize,
    pub slack: usize,
    pub min_domains: usize,
}

impl SkewCheck {
    pub fn is_exclusion(self) -> bool {
        self.min_domains == usize::MAX
    }

    /// `least` is the least count of the `domains` that take part.
    pub fn floor(self, domains: usize, least: usize) -> usize {
        if domains < self.min_domains { 0 } else { least }
    }

    /// How many counted Pods may still enter a domain that holds `count`.
    pub fn headroom(self, count: usize, floor: usize) -> usize {
        (self.slack + 1 + floor).saturating_sub(count)
    }
}

/// Numbers values in the order in which they are first seen.
pub(super) struct Interner<T>(FxHashMap<T, usize>, pub Vec<T>);

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn new() -> Self {
        Self(FxHashMap::default(), Vec::new())
    }

    pub fn number(&mut self, value: T) -> usize {
        *self.0.entry(value).or_insert_with_key(|value| {
            self.1.push(value.clone());
            self.1.len() - 1
        })
    }
}

/// What divides the nodes into domains.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum DomainKey<'a> {
    Label(&'a str),
    /// Each node is a domain, as for host ports.
    Node,
}

/// The nodes that have all of some labels, and pass a Pod's selectors or tolerations if those are given.
#[derive(Default, PartialEq, Eq, Hash)]
struct Filter<'a> {
    labelled: Vec<&'a str>,
    selected_by: Option<&'a NodeRules>,
    tolerated_by: Option<&'a NodeRules>,
    reached_by_volumes: Vec<&'a NodeRules>,
}

impl Filter<'_> {
    fn passes(&self, node: &ClusterNode) -> bool {
        let mut keys = self.labelled.iter();
        keys.all(|key| node.labels.contains_key(*key))
            && self.selected_by.is_none_or(|rules| rules.selects(node))
            && (self.tolerated_by).is_none_or(|rules| rules.tolerates_all(node))
            && (self.reached_by_volumes.iter()).all(|reach| reach.selects(node))
    }
}

/// The sets of nodes and the topology keys that classes refer to, each worked out once.
pub(super) struct NodeTable<'a> {
    nodes: &'a [ClusterNode],
    pub keys: Interner<DomainKey<'a>>,
    pub masks: Interner<Vec<bool>>,
    filters: FxHashMap<Filter<'a>, usize>,
}

impl<'a> NodeTable<'a> {
    pub fn new(nodes: &'a [ClusterNode]) -> Self {
        Self {
            nodes,
            keys: Interner::new(),
            masks: Interner::new(),
            filters: FxHashMap::default(),
        }
    }

    fn mask(&mut self, filter: Filter<'a>) -> usize {
        *self.filters.entry(filter).or_insert_with_key(|filter| {
            let passing = self.nodes.iter().map(|node| filter.passes(node));
            self.masks.number(passing.collect())
        })
    }

    /// Counts Pods on every node that has the key.
    pub fn counter(&mut self, key: DomainKey<'a>, counts: Vec<bool>) -> Counter {
        let mut filter = Filter::default();
        if let DomainKey::Label(label) = key {
            filter.labelled.push(label);
        }
        Counter {
            key: self.keys.number(key),
            counts,
            nodes: self.mask(filter),
            drops_lost: false,
        }
    }

    /// The values that the nodes have for a label, in order.
    fn values(&self, label: &str) -> Vec<&'a str> {
        Vec::from_iter(ClusterNode::domains(self.nodes.iter(), label))
    }

    pub fn domain_of_each_node(&self, key: DomainKey) -> Vec<Option<u32>> {
        let DomainKey::Label(label) = key else {
            return (0..self.nodes.len() as u32).map(Some).collect();
        };
        let values = self.values(label);
        let own = self.nodes.iter().map(|node| node.labels.get(label));
        own.map(|value| Some(values.binary_search(&value?.as_str()).ok()? as u32))
            .collect()
    }
}

/// Turns the rules of Pod sets into classes. This is the one place that knows what the scheduler's filters ask.
pub(super) struct ClassBuilder<'a, 't> {
    sets: Vec<&'a PodSet>,
    table: &'t mut NodeTable<'a>,
    pub counters: Interner<Counter>,
    /// Which sets a selector counts from a namespace.
    counted: FxHashMap<(&'a Option<String>, &'a Option<Selector>), Vec<bool>>,
    /// The keys of every set's required anti-affinities, unless those are left out.
    apart_keys: BTreeSet<&'a str>,
}

impl<'a, 't> ClassBuilder<'a, 't> {
    /// Anti-affinity is left out unless `apart`.
    pub fn new(sets: Vec<&'a PodSet>, table: &'t mut NodeTable<'a>, apart: bool) -> Self {
        let terms = sets.iter().flat_map(|set| set.anti_affinities());
        let apart_keys = terms.filter(|_| apart).map(|term| term.key.as_str());
        Self {
            apart_keys: apart_keys.collect(),
            sets,
            table,
            counters: Interner::new(),
            counted: FxHashMap::default(),
        }
    }

    pub fn class(&mut self, at: usize, role: ClassRole) -> Class {
        let set = self.sets[at];
        let mut checks = Vec::new();
        for constraint in set.hard_constraints() {
            checks.extend(self.spread_check(at, constraint));
        }
        // The scheduler never sees a Pod that names its node.
        if !set.node_rules.is_bound() {
            for key in self.apart_keys.clone() {
                let others = self.sets.iter();
                let counts =
                    others.map(|other| set.repels_on(key, other) || other.repels_on(key, set));
                let counts = counts.collect();
                checks.extend(self.exclusion(at, DomainKey::Label(key), counts));
            }
        }
        if set.controller == Controller::DaemonSet || !set.host_ports.is_empty() {
            let rivals = self.sets.iter().enumerate();
            let counts =
                rivals.map(|(rival, other)| rival == at || set.port_shared_with(other).is_some());
            checks.extend(self.exclusion(at, DomainKey::Node, counts.collect()));
        }
        checks.sort();
        Class {
            pods: set.replicas,
            role,
            fits: self.table.mask(Filter {
                labelled: hard_keys(set),
                selected_by: Some(&set.node_rules),
                tolerated_by: Some(&set.node_rules),
                reached_by_volumes: set.needs.storage.limits().collect(),
            }),
            outlasts: outlasts(set),
            checks,
        }
    }

    /// A check is left out if it cannot fail even with all other counted Pods in one domain.
    fn binds(&self, at: usize, counts: &[bool], slack: usize) -> bool {
        let counted = self.sets.iter().zip(counts).filter(|(_, counts)| **counts);
        let pods: usize = counted.map(|(set, _)| set.replicas).sum();
        pods > slack + usize::from(counts[at])
    }

    fn spread_check(&mut self, at: usize, constraint: &'a Constraint) -> Option<SkewCheck> {
        let set = self.sets[at];
        let known = self.counted.entry((&set.namespace, &constraint.counts));
        let counts = known.or_insert_with(|| {
            let others = self.sets.iter();
            others
                .map(|other| other.namespace == set.namespace && constraint.counts(&other.labels))
                .collect()
        });
        let counts = counts.clone();
        let slack = constraint.max_skew - usize::from(counts[at]);
        if !self.binds(at, &counts, slack) {
            return None;
        }
        let counter = Counter {
            key: self.table.keys.number(DomainKey::Label(&constraint.key)),
            counts,
            nodes: self.table.mask(taking_part(set, constraint)),
            drops_lost: constraint.honours_taints && !outlasts(set),
        };
        Some(SkewCheck {
            counter: self.counters.number(counter),
            slack,
            min_domains: constraint.min_domains,
        })
    }

    /// Keeps a set's Pods out of each domain that holds a counted Pod.
    fn exclusion(&mut self, at: usize, key: DomainKey<'a>, counts: Vec<bool>) -> Option<SkewCheck> {
        if !self.binds(at, &counts, 0) {
            return None;
        }
        let counter = self.table.counter(key, counts);
        Some(SkewCheck {
            counter: self.counters.number(counter),
            slack: 0,
            min_domains: usize::MAX,
        })
    }
}

fn hard_keys(set: &PodSet) -> Vec<&str> {
    let hard = set.hard_constraints();
    hard.map(|constraint| constraint.key.as_str()).collect()
}

fn outlasts(set: &PodSet) -> bool {
    set.node_rules.tolerates(&Taint::no_schedule(UNREACHABLE))
}

fn taking_part<'a>(set: &'a PodSet, constraint: &Constraint) -> Filter<'a> {
    Filter {
        labelled: hard_keys(set),
        selected_by: constraint.honours_affinity.then_some(&set.node_rules),
        tolerated_by: constraint.honours_taints.then_some(&set.node_rules),
        // A domain that a volume rules out still counts.
        reached_by_volumes: Vec::new(),
    }
}

/// For each node, whether a constraint counts its Pods.
pub(super) fn counted_nodes(
    set: &PodSet,
    constraint: &Constraint,
    nodes: &[ClusterNode],
) -> Vec<bool> {
    let mut filter = taking_part(set, constraint);
    filter.labelled.push(&constraint.key);
    nodes.iter().map(|node| filter.passes(node)).collect()
}

/// The domains whose counts a hard constraint compares.
pub fn counted_domains<'a>(
    set: &PodSet,
    constraint: &Constraint,
    nodes: &'a [ClusterNode],
) -> BTreeSet<&'a str> {
    let filter = taking_part(set, constraint);
    let counted = nodes.iter().filter(|node| filter.passes(node));
    ClusterNode::domains(counted, &constraint.key)
}

impl SearchProblem {
    /// Anti-affinity is left out unless `apart`.
    pub fn new(search_input: &SearchInput, key: &str, apart: bool) -> Self {
        let mut table = NodeTable::new(&search_input.nodes);
        table.keys.number(DomainKey::Label(key));
        let sets = search_input
            .sets
            .iter()
            .map(|(set, _)| set.as_ref())
            .collect();
        let mut builder = ClassBuilder::new(sets, &mut table, apart);
        let roles = search_input.sets.iter().map(|(_, role)| *role).enumerate();
        let classes = roles.map(|(at, role)| builder.class(at, role)).collect();
        let counters = builder.counters.1;
        let keys = table.keys.1.iter();
        let problem = Self {
            classes,
            keys: keys.map(|key| table.domain_of_each_node(*key)).collect(),
            domains: table.values(key).into_iter().map(String::from).collect(),
            counters,
            masks: table.masks.1,
        };
        problem.merged()
    }

    /// Joins classes that nothing tells apart.
    fn merged(mut self) -> Self {
        let (mut kinds, mut merged) = (Interner::new(), Vec::new());
        for (at, mut class) in self.classes.into_iter().enumerate() {
            let counted = Vec::from_iter(self.counters.iter().map(|counter| counter.counts[at]));
            let pods = std::mem::take(&mut class.pods);
            let kind = kinds.number((class.clone(), counted));
            if kind == merged.len() {
                merged.push(class);
            }
            merged[kind].pods += pods;
        }
        for (at, counter) in self.counters.iter_mut().enumerate() {
            counter.counts = kinds.1.iter().map(|(_, counted)| counted[at]).collect();
        }
        self.classes = merged;
        self
    }

    /// Sets of classes that cannot affect each other, and so can be searched apart. Only those with Pods in focus.
    pub fn components(&self) -> Vec<Vec<usize>> {
        let mut partition = Partition::new(self.classes.len());
        if let Some(old) = ClassRole::Outgoing.among(&self.classes)
            && let Some(new) = ClassRole::Focus.among(&self.classes)
        {
            partition.join(old, new);
        }
        for (at, class) in self.classes.iter().enumerate() {
            for check in &class.checks {
                let counts = &self.counters[check.counter].counts;
                for other in (0..counts.len()).filter(|other| counts[*other]) {
                    partition.join(at, other);
                }
            }
        }
        let mut parts = partition.parts();
        parts.retain(|part| part.iter().any(|at| self.classes[*at].is_in_focus()));
        parts
    }
}
