//! Generated objects that differ, and what applying them does: restarts, lost addresses and refusals.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::cause::differences;
use super::refused::refusal;
use super::{Broken, EffectGate, Impact, Named, Side, Sides, TargetPair};
use crate::kube::ObjectId;
use crate::systems::bindy::{CONFIG_HASH, RESTART, REVISION_LABEL, ZONES_HASH};
use crate::systems::eck::Awareness;
use crate::systems::{Kind, System};
use crate::wording::list;
use crate::yaml::{self, Node, Path, Step};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Change")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

#[derive(Serialize, JsonSchema)]
pub struct ObjectChange {
    pub change: ChangeKind,
    #[serde(flatten)]
    pub object: Named,
    /// The hunks of a unified diff of its YAML, with keys in order.
    pub diff: String,
}

impl ChangeKind {
    /// For what only this side has.
    pub(super) fn only_on(side: Side) -> Self {
        match side {
            Side::Base => Self::Removed,
            Side::Head => Self::Added,
        }
    }
}

impl std::fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

pub(super) fn compare(scope: &TargetPair, broken: &Broken, impact: &mut Impact) {
    if scope.blind.bindy {
        let why = "a changed file with Bindy objects does not parse";
        return impact.cannot("nameservers and generated objects", why);
    }
    let changed = changed_objects(scope, &unknown_sources(scope, broken, impact));
    if changed.is_empty() {
        return;
    }
    let data = Sides::from_fn(|side| {
        generate(scope, side, |named, root| {
            changed.contains(named).then(|| root.data())
        })
    });
    for named in changed {
        let versions = (data.each()).map(|all| all.get(&named).map(|(_, data)| data));
        let change = match (versions.base, versions.head) {
            (Some(base), Some(head)) if base == head => continue,
            (Some(base), Some(head)) => {
                update(&named, Sides::new(&base["spec"], &head["spec"]), impact);
                ChangeKind::Changed
            }
            (Some(_), None) => {
                removal(scope, &named, impact);
                ChangeKind::Removed
            }
            (None, _) => ChangeKind::Added,
        };
        impact.objects.push(ObjectChange {
            change,
            object: named,
            diff: unified_diff(versions),
        });
    }
}

/// What `keep` makes of each generated object, with the object that it comes from.
fn generate<T: Send>(
    scope: &TargetPair,
    side: Side,
    keep: impl Fn(&Named, &Node) -> Option<T> + Sync,
) -> BTreeMap<Named, (ObjectId, T)> {
    let model = &scope.models[side];
    let mut all = model.generate(|made| {
        kept(
            scope.name_of(side, made.source, &made.root),
            made.source,
            &made.root,
            &keep,
        )
    });
    for search in &model.elasticsearches {
        if model.config.eck.lower && Awareness::cluster_key(search.spec.written).is_some() {
            let root = &search.spec.lowered;
            all.push(kept(
                scope.name_of(side, search.id, root),
                search.id,
                root,
                &keep,
            ));
        }
    }
    all.into_iter().flatten().collect()
}

fn kept<T>(
    named: Named,
    source: ObjectId,
    root: &Node,
    keep: impl Fn(&Named, &Node) -> Option<T>,
) -> Option<(Named, (ObjectId, T))> {
    keep(&named, root).map(|kept| (named, (source, kept)))
}

/// What a broken object stands for is unknown, and so is the rest of its fleet.
fn unknown_sources(scope: &TargetPair, broken: &Broken, impact: &mut Impact) -> BTreeSet<Named> {
    let mut unknown = BTreeSet::new();
    let has_fault = broken.any(|ids| !ids.is_empty());
    // An old fault fails no gate, unless the change touches an object that others are generated from.
    let gates = match has_fault
        && scope
            .changes_any(|object| object.kind.is_ours() && object.meant_for() != System::Cellcast)
    {
        true => EffectGate::OF_NAMESERVERS,
        false => &[],
    };
    for side in Side::BOTH {
        let (model, broken) = (&scope.models[side], &broken[side]);
        for fleet in model.bindy.fleets(&model.config.bindy).0 {
            let servers = fleet.servers.iter().map(|server| server.source());
            let sources = Vec::from_iter(servers.chain([fleet.id]));
            if sources.iter().any(|id| broken.contains(id)) {
                unknown.extend(sources.into_iter().map(|id| scope.identity_of(side, id)));
            }
        }
        for (id, object) in model.target.objects().filter(|(id, _)| broken.contains(id)) {
            unknown.insert(scope.identity_of(side, id));
            impact.cannot_tell(
                gates,
                format!("what {} generates", object.title()),
                format!("it cannot be rendered on the {side} side"),
            );
        }
    }
    unknown
}

