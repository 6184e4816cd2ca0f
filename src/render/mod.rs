//! Puts what is generated in the place of what it comes from, and keeps all else as it was written.

mod file_names;
pub mod function;
mod host;
mod secrets;
pub mod stream;

use std::collections::{BTreeMap, BTreeSet};

pub use file_names::{FileName, file_names};
pub use host::{adopt, for_kustomize};
pub use secrets::secrets;

use crate::kube::ObjectId;
use crate::manifests::{File, Object, Provenance, is_generated};
use crate::model::Model;
use crate::systems::Kind;
use crate::systems::eck::Awareness;
use crate::yaml::{self, Node};

/// For each object that does not pass through, what stands in its place.
pub type Replacements<T> = BTreeMap<ObjectId, Vec<T>>;

/// `finish` gets each new object with the one that it comes from.
pub fn replacements<T: Send>(
    model: &Model,
    finish: impl Fn(Node, &Object) -> T + Sync,
) -> Replacements<T> {
    let manifests = model.manifests();
    let mut replaced = Replacements::new();

    if model.config.bindy.generates() {
        // Earlier output of the same objects is not in the view, and makes way for the new.
        let members: BTreeSet<_> = model.target.members.iter().map(|(id, _)| *id).collect();
        let gone = manifests.ids().filter(|id| {
            manifests[*id]
                .kind
                .system()
                .is_rendered(&model.config.bindy)
                || (manifests[*id].generated_from.is_some() && !members.contains(id))
        });
        replaced.extend(gone.map(|id| (id, Vec::new())));
        for (source, item) in model.generate(|made| {
            (
                made.source,
                finished(made.root, &manifests[made.source], &finish),
            )
        }) {
            replaced.entry(source).or_default().push(item);
        }
    }
    for search in &model.elasticsearches {
        if model.config.eck.lower && Awareness::cluster_key(search.spec.written).is_some() {
            let lowered = finished(search.spec.lowered.clone(), &manifests[search.id], &finish);
            replaced.insert(search.id, vec![lowered]);
        }
    }
    for (id, object) in model.target.objects() {
        if is_functions_output(model, object) {
            let entry = replaced.entry(id);
            entry.or_insert_with(|| vec![finished(Node::clone(&object.root), object, &finish)]);
        }
    }
    replaced
}

/// What comes of a built object is as a post-renderer gives it.
fn finished<T>(mut made: Node, parent: &Object, finish: impl Fn(Node, &Object) -> T) -> T {
    if matches!(parent.provenance, Provenance::Built(_)) {
        adopt(&mut made, parent);
    }
    finish(made, parent)
}

/// Whether strew's function made it, within the build that yields it.
fn is_functions_output(model: &Model, object: &Object) -> bool {
    let Provenance::Built(build) = object.provenance else {
        return false;
    };
    let is_lowered = object.kind == Kind::Elasticsearch && model.config.eck.lower;
    model.manifests()[build].build.is_expanded() && (object.generated_from.is_some() || is_lowered)
}

/// The output in order. With `all`, the objects that pass through are in it too.
pub fn in_order<T>(
    model: &Model,
    mut replaced: Replacements<T>,
    all: bool,
    keep: impl Fn(&Object) -> T,
) -> Vec<T> {
    let mut output = Vec::new();
    for (id, object) in model.target.objects() {
        let is_for_cluster = !matches!(object.kind, Kind::Kustomization | Kind::PolicyTest);
        if let Some(made) = replaced.remove(&id) {
            output.extend(made);
        } else if all && is_for_cluster {
            output.push(keep(object));
        }
    }
    output
}

/// An object's own text, comments and all, where that can stand as a YAML document; else the same data.
pub fn as_written(file: &File, object: &Object) -> String {
    let text = object.document.span.of(&file.text);
    let text = text.trim_start_matches('\u{FEFF}');
    if object.item.is_some() || object.document.json || is_generated(text.as_bytes()) {
        yaml::write(&object.root)
    } else if text.ends_with('\n') {
        text.into()
    } else {
        format!("{text}\n")
    }
}

pub fn list(items: &[Node]) -> String {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct List<'a> {
        api_version: &'a str,
        kind: &'a str,
        items: &'a [Node],
    }
    yaml::write_json(&List {
        api_version: "v1",
        kind: "List",
        items,
    })
}
