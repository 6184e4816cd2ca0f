//! What a change does to the spread of Pods, in words.

use super::sections::{because, distinct, grouped, within};
use super::{Section, SectionItem};
use crate::diff::{
    AtOnce, ChangeKind, DisruptionChange, Guarantee, Impact, PlacementChange, Share, Shared,
    SpreadChange, StrengthChange, WorkloadChange,
};
use crate::spread::Enforcement;
use crate::wording::{count, list};

/// Overlays rename what they take from a base, so the changes that one line causes share an item.
pub(super) fn spread(impact: &Impact) -> Section {
    let all = &impact.spread;
    let groups = grouped(all.iter(), |change| {
        (
            change.change,
            &change.topology_key,
            &change.cause,
            change.assumed_domains,
        )
    });
    let verdict = strength_verdict("spread", all.iter().map(|change| change.change));
    let items = groups.iter().map(|group| spread_item(group));
    Section::new("Spread", verdict, items)
}

fn strength_verdict(subject: &str, changes: impl Iterator<Item = StrengthChange>) -> String {
    let (weaker, stronger): (Vec<_>, Vec<_>) =
        changes.partition(|change| *change == StrengthChange::Weaker);
    let (weaker, stronger) = (weaker.len(), stronger.len());
    format!("{subject} weaker {weaker}, stronger {stronger}")
}

/// The workloads, and the targets that they are in.
fn whose(changes: &[&Shared<SpreadChange>]) -> (String, String) {
    let workloads = changes.iter().flat_map(|change| &change.workloads);
    let targets = changes.iter().flat_map(|change| &change.targets);
    (list(distinct(workloads)), within(targets))
}

fn spread_item(changes: &[&Shared<SpreadChange>]) -> SectionItem {
    let first = changes[0];

    let ((workloads, targets), key) = (whose(changes), &first.topology_key);
    let assumed = assumed(first.assumed_domains, "domain");
    let mut item = SectionItem::new(format!(
        "{}: {workloads} over {key}{targets}{assumed}",
        first.change
    ));
    let outcomes = grouped(changes.iter().copied(), |change| {
        transition(change.before, change.after)
    });
    for outcome in &outcomes {
        let mut detail = transition(outcome[0].before, outcome[0].after);
        if outcomes.len() > 1 {
            let (workloads, targets) = whose(outcome);
            detail += &format!(" ({workloads}{targets})");
        }
        item.details.push(detail);
    }
    item.detail(because(&first.cause))
}

/// Such as `hard to soft, survivors 2 to 0`.
fn transition(before: Guarantee, after: Guarantee) -> String {
    let mut parts = Vec::new();
    if before.enforcement != after.enforcement {
        let (from, to) = (before.enforcement.name(), after.enforcement.name());
        parts.push(format!("{from} to {to}"));
    }
    for (name, from, to) in [
        ("survivors", before.survivors, after.survivors),
        ("Pods", before.pods, after.pods),
        (
            "most in one domain",
            before.most_in_one_domain,
            after.most_in_one_domain,
        ),
        ("Pending", before.pending, after.pending),
    ] {
        if from != to {
            parts.push(format!("{name} {from} to {to}"));
        }
    }
    if parts.len() == usize::from(before.pods != after.pods) && before.recovered != after.recovered
    {
        parts.push(format!(
            "running again after a loss {} to {}",
            before.recovered, after.recovered
        ));
    }
    parts.join(", ")
}

fn assumed(domains: Option<usize>, noun: &str) -> String {
    domains.map_or(String::new(), |number| {
        format!(" ({} assumed)", count(number, noun))
    })
}

pub(super) fn disruptions(impact: &Impact) -> Section {
    let all = &impact.disruptions;
    let groups = grouped(all.iter(), |change| {
        (
            change.change,
            change.of,
            change.before,
            change.after,
            change.at_once,
            &change.cause,
        )
    });
    let changes = all.iter().map(|change| change.change);
    let verdict = strength_verdict("rollouts and drains", changes);
    let items = groups.iter().map(|group| disruption_item(group));
    Section::new("Rollouts and drains", verdict, items)
}

fn disruption_item(changes: &[&Shared<DisruptionChange>]) -> SectionItem {
    let first = changes[0];
    let workloads = list(distinct(
        changes.iter().flat_map(|change| &change.workloads),
    ));
    let targets = within(changes.iter().flat_map(|change| &change.targets));
    let assumed = assumed(first.assumed_domains, "zone");
    let (before, after) = (first.before.words(), first.after.words());
    let outcome = match first.at_once {
        Some(AtOnce { before, after }) => format!(
            "may now take down {} at once; before the change {}",
            share(after),
            share(before)
        ),
        None => format!("now {after}; before the change it {before}"),
    };
    SectionItem::new(format!("{}: {workloads}{targets}{assumed}", first.change))
        .detail(format!("a {} {outcome}", first.of.name()))
        .detail(because(&first.cause))
}

fn share(share: Share) -> String {
    match share.down {
        _ if share.is_all() => "every Pod".into(),
        0 => "none".into(),
        down => count(down, "Pod"),
    }
}

pub(super) fn placement(impact: &Impact) -> Section {
    let groups = grouped(impact.placement.iter(), |change| {
        (change.change, &change.cause)
    });
    let items = groups.iter().map(|group| placement_item(group));
    let title = "Other changes of placement";
    Section::counted(title, "other change", "of placement", items)
}

fn placement_item(changes: &[&Shared<PlacementChange>]) -> SectionItem {
    let first = changes[0];
    let titles = changes
        .iter()
        .map(|change| (&change.object.kind, &change.object.name));
    let titles = distinct(titles).into_iter();
    let objects = list(titles.map(|(kind, name)| format!("{kind}/{name}")));
    let targets = within(changes.iter().flat_map(|change| &change.targets));
    SectionItem::new(format!("{}: {objects}{targets}", first.change))
        .detail(first.cause.to_string())
}

pub(super) fn workloads(impact: &Impact) -> Section {
    let all = &impact.workloads;
    let groups = grouped(all.iter(), |change| {
        // Without a line of its own, the cause of each is only its build.
        let cause = (!change.cause.approximate).then_some(&change.cause);
        (change.change, &change.workloads, standing(change), cause)
    });
    let added = all
        .iter()
        .filter(|change| change.change == ChangeKind::Added)
        .count();
    let verdict = format!("workloads added {added}, removed {}", all.len() - added);
    let items = groups.iter().map(|group| workload_item(group));
    Section::new("Workloads with several Pods", verdict, items)
}

fn workload_item(changes: &[&Shared<WorkloadChange>]) -> SectionItem {
    let first = changes[0];
    let targets = within(changes.iter().flat_map(|change| &change.targets));
    let text = format!("{}: {}{targets}", first.change, list(&first.workloads));
    SectionItem::new(text)
        .detail(standing(first))
        .detail(first.cause.to_string())
}

fn standing(change: &WorkloadChange) -> String {
    let pods = count(change.pods, "Pod");
    let (ChangeKind::Added, Some(guarantee)) = (change.change, change.guarantee) else {
        return pods;
    };
    let rule = match guarantee.enforcement {
        Enforcement::None => "no",
        Enforcement::Soft => "a soft",
        Enforcement::Hard => "a hard",
    };
    let (survivors, assumed) = (guarantee.survivors, assumed(change.assumed_domains, "zone"));
    format!("{pods}, {rule} zone rule, survivors {survivors}{assumed}")
}
