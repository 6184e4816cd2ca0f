//! Finds the line that a person changed, for a difference between two builds' output.
//!
//! The value is traced on each side, and its writer is the cause if that line changed. If it did not, the change brought
//! the writer into the build or took it out, as an entry in a list, a version or a switch does. No line is quoted, since
//! it may be a Secret's.

mod inputs;

use std::cmp::Reverse;

pub(super) use inputs::ObjectOrigin;

use super::{Side, Sides};
use crate::manifests::{Anchor, Precision, ResolvedSpan};
use crate::trace::Tracer;
use inputs::{ChangedInputs, ChangedLine};

pub(super) struct Blamed {
    pub side: Side,
    pub file: usize,
    /// From 1.
    pub line: usize,
    /// How the line brings the difference about, if not by itself.
    pub remark: Option<String>,
    pub is_sure: bool,
}

/// What ties a changed line to the difference, the weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BlameEvidence<'a> {
    None,
    /// It is in the writer's file, this many bytes from it.
    NearWriter(Reverse<u32>),
    PicksVersion,
    MayWrite,
    /// It picks the version of a source, and the writer came or went with that.
    PicksWritersVersion,
    /// It has this entry for the writer's file, which only one side reads.
    ListsWriter(&'a str),
    Writes,
}

/// `values` has the value on each side that has it.
pub(super) fn blame(
    tracers: Sides<Tracer>,
    origins: Sides<ObjectOrigin>,
    values: Sides<Option<&Anchor>>,
) -> Option<Blamed> {
    let inputs = ChangedInputs::new(tracers.map(|tracer| tracer.manifests()), origins);
    let writers = Sides::from_fn(|side| Some(tracers[side].writer(values[side]?)));
    let weighed = inputs.lines.iter().map(|line| {
        let (writer, tracer) = (writers[line.side], tracers[line.side]);
        (evidence(line, writer, &inputs, tracer), line)
    });
    let best = weighed.max_by_key(|(evidence, line)| (*evidence, line.side, Reverse(line.span)));
    let is_only_change = inputs.is_one_line();
    if !is_only_change {
        for side in Side::BOTH {
            values[side].inspect(|value| tracers[side].want_sure(value));
        }
    }
    let is_tied = best.is_some_and(|(evidence, _)| evidence >= BlameEvidence::PicksWritersVersion);
    if !is_tied && let Some(blamed) = writer_in_new_file(tracers, writers) {
        return Some(blamed);
    }
    let Some((evidence, line)) = best else {
        // Something else that the declaring build yields may have changed, such as the chart's source.
        let parents = Sides::from_fn(|side| origins[side].parent(&tracers[side]));
        return blame(tracers, parents.transpose()?, Sides::default());
    };
    let blamed = Blamed {
        side: line.side,
        file: line.file,
        line: tracers[line.side].files[line.file]
            .position(line.span.start)
            .0,
        remark: remark(evidence, line.side),
        is_sure: is_tied || is_only_change,
    };
    let Some(makers) = line.makers else {
        return Some(blamed);
    };
    // The line is itself built, as when an overlay patches a HelmRelease.
    let value = Anchor::Text(line.file, line.span);
    let values = Sides::from_fn(|side| (side == line.side).then_some(&value));
    let earlier = blame(tracers, makers.map(ObjectOrigin::Build), values)?;
    Some(Blamed {
        remark: earlier.remark.or(blamed.remark),
        is_sure: earlier.is_sure && blamed.is_sure,
        ..earlier
    })
}

fn evidence<'a>(
    line: &ChangedLine<'a>,
    writer: Option<ResolvedSpan>,
    inputs: &ChangedInputs,
    tracer: Tracer,
) -> BlameEvidence<'a> {
    let is_traced = writer.is_some_and(|writer| writer.precision != Precision::Approximate);
    let lone_file = writer
        .map(|writer| writer.file)
        .filter(|file| inputs.is_lone(line.side, *file));
    let beside = writer
        .filter(|writer| writer.file == line.file)
        .map(|writer| writer.span);
    if line.picks_a_version && lone_file.is_some() {
        BlameEvidence::PicksWritersVersion
    } else if line.picks_a_version && !(is_traced && beside.is_some_and(|span| line.touches(span)))
    {
        BlameEvidence::PicksVersion
    } else if let Some(entry) = lone_file.and_then(|file| line.entry_for(&tracer.files[file].name))
    {
        BlameEvidence::ListsWriter(entry)
    } else {
        match beside {
            Some(span) if line.touches(span) && is_traced => BlameEvidence::Writes,
            // A value that cannot be traced is placed at all of its release, and a version is the likelier cause.
            Some(span) if line.touches(span) && line.holds(span) => BlameEvidence::MayWrite,
            Some(span) => BlameEvidence::NearWriter(Reverse(span.start.abs_diff(line.span.start))),
            None => BlameEvidence::None,
        }
    }
}

/// A file that is added to a folder or a chart comes in with no line that lists it.
fn writer_in_new_file(
    tracers: Sides<Tracer>,
    writers: Sides<Option<ResolvedSpan>>,
) -> Option<Blamed> {
    [Side::Head, Side::Base].into_iter().find_map(|side| {
        let writer = writers[side].filter(|writer| writer.precision != Precision::Approximate)?;
        let file = &tracers[side].files[writer.file];
        let mut others = tracers[side.other()].files.iter();
        let is_new = file.is_asked_for
            && others.all(|other| other.path != file.path && other.fingerprint != file.fingerprint);
        is_new.then(|| Blamed {
            side,
            file: writer.file,
            line: file.position(writer.span.start).0,
            remark: None,
            is_sure: true,
        })
    })
}

fn remark(evidence: BlameEvidence, side: Side) -> Option<String> {
    match (evidence, side) {
        (BlameEvidence::PicksVersion | BlameEvidence::PicksWritersVersion, _) => {
            Some("the version of its source changed".into())
        }
        (BlameEvidence::ListsWriter(entry), Side::Base) => {
            Some(format!("`{entry}` is no longer listed"))
        }
        (BlameEvidence::ListsWriter(entry), Side::Head) => Some(format!("`{entry}` is now listed")),
        _ => None,
    }
}
