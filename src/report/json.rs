//! The JSON results. Fields may be added, but never renamed or removed; the schemas under `schemas/` derive from these.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

pub use crate::lint::result::{CoverageRecord, FindingRecord, LineRegion, Version};
use crate::lint::{Diagnostic, Project};
use crate::model::Drill;
use crate::rules::Severity;
use crate::spread::{Group, QuorumBounds, Recovery};
use crate::systems::cellcast::status::ReadyStatus;
use crate::systems::cellcast::{AccessTable, Decision, SubjectMismatch};
use crate::wording::count;

/// The result of `strew check`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Check")]
pub struct CheckResult {
    pub version: Version,
    pub findings: Vec<FindingRecord>,
    pub summary: Summary,
    pub coverage: CoverageRecord,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Summary {
    /// Files that held an object or a mistake.
    pub files: usize,
    /// Manifest-like files that held neither, with templates and generated files.
    pub skipped: usize,
    /// Findings that a comment, an annotation or the configuration silenced.
    pub suppressed: usize,
    pub errors: usize,
    pub warnings: usize,
    /// Only those shown, so 0 without `--pedantic`.
    pub notes: usize,
}

impl FindingRecord {
    /// `file:line:column: severity[rule]: message`
    pub fn one_line(&self) -> String {
        let LineRegion {
            file, line, column, ..
        } = &self.region;
        super::terminal::line(&format!(
            "{file}:{line}:{column}: {}[{}]: {}",
            self.severity.name(),
            self.rule.name,
            self.message
        ))
    }
}

impl CheckResult {
    pub fn new(
        project: &Project,
        shown: &[&Diagnostic],
        suppressed: usize,
        coverage: CoverageRecord,
    ) -> Self {
        Self {
            version: Version::default(),
            findings: FindingRecord::all(project, shown.iter().copied()),
            summary: Summary::new(project, shown, suppressed),
            coverage,
        }
    }

    pub fn gravest_first(&self) -> Vec<&FindingRecord> {
        let mut findings = Vec::from_iter(&self.findings);
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings
    }
}

impl Summary {
    pub fn new(project: &Project, shown: &[&Diagnostic], suppressed: usize) -> Self {
        let [errors, warnings, notes] =
            [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
                shown
                    .iter()
                    .filter(|finding| finding.severity == severity)
                    .count()
            });
        let (files, skipped) = (project.manifests.read, project.manifests.skipped);
        Self {
            files,
            skipped,
            suppressed,
            errors,
            warnings,
            notes,
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let found = [
            (self.errors, "error"),
            (self.warnings, "warning"),
            (self.notes, "note"),
        ];
        let present = found.into_iter().filter(|(number, _)| *number > 0);
        let mut text = Vec::from_iter(present.map(|(number, noun)| count(number, noun))).join(", ");
        if text.is_empty() {
            text = "No findings".into();
        }
        write!(f, "{text} in {}", count(self.files, "file"))?;
        if self.suppressed > 0 {
            write!(f, "; {} suppressed", count(self.suppressed, "finding"))?;
        }
        if self.skipped > 0 {
            write!(f, "; {} skipped", count(self.skipped, "file"))?;
        }
        Ok(())
    }
}

/// The result of `strew spread`.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spread {
    pub version: Version,
    pub topology_key: String,
    pub groups: Vec<Group>,
    /// For each cluster whose Pods vote, whether a majority outlives a domain.
    pub quorums: Vec<QuorumBounds>,
    /// With `--lose`: what that does to each workload, by `Kind/namespace/name`. Of several targets, the worst.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drill: Option<BTreeMap<String, Recovery>>,
    /// The loss of that domain, or for a snapshot of each in turn, worst first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drills: Vec<Drill>,
    /// What the bounds take for granted.
    pub assumptions: Vec<String>,
    pub coverage: CoverageRecord,
}

/// The result of `strew place`.
#[derive(Serialize, JsonSchema)]
pub struct Place {
    pub version: Version,
    pub workload: String,
    #[serde(flatten)]
    pub decision: Decision,
    /// On `NoPolicy`, the entries that come nearest to the caller.
    pub nearest: Vec<Near>,
}

#[derive(Serialize, JsonSchema)]
pub struct Near {
    pub policy: String,
    /// `file:line`
    pub at: String,
    pub differences: Vec<SubjectMismatch>,
}

/// The result of `strew policy status`.
#[derive(Serialize, JsonSchema)]
pub struct PolicyStatus {
    pub version: Version,
    pub policies: Vec<ReadyStatus>,
}

/// The result of `strew policy access`.
#[derive(Serialize, JsonSchema)]
pub struct PolicyAccess {
    pub version: Version,
    #[serde(flatten)]
    pub table: AccessTable,
}

/// The result of `strew policy test`.
#[derive(Serialize, JsonSchema)]
pub struct PolicyTests {
    pub version: Version,
    pub tests: Vec<TestOutcome>,
    pub passed: usize,
    pub failed: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct TestOutcome {
    pub name: String,
    pub passed: bool,
    /// Null if it passed, as is `actual`.
    pub expected: Option<String>,
    pub actual: Option<String>,
    #[serde(flatten)]
    pub region: LineRegion,
}
