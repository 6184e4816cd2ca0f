//! What becomes of a finding that rests on a value which is not known. The value's gap stands in its place.

use crate::kube::{Location, Unknown};
use crate::manifests::Anchor;
use crate::model::Model;
use crate::rules::Finding;
use crate::systems::System;

pub(super) fn rests_on_unknown(model: &Model, finding: &Finding) -> bool {
    if finding.links.despite_unknowns {
        return false;
    }
    let is_about_unknown = match &finding.anchor {
        Anchor::Value(at) => {
            let block = finding.links.rests_on.clone();
            is_unknown(model, at)
                || is_judged_as_a_whole(model, at) && model.unknowns.any_within(at)
                || block.is_some_and(|block| model.unknowns.any_within(&at.object.at(block)))
        }
        Anchor::Key(at) => Unknown::marks(at.path.field()) && is_unknown(model, at),
        Anchor::Text(..) => false,
    };
    is_about_unknown
        || finding
            .related
            .iter()
            .any(|(anchor, _)| matches!(anchor, Anchor::Value(at) if is_unknown(model, at)))
}

fn is_unknown(model: &Model, at: &Location) -> bool {
    let mut unknowns = model.unknowns.of(at.object).iter();
    unknowns.any(|unknown| at.path.starts_with(&unknown.at.path))
}

/// Whether a finding about this block may depend on any value in it.
///
/// One about a whole object or its `spec` points there for want of a line. One about a block of a policy is about
/// what the block leaves out, and that is access which no value takes back.
fn is_judged_as_a_whole(model: &Model, at: &Location) -> bool {
    match model.manifests()[at.object].kind.system() {
        System::Zones => true,
        System::Cellcast => false,
        _ => at.path.steps().len() > 1,
    }
}
