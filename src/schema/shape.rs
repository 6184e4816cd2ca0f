//! A structural schema: the subset of JSON Schema that Kubernetes allows, with references resolved.

use std::sync::OnceLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value as Json, json};

use crate::yaml::{Path, path};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    IntOrString,
    #[default]
    Any,
}

/// Whether an optional field may be written as null.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    Allowed,
    /// The API server holds a null against a field's `enum` too, and no `enum` can list it.
    OutsideEnums,
    Refused,
}

#[derive(Debug, Default)]
pub struct Shape {
    pub(super) of: Type,
    pub(super) nullable: bool,
    pub(super) fields: Vec<(String, Shape)>,
    pub(super) required: Vec<String>,
    /// The items of a list, or the values of a map with free keys.
    pub(super) element: Option<Box<Shape>>,
    /// All else, under its JSON Schema name: description, default, limits and Kubernetes extensions.
    pub(super) keywords: Vec<(String, Json)>,
    pattern: OnceLock<Option<Regex>>,
}

impl Shape {
    pub fn of<T: JsonSchema>(nulls: Nulls) -> Self {
        let root = SchemaSettings::draft2020_12()
            .into_generator()
            .into_root_schema_for::<T>()
            .to_value();
        let mut shape = Self::default();
        shape.absorb(&root, &root["$defs"], nulls, true);
        shape
    }

