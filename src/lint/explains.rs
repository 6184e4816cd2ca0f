//! One mistake gives one finding: a finding that another explains is dropped. The order of the rules has no part in it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Diagnostic;
use crate::kube::ObjectId;
use crate::rules::{Finding, Links, Severity};
use crate::schema::ViolationKind;

pub(super) fn without_explained(findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut causes = FxHashMap::<_, Vec<&Diagnostic>>::default();
    for finding in findings
        .iter()
        .filter(|finding| finding.links.may_explain())
    {
        for object in objects_of(finding) {
            let key = (finding.targets.first(), object);
            causes.entry(key).or_default().push(finding);
        }
    }
    let mut is_explained = Vec::with_capacity(findings.len());
    for effect in &findings {
        let near =
            objects_of(effect).filter_map(|object| causes.get(&(effect.targets.first(), object)));
        is_explained.push(near.flatten().any(|cause| explains(cause, effect)));
    }
    let mut kept = unexplained(findings, is_explained);
    drop_explained_refusals(&mut kept);
    kept
}

/// The part of that which needs no tracing: an effect on Pods that another rule has given the cause of.
pub(super) fn without_held_back(findings: Vec<Finding>) -> Vec<Finding> {
    let mut causes = FxHashMap::<_, Vec<&Finding>>::default();
    for finding in &findings {
        for pods in &finding.links.holds_back {
            causes
                .entry((&finding.target, pods.object))
                .or_default()
                .push(finding);
        }
    }
    let mut is_explained = Vec::with_capacity(findings.len());
    for effect in &findings {
        let pods = effect.links.unless_held_back.iter();
        let mut near = pods
            .filter_map(|pods| causes.get(&(&effect.target, pods.object)))
            .flatten();
        is_explained.push(near.any(|cause| {
            !cause.rule.is(effect.rule) && cause.links.holds_back_pods_of(&effect.links)
        }));
    }
    unexplained(findings, is_explained)
}

fn unexplained<T>(mut findings: Vec<T>, is_explained: Vec<bool>) -> Vec<T> {
    let mut is_explained = is_explained.into_iter();
    findings.retain(|_| is_explained.next() == Some(false));
    findings
}

impl Links {
    /// Whether this finding says why the Pods that `effect` speaks of stay Pending.
    fn holds_back_pods_of(&self, effect: &Self) -> bool {
        let mut pending = self.holds_back.iter();
        pending.any(|pods| effect.unless_held_back.contains(pods))
    }
}

/// Its own object, and those of the Pods that it speaks of.
fn objects_of(finding: &Diagnostic) -> impl Iterator<Item = ObjectId> {
    let pods = (finding.links.holds_back.iter()).chain(&finding.links.unless_held_back);
    let others = pods.map(|at| at.object);
    let others = others.filter(|object| Some(*object) != finding.object);
    finding.object.into_iter().chain(others)
}

fn explains(cause: &Diagnostic, effect: &Diagnostic) -> bool {
    // Sets of Pods that are made from one place must not explain each other away.
    if cause.rule.is(effect.rule) {
        return false;
    }
    if cause.links.holds_back_pods_of(&effect.links) {
        return true;
    }
    if cause.object != effect.object {
        return false;
    }
    match (cause.links.breach, effect.links.breach) {
        (Some(breach), None) => follows_from_schema(cause, breach, effect),
        (None, Some(breach)) => says_it_better(cause, effect) && !is_read_as_blank(breach),
        _ => false,
    }
}

fn follows_from_schema(cause: &Diagnostic, breach: ViolationKind, effect: &Diagnostic) -> bool {
    let is_entangled = !effect.path.steps().is_empty()
        && (cause.path.starts_with(&effect.path) || effect.path.starts_with(&cause.path));
    let block = effect.links.rests_on.as_ref();
    let is_in_block = block.is_some_and(|block| cause.path.starts_with(block));
    (is_read_as_blank(breach) && is_entangled) || (breach != ViolationKind::Limit && is_in_block)
}

/// Silencing or lowering a specific rule must not silence the schema with it.
fn says_it_better(cause: &Diagnostic, effect: &Diagnostic) -> bool {
    cause.links.covers
        && !cause.suppressed
        && cause.severity == Severity::Error
        && effect.path.starts_with(&cause.path)
}

/// What other rules make of such a field is only an echo.
fn is_read_as_blank(breach: ViolationKind) -> bool {
    matches!(
        breach,
        ViolationKind::WrongType | ViolationKind::MissingField
    )
}

/// That a function fails its build needs saying only if no error of the same target says why.
fn drop_explained_refusals(findings: &mut Vec<Diagnostic>) {
    if !findings.iter().any(is_function_refusal) {
        return;
    }
    let causes = findings.iter().filter(|finding| {
        finding.severity == Severity::Error && !finding.suppressed && !is_function_refusal(finding)
    });
    let explained: FxHashSet<_> = causes.flat_map(|cause| cause.targets.clone()).collect();
    findings.retain(|finding| {
        !is_function_refusal(finding)
            || !finding.targets.iter().all(|name| explained.contains(name))
    });
}

fn is_function_refusal(finding: &Diagnostic) -> bool {
    finding.rule.is_function_refusal()
}
