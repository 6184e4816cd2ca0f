//! Which object on one side is which on the other. One that occurs once may move freely; a repeated one is known by its folder.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::{Side, Sides};
use crate::kube::ObjectId;
use crate::manifests::{Manifests, Target};

/// For each repeated object, a name for its folder that is the same on both sides.
pub(super) struct Pairing(pub Sides<FxHashMap<ObjectId, String>>);

pub(super) fn folder(manifests: &Manifests, id: ObjectId) -> String {
    let shown = Path::new(&manifests.file_of(id).name)
        .parent()
        .map(crate::paths::show)
        .unwrap_or_default();
    if shown.is_empty() { ".".into() } else { shown }
}

/// Each copy of one object on one side, with its folder.
type Copies = Vec<(ObjectId, String)>;

impl Pairing {
    pub fn new(targets: Sides<&Target>) -> Self {
        let repeated = repeated_objects(targets);
        let likely = likely_renames(targets, &repeated);
        let mut names = Sides::<FxHashMap<_, _>>::default();
        for copies in &repeated {
            let renamed = renames(copies, &likely);
            for (id, folder) in &copies.base {
                let name = renamed.get(folder).map_or(folder, |new| new);
                names.base.insert(*id, name.clone());
            }
            names.head.extend(copies.head.iter().cloned());
        }
        Self(names)
    }
}

/// The copies of each object that either side has several of. In a named target, those are a mistake.
fn repeated_objects(targets: Sides<&Target>) -> Vec<Sides<Copies>> {
    let mut copies = FxHashMap::<_, Sides<Copies>>::default();
    let unnamed = targets.both().into_iter();
    for target in unnamed.filter(|target| target.name.is_none()) {
        for (id, _) in target.members.iter().filter(|(_, member)| member.repeated) {
            copies.entry(target.manifests[*id].identity()).or_default();
        }
    }
    for side in Side::BOTH {
        for (id, object) in targets[side].objects() {
            if let Some(copies) = copies.get_mut(&object.identity()) {
                copies[side].push((id, folder(targets[side].manifests, id)));
            }
        }
    }
    copies.into_values().collect()
}

/// Each folder that went with one that came, those with the most objects alike first.
fn likely_renames<'a>(
    targets: Sides<&Target>,
    repeated: &'a [Sides<Copies>],
) -> Vec<[&'a String; 2]> {
    let mut likeness = FxHashMap::<_, usize>::default();
    for copies in repeated {
        let mut came = FxHashMap::<_, Vec<_>>::default();
        for (id, new) in only_on(Side::Head, copies) {
            came.entry(targets.head.manifests[*id].root.data())
                .or_default()
                .push(new);
        }
        for (id, old) in only_on(Side::Base, copies) {
            // An object that is the same in several tells none of them apart.
            if let Some([new]) = came
                .get(&targets.base.manifests[*id].root.data())
                .map(Vec::as_slice)
            {
                *likeness.entry([old, *new]).or_default() += 1;
            }
        }
    }
    let mut likely = Vec::from_iter(likeness);
    likely.sort_by_key(|(pair, alike)| (Reverse(*alike), *pair));
    likely.into_iter().map(|(pair, _)| pair).collect()
}

/// A folder that went and one that came are taken for a rename: first the likely ones, then the rest in order.
fn renames<'a>(
    copies: &'a Sides<Copies>,
    likely: &[[&'a String; 2]],
) -> FxHashMap<&'a String, &'a String> {
    let [mut went, mut came] =
        Side::BOTH.map(|side| BTreeSet::from_iter(only_on(side, copies).map(|(_, folder)| folder)));
    let mut renamed = FxHashMap::default();
    for &[old, new] in likely {
        if went.is_empty() {
            break;
        }
        if went.contains(old) && came.remove(new) {
            went.remove(old);
            renamed.insert(old, new);
        }
    }
    renamed.extend(went.into_iter().zip(came));
    renamed
}

/// The copies in a folder where the other side has none.
fn only_on(side: Side, copies: &Sides<Copies>) -> impl Iterator<Item = &(ObjectId, String)> {
    let theirs = BTreeSet::from_iter(copies[side.other()].iter().map(|(_, folder)| folder));
    copies[side]
        .iter()
        .filter(move |(_, folder)| !theirs.contains(folder))
}
