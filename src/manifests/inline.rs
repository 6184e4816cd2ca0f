//! YAML inside a YAML string, such as an inline patch or inline values.

use crate::yaml::{Documents, Lines, Node, Span};

/// The documents in `string` that parse, with spans that lie in `text`, where the string stands.
pub(super) fn documents(text: &str, string: &Node) -> Vec<Node> {
    let source = StringSource::new(text, string);
    let mut roots = Vec::new();
    for document in Documents::new(string.text()) {
        if let Ok(mut root) = document.root {
            root.map_spans(&|span| source.outer_span(span));
            roots.push(root);
        }
    }
    roots
}

/// A string as it is written, beside its value.
pub struct StringSource<'a> {
    span: Span,
    written: &'a str,
    written_lines: Lines,
    value: &'a str,
    value_lines: Lines,
}

impl<'a> StringSource<'a> {
    pub fn new(text: &'a str, string: &'a Node) -> Self {
        let (written, value) = (string.span.of(text), string.text());
        Self {
            span: string.span,
            written,
            written_lines: Lines::new(written),
            value,
            value_lines: Lines::new(value),
        }
    }

    /// Only a literal block keeps its lines. In any other string, every span is the whole string.
    pub fn outer_span(&self, inner: Span) -> Span {
        let offsets = self
            .outer_offset(inner.start)
            .zip(self.outer_offset(inner.end));
        match offsets {
            Some((start, end)) if self.written.starts_with('|') => Span::new(start, end),
            _ => self.span,
        }
    }

    /// Counts back from the line's end, since the block's indentation is not in its value.
    fn outer_offset(&self, inner: u32) -> Option<usize> {
        let line = self.value_lines.line(inner as usize);
        let line_end = self.value_lines.range(self.value, line).end;
        let rest = self.value.get(inner as usize..line_end)?.trim_end();
        // The block's first line is its header.
        let written = self.written_lines.range(self.written, line + 1);
        let end = written.start + self.written[written].trim_end().len();
        Some(self.span.start as usize + end.checked_sub(rest.len())?)
    }
}
