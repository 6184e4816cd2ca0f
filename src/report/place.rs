//! A placement as text, with the entries that a refused caller came nearest to.

use super::json::Place;
use super::policy::{credentials, notes};
use super::terminal::{line, row, table};
use crate::systems::cellcast::{Caller, CandidateCell, Decision, SubjectMismatch};
use crate::wording::list;

pub fn text(place: &Place, explain: bool) -> String {
    let decision = &place.decision;
    let lines = match decision.refusal {
        Some(refusal) => vec![
            format!("refused: {refusal}"),
            format!("  {}", decision.reason.as_deref().unwrap_or_default()),
        ],
        None => placement(&place.workload, decision),
    };
    let mut blocks = vec![String::from_iter(
        lines.iter().map(|candidate| line(candidate) + "\n"),
    )];
    if decision.cell.is_none() {
        blocks.push(credentials(&decision.credentials));
    }
    if !decision.candidates.is_empty() && (explain || decision.refusal.is_some()) {
        blocks.push(candidates(&decision.candidates));
    }
    if let (Some(identity), None) = (&decision.identity, &decision.policy) {
        let identity = caller(identity);
        blocks.push(format!("the hub reads this caller as:\n{identity}"));
    }
    for near in &place.nearest {
        let title = line(&format!("near it is policy {} ({}):", near.policy, near.at));
        let rows = Vec::from_iter(near.differences.iter().flat_map(marked));
        blocks.push(format!("{title}\n{}", table(&rows)));
    }
    blocks.push(notes(&decision.assumptions));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

fn placement(workload: &str, decision: &Decision) -> Vec<String> {
    let policy = decision.policy.as_deref().unwrap_or_default();
    let how = format!("policy {policy}, {}", decision.strategy.unwrap_or_default());
    let mut lines = Vec::new();
    if let (Some(cell), Some(confidence)) = (&decision.cell, decision.confidence) {
        lines.push(format!(
            "would place {workload} on {cell} ({how}, confidence {confidence})"
        ));
    } else {
        let admitted = decision.candidates.iter().filter(|row| row.admitted);
        let cells = list(admitted.map(|row| &row.cell));
        lines.push(format!("would place {workload} on one of {cells} ({how})"));
    }
    match &decision.previous_cell {
        Some(_) if decision.cell == decision.previous_cell => {
            lines.push("it stays where it was placed last time".into());
        }
        Some(previous) => lines.push(format!("it moves from {previous}")),
        None => {}
    }
    if let (Some(ttl), [credential]) = (&decision.ttl, &decision.credentials[..]) {
        let mut lasts = format!("the credential would last {}", ttl.granted);
        if ttl.clamped {
            lasts += &format!(", clamped from {}", ttl.requested);
        }
        lines.push(format!(
            "{lasts} (default {}, max {})",
            ttl.default, ttl.max
        ));
        let account = match credential.account() {
            Some(account) => format!("the service account {account}"),
            None => "an account that the input does not name".into(),
        };
        lines.push(format!(
            "it would act as {account} at {} (TrustConfig {})",
            credential.endpoint, credential.trust_config
        ));
    }
    lines
}

fn candidates(candidates: &[CandidateCell]) -> String {
    let mut sorted = Vec::from_iter(candidates);
    sorted.sort_by_key(|candidate| !candidate.admitted);
    let mut rows = vec![row!["CELL", "ADMITTED", "STAGE", "REASON", "UTILISATION"]];
    for it in sorted {
        let admitted = if it.admitted { "yes" } else { "no" };
        let load = it.utilisation.map(|load| format!("{load:.2}"));
        rows.push(row![
            it.cell,
            admitted,
            it.stage,
            it.reason,
            load.unwrap_or_default()
        ]);
    }
    table(&rows)
}

fn caller(identity: &Caller) -> String {
    let claims = identity
        .claims
        .iter()
        .enumerate()
        .map(|(at, (key, value))| {
            row![
                "",
                if at == 0 { "claims" } else { "" },
                format!("{key}={value}")
            ]
        });
    table(&Vec::from_iter(
        [
            row!["", "issuer", identity.issuer],
            row!["", "subject", identity.subject],
        ]
        .into_iter()
        .chain(claims),
    ))
}

/// Both texts, each over a line that marks what the other lacks.
fn marked(difference: &SubjectMismatch) -> Vec<Vec<String>> {
    let wanted = line(&difference.policy);
    let Some(given) = difference.caller.as_deref().map(line) else {
        return vec![
            row!["", difference.field, "policy", wanted],
            row!["", "", "caller", "(no such claim reaches a policy)"],
        ];
    };

    let (ours, theirs) = (words(&wanted), words(&given));
    let (mut above, mut below) = (String::new(), String::new());
    for op in crate::line_diff::hunks(&ours, &theirs) {
        let mark = if op.tag() == similar::DiffTag::Equal {
            " "
        } else {
            "^"
        };
        above += &mark.repeat(ours[op.old_range()].concat().chars().count());
        below += &mark.repeat(theirs[op.new_range()].concat().chars().count());
    }
    let rows = [
        row!["", difference.field, "policy", wanted],
        row!["", "", "", above],
        row!["", "", "caller", given],
        row!["", "", "", below],
    ];
    rows.into_iter()
        .filter(|row| !row.concat().trim().is_empty())
        .collect()
}

/// Each run of letters and digits, and each other character by itself.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let run = text
            .find(|c: char| !c.is_alphanumeric())
            .unwrap_or(text.len());
        let (word, rest) = text.split_at(run.max(first.len_utf8()));
        words.push(word);
        text = rest;
    }
    words
}
