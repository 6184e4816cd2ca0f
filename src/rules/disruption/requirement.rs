//! What the configuration requires of workloads.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{domain_noun, erosion, uncovered};
use crate::config::Requirement;
use crate::kube::{Controller, Location, Part, PodSet, PodUnknown};
use crate::model::Model;
use crate::rules::Findings;
use crate::rules::pod_labels::own_selector;
use crate::spread::{
    Allowance, Basis, Bounds, Enforcement, Evictions, SearchKey, SelectorIndex, Topology,
};
use crate::wording::count;
use crate::yaml::path;

rules! {
    /// A workload that falls short of `require` in `strew.yaml`.
    ///
    /// `survive` asks that so many Pods outlive the loss of any one zone, on the known nodes or else in `zones`. `recover`
    /// asks that so many run again afterwards. From two replicas up, `spread` asks for a working rule, soft or hard, and
    /// `budget` for a PodDisruptionBudget. Jobs, DaemonSets and bare Pods are held to none. It is a warning where the
    /// bounds are not exact, and where `survive` holds at first but a rollout or a scale-down can undo it. A note names a
    /// workload that is left out only because its namespace or labels are not known, or because of a slip in `namespaces`.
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
}

pub(super) fn check<'a>(
    model: &'a Model,
    selectors: &'a SelectorIndex<'a>,
    findings: &mut Findings,
) {
    if model.config.require.is_empty() {
        return;
    }
    for requirement in &model.config.require {
        uncovered::check(requirement, model, findings);
    }
    let mut judge = RequirementChecker {
        model,
        selectors,
        survivors: FxHashMap::default(),
    };
    let evictions = model.evictions(selectors);
    for group in selectors.groups() {
        let mut asked = Vec::new();
        for requirement in &model.config.require {
            let mut members = group.clone();
            members.retain(|at| applies(requirement, &selectors.sets[*at], model));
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
                report(requirement, &shortfall, members, selectors, findings)
            }
            None => erosion::check(model, selectors, &asked, findings),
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
    if let [only] = members
        && evictions.sets[*only].is_single()
    {
        return;
    }
    let unguarded = members.iter().find(|at| {
        let mut allowances = evictions
            .budgets_of(**at)
            .map(|cover| evictions.allowance(cover));
        allowances.all(protects_nothing)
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
        .warning_if(!set.has_known_labels())
        .despite_unknowns()
        .label(requirement.label())
        .help(help);
}

fn protects_nothing(allowance: Allowance) -> bool {
    matches!(allowance, Allowance::Counted { ready, needed: 0 } if ready >= 2)
}

pub(super) fn name_at(set: &PodSet) -> Location {
    match &set.operator {
        Some(_) => set.labels_at.clone(),
        None => set.at.object.at(path!["metadata", "name"]),
    }
}

pub(super) fn applies(requirement: &Requirement, set: &PodSet, model: &Model) -> bool {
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
    selectors: &'a SelectorIndex<'a>,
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
        let sets: Vec<_> = members.iter().map(|at| &self.selectors.sets[*at]).collect();
        let (key, noun) = (requirement.key.as_str(), domain_noun(&requirement.key));
        let topology = self.model.topology(&sets, key);
        let basis = topology.basis();
        let enforcement = topology.worst_case(self.selectors).enforcement(members);
        let pods: usize = sets.iter().map(|set| set.replicas).sum();
        let has_known_rules = sets.iter().all(|set| set.has_known_rules());
        let rule = match enforcement {
            Enforcement::None => "no working rule",
            Enforcement::Soft => "only a soft rule",
            Enforcement::Hard => "a hard rule",
        };
        if let Some(wanted) = requirement.survive {
            let bounds = self.survival(&topology, key, members, group);
            if bounds.survivors() < wanted {
                let needed = pods_to_survive(wanted, bounds.outages.len());
                let given = format!("{} under {rule}", count(pods, "Pod"));
                return Some(Shortfall {
                    text: too_few_survive(&bounds, wanted, noun, &given, basis),
                    is_held_back: !bounds.limits.is_empty() || bounds.is_observed,
                    enforcement,
                    wanted: Enforcement::Hard,
                    pods: needed.filter(|needed| *needed > pods),
                    is_certain: bounds.inexact_because.is_none()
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
        let worst_case = topology.worst_case(self.selectors);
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
            .map(|at| self.selectors.sets[*at].replicas)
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
        let set = &self.selectors.sets[group[0]];
        // Alike sets in different folders may see different pools.
        let is_shared =
            group.len() == 1 && topology.basis() != Basis::OnDemand && set.needs_only_a_place();
        let search_key = SearchKey::of(self.selectors, group[0], group).filter(|_| is_shared);
        let search_key = search_key.map(|search_key| (key, search_key));
        if let Some(known) = search_key
            .as_ref()
            .and_then(|alike| self.survivors.get(alike))
        {
            return known.clone();
        }
        let bounds = Rc::new(topology.worst_case(self.selectors).bounds(members, false));
        if let Some(search_key) = search_key {
            self.survivors.insert(search_key, bounds.clone());
        }
        bounds
    }
}

/// `given` is what the workload has, such as `3 Pods under a hard rule`.
fn too_few_survive(
    bounds: &Bounds,
    wanted: usize,
    noun: &str,
    given: &str,
    basis: Basis,
) -> String {
    let placement = match bounds.is_observed {
        true => "its present placement",
        false => "the worst case",
    };
    let mut text = format!(
        "must keep {} when a {noun} is lost, but {placement} leaves {}, with {given}",
        count(wanted, "Pod"),
        bounds.survivors(),
    );
    if basis == Basis::Assumed {
        text += &format!(", in {} assumed", count(bounds.outages.len(), noun));
    }
    if let Some(cause) = bounds.inexact_because {
        text += &format!(", and the bounds are not exact ({cause})");
    }
    if !bounds.limits.is_empty() {
        text += &format!(": {}", bounds.limits.join("; "));
    }
    text
}

/// The fewest Pods, spread evenly, of which so many outlive one domain.
fn pods_to_survive(wanted: usize, domains: usize) -> Option<usize> {
    (domains > 1).then(|| wanted + wanted.div_ceil(domains - 1))
}

fn report(
    requirement: &Requirement,
    shortfall: &Shortfall,
    members: &[usize],
    selectors: &SelectorIndex,
    findings: &mut Findings,
) {
    let mut last = None;
    for set in members.iter().map(|at| &selectors.sets[*at]) {
        // Generated siblings are one workload to the user.
        if set.title.is_some() && last.replace(&set.title) == Some(&set.title) {
            continue;
        }
        let message = format!("{} {}", set.describe(), shortfall.text);
        let (at, help) = advice(set, &requirement.key, shortfall, findings);
        findings
            .report(&UNMET, at, message)
            .despite_unknowns()
            .warning_if(!shortfall.is_certain)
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
    let own = set.constraints.iter().find(|own| {
        own.key == key
            && own.counts(&set.labels)
            && (!set.is_of_a_row() || findings.written(&own.at).is_map())
    });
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
    let mut labels = Vec::from_iter(set.known_labels());
    if let Some((_, selector)) = own_selector(set, findings) {
        labels.retain(|(key, _)| selector.mentions(key));
    }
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
