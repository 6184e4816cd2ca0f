//! Two revisions in, their differences out. What cannot be computed is said to be so, and is never called unchanged.

mod access;
mod answers;
mod blame;
mod cause;
mod fields;
pub mod findings;
mod gate;
mod generated;
mod named;
mod node_sets;
mod pairing;
mod refused;
mod rest;
mod scopes;
pub mod settings;
mod shared;
mod sides;
mod silenced;
mod spread;
mod unjudged;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

pub use access::{
    AccessChange, AccessDirection, CellOpening, ChoiceChange, CredentialChange, LifetimeChange,
    Move, ReporterChange,
};
pub use answers::{AnswerChange, NotLoaded, SigningChange, StaleSerial};
pub use cause::Cause;
pub use gate::EffectGate;
pub use generated::{ChangeKind, ObjectChange};
pub use named::{Named, ObjectEffect};
pub use rest::PlacementChange;
pub use shared::{Effects, Shared};
pub use sides::{Side, Sides};
pub use spread::{
    AtOnce, DisruptionChange, Guarantee, Share, SpreadChange, StrengthChange, WorkloadChange,
};
pub use unjudged::{JudgedSide, NotComputed, is_old_gap, newly_unjudged};

use crate::gap::Reason;
use crate::kube::{ObjectId, PodSet, Selector};
use crate::lint::result::{CoverageRecord, Version};
use crate::lint::{self, Project, Purpose, Suppression, TargetSpec};
use crate::manifests::Mentions;
use crate::model::Model;
use crate::parallel::both;
use crate::trace::Tracer;
use pairing::Pairing;
use rest::Rest;
use scopes::TargetPairs;

/// What a change does.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    pub version: Version,
    /// New suppressions and exclusions, lowered severities, and other changes to the configuration.
    pub silenced: Vec<silenced::Silenced>,
    /// How many findings the changed configuration hides or lowers from now on.
    pub hidden_findings: usize,
    pub access: Effects<AccessChange>,
    /// Cells that a caller gains once they are LIVE, or once they are registered.
    pub openings: Effects<CellOpening>,
    /// Cells for which a credential is now good for something else.
    pub credentials: Effects<CredentialChange>,
    /// Cells whose capacity someone else now reports.
    pub reporters: Effects<ReporterChange>,
    pub lifetimes: Effects<LifetimeChange>,
    /// Policies under which the hub chooses a cell differently.
    pub choices: Effects<ChoiceChange>,
    /// Remembered workloads that will not stay in their cell.
    pub moves: Effects<Move>,
    pub restarts: Effects<ObjectEffect>,
    /// Generated Services that disappear, or lose their external address.
    pub addresses: Effects<ObjectEffect>,
    /// Nameservers that are no longer generated, and answer from their old zones until they are deleted.
    pub unpruned: Effects<ObjectEffect>,
    /// Changes that the API server refuses.
    pub refused: Effects<ObjectEffect>,
    /// The DNS answers that differ.
    pub answers: Effects<AnswerChange>,
    /// Zones whose signing starts, stops, or goes on with other keys.
    pub signing: Effects<SigningChange>,
    pub serials: Effects<StaleSerial>,
    pub not_loaded: Effects<NotLoaded>,
    pub spread: Effects<SpreadChange>,
    /// Rollouts and drains that stop ending or start to, or that take more Pods down at once.
    pub disruptions: Effects<DisruptionChange>,
    /// New and removed workloads that have several Pods.
    pub workloads: Effects<WorkloadChange>,
    /// Every other change of a count, a rule, a budget or a strategy.
    pub placement: Effects<PlacementChange>,
    pub findings: findings::Changes,
    /// The generated objects that differ.
    pub objects: Effects<ObjectChange>,
    pub not_computed: Vec<NotComputed>,
    /// The new targets that none of Flux, Argo CD and helmfile deploys. Their workloads are not listed as added.
    pub left_over_added: Vec<String>,
    /// Such targets that are gone.
    pub left_over_removed: Vec<String>,
    /// Of the side after the change.
    pub coverage: CoverageRecord,
}

/// One target, or all that is in none, on both sides.
struct TargetPair<'a> {
    target: Option<String>,
    models: Sides<Model<'a>>,
    tracers: Sides<Tracer<'a>>,
    pairing: Pairing,
    /// What a changed file that does not parse may hold.
    blind: Mentions,
    /// On each side, whether it lacks something that the other has, so that an object's absence there proves nothing.
    is_partial: Sides<bool>,
    /// The keys of the labels that a rule or a budget selects Pods by.
    selected_keys: BTreeSet<String>,
}

/// On each side, the objects with an error that stops `render`.
type Broken = Sides<BTreeSet<ObjectId>>;

