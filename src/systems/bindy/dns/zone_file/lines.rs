//! Cuts a zone file into entries, and reads the single fields of one.

use std::str::FromStr;

use crate::systems::bindy::dns::{Name, name};

/// A record or a directive. Parentheses let it run over several lines.
#[derive(Default)]
pub struct ZoneFileEntry<'a> {
    /// Its first line, from 0.
    pub line: usize,
    /// It starts with a blank, so its owner is that of the record before it.
    pub is_indented: bool,
    /// With their quotes and escapes.
    pub fields: Vec<&'a str>,
}

/// A line, and what is wrong in it.
pub type ZoneSyntaxError = (usize, &'static str);

pub fn entries(text: &str) -> Result<Vec<ZoneFileEntry<'_>>, ZoneSyntaxError> {
    let (mut entries, mut entry, mut depth) = (Vec::new(), ZoneFileEntry::default(), 0usize);
    for (number, line) in text.lines().enumerate() {
        if depth == 0 {
            entry.line = number;
            entry.is_indented = line.starts_with([' ', '\t']);
        }
        read_line(line, &mut entry.fields, &mut depth).map_err(|why| (number, why))?;
        if depth == 0 && !entry.fields.is_empty() {
            entries.push(std::mem::take(&mut entry));
        }
    }
    if depth > 0 {
        return Err((entry.line, "a `(` is never closed"));
    }
    Ok(entries)
}

/// The fields of text that is one record's data, however many lines it has.
pub fn fields(text: &str) -> Result<Vec<&str>, &'static str> {
    let (mut fields, mut depth) = (Vec::new(), 0);
    for line in text.lines() {
        if !read_line(line, &mut fields, &mut depth)?.is_empty() {
            return Err("a `;` outside quotes would start a comment");
        }
    }
    if depth > 0 {
        return Err("a `(` is never closed");
    }
    Ok(fields)
}

/// Returns the line's comment.
fn read_line<'a>(
    mut rest: &'a str,
    fields: &mut Vec<&'a str>,
    depth: &mut usize,
) -> Result<&'a str, &'static str> {
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        let taken = match rest.bytes().next() {
            None | Some(b';') => return Ok(rest),
            Some(b'(') => {
                *depth += 1;
                1
            }
            Some(b')') => {
                *depth = depth.checked_sub(1).ok_or("this `)` closes nothing")?;
                1
            }
            Some(b'"') => {
                let length = find_unescaped(&rest[1..], b"\"").ok_or("a `\"` is never closed")?;
                fields.push(&rest[..length + 2]);
                length + 2
            }
            Some(_) => {
                let length = find_unescaped(rest, b" \t\r;()\"").unwrap_or(rest.len());
                fields.push(&rest[..length]);
                length
            }
        };
        rest = &rest[taken..];
    }
}

fn find_unescaped(text: &str, wanted: &[u8]) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        if byte == b'\\' {
            bytes.next();
        } else if wanted.contains(&byte) {
            return Some(at);
        }
    }
    None
}

pub fn unquoted(field: &str) -> &str {
    let inner = field
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inner.unwrap_or(field)
}

/// The bytes that a field stands for.
pub fn unescape(field: &str) -> Result<Vec<u8>, String> {
    let (mut bytes, mut rest) = (Vec::new(), field.as_bytes());
    loop {
        let (byte, length) = match rest {
            [] => return Ok(bytes),
            [b'\\'] | [b'\\', b'0'..=b'9', ..] => {
                let digits = rest.get(1..4).and_then(|bytes| str::from_utf8(bytes).ok());
                let number = digits.and_then(|digits| digits.parse().ok());
                let byte = number.ok_or_else(|| format!("`{field}` has a malformed escape"))?;
                (byte, 4)
            }
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// A name without a final dot lies below `origin`.
pub fn name(field: &str, origin: &Name) -> Result<Name, String> {
    let field = unquoted(field);
    match field {
        "@" => return Ok(origin.clone()),
        "." => return Ok(Name::root_vec()),
        _ => {}
    }
    let (mut labels, mut rest) = (Vec::new(), field);
    while let Some(dot) = find_unescaped(rest, b".") {
        labels.push(unescape(&rest[..dot])?);
        rest = &rest[dot + 1..];
    }
    let root = Name::root_vec();
    let parent = if rest.is_empty() {
        &root
    } else {
        labels.push(unescape(rest)?);
        origin
    };
    name::from_labels(labels.iter().map(Vec::as_slice))
        .and_then(|labels| name::below(&labels, parent))
        .map_err(|why| format!("`{field}` is not a name: {why}"))
}

pub fn parsed<T: FromStr>(field: &str, what: &str) -> Result<T, String> {
    field.parse().or(Err(format!("`{field}` is not {what}")))
}

/// `3600` or `1h`.
pub fn seconds(field: &str) -> Result<u32, String> {
    crate::systems::bindy::duration::ttl(field)
        .ok_or_else(|| format!("`{field}` is not a number of seconds"))
}
