//! Which of the findings' fixes are made, and the text that each file then has.
//!
//! A fix is offered by the same plan that `--fix` carries out, so none is offered and then declined.

mod harm;
mod sift;

use std::collections::BTreeMap;

pub use harm::{Baseline, Regression};

use crate::lint::Diagnostic;
use crate::manifests::{File, Manifests, Object};
use crate::yaml::{self, FieldChange, Path, Span};
use sift::sift;

/// One finding's changes, at their place in a written file.
#[derive(Clone)]
pub struct Fix<'a> {
    pub finding: &'a Diagnostic,
    /// The finding's position among those that were judged.
    pub position: usize,
    /// The object that was judged, which a build may have made.
    pub object: &'a Object,
    pub file: &'a File,
    document: Span,
    /// From the top of the document.
    changes: Vec<(Path, FieldChange)>,
}

/// Why a fix is not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipReason {
    NotOnDisk,
    ReadOnly,
    /// The file is also read under another name.
    Linked,
    Layout,
    Unchecked,
    Worse,
}

impl SkipReason {
    /// It completes "left 2 findings".
    pub fn describe(self) -> &'static str {
        match self {
            Self::NotOnDisk => "whose file is not on the disk",
            Self::ReadOnly => "whose file is read-only",
            Self::Linked => "whose file is fixed under another name",
            Self::Layout => "that an anchor, a comment or the encoding makes unsafe to edit",
            Self::Unchecked => "whose fix cannot be checked, since a build cannot run",
            Self::Worse => {
                "whose fix would leave Pods Pending, add a finding or change more than was meant"
            }
        }
    }
}

/// A file, with its new text.
pub type Rewrite<'a> = (&'a File, String);

#[derive(Default)]
pub struct FixPlan<'a> {
    /// In the order of their files.
    pub fixes: Vec<Fix<'a>>,
    /// How many fixes each obstacle stops.
    pub left: BTreeMap<SkipReason, usize>,
}

impl<'a> Fix<'a> {
    fn of(manifests: &'a Manifests, position: usize, finding: &'a Diagnostic) -> Option<Self> {
        let (at, object) = (finding.fix_at.as_ref()?, &manifests[finding.object?]);
        let changes = finding
            .fix
            .iter()
            .map(|(path, change)| (at.owner.join(path), change.clone()));
        Some(Self {
            finding,
            position,
            object,
            file: &manifests.files[at.file],
            document: at.document,
            changes: changes.collect(),
        })
    }

    fn order(&self) -> (&'a str, Span, usize) {
        (&self.file.name, self.document, self.position)
    }

    fn shares_file(&self, other: &Self) -> bool {
        std::ptr::eq(self.file, other.file)
    }

    fn shares_document(&self, other: &Self) -> bool {
        self.shares_file(other) && self.document == other.document
    }
}

impl<'a> FixPlan<'a> {
    /// How often a document is edited again to find the changes that it cannot take: as often as this many bytes
    /// allow. Without a limit, a long `List` full of such changes would take quadratic time.
    const MOST_BYTES_EDITED: usize = 8 << 20;
    const FEWEST_EDITS: usize = 32;
    /// How often all is judged again to tell which of several suspects did the harm.
    const MOST_RETRIALS: usize = 12;

    /// The fixes of the `wanted` findings, as far as their texts can take them.
    pub fn new(
        manifests: &'a Manifests,
        findings: &'a [Diagnostic],
        wanted: impl Fn(&Diagnostic) -> bool,
    ) -> Self {
        let findings = findings
            .iter()
            .enumerate()
            .filter(|(_, finding)| wanted(finding));
        let mut plan = Self {
            fixes: findings
                .filter_map(|(position, finding)| Fix::of(manifests, position, finding))
                .collect(),
            ..Self::default()
        };
        plan.fixes.sort_by_key(Fix::order);
        plan.leave(|fix| match fix.file.encoding.encode("") {
            Some(_) => None,
            None => Some(SkipReason::Layout),
        });
        plan.keep_editable();
        plan
    }

