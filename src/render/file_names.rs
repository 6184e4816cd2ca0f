//! The file of each object in a rendered folder. Nothing in its name can lead out of the folder, or pass for a separator.

use std::collections::BTreeMap;

use crate::yaml::Node;

pub struct FileName {
    namespace: String,
    kind: String,
    group: String,
    name: String,
}

impl FileName {
    pub fn of(root: &Node, fallback_namespace: Option<&str>) -> Self {
        let metadata = &root["metadata"];
        let api_version = root["apiVersion"].text();
        let (group, _) = api_version.split_once('/').unwrap_or_default();
        let namespace = metadata["namespace"].str().or(fallback_namespace);
        let name = metadata["name"].str();
        Self {
            namespace: encode(namespace.unwrap_or_default()),
            kind: encode(root["kind"].text()),
            group: encode(group),
            name: encode(name.unwrap_or(metadata["generateName"].text())),
        }
    }

    fn with_kind(&self, kind: &str) -> String {
        format!("{}_{kind}_{}.yaml", self.namespace, self.name)
    }
}

fn encode(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-.".contains(&byte) {
            encoded.push(byte.to_ascii_lowercase().into());
        } else {
            encoded.push_str(&format!("%{byte:02x}"));
        }
    }
    encoded
}

/// `NAMESPACE_KIND_NAME.yaml` for each, with `KIND.GROUP` where objects of several groups would share that.
pub fn file_names(objects: &[FileName]) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for object in objects {
        groups
            .entry(object.with_kind(&object.kind))
            .or_default()
            .push(&object.group);
    }
    Vec::from_iter(objects.iter().map(|object| {
        let plain = object.with_kind(&object.kind);
        if object.group.is_empty() || groups[&plain].iter().all(|group| **group == object.group) {
            plain
        } else {
            object.with_kind(&format!("{}.{}", object.kind, object.group))
        }
    }))
}
