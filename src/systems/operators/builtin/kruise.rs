//! OpenKruise: how a CloneSet replaces its Pods.

use super::super::draft::PodSetBuilder;
use super::{identify_by, rolling};
use crate::kube::{Amount, Rollout, Strategy};
use crate::yaml::{Node, path};

pub fn clone_set(draft: &mut PodSetBuilder) {
    let spec = &draft.root()["spec"];
    identify_by(draft, &spec["selector"]);
    let at = draft.source.at(&path!["spec", "updateStrategy"]);
    draft.set.rollout = strategy(&spec["updateStrategy"]).map(|strategy| Rollout { at, strategy });
}

/// `None` if the Pods may be updated in place, or not at all.
fn strategy(written: &Node) -> Option<Strategy> {
    // `v1beta1` moved the settings into `rollingUpdate`.
    let settings = if written["rollingUpdate"].is_map() {
        &written["rollingUpdate"]
    } else {
        written
    };
    let recreates = matches!(written["type"].text(), "" | "ReCreate" | "RollingUpdate")
        && matches!(settings["podUpdatePolicy"].text(), "" | "ReCreate");
    if !recreates {
        return None;
    }
    rolling(settings, Amount::Pods(0), Amount::Percent(20))
}
