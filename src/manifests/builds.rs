//! Adds what the builds yield to the written objects, and sets aside the written ones that it stands for.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Anchor, BuildStatus, File, FileErrorKind, Manifests, Object, ParsedFile, Reading};
use crate::deployed::{Build, BuildId, LayerRole, Output, SourceSpan, Text};
use crate::kube::ObjectId;
use crate::parallel;
use crate::yaml::Span;

/// A build, as part of the manifests.
pub struct Built {
    /// The text of its `Output::Stream` has moved to the file `stream`.
    pub build: Build,
    pub stream: Option<usize>,
    pub objects: Vec<ObjectId>,
    /// The positions of all that was read from the stream.
    streamed: std::ops::Range<usize>,
    /// The build among whose objects it is declared.
    pub parent: Option<BuildId>,
    /// Where it is asked for.
    pub declaration: Anchor,
}

impl Built {
    pub fn has_output(&self) -> bool {
        !matches!(self.build.output, Output::Unbuilt)
    }

    pub(super) fn has_chart(&self) -> bool {
        self.build
            .layers
            .iter()
            .any(|layer| matches!(layer.role, LayerRole::Template | LayerRole::Defaults))
    }

    pub fn is_complete(&self) -> bool {
        self.has_output() && self.build.missing.is_empty()
    }
}

impl Manifests {
    pub(super) fn add_builds(&mut self, mut builds: Vec<Build>, reading: &Reading) {
        self.written = self.objects.len();
        if !builds.is_empty() {
            self.by_path = self
                .files
                .iter()
                .map(|file| file.path.clone())
                .zip(0..)
                .collect();
        }
        let streams = read_streams(&mut builds, reading);
        let by_file = self.objects_by_file();
        for (build, stream) in builds.into_iter().zip(streams) {
            self.add_build(build, stream, &by_file);
        }
        for index in 0..self.builds.len() {
            self.note_uses(BuildId(index));
        }
        self.has_incomplete_build = !self.builds.iter().all(Built::is_complete);
        self.mark_written_objects();
        self.forget_what_builds_settle();
        self.drop_fragments_that_are_built();
    }

    pub fn are_builds_complete(&self) -> bool {
        !self.has_incomplete_build
    }

    /// Whether nothing that was not built can rename these objects, or hold one that they refer to.
    pub fn has_settled(&self, objects: [ObjectId; 2]) -> bool {
        self.are_builds_complete() && objects.iter().all(|id| !self[*id].unbuilt)
    }

    fn objects_by_file(&self) -> FxHashMap<usize, Vec<ObjectId>> {
        let mut by_file = FxHashMap::<_, Vec<_>>::default();
        if !self.by_path.is_empty() {
            for id in self.ids().filter(|id| !self[*id].is_fragment()) {
                by_file.entry(self[id].file).or_default().push(id);
            }
        }
        by_file
    }

    fn add_build(
        &mut self,
        build: Build,
        stream: Option<ParsedFile>,
        by_file: &FxHashMap<usize, Vec<ObjectId>>,
    ) {
        let id = BuildId(self.builds.len());
        let mut objects = Vec::new();
        let first = self.objects.len();
        let stream = stream.and_then(|parsed_file| self.add_parsed(parsed_file));
        let streamed = first..self.objects.len();
        if let Some(file) = stream {
            self.files[file].build = Some(id);
            objects.extend(streamed.clone().map(ObjectId));
        }
        if let Output::Files(paths) = &build.output {
            for path in paths {
                let written = self.file_at(path).and_then(|file| by_file.get(&file));
                for object in written.into_iter().flatten() {
                    objects.push(self.in_namespace(*object, build.namespace.as_deref()));
                }
            }
        }
        let declaration = self
            .anchor_of(&build.declared)
            .unwrap_or_else(|| self.stand_in_for(&build));
        self.builds.push(Built {
            build,
            stream,
            objects,
            streamed,
            parent: None,
            declaration,
        });
    }

    /// An empty file with the build's name, for one that is declared in no file of the revision.
    fn stand_in_for(&mut self, build: &Build) -> Anchor {
        self.files.push(File {
            name: build.name.clone(),
            ..File::default()
        });
        Anchor::Text(self.files.len() - 1, Span::default())
    }

    /// The object itself, or a copy of it if it names no namespace and is applied to one.
    fn in_namespace(&mut self, id: ObjectId, namespace: Option<&str>) -> ObjectId {
        let object = &self[id];
        let keeps_its_own = object.namespace.is_some() || object.kind.definition().cluster_scoped;
        if keeps_its_own || namespace.is_none() {
            return id;
        }
        let copy = Object {
            namespace: namespace.map(Into::into),
            ..object.clone()
        };
        self.objects.push(copy);
        ObjectId(self.objects.len() - 1)
    }

    fn mark_written_objects(&mut self) {
        for index in 0..self.written {
            let object = &self.objects[index];
            let file = &self.files[object.file];
            let status = self.status_of_object(ObjectId(index));
            let may_be_changed = match status {
                BuildStatus::Built => false,
                BuildStatus::Loose => file.may_be_changed,
                BuildStatus::Unbuilt(build) => {
                    file.may_be_changed || !file.is_listed || self.has_outer_edits(build)
                }
            };
            let is_loose = match status {
                BuildStatus::Built => false,
                BuildStatus::Loose => file.is_asked_for,
                BuildStatus::Unbuilt(_) => true,
            };
            self.objects[index].unbuilt = may_be_changed;
            if is_loose {
                self.loose.push(ObjectId(index));
            }
        }
    }

