//! Rules about what goes into a build, and does not come out of it.

use super::{Finding, Findings};
use crate::deployed::{Layer, Role};
use crate::kube::Location;
use crate::manifests::{Built, Manifests, PlacementSnippet, Shape};
use crate::yaml::{Node, Path, path};

rules! {
    /// Placement in a patch or in a chart's values that no built object has.
    ///
    /// Helm ignores a value that its chart does not read. kustomize drops a patch whose `target` matches nothing, and a
    /// spread constraint that lacks `topologyKey` or `whenUnsatisfiable`, since it merges constraints by the two together.
    /// Neither says a word. A setting that a later patch or file of values replaces is not reported.
    UNREACHED = "build-setting-reaches-no-pod", Warning;
}

pub fn check(manifests: &Manifests) -> Vec<Finding> {
    let mut findings = Findings::new(manifests, None);
    if manifests.builds.is_empty() {
        return Vec::new();
    }
    for id in manifests.ids() {
        for piece in &manifests[id].pieces {
            check_piece(&id.at(piece.path.clone()), piece, &mut findings);
        }
    }
    findings.into_vec()
}

/// A build that takes a setting in, and the position of the layer that holds it.
type Taker<'a> = (&'a Built, usize);

fn check_piece(at: &Location, piece: &PlacementSnippet, findings: &mut Findings) {
    let manifests = findings.manifests;
    let Some(node) = manifests.node(at) else {
        return;
    };
    let takers: Vec<_> = manifests
        .layers_holding(manifests[at.object].file, node.span)
        .collect();
    let is_users = |(built, layer): &Taker| {
        built.is_complete()
            && built.stream.is_some()
            && matches!(built.build.layers[*layer].role, Role::Patch | Role::Values)
    };
    let is_excused =
        |taker: &Taker| is_replaced(manifests, *taker, piece) || is_turned_off(manifests, at);
    let Some(&(built, layer)) = takers.first().filter(|_| takers.iter().all(is_users)) else {
        return;
    };
    let is_lost = |setting: &Node| {
        takers
            .iter()
            .all(|taker| !reaches(manifests, taker.0, piece.shape, setting) && !is_excused(taker))
    };
    let settings = settings(node, piece.shape);
    let lost: Vec<_> = settings
        .iter()
        .filter(|(_, setting)| is_lost(setting))
        .collect();
    let Some((first, setting)) = lost.first() else {
        return;
    };
    let role = built.build.layers[layer].role;
    let message = format!(
        "{} reaches no Pod of {}",
        name(piece.shape),
        built.build.name
    );
    let label = if role == Role::Patch {
        "kustomize drops this"
    } else {
        "the chart does not use this"
    };
    let is_all = lost.len() == settings.len() && role == Role::Values;
    let draft = findings.report(
        &UNREACHED,
        if is_all { at.clone() } else { at.join(first) },
        message,
    );
    let draft = draft.label(label).help(help(role, piece.shape, setting));
    if is_all {
        draft.on_key();
    }
}

fn name(shape: Shape) -> &'static str {
    match shape {
        Shape::Affinity => "this affinity term",
        Shape::Budget => "this disruption budget",
        _ => "this spread constraint",
    }
}

fn help(role: Role, shape: Shape, setting: &Node) -> &'static str {
    let lacks_merge_key = ["topologyKey", "whenUnsatisfiable"]
        .iter()
        .any(|key| setting[key].is_null());
    match role {
        Role::Patch if shape == Shape::Constraints && lacks_merge_key => {
            "give both `topologyKey` and `whenUnsatisfiable`: kustomize merges constraints by the two together"
        }
        Role::Patch => {
            "check that the patch's `target` matches the workload, and that the workload's own constraints are complete"
        }
        _ => {
            "look in the chart's values.yaml for the key that it reads, and for a switch that turns it on"
        }
    }
}

