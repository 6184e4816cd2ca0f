//! What can be judged of a piece of placement: its own text, less all that a chart or an operator may read otherwise.

use crate::kube::{Location, ObjectId, PREFERRED, Part, REQUIRED, label};
use crate::manifests::{Object, PlacementSnippet, SnippetShape};
use crate::wording::is_near;
use crate::yaml::{Node, Path, Value};

/// Takes the place of a label's key or value that is filled in later.
pub(super) const STAND_IN: &str = "filled-in-later";

/// A piece as a field of a Pod.
pub(super) struct SnippetSample {
    pub part: Part,
    pub node: Node,
    pub at: Location,
    /// How many levels were put around what is written, to make it a list of constraints.
    wrappers: usize,
}

/// Every field of a constraint or an affinity, with what it holds.
const FIELDS: [(&str, FieldContent); 20] = [
    ("maxSkew", FieldContent::Number),
    ("minDomains", FieldContent::Number),
    ("weight", FieldContent::Number),
    ("whenUnsatisfiable", FieldContent::Word),
    ("nodeAffinityPolicy", FieldContent::Word),
    ("nodeTaintsPolicy", FieldContent::Word),
    ("operator", FieldContent::Word),
    ("topologyKey", FieldContent::Key),
    ("key", FieldContent::Key),
    ("labelSelector", FieldContent::Map),
    ("namespaceSelector", FieldContent::Map),
    ("podAffinityTerm", FieldContent::Map),
    ("matchLabels", FieldContent::Labels),
    ("matchExpressions", FieldContent::Maps),
    (REQUIRED, FieldContent::Maps),
    (PREFERRED, FieldContent::Maps),
    ("values", FieldContent::Names),
    ("namespaces", FieldContent::Names),
    ("matchLabelKeys", FieldContent::Names),
    ("mismatchLabelKeys", FieldContent::Names),
];

#[derive(Clone, Copy)]
enum FieldContent {
    Number,
    Word,
    Key,
    Map,
    Labels,
    Maps,
    Names,
}

impl SnippetSample {
    /// `None` if the piece has no shape to judge.
    pub fn of(id: ObjectId, object: &Object, snippet: &PlacementSnippet) -> Option<Self> {
        let mut above = snippet.path.clone();
        above.pop();
        let (written, holder) = (object.root.at(&snippet.path)?, object.root.at(&above)?);
        let is_operation = holder["op"].str().is_some();
        if is_operation && !matches!(holder["op"].text(), "add" | "replace") {
            return None;
        }
        let mut at = id.at(snippet.path.clone());
        let (part, mut node, wrappers) = match snippet.shape {
            SnippetShape::Constraints => (Part::Constraints, written.clone(), 0),
            SnippetShape::Affinity => (Part::PodAntiAffinity, written.clone(), 0),
            SnippetShape::Opaque if is_operation => {
                at = id.at(above.then("value"));
                (Part::Constraints, one_field(holder)?, 2)
            }
            SnippetShape::Constraint | SnippetShape::Opaque if written.is_map() => {
                (Part::Constraints, list_of(written.clone()), 1)
            }
            SnippetShape::Constraint | SnippetShape::Opaque | SnippetShape::Budget => return None,
        };
        // Kubernetes gets a patch or a whole Pod spec as it is. Anything else may have fields of its own.
        let is_strict = holder["containers"].is_list()
            || (is_operation && !holder["path"].text().contains("/values/"));
        match part {
            Part::Constraints => keep_constraints(&mut node, is_strict),
            _ => keep_fields(&mut node, is_strict),
        }
        Some(Self {
            part,
            node,
            at,
            wrappers,
        })
    }

    /// Where a path of the sample is written. `None` if the sample has nothing there.
    pub fn written_at(&self, path: &Path) -> Option<Location> {
        let below = path.steps().strip_prefix(self.at.path.steps())?;
        self.node
            .at(&below.to_vec().into())
            .filter(|node| !node.is_null())?;
        Some(self.at.join(&below.get(self.wrappers..)?.to_vec().into()))
    }
}

fn list_of(item: Node) -> Node {
    Node {
        value: Value::List(vec![item]),
        ..Node::default()
    }
}

/// A constraint with just the field that an operation of a JSON patch sets.
fn one_field(operation: &Node) -> Option<Node> {
    let steps: Vec<_> = operation["path"].text().split('/').collect();
    let field = match steps[..] {
        [.., "topologySpreadConstraints", _, field] | [.., field @ "topologyKey"] => field,
        _ => return None,
    };
    let mut constraint = Node::default();
    *constraint.slot(field) = operation["value"].clone();
    Some(list_of(constraint))
}

fn keep_constraints(list: &mut Node, is_strict: bool) {
    keep_maps(list, is_strict);
    if !is_strict {
        // Some charts take the labels alone, and write the selector around them.
        for constraint in list.list() {
            constraint.retain(|field| !matches!(field, "matchLabels" | "matchExpressions"));
        }
    }
}

/// What is left out becomes null, so that the rest keeps its place.
fn keep_maps(list: &mut Node, is_strict: bool) {
    for item in list.list() {
        keep_fields(item, is_strict);
    }
}

fn keep_fields(map: &mut Node, is_strict: bool) {
    let Value::Map(entries) = &mut map.value else {
        *map = Node::default();
        return;
    };
    let present: Vec<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    entries.retain_mut(
        |entry| match FIELDS.iter().find(|(name, _)| *name == entry.key) {
            Some((_, holds)) => keep_value(&mut entry.value, *holds, is_strict),
            None => {
                let is_plain = entry.key.chars().all(|c| c.is_ascii_alphanumeric());
                let mut absent = FIELDS
                    .iter()
                    .filter(|(name, _)| !present.iter().any(|key| key == name));
                is_plain && (is_strict || absent.any(|(name, _)| is_slip(&entry.key, name)))
            }
        },
    );
}

/// A chart's `topologyKeys` is a setting of its own, and no slip.
fn is_slip(key: &str, name: &str) -> bool {
    name.len() > 6
        && key.strip_suffix('s') != Some(name)
        && is_near(key, name, (name.len() / 4).min(4))
}

/// Returns whether the value can be judged. One that a template or a policy fills in or matches cannot.
fn keep_value(node: &mut Node, holds: FieldContent, is_strict: bool) -> bool {
    match holds {
        FieldContent::Number => {
            return node.int().is_some() || (is_strict && node.text().parse::<i64>().is_ok());
        }
        FieldContent::Word => {
            return !node.text().is_empty() && node.text().chars().all(|c| c.is_ascii_alphabetic());
        }
        FieldContent::Key => return label::key_fault(node.text()).is_none(),
        FieldContent::Map | FieldContent::Labels if !node.is_map() => return false,
        FieldContent::Maps | FieldContent::Names if !node.is_list() => return false,
        FieldContent::Map => keep_fields(node, is_strict),
        FieldContent::Maps => keep_maps(node, is_strict),
        FieldContent::Labels => {
            let mut labels = label::read(node);
            labels.retain(|key, value| {
                label::key_fault(key)
                    .or(label::value_fault(value))
                    .is_none()
            });
            let is_text: Vec<_> = labels
                .into_keys()
                .filter(|key| node[key].str().is_some())
                .collect();
            node.retain(|key| is_text.iter().any(|kept| kept == key));
        }
        FieldContent::Names => {
            for name in node
                .list()
                .iter_mut()
                .filter(|key| label::key_fault(key.text()).is_some())
            {
                *name = STAND_IN.into();
            }
        }
    }
    true
}
