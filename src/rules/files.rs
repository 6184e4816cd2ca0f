//! Rules about files and documents, whatever their kind.

use super::policy::unseen;
use super::{Finding, Findings, Severity};
use crate::kube::ObjectId;
use crate::manifests::{FileError, FileErrorKind, Manifests};
use crate::model::Model;
use crate::systems::Kind;
use crate::yaml::{ProblemKind, Span, path};

rules! {
    /// A document that kubectl cannot read.
    ///
    /// In a folder, it is reported only if the file mentions a kind of strew's or a spread constraint.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    /// -   secondary:
    /// +  secondary:
    ///      replicas: 1
    /// ```
    SYNTAX = "yaml-syntax", Error, stops_render;

    /// A file past one of strew's limits on size, nesting or alias expansion.
    ///
    /// The rest of the file is not read. The message names the limit.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  spec: {template: {spec: {topologySpreadConstraints: []}}}
    ///  a: &a [x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x]
    ///  b: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a]
    /// -c: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b, *b]
    /// -d: &d [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c, *c]
    /// -e: [*d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d, *d]
    /// ```
    LIMIT = "yaml-limit", Error, stops_render;

    /// A key that is given twice, or overridden by a later `<<`.
    ///
    /// kubectl keeps the last value without a word, even under strict validation.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    /// -    replicas: 3
    ///      replicas: 2
    /// ```
    DUPLICATE_KEY = "yaml-duplicate-key", Warning;

    /// Text that kubectl never reads.
    ///
    /// It reads only the first document between two `---` lines, takes any object with `items` for a list, and loses a
    /// last line of exactly 4,096 bytes that has no newline.
    ///
    /// ```diff
    ///  kind: ConfigMap
    /// -...
    /// +---
    ///  kind: Service
    /// ```
    DROPPED = "yaml-dropped-content", Warning;

    /// A document with no `apiVersion` and `kind`, in a file that was named on the command line.
    ///
    /// kubectl refuses it. In a folder such documents are skipped quietly.
    ///
    /// ```diff
    /// +kind: ConfigMap
    ///  data:
    ///    colour: blue
    /// ```
    NOT_AN_OBJECT = "yaml-not-an-object", Warning;

    /// A link to a manifest outside the repository, or to nothing.
    ///
    /// It is not followed, so what it stands for is not checked. Name it on the command line to have it read.
    STRAY_LINK = "yaml-stray-link", Warning;

    /// One object defined twice in a file, a stream or a target.
    ///
    /// The copy that is applied last wins. For Bindy objects this is an error, since both would generate the same names.
    /// Two files of one folder get only a note, since they are often alternatives.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  metadata:
    ///    name: web
    ///  ---
    ///  kind: Deployment
    ///  metadata:
    /// -  name: web
    /// +  name: worker
    /// ```
    DUPLICATE_OBJECT = "yaml-duplicate-object", Warning;
}

pub fn check<'a>(
    manifests: &Manifests,
    file_errors: impl Iterator<Item = &'a FileError>,
) -> Vec<Finding> {
    let mut findings = Findings::new(manifests, None);
    for FileError { file, object, kind } in file_errors {
        match kind {
            FileErrorKind::Yaml(problem) => {
                let (rule, help) = match problem.kind {
                    ProblemKind::Syntax => (
                        &SYNTAX,
                        "mend it; if this file is a template, list it under `exclude` in strew.yaml",
                    ),
                    ProblemKind::Limit => (
                        &LIMIT,
                        "make the file smaller or flatter, or list it under `exclude` in strew.yaml",
                    ),
                    ProblemKind::DuplicateKey => (
                        &DUPLICATE_KEY,
                        "keep one of the two, and write any `<<` first",
                    ),
                    ProblemKind::Dropped => (
                        &DROPPED,
                        "start each object with a `---` line, and end the file with a newline",
                    ),
                };
                let draft = findings
                    .report_text(rule, *file, problem.span, &problem.message)
                    .of(*object)
                    .help(help);
                if let Some((span, label)) = problem.other {
                    draft.related_text(*file, span, label);
                }
            }
            FileErrorKind::NotAnObject(span) => {
                let message = "this document has no `apiVersion` and `kind`, so it is not checked";
                findings
                    .report_text(&NOT_AN_OBJECT, *file, *span, message)
                    .help("add them, or name the file's folder to have it skipped");
            }
            FileErrorKind::StrayLink => {
                let message =
                    "this link leads out of the repository, or nowhere, so it is not checked";
                findings
                    .report_text(&STRAY_LINK, *file, Span::default(), message)
                    .help("name it on the command line, or list it under `exclude`");
            }
            FileErrorKind::FileGap(..) => {}
            FileErrorKind::PolicyInTemplate(span) => unseen::template(&mut findings, *file, *span),
            FileErrorKind::PolicyOperation(span, pointer) => {
                unseen::operation(&mut findings, *file, *span, pointer)
            }
        }
    }
    findings.into_vec()
}

pub(super) fn check_copies(model: &Model, findings: &mut Findings) {
    for &(first, later) in &model.target.conflicts {
        let (system, options) = (model.manifests()[later].kind.system(), &model.config.bindy);
        let is_generated = system.is_rendered(options) && options.generates();
        let severity = if is_generated {
            Severity::Error
        } else {
            Severity::Warning
        };
        report_copy(findings, first, later, severity);
    }
    for &(first, later) in &model.target.alternatives {
        report_copy(findings, first, later, Severity::Note);
    }
}

fn report_copy(findings: &mut Findings, first: ObjectId, later: ObjectId, severity: Severity) {
    let object = &findings.manifests[later];
    let is_placed = object.kind.workload().is_some()
        || object.kind.definition().schema.is_some()
        || object.kind.is_ours();
    if !is_placed && !matches!(object.kind, Kind::Node | Kind::Operated) {
        return;
    }
    let help = "if they go to different clusters, name one folder at a time, or list `targets` in strew.yaml and pass `--target`";
    findings
        .report(
            &DUPLICATE_OBJECT,
            later.at(path!["metadata", "name"]),
            format!("{} is defined twice", object.title()),
        )
        .related(&first.at(path!["metadata", "name"]), "first here")
        .help(help)
        .severity(severity)
        .stops_render(severity == Severity::Error);
}
