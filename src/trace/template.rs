//! The template that printed a built object, as the place of a map or a list that no layer writes whole.

use std::path::Path;

use super::candidates::{LayerValue, below_chart, is_pattern};
use super::writer::Writer;
use super::{FieldId, Tracer};
use crate::deployed::{BuildId, LayerRole};

impl Tracer<'_> {
    /// The field that stands in the object's template where the built one does, or else the nearest above it.
    pub(super) fn in_own_template(&self, build: BuildId, built: FieldId) -> Option<Writer> {
        let (layer, file) = self.own_template(build, built)?;
        let (stream, template) = (self.outline(built.file), self.outline(file));
        let mut way: Vec<_> = stream.lineage(built.field).collect();
        let kind = stream.text_at(way.pop()?, &["kind"]);
        let mut reached = Vec::from_iter(template.roots());
        reached.retain(|root| {
            let written = template.text_at(*root, &["kind"]);
            written == kind || is_pattern(written)
        });
        while let Some(&step) = way.last() {
            let children = reached.iter().flat_map(|at| template.children(*at));
            let next: Vec<_> = children
                .filter(|child| template.fields[*child].is_like(&stream.fields[step]))
                .collect();
            if next.is_empty() {
                break;
            }
            reached = next;
            way.pop();
        }
        let field = *reached.first()?;
        let (id, role) = (FieldId { file, field }, LayerRole::Template);
        let is_sure = way.is_empty() && reached.len() == 1;
        Some(Writer::new(LayerValue { id, role, layer }, is_sure))
    }

    /// The layer and the file of the template that Helm names above the object.
    ///
    /// Subcharts have templates of the same name, and a chart's folder need not have the chart's name. So this is the
    /// one whose path ends most like Helm's.
    fn own_template(&self, build: BuildId, built: FieldId) -> Option<(usize, usize)> {
        let named = self.helm_source_before(built.file, self.field(built).span.start)?;
        let in_chart = below_chart(named)?;

        let layers = self[build].build.layers.iter().enumerate();
        layers
            .filter(|(_, layer)| layer.role == LayerRole::Template)
            .filter_map(|(index, layer)| Some((index, self.file_with(&layer.site)?)))
            .filter(|(_, file)| self.files[*file].path.ends_with(in_chart))
            .max_by_key(|(_, file)| shared_ending(&self.files[*file].path, named))
    }
}

/// How many names two paths share at their ends.
fn shared_ending(path: &Path, other: &str) -> usize {
    let pairs = path.iter().rev().zip(other.rsplit('/'));
    pairs.take_while(|(ours, theirs)| ours == theirs).count()
}
