//! Findings and gaps as plain data, with names and lines. JSON prints these as they are, so no field may be renamed.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::Diagnostic;
use super::Project;
use crate::gap::{Reason, Setting};
use crate::manifests::{Anchor, Precision};
use crate::paths::{relative, show};
use crate::rules::{Rule, Severity};

/// The version of the result formats.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[schemars(extend("const" = 1))]
pub struct Version(u32);

impl Default for Version {
    fn default() -> Self {
        Self(1)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Finding")]
pub struct FindingRecord {
    #[serde(serialize_with = "rule_name")]
    #[schemars(with = "String")]
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    pub help: String,
    #[serde(flatten)]
    pub region: LineRegion,
    pub object: Option<ObjectRecord>,
    /// Within the object; empty for a finding about the text.
    pub path: String,
    /// Null if it holds in no target, or in several.
    pub target: Option<String>,
    /// Every target in which it holds.
    pub targets: Vec<String>,
    /// The line that wrote the value is not known for sure, so the place is a guess, or its release or kustomization.
    pub approximate: bool,
    /// The template or file that a stream on standard input says the object came from.
    pub origin: Option<String>,
    pub related: Vec<Related>,
    /// Whether `check --fix` has a change for it.
    pub fixable: bool,
    /// True only in the result of `diff`, which lists new findings even if they are suppressed.
    pub suppressed: bool,
}

fn rule_name<S: serde::Serializer>(rule: &&Rule, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(rule.name)
}

/// Lines and columns start at 1, columns count characters, and `endColumn` is exclusive.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Region")]
pub struct LineRegion {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    /// The file from the top of the repository, as GitHub wants it.
    #[serde(skip)]
    pub repository_path: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Reference")]
pub struct ObjectRecord {
    pub api_version: String,
    pub kind: String,
    /// Empty if it names none.
    pub namespace: String,
    pub name: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Related {
    pub message: String,
    #[serde(flatten)]
    pub region: LineRegion,
}

/// How much placement was judged, and what was not.
#[derive(Clone, Default, Serialize, JsonSchema)]
#[schemars(rename = "Coverage")]
pub struct CoverageRecord {
    /// Spread constraints, affinity terms, budgets and objects of strew's kinds, once for each target that has them.
    pub judged: usize,
    pub gaps: Vec<GapRecord>,
    /// How many more gaps a comment or an annotation accepts.
    pub accepted: usize,
}

/// Placement that no rule judged, or a deployment that could not be built.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Gap")]
pub struct GapRecord {
    pub reason: Reason,
    pub message: String,
    /// The command or setting that closes it.
    pub help: String,
    #[serde(flatten)]
    pub region: LineRegion,
    /// Null if it lies in no target, or in several.
    pub target: Option<String>,
    /// It lies in what none of Flux, Argo CD and helmfile deploys, though they deploy the rest.
    pub left_over: bool,
    #[serde(skip)]
    pub settings: Vec<Setting>,
}

impl CoverageRecord {
    pub fn new(project: &Project, coverage: &super::Coverage) -> Self {
        let gaps = coverage.gaps.iter().map(|gap| GapRecord::new(project, gap));
        Self {
            judged: coverage.judged,
            gaps: gaps.collect(),
            accepted: coverage.accepted.len(),
        }
    }
}

impl GapRecord {
    pub fn new(project: &Project, gap: &super::Gap) -> Self {
        let settings = gap.settings.iter();
        Self {
            reason: gap.reason,
            message: gap.message.clone(),
            help: gap.help.clone(),
            region: LineRegion::new(project, gap.place.file, gap.place.span),
            target: gap.target.clone(),
            left_over: gap.is_left_over,
            settings: Vec::from_iter(settings.map(|setting| as_written(project, setting))),
        }
    }
}

/// With its path as strew.yaml would have it: from that file's folder, or else from the top of the repository.
fn as_written(project: &Project, setting: &Setting) -> Setting {
    let file = project.config.build.file.as_deref();
    let folder = file.and_then(Path::parent).or(project.root.as_deref());
    match (setting, folder) {
        (Setting::Release(values), Some(folder)) => Setting::Release(relative(values, folder)),
        (Setting::Chart(chart), Some(folder)) => Setting::Chart(relative(chart, folder)),
        _ => setting.clone(),
    }
}

impl LineRegion {
    pub fn at(project: &Project, anchor: &Anchor) -> Self {
        let place = project.tracer().locate(anchor);
        Self::new(project, place.file, place.span)
    }

    pub fn new(project: &Project, file: usize, span: crate::yaml::Span) -> Self {
        let file = &project.manifests.files[file];
        let ((line, column), (end_line, end_column)) =
            (file.position(span.start), file.position(span.end));
        let below_root = project
            .root
            .as_ref()
            .and_then(|root| file.path.strip_prefix(root).ok());
        Self {
            file: file.name.clone(),
            line,
            column,
            end_line,
            end_column,
            repository_path: below_root.map_or_else(|| file.name.clone(), show),
        }
    }
}

impl FindingRecord {
    pub fn all<'a>(
        project: &Project,
        findings: impl IntoIterator<Item = &'a Diagnostic>,
    ) -> Vec<Self> {
        Vec::from_iter(
            findings
                .into_iter()
                .map(|finding| Self::new(project, finding)),
        )
    }

    pub fn new(project: &Project, finding: &Diagnostic) -> Self {
        let object = finding
            .object
            .map(|id| &project.manifests[id])
            .map(|object| ObjectRecord {
                api_version: object.api_version.to_string(),
                kind: object.kind_name.to_string(),
                namespace: object.namespace.as_deref().unwrap_or_default().into(),
                name: object.name.to_string(),
            });
        Self {
            rule: finding.rule,
            severity: finding.severity,
            message: finding.message.clone(),
            help: finding.help.clone(),
            region: LineRegion::new(project, finding.file, finding.span),
            object,
            path: finding.path.to_string(),
            target: match &finding.targets[..] {
                [only] => Some(only.clone()),
                _ => None,
            },
            targets: finding.targets.clone(),
            origin: finding.origin.clone(),
            approximate: finding.precision == Precision::Approximate,
            related: finding
                .related
                .iter()
                .map(|related| Related {
                    message: related.message.clone(),
                    region: LineRegion::new(project, related.file, related.span),
                })
                .collect(),
            fixable: !finding.fix.is_empty(),
            suppressed: finding.suppressed,
        }
    }
}
