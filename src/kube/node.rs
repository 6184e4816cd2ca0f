//! Nodes, and the rules by which a Pod chooses among them whatever other Pods do.

mod pool;

pub use pool::NodePool;

use std::collections::BTreeSet;
use std::fmt;

use super::label::{self, Labels};
use super::{HOSTNAME, LabelTest, REQUIRED, Resources, UNREACHABLE, Unknown};
use crate::yaml::Node;

const NOT_READY: &str = "node.kubernetes.io/not-ready";

/// A Kubernetes Node. (`Node` is the YAML tree.)
#[derive(Clone, Debug, Default)]
pub struct ClusterNode {
    pub name: String,
    pub labels: Labels,
    /// Only those that keep Pods away.
    pub taints: Vec<Taint>,
    /// Empty if its size is not known.
    pub allocatable: Resources,
    /// A dump shows that it is not ready.
    pub is_down: bool,
    /// An autoscaler may add it.
    pub is_yet_to_come: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Taint {
    pub fn no_schedule(key: &str) -> Self {
        Self {
            key: key.into(),
            value: String::new(),
            effect: "NoSchedule".into(),
        }
    }

    /// Those in a list that keep Pods away.
    fn read_all(list: &Node) -> impl Iterator<Item = Self> {
        let taints = list.items().iter().map(Self::read);
        taints.filter(|taint| matches!(&*taint.effect, "NoSchedule" | "NoExecute"))
    }

    fn read(node: &Node) -> Self {
        Self {
            key: node["key"].text().into(),
            value: node["value"].scalar().unwrap_or_default(),
            effect: node["effect"].text().into(),
        }
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value.as_str() {
            "" => write!(f, "{}:{}", self.key, self.effect),
            value => write!(f, "{}={value}:{}", self.key, self.effect),
        }
    }
}

impl ClusterNode {
    /// The values that these nodes have for a label.
    pub fn domains<'a>(nodes: impl Iterator<Item = &'a Self>, key: &str) -> BTreeSet<&'a str> {
        let values = nodes.filter_map(|node| node.labels.get(key));
        values.map(String::as_str).collect()
    }

    pub fn read(root: &Node) -> Self {
        let mut taints = Vec::from_iter(Taint::read_all(&root["spec"]["taints"]));
        if root["spec"]["unschedulable"].bool() == Some(true) {
            // The node controller gives every cordoned node this taint.
            taints.push(Taint::no_schedule("node.kubernetes.io/unschedulable"));
        }
        let mut conditions = root["status"]["conditions"].items().iter();
        let ready = conditions.find(|condition| condition["type"].text() == "Ready");
        let is_down =
            ready.is_some_and(|ready| matches!(ready["status"].text(), "False" | "Unknown"));
        if is_down
            && !taints
                .iter()
                .any(|taint| [NOT_READY, UNREACHABLE].contains(&&*taint.key))
        {
            // The node controller adds this taint, though a dump may have been made before it did.
            taints.push(Taint::no_schedule(NOT_READY));
        }
        Self {
            name: root["metadata"]["name"].text().into(),
            labels: label::read(&root["metadata"]["labels"]),
            taints,
            allocatable: Resources::read(&root["status"]["allocatable"]),
            is_down,
            is_yet_to_come: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum NodeTest {
    Label(LabelTest),
    Above(i64),
    Below(i64),
    /// The API server admits it, and the scheduler matches nothing with it.
    Never,
    /// The API server refuses it.
    Invalid,
}

impl NodeTest {
    fn read(expression: &Node) -> (String, Self) {
        let (operator, values) = (
            expression["operator"].text(),
            expression["values"].scalars(),
        );
        let test = match operator {
            "Gt" | "Lt" if values.iter().any(|value| Unknown::marks(value)) => Self::Invalid,
            "Gt" | "Lt" if values.len() != 1 => Self::Invalid,
            "Gt" => values[0].parse().map_or(Self::Never, Self::Above),
            "Lt" => values[0].parse().map_or(Self::Never, Self::Below),
            "In" | "NotIn" if values.is_empty() => Self::Invalid,
            _ => LabelTest::new(operator, &values).map_or(Self::Invalid, Self::Label),
        };
        (expression["key"].text().into(), test)
    }

    fn holds(&self, value: Option<&str>) -> bool {
        match self {
            Self::Label(test) => test.holds(value),
            Self::Above(bound) => number(value).is_some_and(|number| number > *bound),
            Self::Below(bound) => number(value).is_some_and(|number| number < *bound),
            Self::Never | Self::Invalid => false,
        }
    }

    fn on_label(&self) -> Option<&LabelTest> {
        match self {
            Self::Label(test) => Some(test),
            _ => None,
        }
    }

    /// Whether it is refused, or waits for a `${NAME}` to be substituted.
    fn is_unknown(&self) -> bool {
        match self {
            Self::Label(LabelTest::Equals(value)) => Unknown::marks(value),
            Self::Label(LabelTest::In(values) | LabelTest::NotIn(values)) => {
                values.iter().any(|value| Unknown::marks(value))
            }
            other => *other == Self::Invalid,
        }
    }
}

fn number(value: Option<&str>) -> Option<i64> {
    value?.parse().ok()
}

/// One alternative of a required node affinity. All of its tests must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeTerm {
    labels: Vec<(String, NodeTest)>,
    names: Vec<NodeTest>,
}

impl NodeTerm {
    fn read(term: &Node) -> Self {
        let labels: Vec<_> = term["matchExpressions"]
            .items()
            .iter()
            .map(NodeTest::read)
            .collect();
        let mut names: Vec<_> = term["matchFields"]
            .items()
            .iter()
            .map(|field| NodeTest::read(field).1)
            .collect();
        if labels.is_empty() && names.is_empty() {
            // An empty term matches no node.
            names.push(NodeTest::Never);
        }
        Self { labels, names }
    }

    fn tests<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a NodeTest> {
        self.labels
            .iter()
            .filter(move |(tested, _)| tested == key)
            .map(|(_, test)| test)
    }

    fn passes(&self, key: &str, value: Option<&str>) -> bool {
        self.tests(key).all(|test| test.holds(value))
    }

    /// The only values of `key` that pass, or `None` if there is no end to them.
    fn values<'a>(&'a self, key: &'a str) -> Option<Vec<&'a str>> {
        // A node's name is taken for its host name.
        let names = self.names.iter().filter(|_| key == HOSTNAME);
        let tests = self.tests(key).chain(names).filter_map(NodeTest::on_label);
        LabelTest::common_values(&Vec::from_iter(tests))
    }

    fn contradiction(&self) -> Option<Contradiction<'_>> {
        if self.names.contains(&NodeTest::Never) {
            return Some(Contradiction::EmptyTerm);
        }
        let mut keys = self.labels.iter().map(|(key, _)| key.as_str());
        keys.find(|key| !self.has_a_value_for(key))
            .map(Contradiction::Key)
    }

    /// Whether some value of the label, or its absence, passes every test of it.
    fn has_a_value_for(&self, key: &str) -> bool {
        let (mut above, mut below) = (i64::MIN, i64::MAX);
        for test in self.tests(key) {
            match test {
                NodeTest::Label(LabelTest::Absent) | NodeTest::Never | NodeTest::Invalid => {
                    return self.passes(key, None);
                }
                NodeTest::Label(test) => {
                    if let Some(values) = test.values() {
                        return values
                            .into_iter()
                            .any(|value| self.passes(key, Some(value)));
                    }
                }
                NodeTest::Above(bound) => above = above.max(*bound),
                NodeTest::Below(bound) => below = below.min(*bound),
            }
        }
        above.saturating_add(1) < below
    }
}

