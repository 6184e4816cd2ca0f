//! Which written objects are applied as they are written, by a person or by a bootstrap, and not by some build.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::clusters::{ClusterFolders, assign_clusters};
use super::object::{GitOpsKind, GitOpsObject};
use super::resolver::Resolver;
use super::{argo, flux};
use crate::build::left_over::{BuildStart, StartKind};

pub struct EntryPoints {
    /// Those that are not yet taken.
    candidates: Vec<EntryCandidate>,
    /// The local folders that written objects seem to name. Each is built by itself only as a last resort.
    pub named: HashSet<PathBuf>,
    /// The files whose objects, once they are built, may deploy other folders of this repository.
    pub deploying: HashSet<PathBuf>,
    /// The cluster's folder, for each folder that is only a part of it.
    pub homes: HashMap<PathBuf, PathBuf>,
    /// The clusters of the objects from which Flux starts.
    started: HashSet<String>,
}

struct EntryCandidate {
    object: GitOpsObject,
    /// The local folders that it deploys.
    folders: Vec<PathBuf>,
    /// A patch may look whole, and with no `path` it would seem to deploy the whole repository.
    is_patch: bool,
    /// It lies in a folder that another deploys.
    is_inner: bool,
}

impl EntryCandidate {
    fn new(resolver: &Resolver, object: &GitOpsObject) -> Self {
        let folders = match object.kind {
            kind if kind.is_argo() => argo::local_folders(resolver, object),
            GitOpsKind::ResourceSet => flux::folders_of_set(resolver, object),
            _ => flux::local_folder(resolver, object).into_iter().collect(),
        };
        Self {
            object: object.clone(),
            folders,
            is_patch: resolver.written.is_a_patch(&object.origin),
            is_inner: false,
        }
    }

    /// The length of the folder by which it deploys this file.
    fn reach(&self, file: &Path) -> Option<usize> {
        let holders = self.folders.iter().filter(|own| file.starts_with(own));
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
        let ours = self.reach(&other.object.origin);
        !(self.deploys_itself() && ours.is_some_and(|ours| ours <= theirs))
    }

    fn may_deploy_local_folders(&self, resolver: &Resolver) -> bool {
        match self.object.kind {
            GitOpsKind::Kustomization => flux::may_be_local(resolver, &self.object),
            kind => kind.deploys_folders(),
        }
    }
}

/// For each, whether it lies in a folder that another of them deploys.
fn are_inner(candidates: &[EntryCandidate]) -> Vec<bool> {
    let mut deployers = HashMap::<&Path, Vec<&EntryCandidate>>::new();
    for candidate in candidates {
        if candidate.object.kind.deploys_folders() && !candidate.is_patch {
            for folder in &candidate.folders {
                deployers.entry(folder).or_default().push(candidate);
            }
        }
    }
    let mut answers = Vec::new();
    for candidate in candidates {
        let above = candidate.object.origin.ancestors();
        let mut others = above.filter_map(|folder| deployers.get(folder)).flatten();
        answers.push(
            others.any(|other| !std::ptr::eq(*other, candidate) && candidate.is_deployed_by(other)),
        );
    }
    answers
}

fn homes(resolver: &Resolver, candidates: &[EntryCandidate]) -> HashMap<PathBuf, PathBuf> {
    let (mut objects, mut starts) = (Vec::new(), Vec::new());
    for candidate in candidates {
        let object = &candidate.object;
        if candidate.is_inner || candidate.is_patch || object.kind.is_argo() {
            continue;
        }
        objects.push(object);
        if object.kind.deploys_folders() && !resolver.written.is_in_a_kustomization(&object.origin)
        {
            starts.push(object);
        }
    }
    ClusterFolders::new(resolver.context, &objects, &starts).homes()
}

