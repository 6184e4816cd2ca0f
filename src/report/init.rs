//! The `strew.yaml` that `strew init` writes. Every line is a comment, so the file changes nothing until it is edited.

use super::coverage;
use super::terminal::line;
use crate::gap::Reason;
use crate::lint::result::CoverageRecord;
use crate::wording::count;

const HEADING: &str = "\
# Settings for strew. Each is optional: to use one, remove the `# ` before its lines.
# `strew schema --format json-schema --out schemas` writes a schema with which an editor completes this file.
";

const COMMON_SETTINGS: &str = "
# The cluster's zones, and how many Pods of a workload must outlive the loss of one.
# zones: [eu-1a, eu-1b, eu-1c]
# require:
#   - {namespaces: [shop], survive: 2}

# Files and folders that are never deployed.
# exclude: [examples/**]

# A rule's severity: error, warning, note or ignore. `strew explain` lists the rules.
# rules:
#   spread-rollout-skew: warning
";

/// `flux_folder` names a build that Flux would refuse for this file.
pub fn settings_file(gaps: &CoverageRecord, flux_folder: Option<&str>) -> String {
    let mut text = HEADING.to_owned();
    if let Some(name) = flux_folder {
        text += &format!("\n# Take care: {}.\n", flux_warning(name));
    }
    let closing = coverage::closing_settings(gaps);
    if !closing.is_empty() {
        text += "\n# These would let strew judge what it cannot yet. Put your own values for the words in capitals.\n";
        if count_unfetched(gaps) > 0 {
            text += "# A source needs no folder once `strew fetch` has brought it.\n";
        }
        for setting in closing.lines() {
            text += &format!("# {}\n", line(setting));
        }
    }
    text + COMMON_SETTINGS
}

pub fn flux_warning(build: &str) -> String {
    format!(
        "once strew.yaml holds a setting, Flux takes it for a manifest and refuses all of {}; \
         first name it in a .sourceignore file beside it, together with `.github/` and `.sops.yaml`, \
         since any pattern there turns Flux's default ones off",
        line(build)
    )
}

pub fn summary(gaps: &CoverageRecord) -> String {
    let open = gaps.gaps.iter().filter(|gap| !gap.left_over);
    let closable = open.clone().filter(|gap| !gap.settings.is_empty()).count();
    let mut summary = match open.count() {
        0 => "wrote strew.yaml; all placement here is judged without a setting\n".to_owned(),
        places => format!(
            "wrote strew.yaml, with the settings for {closable} of {} not judged\n",
            count(places, "place")
        ),
    };
    if count_unfetched(gaps) > 0 {
        summary += "run `strew fetch` next, for what is remote\n";
    }
    summary
}

fn count_unfetched(gaps: &CoverageRecord) -> usize {
    let by_reason = coverage::by_reason(gaps);
    by_reason.get(&Reason::NotFetched).map_or(0, Vec::len)
}
