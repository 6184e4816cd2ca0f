//! Findings with excerpts of the source. Each is one diagnostic, which miette draws.
//!
//! miette is given only the marked lines, made safe to show, so its work does not grow with the file.

use std::fmt::{self, Display};
use std::ops::Range;

use anstyle::Style;
use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents,
};

use super::terminal::{is_unsafe, line, paint};
use crate::lint::Diagnostic;
use crate::manifests::{File, Manifests, Precision};
use crate::rules::Severity;
use crate::secrets;
use crate::yaml::Span;

/// A longer line is cut down to the part around its mark.
const WIDEST: usize = 240;

const APPROXIMATE: &str =
    "this place is approximate: strew could not trace the built value to the line that wrote it";

pub fn draw(manifests: &Manifests, finding: &Diagnostic, colour: bool) -> String {
    let mut message = line(&(finding.message.clone() + &targets(&finding.targets)));
    if colour {
        message = paint(Style::new().bold(), &message);
    }
    let report = ExcerptReport {
        message,
        severity: finding.severity,
        help: help(finding),
        excerpts: Excerpts::of(manifests, finding),
    };
    let mut drawing = String::new();
    handler(finding, colour)
        .render_report(&mut drawing, &report)
        .expect("every label lies in an excerpt");
    // A finding starts at the margin, as a compiler's does.
    format!("{}\n", drawing.trim_start())
}

/// Where miette would put a symbol for the severity, it puts `error[rule]:`.
fn handler(finding: &Diagnostic, colour: bool) -> GraphicalReportHandler {
    let mut theme = if colour {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    let symbol = match finding.severity {
        Severity::Note => &mut theme.characters.advice,
        Severity::Warning => &mut theme.characters.warning,
        Severity::Error => &mut theme.characters.error,
    };
    *symbol = format!("{}[{}]:", finding.severity.name(), finding.rule.name);
    GraphicalReportHandler::new_themed(theme)
        .without_primary_span_start()
        .with_wrap_lines(false)
}

fn help(finding: &Diagnostic) -> String {
    let mut help = finding.help.clone();
    if !finding.fix.is_empty() {
        if !help.ends_with('?') {
            help.push(';');
        }
        help += " `strew check --fix` can do it";
    }
    let mut help = line(&help);
    if finding.precision == Precision::Approximate {
        help.extend(["\n", APPROXIMATE]);
    }
    help
}

/// Names the first few of the targets in which a finding holds.
fn targets(names: &[String]) -> String {
    const NAMED: usize = 3;
    match names.len() {
        0 => String::new(),
        1 => format!(" (target {})", names[0]),
        2..=NAMED => format!(" (targets {})", names.join(", ")),
        all => format!(
            " (targets {} and {} more)",
            names[..NAMED].join(", "),
            all - NAMED
        ),
    }
}

#[derive(Debug)]
struct ExcerptReport {
    message: String,
    severity: Severity,
    help: String,
    excerpts: Excerpts,
}

impl Display for ExcerptReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ExcerptReport {}

impl miette::Diagnostic for ExcerptReport {
    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.severity {
            Severity::Note => miette::Severity::Advice,
            Severity::Warning => miette::Severity::Warning,
            Severity::Error => miette::Severity::Error,
        })
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(&self.help))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.excerpts)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.excerpts.labels.iter().cloned()))
    }
}

/// A place to underline.
struct Mark<'a> {
    file: usize,
    span: Span,
    label: &'a str,
    /// 0 for the finding's own place; the related places follow.
    rank: usize,
}

/// The marks that share a frame: they are on one line, or on lines that follow each other.
struct Passage<'a> {
    /// The number of the first line, from 0.
    first_line: usize,
    lines: Vec<MarkedLine<'a>>,
}

struct MarkedLine<'a> {
    /// The part of the file that is shown.
    shown: Range<usize>,
    marks: Vec<&'a Mark<'a>>,
}

impl<'a> Passage<'a> {
    /// The mark that the frame is named for.
    fn chief_mark(&self) -> &'a Mark<'a> {
        let marks = self.lines.iter().flat_map(|line| &line.marks);
        marks
            .min_by_key(|mark| mark.rank)
            .expect("a passage has a mark")
    }

    fn of(file: &File, mark: &'a Mark<'a>) -> Self {
        Self {
            first_line: file.lines().line(mark.span.start as usize),
            lines: vec![MarkedLine::of(file, mark)],
        }
    }

    /// Takes a later mark of the same file, if it is on what is shown of the last line, or on the next line.
    fn take(&mut self, file: &File, mark: &'a Mark<'a>) -> bool {
        let start = mark.span.start as usize;
        let next_line = self.first_line + self.lines.len();
        match self.lines.last_mut() {
            Some(last) if start <= last.shown.end => last.marks.push(mark),
            _ if file.lines().line(start) == next_line => {
                self.lines.push(MarkedLine::of(file, mark));
            }
            _ => return false,
        }
        true
    }
}

