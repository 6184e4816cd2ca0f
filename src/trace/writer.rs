//! Which field of one build's layers wrote a field of its output.

use rustc_hash::FxHashMap;

use super::candidates::{Fit, LayerValue, WriterCandidate, is_pattern};
use super::{FieldId, MarkerAnswer, Tracer};
use crate::deployed::{BuildId, LayerRole};

/// How many of a map's or a list's values are traced, to find who wrote it.
const MOST_WITNESSES: usize = 8;

#[derive(Clone, Copy)]
pub struct Writer {
    pub source: LayerValue,
    pub is_sure: bool,
}

impl Writer {
    pub fn new(source: LayerValue, is_sure: bool) -> Self {
        Self { source, is_sure }
    }
}

pub struct WriterSearch<'a> {
    tracer: Tracer<'a>,
    build: BuildId,
    /// The field's key is asked about, and not its value.
    on_key: bool,
    /// The values that a marked build could settle.
    doubts: &'a mut Vec<FieldId>,
}

impl<'a> WriterSearch<'a> {
    pub fn new(
        tracer: Tracer<'a>,
        build: BuildId,
        on_key: bool,
        doubts: &'a mut Vec<FieldId>,
    ) -> Self {
        Self {
            tracer,
            build,
            on_key,
            doubts,
        }
    }

    pub fn writer_of(&mut self, built: FieldId) -> Option<Writer> {
        if self.tracer.field(built).value.is_none() {
            return self.writer_of_collection(built);
        }
        let mut writer = self.writer_of_value(built)?;
        if !self.on_key
            && let Some(filling) = self.behind_placeholder(built, writer.source)
        {
            writer.source = filling;
        }
        Some(writer)
    }

    fn writer_of_value(&mut self, built: FieldId) -> Option<Writer> {
        let mut candidates = self.tracer.candidates(self.build, built);
        match self.tracer.traces.answers.get(&built) {
            Some(MarkerAnswer::Writer(source)) => return Some(Writer::new(*source, true)),
            Some(MarkerAnswer::Nobody) => {
                candidates.retain(|other| !self.tracer.can_mark(other.source))
            }
            None if !self.is_plain(&candidates) && !candidates.is_empty() => {
                self.doubts.push(built)
            }
            _ => {}
        }
        let (best, others) = candidates.split_first()?;
        let is_sure = best.fit >= Fit::Pattern && others.iter().all(|other| other.fit < best.fit);
        (best.fit > Fit::Part).then_some(Writer::new(best.source, is_sure))
    }

    /// Whether just one field can have written the value. A chart may use or ignore any value, so it is never plain.
    fn is_plain(&self, candidates: &[WriterCandidate]) -> bool {
        let fitting = candidates.iter().filter(|other| other.fit >= Fit::Pattern);
        let roles = Vec::from_iter(fitting.map(|candidate| candidate.source.role));
        self.tracer[self.build].is_complete()
            && matches!(roles[..], [LayerRole::Resources | LayerRole::Patch])
    }

    /// The written map or list that holds the most of its values; of those that hold as many, the last.
    fn writer_of_collection(&mut self, built: FieldId) -> Option<Writer> {
        let mut votes = FxHashMap::<FieldId, (usize, Writer)>::default();
        let mut nearest = None;
        for (steps, witness) in self.witnesses(built) {
            let Some(writer) = self.writer_of_value(witness) else {
                continue;
            };
            nearest.get_or_insert(writer);
            if let Some(above) = self.counterpart(witness, writer.source, steps) {
                let (count, holder) = votes
                    .entry(above.id)
                    .or_insert((0, Writer::new(above, false)));
                *count += 1;
                holder.is_sure |= writer.is_sure;
            }
        }
        let votes = votes.into_values();
        match votes.max_by_key(|(count, writer)| (*count, writer.source.layer, writer.source.id)) {
            Some((_, writer)) => Some(writer),
            None => self.writer_of_parts(built, nearest),
        }
    }

