//! Markers for the fields that may have written a value, and what a build with those markers shows.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use super::candidates::{LayerValue, WriterCandidate, is_pattern};
use super::outline::{Form, Outline, OutlineField};
use super::{FieldId, MarkerAnswer, Tracer, Traces};
use crate::deployed::{BuildId, LayerRole, SourceSpan, Text};
use crate::manifests::{Anchor, Manifests};
use crate::paths::is_kustomization;
use crate::yaml::{Node, Span, Value};

/// Marked numbers start here: above any real skew or count, and low enough for a template to loop over.
const FIRST_NUMBER: usize = 701;

/// How many fields are marked for one value.
const MOST_CANDIDATES: usize = 40;

/// One build to be made again, with markers.
pub struct MarkedBuild {
    pub build: BuildId,
    /// Whole texts to read in place of files.
    pub files: HashMap<PathBuf, String>,
    /// Values to use in place of those in a kustomization, a release or an Application.
    pub nodes: HashMap<SourceSpan, Node>,
    query: MarkerQuery,
    markers: Vec<(String, LayerValue)>,
}

/// What a marked build is to tell.
pub(super) enum MarkerQuery {
    /// Which marker each of these built values has.
    Writers(BTreeSet<FieldId>),
    /// Which markers are anywhere in the output.
    Arrivals,
}

impl Tracer<'_> {
    /// The marked builds that would make these places sure. Their answers may lead into other builds, and so to more.
    pub fn marked_builds_for(&self, anchors: &[Anchor]) -> Vec<MarkedBuild> {
        let mut doubts = Vec::new();
        for (file, span) in anchors.iter().map(|anchor| self.judged_text(anchor)) {
            if self.files[file].build.is_some() {
                self.follow(file, span, &mut doubts);
            }
        }
        let mut by_build = BTreeMap::<_, BTreeSet<_>>::new();
        for id in doubts {
            if let Some(build) = self.files[id.file].build {
                by_build.entry(build).or_default().insert(id);
            }
        }
        let rebuilds = by_build.into_iter();
        rebuilds
            .map(|(build, questions)| self.mark_candidates(build, questions))
            .collect()
    }

    fn mark_candidates(&self, build: BuildId, questions: BTreeSet<FieldId>) -> MarkedBuild {
        let mut marked = BTreeMap::new();
        for question in &questions {
            let wants_number = self.field(*question).is_number;
            let mut candidates = self.candidates(build, *question);
            candidates.retain(|candidate| self.can_mark(candidate.source));
            for &WriterCandidate { source, .. } in candidates.iter().take(MOST_CANDIDATES) {
                let is_number = wants_number || self.field(source.id).is_number;
                marked.insert(source.id, (source, is_number));
            }
        }
        self.mark(build, marked, MarkerQuery::Writers(questions))
    }

    /// `marked` has each field with whether its marker must be a number.
    pub(super) fn mark(
        &self,
        build: BuildId,
        marked: BTreeMap<FieldId, (LayerValue, bool)>,
        query: MarkerQuery,
    ) -> MarkedBuild {
        let mut markers = Vec::new();
        for (index, (source, is_number)) in marked.into_values().enumerate() {
            let marker = if is_number {
                (FIRST_NUMBER + index).to_string()
            } else {
                format!("strew{index}x")
            };
            markers.push((marker, source));
        }
        let mut rebuild = MarkedBuild {
            build,
            files: HashMap::new(),
            nodes: HashMap::new(),
            query,
            markers,
        };
        self.write_markers(&mut rebuild);
        rebuild
    }

    /// A marker must not change what the build does: not a switch, nor a name by which a patch finds its object.
    pub(super) fn can_mark(&self, source: LayerValue) -> bool {
        let field = self.field(source.id);
        let (value, parent) = (field.text(), self.lineage(source.id).nth(1));
        let is_in_metadata = parent.and_then(OutlineField::key) == Some("metadata");
        let names_object = matches!(field.key(), Some("kind" | "apiVersion")) || is_in_metadata;
        // A marker in a template's `{{ .Values.x }}` would hide the one in the values.
        let hides_values =
            is_pattern(value) && (source.role == LayerRole::Template || value.contains(".Values"));
        !matches!(value, "" | "true" | "false" | "null" | "{}" | "[]")
            && !value.contains('\n')
            && !names_object
            && !hides_values
            && source.role != LayerRole::Element
    }

    fn write_markers(&self, rebuild: &mut MarkedBuild) {
        let mut in_files = BTreeMap::<usize, Vec<(Span, String)>>::new();
        for (source, text) in self.marked_scalars(&rebuild.markers) {
            let (id, span) = (source.id, self.field(source.id).span);
            if self.is_whole_file(rebuild.build, source) {
                in_files.entry(id.file).or_default().push((span, text));
            } else {
                let value = text.parse().map_or(Value::Str(text.into()), Value::Int);
                let file = &self.files[id.file];
                let text = file
                    .build
                    .map_or_else(|| Text::File(file.path.clone()), Text::Output);
                rebuild
                    .nodes
                    .insert(SourceSpan { text, span }, Node { value, span });
            }
        }
        for (file, edits) in in_files {
            let file = &self.files[file];
            let text = with_scalars(&file.text, edits);
            rebuild.files.insert(file.path.clone(), text);
        }
    }

    /// The new value of each scalar that is marked, or that holds marked fields in its own text.
    fn marked_scalars(&self, markers: &[(String, LayerValue)]) -> Vec<(LayerValue, String)> {
        let mut scalars = Vec::new();
        let mut in_strings = BTreeMap::<FieldId, (LayerValue, Vec<(Span, String)>)>::new();
        for (marker, source) in markers {
            let Form::InString { string, inner } = self.field(source.id).form else {
                scalars.push((*source, marker.clone()));
                continue;
            };
            let mut holder = *source;
            holder.id.field = string;
            let (_, edits) = in_strings.entry(holder.id).or_insert((holder, Vec::new()));
            edits.push((inner, marker.clone()));
        }
        for (string, edits) in in_strings.into_values() {
            let text = self.field(string.id).text();
            scalars.push((string, with_scalars(text, edits)));
        }
        scalars
    }

    /// Whether the program is given the layer's file as it is, and not nodes that strew took from it.
    fn is_whole_file(&self, build: BuildId, source: LayerValue) -> bool {
        let file = &self.files[source.id.file];
        self[build].build.layers[source.layer].site.span == Span::default()
            && file.build.is_none()
            && !is_kustomization(&file.path)
    }
}

