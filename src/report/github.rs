//! Workflow commands that annotate a pull request.

use super::json::{CheckResult, FindingRecord, LineRegion, Summary};
use super::terminal::line;
use crate::lint::result::GapRecord;
use crate::rules::Severity;

/// GitHub shows this many of each level for one step, and drops the rest unseen.
const MOST_PER_LEVEL: usize = 10;

pub fn annotations(check: &CheckResult) -> String {
    // A gap is a notice, as a note is, and matters more.
    let by_reason = super::coverage::by_reason(&check.coverage).into_values();
    let gaps = Vec::from_iter(by_reason.map(|alike| gap_annotation(&alike)));
    let room = [
        (Severity::Error, MOST_PER_LEVEL),
        (Severity::Warning, MOST_PER_LEVEL),
        (Severity::Note, MOST_PER_LEVEL.saturating_sub(gaps.len())),
    ];
    let shown = room.into_iter().flat_map(|(level, most)| {
        check
            .findings
            .iter()
            .filter(move |finding| finding.severity == level)
            .take(most)
    });
    let commands: Vec<_> = shown.map(annotation).collect();
    let left_out = match check.findings.len() - commands.len() {
        0 => String::new(),
        more => format!(
            ". GitHub annotates {MOST_PER_LEVEL} of each level, so {more} more are not annotated"
        ),
    };
    let gaps = gaps.concat();
    format!("{}{gaps}{}{left_out}\n", commands.concat(), check.summary)
}

/// In the form of a step's outputs.
pub fn counts(check: &CheckResult) -> String {
    let Summary {
        errors,
        warnings,
        notes,
        suppressed,
        ..
    } = check.summary;
    let (judged, gaps) = (check.coverage.judged, check.coverage.gaps.len());
    format!(
        "errors={errors}\nwarnings={warnings}\nnotes={notes}\nsuppressed={suppressed}\njudged={judged}\ngaps={gaps}\n"
    )
}

/// One notice stands for all the gaps that have one reason.
fn gap_annotation(alike: &[&GapRecord]) -> String {
    let first = alike[0];
    let title = super::coverage::heading(alike);
    command("notice", &first.region, &title, &first.message, &first.help)
}

fn annotation(finding: &FindingRecord) -> String {
    let level = match finding.severity {
        Severity::Note => "notice",
        other => other.name(),
    };
    let (title, help) = (finding.rule.name, &finding.help);
    command(level, &finding.region, title, &finding.message, help)
}

fn command(level: &str, region: &LineRegion, title: &str, message: &str, help: &str) -> String {
    // GitHub drops columns on a range of lines.
    let columns = if region.line == region.end_line {
        format!(",col={},endColumn={}", region.column, region.end_column)
    } else {
        String::new()
    };
    // `line` cuts to 2,000 bytes and then escapes. Cutting again keeps both parts within GitHub's 4,096 characters.
    let [message, help] = [message, help].map(|text| line(&line(text)));
    let message = data(&format!("{message}\nhelp: {help}"));
    let file = property(&super::terminal::block(&region.repository_path));
    format!(
        "::{level} file={file},line={},endLine={}{columns},title={}::{message}\n",
        region.line,
        region.end_line,
        property(title)
    )
}

fn data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
        .replace("##[", "## [")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
