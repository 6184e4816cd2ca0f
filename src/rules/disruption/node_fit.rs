//! Node selectors, node affinity and tolerations that leave a Pod no node, or more nodes than was meant.

use std::collections::BTreeSet;

use crate::kube::{
    ClusterNode, Contradiction, Controller, LabelTest, Location, Part, PodSet, REQUIRED,
    SelectorTerm, Taint,
};
use crate::rules::{Findings, Severity};
use crate::wording::{code_list, list};
use crate::yaml::{Node, path};

rules! {
    /// Node rules that no node can ever pass.
    ///
    /// The `nodeSelector` and the required node affinity must both hold, and so must every test of one term. An empty
    /// term matches no node. For a DaemonSet, which then makes no Pods, this is a warning.
    ///
    /// ```diff
    ///  kind: Pod
    ///  spec:
    ///    nodeSelector: {kubernetes.io/arch: arm64}
    ///    affinity:
    ///      nodeAffinity:
    ///        requiredDuringSchedulingIgnoredDuringExecution:
    ///          nodeSelectorTerms:
    ///          - matchExpressions:
    /// -          - {key: kubernetes.io/arch, operator: In, values: [amd64]}
    /// +          - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
    /// ```
    CONTRADICT = "node-rules-contradict", Error;

    /// Exclusions in separate node selector terms.
    ///
    /// Terms are alternatives, so each lets in the nodes that the other keeps out. Put the exclusions in one term.
    ///
    /// ```diff
    ///  kind: Pod
    ///  spec:
    ///    affinity:
    ///      nodeAffinity:
    ///        requiredDuringSchedulingIgnoredDuringExecution:
    ///          nodeSelectorTerms:
    ///          - matchExpressions:
    ///            - {key: pool, operator: NotIn, values: [batch]}
    /// -        - matchExpressions:
    ///            - {key: disk, operator: NotIn, values: [slow]}
    /// ```
    CANCEL = "node-exclusions-cancel", Warning;

    /// A Pod that none of the known nodes suits.
    ///
    /// No node passes its selector and affinity, or those that do have a taint that it does not tolerate. A DaemonSet
    /// is left alone: it makes no Pods for nodes that are not there.
    ///
    /// ```diff
    ///  kind: Node
    ///  status: {}
    ///  spec:
    ///    taints: [{key: dedicated, value: batch, effect: NoSchedule}]
    ///  ---
    ///  kind: Pod
    ///  spec:
    ///    tolerations:
    /// -  - {key: dedicated}
    /// +  - {key: dedicated, value: batch}
    /// ```
    NONE_FITS = "node-none-fits", Warning;
}

pub(super) fn check(set: &PodSet, nodes: &[ClusterNode], findings: &mut Findings) {
    if set.written_at(Part::NodeAffinity).is_none() && nodes.is_empty() {
        return;
    }
    if set.replicas == 0 || set.node_rules.is_bound() || !set.has_final_labels() {
        return;
    }
    if set.node_rules.is_unknown() {
        return;
    }
    exclusions_cancel(set, findings);
    if !contradiction(set, findings) {
        none_fits(set, nodes, findings);
    }
}

/// The node selector, or else the node affinity.
pub(super) fn node_rules_at(set: &PodSet) -> Option<&Location> {
    set.written_at(Part::NodeSelector)
        .or(set.written_at(Part::NodeAffinity))
}

fn terms_at(set: &PodSet) -> Option<Location> {
    let affinity = set.written_at(Part::NodeAffinity)?;
    Some(affinity.join(&path![REQUIRED, "nodeSelectorTerms"]))
}

/// Where the set's node rules test a label: in the selector, or else in the first term that does.
pub(super) fn key_at(set: &PodSet, key: &str, findings: &Findings) -> Vec<Location> {
    let mut places = Vec::from_iter(set.written_at(Part::NodeSelector).map(|at| at.then(key)));
    places.retain(|at| findings.manifests.node(at).is_some());
    let Some(at) = terms_at(set) else {
        return places;
    };
    let terms = findings.written(&at).items();
    for (number, term) in terms.iter().enumerate() {
        for (index, test) in term["matchExpressions"].items().iter().enumerate() {
            if test["key"].text() == key {
                places.push(at.join(&path![number, "matchExpressions", index]));
            }
        }
    }
    places
}

/// Returns whether it has reported one.
fn contradiction(set: &PodSet, findings: &mut Findings) -> bool {
    let (Some(contradiction), Some(terms_at)) = (set.node_rules.contradiction(), terms_at(set))
    else {
        return false;
    };
    let (severity, effect) = match set.controller {
        Controller::DaemonSet => (Severity::Warning, "has no Pods"),
        _ => (Severity::Error, "stays Pending"),
    };
    let name = set.describe();
    let Contradiction::Key(key) = contradiction else {
        let message = format!("an empty term matches no node, so {name} {effect}");
        findings
            .report(&CONTRADICT, terms_at.then(0), message)
            .severity(severity)
            .holds_back([&set.at])
            .help(format!("add a test to it, or remove `{REQUIRED}`"));
        return true;
    };
    let places = key_at(set, key, findings);
    let message = format!("no value of `{key}` passes all of these rules, so {name} {effect}");
    let at = places.get(1).or(places.first()).unwrap_or(&terms_at);
    findings
        .report(&CONTRADICT, at.clone(), message)
        .severity(severity)
        .holds_back([&set.at])
        .related(places.first().unwrap_or(at), "this must hold too")
        .help("make the two agree; for alternatives, list several values under one `In`");
    true
}

