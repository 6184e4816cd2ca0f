//! Protects those who run the Bindy operator from having their objects replaced.

use crate::manifests::Object;
use crate::model::Model;
use crate::rules::{Finding, Findings, collect};
use crate::systems::{Kind, System, bindy};
use crate::yaml::path;

rules! {
    /// A deployment with a sign of the Bindy operator, and no mode stated.
    ///
    /// With the operator installed, replacing a Bind9Cluster in a release deletes it, and its nameservers with it. The signs
    /// are a kind that only the operator serves, such as DNSZone, its CRD, the operator's finalizer, and its Deployment. Say
    /// `--bindy operator` to keep the objects, or `--compile-zones` or `--bindy generate` if the operator does not run.
    /// `check` reports this for nameservers in a whole target or on standard input.
    UNSTATED = "bindy-mode-unstated", Error, stops_render;
}

const OPERATOR_IMAGE: &str = "firestoned/bindy";

/// Goes by the kind's name, since a local configuration of kustomize's is read as no kind.
fn is_for_operator(object: &Object) -> bool {
    let mut nameserver_kinds = Kind::ALL
        .iter()
        .filter(|kind| kind.system() == System::Bindy);
    object.group() == bindy::GROUP
        && object.meant_for() != System::Bindy
        && !nameserver_kinds.any(|kind| kind.name() == object.kind_name)
}

fn runs_operator(deployment: &Object) -> bool {
    let containers = deployment.root["spec"]["template"]["spec"]["containers"].items();
    containers.iter().any(|container| {
        let after_name = container["image"].text().split_once(OPERATOR_IMAGE);
        after_name.is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with([':', '@']))
    })
}

fn has_operators_finalizer(object: &Object) -> bool {
    let finalizers = object.root["metadata"]["finalizers"].items();
    finalizers
        .iter()
        .any(|name| name.text().contains(bindy::GROUP))
}

/// What the object says of the operator, as the start of a sentence.
fn sign_of_operator(object: &Object) -> Option<String> {
    let is_zone_crd = object.kind_name == "CustomResourceDefinition"
        && object.name.strip_prefix("dnszones.") == Some(bindy::GROUP);
    if is_for_operator(object) {
        Some(format!(
            "only the Bindy operator serves {}",
            object.kind_name
        ))
    } else if is_zone_crd {
        Some("only the Bindy operator needs this CRD".into())
    } else if object.kind == Kind::Deployment && runs_operator(object) {
        Some("this Deployment runs the Bindy operator".into())
    } else if has_operators_finalizer(object) {
        Some("this object has the finalizer of the Bindy operator".into())
    } else {
        None
    }
}

fn has_nameservers(model: &Model) -> bool {
    !model.bindy.clusters.is_empty() || !model.bindy.instances.is_empty()
}

/// Zones alone may be meant for an operator that another team runs, and `post-render` would replace nothing.
pub(super) fn check(model: &Model, findings: &mut Findings) {
    if model.target.is_whole && has_nameservers(model) {
        report_sign(model, findings);
    }
}

pub fn guard_operator(model: &Model) -> Vec<Finding> {
    collect(model, |findings| report_sign(model, findings))
}

fn report_sign(model: &Model, findings: &mut Findings) {
    let options = &model.config.bindy;
    if options.mode.is_some() || options.compile_zones {
        return;
    }
    let mut signs = (model.target.objects())
        .filter(|(_, object)| has_nameservers(model) || is_for_operator(object))
        .filter_map(|(id, object)| Some((id, sign_of_operator(object)?)));
    if let Some((id, sign)) = signs.next() {
        let message =
            format!("{sign}, and under it replacing a Bind9Cluster deletes its nameservers");
        findings
            .report(&UNSTATED, id.at(path!["kind"]), message)
            .help("pass `--bindy operator` to keep Bindy objects; with no operator, `--compile-zones` to serve the zones too, or `--bindy generate`; strew.yaml can say each");
    }
}
