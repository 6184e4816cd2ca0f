//! What the configuration requires of workloads, and quorums that one domain can take with it.

use rustc_hash::FxHashMap;

use super::domain_noun;
use crate::config::Requirement;
use crate::kube::{Controller, Location, Part, PodSet, PodUnknown, ZONE};
use crate::model::Model;
use crate::rules::spread::own_selector;
use crate::rules::{Findings, Severity};
use crate::spread::{Basis, Enforcement, Quorum, SearchKey, SelectorIndex, Topology};
use crate::wording::{count, list};
use crate::yaml::{Node, path};

rules! {
    /// A workload that falls short of `require` in `strew.yaml`.
    ///
    /// `survive` asks that so many Pods outlive the loss of any one zone, on the known nodes or else in `zones`. `spread`
    /// asks for a working rule, soft or hard, from two replicas up. Jobs, DaemonSets and bare Pods are not held to
    /// either. Where the bounds are not exact, this is a warning.
    ///
    /// ```diff
    ///  # file: strew.yaml
    ///  zones: [a, b, c]
    ///  require:
    ///  - {namespaces: [shop], survive: 2}
    ///  # file: web.yaml
    ///  kind: StatefulSet
    ///  metadata: {name: web, namespace: shop}
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: web}}
    ///      spec:
    ///        topologySpreadConstraints:
    ///        - maxSkew: 1
    ///          topologyKey: topology.kubernetes.io/zone
    /// -        whenUnsatisfiable: ScheduleAnyway
    /// +        whenUnsatisfiable: DoNotSchedule
    ///          labelSelector: {matchLabels: {app: web}}
    /// ```
    UNMET = "spread-requirement-unmet", Error;

    /// A quorum that the loss of one zone can take with it.
    ///
    /// The zones are those that `strew spread` counts on, or else those that the voters' node rules list.
    /// No rule can keep a majority out of each of two zones; that takes three.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    version: 8.19.4
    ///    nodeSets:
    ///    - name: main
    ///      count: 3
    ///      zoneAwareness:
    /// -      zones: [a, b]
    /// +      zones: [a, b, c]
    /// ```
    QUORUM = "spread-quorum-lost-with-zone", Note;
}

pub(super) fn check<'a>(model: &'a Model, census: &'a SelectorIndex<'a>, findings: &mut Findings) {
    for quorum in &model.quorums {
        check_quorum(quorum, model, census, findings);
    }
    if model.config.require.is_empty() {
        return;
    }
    let mut judge = RequirementChecker {
        model,
        census,
        survivors: FxHashMap::default(),
    };
    for group in census.groups() {
        for requirement in &model.config.require {
            let mut members = group.clone();
            members.retain(|at| applies(requirement, &census.sets[*at], model));
            if !members.is_empty()
                && let Some(shortfall) = judge.shortfall(requirement, &members, &group)
            {
                report(requirement, &shortfall, &members, census, findings);
                break;
            }
        }
    }
}

fn applies(requirement: &Requirement, set: &PodSet, model: &Model) -> bool {
    let file = model.manifests().file_of(set.at.object);
    set.is_replaced_on_eviction()
        && (set.has_known_labels() || set.doubts.contains(&PodUnknown::PlaceholderInLabel))
        && requirement.covers_pods(set)
        && requirement.covers_target(model.target.name, &file.path)
}

struct Shortfall {
    /// What follows the workload's name.
    text: String,
    enforcement: Enforcement,
    /// The rule that would do.
    wanted: Enforcement,
    /// The fewest Pods that would do under that rule, if there are too few.
    pods: Option<usize>,
    is_certain: bool,
    basis: Basis,
}

/// The sure survivors, why that number may be too low, and how many domains there are.
type Survival = (usize, Option<&'static str>, usize);

struct RequirementChecker<'a> {
    model: &'a Model<'a>,
    census: &'a SelectorIndex<'a>,
    /// For lone workloads, by key.
    survivors: FxHashMap<(&'a str, SearchKey<'a>), Survival>,
}

