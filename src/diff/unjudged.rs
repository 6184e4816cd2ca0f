//! Names each changed file that strew did not judge in full, so that it is never called unchanged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Side, Sides};
use crate::deployed::{Build, Text};
use crate::lint::{Coverage, Gap, LintResult, Project, Subject};
use crate::manifests::{Built, File, FileErrorKind, Manifests, Mentions};
use crate::yaml::ProblemKind;

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub struct NotComputed {
    pub what: String,
    pub why: String,
    /// It is known to concern who reaches which cell.
    #[serde(skip)]
    pub hides_access: bool,
}

/// The files that do not parse.
#[derive(Default)]
pub(super) struct Unparsable<'a> {
    /// What those that the change touches may hold.
    pub blind: Mentions,
    /// On each side, whether one of those may hold a workload.
    pub hides_pods: Sides<bool>,
    entries: BTreeMap<&'a str, NotComputed>,
}

#[derive(Clone, Copy)]
struct Judged<'a> {
    manifests: &'a Manifests,
    coverage: &'a Coverage,
}

/// An entry for each file, by its name.
struct Reasons<'a>(BTreeMap<&'a str, NotComputed>);

impl NotComputed {
    pub(super) fn new(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            why: why.into(),
            hides_access: false,
        }
    }
}

impl<'a> Reasons<'a> {
    /// The first reason for a file is kept.
    fn add(&mut self, file: &'a File, why: impl FnOnce() -> String) -> &mut NotComputed {
        let new = || NotComputed::new(format!("the change to {}", file.name), why());
        self.0.entry(&file.name).or_insert_with(new)
    }
}

impl<'a> Unparsable<'a> {
    pub fn of(manifests: Sides<&'a Manifests>) -> Self {
        let (mut found, mut texts) = (Self::default(), String::new());
        for side in [Side::Head, Side::Base] {
            let (ours, theirs) = (manifests[side], manifests[side.other()]);
            for trouble in &ours.troubles {
                let FileErrorKind::Yaml(problem) = &trouble.kind else {
                    continue;
                };
                if !matches!(problem.kind, ProblemKind::Syntax | ProblemKind::Limit) {
                    continue;
                }
                let file = &ours.files[trouble.file];
                let twin = theirs.files.iter().find(|twin| twin.name == file.name);
                let twin_text = twin.map_or("", |twin| &twin.text);
                if twin_text == file.text {
                    continue;
                }
                texts.extend([&file.text, twin_text]);
                found.hides_pods[side] |= file.text.contains("replicas");
                let why = format!(
                    "it does not parse on the {side} side, at line {}: {}",
                    file.position(problem.span.start).0,
                    problem.message
                );
                let entry = NotComputed::new(format!("the objects in {}", file.name), why);
                found.entries.entry(&file.name).or_insert(entry);
            }
        }
        found.blind = Mentions::of(&texts);
        found
    }
}

pub(super) fn between(
    projects: Sides<&Project>,
    verdicts: Sides<&LintResult>,
    unparsable: &Unparsable,
) -> Vec<NotComputed> {
    let sides = Sides::from_fn(|side| Judged {
        manifests: &projects[side].manifests,
        coverage: &verdicts[side].coverage,
    });
    let mut reasons = Reasons(unparsable.entries.clone());
    for (ours, theirs) in [(sides.head, sides.base), (sides.base, sides.head)] {
        let twins = OtherSide::new(theirs.manifests);
        for built in &ours.manifests.builds {
            if !built.has_output() {
                of_unbuilt(ours.manifests, built, &twins, &mut reasons);
            }
        }
        of_gaps(ours, theirs, &twins, &mut reasons);
    }
    reasons.0.into_values().collect()
}

/// The other side's files and builds, to tell what changed.
struct OtherSide<'a> {
    manifests: &'a Manifests,
    fingerprints: FxHashMap<&'a Path, u64>,
    builds: FxHashMap<(&'a str, &'a str), &'a Built>,
}

impl<'a> OtherSide<'a> {
    fn new(manifests: &'a Manifests) -> Self {
        let files = manifests.files.iter();
        let builds = manifests.builds.iter();
        Self {
            manifests,
            fingerprints: files
                .map(|file| (file.path.as_path(), file.fingerprint))
                .collect(),
            builds: builds
                .map(|built| ((&*built.build.target, &*built.build.name), built))
                .collect(),
        }
    }

    fn has_changed(&self, file: &File) -> bool {
        self.fingerprints.get(file.path.as_path()) != Some(&file.fingerprint)
    }
}

fn of_unbuilt<'a>(
    manifests: &'a Manifests,
    built: &Built,
    twins: &OtherSide,
    reasons: &mut Reasons<'a>,
) {
    let build = &built.build;
    let why = || match build.missing.first() {
        Some(missing) => format!("{}; {}", missing.message, missing.help),
        None => format!("{} was not built", build.name),
    };
    let declared_in = &manifests.files[manifests.locate(&built.declaration).file];
    let Some(twin) = twins.builds.get(&(&build.target, &build.name)) else {
        reasons.add(declared_in, why);
        return;
    };
    let reads = build
        .reads
        .iter()
        .filter_map(|path| manifests.file_at(path));
    let mut changed = Vec::from_iter(reads.map(|at| &manifests.files[at]));
    changed.retain(|file| twins.has_changed(file));
    // A build can also fail for a file that is gone, or for a setting.
    let fails_for_another_cause = twin.has_output() && changed.is_empty();
    if fails_for_another_cause
        || built_inputs(manifests, build) != built_inputs(twins.manifests, &twin.build)
    {
        changed.push(declared_in);
    }
    for file in changed {
        reasons.add(file, why);
    }
}

/// What a build takes from other builds' output, such as a HelmRelease that an overlay has patched.
fn built_inputs<'a>(manifests: &'a Manifests, build: &Build) -> Vec<&'a str> {
    let sites = build
        .layers
        .iter()
        .map(|layer| &layer.site)
        .chain([&build.declared]);
    let built = sites.filter(|site| matches!(site.text, Text::Output(_)));
    built.map(|site| manifests.text_at(site)).collect()
}

fn of_gaps<'a>(ours: Judged<'a>, theirs: Judged, twins: &OtherSide, reasons: &mut Reasons<'a>) {
    let known: BTreeSet<_> = theirs
        .gaps()
        .filter_map(|gap| theirs.built_content(gap))
        .collect();
    for gap in ours.gaps() {
        let file = &ours.manifests.files[gap.place.file];
        let has_changed = match ours.built_content(gap) {
            Some(content) => !known.contains(&content),
            None => twins.has_changed(file),
        };
        if has_changed {
            let entry = reasons.add(file, || format!("{}; {}", gap.message, gap.help));
            entry.hides_access |= gap.subjects == [Subject::Policies];
        }
    }
}

impl<'a> Judged<'a> {
    /// An accepted gap is no less unknown.
    fn gaps(self) -> impl Iterator<Item = &'a Gap> {
        self.coverage.gaps.iter().chain(&self.coverage.accepted)
    }

    /// For a gap in a build's stream, its message and the text that it is about.
    fn built_content(self, gap: &'a Gap) -> Option<(&'a str, &'a str)> {
        let (file, span) = self.manifests.judged_text(&gap.anchor);
        let stream = &self.manifests.files[file];
        stream.build?;
        let span = gap.object.map_or(span, |id| self.manifests[id].root.span);
        Some((&gap.message, span.of(&stream.text)))
    }
}
