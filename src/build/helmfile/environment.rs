//! An environment's values, and what a template sees of them.

use serde_json::Value as Json;

use super::fields::StateFields;
use super::reader::{ContentKind, StateReader};
use super::{lacks, refused, unknowns, unpassed};
use crate::build::files::RootedPath;
use crate::kube::Unknown;

use crate::build::helm::encrypted_values;
use crate::build::spec::SourcedNode;
use crate::build::template::{GoValue, MapType, MissingKey};
use crate::deployed::{BuildGap, BuildLayer, LayerRole};
use crate::gap::Reason;
use crate::kube::Labels;
use crate::paths::has_extension;
use crate::yaml::{Node, Null, Path};

#[derive(Clone, Default)]
pub struct Environment {
    pub name: String,
    pub kube_context: String,
    /// The state's own `values`, the environment's, and those that a parent passes. A later one wins.
    defaults: Node,
    values: Node,
    passed: Node,
    /// Where they are written.
    pub layers: Vec<BuildLayer>,
    /// The placement in them, though a later layer may replace it.
    rules: Vec<(Path, SourcedNode)>,
    /// Some values are encrypted or absent, so a key that seems to be missing may be there.
    is_partial: bool,
    /// Why its releases would mislead if they were built.
    pub blocker: Option<BuildGap>,
}

/// A list of values to be read.
struct ValuesList<'a> {
    entries: Vec<SourcedNode>,
    folder: &'a RootedPath,
    may_be_missing: bool,
    /// `mergeStrategy: fallback`.
    first_wins: bool,
}

impl<'a> ValuesList<'a> {
    fn of(fields: &StateFields, folder: &'a RootedPath) -> Self {
        Self {
            entries: fields.items("values"),
            folder,
            may_be_missing: false,
            first_wins: false,
        }
    }
}

impl Environment {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// That of a nested state, which gets nothing but the `values` of its entry in `helmfiles`.
    pub fn of_child(
        &self,
        reader: &mut StateReader,
        entry: &StateFields,
        folder: &RootedPath,
    ) -> Self {
        let mut child = Self::named(&self.name);
        let list = ValuesList::of(entry, folder);
        // The parent's template may have put its own values into the entry.
        if !list.entries.is_empty() {
            child.layers.clone_from(&self.layers);
        }
        child.passed = child.read(reader, &list, &Self::named(&self.name).data());
        child.blocker = self.blocker.clone().or(child.blocker);
        child
    }

    /// Takes in one part of a state, and what that part declares for this environment.
    pub fn add(
        &mut self,
        reader: &mut StateReader,
        part: &StateFields,
        declared: &StateFields,
        folder: &RootedPath,
    ) {
        let data = self.data();
        let mut list = ValuesList::of(part, folder);
        let defaults = self.read(reader, &list, &data);
        self.defaults.merge(&defaults, Null::Replaces);
        list.entries = declared.items("values");
        list.may_be_missing = tolerates_missing_files(&[declared, part]);
        list.first_wins = declared.text("mergeStrategy") == "fallback";
        let values = self.read(reader, &list, &data);
        self.values = overlaid(&self.values, &values);
        for entry in declared.items("secrets") {
            reader.add_gap(encrypted_values(entry.node.text(), entry.site.clone()));
            match keys_of_secrets(reader, folder, &entry) {
                Some(keys) => self.values.merge(&keys, Null::Replaces),
                None => self.is_partial = true,
            }
        }
        if self.kube_context.is_empty() {
            self.kube_context = declared.text("kubeContext");
        }
    }

    fn read(&mut self, reader: &mut StateReader, list: &ValuesList, data: &TemplateData) -> Node {
        let mut merged = Node::default();
        let mut data = data.clone();
        for entry in &list.entries {
            // What cannot be read blocks the environment. The state is read on, to learn which charts it names.
            let maps = maps_of(reader, list, entry, &data).unwrap_or_else(|gap| {
                self.blocker.get_or_insert(gap);
                self.is_partial = true;
                Vec::new()
            });
            for values in maps {
                self.layers.push(values.layer(LayerRole::Element));
                self.rules.extend(unpassed::rules_in(&values));
                if list.first_wins {
                    merged = overlaid(&values.node, &merged);
                    data.values = overlaid(&merged, &self.merged()).data();
                } else {
                    merged.merge(&values.node, Null::Replaces);
                }
            }
        }
        merged
    }

    /// The constraints and affinity terms that are among its values in the end. None, if it is blocked.
    pub fn rules(&self) -> Vec<&SourcedNode> {
        if self.rules.is_empty() || self.blocker.is_some() {
            return Vec::new();
        }
        let merged = self.merged();
        let rules = self.rules.iter();
        let kept =
            rules.filter(|(path, rule)| merged.at(path).map(Node::data) == Some(rule.node.data()));
        kept.map(|(_, rule)| rule).collect()
    }

