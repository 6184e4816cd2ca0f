//! Which files the builds read, and how much of each must be kept.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use crate::deployed::{Build, LayerRole, Output, SourceSpan, Text};
use crate::yaml::Span;

/// The files that the builds read, each with the most that any of them needs.
pub fn files_read_by(builds: &[Build]) -> FxHashMap<PathBuf, Retention> {
    let mut needs = Vec::new();
    let mut parents = BTreeSet::new();
    for build in builds {
        if !build.missing.is_empty() {
            needs.extend(
                build
                    .reads
                    .iter()
                    .map(|path| (path, Retention::Fingerprint)),
            );
        }
        if let Output::Files(paths) = &build.output {
            needs.extend(paths.iter().map(|path| (path, Retention::Objects)));
        }
        let layers = build
            .layers
            .iter()
            .map(|layer| (&layer.site, Retention::of(layer.role, &layer.site)));
        let places = build
            .missing
            .iter()
            .map(|missing| &missing.site)
            .chain([&build.declared]);
        for (site, needed) in layers.chain(places.map(|site| (site, Retention::Text))) {
            match &site.text {
                Text::File(path) => needs.push((path, needed)),
                Text::Output(parent) => drop(parents.insert(*parent)),
            }
        }
    }
    // A trace goes on from a stream into the files behind it, though they may hold no placement.
    for layer in parents.iter().flat_map(|parent| &builds[parent.0].layers) {
        if let Text::File(path) = &layer.site.text {
            needs.push((path, Retention::Text));
        }
    }
    let mut files = FxHashMap::default();
    for (path, need) in needs {
        let known = files.entry(path.clone()).or_insert(need);
        *known = need.max(*known);
    }
    files
}

/// How much of a file the builds need to be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retention {
    /// Enough to tell whether it changed.
    Fingerprint,
    Objects,
    Text,
    /// Its text, which is a template and is not parsed.
    Template,
    /// Its text, which is a patch.
    Patch,
}

impl Retention {
    fn of(role: LayerRole, site: &SourceSpan) -> Self {
        let is_whole_file = site.span == Span::default();
        match role {
            LayerRole::Resources => Self::Objects,
            LayerRole::Template => Self::Template,
            LayerRole::Patch if is_whole_file => Self::Patch,
            _ => Self::Text,
        }
    }
}
