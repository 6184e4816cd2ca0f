//! The one table of the fields that count as placement, and every test for placement that goes by names.

use super::Part;
use Bearing::{Count, Eviction, Nodes, Rollout, Spread};

/// What a field decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bearing {
    /// How many Pods there are.
    Count,
    /// Which nodes a Pod fits on.
    Nodes,
    /// Which Pods it stays apart from, or beside.
    Spread,
    /// How many Pods a change takes down at once.
    Rollout,
    /// How many Pods a drain may take down.
    Eviction,
}

#[derive(Debug)]
pub struct PlacementField {
    pub name: &'static str,
    pub bears_on: Bearing,
    pub evidence: Evidence,
}

/// What a field's name shows when nothing is known of its surroundings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Nothing: other things have the name too.
    None,
    /// Placement of some sort, also as a part of a longer name.
    Placement,
    /// A constraint, a Pod affinity or a budget.
    Rule,
}

/// Every constraint and every term of a Pod affinity has this field.
pub const TOPOLOGY_KEY: &str = "topologyKey";

/// The fields of Kubernetes, and the names that operators and charts have for them. Of two that changed, the earlier
/// is the likelier cause of a change in spread.
pub static FIELDS: &[PlacementField] = &[
    rule("topologySpreadConstraints", Spread),
    common("placement", Spread),
    telling("zoneAwareness", Spread),
    telling("affinity", Spread),
    telling("replicas", Count),
    telling("minReplicas", Count),
    telling("minReplicaCount", Count),
    common("count", Count),
    common("instances", Count),
    telling("nodeSelector", Nodes),
    telling("tolerations", Nodes),
    common("labels", Spread),
    common("selector", Spread),
    rule("podAntiAffinity", Spread),
    rule("podAffinity", Spread),
    rule(TOPOLOGY_KEY, Spread),
    telling("topology", Spread),
    telling("spread", Spread),
    common("cluster.routing.allocation.awareness.attributes", Spread),
    telling("replicaCount", Count),
    telling("maxReplicas", Count),
    telling("maxReplicaCount", Count),
    common("parallelism", Count),
    common("scaleTargetRef", Count),
    common("autoscaling.keda.sh/paused-replicas", Count),
    telling("nodeAffinity", Nodes),
    common("nodeName", Nodes),
    telling("priorityClassName", Nodes),
    telling("schedulerName", Nodes),
    telling("runtimeClassName", Nodes),
    telling("schedulingGates", Nodes),
    telling("resourceClaims", Nodes),
    common("requests", Nodes),
    telling("hostPort", Nodes),
    telling("hostNetwork", Nodes),
    common("claimName", Nodes),
    common("accessModes", Nodes),
    common("storageClassName", Nodes),
    common("taints", Nodes),
    common("requirements", Nodes),
    common("overhead", Nodes),
    common("preemptionPolicy", Nodes),
    common("volumeName", Nodes),
    common("scheduler.alpha.kubernetes.io/node-selector", Nodes),
    common("scheduler.alpha.kubernetes.io/defaultTolerations", Nodes),
    common("openshift.io/node-selector", Nodes),
    common("storageclass.kubernetes.io/is-default-class", Nodes),
    common("paused", Rollout),
    common("strategy", Rollout),
    telling("updateStrategy", Rollout),
    telling("maxSurge", Rollout),
    telling("podManagementPolicy", Rollout),
    telling("minReadySeconds", Rollout),
    rule("podDisruptionBudget", Eviction),
    rule("minAvailable", Eviction),
    rule("maxUnavailable", Eviction),
    telling("unhealthyPodEvictionPolicy", Eviction),
    telling("disruption", Eviction),
    telling("pdb", Eviction),
    common("karpenter.sh/do-not-disrupt", Eviction),
    common("cluster-autoscaler.kubernetes.io/safe-to-evict", Eviction),
];

const fn rule(name: &'static str, bears_on: Bearing) -> PlacementField {
    PlacementField {
        evidence: Evidence::Rule,
        ..common(name, bears_on)
    }
}

