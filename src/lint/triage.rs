//! From all that the rules reported to what the user sees: one finding a mistake, at its configured severity.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::explains::without_explained;
use super::suppress::Directives;
use crate::manifests::{Manifests, Precision};
use crate::rules::{Finding, Level, Severity};
use crate::systems::Kind;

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
    manifests: &Manifests,
    levels: &BTreeMap<String, Level>,
    suppression: Suppression,
    mut directives: Directives,
    mut findings: Vec<Finding>,
) -> Vec<Finding> {
    locate(manifests, &mut findings);
    if suppression != Suppression::Ignored {
        directives.apply(&mut findings);
    }
    if suppression == Suppression::Audited {
        let mut idle = directives.audit();
        locate(manifests, &mut idle);
        findings.extend(idle);
    }
    apply_levels(levels, &mut findings);
    drop_explained_refusals(&mut findings);
    let mut findings = merge(manifests, without_explained(findings));
    findings.sort_by_key(|finding| (finding.file, finding.span.start, finding.rule.name));
    findings
}

/// That a function fails its build needs saying only if no error of the same target says why.
fn drop_explained_refusals(findings: &mut Vec<Finding>) {
    if !findings.iter().any(Finding::is_function_refusal) {
        return;
    }
    let causes = findings.iter().filter(|finding| {
        finding.severity == Severity::Error && !finding.suppressed && !finding.is_function_refusal()
    });
    let explained: FxHashSet<_> = causes.flat_map(|cause| cause.targets.clone()).collect();
    findings.retain(|finding| {
        !finding.is_function_refusal()
            || !finding.targets.iter().all(|name| explained.contains(name))
    });
}

fn locate(manifests: &Manifests, findings: &mut [Finding]) {
    for finding in findings {
        let place = manifests.locate(&finding.anchor);
        (finding.file, finding.span, finding.precision) = (place.file, place.span, place.precision);
        finding.related.retain_mut(|related| {
            let other = manifests.locate(&related.anchor);
            (related.file, related.span) = (other.file, other.span);
            (other.file, other.span) != (place.file, place.span)
        });
        let Some(id) = finding.object else {
            continue;
        };
        let changes = std::mem::take(&mut finding.fix);
        if !changes.is_empty()
            && let Some((at, changes)) = manifests.locate_fix(id, changes)
        {
            (finding.fix_at, finding.fix) = (Some(at), changes);
        }
        // A line of a stream is no line of any file that a person could open.
        if manifests.files[place.file].path.as_os_str().is_empty() {
            finding.origin = manifests.origin(id);
            finding.message.extend(
                finding
                    .origin
                    .iter()
                    .map(|origin| format!(" (from {origin})")),
            );
        }
    }
}

fn apply_levels(levels: &BTreeMap<String, Level>, findings: &mut [Finding]) {
    for finding in findings.iter_mut().filter(|finding| !finding.is_fatal()) {
        match levels.get(finding.rule.name).map(|level| level.severity()) {
            Some(Some(severity)) => finding.severity = severity,
            Some(None) => finding.suppressed = true,
            None => {}
        }
    }
}

impl Finding {
    /// An error that stops `render` cannot be silenced or lowered.
    pub fn is_fatal(&self) -> bool {
        self.stops_render && self.severity == Severity::Error
    }

    /// Whether it stands for a document that could not be read at all.
    pub fn is_unparsable(&self) -> bool {
        self.is_fatal() && self.object.is_none()
    }
}

/// Siblings, targets and builds can each report one mistake. It is kept once, at its gravest, and names its targets.
fn merge(manifests: &Manifests, findings: Vec<Finding>) -> Vec<Finding> {
    // Builds rename objects, so what is traced to one line is one mistake, however each build words it.
    let line = |finding: &Finding| (finding.rule.name, finding.file, finding.span);
    let is_traced = |finding: &&Finding| finding.precision == Precision::Traced;
    let traced: FxHashSet<_> = findings.iter().filter(is_traced).map(line).collect();

    let (mut merged, mut seen) = (Vec::<Finding>::new(), FxHashMap::default());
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

impl Finding {
    fn absorb(&mut self, mut other: Finding) {
        let gravity = |finding: &Finding| (!finding.suppressed, finding.severity);
        let mut targets = std::mem::take(&mut self.targets);
        targets.append(&mut other.targets);
        if gravity(&other) > gravity(self) {
            *self = other;
        }
        self.targets = targets;
    }
}
