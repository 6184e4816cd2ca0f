//! Topology keys that nodes do not have.

use rustc_hash::FxHashSet;

use super::ConstraintContext;
use crate::kube::{ClusterNode, Direction, HOSTNAME, Location, Part, PodSet, REGION, ZONE, label};
use crate::rules::{FindingBuilder, Findings, Severity};
use crate::wording::{did_you_mean, is_near, nearest};
use crate::yaml::Change;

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
pub(super) struct NodeKeys<'a> {
    machines: &'a [ClusterNode],
    keys: FxHashSet<&'a str>,
}

impl<'a> NodeKeys<'a> {
    pub fn of(machines: &'a [ClusterNode]) -> Self {
        let keys = machines.iter().flat_map(|machine| machine.labels.keys());
        Self {
            machines,
            keys: keys.map(String::as_str).collect(),
        }
    }

    fn lack(&self, key: &str) -> bool {
        !self.machines.is_empty() && !self.keys.contains(key)
    }

    /// The key that this one is a slip for, unless a node has it.
    fn meant(&self, key: &str) -> Option<&'static str> {
        meant_topology_key(key).filter(|_| !self.keys.contains(key))
    }

    /// Whether the set has nodes, and none of them has the key.
    fn lack_for(&self, set: &PodSet, key: &str) -> bool {
        let usable = || {
            self.machines
                .iter()
                .filter(|node| set.node_rules.admits(node))
        };
        set.replicas > 0
            && !set.may_get_more_nodes()
            && usable().next().is_some()
            && !usable().any(|node| node.labels.contains_key(key))
    }

    fn help_for(&self, key: &str) -> String {
        match nearest(key, self.keys.iter().copied()) {
            Some(near) => did_you_mean(near),
            None => "label the nodes, or spread by a label that they have".into(),
        }
    }
}

pub(in crate::rules) fn successor(key: &str) -> Option<&'static str> {
    match key.strip_prefix("failure-domain.beta.kubernetes.io/")? {
        "zone" => Some(ZONE),
        "region" => Some(REGION),
        _ => None,
    }
}

/// Only keys under what looks like Kubernetes' own prefix are judged: any other may be the cluster's own.
pub(in crate::rules) fn meant_topology_key(key: &str) -> Option<&'static str> {
    const WELL_KNOWN: [&str; 3] = [ZONE, REGION, HOSTNAME];
    let (prefix, name) = key
        .split_once('/')
        .or_else(|| key.rsplit_once('.'))
        .filter(|_| !WELL_KNOWN.contains(&key) && successor(key).is_none())?;
    // Other projects' prefixes, such as `k3s.io`, are near the short ones.
    let ours = |own: &&str| is_near(prefix, own, if own.contains("k8s") { 0 } else { 2 });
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
    .find(ours)?;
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

/// Whether a fix may give the constraint this key, which no other of its kind has or will get.
fn is_free(
    ConstraintContext {
        set, constraint, ..
    }: &ConstraintContext,
    new: &str,
) -> bool {
    let becomes = |key: &str| {
        successor(key)
            .or_else(|| meant_topology_key(key))
            .unwrap_or(key)
            == new
    };
    let mut others = set
        .constraints
        .iter()
        .filter(|other| other.at != constraint.at);
    set.may_rename_keys()
        && !others.any(|other| other.hard == constraint.hard && becomes(&other.key))
}

