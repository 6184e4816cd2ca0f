//! A line of a file that a build puts whole into a string, as a generator does with a zone file.

use super::Tracer;
use crate::manifests::{Anchor, Precision, ResolvedSpan};
use crate::yaml::{Span, Step};

impl Tracer<'_> {
    /// `None` unless the anchor is a line of a built string, and the build reads a file with just that text.
    pub(super) fn embedded_line(&self, anchor: &Anchor) -> Option<ResolvedSpan> {
        let Anchor::Value(at) = anchor else {
            return None;
        };
        let build = self.file_of(at.object).build?;
        let mut string = at.clone();
        let Step::Index(number) = string.path.pop()? else {
            return None;
        };
        let text = self.node(&string)?.str()?.trim_end();
        let read = self[build].build.reads.iter();
        let mut files: Vec<_> = read.filter_map(|path| self.file_at(path)).collect();
        files.retain(|file| self.files[*file].text.trim_end() == text);
        let precision = Precision::of_trace(files.len() == 1);
        let mut lines = text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(number).map(str::len).sum();
        let line = lines.next()?.trim_end();
        let end = start + line.len();
        Some(ResolvedSpan {
            file: *files.last()?,
            span: Span::new(end - line.trim_start().len(), end),
            precision,
        })
    }
}
