//! Pairs the hubs on the two sides of a change.

use std::collections::{BTreeMap, BTreeSet};

use super::{AccessDirection, HubChange};
use crate::diff::pairing::Pairing;
use crate::diff::{EffectGate, Impact, Side, Sides};
use crate::kube::ObjectId;
use crate::lint::{HubParts, PredictionTopic, Project, TargetSpec};
use crate::manifests::Target;
use crate::model::discover_hub;
use crate::systems::cellcast::{Hub, Objects, Registry};
use crate::trace::Tracer;
use crate::wording::list;

/// One hub on both sides.
#[derive(Clone)]
struct HubInput<'a> {
    target: Option<&'a str>,
    tracers: Sides<Tracer<'a>>,
    ids: Sides<Vec<ObjectId>>,
    /// What `strew.yaml` says of it.
    settings: Sides<Option<&'a Hub>>,
}

pub(super) fn compare_all<'a>(
    projects: Sides<&'a Project>,
    target_specs: &[Sides<TargetSpec<'a>>],
    impact: &mut Impact,
) {
    let manifests = projects.map(|project| &project.manifests);
    let settings = projects.map(|project| project.config.hub.as_ref());
    let parts = Sides::from_fn(|side| {
        HubParts::new(manifests[side], target_specs.iter().map(|pair| &pair[side]))
    });
    let whole = HubInput {
        target: None,
        tracers: projects.map(Project::tracer),
        ids: Sides::default(),
        settings,
    };
    for (target, ids) in hubs(parts.each()) {
        let input = HubInput {
            target,
            ids,
            ..whole.clone()
        };
        compare(&input, impact);
        // `strew.yaml` changes nothing in the cluster, whose hub may well run as before.
        if settings.differ() {
            let settings = settings.map(|_| settings.base);
            add_gains(&HubInput { settings, ..input }, impact);
        }
    }
    if parts.any(HubParts::is_one_hub_in_pieces) {
        let ids = parts.each().map(HubParts::read_by_all);
        add_gains(&HubInput { ids, ..whole }, impact);
    }
    if projects.base.config.name.is_some() && settings.map(admission).differ() {
        let why = "they say which policies and callers count, and strew cannot see whether the hub itself changes with them";
        impact.cannot_tell_access("the change to the `hub` settings", why);
    }
}

/// The settings that decide whose tokens the hub takes, and which policies it reads.
fn admission(settings: Option<&Hub>) -> Option<impl PartialEq> {
    let hub = settings?;
    let issuers = hub.issuers.iter().flatten();
    let mut issuers = Vec::from_iter(issuers.map(|issuer| (&*issuer.url, issuer.provider.name())));
    issuers.sort_unstable();
    Some((&hub.namespace, issuers, hub.audience.as_deref()))
}

/// Each target with policies on either side, with what it borrows; then those that lend to none.
fn hubs<'a>(parts: Sides<&HubParts<'a>>) -> Vec<(Option<&'a str>, Sides<Vec<ObjectId>>)> {
    let pairs = parts.base.parts.iter().zip(&parts.head.parts);
    let (holders, others): (Vec<_>, Vec<_>) = pairs
        .map(|(base, head)| Sides { base, head })
        .partition(|pair| pair.base.has_policy || pair.head.has_policy);
    let (mut hubs, mut read) = (Vec::new(), Sides::<BTreeSet<ObjectId>>::default());
    for pair in holders {
        let ids = Sides::from_fn(|side| parts[side].read_by(pair[side]));
        for side in Side::BOTH {
            read[side].extend(&ids[side]);
        }
        hubs.push((pair.head.name, ids));
    }
    for pair in others {
        let mut sides = pair.zip(read.each()).both().into_iter();
        if sides.any(|(part, read)| part.objects.iter().any(|id| !read.contains(id))) {
            hubs.push((pair.head.name, pair.map(|part| part.objects.clone())));
        }
    }
    hubs
}