/// Each constraint or term, with its path below the piece.
fn settings(node: &Node, shape: Shape) -> Vec<(Path, &Node)> {
    match shape {
        Shape::Constraints => node
            .items()
            .iter()
            .enumerate()
            .map(|(index, item)| (path![index], item))
            .collect(),
        Shape::Constraint | Shape::Budget => vec![(Path::default(), node)],
        Shape::Affinity => rules_in(node),
        Shape::Opaque => Vec::new(),
    }
}

/// The maps that name a topology key.
fn rules_in(root: &Node) -> Vec<(Path, &Node)> {
    let mut found = Vec::new();
    root.walk(&mut Path::default(), &mut |path, node| {
        if !node["topologyKey"].is_null() {
            found.push((path.clone(), node));
        }
        !matches!(path.field(), "containers" | "volumes")
    });
    found
}

fn reaches(manifests: &Manifests, built: &Built, shape: Shape, setting: &Node) -> bool {
    let stream = built.stream.map_or("", |file| &manifests.files[file].text);
    if shape == Shape::Budget {
        return stream.contains("odDisruptionBudget");
    }
    if setting.entry("$patch").is_some() {
        return true;
    }
    let may_relabel = built.build.layers.iter().any(|layer| {
        layer.role == Role::Edits && mentions(manifests, layer, &["abels", "replacements"])
    });
    manifests.objects_in_stream(built).iter().any(|object| {
        let is_opaque = object
            .pieces
            .iter()
            .any(|piece| piece.shape == Shape::Opaque);
        is_opaque
            || rules_in(&object.root)
                .iter()
                .any(|(_, rule)| has_all(rule, setting, may_relabel))
    })
}

/// Whether the built rule has each value of the setting, but for those that are filled in or rewritten on the way.
fn has_all(rule: &Node, setting: &Node, may_relabel: bool) -> bool {
    let is_kept = |written: &Node, built: &Node| match written.scalar() {
        Some(value) if !value.contains("{{") && !value.contains("${") => {
            built.scalar() == Some(value)
        }
        _ => true,
    };
    let fields = ["topologyKey", "whenUnsatisfiable", "maxSkew", "minDomains"];
    let mut labels = setting["labelSelector"]["matchLabels"].entries().iter();
    fields
        .iter()
        .all(|field| is_kept(&setting[field], &rule[field]))
        && (may_relabel
            || labels.all(|label| {
                is_kept(
                    &label.value,
                    &rule["labelSelector"]["matchLabels"][label.key.as_str()],
                )
            }))
}

/// Whether a later layer writes the same field, or may delete the object.
fn is_replaced(manifests: &Manifests, (built, layer): Taker, piece: &PlacementSnippet) -> bool {
    let words: &[&str] = match piece.shape {
        Shape::Affinity => &["ffinity", "$patch"],
        Shape::Budget => &["DisruptionBudget", "pdb"],
        _ => &["topologySpreadConstraints", "maxSkew", "$patch"],
    };
    let own_key = piece.path.keys().next_back().filter(|key| *key != "value");
    built.build.layers[layer + 1..]
        .iter()
        .any(|later| match later.role {
            Role::Patch | Role::Values | Role::Parameters => {
                mentions(manifests, later, words)
                    || own_key.is_some_and(|key| mentions(manifests, later, &[key]))
                    || mentions(manifests, later, &["enabled: false"])
                        && piece.path.steps().len() > 1
            }
            Role::Edits => mentions(manifests, later, &["replacements", "PatchTransformer"]),
            _ => false,
        })
}

fn mentions(manifests: &Manifests, layer: &Layer, words: &[&str]) -> bool {
    let lines = manifests.text_at(&layer.site).lines();
    let mut contents = lines.map(|line| line.split('#').next().unwrap_or_default());
    contents.any(|content| words.iter().any(|word| content.contains(word)))
}

/// Whether the setting belongs to a part of the chart that the same values switch off.
fn is_turned_off(manifests: &Manifests, at: &Location) -> bool {
    let mut path = at.path.clone();
    while path.pop().is_some() {
        let above = manifests[at.object].root.at(&path);
        if above.is_some_and(|node| node["enabled"].bool() == Some(false)) {
            return true;
        }
    }
    false
}
