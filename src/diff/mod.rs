//! Two revisions in, their differences out. What cannot be computed is said to be so, and is never called unchanged.

mod access;
mod answers;
mod blame;
mod cause;
pub mod findings;
mod gate;
mod generated;
mod named;
mod node_sets;
mod pairing;
mod refused;
mod scopes;
mod shared;
mod sides;
mod silenced;
mod spread;
mod unjudged;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

pub use access::{
    AccessChange, ChoiceChange, CredentialChange, Direction, Lifetime, Move, ReporterChange,
};
pub use answers::{AnswerChange, NotLoaded, StaleSerial};
pub use cause::Cause;
pub use gate::Gate;
pub use generated::{Change, ObjectChange};
pub use named::{Effect, Named};
pub use shared::{Effects, Shared};
pub use sides::{Side, Sides};
pub use spread::{DisruptionChange, Guarantee, SpreadChange, Strength, WorkloadChange};
pub use unjudged::NotComputed;

use crate::kube::ObjectId;
use crate::lint::result::{Coverage, Version};
use crate::lint::{self, Project, Purpose, Suppression, TargetSpec};
use crate::manifests::Mentions;
use crate::model::Model;
use crate::parallel::both;
use pairing::Pairing;
use scopes::Scopes;

/// What a change does.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Impact {
    pub version: Version,
    /// New suppressions and exclusions, lowered severities, and other changes to the configuration.
    pub silenced: Vec<silenced::Silenced>,
    pub access: Effects<AccessChange>,
    /// Cells for which a credential is now good for something else.
    pub credentials: Effects<CredentialChange>,
    /// Cells whose capacity someone else now reports.
    pub reporters: Effects<ReporterChange>,
    pub lifetimes: Effects<Lifetime>,
    /// Policies under which the hub chooses a cell differently.
    pub choices: Effects<ChoiceChange>,
    /// Remembered workloads that will not stay in their cell.
    pub moves: Effects<Move>,
    pub restarts: Effects<Effect>,
    /// Generated Services that disappear, or lose their external address.
    pub addresses: Effects<Effect>,
    /// Changes that the API server refuses.
    pub refused: Effects<Effect>,
    /// The DNS answers that differ.
    pub answers: Effects<AnswerChange>,
    pub serials: Effects<StaleSerial>,
    pub not_loaded: Effects<NotLoaded>,
    pub spread: Effects<SpreadChange>,
    /// Rollouts and drains that stop ending, or start to.
    pub disruptions: Effects<DisruptionChange>,
    /// New and removed workloads that have several Pods.
    pub workloads: Effects<WorkloadChange>,
    pub findings: findings::Changes,
    /// The generated objects that differ.
    pub objects: Effects<ObjectChange>,
    pub not_computed: Vec<NotComputed>,
    /// Of the side after the change.
    pub coverage: Coverage,
}

/// One target, or all that is in none, on both sides.
struct Scope<'a> {
    target: Option<String>,
    models: Sides<Model<'a>>,
    pairing: Pairing,
    /// What a changed file that does not parse may hold.
    blind: Mentions,
    /// On each side, whether something is missing from the input, so that an object's absence there proves nothing.
    is_partial: Sides<bool>,
}

/// On each side, the objects with an error that stops `render`.
type Broken = Sides<BTreeSet<ObjectId>>;

impl Impact {
    pub fn of(projects: Sides<&Project>) -> Self {
        let mut impact = Self {
            silenced: silenced::between(projects),
            ..Self::default()
        };
        let scopes = Scopes::of(projects);
        let unparsable = unjudged::Unparsable::of(projects.map(|it| &it.manifests));

        let examined =
            projects.map(|project| lint::examine(project, Purpose::Check(Suppression::Audited)));
        let broken = examined.each().map(|examination| {
            let stopping = examination.findings.iter().filter(|it| it.stops_render);
            stopping.filter_map(|it| it.object).collect()
        });
        let verdicts = findings::triage_alike(projects, examined);
        impact.findings = findings::between(projects, verdicts.each(), &scopes, unparsable.blind);
        impact.coverage = Coverage::new(projects.head, &verdicts.head.coverage);
        impact.not_computed = unjudged::between(projects, verdicts.each(), &unparsable);

        access::compare(projects, &scopes.pairs, unparsable.blind, &mut impact);
        for divisions in &scopes.pairs {
            let scope = Scope::new(projects, divisions, &unparsable);
            refused::compare(&scope, &mut impact);
            node_sets::compare(&scope, &mut impact);
            generated::compare(&scope, &broken, &mut impact);
            answers::compare(&scope, &broken, &mut impact);
            spread::compare(&scope, &broken, &mut impact);
        }
        impact.share(&scopes.built_targets());
        impact
    }

    fn cannot(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.note(NotComputed::new(what, why));
    }

    fn note(&mut self, entry: NotComputed) {
        if !self.not_computed.contains(&entry) {
            self.not_computed.push(entry);
        }
    }

    fn share(&mut self, built: &BTreeSet<&str>) {
        self.access.share(built);
        self.credentials.share(built);
        self.reporters.share(built);
        self.lifetimes.share(built);
        self.choices.share(built);
        self.moves.share(built);
        self.restarts.share(built);
        self.addresses.share(built);
        self.refused.share(built);
        self.answers.share(built);
        self.serials.share(built);
        self.not_loaded.share(built);
        self.spread.share(built);
        self.disruptions.share(built);
        self.workloads.share(built);
        self.objects.share(built);
    }
}

impl<'a> Scope<'a> {
    fn new(
        projects: Sides<&'a Project>,
        divisions: &Sides<TargetSpec<'a>>,
        unparsable: &unjudged::Unparsable,
    ) -> Self {
        let Sides { base, head } =
            Sides::from_fn(|side| projects[side].target_of(&divisions[side]));
        let (base, head) = both(
            head.members.len(),
            || projects.base.model(base),
            || projects.head.model(head),
        );
        let models = Sides { base, head };
        let is_partial = Sides::from_fn(|side| {
            let mut builds = divisions[side].builds.iter();
            unparsable.hides_pods[side]
                || builds.any(|id| scopes::lacks_a_part(&projects[side].manifests[*id]))
        });
        Self {
            target: divisions.head.name.map(String::from),
            pairing: Pairing::new(models.each().map(|model| &model.target)),
            models,
            blind: unparsable.blind,
            is_partial,
        }
    }
}
