//! `strew check`

use std::path::PathBuf;

use clap::ValueEnum;

use super::selection::RuleSelection;
use super::verdict::{Checked, Checker, JudgedRevision};
use super::write::{self, Batch};
use super::{FailOn, Outcome, console, fix, input};
use crate::failure::{Failure, Result};
use crate::lint::fix::FixPlan;
use crate::lint::{Diagnostic, LintResult, Project, Suppression};
use crate::parallel;
use crate::report::json::CheckResult;
use crate::report::{self, excerpt, github, markdown, sarif};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    #[command(flatten)]
    rules: RuleSelection,
    /// The format of standard output
    #[arg(long, default_value = "text")]
    format: CheckFormat,
    /// Also write the result to a file, as in sarif=strew.sarif; repeat it for more
    #[arg(long, value_name = "FORMAT=FILE", value_parser = output)]
    output: Vec<(CheckFormat, PathBuf)>,
    /// The least severity that makes the exit status 1
    #[arg(long, default_value = "error", value_name = "SEVERITY")]
    fail_on: FailOn,
    /// Exit 1 if any placement was not judged
    #[arg(long)]
    fail_on_gaps: bool,
    /// Show notes too, and every place that was not judged
    #[arg(long)]
    pedantic: bool,
    /// Ignore suppression comments and annotations
    #[arg(long)]
    no_suppress: bool,
    /// Apply the fixes that have one right answer
    #[arg(long, conflicts_with_all = ["rev", "staged"])]
    fix: bool,
    /// With --fix, show the changes and write nothing
    #[arg(long, requires = "fix", conflicts_with_all = ["format", "output"])]
    diff: bool,
    /// Report only findings that this git revision did not have, and fail if the change leaves unjudged what it judged
    #[arg(long, value_name = "REV")]
    since: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum CheckFormat {
    Text,
    Json,
    Sarif,
    Github,
    Markdown,
    /// A line of NAME=NUMBER for errors, warnings, notes, suppressed, judged and gaps
    Counts,
}

fn output(text: &str) -> Result<(CheckFormat, PathBuf), String> {
    match text.split_once('=') {
        Some((format, file)) if !file.is_empty() => {
            Ok((CheckFormat::from_str(format, false)?, file.into()))
        }
        _ => Err("it must read FORMAT=FILE".into()),
    }
}

pub fn run(args: &Args) -> Result<Outcome> {
    if args.input.request().has_stdin() && (args.fix || args.since.is_some()) {
        return Err(Failure::new(
            "`--fix` and `--since` need files, not standard input",
        ));
    }
    let earlier = match &args.since {
        Some(revision) => Some(args.checker().earlier(revision)?),
        None => None,
    };
    let mut judged = args.judge(earlier.as_ref())?;
    if args.fix {
        let plan = args.plan(&judged);
        if args.diff {
            console::show_diff(&fix::diff(&plan))?;
            console::inform(&fix::summary(&plan, "would fix"));
            return Ok(Outcome::objects_if(
                !plan.fixes.is_empty() || args.fails(&judged),
            ));
        }
        fix::write(&plan)?;
        console::inform(&fix::summary(&plan, "fixed"));
        if !plan.fixes.is_empty() {
            judged = args.judge(earlier.as_ref())?;
        }
    }
    let offered = args.offered_fixes(&judged);
    for (position, finding) in judged.verdict.findings.iter_mut().enumerate() {
        if offered.binary_search(&position).is_err() {
            (finding.fix_at, finding.fix) = (None, Vec::new());
        }
    }
    args.report(&judged)?;
    console::remark(&judged.remarks);
    console::remark(args.refusal(&judged).unwrap_or_default());
    let outcome = Outcome::objects_if(args.fails(&judged));
    parallel::discard(judged.workspace.project.manifests);
    Ok(outcome)
}

pub fn draw(project: &Project, findings: &[&Diagnostic], colour: bool) -> String {
    parallel::flat_map(findings.len(), findings, |finding| {
        [excerpt::draw(&project.manifests, finding, colour)]
    })
    .concat()
}

impl Args {
    fn shows(&self, finding: &Diagnostic) -> bool {
        self.rules.shows(finding, self.pedantic)
    }

