//! The ConfigMaps and Secrets that variables and values come from.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::Reconciliation;
use crate::build::spec::SourcedNode;
use crate::kube::Unknown;
use crate::yaml::{Node, Span, Value};

/// Has a ResourceSet fill the object with the data of another.
const COPY_FROM: &str = "fluxcd.controlplane.io/copyFrom";

pub struct ReferencedData {
    /// A mapping of strings, with null for a value that is encrypted.
    pub entries: SourcedNode,
    is_secret: bool,
}

impl Reconciliation<'_> {
    /// What a reference names. The build learns what was read, and what must not be shown.
    pub(super) fn read_data(&mut self, reference: &Node) -> Option<ReferencedData> {
        let (resolver, from) = (self.resolver, self.object);
        let mut object = resolver.find(from, reference)?;
        let copied = object.root["metadata"]["annotations"][COPY_FROM].text();
        if let Some((namespace, name)) = copied.split_once('/') {
            let original =
                json!({"kind": object.kind_name(), "name": name, "namespace": namespace});
            object = resolver.find(from, &original.into())?;
        }
        self.build.reads.extend(object.file());
        let is_secret = object.kind_name() == "Secret";
        let mut entries = object.sourced(&object.root["data"]);
        entries.node.value = Value::Map(Vec::new());
        for (field, is_encoded) in [("data", is_secret), ("stringData", false)] {
            for entry in object.root[field].entries() {
                *entries.node.slot(&entry.key) = Node {
                    value: plain_text(&entry.value, is_encoded)
                        .map_or(Value::Null, |text| Value::Str(text.into())),
                    span: entry.value.span,
                };
            }
        }
        if is_secret {
            let values = entries.node.entries().iter().map(|entry| &entry.value);
            self.build.secrets.extend(values.filter_map(Node::scalar));
            // A finding must lead to the reference, since its excerpt would show the Secret's lines.
            entries.site = from.site(reference);
            entries.node.map_spans(&|_| Span::default());
        }
        Some(ReferencedData { entries, is_secret })
    }
}

impl ReferencedData {
    /// `None` if there is no such key. The node is null if the value is encrypted.
    pub fn get(&self, key: &str) -> Option<SourcedNode> {
        let node = self.entries.node.entry(key)?.value.clone();
        let mut site = self.entries.site.clone();
        if !self.is_secret {
            site.span = node.span;
        }
        Some(SourcedNode { site, node })
    }
}

/// `None` if it is encrypted. A generator may have encoded a whole file that SOPS encrypted.
fn plain_text(node: &Node, is_encoded: bool) -> Option<String> {
    let mut text = node.scalar().unwrap_or_default();
    if is_encoded {
        text.retain(|letter| !letter.is_ascii_whitespace());
        text = String::from_utf8(STANDARD.decode(&text).ok()?).ok()?;
    }
    Some(text).filter(|text| !Unknown::is_encrypted(text))
}

pub fn is_optional(reference: &Node) -> bool {
    reference["optional"].bool() == Some(true)
}
