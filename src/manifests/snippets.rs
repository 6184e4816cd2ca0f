//! Finds placement by its shape, in documents whose kind does not say where it stands.

use crate::kube::Part;
use crate::kube::placement::{self, Bearing, TOPOLOGY_KEY};
use crate::yaml::{Node, Path};

const CONSTRAINTS: &str = Part::Constraints.key();
const AFFINITIES: [&str; 2] = [Part::PodAffinity.key(), Part::PodAntiAffinity.key()];

/// Placement in values, in a patch or in a kind that has no row.
#[derive(Clone, Debug)]
pub struct PlacementSnippet {
    pub path: Path,
    pub shape: SnippetShape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnippetShape {
    /// A list of spread constraints.
    Constraints,
    /// One spread constraint, as a JSON patch adds it.
    Constraint,
    /// The value of `podAffinity` or `podAntiAffinity`.
    Affinity,
    /// A chart's settings for a PodDisruptionBudget.
    Budget,
    /// Text or an operation that bears on placement, and has no shape of its own.
    Opaque,
}

impl SnippetShape {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Constraints => "this list of spread constraints",
            Self::Constraint => "this spread constraint",
            Self::Affinity => "this Pod affinity",
            Self::Budget => "this disruption budget",
            Self::Opaque => "this placement",
        }
    }
}

#[derive(Default)]
pub(super) struct FoundPlacement<'a> {
    pub snippets: Vec<PlacementSnippet>,
    /// Strings that seem to hold YAML with placement in it, such as inline values.
    pub embedded: Vec<(Path, &'a Node)>,
}

pub(super) fn find(root: &Node) -> FoundPlacement<'_> {
    let mut found = FoundPlacement::default();
    root.walk(&mut Path::default(), &mut |path, node| {
        let key = path.own_key();
        if let Some(snippet) = operation(path, node) {
            found.snippets.push(snippet);
            return false;
        }
        if let Some(shape) = shape_of(key, node) {
            let path = path.clone();
            found.snippets.push(PlacementSnippet { path, shape });
            return false;
        }
        if node.str().is_some_and(holds_yaml_placement) {
            found.embedded.push((path.clone(), node));
        }
        // A schema describes placement, and a status reports it.
        !matches!(key, "openAPIV3Schema" | "status")
    });
    found
}

fn shape_of(key: &str, node: &Node) -> Option<SnippetShape> {
    if (key == CONSTRAINTS && has_items(node)) || node.items().first().is_some_and(is_constraint) {
        return Some(SnippetShape::Constraints);
    }
    if is_constraint(node) || (key == CONSTRAINTS && node.text().contains(TOPOLOGY_KEY)) {
        return Some(SnippetShape::Opaque);
    }
    let mut lists = node.entries().iter();
    if AFFINITIES.contains(&anchored(key).unwrap_or(key))
        && lists.any(|list| list.key.contains("DuringScheduling") && has_items(&list.value))
    {
        let mut keys = node.entries().iter().map(|list| list.key.as_str());
        let is_anchored = anchored(key).is_some() || keys.any(|key| anchored(key).is_some());
        return Some(if is_anchored {
            SnippetShape::Opaque
        } else {
            SnippetShape::Affinity
        });
    }
    if placement::bearing([key]) == Some(Bearing::Eviction) && is_enabled_budget(node) {
        return Some(SnippetShape::Budget);
    }
    None
}

fn is_constraint(node: &Node) -> bool {
    !node["maxSkew"].is_null() && node[TOPOLOGY_KEY].str().is_some()
}

fn has_items(node: &Node) -> bool {
    node.items().iter().any(Node::is_map)
}

/// The field in Kyverno's `+(field)`, which adds it where it is absent.
fn anchored(key: &str) -> Option<&str> {
    key.strip_prefix("+(")?.strip_suffix(')')
}

fn is_enabled_budget(node: &Node) -> bool {
    let limits = [&node["minAvailable"], &node["maxUnavailable"]].map(Node::scalar);
    let switches = [&node["enabled"], &node["create"]].map(Node::bool);
    limits.iter().flatten().any(|limit| !limit.is_empty()) && !switches.contains(&Some(false))
}

/// An operation of a JSON patch, whose pointer leads into placement.
fn operation(path: &Path, node: &Node) -> Option<PlacementSnippet> {
    let pointer = node["op"].str().and(node["path"].str())?;
    let steps: Vec<_> = pointer.split('/').collect();
    let at = steps
        .iter()
        .position(|step| *step == CONSTRAINTS || AFFINITIES.contains(step))?;
    let value = &node["value"];
    let shape = match (steps[at], steps.len() - at) {
        (CONSTRAINTS, 1) if value.is_list() => SnippetShape::Constraints,
        (CONSTRAINTS, 2) if value.is_map() => SnippetShape::Constraint,
        (_, 1) if value.is_map() => SnippetShape::Affinity,
        _ => SnippetShape::Opaque,
    };
    let field = if shape == SnippetShape::Opaque {
        "path"
    } else {
        "value"
    };
    Some(PlacementSnippet {
        path: path.then(field),
        shape,
    })
}

fn holds_yaml_placement(text: &str) -> bool {
    if !text.contains(':') || !placement::may_hold_rule(text) {
        return false;
    }
    let pointers = AFFINITIES.iter().chain(&[CONSTRAINTS]);
    let mut signs = Vec::from_iter(pointers.map(|key| format!("/{key}")));
    signs.push(TOPOLOGY_KEY.into());
    placement::first_mention(text, &signs).is_some()
}
