//! How the builds read each file, and so what became of a piece of its text.

use super::{Built, Manifests, Provenance};
use crate::deployed::{BuildId, LayerRole, Output};
use crate::kube::ObjectId;
use crate::yaml::Span;

/// One way in which a build reads a file.
#[derive(Clone, Copy)]
pub(super) struct FileUse {
    build: BuildId,
    how: UseKind,
    /// The position of the layer, if it is one.
    layer: usize,
    /// Empty for the whole file.
    span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum UseKind {
    Layer(LayerRole),
    Declares,
    Reads,
}

/// What became of a piece of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildStatus {
    /// No build reads it.
    Loose,
    /// Every build that reads it has an output, which is judged in its place.
    Built,
    /// This build reads it, and could not be built.
    Unbuilt(BuildId),
}

impl Manifests {
    pub(super) fn note_uses(&mut self, id: BuildId) {
        let build = &self[id].build;
        let whole = Span::default();
        let declared_in = self.file_with(&build.declared);
        let mut uses = vec![(declared_in, UseKind::Declares, 0, build.declared.span)];
        for (index, layer) in build.layers.iter().enumerate() {
            let file = self.file_with(&layer.site);
            uses.push((file, UseKind::Layer(layer.role), index, layer.site.span));
        }
        for path in &build.reads {
            uses.push((self.file_at(path), UseKind::Reads, 0, whole));
        }
        if let Output::Files(paths) = &build.output {
            for path in paths {
                uses.push((
                    self.file_at(path),
                    UseKind::Layer(LayerRole::Resources),
                    0,
                    whole,
                ));
            }
        }
        self.builds[id.0].parent = declared_in.and_then(|file| self.applier_of(file, id));
        for (file, how, layer, span) in uses {
            if let Some(file) = file {
                self.files[file].uses.push(FileUse {
                    build: id,
                    how,
                    layer,
                    span,
                });
            }
        }
    }

    /// The build that applies this file's objects, among those before `child`.
    fn applier_of(&self, file: usize, child: BuildId) -> Option<BuildId> {
        let file = &self.files[file];
        let applier = file.uses.iter().find(|one| {
            one.how == UseKind::Layer(LayerRole::Resources)
                && self[one.build].build.target == self[child].build.target
        });
        file.build.or(applier.map(|one| one.build))
    }

    pub fn is_layer(&self, file: usize, role: LayerRole) -> bool {
        self.files[file]
            .uses
            .iter()
            .any(|one| one.how == UseKind::Layer(role))
    }

    /// The builds that take this text in, each with the position of the last layer that holds it.
    pub fn layers_holding(
        &self,
        file: usize,
        span: Span,
    ) -> impl Iterator<Item = (BuildId, usize)> {
        let uses = self.files[file].uses.iter();
        let inputs = uses.filter(move |one| one.is_own_layer() && one.touches(span));
        inputs.map(|one| (one.build, one.layer))
    }

    /// A whole object is built if it is a build's resource, and a fragment if a build reads it in any way.
    pub fn status_of_object(&self, id: ObjectId) -> BuildStatus {
        let object = &self[id];
        if object.provenance != Provenance::Fragment {
            return self.status(object.file, |one| {
                one.how == UseKind::Layer(LayerRole::Resources)
            });
        }
        let status = self.status_of_text(object.file, object.root.span);
        // The object that a patch is for may be in what the build lacks.
        let uses = self.files[object.file].uses.iter();
        let mut patching = uses.filter(|one| {
            one.how == UseKind::Layer(LayerRole::Patch) && one.touches(object.root.span)
        });
        match patching.find(|one| !self[one.build].is_complete()) {
            Some(one) => BuildStatus::Unbuilt(one.build),
            // Values inside an object come out in the stream again, and are accounted for there.
            None if status == BuildStatus::Loose && self.goes_into_a_stream(object.file) => {
                BuildStatus::Built
            }
            None => status,
        }
    }

    fn goes_into_a_stream(&self, file: usize) -> bool {
        let mut uses = self.files[file].uses.iter();
        uses.any(|one| {
            one.how == UseKind::Layer(LayerRole::Resources) && self[one.build].stream.is_some()
        })
    }

    /// For a whole object that may ask for a build, or give it values, as a HelmRelease does.
    pub fn status_as_input(&self, id: ObjectId) -> BuildStatus {
        self.status(self[id].file, |one| one.takes_in(self[id].root.span))
    }

    /// For text that is an input to builds, such as values, whether by itself or inside an object.
    pub fn status_of_text(&self, file: usize, span: Span) -> BuildStatus {
        let status = self.status(file, |one| one.takes_in(span));
        if status != BuildStatus::Loose || self.is_layer(file, LayerRole::Resources) {
            return status;
        }
        // A Secret's generator makes no layer of its files. A chart reads all in its folder, even values that it ignores.
        self.status(file, |one| {
            one.how == UseKind::Reads && !self[one.build].has_chart()
        })
    }

    fn status(&self, file: usize, counts: impl Fn(&FileUse) -> bool) -> BuildStatus {
        let mut status = BuildStatus::Loose;
        for one in self.files[file].uses.iter().filter(|one| counts(one)) {
            if !self[one.build].has_output() {
                return BuildStatus::Unbuilt(one.build);
            }
            status = BuildStatus::Built;
        }
        status
    }

    /// The builds that read this file in any way.
    pub fn builds_reading(&self, file: usize) -> impl Iterator<Item = &Built> {
        self.files[file].uses.iter().map(|one| &self[one.build])
    }
}

impl FileUse {
    fn is_own_layer(&self) -> bool {
        match self.how {
            UseKind::Layer(role) => !matches!(
                role,
                LayerRole::Resources | LayerRole::Edits | LayerRole::Data
            ),
            UseKind::Declares | UseKind::Reads => false,
        }
    }

    fn takes_in(&self, span: Span) -> bool {
        match self.how {
            UseKind::Layer(LayerRole::Resources) | UseKind::Reads => false,
            UseKind::Layer(_) | UseKind::Declares => self.touches(span),
        }
    }

    fn touches(&self, other: Span) -> bool {
        self.span == Span::default()
            || (self.span.start <= other.end && other.start < self.span.end)
    }
}
