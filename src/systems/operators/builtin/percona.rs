//! Percona's operators: their own anti-affinity, and the fields of a constraint that they fill in.

use serde_json::json;

use super::super::draft::PodSetBuilder;
use super::super::made::{Made, OperatorFault, Voter};
use crate::kube::{HOSTNAME, PodTerm, ZONE};
use crate::yaml::{Node, path};

/// The value of `antiAffinityTopologyKey` that turns the anti-affinity off.
const OFF: &str = "none";
const REGION: &str = "topology.kubernetes.io/region";
const MONGO_KEYS: [&str; 4] = [HOSTNAME, ZONE, REGION, OFF];
const XTRADB_KEYS: [&str; 6] = [
    HOSTNAME,
    ZONE,
    REGION,
    OFF,
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];

pub fn xtradb(draft: &mut PodSetBuilder, made: &mut Made) {
    component(draft, &XTRADB_KEYS, "ScheduleAnyway", made);
}

pub fn mongo(draft: &mut PodSetBuilder, made: &mut Made) {
    component(draft, &MONGO_KEYS, "DoNotSchedule", made);
    // Members in other clusters vote too, so the Pods here are not the whole quorum.
    let external = draft.source.get(&path!["item", "externalNodes"]);
    if external.is_some_and(|nodes| !nodes.items().is_empty()) {
        draft.voter = None;
    }
    // The members, hidden members and arbiters of one replica set are one quorum.
    let resource = draft.source.resource;
    let replica_set = draft.source.item_name.as_deref().unwrap_or("cfg");
    if let Some(voter) = &mut draft.voter {
        *voter = Voter {
            cluster: format!("{}/{} ({replica_set})", draft.row.kind, resource.name),
            noun: "member",
            resource: Some(resource.id),
        };
    }
}

fn component(
    draft: &mut PodSetBuilder,
    known_keys: &'static [&'static str],
    when_unsatisfiable: &str,
    made: &mut Made,
) {
    if draft.root()["spec"]["pause"].bool() == Some(true) {
        draft.set.replicas = 0;
    }
    add_anti_affinity(draft, known_keys, made);
    let defaults =
        json!({"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": when_unsatisfiable});
    draft.operated.constraint_defaults = Some(Node::from(defaults));
    let operated = draft.operated.clone();
    for constraint in draft.constraints() {
        operated.fill_in(constraint);
    }
}

/// Unless `affinity.advanced` takes its place.
fn add_anti_affinity(
    draft: &mut PodSetBuilder,
    known_keys: &'static [&'static str],
    made: &mut Made,
) {
    let affinity = draft.row.pod[0].path().then("affinity");
    if draft.source.get(&affinity.then("advanced")).is_some() {
        return;
    }
    let field = affinity.then("antiAffinityTopologyKey");
    let mut key = draft.source.get(&field).map_or(HOSTNAME, Node::text);
    if key == OFF {
        return;
    }
    if !known_keys.contains(&key) {
        let fault = OperatorFault::UnknownKey {
            key: key.into(),
            known: known_keys,
        };
        made.faults.push((draft.source.at(&field), fault));
        key = HOSTNAME;
    }
    let own_pods = draft.selector_of(&draft.operated.identity_keys);
    let at = draft.source.at(&affinity);
    draft
        .added_terms
        .push(PodTerm::anti_affinity(at, key, own_pods, true));
}