    fn absorb(&mut self, schema: &Json, definitions: &Json, nulls: Nulls, describe: bool) {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let text = value.as_str().unwrap_or_default();
            match keyword.as_str() {
                "type" => strings(value)
                    .iter()
                    .for_each(|name| self.take_type(name, nulls)),
                "x-kubernetes-int-or-string" => self.of = Type::IntOrString,
                "required" => self.required.extend(strings(value)),
                "properties" => {
                    for (name, field) in value.as_object().into_iter().flatten() {
                        let field = Self::child(field, definitions, nulls, describe);
                        self.fields.push((name.clone(), field));
                    }
                }
                "items" | "additionalProperties" if value.is_object() => {
                    self.element = Some(Box::new(Self::child(value, definitions, nulls, describe)))
                }
                "$ref" | "anyOf" | "$defs" | "$schema" | "title" | "additionalProperties" => {}
                "default" if value.is_null() => {}
                "description" if !describe => {}
                "description" => self.set(keyword, text.replace('\n', " ").into()),
                "enum" => self.set(keyword, strings(value).into()),
                "format" if text.starts_with("uint") => self.set(keyword, "int64".into()),
                _ => self.set(keyword, value.clone()),
            }
        }
        // After the field's own keywords, which win over those of its type.
        for alternative in schema["anyOf"].as_array().into_iter().flatten() {
            self.absorb(alternative, definitions, nulls, describe);
        }
        let reference = schema["$ref"].as_str().unwrap_or_default();
        if let Some(name) = reference.strip_prefix("#/$defs/") {
            // The prose of the core types is what makes upstream's CRDs too large for `kubectl apply`.
            let describe = describe && !name.starts_with("io.k8s.");
            self.absorb(&definitions[name], definitions, nulls, describe);
        }
    }

    fn child(schema: &Json, definitions: &Json, nulls: Nulls, describe: bool) -> Self {
        let mut shape = Self::default();
        shape.absorb(schema, definitions, nulls, describe);
        shape.nullable &= nulls != Nulls::OutsideEnums || shape.keyword("enum").is_none();
        shape
    }

    fn take_type(&mut self, name: &str, nulls: Nulls) {
        self.of = match name {
            "object" => Type::Object,
            "array" => Type::Array,
            "string" => Type::String,
            "integer" => Type::Integer,
            "number" => Type::Number,
            "boolean" => Type::Boolean,
            _ => return self.nullable = nulls != Nulls::Refused,
        };
    }

    fn set(&mut self, keyword: &str, value: Json) {
        if self.keyword(keyword).is_none() {
            self.keywords.push((keyword.into(), value));
        }
    }

    pub(super) fn keyword(&self, name: &str) -> Option<&Json> {
        self.keywords
            .iter()
            .find(|(keyword, _)| keyword == name)
            .map(|(_, value)| value)
    }

    /// The shape of the value under `key`.
    pub fn field(&self, key: &str) -> Option<&Shape> {
        self.fields
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, shape)| shape)
            .or(self.element.as_deref())
    }

    pub fn element(&self) -> Option<&Shape> {
        self.element.as_deref()
    }

    /// The shortest path through maps to a field of this name.
    pub fn path_to(&self, field: &str) -> Option<Path> {
        if self.field_names().any(|name| name == field) {
            return Some(path![field]);
        }
        let maps = self.fields.iter().filter(|(name, _)| name != "status");
        maps.filter_map(|(name, shape)| Some(path![name.as_str()].join(&shape.path_to(field)?)))
            .min_by_key(|path| path.steps().len())
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|(name, _)| name.as_str())
    }

    /// Whether a map may hold keys that the shape does not know.
    pub fn is_open(&self) -> bool {
        self.keyword("x-kubernetes-preserve-unknown-fields")
            .is_some()
            || self.fields.is_empty()
    }

    pub(super) fn pattern(&self) -> Option<&Regex> {
        self.pattern
            .get_or_init(|| Regex::new(self.keyword("pattern")?.as_str()?).ok())
            .as_ref()
    }

    pub(super) fn type_name(&self) -> Option<&'static str> {
        match self.of {
            Type::Object => Some("object"),
            Type::Array => Some("array"),
            Type::String => Some("string"),
            Type::Integer => Some("integer"),
            Type::Number => Some("number"),
            Type::Boolean => Some("boolean"),
            Type::IntOrString | Type::Any => None,
        }
    }

    fn write(&self, mut schema: Map<String, Json>, child: fn(&Shape) -> Json) -> Json {
        if !self.required.is_empty() {
            schema.insert("required".into(), self.required.clone().into());
        }
        if !self.fields.is_empty() {
            let fields = self.fields.iter();
            let fields = fields.map(|(name, shape)| (name.clone(), child(shape)));
            schema.insert("properties".into(), fields.collect());
        }
        if let Some(element) = &self.element {
            let keyword = match self.of {
                Type::Array => "items",
                _ => "additionalProperties",
            };
            schema.insert(keyword.into(), child(element));
        }
        schema.into()
    }

    /// As a CRD states it.
    pub fn open_api(&self) -> Json {
        let mut schema = Map::new();
        match self.type_name() {
            Some(name) => schema.insert("type".into(), name.into()),
            None => schema.insert("x-kubernetes-int-or-string".into(), true.into()),
        };
        if self.nullable {
            schema.insert("nullable".into(), true.into());
        }
        schema.extend(self.keywords.iter().cloned());
        self.write(schema, Self::open_api)
    }

    /// As an editor wants it: plain JSON Schema, with unknown fields refused.
    pub fn json_schema(&self) -> Json {
        let mut types = match (self.type_name(), self.of) {
            (Some(name), _) => vec![name],
            (None, Type::IntOrString) => vec!["integer", "string"],
            (None, _) => return json!({}),
        };
        if self.nullable {
            types.push("null");
        }
        let mut schema = Map::new();
        match types[..] {
            [only] => schema.insert("type".into(), only.into()),
            _ => schema.insert("type".into(), types.into()),
        };
        schema.extend(self.keywords.iter().cloned());
        schema.retain(|name, _| !name.starts_with("x-") && name != "format");
        if self.nullable
            && let Some(Json::Array(values)) = schema.get_mut("enum")
        {
            values.push(Json::Null);
        }
        if !self.is_open() {
            schema.insert("additionalProperties".into(), false.into());
        }
        self.write(schema, Self::json_schema)
    }
}

/// Of a list, or of a single value.
fn strings(value: &Json) -> Vec<String> {
    match value {
        Json::Array(items) => items.iter().flat_map(strings).collect(),
        other => Vec::from_iter(other.as_str().map(String::from)),
    }
}
