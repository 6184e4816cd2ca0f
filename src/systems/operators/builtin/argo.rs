//! Argo Rollouts: a template that another workload lends, and the canary and blue-green strategies.

use super::super::draft::PodSetBuilder;
use super::super::format::OperatorRow;
use super::super::made::Made;
use super::super::source::{OperatorResource, TargetObjects};
use super::{identify_by, rolling};
use crate::kube::{Amount, HOSTNAME, PodTerm, PodUnknown, REQUIRED, Resource, Rollout, Strategy};
use crate::yaml::{Path, path};

pub fn rollout<'a>(
    row: &'a OperatorRow,
    resource: Resource<'a>,
    neighbours: &TargetObjects<'a>,
    made: &mut Made,
) -> PodSetBuilder<'a> {
    let spec = &resource.root["spec"];
    let refers = spec["workloadRef"].is_map();
    let has_own = !spec["template"]["spec"]["containers"].items().is_empty();
    if refers && has_own {
        let (name, at) = (resource.name, resource.id.at(path!["spec", "workloadRef"]));
        let cause = format!("Rollout/{name} has both a `workloadRef` and a `template`");
        made.refuse(at, cause, "keep one of the two");
    }
    let loan = lender(resource, neighbours).filter(|_| !has_own);
    let (source, mut selector) = match &loan {
        Some((lender, template)) => {
            made.lenders.push(lender.id);
            let own = path!["spec", "template"];
            let source = OperatorResource::borrowing(resource, own, *lender, template.clone());
            (source, &lender.root["spec"]["selector"])
        }
        None => (OperatorResource::own(resource), &spec["selector"]),
    };
    if spec["selector"].is_map() {
        selector = &spec["selector"];
    }
    let mut draft = PodSetBuilder::new(row, &source, None, None);
    if refers && !has_own && loan.is_none() {
        draft.set.doubt(PodUnknown::Hidden(
            "a `workloadRef` to a workload that is not in the input",
        ));
    }
    identify_by(&mut draft, selector);
    follow_strategy(&mut draft);
    refuse_standstill(&mut draft, made);
    draft
}

/// The object that `workloadRef` names, and the path of its template.
fn lender<'a>(
    resource: Resource<'a>,
    neighbours: &TargetObjects<'a>,
) -> Option<(Resource<'a>, Path)> {
    let reference = &resource.root["spec"]["workloadRef"];
    let kind = reference["kind"].text();
    let (group, template) = match kind {
        "Deployment" | "ReplicaSet" => ("apps", path!["spec", "template"]),
        "PodTemplate" => ("", path!["template"]),
        _ => return None,
    };
    Some((
        neighbours.named(resource, group, kind, reference["name"].text())?,
        template,
    ))
}

fn follow_strategy(draft: &mut PodSetBuilder) {
    let strategies = &draft.root()["spec"]["strategy"];
    let name = if strategies["blueGreen"].is_map() {
        "blueGreen"
    } else {
        "canary"
    };
    let written = &strategies[name];
    let at = draft.source.at(&path!["spec", "strategy", name]);
    // Behind a traffic router, the stable Pods all stay until the canary has as many.
    let keeps_stable_pods = name == "blueGreen"
        || (written["trafficRouting"].is_map()
            && written["dynamicStableScale"].bool() != Some(true));
    let strategy = match keeps_stable_pods {
        true => Some(Strategy::Rolling {
            surge: Amount::Percent(100),
            unavailable: Amount::Pods(0),
        }),
        false => rolling(written, Amount::Percent(25), Amount::Percent(25)),
    };
    if written["antiAffinity"][REQUIRED].is_map() {
        let own = draft.selector_of(&draft.operated.identity_keys);
        let term = PodTerm {
            mismatch_keys: draft.operated.revision_keys.clone(),
            ..PodTerm::anti_affinity(at.then("antiAffinity"), HOSTNAME, own, true)
        };
        if !draft.operated.identity_keys.is_empty() {
            draft.added_terms.push(term.for_labels(&draft.set.labels));
        }
    }
    draft.operated.help_for_hangs = Some(match keeps_stable_pods {
        true => {
            "make room for the new Pods beside all the old ones, which this strategy keeps".into()
        }
        false => "set `maxUnavailable: 1` under `canary`".into(),
    });
    draft.set.rollout = strategy.map(|strategy| Rollout { at, strategy });
}

fn refuse_standstill(draft: &mut PodSetBuilder, made: &mut Made) {
    if let Some(rollout) = &draft.set.rollout
        && let Strategy::Rolling { surge, unavailable } = rollout.strategy
        && surge.is_zero()
        && unavailable.is_zero()
    {
        let at = rollout.at.then("maxUnavailable");
        let cause = "`maxSurge` and `maxUnavailable` are both 0".into();
        made.refuse(at, cause, "set one of them to 1 or more");
        draft.set.rollout = None;
    }
}
