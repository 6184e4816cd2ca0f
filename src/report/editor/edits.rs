//! Changes to a file, as an editor applies them.

use lsp_types::TextEdit;
use similar::DiffTag;

use super::ColumnUnit;
use crate::line_diff;
use crate::manifests::File;
use crate::paths::has_extension;
use crate::yaml::{Documents, Path, Span};

/// The whole lines to replace, so that the file has this text.
pub fn rewrite(file: &File, text: &str, columns: ColumnUnit) -> Vec<TextEdit> {
    let [old, new] =
        [file.text.as_str(), text].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let (mut edits, mut start) = (Vec::new(), 0);
    for hunk in line_diff::hunks(&old, &new) {
        let end = start + old[hunk.old_range()].concat().len();
        if hunk.tag() != DiffTag::Equal {
            let range = columns.range(&file.text, file.lines(), Span::new(start, end));
            edits.push(TextEdit::new(range, new[hunk.new_range()].concat()));
        }
        start = end;
    }
    edits
}

/// A comment above the line at `offset` that silences a rule or accepts a gap. `None` where no comment can stand.
pub fn suppression(file: &File, offset: u32, name: &str, columns: ColumnUnit) -> Option<TextEdit> {
    let (text, lines) = (&file.text, file.lines());
    let line = lines.range(text, lines.line(offset as usize));
    if text.is_empty() || has_extension(&file.path, &["json"]) || is_in_scalar(text, line.start) {
        return None;
    }
    let content = &text[line.clone()];
    let indent = &content[..content.len() - content.trim_start().len()];
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let range = columns.range(text, lines, Span::new(line.start, line.start));
    Some(TextEdit::new(
        range,
        format!("{indent}# strew: ignore {name}{ending}"),
    ))
}

fn is_in_scalar(text: &str, line_start: usize) -> bool {
    let mut is_inside = false;
    for root in Documents::new(text).filter_map(|document| document.root.ok()) {
        root.walk(&mut Path::default(), &mut |_, node| {
            is_inside |= node.str().is_some() && node.span.holds(line_start);
            !is_inside
        });
    }
    is_inside
}
