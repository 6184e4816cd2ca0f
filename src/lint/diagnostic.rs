//! A finding at the line that a person must change.

use crate::kube::ObjectId;
use crate::manifests::{Anchor, FixAt, Precision};
use crate::rules::{Finding, Links, Rule, Severity};
use crate::severity::FailOn;
use crate::trace::Tracer;
use crate::yaml::{FieldChange, Path, Span};

/// What a rule found, where that was traced to, and what triage made of it.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    /// A few words under the excerpt.
    pub label: String,
    pub help: String,
    /// Where the rule says that it is.
    pub anchor: Anchor,
    /// The text that a person wrote there.
    pub file: usize,
    pub span: Span,
    pub precision: Precision,
    pub object: Option<ObjectId>,
    pub path: Path,
    /// The targets in which it holds.
    pub targets: Vec<String>,
    pub related: Vec<RelatedSpan>,
    /// The changes that mend it, with paths that start from the written node `fix_at`.
    pub fix: Vec<(Path, FieldChange)>,
    pub fix_at: Option<FixAt>,
    /// The template or file that a stream on standard input says its object came from.
    pub origin: Option<String>,
    pub stops_render: bool,
    /// A comment, an annotation or the configuration silences it.
    pub suppressed: bool,
    pub(super) links: Links,
}

#[derive(Clone, Debug)]
pub struct RelatedSpan {
    pub message: String,
    pub file: usize,
    pub span: Span,
}

impl Diagnostic {
    pub(super) fn locate(tracer: Tracer, finding: Finding) -> Self {
        let place = tracer.locate(&finding.anchor);
        let mut related = Vec::new();
        for (anchor, message) in finding.related {
            let other = tracer.locate(&anchor);
            let (file, span) = (other.file, other.span);
            if (file, span) != (place.file, place.span) {
                related.push(RelatedSpan {
                    message,
                    file,
                    span,
                });
            }
        }
        let fixed = finding.object.filter(|_| !finding.fix.is_empty());
        let (fix_at, fix) = fixed
            .and_then(|id| tracer.locate_fix(id, finding.fix))
            .unzip();
        // A line of a stream is no line of any file that a person could open.
        let is_in_stream = tracer.files[place.file].path.as_os_str().is_empty();
        let origin = finding
            .object
            .filter(|_| is_in_stream)
            .and_then(|id| tracer.origin(id));
        Self {
            rule: finding.rule,
            severity: finding.severity,
            message: match &origin {
                Some(origin) => format!("{} (from {origin})", finding.message),
                None => finding.message,
            },
            label: finding.label,
            help: finding.help,
            anchor: finding.anchor,
            file: place.file,
            span: place.span,
            precision: place.precision,
            object: finding.object,
            path: finding.path,
            targets: Vec::from_iter(finding.target),
            related,
            fix: fix.unwrap_or_default(),
            fix_at,
            origin,
            stops_render: finding.stops_render,
            suppressed: false,
            links: finding.links,
        }
    }

    /// Whether it is shown with no flag: it is no note, and nothing silences it.
    pub fn is_warning_or_error(&self) -> bool {
        !self.suppressed && self.severity > Severity::Note
    }

    /// Whether `render` and `post-render` print nothing because of it.
    pub fn stops_output(&self, fail_on: FailOn) -> bool {
        self.is_warning_or_error() && (self.stops_render || fail_on.is_met_by(self.severity))
    }

    /// An error that stops `render` cannot be silenced or lowered.
    pub fn is_fatal(&self) -> bool {
        self.stops_render && self.severity == Severity::Error
    }

    /// Whether it stands for a document that could not be read at all.
    pub fn is_unparsable(&self) -> bool {
        self.is_fatal() && self.object.is_none()
    }
}
