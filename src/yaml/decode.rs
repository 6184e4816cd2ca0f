//! Bytes to text as kubectl does it, and back for `--fix`.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8Bom,
    Utf16Le,
    Utf16Be,
    /// Some bytes became U+FFFD, so the text cannot be written back.
    Damaged,
}

/// A byte order mark chooses the encoding, and is left out of the text. Without one it is UTF-8.
pub fn decode(bytes: Vec<u8>) -> (String, Encoding) {
    let (text, found, is_damaged) = UTF_8.decode(&bytes);
    let encoding = if is_damaged {
        Encoding::Damaged
    } else if found == UTF_16LE {
        Encoding::Utf16Le
    } else if found == UTF_16BE {
        Encoding::Utf16Be
    } else if text.len() < bytes.len() {
        Encoding::Utf8Bom
    } else {
        Encoding::Utf8
    };
    (text.into_owned(), encoding)
}

impl Encoding {
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let units = std::iter::once(0xFEFF).chain(text.encode_utf16());
        match self {
            Self::Utf8 => Some(text.into()),
            Self::Utf8Bom => Some(format!("\u{FEFF}{text}").into()),
            Self::Utf16Le => Some(units.flat_map(u16::to_le_bytes).collect()),
            Self::Utf16Be => Some(units.flat_map(u16::to_be_bytes).collect()),
            Self::Damaged => None,
        }
    }
}
