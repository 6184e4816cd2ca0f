//! CloudNativePG: a Cluster's own anti-affinity and budgets, and the labels that its operator may pass on.

use super::super::draft::PodSetBuilder;
use crate::kube::{Amount, BudgetLimit, Excuse, HOSTNAME, PodTerm, label};
use crate::yaml::{Node, path};

const CLUSTER: &str = "cnpg.io/cluster";
const POD_ROLE: &str = "cnpg.io/podRole";

pub fn cluster(draft: &mut PodSetBuilder) {
    let spec = &draft.root()["spec"];
    let instances = draft.selector_of([CLUSTER, POD_ROLE]);
    let affinity = &spec["affinity"];
    if affinity["enablePodAntiAffinity"].bool() != Some(false) {
        let key = affinity["topologyKey"].str().filter(|key| !key.is_empty());
        draft.added_terms.push(PodTerm::anti_affinity(
            draft.source.at(&path!["spec", "affinity"]),
            key.unwrap_or(HOSTNAME),
            instances.clone(),
            affinity["podAntiAffinityType"].text() == "required",
        ));
    }
    if has_budgets(spec, draft.set.replicas) {
        // One budget holds the primary, which the operator moves off a drained node if there is a replica. Another
        // holds the replicas. No Pod is in both, so they stand here as one that lets an instance go.
        let limit = match draft.set.replicas {
            1 => BudgetLimit::MinAvailable(Amount::Pods(1)),
            _ => BudgetLimit::MaxUnavailable(Amount::Pods(1)),
        };
        let at = draft.source.at(&path!["spec", "instances"]);
        draft.budget = Some(draft.new_budget(at, instances, limit));
        draft.operated.budget_is_meant = spec["enablePDB"].bool() == Some(true);
        draft.operated.help_for_budget =
            Some("unless that is meant, add an instance, or set `enablePDB: false`");
    }
    // Selecting `podRole: instance` would miss the Jobs whose nodes decide where the instances' volumes live.
    draft.operated.apart_from = label::from([(POD_ROLE, "pooler")]);
    draft.operated.help_for_strangers = Some(format!(
        "add `{{key: {POD_ROLE}, operator: NotIn, values: [pooler]}}` to `matchExpressions`; \
         `{POD_ROLE}: instance` would miss the Jobs that place the volumes"
    ));
    for (key, value) in label::read(&draft.root()["metadata"]["labels"]) {
        let help = format!(
            "the Pods get the Cluster's `{key}` only if the operator's INHERITED_LABELS lists it: \
             put it under `inheritedMetadata.labels`, or add that layer under `operators` in strew.yaml"
        );
        draft.operated.excuses.push(Excuse {
            key,
            value: Some(value),
            help,
        });
    }
}

/// During a maintenance window that reuses the volumes, the operator lets a lone instance go.
fn has_budgets(spec: &Node, instances: usize) -> bool {
    let window = &spec["nodeMaintenanceWindow"];
    let is_in_maintenance =
        window["inProgress"].bool() == Some(true) && window["reusePVC"].bool() != Some(false);
    spec["enablePDB"].bool() != Some(false) && !(instances == 1 && is_in_maintenance)
}
