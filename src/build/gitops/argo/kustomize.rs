//! What Argo CD writes into a folder's kustomization.

use super::environment::with_environment;
use super::source::ArgoSource;
use crate::build::BuildContext;
use crate::build::files::{RootedPath, Unreadable};
use crate::build::gitops::object::{GitOpsObject, carry};
use crate::build::spec::{KustomizeSource, SourcedNode};
use crate::yaml::{Node, Value};

pub fn kustomization(
    context: &BuildContext,
    object: &GitOpsObject,
    settings: &ArgoSource,
    folder: RootedPath,
) -> KustomizeSource {
    let mut edits = edits(settings);
    for SourcedNode { node: fields, .. } in &mut edits {
        fill_environment(fields, object, settings);
        if settings.is_on("kustomize", "ignoreMissingComponents") && fields["components"].is_list()
        {
            fields.slot("components").list().retain(|component| {
                let found = context.files.resolve(&folder.join(component.text()));
                !matches!(found, Err(Unreadable::Absent))
            });
        }
    }
    KustomizeSource {
        folder,
        listing: None,
        edits,
    }
}

fn fill_environment(fields: &mut Node, object: &GitOpsObject, settings: &ArgoSource) {
    let mut maps = vec!["commonLabels"];
    if settings.is_on("kustomize", "commonAnnotationsEnvsubst") {
        maps.push("commonAnnotations");
    }
    for name in maps {
        if fields[name].is_map() {
            fill_values(fields.slot(name), object, settings);
        }
    }
    if fields["labels"].is_list() {
        for entry in fields.slot("labels").list() {
            fill_values(entry.slot("pairs"), object, settings);
        }
    }
}

fn fill_values(map: &mut Node, object: &GitOpsObject, settings: &ArgoSource) {
    let Value::Map(entries) = &mut map.value else {
        return;
    };
    for entry in entries {
        if let Value::Str(text) = &mut entry.value.value {
            *text = with_environment(text, object, settings.written()).into();
        }
    }
}

/// From each of the settings, the fields that it has last.
fn edits(settings: &ArgoSource) -> Vec<SourcedNode> {
    let mut edits = Vec::new();
    for SourcedNode { site, node } in settings.layers() {
        let mut fields = Node {
            span: node["kustomize"].span,
            ..Node::default()
        };
        for entry in node["kustomize"].entries() {
            let wins = std::ptr::eq(settings.get("kustomize", &entry.key), &entry.value);
            if wins || entry.value.is_map() {
                add_edit(&mut fields, &entry.key, &entry.value, settings);
            }
        }
        if fields.is_map() {
            edits.push(SourcedNode::new(site.text.clone(), fields));
        }
    }
    edits
}

fn add_edit(fields: &mut Node, field: &str, value: &Node, settings: &ArgoSource) {
    match field {
        "commonLabels" if settings.is_on("kustomize", "labelWithoutSelector") => {
            let mut entry = Node::default();
            carry(&mut entry, "pairs", value);
            carry(
                &mut entry,
                "includeTemplates",
                settings.get("kustomize", "labelIncludeTemplates"),
            );
            fields.slot("labels").list().push(entry);
        }
        "images" => fields
            .slot(field)
            .list()
            .extend(value.items().iter().map(|entry| image(entry.text()))),
        "replicas" => {
            for mut entry in value.items().iter().cloned() {
                if let Ok(count) = entry["count"].text().parse() {
                    entry.slot("count").value = Value::Int(count);
                }
                fields.slot(field).list().push(entry);
            }
        }
        "namePrefix" | "nameSuffix" | "namespace" | "patches" | "components" | "commonLabels"
        | "commonAnnotations" => carry(fields, field, value),
        _ => {}
    }
}

/// `[OLD=]NAME[:TAG][@DIGEST]`, as an entry of `images`.
fn image(written: &str) -> Node {
    let (old, new) = written.split_once('=').unwrap_or(("", written));
    let (new, digest) = new.split_once('@').unwrap_or((new, ""));
    let tagged = new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = tagged.unwrap_or((new, ""));
    let old = if old.is_empty() { name } else { old };
    let mut entry = Node::default();
    for (field, value) in [
        ("name", old),
        ("newName", name),
        ("newTag", tag),
        ("digest", digest),
    ] {
        if !value.is_empty() {
            *entry.slot(field) = value.into();
        }
    }
    entry
}
