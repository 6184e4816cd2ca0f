//! The fields of a spec that the API server does not let an update change.
//!
//! The server compares what it has stored: defaults are filled in, an empty list or map is none, equal quantities are
//! equal, and the order of every list counts.

use serde_json::{Value as Json, json};

use super::canonical_quantity;

/// A field below `spec`.
pub struct Immutable {
    pub field: &'static str,
    /// Given the whole spec before and after.
    refuses: fn(&'static str, &Json, &Json) -> bool,
}

impl Immutable {
    /// One with no default.
    pub const fn field(field: &'static str) -> Self {
        Self {
            field,
            refuses: |field, before, after| stored(&before[field]) != stored(&after[field]),
        }
    }

    pub fn refuses(&self, before: &Json, after: &Json) -> bool {
        (self.refuses)(self.field, before, after)
    }
}

/// Of a Deployment, a ReplicaSet and a DaemonSet.
pub const CONTROLLER: &[Immutable] = &[Immutable::field("selector")];

pub const STATEFUL_SET: &[Immutable] = &[
    Immutable::field("selector"),
    Immutable::field("serviceName"),
    Immutable {
        field: "podManagementPolicy",
        refuses: |field, before, after| {
            let default = json!("OrderedReady");
            stored(&before[field]).unwrap_or(default.clone())
                != stored(&after[field]).unwrap_or(default)
        },
    },
    Immutable {
        field: "volumeClaimTemplates",
        refuses: |field, before, after| claims(&before[field]) != claims(&after[field]),
    },
];

pub const SERVICE: &[Immutable] = &[
    Immutable {
        field: "clusterIP",
        // An address that is left out stays as it is. An ExternalName has none.
        refuses: |field, before, after| {
            before["type"] != "ExternalName"
                && stored(&after[field]).is_some_and(|address| address != before[field])
        },
    },
    Immutable {
        field: "loadBalancerClass",
        refuses: |field, before, after| {
            before["type"] == "LoadBalancer"
                && after["type"] == "LoadBalancer"
                && before[field] != after[field]
        },
    },
];

/// Below these fields, an empty value is not the same as none.
const KEPT_WHEN_EMPTY: [&str; 6] = [
    "annotations",
    "apiGroup",
    "labels",
    "matchLabels",
    "storageClassName",
    "volumeAttributesClassName",
];

/// A value without its empty parts. `None` if nothing is left.
fn stored(value: &Json) -> Option<Json> {
    match value {
        Json::Null => None,
        Json::String(text) if text.is_empty() => None,
        Json::Array(items) if items.is_empty() => None,
        Json::Array(items) => Some(
            items
                .iter()
                .map(|item| stored(item).unwrap_or_default())
                .collect(),
        ),
        Json::Object(fields) => {
            let fields = serde_json::Map::from_iter(fields.iter().filter_map(stored_field));
            (!fields.is_empty()).then(|| fields.into())
        }
        other => Some(other.clone()),
    }
}

fn stored_field((key, value): (&String, &Json)) -> Option<(String, Json)> {
    let is_written = !value.is_null() && *value != json!({});
    if KEPT_WHEN_EMPTY.contains(&key.as_str()) && is_written {
        return Some((key.clone(), value.clone()));
    }
    Some((key.clone(), stored(value)?))
}

fn claims(templates: &Json) -> Vec<Json> {
    templates
        .as_array()
        .into_iter()
        .flatten()
        .map(claim)
        .collect()
}

/// Its `apiVersion` and `kind` are not stored.
fn claim(template: &Json) -> Json {
    let mut spec = with_defaults(&template["spec"], json!({"volumeMode": "Filesystem"}));
    for side in ["/resources/limits", "/resources/requests"] {
        let amounts = spec.pointer_mut(side).and_then(Json::as_object_mut);
        for amount in amounts.into_iter().flat_map(|amounts| amounts.values_mut()) {
            let text = amount.as_str().map_or(amount.to_string(), String::from);
            *amount = canonical_quantity(&text).into();
        }
    }
    json!({
        "metadata": with_defaults(&template["metadata"], json!({})),
        "spec": spec,
        "hasSelector": template["spec"]["selector"].is_object(),
        "status": with_defaults(&template["status"], json!({"phase": "Pending"})),
    })
}

fn with_defaults(written: &Json, defaults: Json) -> Json {
    let mut whole = defaults;
    if let Some(Json::Object(written)) = stored(written) {
        for (key, value) in written {
            whole[key] = value;
        }
    }
    whole
}
