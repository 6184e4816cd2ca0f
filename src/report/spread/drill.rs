//! The loss of one domain: a picture of the domains before and after, and the workloads that fare worst.

use super::{markdown_table, title};
use crate::model::{Drill, LostQuorum};
use crate::report::markdown::escape;
use crate::report::terminal::{line, row, table};
use crate::spread::{DomainLoad, Load, Recovery, Usage};
use crate::wording::count;

/// About a screenful.
const MOST_WORKLOADS: usize = 20;
const MOST_DOMAINS: usize = 12;
const BAR_WIDTH: i128 = 8;

pub fn text(drill: &Drill, full: bool) -> String {
    let mut out = format!("{}\n  {}\n", line(&heading(drill)), verdict(drill));
    for quorum in &drill.lost_quorums {
        out += &format!("  {}\n", line(&lost_quorum(quorum)));
    }
    for mut rows in [domains(drill, full), workloads(drill, full)] {
        if rows.len() > 1 {
            rows.iter_mut().for_each(|row| row.insert(0, String::new()));
            out += &format!("\n{}", table(&rows));
        }
    }
    out.extend(left_out(drill, full).map(|rest| format!("  {rest}\n")));
    out + "\n"
}

pub fn markdown(drill: &Drill, full: bool) -> String {
    let mut out = format!("#### {}\n\n{}\n\n", escape(&heading(drill)), verdict(drill));
    for quorum in &drill.lost_quorums {
        out += &format!("**{}**\n\n", escape(&lost_quorum(quorum)));
    }
    for rows in [domains(drill, full), workloads(drill, full)] {
        if rows.len() > 1 {
            out += &markdown_table(&rows);
        }
    }
    out.extend(left_out(drill, full).map(|rest| format!("{rest}\n\n")));
    out
}

fn heading(drill: &Drill) -> String {
    let start = if drill.observed {
        ""
    } else {
        ", in the worst case"
    };
    let target = drill
        .target
        .as_ref()
        .map(|target| format!(" (in {target})"));
    format!(
        "If {} is lost{start}{}",
        drill.domain,
        target.unwrap_or_default()
    )
}

fn verdict(drill: &Drill) -> String {
    let harm = drill.harm();
    let all = count(drill.workloads.len(), "workload");
    if harm.short == 0 && harm.interrupted == 0 {
        return format!("Of {all}, each keeps a Pod and gets back all that can move.");
    }
    format!(
        "Of {all}: {} with no survivor, {} not sure to get every Pod back, {} not sure of any.",
        harm.interrupted, harm.short, harm.down
    )
}

fn lost_quorum(quorum: &LostQuorum) -> String {
    let end = match quorum.regained {
        true => "until Pods are replaced",
        false => "and is not sure to regain it",
    };
    format!(
        "{} loses its quorum, {end}: it needs {} of {}, and keeps {}.",
        title(&quorum.namespace, &quorum.cluster),
        quorum.needed,
        count(quorum.voters, &quorum.voter),
        quorum.survivors
    )
}

fn domains(drill: &Drill, full: bool) -> Vec<Vec<String>> {
    let mut rows = vec![row![
        "",
        "nodes",
        "Pods",
        "CPU requested",
        "memory requested"
    ]];
    if full || drill.domains.len() <= MOST_DOMAINS {
        rows.extend(
            drill
                .domains
                .iter()
                .map(|load| domain(load, load.domain == drill.domain)),
        );
    }
    rows
}

fn domain(load: &DomainLoad, is_lost: bool) -> Vec<String> {
    let DomainLoad {
        domain,
        nodes,
        before,
        after,
    } = load;
    let mut cells = row![domain, nodes, format!("{} → {}", before.pods, after.pods)];
    for (before, after) in usages(before).into_iter().zip(usages(after)) {
        let after = if is_lost { "lost".into() } else { bar(after) };
        cells.push(format!("{} → {after}", bar(before)));
    }
    cells
}

fn usages(load: &Load) -> [Usage; 2] {
    [load.cpu, load.memory]
}

/// `██████░░  75%`
fn bar(usage: Usage) -> String {
    if usage.allocatable == 0 {
        return "not known".into();
    }
    let (requested, all) = (i128::from(usage.requested), i128::from(usage.allocatable));
    let filled = ((requested * BAR_WIDTH + all / 2) / all).clamp(0, BAR_WIDTH);
    let (filled, empty) = (
        "█".repeat(filled as usize),
        "░".repeat((BAR_WIDTH - filled) as usize),
    );
    format!("{filled}{empty} {:>3}%", requested * 100 / all)
}

fn workloads(drill: &Drill, full: bool) -> Vec<Vec<String>> {
    let mut rows = vec![row![
        "workload",
        "Pods",
        "survive",
        "run again",
        "why the rest do not"
    ]];
    let shown = drill.worst_first().into_iter();
    for (id, recovery) in shown.take(if full { usize::MAX } else { MOST_WORKLOADS }) {
        let Recovery {
            pods,
            survivors,
            reasons,
            ..
        } = recovery;
        rows.push(row![
            id,
            pods,
            survivors,
            recovered(recovery),
            reasons.join("; ")
        ]);
    }
    rows
}

fn recovered(recovery: &Recovery) -> String {
    match recovery.exact {
        true => recovery.recovered.to_string(),
        false => format!("at least {}", recovery.recovered),
    }
}

fn left_out(drill: &Drill, full: bool) -> Option<String> {
    let rest = drill.workloads.len().saturating_sub(MOST_WORKLOADS);
    (!full && rest > 0).then(|| {
        format!(
            "And {}, no worse. `--full` lists all.",
            count(rest, "more workload")
        )
    })
}
