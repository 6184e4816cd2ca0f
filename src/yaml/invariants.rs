//! What must hold for every input. The unit tests and the fuzzer both assert it.

use super::{Documents, Lines, Node, Path, Span, parse_one, write};

pub fn assert_writes_back(node: &Node) {
    let text = write(node);
    assert_eq!(
        parse_one(&text).map(|read| read.data()).map_err(|problem| problem.message),
        Ok(node.data()),
        "{text:?}"
    );
}

/// Reading does not panic, every span can be cut from the text, and every map can be written back.
pub fn assert_reads_safely(text: &str) {
    let lines = Lines::new(text);
    let assert_true = |span: Span| {
        // The parser is given a final newline if there is none.
        assert!(text.get(span.range()).is_some() || span.end as usize == text.len() + 1, "{span:?} in {text:?}");
        assert!(lines.position(text, span.start as usize) <= lines.position(text, span.end as usize));
    };
    for document in Documents::new(text) {
        assert_true(document.span);
        document.losses.iter().chain(document.root.as_ref().err()).for_each(|problem| assert_true(problem.span));
        let Ok(root) = document.root else { continue };
        root.walk(&mut Path::default(), &mut |_, node| {
            assert_true(node.span);
            node.entries().iter().for_each(|entry| assert_true(entry.key_span));
            true
        });
        if root.is_map() {
            assert_writes_back(&root);
        }
    }
}
