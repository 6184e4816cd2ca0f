//! The parameters of one Application, as a generator gives them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value as Json;

use crate::build::template::{GoValue, MapType};
use crate::deployed::BuildLayer;

pub type Parameters = serde_json::Map<String, Json>;

/// The parameters, and where they are written.
#[derive(Clone, Default)]
pub struct GeneratorRow {
    pub parameters: Parameters,
    /// JSON pointers to the maps that Go types as `map[string]string`, which Sprig's functions do not take.
    pub string_maps: Vec<String>,
    pub layers: Vec<BuildLayer>,
    pub reads: Vec<PathBuf>,
}

impl GeneratorRow {
    pub fn of(parameters: Parameters) -> Self {
        Self {
            parameters,
            ..Self::default()
        }
    }

    /// Takes in another row, whose parameters win.
    pub fn overlay(mut self, other: &Self) -> Self {
        overlay(&mut self.parameters, &other.parameters);
        self.string_maps.extend_from_slice(&other.string_maps);
        self.layers.extend_from_slice(&other.layers);
        self.reads.extend_from_slice(&other.reads);
        self
    }

    /// What `.` is in a Go template.
    pub fn go_value(&self) -> GoValue {
        self.go_map(&self.parameters, "")
    }

    fn go_map(&self, entries: &Parameters, pointer: &str) -> GoValue {
        let go_type = if self.string_maps.iter().any(|known| known == pointer) {
            MapType::OfStrings
        } else {
            MapType::OfAny
        };
        let entries = entries.iter();
        GoValue::map(
            go_type,
            entries.map(|(key, value)| (key, self.go_field(value, &format!("{pointer}/{key}")))),
        )
    }

    fn go_field(&self, json: &Json, pointer: &str) -> GoValue {
        match json {
            Json::Object(entries) => self.go_map(entries, pointer),
            Json::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| self.go_field(item, &format!("{pointer}/{index}")))
                .collect(),
            scalar => GoValue::from_json(scalar),
        }
    }
}

fn overlay(under: &mut Parameters, over: &Parameters) {
    for (key, value) in over {
        match (under.get_mut(key), value) {
            (Some(Json::Object(inner)), Json::Object(value)) => overlay(inner, value),
            _ => drop(under.insert(key.clone(), value.clone())),
        }
    }
}

/// Every scalar as Go prints it, under a name such as `a.b.0`.
pub fn flatten(parameters: &Parameters) -> BTreeMap<String, String> {
    let mut flat = BTreeMap::new();
    for (name, value) in parameters {
        add_flat(name.clone(), value, &mut flat);
    }
    flat
}

fn add_flat(name: String, value: &Json, flat: &mut BTreeMap<String, String>) {
    match value {
        Json::Object(entries) => {
            for (key, inner) in entries {
                add_flat(format!("{name}.{key}"), inner, flat);
            }
        }
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                add_flat(format!("{name}.{index}"), item, flat);
            }
        }
        scalar => drop(flat.insert(name, GoValue::from_json(scalar).to_string())),
    }
}