impl<'a> MarkedLine<'a> {
    fn of(file: &File, mark: &'a Mark<'a>) -> Self {
        let start = mark.span.start as usize;
        let mut shown = file.lines().range(&file.text, file.lines().line(start));
        if shown.len() > WIDEST {
            let from = start
                .saturating_sub(WIDEST / 4)
                .clamp(shown.start, shown.end);
            let to = shown.end.min(from + WIDEST);
            shown = file.text.floor_char_boundary(from)..file.text.floor_char_boundary(to);
        }
        Self {
            shown,
            marks: vec![mark],
        }
    }
}

/// The passages of one finding, from any of its files, laid end to end.
#[derive(Debug, Default)]
struct Excerpts {
    text: String,
    frames: Vec<Frame>,
    labels: Vec<LabeledSpan>,
}

#[derive(Debug)]
struct Frame {
    /// `file:line:column`
    title: String,
    /// Its part of the excerpts' text.
    range: Range<usize>,
    first_line: usize,
    line_count: usize,
}

impl Excerpts {
    fn of(manifests: &Manifests, finding: &Diagnostic) -> Self {
        let mut marks = vec![Mark {
            file: finding.file,
            span: finding.span,
            label: &finding.label,
            rank: 0,
        }];
        for related in &finding.related {
            marks.push(Mark {
                file: related.file,
                span: related.span,
                label: &related.message,
                rank: marks.len(),
            });
        }
        marks.sort_by_key(|mark| (mark.file, mark.span));

        let mut passages: Vec<Passage> = Vec::new();
        for mark in &marks {
            let file = &manifests.files[mark.file];
            let is_taken = match passages.last_mut() {
                Some(last) if last.chief_mark().file == mark.file => last.take(file, mark),
                _ => false,
            };
            if !is_taken {
                passages.push(Passage::of(file, mark));
            }
        }
        passages.sort_by_key(|passage| passage.chief_mark().rank);

        let mut excerpts = Self::default();
        for passage in &passages {
            excerpts.add_frame(&manifests.files[passage.chief_mark().file], passage);
        }
        excerpts
    }

    fn add_frame(&mut self, file: &File, passage: &Passage) {
        let start = self.text.len();
        for marked in &passage.lines {
            self.add_line(file, marked);
        }
        let (number, column) = file.position(passage.chief_mark().span.start);
        self.frames.push(Frame {
            title: line(&format!("{}:{number}:{column}", file.name)),
            range: start..self.text.len(),
            first_line: passage.first_line,
            line_count: passage.lines.len(),
        });
    }

    fn add_line(&mut self, file: &File, MarkedLine { shown, marks }: &MarkedLine) {
        for mark in marks {
            // A span of several lines is marked on its first.
            let [start, end] = [mark.span.start, mark.span.end].map(|offset| {
                let offset = (offset as usize).clamp(shown.start, shown.end);
                file.text.floor_char_boundary(offset) - shown.start
            });
            let has_labelled_twin = marks
                .iter()
                .any(|other| other.span == mark.span && !other.label.is_empty());
            let label = match mark.label {
                "" if has_labelled_twin => continue,
                "" => None,
                text => Some(line(text)),
            };
            let (offset, length) = (self.text.len() + start, end.saturating_sub(start));
            self.labels.push(LabeledSpan::new(label, offset, length));
        }
        let text = without_secrets(file, shown.clone());
        self.text.extend(text.chars().map(make_safe));
        self.text.push('\n');
    }
}

/// A part of a file. A value that is cut by the part's edge is hidden too.
fn without_secrets(file: &File, part: Range<usize>) -> String {
    let text = file.masked_text();
    let start = text.floor_char_boundary(part.start.saturating_sub(WIDEST));
    let end = text.floor_char_boundary(part.end + WIDEST);
    secrets::hide_in_place(&text[start..end])[part.start - start..part.end - start].into()
}

/// Each stand-in has as many bytes as what it hides, so that offsets hold.
fn make_safe(c: char) -> char {
    if c == '\t' || !is_unsafe(c) {
        return c;
    }
    match c.len_utf8() {
        1 => '?',
        2 => '¿',
        _ => '\u{FFFD}',
    }
}

impl SourceCode for Excerpts {
    /// Gives the whole frame that holds the span. miette joins two labels' frames only if one reading holds both.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let frame = self
            .frames
            .iter()
            .find(|frame| frame.range.contains(&span.offset()))
            .ok_or(MietteError::OutOfBounds)?;
        if span.offset() + span.len() >= frame.range.end {
            return Err(MietteError::OutOfBounds);
        }
        Ok(Box::new(MietteSpanContents::new_named(
            frame.title.clone(),
            self.text[frame.range.clone()].as_bytes(),
            frame.range.clone().into(),
            frame.first_line,
            0,
            frame.line_count,
        )))
    }
}
