//! The effects of a change in words, in sections by gravity.

use std::collections::BTreeMap;

use super::{Section, SectionItem, SectionLayout, hub, pods};
use crate::diff::{Cause, ChangeKind, Effects, Impact, ObjectChange, ObjectEffect};
use crate::lint::result::FindingRecord;
use crate::report::answers;
use crate::wording::{SHOWN, count, list};

pub(super) fn of(impact: &Impact) -> Vec<Section> {
    let mut sections = vec![
        not_computed(impact),
        silenced(impact),
        hub::access(impact),
        hub::openings(impact),
        hub::credentials(impact),
        hub::reporters(impact),
        hub::lifetimes(impact),
        hub::choices(impact),
        hub::moves(impact),
    ];
    sections.extend(dns(impact));
    sections.extend(applying(impact));
    sections.extend([
        pods::spread(impact),
        pods::disruptions(impact),
        pods::workloads(impact),
        pods::placement(impact),
    ]);
    sections.extend(findings(impact));
    sections.push(objects(impact));
    sections.retain(|section| !section.items.is_empty());
    sections
}

pub(super) fn because(cause: &Cause) -> String {
    format!("because {cause}")
}

/// ` in a, b`, or nothing.
pub(super) fn within<'a>(targets: impl IntoIterator<Item = &'a String>) -> String {
    match list(distinct(targets)) {
        names if names.is_empty() => names,
        names => format!(" in {names}"),
    }
}

pub(super) fn distinct<T: Ord + Copy>(things: impl IntoIterator<Item = T>) -> Vec<T> {
    let groups = grouped(things, |thing| *thing);
    groups.into_iter().map(|group| group[0]).collect()
}

/// Joins the things that have the same key, in the order in which each key first comes.
pub(super) fn grouped<T, K: Ord>(
    things: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), BTreeMap::new());
    for thing in things {
        let at = *positions.entry(key(&thing)).or_insert(groups.len());
        match groups.get_mut(at) {
            Some(group) => group.push(thing),
            None => groups.push(vec![thing]),
        }
    }
    groups
}

/// The same, in groups that fit a line, for lists in which every name matters.
pub(super) fn in_lines<T: Copy, K: Ord>(
    things: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let groups = grouped(things, key);
    let lines = groups.iter().flat_map(|group| group.chunks(SHOWN));
    lines.map(<[T]>::to_vec).collect()
}

fn not_computed(impact: &Impact) -> Section {
    let all = &impact.not_computed;
    let items = all
        .iter()
        .map(|entry| SectionItem::new(&entry.what).detail(&entry.why));
    Section::new("Not computed", format!("{} not computed", all.len()), items)
}

fn silenced(impact: &Impact) -> Section {
    let items = impact.silenced.iter().map(|silenced| {
        let file = silenced.file.as_deref().unwrap_or_default();
        SectionItem::new(match silenced.line {
            Some(line) => format!("{} ({file}:{line})", silenced.what),
            None => format!("{} ({file})", silenced.what),
        })
    });
    let mut verdict = format!("{} to the checks", count(impact.silenced.len(), "change"));
    if impact.hidden_findings > 0 {
        verdict += &format!(", hiding {}", count(impact.hidden_findings, "finding"));
    }
    Section::new("Silenced checks", verdict, items)
}

fn dns(impact: &Impact) -> [Section; 4] {
    let signing = described(&impact.signing, answers::signing);
    let serials = described(&impact.serials, answers::serial);
    let zones = described(&impact.not_loaded, answers::not_loaded);
    let answers = described(&impact.answers, answers::answer);
    [
        Section::counted("Signing", "change", "of signing", signing),
        Section::counted("Serials that must rise", "serial", "not raised", serials),
        Section::counted("Zones that will not be loaded", "zone", "not loaded", zones),
        Section::counted("DNS answers", "DNS answer", "changed", answers),
    ]
}

fn described<T>(all: &Effects<T>, describe: fn(&T, &str) -> (String, String)) -> Vec<SectionItem> {
    Vec::from_iter(all.iter().map(|entry| {
        let (text, detail) = describe(entry, &within(&entry.targets));
        SectionItem::new(text).detail(detail)
    }))
}

/// What happens when the objects are applied.
fn applying(impact: &Impact) -> [Section; 4] {
    fn items(all: &Effects<ObjectEffect>, lead: &str) -> Vec<SectionItem> {
        let lines = in_lines(all.iter(), |entry| &entry.why).into_iter();
        Vec::from_iter(lines.map(|group| {
            let names = group
                .iter()
                .map(|entry| format!("{}{}", entry.object, within(&entry.targets)));
            SectionItem::new(list(names)).detail(format!("{lead}{}", group[0].why))
        }))
    }
    [
        Section::new(
            "Refused by the API server",
            format!("{} refused", count(impact.refused.len(), "change")),
            items(&impact.refused, ""),
        ),
        Section::new(
            "Restarts",
            count(impact.restarts.len(), "restart"),
            items(&impact.restarts, "because "),
        ),
        Section::new(
            "Addresses that disappear",
            format!("{} lost", count(impact.addresses.len(), "Service")),
            items(&impact.addresses, ""),
        ),
        Section::new(
            "Nameservers to prune",
            format!("{} to prune", count(impact.unpruned.len(), "nameserver")),
            items(&impact.unpruned, ""),
        ),
    ]
}

fn findings(impact: &Impact) -> [Section; 2] {
    let new = impact.findings.new.iter().map(finding_item);
    let mended = impact.findings.mended.iter().map(finding_item);
    let mut mended = Section::counted("Mended findings", "finding", "mended", mended);
    mended.layout = SectionLayout::Folded;
    let verdict = count(new.len(), "new finding");
    [Section::new("New findings", verdict, new), mended]
}

fn finding_item(finding: &FindingRecord) -> SectionItem {
    let mut item = SectionItem::new(finding.one_line());
    if finding.suppressed {
        item.text += " (suppressed)";
    }
    item
}

fn objects(impact: &Impact) -> Section {
    // The whole text of a removed object would only bury the rest.
    fn shown(object: &ObjectChange) -> &str {
        if object.change == ChangeKind::Removed {
            ""
        } else {
            &object.diff
        }
    }
    // Siblings' diffs differ only in their own names.
    let groups = grouped(impact.objects.iter(), |change| {
        (
            change.change,
            &change.object.kind,
            shown(change).replace(&change.object.name, ""),
        )
    });
    let items = groups.into_iter().map(|group| {
        let names = group
            .iter()
            .map(|change| format!("{}{}", change.object, within(&change.targets)));
        SectionItem::new(format!("{}: {}", group[0].change, list(names))).detail(shown(group[0]))
    });
    let verdict = format!(
        "{} changed",
        count(impact.objects.len(), "generated object")
    );
    Section {
        layout: SectionLayout::Diffs,
        ..Section::new("Generated objects", verdict, items)
    }
}
