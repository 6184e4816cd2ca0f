//! Puts what is generated in the place of what it comes from, and keeps all else as it was written.

mod file_names;
pub mod function;
mod host;
mod secrets;
pub mod stream;

use std::collections::{BTreeMap, BTreeSet};

pub use file_names::{FileName, file_names};
pub use host::{adopt, for_kustomize};
pub use secrets::{KnownSecrets, secrets};

use crate::kube::ObjectId;
use crate::manifests::{File, Object, Provenance};
use crate::model::Model;
use crate::systems::Kind;
use crate::systems::eck::Awareness;
use crate::yaml::{self, Node};

/// For each object that does not pass through, what stands in its place.
pub type Replacements<T> = BTreeMap<ObjectId, Vec<T>>;

/// `finish` gets each new object with the one that it comes from. What comes of a built object is as a post-renderer gives it.
pub fn replacements<T: Send>(
    model: &Model,
    finish: impl Fn(Node, &Object) -> T + Sync,
) -> Replacements<T> {
    let manifests = model.manifests();
    let mut replaced = Replacements::new();
    let finish = |mut made: Node, parent: &Object| {
        if matches!(parent.provenance, Provenance::Built(_)) {
            adopt(&mut made, parent);
        }
        finish(made, parent)
    };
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
        for (source, item) in
            model.generate(|made| (made.source, finish(made.root, &manifests[made.source])))
        {
            replaced.entry(source).or_default().push(item);
        }
    }
    for search in model.elasticsearches.iter().filter(|search| {
        model.config.eck.lower && Awareness::cluster_key(search.spec.written).is_some()
    }) {
        replaced.insert(
            search.id,
            vec![finish(search.spec.lowered.clone(), &manifests[search.id])],
        );
    }
    for (id, object) in model.target.objects() {
        if is_functions_output(model, object) {
            let output = || vec![finish(Node::clone(&object.root), object)];
            replaced.entry(id).or_insert_with(output);
        }
    }
    replaced
}

/// Whether strew's function made it, within the build that yields it.
fn is_functions_output(model: &Model, object: &Object) -> bool {
    let Provenance::Built(build) = object.provenance else {
        return false;
    };
    let is_lowered = object.kind == Kind::Elasticsearch && model.config.eck.lower;
    model.manifests()[build].build.is_expanded() && (object.generated_from.is_some() || is_lowered)
}

/// The output in order. With `kept`, the objects that pass through are in it too.
pub fn in_order<T>(
    model: &Model,
    mut replaced: Replacements<T>,
    kept: Option<&dyn Fn(&Object) -> T>,
) -> Vec<T> {
    let mut output = Vec::new();
    for (id, object) in model.target.objects() {
        let is_for_cluster = !matches!(object.kind, Kind::Kustomization | Kind::PolicyTest);
        if let Some(made) = replaced.remove(&id) {
            output.extend(made);
        } else if let (Some(keep), true) = (kept, is_for_cluster) {
            output.push(keep(object));
        }
    }
    output
}

/// An object's own text, comments and all, where that can stand as a YAML document; else the same data.
pub fn as_written(file: &File, object: &Object) -> String {
    let text = object
        .document
        .span
        .of(&file.text)
        .trim_start_matches('\u{FEFF}');
    match text {
        _ if object.item.is_some()
            || object.document.json
            || crate::manifests::is_generated(text.as_bytes()) =>
        {
            yaml::write(&object.root)
        }
        _ if text.ends_with('\n') => text.into(),
        _ => format!("{text}\n"),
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
