//! Builds one document's tree from the parser's events: anchors, merges, duplicates and the limits.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};

use libyaml_safer::{Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};
use rustc_hash::FxHashMap;

use super::scalar::{Scalar, is_merge_key};
use super::{
    Entry, MAX_ALIAS_BYTES, MAX_ALIAS_NODES, MAX_DEPTH, Node, Problem, ProblemKind, Span, Text,
    Value,
};

/// What anchors and aliases have copied so far in one file.
#[derive(Clone, Copy, Default)]
pub(super) struct Copied {
    nodes: usize,
    bytes: usize,
}

/// The first document of `chunk`, which ends in a newline and starts at `base` in its file, and where it ends.
pub(super) fn first_document(
    chunk: &str,
    base: usize,
    copied: &mut Copied,
    losses: &mut Vec<Problem>,
) -> Result<(Node, usize), Problem> {
    let mut parser = Parser::new();
    // Left to guess, it takes any first character from U+F000 to U+FFFF for a broken byte order mark.
    parser.set_encoding(libyaml_safer::Encoding::Utf8);
    parser.set_input(chunk.as_bytes());
    let anchors = FxHashMap::default();
    let mut builder = TreeBuilder {
        parser,
        chunk,
        base,
        last: Span::new(base, base),
        anchors,
        copied,
        losses,
    };
    contain(|| builder.document()).unwrap_or_else(|| {
        Err(Problem::syntax(
            builder.last,
            "the YAML parser cannot read what follows this",
        ))
    })
}

thread_local!(static PARSING: Cell<bool> = const { Cell::new(false) });

/// For a panic hook: whether this panic is the parser's own, and will become a syntax error.
pub fn is_parser_panic(panic: &PanicHookInfo) -> bool {
    let is_ours = panic
        .location()
        .is_some_and(|at| at.file().starts_with("src"));
    PARSING.get() && !is_ours
}

/// The parser panics on a few malformed inputs. Those become `None`.
fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    PARSING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    PARSING.set(false);
    outcome.ok()
}

struct TreeBuilder<'a> {
    parser: Parser<&'a [u8]>,
    chunk: &'a str,
    base: usize,
    last: Span,
    /// `None` while the anchored node is still being read.
    anchors: FxHashMap<String, Option<Node>>,
    copied: &'a mut Copied,
    losses: &'a mut Vec<Problem>,
}

