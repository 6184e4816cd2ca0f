//! Findings that are new or mended. A finding is its rule, its object and its offending value, counted with multiplicity.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::scopes::TargetPairs;
use super::{Sides, settings};
use crate::kube::Identity;
use crate::lint::Project;
use crate::lint::{Diagnostic, LintResult, PredictionTopic, RawFindings, Suppression, result};
use crate::manifests::{Manifests, Mentions, Precision};
use crate::rules::{Level, Severity};

#[derive(Default, Serialize, JsonSchema)]
pub struct Changes {
    /// With those that the change suppresses or turns off.
    pub new: Vec<result::FindingRecord>,
    pub mended: Vec<result::FindingRecord>,
}

/// The findings of one side.
type ResolvedPath<'m, 'f> = (&'m Manifests, &'f [Diagnostic]);

/// What makes two findings the same.
#[derive(PartialEq, Eq, Hash)]
enum FindingKey<'a> {
    /// It holds no line or list index, so that moving things changes nothing.
    Fault {
        rule: &'static str,
        object: Option<Identity<'a>>,
        fields: Vec<&'a str>,
        value: String,
        file: Option<&'a str>,
    },
    /// Builds that share a fault rename its object, and any of them may stand for the others.
    Traced {
        rule: &'static str,
        file: &'a str,
        text: &'a str,
    },
}

type Keying = for<'a> fn(&'a Manifests, &'a Diagnostic) -> Option<FindingKey<'a>>;

fn fault<'a>(
    manifests: &'a Manifests,
    finding: &'a Diagnostic,
    file: Option<&'a str>,
) -> FindingKey<'a> {
    let object = finding.object.map(|id| &manifests[id]);
    let value = match object {
        // A NodeSet's whole `config` is where a setting is missing, not what is wrong.
        Some(object) if !matches!(finding.path.field(), "" | "config") => {
            let node = object.root.at(&finding.path);
            node.map(|node| node.data().to_string()).unwrap_or_default()
        }
        _ => finding.message.clone(),
    };
    FindingKey::Fault {
        rule: finding.rule.name,
        object: object.map(|object| object.identity()),
        fields: finding.path.keys().collect(),
        value,
        file,
    }
}

/// Of several alike, the old ones are taken to be those that are still in the same file.
const KEYINGS: [Keying; 3] = [
    |manifests, finding| {
        let file = &manifests.files[finding.file].name;
        Some(fault(manifests, finding, Some(file)))
    },
    |manifests, finding| Some(fault(manifests, finding, None)),
    |manifests, finding| {
        let file = &manifests.files[finding.file];
        let is_shared = !finding.targets.is_empty() && finding.precision != Precision::Approximate;
        is_shared.then(|| FindingKey::Traced {
            rule: finding.rule.name,
            file: &file.name,
            text: finding.span.of(&file.text),
        })
    },
];

/// Those of `now` that were not there `before`, or were less grave.
pub fn new_since<'f>(now: ResolvedPath<'_, 'f>, before: ResolvedPath) -> Vec<&'f Diagnostic> {
    unmatched(now, before, |now, before| before.severity >= now.severity)
}

/// The warnings and errors under the checks of both sides that the head's `own` settings lower, silence or never see.
pub fn hidden<'f>(all: ResolvedPath<'_, 'f>, own: ResolvedPath) -> Vec<&'f Diagnostic> {
    let mut hidden = unmatched(all, own, |strict, own| {
        own.severity >= strict.severity && own.suppressed == strict.suppressed
    });
    hidden.retain(|finding| finding.is_warning_or_error());
    hidden
}

/// Those of `ours` that no finding of `theirs` accounts for, of those that are `as_grave`.
fn unmatched<'f>(
    ours: ResolvedPath<'_, 'f>,
    theirs: ResolvedPath,
    as_grave: fn(&Diagnostic, &Diagnostic) -> bool,
) -> Vec<&'f Diagnostic> {
    let (mut left, mut is_used) = (Vec::from_iter(ours.1), vec![false; theirs.1.len()]);
    for key in KEYINGS {
        let mut stock = FxHashMap::<_, Vec<usize>>::default();
        for (at, finding) in theirs.1.iter().enumerate() {
            if !is_used[at]
                && let Some(key) = key(theirs.0, finding)
            {
                stock.entry(key).or_default().push(at);
            }
        }
        let mut still_left = Vec::new();
        for finding in left {
            let twin = key(ours.0, finding).and_then(|key| {
                let alike = stock.get_mut(&key)?;
                let found = alike
                    .iter()
                    .position(|at| as_grave(finding, &theirs.1[*at]))?;
                Some(alike.swap_remove(found))
            });
            match twin {
                Some(at) => is_used[at] = true,
                None => still_left.push(finding),
            }
        }
        left = still_left;
    }
    left
}

/// A rule is as grave as the stricter side has it, so that lowering it hides nothing. Notes are left out.
pub(super) fn triage_alike(
    projects: Sides<&Project>,
    examined: Sides<RawFindings>,
) -> Sides<LintResult> {
    let levels = settings::stricter_levels(projects.map(|project| &project.config));
    projects.zip(examined).map(|(project, raw_findings)| {
        let mut verdict = raw_findings.triage(project, &levels, Suppression::Audited);
        verdict.findings.retain(|finding| {
            let is_ignored = levels.get(finding.rule.name) == Some(&Level::Ignore);
            (finding.severity > Severity::Note && !is_ignored) || finding.is_fatal()
        });
        verdict
    })
}

pub(super) fn between(
    projects: Sides<&Project>,
    verdicts: Sides<&LintResult>,
    scopes: &TargetPairs,
    blind: Mentions,
) -> Changes {
    let Sides { base, head } = projects
        .zip(verdicts)
        .map(|(project, verdict)| (&project.manifests, verdict.findings.as_slice()));

    // A fault is not mended by breaking its file, its build, or the file that showed it to be one.
    let unparsable = head.1.iter().filter(|finding| finding.is_unparsable());
    let unparsable =
        BTreeSet::from_iter(unparsable.map(|finding| &head.0.files[finding.file].path));
    let unbuilt = scopes.unmatched.base.iter();
    let unbuilt = BTreeSet::from_iter(unbuilt.flat_map(|id| &base.0[*id].objects));
    let hides_policies = blind.cellcast && !unparsable.is_empty();
    let mut mended = unmatched(base, head, |_, _| true);
    mended.retain(|finding| {
        let is_hidden = finding.object.is_some_and(|id| {
            unbuilt.contains(&id)
                || (hides_policies && PredictionTopic::of(&base.0[id]) == PredictionTopic::Policies)
        });
        !is_hidden && !unparsable.contains(&base.0.files[finding.file].path)
    });
    Changes {
        new: result::FindingRecord::all(projects.head, new_since(head, base)),
        mended: result::FindingRecord::all(projects.base, mended),
    }
}
