//! Changes to what goes into a build that was not made, or was made without a part.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::{ChangedFiles, Reasons, for_fault_on};
use crate::deployed::{Build, LayerRole, SourceSpan, Text};
use crate::diff::gate::Gates;
use crate::diff::{EffectGate, Side, Sides};
use crate::gap::Reason;
use crate::kube::placement;
use crate::manifests::{Built, File, Manifests};
use crate::paths::{has_extension, is_kustomization};
use crate::yaml::{Documents, Span};

/// The names of builds.
pub(super) type BuildNames = BTreeSet<String>;

/// Finds the same build on the other side.
pub(super) struct Twins<'a> {
    by_target: Sides<FxHashMap<(&'a str, &'a str), &'a Built>>,
    /// Those that only this side has, by name.
    lone: Sides<FxHashMap<&'a str, &'a Built>>,
}

impl<'a> Twins<'a> {
    pub fn new(manifests: Sides<&'a Manifests>) -> Self {
        let by_target = manifests.map(|manifests| {
            FxHashMap::from_iter(manifests.builds.iter().map(|built| (built.key(), built)))
        });
        let lone = Sides::from_fn(|side| {
            let all = manifests[side].builds.iter();
            let lone = all.filter(|built| !by_target[side.other()].contains_key(&built.key()));
            lone.map(|built| (built.build.name.as_str(), built))
                .collect()
        });
        Self { by_target, lone }
    }

    /// It may have moved to another target.
    pub fn of(&self, side: Side, built: &'a Built) -> Option<&'a Built> {
        let in_target = self.by_target[side.other()].get(&built.key());
        let anywhere = self.lone[side.other()].get(built.build.name.as_str());
        let anywhere = anywhere.filter(|twin| twin.build.is_left_over == built.build.is_left_over);
        in_target.or(anywhere).copied()
    }
}

/// Returns the builds that it gave an entry for. Of those that are `explained`, a changed source has one already.
pub(super) fn compare(
    files: &ChangedFiles,
    explained: &BuildNames,
    reasons: &mut Reasons,
) -> BuildNames {
    let twins = Twins::new(files.manifests);
    let mut named = BuildNames::new();
    for side in [Side::Head, Side::Base] {
        let manifests = files.manifests[side];
        for built in manifests
            .builds
            .iter()
            .filter(|built| built.lacks_objects())
        {
            let build = &built.build;
            let unbuilt = UnseenBuild { files, side, built };
            let Some(twin) = twins.of(side, built) else {
                if !build.is_left_over {
                    unbuilt.add_lone(reasons);
                }
                continue;
            };
            let mut changed = unbuilt.changed_inputs(twin);
            let is_told = explained.contains(&build.name) || named.contains(&build.name);
            if changed.is_empty() && !is_told && unbuilt.lacks_something_else(twin) {
                changed.push(unbuilt.declaring_file());
            }
            for file in &changed {
                reasons.add(&file.name, &unbuilt.why(), &unbuilt.gates(twin));
                named.insert(build.name.clone());
            }
            if changed.is_empty() && built.has_output() && unbuilt.has_a_part_more(twin) {
                unbuilt.add_lone(reasons);
            }
        }
    }
    named
}

pub(super) fn has_failed(built: &Built) -> bool {
    built.lacking(Reason::BuildFailed).next().is_some()
}

/// A build that lacks content on this side.
struct UnseenBuild<'a> {
    files: &'a ChangedFiles<'a>,
    side: Side,
    built: &'a Built,
}

