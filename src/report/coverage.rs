//! What a run did not judge, in words. Gaps are grouped by what closes them.

mod settings;

use std::collections::{BTreeMap, BTreeSet};

use super::markdown::{escape, fenced};
use super::terminal::line;
use crate::gap::{Reason, Setting};
use crate::lint::result::{CoverageRecord, GapRecord};
use crate::wording::count;

/// How many settings one group shows, unless every place is asked for.
const MOST_SETTINGS: usize = 20;

/// For each group, how many places it has, the first of them, and what closes it. With `every_place`, all of them.
pub fn text(coverage: &CoverageRecord, every_place: bool) -> String {
    let (left_over, shown): (Vec<_>, Vec<_>) =
        (coverage.gaps.iter()).partition(|gap| gap.left_over && !every_place);
    let mut out = String::new();
    for gaps in by_remedy(shown) {
        let (first, heading) = (gaps[0], heading(&gaps));
        if every_place {
            out += &format!("{heading}\n");
            for gap in &gaps {
                let (place, help) = (line(&describe(gap)), line(&gap.help));
                out += &format!("  {place}\n    help: {help}\n");
            }
        } else {
            let lead = if gaps.len() == 1 { ":" } else { ", such as" };
            let (place, help) = (line(&describe(first)), line(&first.help));
            out += &format!("{heading}{lead} {place}\n  help: {help}\n");
        }
        for setting in lines_to_paste(&gaps, every_place).lines() {
            out += &format!("    {}\n", line(setting));
        }
    }
    if let Some(first) = left_over.first() {
        out += &line(&left_over_line(left_over.len(), &first.region.file));
        out.push('\n');
    }
    out
}

/// A table with a row for each group, and then the settings.
pub fn markdown(coverage: &CoverageRecord) -> String {
    let (left_over, shown): (Vec<_>, Vec<_>) = coverage.gaps.iter().partition(|gap| gap.left_over);
    let mut out = String::new();
    if !shown.is_empty() {
        out += &format!(
            "\n**Not judged: {}.**\n\n| Why | Places | The first | To close it |\n|---|---|---|---|\n",
            count(shown.len(), "place")
        );
    }
    let settings = lines_to_paste(&shown, false);
    for gaps in by_remedy(shown) {
        let first = gaps[0];
        let place = format!(
            "{}:{}: {}",
            first.region.repository_path, first.region.line, first.message
        );
        out += &format!(
            "| {} | {} | {} | {} |\n",
            first.reason.phrase(),
            gaps.len(),
            escape(&place),
            escape(&first.help)
        );
    }
    if !settings.is_empty() {
        out += "\nFor `strew.yaml`, with your own values for the words in capitals:\n\n";
        out += &fenced("yaml", &settings);
    }
    if let Some(first) = left_over.first() {
        let sentence = left_over_line(left_over.len(), &first.region.repository_path);
        out += &format!("\n{}\n", escape(&sentence));
    }
    out
}

/// The lines of strew.yaml that would close a run's gaps, with words in capitals for what the user must supply. Empty
/// if no setting closes any. What is left over needs none.
pub fn closing_settings(coverage: &CoverageRecord) -> String {
    let deployed = coverage.gaps.iter().filter(|gap| !gap.left_over);
    lines_to_paste(&Vec::from_iter(deployed), true)
}

fn lines_to_paste(gaps: &[&GapRecord], is_whole: bool) -> String {
    let settings: BTreeSet<&Setting> = gaps.iter().flat_map(|gap| &gap.settings).collect();
    let most = if is_whole { usize::MAX } else { MOST_SETTINGS };
    let mut lines = settings::text(settings.iter().copied().take(most));
    if settings.len() > most {
        let more = settings.len() - most;
        lines += &format!("# `strew check --pedantic` shows {more} more\n");
    }
    lines
}

pub fn heading(gaps: &[&GapRecord]) -> String {
    let places = count(gaps.len(), "place");
    format!("Not judged: {places} ({})", gaps[0].reason.phrase())
}

fn left_over_line(places: usize, first_file: &str) -> String {
    format!(
        "Left over: {} not judged in what no cluster deploys, such as {first_file}",
        count(places, "place")
    )
}

/// Gaps of one reason share a group if one section of strew.yaml closes them, or if they have one help.
fn by_remedy(mut gaps: Vec<&GapRecord>) -> Vec<Vec<&GapRecord>> {
    // A failed build's own gap has the cause. Those of the files that it leaves in no target only refer to it.
    gaps.sort_by_key(|gap| gap.reason == Reason::BuildFailed && gap.target.is_none());
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for gap in gaps {
        let section = gap.settings.first().map(settings::section);
        let remedy = section.unwrap_or(&gap.help);
        groups.entry((gap.reason, remedy)).or_default().push(gap);
    }
    groups.into_values().collect()
}

/// Of what is deployed.
pub fn by_reason(coverage: &CoverageRecord) -> BTreeMap<Reason, Vec<&GapRecord>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for gap in coverage.gaps.iter().filter(|gap| !gap.left_over) {
        groups.entry(gap.reason).or_default().push(gap);
    }
    groups
}

pub fn describe(gap: &GapRecord) -> String {
    format!("{}:{}: {}", gap.region.file, gap.region.line, gap.message)
}
