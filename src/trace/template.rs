//! The template that printed a built object, as the place of a map or a list that no layer writes whole.

use super::candidates::{LayerValue, below_chart, is_pattern};
use super::{FieldId, Tracer, Writer};
use crate::deployed::{BuildId, LayerRole};

impl Tracer<'_> {
    /// The field that stands in the object's template where the built one does, or else the nearest above it.
    pub(super) fn in_own_template(&self, build: BuildId, built: FieldId) -> Option<Writer> {
        let (layer, file) = self.own_template(build, built)?;
        let (stream, template) = (self.outline(built.file), self.outline(file));
        let mut way: Vec<_> = stream.lineage(built.field).collect();
        let kind = stream.text_at(way.pop()?, &["kind"]);
        let may_be_object = |root: &usize| {
            let written = template.text_at(*root, &["kind"]);
            written == kind || is_pattern(written)
        };
        let mut reached: Vec<_> = template.roots().filter(may_be_object).collect();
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
        Some(Writer {
            source: LayerValue {
                spot: FieldId { file, field },
                role: LayerRole::Template,
                layer,
            },
            is_sure: way.is_empty() && reached.len() == 1,
        })
    }

    /// The layer and the file of the template that Helm names above the object.
    ///
    /// Subcharts have templates of the same name, and a chart's folder need not have the chart's name. So this is the
    /// one whose path ends most like Helm's.
    fn own_template(&self, build: BuildId, built: FieldId) -> Option<(usize, usize)> {
        let named = self.helm_source_before(built.file, self.field(built).span.start)?;
        let in_chart = below_chart(named)?;
        let shared_ending = |file: usize| {
            let written = self.files[file].path.iter().rev();
            let pairs = written.zip(named.rsplit('/'));
            pairs.take_while(|(ours, theirs)| ours == theirs).count()
        };
        let layers = self[build].build.layers.iter().enumerate();
        layers
            .filter(|(_, layer)| layer.role == LayerRole::Template)
            .filter_map(|(index, layer)| Some((index, self.file_with(&layer.site)?)))
            .filter(|(_, file)| self.files[*file].path.ends_with(in_chart))
            .max_by_key(|(_, file)| shared_ending(*file))
    }
}
