//! What Helm, kustomize and Argo CD write on an object, and what of that passes to the objects that replace it.

use crate::manifests::{HELM_FILE, Object};
use crate::systems::Kind;
use crate::yaml::Node;

/// How the keys start by which an object tells Helm or Argo CD when and whether to apply it.
const HOST_ANNOTATIONS: [&str; 5] = [
    HELM_FILE,
    "helm.sh/hook",
    "helm.sh/resource-policy",
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/sync-",
];

/// For a post-renderer: the host sets the namespace of what names none, and must treat each object as it would the parent.
pub fn adopt(made: &mut Node, parent: &Object) {
    if parent.root["metadata"]["namespace"].text().is_empty()
        && parent.kind != Kind::ClusterBind9Provider
    {
        made.slot("metadata").retain(|field| field != "namespace");
    }
    for mark in parent.root["metadata"]["annotations"].entries() {
        let mut starts = HOST_ANNOTATIONS.iter();
        if starts.any(|start| mark.key.starts_with(start)) {
            *made.slot("metadata").slot("annotations").slot(&mark.key) = mark.value.clone();
        }
    }
}

/// For a function: kustomize has already labelled the parent, and will not label what replaces it. No selector or Pod gets
/// those labels.
pub fn for_kustomize(mut made: Node, parent: &Object) -> Node {
    adopt(&mut made, parent);
    for label in parent.root["metadata"]["labels"].entries() {
        if made["metadata"]["labels"].entry(&label.key).is_none() {
            *made.slot("metadata").slot("labels").slot(&label.key) = label.value.clone();
        }
    }
    made
}
