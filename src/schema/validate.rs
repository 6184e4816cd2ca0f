//! Judges a tree against a shape as the API server would, CEL rules aside, and says what was probably meant.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value as Json;

use super::shape::{Shape, Type};
use crate::wording::{code_list, count, did_you_mean, nearest};
use crate::yaml::{Node, Path, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViolationKind {
    UnknownField,
    MissingField,
    Null,
    WrongType,
    UnknownValue,
    Limit,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub breach: ViolationKind,
    pub path: Path,
    pub message: String,
    pub help: String,
    /// The allowed value that differs from the written one only in case.
    pub recased: Option<String>,
}

impl Shape {
    /// All that is wrong with `node`, which stands at `path`.
    pub fn validate(&self, node: &Node, path: &Path) -> Vec<Violation> {
        let mut validator = Validator {
            path: path.clone(),
            found: Vec::new(),
        };
        validator.node(self, node);
        validator.found
    }

    pub(super) fn fits(&self, node: &Node) -> bool {
        match (self.of, &node.value) {
            (Type::Integer, Value::Int(number)) => {
                self.keyword("format")
                    .is_none_or(|format| format != "int32")
                    || i32::try_from(*number).is_ok()
            }
            (Type::Object, Value::Map(_))
            | (Type::Array, Value::List(_))
            | (Type::String | Type::IntOrString, Value::Str(_))
            | (Type::Number | Type::IntOrString, Value::Int(_))
            | (Type::Number, Value::Float(_))
            | (Type::Boolean, Value::Bool(_))
            | (Type::Any, _) => true,
            _ => false,
        }
    }

    pub(super) fn choices(&self) -> Option<Vec<&str>> {
        let values = self.keyword("enum")?.as_array()?;
        Some(values.iter().filter_map(Json::as_str).collect())
    }
}

struct Validator {
    path: Path,
    found: Vec<Violation>,
}

impl Validator {
    /// `predicate` completes a sentence about the value at hand.
    fn report(&mut self, breach: ViolationKind, predicate: &str, help: impl Into<String>) {
        let message = match self.path.steps() {
            [] => format!("the document {predicate}"),
            _ => format!("`{}` {predicate}", self.path),
        };
        self.found.push(Violation {
            breach,
            path: self.path.clone(),
            message,
            help: help.into(),
            recased: None,
        });
    }

    fn node(&mut self, shape: &Shape, node: &Node) {
        if node.is_null() {
            if !shape.nullable && shape.of != Type::Any && shape.keyword("default").is_none() {
                let what = "is null: `kubectl apply` drops it, and server-side apply refuses it";
                self.report(ViolationKind::Null, what, "give it a value, or remove it");
            }
        } else if !shape.fits(node) {
            self.wrong_type(shape, node);
        } else if let Some(text) = node.str() {
            self.string(shape, text);
        } else if let Some(number) = node.int() {
            self.bounds(shape, ["minimum", "maximum"], number, None);
        } else if shape.of == Type::Object {
            self.map(shape, node);
        } else if let Some(element) = &shape.element {
            let size = node.items().len() as i64;
            self.bounds(shape, ["minItems", "maxItems"], size, Some("item"));
            for (index, item) in node.items().iter().enumerate() {
                self.path.push(index);
                self.node(element, item);
                self.path.pop();
            }
        }
    }

    fn wrong_type(&mut self, shape: &Shape, node: &Node) {
        let (wanted, help) = match (shape.of, &node.value) {
            (Type::String, Value::Int(_) | Value::Float(_) | Value::Bool(_)) => {
                ("a string", "put it in quotes")
            }
            (Type::String, _) => ("a string", "write a single value"),
            (Type::IntOrString, _) => ("a whole number or a string", "put it in quotes"),
            (Type::Integer, Value::Int(_)) => ("a 32-bit number", "use a smaller number"),
            (Type::Integer | Type::Number, _) => {
                ("a whole number", "write digits alone, without quotes")
            }
            (Type::Boolean, _) => ("a boolean", "write `true` or `false`, without quotes"),
            (Type::Array, _) => ("a list", "put it in brackets, or start each item with `- `"),
            (Type::Object | Type::Any, _) => ("a map", "write `key: value` pairs below it"),
        };
        let found = match node.scalar().filter(|_| node.str().is_none()) {
            Some(text) => format!("{} ({text})", node.type_name()),
            None => node.type_name().into(),
        };
        let what = format!("must be {wanted}, but it is {found}");
        self.report(ViolationKind::WrongType, &what, help);
    }

    /// `found` is a count of `unit`, or with none, the value itself.
    fn bounds(&mut self, shape: &Shape, keywords: [&str; 2], found: i64, unit: Option<&str>) {
        let (side, bound) = match keywords.map(|name| shape.keyword(name)?.as_i64()) {
            [Some(least), _] if found < least => ("least", least),
            [_, Some(most)] if found > most => ("most", most),
            _ => return,
        };
        let (what, bound) = match unit {
            Some(unit) => (
                format!("has {}", count(found as usize, unit)),
                count(bound as usize, unit),
            ),
            None => (format!("is {found}"), bound.to_string()),
        };
        let help = format!("the {side} allowed is {bound}");
        self.report(ViolationKind::Limit, &what, help);
    }

    fn string(&mut self, shape: &Shape, text: &str) {
        if let Some(choices) = shape.choices().filter(|choices| !choices.contains(&text)) {
            let help = nearest(text, choices.iter().copied()).map_or_else(
                || format!("use one of {}", code_list(&choices)),
                did_you_mean,
            );
            let recased = choices
                .iter()
                .find(|choice| choice.eq_ignore_ascii_case(text));
            return self.found.push(Violation {
                breach: ViolationKind::UnknownValue,
                path: self.path.clone(),
                message: format!("`{text}` is not a value of `{}`", self.path.field()),
                help,
                recased: recased.map(|choice| choice.to_string()),
            });
        }
        let before = self.found.len();
        let length = text.chars().count() as i64;
        self.bounds(shape, ["minLength", "maxLength"], length, Some("character"));
        let format = shape.keyword("format").and_then(Json::as_str);
        let help = match (format, shape.pattern()) {
            _ if self.found.len() > before => return,
            (Some("byte"), _) if !is_base64(text) => "it must be base64, on one line".into(),
            (Some("date-time"), _) if !is_date_time(text) => {
                "it must be a time such as `2026-01-31T12:00:00Z`".into()
            }
            (_, Some(pattern)) if !pattern.is_match(text) => format!("it must match `{pattern}`"),
            _ => return,
        };
        self.report(ViolationKind::Limit, "is malformed", help);
    }

    fn map(&mut self, shape: &Shape, node: &Node) {
        let mut meant = Vec::new();
        for entry in node.entries() {
            self.path.push(entry.key.as_str());
            match shape.field(&entry.key) {
                Some(field) => self.node(field, &entry.value),
                None if shape.is_open() => {}
                None => {
                    let near = nearest(&entry.key, shape.field_names());
                    meant.extend(near);
                    let help = near.map_or_else(|| where_else(shape, &entry.key), did_you_mean);
                    self.report(ViolationKind::UnknownField, "is not a known field", help);
                }
            }
            self.path.pop();
        }
        for name in &shape.required {
            if node.entry(name).is_none() && !meant.contains(&name.as_str()) {
                self.path.push(name.as_str());
                let help = format!("add `{name}`");
                self.report(ViolationKind::MissingField, "is required", help);
                self.path.pop();
            }
        }
    }
}

/// The help for a key that is no slip for one of the map's own.
fn where_else(shape: &Shape, key: &str) -> String {
    let mut fields = shape.fields.iter();
    match fields.find(|(_, field)| field.field_names().any(|name| name == key)) {
        Some((parent, _)) => format!("it belongs under `{parent}`"),
        None => format!("the fields here are {}", code_list(shape.field_names())),
    }
}

/// Padded, and not empty. The API server does not look at the spare bits of the last digit.
fn is_base64(text: &str) -> bool {
    let digits = text
        .strip_suffix("==")
        .or(text.strip_suffix('='))
        .unwrap_or(text);
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && digits
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
}

/// RFC 3339 without leap seconds, which is far narrower than what jiff reads as a timestamp.
fn is_date_time(text: &str) -> bool {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"^(\d{4}-\d\d-\d\d)[Tt]([01]\d|2[0-3])(:[0-5]\d){2}(\.\d+)?([Zz]|[+-]\d\d:\d\d)$",
        )
        .ok()
    });
    FORM.as_ref()
        .and_then(|form| form.captures(text))
        .is_some_and(|parts| parts[1].parse::<jiff::civil::Date>().is_ok())
}
