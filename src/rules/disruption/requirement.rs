//! What the configuration requires of workloads, and quorums that one domain can take with it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{domain_noun, erosion};
use crate::config::Requirement;
use crate::kube::{Controller, Location, Part, PodSet, PodUnknown, ZONE};
use crate::model::Model;
use crate::rules::spread::own_selector;
use crate::rules::{Findings, Severity};
use crate::spread::{
    Allowance, Basis, Bounds, Enforcement, Evictions, Quorum, SearchKey, SelectorIndex, Topology,
};
use crate::wording::{count, list};
use crate::yaml::{Node, path};

rules! {
    /// A workload that falls short of `require` in `strew.yaml`.
    ///
    /// `survive` asks that so many Pods outlive the loss of any one zone, on the known nodes or else in `zones`. `recover`
    /// asks that so many run again afterwards. From two replicas up, `spread` asks for a working rule, soft or hard, and
    /// `budget` for a PodDisruptionBudget. Jobs, DaemonSets and bare Pods are held to none. It is a warning where the
    /// bounds are not exact, and where `survive` holds at first but a rollout or a scale-down can undo it.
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
    let evictions = model.evictions(census);
    for group in census.groups() {
        let mut asked = Vec::new();
        for requirement in &model.config.require {
            let mut members = group.clone();
            members.retain(|at| applies(requirement, &census.sets[*at], model));
            if !members.is_empty() {
                asked.push((requirement, members));
            }
        }
        let unmet = asked.iter().find_map(|(requirement, members)| {
            Some((
                requirement,
                members,
                judge.shortfall(requirement, members, &group)?,
            ))
        });
        match unmet {
            Some((requirement, members, shortfall)) => {
                report(requirement, &shortfall, members, census, findings)
            }
            None => erosion::check(model, census, &asked, findings),
        }
        if let Some((requirement, members)) =
            asked.iter().find(|(requirement, _)| requirement.budget)
        {
            check_budget(requirement, members, &evictions, findings);
        }
    }
}

fn check_budget(
    requirement: &Requirement,
    members: &[usize],
    evictions: &Evictions,
    findings: &mut Findings,
) {
    let sets = || members.iter().map(|at| &evictions.sets[*at]);
    if members.len() == 1 && sets().all(PodSet::is_single) {
        return;
    }
    let unguarded = members.iter().find(|at| {
        let mut allowances = evictions
            .budgets_of(**at)
            .map(|cover| evictions.allowance(cover));
        allowances.all(|allowance| {
            matches!(
                allowance,
                Allowance::Counted {
                    ready: 2..,
                    needed: 0
                }
            )
        })
    });
    let Some(&at) = unguarded else { return };
    let set = &evictions.sets[at];
    let (place, cause, help) = match evictions.budgets_of(at).next() {
        Some(cover) => (
            cover.budget.at.clone(),
            format!(
                "{} lets all of its Pods go at once",
                cover.budget.describe()
            ),
            "set `maxUnavailable: 1`",
        ),
        None => (
            name_at(set),
            "none selects its Pods".into(),
            "add one with `maxUnavailable: 1` and the workload's selector",
        ),
    };
    let message = format!(
        "{} must have a PodDisruptionBudget, but {cause}",
        set.describe()
    );
    findings
        .report(&UNMET, place, message)
        .severity(if set.has_known_labels() {
            Severity::Error
        } else {
            Severity::Warning
        })
        .despite_unknowns()
        .label(requirement.label())
        .help(help);
}

