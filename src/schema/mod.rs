//! CRDs and JSON Schemas from the Rust types, and validation against them.
//!
//! A limit is stated once, on a type. `Shape` is what all three uses derive from.

mod crd;
mod lenient;
mod reference;
mod shape;
mod validate;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use crd::{Column, Crd, Names, READY, Schema, open_status, status_with_conditions};
pub use reference::FieldReference;
pub use shape::{Nulls, Shape};
pub use validate::{Violation, ViolationKind};

use crate::failure::{Failure, Result};
use crate::yaml;

/// Reads a file of strew's own, in which any departure from the type is a failure.
pub fn read_strictly<T: JsonSchema + DeserializeOwned>(
    name: &str,
    text: &str,
) -> Result<(T, yaml::Node)> {
    let mut root = yaml::parse_one(text)
        .map_err(|problem| Failure::at(name, text, problem.span, problem.message))?;
    if root.is_null() {
        root = serde_json::json!({}).into();
    }
    let shape = Shape::of::<T>(Nulls::Allowed);
    let violations = shape.validate(&root, &yaml::Path::default());
    if let Some(violation) = violations.into_iter().next() {
        let on_key = violation.breach == ViolationKind::UnknownField;
        let span = root.locate(&violation.path, on_key);
        return Err(Failure::at(name, text, span, violation.message).help(violation.help));
    }
    let typed = shape
        .read_lenient(&root)
        .ok_or_else(|| Failure::at(name, text, root.span, "a value here is out of range"))?;
    Ok((typed, root))
}
