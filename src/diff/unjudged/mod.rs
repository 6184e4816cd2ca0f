//! Names each change that strew did not judge in full, so that it is never called unchanged, and no gate passes on it.

mod builds;
mod lost;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

pub use lost::{is_old_gap, newly_unjudged};

use super::fields::{self, NamedFields};
use super::gate::Gates;
use super::{EffectGate, Side, Sides};
use crate::gap::Reason;
use crate::kube::Identity;
use crate::lint::{Coverage, Gap, PredictionTopic, Project};
use crate::manifests::{File, FileErrorKind, Manifests, Mentions, Object};
use crate::trace::Tracer;
use crate::yaml::ProblemKind;

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub struct NotComputed {
    pub what: String,
    pub why: String,
    #[serde(skip)]
    pub(super) gates: Gates,
}

/// The files that do not parse.
#[derive(Default)]
pub(super) struct Unparsable {
    /// What those that the change touches may hold.
    pub blind: Mentions,
    /// On each side, whether there is one of those.
    pub is_on: Sides<bool>,
    reasons: Reasons,
}

/// One side of a change, with what was not judged there.
#[derive(Clone, Copy)]
pub struct JudgedSide<'a> {
    pub project: &'a Project,
    pub coverage: &'a Coverage,
}

/// An entry for each file or build, by its name.
#[derive(Clone, Default)]
struct Reasons(BTreeMap<String, NotComputed>);

impl NotComputed {
    pub(super) fn new(
        gates: &[EffectGate],
        what: impl Into<String>,
        why: impl Into<String>,
    ) -> Self {
        Self {
            what: what.into(),
            why: why.into(),
            gates: gates.iter().copied().collect(),
        }
    }
}

impl Reasons {
    /// The first reason for a name is kept, with the gates of all.
    fn add<'g>(&mut self, name: &str, why: &str, gates: impl IntoIterator<Item = &'g EffectGate>) {
        let entry = (self.0.entry(name.into()))
            .or_insert_with(|| NotComputed::new(&[], format!("the change to {name}"), why));
        entry.gates.extend(gates);
    }
}

impl Unparsable {
    pub fn of(manifests: Sides<&Manifests>) -> Self {
        let (mut found, mut all_texts) = (Self::default(), String::new());
        for side in [Side::Head, Side::Base] {
            let (ours, theirs) = (manifests[side], manifests[side.other()]);
            for file_error in &ours.file_errors {
                let FileErrorKind::Yaml(problem) = &file_error.kind else {
                    continue;
                };
                if !matches!(problem.kind, ProblemKind::Syntax | ProblemKind::Limit) {
                    continue;
                }
                let file = &ours.files[file_error.file];
                let twin = theirs.files.iter().find(|twin| twin.name == file.name);
                if twin.is_some_and(|twin| {
                    twin.fingerprint == file.fingerprint && twin.text == file.text
                }) {
                    continue;
                }
                let texts = [file.text.as_str(), twin.map_or("", |twin| &twin.text)].concat();
                all_texts += &texts;
                found.is_on[side] = true;
                let why = format!(
                    "it does not parse on the {side} side, at line {}: {}",
                    file.position(problem.span.start).0,
                    problem.message
                );
                let entry = NotComputed {
                    gates: for_fault_on(side, EffectGate::of_text(&texts)),
                    ..NotComputed::new(&[], format!("the objects in {}", file.name), why)
                };
                found.reasons.0.entry(file.name.clone()).or_insert(entry);
            }
        }
        found.blind = Mentions::of(&all_texts);
        found
    }
}

/// Nothing is deployed from what is broken, so mending it is like adding it: that weakens nothing, but may open a cell.
fn for_fault_on(side: Side, mut gates: Gates) -> Gates {
    if side == Side::Base {
        gates.retain(|gate| *gate == EffectGate::Access);
    }
    gates
}

