//! Flux's Kustomizations and HelmReleases, and the objects of the Flux operator.

mod data;
mod folder;
mod inputs;
mod instance;
mod kustomization;
mod placeholders;
mod release;
mod resource_set;
mod source;
mod source_ignore;
mod values;

use std::path::PathBuf;

pub use instance::synced_by;
pub use kustomization::{apply_own_patches, kustomization};
pub use release::release;
pub use resource_set::{folders_of_set, resource_set};
pub use source_ignore::{IgnoreFiles, SourceIgnore};

use super::estate::Resolver;
use super::object::{GitOpsKind, GitOpsObject, carry};
use crate::build::spec::BuildSpec;
use crate::yaml::{self, Node};

/// Whether the builds so far have yielded all that a Kustomization refers to.
pub fn has_all(estate: &Resolver, object: &GitOpsObject) -> bool {
    let spec = object.spec();
    let variables = spec["postBuild"]["substituteFrom"].items().iter();
    let mut references = variables.chain([&spec["sourceRef"]]);
    references.all(|reference| estate.find_built(object, reference).is_some())
}

/// The folder of this repository that a Kustomization deploys, or that a HelmRelease has its chart in.
pub fn local_folder(estate: &Resolver, object: &GitOpsObject) -> Option<PathBuf> {
    let (reference, path) = match object.kind {
        GitOpsKind::Kustomization => (&object.spec()["sourceRef"], &object.spec()["path"]),
        _ => {
            let chart = &object.spec()["chart"]["spec"];
            (&chart["sourceRef"], &chart["chart"])
        }
    };
    if !source::may_be_local(estate, object, reference) {
        return None;
    }
    let artifact = source::artifact(estate, object, reference, path.text()).ok()?;
    let folder = estate
        .context
        .files
        .folder(&artifact.checkout.join(path.text()));
    Some(estate.context.files.in_work_tree(&folder.ok()?.path))
}

/// Whether a Kustomization's source may be this repository, whatever its path is once it is built.
pub fn may_be_local(estate: &Resolver, object: &GitOpsObject) -> bool {
    source::may_be_local(estate, object, &object.spec()["sourceRef"])
}

/// With a `kubeConfig`, an object deploys to another cluster than its own.
fn build_spec(object: &GitOpsObject, why: &str) -> BuildSpec {
    let mut build_spec = object.build_spec(why);
    let config = &object.spec()["kubeConfig"];
    if let Some(name) = config["secretRef"]["name"]
        .str()
        .or(config["configMapRef"]["name"].str())
    {
        let namespace = object.namespace.as_deref().unwrap_or("default");
        build_spec.target = format!("{} to {namespace}/{name}", build_spec.target);
    }
    build_spec
}

/// The `patches` and `images` of a Kustomization or a post-renderer, as a kustomization's fields.
fn patches_and_images(owner: &Node) -> Node {
    let mut fields = Node {
        span: owner.span,
        ..Node::default()
    };
    carry(&mut fields, "images", &owner["images"]);
    carry(&mut fields, "patches", &owner["patches"]);
    // Older versions of the API hold these two as YAML, where kustomize wants text.
    let as_text = |patch: &Node| Node {
        span: patch.span,
        ..yaml::write(patch).as_str().into()
    };
    for patch in owner["patchesStrategicMerge"].items() {
        fields
            .slot("patchesStrategicMerge")
            .list()
            .push(as_text(patch));
    }
    for patch in owner["patchesJson6902"].items() {
        let mut entry = patch.clone();
        *entry.slot("patch") = as_text(&patch["patch"]);
        fields.slot("patchesJson6902").list().push(entry);
    }
    fields
}

/// Adds `commonMetadata`'s labels, which never reach a Pod but can be what selects a cell.
fn add_common_labels(fields: &mut Node, spec: &Node) {
    let labels = &spec["commonMetadata"]["labels"];
    if !labels.entries().is_empty() {
        let mut entry = Node::default();
        carry(&mut entry, "pairs", labels);
        fields.slot("labels").list().push(entry);
    }
}
