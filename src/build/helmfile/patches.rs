//! What helmfile has kustomize do to a release's objects.

use super::reader::StateReader;
use super::release::HelmfileRelease;
use super::unknowns;

use crate::build::spec::{BuildStep, SourcedNode, Values};
use crate::deployed::BuildGap;
use crate::yaml::{Node, Null};

impl HelmfileRelease<'_> {
    /// Its patches and transformers, in helmfile's order. Neighbours in one file share a step.
    pub fn steps(&self, reader: &mut StateReader) -> Result<Vec<BuildStep>, BuildGap> {
        let mut steps: Vec<SourcedNode> = Vec::new();
        for field in ["jsonPatches", "strategicMergePatches", "transformers"] {
            for map in self.maps_under(reader, field)? {
                let (list, entry) = kustomization_entry(field, map.node);
                let mut step = steps
                    .pop_if(|last| last.site.text == map.site.text)
                    .unwrap_or(SourcedNode {
                        site: map.site,
                        node: Node::default(),
                    });
                step.node.slot(list).list().push(entry);
                steps.push(step);
            }
        }
        if let Some(namespace) = self.fields.last("forceNamespace") {
            let mut step = namespace.part(&Node::default());
            *step.node.slot("namespace") = namespace.node.clone();
            steps.push(step);
        }
        Ok(steps.into_iter().map(BuildStep::Kustomize).collect())
    }

    fn maps_under(
        &self,
        reader: &mut StateReader,
        field: &str,
    ) -> Result<Vec<SourcedNode>, BuildGap> {
        let mut maps = Vec::new();
        for mut entry in self.fields.items(field) {
            if entry.node.is_map() {
                unknowns::settle(reader, &mut entry, "");
                maps.push(entry);
            } else if let Some(file) = self.file_named(reader, &entry)? {
                maps.extend(self.maps_in(reader, &file)?);
            }
        }
        Ok(maps)
    }

    /// A `chart` that is a kustomization is wrapped in another, which has the release's namespace and some of its values.
    pub fn wrapper(
        &self,
        reader: &StateReader,
        values: &[Values],
        namespace: Option<&str>,
    ) -> Option<BuildStep> {
        let mut fields = Node::default();
        for layer in values {
            match layer {
                Values::Inline(map) => fields.merge(&map.node, Null::Replaces),
                Values::File(place) => {
                    fields.merge(&reader.context.document_in(place), Null::Replaces)
                }
            }
        }
        fields.retain(|key| matches!(key, "namePrefix" | "nameSuffix" | "namespace" | "images"));
        if let Some(namespace) = namespace {
            *fields.slot("namespace") = namespace.into();
        }
        fields.map_spans(&|_| self.site.span);
        if fields.entries().is_empty() {
            return None;
        }
        let site = self.site.clone();
        Some(BuildStep::Kustomize(SourcedNode { site, node: fields }))
    }
}

/// The list of a kustomization that a map of a release's field goes into, and its entry there.
fn kustomization_entry(field: &str, map: Node) -> (&'static str, Node) {
    match field {
        "transformers" => ("transformers", map),
        "jsonPatches" => ("patches", map),
        _ => {
            let mut entry = Node::default();
            *entry.slot("patch") = map;
            ("patches", entry)
        }
    }
}