    fn shown<'a>(&self, verdict: &'a LintResult) -> Vec<&'a Diagnostic> {
        verdict
            .findings
            .iter()
            .filter(|finding| self.shows(finding))
            .collect()
    }

    fn plan<'a>(&self, judged: &'a JudgedRevision) -> FixPlan<'a> {
        let request = self.input.request();
        request.plan_fixes(&judged.workspace, &judged.verdict.findings, |finding| {
            self.shows(finding)
        })
    }

    /// The positions of the findings whose fixes pass their trial. That takes builds, and only two formats tell of it.
    fn offered_fixes(&self, judged: &JudgedRevision) -> Vec<usize> {
        let mut formats = self
            .output
            .iter()
            .map(|(format, _)| *format)
            .chain([self.format]);
        if formats.any(|format| matches!(format, CheckFormat::Text | CheckFormat::Json)) {
            self.plan(judged).positions()
        } else {
            Vec::new()
        }
    }

    fn fails(&self, judged: &JudgedRevision) -> bool {
        let shown = self.shown(&judged.verdict);
        shown
            .iter()
            .any(|finding| self.fail_on.is_met_by(finding.severity))
            || (self.fail_on_gaps && !judged.coverage.gaps.is_empty())
            || self.refusal(judged).is_some()
    }

    fn refusal<'a>(&self, judged: &'a JudgedRevision) -> Option<&'a str> {
        judged
            .refusal
            .as_deref()
            .filter(|_| self.fail_on != FailOn::Never)
    }

    fn checker(&self) -> Checker<'_> {
        let suppression = if self.no_suppress {
            Suppression::Ignored
        } else {
            Suppression::Audited
        };
        Checker {
            input: &self.input,
            suppression,
            wants_notes: self.rules.wants_notes(self.pedantic),
        }
    }

    fn judge(&self, earlier: Option<&Checked>) -> Result<JudgedRevision> {
        match earlier {
            Some(base) => self.checker().since(base),
            None => self.checker().whole(),
        }
    }

    /// Writes the files first, so that nothing is printed if one of them cannot be written.
    fn report(&self, judged: &JudgedRevision) -> Result<()> {
        let (project, verdict) = (&judged.workspace.project, &judged.verdict);
        let silenced = verdict.findings.iter().filter(|finding| finding.suppressed);
        let suppressed = silenced
            .filter(|finding| self.rules.includes(finding, self.pedantic))
            .count();
        let coverage = judged.coverage.clone();
        let result = CheckResult::new(project, &self.shown(verdict), suppressed, coverage);

        let (streams, files): (Vec<_>, Vec<_>) = self
            .output
            .iter()
            .partition(|(_, file)| write::is_stream(file));
        let mut batch = Batch::new();
        for (format, file) in files {
            let text = self.format_as(*format, judged, &result, false);
            batch.stage(file, text.as_bytes())?;
        }
        batch.commit()?;
        for (format, stream) in streams {
            let text = self.format_as(*format, judged, &result, false);
            write::send(stream, text.as_bytes())?;
        }
        let colour = console::has_colour(&std::io::stdout());
        let text = self.format_as(self.format, judged, &result, colour);
        if self.format == CheckFormat::Text {
            console::show(&text)
        } else {
            console::emit(text)
        }
    }

    fn format_as(
        &self,
        format: CheckFormat,
        judged: &JudgedRevision,
        result: &CheckResult,
        colour: bool,
    ) -> String {
        match format {
            CheckFormat::Text => {
                let shown = self.shown(&judged.verdict);
                let excerpts = draw(&judged.workspace.project, &shown, colour);
                let gaps = report::coverage::text(&result.coverage, self.pedantic);
                if console::is_quiet() {
                    return excerpts + &gaps;
                }
                let since = match &self.since {
                    Some(revision) => {
                        format!("; only findings since {}", report::terminal::line(revision))
                    }
                    None => String::new(),
                };
                format!("{excerpts}{}{since}\n{gaps}", result.summary)
            }
            CheckFormat::Json => report::pretty(result),
            CheckFormat::Sarif => sarif::log(result),
            CheckFormat::Github => github::annotations(result),
            CheckFormat::Markdown => markdown::findings(result),
            CheckFormat::Counts => github::counts(result),
        }
    }
}
