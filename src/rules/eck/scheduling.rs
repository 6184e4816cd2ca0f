//! Node selection that works against zone awareness.

use super::attributes::zone_labels;
use crate::kube::{Location, NodeRules};
use crate::rules::Findings;
use crate::systems::eck::{Awareness, EckOptions, Elasticsearch, NodeSet, terms_path};
use crate::wording::list;
use crate::yaml::{Node, path};

rules! {
    /// A required `In` on the zone key that shares no value with `zones`.
    ///
    /// ECK refuses the resource, even if another term could be scheduled. Nothing is lowered past this error.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        zoneAwareness:
    ///          zones: [north-1, north-2]
    ///        podTemplate:
    ///          spec:
    ///            affinity:
    ///              nodeAffinity:
    ///                requiredDuringSchedulingIgnoredDuringExecution:
    ///                  nodeSelectorTerms:
    ///                    - matchExpressions:
    ///                        - key: topology.kubernetes.io/zone
    ///                          operator: In
    /// -                        values: [south-1]
    /// +                        values: [north-1]
    /// ```
    OUTSIDE_ZONES = "eck-affinity-outside-zones", Error;

    /// A required `NotIn` or `DoesNotExist` on the zone key of a zone-aware cluster.
    ///
    /// ECK warns of both, on every NodeSet. It requires the label in each term, so one with `DoesNotExist` matches no node.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        zoneAwareness: {}
    ///        podTemplate:
    ///          spec:
    ///            affinity:
    ///              nodeAffinity:
    ///                requiredDuringSchedulingIgnoredDuringExecution:
    ///                  nodeSelectorTerms:
    ///                    - matchExpressions:
    ///                        - key: topology.kubernetes.io/zone
    /// -                        operator: NotIn
    /// -                        values: [north-3]
    /// +                        operator: In
    /// +                        values: [north-1, north-2]
    /// ```
    NEGATIVE = "eck-negative-affinity", Warning;

    /// A NodeSet whose rules on the zone key exclude every node.
    ///
    /// ECK admits it, and every Pod stays Pending.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        zoneAwareness:
    ///          zones: [north-1, north-2]
    /// -      podTemplate:
    /// -        spec:
    /// -          nodeSelector:
    /// -            topology.kubernetes.io/zone: south-1
    /// ```
    UNSCHEDULABLE = "eck-no-zone-left", Error;

    /// Pods that wait for a node label, and may land on a node without it.
    ///
    /// Their first init container then waits for ever. A required affinity, a node selector or a hard constraint on the
    /// label prevents it.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  metadata:
    ///    name: logs
    ///    annotations:
    ///      eck.k8s.elastic.co/downward-node-labels: topology.kubernetes.io/zone
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        count: 3
    /// +      zoneAwareness: {}
    /// ```
    UNLABELLED = "eck-unlabelled-nodes", Warning;

    /// Listed zones with no `minDomains`.
    ///
    /// A zone that has no node is not counted, so the Pods can end up in fewer zones than are listed.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        count: 2
    ///        zoneAwareness:
    ///          zones: [north-1, north-2]
    /// +      podTemplate:
    /// +        spec:
    /// +          topologySpreadConstraints:
    /// +            - topologyKey: topology.kubernetes.io/zone
    /// +              maxSkew: 1
    /// +              minDomains: 2
    /// +              whenUnsatisfiable: DoNotSchedule
    /// ```
    NO_MIN_DOMAINS = "eck-zones-without-min-domains", Note;
}

pub(super) fn check(search: &Elasticsearch, options: &EckOptions, findings: &mut Findings) {
    let cluster_key = Awareness::cluster_key(search.spec.written);
    let mut awaited = zone_labels(search);
    awaited.extend(cluster_key.as_deref());
    for node_set in search.node_sets() {
        let own_key = node_set.awareness.as_ref().map(|awareness| &awareness.key);
        let is_refused = match own_key.or(cluster_key.as_ref()) {
            Some(key) => expressions(&node_set, key, options, findings),
            None => false,
        };
        let rules = NodeRules::read(&node_set.lowered["podTemplate"]["spec"]);
        for key in &awaited {
            if !is_refused && rules.values(key).is_some_and(|allowed| allowed.is_empty()) {
                unschedulable(&node_set, key, findings);
            } else if !rules.demands(key) {
                unlabelled(&node_set, key, findings);
            }
        }
        if let Some(key) = &cluster_key {
            no_min_domains(&node_set, key, findings);
        }
    }
}