impl<'a> RequirementChecker<'a> {
    fn shortfall(
        &mut self,
        requirement: &'a Requirement,
        members: &[usize],
        group: &[usize],
    ) -> Option<Shortfall> {
        let sets: Vec<_> = members.iter().map(|at| &self.census.sets[*at]).collect();
        let (key, noun) = (requirement.key.as_str(), domain_noun(&requirement.key));
        let topology = self.model.topology(&sets, key);
        let basis = topology.basis();
        let enforcement = topology.worst_case(self.census).enforcement(members);
        let pods: usize = sets.iter().map(|set| set.replicas).sum();
        let has_known_rules = sets.iter().all(|set| set.has_known_rules());
        let rule = match enforcement {
            Enforcement::None => "no working rule",
            Enforcement::Soft => "only a soft rule",
            Enforcement::Hard => "a hard rule",
        };
        if let Some(wanted) = requirement.survive {
            let (survivors, inexact, zones) = self.survival(&topology, key, members, group);
            if survivors < wanted {
                let needed = pods_to_survive(wanted, zones);
                let mut text = format!(
                    "must keep {} when a {noun} is lost, but the worst case leaves {survivors}, with {} under {rule}",
                    count(wanted, "Pod"),
                    count(pods, "Pod"),
                );
                if basis == Basis::Assumed {
                    text += &format!(", in {} assumed", count(zones, noun));
                }
                if let Some(cause) = inexact {
                    text += &format!(", and the bounds are not exact ({cause})");
                }
                return Some(Shortfall {
                    text,
                    enforcement,
                    wanted: Enforcement::Hard,
                    pods: needed.filter(|needed| *needed > pods),
                    is_certain: inexact.is_none()
                        || (has_known_rules && enforcement < Enforcement::Hard),
                    basis,
                });
            }
        }
        let has_several = pods > 1 || sets.iter().any(|set| set.autoscaler.is_some());
        let wanted = requirement
            .spread
            .filter(|wanted| has_several && enforcement < *wanted)?;
        Some(Shortfall {
            text: format!(
                "must be spread by {noun} with a {} rule, but there is {rule}",
                wanted.name()
            ),
            enforcement,
            wanted,
            pods: None,
            is_certain: has_known_rules,
            basis,
        })
    }

    fn survival(
        &mut self,
        topology: &Topology,
        key: &'a str,
        members: &[usize],
        group: &[usize],
    ) -> Survival {
        let search = || {
            let bounds = topology.worst_case(self.census).bounds(members, false);
            (
                bounds.survivors(),
                bounds.inexact_because,
                bounds.outages.len(),
            )
        };
        // Alike sets in different folders may see different pools.
        let is_shared = group.len() == 1 && topology.basis() != Basis::OnDemand;
        match SearchKey::of(self.census, group[0], group).filter(|_| is_shared) {
            Some(likeness) => *self.survivors.entry((key, likeness)).or_insert_with(search),
            None => search(),
        }
    }
}

/// The fewest Pods, spread evenly, of which so many outlive one domain.
fn pods_to_survive(wanted: usize, domains: usize) -> Option<usize> {
    (domains > 1).then(|| wanted + wanted.div_ceil(domains - 1))
}

fn report(
    requirement: &Requirement,
    shortfall: &Shortfall,
    members: &[usize],
    census: &SelectorIndex,
    findings: &mut Findings,
) {
    let mut last = None;
    for set in members.iter().map(|at| &census.sets[*at]) {
        // Generated siblings are one workload to the user.
        if set.title.is_some() && last.replace(&set.title) == Some(&set.title) {
            continue;
        }
        let message = format!("{} {}", set.describe(), shortfall.text);
        let (at, help) = advice(set, &requirement.key, shortfall, findings);
        findings
            .report(&UNMET, at, message)
            .despite_unknowns()
            .severity(if shortfall.is_certain {
                Severity::Error
            } else {
                Severity::Warning
            })
            .label(format!(
                "`require[{}]` in the configuration",
                requirement.position
            ))
            .help(help);
    }
}

