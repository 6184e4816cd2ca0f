//! What `check` makes of one revision, by itself or as a change to an earlier one.

use super::{console, gate, input};
use crate::diff::findings::{hidden, new_since};
use crate::diff::{self, Sides, is_old_gap, newly_unjudged};
use crate::failure::Result;
use crate::lint::{Diagnostic, Gap, LintResult, Suppression, result};
use crate::manifests::Manifests;
use crate::report::terminal;
use crate::source::Revision;
use crate::wording::count;
use crate::workspace::{Loosened, Workspace};

pub(super) struct Checker<'a> {
    pub input: &'a input::Args,
    pub suppression: Suppression,
    pub wants_notes: bool,
}

/// A revision, with what was found in it.
pub(super) struct Checked {
    pub workspace: Workspace,
    pub verdict: LintResult,
}

pub(super) struct JudgedRevision {
    pub workspace: Workspace,
    /// For a change, with only the findings that are new.
    pub verdict: LintResult,
    /// Under the revision's own settings.
    pub coverage: result::CoverageRecord,
    /// Why it cannot pass, whatever the findings are.
    pub refusal: Option<String>,
    /// What is said of a change to the settings.
    pub remarks: String,
}

impl Checker<'_> {
    pub fn earlier(&self, revision: &str) -> Result<Checked> {
        let earlier = Revision::Commit(revision.into());
        let request = self.input.request();
        let mut workspace = request.load_earlier(&earlier, &self.input.revision())?;
        let verdict = workspace.check(Suppression::Audited, self.wants_notes);
        let findings = verdict.findings.iter();
        let unparsable = findings.filter(|finding| finding.is_unparsable()).count();
        if unparsable > 0 {
            let (documents, revision) = (count(unparsable, "document"), terminal::line(revision));
            console::remark(&format!(
                "warning: {documents} could not be parsed in {revision}, so findings in them count as new\n"
            ));
        }
        Ok(Checked { workspace, verdict })
    }

    pub fn whole(&self) -> Result<JudgedRevision> {
        let checked = self.check(self.input.load()?);
        let policies = checked.shown(checked.policy_gaps());
        Ok(JudgedRevision {
            refusal: gate::unjudged_policies(&policies, self.may_suppress()),
            coverage: checked.coverage(),
            remarks: String::new(),
            workspace: checked.workspace,
            verdict: checked.verdict,
        })
    }

    pub fn since(&self, base: &Checked) -> Result<JudgedRevision> {
        let request = self.input.request();
        let head = request.load_since(&base.workspace, &self.input.revision())?;
        let mut checked = self.check(head.workspace);
        let new = new_since(checked.found(), base.found());
        let (mut coverage, mut remarks) = (checked.coverage(), String::new());
        if let Some(Loosened {
            sections,
            workspace,
        }) = head.loosened
        {
            let own = self.check(workspace);
            let hidden = hidden(checked.found(), own.found());
            let brought = hidden
                .iter()
                .filter(|finding| new.iter().any(|new| std::ptr::eq(*new, **finding)))
                .count();
            remarks = gate::loosened(&sections, hidden.len(), brought, self.may_suppress());
            coverage = own.coverage();
        }
        let refusal = self.refusal_of_change(Sides {
            base,
            head: &checked,
        });
        checked.verdict.findings = new.into_iter().cloned().collect();
        Ok(JudgedRevision {
            workspace: checked.workspace,
            verdict: checked.verdict,
            coverage,
            refusal,
            remarks,
        })
    }

    fn refusal_of_change(&self, checked: Sides<&Checked>) -> Option<String> {
        let Sides { base, head } = checked;
        let sides = Sides {
            base: base.judged(),
            head: head.judged(),
        };
        let lost = newly_unjudged(sides, &head.verdict.coverage.gaps);
        if !lost.is_empty() {
            return gate::newly_unjudged(&head.shown(lost), self.may_suppress());
        }
        let mut policies = head.policy_gaps();
        policies.retain(|gap| !is_old_gap(sides, gap));
        gate::unjudged_policies(&head.shown(policies), self.may_suppress())
    }

    fn check(&self, mut workspace: Workspace) -> Checked {
        let verdict = workspace.check(self.suppression, self.wants_notes);
        Checked { workspace, verdict }
    }

    fn may_suppress(&self) -> bool {
        self.suppression != Suppression::Ignored
    }
}

impl Checked {
    fn found(&self) -> (&Manifests, &[Diagnostic]) {
        (&self.workspace.project.manifests, &self.verdict.findings)
    }

    fn judged(&self) -> diff::JudgedSide<'_> {
        diff::JudgedSide {
            project: &self.workspace.project,
            coverage: &self.verdict.coverage,
        }
    }

    fn coverage(&self) -> result::CoverageRecord {
        result::CoverageRecord::new(&self.workspace.project, &self.verdict.coverage)
    }

    fn policy_gaps(&self) -> Vec<&Gap> {
        let gaps = self.verdict.coverage.gaps.iter();
        gaps.filter(|gap| gap.hides_policy(&self.workspace.project.manifests))
            .collect()
    }

    fn shown(&self, gaps: Vec<&Gap>) -> Vec<result::GapRecord> {
        let project = &self.workspace.project;
        Vec::from_iter(gaps.iter().map(|gap| result::GapRecord::new(project, gap)))
    }
}
