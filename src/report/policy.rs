//! The results of the `policy` commands, for people.

use std::collections::BTreeSet;

use super::json::{PolicyStatus, PolicyTests};
use super::terminal::{line, row, table};
use crate::systems::cellcast::status::Truth;
use crate::systems::cellcast::{AccessRow, AccessTable, Credential};

pub fn status(status: &PolicyStatus) -> String {
    let mut rows = vec![row!["NAME", "STRATEGY", "READY", "ISSUERS", "CELLS"]];
    let (mut untrusted, mut issuers_are_known) = (String::new(), true);
    for policy in &status.policies {
        let (ready, issuers) = (&policy.ready, &policy.issuer_trusted);
        rows.push(row![
            policy.name,
            policy.strategy,
            ready.status,
            issuers.status,
            ready.message
        ]);
        match issuers.status {
            Truth::True => {}
            Truth::False => {
                untrusted += &(line(&format!("{}: {}", policy.name, issuers.message)) + "\n")
            }
            Truth::Unknown => issuers_are_known = false,
        }
    }
    let mut out = table(&rows);
    if !untrusted.is_empty() {
        out += &format!("\n{untrusted}");
    }
    if !issuers_are_known {
        out += "\nnote: the hub's issuers are not known; list them under `hub.issuers` in strew.yaml, or add its Deployment to the input\n";
    }
    out
}

pub fn access(result: &AccessTable) -> String {
    let mut blocks = Vec::new();
    for callers in result
        .access
        .chunk_by(|a, b| a.caller.issuer == b.caller.issuer)
    {
        let mut rows = vec![row!["", "CALLER", "POLICY", "CELLS"]];
        for access in callers {
            let policy = access.policy.as_deref().unwrap_or("-");
            rows.push(row!["", access.caller.who(), policy, cells(access)]);
        }
        let issuer = line(&callers[0].caller.issuer);
        blocks.push(format!("{issuer}\n{}", table(&rows)));
    }
    if result.access.is_empty() {
        blocks.push("No caller matches.\n".into());
    }
    blocks.push(credentials(&result.credentials));
    let mut blocked = BTreeSet::new();
    for cell in result.access.iter().flat_map(|row| &row.cells) {
        if let Some(why) = &cell.blocked {
            blocked.insert(format!("{} is blocked: {why}", cell.cell));
        }
    }
    blocks.push(notes(blocked.iter().chain(&result.assumptions)));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

fn cells(access: &AccessRow) -> String {
    let mut parts = Vec::new();
    for reach in &access.cells {
        let mut part = reach.cell.clone();
        if reach.dark {
            part += " (dark)";
        }
        if reach.blocked.is_some() {
            part += " (blocked)";
        }
        parts.push(part);
    }
    if let Some(refusal) = access.refusal {
        parts.push(format!("refused: {refusal}"));
    }
    parts.join(", ")
}

/// What the credential for each cell is good for.
pub(super) fn credentials(credentials: &[Credential]) -> String {
    if credentials.is_empty() {
        return String::new();
    }
    let mut rows = vec![row!["CELL", "ENDPOINT", "SERVICE ACCOUNT", "TRUSTCONFIG"]];
    for credential in credentials {
        let account = credential.account().unwrap_or_else(|| "(not known)".into());
        rows.push(row![
            credential.cell,
            credential.endpoint,
            account,
            credential.trust_config
        ]);
    }
    table(&rows)
}

pub(super) fn notes<'a>(notes: impl IntoIterator<Item = &'a String>) -> String {
    let lines = notes.into_iter();
    lines
        .map(|text| format!("note: {}\n", line(text)))
        .collect()
}

/// A flowchart from callers through policies to cells. Dotted arrows are dark.
pub fn mermaid(access: &[AccessRow]) -> String {
    let policies = distinct(access.iter().filter_map(|row| row.policy.as_ref()));
    let reached = access.iter().flat_map(|row| &row.cells);
    let cells = distinct(reached.map(|cell| &cell.cell));
    let mut out = String::from("flowchart LR\n");
    for (at, row) in access.iter().enumerate() {
        out += &format!("  caller{at}([\"{}\"])\n", label(&row.caller.to_string()));
    }
    for (at, name) in policies.iter().enumerate() {
        out += &format!("  policy{at}[\"{}\"]\n", label(name));
    }
    for (at, name) in cells.iter().enumerate() {
        out += &format!("  cell{at}[(\"{}\")]\n", label(name));
    }

    let mut edges = BTreeSet::new();
    for (at, row) in access.iter().enumerate() {
        let Some(name) = &row.policy else {
            continue;
        };
        let policy = position(&policies, name);
        out += &format!("  caller{at} --> policy{policy}\n");
        for reach in &row.cells {
            edges.insert((policy, position(&cells, &reach.cell), reach.dark));
        }
    }
    for (policy, cell, dark) in edges {
        let arrow = if dark { "-.->|dark|" } else { "-->" };
        out += &format!("  policy{policy} {arrow} cell{cell}\n");
    }
    out
}

fn position(names: &[&String], name: &String) -> usize {
    names.partition_point(|other| *other < name)
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    Vec::from_iter(BTreeSet::from_iter(names))
}

/// Text that Mermaid cannot take for syntax.
fn label(text: &str) -> String {
    String::from_iter(line(text).chars().map(|c| {
        if c.is_alphanumeric() || " -_./=,".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    }))
}

pub fn tests(result: &PolicyTests) -> String {
    let mut out = String::new();
    for test in &result.tests {
        let status = if test.passed { "ok  " } else { "FAIL" };
        out += &format!("{status}  {}\n", line(&test.name));
        if let Some((expected, actual)) = test.expected.as_ref().zip(test.actual.as_ref()) {
            let place = format!("{}:{}", test.region.file, test.region.line);
            let mut rows = vec![row!["    ", "at", place], row!["", "expected", expected]];
            for (at, text) in actual.lines().enumerate() {
                rows.push(row!["", if at == 0 { "actual" } else { "" }, text]);
            }
            out += &table(&rows);
        }
    }
    out + &format!("\n{} passed, {} failed\n", result.passed, result.failed)
}
