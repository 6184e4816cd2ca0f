//! Which object on one side is which on the other. One that occurs once may move freely; a repeated one is known by its folder.

use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::Sides;
use crate::estate::{Estate, View};
use crate::kube::ObjectId;

/// For each repeated object, a name for its folder that is the same on both sides.
pub(super) struct Pairing(pub Sides<FxHashMap<ObjectId, String>>);

pub(super) fn folder(estate: &Estate, id: ObjectId) -> String {
    let shown = Path::new(&estate.file_of(id).name).parent().map(crate::source::show).unwrap_or_default();
    if shown.is_empty() { ".".into() } else { shown }
}

impl Pairing {
    pub fn new(views: Sides<&View>) -> Self {
        let repeated = |view: &View<'_>| {
            view.members
                .iter()
                .filter(|(_, home)| home.repeated && view.target.is_none())
                .map(|(id, _)| *id)
                .collect::<Vec<_>>()
        };
        let mut copies = FxHashMap::default();
        for view in views.both() {
            copies.extend(repeated(view).into_iter().map(|id| (view.estate[id].identity(), [Vec::new(), Vec::new()])));
        }
        for (side, view) in views.both().into_iter().enumerate() {
            for (id, object) in view.objects() {
                copies
                    .get_mut(&object.identity())
                    .into_iter()
                    .for_each(|lists| lists[side].push((id, folder(view.estate, id))));
            }
        }
        let mut names = Sides { base: FxHashMap::default(), head: FxHashMap::default() };
        for [base, head] in copies.into_values() {
            let folders =
                |list: &[(ObjectId, String)]| list.iter().map(|(_, folder)| folder.clone()).collect::<BTreeSet<_>>();
            let (before, after) = (folders(&base), folders(&head));
            // A folder that went and one that came are taken for a rename.
            let renamed: FxHashMap<_, _> = before.difference(&after).zip(after.difference(&before)).collect();
            names
                .base
                .extend(base.iter().map(|(id, folder)| (*id, renamed.get(folder).map_or(folder, |new| new).clone())));
            names.head.extend(head);
        }
        Self(names)
    }
}
