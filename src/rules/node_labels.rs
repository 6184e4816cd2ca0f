//! The node labels that a Pod's rules name, and the topology keys that are slips for Kubernetes' own.

use super::Findings;
use crate::kube::{HOSTNAME, Location, PREFERRED, Part, PodSet, REGION, REQUIRED, ZONE};
use crate::wording::is_near;
use crate::yaml::{FieldChange, Node, path};

pub(super) fn successor(key: &str) -> Option<&'static str> {
    match key.strip_prefix("failure-domain.beta.kubernetes.io/")? {
        "zone" => Some(ZONE),
        "region" => Some(REGION),
        _ => None,
    }
}

/// Only keys under what looks like Kubernetes' own prefix are judged: any other may be the cluster's own.
pub(super) fn meant_topology_key(key: &str) -> Option<&'static str> {
    const WELL_KNOWN: [&str; 3] = [ZONE, REGION, HOSTNAME];
    let (prefix, name) = key
        .split_once('/')
        .or_else(|| key.rsplit_once('.'))
        .filter(|_| !WELL_KNOWN.contains(&key) && successor(key).is_none())?;
    // Other projects' prefixes, such as `k3s.io`, are near the short ones.
    [
        "topology.kubernetes.io",
        "kubernetes.io",
        "node.kubernetes.io",
        "topology.k8s.io",
        "k8s.io",
        "failure-domain.kubernetes.io",
        "failure-domain.beta.kubernetes.io",
        "topology.beta.kubernetes.io",
        "topology.kubernetes",
        "beta.kubernetes.io",
        "kubernetes",
    ]
    .into_iter()
    .find(|own| is_near(prefix, own, if own.contains("k8s") { 0 } else { 2 }))?;
    match name {
        "az" | "availability-zone" | "availabilityzone" => Some(ZONE),
        "host" | "node" | "nodename" | "node-name" => Some(HOSTNAME),
        _ => WELL_KNOWN.into_iter().find(|known| {
            known
                .rsplit('/')
                .next()
                .is_some_and(|known| is_near(name, known, 1))
        }),
    }
}

/// One test of a node's label.
pub(super) struct NodeLabelTest<'a> {
    pub key: &'a str,
    pub key_at: Location,
    /// The key is that of a map, not the value of a `key` field.
    is_map_key: bool,
    /// Only where it is the one value tested.
    pub value: Option<(&'a str, Location)>,
    /// No node without the label suits the Pod.
    pub is_needed: bool,
}

impl<'a> NodeLabelTest<'a> {
    pub fn in_node_rules(set: &PodSet, findings: &Findings<'a>) -> Vec<Self> {
        let mut tests = Vec::new();
        for (part, at) in &set.written {
            match part {
                Part::NodeSelector => tests.extend(in_selector(findings.written(at), at)),
                Part::NodeAffinity => tests.extend(in_affinity(findings.written(at), at)),
                _ => {}
            }
        }
        tests
    }

    /// The topology keys that are written. An operator may take just the key of a term that it adds.
    pub fn in_pod_terms(set: &'a PodSet, findings: &Findings) -> impl Iterator<Item = Self> {
        let tests = set.terms.iter().map(|term| Self {
            key: &term.key,
            key_at: term.at.then("topologyKey"),
            is_map_key: false,
            value: None,
            is_needed: false,
        });
        tests.filter(|test| !findings.written(&test.key_at).is_null())
    }

    /// The change at `key_at` that makes it test another label.
    pub fn renaming(&self, key: &str) -> FieldChange {
        match self.is_map_key {
            true => FieldChange::Rename(key.into()),
            false => FieldChange::Set(key.into()),
        }
    }
}

fn in_selector<'a>(selector: &'a Node, at: &Location) -> impl Iterator<Item = NodeLabelTest<'a>> {
    selector.entries().iter().map(|entry| NodeLabelTest {
        key: &entry.key,
        key_at: at.then(entry.key.as_str()),
        is_map_key: true,
        value: Some((entry.value.text(), at.then(entry.key.as_str()))),
        is_needed: true,
    })
}

fn in_affinity<'a>(affinity: &'a Node, at: &Location) -> Vec<NodeLabelTest<'a>> {
    let mut tests = Vec::new();
    let required = affinity[REQUIRED]["nodeSelectorTerms"].items();
    for (index, term) in required.iter().enumerate() {
        let at = at.join(&path![REQUIRED, "nodeSelectorTerms", index]);
        tests.extend(in_term(term, &at, required.len() == 1));
    }
    for (index, term) in affinity[PREFERRED].items().iter().enumerate() {
        let at = at.join(&path![PREFERRED, index, "preference"]);
        tests.extend(in_term(&term["preference"], &at, false));
    }
    tests
}

fn in_term<'a>(term: &'a Node, at: &Location, is_needed: bool) -> Vec<NodeLabelTest<'a>> {
    let mut tests = Vec::new();
    for (index, test) in term["matchExpressions"].items().iter().enumerate() {
        let at = at.join(&path!["matchExpressions", index]);
        let value = match test["values"].items() {
            [only] => Some((only.text(), at.join(&path!["values", 0]))),
            _ => None,
        };
        tests.push(NodeLabelTest {
            key: test["key"].text(),
            key_at: at.then("key"),
            is_map_key: false,
            value,
            is_needed: is_needed && matches!(test["operator"].text(), "In" | "Exists"),
        });
    }
    tests
}
