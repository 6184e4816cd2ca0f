//! Finds `# strew: ignore` comments. The parser reports no comments, so these are the ones outside every scalar.

use crate::yaml::{Node, Path, Span};

/// One rule named in a suppression comment.
#[derive(Clone, Debug)]
pub struct Comment {
    /// Empty if the comment names none.
    pub rule: String,
    pub span: Span,
    /// The line that it speaks for: its own, or the next with content if it stands alone.
    pub line: Span,
}

pub(super) fn find(text: &str, document: Span, root: &Node) -> Vec<Comment> {
    let body = document.of(text);
    if !body.contains("strew:") {
        return Vec::new();
    }
    let scalars = scalars_in(text, root);
    let (mut comments, mut waiting, mut start) =
        (Vec::<Comment>::new(), 0, document.start as usize);
    for line in body.split_inclusive('\n') {
        let span = Span::new(start, start + line.len());
        let directive = line.match_indices('#').find_map(|(at, _)| {
            let rest = line[at + 1..]
                .trim_start()
                .strip_prefix("strew:")?
                .trim_start()
                .strip_prefix("ignore")?;
            (!is_within(&scalars, start + at)
                && rest.chars().next().is_none_or(char::is_whitespace))
            .then_some((start + at, rest))
        });
        if let Some((at, rest)) = directive {
            comments.extend(rules(at, rest, span));
        }
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            comments[waiting..]
                .iter_mut()
                .for_each(|comment| comment.line = span);
            waiting = comments.len();
        }
        start += line.len();
    }
    comments
}

/// In order.
fn scalars_in(text: &str, root: &Node) -> Vec<Span> {
    let mut scalars = Vec::new();
    root.walk(&mut Path::default(), &mut |_, node| {
        if node.str().is_some() {
            // The header line of a block scalar can hold a comment.
            let (source, mut span) = (node.span.of(text), node.span);
            if source.starts_with(['|', '>']) {
                span.start += source.find('\n').unwrap_or(source.len()) as u32;
            }
            scalars.push(span);
        }
        true
    });
    scalars.sort();
    scalars
}

fn is_within(scalars: &[Span], at: usize) -> bool {
    let before = &scalars[..scalars.partition_point(|span| span.start as usize <= at)];
    before.last().is_some_and(|span| span.holds(at))
}

/// The names in `rest`, which runs to the end of `line`. They are parted by commas, and any reason may follow.
fn rules(comment: usize, rest: &str, line: Span) -> Vec<Comment> {
    let (mut found, mut start) = (Vec::new(), line.end as usize - rest.len());
    for piece in rest.split(',') {
        let mut words = piece.split_whitespace();
        if let Some(rule) = words
            .next()
            .map(|word| word.trim_end_matches([':', ';', '.']))
        {
            let at = start + piece.len() - piece.trim_start().len();
            found.push(Comment {
                rule: rule.into(),
                span: Span::new(at, at + rule.len()),
                line,
            });
        }
        if words.next().is_some() {
            break;
        }
        start += piece.len() + 1;
    }
    if found.is_empty() {
        found.push(Comment {
            rule: String::new(),
            span: Span::new(comment, line.end as usize - rest.len()),
            line,
        });
    }
    found
}
