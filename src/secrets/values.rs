//! Secrets' values, in each form in which a report could show them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::{HIDDEN, replace};
use crate::yaml::{self, Node};

/// A shorter value tells nothing, and hiding it would garble the report.
const SHORTEST: usize = 4;
/// A shorter value is looked for only as a whole word.
const SHORTEST_WITHIN_WORDS: usize = 8;
/// Values of settings that reports need as well.
const COMMON_WORDS: [&str; 12] = [
    "true",
    "false",
    "null",
    "none",
    "default",
    "error",
    "warning",
    "note",
    "always",
    "never",
    "donotschedule",
    "scheduleanyway",
];

#[derive(Default)]
pub struct SecretValues {
    /// As they were added, so that each is taken apart once.
    added: BTreeSet<String>,
    words: BTreeSet<String>,
    allowed: BTreeSet<String>,
}

impl SecretValues {
    /// Adds a value: whole, in base64, and by the parts into which YAML, Helm or an escape may cut it.
    pub fn add(&mut self, value: &str) {
        if !self.added.insert(value.into()) {
            return;
        }
        if value.len() >= SHORTEST {
            self.insert(&STANDARD_NO_PAD.encode(value));
        }
        let decoded = STANDARD.decode(value.trim()).map(String::from_utf8);
        if let Ok(Ok(decoded)) = decoded {
            self.add(&decoded);
        }
        if !value.trim().contains('\n') {
            self.add_line(value);
        }
        match yaml::parse_one(value).ok().filter(Node::is_map) {
            Some(settings) => scalars_in(&settings)
                .iter()
                .for_each(|inner| self.add(inner)),
            None => value.lines().for_each(|line| self.add_line(line)),
        }
    }

    /// Adds each word of each value, however plain. A program that refuses a value may quote any part of it.
    pub fn add_every_word(&mut self) {
        let words = self.words.clone();
        for word in words.iter().flat_map(|word| runs(word)) {
            self.insert(word);
        }
    }

    fn add_line(&mut self, line: &str) {
        let after_key = line.split_once('=').or(line.split_once(": "));
        for part in [Some(line), after_key.map(|(_, value)| value)]
            .into_iter()
            .flatten()
        {
            self.insert(part.trim().trim_matches(['"', '\'']));
        }
        for run in runs(line).filter(|run| is_telling(run)) {
            self.insert(run);
        }
    }

    fn insert(&mut self, word: &str) {
        let word = word.to_ascii_lowercase();
        let is_common = COMMON_WORDS.contains(&word.as_str()) || word.contains("kubernetes.io/");
        if word.len() >= SHORTEST && !is_common && !self.allowed.contains(&word) {
            self.words.insert(word);
        }
    }

    /// `is_open` is given each word in lower case.
    pub(super) fn allow(&mut self, is_open: impl Fn(&str) -> bool) {
        let open = self.words.extract_if(.., |word| is_open(word));
        self.allowed.extend(open);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Letter case is not minded, since templates change it.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.is_empty() {
            return Vec::new();
        }
        let text = text.to_ascii_lowercase();
        let places = self.words.iter().flat_map(|word| places(word, &text));
        places.collect()
    }

    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace(text, self.find(text), |_| HIDDEN.into())
    }
}

/// Whether `word` would be hidden in `text`. Both are in lower case.
pub fn occurs(word: &str, text: &str) -> bool {
    text.contains(word) && places(word, text).next().is_some()
}

fn places<'a>(word: &'a str, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let all = text.match_indices(word).map(|(at, _)| at..at + word.len());
    all.filter(|place| {
        word.len() >= SHORTEST_WITHIN_WORDS
            || !(text[..place.start].ends_with(char::is_alphanumeric)
                || text[place.end..].starts_with(char::is_alphanumeric))
    })
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

/// Whether a run of letters and digits is more than a word such as `https` or `example`.
fn is_telling(run: &str) -> bool {
    let has_digit = run.contains(|c: char| c.is_ascii_digit());
    run.len() >= if has_digit { 6 } else { 12 }
}

/// Those at any depth.
pub fn scalars_in(node: &Node) -> Vec<String> {
    let mut found = Vec::new();
    node.walk(&mut yaml::Path::default(), &mut |_, node| {
        found.extend(node.scalar());
        true
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hidden(value: &str, text: &str) -> String {
        let mut values = SecretValues::default();
        values.add(value);
        values.hide(text).into()
    }

    #[test]
    fn a_value_is_hidden_encoded_cut_up_or_in_another_case() {
        assert_eq!(hidden("swordfish", "c3dvcmRmaXNo SWORDFISH"), "*** ***");
        assert_eq!(hidden("b3BlbnNlc2FtZQ==", "my-opensesame"), "my-***");
        assert_eq!(hidden("ab,marlin55\"", "key marlin55\\\""), "key ***\\\"");
        assert_eq!(hidden("db:\n  user: walrus\n", "user walrus"), "user ***");
    }

    #[test]
    fn short_and_common_values_garble_nothing() {
        let text = "error: the product has 3 true zones";
        assert_eq!(hidden("a: error\nb: prod\nc: 3\nd: true\n", text), text);
    }
}