impl Impact {
    /// If the change loosens the settings, the head has the checks of both sides, and `as_configured` only its own.
    pub fn of(projects: Sides<&Project>, as_configured: Option<&Project>) -> Self {
        let head = as_configured.unwrap_or(projects.head);
        let mut impact = Self {
            silenced: silenced::between(Sides { head, ..projects }),
            ..Self::default()
        };
        let scopes = TargetPairs::of(projects);
        [impact.left_over_removed, impact.left_over_added] = scopes
            .left_over
            .each()
            .both()
            .map(|names| names.iter().map(ToString::to_string).collect());
        let unparsable = unjudged::Unparsable::of(projects.map(|project| &project.manifests));

        let examined =
            projects.map(|project| lint::examine(project, Purpose::Check(Suppression::Audited)));
        let broken = examined.each().map(|raw_findings| {
            let stopping = raw_findings
                .findings
                .iter()
                .filter(|finding| finding.stops_render);
            stopping.filter_map(|finding| finding.object).collect()
        });
        let verdicts = findings::triage_alike(projects, examined);
        impact.findings = findings::between(projects, verdicts.each(), &scopes, unparsable.blind);
        impact.coverage = CoverageRecord::new(projects.head, &verdicts.head.coverage);
        let judged = Sides::from_fn(|side| JudgedSide {
            project: projects[side],
            coverage: &verdicts[side].coverage,
        });
        impact.not_computed = unjudged::between(judged, &unparsable);
        if let Some(own) = as_configured {
            let found = lint::run(own, Purpose::Check(Suppression::Audited)).findings;
            let all = (&projects.head.manifests, verdicts.head.findings.as_slice());
            impact.hidden_findings = findings::hidden(all, (&own.manifests, &found)).len();
        }

        access::compare(projects, &scopes.pairs, unparsable.blind, &mut impact);
        for target_specs in &scopes.pairs {
            let scope = TargetPair::new(projects, target_specs, &unparsable);
            refused::compare(&scope, &mut impact);
            node_sets::compare(&scope, &mut impact);
            generated::compare(&scope, &broken, &mut impact);
            answers::compare(&scope, &broken, &mut impact);
            let mut rest = Rest::of(&scope);
            spread::compare(&scope, &broken, &mut rest, &mut impact);
            rest.report(&mut impact);
        }
        impact.share(&scopes.built_targets());
        impact
    }

    /// For DNS answers and generated objects.
    fn cannot(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.cannot_tell(EffectGate::OF_NAMESERVERS, what, why);
    }

    /// `gates` are the effects that it could have.
    fn cannot_tell(
        &mut self,
        gates: &[EffectGate],
        what: impl Into<String>,
        why: impl Into<String>,
    ) {
        let entry = NotComputed::new(gates, what, why);
        if !self.not_computed.contains(&entry) {
            self.not_computed.push(entry);
        }
    }

    fn share(&mut self, built: &BTreeSet<&str>) {
        self.access.share(built);
        self.openings.share(built);
        self.credentials.share(built);
        self.reporters.share(built);
        self.lifetimes.share(built);
        self.choices.share(built);
        self.moves.share(built);
        self.restarts.share(built);
        self.addresses.share(built);
        self.refused.share(built);
        self.answers.share(built);
        self.signing.share(built);
        self.unpruned.share(built);
        self.serials.share(built);
        self.not_loaded.share(built);
        self.spread.share(built);
        self.disruptions.share(built);
        self.workloads.share(built);
        self.placement.share(built);
        self.objects.share(built);
    }
}

impl<'a> TargetPair<'a> {
    fn new(
        projects: Sides<&'a Project>,
        target_specs: &Sides<TargetSpec<'a>>,
        unparsable: &unjudged::Unparsable,
    ) -> Self {
        let Sides { base, head } =
            Sides::from_fn(|side| projects[side].target_of(&target_specs[side]));
        let (base, head) = both(
            head.members.len(),
            || projects.base.model(base),
            || projects.head.model(head),
        );
        let models = Sides { base, head };
        let lacks = Sides::from_fn(|side| {
            let builds = target_specs[side]
                .builds
                .iter()
                .map(|id| &projects[side].manifests[*id]);
            let partial = builds.filter(|built| built.has_output());
            let remote = partial.flat_map(|built| built.lacking(Reason::NotFetched));
            BTreeSet::from_iter(remote.map(|missing| &missing.message))
        });
        let is_partial = Sides::from_fn(|side| {
            unparsable.is_on[side] || !lacks[side].is_subset(&lacks[side.other()])
        });
        Self {
            target: target_specs.head.name.map(String::from),
            tracers: projects.map(Project::tracer),
            pairing: Pairing::new(models.each().map(|model| &model.target)),
            selected_keys: &selected_keys(&models.base) | &selected_keys(&models.head),
            models,
            blind: unparsable.blind,
            is_partial,
        }
    }
}

/// The folder, the namespace, and the kind and name.
type SetKey<'a> = (Option<&'a String>, Option<&'a String>, String);

impl TargetPair<'_> {
    /// What a Pod set is known by on both sides.
    fn key_of<'s>(&'s self, side: Side, set: &'s PodSet) -> SetKey<'s> {
        let folder = self.pairing.0[side].get(&set.at.object);
        (folder, set.namespace.as_ref(), set.id())
    }

    fn selected_labels<'s>(&self, set: &'s PodSet) -> Vec<(&'s String, &'s String)> {
        let labels = set.labels.iter();
        labels
            .filter(|(key, _)| self.selected_keys.contains(*key))
            .collect()
    }

    /// Whether two sets are the same to the scheduler, wherever they are written.
    fn places_alike(&self, a: &PodSet, b: &PodSet) -> bool {
        spread::have_same_rules(a, b) && self.selected_labels(a) == self.selected_labels(b)
    }
}

fn selected_keys(model: &Model) -> BTreeSet<String> {
    let mut selectors = Vec::from_iter(model.budgets.iter().map(|budget| &budget.selector));
    for set in &model.pods {
        selectors.extend(set.constraints.iter().map(|rule| &rule.selector));
        selectors.extend(set.terms.iter().map(|term| &term.written));
    }
    let terms = selectors.into_iter().flatten().flat_map(Selector::terms);
    terms.map(|term| term.key.to_string()).collect()
}
