//! Pod affinity and anti-affinity terms, required and preferred.

use std::collections::BTreeMap;

use super::{LabelTest, Labels, Location, PREFERRED, PodSet, REQUIRED, Selector, label};
use crate::yaml::{Node, path};

/// The label that the API server gives every namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// `podAffinity`
    Toward,
    /// `podAntiAffinity`
    Away,
}

#[derive(Clone, Debug)]
pub struct PodTerm {
    /// The map that holds `topologyKey`.
    pub at: Location,
    pub direction: Direction,
    pub required: bool,
    pub key: String,
    /// As written. `None` if it is absent or invalid, and then the term selects no Pod.
    pub written: Option<Selector>,
    /// What the scheduler uses: the same, narrowed by `matchLabelKeys` and `mismatchLabelKeys`.
    pub selector: Option<Selector>,
    pub label_keys: Vec<String>,
    pub mismatch_keys: Vec<String>,
    pub namespaces: Namespaces,
}

/// Where a term looks for Pods: in the union of the two, or with neither, in its own Pod's namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Namespaces {
    pub listed: Vec<String>,
    pub selector: Option<Selector>,
    /// The Namespaces of the input, each with whether `selector` matches it.
    known: BTreeMap<String, bool>,
    /// No Pod of the input is in any other.
    knows_all: bool,
}

impl Namespaces {
    pub fn is_own(&self) -> bool {
        self.listed.is_empty() && self.selector.is_none()
    }

    pub fn is_all(&self) -> bool {
        self.selector.as_ref().is_some_and(Selector::is_empty)
    }

    /// Whether it picks namespaces by labels that are not known.
    pub fn needs_labels(&self) -> bool {
        let mut terms = self.selector.iter().flat_map(Selector::terms);
        !self.knows_all && terms.any(|term| term.key != NAMESPACE_NAME)
    }

    /// Whether a term of a Pod in `own` looks into `other`. What cannot be known is taken to be so.
    pub fn reach(&self, own: Option<&str>, other: Option<&str>) -> bool {
        if self.is_own() {
            return own == other;
        }
        let Some(other) = other else { return true };
        self.listed.iter().any(|name| name == other)
            || self.selector.as_ref().is_some_and(|selector| {
                self.known.get(other).copied().unwrap_or_else(|| {
                    self.needs_labels() || selector.matches(&label::from([(NAMESPACE_NAME, other)]))
                })
            })
    }

    /// Takes in the labels of some namespaces, which may be all that matter.
    pub fn resolve<'a>(
        &mut self,
        namespaces: impl Iterator<Item = (&'a str, &'a Labels)>,
        are_all: bool,
    ) {
        let Some(selector) = self.selector.as_ref().filter(|_| self.needs_labels()) else {
            return;
        };
        for (name, labels) in namespaces {
            let mut labels = labels.clone();
            labels.insert(NAMESPACE_NAME.into(), name.into());
            self.known.insert(name.into(), selector.matches(&labels));
        }
        self.knows_all = are_all;
    }
}

impl PodTerm {
    /// The terms of a `podAffinity` or a `podAntiAffinity` at `at`, on a Pod with these labels.
    pub fn read_all(
        block: &Node,
        at: &Location,
        direction: Direction,
        labels: &Labels,
    ) -> Vec<Self> {
        let mut terms = Vec::new();
        for (index, term) in block[REQUIRED].items().iter().enumerate() {
            let at = at.join(&path![REQUIRED, index]);
            terms.push(Self::read(term, at, direction, labels));
        }
        for (index, weighted) in block[PREFERRED].items().iter().enumerate() {
            let at = at.join(&path![PREFERRED, index, "podAffinityTerm"]);
            terms.push(Self {
                required: false,
                ..Self::read(&weighted["podAffinityTerm"], at, direction, labels)
            });
        }
        terms
    }

    fn read(term: &Node, at: Location, direction: Direction, labels: &Labels) -> Self {
        let term = Self {
            at,
            direction,
            required: true,
            key: term["topologyKey"].text().into(),
            written: Selector::read(&term["labelSelector"]),
            selector: None,
            label_keys: term["matchLabelKeys"].scalars(),
            mismatch_keys: term["mismatchLabelKeys"].scalars(),
            namespaces: Namespaces {
                listed: term["namespaces"].scalars(),
                selector: Selector::read(&term["namespaceSelector"]),
                ..Namespaces::default()
            },
        };
        term.for_labels(labels)
    }

    /// This term on a Pod with these labels.
    pub fn for_labels(mut self, labels: &Labels) -> Self {
        self.selector = self.written.as_ref().map(|selector| {
            let alike = selector.with(&self.label_keys, labels, LabelTest::Equals);
            alike.with(&self.mismatch_keys, labels, |own| {
                LabelTest::NotIn([own].into())
            })
        });
        self
    }

    /// A term that an operator adds, for the Pods that `selector` matches in the Pod's own namespace.
    pub fn anti_affinity(at: Location, key: &str, selector: Selector, required: bool) -> Self {
        Self {
            at,
            direction: Direction::Away,
            required,
            key: key.into(),
            written: Some(selector.clone()),
            selector: Some(selector),
            label_keys: Vec::new(),
            mismatch_keys: Vec::new(),
            namespaces: Namespaces::default(),
        }
    }

    /// Whether this term of `owner` is about the Pods of `other`.
    pub fn selects(&self, owner: &PodSet, other: &PodSet) -> bool {
        let selector = self.selector.as_ref();
        selector.is_some_and(|selector| selector.matches(&other.labels))
            && (self.namespaces).reach(owner.namespace.as_deref(), other.namespace.as_deref())
    }

    /// What to call it in a message.
    pub fn noun(&self) -> &'static str {
        match self.direction {
            Direction::Toward => "affinity",
            Direction::Away => "anti-affinity",
        }
    }

    /// All that the scheduler reads of it.
    pub fn meaning(&self) -> impl Eq + std::hash::Hash + '_ {
        let kind = (self.direction, self.required);
        (kind, &self.key, &self.selector, &self.namespaces)
    }
}