    /// Leaves out each fix that has an obstacle.
    pub fn leave(&mut self, mut skip_reason: impl FnMut(&Fix<'a>) -> Option<SkipReason>) {
        self.fixes.retain(|fix| match skip_reason(fix) {
            Some(skip_reason) => {
                *self.left.entry(skip_reason).or_default() += 1;
                false
            }
            None => true,
        });
    }

    fn keep_only(&mut self, mut kept: Vec<Fix<'a>>, skip_reason: SkipReason) {
        if kept.len() < self.fixes.len() {
            *self.left.entry(skip_reason).or_default() += self.fixes.len() - kept.len();
        }
        kept.sort_by_key(Fix::order);
        self.fixes = kept;
    }

    fn keep_editable(&mut self) {
        let mut kept = Vec::new();
        for fixes in self.fixes.chunk_by(Fix::shares_document) {
            let size = fixes[0].document.range().len().max(1);
            let tries = (Self::MOST_BYTES_EDITED / size).max(Self::FEWEST_EDITS);
            kept.extend(sift(Vec::new(), fixes, tries, |fixes| {
                edit_document(fixes).is_some()
            }));
        }
        self.keep_only(kept, SkipReason::Layout);
    }

    /// Leaves out the fixes that do harm. `trial` judges the project as it would be with some fixes made.
    pub fn keep_harmless(&mut self, trial: impl Fn(&[Fix], &[Rewrite]) -> Vec<Regression>) {
        let (mut kept, mut doubtful) = (self.fixes.clone(), Vec::new());
        while !kept.is_empty() {
            let blame = harm::blame(&harms(&kept, &trial), &kept);
            if blame.is_empty() {
                break;
            }
            for fix in kept.extract_if(.., |fix| blame.contains_key(&fix.position)) {
                if blame[&fix.position] == harm::Blame::Shared {
                    doubtful.push(fix);
                }
            }
        }
        let kept = sift(kept, &doubtful, Self::MOST_RETRIALS, |fixes| {
            harms(fixes, &trial).is_empty()
        });
        self.keep_only(kept, SkipReason::Worse);
    }

    pub fn rewrites(&self) -> Vec<Rewrite<'a>> {
        // Every set of fixes that is kept has been rewritten once already, for its trial.
        rewrite(&self.fixes).unwrap_or_default()
    }

    /// The positions of the findings that are fixed, ascending.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions: Vec<_> = self.fixes.iter().map(|fix| fix.position).collect();
        positions.sort_unstable();
        positions
    }
}

fn harms(fixes: &[Fix], trial: impl Fn(&[Fix], &[Rewrite]) -> Vec<Regression>) -> Vec<Regression> {
    match rewrite(fixes) {
        Some(rewrites) => trial(fixes, &rewrites),
        None => vec![Regression::default()],
    }
}

/// `None` if some document cannot take its changes.
fn rewrite<'a>(fixes: &[Fix<'a>]) -> Option<Vec<Rewrite<'a>>> {
    let mut fixes = fixes.to_vec();
    fixes.sort_by_key(Fix::order);
    let mut rewrites = Vec::new();
    for of_file in fixes.chunk_by(Fix::shares_file) {
        let file = of_file[0].file;
        let (mut text, mut copied) = (String::new(), 0);
        for of_document in of_file.chunk_by(Fix::shares_document) {
            let span = of_document[0].document.range();
            text.push_str(file.text.get(copied..span.start)?);
            text.push_str(&edit_document(of_document)?);
            copied = span.end;
        }
        text.push_str(&file.text[copied..]);
        rewrites.push((file, text));
    }
    Some(rewrites)
}

/// `fixes` share one document, and there is at least one.
fn edit_document(fixes: &[Fix]) -> Option<String> {
    let changes: Vec<_> = fixes.iter().flat_map(|fix| &fix.changes).collect();
    yaml::edit(fixes[0].document.of(&fixes[0].file.text), &changes)
}
