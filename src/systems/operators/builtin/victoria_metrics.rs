//! VictoriaMetrics: the placeholder for a shard's number, and its own spelling of a strategy and a budget.

use serde_json::json;

use super::super::draft::PodSetBuilder;
use crate::kube::{Controller, Rollout, Selector, Strategy, label};

const SHARD_NUMBER: &str = "%SHARD_NUM%";

pub fn component(draft: &mut PodSetBuilder) {
    if let Some(shard) = draft.shard.map(|shard| shard.to_string()) {
        draft.operated.placeholder = Some((SHARD_NUMBER, shard.clone()));
        for field in &mut draft.fields {
            field.node.to_mut().replace_text(SHARD_NUMBER, &shard);
        }
        for value in draft.set.labels.values_mut() {
            *value = value.replace(SHARD_NUMBER, &shard);
        }
    }
    let Some(spec) = draft.source.get(draft.row.pod[0].path()) else {
        return;
    };
    if draft.set.controller == Controller::Deployment {
        let written =
            json!({"type": spec["updateStrategy"], "rollingUpdate": spec["rollingUpdate"]});
        let strategy = Strategy::read(&written.into(), Strategy::DEPLOYMENT_DEFAULT);
        let at = draft.set.at.then("rollingUpdate");
        draft.operated.help_for_hangs = Some(format!(
            "set `{}: {{maxSurge: 0, maxUnavailable: 1}}`",
            at.path
        ));
        draft.set.rollout = strategy.map(|strategy| Rollout { at, strategy });
    }
    let mut selected = label::read(&spec["podDisruptionBudget"]["selectorLabels"]);
    if let Some(budget) = draft.budget.as_mut().filter(|_| !selected.is_empty()) {
        if let Some(shard) = draft.shard {
            selected.insert("shard-num".into(), shard.to_string());
        }
        budget.selector = Some(Selector::of(&selected));
    }
}
