//! What an edit of some files can bear on. Judging that again tells as much as judging all.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use rustc_hash::FxHashSet;

use super::Project;
use crate::deployed::{Build, Text};
use crate::paths::is_kustomization;

/// Absolute paths.
pub type FileSet<'a> = FxHashSet<&'a OsStr>;

pub struct FileReach<'a> {
    /// The targets of the builds that are judged together with an edited file.
    pub targets: BTreeSet<String>,
    /// The files that it takes to judge them. `None` if Flux or Argo CD is in one: an object anywhere can tell those
    /// what to build.
    pub files: Option<FileSet<'a>>,
}

impl Project {
    /// With `namespaces`, the edits stay within those, and what is written for another is left out.
    pub fn reach(&self, edited: &FileSet, namespaces: Option<&FxHashSet<&str>>) -> FileReach<'_> {
        let manifests = &self.manifests;
        // Pods of all namespaces compete for known nodes.
        let namespaces = namespaces.filter(|_| !self.knows_nodes());
        let is_edited: Vec<_> = (manifests.files.iter())
            .map(|file| edited.contains(file.path.as_os_str()))
            .collect();
        let is_fed = self.builds_fed_by(edited);

        let (mut targets, mut files, mut all_stand_alone) =
            (BTreeSet::new(), FileSet::default(), true);
        for target_spec in self.target_specs() {
            let holds_edited = target_spec
                .loose
                .iter()
                .any(|id| is_edited[manifests[*id].file]);
            if !holds_edited && !target_spec.builds.iter().any(|id| is_fed[id.0]) {
                continue;
            }
            for build in target_spec.builds.iter().map(|id| &manifests[*id].build) {
                targets.insert(build.target.clone());
                files.extend(build.reads.iter().map(|path| path.as_os_str()));
                all_stand_alone &= stands_alone(build);
            }
            for object in target_spec.loose.iter().map(|id| &manifests[*id]) {
                let limit = namespaces.zip(object.namespace.as_deref());
                if limit.is_none_or(|(namespaces, own)| namespaces.contains(own)) {
                    files.insert(manifests.files[object.file].path.as_os_str());
                }
            }
        }
        FileReach {
            targets,
            files: all_stand_alone.then_some(files),
        }
    }

    /// For each build, whether it takes in an edited file, or the output of a build that does.
    fn builds_fed_by(&self, edited: &FileSet) -> Vec<bool> {
        let mut is_fed = Vec::new();
        for built in &self.manifests.builds {
            let build = &built.build;
            let reads_one = build
                .reads
                .iter()
                .any(|path| edited.contains(path.as_os_str()));
            let layers = build.layers.iter().map(|layer| &layer.site);
            let is_told_by_one = layers
                .chain([&build.declared])
                .any(|site| match &site.text {
                    Text::File(path) => edited.contains(path.as_os_str()),
                    Text::Output(earlier) => is_fed[earlier.0],
                });
            is_fed.push(reads_one || is_told_by_one);
        }
        is_fed
    }
}

/// Whether its own files are all that it takes to find and make it.
fn stands_alone(build: &Build) -> bool {
    match &build.declared.text {
        Text::File(path) => is_kustomization(path) || path.ends_with("Chart.yaml"),
        Text::Output(_) => false,
    }
}