fn name_at(set: &PodSet) -> Location {
    match &set.operator {
        Some(_) => set.labels_at.clone(),
        None => set.at.object.at(path!["metadata", "name"]),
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
    /// The text names a cause that lies outside the spread rule.
    is_held_back: bool,
    basis: Basis,
}

struct RequirementChecker<'a> {
    model: &'a Model<'a>,
    census: &'a SelectorIndex<'a>,
    /// For lone workloads, by key.
    survivors: FxHashMap<(&'a str, SearchKey<'a>), Rc<Bounds>>,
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
            let bounds = self.survival(&topology, key, members, group);
            let (survivors, inexact, zones) = (
                bounds.survivors(),
                bounds.inexact_because,
                bounds.outages.len(),
            );
            if survivors < wanted {
                let needed = pods_to_survive(wanted, zones);
                let mut text = format!(
                    "must keep {} when a {noun} is lost, but {} leaves {survivors}, with {} under {rule}",
                    count(wanted, "Pod"),
                    if bounds.is_observed {
                        "its present placement"
                    } else {
                        "the worst case"
                    },
                    count(pods, "Pod"),
                );
                if basis == Basis::Assumed {
                    text += &format!(", in {} assumed", count(zones, noun));
                }
                if let Some(cause) = inexact {
                    text += &format!(", and the bounds are not exact ({cause})");
                }
                if !bounds.limits.is_empty() {
                    text += &format!(": {}", bounds.limits.join("; "));
                }
                return Some(Shortfall {
                    text,
                    is_held_back: !bounds.limits.is_empty() || bounds.is_observed,
                    enforcement,
                    wanted: Enforcement::Hard,
                    pods: needed.filter(|needed| *needed > pods),
                    is_certain: inexact.is_none()
                        || (has_known_rules && enforcement < Enforcement::Hard),
                    basis,
                });
            }
        }
        if let Some(wanted) = requirement.recover
            && let Some(shortfall) = self.unrecovered(&topology, noun, wanted, members)
        {
            return Some(shortfall);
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
            is_held_back: false,
            basis,
        })
    }

    fn unrecovered(
        &self,
        topology: &Topology,
        noun: &str,
        wanted: usize,
        members: &[usize],
    ) -> Option<Shortfall> {
        let worst_case = topology.worst_case(self.census);
        let bounds = worst_case.bounds(members, true);
        let recovered = bounds.recovered();
        if recovered >= wanted {
            return None;
        }
        let mut text = format!(
            "must have {} running again after a {noun} is lost, but is sure of {recovered}",
            count(wanted, "Pod")
        );
        let worst = bounds
            .outages
            .iter()
            .find(|outage| outage.recovered == recovered);
        if let Some(outage) = worst.filter(|outage| !outage.reasons.is_empty()) {
            text += &format!(": {}", outage.reasons.join("; "));
        }
        if let Some(cause) = bounds.inexact_because {
            text += &format!(", and the bounds are not exact ({cause})");
        }
        let pods: usize = members
            .iter()
            .map(|at| self.census.sets[*at].replicas)
            .sum();
        Some(Shortfall {
            text,
            enforcement: worst_case.enforcement(members),
            wanted: Enforcement::None,
            pods: (pods < wanted).then_some(wanted),
            is_certain: bounds.exact,
            is_held_back: true,
            basis: topology.basis(),
        })
    }

    fn survival(
        &mut self,
        topology: &Topology,
        key: &'a str,
        members: &[usize],
        group: &[usize],
    ) -> Rc<Bounds> {
        let search = || Rc::new(topology.worst_case(self.census).bounds(members, false));
        let set = &self.census.sets[group[0]];
        // Alike sets in different folders may see different pools.
        let is_shared =
            group.len() == 1 && topology.basis() != Basis::OnDemand && set.needs_only_a_place();
        match SearchKey::of(self.census, group[0], group).filter(|_| is_shared) {
            Some(likeness) => self
                .survivors
                .entry((key, likeness))
                .or_insert_with(search)
                .clone(),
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
            .label(requirement.label())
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
    let mut at = name_at(set);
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
        Some(constraint)
            if !shortfall.is_held_back
                && constraint.min_domains < 3
                && shortfall.basis == Basis::OnDemand =>
        {
            at = constraint.at.clone();
            steps.push(
                "set `minDomains: 3`, since a NodePool's nodes may otherwise all be in one domain"
                    .into(),
            );
        }
        Some(constraint)
            if steps.is_empty() && !shortfall.is_held_back && constraint.max_skew > 1 =>
        {
            at = constraint.at.then("maxSkew");
            steps.push("set `maxSkew: 1`".into());
        }
        _ if steps.is_empty() && shortfall.is_held_back => {
            steps.push("remove what holds it back; `strew spread` shows the worst case".into())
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
