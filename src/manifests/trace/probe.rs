//! Markers for the fields that may have written a value, and what a build with those markers shows.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use super::candidates::{LayerValue, is_pattern};
use super::outline::{Form, Outline};
use super::{Answer, FieldId};
use crate::deployed::{BuildId, Role, SourceSpan, Text};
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
    questions: BTreeSet<FieldId>,
    markers: Vec<(String, LayerValue)>,
}

impl Manifests {
    /// The probes that would make these places sure. Their answers may lead into other builds, and so to more.
    pub fn probes<'a>(&self, anchors: impl Iterator<Item = &'a Anchor>) -> Vec<MarkedBuild> {
        let mut doubts = Vec::new();
        for (file, span) in anchors.map(|anchor| self.judged_text(anchor)) {
            if self.files[file].build.is_some() {
                self.follow(file, span, &mut doubts);
            }
        }
        let mut by_build = BTreeMap::<_, BTreeSet<_>>::new();
        for spot in doubts {
            by_build
                .entry(self.files[spot.file].build)
                .or_default()
                .insert(spot);
        }
        by_build
            .into_iter()
            .filter_map(|(build, questions)| Some(self.probe(build?, questions)))
            .collect()
    }

    fn probe(&self, build: BuildId, questions: BTreeSet<FieldId>) -> MarkedBuild {
        let mut marked = BTreeMap::new();
        for question in &questions {
            let wants_number = self.field(*question).is_number;
            let candidates = self
                .candidates(build, *question)
                .into_iter()
                .map(|candidate| candidate.source);
            for source in candidates
                .filter(|source| self.can_mark(*source))
                .take(MOST_CANDIDATES)
            {
                marked.insert(
                    source.spot,
                    (source, wants_number || self.field(source.spot).is_number),
                );
            }
        }
        let mut markers = Vec::new();
        for (index, (source, is_number)) in marked.into_values().enumerate() {
            let marker = if is_number {
                (FIRST_NUMBER + index).to_string()
            } else {
                format!("strew{index}x")
            };
            markers.push((marker, source));
        }
        let mut probe = MarkedBuild {
            build,
            files: HashMap::new(),
            nodes: HashMap::new(),
            questions,
            markers,
        };
        self.write_markers(&mut probe);
        probe
    }

    /// A marker must not change what the build does: not a switch, nor a name by which a patch finds its object.
    pub(super) fn can_mark(&self, source: LayerValue) -> bool {
        let (field, outline) = (self.field(source.spot), self.outline(source.spot.file));
        let value = field.value.as_deref().unwrap_or_default();
        let is_in_metadata = outline
            .parent(source.spot.field)
            .is_some_and(|parent| parent.key() == Some("metadata"));
        let names_object = matches!(field.key(), Some("kind" | "apiVersion")) || is_in_metadata;
        // A marker in a template's `{{ .Values.x }}` would hide the one in the values.
        let hides_values = source.role == Role::Template && is_pattern(value);
        !matches!(value, "" | "true" | "false" | "null" | "{}" | "[]")
            && !value.contains('\n')
            && !names_object
            && !hides_values
            && source.role != Role::Element
    }

    fn write_markers(&self, probe: &mut MarkedBuild) {
        let mut in_files = BTreeMap::<usize, Vec<(Span, &str)>>::new();
        let mut in_strings = BTreeMap::<FieldId, Vec<(Span, &str)>>::new();
        for (marker, source) in &probe.markers {
            let (spot, field) = (source.spot, self.field(source.spot));
            let is_whole_file = self[probe.build].build.layers[source.layer].site.span
                == Span::default()
                && self.files[spot.file].build.is_none()
                && !is_kustomization(&self.files[spot.file].path);
            match field.form {
                _ if is_whole_file => in_files
                    .entry(spot.file)
                    .or_default()
                    .push((field.span, marker)),
                Form::InString { string, inner } => in_strings
                    .entry(FieldId {
                        field: string,
                        ..spot
                    })
                    .or_default()
                    .push((inner, marker)),
                _ => {
                    let value = marker.parse().map_or(Value::Str(marker.into()), Value::Int);
                    probe.nodes.insert(
                        self.site_of(spot),
                        Node {
                            value,
                            span: field.span,
                        },
                    );
                }
            }
        }
        for (file, edits) in in_files {
            let file = &self.files[file];
            probe
                .files
                .insert(file.path.clone(), with_markers(&file.text, edits));
        }
        for (string, edits) in in_strings {
            let text = with_markers(
                self.field(string).value.as_deref().unwrap_or_default(),
                edits,
            );
            probe
                .nodes
                .insert(self.site_of(string), text.as_str().into());
        }
    }

    fn site_of(&self, spot: FieldId) -> SourceSpan {
        let file = &self.files[spot.file];
        let text = file
            .build
            .map_or_else(|| Text::File(file.path.clone()), Text::Output);
        SourceSpan {
            text,
            span: self.field(spot).span,
        }
    }

    /// Takes in what the marked build printed, or that it failed.
    pub fn learn(&mut self, probe: MarkedBuild, stream: Option<&str>) {
        let marked = Outline::of_yaml(stream.unwrap_or_default());
        for question in &probe.questions {
            let answer = match twin(self.outline(question.file), question.field, &marked) {
                Some(twin) => {
                    let value = marked.fields[twin].value.as_deref().unwrap_or_default();
                    let shown = probe
                        .markers
                        .iter()
                        .filter(|(marker, _)| shows(value, marker));
                    match shown.max_by_key(|(_, source)| source.layer) {
                        Some((_, source)) => Answer::Writer(*source),
                        None => Answer::Nobody,
                    }
                }
                None => Answer::Unknown,
            };
            self.traces.answers.insert(*question, answer);
        }
    }
}

fn shows(value: &str, marker: &str) -> bool {
    value == marker || (marker.starts_with("strew") && value.contains(marker))
}

/// An alias shares its anchor's bytes, and these get only one marker.
fn with_markers(text: &str, mut edits: Vec<(Span, &str)>) -> String {
    edits.sort_unstable();
    let (mut marked, mut copied) = (String::new(), 0);
    for (span, marker) in edits {
        if let Some(before) = text.get(copied..span.start as usize) {
            marked.extend([before, &quoted_like(span.of(text), marker)]);
            copied = span.end as usize;
        }
    }
    marked + text.get(copied..).unwrap_or_default()
}

/// Keeps an anchor and quotes, so that aliases and JSON still parse.
fn quoted_like(original: &str, marker: &str) -> String {
    let (anchor, scalar) = match original.split_once(' ') {
        Some((anchor, scalar)) if anchor.starts_with('&') => (format!("{anchor} "), scalar),
        _ => (String::new(), original),
    };
    let quote = if scalar.starts_with('"') { "\"" } else { "" };
    format!("{anchor}{quote}{marker}{quote}")
}

/// The same field in the marked build. A marker may have renamed its object, which then is known by its position.
fn twin(plain: &Outline, field: usize, marked: &Outline) -> Option<usize> {
    let root = plain.root_of(field);
    let of_kind = |outline: &Outline| -> Vec<usize> {
        let kind = plain.text_at(root, &["kind"]);
        outline
            .roots()
            .filter(|other| outline.text_at(*other, &["kind"]) == kind)
            .collect()
    };
    let is_namesake = |other: &&usize| {
        let is_same = |key: &&str| {
            marked.text_at(**other, &["metadata", key]) == plain.text_at(root, &["metadata", key])
        };
        ["name", "namespace"].iter().all(is_same)
    };
    let (before, after) = (of_kind(plain), of_kind(marked));
    let mut found = match after.iter().find(is_namesake) {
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
