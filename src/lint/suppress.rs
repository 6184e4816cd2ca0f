//! Suppression by comment and by annotation.

use rustc_hash::FxHashMap;

use super::{Diagnostic, Gap};
use crate::gap::Reason;
use crate::kube::ObjectId;
use crate::manifests::{Anchor, BuildStatus, Manifests, ResolvedSpan};
use crate::rules::suppression::{UNKNOWN, UNUSED};
use crate::rules::{self, Finding, Findings};
use crate::trace::Tracer;
use crate::wording::{did_you_mean, nearest};
use crate::yaml::{Span, path};

pub const ANNOTATION: &str = "strew.dev/ignore";

/// In place of a rule's name, this accepts any gap. A reason's name accepts only that reason.
const ANY_GAP: &str = "gap";

/// One rule named in a comment or an annotation.
pub struct Directive<'a> {
    pub rule: &'a str,
    pub file: usize,
    pub span: Span,
    pub scope: SuppressionScope,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SuppressionScope {
    Object(ObjectId),
    /// The line of this file that starts at this offset.
    Line(usize, u32),
}

pub fn directives(manifests: &Manifests) -> Vec<Directive<'_>> {
    let mut found = Vec::new();
    for (index, file) in manifests.files.iter().enumerate() {
        found.extend(file.comments.iter().map(|comment| Directive {
            rule: &comment.rule,
            file: index,
            span: comment.span,
            scope: SuppressionScope::Line(index, comment.line.start),
        }));
    }
    for id in manifests.ids() {
        let Some(names) = manifests[id].annotation(ANNOTATION) else {
            continue;
        };
        let span = manifests.span(&id.at(path!["metadata", "annotations", ANNOTATION]), false);
        for rule in names
            .split([',', ' ', '\n'])
            .filter(|rule| !rule.is_empty())
        {
            found.push(Directive {
                rule,
                file: manifests[id].file,
                span,
                scope: SuppressionScope::Object(id),
            });
        }
    }
    found
}

/// All of a project's directives, with what each has done so far.
pub(super) struct Directives<'a> {
    tracer: Tracer<'a>,
    all: Vec<Directive<'a>>,
    effects: FxHashMap<(SuppressionScope, &'a str), SuppressionEffect>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SuppressionEffect {
    Idle,
    /// It met only a finding that cannot be suppressed.
    Refused,
    Silenced,
}

impl<'a> Directives<'a> {
    pub fn new(tracer: Tracer<'a>) -> Self {
        let all = directives(tracer.manifests());
        let effects = all
            .iter()
            .map(|directive| ((directive.scope, directive.rule), SuppressionEffect::Idle))
            .collect();
        Self {
            tracer,
            all,
            effects,
        }
    }

    /// Whether any directive names `rule` in one of these scopes. Each that does has had this effect.
    fn meet(
        &mut self,
        scopes: &[SuppressionScope],
        rule: &'static str,
        effect: SuppressionEffect,
    ) -> bool {
        let mut is_met = false;
        for scope in scopes {
            if let Some(so_far) = self.effects.get_mut(&(*scope, rule)) {
                *so_far = effect.max(*so_far);
                is_met = true;
            }
        }
        is_met
    }

    /// For a place that is a whole file, the line that a comment at its top speaks for.
    fn top_of(&self, file: usize, span: Span) -> Option<SuppressionScope> {
        let lines = self.tracer.files[file].text.split_inclusive('\n');
        let heading =
            lines.take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
        (span.start == 0)
            .then(|| SuppressionScope::Line(file, heading.map(str::len).sum::<usize>() as u32))
    }

    fn line_of(&self, file: usize, span: Span) -> SuppressionScope {
        let (text, lines) = (
            &self.tracer.files[file].text,
            self.tracer.files[file].lines(),
        );
        let line = lines.range(text, lines.line(span.start as usize));
        SuppressionScope::Line(file, line.start as u32)
    }

    /// The traced line, the line that was judged, where a template's comment may have landed, and the object.
    fn scopes(
        &self,
        anchor: &Anchor,
        place: (usize, Span),
        object: Option<ObjectId>,
    ) -> Vec<SuppressionScope> {
        let judged = self.tracer.judged_text(anchor);
        let mut scopes = vec![
            self.line_of(place.0, place.1),
            self.line_of(judged.0, judged.1),
        ];
        scopes.extend(object.map(SuppressionScope::Object));
        scopes
    }