/// A term's tests that a node without the label passes, and the others.
fn exclusions_and_demands(term: &Node) -> Option<(Vec<SelectorTerm>, BTreeSet<SelectorTerm>)> {
    if !term["matchFields"].items().is_empty() {
        return None;
    }
    let (mut exclusions, mut demands) = (Vec::new(), BTreeSet::new());
    for written in term["matchExpressions"].items() {
        let test = LabelTest::new(written["operator"].text(), &written["values"].scalars())?;
        let key = written["key"].text().into();
        if test.holds(None) {
            exclusions.push(SelectorTerm { key, test });
        } else {
            demands.insert(SelectorTerm { key, test });
        }
    }
    Some((exclusions, demands))
}

/// An exclusion among `ours` that keeps out some node which `theirs` let in.
fn undone<'a>(ours: &'a [SelectorTerm], theirs: &[SelectorTerm]) -> Option<&'a SelectorTerm> {
    ours.iter()
        .find(|ours| !theirs.iter().any(|theirs| excludes_as_much(theirs, ours)))
}

fn excludes_as_much(wider: &SelectorTerm, narrower: &SelectorTerm) -> bool {
    wider.key == narrower.key
        && match (&narrower.test, &wider.test) {
            (_, LabelTest::Absent) => true,
            (LabelTest::NotIn(few), LabelTest::NotIn(many)) => few.is_subset(many),
            _ => false,
        }
}

fn exclusions_cancel(set: &PodSet, findings: &mut Findings) {
    let Some(at) = terms_at(set) else { return };
    let written = findings.written(&at).items();
    let terms: Vec<_> = written.iter().map(exclusions_and_demands).collect();
    for (index, pair) in terms.windows(2).enumerate() {
        if let [Some((first, demands)), Some((second, same_demands))] = pair
            && demands == same_demands
            && let Some((one, other)) = undone(first, second).zip(undone(second, first))
        {
            let message = format!(
                "`{one}` and `{other}` are alternatives, so {} can run on nodes that either one excludes",
                set.describe()
            );
            findings
                .report(&CANCEL, at.then(index + 1), message)
                .related(&at.then(index), "a node need pass only one term")
                .help("put both under one `matchExpressions`");
            return;
        }
    }
}

fn none_fits(set: &PodSet, nodes: &[ClusterNode], findings: &mut Findings) {
    let rules = &set.node_rules;
    if nodes.is_empty() || set.controller == Controller::DaemonSet {
        return;
    }
    if nodes.iter().any(|cluster_node| rules.admits(cluster_node)) {
        return;
    }
    if super::node_keys::has_slip(set, nodes) {
        return;
    }
    let selected: Vec<_> = nodes.iter().filter(|node| rules.selects(node)).collect();
    let (at, cause, help) = match selected.is_empty() {
        true => unselected(set, nodes, findings),
        false => untolerated(
            set,
            selected.iter().flat_map(|node| &node.taints),
            |taints| {
                format!("each that it selects has a taint that it does not tolerate ({taints})")
            },
        ),
    };
    let message = format!("{} stays Pending on these nodes: {cause}", set.describe());
    findings
        .report(&NONE_FITS, at, message)
        .holds_back([&set.at])
        .help(help);
}

/// The place, the cause and the help, where no node passes the selector and the affinity.
fn unselected(
    set: &PodSet,
    nodes: &[ClusterNode],
    findings: &Findings,
) -> (Location, String, String) {
    let rules = &set.node_rules;
    let written = set
        .written_at(Part::NodeSelector)
        .cloned()
        .or(terms_at(set));
    let fallback = written.unwrap_or_else(|| set.at.clone());
    let Some(key) = rules.keys().find(|key| {
        let alone = rules.only(key);
        !nodes.iter().any(|cluster_node| alone.selects(cluster_node))
    }) else {
        let keys: BTreeSet<_> = rules.keys().collect();
        let cause = match keys.len() {
            0 => "none has the name that it asks for".into(),
            _ => format!("none passes its rules on {} together", code_list(keys)),
        };
        return (fallback, cause, "all of them must hold on one node".into());
    };
    let values = ClusterNode::domains(nodes.iter(), key);
    let help = match values.is_empty() {
        true => "no node has this label".into(),
        false => format!("the nodes have {}", code_list(values)),
    };
    let at = key_at(set, key, findings).into_iter().next();
    (
        at.unwrap_or(fallback),
        format!("none passes its rule on `{key}`"),
        help,
    )
}

/// The same, where those that pass have these taints. `cause` gets a list of the ones that are in the way.
pub(super) fn untolerated<'a>(
    set: &PodSet,
    taints: impl Iterator<Item = &'a Taint>,
    cause: impl FnOnce(String) -> String,
) -> (Location, String, String) {
    let in_the_way = taints.filter(|taint| !set.node_rules.tolerates(taint));
    let taints = BTreeSet::from_iter(in_the_way.map(|taint| format!("`{taint}`")));
    let at = set.written_at(Part::Tolerations).or(node_rules_at(set));
    (
        at.unwrap_or(&set.at).clone(),
        cause(list(taints)),
        "add a toleration; one with only a key tolerates only the empty value".into(),
    )
}
