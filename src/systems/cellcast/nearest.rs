//! The entries that a refused caller came nearest to. The hub hides them from callers; their author should see them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Caller, EntryId, Registry};
use crate::wording::distance;

const SHOWN: usize = 3;
/// A claim that the caller lacks counts as this many keystrokes.
const MISSING_CLAIM: usize = 8;

#[derive(Serialize, JsonSchema)]
pub struct SubjectMismatch {
    /// `issuer`, `subject` or a claim's name.
    pub field: String,
    pub policy: String,
    /// Null if the caller, as the hub reads it, has no such claim.
    pub caller: Option<String>,
}

impl Registry {
    /// The nearest first, and none that is much further off than that one.
    pub fn nearest(&self, identity: &Caller) -> Vec<(EntryId, Vec<SubjectMismatch>)> {
        let differences_from = |id| differences(self.entry(id), identity);
        let apart = |id| differences_from(id).iter().map(keystrokes).sum::<usize>();
        let mut ranked = Vec::from_iter(self.entry_ids().map(|id| (apart(id), id)));
        ranked.sort();
        let furthest = ranked.first().map_or(0, |(best, _)| best * 2 + 2);
        ranked
            .into_iter()
            .take(SHOWN)
            .filter(|(apart, _)| *apart <= furthest)
            .map(|(_, id)| (id, differences_from(id)))
            .collect()
    }
}

fn differences(entry: &Caller, identity: &Caller) -> Vec<SubjectMismatch> {
    let mut found = Vec::new();
    let mut compare = |field: &str, wanted: &str, given: Option<&str>| {
        if given != Some(wanted) {
            found.push(SubjectMismatch {
                field: field.into(),
                policy: wanted.into(),
                caller: given.map(String::from),
            });
        }
    };
    compare("issuer", &entry.issuer, Some(&identity.issuer));
    if !entry.subject.is_empty() {
        compare("subject", &entry.subject, Some(&identity.subject));
    }
    for (key, wanted) in &entry.claims {
        compare(key, wanted, identity.claim(key));
    }
    found
}

fn keystrokes(difference: &SubjectMismatch) -> usize {
    match &difference.caller {
        Some(given) => 1 + distance(&without_ids(&difference.policy), &without_ids(given)),
        None => MISSING_CLAIM,
    }
}

/// The IDs of an immutable subject are many characters, but say nothing about whose repository it is.
fn without_ids(text: &str) -> String {
    text.split('@')
        .map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()))
        .collect()
}
