//! Updates that the API server refuses. Each kind's row says which of its fields are immutable.

use serde_json::Value as Json;

use super::{Impact, ObjectEffect, Sides, TargetPair};
use crate::systems::Kind;
use crate::wording::code_list;

pub(super) fn compare(scope: &TargetPair, impact: &mut Impact) {
    for (object, versions) in scope.kept(|object| !object.kind.definition().immutable.is_empty()) {
        let specs = versions.map(|object| object.root["spec"].data());
        if let Some(why) = refusal(versions.head.kind, specs.each()) {
            impact.refused.push(ObjectEffect { object, why });
        }
    }
}

pub(super) fn refusal(kind: Kind, specs: Sides<&Json>) -> Option<String> {
    let fields = kind.definition().immutable.iter();
    let changed = fields.filter(|field| field.refuses(specs.base, specs.head));
    let names = Vec::from_iter(changed.map(|field| field.field));
    let verb = match names.len() {
        0 => return None,
        1 => "is",
        _ => "are",
    };
    Some(format!(
        "{} {verb} immutable; it must be deleted and made again",
        code_list(names)
    ))
}
