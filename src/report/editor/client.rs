//! How one editor names files, and counts columns.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lsp_types::{Position, PositionEncodingKind, Range, Uri};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::Value as Json;

use crate::yaml::{Lines, Span};

pub(super) const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// No URI may hold these, nor anything but ASCII, though editors that follow the browsers' rules send some.
const NEVER_IN_URI: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'[')
    .add(b']')
    .add(b'^')
    .add(b'|')
    .add(b'\\');

pub struct EditorClient {
    pub columns: ColumnUnit,
    /// The workspace's folder as the editor names it, which may be through a link.
    pub named_root: PathBuf,
    pub real_root: PathBuf,
    /// By real path.
    pub open: HashMap<PathBuf, OpenDocument>,
}

pub struct OpenDocument {
    pub uri: Uri,
    pub version: i32,
}

#[derive(Clone, Copy)]
pub enum ColumnUnit {
    Utf8,
    Utf16,
    Utf32,
}

impl EditorClient {
    pub fn uri(&self, path: &Path) -> Option<Uri> {
        if let Some(document) = self.open.get(path) {
            return Some(document.uri.clone());
        }
        let named = match path.strip_prefix(&self.real_root) {
            Ok(below) => self.named_root.join(below),
            Err(_) => path.into(),
        };
        let text = crate::paths::show(&named);
        let encoded = percent_encode(text.trim_start_matches('/').as_bytes(), ESCAPED);
        format!("file:///{encoded}").parse().ok()
    }
}

/// Escapes what the protocol's types would refuse in the URIs of a message's parameters.
pub fn escape_uris(params: &mut Json) {
    match params {
        Json::Array(items) => items.iter_mut().for_each(escape_uris),
        Json::Object(fields) => {
            for (key, value) in fields {
                match value {
                    Json::String(uri) if key == "uri" || key == "rootUri" => {
                        *uri = percent_encode(uri.as_bytes(), NEVER_IN_URI).to_string();
                    }
                    _ => escape_uris(value),
                }
            }
        }
        _ => {}
    }
}

/// `None` for what is no file, such as a buffer without a name.
pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    uri.scheme().filter(|scheme| scheme.eq_lowercase("file"))?;
    let path = percent_decode_str(uri.path().as_str()).decode_utf8().ok()?;
    // A drive's letter comes after a slash.
    Some(
        if cfg!(windows) {
            path.trim_start_matches('/')
        } else {
            &path
        }
        .into(),
    )
}

impl ColumnUnit {
    const ALL: [Self; 3] = [Self::Utf8, Self::Utf16, Self::Utf32];

    /// The first that the client offers. Every client has UTF-16.
    pub fn preferred(offered: &[PositionEncodingKind]) -> Self {
        let mut known = offered
            .iter()
            .filter_map(|name| Self::ALL.into_iter().find(|unit| unit.name() == *name));
        known.next().unwrap_or(Self::Utf16)
    }

    pub fn name(self) -> PositionEncodingKind {
        match self {
            Self::Utf8 => PositionEncodingKind::UTF8,
            Self::Utf16 => PositionEncodingKind::UTF16,
            Self::Utf32 => PositionEncodingKind::UTF32,
        }
    }

    fn width(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
            Self::Utf32 => 1,
        }
    }

    /// The position after the first `characters` of a line. Both count from 0.
    pub fn position(self, text: &str, lines: &Lines, line: usize, characters: usize) -> Position {
        let before = text[lines.range(text, line)].chars().take(characters);
        let column: usize = before.map(|character| self.width(character)).sum();
        Position::new(line as u32, column as u32)
    }

    pub fn range(self, text: &str, lines: &Lines, span: Span) -> Range {
        let [start, end] = [span.start, span.end].map(|offset| {
            let (line, column) = lines.position(text, offset as usize);
            self.position(text, lines, line - 1, column - 1)
        });
        Range::new(start, end)
    }

    /// A position past the end of its line, or of the text, stands for that end.
    pub fn offset(self, text: &str, lines: &Lines, position: Position) -> usize {
        let line = lines.range(text, position.line as usize);
        let mut column = 0;
        for (offset, character) in text[line.clone()].char_indices() {
            column += self.width(character);
            if column > position.character as usize {
                return line.start + offset;
            }
        }
        line.end
    }
}