    fn merged(&self) -> Node {
        overlaid(&overlaid(&self.defaults, &self.values), &self.passed)
    }

    pub fn data(&self) -> TemplateData {
        TemplateData {
            environment: self.name.clone(),
            kube_context: self.kube_context.clone(),
            values: self.merged().data(),
            missing_key: if self.is_partial {
                MissingKey::Unknown
            } else {
                MissingKey::Error
            },
            overrides: Default::default(),
            release: None,
        }
    }
}

/// SOPS leaves the keys readable, so each value under them is unknown. `None` if the file is not at hand.
fn keys_of_secrets(reader: &StateReader, folder: &RootedPath, entry: &SourcedNode) -> Option<Node> {
    let keys = reader.context.document_in(&folder.join(entry.node.text()));
    let mut keys = Some(keys).filter(Node::is_map)?;
    keys.retain(|key| key != "sops");
    unknowns::forget_scalars(&mut keys, "secrets");
    Some(keys)
}

fn maps_of(
    reader: &mut StateReader,
    list: &ValuesList,
    entry: &SourcedNode,
    data: &TemplateData,
) -> Result<Vec<SourcedNode>, BuildGap> {
    if entry.node.is_map() {
        return Ok(vec![entry.clone()]);
    }
    let (site, name) = (&entry.site, entry.node.str());
    let name = name.ok_or_else(|| refused(site, "an entry of `values` is a path or a map"))?;
    let mut maps = Vec::new();
    for place in reader.files_named(list.folder, name, site, list.may_be_missing)? {
        let file = reader.read(&place, site)?;
        if has_extension(&place.path, &["hcl"]) {
            let help = "write the values in YAML, or accept this gap with a suppression comment";
            let message = "strew does not read values in HCL";
            return Err(lacks(Reason::NotOffline, site, message, help));
        }
        if Unknown::is_encrypted(&file.text) {
            return Err(encrypted_values(name, site.clone()));
        }
        // helmfile reads no further than the first document.
        let documents = reader.maps_in(&file, ContentKind::EnvironmentValues, data)?;
        maps.extend(documents.into_iter().next());
    }
    Ok(maps)
}

/// Maps merge, and a null is kept only where it replaces nothing.
fn overlaid(lower: &Node, upper: &Node) -> Node {
    let mut merged = upper.clone();
    merged.merge(lower, Null::Replaces);
    merged.merge(upper, Null::IsIgnored);
    merged
}

/// As the first of these that has a `missingFileHandler` says.
pub fn tolerates_missing_files(levels: &[&StateFields]) -> bool {
    let mut levels = levels.iter();
    let handler = levels.find_map(|fields| fields.last("missingFileHandler"));
    handler.is_some_and(|handler| handler.node.text() != "Error")
}

/// What `.` is in a template.
#[derive(Clone)]
pub struct TemplateData {
    environment: String,
    kube_context: String,
    pub values: Json,
    pub missing_key: MissingKey,
    /// The state's own `namespace`, `kubeContext` and `chart`, which only a release sees.
    pub overrides: [String; 3],
    pub release: Option<ReleaseData>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct ReleaseData {
    pub name: String,
    pub namespace: String,
    pub chart: String,
    pub version: String,
    pub kube_context: String,
    pub labels: Labels,
}

impl TemplateData {
    /// A new one each time, since a template can change it.
    pub fn go_value(&self) -> GoValue {
        let values = match &self.values {
            Json::Null => GoValue::from_yaml(&serde_json::json!({})),
            values => GoValue::from_yaml(values),
        };
        let environment = [
            ("Name", self.environment.as_str().into()),
            ("KubeContext", self.kube_context.as_str().into()),
            ("Values", values.clone()),
        ];
        let [namespace, kube_context, chart] = &self.overrides;
        let mut fields = vec![
            ("Environment", GoValue::map(MapType::Struct, environment)),
            ("Namespace", namespace.as_str().into()),
            ("StateValues", values.clone()),
            ("Values", values),
        ];
        if let Some(release) = &self.release {
            fields.extend([
                ("Release", release.go_value()),
                ("KubeContext", kube_context.as_str().into()),
                ("Chart", chart.as_str().into()),
            ]);
        }
        GoValue::map(MapType::Struct, fields)
    }
}

impl ReleaseData {
    fn go_value(&self) -> GoValue {
        let labels = self
            .labels
            .iter()
            .map(|(key, value)| (key, value.as_str().into()));
        let fields = [
            ("Name", self.name.as_str().into()),
            ("Namespace", self.namespace.as_str().into()),
            ("Chart", self.chart.as_str().into()),
            ("ChartVersion", self.version.as_str().into()),
            ("KubeContext", self.kube_context.as_str().into()),
            ("Labels", GoValue::map(MapType::OfStrings, labels)),
        ];
        GoValue::map(MapType::Struct, fields)
    }
}
