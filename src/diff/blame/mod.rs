//! Finds the line that a person changed, for a difference between two builds' output.
//!
//! The cause must be among the lines that differ between the builds' inputs, and most changes touch one place. Where
//! there are several, the words of the difference pick one, and the answer says if that was a guess. No line is quoted,
//! since it may be a Secret's.

mod clues;
mod inputs;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use similar::{Algorithm, DiffTag};

pub(super) use clues::Clues;
pub(super) use inputs::Origin;

use super::{Side, Sides};
use crate::manifests::Manifests;
use clues::Score;
use inputs::{BuildInput, Key, Line};

pub(super) struct Blamed {
    pub side: Side,
    pub file: usize,
    /// From 1.
    pub line: usize,
    /// How the line brings the difference about, if not by itself.
    pub remark: Option<String>,
    pub is_sure: bool,
}

/// A changed line that may be the cause.
struct Suspect<'a> {
    side: Side,
    key: &'a Key,
    line: &'a Line<'a>,
    /// Which run of changed lines of its input it is in.
    hunk: usize,
    score: Score,
    remark: Option<String>,
}

type Inputs<'a> = Sides<BTreeMap<Key, BuildInput<'a>>>;

pub(super) fn blame(
    manifests: Sides<&Manifests>,
    origins: Sides<Origin>,
    clues: &Clues,
) -> Option<Blamed> {
    let inputs = inputs::of(manifests, origins);
    let mut suspects = edited_lines(&inputs, clues);
    let lone = best_of_lone_inputs(&inputs, clues);
    for suspect in &mut suspects {
        suspect.inherit(&lone, &inputs);
    }
    // A file that is added to a folder or a chart comes in with no line that lists it.
    if !suspects.iter().any(|it| it.remark.is_some()) {
        let is_ours = |it: &Suspect| inputs[it.side][it.key].is_in_repository;
        suspects.extend(
            lone.into_iter()
                .filter(|it| is_ours(it) && it.score.is_direct()),
        );
    }

    let rank = |it: &&Suspect| (it.score, it.side, Reverse(it.line.number));
    let Some(best) = suspects.iter().max_by_key(rank) else {
        // Something else that the declaring build yields may have changed, such as the chart's source.
        let parents = Sides::from_fn(|side| origins[side].parent(manifests[side]));
        return blame(manifests, parents.transpose()?, clues);
    };
    let is_sure = suspects.iter().all(|other| {
        let is_beaten = best.score.is_direct() && other.score < best.score;
        (other.key, other.hunk) == (best.key, best.hunk) || is_beaten
    });
    let blamed = Blamed {
        side: best.side,
        file: inputs[best.side][best.key].file,
        line: best.line.number,
        remark: best.remark.clone(),
        is_sure,
    };
    if !matches!(best.key, Key::Stream(_)) {
        return Some(blamed);
    }
    // The line is itself built, as when an overlay patches a HelmRelease.
    let makers = Sides::from_fn(|side| {
        let build = manifests[side].files[inputs[side].get(best.key)?.file].build?;
        Some(Origin::Build(build))
    });
    let earlier = blame(manifests, makers.transpose()?, &Clues::of_line(best.line))?;
    Some(Blamed {
        remark: earlier.remark.or(blamed.remark),
        is_sure: earlier.is_sure && is_sure,
        ..earlier
    })
}

/// The changed lines of the inputs that both builds have.
fn edited_lines<'a>(inputs: &'a Inputs<'a>, clues: &Clues) -> Vec<Suspect<'a>> {
    let mut suspects = Vec::new();
    for (key, head) in &inputs.head {
        let Some(base) = inputs.base.get(key) else {
            continue;
        };
        let lines = Sides { base, head }.map(|input| &input.lines);
        let texts = lines.map(|lines| Vec::from_iter(lines.iter().map(|line| line.text)));
        let operations = similar::capture_diff_slices(Algorithm::Myers, &texts.base, &texts.head);
        let hunks = operations.iter().filter(|it| it.tag() != DiffTag::Equal);
        for (hunk, operation) in hunks.enumerate() {
            let ranges = Sides {
                base: operation.old_range(),
                head: operation.new_range(),
            };
            for side in Side::BOTH {
                for line in &lines[side][ranges[side].clone()] {
                    suspects.push(Suspect::new(side, key, line, hunk, clues));
                }
            }
        }
    }
    suspects
}

/// The likeliest line of each input that only one build has.
fn best_of_lone_inputs<'a>(inputs: &'a Inputs<'a>, clues: &Clues) -> Vec<Suspect<'a>> {
    let mut best = Vec::new();
    for side in Side::BOTH {
        for (key, input) in &inputs[side] {
            if !inputs[side.other()].contains_key(key) {
                let lines = input.lines.iter().rev();
                let suspects = lines.map(|line| Suspect::new(side, key, line, 0, clues));
                best.extend(suspects.max_by_key(|it| it.score));
            }
        }
    }
    best
}

impl<'a> Suspect<'a> {
    fn new(side: Side, key: &'a Key, line: &'a Line<'a>, hunk: usize, clues: &Clues) -> Self {
        Self {
            side,
            key,
            line,
            hunk,
            score: clues.score(line),
            remark: None,
        }
    }

    /// A line that brings a file or a chart into the build, or took it out, answers for what that holds.
    fn inherit(&mut self, lone: &[Suspect], inputs: &Inputs) {
        let input = |it: &Suspect| &inputs[it.side][it.key];
        if self.line.picks_a_version() {
            let fetched = lone.iter().filter(|it| !input(it).is_in_repository);
            let best = fetched.map(|it| it.score).max().unwrap_or_default();
            // A fetched chart mentions most settings, so a value that matches is the likelier cause.
            self.score = best.at_second_hand();
            self.remark = Some("the version of its source changed".into());
            return;
        }
        for source in lone.iter().filter(|it| it.side == self.side) {
            if source.score >= self.score
                && let Some(entry) = self.line.entry_for(input(source).name)
            {
                self.score = source.score;
                self.remark = Some(match self.side {
                    Side::Base => format!("`{entry}` is no longer listed"),
                    Side::Head => format!("`{entry}` is now listed"),
                });
            }
        }
    }
}
