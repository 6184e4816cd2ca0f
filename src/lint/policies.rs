//! Holds each hub to its PolicyTests, and tells which gaps leave a policy unjudged.

use super::hub::{HubParts, HubSpec};
use super::{Gap, PredictionTopic, Project, RawFindings, gaps};
use crate::deployed::LayerRole;
use crate::gap::Reason;
use crate::kube::ObjectId;
use crate::manifests::{Anchor, Built, Manifests, Target};
use crate::model::{self, Model};
use crate::rules;
use crate::systems::Kind;
use crate::systems::cellcast::{Registry, unknown};
use crate::yaml::{Span, path};

/// Lets the policies of a target meet the cells that are written elsewhere, unless it is unclear which are theirs.
pub(super) fn lend(parts: &HubParts, model: &mut Model) {
    let mut holders = parts.parts.iter().filter(|part| part.has_policy);
    let Some(part) = holders.find(|part| part.name == model.target.name) else {
        return;
    };
    let read = parts.read_by(part);
    if read.len() == part.objects.len() {
        return;
    }
    let hub = HubSpec {
        name: part.name,
        objects: read,
        tests: Vec::new(),
    };
    let target = hub.target(model.manifests());
    if target.conflicts.is_empty() {
        model.registries = model::discover_hub(&target, model.config.hub.as_ref()).registries;
    }
}

pub(super) fn run_tests(project: &Project, parts: &HubParts) -> RawFindings {
    let mut all = RawFindings::default();
    if parts.has_tests() {
        for hub in parts.hubs(project.target.as_deref()) {
            run_tests_of(project, &hub, &mut all);
        }
        if project.target.is_none() {
            let cause = "what they are held to was not built";
            let help = "mend that build, or run `strew fetch`";
            all.coverage
                .gaps
                .extend(not_run(&parts.stranded_tests(), cause, help));
        }
    }
    all
}

fn run_tests_of(project: &Project, hub: &HubSpec, all: &mut RawFindings) {
    let manifests = &project.manifests;
    let target = hub.target(manifests);
    if hub.tests.is_empty() || target.of_kind(Kind::PlacementPolicy).next().is_none() {
        return;
    }
    if let Some(collision) = PredictionTopic::Policies.collision(project.tracer(), &target) {
        let help = "list `targets` in strew.yaml, each with the policies and cells of one hub";
        let gaps = not_run(&hub.tests, &collision, help);
        return all.coverage.gaps.extend(gaps);
    }
    let registries = model::discover_hub(&target, project.config.hub.as_ref()).registries;
    let failures = rules::check_policy_tests(&target, &registries[0]);
    let Some((reason, cause, help)) = doubt(project, &target, &registries[0]) else {
        return all.findings.extend(failures);
    };
    for failure in failures {
        let message = format!("whether this test holds rests on {cause}");
        all.coverage.gaps.push(Gap {
            object: failure.object,
            target: hub.name.map(String::from),
            ..gaps::gap(reason, failure.anchor, message, help)
        });
    }
}

fn not_run(tests: &[ObjectId], cause: &str, help: &str) -> Vec<Gap> {
    let message = format!("these tests were not run, since {cause}");
    let mut found = Vec::new();
    for test in tests {
        let anchor = Anchor::Value(test.at(path!["kind"]));
        let gap = gaps::gap(Reason::NotBuilt, anchor, &message, help);
        found.push(gap.in_object(*test, Some(PredictionTopic::Policies)));
    }
    found
}

/// Why a test that fails here may hold in the cluster, and how to find out.
fn doubt(
    project: &Project,
    target: &Target,
    registry: &Registry,
) -> Option<(Reason, &'static str, &'static str)> {
    let manifests = target.manifests;
    let mut read = target.objects().map(|(_, object)| object);
    if read.any(|object| object.unbuilt && PredictionTopic::Policies.includes(object)) {
        let help = "check the folder that holds all of it, and mend any build that fails";
        return Some((Reason::NotBuilt, "objects that were not built", help));
    }
    if project.selects_builds() && registry.cells.is_empty() {
        let help = "leave out `--target`";
        return Some((Reason::NotBuilt, "cells that another target may hold", help));
    }
    let mut policies = registry.policies.iter();
    let is_unknown = registry.has_unknown_cell()
        || policies.any(|policy| unknown::is_in(&manifests[policy.object.id].root));
    let cause = "a `${...}` whose value is not known";
    is_unknown.then_some((Reason::Placeholder, cause, gaps::GIVE_THE_VALUE))
}

impl Gap {
    /// Whether a policy that is deployed, or a test of one, was not judged for it. A value that only the cluster has
    /// does not count, since nobody could supply it.
    pub fn hides_policy(&self, manifests: &Manifests) -> bool {
        let is_excused = matches!(
            self.reason,
            Reason::Placeholder | Reason::NotOffline | Reason::Unused
        );
        if is_excused || !self.subjects.contains(&PredictionTopic::Policies) {
            return false;
        }
        if let Some(id) = self.object {
            return matches!(manifests[id].kind, Kind::PlacementPolicy | Kind::PolicyTest);
        }
        let mut builds = self.builds(manifests).peekable();
        if builds.peek().is_some() && builds.all(|built| only_lacks_values(manifests, built)) {
            return false;
        }
        let builds = self.builds(manifests).map(|built| &built.build);
        let mut layers = builds.flat_map(|build| &build.layers);
        self.subjects == [PredictionTopic::Policies]
            || names_policy(&manifests.files[self.place.file].text)
            || layers.any(|layer| names_policy(manifests.text_at(&layer.site)))
    }

    /// The builds that lack what it says.
    pub fn builds<'a>(&'a self, manifests: &'a Manifests) -> impl Iterator<Item = &'a Built> {
        manifests.builds.iter().filter(|built| {
            let mut missing = built.build.missing.iter();
            missing.any(|missing| missing.message == self.message)
        })
    }
}

/// Whether it is a chart with its defaults, which is not deployed so, since it builds only with a file of values.
fn only_lacks_values(manifests: &Manifests, built: &Built) -> bool {
    let mut others = manifests.builds.iter();
    let mut layers = built.build.layers.iter();
    !built.has_output()
        && built.build.declared.span == Span::default()
        && !layers.any(|layer| layer.role == LayerRole::Values)
        && others.any(|other| other.build.declared == built.build.declared && other.has_output())
}

/// Other projects have a kind of that name too.
fn names_policy(text: &str) -> bool {
    text.contains(Kind::PlacementPolicy.name()) && text.contains(crate::systems::cellcast::GROUP)
}
