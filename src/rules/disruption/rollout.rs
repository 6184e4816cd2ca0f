//! Rollouts whose new Pods the scheduler cannot place.

use rustc_hash::FxHashSet;

use super::{dead_domain, describe_limit, domain_noun, limit_severity};
use crate::kube::{Amount, Controller, HOSTNAME, Location, PodSet, Strategy, ZONE};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::spread::rollout::{SurgeBlock, surge_block, terms_against_old_pods};
use crate::spread::{Progress, SearchKey, SelectorIndex, WorstCase};
use crate::wording::count;
use crate::yaml::{FieldChange, path};

rules! {
    /// A rollout that cannot finish.
    ///
    /// A Deployment whose `maxUnavailable` rounds down to 0, as the default does for one to three replicas, removes no
    /// old Pod until a new one is ready. If an anti-affinity, a hard spread, a host port or a volume keeps the new Pod
    /// from running beside the old ones, it waits for ever. So does a DaemonSet that surges onto its own port. A rollout
    /// that hangs on any nodes is an error; one that depends on the nodes or on chance is a warning. `--fix` turns a
    /// DaemonSet's surge off.
    ///
    /// ```diff
    ///  kind: DaemonSet
    ///  spec:
    ///    updateStrategy:
    /// -    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    /// +    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    ///    template:
    ///      spec:
    ///        containers:
    ///        - ports: [{containerPort: 8443, hostPort: 443}]
    /// ```
    CANNOT_FINISH = "rollout-cannot-finish", Error;

    /// A rollout that needs one more node, or other domain, than the workload has Pods.
    ///
    /// The new Pod starts first, and cannot share a domain with an old one. This is advice for when the nodes are not
    /// known; with them, `rollout-cannot-finish` gives the answer.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec:
    ///    replicas: 2
    /// +  strategy:
    /// +    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    ///    template:
    ///      spec:
    ///        containers:
    ///        - ports: [{containerPort: 8443, hostPort: 443}]
    /// ```
    NEEDS_SPARE = "rollout-needs-spare-node", Note;
}

const ONE_AT_A_TIME: Strategy = Strategy::Rolling {
    surge: Amount::Pods(0),
    unavailable: Amount::Pods(1),
};

/// Most cloud regions have this many.
const USUAL_ZONES: usize = 3;

pub(super) fn check<'a>(
    model: &'a Model,
    selectors: &'a SelectorIndex<'a>,
    findings: &mut Findings,
) {
    if !selectors.sets.iter().any(is_judged) {
        return;
    }
    let mut known_to_end = FxHashSet::default();
    for group in selectors.groups() {
        for &at in group.iter().filter(|at| is_judged(&selectors.sets[**at])) {
            let set = &selectors.sets[at];
            if set.controller == Controller::DaemonSet {
                daemon_set(set, findings);
            } else if may_hang(set) {
                let search_key =
                    SearchKey::of(selectors, at, &group).filter(|_| set.autoscaler.is_none());
                let is_known = search_key
                    .as_ref()
                    .is_some_and(|key| known_to_end.contains(key));
                if !is_known
                    && !(RolloutContext {
                        model,
                        selectors,
                        at,
                    })
                    .check(findings)
                {
                    known_to_end.extend(search_key);
                }
            }
        }
    }
}

fn is_judged(set: &PodSet) -> bool {
    set.rollout.is_some() && set.has_hard_rules() && set.has_known_labels()
}

fn has_exclusion(set: &PodSet) -> bool {
    set.has_anti_affinity() || !set.host_ports.is_empty()
}

/// Under spread alone, a rollout that may remove an old Pod first has always been seen to end.
fn may_hang(set: &PodSet) -> bool {
    set.has_known_count() && (has_exclusion(set) || set.keeps_every_old_pod())
}

fn daemon_set(set: &PodSet, findings: &mut Findings) {
    let (Some(block), Some(rollout)) = (surge_block(set), &set.rollout) else {
        return;
    };
    let (cause_at, cause) = match block {
        SurgeBlock::Port(port) => (port.at.clone(), format!("holds host port {port}")),
        SurgeBlock::Term(term) => (term.at.then("topologyKey"), "is repelled by it".into()),
    };
    let rolling = rollout.at.then("rollingUpdate");
    let message = format!(
        "no rollout of {} can finish: each new Pod must start beside the old one, which {cause}",
        set.describe()
    );
    let fix = [("maxSurge", 0), ("maxUnavailable", 1)]
        .map(|(field, pods)| (rolling.path.then(field), FieldChange::Set(pods.into())));
    findings
        .report(&CANNOT_FINISH, rolling.then("maxSurge"), message)
        .unless_held_back([&set.at])
        .related(&cause_at, "two Pods cannot share a node")
        .help("set `maxSurge: 0` and `maxUnavailable: 1`")
        .fix(fix);
}

