//! A ResourceSet of the Flux operator: its resources, filled in once for each of its inputs.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::{Value as Json, json};

use super::Reconciliation;
use crate::build::first_document;
use crate::build::gitops::argo::slugify;
use crate::build::gitops::object::{GitOpsKind, GitOpsObject};
use crate::build::gitops::resolver::Resolver;
use crate::build::make::identity;
use crate::build::spec::BuildSource;
use crate::build::template::{Dialect, Engine, GoValue, MissingKey, unknown};
use crate::deployed::LayerRole;
use crate::gap::Reason;
use crate::yaml::{self, Documents, MAX_FILE_BYTES, Node};

const OPENING: &str = "<<";
const SWITCH: &str = "fluxcd.controlplane.io/reconcile";

impl Reconciliation<'_> {
    pub(super) fn resource_set(&mut self) {
        let (set, rows) = (self.object, self.input_rows());
        if rows.is_empty() && !self.build.missing.is_empty() {
            return;
        }
        match render(set, &rows) {
            Ok(stream) => {
                let layer = set.sourced(set.spec()).layer(LayerRole::Element);
                self.build.layers.push(layer);
                self.build.sources.push(BuildSource::Rendered(stream));
            }
            Err(cause) => {
                let message = format!("{} cannot be filled in: {cause}", set.title());
                let help = "mend its templates; `flux-operator build resourceset` shows the fault";
                self.lack(Reason::BuildFailed, &set.root, message, help);
            }
        }
    }
}

/// The folders of this repository that its Kustomizations deploy.
pub fn folders_of_set(resolver: &Resolver, set: &GitOpsObject) -> Vec<PathBuf> {
    let [BuildSource::Rendered(stream)] = &super::build_spec(resolver, set).sources[..] else {
        return Vec::new();
    };
    let mut folders = Vec::new();
    for mut object in GitOpsObject::all_in(resolver.context, stream, &set.text, &set.origin, false)
    {
        if object.kind == GitOpsKind::Kustomization {
            object.lineage = set.lineage.clone();
            folders.extend(super::local_folder(resolver, &object));
        }
    }
    folders
}

/// Of two objects with one name, the first counts.
fn render(set: &GitOpsObject, rows: &[Json]) -> Result<String, String> {
    let spec = set.spec();
    let mut stream = String::new();
    let mut seen = HashSet::new();
    for step in spec["steps"].items().iter().chain([spec]) {
        let templates = step["resources"].items().iter();
        for template in templates.chain([&step["resourcesTemplate"]]) {
            for row in rows {
                for mut object in objects_of(template, &InputDialect(GoValue::from_json(row)))? {
                    let is_off = object["metadata"]["annotations"][SWITCH].text() == "disabled";
                    if !is_off && seen.insert(identity(&object)) {
                        add_common_labels(&mut object, spec);
                        stream += &format!("---\n{}", yaml::write(&object));
                    }
                }
                if stream.len() > MAX_FILE_BYTES {
                    return Err(format!("it yields more than {} MiB", MAX_FILE_BYTES >> 20));
                }
            }
        }
    }
    Ok(stream)
}

fn add_common_labels(object: &mut Node, spec: &Node) {
    for label in spec["commonMetadata"]["labels"].entries() {
        *object.slot("metadata").slot("labels").slot(&label.key) = label.value.clone();
    }
}

/// A template is one object, or a text of any number.
fn objects_of(template: &Node, dialect: &InputDialect) -> Result<Vec<Node>, String> {
    if template.is_map() {
        let mut object = template.clone();
        fill(&mut object, dialect)?;
        return Ok(vec![object]);
    }
    let mut objects = Vec::new();
    for document in Documents::new(&dialect.render(template.text())?) {
        let root = document.root.map_err(|problem| problem.message)?;
        if !root.is_null() {
            objects.push(root);
        }
    }
    Ok(objects)
}

/// The operator writes an object as YAML, fills that text and reads it again. So a string that needs no quotes can
/// become any value.
fn fill(node: &mut Node, dialect: &InputDialect) -> Result<(), String> {
    match &mut node.value {
        yaml::Value::Str(text) if text.contains(OPENING) => {
            let filled = dialect.render(text)?;
            *node = if needs_quotes(text) {
                filled.as_str().into()
            } else {
                first_document(&format!("value: {filled}"))?["value"].clone()
            };
        }
        yaml::Value::List(items) => {
            for item in items {
                fill(item, dialect)?;
            }
        }
        yaml::Value::Map(entries) => {
            for entry in entries {
                entry.key = dialect.render(&entry.key)?.into();
                fill(&mut entry.value, dialect)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn needs_quotes(text: &str) -> bool {
    let read = first_document(&format!("value: {text}"));
    text.contains('\n') || !read.is_ok_and(|read| read["value"].str() == Some(text))
}

/// Go's templates between `<<` and `>>`, with one row of inputs.
struct InputDialect(GoValue);

impl InputDialect {
    fn render(&self, text: &str) -> Result<String, String> {
        if !text.contains(OPENING) {
            return Ok(text.into());
        }
        let rendered = Engine::new(self).render(text, &GoValue::from_json(&json!(null)));
        let rendered = rendered.map_err(|error| error.message)?;
        match rendered.undecided.first() {
            Some(block) => Err(format!("a condition rests on `{}`", block.name)),
            None => Ok(unknown::with_stand_ins(&rendered.text)),
        }
    }
}

impl Dialect for InputDialect {
    fn delimiters(&self) -> [&'static str; 2] {
        [OPENING, ">>"]
    }

    fn has_function(&self, name: &str) -> bool {
        matches!(name, "inputs" | "slugify" | "toYaml" | "mustToYaml")
    }

    fn call(&self, name: &str, arguments: &[GoValue]) -> Result<Option<GoValue>, String> {
        const LONGEST_LABEL: i64 = 63;
        Ok(match (name, arguments) {
            ("inputs", []) => Some(self.0.clone()),
            ("slugify", [GoValue::Str(text)]) => Some(slugify(text, LONGEST_LABEL, true)),
            ("toYaml" | "mustToYaml", [value]) => Some(value.to_yaml().into()),
            _ => None,
        })
    }

    fn missing_key(&self) -> MissingKey {
        MissingKey::Error
    }
}