/// Why no node can pass a term.
#[derive(Clone, Copy)]
pub enum Contradiction<'a> {
    EmptyTerm,
    /// No value of this label passes.
    Key(&'a str),
}

/// A Pod's `nodeSelector`, required node affinity and tolerations.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeRules {
    /// A node must pass one of these. The `nodeSelector` is part of each.
    terms: Vec<NodeTerm>,
    tolerations: Vec<Toleration>,
    /// The Pod names its node.
    is_bound: bool,
}

/// An empty key or effect stands for any.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Toleration {
    key: String,
    effect: String,
    value: NodeTest,
}

impl Toleration {
    fn read(node: &Node) -> Self {
        let Taint { key, value, effect } = Taint::read(node);
        let value = match node["operator"].text() {
            "Exists" => NodeTest::Label(LabelTest::Exists),
            "Gt" => value.parse().map_or(NodeTest::Invalid, NodeTest::Above),
            "Lt" => value.parse().map_or(NodeTest::Invalid, NodeTest::Below),
            _ => NodeTest::Label(LabelTest::Equals(value)),
        };
        Self { key, effect, value }
    }

    fn of_any_value(key: &str, effect: &str) -> Self {
        Self {
            key: key.into(),
            effect: effect.into(),
            value: NodeTest::Label(LabelTest::Exists),
        }
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.value.holds(Some(&taint.value))
    }
}

impl Default for NodeRules {
    fn default() -> Self {
        Self {
            terms: vec![NodeTerm::default()],
            tolerations: Vec::new(),
            is_bound: false,
        }
    }
}

impl NodeRules {
    pub fn read(pod: &Node) -> Self {
        let affinity = &pod["affinity"]["nodeAffinity"];
        Self::from_fields(&pod["nodeSelector"], affinity, &pod["tolerations"])
    }

    pub fn from_fields(selector: &Node, affinity: &Node, tolerations: &Node) -> Self {
        let written = affinity[REQUIRED]["nodeSelectorTerms"].items();
        let mut terms: Vec<_> = written.iter().map(NodeTerm::read).collect();
        if terms.is_empty() {
            terms = vec![NodeTerm::default()];
        }
        for (key, value) in label::read(selector) {
            terms.iter_mut().for_each(|term| {
                term.labels.push((
                    key.clone(),
                    NodeTest::Label(LabelTest::Equals(value.clone())),
                ))
            });
        }
        Self {
            terms,
            tolerations: tolerations.items().iter().map(Toleration::read).collect(),
            is_bound: false,
        }
    }