impl<'a> UnseenBuild<'a> {
    fn manifests(&self) -> &'a Manifests {
        self.files.manifests[self.side]
    }

    fn declaring_file(&self) -> &'a File {
        let place = self.files.tracers[self.side].locate(&self.built.declaration);
        &self.manifests().files[place.file]
    }

    fn why(&self) -> String {
        let build = &self.built.build;
        let Some(missing) = self
            .built
            .lacking(Reason::NotFetched)
            .next()
            .or(build.missing.first())
        else {
            return format!("{} was not built", build.name);
        };
        match self.side {
            Side::Head => format!("{}; {}", missing.message, missing.help),
            Side::Base if missing.reason == Reason::NotFetched => format!(
                "before the change, {}; run `strew fetch --rev` with the base",
                missing.message
            ),
            Side::Base => format!("before the change, {}; {}", missing.message, missing.help),
        }
    }

    /// A deployment that comes or goes weakens nothing, but its policies may open a cell.
    fn add_lone(&self, reasons: &mut Reasons) {
        let mut gates = self.gates_of_layers();
        gates.retain(|gate| *gate == EffectGate::Access);
        reasons.add(&self.declaring_file().name, &self.why(), &gates);
    }

    fn gates_of_layers(&self) -> Gates {
        let mut gates = EffectGate::of_text("");
        for layer in &self.built.build.layers {
            gates.extend(EffectGate::of_text(self.manifests().text_at(&layer.site)));
        }
        gates
    }

    /// The effects that a change to its inputs could have.
    fn gates(&self, twin: &Built) -> Gates {
        let build = &self.built.build;
        if twin.has_output() && has_failed(self.built) && self.side == Side::Base {
            return for_fault_on(Side::Base, self.gates_of_layers());
        }
        let has_every_input = build.missing.iter().all(|missing| {
            matches!(
                missing.reason,
                Reason::NotBuilt | Reason::ProgramMissing | Reason::BuildFailed
            )
        });
        let has_archive = build.reads.iter().any(|path| has_extension(path, &["tgz"]));
        if has_every_input && !has_archive && !twin.has_output() {
            return self.gates_of_layers();
        }
        EffectGate::EFFECTS.iter().copied().collect()
    }

    /// Whether it fails for a file that is gone, for a setting, or for another version of something remote.
    fn lacks_something_else(&self, twin: &Built) -> bool {
        if self.built.has_output() != twin.has_output() {
            return true;
        }
        let [ours, theirs] = [self.built, twin].map(|built| {
            BTreeSet::from_iter(
                built
                    .lacking(Reason::NotFetched)
                    .map(|missing| &missing.message),
            )
        });
        !ours.is_subset(&theirs) && !theirs.is_subset(&ours)
    }

    /// Whether a remote base or chart comes or goes, which is a deployment of its own.
    fn has_a_part_more(&self, twin: &Built) -> bool {
        self.built.lacking(Reason::NotFetched).count() > twin.lacking(Reason::NotFetched).count()
    }

    /// The changed files that may bear on what was not seen.
    fn changed_inputs(&self, twin: &Built) -> Vec<&'a File> {
        let (manifests, build) = (self.manifests(), &self.built.build);
        let read = build
            .reads
            .iter()
            .filter_map(|path| manifests.file_at(path));
        // A release and its inline values are read for the build that declares it.
        let declaring = sites(build).filter(|site| matches!(site.text, Text::File(_)));
        let inputs =
            BTreeSet::from_iter(read.chain(declaring.filter_map(|site| manifests.file_with(site))));
        let mut changed = Vec::from_iter(inputs.into_iter().map(|at| &manifests.files[at]));
        changed.retain(|file| self.files.holds(self.side, file) && self.bears_on_it(file, twin));
        if changed.is_empty()
            && self.sites_differ(twin, |site| matches!(site.text, Text::Output(_)))
        {
            changed.push(self.writer_of_built_inputs());
        }
        changed
    }

    /// Such as a HelmRelease that an overlay has patched: its own file if that changed, or else one of the overlay's.
    fn writer_of_built_inputs(&self) -> &'a File {
        let manifests = self.manifests();
        let parents = self.built.parent.iter().map(|parent| &manifests[*parent]);
        let read = parents.flat_map(|parent| &parent.build.reads);
        let read = read.filter_map(|path| Some(&manifests.files[manifests.file_at(path)?]));
        let mut candidates = [self.declaring_file()].into_iter().chain(read);
        let changed = candidates.find(|file| self.files.holds(self.side, file));
        changed.unwrap_or(self.declaring_file())
    }

    /// For a file that changed. Comments, and other documents than its own, do not count.
    fn bears_on_it(&self, file: &File, twin: &Built) -> bool {
        let mut layers = Vec::from_iter(&self.built.build.layers);
        layers.retain(|layer| is_in(&layer.site, file));
        let is_partial = self.built.has_output() && twin.has_output();
        let is_seen = layers.iter().all(|layer| match layer.role {
            LayerRole::Resources | LayerRole::Template => true,
            // A generated ConfigMap may hold values for a release in the part that is left out.
            LayerRole::Data => !self.names_placement(file),
            _ => false,
        });
        if is_partial && is_seen {
            return false;
        }
        let own_sites = Vec::from_iter(sites(&self.built.build).filter(|site| is_in(site, file)));
        if !own_sites.is_empty() && own_sites.iter().all(|site| site.span != Span::default()) {
            return self.sites_differ(twin, |site| is_in(site, file));
        }
        let Some(earlier) = self.files.twin(self.side, file) else {
            return true;
        };
        let [ours, theirs] = [file, earlier].map(|file| {
            let mut documents = meaning(&file.text)?;
            if is_partial && is_kustomization(&file.path) {
                documents.iter_mut().for_each(drop_what_only_adds);
            }
            Some(documents)
        });
        layers.iter().any(|layer| is_text(layer.role)) || ours.is_none() || ours != theirs
    }

    fn names_placement(&self, file: &File) -> bool {
        let mut versions = self.files.twin(self.side, file).into_iter().chain([file]);
        versions.any(|version| placement::is_named_in(&version.text))
    }

    fn sites_differ(&self, twin: &Built, is_wanted: impl Fn(&SourceSpan) -> bool) -> bool {
        let sides = [(self.side, self.built), (self.side.other(), twin)];
        let [ours, theirs] = sides.map(|(side, built)| {
            let wanted = sites(&built.build).filter(|site| is_wanted(site));
            let texts = wanted.map(|site| self.files.manifests[side].text_at(site));
            Vec::from_iter(texts.map(|text| meaning(text).ok_or(text)))
        });
        ours != theirs
    }
}

fn sites(build: &Build) -> impl Iterator<Item = &SourceSpan> {
    let layers = build.layers.iter().map(|layer| &layer.site);
    layers.chain([&build.declared])
}

fn is_in(site: &SourceSpan, file: &File) -> bool {
    matches!(&site.text, Text::File(path) if *path == file.path)
}

/// Whether even its comments and layout can reach the output.
fn is_text(role: LayerRole) -> bool {
    matches!(role, LayerRole::Template | LayerRole::Data)
}

/// `None` if the text was not kept, or is no YAML.
fn meaning(text: &str) -> Option<Vec<Json>> {
    if text.is_empty() {
        return None;
    }
    let roots = Documents::new(text).map(|document| Some(document.root.ok()?.data()));
    roots.collect()
}

/// These fields of a kustomization cannot move the Pods of a base that is left out.
fn drop_what_only_adds(kustomization: &mut Json) {
    if let Json::Object(fields) = kustomization {
        fields.retain(|name, _| !matches!(name.as_str(), "resources" | "bases" | "images"));
    }
}
