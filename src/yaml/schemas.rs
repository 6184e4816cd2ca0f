//! The schemas in CRDs. They are most of the bytes in many repositories, and nothing that strew judges is in them.

use std::borrow::Cow;

const KEY: &str = "openAPIV3Schema:";
const KIND_LINE: &str = "kind: CustomResourceDefinition";

/// The text with spaces for each CRD's schemas, so that it parses quickly and all else stays at its offset.
pub fn without_schemas(text: &str) -> Cow<'_, str> {
    if !text.contains(KEY) {
        return text.into();
    }
    let mut done = String::with_capacity(text.len());
    for document in text.split_inclusive("\n---") {
        let start = done.len();
        let is_definition = add_blanked(document, &mut done);
        // An alias may refer to an anchor within a schema.
        if !is_definition || done[start..].contains('*') && has_anchor(document) {
            done.truncate(start);
            done += document;
        }
    }
    done.into()
}

/// Says whether the document is a CRD.
fn add_blanked(document: &str, done: &mut String) -> bool {
    let (mut is_definition, mut key_indent) = (false, None);
    for line in document.split_inclusive('\n') {
        let content = line.trim_ascii();
        let indent = line.len() - line.trim_ascii_start().len();
        let is_blank = content.is_empty() || content.starts_with('#');
        if key_indent.is_some_and(|key| indent > key || is_blank) {
            let ending = if line.ends_with('\n') { "\n" } else { "" };
            *done += &" ".repeat(line.len() - ending.len());
            *done += ending;
        } else {
            is_definition |= indent == 0 && content == KIND_LINE;
            key_indent = (content == KEY).then_some(indent);
            *done += line;
        }
    }
    is_definition
}

fn has_anchor(document: &str) -> bool {
    document.contains(": &") || document.contains("- &")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::Documents;

    const CRD: &str = "kind: CustomResourceDefinition\nspec:\n  openAPIV3Schema:\n    a: &a é\n\n# b\n    c: d\n  group: e\n";

    #[test]
    fn only_a_crd_loses_its_schema_and_nothing_moves() {
        let other = CRD.replace("CustomResourceDefinition", "Secret");
        let text = format!("{CRD}---\n{other}");
        let blanked = without_schemas(&text);
        assert!(blanked.len() == text.len() && blanked.ends_with(&other));
        let crd = Documents::new(&blanked).find_map(|document| document.root.ok());
        let spec = &crd.unwrap_or_default()["spec"];
        assert!(spec["openAPIV3Schema"].is_null());
        assert_eq!(spec["group"].span.of(&text), "e");
    }

    #[test]
    fn a_schema_that_an_alias_needs_stays() {
        let text = format!("{CRD}  alias: *a\n");
        assert_eq!(without_schemas(&text), text);
    }
}
