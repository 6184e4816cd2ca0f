//! Results as the Language Server Protocol has them: diagnostics, edits, and the text of a hover.

mod client;
pub mod edits;
pub mod hover;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use lsp_types::{
    CodeDescription, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location,
    NumberOrString, Position, Range,
};
use percent_encoding::percent_encode;
use rustc_hash::FxHashMap;

pub use client::{ColumnUnit, EditorClient, OpenDocument, escape_uris, path_of};

use super::json::{CheckResult, FindingRecord, LineRegion};
use crate::failure::Failure;
use crate::lint::Project;
use crate::lint::result::GapRecord;
use crate::manifests::File;
use crate::rules::{self, Rule, Severity};
use crate::secrets;

/// By the file's real path.
pub type Diagnostics = BTreeMap<PathBuf, Vec<Diagnostic>>;

/// By the rule's name.
static LINKS: LazyLock<FxHashMap<&str, CodeDescription>> = LazyLock::new(|| {
    let links = rules::all().filter_map(|rule| Some((rule.name, link_to(rule)?)));
    links.collect()
});

/// Turns the regions of one result into an editor's ranges.
pub struct EditorReport<'a> {
    client: &'a EditorClient,
    files: FxHashMap<&'a str, &'a File>,
}

impl<'a> EditorReport<'a> {
    pub fn new(project: &'a Project, client: &'a EditorClient) -> Self {
        let files = project.manifests.files.iter();
        let files = files.map(|file| (file.name.as_str(), file)).collect();
        Self { client, files }
    }

    pub fn diagnostics(&self, check: &CheckResult) -> Diagnostics {
        let findings = check
            .findings
            .iter()
            .map(|finding| (&finding.region, self.finding(finding)));
        let gaps = check
            .coverage
            .gaps
            .iter()
            .map(|gap| (&gap.region, self.gap(gap)));
        let mut diagnostics = Diagnostics::new();
        for (region, diagnostic) in findings.chain(gaps) {
            diagnostics
                .entry(self.path(region))
                .or_default()
                .push(diagnostic);
        }
        for path in self
            .client
            .open
            .keys()
            .filter(|path| self.is_out_of_sight(path))
        {
            diagnostics.insert(path.clone(), vec![out_of_sight(self.client)]);
        }
        diagnostics
    }

    /// Whether the file lies outside the editor's folder, and no build reads it.
    fn is_out_of_sight(&self, path: &Path) -> bool {
        !path.starts_with(&self.client.real_root)
            && !self.files.values().any(|file| file.path == path)
    }

    pub fn finding(&self, finding: &FindingRecord) -> Diagnostic {
        let severity = match finding.severity {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
            Severity::Note => DiagnosticSeverity::INFORMATION,
        };
        let related = finding.related.iter().filter_map(|related| {
            let uri = self.client.uri(&self.path(&related.region))?;
            Some(DiagnosticRelatedInformation {
                location: Location::new(uri, self.range(&related.region)),
                message: secrets::hide(&related.message).into(),
            })
        });
        let mut message = finding.message.clone();
        if finding.approximate {
            message += " (this place is approximate)";
        }
        Diagnostic {
            code: Some(NumberOrString::String(finding.rule.name.into())),
            code_description: LINKS.get(finding.rule.name).cloned(),
            related_information: Some(related.collect()),
            ..diagnostic(
                self.range(&finding.region),
                severity,
                &message,
                &finding.help,
            )
        }
    }

    pub fn gap(&self, gap: &GapRecord) -> Diagnostic {
        let (range, message) = (
            self.range(&gap.region),
            format!("not judged: {}", gap.message),
        );
        Diagnostic {
            code: Some(NumberOrString::String(gap.reason.name().into())),
            ..diagnostic(range, DiagnosticSeverity::HINT, &message, &gap.help)
        }
    }

    /// What lies in no file, as a build that only a flag asks for does, is shown under its name.
    fn path(&self, region: &LineRegion) -> PathBuf {
        let path = &self.files[region.file.as_str()].path;
        if path.as_os_str().is_empty() {
            self.client.real_root.join(&region.file)
        } else {
            path.clone()
        }
    }

    /// No more than its first line, or a missing field would underline all of a Pod.
    fn range(&self, region: &LineRegion) -> Range {
        let file = self.files[region.file.as_str()];
        let end = if region.end_line == region.line {
            region.end_column
        } else {
            usize::MAX
        };
        let [start, end] = [region.column, end].map(|column| {
            self.client
                .columns
                .position(&file.text, file.lines(), region.line - 1, column - 1)
        });
        Range::new(start, end)
    }
}

fn out_of_sight(client: &EditorClient) -> Diagnostic {
    let folder = client.named_root.display();
    diagnostic(
        Range::default(),
        DiagnosticSeverity::HINT,
        &format!(
            "not judged: this file is outside {folder}, which is the folder that strew checks"
        ),
        "open its own folder in the editor",
    )
}

/// For when nothing could be judged: the cause where it lies, and a word on each open file, which is not clean for that.
pub fn failure(failure: &Failure, client: &EditorClient) -> Diagnostics {
    let help = failure.help.as_deref().unwrap_or_default();
    let message = format!("nothing is judged: {}", failure.message);
    let mut diagnostics = Diagnostics::new();
    for path in client.open.keys() {
        let warning = diagnostic(
            Range::default(),
            DiagnosticSeverity::WARNING,
            &message,
            help,
        );
        diagnostics.insert(path.clone(), vec![warning]);
    }
    if let Some((file, line)) = &failure.place {
        let line = *line as u32 - 1;
        let range = Range::new(Position::new(line, 0), Position::new(line + 1, 0));
        let error = diagnostic(range, DiagnosticSeverity::ERROR, &message, help);
        let path = crate::paths::normalise(&client.real_root.join(file));
        diagnostics.insert(path, vec![error]);
    }
    diagnostics
}

fn diagnostic(range: Range, severity: DiagnosticSeverity, message: &str, help: &str) -> Diagnostic {
    let text = if help.is_empty() {
        message.into()
    } else {
        format!("{message}\nhelp: {help}")
    };
    Diagnostic {
        range,
        severity: Some(severity),
        source: Some("strew".into()),
        message: secrets::hide(&text).into(),
        ..Diagnostic::default()
    }
}

/// The link holds the rule's text, so it needs no network and is never that of another version. Some editors refuse to
/// open such a link, so the hover has the text too.
fn link_to(rule: &Rule) -> Option<CodeDescription> {
    let text = format!("{}\n\n{}", rule.name, rule.text());
    let encoded = percent_encode(text.as_bytes(), client::ESCAPED);
    let href = format!("data:text/plain;charset=utf-8,{encoded}")
        .parse()
        .ok()?;
    Some(CodeDescription { href })
}
