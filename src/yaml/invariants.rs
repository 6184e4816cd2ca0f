//! What must hold for every input. The unit tests and the fuzzer both assert it.

use super::{Documents, Lines, Node, Path, Span, events, parse_one, shortcut, write};

/// Returns whether the shortcut read the text at all.
pub fn assert_shortcut_agrees(text: &str) -> bool {
    let text = format!("{}\n", text.strip_suffix('\n').unwrap_or(text));
    let Some(quick) = shortcut::read(&text, 7) else {
        return false;
    };
    let mut losses = Vec::new();
    let full = events::first_document(&text, 7, &mut events::Copied::default(), &mut losses);
    let expected: Result<_, super::Problem> = Ok((quick, 7 + text.len()));
    assert_eq!(
        format!("{expected:?} []"),
        format!("{full:?} {losses:?}"),
        "{text:?}"
    );
    true
}

pub fn assert_writes_back(node: &Node) {
    let text = write(node);
    assert_eq!(
        parse_one(&text)
            .map(|read| read.data())
            .map_err(|problem| problem.message),
        Ok(node.data()),
        "{text:?}"
    );
}

fn assert_is_in(text: &str, lines: &Lines, span: Span) {
    // The parser is given a final newline if there is none.
    assert!(
        text.get(span.range()).is_some() || span.end as usize == text.len() + 1,
        "{span:?} in {text:?}"
    );
    assert!(lines.position(text, span.start as usize) <= lines.position(text, span.end as usize));
}

/// Reading does not panic, every span can be cut from the text, and every map can be written back.
pub fn assert_reads_safely(text: &str) {
    let lines = Lines::new(text);
    for document in Documents::new(text) {
        assert_is_in(text, &lines, document.span);
        document
            .losses
            .iter()
            .chain(document.root.as_ref().err())
            .for_each(|problem| assert_is_in(text, &lines, problem.span));
        let Ok(root) = document.root else { continue };
        root.walk(&mut Path::default(), &mut |_, node| {
            assert_is_in(text, &lines, node.span);
            node.entries()
                .iter()
                .for_each(|entry| assert_is_in(text, &lines, entry.key_span));
            true
        });
        if root.is_map() {
            assert_writes_back(&root);
        }
    }
}
