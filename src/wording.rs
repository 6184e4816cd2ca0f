//! Wording for messages: counts, lists, and the nearest of several spellings.

use std::fmt::Display;

/// `1 Pod`, `2 Pods`, `3 policies`.
pub fn count(number: usize, noun: &str) -> String {
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with('e')) {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{number} {stem}ies"),
        None => format!("{number} {noun}s"),
    }
}

/// How many items `list` names.
pub const SHOWN: usize = 6;

/// `a, b, c`, cut short if there are many.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(SHOWN)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The same, with each item in backticks.
pub fn code_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    list(items.into_iter().map(|item| format!("`{item}`")))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// How many keystrokes apart two words are, ignoring case. Long texts are equal or far apart, to keep this cheap.
pub fn distance(a: &str, b: &str) -> usize {
    if a.len().max(b.len()) > 400 {
        return if a.eq_ignore_ascii_case(b) {
            0
        } else {
            a.len().max(b.len())
        };
    }
    strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase())
}

/// Whether `distance` is at most `most`. Most pairs are told by their lengths alone.
pub fn is_near(a: &str, b: &str, most: usize) -> bool {
    a == b || (a.chars().count().abs_diff(b.chars().count()) <= most && distance(a, b) <= most)
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let near = candidates
        .into_iter()
        .filter(|candidate| may_be_slip_for(word, candidate));
    near.min_by_key(|candidate| (distance(word, candidate), *candidate))
}

fn may_be_slip_for(word: &str, meant: &str) -> bool {
    let is_shortened =
        word.len().min(meant.len()) >= 3 && (meant.starts_with(word) || word.starts_with(meant));
    meant != word && (is_shortened || is_near(word, meant, meant.len() / 3))
}

pub fn did_you_mean(meant: impl Display) -> String {
    format!("did you mean `{meant}`?")
}

/// Characters that move the cursor, start an escape sequence or reorder what is shown.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_near() {
        assert_eq!(nearest("replcas", ["labels", "replicas"]), Some("replicas"));
        assert_eq!(nearest("sub", ["issuer", "subject"]), Some("subject"));
        assert_eq!(nearest("live", ["LIVE", "DARK"]), Some("LIVE"));
        assert_eq!(nearest("colour", ["labels", "replicas"]), None);
    }

    #[test]
    fn counts_and_lists_read_as_english() {
        assert_eq!(
            [count(1, "policy"), count(2, "policy"), count(0, "key")],
            ["1 policy", "2 policies", "0 keys"]
        );
        assert_eq!(list(1..=8), "1, 2, 3, 4, 5, 6 and 2 more");
    }
}
