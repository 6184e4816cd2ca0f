//! Which target on one side of a change is compared with which on the other.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Side, Sides};
use crate::config::Globs;
use crate::deployed::BuildId;
use crate::kube::{Identity, ObjectId};
use crate::lint::{Project, TargetSpec};
use crate::manifests::{BuildStatus, Built, Manifests, Object};
use crate::systems::Kind;

pub(super) struct TargetPairs<'a> {
    /// Both sides of a pair have one name. Last comes what is in no target, whose objects are paired by their folders.
    pub pairs: Vec<Sides<TargetSpec<'a>>>,
    /// The builds that are left out, because the other side could not build them.
    pub unmatched: Sides<FxHashSet<BuildId>>,
    /// The targets that only one side has, and that nothing deploys. They have come to no cluster, nor gone from one.
    pub left_over: Sides<Vec<&'a str>>,
}

impl<'a> TargetPairs<'a> {
    pub fn of(projects: Sides<&'a Project>) -> Self {
        let manifests = projects.map(|project| &project.manifests);
        let mut target_specs = divide(projects);
        let unmatched = Sides::from_fn(|side| unmatched_builds(manifests, side));
        for side in Side::BOTH {
            for target_spec in &mut target_specs[side] {
                target_spec
                    .builds
                    .retain(|id| !unmatched[side].contains(id));
                (target_spec.loose).retain(|id| !stands_in_for_a_build(manifests, side, *id));
            }
        }
        let mut scopes = Self {
            pairs: Vec::new(),
            unmatched,
            left_over: Sides::default(),
        };
        scopes.pair(manifests, target_specs);
        scopes
    }

    /// The names of the targets that have builds.
    pub fn built_targets(&self) -> BTreeSet<&'a str> {
        let target_specs = self.pairs.iter().flat_map(|pair| pair.each().both());
        let built = target_specs.filter(|target_spec| !target_spec.builds.is_empty());
        built.filter_map(|target_spec| target_spec.name).collect()
    }

    /// By name; then a target that went with the one most like it that came; then each of the others with nothing.
    fn pair(&mut self, manifests: Sides<&Manifests>, mut target_specs: Sides<Vec<TargetSpec<'a>>>) {
        let mut rest = Sides::from_fn(|side| {
            (target_specs[side].pop_if(|last| last.name.is_none())).unwrap_or_default()
        });
        let lone = self.pair_by_name(target_specs);
        let mut lone = self.pair_renamed(manifests, lone);
        for side in Side::BOTH {
            let loose =
                FxHashSet::from_iter(identities(manifests[side.other()], &rest[side.other()]));
            for target_spec in std::mem::take(&mut lone[side]) {
                // A folder that gains or loses its kustomization holds the same objects as before.
                if identities(manifests[side], &target_spec)
                    .any(|identity| loose.contains(&identity))
                {
                    rest[side].builds.extend(target_spec.builds);
                } else if target_spec.is_left_over(manifests[side]) {
                    self.left_over[side].extend(target_spec.name);
                } else {
                    self.pairs.push(beside_nothing(side, target_spec));
                }
            }
        }
        self.pairs.push(rest);
    }

    /// Returns the others.
    fn pair_by_name(
        &mut self,
        target_specs: Sides<Vec<TargetSpec<'a>>>,
    ) -> Sides<Vec<TargetSpec<'a>>> {
        let mut by_name = target_specs.map(|all| {
            BTreeMap::from_iter(
                all.into_iter()
                    .map(|spec| ((!spec.is_declared, spec.name), spec)),
            )
        });
        let mut came = Vec::new();
        for (key, head) in by_name.head {
            match by_name.base.remove(&key) {
                Some(base) => self.pairs.push(Sides { base, head }),
                None => came.push(head),
            }
        }
        Sides {
            base: by_name.base.into_values().collect(),
            head: came,
        }
    }

    /// Returns the others. A target that is deployed is no rename of one that is left over.
    fn pair_renamed(
        &mut self,
        manifests: Sides<&Manifests>,
        lone: Sides<Vec<TargetSpec<'a>>>,
    ) -> Sides<Vec<TargetSpec<'a>>> {
        let likely = by_likeness(manifests, lone.each());
        let mut lone = lone.map(|all| Vec::from_iter(all.into_iter().map(Some)));
        for at in likely {
            let is_left_over = Sides::from_fn(|side| {
                Some(lone[side][at[side]].as_ref()?.is_left_over(manifests[side]))
            });
            if is_left_over.base.is_some() && !is_left_over.differ() {
                let mut pair =
                    Sides::from_fn(|side| lone[side][at[side]].take().unwrap_or_default());
                pair.base.name = pair.head.name;
                self.pairs.push(pair);
            }
        }
        lone.map(|all| all.into_iter().flatten().collect())
    }
}

