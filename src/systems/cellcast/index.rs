//! The entries of all policies, filed so that those which bear on a caller are found without looking at the others.
//!
//! Entries that name the same fields form a group. A provider keeps four claims at most, so groups are few.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Caller, EntryId};

#[derive(Default)]
pub struct EntryIndex {
    by_issuer: FxHashMap<String, BTreeMap<SubjectForm, PolicyGroup>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum SubjectField {
    Subject,
    Claim(String),
}

/// Which fields an entry names.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct SubjectForm {
    written: Vec<SubjectField>,
    /// The further claims that its subject implies.
    implied: Vec<SubjectField>,
}

/// Every list is in the order of the policies' names.
#[derive(Default)]
struct PolicyGroup {
    all: Vec<EntryId>,
    by_value: FxHashMap<SubjectField, FxHashMap<String, Vec<EntryId>>>,
}

impl SubjectField {
    fn of<'a>(&self, caller: &'a Caller) -> Option<&'a str> {
        match self {
            Self::Subject if caller.subject.is_empty() => None,
            Self::Subject => Some(&caller.subject),
            Self::Claim(key) => caller.claim(key),
        }
    }
}

impl SubjectForm {
    /// `full` is the entry with the claims that its subject implies.
    pub fn of(entry: &Caller, full: &Caller) -> Self {
        let (mut written, mut implied) = (Vec::new(), Vec::new());
        if !entry.subject.is_empty() {
            written.push(SubjectField::Subject);
        }
        for key in full.claims.keys() {
            match entry.claim(key) {
                Some(_) => written.push(SubjectField::Claim(key.clone())),
                None => implied.push(SubjectField::Claim(key.clone())),
            }
        }
        Self { written, implied }
    }

    pub fn specificity(&self) -> usize {
        self.written.len()
    }

    fn fields(&self) -> impl Iterator<Item = &SubjectField> {
        self.written.iter().chain(&self.implied)
    }

    /// A subject from a custom template does not say whose pipeline it is. It could overlap any entry that names one,
    /// but nothing suggests that it does.
    pub fn is_unrelated_to(&self, other: &SubjectForm) -> bool {
        self.has_subject() != other.has_subject()
            && self.has_subject() != self.names_pipeline()
            && other.has_subject() != other.names_pipeline()
    }

    fn has_subject(&self) -> bool {
        self.written.contains(&SubjectField::Subject)
    }

    fn names_pipeline(&self) -> bool {
        self.fields().any(|field| matches!(field, SubjectField::Claim(key) if key == "repository" || key == "pipeline_slug"))
    }
}

impl PolicyGroup {
    /// The shortest list that holds every entry which agrees with the caller on those of `fields` that it has.
    fn narrowed<'a>(
        &self,
        fields: impl Iterator<Item = &'a SubjectField>,
        caller: &Caller,
    ) -> &[EntryId] {
        let mut shortest = self.all.as_slice();
        for field in fields {
            let Some(value) = field.of(caller) else {
                continue;
            };
            let Some(list) = self.by_value[field].get(value) else {
                return &[];
            };
            if list.len() < shortest.len() {
                shortest = list;
            }
        }
        shortest
    }
}

impl EntryIndex {
    /// Entries must be added in ascending order.
    pub fn add(&mut self, id: EntryId, entry: &Caller) {
        let full = entry.in_full();
        let form = SubjectForm::of(entry, &full);
        let fields = Vec::from_iter(form.fields().cloned());
        let groups = self.by_issuer.entry(entry.issuer.clone()).or_default();
        let group = groups.entry(form).or_default();
        group.all.push(id);
        for field in fields {
            let value = field.of(&full).unwrap_or_default().to_owned();
            let lists = group.by_value.entry(field).or_default();
            lists.entry(value).or_default().push(id);
        }
    }

    fn groups(&self, issuer: &str) -> impl Iterator<Item = (&SubjectForm, &PolicyGroup)> + use<'_> {
        self.by_issuer.get(issuer).into_iter().flatten()
    }

    /// Lists that hold every entry which admits this caller, and some that do not.
    pub fn may_admit<'a>(&'a self, caller: &Caller) -> impl Iterator<Item = &'a [EntryId]> {
        self.groups(&caller.issuer)
            .filter(|(form, _)| form.written.iter().all(|field| field.of(caller).is_some()))
            .map(|(form, group)| group.narrowed(form.written.iter(), caller))
    }

    /// Lists that hold every entry which this caller could match by showing more, and some that it could not. It must
    /// have the claims that its subject implies.
    pub fn may_overlap(&self, full: &Caller) -> Vec<(&SubjectForm, &[EntryId])> {
        self.groups(&full.issuer)
            .map(|(form, group)| (form, group.narrowed(form.fields(), full)))
            .collect()
    }
}
