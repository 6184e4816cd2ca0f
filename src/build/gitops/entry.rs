//! Which written objects are applied as they are written, by a person or by a bootstrap, and not by some build.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::estate::Resolver;
use super::object::{Kind, Object};
use super::{argo, flux, written};

pub struct Entries {
    /// Those that are not yet taken.
    candidates: Vec<Candidate>,
    /// The local folders that written objects name.
    named: HashSet<PathBuf>,
    deploying: HashSet<PathBuf>,
}

struct Candidate {
    object: Object,
    /// The local folders that it deploys.
    folders: Vec<PathBuf>,
}

impl Candidate {
    /// The length of the folder by which it deploys this file.
    fn reach(&self, file: &Path) -> Option<usize> {
        let holders = self
            .folders
            .iter()
            .filter(|folder| file.starts_with(folder));
        holders.map(|folder| folder.as_os_str().len()).min()
    }

    fn deploys_itself(&self) -> bool {
        self.reach(&self.object.origin).is_some()
    }

    /// Of two that deploy each other, the one with the wider folder is not deployed by the other.
    fn is_deployed_by(&self, other: &Self) -> bool {
        let Some(theirs) = other.reach(&self.object.origin) else {
            return false;
        };
        let is_wider = self
            .reach(&other.object.origin)
            .is_some_and(|ours| ours <= theirs);
        other.object.kind.deploys_folders() && !(self.deploys_itself() && is_wider)
    }
}

impl Entries {
    pub fn new(estate: &Resolver) -> Self {
        let objects = &estate.written.declarations;
        let candidates = Vec::from_iter(objects.iter().map(|object| {
            let folders = match object.kind {
                Kind::Application | Kind::ApplicationSet => argo::local_folders(estate, object),
                _ => flux::local_folder(estate, object).into_iter().collect(),
            };
            let object = object.clone();
            Candidate { object, folders }
        }));
        let may_deploy = |it: &&Candidate| match it.object.kind {
            Kind::Kustomization => flux::may_be_local(estate, &it.object),
            kind => kind.is_argo(),
        };
        Self {
            named: candidates
                .iter()
                .flat_map(|it| it.folders.clone())
                .collect(),
            deploying: candidates
                .iter()
                .filter(may_deploy)
                .map(|it| it.object.origin.clone())
                .collect(),
            candidates,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    pub fn names(&self, folder: &Path) -> bool {
        self.named.contains(folder)
    }

    pub fn deploying(&self) -> &HashSet<PathBuf> {
        &self.deploying
    }

    /// Those that deploy folders, and that nothing else deploys. They are given once.
    pub fn take_starts(&mut self, estate: &Resolver, reads: &HashSet<PathBuf>) -> Vec<Object> {
        // A patch may look whole, and with no `path` it would seem to deploy the whole repository.
        let is_patch = |candidate: &Candidate| estate.written.is_a_patch(&candidate.object.origin);
        let is_start = |candidate: &Candidate| {
            let Object { kind, origin, .. } = &candidate.object;
            let is_outermost = || {
                let mut others = self
                    .candidates
                    .iter()
                    .filter(|it| !std::ptr::eq(*it, candidate));
                !others.any(|other| candidate.is_deployed_by(other) && !is_patch(other))
            };
            kind.deploys_folders()
                && !reads.contains(origin)
                && !is_patch(candidate)
                && (candidate.deploys_itself() || !estate.written.is_in_a_kustomization(origin))
                && is_outermost()
        };
        let chosen: Vec<_> = self.candidates.iter().map(is_start).collect();
        self.take(estate, chosen)
    }

    /// What is left: first one at a time those that deploy folders, since they may be in a cycle, and then the rest.
    pub fn take_loose(&mut self, estate: &Resolver, reads: &HashSet<PathBuf>) -> Vec<Object> {
        self.candidates.retain(|Candidate { object, .. }| {
            !reads.contains(&object.origin) && !estate.written.is_in_a_kustomization(&object.origin)
        });
        let first = self
            .candidates
            .iter()
            .position(|it| it.object.kind.deploys_folders());
        let chosen =
            (0..self.candidates.len()).map(|index| first.is_none_or(|first| first == index));
        self.take(estate, chosen.collect())
    }

    fn take(&mut self, estate: &Resolver, chosen: Vec<bool>) -> Vec<Object> {
        let mut chosen = chosen.into_iter();
        let taken = self
            .candidates
            .extract_if(.., |_| chosen.next() == Some(true));
        let mut objects: Vec<_> = taken
            .map(|candidate| as_applied(estate, candidate))
            .collect();
        written::assign_clusters(estate.context, &mut objects);
        objects
    }
}

/// A Kustomization that deploys itself stands for the folder that it deploys, and has the patches of that folder.
fn as_applied(estate: &Resolver, candidate: Candidate) -> Object {
    let is_bootstrap = candidate.object.kind == Kind::Kustomization && candidate.deploys_itself();
    let Candidate {
        mut object,
        folders,
    } = candidate;
    if let (true, Some(folder)) = (is_bootstrap, folders.into_iter().next()) {
        object.lineage.home = folder;
        flux::apply_own_patches(estate, &mut object);
    }
    object
}
