//! Which one policy governs a caller, and where the entries of two policies compete for the same callers.

use std::cmp::Reverse;

use super::index::SubjectForm;
use super::{Caller, EntryId, HubPolicy, Registry};

impl HubPolicy {
    /// Whether both can reach one hub. Copies of one policy, from different folders, never do.
    fn competes_with(&self, other: &HubPolicy) -> bool {
        let (ours, theirs) = (self.object.scope, other.object.scope);
        self.name() != other.name() && ours.sees(theirs) && theirs.sees(ours)
    }
}

impl Registry {
    /// The entry that wins for an authenticated caller: the most specific, and of equals that of the first name.
    pub fn governing(&self, identity: &Caller) -> Option<EntryId> {
        self.governing_among(identity, |_| true)
    }

    fn governing_among(
        &self,
        identity: &Caller,
        is_present: impl Fn(usize) -> bool,
    ) -> Option<EntryId> {
        self.index
            .may_admit(identity)
            .filter_map(|list| {
                list.iter()
                    .copied()
                    .find(|id| self.entry(*id).admits(identity) && is_present(id.0))
            })
            .min_by_key(|id| (Reverse(self.entry(*id).specificity()), *id))
    }

    /// The winner among one policy and those that compete with it.
    fn governing_beside(&self, policy: usize, caller: &Caller) -> Option<EntryId> {
        self.governing_among(&caller.in_full(), |other| {
            other == policy || self.policies[policy].competes_with(&self.policies[other])
        })
    }

    /// The entry of another policy that wins every caller of this one.
    pub fn shadowed_by(&self, id: EntryId) -> Option<EntryId> {
        self.governing_beside(id.0, self.entry(id))
            .filter(|winner| winner.0 != id.0)
    }

    /// The first entry of another policy that wins some caller of this one by its name alone.
    pub fn loses_tie_to(&self, id: EntryId) -> Option<EntryId> {
        let entry = self.entry(id);
        self.related(entry)
            .filter(|(form, _)| form.specificity() == entry.specificity())
            .filter_map(|(_, list)| {
                let mut earlier = list.iter().copied().take_while(|rival| rival.0 < id.0);
                earlier.find(|rival| self.wins_overlap(*rival, id))
            })
            .min()
    }

    fn wins_overlap(&self, rival: EntryId, id: EntryId) -> bool {
        self.policies[id.0].competes_with(&self.policies[rival.0])
            && (self.entry(id).overlap(self.entry(rival)))
                .is_some_and(|both| self.governing_beside(id.0, &both) == Some(rival))
    }

    fn related(
        &self,
        entry: &Caller,
    ) -> impl Iterator<Item = (&SubjectForm, &[EntryId])> + use<'_> {
        let full = entry.in_full();
        let own = SubjectForm::of(entry, &full);
        let lists = self.index.may_overlap(&full).into_iter();
        lists.filter(move |(form, _)| !form.is_unrelated_to(&own))
    }

    /// For each two policies' entries that are likely to share callers, the least such caller. There can be very many.
    pub fn contested(&self) -> impl Iterator<Item = Caller> {
        self.entry_ids().flat_map(move |id| {
            let entry = self.entry(id);
            self.related(entry)
                .flat_map(move |(_, list)| list.iter().take_while(move |rival| rival.0 < id.0))
                .filter_map(move |rival| entry.overlap(self.entry(*rival)))
        })
    }

    /// For each entry that this caller could match by showing more, the least that it must show.
    pub fn overlaps<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = Caller> {
        let lists = self.index.may_overlap(&caller.in_full()).into_iter();
        lists
            .flat_map(|(_, list)| list)
            .map(|id| self.entry(*id))
            .filter(|entry| self.can_match(entry))
            .filter_map(|entry| caller.overlap(entry))
    }
}