impl EntryPoints {
    pub fn new(resolver: &Resolver) -> Self {
        let objects = resolver.written.declarations.iter();
        let mut candidates =
            Vec::from_iter(objects.map(|object| EntryCandidate::new(resolver, object)));
        for (is_inner, candidate) in are_inner(&candidates).into_iter().zip(&mut candidates) {
            candidate.is_inner = is_inner;
        }
        let (mut named, mut deploying) = (HashSet::new(), HashSet::new());
        for candidate in &candidates {
            named.extend(candidate.folders.iter().cloned());
            if candidate.may_deploy_local_folders(resolver) {
                deploying.insert(candidate.object.origin.clone());
            }
        }
        Self {
            homes: homes(resolver, &candidates),
            started: HashSet::new(),
            candidates,
            named,
            deploying,
        }
    }

    /// Those that deploy folders, and that nothing else deploys. They are given once.
    pub fn take_starts(
        &mut self,
        resolver: &Resolver,
        reads: &HashSet<PathBuf>,
    ) -> Vec<GitOpsObject> {
        let chosen = self.candidates.iter().map(|candidate| {
            let GitOpsObject { kind, origin, .. } = &candidate.object;
            kind.deploys_folders()
                && !reads.contains(origin)
                && !candidate.is_patch
                && !candidate.is_inner
                && (candidate.deploys_itself() || !resolver.written.is_in_a_kustomization(origin))
        });
        let objects = self.take(resolver, chosen.collect());
        let clusters = objects.iter().map(|object| object.lineage.cluster.clone());
        self.started.extend(clusters);
        objects
    }

    /// What is left: first those that deploy folders, the outermost before the others, and then the rest.
    pub fn take_loose(
        &mut self,
        resolver: &Resolver,
        reads: &HashSet<PathBuf>,
    ) -> Vec<GitOpsObject> {
        self.candidates.retain(|EntryCandidate { object, .. }| {
            !reads.contains(&object.origin)
                && !resolver.written.is_in_a_kustomization(&object.origin)
        });
        let mut chosen = Vec::new();
        for (candidate, is_inner) in self.candidates.iter().zip(are_inner(&self.candidates)) {
            chosen.push(candidate.object.kind.deploys_folders() && !is_inner);
        }
        if !chosen.contains(&true) {
            let mut kinds = self.candidates.iter().map(|left| left.object.kind);
            match kinds.position(GitOpsKind::deploys_folders) {
                Some(first_of_cycle) => chosen[first_of_cycle] = true,
                None => chosen.fill(true),
            }
        }
        let mut objects = self.take(resolver, chosen);
        for object in &mut objects {
            let start = object.lineage.start.as_ref().map(|start| start.kind);
            if start == Some(StartKind::PassedOver)
                && self.started.contains(&object.lineage.cluster)
            {
                object.lineage.cluster = resolver.context.show(&object.origin);
            }
        }
        objects
    }

    fn take(&mut self, resolver: &Resolver, chosen: Vec<bool>) -> Vec<GitOpsObject> {
        let mut chosen = chosen.into_iter();
        let taken = Vec::from_iter(
            self.candidates
                .extract_if(.., |_| chosen.next() == Some(true)),
        );
        let mut objects = Vec::from_iter(
            taken
                .into_iter()
                .map(|taken| self.as_applied(resolver, taken)),
        );
        assign_clusters(resolver.context, &mut objects);
        objects
    }

    /// A Kustomization that deploys itself stands for the folder that it deploys, and has the patches of that folder.
    fn as_applied(&self, resolver: &Resolver, candidate: EntryCandidate) -> GitOpsObject {
        let is_bootstrap =
            candidate.object.kind == GitOpsKind::Kustomization && candidate.deploys_itself();
        let mut object = candidate.object;
        if object.kind.is_argo() {
            return object;
        }
        if is_bootstrap {
            object.lineage.home.clone_from(&candidate.folders[0]);
            flux::apply_own_patches(resolver.context, &mut object);
        } else if let Some(home) = self.homes.get(&object.lineage.home) {
            object.lineage.home.clone_from(home);
        }
        object.lineage.start = Some(BuildStart {
            home: object.lineage.home.clone(),
            kind: if candidate.is_inner {
                StartKind::PassedOver
            } else {
                StartKind::ByHand
            },
        });
        object
    }
}
