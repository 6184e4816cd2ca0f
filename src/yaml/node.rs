//! The tree: JSON's data model, with a span on every key and value.

use serde::ser::{Serialize, Serializer};
use serde_json::Value as Json;

use super::{Path, Step};

pub type Text = compact_str::CompactString;

/// A range of bytes in a file's decoded text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Offsets fit, since files are capped far below 4 GiB.
    pub fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end.max(start) as u32,
        }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn of(self, text: &str) -> &str {
        text.get(self.range()).unwrap_or_default()
    }

    pub fn holds(self, offset: usize) -> bool {
        self.range().contains(&offset)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub value: Value,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Text),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Text,
    pub key_span: Span,
    pub value: Node,
}

static NULL: Node = Node {
    value: Value::Null,
    span: Span { start: 0, end: 0 },
};

/// `node["a"]["b"]` is null where anything on the way is missing.
impl std::ops::Index<&str> for Node {
    type Output = Node;

    fn index(&self, key: &str) -> &Node {
        self.entry(key).map_or(&NULL, |entry| &entry.value)
    }
}

impl Node {
    pub fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value {
            entries
        } else {
            &[]
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value {
            items
        } else {
            &[]
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn str(&self) -> Option<&str> {
        if let Value::Str(text) = &self.value {
            Some(text)
        } else {
            None
        }
    }

    /// The string, or the empty one.
    pub fn text(&self) -> &str {
        self.str().unwrap_or_default()
    }

    pub fn int(&self) -> Option<i64> {
        if let Value::Int(number) = self.value {
            Some(number)
        } else {
            None
        }
    }

    pub fn bool(&self) -> Option<bool> {
        if let Value::Bool(truth) = self.value {
            Some(truth)
        } else {
            None
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    /// A string, number or boolean as text.
    pub fn scalar(&self) -> Option<String> {
        match &self.value {
            Value::Str(text) => Some(text.to_string()),
            Value::Bool(truth) => Some(truth.to_string()),
            Value::Int(number) => Some(number.to_string()),
            Value::Float(number) => Some(number.to_string()),
            _ => None,
        }
    }

    /// The scalars of a list, as text.
    pub fn scalars(&self) -> Vec<String> {
        self.items().iter().filter_map(Node::scalar).collect()
    }

    pub fn type_name(&self) -> &'static str {
        match self.value {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Float(_) => "a number",
            Value::Str(_) => "a string",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        }
    }

    pub fn at(&self, path: &Path) -> Option<&Node> {
        path.steps().iter().try_fold(self, |node, step| match step {
            Step::Key(key) => node.entry(key).map(|entry| &entry.value),
            Step::Index(index) => node.items().get(*index),
        })
    }

    /// What to underline for `path`: its key, its value, or else the key of the nearest field above that exists.
    pub fn locate(&self, path: &Path, on_key: bool) -> Span {
        let (mut node, mut key) = (self, None);
        for step in path.steps() {
            let next = match step {
                Step::Key(name) => node
                    .entry(name)
                    .map(|entry| (&entry.value, Some(entry.key_span))),
                Step::Index(index) => node.items().get(*index).map(|item| (item, None)),
            };
            let Some(next) = next else {
                return key.unwrap_or(node.span);
            };
            (node, key) = next;
        }
        let collection = !node.entries().is_empty() || !node.items().is_empty();
        match key {
            Some(key) if on_key || node.span.start == node.span.end => key,
            Some(key) if collection && key.end <= node.span.end => Span {
                end: node.span.end,
                ..key
            },
            _ => node.span,
        }
    }

    /// Calls `visit` on this node and all below it, parents first, but not below one for which it returns false.
    pub fn walk<'a>(&'a self, path: &mut Path, visit: &mut impl FnMut(&Path, &'a Node) -> bool) {
        if !visit(path, self) {
            return;
        }
        let keyed = self
            .entries()
            .iter()
            .map(|entry| (Step::Key(entry.key.clone()), &entry.value));
        for (step, child) in keyed.chain(
            self.items()
                .iter()
                .enumerate()
                .map(|(at, item)| (Step::Index(at), item)),
        ) {
            path.push(step);
            child.walk(path, visit);
            path.pop();
        }
    }

    /// The value under `key`, made null if it is missing. Anything but a map becomes one.
    pub fn slot(&mut self, key: &str) -> &mut Node {
        if !self.is_map() {
            self.value = Value::Map(Vec::new());
        }
        let Value::Map(entries) = &mut self.value else {
            unreachable!("it was just made a map")
        };
        let at = entries
            .iter()
            .position(|entry| entry.key == key)
            .unwrap_or_else(|| {
                entries.push((key.to_owned(), Json::Null).into());
                entries.len() - 1
            });
        &mut entries[at].value
    }

    /// The items, to change. Anything but a list becomes one.
    pub fn list(&mut self) -> &mut Vec<Node> {
        if !self.is_list() {
            self.value = Value::List(Vec::new());
        }
        let Value::List(items) = &mut self.value else {
            unreachable!("it was just made a list")
        };
        items
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        if let Value::Map(entries) = &mut self.value {
            entries.retain(|entry| keep(&entry.key));
        }
    }

    /// In every string below it, but not in keys.
    pub fn replace_text(&mut self, old: &str, new: &str) {
        match &mut self.value {
            Value::Str(text) => *text = text.replace(old, new).into(),
            Value::List(items) => items
                .iter_mut()
                .for_each(|item| item.replace_text(old, new)),
            Value::Map(entries) => entries
                .iter_mut()
                .for_each(|entry| entry.value.replace_text(old, new)),
            _ => {}
        }
    }

    pub fn map_spans(&mut self, change: &impl Fn(Span) -> Span) {
        self.span = change(self.span);
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(|item| item.map_spans(change)),
            Value::Map(entries) => entries.iter_mut().for_each(|entry| {
                entry.key_span = change(entry.key_span);
                entry.value.map_spans(change);
            }),
            _ => {}
        }
    }

    /// The data alone, with keys in order: equal for two nodes that differ only in layout.
    pub fn data(&self) -> Json {
        let mut json = serde_json::to_value(self).unwrap_or_default();
        json.sort_all_objects();
        json
    }
}

impl From<(String, Json)> for Entry {
    fn from((key, value): (String, Json)) -> Self {
        Self {
            key: key.into(),
            key_span: Span::default(),
            value: value.into(),
        }
    }
}

impl From<Json> for Node {
    fn from(json: Json) -> Self {
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(truth) => Value::Bool(truth),
            Json::Number(n) => n
                .as_i64()
                .map_or_else(|| Value::Float(n.as_f64().unwrap_or_default()), Value::Int),
            Json::String(text) => Value::Str(text.into()),
            Json::Array(items) => Value::List(items.into_iter().map(Node::from).collect()),
            Json::Object(entries) => Value::Map(entries.into_iter().map(Entry::from).collect()),
        };
        Self {
            value,
            span: Span::default(),
        }
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self {
            value: Value::Str(text.into()),
            span: Span::default(),
        }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(truth) => serializer.serialize_bool(*truth),
            Value::Int(number) => serializer.serialize_i64(*number),
            Value::Float(number) => serializer.serialize_f64(*number),
            Value::Str(text) => serializer.serialize_str(text),
            Value::List(items) => serializer.collect_seq(items),
            Value::Map(entries) => {
                serializer.collect_map(entries.iter().map(|e| (e.key.as_str(), &e.value)))
            }
        }
    }
}
