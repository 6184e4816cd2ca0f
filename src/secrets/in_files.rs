//! Where Secrets' values stand in a text, whether or not it parses.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::replace;
use super::values::scalars_in;
use crate::yaml::{self, Documents, Node};

static NAMES_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"kind["']?\s*:\s*["']?Secret(Generator)?\b|secretGenerator"#)
        .expect("the pattern is valid")
});
static NAMES_VALUES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\b(data|stringData|literals)\b"#).expect("the pattern is valid")
});
/// A line's indentation, and its key if it has one.
static LINE_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(\s*(?:- +)?)(?:[{"']*([\w./-]+)["']?:(?:\s+|$))?"#)
        .expect("the pattern is valid")
});

/// The text with a `*` for each byte of a Secret's value, so that every place in it stays where it was.
pub fn mask(text: &str) -> Cow<'_, str> {
    replace(text, find(text).places, |length| "*".repeat(length))
}

/// The values of the Secrets and Secret generators in a text.
pub fn values_in(text: &str) -> Vec<String> {
    find(text).values
}

#[derive(Default)]
struct FoundValues {
    places: Vec<Range<usize>>,
    values: Vec<String>,
}

fn find(text: &str) -> FoundValues {
    let mut found = FoundValues::default();
    if !text.contains("Secret") && !text.contains("secretGenerator") {
        return found;
    }
    for document in Documents::without_schemas(text) {
        if !may_hold_values(document.span.of(text)) {
            continue;
        }
        match &document.root {
            Ok(root) if document.losses.is_empty() => found.add_tree(text, root),
            _ => found.add_broken(text, document.span.range()),
        }
    }
    found
}

fn may_hold_values(text: &str) -> bool {
    (text.contains("Secret") || text.contains("secretGenerator"))
        && NAMES_SECRET.is_match(text)
        && NAMES_VALUES.is_match(text)
}

impl FoundValues {
    fn add_tree(&mut self, text: &str, root: &Node) {
        root.walk(&mut yaml::Path::default(), &mut |_, node| {
            if matches!(node["kind"].text(), "Secret" | "SecretGenerator") {
                self.add_fields(text, node);
            }
            for generator in node["secretGenerator"].items() {
                self.add_fields(text, generator);
            }
            // Such as an inline patch, or the annotation in which kubectl keeps what it last applied.
            let inner = node.str().map(values_in).unwrap_or_default();
            if !inner.is_empty() {
                self.places.extend(line_values(text, node.span.range()));
                self.values.extend(inner);
            }
            true
        });
    }

    fn add_fields(&mut self, text: &str, secret: &Node) {
        for entry in secret.entries() {
            if NAMES_VALUES.is_match(&entry.key) {
                let span = entry.value.span;
                let indented = text[..span.start as usize].trim_end_matches(' ').len();
                self.places
                    .extend(line_values(text, indented..span.end as usize));
                self.values.extend(scalars_in(&entry.value));
            }
        }
    }

    /// Nothing can be trusted of its structure, so all but what names it is taken for a value.
    fn add_broken(&mut self, text: &str, document: Range<usize>) {
        for place in line_values(text, document) {
            let before = text[..place.start].trim_end();
            let names = [
                "apiVersion:",
                " kind:",
                "\nkind:",
                " name:",
                " namespace:",
                "\ntype:",
            ];
            if !names.iter().any(|key| before.ends_with(key)) || text[place.clone()].contains(':') {
                self.values.push(text[place.clone()].into());
                self.places.push(place);
            }
        }
    }
}

/// Each line of a part of the text, less its indentation and its key. A line that goes on a value has no key.
fn line_values(text: &str, part: Range<usize>) -> Vec<Range<usize>> {
    let (mut places, mut offset) = (Vec::new(), part.start);
    let mut value_indent = usize::MAX;
    for whole in text.get(part).unwrap_or_default().split_inclusive('\n') {
        let line = whole.trim_end();
        if let Some(start) = LINE_START.captures(line).filter(|_| !line.is_empty()) {
            let indent = start[1].len();
            let goes_on = indent > value_indent;
            let kept = if goes_on { indent } else { start[0].len() };
            if !goes_on {
                value_indent = if kept < line.len() {
                    indent
                } else {
                    usize::MAX
                };
            }
            if kept < line.len() && line != "---" {
                places.push(offset + kept..offset + line.len());
            }
        }
        offset += whole.len();
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_wherever_a_secret_is_written() {
        for text in [
            "kind: Secret\nstringData:\n  key: walrus\n",
            "stringData:\n  key: |\n    walrus: x\nkind: 'Secret'\n",
            "kind: Secret\nstringData:\n  key: walrus\n  key: other\n",
            "kind: Secret\nstringData:\n  key: walrus: x\n",
            "kind: Secret\nstringData:\n  key: a\n   walrus: [\n",
            r#"{"items": [{"kind": "Secret", "data": {"key": "walrus"}}]}"#,
            "secretGenerator:\n- name: a\n  literals: [key=walrus]\n",
            "patches:\n- patch: |\n    kind: Secret\n    data: {key: walrus}\n",
        ] {
            let masked = mask(text);
            assert!(!masked.contains("walrus"), "{masked}");
            assert_eq!(masked.len(), text.len());
            assert!(values_in(text).concat().contains("walrus"), "{text}");
        }
    }

    #[test]
    fn keys_and_other_objects_stay() {
        let others = "---\nvaluesFrom: [{kind: Secret, name: a}]\nvalues: {data: {replicas: 3}}\n";
        assert_eq!(
            mask(&format!(
                "kind: Secret\ndata:\n  a: YQ==\n  b: Yg==\n{others}"
            )),
            format!("kind: Secret\ndata:\n  a: ****\n  b: ****\n{others}")
        );
    }
}