fn zones<'a>(node_set: &'a NodeSet) -> &'a [String] {
    (node_set.awareness.as_ref()).map_or(&[], |awareness| &awareness.zones)
}

fn zones_at(node_set: &NodeSet) -> Location {
    node_set.at.join(&path!["zoneAwareness", "zones"])
}

fn hard_constraint<'a>(node_set: &NodeSet<'a>, key: &str) -> Option<&'a Node> {
    let constraints = node_set.lowered["podTemplate"]["spec"]["topologySpreadConstraints"].items();
    constraints.iter().find(|constraint| {
        constraint["topologyKey"].text() == key
            && constraint["whenUnsatisfiable"].text() == "DoNotSchedule"
    })
}

fn pod_spec_at(node_set: &NodeSet) -> Location {
    node_set.at.join(&path!["podTemplate", "spec"])
}

fn unschedulable(node_set: &NodeSet, key: &str, findings: &mut Findings) {
    let selector = path!["podTemplate", "spec", "nodeSelector", key];
    let at = match node_set.written.at(&selector) {
        Some(_) => node_set.at.join(&selector),
        None => node_set.at.join(&terms_path()),
    };
    let help = match zones(node_set) {
        [] => "allow at least one zone".into(),
        zones => format!("allow at least one of {}", list(zones)),
    };
    let message = format!(
        "no value of `{key}` passes all the rules of NodeSet {}, so its Pods stay Pending",
        node_set.name
    );
    findings
        .report(&UNSCHEDULABLE, at, message)
        .holds_back([&pod_spec_at(node_set)])
        .help(help);
}

/// For a label that no node rule demands.
fn unlabelled(node_set: &NodeSet, key: &str, findings: &mut Findings) {
    if hard_constraint(node_set, key).is_some() || node_set.written["count"].int() == Some(0) {
        return;
    }
    let message = format!(
        "a Pod of NodeSet {} waits for ever if its node has no `{key}`",
        node_set.name
    );
    findings
        .report(&UNLABELLED, node_set.at.then("name"), message)
        .help("require the label with node affinity, or add a `DoNotSchedule` constraint on it");
}

fn no_min_domains(node_set: &NodeSet, key: &str, findings: &mut Findings) {
    let listed = zones(node_set).len();
    if listed > 1
        && hard_constraint(node_set, key)
            .is_some_and(|constraint| constraint["minDomains"].is_null())
    {
        let message = "a listed zone that has no node is left out of the spread";
        findings.report(&NO_MIN_DOMAINS, zones_at(node_set), message).help(format!(
            "to insist on all of them, write the constraint in `podTemplate` with `minDomains: {listed}`"
        ));
    }
}

/// Judges the user's required expressions on the zone key. Returns whether ECK refuses one.
fn expressions(
    node_set: &NodeSet,
    key: &str,
    options: &EckOptions,
    findings: &mut Findings,
) -> bool {
    let Some(terms) = node_set.written.at(&terms_path()) else {
        return false;
    };
    let mut is_refused = false;
    for (term, written) in terms.items().iter().enumerate() {
        for (index, test) in written["matchExpressions"].items().iter().enumerate() {
            if test["key"].text() == key {
                let path = terms_path().join(&path![term, "matchExpressions", index]);
                is_refused |=
                    expression(node_set, test, node_set.at.join(&path), options, findings);
            }
        }
    }
    is_refused
}

fn expression(
    node_set: &NodeSet,
    test: &Node,
    at: Location,
    options: &EckOptions,
    findings: &mut Findings,
) -> bool {
    let (key, values, zones) = (
        test["key"].text(),
        test["values"].scalars(),
        zones(node_set),
    );
    match test["operator"].text() {
        "In" if !zones.is_empty() && !values.iter().any(|value| zones.contains(value)) => {
            let message = format!(
                "this allows {}, and `zones` allows {}",
                list(&values),
                list(zones)
            );
            findings
                .report(&OUTSIDE_ZONES, at, message)
                .holds_back([&pod_spec_at(node_set)])
                .related(&zones_at(node_set), "the zones")
                .help("both apply, so they need a zone in common")
                .stops_render(options.lower);
            return true;
        }
        "DoesNotExist" => {
            let message =
                format!("this term matches no node, since zone awareness requires `{key}`");
            findings
                .report(&NEGATIVE, at, message)
                .help("remove the term");
        }
        "NotIn" => {
            let message = "excluding zones may leave no node for a zone-aware cluster";
            findings
                .report(&NEGATIVE, at, message)
                .help("list the zones that are allowed instead");
        }
        _ => {}
    }
    false
}