/// For another way in which the cluster may have it. Only what it opens besides is listed.
fn add_gains(input: &HubInput, impact: &mut Impact) {
    let mut other = Impact::default();
    compare(input, &mut other);
    let known = impact.access.iter();
    let known = BTreeSet::from_iter(
        known.map(|known| (known.change, known.caller.clone(), known.cell.clone())),
    );
    for change in other.access.into_effects() {
        let key = (change.change, change.caller.clone(), change.cell.clone());
        if change.change == AccessDirection::Gained && !known.contains(&key) {
            impact.access.push(change);
        }
    }
    if !impact.trips(EffectGate::Access) {
        impact.openings.extend(other.openings.into_effects());
        let lifetimes = other.lifetimes.into_effects();
        impact
            .lifetimes
            .extend(lifetimes.filter(|change| change.is_longer));
    }
}

impl HubInput<'_> {
    fn has_changed(&self) -> bool {
        let objects = Sides::from_fn(|side| {
            let manifests = self.tracers[side].manifests();
            Vec::from_iter(self.ids[side].iter().map(|id| {
                let (object, file) = (&manifests[*id], manifests.file_of(*id));
                (&file.name, &object.namespace, object.root.data())
            }))
        });
        objects.differ() || self.settings.differ()
    }
}

fn compare(input: &HubInput, impact: &mut Impact) {
    if !input.has_changed() {
        return;
    }
    let targets = Sides::from_fn(|side| {
        let manifests = input.tracers[side].manifests();
        let ids = input.ids[side].iter().copied();
        Target::new(manifests, input.target, ids, input.target.is_some())
    });
    for target in targets.each().both() {
        let mut copies = target.conflicts.iter().chain(&target.alternatives);
        if let Some((id, _)) =
            copies.find(|(id, _)| PredictionTopic::Policies.includes(&target.manifests[*id]))
        {
            let why = format!("{} is defined twice", target.manifests[*id].title());
            return impact.cannot_tell_access("access", why);
        }
    }
    let folders = Pairing::new(targets.each()).0;
    let copies = Sides::from_fn(|side| {
        let mut ours = BTreeMap::from_iter(&folders[side]);
        ours.retain(|id, _| PredictionTopic::Policies.includes(&input.tracers[side][**id]));
        ours
    });
    if copies.base.is_empty() && copies.head.is_empty() {
        by_namespace(input, targets.each(), input.target, impact);
    } else {
        by_folder(input, &copies, impact);
    }
}

/// Each folder that has its own copy of a cellcast object is a hub of its own.
fn by_folder(input: &HubInput, copies: &Sides<BTreeMap<&ObjectId, &String>>, impact: &mut Impact) {
    let mut titles = BTreeMap::<&String, BTreeSet<String>>::new();
    for side in Side::BOTH {
        for (id, folder) in &copies[side] {
            let title = input.tracers[side][**id].title();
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
        let targets = Sides::from_fn(|side| {
            let all = input.ids[side].iter().copied();
            let ids = all.filter(|id| copies[side].get(id).is_none_or(|home| home == folder));
            Target::new(input.tracers[side].manifests(), None, ids, true)
        });
        by_namespace(input, targets.each(), Some(folder), impact);
    }
}

/// Where no hub is known, the objects of each namespace may be the ones that it reads.
fn by_namespace(
    input: &HubInput,
    targets: Sides<&Target>,
    name: Option<&str>,
    impact: &mut Impact,
) {
    let found = Sides::from_fn(|side| discover_hub(targets[side], input.settings[side]).registries);
    let all = found.each().both();
    let empty = Registry::new(Hub::default(), Objects::default());
    let mut pairs = Vec::new();
    if all.iter().any(|side| side[0].hub.known) || all.iter().all(|side| side.len() == 1) {
        pairs.push(found.each().map(|side| &side[0]));
    } else {
        let registries = all.into_iter().flatten();
        for namespace in BTreeSet::from_iter(registries.map(|registry| &registry.hub.namespace)) {
            pairs.push(found.each().map(|side| {
                let own = side
                    .iter()
                    .find(|registry| registry.hub.namespace == *namespace);
                own.unwrap_or(&empty)
            }));
        }
    }
    for registries in pairs {
        let change = HubChange {
            registries,
            tracers: input.tracers,
            target: name.map(String::from),
        };
        change.compare(impact);
    }
}
