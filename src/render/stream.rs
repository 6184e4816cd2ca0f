//! A post-renderer's output: the stream that was read, with only the documents that hold a replaced object rewritten.

use std::collections::{BTreeMap, VecDeque};

use super::{Replacements, list};
use crate::kube::ObjectId;
use crate::manifests::{HELM_SOURCE, Manifests, Object};
use crate::yaml::{self, Node};

/// An object on its way into a document. Text takes a fraction of a tree's memory, but JSON is laid out as a whole.
pub enum StreamItem {
    Yaml(String),
    Json(Node),
}

impl StreamItem {
    /// In the format of the document that holds `neighbour`.
    pub fn beside(root: Node, neighbour: &Object) -> Self {
        if neighbour.document.json {
            Self::Json(root)
        } else {
            Self::Yaml(yaml::write(&root))
        }
    }
}

pub fn splice(
    manifests: &Manifests,
    mut replaced: Replacements<StreamItem>,
    original: &[u8],
) -> Vec<u8> {
    let Some(file) = manifests.files.first() else {
        return Vec::new();
    };
    let (mut out, mut copied) = (String::new(), 0);
    let ids: Vec<_> = manifests.ids().collect();
    for together in ids.chunk_by(|a, b| manifests[*a].document == manifests[*b].document) {
        if together.iter().any(|id| replaced.contains_key(id)) {
            let span = manifests[together[0]].document.span;
            out.push_str(&file.text[copied..span.start as usize]);
            out.push_str(&rewrite(manifests, together, &mut replaced));
            copied = span.end as usize;
        }
    }
    out.push_str(&file.text[copied..]);
    file.encoding
        .encode(&out)
        .unwrap_or_else(|| with_damage(&out, original))
}

/// What stands for the objects of one document.
fn rewrite(
    manifests: &Manifests,
    ids: &[ObjectId],
    replaced: &mut Replacements<StreamItem>,
) -> String {
    let source = manifests
        .helm_source(ids[0])
        .map(|name| format!("{HELM_SOURCE}{name}\n"));
    let (mut documents, mut trees) = (Vec::new(), Vec::new());
    for id in ids {
        let (object, made) = (&manifests[*id], replaced.remove(id));
        let items =
            made.unwrap_or_else(|| vec![StreamItem::beside(Node::clone(&object.root), object)]);
        for item in items {
            match item {
                StreamItem::Yaml(text) => {
                    documents.push(source.clone().unwrap_or_default() + &text)
                }
                StreamItem::Json(root) => trees.push(root),
            }
        }
    }
    if manifests[ids[0]].document.json {
        list(&trees).trim_end().into()
    } else {
        documents.join("---\n")
    }
}

/// Gives each line that came through unchanged its bytes back, where they were not UTF-8.
fn with_damage(text: &str, original: &[u8]) -> Vec<u8> {
    let mut damaged = BTreeMap::<_, VecDeque<_>>::new();
    for line in original.split_inclusive(|byte| *byte == b'\n') {
        if str::from_utf8(line).is_err() {
            let as_read = String::from_utf8_lossy(line);
            damaged.entry(as_read).or_default().push_back(line);
        }
    }
    let mut restored = Vec::new();
    for line in text.split_inclusive('\n') {
        let bytes = damaged.get_mut(line).and_then(VecDeque::pop_front);
        restored.extend(bytes.unwrap_or(line.as_bytes()));
    }
    restored
}
