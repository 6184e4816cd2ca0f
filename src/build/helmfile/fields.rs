//! The fields of a state, an environment or a release. Several files may write them, so each value keeps its place.

use std::collections::BTreeMap;

use crate::build::spec::SourcedNode;
use crate::yaml::Node;

/// For each field, all that was written for it, in order.
#[derive(Clone, Default)]
pub struct StateFields(BTreeMap<String, Vec<SourcedNode>>);

impl StateFields {
    /// As in Go, what is empty is as if it were not written.
    pub fn of(map: &SourcedNode) -> Self {
        let mut fields = Self::default();
        for entry in map.node.entries() {
            let value = &entry.value;
            let is_empty_list = value.is_list() && value.items().is_empty();
            if !value.is_null() && value.str() != Some("") && !is_empty_list {
                fields
                    .0
                    .insert(entry.key.to_string(), vec![map.part(value)]);
            }
        }
        fields
    }

    /// Lists are appended, maps merge, and a later scalar wins.
    pub fn append(&mut self, later: Self) {
        for (name, values) in later.0 {
            self.0.entry(name).or_default().extend(values);
        }
    }

    /// The same, but a later list replaces.
    pub fn overlay(&mut self, later: Self) {
        for (name, values) in &later.0 {
            if values.iter().any(|value| value.node.is_list()) {
                self.remove(name);
            }
        }
        self.append(later);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn all(&self, name: &str) -> &[SourcedNode] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn last(&self, name: &str) -> Option<&SourcedNode> {
        self.all(name).last()
    }

    /// A scalar, or the empty string.
    pub fn text(&self, name: &str) -> String {
        let last = self.last(name);
        last.and_then(|value| value.node.scalar())
            .unwrap_or_default()
    }

    pub fn items(&self, name: &str) -> Vec<SourcedNode> {
        let mut items = Vec::new();
        for list in self.all(name) {
            items.extend(list.node.items().iter().map(|item| list.part(item)));
        }
        items
    }

    pub fn scalars(&self, name: &str) -> Vec<String> {
        let lists = self.all(name).iter();
        lists.flat_map(|list| list.node.scalars()).collect()
    }

    /// The fields of a map.
    pub fn inner(&self, name: &str) -> Self {
        let mut fields = Self::default();
        for map in self.all(name) {
            fields.overlay(Self::of(map));
        }
        fields
    }

    /// The last value of each field.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &SourcedNode)> {
        let entries = self.0.iter();
        entries.filter_map(|(name, values)| Some((name, values.last()?)))
    }
}

/// A field that Go declares as a boolean takes YAML 1.1's words too.
pub fn boolean(node: &Node) -> Option<bool> {
    match node.str() {
        Some(word) => crate::yaml::parse_one(word).ok()?.bool(),
        None => node.bool(),
    }
}
