//! How one map is laid over another.

use super::Node;

/// What a null in the upper map means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Null {
    /// It is a value like any other, as between Helm's files of values.
    Replaces,
    /// It says nothing, as in a typed object whose field is not set.
    IsIgnored,
}

impl Node {
    /// Lays `upper` over this. Maps are merged, and all else is replaced.
    pub fn merge(&mut self, upper: &Node, null: Null) {
        for entry in upper.entries() {
            if entry.value.is_null() && null == Null::IsIgnored {
                continue;
            }
            let slot = self.slot(&entry.key);
            if slot.is_map() && entry.value.is_map() {
                slot.merge(&entry.value, null);
            } else {
                *slot = entry.value.clone();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_merge_lists_replace_and_null_does_as_it_is_told() {
        for (null, b) in [(Null::Replaces, json!(null)), (Null::IsIgnored, json!(2))] {
            let mut lower = Node::from(json!({"map": {"a": 1, "b": 2}, "list": [1, 2]}));
            lower.merge(&json!({"map": {"b": null}, "list": [3]}).into(), null);
            assert_eq!(lower.data(), json!({"map": {"a": 1, "b": b}, "list": [3]}));
        }
    }
}
