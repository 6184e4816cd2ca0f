//! The fields of a shape as a flat list, for people to read.

use serde_json::Value as Json;

use super::shape::{Shape, Type};

/// One field, with what its schema says of it.
pub struct FieldReference {
    /// Such as `spec.primary.replicas`, with `[]` for the items of a list.
    pub path: String,
    pub type_name: String,
    pub description: String,
    /// Each a few words, such as `required` or `at most 100`.
    pub limits: Vec<String>,
}

/// The keywords that limit a value, with the words before and after their number.
const LIMITS: [(&str, &str, &str); 6] = [
    ("default", "default ", ""),
    ("minimum", "at least ", ""),
    ("maximum", "at most ", ""),
    ("minItems", "at least ", " items"),
    ("maxItems", "at most ", " items"),
    ("maxLength", "at most ", " characters"),
];

impl Shape {
    /// Every field that has a description. Those inside Kubernetes' own types have none.
    pub fn reference(&self, prefix: &str) -> Vec<FieldReference> {
        let mut listed = Vec::new();
        for (name, shape) in &self.fields {
            let Some(description) = shape.keyword("description").and_then(Json::as_str) else {
                continue;
            };
            let path = format!("{prefix}.{name}");
            listed.push(FieldReference {
                path: path.clone(),
                type_name: shape.describe_type(),
                description: description.into(),
                limits: shape.limits(self.required.contains(name)),
            });
            listed.extend(match (shape.of, shape.element()) {
                (Type::Array, Some(item)) => item.reference(&format!("{path}[]")),
                _ => shape.reference(&path),
            });
        }
        listed
    }

    fn describe_type(&self) -> String {
        match (self.of, self.element()) {
            (Type::Array, Some(item)) => format!("list of {}", item.describe_type()),
            (Type::Object, Some(value)) => format!("map of {}", value.describe_type()),
            (Type::IntOrString, _) => "integer or string".into(),
            _ => self.type_name().unwrap_or("any").into(),
        }
    }

    fn limits(&self, is_required: bool) -> Vec<String> {
        let mut limits = Vec::new();
        if is_required {
            limits.push("required".into());
        }
        if let Some(choices) = self.keyword("enum").and_then(Json::as_array) {
            let choices = choices.iter().filter_map(Json::as_str);
            let choices: Vec<_> = choices.map(|choice| format!("`{choice}`")).collect();
            limits.push(format!("one of {}", choices.join(", ")));
        }
        for (keyword, before, after) in LIMITS {
            if let Some(value) = self.keyword(keyword) {
                limits.push(format!("{before}{value}{after}"));
            }
        }
        limits
    }
}
