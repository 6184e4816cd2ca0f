//! The worst case, drawn with the domains side by side.

mod drill;

use std::cmp::Reverse;

use super::json::Spread;
use super::markdown::escape;
use super::terminal::{line, row, table};
use crate::spread::{Enforcement, Group, Progress, QuorumBounds};
use crate::wording::{count, list};

const NO_GROUP: &str = "No workload has several Pods or a spread rule.\n\n";
const MOST_COLUMNS: usize = 8;
/// About a screenful.
const MOST_DRAWN: usize = 5;

pub fn text(spread: &Spread, survive: Option<usize>, full: bool) -> String {
    let mut out = String::new();
    if spread.groups.is_empty() && spread.drills.is_empty() {
        out += NO_GROUP;
    } else if full || spread.groups.len() <= MOST_DRAWN {
        for each in &spread.groups {
            out += &group(each, &spread.topology_key, survive);
        }
    } else {
        let (rows, totals) = (table(&summary(spread, survive)), totals(spread, survive));
        out += &format!("{rows}\n{} `--full` draws each group.\n\n", line(&totals));
    }
    for quorum in &spread.quorums {
        let (name, verdict) = quorum_verdict(quorum);
        out += &format!("{name}\n  {verdict}\n\n");
    }
    out.extend(spread.drills.iter().map(|each| drill::text(each, full)));
    for assumption in &spread.assumptions {
        out += &(line(assumption) + "\n");
    }
    out
}

/// For a job's summary, which is dropped whole if it is too long.
pub fn markdown(spread: &Spread, survive: Option<usize>, full: bool) -> String {
    const MOST_ROWS: usize = 200;
    let mut out = "### strew spread\n\n".to_owned();
    if !spread.groups.is_empty() {
        let mut rows = summary(spread, survive);
        let rest = if full {
            0
        } else {
            spread.groups.len().saturating_sub(MOST_ROWS)
        };
        rows.truncate(rows.len() - rest);
        out += &format!(
            "{}\n\n{}",
            escape(&totals(spread, survive)),
            markdown_table(&rows)
        );
        if rest > 0 {
            out += &format!(
                "And {}, no worse. `--full` lists all.\n\n",
                count(rest, "more group")
            );
        }
    } else if spread.drills.is_empty() {
        out += NO_GROUP;
    }
    for quorum in &spread.quorums {
        let (name, verdict) = quorum_verdict(quorum);
        out += &format!("**{}**: {}\n\n", escape(&name), escape(&verdict));
    }
    out.extend(spread.drills.iter().map(|each| drill::markdown(each, full)));
    for assumption in &spread.assumptions {
        out += &format!("- {}\n", escape(assumption));
    }
    out + &super::coverage::markdown(&spread.coverage)
}

/// The first row is the heading.
fn markdown_table(rows: &[Vec<String>]) -> String {
    let mut out = String::new();
    for (at, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().map(|cell| escape(cell)).collect();
        out += &format!("| {} |\n", cells.join(" | "));
        if at == 0 {
            out += &format!("|{}\n", "---|".repeat(row.len()));
        }
    }
    out + "\n"
}

/// A heading, and one row for each group, worst first.
fn summary(spread: &Spread, survive: Option<usize>) -> Vec<Vec<String>> {
    let mut groups = Vec::from_iter(&spread.groups);
    groups.sort_by_key(|group| {
        (
            group.survivors(),
            group.bounds.recovered(),
            Reverse(group.pods),
        )
    });
    let mut rows = vec![row![
        "target",
        "workload",
        "Pods",
        "rule",
        "sure survivors",
        "run again",
        ""
    ]];
    for group in groups {
        rows.push(row![
            group.target.as_deref().unwrap_or("-"),
            title(&group.namespace, &list(&group.workloads)),
            group.pods,
            group.enforcement.name(),
            group.survivors(),
            group.bounds.recovered(),
            remarks(group, survive).join("; ")
        ]);
    }
    if spread.groups.iter().all(|group| group.target.is_none()) {
        for row in &mut rows {
            row.remove(0);
        }
    }
    rows
}

fn totals(spread: &Spread, survive: Option<usize>) -> String {
    let groups = &spread.groups;
    let mut out = format!(
        "{} of {}. If any one domain of {} is lost, {} can have no survivor, and {} may not get every Pod back.",
        count(groups.len(), "group"),
        count(groups.iter().map(|group| group.pods).sum(), "Pod"),
        spread.topology_key,
        groups.iter().filter(|group| group.survivors() == 0).count(),
        groups
            .iter()
            .filter(|group| group.bounds.recovered() < group.pods)
            .count(),
    );
    if let Some(wanted) = survive {
        let failing = groups.iter().filter(|group| group.survivors() < wanted);
        out += &format!(" Short of `--survive {wanted}`: {}.", failing.count());
    }
    out
}

/// What is amiss with a group, in a few words each.
fn remarks(group: &Group, survive: Option<usize>) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(wanted) = survive.filter(|wanted| group.survivors() < *wanted) {
        remarks.push(format!("FAILS --survive {wanted}"));
    }
    if !group.bounds.exact {
        remarks.push("not exact".into());
    } else if group.bounds.pending.max > 0 {
        remarks.push(format!("up to {} Pending", group.bounds.pending.max));
    }
    remarks.extend(group.bounds.limits.iter().cloned());
    for (what, progress) in [("rollout", group.rollout), ("drain", group.drain)] {
        if let Some(progress @ (Progress::MayHang | Progress::Hangs)) = progress {
            remarks.push(format!("{what} {}", progress.words()));
        }
    }
    remarks
}