impl TreeBuilder<'_> {
    fn document(&mut self) -> Result<(Node, usize), Problem> {
        self.next()?;
        if self.next()?.data == EventData::StreamEnd {
            return Ok((Node::default(), self.base + self.chunk.len()));
        }
        let first = self.next()?;
        let root = self.node(first, 0, false)?;
        self.next()?;
        Ok((root, self.last.end as usize))
    }

    fn next(&mut self) -> Result<Event, Problem> {
        let event = self.parser.parse().map_err(|error| self.explain(&error))?;
        self.last = Span::new(
            self.base + event.start_mark.index as usize,
            self.base + event.end_mark.index as usize,
        );
        Ok(event)
    }

    /// An error at the very end is shown on the last character, where there is something to see.
    fn character_at(&self, at: usize) -> Span {
        let last = self.chunk.trim_end().len().saturating_sub(1);
        let start = self.chunk.floor_char_boundary(at.min(last));
        let end = self.chunk.ceil_char_boundary(start + 1);
        Span::new(self.base + start, self.base + end)
    }

    fn explain(&self, error: &libyaml_safer::Error) -> Problem {
        if error.kind() == libyaml_safer::ErrorKind::Reader {
            let (at, found) = self
                .chunk
                .char_indices()
                .find(|(_, c)| is_forbidden(*c))
                .unwrap_or_default();
            return Problem::syntax(
                self.character_at(at),
                format!(
                    "the control character U+{:04X} is not allowed",
                    found as u32
                ),
            );
        }
        let at = error.problem_mark().map_or(0, |at| at.index as usize);
        if let Some((at, cause)) = pasted_character(self.chunk, at) {
            return Problem::syntax(self.character_at(at), cause);
        }
        let mut problem = Problem::syntax(self.character_at(at), error.problem());
        if let Some((context, mark)) = error
            .context()
            .zip(error.context_mark())
            .filter(|(text, _)| !text.is_empty())
        {
            problem.other = Some((self.character_at(mark.index as usize), context))
                .filter(|(span, _)| *span != problem.span);
        }
        problem
    }

    fn node(&mut self, event: Event, depth: usize, in_flow: bool) -> Result<Node, Problem> {
        let span = self.last;
        let (anchor, node) = match event.data {
            EventData::Alias { anchor } => return self.alias(&anchor, depth),
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => {
                let value = self
                    .scalar(&value, style, tag.as_deref(), in_flow)?
                    .into_value();
                (
                    anchor,
                    Node {
                        value: value.map_err(|cause| Problem::syntax(span, cause))?,
                        span: self.trim(span),
                    },
                )
            }
            EventData::SequenceStart { anchor, style, .. } => {
                self.open(anchor.as_ref(), depth)?;
                (
                    anchor,
                    self.list(depth + 1, in_flow || style == SequenceStyle::Flow)?,
                )
            }
            EventData::MappingStart { anchor, style, .. } => {
                self.open(anchor.as_ref(), depth)?;
                (
                    anchor,
                    self.map(depth + 1, in_flow || style == MappingStyle::Flow)?,
                )
            }
            _ => return Err(Problem::syntax(span, "a value is missing here")),
        };
        if let Some(anchor) = anchor {
            self.copied.charge(&node, 0, span)?;
            self.anchors.insert(anchor, Some(node.clone()));
        }
        Ok(node)
    }

    fn source(&self, span: Span) -> &str {
        self.chunk
            .get(span.start as usize - self.base..span.end as usize - self.base)
            .unwrap_or_default()
    }

    /// A block scalar's span runs on over the blank lines after it.
    fn trim(&self, span: Span) -> Span {
        Span {
            end: span.start + self.source(span).trim_ascii_end().len() as u32,
            ..span
        }
    }

    fn scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&str>,
        in_flow: bool,
    ) -> Result<Scalar, Problem> {
        let plain = style == ScalarStyle::Plain;
        // The parser takes these two, and kubectl does not.
        if plain && in_flow && text.contains('?') {
            return Err(Problem::syntax(
                self.last,
                "kubectl refuses `?` in an unquoted value inside brackets",
            ));
        }
        if style == ScalarStyle::DoubleQuoted
            && text.contains('/')
            && self.source(self.last).replace(r"\\", "").contains(r"\/")
        {
            return Err(Problem::syntax(
                self.last,
                r"kubectl refuses the escape `\/` in YAML",
            ));
        }
        Scalar::read(text, plain, tag).map_err(|cause| Problem::syntax(self.last, cause))
    }

    fn open(&mut self, anchor: Option<&String>, depth: usize) -> Result<(), Problem> {
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor.clone(), None);
        }
        if depth < MAX_DEPTH {
            Ok(())
        } else {
            Err(Problem::too_deep(self.last))
        }
    }

    fn alias(&mut self, anchor: &str, depth: usize) -> Result<Node, Problem> {
        let span = self.last;
        match self.anchors.get(anchor) {
            None => Err(Problem::syntax(
                span,
                format!("this document has no anchor `&{anchor}` before this alias"),
            )),
            Some(None) => Err(Problem::syntax(
                span,
                format!("the anchor `&{anchor}` contains itself"),
            )),
            Some(Some(node)) => {
                self.copied.charge(node, depth, span)?;
                Ok(Node {
                    value: node.value.clone(),
                    span,
                })
            }
        }
    }

    fn list(&mut self, depth: usize, in_flow: bool) -> Result<Node, Problem> {
        let (mut span, mut items) = (self.last, Vec::new());
        loop {
            let event = self.next()?;
            if event.data == EventData::SequenceEnd {
                break;
            }
            let item = self.node(event, depth, in_flow)?;
            span.end = item.span.end;
            items.push(item);
        }
        Ok(Node {
            value: Value::List(items),
            span: self.close(span, in_flow),
        })
    }

    fn map(&mut self, depth: usize, in_flow: bool) -> Result<Node, Problem> {
        let (mut span, mut map) = (self.last, MapBuilder::default());
        loop {
            let event = self.next()?;
            if event.data == EventData::MappingEnd {
                break;
            }
            let key_span = self.last;
            let key = self.key(event, depth, in_flow)?;
            let event = self.next()?;
            let aliased = matches!(event.data, EventData::Alias { .. });
            let value = self.node(event, depth, in_flow)?;
            span.end = value.span.end.max(key_span.end);
            match key {
                Some(key) => map.insert(
                    Entry {
                        key,
                        key_span,
                        value,
                    },
                    self.losses,
                ),
                None => map.merge(value, aliased, key_span, self.losses)?,
            }
        }
        Ok(Node {
            value: map.finish(),
            span: self.close(span, in_flow),
        })
    }

    /// A block collection ends with its last value; the parser's mark lies at the next token.
    fn close(&self, span: Span, in_flow: bool) -> Span {
        if in_flow {
            Span {
                end: self.last.end.max(span.end),
                ..span
            }
        } else {
            span
        }
    }

    /// `None` is the merge key.
    fn key(&mut self, event: Event, depth: usize, in_flow: bool) -> Result<Option<Text>, Problem> {
        let span = self.last;
        let scalar = match &event.data {
            EventData::Scalar {
                value, style, tag, ..
            } if is_merge_key(value, *style == ScalarStyle::Plain, tag.as_deref()) => {
                return Ok(None);
            }
            EventData::Scalar {
                anchor: None,
                value,
                style,
                tag,
                ..
            } => self.scalar(value, *style, tag.as_deref(), in_flow)?,
            _ => match self.node(event, depth, in_flow)?.value {
                Value::Null => Scalar::Null,
                Value::Bool(truth) => Scalar::Bool(truth),
                Value::Int(number) => Scalar::Int(number),
                Value::Float(number) => Scalar::Float(number),
                Value::Str(text) => Scalar::Str(text),
                Value::List(_) | Value::Map(_) => {
                    return Err(Problem::syntax(span, "a key cannot be a list or a map"));
                }
            },
        };
        scalar
            .into_key()
            .map(Some)
            .map_err(|cause| Problem::syntax(span, cause))
    }
}

