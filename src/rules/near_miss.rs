//! How a name or a selector that finds nothing misses what it was probably meant for.

use super::Findings;
use crate::kube::{LabelTest, Location, PodSet, Selector, SelectorTerm, Unknown};
use crate::wording::is_near;
use crate::yaml::{FieldChange, Path, path};

/// Whether two names differ only by a prefix or a typo, as `prod-web` does from `web`.
fn ends_alike(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    long.ends_with(&format!("-{short}")) || is_near(short, long, long.len() / 5)
}

/// The same, or only by a suffix, as `web-blue` does from `web`.
pub(super) fn looks_alike(a: &str, b: &str) -> bool {
    ends_alike(a, b) || a.starts_with(&format!("{b}-")) || b.starts_with(&format!("{a}-"))
}

/// A namespace that is not written, or not known, may turn out to be any.
pub(super) fn may_share_namespace(one: Option<&str>, other: Option<&str>) -> bool {
    one == other || one.is_none_or(Unknown::marks) || other.is_none_or(Unknown::marks)
}

/// The terms of a selector that a set's labels fail. One on a value that is made up later may hold.
pub(super) fn failing<'a>(selector: &'a Selector, set: &PodSet) -> Vec<&'a SelectorTerm> {
    let terms = selector.terms().iter();
    terms
        .filter(|term| !term.holds(&set.labels) && !set.is_made_up(&term.key))
        .collect()
}

/// Whether it wants the value that the Pods have but for a prefix or a typo.
pub(super) fn has_like_ending(term: &SelectorTerm, set: &PodSet) -> bool {
    compare_values(term, set, ends_alike)
}

/// The same, or but for a suffix.
pub(super) fn has_like_value(term: &SelectorTerm, set: &PodSet) -> bool {
    compare_values(term, set, looks_alike)
}

fn compare_values(term: &SelectorTerm, set: &PodSet, is_like: fn(&str, &str) -> bool) -> bool {
    let (Some(own), Some(wanted)) = (set.labels.get(&term.key), term.test.values()) else {
        return false;
    };
    wanted.into_iter().any(|wanted| is_like(wanted, own))
}

/// The label under which the Pods have the value that it looks for under another.
pub(super) fn renamed_key<'a>(term: &SelectorTerm, set: &'a PodSet) -> Option<&'a String> {
    if set.labels.contains_key(&term.key) {
        return None;
    }
    let wanted = term.test.values()?;
    let mut labels = set.known_labels();
    let found = labels.find(|(_, value)| wanted.contains(&value.as_str()));
    found.map(|(key, _)| key)
}

/// What to do so that the term holds for the set.
pub(super) fn advice(term: &SelectorTerm, set: &PodSet) -> String {
    let key = renamed_key(term, set).unwrap_or(&term.key);
    match set.labels.get(key) {
        Some(value) => format!("select `{key}: {value}`"),
        None => format!("select a label that the Pods have, or give them `{key}`"),
    }
}

/// Where a term is written, in the selector at `selector`.
pub(super) fn place(term: &SelectorTerm, selector: &Location, findings: &Findings) -> Location {
    let expressions = findings.written(selector)["matchExpressions"].items();
    let position = expressions.iter().position(|expression| {
        let test = LabelTest::new(
            expression["operator"].text(),
            &expression["values"].scalars(),
        );
        expression["key"].text() == term.key && test.as_ref() == Some(&term.test)
    });
    match position {
        Some(index) => selector.join(&path!["matchExpressions", index]),
        None => selector.join(&path!["matchLabels", term.key.as_str()]),
    }
}

/// Gives a term at `at` that wants one value the value that the Pods have.
pub(super) fn correction(
    term: &SelectorTerm,
    at: &Location,
    set: &PodSet,
) -> Option<(Path, FieldChange)> {
    let value = FieldChange::Set(set.labels.get(&term.key)?.as_str().into());
    match &term.test {
        LabelTest::Equals(_) => Some((at.path.clone(), value)),
        LabelTest::In(values) if values.len() == 1 => {
            Some((at.path.join(&path!["values", 0]), value))
        }
        _ => None,
    }
}
