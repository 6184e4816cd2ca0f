//! A Flux Kustomization: a folder, edits to its kustomization, and variables.

use std::sync::Arc;

use super::data::{Data, is_optional};
use super::{add_common_labels, folder, patches_and_images, source};
use crate::build::files::RootedPath;
use crate::build::gitops::estate::Resolver;
use crate::build::gitops::object::{Object, carry};
use crate::build::gitops::written::text_of;
use crate::build::make::make;
use crate::build::recipe::{BuildSpec, Kustomization, Overrides, Source, SourcedNode, Step};
use crate::deployed::{Output, Role};
use crate::yaml::{Node, Value};

pub fn kustomization(estate: &Resolver, object: &Object) -> BuildSpec {
    let (context, spec) = (estate.context, object.spec());
    let mut recipe = super::recipe(object, "a Flux Kustomization");
    let path = spec["path"].text();
    let artifact = match source::artifact(estate, object, &spec["sourceRef"], path) {
        Ok(artifact) => artifact,
        Err(missing) => {
            recipe.missing.push(missing);
            for patch in spec["patches"].items() {
                recipe
                    .layers
                    .push(object.piece(&patch["patch"]).layer(Role::Patch));
            }
            return recipe;
        }
    };
    recipe.missing.extend(artifact.checkout.doubt.clone());
    let named = artifact.checkout.join(path);
    // If it cannot be read, the build says why.
    let folder = context.files.folder(&named).unwrap_or(named);
    if context.is_of_revision(&folder.path) {
        recipe.root = folder.path.clone();
    }
    let mut listing = None;
    if context.files.folder(&folder).is_ok() && context.files.kustomization_in(&folder).is_none() {
        listing = Some(folder::list(estate, &artifact, &folder));
    }
    recipe.sources.push(Source::Kustomization(Kustomization {
        edits: vec![object.piece(&edits(estate, spec, &folder))],
        folder,
        listing,
    }));
    let variables = variables(estate, object, &mut recipe);
    if !variables.is_empty() {
        recipe.steps.push(Step::Substitute(variables));
    }
    recipe
}

/// What Flux writes into the folder's kustomization.
fn edits(estate: &Resolver, spec: &Node, folder: &RootedPath) -> Node {
    let mut fields = patches_and_images(spec);
    carry(&mut fields, "namespace", &spec["targetNamespace"]);
    carry(&mut fields, "namePrefix", &spec["namePrefix"]);
    carry(&mut fields, "nameSuffix", &spec["nameSuffix"]);
    let skips_missing = spec["ignoreMissingComponents"].bool() == Some(true);
    for component in spec["components"].items() {
        if !skips_missing
            || estate
                .context
                .files
                .resolve(&folder.join(component.text()))
                .is_ok()
        {
            fields.slot("components").list().push(component.clone());
        }
    }
    add_common_labels(&mut fields, spec);
    fields
}

/// The mappings of variables, with a null for each that only the cluster has. Empty if Flux substitutes nothing.
fn variables(estate: &Resolver, object: &Object, recipe: &mut BuildSpec) -> Vec<SourcedNode> {
    let post_build = &object.spec()["postBuild"];
    let mut layers = Vec::new();
    for reference in post_build["substituteFrom"].items() {
        match Data::find(estate, object, reference, recipe) {
            Some(data) => layers.push(data.entries),
            None if is_optional(reference) => {}
            None => layers.push(SourcedNode {
                site: object.site(reference),
                node: Node::default(),
            }),
        }
    }
    if post_build["substitute"].is_map() {
        layers.push(object.piece(&post_build["substitute"]));
    }
    layers.retain(|layer| layer.node.is_null() || !layer.node.entries().is_empty());
    if layers.is_empty() && post_build["substituteStrategy"].text() == "Always" {
        let mut none = object.piece(post_build);
        none.node.value = Value::Map(Vec::new());
        layers.push(none);
    }
    layers
}

/// Gives a Kustomization that deploys itself the spec that it then has. `flux bootstrap` writes it to a file that is
/// not to be edited, so changes to it are patches in the kustomization beside that file.
pub fn apply_own_patches(estate: &Resolver, object: &mut Object) {
    let context = estate.context;
    let folder = context
        .top
        .join(object.origin.parent().unwrap_or(&object.origin));
    let file = context.files.kustomization_in(&folder);
    let text = file.and_then(|file| text_of(context, &file.path));
    if !text.is_some_and(|text| text.contains("patches")) {
        return;
    }
    let mut trial = object.recipe("");
    trial.sources.push(Source::Kustomization(Kustomization {
        folder,
        listing: None,
        edits: Vec::new(),
    }));
    let Output::Stream(stream) = make(context, &trial, &Overrides::default()).output else {
        return;
    };
    let built = Object::all_in(&stream, &object.text, &object.origin, false);
    let Some(patched) = built.iter().find(|it| it.title() == object.title()) else {
        return;
    };
    let whole = object.root.span;
    let spec = Arc::make_mut(&mut object.root).slot("spec");
    for entry in patched.spec().entries() {
        if spec[&entry.key].data() != entry.value.data() {
            let field = spec.slot(&entry.key);
            *field = entry.value.clone();
            field.map_spans(&|_| whole);
        }
    }
}
