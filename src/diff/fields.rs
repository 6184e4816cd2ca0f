//! What is left of an object once all that cannot bear on placement is taken away.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::Sides;
use crate::kube::placement::{self, Bearing, Evidence, PlacementField};
use crate::manifests::Object;
use crate::systems::Kind;
use crate::yaml::{Node, Path, path};

/// By a route that names each list item after its `name`, so that it is the same wherever the item stands.
#[derive(Default)]
pub(super) struct NamedFields {
    by_route: BTreeMap<String, FieldValue>,
    is_of_unknown_kind: bool,
}

pub(super) struct FieldValue {
    pub path: Path,
    /// `None` in a kind that is placement as a whole.
    pub bearing: Option<Bearing>,
    value: Json,
}

/// Whether the kind has no other use than to count, place or guard Pods.
pub(super) fn is_all_placement(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::PodDisruptionBudget | Kind::HorizontalPodAutoscaler | Kind::ScaledObject
    ) || is_surroundings(kind)
}

/// Whether the kind decides where the Pods of any workload fit.
pub(super) fn is_surroundings(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Node
            | Kind::NodePool
            | Kind::PersistentVolume
            | Kind::StorageClass
            | Kind::ResourceQuota
            | Kind::LimitRange
            | Kind::PriorityClass
            | Kind::RuntimeClass
    )
}

pub(super) fn of(object: &Object) -> NamedFields {
    let mut fields = NamedFields {
        by_route: BTreeMap::new(),
        is_of_unknown_kind: object.kind == Kind::Other,
    };
    let root = &object.root;
    fields.search(
        &root["metadata"]["annotations"],
        &path!["metadata", "annotations"],
        "annotations",
    );
    if !is_all_placement(object.kind) {
        fields.search(&root["spec"], &path!["spec"], "spec");
        return fields;
    }
    for entry in root.entries() {
        match entry.key.as_str() {
            "apiVersion" | "kind" | "metadata" | "status" | "description" => {}
            "spec" => {
                for field in entry.value.entries() {
                    fields.add_whole(root, path!["spec", field.key.as_str()]);
                }
            }
            key => fields.add_whole(root, path![key]),
        }
    }
    if object.kind == Kind::Node {
        fields.add_whole(root, path!["metadata", "labels"]);
        fields.add_whole(root, path!["status", "allocatable"]);
    }
    fields
}

impl NamedFields {
    /// Each field that differs, on the sides that have it.
    pub fn differences(fields: Sides<&Self>) -> Vec<Sides<Option<&FieldValue>>> {
        let routes = BTreeSet::from_iter(
            fields
                .base
                .by_route
                .keys()
                .chain(fields.head.by_route.keys()),
        );
        let pairs = routes
            .into_iter()
            .map(|route| fields.map(|all| all.by_route.get(route)));
        pairs
            .filter(|pair| pair.map(|field| field.map(|field| &field.value)).differ())
            .collect()
    }

    fn add_whole(&mut self, root: &Node, path: Path) {
        if let Some(node) = root.at(&path) {
            self.add(path.to_string(), path, None, node);
        }
    }

    fn add(&mut self, route: String, path: Path, bearing: Option<Bearing>, node: &Node) {
        let value = canonical(node.data());
        if !value.is_null() && (self.is_of_unknown_kind || !is_default(path.field(), &value)) {
            self.by_route.insert(
                route,
                FieldValue {
                    path,
                    bearing,
                    value,
                },
            );
        }
    }

    fn search(&mut self, node: &Node, at: &Path, route: &str) {
        for entry in node.entries() {
            let key = entry.key.as_str();
            let (path, route) = (at.then(key), format!("{route}.{key}"));
            match placement::field(key).filter(|field| self.counts(field, &entry.value)) {
                // Which labels count depends on the selectors, so those are compared on the Pod sets.
                Some(field) if field.name == "labels" => {}
                Some(field) => self.add(route, path, Some(field.bears_on), &entry.value),
                None if key == "resources" && !self.is_of_unknown_kind => {
                    self.add_implied_requests(&entry.value, &path, &route);
                    self.search(&entry.value, &path, &route);
                }
                None => self.search(&entry.value, &path, &route),
            }
        }
        for (index, item) in node.items().iter().enumerate() {
            let name = item["name"].scalar().unwrap_or_else(|| index.to_string());
            self.search(item, &at.then(index), &format!("{route}[{name}]"));
        }
    }

    /// In a kind that strew does not know, a name such as `selector` tells nothing, and `instances` only with a number.
    fn counts(&self, field: &PlacementField, value: &Node) -> bool {
        !self.is_of_unknown_kind
            || field.evidence >= Evidence::Placement
            || (field.bears_on == Bearing::Count && value.int().is_some())
    }

    /// A limit is also the request, where none is written.
    fn add_implied_requests(&mut self, resources: &Node, at: &Path, route: &str) {
        for limit in resources["limits"].entries() {
            let name = limit.key.as_str();
            if resources["requests"][name].is_null() {
                let path = at.then("limits").then(name);
                self.add(
                    format!("{route}.limits.{name}"),
                    path,
                    Some(Bearing::Nodes),
                    &limit.value,
                );
            }
        }
    }
}

/// Without the order of keys and items, and without what is empty. An empty selector does mean something.
fn canonical(value: Json) -> Json {
    match value {
        Json::Array(items) if items.is_empty() => Json::Null,
        Json::Array(items) => {
            let mut items = Vec::from_iter(items.into_iter().map(canonical));
            items.sort_by_cached_key(Json::to_string);
            Json::Array(items)
        }
        Json::Object(fields) => {
            let mut kept = serde_json::Map::new();
            for (name, value) in fields {
                let is_selector = name.ends_with("Selector") && value.is_object();
                match canonical(value) {
                    Json::Null if is_selector => drop(kept.insert(name, "all".into())),
                    Json::Null => {}
                    value => drop(kept.insert(name, value)),
                }
            }
            kept.sort_keys();
            if kept.is_empty() {
                Json::Null
            } else {
                Json::Object(kept)
            }
        }
        scalar => scalar,
    }
}

/// Whether leaving the field out means the same.
fn is_default(field: &str, value: &Json) -> bool {
    match field {
        "replicas" | "parallelism" => *value == 1,
        "strategy" | "updateStrategy" => *value == serde_json::json!({"type": "RollingUpdate"}),
        "podManagementPolicy" => *value == "OrderedReady",
        "schedulerName" => *value == "default-scheduler",
        "minReadySeconds" => *value == 0,
        "hostNetwork" | "paused" => *value == false,
        _ => *value == "",
    }
}
