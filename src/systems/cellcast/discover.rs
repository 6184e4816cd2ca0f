//! Finds the hub among a target's objects, and sorts cellcast's objects by whether that hub reads them.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::spec::{CellSpec, PolicySpec};
use super::{Hub, Objects, Registry, flags, schemas};
use crate::kube::{Located, Location, Resource};
use crate::schema::Schema;
use crate::yaml::path;

/// The objects of one target that bear on the hub.
pub struct HubResources<'a> {
    /// Any of them may run the hub.
    pub deployments: Vec<Resource<'a>>,
    pub policies: Vec<Resource<'a>>,
    pub cells: Vec<Resource<'a>>,
    pub trusts: Vec<Resource<'a>>,
    pub records: Vec<Resource<'a>>,
}

pub struct HubDiscovery {
    /// The hub's namespace first. The others hold what no known hub reads.
    pub registries: Vec<Registry>,
    /// Flags that would stop a hub in the input from starting.
    pub faults: Vec<(Location, String)>,
}

/// A container that runs the hub.
struct Started {
    hub: Hub,
    at: Location,
    faults: Vec<(Location, String)>,
    may_be_patched: bool,
}

/// Settings that are `configured` win over a Deployment's flags.
pub fn discover(
    resources: &HubResources,
    configured: Option<&Hub>,
    may_be_patched: impl Fn(&Resource) -> bool,
) -> HubDiscovery {
    let started = started_hubs(&resources.deployments, may_be_patched);
    let mut hub = configured.or(agreed(&started)).cloned().unwrap_or_default();
    if !hub.known {
        hub.namespace = likely_namespace(resources, &hub.namespace);
    }

    let (own, elsewhere) = by_namespace(resources, &hub.namespace);
    let has_trusts_elsewhere = elsewhere.values().any(|objects| !objects.trusts.is_empty());
    let mut registry = Registry::new(hub, own);
    if registry.hub.known && has_trusts_elsewhere {
        // They are in the input, but where the hub does not look.
        registry.lacks_trusts = false;
    }
    if configured.is_none() {
        registry.started_at = started.last().map(|container| container.at.clone());
    }

    let mut registries = vec![registry];
    for (namespace, objects) in elsewhere {
        let unknown_hub = Hub {
            namespace,
            ..Hub::default()
        };
        registries.push(Registry::new(unknown_hub, objects));
    }
    let faults = started.into_iter().flat_map(|container| container.faults);
    HubDiscovery {
        registries,
        faults: faults.collect(),
    }
}

fn started_hubs(
    deployments: &[Resource],
    may_be_patched: impl Fn(&Resource) -> bool,
) -> Vec<Started> {
    let mut started = Vec::new();
    for deployment in deployments {
        let containers = deployment.root["spec"]["template"]["spec"]["containers"].items();
        for (index, container) in containers.iter().enumerate() {
            let Some((hub, faults)) = flags::read(container, deployment.namespace) else {
                continue;
            };
            let path = path!["spec", "template", "spec", "containers", index];
            let at = deployment.id.at(path);
            let faults = faults
                .into_iter()
                .map(|(flag, cause)| (at.join(&flag), cause))
                .collect();
            started.push(Started {
                hub,
                at,
                faults,
                may_be_patched: may_be_patched(deployment),
            });
        }
    }
    started
}

/// Hubs that disagree, or a patch that may change the flags, leave the settings unknown.
fn agreed(started: &[Started]) -> Option<&Hub> {
    let first = &started.first()?.hub;
    started
        .iter()
        .all(|container| container.hub == *first && !container.may_be_patched)
        .then_some(first)
}

/// The usual namespace if any object is in it, or else the one with the most objects.
fn likely_namespace(resources: &HubResources, usual: &str) -> String {
    let lists = [
        &resources.policies,
        &resources.cells,
        &resources.trusts,
        &resources.records,
    ];
    let mut counts = BTreeMap::<&str, usize>::new();
    let objects = lists.into_iter().flatten();
    for namespace in objects.filter_map(|object| object.namespace) {
        *counts.entry(namespace).or_default() += 1;
    }
    // Of equals, `max_by_key` takes the last, and the first name should win.
    match counts.iter().rev().max_by_key(|(_, count)| **count) {
        Some((fullest, _)) if !counts.contains_key(usual) => (*fullest).into(),
        _ => usual.into(),
    }
}

/// What the hub reads, and what is in each other namespace. An object with no namespace is taken to go to the hub's.
fn by_namespace(resources: &HubResources, hub: &str) -> (Objects, BTreeMap<String, Objects>) {
    let mut sorted = BTreeMap::<String, Objects>::new();
    for policy in resources.policies.iter().filter_map(read_policy) {
        home(&mut sorted, &policy, hub).policies.push(policy);
    }
    for cell in resources.cells.iter().filter_map(read_cell) {
        home(&mut sorted, &cell, hub).cells.push(cell);
    }
    for resource in &resources.trusts {
        if let Some(trust) = read(resource, &schemas::TRUST) {
            home(&mut sorted, &trust, hub).trusts.push(trust);
        }
    }
    for resource in &resources.records {
        if let Some(record) = read(resource, &schemas::PLACEMENT) {
            home(&mut sorted, &record, hub).records.push(record);
        }
    }
    (sorted.remove(hub).unwrap_or_default(), sorted)
}

fn home<'a, T>(
    sorted: &'a mut BTreeMap<String, Objects>,
    object: &Located<T>,
    hub: &str,
) -> &'a mut Objects {
    let namespace = object.namespace.as_deref().unwrap_or(hub);
    sorted.entry(namespace.into()).or_default()
}

fn read<T: DeserializeOwned>(resource: &Resource, schema: &Schema) -> Option<Located<T>> {
    Some(resource.with_spec(schema.read(resource.root)?))
}

/// An operator that the hub does not know makes the selector invalid, so one must not fall back to `In`.
fn read_policy(resource: &Resource) -> Option<Located<PolicySpec>> {
    let mut policy: Located<PolicySpec> = read(resource, &schemas::POLICY)?;
    let written = resource.root["spec"]["permittedCells"]["matchExpressions"].items();
    let expressions = &mut policy.spec.permitted_cells.match_expressions;
    for (expression, node) in expressions.iter_mut().flatten().zip(written) {
        expression.operator = node["operator"].text().into();
    }
    Some(policy)
}

/// The hub refuses a state that it does not know, so one must not fall back to LIVE.
fn read_cell(resource: &Resource) -> Option<Located<CellSpec>> {
    let mut cell: Located<CellSpec> = read(resource, &schemas::CELL)?;
    let written = resource.root["spec"]["state"].scalar();
    cell.spec.state = written.filter(|state| !state.is_empty());
    Some(cell)
}
