//! Topology keys that nodes do not have.

use rustc_hash::FxHashSet;

use super::ConstraintContext;
use crate::kube::{ClusterNode, Direction, Location, PodSet, label};
use crate::rules::node_labels::{NodeLabelTest, meant_topology_key, successor};
use crate::rules::{FindingBuilder, Findings, Severity};
use crate::wording::{did_you_mean, nearest};
use crate::yaml::FieldChange;

rules! {
    /// A topology key that is a slip for one that Kubernetes sets, or is no label key at all.
    ///
    /// Under a hard rule every Pod stays Pending; a soft one does nothing. Not reported if a known node has the key.
    /// `--fix` corrects a slip in a constraint or an affinity term.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata:
    ///    name: web
    ///    labels:
    ///      app: web
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - maxSkew: 1
    ///        whenUnsatisfiable: DoNotSchedule
    ///        labelSelector:
    ///          matchLabels:
    ///            app: web
    /// -      topologyKey: topology.kubernetes.io/hostname
    /// +      topologyKey: kubernetes.io/hostname
    /// ```
    MISSPELT = "spread-misspelt-key", Error;

    /// A `failure-domain.beta.kubernetes.io` key, in a constraint, an affinity or a node selector.
    ///
    /// They have been deprecated since Kubernetes 1.17. If nodes are known and none has the key, this is an error.
    /// `--fix` replaces it, unless the known nodes lack the new key.
    ///
    /// ```diff
    ///  kind: Pod
    ///  spec:
    ///    nodeSelector:
    /// -    failure-domain.beta.kubernetes.io/zone: north-1
    /// +    topology.kubernetes.io/zone: north-1
    /// ```
    DEPRECATED = "spread-deprecated-key", Warning;

    /// A topology key that none of the known nodes that the Pods can use has.
    ///
    /// Under a hard rule or a required affinity every Pod stays Pending. Any other rule does nothing, which is a warning.
    ///
    /// ```diff
    ///  kind: Node
    ///  status: {}
    ///  metadata:
    ///    name: one
    /// +  labels:
    /// +    rack: a
    ///  ---
    ///  kind: Pod
    ///  metadata:
    ///    name: web
    ///    labels:
    ///      app: web
    ///  spec:
    ///    topologySpreadConstraints:
    ///      - maxSkew: 1
    ///        topologyKey: rack
    ///        whenUnsatisfiable: DoNotSchedule
    ///        labelSelector:
    ///          matchLabels:
    ///            app: web
    /// ```
    NOT_ON_NODES = "spread-key-not-on-nodes", Error;
}

/// The known nodes, and the label keys that any of them has.
pub(in crate::rules) struct NodeKeys<'a> {
    nodes: &'a [ClusterNode],
    keys: FxHashSet<&'a str>,
}

impl<'a> NodeKeys<'a> {
    pub fn of(nodes: &'a [ClusterNode]) -> Self {
        let keys = nodes.iter().flat_map(|node| node.labels.keys());
        Self {
            nodes,
            keys: keys.map(String::as_str).collect(),
        }
    }

    fn lack(&self, key: &str) -> bool {
        !self.nodes.is_empty() && !self.keys.contains(key)
    }

    /// The key that this one is a slip for, unless a node has it.
    fn meant(&self, key: &str) -> Option<&'static str> {
        meant_topology_key(key).filter(|_| !self.keys.contains(key))
    }

    /// Whether the set has nodes, and none of them has the key.
    fn lack_for(&self, set: &PodSet, key: &str) -> bool {
        let mut usable = self
            .nodes
            .iter()
            .filter(|node| set.node_rules.admits(node))
            .peekable();
        set.replicas > 0
            && !set.may_get_more_nodes()
            && usable.peek().is_some()
            && !usable.any(|node| node.labels.contains_key(key))
    }

    fn help_for(&self, key: &str) -> String {
        match nearest(key, self.keys.iter().copied()) {
            Some(near) => did_you_mean(near),
            None => "label the nodes, or spread by a label that they have".into(),
        }
    }
}

/// The fix that gives the constraint this key, unless another of its kind has it or will get it.
fn renaming(subject: &ConstraintContext, new: &str) -> Option<FieldChange> {
    let (set, constraint) = (subject.set, subject.constraint);
    let is_taken = set.constraints.iter().any(|other| {
        let mended = successor(&other.key).or_else(|| meant_topology_key(&other.key));
        other.at != constraint.at
            && other.hard == constraint.hard
            && mended.unwrap_or(&other.key) == new
    });
    (set.may_rename_keys() && !is_taken).then(|| FieldChange::Set(new.into()))
}

