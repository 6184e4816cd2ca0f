//! The search's classes, for single nodes: which nodes suit each set, whom its rules count, and how large it is.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::ObservedPod;
use crate::kube::{Charge, ClusterNode, Resources};
use crate::spread::SelectorIndex;
use crate::spread::problem::{
    ClassBuilder, ClassRole, Counter, DomainKey, Interner, NodeTable, SkewCheck,
};

/// One amount for each of `Filters::resources`.
pub type Amounts = Vec<i64>;

pub struct Filters {
    pub keys: Vec<TopologyKey>,
    pub node_sets: Vec<EligibleNodes>,
    /// `None` for a set of which no Pod meets the scheduler.
    of_set: Vec<Option<SetFilters>>,
    /// Those that some Pod asks for.
    pub resources: Vec<String>,
    pub allocatable: Vec<Amounts>,
    pub shapes: Vec<Footprint>,
    pub lowest_priority: i64,
    /// Positions in `shapes`: of each set's new Pods, and of each observed Pod.
    pub shape_of_set: Vec<usize>,
    pub shape_of_pod: Vec<usize>,
}

pub struct TopologyKey {
    /// `None` where each node is a domain, as for host ports.
    pub label: Option<String>,
    pub domain_of: Vec<Option<u32>>,
    pub domains: usize,
    /// Each domain has one node.
    pub is_private: bool,
}

pub struct EligibleNodes {
    pub holds: Vec<bool>,
    pub members: Vec<usize>,
}

/// What a Pod takes from others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Footprint {
    pub requests: Amounts,
    pub priority: i64,
    pub charges: Vec<Charge>,
}

pub struct SetFilters {
    /// In `node_sets`: those that it could use if it were alone.
    pub fits: usize,
    /// The scheduler may bind it to a lost node.
    pub outlasts: bool,
    pub may_preempt: bool,
    pub rules: Vec<CountRule>,
}

/// A rule that depends on how many Pods of some sets a domain holds.
pub struct CountRule {
    /// `None` for an affinity, which asks for at least one.
    pub check: Option<SkewCheck>,
    pub key: usize,
    /// In `node_sets`: those that take part.
    pub nodes: usize,
    pub drops_lost: bool,
    /// Ascending.
    pub counted: Vec<usize>,
    pub counts_own: bool,
}

impl CountRule {
    fn new(check: Option<SkewCheck>, counter: &Counter, cast: &[usize], own: usize) -> Self {
        let pairs = cast.iter().zip(&counter.counts);
        Self {
            check,
            key: counter.key,
            nodes: counter.nodes,
            drops_lost: counter.drops_lost,
            counted: pairs
                .filter_map(|(set, counts)| counts.then_some(*set))
                .collect(),
            counts_own: counter.counts[own],
        }
    }

    pub fn is_spread(&self) -> bool {
        self.check.is_some_and(|check| !check.is_exclusion())
    }

    pub fn counts(&self, set: usize) -> bool {
        self.counted.binary_search(&set).is_ok()
    }
}

impl SetFilters {
    fn new<'a, 's: 'a>(
        selectors: &SelectorIndex<'s>,
        at: usize,
        table: &mut NodeTable<'a>,
    ) -> Self {
        let (set, cast) = (&selectors.sets[at], selectors.neighbours(at));
        let own = cast.partition_point(|other| *other < at);
        let sets: Vec<_> = cast.iter().map(|other| &selectors.sets[*other]).collect();
        let mut builder = ClassBuilder::new(sets.clone(), table, true);
        let class = builder.class(own, ClassRole::Focus);
        let mut rules = Vec::new();
        for check in class.checks {
            let counter = &builder.counters.1[check.counter];
            rules.push(CountRule::new(Some(check), counter, &cast, own));
        }
        for term in set.required_affinities() {
            // The scheduler counts a Pod only if all of the terms select it.
            let selected = sets.iter().map(|other| {
                set.required_affinities()
                    .all(|term| term.selects(set, other))
            });
            let counter = table.counter(DomainKey::Label(&term.key), selected.collect());
            rules.push(CountRule::new(None, &counter, &cast, own));
        }
        Self {
            fits: class.fits,
            outlasts: class.outlasts,
            may_preempt: set.needs.may_preempt,
            rules,
        }
    }
}

impl TopologyKey {
    fn new(key: DomainKey, table: &NodeTable) -> Self {
        let domain_of = table.domain_of_each_node(key);
        let domains = domain_of.iter().flatten().collect::<FxHashSet<_>>().len();
        Self {
            label: match key {
                DomainKey::Label(label) => Some(label.into()),
                DomainKey::Node => None,
            },
            is_private: domains == domain_of.iter().flatten().count(),
            domain_of,
            domains,
        }
    }
}

