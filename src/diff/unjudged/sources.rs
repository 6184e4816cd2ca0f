//! Sources that now name other content, which strew has not seen.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::builds::BuildNames;
use super::{NotComputed, Reasons};
use crate::diff::{EffectGate, Side, Sides};
use crate::kube::{Identity, ObjectId};
use crate::lint::Project;
use crate::manifests::{Anchor, BuildStatus, Manifests, Object};
use crate::yaml::{Path, path};

const FLUX_SOURCES: &str = "source.toolkit.fluxcd.io";

/// The fields of a Flux source that say how it is fetched, and not what.
const TRANSPORT: [&str; 11] = [
    "interval",
    "timeout",
    "suspend",
    "provider",
    "insecure",
    "verify",
    "passCredentials",
    "serviceAccountName",
    "secretRef",
    "certSecretRef",
    "proxySecretRef",
];

impl NotComputed {
    pub fn behind_stand_in(before: &str, after: &str) -> Self {
        let why = "the same stand-in was judged for both; update it too, or take it out of `build.sources` and run `strew fetch`";
        Self::new(
            EffectGate::EFFECTS,
            format!("the change from {before} to {after}"),
            why,
        )
    }
}

/// Returns the builds that were not made from a changed source.
pub(super) fn compare(projects: Sides<&Project>, reasons: &mut Reasons) -> BuildNames {
    let manifests = projects.map(|project| &project.manifests);
    let sources = manifests.map(flux_sources);
    let mut explained = BuildNames::new();
    for (key, (id, content)) in &sources.head {
        let earlier = sources.base.get(key);
        if earlier.is_none_or(|(_, earlier)| earlier == content) {
            continue;
        }
        let source = &manifests.head[*id];
        let spec = Anchor::Value(id.at(path!["spec"]));
        let written = projects.head.tracer().locate(&spec);
        let file = &manifests.head.files[written.file].name;
        for side in [Side::Head, Side::Base] {
            for (build, why) in unbuilt_users(manifests[side], source) {
                reasons.add(file, &why, EffectGate::EFFECTS);
                explained.insert(build);
            }
        }
        let mut stand_ins = projects.head.config.build.sources.iter();
        if stand_ins.any(|(name, _)| *name == source.title()) {
            let why = format!(
                "{} names other content, but its stand-in was judged",
                source.title()
            );
            reasons.add(file, &why, EffectGate::EFFECTS);
        }
    }
    explained
}

/// By target and identity, each with what it names.
fn flux_sources(manifests: &Manifests) -> BTreeMap<(&str, Identity<'_>), (ObjectId, Json)> {
    let built = manifests.builds.iter().flat_map(|built| {
        let target = built.build.target.as_str();
        built.objects.iter().map(move |id| (target, *id))
    });
    let loose = manifests.loose.iter();
    let mut sources = BTreeMap::new();
    for (target, id) in built.chain(loose.map(|id| (manifests.file_of(*id).name.as_str(), *id))) {
        let object = &manifests[id];
        if object.group() == FLUX_SOURCES && !object.is_fragment() {
            let mut spec = object.root["spec"].clone();
            spec.retain(|field| !TRANSPORT.contains(&field));
            sources.insert((target, object.identity()), (id, spec.data()));
        }
    }
    sources
}

/// The name of each build that takes its files from the source and was not made, with the reason.
fn unbuilt_users(manifests: &Manifests, source: &Object) -> Vec<(String, String)> {
    let mut users = Vec::new();
    for id in manifests.ids() {
        if refers_to(&manifests[id], source)
            && let BuildStatus::Unbuilt(unbuilt) = manifests.status_as_input(id)
            && let build = &manifests[unbuilt].build
            && let Some(gap) = build.missing.first()
        {
            users.push((build.name.clone(), format!("{}; {}", gap.message, gap.help)));
        }
    }
    users
}

fn refers_to(object: &Object, source: &Object) -> bool {
    let mut is_found = false;
    if object.group().ends_with(".toolkit.fluxcd.io") {
        object.root["spec"].walk(&mut Path::default(), &mut |_, node| {
            is_found |=
                node["kind"].text() == source.kind_name && node["name"].text() == source.name;
            !is_found
        });
    }
    is_found
}
