//! Rules about the other objects that decide whether Pods exist, move or get traffic: autoscalers, priority classes,
//! webhooks, taints and Services.

mod autoscalers;
mod node_autoscalers;
mod priority;
mod quorum;
mod tolerations;
mod traffic;
mod webhooks;

use super::{Findings, Rule};
use crate::kube::{Resource, Selector, label};
use crate::model::Model;
use crate::spread::SelectorIndex;

pub(super) fn families() -> [&'static [&'static Rule]; 7] {
    [
        autoscalers::RULES,
        priority::RULES,
        webhooks::RULES,
        tolerations::RULES,
        node_autoscalers::RULES,
        traffic::RULES,
        quorum::RULES,
    ]
}

pub(super) fn check<'a>(
    model: &'a Model,
    selector_index: &SelectorIndex<'a>,
    findings: &mut Findings,
) {
    autoscalers::check(model, selector_index, findings);
    priority::check(model, findings);
    webhooks::check(model, selector_index, findings);
    tolerations::check(model, findings);
    node_autoscalers::check(model, findings);
    traffic::check(model, selector_index, findings);
    quorum::check(model, findings);
}

/// The positions of the sets whose Pods are a Service's endpoints.
fn endpoints<'a>(service: Resource<'a>, selector_index: &SelectorIndex<'a>) -> Vec<usize> {
    let selector = Selector::of(&label::read(&service.root["spec"]["selector"]));
    if selector.is_empty() {
        return Vec::new();
    }
    let mut selected = selector_index.selected(service.namespace, service.folder_scope, &selector);
    selected.retain(|at| {
        selector_index.sets[*at].replicas > 0 && !selector_index.sets[*at].runs_to_completion()
    });
    selected
}
