//! The entries that a refused caller came nearest to. The hub hides them from callers; their author should see them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Caller, EntryId, Registry};
use crate::wording::distance;

const SHOWN: usize = 3;
/// A claim that the caller lacks counts as this many keystrokes.
const MISSING_CLAIM: usize = 8;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Difference")]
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
        let mut ranked = Vec::new();
        for id in self.entry_ids() {
            let found = differences(self.entry(id), identity);
            ranked.push((found.iter().map(keystrokes).sum::<usize>(), id));
        }
        ranked.sort();
        let furthest = ranked.first().map_or(0, |(best, _)| best * 2 + 2);
        ranked
            .into_iter()
            .take(SHOWN)
            .filter(|(apart, _)| *apart <= furthest)
            .map(|(_, id)| (id, differences(self.entry(id), identity)))
            .collect()
    }
}

fn differences(entry: &Caller, identity: &Caller) -> Vec<SubjectMismatch> {
    let mut fields = vec![("issuer", &entry.issuer, Some(&identity.issuer))];
    if !entry.subject.is_empty() {
        fields.push(("subject", &entry.subject, Some(&identity.subject)));
    }
    for (key, wanted) in &entry.claims {
        fields.push((key.as_str(), wanted, identity.claims.get(key)));
    }
    fields.retain(|(_, wanted, given)| *given != Some(*wanted));
    let found = fields
        .into_iter()
        .map(|(field, wanted, given)| SubjectMismatch {
            field: field.into(),
            policy: wanted.clone(),
            caller: given.cloned(),
        });
    found.collect()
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