/// Where to make a change, and which.
fn advice(
    set: &PodSet,
    key: &str,
    shortfall: &Shortfall,
    findings: &Findings,
) -> (Location, String) {
    let is_written =
        |at: &Location| !set.is_of_a_row() || findings.manifests.node(at).is_some_and(Node::is_map);
    let own = set
        .constraints
        .iter()
        .find(|it| it.key == key && it.counts(&set.labels) && is_written(&it.at));
    let action = match shortfall.wanted {
        Enforcement::Hard => "DoNotSchedule",
        _ => "ScheduleAnyway",
    };
    let mut at = match &set.operator {
        Some(_) => set.labels_at.clone(),
        None => set.at.object.at(path!["metadata", "name"]),
    };
    let mut steps = Vec::new();
    if let Some(pods) = shortfall.pods {
        steps.push(format!("run at least {}", count(pods, "Pod")));
        match &set.autoscaler {
            Some(autoscaler) => at = autoscaler.least_at.clone(),
            None if set.operator.is_none() => at = set.at.object.at(path!["spec", "replicas"]),
            None => {}
        }
    }
    match own {
        Some(constraint) if !constraint.hard && shortfall.enforcement < shortfall.wanted => {
            at = constraint.at.then("whenUnsatisfiable");
            steps.push(format!("set `whenUnsatisfiable: {action}`"));
        }
        None if shortfall.enforcement < shortfall.wanted => {
            steps.push(new_rule(set, key, action, findings))
        }
        Some(constraint) if constraint.min_domains < 3 && shortfall.basis == Basis::OnDemand => {
            at = constraint.at.clone();
            steps.push(
                "set `minDomains: 3`, since a NodePool's nodes may otherwise all be in one domain"
                    .into(),
            );
        }
        Some(constraint) if steps.is_empty() && constraint.max_skew > 1 => {
            at = constraint.at.then("maxSkew");
            steps.push("set `maxSkew: 1`".into());
        }
        _ if steps.is_empty() => {
            steps.push("let it use more domains; `strew spread` shows the worst case".into())
        }
        _ => {}
    }
    (at, steps.join(", and "))
}

fn new_rule(set: &PodSet, key: &str, action: &str, findings: &Findings) -> String {
    let rule = format!("maxSkew: 1, topologyKey: {key}, whenUnsatisfiable: {action}");
    if set.is_generated() {
        return format!("add a spread rule with `{rule}`");
    }
    let labels: Vec<_> = match own_selector(set, findings) {
        Some((_, selector)) => set
            .known_labels()
            .filter(|(key, _)| selector.mentions(key))
            .collect(),
        None => set.known_labels().collect(),
    };
    let pairs: Vec<_> = labels
        .iter()
        .map(|(key, value)| format!("{key}: {}", serde_json::json!(value)))
        .collect();
    let mut rule = format!(
        "{{{rule}, labelSelector: {{matchLabels: {{{}}}}}",
        pairs.join(", ")
    );
    let replaces_at_once = set.controller == Controller::Deployment || set.surges();
    if let Some(key) = set
        .revision_key()
        .filter(|_| replaces_at_once && set.replicas > 1)
    {
        rule += &format!(", matchLabelKeys: [{key}]");
    }
    match set.written_at(Part::Constraints) {
        Some(_) => format!("add `{rule}}}` to `topologySpreadConstraints`"),
        None if set.is_of_a_row() => format!(
            "add `topologySpreadConstraints: [{rule}}}]` to `{}`",
            set.at.path
        ),
        None => format!("add `topologySpreadConstraints: [{rule}}}]` to the Pod spec"),
    }
}

fn check_quorum(quorum: &Quorum, model: &Model, census: &SelectorIndex, findings: &mut Findings) {
    let sets: Vec<_> = quorum.voters.iter().map(|at| &census.sets[*at]).collect();
    let topology = model.topology(&sets, ZONE);
    if quorum.size(census.sets) < 2 || topology.basis() == Basis::Assumed {
        return;
    }
    let bounds = topology.worst_case(census).quorum(quorum);
    if bounds.exact && !bounds.lost_with.is_empty() {
        let message = format!(
            "{} needs {} of {}, and can lose that quorum with any of: {}",
            quorum.title,
            bounds.needed,
            count(bounds.masters, &quorum.noun),
            list(&bounds.lost_with)
        );
        findings
            .report(&QUORUM, sets[0].labels_at.clone(), message)
            .unless_held_back(sets.iter().map(|set| &set.at))
            .help("spread three or more voters over three zones, by a hard rule");
    }
}
