//! JSON values with spans. serde_json judges the syntax; this only finds the places.

use serde_json::value::RawValue;

use super::events::MapBuilder;
use super::{Entry, MAX_DEPTH, Node, Problem, Span, Value, scalar};

/// The extent of the value at or after `start`, or why there is none.
pub(super) fn extent(text: &str, start: usize) -> Result<Span, Problem> {
    let rest = &text[start..];
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
    match values.next() {
        Some(Ok(raw)) => Ok(Span::new(
            start + values.byte_offset() - raw.get().len(),
            start + values.byte_offset(),
        )),
        Some(Err(error)) => {
            let line: usize = rest
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let at = text.floor_char_boundary(start + line + error.column().saturating_sub(1));
            let cause = error.to_string();
            let cause = cause
                .rsplit_once(" at line ")
                .map_or(cause.as_str(), |(cause, _)| cause);
            Err(Problem::syntax(
                Span::new(at, text.ceil_char_boundary(at + 1)),
                format!("invalid JSON: {cause}"),
            ))
        }
        None => Err(Problem::syntax(
            Span::new(start, start),
            "a JSON value is missing",
        )),
    }
}

/// The tree of a value that `extent` accepted.
pub(super) fn tree(text: &str, extent: Span, losses: &mut Vec<Problem>) -> Result<Node, Problem> {
    JsonReader {
        text,
        at: extent.start as usize,
        losses,
    }
    .value(0)
}

struct JsonReader<'a> {
    text: &'a str,
    at: usize,
    losses: &'a mut Vec<Problem>,
}

impl JsonReader<'_> {
    fn skip(&mut self, over: impl Fn(u8) -> bool) -> u8 {
        let bytes = &self.text.as_bytes()[self.at..];
        let length = bytes.iter().take_while(|byte| over(**byte)).count();
        self.at += length;
        bytes.get(length).copied().unwrap_or_default()
    }

    /// The syntax is known to be right, so commas and colons are as good as spaces.
    fn token(&mut self) -> u8 {
        self.skip(|byte| byte.is_ascii_whitespace() || byte == b',' || byte == b':')
    }

    fn value(&mut self, depth: usize) -> Result<Node, Problem> {
        let first = self.token();
        let start = self.at;
        self.at += 1;
        let value = match first {
            b'[' | b'{' if depth >= MAX_DEPTH => {
                return Err(Problem::too_deep(Span::new(start, self.at)));
            }
            b'[' => {
                let mut items = Vec::new();
                while self.token() != b']' {
                    items.push(self.value(depth + 1)?);
                }
                self.at += 1;
                Value::List(items)
            }
            b'{' => {
                let mut map = MapBuilder::default();
                while self.token() != b'}' {
                    let (key, value) = (self.value(depth + 1)?, self.value(depth + 1)?);
                    map.insert(
                        Entry {
                            key: key.text().into(),
                            key_span: key.span,
                            value,
                        },
                        self.losses,
                    );
                }
                self.at += 1;
                map.finish()
            }
            b'"' => self.string(start)?,
            _ => self.word(start)?,
        };
        Ok(Node {
            value,
            span: Span::new(start, self.at),
        })
    }

    fn string(&mut self, start: usize) -> Result<Value, Problem> {
        while self.skip(|byte| byte != b'"' && byte != b'\\') == b'\\' {
            self.at += 2;
        }
        self.at += 1;
        serde_json::from_str::<String>(&self.text[start..self.at])
            .map(|text| Value::Str(text.into()))
            .map_err(|_| {
                Problem::syntax(
                    Span::new(start, self.at),
                    "this string escapes half of a surrogate pair",
                )
            })
    }

    fn word(&mut self, start: usize) -> Result<Value, Problem> {
        self.skip(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
        match &self.text[start..self.at] {
            "null" => Ok(Value::Null),
            "true" => Ok(Value::Bool(true)),
            "false" => Ok(Value::Bool(false)),
            word => (word.parse().map(Value::Int).ok())
                .or_else(|| {
                    word.parse()
                        .ok()
                        .filter(|number: &f64| number.is_finite())
                        .map(scalar::float)
                })
                .ok_or_else(|| {
                    Problem::syntax(Span::new(start, self.at), "this number is out of range")
                }),
        }
    }
}

/// The keys of a text that is one JSON value, found without building its tree. `None` for any other text.
pub fn top_level_keys(text: &str) -> Option<Vec<String>> {
    use serde::de::IgnoredAny;
    if text.trim_start().starts_with('[') {
        return serde_json::from_str::<IgnoredAny>(text)
            .ok()
            .map(|_| Vec::new());
    }
    let map: std::collections::BTreeMap<String, IgnoredAny> = serde_json::from_str(text).ok()?;
    Some(map.into_keys().collect())
}
