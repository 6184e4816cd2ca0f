//! Placement fields as they are written: in the wrong place, or with what the API server refuses.

mod affinity;
mod budget;
mod constraints;
mod field;
mod levels;
mod nodes;
mod strategy;

pub(super) use constraints::FIELDS as CONSTRAINT_FIELDS;

use field::{FieldChecker, WrittenField};

use super::{Findings, Rule};
use crate::kube::{Labels, Location, ObjectId, Part, PodField, PodSet, label};
use crate::manifests::Object;
use crate::model::Model;
use crate::systems::Kind;
use crate::yaml::{Path, path};

pub(super) fn families() -> [&'static [&'static Rule]; 6] {
    [
        levels::RULES,
        constraints::RULES,
        affinity::RULES,
        nodes::RULES,
        strategy::RULES,
        budget::RULES,
    ]
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for set in &model.pods {
        pod_set(set, model, findings);
    }
    for (id, object) in model.target.with_patches() {
        let root = WrittenField::new(&object.root, id.at(Path::default()));
        let mut judge = FieldChecker::new(findings, object.is_fragment());
        match (object.kind, object.kind.workload()) {
            (Kind::PodDisruptionBudget, _) => budget::check(&root, &mut judge),
            (Kind::PersistentVolumeClaim, _) => strategy::claim(&root, &mut judge),
            (_, Some(workload)) => strategy::check(workload.controller, &root, &mut judge),
            _ => {}
        }
        let pod = object
            .kind
            .workload()
            .map(|workload| workload.template_path().then("spec"));
        levels::check_kind(id, pod.as_ref(), findings);
        for (scope, template) in templates(object) {
            if object.kind == Kind::Elasticsearch {
                levels::check_resource(&scope, &id.at(template.then("spec")), true, findings);
            }
            if object.is_fragment() {
                patch(id, object, &template, findings);
            }
        }
    }
}

/// The path of each Pod template of an object, with the part of the object around it.
fn templates(object: &Object) -> Vec<(Path, Path)> {
    if let Some(workload) = object.kind.workload() {
        return vec![(Path::default(), workload.template_path())];
    }
    if object.kind != Kind::Elasticsearch {
        return Vec::new();
    }
    let node_sets = 0..object.root["spec"]["nodeSets"].items().len();
    let scopes = node_sets.map(|index| path!["spec", "nodeSets", index]);
    scopes
        .map(|scope| (scope.clone(), scope.then("podTemplate")))
        .collect()
}

fn pod_set(set: &PodSet, model: &Model, findings: &mut Findings) {
    let manifests = model.manifests();
    // A Pod from a cluster has had its `matchLabelKeys` merged into its selectors.
    let object = &manifests[set.at.object];
    let is_stored = object.kind == Kind::Pod && !object.root["metadata"]["uid"].is_null();
    let none = Labels::new();
    let labels = if is_stored { &none } else { &set.labels };
    let scope = set
        .operator
        .as_ref()
        .and_then(|operator| operator.strays_within.as_ref());
    if let Some(scope) =
        scope.filter(|scope| scope.object == set.at.object && object.kind == Kind::Operated)
    {
        levels::check_resource(&scope.path, &set.at, set.has_whole_template(), findings);
    }
    let mut judge = FieldChecker::new(findings, false);
    if set.is_of_a_row() {
        judge.label = "the resource may be admitted, but its Pods are refused";
    }
    for (part, at) in &set.written {
        if let Some(node) = manifests.node(at) {
            let node = set.passed_on(*part, node);
            let written = WrittenField::new(&node, at.clone());
            check_part(*part, &written, labels, &mut judge);
        }
    }
    if !set.host_ports.is_empty()
        && let Some(pod) = manifests.node(&set.at)
    {
        nodes::host_ports(&WrittenField::new(pod, set.at.clone()), &mut judge);
    }
}

fn patch(id: ObjectId, object: &Object, template: &Path, findings: &mut Findings) {
    let Some(node) = object.root.at(template) else {
        return;
    };
    let labels = label::read(&node["metadata"]["labels"]);
    // kustomize merges a built-in kind's constraints by key, but replaces a custom resource's lists.
    let mut judge = FieldChecker::new(findings, object.kind.workload().is_some());
    let pod: Location = id.at(template.then("spec"));
    for PodField { part, node, at } in PodField::all_in(&node["spec"], &pod) {
        check_part(part, &WrittenField::new(node, at), &labels, &mut judge);
    }
}

/// For a field that may be completed later, on Pods whose labels are not known.
pub(super) fn check_fragment(field: &PodField, findings: &mut Findings) {
    let written = WrittenField::new(field.node, field.at.clone());
    let mut judge = FieldChecker::new(findings, true);
    check_part(field.part, &written, &Labels::new(), &mut judge);
}

fn check_part(part: Part, written: &WrittenField, labels: &Labels, judge: &mut FieldChecker) {
    match part {
        Part::Constraints => constraints::check(written, labels, judge),
        Part::PodAffinity | Part::PodAntiAffinity => affinity::check(written, labels, judge),
        Part::NodeSelector => nodes::selector(written, judge),
        Part::NodeAffinity => nodes::affinity(written, judge),
        Part::Tolerations => nodes::tolerations(written, judge),
    }
}
