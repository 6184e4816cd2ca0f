//! The changed line behind an effect.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::blame::{Blamed, ObjectOrigin, blame};
use super::{ChangeKind, Side, Sides};
use crate::deployed::BuildId;
use crate::kube::{Location, ObjectId};
use crate::manifests::{Anchor, Precision};
use crate::trace::Tracer;
use crate::yaml::{Path, path};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Cause {
    pub what: String,
    /// Null if it is not one line, such as a hub setting.
    pub file: Option<String>,
    pub line: Option<usize>,
    /// `head`, or `base` for a line that the change removes.
    pub side: Side,
    /// The object is built, and this is only the likeliest of several changed lines, or what asks for the build.
    pub approximate: bool,
}

/// One of the deepest places at which two values differ.
pub(super) struct FieldDifference {
    pub path: Path,
    pub change: ChangeKind,
}

impl FieldDifference {
    /// The side that has a line for it.
    fn side(&self) -> Side {
        match self.change {
            ChangeKind::Removed => Side::Base,
            ChangeKind::Added | ChangeKind::Changed => Side::Head,
        }
    }
}

impl Cause {
    pub(super) fn nowhere(what: &str) -> Self {
        Self {
            what: what.into(),
            file: None,
            line: None,
            side: Side::Head,
            approximate: false,
        }
    }

    /// For something that only this side has.
    pub(super) fn at(tracers: Sides<Tracer>, side: Side, at: &Location, what: String) -> Self {
        let (ours, theirs) = (tracers[side], tracers[side.other()]);
        if let ObjectOrigin::Build(build) = ObjectOrigin::of(&ours, at.object)
            && let Some(twin) = theirs
                .builds
                .iter()
                .position(|twin| twin.key() == ours[build].key())
                .map(BuildId)
        {
            let origins =
                Sides::from_fn(|each| ObjectOrigin::Build(if each == side { build } else { twin }));
            let value = Anchor::Value(at.clone());
            let values = Sides::from_fn(|other| (other == side).then_some(&value));
            if let Some(blamed) = blame(tracers, origins, values) {
                return Self::blamed(tracers, blamed, what);
            }
        }
        Self::located(ours, side, at, what)
    }

    /// For an object that comes or goes.
    pub(super) fn lone(tracers: Sides<Tracer>, side: Side, id: ObjectId, subject: &str) -> Self {
        let what = match side {
            Side::Base => format!("{subject} is removed"),
            Side::Head => format!("{subject} is new"),
        };
        Self::at(tracers, side, &id.at(path!["metadata", "name"]), what)
    }

    /// For a difference between an object's two versions.
    pub(super) fn of(
        tracers: Sides<Tracer>,
        ids: Sides<ObjectId>,
        difference: &FieldDifference,
        what: String,
    ) -> Self {
        let (side, path) = (difference.side(), &difference.path);
        let origins = Sides::from_fn(|side| ObjectOrigin::of(&tracers[side], ids[side]));
        if origins.any(|origin| matches!(origin, ObjectOrigin::Build(_))) {
            let anchors = ids.map(|id| Anchor::Value(id.at(path.clone())));
            let values = Sides::from_fn(|other| {
                (other == side || difference.change == ChangeKind::Changed)
                    .then_some(&anchors[other])
            });
            if let Some(blamed) = blame(tracers, origins, values) {
                return Self::blamed(tracers, blamed, what);
            }
        }
        Self::located(tracers[side], side, &ids[side].at(path.clone()), what)
    }

    /// For the first field below `path` in which an object's two versions differ, if any does.
    pub(super) fn differing(
        tracers: Sides<Tracer>,
        ids: Sides<ObjectId>,
        path: &Path,
        what: String,
    ) -> Option<Self> {
        let first = differences_below(tracers, ids, path).into_iter().next()?;
        Some(Self::of(tracers, ids, &first, what))
    }

    fn located(tracer: Tracer, side: Side, at: &Location, what: String) -> Self {
        let anchor = Anchor::Value(at.clone());
        let place = tracer.locate(&anchor);
        if place.precision != Precision::Written {
            tracer.want_sure(&anchor);
        }
        let file = &tracer.files[place.file];
        Self {
            what,
            file: Some(file.name.clone()),
            line: Some(file.position(place.span.start).0),
            side,
            approximate: place.precision == Precision::Approximate,
        }
    }

    fn blamed(tracers: Sides<Tracer>, blamed: Blamed, mut what: String) -> Self {
        if let Some(remark) = blamed.remark {
            what += &format!(", as {remark}");
        }
        Self {
            what,
            file: Some(tracers[blamed.side].files[blamed.file].name.clone()),
            line: Some(blamed.line),
            side: blamed.side,
            approximate: !blamed.is_sure,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        let Some((file, line)) = self.file.as_ref().zip(self.line) else {
            return Ok(());
        };
        let doubt = if self.approximate { "perhaps " } else { "" };
        match self.side {
            Side::Base => write!(f, " ({doubt}{file}:{line}, before the change)"),
            Side::Head => write!(f, " ({doubt}{file}:{line})"),
        }
    }
}

pub(super) fn differences_below(
    tracers: Sides<Tracer>,
    ids: Sides<ObjectId>,
    path: &Path,
) -> Vec<FieldDifference> {
    let data = Sides::from_fn(|side| {
        let node = tracers[side][ids[side]].root.at(path);
        node.map(|node| node.data()).unwrap_or_default()
    });
    differences(data.each(), path)
}

pub(super) fn differences(values: Sides<&Json>, at: &Path) -> Vec<FieldDifference> {
    let (path, change) = match (values.base, values.head) {
        _ if !values.differ() => return Vec::new(),
        (Json::Null, _) => (at.clone(), ChangeKind::Added),
        (_, Json::Null) => (at.clone(), ChangeKind::Removed),
        (Json::Object(before), Json::Object(after)) => {
            let gone = before.keys().filter(|key| !after.contains_key(*key));
            let keys = after.keys().chain(gone).map(String::as_str);
            return keys
                .flat_map(|key| differences(values.map(|map| &map[key]), &at.then(key)))
                .collect();
        }
        (Json::Array(before), Json::Array(after)) if before.len() == after.len() => {
            return (0..after.len())
                .flat_map(|item| differences(values.map(|list| &list[item]), &at.then(item)))
                .collect();
        }
        (Json::Array(before), Json::Array(after)) => {
            let (change, longer, shorter) = if before.len() < after.len() {
                (ChangeKind::Added, after, before)
            } else {
                (ChangeKind::Removed, before, after)
            };
            let extra = longer.iter().position(|item| !shorter.contains(item));
            (at.then(extra.unwrap_or(shorter.len())), change)
        }
        _ => (at.clone(), ChangeKind::Changed),
    };
    vec![FieldDifference { path, change }]
}