/// Only digests are kept for this, which bounds the memory.
fn changed_objects(scope: &TargetPair, unknown: &BTreeSet<Named>) -> BTreeSet<Named> {
    let digests = Sides::from_fn(|side| {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut all = generate(scope, side, |_, root| {
            Some(hasher.hash_one(root.data().to_string()))
        });
        if !unknown.is_empty() {
            all.retain(|_, (source, _)| !unknown.contains(&scope.identity_of(side, *source)));
        }
        all
    });
    let mut names = BTreeSet::from_iter(digests.base.keys().chain(digests.head.keys()));
    names.retain(|named| digests.each().map(|all| Some(all.get(*named)?.1)).differ());
    names.into_iter().cloned().collect()
}

fn update(named: &Named, specs: Sides<&Json>, impact: &mut Impact) {
    let Some(&kind) = Kind::ALL.iter().find(|kind| kind.name() == named.kind) else {
        return;
    };
    if let Some(why) = refusal(kind, specs) {
        impact.refused.push(named.because(why));
    } else if kind == Kind::Deployment {
        let templates = specs.map(|spec| &spec["template"]);
        if templates.differ() && specs.both().iter().all(|spec| spec["replicas"] != 0) {
            let why = format!("{} changed", list(restart_reasons(templates)));
            impact.restarts.push(named.because(why));
        }
    } else if kind == Kind::Service {
        let types = specs.map(|spec| spec["type"].as_str().unwrap_or_default());
        if types.differ() && types.base != "ClusterIP" && types.head != "LoadBalancer" {
            let why = format!("it is no longer a {}, and loses that address", types.base);
            impact.addresses.push(named.because(why));
        }
    }
}

fn removal(scope: &TargetPair, named: &Named, impact: &mut Impact) {
    if named.kind == Kind::Deployment.name() && scope.models.head.config.bindy.generates() {
        let why = "it answers from its old zones until it is deleted; `kubectl apply` does that only with `--prune`";
        impact.unpruned.push(named.because(why));
    }
    if named.kind != Kind::Service.name() {
        return;
    }
    let is_now_written = scope.models.head.target.objects().any(|(_, object)| {
        object.kind == Kind::Service
            && object.name == named.name
            && object.namespace.as_deref().unwrap_or_default() == named.namespace
    });
    if !is_now_written {
        let why = "it is removed, and its address with it";
        impact.addresses.push(named.because(why));
    }
}

fn unified_diff(versions: Sides<Option<&Json>>) -> String {
    let text = versions.map(|data| match data {
        // A compiled zone's ConfigMap is replaced whole, and the answers say what differs in it.
        Some(data) if data["immutable"] != true => yaml::write(&data.clone().into()),
        _ => String::new(),
    });
    crate::line_diff::unified(&text.base, &text.head, 2)
}

fn restart_reasons(templates: Sides<&Json>) -> BTreeSet<String> {
    let changed = differences(templates, &Path::default()).into_iter();
    let mut reasons = BTreeSet::from_iter(
        changed.filter_map(|field| restart_reason(templates.head, &field.path)),
    );
    if reasons.is_empty() {
        reasons.insert("the revision label".into());
    }
    reasons
}

/// `None` for a field that only follows others.
fn restart_reason(template: &Json, path: &Path) -> Option<String> {
    match (path.field(), path.steps()) {
        (REVISION_LABEL, _) => None,
        (CONFIG_HASH, _) => Some("named's configuration".into()),
        (ZONES_HASH, _) => Some("the zones".into()),
        _ if path.keys().any(|key| key == "projected") => None,
        (RESTART, _) => Some("the restart annotation".into()),
        (_, [_, Step::Key(list), Step::Index(index), Step::Key(field), ..])
            if list == "containers" =>
        {
            let container = template["spec"]["containers"][index]["name"].as_str()?;
            Some(format!("`{field}` of the container {container}"))
        }
        _ => Some(format!("the Pod's `{}`", path.keys().nth(1)?)),
    }
}
