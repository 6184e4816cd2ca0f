//! A shortcut for the way nearly all manifests are written, several times faster than the full parser.
//!
//! It reads block maps and lists, literal blocks, and scalars and brackets that stay on one line. At anything else,
//! mistakes included, it gives up and the full parser reads the document. So it never reports a problem, and what it does
//! read must be the very tree, spans and all, that the full parser gives: `invariants` holds it to that.

use std::collections::HashSet;

use super::scalar::Scalar;
use super::write::needs_escape;
use super::{Entry, Node, Span, Text, Value};

const DEEPEST: usize = 64;
/// YAML allows a key up to 1,024 characters.
const LONGEST_KEY: usize = 512;

/// The tree of `text`, which ends in a newline and starts at `base` in its file.
pub(super) fn read(text: &str, base: usize) -> Option<Node> {
    // Without an early exit this is done many bytes at a time.
    let is_ascii = text.bytes().fold(true, |all, byte| {
        all & (matches!(byte, b' '..=b'~') | (byte == b'\n'))
    });
    if !is_ascii && !text.chars().all(is_ordinary) {
        return None;
    }
    let mut reader = BlockYamlReader {
        text,
        base,
        at: 0,
        line: 0,
        entries: Vec::with_capacity(32),
    };
    reader.skip_empty_lines();
    let root = reader.map(0)?;
    reader.indent().is_none().then_some(root)
}

fn is_ordinary(c: char) -> bool {
    c == '\n' || !needs_escape(c)
}

fn leading_spaces(line: &str) -> usize {
    line.bytes().take_while(|byte| *byte == b' ').count()
}

struct BlockYamlReader<'a> {
    text: &'a str,
    base: usize,
    at: usize,
    /// Where the line of `at` starts.
    line: usize,
    /// Those of all open maps, so that each map is allocated once, at its own size.
    entries: Vec<Entry>,
}