impl Traces {
    /// Takes in what the marked build printed, or that it failed.
    pub fn learn(&mut self, manifests: &Manifests, rebuild: &MarkedBuild, stream: Option<&str>) {
        match &rebuild.query {
            MarkerQuery::Writers(questions) => {
                let marked = Outline::of_yaml(stream.unwrap_or_default());
                for question in questions {
                    let tracer = Tracer::new(manifests, self);
                    let answer = rebuild.writer(tracer.outline(question.file), *question, &marked);
                    self.answers.insert(*question, answer);
                }
            }
            MarkerQuery::Arrivals => {
                let plain = manifests[rebuild.build].stream;
                let plain = plain.map_or("", |file| &manifests.files[file].text);
                for (marker, source) in &rebuild.markers {
                    let arrives = stream.map(|marked| count(marked, marker) > count(plain, marker));
                    self.arrivals.insert((rebuild.build, source.id), arrives);
                }
            }
        }
    }
}

impl MarkedBuild {
    fn writer(&self, plain: &Outline, question: FieldId, marked: &Outline) -> MarkerAnswer {
        let Some(twin) = twin(plain, question.field, marked) else {
            return MarkerAnswer::Unknown;
        };
        let value = marked.fields[twin].text();
        let shown = self
            .markers
            .iter()
            .filter(|(marker, _)| shows(value, marker));
        match shown.max_by_key(|(_, source)| source.layer) {
            Some((_, source)) => MarkerAnswer::Writer(*source),
            None => MarkerAnswer::Nobody,
        }
    }
}

fn shows(value: &str, marker: &str) -> bool {
    value == marker || (marker.starts_with("strew") && value.contains(marker))
}

fn count(stream: &str, marker: &str) -> usize {
    if !stream.contains(marker) {
        return 0;
    }
    let words = stream.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| shows(word, marker)).count()
}

/// An alias shares its anchor's bytes, and these get only one new value.
fn with_scalars(text: &str, mut edits: Vec<(Span, String)>) -> String {
    edits.sort_unstable();
    let (mut marked, mut copied) = (String::new(), 0);
    for (span, value) in edits {
        if let Some(before) = text.get(copied..span.start as usize) {
            let original = span.of(text).trim_end();
            marked.extend([before, &written_like(original, &value)]);
            copied = span.start as usize + original.len();
        }
    }
    marked + text.get(copied..).unwrap_or_default()
}

/// Keeps an anchor and quotes, so that aliases and JSON still parse.
fn written_like(original: &str, value: &str) -> String {
    let (anchor, scalar) = match original.split_once(' ') {
        Some((anchor, scalar)) if anchor.starts_with('&') => (format!("{anchor} "), scalar),
        _ => (String::new(), original),
    };
    if scalar.starts_with('"') || !value.chars().all(char::is_alphanumeric) {
        format!("{anchor}{}", serde_json::Value::from(value))
    } else {
        format!("{anchor}{value}")
    }
}

/// The same field in the marked build. A marker may have renamed its object, which then is known by its position.
fn twin(plain: &Outline, field: usize, marked: &Outline) -> Option<usize> {
    let root = plain.root_of(field);
    let kind = plain.text_at(root, &["kind"]);
    let (before, after) = (objects_of_kind(plain, kind), objects_of_kind(marked, kind));
    let name = name_of(plain, root);
    let mut found = match after.iter().find(|other| name_of(marked, **other) == name) {
        Some(namesake) => *namesake,
        None if before.len() == after.len() => {
            after[before.iter().position(|other| *other == root)?]
        }
        None => return None,
    };
    let way: Vec<_> = plain.lineage(field).collect();
    for step in way.into_iter().rev().skip(1) {
        found = marked.child(found, &plain.fields[step].step)?;
    }
    Some(found)
}

fn objects_of_kind(outline: &Outline, kind: &str) -> Vec<usize> {
    let roots = outline.roots();
    Vec::from_iter(roots.filter(|root| outline.text_at(*root, &["kind"]) == kind))
}

fn name_of(outline: &Outline, root: usize) -> [&str; 2] {
    ["namespace", "name"].map(|key| outline.text_at(root, &["metadata", key]))
}
