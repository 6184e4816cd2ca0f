//! The placement fields of a Pod, which an operator's resource may scatter.

use super::{Constraint, Direction, Location, NodeRules, PodSet, PodTerm, PodUnknown};
use crate::yaml::{Node, Path, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Constraints,
    NodeSelector,
    NodeAffinity,
    PodAffinity,
    PodAntiAffinity,
    Tolerations,
}

impl Part {
    pub const ALL: [Self; 6] = [
        Self::Constraints,
        Self::NodeSelector,
        Self::NodeAffinity,
        Self::PodAffinity,
        Self::PodAntiAffinity,
        Self::Tolerations,
    ];

    /// The keys that lead to it in a Pod spec.
    pub const fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Constraints => &["topologySpreadConstraints"],
            Self::NodeSelector => &["nodeSelector"],
            Self::NodeAffinity => &["affinity", "nodeAffinity"],
            Self::PodAffinity => &["affinity", "podAffinity"],
            Self::PodAntiAffinity => &["affinity", "podAntiAffinity"],
            Self::Tolerations => &["tolerations"],
        }
    }

    /// The name of its own field.
    pub const fn key(self) -> &'static str {
        self.keys()[self.keys().len() - 1]
    }

    pub fn path(self) -> Path {
        Vec::from_iter(self.keys().iter().copied().map(Step::from)).into()
    }
}

/// One part, with the value that the Pods get and the place where it is written.
#[derive(Clone)]
pub struct PodField<'a> {
    pub part: Part,
    pub node: &'a Node,
    pub at: Location,
}

impl<'a> PodField<'a> {
    /// Those that the Pod spec at `at` has.
    pub fn all_in(pod: &'a Node, at: &Location) -> Vec<Self> {
        let mut fields = Vec::new();
        for part in Part::ALL {
            let node = part.keys().iter().fold(pod, |node, key| &node[key]);
            if !node.is_null() {
                let at = at.join(&part.path());
                fields.push(Self { part, node, at });
            }
        }
        fields
    }
}

impl PodSet {
    /// Fills in the rules. The labels must be complete, with those that the controller adds.
    pub fn with_fields(mut self, fields: &[PodField]) -> Self {
        let absent = Node::default();
        let parts = [Part::NodeSelector, Part::NodeAffinity, Part::Tolerations];
        let [selector, affinity, tolerations] = parts.map(|part| {
            let field = fields.iter().find(|field| field.part == part);
            field.map_or(&absent, |field| field.node)
        });
        self.node_rules = NodeRules::from_fields(selector, affinity, tolerations);
        self.written.reserve_exact(fields.len());
        for PodField { part, node, at } in fields {
            self.written.push((*part, at.clone()));
            match part {
                Part::Constraints => self.add_constraints(node, at),
                Part::PodAffinity => self.add_terms(node, at, Direction::Toward),
                Part::PodAntiAffinity => self.add_terms(node, at, Direction::Away),
                Part::NodeSelector | Part::NodeAffinity | Part::Tolerations => {}
            }
        }
        self
    }

    /// Where a part is written, if it is.
    pub fn written_at(&self, part: Part) -> Option<&Location> {
        let found = self.written.iter().find(|(written, _)| *written == part);
        found.map(|(_, at)| at)
    }

    fn add_constraints(&mut self, list: &Node, at: &Location) {
        self.constraints.reserve_exact(list.items().len());
        for (index, node) in list.items().iter().enumerate() {
            let constraint = Constraint::read(node, at.then(index), &self.labels);
            self.constraints.push(constraint);
            if node["maxSkew"].str().is_some() || node["minDomains"].str().is_some() {
                self.doubt(PodUnknown::Unmodelled(
                    "a `maxSkew` or `minDomains` that is not a number",
                ));
            }
        }
    }

    fn add_terms(&mut self, block: &Node, at: &Location, direction: Direction) {
        for term in PodTerm::read_all(block, at, direction, &self.labels) {
            if let Some(rule) = self.unmodelled(&term) {
                self.doubt(PodUnknown::Unmodelled(rule));
            }
            self.terms.push(term);
        }
    }

    /// What the bounds cannot follow in one of its terms.
    fn unmodelled(&self, term: &PodTerm) -> Option<&'static str> {
        let namespaces = &term.namespaces;
        if !term.required {
            None
        } else if term.direction == Direction::Toward {
            Some("required Pod affinity")
        } else if namespaces.needs_labels() {
            Some(PodUnknown::NAMESPACE_LABELS.cause())
        } else if self.namespace.is_none() && !namespaces.is_own() && !namespaces.is_all() {
            Some("anti-affinity that lists namespaces, in a workload that names none")
        } else {
            None
        }
    }

    pub fn doubt(&mut self, doubt: PodUnknown) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }
}