    pub fn accepts(&mut self, gap: &Gap) -> bool {
        if self.all.is_empty() {
            return false;
        }
        let mut scopes = self.scopes(&gap.anchor, (gap.place.file, gap.place.span), gap.object);
        if let Some(within) = &gap.within {
            let ResolvedSpan { file, span, .. } = self.tracer.locate(within);
            scopes.push(self.line_of(file, span));
            scopes.extend(self.top_of(file, span));
        }
        scopes.extend(self.top_of(gap.place.file, gap.place.span));
        let by_reason = self.meet(&scopes, gap.reason.name(), SuppressionEffect::Silenced);
        self.meet(&scopes, ANY_GAP, SuppressionEffect::Silenced) || by_reason
    }

    pub fn apply(&mut self, findings: &mut [Diagnostic]) {
        if self.all.is_empty() {
            return;
        }
        for finding in findings {
            let place = (finding.file, finding.span);
            let scopes = self.scopes(&finding.anchor, place, finding.object);
            let effect = if finding.is_fatal() {
                SuppressionEffect::Refused
            } else {
                SuppressionEffect::Silenced
            };
            if self.meet(&scopes, finding.rule.name, effect) {
                finding.suppressed = effect == SuppressionEffect::Silenced;
            }
        }
    }

    /// Findings about the directives that did nothing.
    pub fn audit(&self) -> Vec<Finding> {
        let mut findings = Findings::new(&self.tracer, None);
        for directive in self.all.iter().filter(|each| self.is_written(each)) {
            let rule = directive.rule;
            let (kind, message, help) = match self.effects[&(directive.scope, rule)] {
                SuppressionEffect::Silenced => continue,
                SuppressionEffect::Refused => (
                    &UNUSED,
                    format!("`{rule}` stops `render` here, so it cannot be suppressed"),
                    "mend the error, and remove this".into(),
                ),
                // Whether a gap is there depends on what is installed and fetched.
                SuppressionEffect::Idle if names_gaps(rule) => continue,
                SuppressionEffect::Idle if rules::find(rule).is_none() => unknown(rule),
                SuppressionEffect::Idle if self.may_be_needed_elsewhere(directive) => continue,
                SuppressionEffect::Idle => (
                    &UNUSED,
                    format!("there is no `{rule}` finding here to suppress"),
                    "remove it".into(),
                ),
            };
            let object = match directive.scope {
                SuppressionScope::Object(id) => Some(id),
                SuppressionScope::Line(..) => None,
            };
            findings
                .report_text(kind, directive.file, directive.span, message)
                .of(object)
                .help(help);
        }
        findings.into_vec()
    }

    /// Whether it stands in a file that was asked for, and is no copy that a build made.
    fn is_written(&self, directive: &Directive) -> bool {
        let is_copy = matches!(directive.scope, SuppressionScope::Object(id) if id.0 >= self.tracer.written().len());
        self.tracer.files[directive.file].is_asked_for && !is_copy
    }

    /// Whether it may silence something in a build that did not run, or in what a build made of its object.
    fn may_be_needed_elsewhere(&self, directive: &Directive) -> bool {
        let manifests = self.tracer.manifests();
        let mut readers = manifests.builds_reading(directive.file).peekable();
        let is_built = readers.peek().is_some();
        if readers.any(|built| !built.is_complete())
            || (is_built && rules::is_about_unbuilt(directive.rule))
        {
            return true;
        }
        match directive.scope {
            SuppressionScope::Object(id) => {
                let object = &manifests[id];
                object.is_fragment()
                    || object.unbuilt
                    || manifests.status_of_object(id) == BuildStatus::Built
            }
            SuppressionScope::Line(file, _) => manifests.files[file].may_be_rebuilt() && !is_built,
        }
    }
}

fn names_gaps(name: &str) -> bool {
    name == ANY_GAP || Reason::ALL.iter().any(|reason| reason.name() == name)
}

fn unknown(name: &str) -> (&'static rules::Rule, String, String) {
    if name.is_empty() {
        let help = "write `# strew: ignore RULE`";
        return (
            &UNKNOWN,
            "this suppression names no rule".into(),
            help.into(),
        );
    }
    let help = match nearest(name, rules::all().map(|rule| rule.name).chain([ANY_GAP])) {
        Some(near) => did_you_mean(near),
        None => "`strew explain` lists the rules".into(),
    };
    (&UNKNOWN, format!("there is no rule `{name}`"), help)
}
