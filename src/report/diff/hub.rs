//! What a change does to a cellcast hub, in words.

use super::sections::{because, in_lines, within};
use super::{Section, SectionItem};
use crate::diff::{AccessChange, AccessDirection, CredentialChange, Impact, Shared};
use crate::systems::cellcast::Caller;
use crate::wording::list;

pub(super) fn access(impact: &Impact) -> Section {
    let all = &impact.access;
    let lines = in_lines(all.iter(), |change| {
        (
            &change.targets,
            change.change,
            &change.caller,
            &change.policy,
            &change.cause,
        )
    });
    let gained = all
        .iter()
        .filter(|change| change.change == AccessDirection::Gained)
        .count();
    let verdict = format!("access gained {gained}, lost {}", all.len() - gained);
    let items = lines.iter().map(|line| access_line(line));
    Section::new("Access", verdict, items)
}

/// The changes differ only in their cell.
fn access_line(changes: &[&Shared<AccessChange>]) -> SectionItem {
    let first = changes[0];
    let cells = list(changes.iter().map(|change| {
        let remark = if change.dark { " (dark)" } else { "" };
        format!("{}{remark}", change.cell)
    }));
    let (sign, verb) = match first.change {
        AccessDirection::Gained => ("+ ", "gains"),
        AccessDirection::Lost => ("- ", "loses"),
    };
    let (caller, policy, targets) = (&first.caller, &first.policy, within(&first.targets));
    let text = format!("`{caller}` {verb} {cells} under policy {policy}{targets}");
    SectionItem {
        sign,
        ..SectionItem::new(text).detail(because(&first.cause))
    }
}

pub(super) fn openings(impact: &Impact) -> Section {
    let items = impact.openings.iter().map(|opening| {
        let cells = match &opening.selector {
            Some(selector) => format!("any new cell with `{selector}`"),
            None => format!("{}, once LIVE,", list(&opening.cells)),
        };
        let (caller, policy) = (&opening.caller, &opening.policy);
        let targets = within(&opening.targets);
        SectionItem::new(format!(
            "`{caller}` gains {cells} under policy {policy}{targets}"
        ))
        .detail(because(&opening.cause))
    });
    let verdict = format!("access opened later {}", impact.openings.len());
    Section::new("Access that opens later", verdict, items)
}

pub(super) fn credentials(impact: &Impact) -> Section {
    let items = impact.credentials.iter().map(credential_item);
    Section::counted("Credentials", "credential", "changed", items)
}

fn credential_item(change: &Shared<CredentialChange>) -> SectionItem {
    let holders = match &change.policies[..] {
        [] => "which no policy in the input reaches".into(),
        policies => format!("under policy {}", list(policies)),
    };
    let endpoint = &change.after.endpoint;
    let usage = match change.after.account() {
        Some(account) => format!("acts as {account} at {endpoint}"),
        None => format!("is for {endpoint}"),
    };
    let (cell, targets) = (&change.cell, within(&change.targets));
    let text = format!("{cell}{targets}, {holders}: its credential {usage}");
    let mut item = SectionItem::new(text);
    item.details.extend(change.causes.iter().map(because));
    item
}

pub(super) fn reporters(impact: &Impact) -> Section {
    let items = impact.reporters.iter().map(|change| {
        let (cell, targets) = (&change.cell, within(&change.targets));
        let (before, after) = (who(&change.before), who(&change.after));
        let mut text =
            format!("the capacity of {cell}{targets} was reported by {before}, and is by {after}");
        if change.after.is_none() {
            text += ", so nothing is placed there";
        }
        SectionItem::new(text).detail(because(&change.cause))
    });
    Section::counted("Reporters", "reporter", "changed", items)
}

fn who(reporter: &Option<Caller>) -> String {
    match reporter {
        Some(reporter) => format!("`{reporter}`"),
        None => "nobody".into(),
    }
}

pub(super) fn lifetimes(impact: &Impact) -> Section {
    let items = impact.lifetimes.iter().map(|change| {
        let (cells, targets) = (list(&change.cells), within(&change.targets));
        let text = format!(
            "policy {} on {cells}{targets}: from {} to {}",
            change.policy, change.before, change.after
        );
        SectionItem::new(text).detail(because(&change.cause))
    });
    Section::counted("Token lifetimes", "token lifetime", "changed", items)
}

pub(super) fn choices(impact: &Impact) -> Section {
    let items = (impact.choices.iter()).map(|change| {
        SectionItem::new(format!("{}{}", change.what, within(&change.targets)))
            .detail(because(&change.cause))
    });
    let verb = "in how cells are chosen";
    Section::counted("How cells are chosen", "change", verb, items)
}

pub(super) fn moves(impact: &Impact) -> Section {
    let items = impact.moves.iter().map(|change| {
        let next = match &change.to {
            Some(cell) => format!("goes to {cell}"),
            None => "is placed afresh".into(),
        };
        let (workload, policy, targets) =
            (&change.workload, &change.policy, within(&change.targets));
        let text = format!(
            "{workload} under policy {policy}{targets} leaves {} and {next}",
            change.from
        );
        SectionItem::new(text).detail(because(&change.cause))
    });
    Section::counted("Workloads that will move", "workload", "moving", items)
}