    /// From the `nodeSelectorTerms` of a volume.
    pub fn of_terms(written: &[Node]) -> Self {
        Self {
            terms: written.iter().map(NodeTerm::read).collect(),
            ..Self::default()
        }
    }

    /// From alternatives that each list, for some labels, the values that they allow.
    pub fn of_listed_values(terms: impl IntoIterator<Item = Vec<(String, Vec<String>)>>) -> Self {
        let terms = terms.into_iter().map(|listed| {
            let tests = listed.into_iter().map(|(key, values)| {
                (
                    key,
                    NodeTest::Label(LabelTest::In(values.into_iter().collect())),
                )
            });
            NodeTerm {
                labels: tests.collect(),
                names: Vec::new(),
            }
        });
        Self {
            terms: terms.collect(),
            ..Self::default()
        }
    }

    /// Whether this one written toleration covers the taint.
    pub fn is_tolerated_by(toleration: &Node, taint: &Taint) -> bool {
        Toleration::read(toleration).tolerates(taint)
    }

    /// Adds the tolerations that the DaemonSet controller gives its Pods.
    pub fn tolerate_as_daemon(&mut self, on_host_network: bool) {
        let mut conditions = vec![
            ("not-ready", "NoExecute"),
            ("unreachable", "NoExecute"),
            ("disk-pressure", "NoSchedule"),
            ("memory-pressure", "NoSchedule"),
            ("pid-pressure", "NoSchedule"),
            ("unschedulable", "NoSchedule"),
        ];
        if on_host_network {
            conditions.push(("network-unavailable", "NoSchedule"));
        }
        for (condition, effect) in conditions {
            let key = format!("node.kubernetes.io/{condition}");
            self.tolerations
                .push(Toleration::of_any_value(&key, effect));
        }
    }

    /// Whether a test is refused or holds a placeholder, so that nothing is known of the nodes that pass.
    pub fn is_unknown(&self) -> bool {
        let labels = self.terms.iter().flat_map(|term| &term.labels);
        let mut names = self.terms.iter().flat_map(|term| &term.names);
        let tolerated = self.tolerations.iter().map(|own| (&own.key, &own.value));
        let mut keyed = labels.map(|(key, test)| (key, test)).chain(tolerated);
        keyed.any(|(key, test)| Unknown::marks(key) || test.is_unknown())
            || names.any(NodeTest::is_unknown)
    }

    /// That of the first term, if no node can pass any.
    pub fn contradiction(&self) -> Option<Contradiction<'_>> {
        let each: Option<Vec<_>> = self.terms.iter().map(NodeTerm::contradiction).collect();
        each?.first().copied()
    }

    pub fn is_bound(&self) -> bool {
        self.is_bound
    }

    /// The rules of a Pod that names its node, and so never meets the scheduler.
    pub fn pinned(name: &str) -> Self {
        let term = NodeTerm {
            labels: Vec::new(),
            names: vec![NodeTest::Label(LabelTest::Equals(name.into()))],
        };
        Self {
            terms: vec![term],
            tolerations: vec![Toleration::of_any_value("", "NoSchedule")],
            is_bound: true,
        }
    }

    pub fn selects(&self, node: &ClusterNode) -> bool {
        self.terms.iter().any(|term| {
            term.labels
                .iter()
                .all(|(key, test)| test.holds(node.labels.get(key).map(String::as_str)))
                && term.names.iter().all(|test| test.holds(Some(&node.name)))
        })
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|own| own.tolerates(taint))
    }

    pub fn tolerates_all(&self, node: &ClusterNode) -> bool {
        node.taints.iter().all(|taint| self.tolerates(taint))
    }

    pub fn admits(&self, node: &ClusterNode) -> bool {
        self.selects(node) && self.tolerates_all(node)
    }

    /// The only values of `key` that a chosen node can have, or `None` if there is no end to them.
    pub fn values<'a>(&'a self, key: &'a str) -> Option<BTreeSet<&'a str>> {
        let mut values = BTreeSet::new();
        for term in &self.terms {
            values.extend(term.values(key)?);
        }
        Some(values)
    }

    /// Whether every chosen node has the label.
    pub fn demands(&self, key: &str) -> bool {
        self.terms
            .iter()
            .all(|term| term.tests(key).any(|test| !test.holds(None)))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.terms
            .iter()
            .flat_map(|term| &term.labels)
            .map(|(key, _)| key.as_str())
    }

    /// These rules with every test dropped but those on `key`.
    pub fn only(&self, key: &str) -> Self {
        let mut rules = self.clone();
        for term in &mut rules.terms {
            term.labels.retain(|(tested, _)| tested == key);
            term.names
                .retain(|test| matches!(test, NodeTest::Never | NodeTest::Invalid));
        }
        rules
    }
}