    /// The values that lie least far below a map or a list, each with its number of steps.
    fn witnesses(&self, built: FieldId) -> Vec<(usize, FieldId)> {
        let outline = self.tracer.outline(built.file);
        let mut values = Vec::new();
        for field in outline.below(built.field) {
            if outline.fields[field].value.is_some() {
                let way = outline.lineage(field).take_while(|at| *at != built.field);
                values.push((way.count(), FieldId { field, ..built }));
            }
        }
        values.sort_unstable();
        values.truncate(MOST_WITNESSES);
        values
    }

    /// For a map or a list that no layer writes whole. `nearest` wrote one of its values.
    fn writer_of_parts(&self, built: FieldId, nearest: Option<Writer>) -> Option<Writer> {
        let is_nearest_better = !self.on_key && nearest.is_some_and(|nearest| nearest.is_sure);
        match self.tracer.in_own_template(self.build, built) {
            Some(template) if template.is_sure || !is_nearest_better => Some(template),
            _ => Some(Writer::new(nearest?.source, false)),
        }
    }

    /// The written field that stands `steps` above the writer of `witness`, if the way there is the same as in the
    /// build. A value that a template fills in has no such way, and then the template's own field has it.
    fn counterpart(
        &self,
        witness: FieldId,
        writer: LayerValue,
        steps: usize,
    ) -> Option<LayerValue> {
        let tracer = self.tracer;
        let mut patterns = tracer.candidates(self.build, witness);
        patterns.retain(|candidate| candidate.fit == Fit::Pattern);
        let mut sources = [writer]
            .into_iter()
            .chain(patterns.iter().map(|pattern| pattern.source));
        let mut source = sources.find(|source| self.has_same_way(witness, *source, steps))?;
        let outline = tracer.outline(source.id.file);
        source.id.field = outline.lineage(source.id.field).nth(steps)?;
        // A whole file of values or of helpers is the place of no field.
        let is_whole_document = tracer.field(source.id).parent.is_none();
        let is_whole_object = tracer.lineage(witness).count() == steps + 1;
        (is_whole_object || !is_whole_document).then_some(source)
    }

    /// In values, one key alone does not show that its map is an item of a list.
    fn has_same_way(&self, witness: FieldId, source: LayerValue, steps: usize) -> bool {
        use LayerRole::{Patch, Resources, Template};
        let is_values = !matches!(source.role, Template | Resources | Patch);
        let holder = self.tracer.lineage(witness).nth(steps);
        let is_of_item = steps == 1 && holder.is_some_and(|holder| holder.key().is_none());
        let needed = if is_values && is_of_item { 2 } else { steps };
        self.tracer.shared_steps(witness, source.id) >= needed
    }

    /// The variable or the generator's element that fills a placeholder in `writer`. A template of values may pass it on
    /// under another name.
    fn behind_placeholder(&self, built: FieldId, writer: LayerValue) -> Option<LayerValue> {
        let value = self.tracer.field(built).text();
        self.filling(writer, value).or_else(|| {
            let mut settings = self.named_by(writer).into_iter().rev();
            settings.find_map(|setting| self.filling(setting, value))
        })
    }

    fn filling(&self, pattern: LayerValue, value: &str) -> Option<LayerValue> {
        self.named_by(pattern).into_iter().rfind(|source| {
            matches!(source.role, LayerRole::Variables | LayerRole::Element)
                && value.contains(self.tracer.field(source.id).text())
        })
    }

    /// The settings whose keys the placeholders in a field name.
    fn named_by(&self, pattern: LayerValue) -> Vec<LayerValue> {
        let text = self.tracer.field(pattern.id).text();
        if !is_pattern(text) {
            return Vec::new();
        }
        let names = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let settings = self.tracer.sources(self.build).settings.iter().copied();
        Vec::from_iter(settings.filter(|source| {
            let key = self.tracer.field(source.id).key();
            let name = key.and_then(|key| key.rsplit('.').next());
            name.is_some_and(|name| names.contains(&name))
        }))
    }
}
