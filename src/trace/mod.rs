//! Finds the line that wrote a built value, and whether a written value is in a build's output.
//!
//! The layers are searched for fields that have the value, in a like place. Where that leaves a doubt,
//! the build is made again with a marker in each of those fields, and the marker that comes out names the writer.

mod arrival;
mod candidates;
mod embedded;
mod lines;
mod locate;
mod marked;
mod outline;
mod template;
mod writer;

use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

pub use arrival::{Arrival, PlacementSetting, yields_any_of};
pub use marked::MarkedBuild;

use crate::deployed::{BuildId, LayerRole};
use crate::manifests::{Anchor, Manifests, Precision, ResolvedSpan};
use crate::paths::has_extension;
use crate::yaml::Span;
use candidates::{LayerValue, LayerValues};
use outline::{Form, Outline, OutlineField};
use writer::{Writer, WriterSearch};

/// The manifests, with what is known of how their builds came about.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    manifests: &'a Manifests,
    traces: &'a Traces,
}

/// What tracing has worked out so far.
#[derive(Default)]
pub struct Traces {
    /// One for each file.
    outlines: Vec<OnceLock<Outline>>,
    /// One for each build.
    sources: Vec<OnceLock<LayerValues>>,
    answers: FxHashMap<FieldId, MarkerAnswer>,
    /// Whether the marker in a layer's field came out of the build. `None` if the marked build failed.
    arrivals: FxHashMap<(BuildId, FieldId), Option<bool>>,
    /// The places that a caller would have sure, though no finding is there.
    wanted: Mutex<Vec<Anchor>>,
}

/// A field of a file's outline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct FieldId {
    file: usize,
    field: usize,
}

/// What a marked build showed of one built value.
#[derive(Clone, Copy)]
enum MarkerAnswer {
    Writer(LayerValue),
    /// No field that was marked wrote it.
    Nobody,
    /// The marked build failed, or lacks the value.
    Unknown,
}

/// Where a trace ended.
struct TraceEnd {
    place: ResolvedSpan,
    /// The document that holds the place, if the place is a plain YAML node that has just the built value.
    document: Option<Span>,
}

impl Traces {
    pub fn new(manifests: &Manifests) -> Self {
        let mut traces = Self::default();
        if !manifests.builds.is_empty() {
            traces
                .outlines
                .resize_with(manifests.files.len(), OnceLock::new);
            traces
                .sources
                .resize_with(manifests.builds.len(), OnceLock::new);
        }
        traces
    }
}

impl std::ops::Deref for Tracer<'_> {
    type Target = Manifests;

    fn deref(&self) -> &Manifests {
        self.manifests
    }
}

impl<'a> Tracer<'a> {
    pub fn new(manifests: &'a Manifests, traces: &'a Traces) -> Self {
        Self { manifests, traces }
    }

    pub fn manifests(&self) -> &'a Manifests {
        self.manifests
    }

    fn outline(&self, file: usize) -> &Outline {
        self.traces.outlines[file].get_or_init(|| {
            let (text, path) = (&self.files[file].text, &self.files[file].path);
            if self.is_layer(file, LayerRole::Template) || has_extension(path, &["gotmpl"]) {
                lines::of_template(text)
            } else if self.is_layer(file, LayerRole::Data)
                && !has_extension(path, &["yaml", "yml", "json"])
            {
                lines::of_variables(text)
            } else {
                Outline::of_yaml(text)
            }
        })
    }

    fn sources(&self, build: BuildId) -> &LayerValues {
        self.traces.sources[build.0].get_or_init(|| LayerValues::of(self, build))
    }

    /// The field, and those above it up to its document's root.
    fn lineage(&self, id: FieldId) -> impl Iterator<Item = &OutlineField> {
        let outline = self.outline(id.file);
        outline.lineage(id.field).map(|at| &outline.fields[at])
    }

    fn field(&self, id: FieldId) -> &OutlineField {
        &self.outline(id.file).fields[id.field]
    }

    /// Follows bytes of a stream through as many builds as it takes. What a marked build could settle goes to `doubts`.
    fn follow(&self, file: usize, span: Span, doubts: &mut Vec<FieldId>) -> Option<TraceEnd> {
        let field = self.outline(file).holding(span)?;
        let mut id = FieldId { file, field };
        let built = self.field(id);
        let on_key = built.key_span == span;
        let mut is_sure = true;
        while let Some(build) = self.files[id.file].build {
            let mut search = WriterSearch::new(*self, build, on_key, doubts);
            let Some(writer) = search.writer_of(id) else {
                let place = self.near_declaration(build);
                return Some(TraceEnd {
                    place,
                    document: None,
                });
            };
            is_sure &= writer.is_sure;
            id = writer.source.id;
        }
        let written = self.field(id);
        let document = match written.form {
            Form::Node(document) if is_sure && written.value == built.value => Some(document),
            _ => None,
        };
        let place = self.underline(id, on_key, is_sure);
        Some(TraceEnd { place, document })
    }

    fn near_declaration(&self, build: BuildId) -> ResolvedSpan {
        ResolvedSpan {
            precision: Precision::Approximate,
            ..self.locate(&self[build].declaration)
        }
    }

    /// Where a value is written in the inputs of the build that prints it, which may be another build's stream.
    pub fn writer(&self, anchor: &Anchor) -> ResolvedSpan {
        let (file, span) = self.judged_text(anchor);
        let writer = self.files[file].build.and_then(|build| {
            let field = self.outline(file).holding(span)?;
            WriterSearch::new(*self, build, false, &mut Vec::new())
                .writer_of(FieldId { file, field })
        });
        match writer {
            Some(Writer { source, is_sure }) => self.underline(source.id, false, is_sure),
            None => self.locate(anchor),
        }
    }

    /// As a written object's field is underlined.
    fn underline(&self, id: FieldId, on_key: bool, is_sure: bool) -> ResolvedSpan {
        let field = self.field(id);
        let has_key = field.key_span != Span::default();
        let span = if has_key && (on_key || field.span.range().is_empty()) {
            field.key_span
        } else if field.value.is_none() {
            field.extent()
        } else {
            field.span
        };
        ResolvedSpan {
            file: id.file,
            span,
            precision: Precision::of_trace(is_sure),
        }
    }
}
