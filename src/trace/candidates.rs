//! The fields of a build's layers that may have written one built value, the likeliest first.

use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::{Form, Outline, OutlineField};
use super::{FieldId, Tracer};
use crate::deployed::{BuildId, LayerRole};
use crate::kube::Unknown;
use crate::yaml::{Span, Text};

/// A value in one of a build's layers.
#[derive(Clone, Copy)]
pub struct LayerValue {
    pub id: FieldId,
    pub role: LayerRole,
    /// The layer's position. A later one wins.
    pub layer: usize,
}

/// Every value in a build's layers.
#[derive(Default)]
pub struct LayerValues {
    literal: FxHashMap<Text, Vec<LayerValue>>,
    /// Those with a `${...}` or a `{{...}}` in them.
    patterns: Vec<PatternValue>,
    /// Those that a user gives a chart or a controller, of which a built value may hold only a part.
    pub settings: Vec<LayerValue>,
    /// For each built value that was asked about. A finding is followed once in each round of marked builds.
    candidates: Mutex<FxHashMap<FieldId, Vec<WriterCandidate>>>,
}

/// A value with placeholders, and its text before the first and after the last.
struct PatternValue {
    source: LayerValue,
    before: Text,
    after: Text,
    /// A template of values makes it up, so that only a marker can tell where the chart puts it. One that merely
    /// passes on a value of the environment is traced to that value.
    is_composed_setting: bool,
}

impl PatternValue {
    fn new(source: LayerValue, field: &OutlineField) -> Self {
        let text = field.text();
        let passes_on = text.starts_with("{{") && text.ends_with("}}") && text.contains("Values");
        let is_setting = matches!(source.role, LayerRole::Values | LayerRole::Parameters);
        let openings = ["${", "{{"].iter().filter_map(|open| text.find(open));
        Self {
            source,
            before: text[..openings.min().unwrap_or_default()].into(),
            after: text.rsplit('}').next().unwrap_or_default().into(),
            is_composed_setting: is_setting && field.form == Form::Bytes && !passes_on,
        }
    }

    fn may_yield(&self, value: &str) -> bool {
        value.starts_with(&*self.before) && value.ends_with(&*self.after)
    }
}

#[derive(Clone, Copy)]
pub struct WriterCandidate {
    pub source: LayerValue,
    pub fit: Fit,
}

/// How well a source explains a built value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It is only a part of the value.
    Part,
    /// It has the value, under another key.
    Value,
    /// It has the key, and a placeholder that can stand for the value.
    Pattern,
    /// It has the key and the value.
    Field,
}

impl LayerValues {
    pub fn of(tracer: &Tracer, build: BuildId) -> Self {
        let mut sources = Self::default();
        for (layer, written) in tracer[build].build.layers.iter().enumerate() {
            let Some(file) = tracer.file_with(&written.site) else {
                continue;
            };
            let (outline, span) = (tracer.outline(file), written.site.span);
            let role = written.role;
            for root in outline.roots().filter(|root| !is_secret(outline, *root)) {
                for field in [root].into_iter().chain(outline.below(root)) {
                    let found = &outline.fields[field];
                    let is_inside = span == Span::default()
                        || (span.start <= found.span.start && found.span.end <= span.end);
                    if is_inside && !is_in_secret_generator(outline, field) {
                        let id = FieldId { file, field };
                        sources.add(found, LayerValue { id, role, layer });
                    }
                }
            }
        }
        sources
    }

    fn add(&mut self, field: &OutlineField, source: LayerValue) {
        let Some(value) = &field.value else {
            return;
        };
        if is_pattern(value) {
            self.patterns.push(PatternValue::new(source, field));
        }
        self.literal.entry(value.clone()).or_default().push(source);
        if matches!(
            source.role,
            LayerRole::Values | LayerRole::Parameters | LayerRole::Variables | LayerRole::Element
        ) {
            self.settings.push(source);
        }
    }
}

