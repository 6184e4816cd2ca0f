//! A `survive` that holds on the first day, and that a rollout or a scale-down can undo.

use super::domain_noun;
use super::requirement::UNMET;
use crate::config::Requirement;
use crate::kube::{Controller, Location, PodSet};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::spread::{SelectorIndex, WorstCase};
use crate::wording::count;

struct Erosion {
    /// Such as `a rollout`.
    event: String,
    survivors: usize,
    at: Location,
    help: String,
}

/// `asked` are the requirements that one group meets, each with the sets that it covers.
pub(super) fn check(
    model: &Model,
    selectors: &SelectorIndex,
    asked: &[(&Requirement, Vec<usize>)],
    findings: &mut Findings,
) {
    for (requirement, members) in asked {
        let Some(wanted) = requirement.survive else {
            continue;
        };
        let topology = model.topology(&model.sets(members), &requirement.key);
        let group = RequiredGroup {
            worst_case: topology.worst_case(selectors),
            members,
            key: &requirement.key,
        };
        // Siblings are alike in this, and there may be many.
        let Some(&at) = members
            .iter()
            .find(|at| selectors.sets[**at].surges() && !selectors.sets[**at].is_generated())
            .or(members.first())
        else {
            continue;
        };
        let by_rollout = group
            .by_rollout(at)
            .filter(|erosion| erosion.survivors < wanted);
        let mut by_scale_down = members.iter().filter_map(|at| group.by_scale_down(*at));
        let eroded = by_rollout
            .map(|erosion| (at, erosion))
            .or_else(|| by_scale_down.find(|(_, erosion)| erosion.survivors < wanted));
        if let Some((at, erosion)) = eroded {
            let message = format!(
                "{} must keep {} when a {} is lost, and does at first, but {} can leave it sure of {}",
                selectors.sets[at].describe(),
                count(wanted, "Pod"),
                domain_noun(&requirement.key),
                erosion.event,
                erosion.survivors
            );
            findings
                .report(&UNMET, erosion.at, message)
                .severity(Severity::Warning)
                .label(requirement.label())
                .help(erosion.help);
            return;
        }
    }
}

struct RequiredGroup<'a, 's> {
    worst_case: WorstCase<'a, 's>,
    members: &'a [usize],
    key: &'a str,
}

impl RequiredGroup<'_, '_> {
    fn set(&self, at: usize) -> &PodSet {
        &self.worst_case.selectors.sets[at]
    }

    /// The old Pods count with the new, and then leave from any domain.
    fn by_rollout(&self, at: usize) -> Option<Erosion> {
        let set = self.set(at);
        let old = set.previous_revision();
        let mut on_key = set
            .hard_constraints()
            .filter(|constraint| constraint.key == self.key);
        let constraint = on_key.find(|constraint| constraint.counts(&old.labels))?;
        if set.is_generated() || !set.surges() {
            return None;
        }
        let pods: usize = self.members.iter().map(|at| self.set(*at).replicas).sum();
        // Past the search's budget, each surge Pod may have taken the place of one elsewhere.
        let survivors = self
            .worst_case
            .survivors_after_rollout(at, self.members)
            .unwrap_or_else(|| {
                let surge = set
                    .rollout
                    .as_ref()
                    .map_or(pods, |rollout| rollout.strategy.pace(set.replicas).surge);
                self.worst_case
                    .bounds_by_rules(self.members, false)
                    .survivors()
                    .saturating_sub(surge)
            });
        let help = match set.revision_key().filter(|_| self.members.len() == 1) {
            Some(key) => format!("add `matchLabelKeys: [{key}]`, so that only the new Pods count"),
            None => "set `maxSurge: 0`, so that an old Pod goes before a new one comes".into(),
        };
        Some(Erosion {
            event: "a rollout".into(),
            survivors,
            at: constraint.at.clone(),
            help,
        })
    }

    /// A StatefulSet removes its newest Pods, which leaves those that the rule once spread.
    fn by_scale_down(&self, at: usize) -> Option<(usize, Erosion)> {
        let set = self.set(at);
        let autoscaler = set.autoscaler.as_ref()?;
        if set.peak_pods() == set.replicas || set.controller == Controller::StatefulSet {
            return None;
        }
        let erosion = Erosion {
            event: format!("a scale-down from {}", count(set.peak_pods(), "Pod")),
            survivors: self.worst_case.survivors_after_scale_down(at, self.members),
            at: autoscaler.most_at.clone(),
            help: "a scale-down ignores spread: raise the minimum, or have a descheduler even the Pods out".into(),
        };
        Some((at, erosion))
    }
}
