//! Which cluster a written object is applied to, where no build says so.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::object::GitOpsObject;
use crate::build::BuildContext;

/// What Argo CD calls the cluster that it runs in.
pub const IN_CLUSTER: &str = "in-cluster";

/// Whether this is where Flux's guides put one cluster: directly in `clusters`.
pub fn is_conventional_home(folder: &Path) -> bool {
    folder
        .parent()
        .is_some_and(|above| above.ends_with("clusters"))
}

/// The folders of Flux objects that nothing in the repository applies. The bootstrap that does is then in no file, and
/// takes in all the subfolders of its path.
pub struct ClusterFolders<'a> {
    context: &'a BuildContext,
    titles_in: BTreeMap<&'a Path, Vec<String>>,
    /// How many objects of each title lie below each folder, at any depth.
    titles_below: HashMap<&'a Path, HashMap<String, usize>>,
    /// The folders that are likely such a path.
    tops: HashSet<&'a Path>,
}

impl<'a> ClusterFolders<'a> {
    /// `starts` are those of the objects that deploy folders, and that no kustomization lists.
    pub fn new(
        context: &'a BuildContext,
        objects: &[&'a GitOpsObject],
        starts: &[&'a GitOpsObject],
    ) -> Self {
        let mut folders = Self {
            context,
            titles_in: BTreeMap::new(),
            titles_below: HashMap::new(),
            tops: HashSet::new(),
        };
        for object in objects {
            folders.add(object);
        }
        for (folder, titles) in &folders.titles_below {
            if is_conventional_home(folder) && titles.values().all(|count| *count == 1) {
                folders.tops.insert(folder);
            }
        }
        for start in starts {
            folders.tops.insert(&start.lineage.home);
            for dependency in start.spec()["dependsOn"].items() {
                let namespace = dependency["namespace"].str().or(start.namespace.as_deref());
                let title =
                    super::object::title(start.kind_name(), namespace, dependency["name"].text());
                // A dependency is always in the same cluster.
                let mut above = start.lineage.home.ancestors();
                let shared = above.find(|folder| folders.count(folder, &title) > 0);
                folders.tops.extend(shared);
            }
        }
        folders
    }

    fn add(&mut self, object: &'a GitOpsObject) {
        let folder = &*object.lineage.home;
        let titles = self.titles_in.entry(folder).or_default();
        titles.push(object.title());
        for above in folder.ancestors() {
            if self.context.is_in_repository(above) {
                let titles = self.titles_below.entry(above).or_default();
                *titles.entry(object.title()).or_default() += 1;
            }
        }
    }

    fn count(&self, folder: &Path, title: &str) -> usize {
        let titles = self.titles_below.get(folder);
        *titles.and_then(|titles| titles.get(title)).unwrap_or(&0)
    }

    /// The cluster's folder, for each folder that is only a part of it.
    pub fn homes(&self) -> HashMap<PathBuf, PathBuf> {
        let folders = self.titles_in.keys();
        folders
            .filter_map(|folder| Some((folder.into(), self.home_above(folder)?.into())))
            .collect()
    }

    /// Two objects of one name cannot be in one cluster, so the climb ends where a name repeats.
    fn home_above(&self, folder: &'a Path) -> Option<&'a Path> {
        let mut home = None;
        let mut titles = Vec::new();
        for (below, above) in folder.ancestors().zip(folder.ancestors().skip(1)) {
            titles.extend(self.titles_in.get(below).into_iter().flatten());
            let is_unique = titles.iter().all(|title| self.count(above, title) == 1);
            if !is_unique || is_conventional_home(below) || !self.takes_in_subfolders(above) {
                break;
            }
            let has_others = self.titles_below[above].len() > self.titles_below[below].len();
            if has_others && self.tops.contains(above) {
                home = Some(above);
            }
        }
        home
    }

    /// A kustomization takes in only what it lists. The top of a repository holds every cluster.
    fn takes_in_subfolders(&self, folder: &Path) -> bool {
        let BuildContext { files, top, .. } = self.context;
        folder != top.path && files.kustomization_in(&top.join(folder)).is_none()
    }
}

/// For Flux an object's cluster is its home's, and for Argo CD the one that it runs in. But where two objects have one
/// name, their folders or their files tell them apart.
pub fn assign_clusters(context: &BuildContext, objects: &mut [GitOpsObject]) {
    let mut files_by_title = HashMap::<_, HashSet<_>>::new();
    for object in objects.iter() {
        let files = files_by_title.entry(object.title()).or_default();
        files.insert(object.origin.clone());
    }
    let (mut own_file, mut own_folder) = (HashSet::new(), HashSet::new());
    for files in files_by_title.values().filter(|files| files.len() > 1) {
        let mut first_in_folder = HashMap::new();
        for file in files {
            own_folder.insert(file.parent());
            if let Some(other) = first_in_folder.insert(file.parent(), file) {
                own_file.extend([file, other]);
            }
        }
    }
    for object in objects {
        object.lineage.cluster = if own_file.contains(&object.origin) {
            context.show(&object.origin)
        } else if object.kind.is_argo() && !own_folder.contains(&object.origin.parent()) {
            IN_CLUSTER.into()
        } else {
            context.show(&object.lineage.home)
        };
    }
}
