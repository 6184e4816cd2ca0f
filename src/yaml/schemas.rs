//! The schemas in CRDs. They are most of the bytes in many repositories, and nothing that strew judges is in them.

use super::{Documents, Node, Span};

const KEY: &str = "openAPIV3Schema:";
const KIND_LINE: &str = "kind: CustomResourceDefinition";

/// A document without the lines of its schemas.
struct Abridged {
    text: String,
    /// Where each part that is kept begins: in `text`, and in the document.
    parts: Vec<(usize, usize)>,
}

/// The tree of the CRD at `span`, with null for its schemas. `None` for any other document, and for one that is not
/// sound without them, as when an alias refers to an anchor within a schema.
pub(super) fn read_definition(text: &str, span: Span) -> Option<Node> {
    let abridged = Abridged::of(span.of(text))?;
    let document = Documents::new(&abridged.text).next()?;
    let mut root = document.root.ok().filter(|_| document.losses.is_empty())?;
    let start = span.start as usize;
    root.map_spans(&|span| {
        Span::new(
            start + abridged.offset_in_document(span.start as usize),
            start + abridged.offset_in_document(span.end as usize),
        )
    });
    Some(root)
}

impl Abridged {
    /// `None` unless the document is a CRD with a schema.
    fn of(document: &str) -> Option<Self> {
        if !document.contains(KEY) {
            return None;
        }
        let (mut text, mut parts) = (String::new(), vec![(0, 0)]);
        let (mut rest, mut is_definition) = (document, false);
        while let Some(line) = rest.split_inclusive('\n').next() {
            text += line;
            rest = &rest[line.len()..];
            is_definition |= line.trim_ascii_end() == KIND_LINE;
            if line.trim_ascii() == KEY {
                rest = after_block(rest, line.len() - line.trim_ascii_start().len());
                parts.push((text.len(), document.len() - rest.len()));
            }
        }
        is_definition.then_some(Self { text, parts })
    }

    fn offset_in_document(&self, offset: usize) -> usize {
        let part = self.parts.partition_point(|(start, _)| *start <= offset) - 1;
        let (in_text, in_document) = self.parts[part];
        in_document + (offset - in_text)
    }
}

/// The text from its first line of content that is indented by no more than `indent`.
fn after_block(text: &str, indent: usize) -> &str {
    let deeper = " ".repeat(indent + 1);
    let block = text.split_inclusive('\n').take_while(|line| {
        line.starts_with(&deeper) || matches!(line.trim_ascii().as_bytes(), [] | [b'#', ..])
    });
    &text[block.map(str::len).sum()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRD: &str = "kind: CustomResourceDefinition\nspec:\n  openAPIV3Schema:\n    a: &a é\n\n# b\n    c: d\n  group: e\n";

    fn roots(text: &str) -> Vec<Node> {
        let documents = Documents::without_schemas(text);
        documents.map(|document| document.root.unwrap()).collect()
    }

    #[test]
    fn only_a_crd_loses_its_schema_and_nothing_moves() {
        let other = CRD.replace("CustomResourceDefinition", "Secret");
        let text = format!("{other}---\n{CRD}");
        let roots = roots(&text);
        assert!(roots[0]["spec"]["openAPIV3Schema"].is_map());
        assert!(roots[1]["spec"]["openAPIV3Schema"].is_null());
        assert_eq!(roots[1]["spec"]["group"].span.of(&text), "e");
    }

    #[test]
    fn a_schema_that_an_alias_needs_stays() {
        let roots = roots(&format!("{CRD}  alias: *a\n"));
        assert_eq!(roots[0]["spec"]["alias"].text(), "é");
    }
}
