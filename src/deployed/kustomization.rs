//! What the fields of a kustomization are for. Their names are read as kustomize reads them: without regard to case.

use crate::yaml::{Node, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldUse {
    /// It changes no object.
    Description,
    /// Files of objects, and folders with a kustomization.
    Resources,
    Components,
    Patches,
    /// It adds objects.
    Generator,
    /// Files, folders or text with the configuration of plugins, which add objects or change them.
    GeneratorPlugins,
    TransformerPlugins,
    Validators,
    /// Files that tell kustomize of kinds.
    Schemas,
    /// It changes no object's name, labels or spec, but for its images.
    MildEdit,
    /// Any field that is not in the table.
    Edit,
}

const FIELDS: [(&str, FieldUse); 23] = [
    ("apiVersion", FieldUse::Description),
    ("kind", FieldUse::Description),
    ("metadata", FieldUse::Description),
    ("sortOptions", FieldUse::Description),
    ("buildMetadata", FieldUse::Description),
    ("resources", FieldUse::Resources),
    ("bases", FieldUse::Resources),
    ("components", FieldUse::Components),
    ("patches", FieldUse::Patches),
    ("patchesJson6902", FieldUse::Patches),
    ("patchesStrategicMerge", FieldUse::Patches),
    ("configMapGenerator", FieldUse::Generator),
    ("secretGenerator", FieldUse::Generator),
    ("helmCharts", FieldUse::Generator),
    ("helmGlobals", FieldUse::Generator),
    ("generators", FieldUse::GeneratorPlugins),
    ("transformers", FieldUse::TransformerPlugins),
    ("validators", FieldUse::Validators),
    ("crds", FieldUse::Schemas),
    ("namespace", FieldUse::MildEdit),
    ("images", FieldUse::MildEdit),
    ("commonAnnotations", FieldUse::MildEdit),
    ("generatorOptions", FieldUse::MildEdit),
];

impl FieldUse {
    pub fn of(key: &str) -> Self {
        let known = FIELDS.iter().find(|(field, _)| is_field(key, field));
        known.map_or(Self::Edit, |(_, field_use)| *field_use)
    }
}

/// The fields of a kustomization or a Component that are not blank.
pub struct Kustomization<'a> {
    root: &'a Node,
}

impl<'a> Kustomization<'a> {
    pub fn new(root: &'a Node) -> Self {
        Self { root }
    }

    fn fields(&self) -> impl Iterator<Item = (FieldUse, &'a Node)> + use<'a> {
        let entries = self.root.entries().iter();
        let given = entries.filter(|entry| !is_empty(&entry.value));
        given.map(|entry| (FieldUse::of(&entry.key), &entry.value))
    }

    /// The entries of the lists that have one of these uses.
    pub fn entries(&self, uses: &[FieldUse]) -> impl Iterator<Item = &'a Node> {
        let lists = self.fields().filter(|(usage, _)| uses.contains(usage));
        lists.flat_map(|(_, list)| list.items())
    }

    /// The entries that may name a folder.
    pub fn listed(&self) -> impl Iterator<Item = &'a Node> {
        use FieldUse::{Components, GeneratorPlugins, Resources, TransformerPlugins, Validators};
        self.entries(&[
            Resources,
            Components,
            GeneratorPlugins,
            TransformerPlugins,
            Validators,
        ])
    }

    fn has_any(&self, uses: &[FieldUse]) -> bool {
        self.fields().any(|(usage, _)| uses.contains(&usage))
    }

    /// Whether it yields what it lists just as that is.
    pub fn only_lists(&self) -> bool {
        use FieldUse::{Components, Description, Resources};
        self.fields()
            .all(|(usage, _)| matches!(usage, Description | Resources | Components))
    }

    /// Whether its own text writes values into objects, beside its patches, generators and plugins.
    pub fn has_own_edits(&self) -> bool {
        self.has_any(&[FieldUse::MildEdit, FieldUse::Edit])
    }

    /// Whether it may change the name, the labels or the spec of an object that it lists.
    pub fn may_change_objects(&self) -> bool {
        use FieldUse::{Components, Edit, Patches, TransformerPlugins};
        self.has_any(&[Components, Patches, TransformerPlugins, Edit])
    }

    pub fn is_component(&self) -> bool {
        value_of(self.root, "kind").text() == "Component"
    }

    /// Whether the file only has the name, as one that holds a Flux Kustomization does.
    pub fn is_foreign(&self) -> bool {
        let group = self.root["apiVersion"].text().split('/').next();
        !matches!(group, Some("" | "kustomize.config.k8s.io")) && self.root["spec"].is_map()
    }
}

/// Whether Go's JSON decoder would put this key in that field.
pub fn is_field(key: &str, field: &str) -> bool {
    key.chars().map(fold).eq(field.chars().map(fold))
}

/// The Kelvin sign and the long s are the two letters beyond ASCII that fold into it.
fn fold(letter: char) -> char {
    match letter {
        '\u{212A}' => 'k',
        '\u{17F}' => 's',
        other => other.to_ascii_lowercase(),
    }
}

/// The value of a field, or null. Of several spellings, the last counts.
pub fn value_of<'a>(node: &'a Node, field: &str) -> &'a Node {
    let entry = node
        .entries()
        .iter()
        .rfind(|entry| is_field(&entry.key, field));
    entry.map_or(&node[field], |entry| &entry.value)
}

pub fn is_empty(node: &Node) -> bool {
    match &node.value {
        Value::Null => true,
        Value::Str(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(entries) => entries.is_empty(),
        _ => false,
    }
}