    /// Whether something other than a kustomization changes the build's objects, as Flux and Argo CD can.
    fn has_outer_edits(&self, id: BuildId) -> bool {
        self[id]
            .build
            .layers
            .iter()
            .any(|layer| match (&layer.site.text, layer.role) {
                (_, LayerRole::Patch) => true,
                (Text::File(path), LayerRole::Edits) => !crate::paths::is_kustomization(path),
                (Text::Output(_), LayerRole::Edits) => true,
                _ => false,
            })
    }

    /// What is said of a template or a patch because it was not built does not hold once it is.
    fn forget_what_builds_settle(&mut self) {
        let file_errors = std::mem::take(&mut self.file_errors);
        let kept = file_errors
            .into_iter()
            .filter(|file_error| still_holds(self, file_error))
            .collect();
        self.file_errors = kept;
    }

    /// A stream may hold values, as in a HelmRelease's ConfigMap, that a later build takes in.
    fn drop_fragments_that_are_built(&mut self) {
        for index in 0..self.builds.len() {
            let mut objects = std::mem::take(&mut self.builds[index].objects);
            objects.retain(|id| {
                !self[*id].is_fragment() || self.status_of_object(*id) != BuildStatus::Built
            });
            self.builds[index].objects = objects;
        }
    }

    /// With the fragments in its strings.
    pub fn objects_in_stream(&self, built: &Built) -> &[Object] {
        &self.objects[built.streamed.clone()]
    }

    /// Empty if the text was not kept.
    pub fn text_at(&self, site: &SourceSpan) -> &str {
        let text = self
            .file_with(site)
            .map_or("", |file| &self.files[file].text);
        if site.span == Span::default() {
            text
        } else {
            site.span.of(text)
        }
    }

    /// Keeps the text of a file that a build reads. Nothing in it is judged for that.
    pub fn keep_text(&mut self, name: String, path: PathBuf, bytes: Vec<u8>) {
        let at = *self.by_path.entry(path.clone()).or_insert(self.files.len());
        if at == self.files.len() {
            self.files.push(File {
                name,
                path,
                fingerprint: FxBuildHasher.hash_one(&bytes),
                folder: at,
                ..File::default()
            });
        }
        let file = &mut self.files[at];
        (file.text, file.encoding) = crate::yaml::decode(bytes);
        file.lines.take();
    }

    /// The file with this absolute path, if a build reads it.
    pub fn file_at(&self, path: &Path) -> Option<usize> {
        self.by_path.get(path).copied()
    }

    pub fn file_with(&self, site: &SourceSpan) -> Option<usize> {
        match &site.text {
            Text::File(path) => self.file_at(path),
            Text::Output(build) => self.builds.get(build.0)?.stream,
        }
    }
}

/// Whether no build has settled it, and its file is of interest.
fn still_holds(manifests: &Manifests, file_error: &super::FileError) -> bool {
    match &file_error.kind {
        FileErrorKind::PolicyInTemplate(span)
        | FileErrorKind::PolicyOperation(span, _)
        | FileErrorKind::FileGap(_, span) => {
            manifests.status_of_text(file_error.file, *span) != BuildStatus::Built
        }
        _ => {
            manifests.files[file_error.file].is_asked_for
                || !manifests.files[file_error.file].uses.is_empty()
                || manifests.files[file_error.file].build.is_some()
        }
    }
}

impl std::ops::Index<BuildId> for Manifests {
    type Output = Built;

    fn index(&self, id: BuildId) -> &Built {
        &self.builds[id.0]
    }
}

/// Takes each build's stream out of it, and parses it.
fn read_streams(builds: &mut [Build], reading: &Reading) -> Vec<Option<ParsedFile>> {
    let size = builds.iter().map(|build| build.reads.len()).sum();
    let numbered: Vec<_> = builds.iter().zip(0..).collect();
    let parsed_files = parallel::flat_map(size, &numbered, |(build, index)| {
        let Output::Stream(text) = &build.output else {
            return [None];
        };
        [Some(ParsedFile::of_stream(
            build,
            BuildId(*index),
            text,
            reading,
        ))]
    });
    for build in builds {
        if let Output::Stream(text) = &mut build.output {
            *text = String::new();
        }
    }
    parsed_files
}

impl Built {
    /// What it is known by in another revision.
    pub fn key(&self) -> (&str, &str) {
        (&self.build.target, &self.build.name)
    }

    /// What it lacked for this reason.
    pub fn lacking(
        &self,
        reason: crate::gap::Reason,
    ) -> impl Iterator<Item = &crate::deployed::BuildGap> {
        self.build
            .missing
            .iter()
            .filter(move |missing| missing.reason == reason)
    }

    /// Whether it was not made, or was made without a remote part.
    pub fn lacks_objects(&self) -> bool {
        !self.has_output()
            || self
                .lacking(crate::gap::Reason::NotFetched)
                .next()
                .is_some()
    }
}
