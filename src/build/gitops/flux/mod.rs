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
pub use kustomization::apply_own_patches;

pub use resource_set::folders_of_set;
pub use source_ignore::{IgnoreFiles, SourceIgnore};

use super::object::{GitOpsKind, GitOpsObject, carry};
use super::resolver::Resolver;
use crate::build::spec::BuildSpec;
use crate::deployed::BuildGap;
use crate::gap::Reason;
use crate::yaml::{self, Node};
use source::{Artifact, SourceRef};

/// A Kustomization, a HelmRelease or a ResourceSet, while its build spec is made.
struct Reconciliation<'a> {
    resolver: &'a Resolver<'a>,
    object: &'a GitOpsObject,
    build: BuildSpec,
}

impl Reconciliation<'_> {
    fn lack(&mut self, reason: Reason, at: &Node, message: String, help: &str) {
        let gap = self.object.lacks(reason, at, message, help);
        self.build.missing.push(gap);
    }

    /// The build takes over its doubts and its inclusions.
    fn use_artifact(&mut self, source: SourceRef, path: &str) -> Result<Artifact, BuildGap> {
        let mut artifact = source.artifact(path)?;
        self.build.missing.append(&mut artifact.doubts);
        self.build.inclusions.append(&mut artifact.inclusions);
        Ok(artifact)
    }
}

/// What a Kustomization, a HelmRelease or a ResourceSet deploys.
pub fn build_spec(resolver: &Resolver, object: &GitOpsObject) -> BuildSpec {
    let mut build = object.build_spec(format!("a Flux {}", object.kind_name()));
    // With a `kubeConfig`, an object deploys to another cluster than its own.
    let config = &object.spec()["kubeConfig"];
    let mut references = ["secretRef", "configMapRef"].into_iter();
    if let Some(name) = references.find_map(|field| config[field]["name"].str()) {
        let namespace = object.namespace.as_deref().unwrap_or("default");
        build.target = format!("{} to {namespace}/{name}", build.target);
    }
    let mut reconciliation = Reconciliation {
        resolver,
        object,
        build,
    };
    match object.kind {
        GitOpsKind::Kustomization => reconciliation.kustomization(),
        GitOpsKind::HelmRelease => reconciliation.release(),
        _ => reconciliation.resource_set(),
    }
    reconciliation.build
}

/// Whether the builds so far have yielded all that a Kustomization refers to.
pub fn has_all(resolver: &Resolver, object: &GitOpsObject) -> bool {
    let spec = object.spec();
    let variables = spec["postBuild"]["substituteFrom"].items().iter();
    let mut references = variables.chain([&spec["sourceRef"]]);
    references.all(|reference| resolver.find_built(object, reference).is_some())
}

/// The folder of this repository that a Kustomization deploys, or that a HelmRelease has its chart in.
pub fn local_folder(resolver: &Resolver, object: &GitOpsObject) -> Option<PathBuf> {
    let (reference, path) = match object.kind {
        GitOpsKind::Kustomization => (&object.spec()["sourceRef"], &object.spec()["path"]),
        _ => {
            let chart = &object.spec()["chart"]["spec"];
            (&chart["sourceRef"], &chart["chart"])
        }
    };
    let source = SourceRef::new(resolver, object, reference);
    if !source.may_be_local() {
        return None;
    }
    let (files, artifact) = (&resolver.context.files, source.artifact(path.text()).ok()?);
    Some(files.in_work_tree(&files.folder(&artifact.join(path.text())).ok()?.path))
}

/// Whether a Kustomization's source may be this repository, whatever its path is once it is built.
pub fn may_be_local(resolver: &Resolver, object: &GitOpsObject) -> bool {
    SourceRef::new(resolver, object, &object.spec()["sourceRef"]).may_be_local()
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
    for patch in owner["patchesStrategicMerge"].items() {
        let patches = fields.slot("patchesStrategicMerge").list();
        patches.push(as_text(patch));
    }
    for patch in owner["patchesJson6902"].items() {
        let mut entry = patch.clone();
        *entry.slot("patch") = as_text(&patch["patch"]);
        fields.slot("patchesJson6902").list().push(entry);
    }
    fields
}

fn as_text(patch: &Node) -> Node {
    Node {
        span: patch.span,
        ..yaml::write(patch).as_str().into()
    }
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
