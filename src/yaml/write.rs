//! Writes YAML that kubectl reads back unchanged.
//!
//! serde_yaml speaks YAML 1.2 and has no way to ask for quotes, so it would leave `off` bare. Each risky string is
//! swapped for a token while it writes, and put back in double quotes.

use std::cell::RefCell;
use std::fmt::Write;

use serde::ser::{Serialize, Serializer};

use super::{Node, Value, scalar};

/// Stands for a quoted string. A string that holds it is itself quoted, with it escaped.
const TOKEN: char = '\u{E000}';
/// Past this length the emitter writes a key after `? `, which kubectl demands of very long ones.
const LONG_KEY: usize = 128;

pub fn write(node: &Node) -> String {
    let quoted = RefCell::new(Vec::new());
    let text = serde_yaml::to_string(&Guarded(node, &quoted))
        .expect("a tree of JSON values is always writable");
    let mut pieces = text.split(TOKEN).step_by(2);
    let mut out = String::with_capacity(text.len());
    out.extend(pieces.next());
    for (string, piece) in quoted.into_inner().into_iter().zip(pieces) {
        out.push_str(&quote(string));
        out.push_str(piece);
    }
    out
}

pub(super) fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}' | TOKEN
        )
}

/// Whether some YAML reader could take the bare string for something else.
pub(super) fn is_risky(text: &str) -> bool {
    scalar::resolve(text).is_some()
        || matches!(text, "<<" | "=")
        || is_like_date_or_time(text)
        || text.chars().any(|c| c != '\n' && needs_escape(c))
        // As a block scalar this would depend on the blank lines that follow the document.
        || (text.ends_with("\n\n") || text == "\n")
}

fn is_like_date_or_time(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.bytes().all(|b| b"0123456789-:.+_TtZ ".contains(&b))
        && text.contains([':', '-'])
}

pub(super) fn quote(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if needs_escape(c) => drop(write!(out, "\\u{:04X}", c as u32)),
            _ => out.push(c),
        }
    }
    out + "\""
}

struct Guarded<'a, 'q, T: ?Sized>(&'a T, &'q RefCell<Vec<&'a str>>);

impl Serialize for Guarded<'_, '_, str> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !is_risky(self.0) {
            return serializer.serialize_str(self.0);
        }
        self.1.borrow_mut().push(self.0);
        serializer.serialize_str(&format!(
            "{TOKEN}{}{TOKEN}",
            "x".repeat(self.0.len().min(LONG_KEY))
        ))
    }
}

impl Serialize for Guarded<'_, '_, Node> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.value {
            Value::Str(text) => Guarded(text.as_str(), self.1).serialize(serializer),
            Value::List(items) => {
                serializer.collect_seq(items.iter().map(|item| Guarded(item, self.1)))
            }
            Value::Map(entries) => serializer.collect_map(
                entries
                    .iter()
                    .map(|e| (Guarded(e.key.as_str(), self.1), Guarded(&e.value, self.1))),
            ),
            _ => self.0.serialize(serializer),
        }
    }
}
