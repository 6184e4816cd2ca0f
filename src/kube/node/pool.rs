//! Nodes that do not exist yet: the labels and taints that a pool can give them.
//!
//! A pool says what is possible and never what is sure. Whatever is not known of it counts as possible.

use std::collections::BTreeSet;

use super::{NodeRules, NodeTerm, NodeTest, Taint};
use crate::kube::{FolderScope, LabelTest, Labels, Location, PodSet, SelectorTerm, Unknown};
use crate::yaml::Node;

#[derive(Clone, Debug)]
pub struct NodePool {
    pub name: String,
    pub scope: FolderScope,
    /// The template of its nodes.
    pub at: Location,
    /// Only those that keep Pods away.
    pub taints: Vec<Taint>,
    /// Every node passes all of these.
    tests: Vec<(String, NodeTest)>,
    /// Whether its nodes can get a label that it does not mention.
    provides: fn(&str) -> bool,
}

impl NodePool {
    pub fn new(name: &str, scope: FolderScope, at: Location, provides: fn(&str) -> bool) -> Self {
        Self {
            name: name.into(),
            scope,
            at,
            taints: Vec::new(),
            tests: Vec::new(),
            provides,
        }
    }

    pub fn set_labels(&mut self, labels: Labels) {
        for (key, value) in labels {
            self.add_test(key, NodeTest::Label(LabelTest::Equals(value)));
        }
    }

    /// Takes a list of `key`, `operator` and `values`.
    pub fn add_requirements(&mut self, list: &Node) {
        for (key, test) in list.items().iter().map(NodeTest::read) {
            self.add_test(key, test);
        }
    }

    pub fn add_taints(&mut self, list: &Node) {
        let known = Taint::read_all(list)
            .filter(|taint| !Unknown::marks(&taint.key) && !Unknown::marks(&taint.value));
        self.taints.extend(known);
    }

    fn add_test(&mut self, key: String, test: NodeTest) {
        if Unknown::marks(&key) {
            self.provides = |_| true;
        }
        let is_unknown = match &test {
            NodeTest::Label(test) => test
                .values()
                .is_some_and(|value| value.is_empty() || value.into_iter().any(Unknown::marks)),
            NodeTest::Invalid | NodeTest::Never => true,
            NodeTest::Above(_) | NodeTest::Below(_) => false,
        };
        self.tests.push((
            key,
            if is_unknown {
                NodeTest::Label(LabelTest::Exists)
            } else {
                test
            },
        ));
    }

    fn tests_on<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a NodeTest> {
        self.tests
            .iter()
            .filter(move |(own, _)| own == key)
            .map(|(_, test)| test)
    }

    pub fn mentions(&self, key: &str) -> bool {
        self.tests_on(key).next().is_some()
    }

    /// The only values of `key` that its nodes can have, or `None` if there is no end to them.
    pub fn values<'a>(&'a self, key: &'a str) -> Option<BTreeSet<&'a str>> {
        let plain = self.tests_on(key).filter_map(NodeTest::on_label);
        LabelTest::common_values(&Vec::from_iter(plain)).map(BTreeSet::from_iter)
    }

    /// Whether it can make a node that these rules select, taints aside.
    pub fn can_suit(&self, rules: &NodeRules) -> bool {
        rules.terms.iter().any(|term| {
            let has_any_name = term.names.iter().all(|test| test.holds(Some("")));
            has_any_name && term.labels.iter().all(|(key, _)| self.can_pass(term, key))
        })
    }

    pub fn can_serve(&self, rules: &NodeRules) -> bool {
        self.can_suit(rules) && self.taints.iter().all(|taint| rules.tolerates(taint))
    }

    fn can_pass(&self, term: &NodeTerm, key: &str) -> bool {
        let tests: Vec<_> = term.tests(key).chain(self.tests_on(key)).collect();
        let mut values = vec![None];
        if self.mentions(key) || (self.provides)(key) {
            values.extend(witnesses(&tests).into_iter().map(Some));
        }
        values
            .iter()
            .any(|value| tests.iter().all(|test| test.holds(value.as_deref())))
    }
}

/// Values of which one passes all the tests, if any value does.
fn witnesses(tests: &[&NodeTest]) -> Vec<String> {
    let excluded = tests.iter().map(|test| match test {
        NodeTest::Label(LabelTest::NotIn(values)) => values.len() as i64,
        _ => 0,
    });
    let steps = 1..=1 + excluded.sum::<i64>();
    let mut values = vec!["<other>".to_owned()];
    for test in tests {
        match test {
            NodeTest::Label(test) => {
                values.extend(test.values().into_iter().flatten().map(String::from))
            }
            NodeTest::Above(bound) => values.extend(
                steps
                    .clone()
                    .map(|step| bound.saturating_add(step).to_string()),
            ),
            NodeTest::Below(bound) => values.extend(
                steps
                    .clone()
                    .map(|step| bound.saturating_sub(step).to_string()),
            ),
            NodeTest::Invalid | NodeTest::Never => {}
        }
    }
    values
}

impl PodSet {
    /// Whether its NodePools allow fewer domains of this key than its own rules do.
    pub fn is_narrowed_by_pools(&self, key: &str) -> bool {
        let own = self.own_node_rules.as_ref();
        own.is_some_and(|own| own.values(key) != self.node_rules.values(key))
    }
}

impl NodeRules {
    /// Adds a test that every chosen node must pass.
    pub fn require(&mut self, SelectorTerm { key, test }: SelectorTerm) {
        for term in &mut self.terms {
            term.labels
                .push((key.clone(), NodeTest::Label(test.clone())));
        }
    }
}