const fn telling(name: &'static str, bears_on: Bearing) -> PlacementField {
    PlacementField {
        evidence: Evidence::Placement,
        ..common(name, bears_on)
    }
}

const fn common(name: &'static str, bears_on: Bearing) -> PlacementField {
    PlacementField {
        name,
        bears_on,
        evidence: Evidence::None,
    }
}

pub fn field(key: &str) -> Option<&'static PlacementField> {
    FIELDS.iter().find(|field| field.name == key)
}

/// What the value at the end of these keys bears on. The outermost field decides.
pub fn bearing<'a>(keys: impl IntoIterator<Item = &'a str>) -> Option<Bearing> {
    keys.into_iter().find_map(field).map(|field| field.bears_on)
}

/// Whether a text, or the path of a chart's value, may name placement, in any case and with any word separator.
pub fn is_named_in(text: &str) -> bool {
    let text = text.replace(['_', '-'], "").to_ascii_lowercase();
    names(Evidence::Placement).any(|name| text.contains(&name.to_ascii_lowercase()))
}

/// A quick test, which holds for every text that has a field of a constraint, a Pod affinity or a budget.
pub fn may_hold_rule(text: &str) -> bool {
    names(Evidence::Rule).any(|name| text.contains(name))
}

/// Where a text that cannot be parsed first writes out a constraint, a Pod affinity or a budget, comments aside.
///
/// A template that only passes one on from its values writes none. Terraform's spelling counts too.
pub fn first_rule_in(text: &str) -> Option<usize> {
    let signs = [
        TOPOLOGY_KEY,
        "topology_key",
        "kind: PodDisruptionBudget",
        "kind: 'PodDisruptionBudget'",
        "kind: \"PodDisruptionBudget\"",
        "kubernetes_pod_disruption_budget",
    ];
    first_mention(text, &signs)
}

/// Where a text first has one of the words, comments aside.
pub fn first_mention(text: &str, words: &[impl AsRef<str>]) -> Option<usize> {
    let words = words.iter().map(AsRef::as_ref);
    let present = Vec::from_iter(words.filter(|word| text.contains(word)));
    if present.is_empty() {
        return None;
    }
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let content = line.split('#').next().unwrap_or_default();
        if let Some(at) = present.iter().find_map(|word| content.find(word)) {
            return Some(start + at);
        }
        start += line.len();
    }
    None
}

/// Whether a key holds one of a Pod's parts, or leads to one.
pub fn is_part_key(key: &str) -> bool {
    Part::ALL.iter().any(|part| part.keys().contains(&key))
}

fn names(least: Evidence) -> impl Iterator<Item = &'static str> {
    let fields = FIELDS.iter().filter(move |field| field.evidence >= least);
    fields.map(|field| field.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_pod_has_a_row() {
        for key in Part::ALL.iter().flat_map(|part| part.keys()) {
            assert!(field(key).is_some(), "{key}");
        }
    }

    #[test]
    fn the_outermost_field_decides() {
        let keys = ["spec", "strategy", "rollingUpdate", "maxUnavailable"];
        assert_eq!(bearing(keys), Some(Rollout));
        assert_eq!(bearing(["spec", "maxUnavailable"]), Some(Eviction));
        assert_eq!(bearing(["spec", "containers", "image"]), None);
    }

    #[test]
    fn a_name_is_found_in_any_spelling_unless_it_is_common() {
        for path in ["web.replicaCount", "NODE_SELECTOR", "podAntiAffinityPreset"] {
            assert!(is_named_in(path), "{path}");
        }
        assert!(!is_named_in("serviceAccount.labels"));
    }

    #[test]
    fn a_rule_in_a_comment_or_passed_on_from_values_is_not_written_out() {
        let passed_on = "# topologyKey: a\naffinity: {{ toYaml .Values.affinity }}\n";
        assert_eq!(first_rule_in(passed_on), None);
        assert_eq!(first_rule_in("a\n  topology_key = \"zone\""), Some(4));
    }
}
