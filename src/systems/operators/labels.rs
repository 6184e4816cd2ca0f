//! The labels of an operator's Pods, layer by layer.

use super::format::{LabelLayer, OperatorRow};
use super::source::OperatorResource;
use super::syntax::{Segment, TextTemplate};
use crate::kube::{Labels, Location, Unknown, label};
use crate::yaml::{Node, path};

/// `made_up` stands for each value that cannot be known.
pub(super) fn of(
    row: &OperatorRow,
    source: &OperatorResource,
    shard: Option<usize>,
    made_up: &str,
) -> Labels {
    let mut labels = Labels::new();
    for layer in &row.labels {
        labels.extend(copied(layer, source));
        for (key, template) in &layer.set {
            if shard.is_some() || !template.has(&Segment::Shard) {
                let value = fill(template, source, shard);
                labels.insert(key.clone(), value.unwrap_or_else(|| made_up.into()));
            }
        }
        for key in layer.made_up_keys().into_iter().flat_map(|(_, keys)| keys) {
            labels.insert(key.clone(), made_up.into());
        }
        for map in layer
            .changing
            .iter()
            .filter_map(|field| source.get(field.path()))
        {
            for entry in map.entries() {
                labels.insert(entry.key.to_string(), made_up.into());
            }
        }
    }
    labels
}

/// Where a user would look for them: in the labels that are written for the Pods, or else at the resource's name.
pub(super) fn location(row: &OperatorRow, source: &OperatorResource) -> Location {
    let fields = row
        .labels
        .iter()
        .rev()
        .filter_map(|layer| layer.from.as_ref());
    let mut for_pods = fields.filter(|field| field.path().keys().next() != Some("metadata"));
    match for_pods.find(|field| source.get(field.path()).is_some()) {
        Some(field) => source.at(field.path()),
        None => source.at(&path!["metadata", "name"]),
    }
}

fn copied(layer: &LabelLayer, source: &OperatorResource) -> Labels {
    let map = layer
        .from
        .as_ref()
        .and_then(|field| source.get(field.path()));
    let mut labels = map.map(label::read).unwrap_or_default();
    labels.retain(|key, _| !layer.except.iter().any(|pattern| matches(pattern, key)));
    if !layer.keys.is_empty() {
        labels.retain(|key, _| layer.keys.iter().any(|pattern| matches(pattern, key)));
    }
    if let Some(field) = &layer.only {
        let listed = source.get(field.path()).map_or("", Node::text);
        labels.retain(|key, _| {
            listed
                .split(',')
                .any(|pattern| matches(pattern.trim(), key))
        });
    }
    labels
}

fn matches(pattern: &str, key: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => key.starts_with(start),
        None => key == pattern,
    }
}

/// `None` if a part of it is not known, or if it is too long: operators cut such values in ways of their own.
pub(super) fn fill(
    template: &TextTemplate,
    source: &OperatorResource,
    shard: Option<usize>,
) -> Option<String> {
    let mut value = String::new();
    for segment in template.segments() {
        match segment {
            Segment::Text(text) => value += text,
            Segment::Name => value += source.resource.name,
            Segment::Namespace => value += source.resource.namespace?,
            Segment::Shard => value += &shard?.to_string(),
            Segment::Field(path) => value += &source.get(path)?.scalar()?,
        }
    }
    (value.len() <= 63 || Unknown::marks(&value)).then_some(value)
}
