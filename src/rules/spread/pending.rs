//! Hard rules that leave Pods Pending.

use rustc_hash::FxHashMap;

use super::ConstraintContext;
use crate::kube::{ClusterNode, Controller, Location, PodSet};
use crate::model::Model;
use crate::rules::domains::{dead_domain, describe_limit, domain_noun};
use crate::rules::pod_labels::names;
use crate::rules::{Findings, Severity};
use crate::spread::{SearchKey, SelectorIndex, Topology, counted_domains};
use crate::wording::{count, list};

rules! {
    /// A `minDomains` above the number of domains that the Pods can have.
    ///
    /// Each domain then takes only `maxSkew` Pods. The number comes from the node affinity, or from the known nodes.
    /// While all Pods still fit, this is a warning.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    replicas: 2
    ///    template:
    ///      metadata:
    ///        labels:
    ///          app: web
    ///      spec:
    /// -      nodeSelector:
    /// -        rack: a
    ///        topologySpreadConstraints:
    ///          - maxSkew: 1
    ///            minDomains: 2
    ///            topologyKey: rack
    ///            whenUnsatisfiable: DoNotSchedule
    ///            labelSelector:
    ///              matchLabels:
    ///                app: web
    /// ```
    MIN_DOMAINS = "spread-min-domains-unreachable", Error;

    /// Hard rules that leave Pods Pending on the known nodes.
    ///
    /// Most often a domain whose nodes are tainted, cordoned or not selected still counts as empty, and holds the
    /// others back. An anti-affinity or a host port can also leave too few nodes. Room has a rule of its own.
    ///
    /// ```diff
    ///  kind: Node
    ///  status: {}
    ///  metadata:
    ///    name: one
    ///    labels:
    ///      rack: a
    ///  ---
    ///  kind: Node
    ///  status: {}
    ///  metadata:
    ///    name: two
    ///    labels:
    ///      rack: b
    ///  spec:
    ///    unschedulable: true
    ///  ---
    ///  kind: Deployment
    ///  spec:
    ///    replicas: 2
    ///    template:
    ///      metadata:
    ///        labels:
    ///          app: web
    ///      spec:
    ///        topologySpreadConstraints:
    ///          - maxSkew: 1
    ///            topologyKey: rack
    ///            whenUnsatisfiable: DoNotSchedule
    ///            labelSelector:
    ///              matchLabels:
    ///                app: web
    /// +          nodeTaintsPolicy: Honor
    /// ```
    PENDING = "spread-pods-stay-pending", Warning;
}

pub(super) fn domains(subject: &ConstraintContext, nodes: &[ClusterNode], findings: &mut Findings) {
    let (set, constraint) = (subject.set, subject.constraint);
    if !constraint.hard || constraint.min_domains <= 1 || set.controller == Controller::DaemonSet {
        return;
    }
    let Some(tally) = subject.tally() else {
        return;
    };
    let (source, domains) = match set.node_rules.values(&constraint.key) {
        _ if !nodes.is_empty() => ("the nodes offer", counted_domains(set, constraint, nodes)),
        // With `Ignore` the other domains count, but as empty, which holds the Pods back as much.
        Some(allowed) if constraint.honours_affinity || tally.counted.len() == 1 => {
            match set.is_narrowed_by_pools(&constraint.key) {
                true => ("its NodePools allow", allowed),
                false => ("the node affinity allows", allowed),
            }
        }
        _ => return,
    };
    let room = domains.len() * constraint.max_skew;
    // Siblings that are each pinned to a domain of their own do not compete for this one.
    let mut holders = tally.holders.iter().map(|at| &subject.selectors.sets[*at]);
    let compete = holders.all(|holder| holder.node_rules == set.node_rules);
    if !(1..constraint.min_domains).contains(&domains.len()) || (!compete && set.replicas <= room) {
        return;
    }
    let pods = match tally.others.is_empty() && compete {
        true => tally.pods,
        false => set.replicas,
    };
    let (severity, effect) = match pods.saturating_sub(room) {
        0 => (
            Severity::Warning,
            format!("no more than {} can ever be placed", count(room, "Pod")),
        ),
        left => (
            Severity::Error,
            format!("{left} of {} stay Pending", count(pods, "Pod")),
        ),
    };
    let message = format!(
        "`minDomains` is {}, but {source} only {} ({}), so {effect}",
        constraint.min_domains,
        domains.len(),
        list(&domains)
    );
    findings
        .report(&MIN_DOMAINS, constraint.at.then("minDomains"), message)
        .severity(severity)
        // With room for every Pod, a rollout may still find none for its surge.
        .holds_back((severity == Severity::Error).then_some(&set.at))
        .help("lower it, or allow more domains");
}