impl Copied {
    fn charge(&mut self, node: &Node, depth: usize, at: Span) -> Result<(), Problem> {
        self.nodes += 1;
        self.bytes += node.text().len()
            + node
                .entries()
                .iter()
                .map(|entry| entry.key.len())
                .sum::<usize>();
        if self.nodes > MAX_ALIAS_NODES || self.bytes > MAX_ALIAS_BYTES {
            let limit = format!(
                "{MAX_ALIAS_NODES} nodes or {} MiB a file",
                MAX_ALIAS_BYTES >> 20
            );
            return Err(Problem::new(
                ProblemKind::Limit,
                at,
                format!("anchors and aliases expand past the limit of {limit}"),
            ));
        }
        if depth >= MAX_DEPTH && (node.is_list() || node.is_map()) {
            return Err(Problem::too_deep(at));
        }
        let mut children = node
            .items()
            .iter()
            .chain(node.entries().iter().map(|entry| &entry.value));
        children.try_for_each(|child| self.charge(child, depth + 1, at))
    }
}

/// A map in the making. The last value for a key wins, and the loss of a written one is recorded.
#[derive(Default)]
pub(super) struct MapBuilder {
    entries: Vec<Entry>,
    /// Positions by key, kept only once a search through `entries` would be slow.
    index: std::collections::HashMap<Text, usize>,
    /// Positions of the entries that came from a merge, which are there to be overridden.
    merged: std::collections::BTreeSet<usize>,
}

impl MapBuilder {
    const SMALL: usize = 24;

    /// Stores the entry. Returns its position, and the key span of a written entry that it replaced.
    fn put(&mut self, entry: Entry) -> (usize, Option<Span>) {
        let found = if self.entries.len() < Self::SMALL {
            self.entries.iter().position(|old| old.key == entry.key)
        } else {
            let unindexed = self.entries.iter().enumerate().skip(self.index.len());
            self.index
                .extend(unindexed.map(|(at, old)| (old.key.clone(), at)));
            self.index.get(&entry.key).copied()
        };
        let Some(at) = found else {
            self.entries.push(entry);
            return (self.entries.len() - 1, None);
        };
        let old = std::mem::replace(&mut self.entries[at], entry);
        (at, (!self.merged.remove(&at)).then_some(old.key_span))
    }

    pub fn insert(&mut self, entry: Entry, losses: &mut Vec<Problem>) {
        if let (at, Some(old)) = self.put(entry) {
            let Entry { key, key_span, .. } = &self.entries[at];
            let message = format!("`{key}` is given twice, and kubectl keeps only the last value");
            losses.push(Problem {
                other: Some((old, "this value is lost")),
                ..Problem::new(ProblemKind::DuplicateKey, *key_span, message)
            });
        }
    }

    fn merge(
        &mut self,
        value: Node,
        aliased: bool,
        span: Span,
        losses: &mut Vec<Problem>,
    ) -> Result<(), Problem> {
        let sources = match value.value {
            Value::List(items) if !aliased => items,
            _ => vec![value],
        };
        // In a list of maps the first wins, so it is applied last.
        for source in sources.into_iter().rev() {
            let Value::Map(entries) = source.value else {
                return Err(Problem::syntax(
                    span,
                    "`<<` needs a map, or a list of maps written in place",
                ));
            };
            for entry in entries {
                let (at, written) = self.put(entry);
                self.merged.insert(at);
                if let Some(old) = written {
                    let message = format!(
                        "this merge overrides `{}`, which is written before it",
                        self.entries[at].key
                    );
                    losses.push(Problem {
                        other: Some((old, "this value is lost")),
                        ..Problem::new(ProblemKind::DuplicateKey, span, message)
                    });
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Value {
        Value::Map(self.entries)
    }
}

/// The place and the cause of a syntax error at `at`, if it comes from a character that typing or pasting leaves behind.
fn pasted_character(text: &str, at: usize) -> Option<(usize, &'static str)> {
    let (before, rest) = text.split_at(text.floor_char_boundary(at));
    let line_start = before.rfind('\n').map_or(0, |end| end + 1);
    if before[line_start..].trim_matches(' ').is_empty() {
        if rest.starts_with('\t') {
            return Some((at, "YAML is indented with spaces, and this is a tab"));
        }
        if rest.starts_with("```") {
            return Some((at, "this is a fence of Markdown, and no YAML"));
        }
    }
    // A key that such a space follows is read as text, which fails only at the next key.
    let from = before[..line_start.saturating_sub(1)]
        .rfind('\n')
        .unwrap_or(0);
    let colon = from + before[from..].find(":\u{A0}")?;
    Some((
        colon + 1,
        "this is a no-break space (U+00A0), and a key needs a plain one after its colon",
    ))
}

fn is_forbidden(c: char) -> bool {
    (c.is_control() && !"\t\n\r\u{85}".contains(c)) || matches!(c, '\u{FFFE}' | '\u{FFFF}')
}
