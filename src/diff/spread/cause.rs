//! The changed line behind a change in spread.

use std::collections::BTreeMap;

use super::alike;
use crate::diff::cause::{FieldDifference, differences_below};
use crate::diff::{Cause, ChangeKind, Side, Sides, TargetPair};
use crate::kube::placement::{Bearing, FIELDS};
use crate::kube::{ObjectId, PodSet};
use crate::trace::Tracer;
use crate::yaml::{Path, Step, path};

/// `sets` are those of one group, with all that they count.
pub(super) fn of_change(scope: &TargetPair, sets: Sides<&Vec<&PodSet>>, key: &str) -> Cause {
    let tracers = scope.tracers;
    let by_id = sets.map(|sets| BTreeMap::from_iter(sets.iter().map(|set| (set.id(), *set))));
    let mut changed = Vec::new();
    for (id, head) in &by_id.head {
        match by_id.base.get(id) {
            Some(base) if alike(base, head) => {}
            Some(base) => changed.push(Sides { base: *base, head }),
            None => {}
        }
    }
    // Siblings come and go with a count in the object that they all come from.
    let kin = (sets.base.iter().zip(sets.head)).map(|(base, head)| Sides { base: *base, head });
    if by_id.each().map(BTreeMap::len).differ() {
        changed.extend(
            kin.filter(|pair| pair.head.is_generated() && pair.base.title == pair.head.title),
        );
    }
    (changed
        .into_iter()
        .find_map(|pair| of_set(tracers, pair, key)))
    .or_else(|| of_company(tracers, &by_id))
    .unwrap_or_else(|| Cause::nowhere("the nodes, or the settings, changed"))
}

fn of_set(tracers: Sides<Tracer>, sets: Sides<&PodSet>, key: &str) -> Option<Cause> {
    of_object(
        tracers,
        sets.map(|set| set.at.object),
        key,
        &sets.head.at.path,
    )
    .or_else(|| of_autoscaler(tracers, sets, key))
}

fn of_autoscaler(tracers: Sides<Tracer>, sets: Sides<&PodSet>, key: &str) -> Option<Cause> {
    let least_at = sets.map(|set| set.autoscaler.as_ref().map(|scaler| &scaler.least_at));
    match least_at.both() {
        [Some(base), Some(head)] => of_object(
            tracers,
            Sides { base, head }.map(|at| at.object),
            key,
            &head.path,
        ),
        [None, Some(new)] => Some(Cause::at(
            tracers,
            Side::Head,
            new,
            "an autoscaler is new".into(),
        )),
        [Some(old), None] => Some(Cause::at(
            tracers,
            Side::Base,
            old,
            "its autoscaler is removed".into(),
        )),
        [None, None] => None,
    }
}

/// Of the object's differences, the one that most likely moved the set that is written at `near`.
fn of_object(
    tracers: Sides<Tracer>,
    ids: Sides<ObjectId>,
    key: &str,
    near: &Path,
) -> Option<Cause> {
    let rank = |difference: &FieldDifference| {
        let field = FIELDS.iter().position(|field| {
            !matches!(field.bears_on, Bearing::Rollout | Bearing::Eviction)
                && difference.path.keys().any(|key| key == field.name)
        })?;
        let is_off_topic = is_of_another_key(tracers, ids, difference, key);
        Some((
            is_in_another_item(&difference.path, near),
            is_off_topic,
            field,
        ))
    };
    let all = differences_below(tracers, ids, &path!["spec"]);
    let ranked = all
        .iter()
        .filter_map(|difference| Some((rank(difference)?, difference)));
    let ((.., field), difference) = ranked.min_by_key(|(rank, _)| *rank)?;
    let (field, leaf) = (FIELDS[field].name, difference.path.field());
    let is_item = matches!(difference.path.steps().last(), Some(Step::Index(_)));
    let subject = match (is_item, leaf == field) {
        (true, _) => format!("an item of `{leaf}`"),
        (false, true) => format!("`{field}`"),
        (false, false) => format!("`{leaf}` in `{field}`"),
    };
    let what = match difference.change {
        ChangeKind::Changed => format!("{subject} changed"),
        change => format!("{subject} is {change}"),
    };
    Some(Cause::of(tracers, ids, difference, what))
}

/// As a field of one NodeSet is to another NodeSet.
fn is_in_another_item(path: &Path, near: &Path) -> bool {
    let mut steps = path.steps().iter().zip(near.steps());
    matches!(
        steps.find(|(a, b)| a != b),
        Some((Step::Index(_), Step::Index(_)))
    )
}

/// Whether it lies in a rule that spreads over something else.
fn is_of_another_key(
    tracers: Sides<Tracer>,
    ids: Sides<ObjectId>,
    difference: &FieldDifference,
    key: &str,
) -> bool {
    let (mut path, mut keys) = (difference.path.clone(), Vec::new());
    while keys.is_empty() && !path.steps().is_empty() {
        for side in Side::BOTH {
            let rule = tracers[side][ids[side]].root.at(&path);
            // A whole list of rules may have come or gone.
            let rules = rule
                .into_iter()
                .flat_map(|rule| rule.items().iter().chain([rule]));
            keys.extend(rules.filter_map(|rule| rule["topologyKey"].str()));
        }
        path.pop();
    }
    !keys.is_empty() && !keys.contains(&key)
}

/// A set that the group counts on only one side.
fn of_company(tracers: Sides<Tracer>, by_id: &Sides<BTreeMap<String, &PodSet>>) -> Option<Cause> {
    for (side, verb) in [(Side::Head, "is now"), (Side::Base, "is no longer")] {
        let mut sets = by_id[side].iter();
        if let Some((id, set)) = sets.find(|(id, _)| !by_id[side.other()].contains_key(*id)) {
            let what = format!("{id} {verb} counted with it");
            return Some(Cause::at(tracers, side, &set.labels_at, what));
        }
    }
    None
}