/// A finding shows its line, so none is traced into a Secret.
pub fn is_secret(outline: &Outline, field: usize) -> bool {
    outline.text_at(outline.root_of(field), &["kind"]) == "Secret"
        || is_in_secret_generator(outline, field)
}

fn is_in_secret_generator(outline: &Outline, field: usize) -> bool {
    let mut lineage = outline.lineage(field);
    lineage.any(|at| outline.fields[at].key() == Some("secretGenerator"))
}

/// The part of a template's path, as Helm prints it, that lies in its own chart's folder.
pub fn below_chart(template: &str) -> Option<&str> {
    Some(&template[template.rfind("templates/")?..])
}

pub fn is_pattern(value: &str) -> bool {
    Unknown::marks(value) || value.contains("{{")
}

impl Tracer<'_> {
    /// For a value in a build's stream.
    pub(super) fn candidates(&self, build: BuildId, built: FieldId) -> Vec<WriterCandidate> {
        let known = self.sources(build).candidates.lock();
        let mut known = known.unwrap_or_else(PoisonError::into_inner);
        let found = known.entry(built);
        found
            .or_insert_with(|| self.find_candidates(build, built))
            .clone()
    }

    fn find_candidates(&self, build: BuildId, built: FieldId) -> Vec<WriterCandidate> {
        let (sources, value) = (self.sources(build), self.field(built).text());
        let question = BuiltValue::new(self, built);
        let mut found = Vec::new();
        for &source in sources.literal.get(value).into_iter().flatten() {
            found.extend(
                question
                    .fit(source)
                    .map(|fit| WriterCandidate { source, fit }),
            );
        }
        for pattern in sources
            .patterns
            .iter()
            .filter(|pattern| pattern.may_yield(value))
        {
            let fit = match question.fit(pattern.source) {
                Some(Fit::Field) => Fit::Pattern,
                _ if pattern.is_composed_setting => Fit::Part,
                _ => continue,
            };
            found.push(WriterCandidate {
                source: pattern.source,
                fit,
            });
        }
        for &source in &sources.settings {
            let text = self.field(source.id).text();
            if (3..value.len()).contains(&text.len()) && value.contains(text) {
                found.push(WriterCandidate {
                    source,
                    fit: Fit::Part,
                });
            }
        }
        found.sort_by_cached_key(|&WriterCandidate { source, fit }| {
            Reverse((fit, question.likeness(source), source.layer))
        });
        let mut seen = FxHashSet::default();
        found.retain(|candidate| seen.insert(candidate.source.id));
        found
    }

    /// How many steps above these two fields are alike, the fields' own included.
    pub(super) fn shared_steps(&self, a: FieldId, b: FieldId) -> usize {
        let pairs = self.lineage(a).zip(self.lineage(b));
        pairs
            .take_while(|(a, b)| a.parent.is_some() && a.is_like(b))
            .count()
    }
}

/// One built value, with what is known of its object.
struct BuiltValue<'a> {
    tracer: &'a Tracer<'a>,
    built: FieldId,
    /// How many steps lead to it from its object's root.
    depth: usize,
    kind: &'a str,
    name: &'a str,
    /// The template that Helm says it came from, below the chart's folder.
    template: Option<&'a str>,
}

impl<'a> BuiltValue<'a> {
    fn new(tracer: &'a Tracer<'a>, built: FieldId) -> Self {
        let outline = tracer.outline(built.file);
        let root = outline.root_of(built.field);
        let source = tracer.helm_source_before(built.file, outline.fields[root].span.start);
        Self {
            tracer,
            built,
            depth: outline.lineage(built.field).count() - 1,
            kind: outline.text_at(root, &["kind"]),
            name: outline.text_at(root, &["metadata", "name"]),
            template: source.and_then(below_chart),
        }
    }

