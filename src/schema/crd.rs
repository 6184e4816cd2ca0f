//! Wraps a kind's spec in a CustomResourceDefinition, or in a JSON Schema for editors.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::{Nulls, Shape};
use crate::yaml::Node;

/// What a kind is called, and where it is served.
#[derive(Clone, Copy)]
pub struct Names {
    pub group: &'static str,
    pub kind: &'static str,
    /// The stored version first.
    pub versions: &'static [&'static str],
    pub cluster_scoped: bool,
}

/// What the objects of a kind may hold.
pub struct Schema {
    pub spec: LazyLock<Shape>,
    pub requires_spec: bool,
    /// The schema of `status`, if the kind has one.
    pub status: Option<fn() -> Json>,
    /// `None` for a kind that is never applied to a cluster.
    pub crd: Option<Crd>,
}

pub struct Crd {
    pub plural: &'static str,
    pub short_names: &'static [&'static str],
    pub columns: &'static [Column],
    /// CEL rules on the whole object.
    pub admission_rules: Option<fn() -> Json>,
}

/// A column of `kubectl get`: its title, type and JSON path.
pub type Column = (&'static str, &'static str, &'static str);

pub const READY: Column = (
    "Ready",
    "string",
    r#".status.conditions[?(@.type=="Ready")].status"#,
);

impl Schema {
    /// The `spec` of an object, as far as it can be read. `None` if it has none.
    pub fn read<T: DeserializeOwned>(&self, root: &Node) -> Option<T> {
        let spec = Some(&root["spec"]).filter(|spec| spec.is_map())?;
        self.spec.read_lenient(spec)
    }

    pub fn custom_resource_definition(&self, names: Names) -> Option<Json> {
        let crd = self.crd.as_ref()?;
        let versions = names.versions.iter();
        Some(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{}", crd.plural, names.group)},
            "spec": {
                "group": names.group,
                "scope": if names.cluster_scoped { "Cluster" } else { "Namespaced" },
                "names": {
                    "kind": names.kind,
                    "listKind": format!("{}List", names.kind),
                    "plural": crd.plural,
                    "singular": names.kind.to_lowercase(),
                    "shortNames": crd.short_names,
                },
                "versions": Json::from_iter(versions.map(|served| self.version(names, crd, served))),
            },
        }))
    }

    fn version(&self, names: Names, crd: &Crd, served: &str) -> Json {
        let stored = names.versions[0];
        let mut version = json!({"name": served, "served": true, "storage": served == stored});
        if served != stored {
            version["deprecated"] = true.into();
            version["deprecationWarning"] = format!("use {}/{stored}", names.group).into();
        }
        let columns = crd.columns.iter();
        version["additionalPrinterColumns"] = columns
            .map(|(title, of, path)| json!({"name": title, "type": of, "jsonPath": path}))
            .collect();
        if self.status.is_some() {
            version["subresources"] = json!({"status": {}});
        }
        version["schema"] = json!({"openAPIV3Schema": self.open_api(crd)});
        version
    }

    fn open_api(&self, crd: &Crd) -> Json {
        let spec = self.spec.open_api();
        let mut root = json!({"type": "object", "description": spec["description"]});
        root["properties"] = json!({
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
        });
        if self.requires_spec {
            root["required"] = json!(["spec"]);
        }
        if let Some(rules) = crd.admission_rules {
            root["x-kubernetes-validations"] = rules();
        }
        if let Some(status) = self.status {
            root["properties"]["status"] = status();
        }
        root
    }

    pub fn for_editors(&self, names: Names) -> Json {
        let versions = names.versions.iter();
        let api_versions = versions.map(|version| format!("{}/{version}", names.group));
        let mut required = vec!["apiVersion", "kind", "metadata"];
        if self.requires_spec {
            required.push("spec");
        }
        let mut schema = json!({
            "title": names.kind,
            "type": "object",
            "additionalProperties": false,
            "required": required,
            "properties": {
                "apiVersion": {"enum": Json::from_iter(api_versions)},
                "kind": {"const": names.kind},
                "metadata": {"type": "object"},
                "spec": self.spec.json_schema(),
            },
        });
        if self.status.is_some() {
            schema["properties"]["status"] = json!({"type": "object"});
        }
        schema
    }
}

/// Controllers own the status, so whatever they write there is kept.
pub fn open_status() -> Json {
    json!({
        "type": "object",
        "description": "Written by the controller.",
        "x-kubernetes-preserve-unknown-fields": true,
    })
}

pub fn status_with_conditions() -> Json {
    let mut condition = Shape::of::<Condition>(Nulls::Refused).open_api();
    condition["x-kubernetes-preserve-unknown-fields"] = true.into();
    condition["description"] = "One aspect of the object's state.".into();
    if let Some(fields) = condition["properties"].as_object_mut() {
        for field in fields.values_mut().filter_map(Json::as_object_mut) {
            field.shift_remove("description");
        }
    }
    let mut status = open_status();
    status["properties"] = json!({
        "observedGeneration": {"type": "integer", "format": "int64"},
        "conditions": {
            "type": "array",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
            "items": condition,
        },
    });
    status
}