fn title(namespace: &str, names: &str) -> String {
    line(&if namespace.is_empty() {
        names.into()
    } else {
        format!("{namespace}: {names}")
    })
}

pub(super) fn group(group: &Group, key: &str, survive: Option<usize>) -> String {
    let mut out = verdicts(group, key);
    out += &match group.bounds.outages.is_empty() {
        true => "  No node has this label.\n".into(),
        false => format!("\n{}", drawing(group)),
    };
    if let Some(wanted) = survive.filter(|wanted| group.survivors() < *wanted) {
        out += &format!(
            "\n  FAILS --survive {wanted}: only {} sure to outlive the loss of a domain.\n",
            group.survivors()
        );
    }
    out + "\n"
}

fn verdicts(group: &Group, key: &str) -> String {
    let bounds = &group.bounds;
    let rule = match group.enforcement {
        Enforcement::Hard => "a hard rule",
        Enforcement::Soft => "a soft rule, which guarantees nothing,",
        Enforcement::None => "no working rule",
    };
    let pending = match (bounds.pending.min, bounds.pending.max) {
        (_, 0) => "none stays Pending".into(),
        (1, 1) => "1 stays Pending".into(),
        (min, max) if min == max => format!("{max} stay Pending"),
        (min, max) => format!("{min} to {max} stay Pending"),
    };
    let mut out = title(&group.namespace, &list(&group.workloads));
    if let Some(target) = &group.target {
        out += &format!(" (in {})", line(target));
    }
    out += &format!(
        "\n  {} under {rule} on {}\n",
        count(group.pods, "Pod"),
        line(key)
    );
    let most = if bounds.is_observed { "Now" } else { "Up to" };
    out += &format!(
        "  {most} {} in one domain; {pending}.\n",
        bounds.most_in_one_domain
    );
    if bounds.refused > 0 {
        out += &format!("  {} may never be made.\n", count(bounds.refused, "Pod"));
    }
    for limit in &bounds.limits {
        out += &format!("  Held back: {}.\n", line(limit));
    }
    let mut moves = Vec::new();
    for (what, progress) in [("A rollout", group.rollout), ("A drain", group.drain)] {
        if let Some(progress) = progress {
            moves.push(format!("{what} {}.", progress.words()));
        }
    }
    if !moves.is_empty() {
        out += &format!("  {}\n", moves.join(" "));
    }
    if let Some(why) = bounds.inexact_because {
        out += &format!(
            "  Not exact ({why}): these bounds are safe, but may be worse than anything that can happen.\n"
        );
    }
    out
}

fn drawing(group: &Group) -> String {
    let bounds = &group.bounds;
    let mut columns = Vec::from_iter(&bounds.outages);
    columns.sort_by_key(|outage| {
        let held = bounds.worst_case.get(&outage.domain);
        (outage.survivors, Reverse(held), Reverse(outage.pending))
    });
    columns.truncate(MOST_COLUMNS);
    columns.sort_by_key(|outage| &outage.domain);
    let held_head = if bounds.is_observed {
        "now"
    } else {
        "worst case"
    };
    let heads = [
        "",
        held_head,
        "if lost, survivors",
        "then left Pending",
        "running again",
    ];
    let mut rows = Vec::from(heads.map(|head| row!["", head]));
    for outage in columns {
        let held = bounds
            .worst_case
            .get(&outage.domain)
            .map(|pods| dots(*pods));
        let (domain, held) = (&outage.domain, held.unwrap_or_default());
        let cells = row![
            domain,
            held,
            outage.survivors,
            outage.pending,
            outage.recovered
        ];
        for (row, cell) in rows.iter_mut().zip(cells) {
            row.push(cell);
        }
    }
    if bounds.worst_case.is_empty() {
        rows.remove(1);
    }
    if bounds.outages.len() > MOST_COLUMNS {
        let more = bounds.outages.len() - MOST_COLUMNS;
        rows[0].push(format!("and {more} more, no worse"));
    }
    table(&rows)
}

fn dots(pods: usize) -> String {
    match pods {
        0 => "·".into(),
        1..=10 => "●".repeat(pods),
        _ => format!("● × {pods}"),
    }
}

/// The cluster's name, and a sentence on its quorum.
fn quorum_verdict(quorum: &QuorumBounds) -> (String, String) {
    let verdict = match quorum.survives {
        true => "outlives the loss of any one domain".into(),
        false if quorum.lost_with.is_empty() => "cannot be judged, as no node has the label".into(),
        false => format!(
            "{} be lost with any of: {}",
            if quorum.exact { "can" } else { "may perhaps" },
            line(&list(&quorum.lost_with))
        ),
    };
    let voters = count(quorum.masters, &quorum.voter);
    (
        title(&quorum.namespace, &quorum.cluster),
        format!("A quorum, {} of {voters}, {verdict}.", quorum.needed),
    )
}
