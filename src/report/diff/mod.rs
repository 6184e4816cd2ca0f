//! What a change does, for a reviewer: a short verdict, the effects by gravity, then the generated objects.

mod hub;
mod pods;
mod sections;

use super::coverage;
use super::markdown::{escape, fenced};
use super::terminal::line;
use crate::diff::Impact;
use crate::wording::{count, list};

/// A pull request comment may be 65,536 characters.
const COMMENT_BYTES: usize = 65_000;
/// Each later section keeps this much room for its first items, so that one long list cannot push the others out.
const RESERVED_BYTES: usize = 2_000;
/// A longer section starts folded.
const MOST_OPEN_ITEMS: usize = 5;

struct Section {
    title: &'static str,
    /// Its part of the verdict.
    verdict: String,
    layout: SectionLayout,
    items: Vec<SectionItem>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SectionLayout {
    List,
    /// A list that Markdown always folds.
    Folded,
    /// Folded too, and each detail is a diff.
    Diffs,
}

struct SectionItem {
    /// `+ ` or `- `, in text only.
    sign: &'static str,
    text: String,
    details: Vec<String>,
}

impl Section {
    fn new(
        title: &'static str,
        verdict: String,
        items: impl IntoIterator<Item = SectionItem>,
    ) -> Self {
        Self {
            title,
            verdict,
            layout: SectionLayout::List,
            items: items.into_iter().collect(),
        }
    }

    /// Its verdict counts the items, as in "2 reporters changed".
    fn counted(
        title: &'static str,
        noun: &str,
        verb: &str,
        items: impl IntoIterator<Item = SectionItem>,
    ) -> Self {
        let items = Vec::from_iter(items);
        let verdict = format!("{} {verb}", count(items.len(), noun));
        Self::new(title, verdict, items)
    }
}

impl SectionItem {
    fn new(text: impl Into<String>) -> Self {
        Self {
            sign: "",
            text: text.into(),
            details: Vec::new(),
        }
    }

    fn detail(mut self, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        if !detail.is_empty() {
            self.details.push(detail);
        }
        self
    }

    fn text(&self, layout: SectionLayout) -> String {
        let mut out = format!("  {}{}\n", self.sign, line(&self.text));
        for detail in &self.details {
            if layout == SectionLayout::Diffs {
                out.extend(detail.lines().map(|line| format!("      {line}\n")));
            } else {
                out += &format!("      {}\n", line(detail));
            }
        }
        out
    }

    fn markdown(&self, layout: SectionLayout) -> String {
        let (text, details) = (escape(&self.text), self.details.iter());
        if layout == SectionLayout::Diffs {
            let diffs = String::from_iter(details.map(|diff| fenced("diff", diff) + "\n"));
            return format!("{text}\n\n{diffs}");
        }
        let details = String::from_iter(details.map(|detail| format!("<br>{}", escape(detail))));
        // The span keeps a leading `-`, `+` or number from starting a list of its own.
        format!("- <span>{text}</span>{details}\n")
    }
}

fn verdict(sections: &[Section]) -> String {
    let parts = Vec::from_iter(sections.iter().map(|section| section.verdict.as_str()));
    let mut verdict = parts.join("; ");
    match verdict.get_mut(..1) {
        Some(first) => first.make_ascii_uppercase(),
        None => verdict = "No effect on placement".into(),
    }
    verdict + "."
}

/// One line for the targets that come or go and that nothing deploys.
fn left_over(impact: &Impact) -> Option<String> {
    let mut parts = Vec::new();
    for (names, how) in [
        (&impact.left_over_added, "new"),
        (&impact.left_over_removed, "gone"),
    ] {
        if !names.is_empty() {
            parts.push(format!(
                "{} {how} ({})",
                count(names.len(), "target"),
                list(names)
            ));
        }
    }
    (!parts.is_empty())
        .then(|| format!("Left over, as nothing deploys them: {}.", parts.join("; ")))
}

pub fn text(impact: &Impact) -> String {
    let sections = sections::of(impact);
    let mut out = verdict(&sections) + "\n";
    for section in sections {
        out += &format!("\n{}\n", section.title);
        out.extend(section.items.iter().map(|item| item.text(section.layout)));
    }
    if let Some(text) = left_over(impact) {
        out += &format!("\n{}\n", line(&text));
    }
    if !impact.coverage.gaps.is_empty() {
        out += &format!("\n{}", coverage::text(&impact.coverage, false));
    }
    out
}

pub fn markdown(impact: &Impact) -> String {
    const CLOSING_BYTES: usize = 200;
    let sections = sections::of(impact);
    let mut out = format!("### strew diff\n\n**{}**\n", verdict(&sections));
    if let Some(text) = left_over(impact) {
        out += &format!("\n{}\n", escape(&text));
    }
    let mut left_out = 0;
    for (position, section) in sections.iter().enumerate() {
        let later = sections.len() - position - 1;
        let room = COMMENT_BYTES - later * RESERVED_BYTES - CLOSING_BYTES;
        let (title, size) = (section.title, section.items.len());
        let is_open = section.layout == SectionLayout::List && size <= MOST_OPEN_ITEMS;
        let open = if is_open { " open" } else { "" };
        out += &format!("\n<details{open}><summary>{title} ({size})</summary>\n\n");
        for item in &section.items {
            let entry = item.markdown(section.layout);
            if out.len() + entry.len() <= room {
                out += &entry;
            } else {
                left_out += 1;
            }
        }
        out += "\n</details>\n";
    }
    if left_out > 0 {
        let items = count(left_out, "item");
        out += &format!("\n{items} left out for size. `strew diff` prints them all.\n");
    }
    out
}
