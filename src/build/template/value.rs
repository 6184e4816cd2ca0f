//! The values of a template, with as much of their Go types as a template can tell apart.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;

use super::unknown;

#[derive(Clone, Debug, PartialEq)]
pub enum GoValue {
    Nil,
    Bool(bool),
    Int(i64),
    /// What Sprig's arithmetic yields. A function that wants an `int` refuses it.
    Int64(i64),
    Float(f64),
    Str(Rc<str>),
    List(Rc<[GoValue]>),
    /// Shared, as in Go: `set` and `merge` change it for all who hold it.
    Map(Rc<Map>),
}

#[derive(Debug, PartialEq)]
pub struct Map {
    pub go_type: MapType,
    pub entries: RefCell<BTreeMap<String, GoValue>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapType {
    /// `map[string]any`, the only one that Sprig's functions take.
    OfAny,
    /// `map[string]string`, in which `index` finds an empty string for a missing key.
    OfStrings,
    Struct,
}

impl GoValue {
    pub fn map<K: Into<String>>(
        go_type: MapType,
        entries: impl IntoIterator<Item = (K, Self)>,
    ) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value));
        Self::Map(Rc::new(Map {
            go_type,
            entries: RefCell::new(entries.collect()),
        }))
    }

    /// One that shares no map with this.
    pub fn deep_copy(&self) -> Self {
        match self {
            Self::List(items) => items.iter().map(Self::deep_copy).collect(),
            Self::Map(map) => {
                let entries = map.entries.borrow();
                let copies = entries.iter().map(|(key, value)| (key, value.deep_copy()));
                Self::map(map.go_type, copies)
            }
            other => other.clone(),
        }
    }

    /// Changes a map for all who hold it.
    pub fn set(&self, key: &str, value: Self) {
        if let Self::Map(map) = self {
            map.entries.borrow_mut().insert(key.into(), value);
        }
    }

    pub fn unknown(name: &str) -> Self {
        unknown::mark(name).into()
    }

    /// As Go reads JSON: every number is a float.
    pub fn from_json(json: &Json) -> Self {
        Self::convert(json, false)
    }

    /// As Go reads YAML: a whole number is an `int`.
    pub fn from_yaml(data: &Json) -> Self {
        Self::convert(data, true)
    }

    fn convert(json: &Json, keeps_integers: bool) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => match number.as_i64() {
                Some(whole) if keeps_integers => Self::Int(whole),
                _ => Self::Float(number.as_f64().unwrap_or_default()),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => items
                .iter()
                .map(|item| Self::convert(item, keeps_integers))
                .collect(),
            Json::Object(entries) => Self::map(
                MapType::OfAny,
                entries
                    .iter()
                    .map(|(key, value)| (key, Self::convert(value, keeps_integers))),
            ),
        }
    }

    /// As YAML, with its final newline.
    pub fn to_yaml(&self) -> String {
        crate::yaml::write(&self.to_json().into())
    }

    /// As Go writes it: a whole float has no fraction.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Nil => Json::Null,
            Self::Bool(truth) => (*truth).into(),
            Self::Int(number) | Self::Int64(number) => (*number).into(),
            Self::Float(number) if *number == (*number as i64) as f64 => (*number as i64).into(),
            Self::Float(number) => (*number).into(),
            Self::Str(text) => (**text).into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => {
                let entries = map.entries.borrow();
                let entries = entries.iter();
                entries.map(|(key, value)| (key, value.to_json())).collect()
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        match self {
            Self::Map(map) => map.entries.borrow().get(key).cloned(),
            _ => None,
        }
    }

    /// The name of the unknown value in it, if it is a string.
    pub fn unknown_name(&self) -> Option<&str> {
        match self {
            Self::Str(text) => unknown::name_in(text),
            _ => None,
        }
    }

    /// Whether it is not empty. `None` if that is unknown.
    pub fn truth(&self) -> Option<bool> {
        Some(match self {
            Self::Nil => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) if unknown::is_whole(text) => return None,
            Self::Str(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.entries.borrow().is_empty(),
        })
    }

    /// As Go's `reflect.Kind` prints.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Float(_) => "float64",
            Self::Str(_) => "string",
            Self::List(_) => "slice",
            Self::Map(map) if map.go_type == MapType::Struct => "struct",
            Self::Map(_) => "map",
        }
    }
}

impl From<bool> for GoValue {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<&str> for GoValue {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<String> for GoValue {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl<T: Into<GoValue>> FromIterator<T> for GoValue {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
