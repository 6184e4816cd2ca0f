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

pub(super) fn check<'a>(model: &'a Model, selectors: &SelectorIndex<'a>, findings: &mut Findings) {
    autoscalers::check(model, selectors, findings);
    priority::check(model, findings);
    webhooks::check(model, selectors, findings);
    tolerations::check(model, findings);
    node_autoscalers::check(model, findings);
    traffic::check(model, selectors, findings);
    quorum::check(model, findings);
}

/// The positions of the sets whose Pods are a Service's endpoints.
fn endpoints<'a>(service: Resource<'a>, selectors: &SelectorIndex<'a>) -> Vec<usize> {
    let selector = Selector::of(&label::read(&service.root["spec"]["selector"]));
    if selector.is_empty() {
        return Vec::new();
    }
    let mut selected = selectors.selected(service.namespace, service.scope, &selector);
    selected
        .retain(|at| selectors.sets[*at].replicas > 0 && !selectors.sets[*at].runs_to_completion());
    selected
}
