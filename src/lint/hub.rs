//! Which objects make up each cellcast hub, and which PolicyTests bind it. `check`, `diff`, `place` and `policy` all ask here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Project, TargetSpec};
use crate::deployed::BuildId;
use crate::failure::{Failure, Result};

use crate::kube::ObjectId;
use crate::manifests::{Built, Manifests, Object, Provenance, Target};
use crate::paths::is_kustomization;
use crate::systems::cellcast::runs_hub;
use crate::systems::{Kind, System};
use crate::wording::code_list;

/// What each target of one revision holds of a hub.
pub struct HubParts<'a> {
    manifests: &'a Manifests,
    pub parts: Vec<HubPart<'a>>,
}

pub struct HubPart<'a> {
    /// The target's.
    pub name: Option<&'a str>,
    /// Its cellcast objects, and any Deployment that runs the hub.
    pub objects: Vec<ObjectId>,
    pub has_policy: bool,
    tests: Vec<ObjectId>,
    builds: Vec<BuildId>,
}

/// All that one hub reads, and the PolicyTests that it is held to.
#[derive(Clone)]
pub struct HubSpec<'a> {
    pub name: Option<&'a str>,
    pub objects: Vec<ObjectId>,
    pub tests: Vec<ObjectId>,
}

impl Project {
    /// Of every target, since one that `--target` names may borrow from the others.
    pub fn hub_parts(&self) -> HubParts<'_> {
        let mut objects = self.manifests.objects.iter();
        let target_specs = if !objects.any(|object| is_cellcast(object) || is_test(object)) {
            Vec::new()
        } else if self.selects_builds() {
            self.divide(std::iter::empty())
        } else {
            self.target_specs()
        };
        HubParts::new(&self.manifests, &target_specs)
    }

    /// One for each target that holds policies. If none does, one with all that there is.
    pub fn hubs(&self) -> Vec<HubSpec<'_>> {
        self.hub_parts().hubs(self.target.as_deref())
    }

    /// The one hub that a question is about.
    pub fn hub(&self) -> Result<Target<'_>> {
        let hubs = self.hubs();
        let mut objects = hubs.iter().flat_map(|hub| &hub.objects);
        if hubs.len() > 1 && objects.any(|id| is_built_policy(&self.manifests[*id])) {
            let names = code_list(hubs.iter().filter_map(|hub| hub.name));
            let help = format!("pass `--target` with one of {names}, or name its folder");
            return Err(Failure::new("several targets hold policies").help(help));
        }
        Ok(HubSpec::joined(hubs).target(&self.manifests))
    }
}

impl<'a> HubSpec<'a> {
    /// With the patches that no build applied, since any of them may be meant for it.
    pub fn target(&self, manifests: &'a Manifests) -> Target<'a> {
        let patches = manifests
            .loose
            .iter()
            .filter(|id| manifests[**id].is_fragment());
        let ids = self.objects.iter().chain(&self.tests).chain(patches);
        let ids = BTreeSet::from_iter(ids.copied());
        Target::new(manifests, self.name, ids.into_iter(), true)
    }

    fn joined(hubs: Vec<Self>) -> Self {
        let objects = BTreeSet::from_iter(hubs.iter().flat_map(|hub| &hub.objects));
        let tests = BTreeSet::from_iter(hubs.iter().flat_map(|hub| &hub.tests));
        Self {
            name: match &hubs[..] {
                [only] => only.name,
                _ => None,
            },
            objects: objects.into_iter().copied().collect(),
            tests: tests.into_iter().copied().collect(),
        }
    }
}

impl<'a> HubPart<'a> {
    fn new(manifests: &Manifests, target_spec: &TargetSpec<'a>) -> Self {
        let mut objects = target_spec.objects(manifests);
        let tests = Vec::from_iter(objects.extract_if(.., |id| is_test(&manifests[*id])));
        objects.retain(|id| bears_on_hub(&manifests[*id]));
        Self {
            name: target_spec.name,
            has_policy: objects.iter().any(|id| is_policy(&manifests[*id])),
            objects,
            tests,
            builds: target_spec.builds.clone(),
        }
    }

    /// Such as `prod`, for `cells/overlays/prod`.
    fn short_name(&self) -> Option<&'a str> {
        self.name?.rsplit('/').next()
    }

    fn may_lend(&self) -> bool {
        !self.objects.is_empty() && (!self.has_policy || self.name.is_none())
    }
}

