//! Why a gate fails on what strew did not judge, and which ways are open.

use crate::lint::result::GapRecord;
use crate::report::terminal::line;
use crate::wording::{code_list, count};

/// The rest are counted.
const MOST_LISTED: usize = 5;

const COMMENT: &str = "`# strew: ignore gap` at that line";

pub(super) fn unjudged_policies(gaps: &[GapRecord], may_suppress: bool) -> Option<String> {
    let places = count(gaps.len(), "place");
    let error = format!("a policy that was not judged cannot pass, and there is one in {places}");
    refusal(&error, gaps, may_suppress)
}

pub(super) fn newly_unjudged(gaps: &[GapRecord], may_suppress: bool) -> Option<String> {
    let places = count(gaps.len(), "place");
    let error = format!("this change cannot pass, since it takes {places} out of strew's sight");
    refusal(&error, gaps, may_suppress)
}

fn refusal(error: &str, gaps: &[GapRecord], may_suppress: bool) -> Option<String> {
    if gaps.is_empty() {
        return None;
    }
    let entries = gaps.iter().map(|gap| {
        let (file, at) = (&gap.region.file, gap.region.line);
        (format!("{file}:{at}: {}", gap.message), gap.help.clone())
    });
    let way = if may_suppress {
        format!("if that is meant, accept it with {COMMENT}")
    } else {
        format!("`--no-suppress` refuses {COMMENT}, so the gap must be closed")
    };
    Some(format!("error: {error}\n{}help: {way}\n", listed(entries)))
}

/// Each entry with its detail below it.
pub(super) fn listed(entries: impl Iterator<Item = (String, String)>) -> String {
    let entries = Vec::from_iter(entries);
    let mut text = String::new();
    for (entry, detail) in entries.iter().take(MOST_LISTED) {
        text += &format!("  {}\n      {}\n", line(entry), line(detail));
    }
    if entries.len() > MOST_LISTED {
        text += &format!("  and {} more\n", entries.len() - MOST_LISTED);
    }
    text
}

/// `new` of the hidden findings come with this change.
pub(super) fn loosened(sections: &[&str], hidden: usize, new: usize, may_suppress: bool) -> String {
    let (sections, findings) = (code_list(sections), count(hidden, "finding"));
    let mut text =
        format!("note: this change loosens {sections} in the settings, which hides {findings}\n");
    if new > 0 {
        let comment = if may_suppress {
            ", or write `# strew: ignore RULE` at the line"
        } else {
            ""
        };
        text += &format!(
            "note: the base's settings still count for the {} that it brings\nhelp: change the settings in a change of their own{comment}\n",
            count(new, "finding")
        );
    }
    text
}
