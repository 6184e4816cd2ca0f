//! The lines of a diff that concern DNS: each a text, and a second line that may be empty.
//!
//! `within` names the targets, as in ` in prod`.

use crate::diff::{AnswerChange, NotLoaded, SigningChange, StaleSerial};
use crate::wording::list;

pub(super) fn answer(change: &AnswerChange, within: &str) -> (String, String) {
    let mut question = format!("{} {}{within}", change.name, change.rtype);
    if !change.only_on.is_empty() {
        question += &format!(" on {}", list(&change.only_on));
    }
    match (&change.before, &change.after) {
        (Some(before), Some(after)) => (format!("~ {question}: {after}"), format!("was {before}")),
        (None, Some(after)) => (format!("+ {question}: {after}"), String::new()),
        (Some(before), None) => (format!("- {question}: {before}"), String::new()),
        (None, None) => (question, String::new()),
    }
}

pub(super) fn serial(stale: &StaleSerial, within: &str) -> (String, String) {
    let (before, after) = (stale.before, stale.after);
    let zone = format!("{}{within}", stale.zone);
    let text = if before == after {
        format!("{zone} changes, but its serial stays {before}")
    } else {
        format!("{zone} changes, but its serial {after} does not count as higher than {before}")
    };
    let next = before.wrapping_add(1);
    (
        text,
        format!("secondaries that transfer it keep the old records; use {next}"),
    )
}

pub(super) fn not_loaded(zone: &NotLoaded, within: &str) -> (String, String) {
    let (name, servers) = (&zone.zone, list(&zone.servers));
    (
        format!("{name}{within} changes, but {servers} will not restart to read it"),
        "change the annotation `strew.dev/restart` too, since `kubectl rollout restart` can undo the spread; or compile the file in with `strew.dev/zone-file`".into(),
    )
}

pub(super) fn signing(change: &SigningChange, within: &str) -> (String, String) {
    const FAILS: &str =
        "its answers fail validation while the parent's DS record names the old key";
    let (what, consequence) = match (&change.before, &change.after) {
        (None, _) => (
            "is now signed",
            "give the parent its DS record once all servers sign",
        ),
        (_, None) => ("is no longer signed", FAILS),
        (Some(before), Some(after)) if before.algorithm != after.algorithm => {
            ("is signed with another algorithm", FAILS)
        }
        _ => (
            "is signed with the keys of another Secret",
            "its answers fail validation unless that holds the key which the parent's DS record names",
        ),
    };
    (
        format!("{}{within} {what}", change.zone),
        consequence.into(),
    )
}