pub(super) fn between(sides: Sides<JudgedSide>, unparsable: &Unparsable) -> Vec<NotComputed> {
    let mut reasons = unparsable.reasons.clone();
    let manifests = sides.map(JudgedSide::manifests);
    let files = ChangedFiles::new(sides);
    let mut named = sources::compare(sides.map(|side| side.project), &mut reasons);
    named.extend(builds::compare(&files, &named, &mut reasons));
    for side in [Side::Head, Side::Base] {
        compare_gaps(sides, side, &files, &mut reasons);
    }
    for gap in newly_unjudged(sides, sides.head.gaps()) {
        let mut builds = gap.builds(manifests.head);
        if !builds.any(|built| named.contains(&built.build.name) && !built.has_output()) {
            let file = &manifests.head.files[gap.place.file];
            reasons.add(&file.name, &explain(gap), EffectGate::EFFECTS);
        }
    }
    reasons.0.into_values().collect()
}

fn explain(gap: &Gap) -> String {
    format!("{}; {}", gap.message, gap.help)
}

/// Tells which files the change touches.
struct ChangedFiles<'a> {
    manifests: Sides<&'a Manifests>,
    tracers: Sides<Tracer<'a>>,
    by_path: Sides<FxHashMap<&'a Path, &'a File>>,
}

impl<'a> ChangedFiles<'a> {
    fn new(sides: Sides<JudgedSide<'a>>) -> Self {
        let manifests = sides.map(JudgedSide::manifests);
        let by_path = manifests.map(|manifests| {
            let written = manifests.files.iter().filter(|file| file.build.is_none());
            written.map(|file| (file.path.as_path(), file)).collect()
        });
        Self {
            manifests,
            tracers: sides.map(|side| side.project.tracer()),
            by_path,
        }
    }

    fn twin(&self, side: Side, file: &File) -> Option<&'a File> {
        self.by_path[side.other()].get(file.path.as_path()).copied()
    }

    fn holds(&self, side: Side, file: &File) -> bool {
        (self.twin(side, file)).is_none_or(|twin| twin.fingerprint != file.fingerprint)
    }
}

/// For the gaps that are not a build's.
fn compare_gaps(sides: Sides<JudgedSide>, side: Side, files: &ChangedFiles, reasons: &mut Reasons) {
    let (ours, theirs) = (sides[side], sides[side.other()]);
    let mut known = FxHashMap::<_, Vec<_>>::default();
    for object in theirs.gaps().filter_map(|gap| theirs.object_of(gap)) {
        known.entry(object.identity()).or_default().push(object);
    }
    let objects = theirs.manifests().objects.iter();
    let present: FxHashSet<Identity> = objects.map(Object::identity).collect();
    let mut seen = BTreeSet::new();
    for gap in ours.gaps().filter(|gap| gap.within.is_none()) {
        let file = &ours.manifests().files[gap.place.file];
        let (judged_file, _) = ours.manifests().judged_text(&gap.anchor);
        let is_built = ours.manifests().files[judged_file].build.is_some();
        if !(is_built || files.holds(side, file)) || !seen.insert((gap.place.file, gap.object)) {
            continue;
        }
        let mut gates = match ours.object_of(gap) {
            Some(object) if is_among(object, known.get(&object.identity())) => continue,
            Some(object) if object.is_fragment() || present.contains(&object.identity()) => {
                EffectGate::of_object(object).iter().copied().collect()
            }
            None if files.twin(side, file).is_some() => EffectGate::of_text(&file.text),
            _ => Gates::new(),
        };
        if gap.subjects.contains(&PredictionTopic::Policies) {
            gates.insert(EffectGate::Access);
        }
        match gap.reason {
            Reason::Unused => gates.clear(),
            Reason::Syntax => gates = for_fault_on(side, gates),
            _ => {}
        }
        reasons.add(&file.name, &explain(gap), &gates);
    }
}

/// Whether one of the others says the same of placement.
fn is_among(object: &Object, others: Option<&Vec<&Object>>) -> bool {
    let mut others = others.into_iter().flatten();
    if object.is_fragment() || object.kind.is_ours() {
        return others.any(|other| other.root.data() == object.root.data());
    }
    let own = fields::of(object);
    others.any(|other| NamedFields::differences(Sides::new(&fields::of(other), &own)).is_empty())
}

impl<'a> JudgedSide<'a> {
    fn manifests(self) -> &'a Manifests {
        &self.project.manifests
    }

    /// An accepted gap is no less unknown.
    fn gaps(self) -> impl Iterator<Item = &'a Gap> {
        self.coverage.gaps.iter().chain(&self.coverage.accepted)
    }

    fn object_of(self, gap: &Gap) -> Option<&'a Object> {
        gap.object.map(|id| &self.manifests()[id])
    }
}
