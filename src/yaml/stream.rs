//! Cuts a file into documents where kubectl does, and notes what kubectl would lose on the way.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::events::{self, Copied};
use super::{MAX_DEPTH, Node, Span, json, schemas, shortcut};

static SEPARATOR: LazyLock<Finder> = LazyLock::new(|| Finder::new("\n---"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    Syntax,
    Limit,
    DuplicateKey,
    /// Text that kubectl never looks at.
    Dropped,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: ProblemKind,
    pub span: Span,
    pub message: String,
    pub other: Option<(Span, &'static str)>,
}

impl Problem {
    pub fn new(kind: ProblemKind, span: Span, message: impl Into<String>) -> Self {
        Self {
            kind,
            span,
            message: message.into(),
            other: None,
        }
    }

    pub fn syntax(span: Span, message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Syntax, span, message)
    }

    pub(super) fn too_deep(span: Span) -> Self {
        Self::new(
            ProblemKind::Limit,
            span,
            format!("lists and maps are nested past the limit of {MAX_DEPTH}"),
        )
    }
}

#[derive(Debug)]
pub struct Document {
    /// The bytes between the separators, comments included.
    pub span: Span,
    /// It was read as JSON, whose escapes YAML does not all accept.
    pub json: bool,
    /// Null for an empty document.
    pub root: Result<Node, Problem>,
    pub losses: Vec<Problem>,
}

/// The documents of a text, parsed one at a time.
pub struct Documents<'a> {
    text: &'a str,
    at: usize,
    /// How many JSON values were read, while the text still reads as JSON.
    json_values: Option<usize>,
    copied: Copied,
    skips_schemas: bool,
}

impl<'a> Documents<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            json_values: text.trim_start().starts_with('{').then_some(0),
            copied: Copied::default(),
            skips_schemas: false,
        }
    }

    /// The same, with null for the schemas of CRDs, which is far quicker.
    pub fn without_schemas(text: &'a str) -> Self {
        Self {
            skips_schemas: true,
            ..Self::new(text)
        }
    }

    fn line(&self, start: usize) -> &'a str {
        self.text[start..]
            .split_inclusive('\n')
            .next()
            .unwrap_or_default()
    }

    fn next_json(&mut self, read: usize) -> Option<Document> {
        if self.text[self.at..].trim_start().is_empty() {
            return None;
        }
        let mut losses = Vec::new();
        let (span, root) = match json::extent(self.text, self.at) {
            Ok(span) => (span, json::tree(self.text, span, &mut losses)),
            // kubectl turns to YAML only within the first two values.
            Err(_) if read < 2 => {
                self.json_values = None;
                if read == 1 && self.line(self.at).trim().is_empty() {
                    self.at += self.line(self.at).len();
                }
                return self.next_yaml();
            }
            Err(problem) => (Span::new(self.at, self.text.len()), Err(problem)),
        };
        (self.at, self.json_values) = (span.end as usize, Some(read + 1));
        Some(Document {
            span,
            json: true,
            root,
            losses,
        })
    }

    fn next_yaml(&mut self) -> Option<Document> {
        while self.text[self.at..].starts_with("---") {
            let line = self.line(self.at);
            let span = Span::new(self.at, self.at + line.trim_end().len());
            self.at += line.len();
            let rest = line[3..].trim();
            if !rest.is_empty() && !rest.starts_with('#') {
                let root = Err(Problem::syntax(
                    span,
                    "kubectl allows only a comment after `---` on its line",
                ));
                return Some(Document {
                    span,
                    json: false,
                    root,
                    losses: Vec::new(),
                });
            }
        }
        let start = self.at;
        self.at = SEPARATOR
            .find(&self.text.as_bytes()[start..])
            .map_or(self.text.len(), |found| start + found + 1);
        (start < self.at).then(|| self.chunk(Span::new(start, self.at)))
    }

    fn chunk(&mut self, span: Span) -> Document {
        if self.skips_schemas
            && let Some(root) = schemas::read_definition(self.text, span)
        {
            return Document {
                span,
                json: false,
                root: Ok(root),
                losses: Vec::new(),
            };
        }
        let (text, end) = (
            span.of(self.text).trim_start_matches('\u{FEFF}'),
            span.end as usize,
        );
        // kubectl adds the newline too, and the parser panics without it.
        let ended = if text.ends_with('\n') {
            Cow::Borrowed(text)
        } else {
            Cow::Owned(format!("{text}\n"))
        };
        let mut losses = Vec::new();
        let base = end - text.len();
        let root = match shortcut::read(&ended, base) {
            Some(root) => Ok(root),
            None => events::first_document(&ended, base, &mut self.copied, &mut losses).map(
                |(root, read)| {
                    losses.extend(self.unread(read.min(end), end));
                    root
                },
            ),
        };
        let last_line = text.len() - text.rfind('\n').map_or(0, |at| at + 1);
        if last_line > 0 && last_line.is_multiple_of(4096) {
            let message = format!(
                "kubectl drops a last line of exactly {last_line} bytes that has no newline"
            );
            losses.push(Problem::new(
                ProblemKind::Dropped,
                Span::new(end - last_line, end),
                message,
            ));
        }
        Document {
            span,
            json: false,
            root,
            losses,
        }
    }

    /// The first line with content after the one document that kubectl reads from a chunk.
    fn unread(&self, mut start: usize, end: usize) -> Option<Problem> {
        for line in self.text.get(start..end)?.split_inclusive(['\n', '\r']) {
            let content = line.trim();
            if !(content.is_empty()
                || content.starts_with(['#', '%'])
                || content == "..."
                || content == "---")
            {
                let start = start + line.len() - line.trim_start().len();
                let message =
                    "kubectl stops reading before this, and drops all up to the next `---` line";
                return Some(Problem::new(
                    ProblemKind::Dropped,
                    Span::new(start, start + content.len()),
                    message,
                ));
            }
            start += line.len();
        }
        None
    }
}

impl Iterator for Documents<'_> {
    type Item = Document;

    fn next(&mut self) -> Option<Document> {
        let document = match self.json_values {
            Some(read) => self.next_json(read),
            None => self.next_yaml(),
        }?;
        if document
            .root
            .as_ref()
            .is_err_and(|problem| problem.kind == ProblemKind::Limit)
        {
            self.at = self.text.len();
        }
        Some(document)
    }
}

/// A text that must hold at most one document, and lose nothing.
pub fn parse_one(text: &str) -> Result<Node, Problem> {
    let mut found = Node::default();
    for document in Documents::new(text) {
        let root = document.root?;
        if let Some(loss) = document.losses.into_iter().next() {
            return Err(loss);
        }
        if !root.is_null() && !found.is_null() {
            return Err(Problem::syntax(
                root.span,
                "this file must hold a single document",
            ));
        }
        if !root.is_null() {
            found = root;
        }
    }
    Ok(found)
}
