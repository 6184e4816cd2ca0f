//! From all that the rules reported to what the user sees: one finding a mistake, at its configured severity.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Diagnostic;
use super::explains::without_explained;
use super::suppress::Directives;
use crate::manifests::{Manifests, Precision};
use crate::rules::{Finding, Level};
use crate::systems::Kind;
use crate::trace::Tracer;
use crate::yaml::Span;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Suppression {
    /// Comments and annotations are obeyed, and those that do nothing are reported.
    Audited,
    /// They are obeyed, but not all rules ran, so an idle one proves nothing.
    Obeyed,
    Ignored,
}

/// Sorted by place. Silenced findings stay in the list, marked.
pub(super) fn triage(
    tracer: Tracer,
    levels: &BTreeMap<String, Level>,
    suppression: Suppression,
    mut directives: Directives,
    findings: Vec<Finding>,
) -> Vec<Diagnostic> {
    let mut findings = locate(tracer, findings);
    if suppression != Suppression::Ignored {
        directives.apply(&mut findings);
    }
    if suppression == Suppression::Audited {
        findings.extend(locate(tracer, directives.audit()));
    }
    apply_levels(levels, &mut findings);
    let mut findings = merge(&tracer, without_explained(findings));
    findings.sort_by_key(|finding| (finding.file, finding.span.start, finding.rule.name));
    findings
}

fn locate(tracer: Tracer, findings: Vec<Finding>) -> Vec<Diagnostic> {
    let findings = findings.into_iter();
    findings
        .map(|finding| Diagnostic::locate(tracer, finding))
        .collect()
}

fn apply_levels(levels: &BTreeMap<String, Level>, findings: &mut [Diagnostic]) {
    for finding in findings.iter_mut().filter(|finding| !finding.is_fatal()) {
        match levels.get(finding.rule.name).map(|level| level.severity()) {
            Some(Some(severity)) => finding.severity = severity,
            Some(None) => finding.suppressed = true,
            None => {}
        }
    }
}

/// Siblings, targets and builds can each report one mistake. It is kept once, at its gravest, and names its targets.
fn merge(manifests: &Manifests, findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    // Builds rename objects, so what is traced to one line is one mistake, however each build words it.
    let traced = findings
        .iter()
        .filter(|finding| finding.precision == Precision::Traced);
    let traced: FxHashSet<_> = traced.map(line).collect();

    let (mut merged, mut seen) = (Vec::<Diagnostic>::new(), FxHashMap::default());
    for finding in findings {
        // An operator gives one written rule to several sets of Pods, such as shards.
        let is_shared = finding
            .object
            .is_some_and(|id| manifests[id].kind == Kind::Operated)
            && finding.path.field() != "name";
        let wording = if is_shared || traced.contains(&line(&finding)) {
            None
        } else {
            Some((finding.path.clone(), finding.message.clone()))
        };
        let at = *seen
            .entry((line(&finding), wording))
            .or_insert(merged.len());
        match merged.get_mut(at) {
            Some(first) => first.absorb(finding),
            None => merged.push(finding),
        }
    }
    for finding in &mut merged {
        finding.targets.sort_unstable();
        finding.targets.dedup();
    }
    merged
}

fn line(finding: &Diagnostic) -> (&'static str, usize, Span) {
    (finding.rule.name, finding.file, finding.span)
}

impl Diagnostic {
    fn absorb(&mut self, mut other: Diagnostic) {
        let mut targets = std::mem::take(&mut self.targets);
        targets.append(&mut other.targets);
        if (!other.suppressed, other.severity) > (!self.suppressed, self.severity) {
            *self = other;
        }
        self.targets = targets;
    }
}