fn divide(projects: Sides<&Project>) -> Sides<Vec<TargetSpec<'_>>> {
    if projects.head.target.is_some() {
        return projects.map(Project::target_specs);
    }
    let declared = declared_targets(projects);
    Sides::from_fn(|side| {
        let targets = declared.iter();
        projects[side].divide(targets.map(|(name, globs)| (name.as_str(), globs[side])))
    })
}

/// Those that failed on the other side, and those that they declare. Their objects are not gone there, only unknown.
fn unmatched_builds(manifests: Sides<&Manifests>, side: Side) -> FxHashSet<BuildId> {
    let theirs = manifests[side.other()].builds.iter();
    let failed = FxHashSet::from_iter(theirs.filter(|built| !built.has_output()).map(Built::key));
    let mut unmatched = FxHashSet::default();
    for (index, built) in manifests[side].builds.iter().enumerate() {
        let has_unmatched_parent = built.parent.is_some_and(|id| unmatched.contains(&id));
        if has_unmatched_parent || (built.has_output() && failed.contains(&built.key())) {
            unmatched.insert(BuildId(index));
        }
    }
    unmatched
}

/// An object is judged as written when its build fails. If the other side did build it, it is not new for that.
fn stands_in_for_a_build(manifests: Sides<&Manifests>, side: Side, id: ObjectId) -> bool {
    let (ours, theirs) = (manifests[side], manifests[side.other()]);
    if !matches!(ours.status_of_object(id), BuildStatus::Unbuilt(_)) {
        return false;
    }
    let Some(file) = theirs.file_at(&ours.file_of(id).path) else {
        return false;
    };
    let mut readers = theirs.builds_reading(file).peekable();
    readers.peek().is_some() && readers.all(Built::has_output)
}

fn beside_nothing(side: Side, target_spec: TargetSpec) -> Sides<TargetSpec> {
    let mut pair = Sides::from_fn(|_| TargetSpec {
        builds: Vec::new(),
        loose: Vec::new(),
        ..target_spec
    });
    pair[side] = target_spec;
    pair
}

/// Of the objects that say what a target is. A dump of nodes is in every target.
fn identities<'m>(
    manifests: &'m Manifests,
    target_spec: &TargetSpec,
) -> impl Iterator<Item = Identity<'m>> + use<'m> {
    telling(manifests, target_spec).map(|object| object.identity())
}

fn telling<'m>(
    manifests: &'m Manifests,
    target_spec: &TargetSpec,
) -> impl Iterator<Item = &'m Object> + use<'m> {
    let objects = target_spec.objects(manifests).into_iter();
    objects.map(|id| &manifests[id]).filter(|object| {
        object.kind.definition().is_read && object.kind != Kind::Node && !object.is_fragment()
    })
}

/// The positions of each two divisions that share an object, those with the most objects unchanged first.
fn by_likeness(manifests: Sides<&Manifests>, lone: Sides<&Vec<TargetSpec>>) -> Vec<Sides<usize>> {
    let mut earlier = FxHashMap::<_, Vec<_>>::default();
    for (base, target_spec) in lone.base.iter().enumerate() {
        for object in telling(manifests.base, target_spec) {
            let copies = earlier.entry(object.identity()).or_default();
            copies.push((base, object.root.data()));
        }
    }
    let mut likeness = BTreeMap::<_, (usize, usize)>::new();
    for (head, target_spec) in lone.head.iter().enumerate() {
        for object in telling(manifests.head, target_spec) {
            let data = object.root.data();
            for (base, before) in earlier.get(&object.identity()).into_iter().flatten() {
                let (unchanged, shared) = likeness.entry((*base, head)).or_default();
                *unchanged += usize::from(*before == data);
                *shared += 1;
            }
        }
    }
    let mut ranked = Vec::from_iter(likeness);
    ranked.sort_by_key(|(_, likeness)| Reverse(*likeness));
    let positions = ranked
        .into_iter()
        .map(|((base, head), _)| Sides { base, head });
    positions.collect()
}

/// One target that went, leaving no file behind, and one that came are taken for a rename. Any other that only one side
/// has is compared on the same files.
fn declared_targets(projects: Sides<&Project>) -> BTreeMap<&String, Sides<&Globs>> {
    let sides = projects.map(|project| &project.config.targets);
    let mut targets = BTreeMap::new();
    for (name, globs) in sides.base.iter().chain(sides.head) {
        targets.insert(name, sides.map(|side| side.get(name).unwrap_or(globs)));
    }
    let lone = Sides::from_fn(|side| {
        let own = sides[side].iter();
        Vec::from_iter(own.filter(|(name, _)| !sides[side.other()].contains_key(*name)))
    });
    if let ([(old, base)], [(new, head)]) = (&lone.base[..], &lone.head[..]) {
        let manifests = &projects.head.manifests;
        let mut paths = manifests
            .written()
            .iter()
            .map(|object| &manifests.files[object.file].path);
        if paths.all(|path| !base.holds(path) || head.holds(path)) {
            targets.remove(old);
            targets.insert(new, Sides { base, head });
        }
    }
    targets
}