struct RolloutContext<'a> {
    model: &'a Model<'a>,
    selectors: &'a SelectorIndex<'a>,
    at: usize,
}

/// A rule that leaves a new Pod no room.
struct BlockingRule {
    at: Location,
    /// Such as `its anti-affinity`.
    name: String,
    /// What to do about the rule itself, if that is as good as another strategy.
    remedy: Option<String>,
}

impl BlockingRule {
    fn new(at: Location, name: String) -> Self {
        let remedy = None;
        Self { at, name, remedy }
    }
}

impl RolloutContext<'_> {
    fn set(&self) -> &PodSet {
        &self.selectors.sets[self.at]
    }

    /// Returns whether it has reported anything.
    fn check(&self, findings: &mut Findings) -> bool {
        let set = self.set();
        let topology = self.model.topology(&[set], "");
        if topology.nodes().is_some() {
            let worst_case = topology.worst_case(self.selectors);
            return self.search(worst_case, "on these nodes", Severity::Warning, findings);
        }
        let mut keys: Vec<_> = set
            .hard_constraints()
            .map(|constraint| constraint.key.as_str())
            .collect();
        keys.extend(set.anti_affinities().map(|term| term.key.as_str()));
        if !set.host_ports.is_empty() {
            keys.push(HOSTNAME);
        }
        for key in keys {
            let Some(domains) = self.model.domain_limit(set, key) else {
                continue;
            };
            let worst_case = domains.worst_case(self.selectors);
            let place = format!("in {}", describe_limit(&domains));
            // Too high a `minDomains` is one mistake, which its own rule calls a warning while every Pod still fits.
            let mut on_key = set.hard_constraints().filter(|own| own.key == key);
            let severity = if on_key.any(|own| own.min_domains > domains.names().len()) {
                Severity::Warning
            } else {
                limit_severity(&domains)
            };
            if self.search(worst_case, &place, severity, findings) {
                return true;
            }
        }
        self.needs_spare(findings)
    }

    /// The set at each size that can hang when the others do not: an autoscaler may fill every domain.
    fn sizes(&self) -> Vec<PodSet> {
        const MOST: usize = 30;
        let set = self.set();
        let most = set
            .autoscaler
            .as_ref()
            .and_then(|autoscaler| autoscaler.most)
            .unwrap_or(0);
        let larger = (set.replicas + 1..=most.min(MOST)).map(|replicas| PodSet {
            replicas,
            ..set.clone()
        });
        let larger = larger.take_while(PodSet::keeps_every_old_pod);
        [set.clone()].into_iter().chain(larger).collect()
    }

    fn search(
        &self,
        worst_case: WorstCase,
        place: &str,
        severity: Severity,
        findings: &mut Findings,
    ) -> bool {
        for set in self.sizes() {
            let progress = worst_case.rollout(self.at, &set);
            let mut name = set.describe();
            let mut severity = severity;
            if set.replicas != self.set().replicas {
                name += &format!(" at {}", count(set.replicas, "Pod"));
                severity = Severity::Warning;
            }
            let message = match progress {
                Progress::Hangs => format!("no rollout of {name} can finish {place}"),
                Progress::MayHang if has_exclusion(&set) => {
                    severity = Severity::Warning;
                    format!(
                        "a rollout of {name} can hang {place}, depending on where the Pods land"
                    )
                }
                Progress::Unknown => return false,
                Progress::Ends | Progress::MayHang => continue,
            };
            self.report(&set, worst_case, message, severity, findings);
            return true;
        }
        false
    }

    fn report(
        &self,
        set: &PodSet,
        worst_case: WorstCase,
        message: String,
        severity: Severity,
        findings: &mut Findings,
    ) {
        let cause = self.cause(set, worst_case);
        let message = format!(
            "{message}: {} leaves a new Pod no room beside the old ones",
            cause.name
        );
        let strategy = self.strategy_that_ends(set, worst_case);
        let help = match (strategy, cause.remedy) {
            (Some(strategy), Some(remedy)) => format!("set `{strategy}`, or {remedy}"),
            (Some(strategy), None) => format!("set `{strategy}`"),
            (None, Some(remedy)) => remedy,
            (None, None) => {
                own_remedy(set).unwrap_or("add a node, or make one of the rules soft".into())
            }
        };
        report(set, &cause.at, message, help, severity, findings);
    }

    /// The rule that hangs the rollout by itself, or else the first.
    fn cause(&self, set: &PodSet, worst_case: WorstCase) -> BlockingRule {
        let bare = PodSet {
            constraints: Vec::new(),
            terms: Vec::new(),
            host_ports: Vec::new(),
            ..set.clone()
        };
        let mut candidates = Vec::new();
        if let Some(port) = set.host_ports.first() {
            let mut alone = bare.clone();
            alone.host_ports.push(port.clone());
            let (at, name) = (port.at.clone(), format!("host port {port}"));
            candidates.push((BlockingRule::new(at, name), alone));
        }
        for term in set.anti_affinities() {
            let mut alone = bare.clone();
            alone.terms.push(term.clone());
            let name = format!("its anti-affinity by {}", domain_noun(&term.key));
            candidates.push((BlockingRule::new(term.at.then("topologyKey"), name), alone));
        }
        for constraint in set.hard_constraints() {
            let mut alone = bare.clone();
            alone.constraints.push(constraint.clone());
            let name = format!("its hard spread by {}", domain_noun(&constraint.key));
            let mut cause = BlockingRule::new(constraint.at.clone(), name);
            cause.remedy = dead_domain(set, constraint, self.model.nodes_for(set));
            if cause.remedy.is_none() && constraint.min_domains > 1 {
                cause.remedy = Some("lower `minDomains`".into());
            }
            candidates.push((cause, alone));
        }
        match candidates
            .iter()
            .position(|(_, alone)| worst_case.rollout(self.at, alone) == Progress::Hangs)
        {
            Some(found) => candidates.swap_remove(found).0,
            None => BlockingRule {
                name: "the sum of its rules".into(),
                ..candidates.swap_remove(0).0
            },
        }
    }

    fn strategy_that_ends(&self, set: &PodSet, worst_case: WorstCase) -> Option<&'static str> {
        if set.controller != Controller::Deployment || set.operator.is_some() {
            return None;
        }
        let mut changed = set.clone();
        for (strategy, text) in [
            (ONE_AT_A_TIME, ONE_AT_A_TIME_TEXT),
            (Strategy::Recreate, RECREATE_TEXT),
        ] {
            changed.rollout.as_mut()?.strategy = strategy;
            if worst_case.rollout(self.at, &changed) == Progress::Ends {
                return Some(text);
            }
        }
        None
    }

    /// Where nothing tells how many domains there are.
    fn needs_spare(&self, findings: &mut Findings) -> bool {
        let set = self.set();
        if !set.keeps_every_old_pod() || set.is_generated() {
            return false;
        }
        let terms = terms_against_old_pods(set)
            .map(|term| (term.at.then("topologyKey"), term.key.as_str()));
        let ports = set
            .host_ports
            .iter()
            .map(|port| (port.at.clone(), HOSTNAME));
        let unbounded = terms
            .chain(ports)
            .filter(|(_, key)| self.model.domain_limit(set, key).is_none());
        let Some((at, key)) = unbounded.min_by_key(|(_, key)| *key != ZONE) else {
            return false;
        };
        let (name, needed) = (set.describe(), count(set.replicas + 1, domain_noun(key)));
        let remedy = own_remedy(set).unwrap_or_else(|| format!("set `{ONE_AT_A_TIME_TEXT}`"));
        let help = format!("if there are fewer, {remedy}");
        if key == ZONE && set.replicas >= USUAL_ZONES {
            let message = format!(
                "no rollout of {name} can finish unless the nodes span {needed}: its anti-affinity keeps a new Pod from every old one"
            );
            report(set, &at, message, help, Severity::Warning, findings);
        } else {
            let message = format!(
                "a rollout of {name} needs {needed}, as a new Pod cannot share one with an old Pod"
            );
            findings
                .report(&NEEDS_SPARE, at, message)
                .unless_held_back([&set.at])
                .help(help);
        }
        true
    }
}