impl<'a> HubParts<'a> {
    pub fn new<'d>(
        manifests: &'a Manifests,
        target_specs: impl IntoIterator<Item = &'d TargetSpec<'a>>,
    ) -> Self
    where
        'a: 'd,
    {
        let parts = target_specs.into_iter();
        Self {
            manifests,
            parts: parts.map(|part| HubPart::new(manifests, part)).collect(),
        }
    }

    /// What the hub of a target reads. Policies, cells and the hub itself are often written apart, so it borrows from
    /// the targets that have no policy, and from what is in no target.
    pub fn read_by(&self, borrower: &HubPart) -> Vec<ObjectId> {
        let own = Vec::from_iter(borrower.objects.iter().map(|id| &self.manifests[*id]));
        let kinds = FxHashSet::from_iter(own.iter().map(|object| object.kind));
        let held = FxHashSet::from_iter(own.iter().map(|object| title(object)));
        let is_plain = !own.iter().any(|object| is_built_policy(object));

        let mut read = borrower.objects.clone();
        let mut lent = FxHashMap::<_, &Object>::default();
        for lender in self.lenders(borrower) {
            for &id in &lender.objects {
                let object = &self.manifests[id];
                let is_shared =
                    lender.name.is_none() || (is_plain && object.provenance == Provenance::Written);
                let is_wanted = !kinds.contains(&object.kind) || is_shared;
                if !is_wanted || is_policy(object) || held.contains(&title(object)) {
                    continue;
                }
                let earlier = lent.insert(title(object), object);
                if earlier.is_none_or(|earlier| earlier.root.data() != object.root.data()) {
                    read.push(id);
                }
            }
        }
        read.sort_unstable();
        read
    }

    /// Of several that hold the same objects, as overlays do, only the one that is named like the borrower, if one is.
    fn lenders(&self, borrower: &HubPart) -> Vec<&HubPart<'a>> {
        let others = self.parts.iter().filter(|part| part.name != borrower.name);
        let (mut namesakes, rest): (Vec<_>, Vec<_>) = others
            .filter(|part| part.may_lend())
            .partition(|part| part.short_name() == borrower.short_name());
        let taken = FxHashSet::from_iter(namesakes.iter().flat_map(|part| self.titles(part)));
        namesakes.extend(
            rest.into_iter()
                .filter(|part| !self.titles(part).any(|title| taken.contains(&title))),
        );
        namesakes
    }

    fn titles(&self, part: &HubPart) -> impl Iterator<Item = (Kind, &'a str)> {
        part.objects.iter().map(|id| title(&self.manifests[*id]))
    }

    pub(super) fn has_tests(&self) -> bool {
        self.parts.iter().any(|part| !part.tests.is_empty())
    }

    /// Those that bind only an overlay which was not built, so that no hub has them.
    pub fn stranded_tests(&self) -> Vec<ObjectId> {
        let held = BTreeSet::from_iter(self.hubs(None).into_iter().flat_map(|hub| hub.tests));
        let all = self.parts.iter().flat_map(|part| &part.tests);
        all.copied().filter(|test| !held.contains(test)).collect()
    }

    fn holders(&self) -> impl Iterator<Item = &HubPart<'a>> {
        self.parts.iter().filter(|part| part.has_policy)
    }

    /// Whether the policies are plainly written in several folders that share no object, as teams keep those of one hub.
    pub fn is_one_hub_in_pieces(&self) -> bool {
        let mut seen = FxHashSet::default();
        let mut objects = self.holders().flat_map(|part| &part.objects);
        self.holders().count() > 1
            && objects.all(|id| {
                let object = &self.manifests[*id];
                !is_built_policy(object) && seen.insert(title(object))
            })
    }

    /// All that the targets with policies read.
    pub fn read_by_all(&self) -> Vec<ObjectId> {
        let read = BTreeSet::from_iter(self.holders().flat_map(|part| self.read_by(part)));
        read.into_iter().collect()
    }

    /// With `selected`, only that of the target with this name.
    pub fn hubs(&self, selected: Option<&'a str>) -> Vec<HubSpec<'a>> {
        let mut parts = Vec::from_iter(&self.parts);
        parts.retain(|part| selected.is_none() || part.name == selected);
        let (bound, free) = self.bind_tests(selected.is_some());
        let mut hubs = Vec::new();
        for part in parts.iter().filter(|part| part.has_policy) {
            let own_tests = bound.get(&part.name).into_iter().flatten();
            hubs.push(HubSpec {
                name: part.name,
                objects: self.read_by(part),
                tests: own_tests.copied().collect(),
            });
        }
        if hubs.is_empty() {
            return vec![HubSpec {
                name: selected,
                objects: parts.iter().flat_map(|part| part.objects.clone()).collect(),
                tests: free,
            }];
        }
        if self.is_one_hub_in_pieces() && bound.is_empty() {
            hubs = vec![HubSpec::joined(hubs)];
        }
        for hub in &mut hubs {
            hub.tests.extend(&free);
        }
        let hubs = hubs.into_iter();
        hubs.flat_map(|hub| self.split_by_folder(hub)).collect()
    }

    /// The tests that bind only some targets, by target; and those that bind all.
    fn bind_tests(
        &self,
        is_narrowed: bool,
    ) -> (BTreeMap<Option<&'a str>, Vec<ObjectId>>, Vec<ObjectId>) {
        let (mut bound, mut free) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for part in &self.parts {
            for &test in &part.tests {
                let owners = if part.has_policy && part.name.is_some() {
                    vec![part.name]
                } else {
                    self.overlays_around(test, is_narrowed)
                };
                if owners.is_empty() {
                    free.push(test);
                }
                for owner in owners {
                    bound.entry(owner).or_default().push(test);
                }
            }
        }
        (bound, free)
    }

    /// The targets that are built from the nearest folder around a test, of those that hold policies or may. If the run
    /// `is_narrowed` to one target, the others were not built.
    fn overlays_around(&self, test: ObjectId, is_narrowed: bool) -> Vec<Option<&'a str>> {
        for folder in self.manifests.file_of(test).path.ancestors().skip(1) {
            let mut owners = Vec::new();
            for part in &self.parts {
                let mut builds = part.builds.iter().map(|id| &self.manifests[*id]);
                if builds.any(|built| {
                    let is_unknown =
                        built.lacks_objects() || (is_narrowed && built.objects.is_empty());
                    (part.has_policy || is_unknown) && is_built_from(built, folder)
                }) {
                    owners.push(part.name);
                }
            }
            if !owners.is_empty() {
                return owners;
            }
        }
        Vec::new()
    }

    /// In no target, each folder with its own copy of an object is a hub of its own.
    fn split_by_folder(&self, hub: HubSpec<'a>) -> Vec<HubSpec<'a>> {
        let mut homes = FxHashMap::<_, BTreeSet<&Path>>::default();
        for id in &hub.objects {
            let folders = homes.entry(self.manifests[*id].identity()).or_default();
            folders.extend(self.manifests.file_of(*id).path.parent());
        }
        let repeated = homes.into_values().filter(|folders| folders.len() > 1);
        let folders = BTreeSet::from_iter(repeated.flatten());
        if hub.name.is_some() || folders.is_empty() {
            return vec![hub];
        }
        let mut hubs = Vec::new();
        for folder in &folders {
            let mut own = hub.clone();
            for ids in [&mut own.objects, &mut own.tests] {
                ids.retain(|id| {
                    let mut around = self.manifests.file_of(*id).path.ancestors().skip(1);
                    let home = around.find(|above| folders.contains(above));
                    home.is_none_or(|home| home == *folder)
                });
            }
            hubs.push(own);
        }
        hubs
    }
}

fn is_built_from(built: &Built, folder: &Path) -> bool {
    let mut beside = built
        .build
        .reads
        .iter()
        .filter(|file| file.parent() == Some(folder));
    built.build.root == folder
        || beside.any(|file| is_kustomization(file) || file.ends_with("Chart.yaml"))
}

/// The hub reads one namespace, so this tells its objects apart.
fn title(object: &Object) -> (Kind, &str) {
    (object.kind, &object.name)
}

fn is_cellcast(object: &Object) -> bool {
    object.meant_for() == System::Cellcast
}

fn is_test(object: &Object) -> bool {
    object.meant_for() == System::Strew
}

fn bears_on_hub(object: &Object) -> bool {
    let is_hub = object.kind == Kind::Deployment
        && (object.root["spec"]["template"]["spec"]["containers"]
            .items()
            .iter())
        .any(runs_hub);
    (is_cellcast(object) || is_hub) && !object.is_fragment()
}

fn is_policy(object: &Object) -> bool {
    object.kind == Kind::PlacementPolicy && !object.is_fragment()
}

fn is_built_policy(object: &Object) -> bool {
    is_policy(object) && object.provenance != Provenance::Written
}
