//! Finds the line that wrote a built value, and whether a written value is in a build's output.
//!
//! The layers are searched for fields that have the value, in a like place. Where that leaves a doubt, a probe settles it:
//! the build is made again with a marker in each of those fields, and the marker that comes out names the writer.

mod arrival;
mod candidates;
mod embedded;
mod lines;
mod locate;
mod marked;
mod outline;
mod template;

use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

pub use arrival::{Arrival, PlacementSetting, yields_any_of};
pub use marked::MarkedBuild;

use crate::deployed::{BuildId, LayerRole};
use crate::manifests::{Anchor, Manifests, Precision, ResolvedSpan};
use crate::paths::has_extension;
use crate::yaml::Span;
use candidates::{Candidate, Fit, LayerValue, Sources, is_pattern};
use outline::{Field, Form, Outline};

/// How many of a map's or a list's values are traced, to find who wrote it.
const MOST_WITNESSES: usize = 8;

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
    sources: Vec<OnceLock<Sources>>,
    answers: FxHashMap<FieldId, Answer>,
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

/// What a probe showed of one built value.
#[derive(Clone, Copy)]
enum Answer {
    Writer(LayerValue),
    /// No field that was marked wrote it.
    Nobody,
    /// The marked build failed, or lacks the value.
    Unknown,
}

#[derive(Clone, Copy)]
struct Writer {
    source: LayerValue,
    is_sure: bool,
}

/// Where a trace ended.
struct Trail {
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

    fn sources(&self, build: BuildId) -> &Sources {
        self.traces.sources[build.0].get_or_init(|| Sources::of(self, build))
    }

    fn field(&self, spot: FieldId) -> &Field {
        &self.outline(spot.file).fields[spot.field]
    }

    /// Follows bytes of a stream through as many builds as it takes. The values that a probe could settle go to `doubts`.
    fn follow(&self, file: usize, span: Span, doubts: &mut Vec<FieldId>) -> Option<Trail> {
        let field = self.outline(file).holding(span)?;
        let mut spot = FieldId { file, field };
        let built = self.field(spot);
        let on_key = built.key_span == span;
        let mut is_sure = true;
        while let Some(build) = self.files[spot.file].build {
            let Some(writer) = self.writer_of(build, spot, on_key, doubts) else {
                let place = ResolvedSpan {
                    precision: Precision::Approximate,
                    ..self.locate(&self[build].declaration)
                };
                return Some(Trail {
                    place,
                    document: None,
                });
            };
            is_sure &= writer.is_sure;
            spot = writer.source.spot;
        }
        let written = self.field(spot);
        let document = match written.form {
            Form::Node(document) if is_sure && written.value == built.value => Some(document),
            _ => None,
        };
        Some(Trail {
            place: ResolvedSpan {
                file: spot.file,
                span: underline(written, on_key),
                precision: Precision::of_trace(is_sure),
            },
            document,
        })
    }

    fn trace(&self, file: usize, span: Span) -> Option<Trail> {
        self.follow(file, span, &mut Vec::new())
    }

    /// Where a value is written in the inputs of the build that prints it, which may be another build's stream.
    pub fn writer(&self, anchor: &Anchor) -> ResolvedSpan {
        let (file, span) = self.judged_text(anchor);
        let writer = self.files[file].build.and_then(|build| {
            let field = self.outline(file).holding(span)?;
            self.writer_of(build, FieldId { file, field }, false, &mut Vec::new())
        });
        let Some(Writer { source, is_sure }) = writer else {
            return self.locate(anchor);
        };
        ResolvedSpan {
            file: source.spot.file,
            span: underline(self.field(source.spot), false),
            precision: Precision::of_trace(is_sure),
        }
    }

    fn writer_of(
        &self,
        build: BuildId,
        spot: FieldId,
        on_key: bool,
        doubts: &mut Vec<FieldId>,
    ) -> Option<Writer> {
        if self.field(spot).value.is_none() {
            return self.writer_of_collection(build, spot, on_key, doubts);
        }
        let writer = self.writer_of_value(build, spot, doubts)?;
        if on_key {
            return Some(writer);
        }
        let source = self
            .behind_placeholder(build, spot, writer.source)
            .unwrap_or(writer.source);
        Some(Writer { source, ..writer })
    }

    fn writer_of_value(
        &self,
        build: BuildId,
        spot: FieldId,
        doubts: &mut Vec<FieldId>,
    ) -> Option<Writer> {
        let answer = self.traces.answers.get(&spot);
        if let Some(&Answer::Writer(source)) = answer {
            return Some(Writer {
                source,
                is_sure: true,
            });
        }
        let mut candidates = self.candidates(build, spot);
        match answer {
            Some(Answer::Nobody) => candidates.retain(|candidate| !self.can_mark(candidate.source)),
            None if !self.is_plain(build, &candidates) && !candidates.is_empty() => {
                doubts.push(spot)
            }
            _ => {}
        }
        candidates.retain(|candidate| candidate.fit > Fit::Part);
        let best = candidates.first()?;
        let rivals = candidates
            .iter()
            .filter(|other| other.fit == best.fit)
            .count()
            - 1;
        Some(Writer {
            source: best.source,
            is_sure: rivals == 0 && best.fit >= Fit::Pattern,
        })
    }

    /// Whether just one field can have written the value. A chart may use or ignore any value, so it is never plain.
    fn is_plain(&self, build: BuildId, candidates: &[Candidate]) -> bool {
        let mut fitting = candidates
            .iter()
            .filter(|candidate| candidate.fit >= Fit::Pattern);
        let is_merged = |candidate: &Candidate| {
            matches!(
                candidate.source.role,
                LayerRole::Resources | LayerRole::Patch
            )
        };
        self[build].is_complete()
            && fitting.next().is_some_and(is_merged)
            && fitting.next().is_none()
    }