/// For a set that removes no old Pod, and whose strategy is not written as a Deployment's.
pub(super) fn own_remedy(set: &PodSet) -> Option<String> {
    let operator = set
        .operator
        .as_ref()
        .filter(|_| set.is_of_a_row() && set.keeps_every_old_pod())?;
    Some(
        operator
            .help_for_hangs
            .clone()
            .unwrap_or("make the rule soft".into()),
    )
}

pub(super) const ONE_AT_A_TIME_TEXT: &str =
    "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}";
pub(super) const RECREATE_TEXT: &str = "strategy: {type: Recreate}";

/// Points at the strategy if it is written, and otherwise at the cause.
pub(super) fn report(
    set: &PodSet,
    cause: &Location,
    message: String,
    help: String,
    severity: Severity,
    findings: &mut Findings,
) {
    let limit = set
        .rollout
        .as_ref()
        .map(|rollout| rollout.at.join(&path!["rollingUpdate", "maxUnavailable"]));
    let written =
        limit.filter(|at| set.keeps_every_old_pod() && findings.manifests.node(at).is_some());
    let label = match &written {
        Some(_) => "no old Pod goes before a new one is ready",
        None if set.keeps_every_old_pod() => {
            "by default, no old Pod goes before a new one is ready"
        }
        None => "",
    };
    let at = written.unwrap_or_else(|| cause.clone());
    findings
        .report(&CANNOT_FINISH, at, message)
        .severity(severity)
        .unless_held_back([&set.at])
        .label(label)
        .related(cause, "this holds the new Pod back")
        .help(help);
}
