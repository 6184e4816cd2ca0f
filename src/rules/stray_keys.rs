//! Keys that are none of their map's fields.

use crate::wording::{did_you_mean, nearest};
use crate::yaml::Node;

pub(super) const SELECTOR_FIELDS: [&str; 2] = ["matchLabels", "matchExpressions"];

pub(super) fn stray_key<'a>(map: &'a Node, fields: &[&str]) -> Option<&'a str> {
    let mut keys = map.entries().iter().map(|entry| entry.key.as_str());
    keys.find(|key| !fields.contains(key))
}

/// Whether a constraint or a term has only these fields, and its selector only those of a selector.
pub(super) fn is_tidy(rule: &Node, fields: &[&str]) -> bool {
    stray_key(rule, fields).is_none()
        && stray_key(&rule["labelSelector"], &SELECTOR_FIELDS).is_none()
}

/// `otherwise` is the advice for a key that is no slip for any of `fields`.
pub(super) fn help_for_stray(key: &str, fields: [&str; 2], otherwise: &str) -> String {
    let advice = nearest(key, fields).map_or(otherwise.into(), did_you_mean);
    format!("`{key}` is not a field, and is refused or dropped; {advice}")
}