impl EligibleNodes {
    fn new(holds: Vec<bool>) -> Self {
        let members = (0..holds.len()).filter(|node| holds[*node]).collect();
        Self { holds, members }
    }
}

fn amounts(requests: &Resources, resources: &[String]) -> Amounts {
    let each = resources.iter().map(|resource| requests.get(resource));
    each.map(Option::unwrap_or_default).collect()
}

impl Filters {
    pub fn new(
        selectors: &SelectorIndex,
        nodes: &[ClusterNode],
        pods: &[ObservedPod],
        is_scheduled: impl Fn(usize) -> bool,
    ) -> Self {
        let mut table = NodeTable::new(nodes);
        let of_set = (0..selectors.sets.len())
            .map(|at| is_scheduled(at).then(|| SetFilters::new(selectors, at, &mut table)))
            .collect();

        let of_sets = selectors.sets.iter().map(|set| &set.needs);
        let needs: Vec<_> = of_sets.chain(pods.iter().map(|pod| &pod.needs)).collect();
        let asked = needs.iter().flat_map(|needs| needs.requests.iter());
        let names: BTreeSet<_> = asked.map(|(resource, _)| resource).collect();
        let resources: Vec<_> = names.into_iter().map(String::from).collect();
        let mut shapes = Interner::new();
        let mut shape_of_set = Vec::new();
        for needs in needs {
            shape_of_set.push(shapes.number(Footprint {
                requests: amounts(&needs.requests, &resources),
                priority: needs.priority,
                charges: needs.charges.clone(),
            }));
        }

        let lowest_priority = shapes.1.iter().map(|shape| shape.priority).min();
        let keys = table.keys.1.iter();
        let offered = nodes.iter().map(|node| {
            let each = resources.iter();
            each.map(|name| node.allocatable.offered(name)).collect()
        });
        Self {
            keys: keys.map(|key| TopologyKey::new(*key, &table)).collect(),
            node_sets: table.masks.1.into_iter().map(EligibleNodes::new).collect(),
            of_set,
            allocatable: offered.collect(),
            resources,
            lowest_priority: lowest_priority.unwrap_or(0),
            shapes: shapes.1,
            shape_of_pod: shape_of_set.split_off(selectors.sets.len()),
            shape_of_set,
        }
    }

    pub fn of_set(&self, set: usize) -> Option<&SetFilters> {
        self.of_set[set].as_ref()
    }

    /// That of the set's new Pods.
    pub fn shape(&self, set: usize) -> &Footprint {
        &self.shapes[self.shape_of_set[set]]
    }

    pub fn rules(&self, set: usize) -> &[CountRule] {
        self.of_set(set).map_or(&[], |filters| &filters.rules)
    }

    /// The nodes that a Pod of the set could use if it were alone.
    pub fn suitable(&self, set: usize) -> &[usize] {
        self.of_set(set)
            .map_or(&[], |filters| &self.node_sets[filters.fits].members)
    }

    /// By an anti-affinity or a host port, which count Terminating Pods too.
    pub fn is_repelled_by(&self, set: usize, other: usize) -> bool {
        let mut rules = self.rules(set).iter();
        rules.any(|rule| rule.check.is_some_and(SkewCheck::is_exclusion) && rule.counts(other))
    }

    pub fn may_preempt(&self, set: usize) -> bool {
        self.of_set(set).is_some_and(|filters| filters.may_preempt)
    }
}

impl Footprint {
    /// How many such Pods fit in this much room.
    pub fn seats_in(&self, free: &[i64]) -> usize {
        let asked = self.requests.iter().zip(free).filter(|(own, _)| **own > 0);
        let seats = asked.map(|(own, free)| (free.max(&0) / own) as usize);
        seats.min().unwrap_or(usize::MAX)
    }

    pub fn fits_in(&self, free: &[i64]) -> bool {
        let mut pairs = self.requests.iter().zip(free);
        pairs.all(|(own, free)| *own == 0 || own <= free)
    }

    pub fn take_from(&self, free: &mut [i64]) {
        for (free, own) in free.iter_mut().zip(&self.requests) {
            *free = free.saturating_sub(*own);
        }
    }

    pub fn give_back(&self, free: &mut [i64]) {
        for (free, own) in free.iter_mut().zip(&self.requests) {
            *free = free.saturating_add(*own);
        }
    }
}