impl BlockYamlReader<'_> {
    /// Zero past the end.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.base + start, self.base + end)
    }

    fn skip_spaces(&mut self) -> u8 {
        while self.byte(self.at) == b' ' {
            self.at += 1;
        }
        self.byte(self.at)
    }

    fn line_end(&self, from: usize) -> usize {
        self.text[from..]
            .find('\n')
            .map_or(self.text.len(), |found| from + found)
    }

    /// From the start of a line to the next content.
    fn skip_empty_lines(&mut self) {
        loop {
            self.line = self.at;
            match self.skip_spaces() {
                b'\n' => self.at += 1,
                b'#' => self.at = self.line_end(self.at) + 1,
                _ => return,
            }
        }
    }

    /// Moves to the next content, unless there is more on this line.
    fn end_line(&mut self) -> bool {
        match self.skip_spaces() {
            b'\n' => self.at += 1,
            b'#' if self.byte(self.at - 1) == b' ' => self.at = self.line_end(self.at) + 1,
            _ => return false,
        }
        self.skip_empty_lines();
        true
    }

    /// The column of the content here. `None` at the end, which is less than any.
    fn indent(&self) -> Option<usize> {
        (self.at < self.text.len()).then(|| self.at - self.line)
    }

    /// Whether `indicator` is here, with a blank after it.
    fn is_at(&self, indicator: u8) -> bool {
        self.byte(self.at) == indicator && matches!(self.byte(self.at + 1), b' ' | b'\n')
    }

    fn map(&mut self, depth: usize) -> Option<Node> {
        let (indent, start, first) = (
            self.indent().filter(|_| depth < DEEPEST),
            self.at,
            self.entries.len(),
        );
        while self.indent() == Some(indent?) {
            let (key, key_span) = self.key(false)?;
            let after_colon = self.at;
            let value = if !self.end_line() {
                self.line_value(indent?, depth)?
            } else if self.indent() >= indent && self.is_at(b'-') {
                self.list(depth + 1)?
            } else if self.indent() > indent {
                self.map(depth + 1)?
            } else {
                Node {
                    value: Value::Null,
                    span: self.span(after_colon, after_colon),
                }
            };
            self.entries.push(Entry {
                key,
                key_span,
                value,
            });
        }
        let span = Span {
            end: self.entries.last()?.value.span.end,
            ..self.span(start, start)
        };
        Some(Node {
            value: self.close_map(first).filter(|_| self.indent() < indent)?,
            span,
        })
    }

    fn close_map(&mut self, first: usize) -> Option<Value> {
        let entries = self.entries.split_off(first);
        let distinct = if entries.len() < 24 {
            entries
                .iter()
                .enumerate()
                .all(|(at, entry)| entries[..at].iter().all(|other| other.key != entry.key))
        } else {
            entries
                .iter()
                .map(|entry| &entry.key)
                .collect::<HashSet<_>>()
                .len()
                == entries.len()
        };
        distinct.then_some(Value::Map(entries))
    }

    fn list(&mut self, depth: usize) -> Option<Node> {
        let (indent, start, mut items) = (
            self.indent().filter(|_| depth < DEEPEST),
            self.at,
            Vec::with_capacity(1),
        );
        while self.indent() == Some(indent?) && self.is_at(b'-') {
            self.at += 1;
            self.skip_spaces();
            let item = self.at;
            let is_map = self.scalar(false).is_some() && self.is_at(b':');
            self.at = item;
            items.push(if is_map {
                self.map(depth + 1)
            } else {
                self.line_value(indent?, depth)
            }?);
        }
        let span = Span {
            end: items.last()?.span.end,
            ..self.span(start, start)
        };
        (self.indent() <= indent).then_some(Node {
            value: Value::List(items),
            span,
        })
    }

    /// A value that starts on the line of its key or dash, whose column is `parent`.
    fn line_value(&mut self, parent: usize, depth: usize) -> Option<Node> {
        if self.byte(self.at) == b'|' {
            return self.literal(parent);
        }
        self.value(false, depth).filter(|_| self.end_line())
    }

    fn value(&mut self, in_flow: bool, depth: usize) -> Option<Node> {
        let (start, first) = (self.at, self.entries.len());
        let value = match self.byte(start) {
            b'[' | b'{' if depth >= DEEPEST => return None,
            b'[' => {
                let mut items = Vec::new();
                self.brackets(b']', |reader| {
                    reader.value(true, depth + 1).map(|item| items.push(item))
                })?;
                Value::List(items)
            }
            b'{' => {
                self.brackets(b'}', |reader| {
                    let (key, key_span) = reader.key(true)?;
                    reader.skip_spaces();
                    reader.value(true, depth + 1).map(|value| {
                        reader.entries.push(Entry {
                            key,
                            key_span,
                            value,
                        })
                    })
                })?;
                self.close_map(first)?
            }
            _ => self.resolved(in_flow)?.into_value().ok()?,
        };
        Some(Node {
            value,
            span: self.span(start, self.at),
        })
    }

    fn brackets(
        &mut self,
        closer: u8,
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.at += 1;
        while self.skip_spaces() != closer {
            item(self)?;
            match self.skip_spaces() {
                b',' => self.at += 1,
                next if next == closer => {}
                _ => return None,
            }
        }
        self.at += 1;
        Some(())
    }

    /// Stops after the colon.
    fn key(&mut self, in_flow: bool) -> Option<(Text, Span)> {
        let start = self.at;
        // `<<` merges, and at the margin the others may be a document's marker.
        let key = self
            .resolved(in_flow)
            .filter(|_| !matches!(self.byte(start), b'<' | b'-' | b'.'))?
            .into_key()
            .ok()?;
        let span = Some(self.span(start, self.at))
            .filter(|_| self.is_at(b':') && self.at - start < LONGEST_KEY)?;
        self.at += 1;
        Some((key, span))
    }

    #[inline]
    fn resolved(&mut self, in_flow: bool) -> Option<Scalar> {
        let (start, plain) = (self.at, self.scalar(in_flow)?);
        let quotes = usize::from(!plain);
        Some(Scalar::untagged(
            &self.text[start + quotes..self.at - quotes],
            plain,
        ))
    }

    /// Moves past a scalar, and says whether it is plain.
    fn scalar(&mut self, in_flow: bool) -> Option<bool> {
        match self.byte(self.at) {
            quote @ (b'"' | b'\'') => {
                let rest = &self.text.as_bytes()[self.at + 1..];
                let length = rest
                    .iter()
                    .position(|byte| [quote, b'\\', b'\n'].contains(byte))?;
                self.at += length + 2;
                return (rest[length] == quote).then_some(false);
            }
            b'-' if self.byte(self.at + 1) == b'-'
                || self.byte(self.at + 1).is_ascii_alphanumeric() => {}
            0 | b'\n' | b'-' | b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&'
            | b'*' | b'!' | b'|' | b'>' | b'%' | b'@' | b'`' => return None,
            _ => {}
        }
        loop {
            match self.byte(self.at) {
                0 | b'\n' => break,
                b':' if self.is_at(b':') => break,
                b'#' if self.byte(self.at - 1) == b' ' => break,
                b',' | b']' | b'}' if in_flow => break,
                b':' | b'?' | b'[' | b'{' if in_flow => return None,
                _ => self.at += 1,
            }
        }
        while self.byte(self.at - 1) == b' ' {
            self.at -= 1;
        }
        Some(true)
    }

    /// `|` or `|-`, with content on its first line.
    fn literal(&mut self, parent: usize) -> Option<Node> {
        let (start, strip) = (self.at, self.byte(self.at + 1) == b'-');
        self.at += 1 + usize::from(strip);
        let mut lines = self.text[self.at..]
            .strip_prefix('\n')?
            .split_inclusive('\n')
            .peekable();
        let indent = lines
            .peek()
            .filter(|line| !line.trim_ascii().is_empty())
            .map(|line| leading_spaces(line))?;
        let (mut text, mut content) = (String::new(), 0);
        self.at += 1;
        for line in lines {
            match leading_spaces(line) {
                spaces if spaces >= indent && line.len() > indent + 1 => {
                    text.push_str(&line[indent..]);
                    content = text.len();
                }
                spaces if spaces + 1 == line.len() => text.push('\n'),
                _ => break,
            }
            self.at += line.len();
        }
        text.truncate(content - usize::from(strip));
        let span = self.span(start, self.text[..self.at].trim_ascii_end().len());
        self.skip_empty_lines();
        (indent > parent).then(|| Node {
            value: Value::Str(text.into()),
            span,
        })
    }
}
