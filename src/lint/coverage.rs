//! How much placement the rules judged, and the places that they did not.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Project, gaps, zone_gaps};
use crate::gap::{Reason, Setting};
use crate::kube::placement::{self, Bearing};
use crate::kube::{Location, ObjectId, Part, PodSet};
use crate::manifests::{Anchor, Manifests, Object, ResolvedSpan, Target};
use crate::model::Model;
use crate::systems::{Kind, System};
use crate::trace::Tracer;
use crate::yaml::path;

#[derive(Default)]
pub struct Coverage {
    /// Spread constraints, affinity terms, budgets and objects of strew's kinds, once for each target that has them.
    pub judged: usize,
    pub gaps: Vec<Gap>,
    /// The gaps that a comment or an annotation accepts.
    pub accepted: Vec<Gap>,
}

/// Placement that no rule judged, or a deployment that could not be built.
#[derive(Clone)]
pub struct Gap {
    pub reason: Reason,
    pub message: String,
    /// The command or setting that closes it.
    pub help: String,
    pub anchor: Anchor,
    /// Where `anchor` leads, once the coverage is located.
    pub place: ResolvedSpan,
    /// The wider gap that this one lies in, such as a release's. Accepting that accepts this.
    pub within: Option<Anchor>,
    pub object: Option<ObjectId>,
    pub target: Option<String>,
    /// The predictions that it makes unsure.
    pub subjects: Vec<PredictionTopic>,
    /// What would close it, if strew.yaml can.
    pub settings: Vec<Setting>,
    /// It lies only in targets that nothing deploys.
    pub is_left_over: bool,
}

impl Gap {
    pub(super) fn closed_by(self, settings: impl IntoIterator<Item = Setting>) -> Self {
        let settings = settings.into_iter().collect();
        Self { settings, ..self }
    }

    /// It lies in this object, and makes such predictions unsure.
    pub(super) fn in_object(mut self, id: ObjectId, topic: Option<PredictionTopic>) -> Self {
        (self.object, self.subjects) = (Some(id), Vec::from_iter(topic));
        self
    }

    fn lies_only_in(&self, targets: &BTreeSet<&str>, manifests: &Manifests) -> bool {
        if let Some(target) = &self.target {
            return targets.contains(target.as_str());
        }
        let mut readers = manifests.builds_reading(self.place.file).peekable();
        readers.peek().is_some() && readers.all(|built| targets.contains(&*built.build.target))
    }
}

/// What a prediction is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PredictionTopic {
    Pods,
    Policies,
}

impl PredictionTopic {
    pub fn of(object: &Object) -> Self {
        match object.meant_for() {
            System::Cellcast | System::Strew => Self::Policies,
            _ => Self::Pods,
        }
    }

    /// Says so if the target has two copies of an object that the prediction reads.
    pub fn collision(self, tracer: Tracer, target: &Target) -> Option<String> {
        let manifests = target.manifests;
        let (first, later) = target
            .conflicts
            .iter()
            .find(|(id, _)| self.includes(&manifests[*id]))?;
        let [at, again] = [first, later].map(|id| tracer.cite(&id.at(path!["metadata", "name"])));
        let title = manifests[*first].title();
        Some(format!("{title} is defined twice, at {at} and {again}"))
    }

    /// Whether the prediction reads this object.
    pub fn includes(self, object: &Object) -> bool {
        let kind = object.meant.unwrap_or(object.kind);
        match self {
            Self::Policies => kind.system() == System::Cellcast,
            Self::Pods => {
                kind.workload().is_some()
                    || matches!(kind, Kind::Operated | Kind::NodePool)
                    || matches!(kind.system(), System::Bindy | System::Eck)
            }
        }
    }
}

pub(super) fn of_model(model: &Model) -> Coverage {
    let manifests = model.manifests();
    let mut coverage = Coverage::default();
    for set in &model.pods {
        for at in rules_of(set) {
            coverage.count(gaps::of_rule(model, set, at));
        }
    }
    coverage.gaps.extend(of_unknowns(model, &coverage.gaps));
    let accounted = model.accounted();
    for (id, object) in model.target.with_patches() {
        if object.kind.is_ours() || object.kind == Kind::PodDisruptionBudget {
            coverage.count(gaps::of_object(manifests, id));
        } else {
            let snippets = object.snippets.iter();
            let snippets =
                snippets.filter(|snippet| !accounted.holds(&id.at(snippet.path.clone())));
            coverage
                .gaps
                .extend(snippets.filter_map(|snippet| gaps::of_snippet(manifests, id, snippet)));
        }
    }
    coverage.gaps.extend(zone_gaps::of_zones(&model.zones));
    for gap in &mut coverage.gaps {
        gap.target = model.target.name.map(String::from);
    }
    coverage
}

/// One for each unknown value that the gaps of the rules do not already stand for.
fn of_unknowns(model: &Model, of_rules: &[Gap]) -> Vec<Gap> {
    let with_gap = FxHashSet::from_iter(of_rules.iter().filter_map(|gap| gap.object));
    let mut found = Vec::new();
    for (id, object) in model.target.objects() {
        for unknown in model.unknowns.of(id) {
            let bearing = placement::bearing(unknown.at.path.keys());
            let mut keys = unknown.at.path.keys();
            let is_in_node_rule = keys.any(|key| key == Part::NodeAffinity.key());
            let is_for_rules = matches!(bearing, Some(Bearing::Count | Bearing::Spread))
                || unknown.at.path == path!["metadata", "name"];
            if !with_gap.contains(&id) || !is_for_rules || is_in_node_rule {
                found.push(gaps::of_unknown(object, unknown));
            }
        }
    }
    found
}

fn rules_of(set: &PodSet) -> impl Iterator<Item = &Location> {
    let constraints = set.constraints.iter().map(|constraint| &constraint.at);
    constraints.chain(set.terms.iter().map(|term| &term.at))
}

impl Coverage {
    fn count(&mut self, gap: Option<Gap>) {
        match gap {
            Some(gap) => self.gaps.push(gap),
            None => self.judged += 1,
        }
    }

    /// Gives each gap its line, and keeps one of those that several targets share.
    pub(super) fn located(self, project: &Project) -> Self {
        let manifests = &project.manifests;
        let left_over = project.left_over_targets();
        let mut gaps = Vec::<Gap>::new();
        let mut seen = FxHashMap::default();
        for mut gap in self.gaps {
            gap.place = project.tracer().locate(&gap.anchor);
            gap.is_left_over = gap.lies_only_in(&left_over, manifests);
            // Nothing deploys it, so it hides no Pod.
            if gap.reason == Reason::Unused {
                gap.subjects
                    .retain(|subject| *subject != PredictionTopic::Pods);
            }
            let key = (gap.place.file, gap.place.span, gap.message.clone());
            let first = *seen.entry(key).or_insert(gaps.len());
            match gaps.get_mut(first) {
                Some(first) => {
                    first.is_left_over &= gap.is_left_over;
                    first
                        .target
                        .take_if(|target| Some(&*target) != gap.target.as_ref());
                }
                None => gaps.push(gap),
            }
        }
        gaps.sort_by_key(|gap| (gap.place.file, gap.place.span.start));
        Self { gaps, ..self }
    }

    pub(super) fn accept(&mut self, mut is_accepted: impl FnMut(&Gap) -> bool) {
        let accepted = self.gaps.extract_if(.., |gap| is_accepted(gap));
        self.accepted.extend(accepted);
    }
}
