//! The two small syntaxes of a row: the path of a field, and a label value with fields in it.
//!
//! Each keeps its own fault, so that it can be reported at its line once the whole row is read.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::yaml::{Path, Step};

/// `spec.size`, or `metadata.labels[example.org/team]` for a key with dots.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub struct FieldPath {
    text: String,
    path: Path,
}

impl From<String> for FieldPath {
    fn from(text: String) -> Self {
        let path = parse_path(&text).unwrap_or_default();
        Self { text, path }
    }
}

impl FieldPath {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn fault(&self) -> Option<String> {
        if !self.path.steps().is_empty() {
            return None;
        }
        let text = &self.text;
        Some(format!(
            "`{text}` is not the path of a field, such as `spec.size` or `metadata.labels[example.org/team]`"
        ))
    }
}

fn parse_path(text: &str) -> Option<Path> {
    let (mut path, mut rest) = (Path::default(), text);
    loop {
        let end = rest.find(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        let (key, after) = rest.split_at(end.unwrap_or(rest.len()));
        if key.is_empty() {
            return None;
        }
        path.push(key);
        rest = after;
        while let Some(opened) = rest.strip_prefix('[') {
            let (inside, after) = opened.split_once(']')?;
            path.push(bracketed_step(inside)?);
            rest = after;
        }
        if rest.is_empty() {
            return Some(path);
        }
        rest = rest.strip_prefix('.')?;
    }
}

fn bracketed_step(inside: &str) -> Option<Step> {
    if let Ok(index) = inside.parse() {
        return Some(Step::Index(index));
    }
    match inside.trim_matches(['"', '\'']) {
        "" | "*" => None,
        key => Some(key.into()),
    }
}

/// A label value, such as `{name}-connect`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub struct TextTemplate(Result<Vec<Segment>, String>);

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Text(String),
    Name,
    Namespace,
    Shard,
    Field(Path),
}

impl From<String> for TextTemplate {
    fn from(text: String) -> Self {
        Self(parse_template(&text))
    }
}

impl TextTemplate {
    pub fn segments(&self) -> &[Segment] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn has(&self, segment: &Segment) -> bool {
        self.segments().contains(segment)
    }

    pub fn fault(&self) -> Option<String> {
        self.0.clone().err()
    }
}

fn parse_template(text: &str) -> Result<Vec<Segment>, String> {
    let (mut segments, mut rest) = (Vec::new(), text);
    while let Some((before, opened)) = rest.split_once('{') {
        let Some((inside, after)) = opened.split_once('}') else {
            return Err(format!("`{text}` has a `{{` that is not closed"));
        };
        segments.extend([literal(before)?, variable(inside)?]);
        rest = after;
    }
    segments.push(literal(rest)?);
    Ok(segments)
}

fn literal(text: &str) -> Result<Segment, String> {
    let mut chars = text.chars();
    match chars.find(|c| !c.is_ascii_alphanumeric() && !"-_.".contains(*c)) {
        Some(other) => Err(format!("a label value cannot hold `{other}`")),
        None => Ok(Segment::Text(text.into())),
    }
}

fn variable(inside: &str) -> Result<Segment, String> {
    match (inside, parse_path(inside)) {
        ("name", _) => Ok(Segment::Name),
        ("namespace", _) => Ok(Segment::Namespace),
        ("shard", _) => Ok(Segment::Shard),
        (_, Some(path)) if path.steps().len() > 1 => Ok(Segment::Field(path)),
        _ => Err(format!(
            "`{{{inside}}}` is not `{{name}}`, `{{namespace}}`, `{{shard}}` or a field such as `{{spec.version}}`"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::path;

    #[test]
    fn brackets_quote_a_key_or_hold_an_index() {
        assert_eq!(
            parse_path("metadata.labels[a.io/b]"),
            Some(path!["metadata", "labels", "a.io/b"])
        );
        assert_eq!(
            parse_path("spec.pools[0].size"),
            Some(path!["spec", "pools", 0, "size"])
        );
        for text in [
            "", ".spec", "spec.", "a..b", "a[b", "a[]", "a[*]", "a b", "a[b]c", "a/b",
        ] {
            assert_eq!(parse_path(text), None, "{text}");
        }
    }
}
