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
        if let Some(base) = by_id.base.get(id)
            && !alike(base, head)
        {
            changed.push(Sides::new(*base, *head));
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
    let ids = sets.map(|set| set.at.object);
    of_object(tracers, ids, key, &sets.head.at.path).or_else(|| of_autoscaler(tracers, sets, key))
}

fn of_autoscaler(tracers: Sides<Tracer>, sets: Sides<&PodSet>, key: &str) -> Option<Cause> {
    let least_at = sets.map(|set| set.autoscaler.as_ref().map(|scaler| &scaler.least_at));
    let (side, at, what) = match least_at.both() {
        [Some(base), Some(head)] => {
            return of_object(
                tracers,
                Sides::new(base.object, head.object),
                key,
                &head.path,
            );
        }
        [None, Some(new)] => (Side::Head, new, "an autoscaler is new"),
        [Some(old), None] => (Side::Base, old, "its autoscaler is removed"),
        [None, None] => return None,
    };
    Some(Cause::at(tracers, side, at, what.into()))
}

/// Of the object's differences, the one that most likely moved the set that is written at `near`.
fn of_object(
    tracers: Sides<Tracer>,
    ids: Sides<ObjectId>,
    key: &str,
    near: &Path,
) -> Option<Cause> {
    let all = differences_below(tracers, ids, &path!["spec"]);
    let ranked = all.iter().filter_map(|difference| {
        let field = placing_field(&difference.path)?;
        let is_elsewhere = is_in_another_item(&difference.path, near);
        let is_off_topic = is_of_another_key(tracers, ids, difference, key);
        Some(((is_elsewhere, is_off_topic, field), difference))
    });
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

/// The position in the table of the first field on the path that counts or places Pods.
fn placing_field(path: &Path) -> Option<usize> {
    FIELDS.iter().position(|field| {
        !matches!(field.bears_on, Bearing::Rollout | Bearing::Eviction)
            && path.keys().any(|key| key == field.name)
    })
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
