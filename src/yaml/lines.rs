//! Byte offsets to lines and columns.

use super::{Node, Path, Span, Step};

/// Where each line of a text starts. LF, CRLF and a lone CR all end a line, as in editors.
#[derive(Clone, Debug)]
pub struct Lines(Vec<u32>);

impl Lines {
    pub fn new(text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut starts = vec![0];
        for at in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            if !bytes[at..].starts_with(b"\r\n") {
                starts.push(at as u32 + 1);
            }
        }
        Self(starts)
    }

    /// The line that holds `offset`, from 0.
    pub fn line(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start as usize <= offset) - 1
    }

    /// The bytes of a line, without its ending.
    pub fn range(&self, text: &str, line: usize) -> std::ops::Range<usize> {
        let [start, next] = [line, line + 1]
            .map(|line| self.0.get(line).map_or(text.len(), |&start| start as usize));
        start..start + text[start..next].trim_end_matches(['\r', '\n']).len()
    }

    /// Line and column from 1; columns count characters.
    pub fn position(&self, text: &str, offset: usize) -> (usize, usize) {
        let offset = text.floor_char_boundary(offset);
        let line = self.line(offset);
        (
            line + 1,
            text[self.0[line] as usize..offset].chars().count() + 1,
        )
    }
}

/// A path that ends in an index below a string means that line of the string, from 0. Only a literal block keeps its
/// lines in the file, so for any other string this is the whole of it.
pub fn locate_line(text: &str, root: &Node, path: &Path) -> Option<Span> {
    let (Step::Index(number), above) = path.steps().split_last()? else {
        return None;
    };
    let string = root.at(&above.to_vec().into())?;
    string.str()?;
    let written = text.get(string.span.range())?;
    if !written.starts_with('|') {
        return Some(string.span);
    }
    let mut lines = written.split_inclusive('\n');
    let before: usize = lines.by_ref().take(number + 1).map(str::len).sum();
    let line = lines.next()?.trim_end();
    let end = string.span.start as usize + before + line.len();
    Some(Span::new(end - line.trim_start().len(), end))
}
