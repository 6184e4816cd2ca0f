//! A Flux Kustomization: a folder, edits to its kustomization, and variables.

use std::path::Path;

use super::data::{ReferencedData, is_optional};
use super::folder::{self, FolderListing};
use super::source_ignore::{IGNORE_FILE, SourceIgnore};
use super::{add_common_labels, patches_and_images, source};
use crate::build::BuildContext;
use crate::build::files::{Files, RootedPath};
use crate::build::gitops::estate::Resolver;
use crate::build::gitops::object::{GitOpsObject, carry};
use crate::build::gitops::variables::{AbsentVariables, PostBuild};
use crate::build::gitops::written::text_of;
use crate::build::make::make;
use crate::build::spec::{
    BuildOverrides, BuildSource, BuildSpec, BuildStep, KustomizeSource, SourcedNode,
};
use crate::deployed::{BuildGap, LayerRole, Output, SourceSpan, Text};
use crate::gap::Reason;
use crate::yaml::{Node, Span, Value};

/// With the value `Ignore`, as a label or an annotation, it keeps an object from the cluster.
const APPLY_POLICY: &str = "kustomize.toolkit.fluxcd.io/ssa";

pub fn kustomization(estate: &Resolver, object: &GitOpsObject) -> BuildSpec {
    let (context, spec) = (estate.context, object.spec());
    let mut build_spec = super::build_spec(object, "a Flux Kustomization");
    let path = spec["path"].text();
    let artifact = match source::artifact(estate, object, &spec["sourceRef"], path) {
        Ok(artifact) => artifact,
        Err(missing) => {
            build_spec.missing.push(missing);
            for patch in spec["patches"].items() {
                build_spec
                    .layers
                    .push(object.piece(&patch["patch"]).layer(LayerRole::Patch));
            }
            return build_spec;
        }
    };
    build_spec.missing.extend(artifact.doubts.clone());
    build_spec.inclusions.clone_from(&artifact.inclusions);
    let files = context.files.including(&artifact.inclusions);
    let named = artifact.checkout.join(path);
    // If it cannot be read, the build says why.
    let folder = files.folder(&named).unwrap_or(named);
    let in_work_tree = files.in_work_tree(&folder.path);
    if context.is_of_revision(&in_work_tree) {
        build_spec.root = in_work_tree;
    }
    let ignore = SourceIgnore::new(
        &artifact.checkout.root,
        &artifact.ignore,
        &estate.ignore_files,
    );
    let mut listing = None;
    if files.folder(&folder).is_ok() && folder::is_bare(&files, &ignore, &folder) {
        let mut listed = FolderListing::default();
        listed.add_folder(&files, &ignore, &folder);
        for (file, span) in &listed.strays {
            add_stray(context, &mut build_spec, file, *span);
        }
        if listed.resources.is_empty() && ignore.drops(&files, &folder.path.join("any.yaml")) {
            let message = format!("the source of {} leaves out its `path`", build_spec.name);
            let gap = object.lacks(
                Reason::BuildFailed,
                &spec["path"],
                message,
                SourceIgnore::HELP,
            );
            build_spec.missing.push(gap);
        }
        listing = Some(listed.resources);
    }
    build_spec.source_ignore = Some(ignore);
    build_spec
        .sources
        .push(BuildSource::Kustomization(KustomizeSource {
            edits: vec![object.piece(&edits(&files, spec, &folder))],
            folder,
            listing,
        }));
    let variables = variables(estate, object, &mut build_spec);
    if !variables.layers.is_empty() {
        build_spec.steps.push(BuildStep::Substitute(variables));
    }
    build_spec.steps.push(BuildStep::LeaveOut {
        word: APPLY_POLICY,
        is_left_out: is_never_applied,
    });
    build_spec
}

fn is_never_applied(object: &Node) -> bool {
    let policies = ["labels", "annotations"].map(|field| &object["metadata"][field][APPLY_POLICY]);
    (policies.iter()).any(|policy| policy.text().eq_ignore_ascii_case("Ignore"))
}

/// The rest of the folder is still built, so that its faults show before this one is mended.
fn add_stray(context: &BuildContext, build_spec: &mut BuildSpec, file: &Path, span: Span) {
    let mut site = build_spec.declared.clone();
    if context.is_of_revision(file) {
        site = SourceSpan {
            text: Text::File(file.into()),
            span,
        };
        build_spec.stray_files.push(site.clone());
        build_spec.reads.push(file.into());
    }
    let (name, file) = (&build_spec.name, context.show(file));
    build_spec.missing.push(BuildGap {
        reason: Reason::BuildFailed,
        setting: None,
        message: format!("Flux refuses all of {name}, since {file} is no Kubernetes object"),
        help: format!("move the file, or name it in `{}`", IGNORE_FILE),
        site,
    });
}

/// What Flux writes into the folder's kustomization.
fn edits(files: &Files, spec: &Node, folder: &RootedPath) -> Node {
    let mut fields = patches_and_images(spec);
    carry(&mut fields, "namespace", &spec["targetNamespace"]);
    carry(&mut fields, "namePrefix", &spec["namePrefix"]);
    carry(&mut fields, "nameSuffix", &spec["nameSuffix"]);
    let skips_missing = spec["ignoreMissingComponents"].bool() == Some(true);
    for component in spec["components"].items() {
        if !skips_missing || files.resolve(&folder.join(component.text())).is_ok() {
            fields.slot("components").list().push(component.clone());
        }
    }
    add_common_labels(&mut fields, spec);
    fields
}

/// It has no layers if Flux substitutes nothing.
fn variables(estate: &Resolver, object: &GitOpsObject, build_spec: &mut BuildSpec) -> PostBuild {
    let post_build = &object.spec()["postBuild"];
    let (mut layers, mut absent) = (Vec::new(), None);
    for reference in post_build["substituteFrom"].items() {
        if let Some(data) = ReferencedData::find(estate, object, reference, build_spec) {
            if !data.entries.node.entries().is_empty() {
                layers.push(data.entries);
            }
            continue;
        }
        let site = object.site(reference);
        absent = Some(AbsentVariables {
            name: source::key(reference),
            site: site.clone(),
            layers_before: layers.len(),
        });
        if !is_optional(reference) {
            layers.push(SourcedNode {
                site,
                node: Node::default(),
            });
        }
    }
    if !post_build["substitute"].entries().is_empty() {
        layers.push(object.piece(&post_build["substitute"]));
    }
    if layers.is_empty() && post_build["substituteStrategy"].text() == "Always" {
        let mut none = object.piece(post_build);
        none.node.value = Value::Map(Vec::new());
        layers.push(none);
    }
    PostBuild { layers, absent }
}

/// Gives a Kustomization that deploys itself the spec that it then has. `flux bootstrap` writes it to a file that is
/// not to be edited, so changes to it are patches in the kustomization beside that file.
pub fn apply_own_patches(estate: &Resolver, object: &mut GitOpsObject) {
    let context = estate.context;
    let folder = context
        .top
        .join(object.origin.parent().unwrap_or(&object.origin));
    let file = context.files.kustomization_in(&folder);
    let text = file.and_then(|file| text_of(context, &file.path));
    if !text.is_some_and(|text| text.contains("patches")) {
        return;
    }
    let mut trial = object.build_spec("");
    trial
        .sources
        .push(BuildSource::Kustomization(KustomizeSource {
            folder,
            listing: None,
            edits: Vec::new(),
        }));
    // If this fails, so does the build of the folder that holds it, which says why.
    if let Output::Stream(stream) = make(context, &trial, &BuildOverrides::default()).output {
        object.take_spec_from(context, &stream, object.root.span);
    }
}