pub(super) fn check(model: &Model, selectors: &SelectorIndex, findings: &mut Findings) {
    if model.listed_nodes().is_empty() {
        return;
    }
    let mut known = FxHashMap::default();
    for members in selectors.groups() {
        let Some(first) = members
            .iter()
            .copied()
            .find(|at| is_held(&selectors.sets[*at]))
        else {
            continue;
        };
        let sets = model.sets(&members);
        let topology = model.topology(&sets, "");
        // An unknown value has a gap of its own, and a set that no node suits has a finding.
        if !topology
            .nodes()
            .is_some_and(|nodes| sets.iter().all(|set| can_be_searched(set, nodes)))
        {
            continue;
        }
        let ([least, most], is_exact) = match SearchKey::of(selectors, first, &members) {
            Some(search_key) => *known
                .entry(search_key)
                .or_insert_with(|| search(&topology, selectors, &members)),
            None => search(&topology, selectors, &members),
        };
        if most == 0 {
            continue;
        }
        let pods: usize = sets.iter().map(|set| set.replicas).sum();
        let how_many = match is_exact && least == most {
            true => most.to_string(),
            false => format!("up to {}", most),
        };
        let message = format!(
            "{how_many} of {} {} Pending on these nodes: {}",
            count(pods, "Pod"),
            if is_exact { "stay" } else { "may stay" },
            names(sets.iter().copied())
        );
        let (at, help) = cause(model, selectors, first);
        let severity = match is_exact {
            false => Severity::Note,
            true if least == pods => Severity::Error,
            true => Severity::Warning,
        };
        let places = Vec::from_iter(sets.iter().map(|set| &set.at));
        let is_sure = is_exact && least > 0;
        findings
            .report(&PENDING, at, message)
            .severity(severity)
            .holds_back(places.iter().copied().filter(|_| is_sure))
            .unless_held_back(places.iter().copied())
            .help(help);
    }
}

fn is_held(set: &PodSet) -> bool {
    set.has_hard_rules() && !set.node_rules.is_bound()
}

fn can_be_searched(set: &PodSet, nodes: &[ClusterNode]) -> bool {
    set.has_known_count()
        && set.has_known_rules()
        && nodes.iter().any(|node| set.node_rules.admits(node))
}

/// The least and the most Pods that stay Pending, and whether that is exact.
fn search(topology: &Topology, selectors: &SelectorIndex, members: &[usize]) -> ([usize; 2], bool) {
    let bounds = topology
        .worst_case(selectors)
        .bounds_by_rules(members, false);
    ([bounds.pending.min, bounds.pending.max], bounds.exact)
}

/// The rule that most likely holds the Pods back, and what to do about it.
fn cause(model: &Model, selectors: &SelectorIndex, at: usize) -> (Location, String) {
    let set = &selectors.sets[at];
    for constraint in set.hard_constraints() {
        if let Some(help) = dead_domain(set, constraint, model.nodes_for(set)) {
            return (constraint.at.clone(), help);
        }
    }
    for term in set.anti_affinities().filter(|term| term.selects(set, set)) {
        if let Some(domains) = model
            .domain_limit(set, &term.key)
            .filter(|limit| limit.names().len() < set.replicas)
        {
            let help = format!(
                "this anti-affinity allows one Pod for each {}, in {}; make it preferred, or use a spread constraint",
                domain_noun(&term.key),
                describe_limit(&domains)
            );
            return (term.at.then("topologyKey"), help);
        }
    }
    if let Some(rival) = selectors
        .port_rivals(at)
        .map(|at| &selectors.sets[at])
        .next()
        && let Some(port) = set.port_shared_with(rival)
    {
        let help = format!(
            "{} binds host port {port} too; use another port, or other nodes",
            rival.describe()
        );
        return (port.at.clone(), help);
    }
    if let Some(port) = set.host_ports.first() {
        let help =
            format!("host port {port} allows one Pod on each node; add nodes, or do without it");
        return (port.at.clone(), help);
    }
    let term = set.anti_affinities().next().map(|term| &term.at);
    let constraint = set
        .hard_constraints()
        .next()
        .map(|constraint| &constraint.at);
    let help = "add nodes, or make a rule soft; `strew spread` shows the worst case";
    (term.or(constraint).unwrap_or(&set.at).clone(), help.into())
}
