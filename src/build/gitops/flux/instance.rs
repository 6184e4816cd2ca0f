//! A FluxInstance of the Flux operator: the source and the Kustomization that its `sync` stands for.

use std::sync::Arc;

use serde_json::json;

use crate::build::gitops::object::{GitOpsKind, GitOpsObject};

use crate::build::spec::{BuildSource, BuildStep};
use crate::build::{BuildContext, first_document};

use crate::yaml::{self, Node};

/// They are written nowhere, so each is placed at `sync`.
pub fn synced_by(context: &BuildContext, instance: &GitOpsObject) -> Vec<GitOpsObject> {
    let sync = &instance.spec()["sync"];
    if !sync.is_map() {
        return Vec::new();
    }
    let namespace = instance.namespace.as_deref().unwrap_or("flux-system");
    let (kind, name) = (sync["kind"].text(), sync["name"].str().unwrap_or(namespace));
    let metadata = json!({"name": name, "namespace": namespace});
    let pin = if kind == "GitRepository" {
        "name"
    } else {
        "tag"
    };
    let source = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": metadata,
        "spec": {"interval": "1m", "url": sync["url"], "ref": {pin: sync["ref"]}},
    });
    let kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata,
        "spec": {"interval": "10m0s", "path": sync["path"], "prune": true, "sourceRef": {"kind": kind, "name": name}},
    });
    let made = [
        (GitOpsKind::Source, source),
        (GitOpsKind::Kustomization, kustomization),
    ];
    let mut objects = made.map(|(kind, json)| {
        let mut root = Node::from(json);
        root.map_spans(&|_| sync.span);
        GitOpsObject {
            kind,
            root: Arc::new(root),
            namespace: Some(namespace.into()),
            ..instance.clone()
        }
    });
    apply_patches(context, instance, &mut objects);
    objects.into()
}

/// The operator lists both objects in the kustomization that takes the instance's patches.
fn apply_patches(context: &BuildContext, instance: &GitOpsObject, objects: &mut [GitOpsObject]) {
    let mut patches = instance.spec()["kustomize"]["patches"].clone();
    patches
        .list()
        .retain(|patch| objects.iter().any(|object| may_patch(patch, object)));
    if patches.items().is_empty() {
        return;
    }
    let span = patches.span;
    let mut fields = Node::default();
    *fields.slot("patches") = patches;
    let stream = objects
        .iter()
        .map(|object| format!("---\n{}", yaml::write(&object.root)));
    let mut trial = instance.build_spec("");
    trial.sources.push(BuildSource::Rendered(stream.collect()));
    trial
        .steps
        .push(BuildStep::Kustomize(instance.sourced(&fields)));
    for object in objects {
        if let Err(missing) = object.take_spec_from(context, &trial, span) {
            object.doubts = missing;
        }
    }
}

/// Most patches are for the controllers' Deployments. A target's kind is a regular expression.
fn may_patch(patch: &Node, object: &GitOpsObject) -> bool {
    let target = &patch["target"];
    if target.is_null() {
        let merged = first_document(patch["patch"].text()).unwrap_or_default();
        return merged["kind"].text() == object.kind_name();
    }
    let pattern = format!("^(?:{})$", target["kind"].str().unwrap_or(".*"));
    regex_lite::Regex::new(&pattern).map_or(true, |kinds| kinds.is_match(object.kind_name()))
}
