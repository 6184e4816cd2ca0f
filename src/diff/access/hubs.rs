//! Which objects make up one hub, on each side.

use std::collections::{BTreeMap, BTreeSet};

use super::HubChange;
use crate::diff::pairing::Pairing;
use crate::diff::{Impact, Side, Sides};
use crate::kube::ObjectId;
use crate::lint::{Project, Subject, TargetSpec};
use crate::manifests::{Object, Target};
use crate::model::Model;
use crate::systems::cellcast::{Hub, Objects, Registry, runs_hub};
use crate::systems::{Kind, System};
use crate::wording::list;

/// What one target holds of a hub.
#[derive(Clone)]
pub(super) struct HubObjects<'a> {
    target: Option<&'a str>,
    is_declared: bool,
    ids: Sides<Vec<ObjectId>>,
    /// The kinds that either side has.
    kinds: BTreeSet<Kind>,
}

fn bears_on_hub(object: &Object) -> bool {
    let containers = object.root["spec"]["template"]["spec"]["containers"].items();
    object.kind.system() == System::Cellcast
        || (object.kind == Kind::Deployment && containers.iter().any(runs_hub))
}

/// Policies, cells and the hub itself are often built apart. So a target with policies, unless it is a declared one,
/// borrows the kinds that it lacks from the targets that have no policy.
pub(super) fn inputs<'a>(
    projects: Sides<&Project>,
    divisions: &[Sides<TargetSpec<'a>>],
) -> Vec<HubObjects<'a>> {
    let all = divisions.iter().map(|pair| HubObjects::of(projects, pair));
    let (mut whole, lenders): (Vec<_>, Vec<_>) = all
        .filter(|input| !input.kinds.is_empty())
        .partition(|input| input.is_declared || input.kinds.contains(&Kind::PlacementPolicy));
    let mut lent = BTreeSet::new();
    for borrower in whole.iter_mut().filter(|input| !input.is_declared) {
        for (at, lender) in lenders.iter().enumerate() {
            if lender.kinds.is_disjoint(&borrower.kinds) {
                lent.insert(at);
                for side in Side::BOTH {
                    borrower.ids[side].extend(&lender.ids[side]);
                }
            }
        }
    }
    let unlent = lenders
        .into_iter()
        .enumerate()
        .filter(|(at, _)| !lent.contains(at));
    whole.extend(unlent.map(|(_, lender)| lender));
    whole
}

impl<'a> HubObjects<'a> {
    fn of(projects: Sides<&Project>, divisions: &Sides<TargetSpec<'a>>) -> Self {
        let mut kinds = BTreeSet::new();
        let ids = Sides::from_fn(|side| {
            let manifests = &projects[side].manifests;
            let mut ids = divisions[side].objects(manifests);
            ids.retain(|id| bears_on_hub(&manifests[*id]) && !manifests[*id].is_fragment());
            kinds.extend(ids.iter().map(|id| manifests[*id].kind));
            ids
        });
        Self {
            target: divisions.head.name,
            is_declared: divisions.head.is_declared,
            ids,
            kinds,
        }
    }

    fn has_changed(&self, projects: Sides<&Project>) -> bool {
        let objects = Sides::from_fn(|side| {
            let manifests = &projects[side].manifests;
            let content = |id: &ObjectId| {
                let object = &manifests[*id];
                (
                    &manifests.file_of(*id).name,
                    &object.namespace,
                    object.root.data(),
                )
            };
            Vec::from_iter(self.ids[side].iter().map(content))
        });
        objects.differ() || projects.map(|project| &project.config.hub).differ()
    }
}

pub(super) fn compare(projects: Sides<&Project>, input: &HubObjects, impact: &mut Impact) {
    if !input.has_changed(projects) {
        return;
    }
    let targets = Sides::from_fn(|side| {
        let (manifests, ids) = (&projects[side].manifests, input.ids[side].iter().copied());
        Target::new(manifests, input.target, ids, input.target.is_some())
    });
    for target in targets.each().both() {
        let mut copies = target.conflicts.iter().chain(&target.alternatives);
        if let Some((id, _)) =
            copies.find(|(id, _)| Subject::Policies.includes(&target.manifests[*id]))
        {
            let why = format!("{} is defined twice", target.manifests[*id].title());
            return impact.cannot_tell_access("access", why);
        }
    }
    let folders = Pairing::new(targets.each()).0;
    let copies = Sides::from_fn(|side| {
        let is_ours = |id: &ObjectId| Subject::Policies.includes(&projects[side].manifests[*id]);
        BTreeMap::from_iter(folders[side].iter().filter(|(id, _)| is_ours(id)))
    });
    if copies.base.is_empty() && copies.head.is_empty() {
        let models = projects
            .zip(targets)
            .map(|(project, target)| project.model(target));
        by_namespace(models.each(), input.target, impact);
    } else {
        by_folder(projects, input, &copies, impact);
    }
}

/// Each folder that has its own copy of a cellcast object is a hub of its own.
fn by_folder(
    projects: Sides<&Project>,
    input: &HubObjects,
    copies: &Sides<BTreeMap<&ObjectId, &String>>,
    impact: &mut Impact,
) {
    let mut titles = BTreeMap::<&String, BTreeSet<String>>::new();
    for side in Side::BOTH {
        for (id, folder) in &copies[side] {
            let title = projects[side].manifests[**id].title();
            titles.entry(folder).or_default().insert(title);
        }
    }
    let all = BTreeSet::from_iter(titles.values().flatten().cloned());
    for (folder, own) in &titles {
        if *own != all {
            impact.cannot_tell_access(
                format!(
                    "access through {} as seen from {folder}",
                    list(all.difference(own))
                ),
                "they have copies in several other folders; list `targets` in strew.yaml",
            );
        }
        let models = Sides::from_fn(|side| {
            let is_seen = |id: &ObjectId| copies[side].get(id).is_none_or(|home| home == folder);
            let ids = input.ids[side].iter().copied().filter(is_seen);
            projects[side].model(Target::new(&projects[side].manifests, None, ids, true))
        });
        by_namespace(models.each(), Some(folder), impact);
    }
}

/// Where no hub is known, the objects of each namespace may be the ones that it reads.
fn by_namespace(models: Sides<&Model>, target: Option<&str>, impact: &mut Impact) {
    let mut compare = |registries: Sides<&Registry>| {
        let change = HubChange {
            registries,
            manifests: models.map(Model::manifests),
            target: target.map(String::from),
        };
        change.compare(impact);
    };
    if models.both().iter().any(|it| it.registry().hub.known)
        || models.both().iter().all(|it| it.registries.len() == 1)
    {
        return compare(models.map(Model::registry));
    }
    let empty = Registry::new(Hub::default(), Objects::default());
    let registries = models.both().into_iter().flat_map(|it| &it.registries);
    for namespace in BTreeSet::from_iter(registries.map(|it| &it.hub.namespace)) {
        compare(models.map(|model| {
            let mut registries = model.registries.iter();
            let own = registries.find(|it| it.hub.namespace == *namespace);
            own.unwrap_or(&empty)
        }));
    }
}