/// Returns whether it has reported the key.
pub(super) fn check(
    subject: &ConstraintContext,
    nodes: &NodeKeys,
    findings: &mut Findings,
) -> bool {
    let (set, constraint) = (subject.set, subject.constraint);
    let key = constraint.key.as_str();
    // A generated soft companion repeats its hard rule's place.
    let mut earlier = set.constraints[..subject.index].iter();
    let is_operators_own = set.is_of_a_row() && constraint.at.path.field() == "name";
    if key.is_empty() || is_operators_own || earlier.any(|earlier| earlier.at == constraint.at) {
        return false;
    }
    let mut at = constraint.at.then("topologyKey");
    let held_back = constraint.hard.then_some(&set.at);
    if let Some(new) = successor(key) {
        deprecated(at, key, new, nodes, renaming(subject, new), findings)
            .holds_back(held_back.filter(|_| nodes.lack(key)));
        return true;
    }
    let mut fix = None;
    let (rule, cause, help) = if let Some(meant) = nodes.meant(key) {
        fix = renaming(subject, meant).map(|change| (at.path.clone(), change));
        (&MISSPELT, "Kubernetes sets no label", did_you_mean(meant))
    } else if let Some(why) = label::key_fault(key) {
        if set.is_generated() {
            return false;
        }
        (&MISSPELT, "no node can have the label", why.into())
    } else if nodes.lack_for(set, key) {
        if set.operator.is_some() && !set.is_of_a_row() {
            at = constraint.at.clone();
        }
        (
            &NOT_ON_NODES,
            "no node that the Pods can use has",
            nodes.help_for(key),
        )
    } else {
        return false;
    };
    let effect = match constraint.hard {
        true => format!("every Pod of {} stays Pending", set.describe()),
        false => "this constraint spreads nothing".into(),
    };
    findings
        .report(rule, at, format!("{cause} `{key}`, so {effect}"))
        .warning_if(rule.is(&NOT_ON_NODES) && !constraint.hard)
        .holds_back(held_back)
        .help(help)
        .fix(fix);
    true
}

pub(super) fn check_terms(set: &PodSet, nodes: &NodeKeys, findings: &mut Findings) {
    for term in &set.terms {
        let (key, at) = (term.key.as_str(), term.at.then("topologyKey"));
        // A term that an operator adds has no key to mend, and other rules report a malformed or a deprecated one.
        let is_written = findings.manifests.node(&at).is_some();
        if !is_written || label::key_fault(key).is_some() || successor(key).is_some() {
            continue;
        }
        if let Some(meant) = nodes.meant(key) {
            let message =
                format!("Kubernetes sets no label `{key}`, so this term compares no nodes");
            let fix = set
                .may_rename_keys()
                .then(|| (at.path.clone(), FieldChange::Set(meant.into())));
            findings
                .report(&MISSPELT, at, message)
                .help(did_you_mean(meant))
                .fix(fix);
        } else if nodes.lack_for(set, key) {
            let holds_back = term.required && term.direction == Direction::Toward;
            let effect = match holds_back {
                true => format!("every Pod of {} stays Pending", set.describe()),
                false => "this term compares no nodes".into(),
            };
            let message = format!("no node that the Pods can use has `{key}`, so {effect}");
            findings
                .report(&NOT_ON_NODES, at, message)
                .warning_if(!holds_back)
                .help(nodes.help_for(key));
        }
    }
}

fn deprecated<'f>(
    at: Location,
    old: &str,
    new: &str,
    nodes: &NodeKeys,
    change: Option<FieldChange>,
    findings: &'f mut Findings,
) -> FindingBuilder<'f> {
    let (severity, message) = match nodes.lack(old) {
        true => (
            Severity::Error,
            format!("`{old}` is deprecated, and no node has it"),
        ),
        false => (
            Severity::Warning,
            format!("`{old}` is deprecated, and newer nodes do not have it"),
        ),
    };
    let fix = change
        .filter(|_| !nodes.lack(new))
        .map(|change| (at.path.clone(), change));
    findings
        .report(&DEPRECATED, at, message)
        .severity(severity)
        .help(format!("use `{new}`"))
        .fix(fix)
}

pub(super) fn check_deprecated(set: &PodSet, nodes: &NodeKeys, findings: &mut Findings) {
    let mut tests = NodeLabelTest::in_node_rules(set, findings);
    tests.extend(NodeLabelTest::in_pod_terms(set, findings));
    for test in &tests {
        // Naming both is how one manifest serves old clusters and new.
        if let Some(new) = successor(test.key)
            && tests.iter().all(|other| other.key != new)
        {
            let change = set.may_rename_keys().then(|| test.renaming(new));
            let has_no_node = nodes.lack(test.key) && set.node_rules.demands(test.key);
            deprecated(test.key_at.clone(), test.key, new, nodes, change, findings)
                .holds_back(has_no_node.then_some(&set.at));
        }
    }
}
