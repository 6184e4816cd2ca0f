//! The ConfigMaps and Secrets that variables and values come from.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::build::gitops::estate::Resolver;
use crate::build::gitops::object::GitOpsObject;
use crate::build::helm;
use crate::build::spec::{BuildSpec, SourcedNode};
use crate::deployed::Text;
use crate::yaml::{Node, Span, Value};

/// Has a ResourceSet fill the object with the data of another.
const COPY_FROM: &str = "fluxcd.controlplane.io/copyFrom";

pub struct ReferencedData {
    /// A mapping of strings, with null for a value that is encrypted.
    pub entries: SourcedNode,
    is_secret: bool,
}

impl ReferencedData {
    /// What `reference` in `from` names. The build spec learns what was read, and what must not be shown.
    pub fn find(
        estate: &Resolver,
        from: &GitOpsObject,
        reference: &Node,
        build_spec: &mut BuildSpec,
    ) -> Option<Self> {
        let mut object = estate.find(from, reference)?;
        if let Some((namespace, name)) = object.root["metadata"]["annotations"][COPY_FROM]
            .text()
            .split_once('/')
        {
            let original =
                json!({"kind": object.kind_name(), "name": name, "namespace": namespace});
            object = estate.find(from, &original.into())?;
        }
        if let Text::File(path) = &object.text {
            build_spec.reads.push(path.clone());
        }
        let is_secret = object.kind_name() == "Secret";
        let mut entries = object.piece(&object.root["data"]);
        entries.node.value = Value::Map(Vec::new());
        for (field, is_encoded) in [("data", is_secret), ("stringData", false)] {
            for entry in object.root[field].entries() {
                *entries.node.slot(&entry.key) = Node {
                    value: plain_text(&entry.value, is_encoded),
                    span: entry.value.span,
                };
            }
        }
        if is_secret {
            let values = entries.node.entries().iter();
            build_spec
                .secrets
                .extend(values.filter_map(|entry| entry.value.scalar()));
            // A finding must lead to the reference, since its excerpt would show the Secret's lines.
            entries.site = from.site(reference);
            entries.node.map_spans(&|_| Span::default());
        }
        Some(Self { entries, is_secret })
    }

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

fn plain_text(node: &Node, is_encoded: bool) -> Value {
    let mut text = node.scalar().unwrap_or_default();
    if helm::is_encrypted(&text) {
        return Value::Null;
    }
    if is_encoded {
        text.retain(|letter| !letter.is_ascii_whitespace());
        let bytes = STANDARD.decode(&text).ok();
        match bytes.and_then(|bytes| String::from_utf8(bytes).ok()) {
            Some(decoded) => text = decoded,
            None => return Value::Null,
        }
    }
    // A generator may have put a whole file that SOPS encrypted under one key.
    if helm::is_encrypted(&text) {
        return Value::Null;
    }
    Value::Str(text.into())
}

pub fn is_optional(reference: &Node) -> bool {
    reference["optional"].bool() == Some(true)
}