    /// Supposing that the source's value is the built one. `None` if it cannot have written it even so.
    fn fit(&self, source: LayerValue) -> Option<Fit> {
        let shared = self.tracer.shared_steps(self.built, source.id);
        let by_key = if shared > 0 { Fit::Field } else { Fit::Value };
        match source.role {
            LayerRole::Resources if shared == self.depth && self.may_be_object(source.id) => {
                Some(Fit::Field)
            }
            LayerRole::Patch if shared == self.depth => Some(Fit::Field),
            // A replacement copies from any object, though most often from a ConfigMap.
            LayerRole::Resources => {
                (self.of_object(source.id, &["kind"]) == "ConfigMap").then_some(Fit::Value)
            }
            // A template is read by lines, which do not show where a JSON patch's pointer leads.
            LayerRole::Patch => {
                (self.tracer.field(source.id).form == Form::Bytes).then_some(by_key)
            }
            LayerRole::Template => {
                (shared > 0 && self.may_be_template(source.id)).then_some(Fit::Field)
            }
            LayerRole::Edits => self.fit_of_edit(source.id, shared),
            _ => Some(by_key),
        }
    }

    fn fit_of_edit(&self, id: FieldId, shared: usize) -> Option<Fit> {
        let keys = Vec::from_iter(self.tracer.lineage(id).filter_map(OutlineField::key));
        let both_keys = (keys.first().copied(), self.tracer.field(self.built).key());
        let is_count = both_keys == (Some("count"), Some("replicas"));
        let is_own_layer = keys
            .iter()
            .any(|key| key.starts_with("patch") || matches!(*key, "target" | "valuesInline"));
        if is_own_layer || both_keys == (Some("name"), Some("name")) {
            None
        } else if shared > 0 || is_count {
            Some(Fit::Field)
        } else {
            keys.contains(&"literals").then_some(Fit::Value)
        }
    }

    /// What these keys lead to in a field's object: the document's root, or the item of a `List`.
    fn of_object(&self, id: FieldId, keys: &[&str]) -> &str {
        let outline = self.tracer.outline(id.file);
        let object = match Vec::from_iter(outline.lineage(id.field))[..] {
            [.., item, list, _] if outline.fields[list].key() == Some("items") => item,
            _ => outline.root_of(id.field),
        };
        outline.text_at(object, keys)
    }

    /// A build may add to a name at either end.
    fn may_be_object(&self, id: FieldId) -> bool {
        let name = self.of_object(id, &["metadata", "name"]);
        self.of_object(id, &["kind"]) == self.kind && (self.name.contains(name) || is_pattern(name))
    }

    fn may_be_template(&self, id: FieldId) -> bool {
        let path = &self.tracer.files[id.file].path;
        let name = path.file_name().unwrap_or_default();
        let is_partial = name.as_encoded_bytes().starts_with(b"_");
        is_partial || self.template.is_none_or(|own| path.ends_with(own))
    }

    /// Of the fields beside the source, how many the built map has too; then whether the objects' names are equal.
    fn likeness(&self, source: LayerValue) -> (bool, usize, usize) {
        let is_other_object = matches!(source.role, LayerRole::Resources | LayerRole::Patch)
            && !self
                .name
                .contains(self.of_object(source.id, &["metadata", "name"]));
        let shared = self.tracer.shared_steps(self.built, source.id);
        let [ours, theirs] = [self.built, source.id].map(|at| self.tracer.outline(at.file));
        let pairs = ours
            .lineage(self.built.field)
            .zip(theirs.lineage(source.id.field));
        let mut agreeing = 0;
        for (built, written) in pairs.skip(1).take(shared) {
            let key = ours.text_at(built, &["topologyKey"]);
            if !key.is_empty() && key == theirs.text_at(written, &["topologyKey"]) {
                agreeing += 1;
            }
        }
        // Values leave out the way to the Pod spec, so a few steps say as much as all of them.
        (!is_other_object, agreeing, shared.min(2))
    }
}