    /// The written map or list that holds the most of its values; of those that hold as many, the last.
    fn writer_of_collection(
        &self,
        build: BuildId,
        spot: FieldId,
        on_key: bool,
        doubts: &mut Vec<FieldId>,
    ) -> Option<Writer> {
        let outline = self.outline(spot.file);
        let mut values: Vec<_> = outline
            .below(spot.field)
            .filter(|at| outline.fields[*at].value.is_some())
            .collect();
        let depth_of = |at: usize| {
            outline
                .lineage(at)
                .take_while(|above| *above != spot.field)
                .count()
        };
        values.sort_by_cached_key(|at| depth_of(*at));

        let mut votes = FxHashMap::<FieldId, (usize, Writer)>::default();
        let mut nearest = None;
        for field in values.into_iter().take(MOST_WITNESSES) {
            let witness = FieldId { field, ..spot };
            let Some(writer) = self.writer_of_value(build, witness, doubts) else {
                continue;
            };
            nearest.get_or_insert(writer);
            if let Some(above) = self.counterpart(build, witness, writer.source, depth_of(field)) {
                let vote = votes.entry(above.spot).or_insert((
                    0,
                    Writer {
                        source: above,
                        is_sure: false,
                    },
                ));
                vote.0 += 1;
                vote.1.is_sure |= writer.is_sure;
            }
        }
        let elected = votes
            .into_values()
            .max_by_key(|(count, writer)| (*count, writer.source.layer, writer.source.spot));
        match elected {
            Some((_, writer)) => Some(writer),
            None => self.writer_of_parts(build, spot, on_key, nearest),
        }
    }

    /// For a map or a list that no layer writes whole. `nearest` wrote one of its values.
    fn writer_of_parts(
        &self,
        build: BuildId,
        spot: FieldId,
        on_key: bool,
        nearest: Option<Writer>,
    ) -> Option<Writer> {
        let is_nearest_better = !on_key && nearest.is_some_and(|nearest| nearest.is_sure);
        let template = self.in_own_template(build, spot);
        let guess = nearest.map(|nearest| Writer {
            is_sure: false,
            ..nearest
        });
        template
            .filter(|template| template.is_sure || !is_nearest_better)
            .or(guess)
    }

    /// The written field that stands `steps` above the writer of `witness`, if the way there is the same as in the
    /// build. A value that a template fills in has no such way, and then the template's own field has it.
    fn counterpart(
        &self,
        build: BuildId,
        witness: FieldId,
        writer: LayerValue,
        steps: usize,
    ) -> Option<LayerValue> {
        let has_the_way = |source: &LayerValue| {
            let is_values = !matches!(
                source.role,
                LayerRole::Template | LayerRole::Resources | LayerRole::Patch
            );
            let needed = if is_values && steps == 1 && self.is_item(witness, steps) {
                2
            } else {
                steps
            };
            self.shared_steps(witness, source.spot) >= needed
        };
        let patterns = || {
            self.candidates(build, witness)
                .into_iter()
                .filter(|candidate| candidate.fit == Fit::Pattern)
        };
        let source = Some(writer).filter(has_the_way).or_else(|| {
            patterns()
                .map(|candidate| candidate.source)
                .find(has_the_way)
        })?;
        let field = self
            .outline(source.spot.file)
            .lineage(source.spot.field)
            .nth(steps)?;
        let spot = FieldId {
            field,
            ..source.spot
        };
        // A whole file of values or of helpers is the place of no field.
        let is_whole_document = self.field(spot).parent.is_none();
        let is_whole_object =
            self.outline(witness.file).lineage(witness.field).count() == steps + 1;
        (is_whole_object || !is_whole_document).then_some(LayerValue { spot, ..source })
    }

    /// Whether the field `steps` above this one is an item of a list.
    fn is_item(&self, spot: FieldId, steps: usize) -> bool {
        let outline = self.outline(spot.file);
        outline
            .lineage(spot.field)
            .nth(steps)
            .is_some_and(|above| outline.fields[above].key().is_none())
    }

    /// The variable or the generator's element that fills a placeholder in `writer`.
    fn behind_placeholder(
        &self,
        build: BuildId,
        built: FieldId,
        writer: LayerValue,
    ) -> Option<LayerValue> {
        let pattern = self
            .field(writer.spot)
            .value
            .as_deref()
            .filter(|value| is_pattern(value))?;
        let value = self.field(built).value.as_deref()?;
        let names: Vec<_> = pattern
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .collect();
        let fills = |source: &&LayerValue| {
            let field = self.field(source.spot);
            let is_named = field
                .key()
                .is_some_and(|key| names.contains(&key.rsplit('.').next().unwrap_or(key)));
            matches!(source.role, LayerRole::Variables | LayerRole::Element)
                && is_named
                && field
                    .value
                    .as_deref()
                    .is_some_and(|filling| value.contains(filling))
        };
        self.sources(build)
            .settings
            .iter()
            .rev()
            .find(fills)
            .copied()
    }
}

/// As a written object's field is underlined.
fn underline(field: &Field, on_key: bool) -> Span {
    let has_key = field.key_span != Span::default();
    if has_key && (on_key || field.span.range().is_empty()) {
        field.key_span
    } else if field.value.is_none() {
        field.extent()
    } else {
        field.span
    }
}
