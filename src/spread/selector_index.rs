//! Which Pod sets each rule counts. Sets that share a constraint share the work, so siblings cost no more than one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::drill::FreshCluster;
use crate::kube::{ClusterNode, FolderScope, HOSTNAME, LabelIndex, PodSet, PodTerm, Selector};

pub struct SelectorIndex<'a> {
    pub sets: &'a [PodSet],
    /// By region, and for copies of a repeated object also by the one folder that sees them.
    regions: FxHashMap<(SelectorRegion<'a>, Option<usize>), LabelIndex<'a>>,
    everywhere: OnceLock<LabelIndex<'a>>,
    tallies: Vec<Tally>,
    /// For each set and each of its constraints, a position in `tallies` unless it counts nothing.
    tally_of: Vec<Vec<Option<usize>>>,
    /// For each set, those that a required anti-affinity keeps it from, in either direction, and on which key.
    repelled: OnceLock<Vec<BTreeSet<(usize, &'a str)>>>,
    /// The sets that bind each host port number.
    binders: OnceLock<FxHashMap<i64, Vec<usize>>>,
    fresh: OnceLock<FreshCluster>,
}

/// The objects that a selector without namespaces is sure to see.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SelectorRegion<'a> {
    Namespace(&'a str),
    /// For objects that name no namespace.
    Folder(usize),
}

impl<'a> SelectorRegion<'a> {
    fn new(namespace: Option<&'a str>, scope: FolderScope) -> Self {
        namespace.map_or(Self::Folder(scope.folder), Self::Namespace)
    }

    fn of(set: &'a PodSet) -> Self {
        Self::new(set.namespace.as_deref(), set.scope)
    }
}

/// The one folder from which a copy of a repeated object is seen.
fn private_folder(set: &PodSet) -> Option<usize> {
    set.scope.repeated.then_some(set.scope.folder)
}

/// `None` stands for every key.
fn is_among(key: &str, only_key: Option<&str>) -> bool {
    only_key.is_none_or(|only| only == key)
}

/// One selector on one topology key.
#[derive(Default)]
pub struct Tally {
    /// The sets that have this constraint, ascending.
    pub holders: Vec<usize>,
    /// The sets that it counts, ascending.
    pub counted: Vec<usize>,
    /// Those of them that do not have it.
    pub others: Vec<usize>,
    /// How many Pods it counts.
    pub pods: usize,
}

impl<'a> SelectorIndex<'a> {
    pub fn new(sets: &'a [PodSet]) -> Self {
        let mut regions = FxHashMap::<_, LabelIndex>::default();
        for (at, set) in sets.iter().enumerate() {
            let index = regions.entry((SelectorRegion::of(set), private_folder(set)));
            index.or_default().add(at, &set.labels);
        }
        let mut selectors = Self {
            sets,
            regions,
            everywhere: OnceLock::new(),
            tallies: Vec::new(),
            tally_of: Vec::new(),
            repelled: OnceLock::new(),
            binders: OnceLock::new(),
            fresh: OnceLock::new(),
        };
        selectors.count_constraints();
        selectors
    }

    fn count_constraints(&mut self) {
        let sets = self.sets;
        let copies = sets.iter().filter(|set| set.scope.repeated);
        let with_copies: FxHashSet<_> = copies.map(SelectorRegion::of).collect();
        let mut known = FxHashMap::default();
        for (at, set) in sets.iter().enumerate() {
            let region = SelectorRegion::of(set);
            let folder = with_copies.contains(&region).then_some(set.scope.folder);
            let mut own = Vec::new();
            for constraint in &set.constraints {
                let Some(selector) = &constraint.counts else {
                    own.push(None);
                    continue;
                };
                let tally = *known
                    .entry((region, folder, &constraint.key, selector))
                    .or_insert(self.tallies.len());
                if tally == self.tallies.len() {
                    self.tallies.push(Tally {
                        counted: self.matching(at, selector),
                        ..Tally::default()
                    });
                }
                self.tallies[tally].holders.push(at);
                own.push(Some(tally));
            }
            self.tally_of.push(own);
        }
        for tally in &mut self.tallies {
            tally.others = tally.counted.clone();
            (tally.others).retain(|at| tally.holders.binary_search(at).is_err());
            tally.pods = tally.counted.iter().map(|at| sets[*at].replicas).sum();
        }
    }

    /// The sets, with Pods or without, that the selector of an object in this place matches.
    pub fn selected(
        &self,
        namespace: Option<&'a str>,
        scope: FolderScope,
        selector: &Selector,
    ) -> Vec<usize> {
        let region = SelectorRegion::new(namespace, scope);
        let seen = [None, Some(scope.folder)]
            .into_iter()
            .filter_map(|folder| self.regions.get(&(region, folder)));
        let mut found: Vec<_> = seen.flat_map(|index| index.matching(selector)).collect();
        found.sort_unstable();
        found
    }

    /// The same, in any namespace and folder.
    pub fn selected_anywhere(&self, selector: &Selector) -> Vec<usize> {
        let index = self.everywhere.get_or_init(|| {
            let mut index = LabelIndex::default();
            for (at, set) in self.sets.iter().enumerate() {
                index.add(at, &set.labels);
            }
            index
        });
        index.matching(selector)
    }

    /// The sets with Pods that `selector` matches, seen from the set `owner`.
    pub fn matching(&self, owner: usize, selector: &Selector) -> Vec<usize> {
        let owner = &self.sets[owner];
        let mut found = self.selected(owner.namespace.as_deref(), owner.scope, selector);
        found.retain(|at| self.sets[*at].replicas > 0);
        found
    }

    /// The sets with Pods that a term of the set `owner` is about.
    pub fn selected_by(&self, owner: usize, term: &PodTerm) -> Vec<usize> {
        let Some(selector) = &term.selector else {
            return Vec::new();
        };
        if term.namespaces.is_own() {
            return self.matching(owner, selector);
        }
        let mut found = self.selected_anywhere(selector);
        found.retain(|at| {
            let (owner, other) = (&self.sets[owner], &self.sets[*at]);
            other.replicas > 0 && owner.meets(other) && term.selects(owner, other)
        });
        found
    }

    /// How many Pods these sets have.
    pub fn pods(&self, members: &[usize]) -> usize {
        members.iter().map(|at| self.sets[*at].replicas).sum()
    }

    pub fn tally(&self, set: usize, constraint: usize) -> Option<&Tally> {
        self.tally_of[set][constraint].map(|at| &self.tallies[at])
    }

    fn with_pods(&self) -> impl Iterator<Item = (usize, &'a PodSet)> + use<'a> {
        let sets = self.sets.iter().enumerate();
        sets.filter(|(_, set)| set.replicas > 0)
    }

    fn repelled(&self, set: usize) -> &BTreeSet<(usize, &'a str)> {
        let all = self.repelled.get_or_init(|| {
            let mut repelled = vec![BTreeSet::new(); self.sets.len()];
            for (at, owner) in self.with_pods() {
                for term in owner.anti_affinities() {
                    for other in self.selected_by(at, term) {
                        repelled[at].insert((other, term.key.as_str()));
                        repelled[other].insert((at, term.key.as_str()));
                    }
                }
            }
            repelled
        });
        &all[set]
    }

    /// The other sets that bind one of this set's host ports.
    pub fn port_rivals(&self, set: usize) -> impl Iterator<Item = usize> {
        let binders = self.binders.get_or_init(|| {
            let mut binders = FxHashMap::<_, Vec<_>>::default();
            for (at, set) in self.with_pods() {
                for port in &set.host_ports {
                    binders.entry(port.number).or_default().push(at);
                }
            }
            binders
        });
        let own = &self.sets[set];
        let ports = own.host_ports.iter();
        let candidates = ports.filter_map(|port| binders.get(&port.number)).flatten();
        candidates.copied().filter(move |at| {
            let other = &self.sets[*at];
            *at != set && own.meets(other) && own.port_shared_with(other).is_some()
        })
    }

    /// `members`, and every set whose Pods can change where theirs may go: by any rule, or by those on one key.
    pub fn closure(&self, members: &[usize], only_key: Option<&str>) -> Vec<usize> {
        let (mut found, mut followed) = (BTreeSet::new(), BTreeSet::new());
        let mut next = members.to_vec();
        while let Some(at) = next.pop() {
            if self.sets[at].replicas == 0 || !found.insert(at) {
                continue;
            }
            for (constraint, tally) in self.sets[at].constraints.iter().zip(&self.tally_of[at]) {
                if let Some(tally) = tally
                    && constraint.hard
                    && is_among(&constraint.key, only_key)
                    && followed.insert(*tally)
                {
                    next.extend(&self.tallies[*tally].counted);
                }
            }
            let repelled = self
                .repelled(at)
                .iter()
                .filter(|(_, key)| is_among(key, only_key));
            next.extend(repelled.map(|(other, _)| other));
            if is_among(HOSTNAME, only_key) {
                next.extend(self.port_rivals(at));
            }
        }
        found.into_iter().collect()
    }

    /// The sets that the set's own filters look at, ascending, with the set itself.
    pub(super) fn neighbours(&self, at: usize) -> Vec<usize> {
        let set = &self.sets[at];
        let mut found = BTreeSet::from([at]);
        for (index, constraint) in set.constraints.iter().enumerate() {
            if let Some(tally) = self.tally(at, index).filter(|_| constraint.hard) {
                found.extend(&tally.counted);
            }
        }
        found.extend(self.repelled(at).iter().map(|(other, _)| other));
        found.extend(self.port_rivals(at));
        for term in set.required_affinities() {
            found.extend(self.selected_by(at, term));
        }
        found.into_iter().collect()
    }

    /// All the sets, waiting for room on these nodes, which must be the same at each call.
    pub(super) fn fresh_cluster(&self, nodes: &[ClusterNode]) -> &FreshCluster {
        self.fresh.get_or_init(|| FreshCluster::new(self, nodes))
    }

    /// The sets whose Pods count or repel each other, or are generated as siblings.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let mut partition = Partition::new(self.sets.len());
        for tally in &self.tallies {
            self.join_counted(tally, &mut partition);
        }
        let mut families = FxHashMap::default();
        for (at, set) in self.sets.iter().enumerate() {
            if let Some(title) = &set.title {
                let family = (title, &set.namespace, private_folder(set));
                partition.join(at, *families.entry(family).or_insert(at));
            }
            for (other, _) in self.repelled(at) {
                let theirs = &self.sets[*other];
                if theirs.namespace == set.namespace && set.repels(theirs) && theirs.repels(set) {
                    partition.join(at, *other);
                }
            }
        }
        let mut groups = partition.parts();
        for group in &mut groups {
            group.retain(|at| self.sets[*at].replicas > 0);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }

    fn join_counted(&self, tally: &Tally, partition: &mut Partition) {
        let mut counting_themselves = tally.holders.clone();
        counting_themselves.retain(|at| tally.counted.binary_search(at).is_ok());
        for pair in counting_themselves.windows(2) {
            partition.join(pair[0], pair[1]);
        }
        for &other in &tally.others {
            for &holder in &tally.holders {
                let mut theirs = self.sets[other].constraints.iter();
                if theirs.any(|constraint| constraint.counts(&self.sets[holder].labels)) {
                    partition.join(holder, other);
                }
            }
        }
    }
}

/// Disjoint sets of the numbers below some size.
pub(super) struct Partition(Vec<usize>);

impl Partition {
    pub fn new(size: usize) -> Self {
        Self((0..size).collect())
    }

    fn root(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }

    /// In order of their smallest members.
    pub fn parts(mut self) -> Vec<Vec<usize>> {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for at in 0..self.0.len() {
            parts.entry(self.root(at)).or_default().push(at);
        }
        parts.into_values().collect()
    }
}
