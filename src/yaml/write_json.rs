//! JSON for people and for programs.

use crate::wording::is_unsafe;

/// JSON, with `\u` escapes for what a terminal or a workflow runner would obey.
pub fn write_json(value: &impl serde::Serialize) -> String {
    let mut json =
        serde_json::to_string_pretty(value).expect("reports have only string keys") + "\n";
    if json.contains("##[") {
        json = json.replace("##[", "##\\u005b");
    }
    if !json.contains(is_obeyed) {
        return json;
    }
    let escaped = json.chars().map(|c| match is_obeyed(c) {
        true => format!("\\u{:04x}", c as u32),
        false => c.into(),
    });
    escaped.collect()
}

/// serde_json escapes the control characters below these itself.
fn is_obeyed(c: char) -> bool {
    c >= '\u{7F}' && is_unsafe(c)
}
