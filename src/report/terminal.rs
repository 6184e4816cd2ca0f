//! Text for a terminal or a log.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::secrets;
pub use crate::wording::is_unsafe;

fn escape(text: &str, keep: impl Fn(usize, char) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if is_unsafe(c) && !keep(at, c) {
            out.extend(c.escape_default())
        } else {
            out.push(c)
        }
    }
    out
}

/// One line of a readable length, with unsafe characters spelt out and Secrets' values hidden.
pub fn line(text: &str) -> String {
    const LONGEST: usize = 2000;
    let text = &*secrets::hide(text);
    match text.len() {
        ..=LONGEST => escape(text, |_, _| false),
        length => format!(
            "{}…{}",
            line(&text[..text.floor_char_boundary(LONGEST / 2)]),
            line(&text[text.ceil_char_boundary(length - LONGEST / 4)..])
        ),
    }
}

/// The same for several lines of any length. Tabs and line ends stay.
pub fn block(text: &str) -> String {
    let text = &*secrets::hide(text);
    escape(text, |at, c| {
        c == '\n' || c == '\t' || text[at..].starts_with("\r\n")
    })
}

/// A GitHub Actions runner obeys a log line that starts with `::` or holds `##[`.
pub fn without_workflow_commands(text: &str) -> String {
    let mut out = String::new();
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with("::") {
            out += &line.replacen("::", ": :", 1);
        } else {
            out += line;
        }
    }
    out.replace("##[", "## [")
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// Colours the added and removed lines of a diff.
pub fn paint_diff(text: &str) -> String {
    let mut painted = String::new();
    for line in text.lines() {
        let style = match line.trim_start().chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        painted += &paint(style, line);
        painted.push('\n');
    }
    painted
}

/// Columns padded to their widest cell, as a terminal shows it.
pub fn table(rows: &[Vec<String>]) -> String {
    const GAP: usize = 2;
    let rows: Vec<Vec<_>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| line(cell)).collect())
        .collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (widest, cell) in widths.iter_mut().zip(row) {
            *widest = cell.width().max(*widest);
        }
    }
    let mut table = String::new();
    for row in &rows {
        let mut padded = String::new();
        for (widest, cell) in widths.iter().zip(row) {
            padded += cell;
            padded += &" ".repeat(widest - cell.width() + GAP);
        }
        table += padded.trim_end();
        table.push('\n');
    }
    table
}

/// `row!["a", number, text]`
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(super) use row;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_past_wide_and_combining_characters() {
        let rows = [row!["東京", 1], row!["e\u{301}", 2], row!["abc", 3]];
        assert_eq!(table(&rows), "東京  1\ne\u{301}     2\nabc   3\n");
    }
}
