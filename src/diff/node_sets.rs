//! The Elasticsearch NodeSets that restart.

use super::{EffectGate, Impact, Named, ObjectEffect, Sides, TargetPair};
use crate::systems::Kind;
use crate::systems::eck::{self, restart::Restart};
use crate::wording::{code_list, list};
use crate::yaml::Node;

pub(super) fn compare(scope: &TargetPair, impact: &mut Impact) {
    if scope.blind.eck {
        let why = "a changed file with an Elasticsearch resource does not parse";
        return impact.cannot_tell(&[EffectGate::Restarts], "restarts of NodeSets", why);
    }
    for (named, versions) in scope.kept(|object| object.kind == Kind::Elasticsearch) {
        let applied = Sides::from_fn(|side| {
            if scope.models[side].config.eck.lower {
                eck::lower(&versions[side].root)
            } else {
                Node::clone(&versions[side].root)
            }
        });
        if !applied.each().map(|root| root.data()).differ() {
            continue;
        }
        for restart in eck::restart::restarts(&applied.base, &applied.head) {
            impact.restarts.push(ObjectEffect {
                why: why(&restart),
                object: Named {
                    kind: "StatefulSet".into(),
                    name: restart.statefulset,
                    api_version: "apps/v1".into(),
                    ..named.clone()
                },
            });
        }
    }
}

fn why(restart: &Restart) -> String {
    let mut reasons = Vec::new();
    if !restart.changed.is_empty() {
        reasons.push(format!("{} changed", list(&restart.changed)));
    }
    if !restart.unknown.is_empty() {
        let fields = code_list(&restart.unknown);
        reasons.push(format!(
            "{fields} changed, which is not known to be harmless"
        ));
    }
    reasons.join(", and ")
}