/// Returns whether it has reported the key.
pub(super) fn check(
    subject: &ConstraintContext,
    nodes: &NodeKeys,
    findings: &mut Findings,
) -> bool {
    let ConstraintContext {
        set, constraint, ..
    } = subject;
    let key = constraint.key.as_str();
    // A generated soft companion repeats its hard rule's place.
    let mut earlier = set.constraints[..subject.index].iter();
    let is_operators_own = set.is_of_a_row() && constraint.at.path.field() == "name";
    if key.is_empty() || is_operators_own || earlier.any(|earlier| earlier.at == constraint.at) {
        return false;
    }
    let at = || constraint.at.then("topologyKey");
    let effect = || match constraint.hard {
        true => format!("every Pod of {} stays Pending", set.describe()),
        false => "this constraint spreads nothing".into(),
    };
    let change = |new: &str| is_free(subject, new).then(|| Change::Set(new.into()));
    let held_back = constraint.hard.then_some(&set.at);
    if let Some(new) = successor(key) {
        deprecated(at(), key, new, nodes, change(new), findings)
            .holds_back(held_back.filter(|_| nodes.lack(key)));
    } else if let Some(meant) = nodes.meant(key) {
        let message = format!("Kubernetes sets no label `{key}`, so {}", effect());
        findings
            .report(&MISSPELT, at(), message)
            .holds_back(held_back)
            .help(did_you_mean(meant))
            .fix(change(meant).map(|change| (at().path, change)));
    } else if let Some(why) = label::key_fault(key) {
        if set.is_generated() {
            return false;
        }
        let message = format!("no node can have the label `{key}`, so {}", effect());
        findings
            .report(&MISSPELT, at(), message)
            .holds_back(held_back)
            .help(why);
    } else if nodes.lack_for(set, key) {
        let at = match set.operator {
            Some(_) if !set.is_of_a_row() => constraint.at.clone(),
            _ => at(),
        };
        let message = format!("no node that the Pods can use has `{key}`, so {}", effect());
        findings
            .report(&NOT_ON_NODES, at, message)
            .severity(error_if(constraint.hard))
            .holds_back(held_back)
            .help(nodes.help_for(key));
    } else {
        return false;
    }
    true
}

fn error_if(is_fatal: bool) -> Severity {
    if is_fatal {
        Severity::Error
    } else {
        Severity::Warning
    }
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
                .then(|| (at.path.clone(), Change::Set(meant.into())));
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
                .severity(error_if(holds_back))
                .help(nodes.help_for(key));
        }
    }
}

fn deprecated<'f>(
    at: Location,
    old: &str,
    new: &str,
    nodes: &NodeKeys,
    change: Option<Change>,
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

/// A node label's key in a selector, a node affinity or a term.
struct KeyMention {
    at: Location,
    key: String,
    /// The key is that of a map, not a field's value.
    is_map_key: bool,
}

fn mentions(set: &PodSet, findings: &Findings) -> Vec<KeyMention> {
    let mut mentions = Vec::new();
    for (part, at) in &set.written {
        let Some(node) = findings.manifests.node(at) else {
            continue;
        };
        match part {
            Part::Constraints | Part::Tolerations => {}
            Part::NodeSelector => mentions.extend(node.entries().iter().map(|entry| KeyMention {
                at: at.then(entry.key.as_str()),
                key: entry.key.to_string(),
                is_map_key: true,
            })),
            _ => node.walk(&mut at.path.clone(), &mut |path, node| {
                if matches!(path.field(), "key" | "topologyKey") {
                    mentions.push(KeyMention {
                        at: at.object.at(path.clone()),
                        key: node.text().into(),
                        is_map_key: false,
                    });
                }
                !matches!(path.field(), "labelSelector" | "namespaceSelector")
            }),
        }
    }
    // An operator may take just the key of a term that it adds.
    for term in &set.terms {
        let at = term.at.then("topologyKey");
        if mentions.iter().all(|mention| mention.at != at) && findings.manifests.node(&at).is_some()
        {
            mentions.push(KeyMention {
                at,
                key: term.key.clone(),
                is_map_key: false,
            });
        }
    }
    mentions
}

pub(super) fn check_deprecated(set: &PodSet, nodes: &NodeKeys, findings: &mut Findings) {
    let mentions = mentions(set, findings);
    for KeyMention {
        at,
        key,
        is_map_key,
    } in &mentions
    {
        // Naming both is how one manifest serves old clusters and new.
        let Some(new) =
            successor(key).filter(|new| mentions.iter().all(|mention| mention.key != *new))
        else {
            continue;
        };
        let change = match is_map_key {
            true => Change::Rename(new.into()),
            false => Change::Set(new.into()),
        };
        let change = set.may_rename_keys().then_some(change);
        let has_no_node = nodes.lack(key) && set.node_rules.demands(key);
        deprecated(at.clone(), key, new, nodes, change, findings)
            .holds_back(has_no_node.then_some(&set.at));
    }
}
