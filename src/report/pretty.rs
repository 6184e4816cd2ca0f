//! JSON as every report prints it.

use serde::Serialize;
use serde_json::Value;

use crate::{secrets, yaml};

/// Their values are strew's own words, which programs match on.
const OWN_FIELDS: [&str; 7] = [
    "rule", "ruleId", "id", "severity", "level", "reason", "status",
];

/// Indented, and without Secrets' values.
pub fn pretty(result: &impl Serialize) -> String {
    let text = yaml::write_json(result);
    // An escape can break up a value, so a text that has one gets the closer look too.
    if secrets::hide(&text) == text && !(secrets::any_noted() && text.contains('\\')) {
        return text;
    }
    let mut tree = serde_json::from_str(&text).expect("strew writes valid JSON");
    hide(&mut tree);
    yaml::write_json(&tree)
}

fn hide(value: &mut Value) {
    match value {
        Value::String(text) => *text = secrets::hide(text).into(),
        Value::Array(items) => items.iter_mut().for_each(hide),
        Value::Object(fields) => {
            for (name, mut value) in std::mem::take(fields) {
                if !(OWN_FIELDS.contains(&name.as_str()) && value.is_string()) {
                    hide(&mut value);
                }
                // A key that is no plain word is users' text, such as `Kind/namespace/name`.
                let is_own = name.chars().all(char::is_alphabetic);
                let name = if is_own {
                    name
                } else {
                    secrets::hide(&name).into()
                };
                fields.insert(name, value);
            }
        }
        _ => {}
    }
}
