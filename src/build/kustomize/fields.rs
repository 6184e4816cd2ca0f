//! Changes to a kustomization's fields, under each of their spellings.

pub use crate::deployed::kustomization::{is_empty, is_field, value_of};
use crate::yaml::{Node, Value};

pub fn values_of_mut<'a>(node: &'a mut Node, field: &str) -> impl Iterator<Item = &'a mut Node> {
    let entries = match &mut node.value {
        Value::Map(entries) => entries.as_mut_slice(),
        _ => &mut [],
    };
    let entries = entries.iter_mut();
    entries.filter_map(move |entry| is_field(&entry.key, field).then_some(&mut entry.value))
}

/// Visits the items of a list under each spelling of a field, and drops those for which `keep` is false.
pub fn retain_items(node: &mut Node, field: &str, mut keep: impl FnMut(&mut Node) -> bool) {
    for list in values_of_mut(node, field) {
        if let Value::List(items) = &mut list.value {
            items.retain_mut(&mut keep);
        }
    }
}

/// Writes a controller's edits into a kustomization, as `kustomize edit` does.
pub fn edit(kustomization: &mut Node, edits: &Node) {
    let entries = edits.entries().iter();
    for entry in entries.filter(|entry| !is_empty(&entry.value)) {
        let mut value = value_of(kustomization, &entry.key).clone();
        kustomization.retain(|key| !is_field(key, &entry.key));
        match &entry.value.value {
            Value::List(items) => {
                if matches!(entry.key.as_str(), "images" | "replicas") {
                    let names = Vec::from_iter(items.iter().map(|new| new["name"].text()));
                    (value.list()).retain(|old| !names.contains(&old["name"].text()));
                }
                value.list().extend(items.iter().cloned());
            }
            Value::Map(entries) => {
                for entry in entries {
                    *value.slot(&entry.key) = entry.value.clone();
                }
            }
            _ => value = entry.value.clone(),
        }
        *kustomization.slot(&entry.key) = value;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_fold_as_in_go() {
        assert!(is_field("PATCHES", "patches") && is_field("re\u{17F}ources", "resources"));
        assert!(!is_field("patch", "patches"));
    }

    #[test]
    fn edits_overwrite_append_and_merge_by_name() {
        let mut file = Node::from(json!({
            "nameprefix": "a-", "patches": [{"path": "a"}], "images": [{"name": "a", "newTag": "1"}, {"name": "b"}],
        }));
        let edits = json!({"namePrefix": "b-", "patches": [{"patch": "b"}], "images": [{"name": "a", "newTag": "2"}]});
        edit(&mut file, &edits.into());
        let expected = json!({
            "namePrefix": "b-", "patches": [{"path": "a"}, {"patch": "b"}],
            "images": [{"name": "b"}, {"name": "a", "newTag": "2"}],
        });
        assert_eq!(file.data(), expected);
    }
}
