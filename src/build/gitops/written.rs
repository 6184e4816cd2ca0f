//! The Flux and Argo CD objects as they are written in the repository, and which of them a controller starts from.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::directory::ObjectDirectory;
use super::object::GitOpsObject;
use super::variables;
use crate::build::{BuildContext, BuildScope};
use crate::deployed::Text;
use crate::kube::Unknown;
use crate::parallel;
use crate::paths::{is_kustomization, normalise};
use crate::yaml;

pub struct WrittenObjects<'a> {
    context: &'a BuildContext,
    scope: &'a BuildScope<'a>,
    /// Those that ask for a build, in the folders that were asked for.
    pub declarations: Vec<GitOpsObject>,
    listing: OnceLock<HashSet<PathBuf>>,
    everywhere: OnceLock<ObjectDirectory>,
    /// Each file that a kustomization names, and whether any names it as a patch.
    named_by_kustomizations: OnceLock<HashMap<PathBuf, bool>>,
}

impl<'a> WrittenObjects<'a> {
    pub fn new(context: &'a BuildContext, scope: &'a BuildScope<'a>) -> Self {
        let mut declarations = read(context, scope.declaring, false);
        declarations.retain(GitOpsObject::asks_for_a_build);
        Self {
            context,
            scope,
            declarations,
            listing: OnceLock::new(),
            everywhere: OnceLock::new(),
            named_by_kustomizations: OnceLock::new(),
        }
    }

    /// The manifests and submodules of the whole repository, without what git ignores.
    fn listing(&self) -> &HashSet<PathBuf> {
        self.listing.get_or_init(|| {
            let listed = self.context.files.tree.list(&self.context.top.path);
            let inputs = listed.ok().flatten().unwrap_or_default();
            inputs.into_iter().map(|input| input.path).collect()
        })
    }

    /// Whether a controller, which reads only what is committed, can come to see this manifest.
    pub fn is_ignored_by_git(&self, path: &Path) -> bool {
        let mut above = path.ancestors();
        self.context.is_of_revision(path) && !above.any(|folder| self.listing().contains(folder))
    }

    /// The objects of the whole repository, ConfigMaps and Secrets too.
    pub fn everywhere(&self) -> &ObjectDirectory {
        self.everywhere.get_or_init(|| {
            let mut paths: Vec<_> = self.listing().iter().cloned().collect();
            paths.retain(|path| self.context.is_of_revision(path));
            paths.sort();
            let tree = &self.context.files.tree;
            tree.prefetch(paths.iter().map(PathBuf::as_path));
            let mut directory = ObjectDirectory::default();
            for object in read(self.context, &paths, true) {
                directory.add(object);
            }
            directory
        })
    }

    /// Whether a kustomization names the file, as a resource, a patch or anything else.
    pub fn is_in_a_kustomization(&self, file: &Path) -> bool {
        self.named().contains_key(file)
    }

    pub fn is_a_patch(&self, file: &Path) -> bool {
        self.named().get(file) == Some(&true)
    }

    fn named(&self) -> &HashMap<PathBuf, bool> {
        self.named_by_kustomizations.get_or_init(|| {
            let mut paths: Vec<_> = self.scope.inputs.iter().map(|input| &input.path).collect();
            paths.retain(|path| is_kustomization(path));
            let mut named =
                parallel::flat_map(paths.len(), &paths, |path| named_in(self.context, path));
            named.sort_by_key(|(_, is_patch)| *is_patch);
            named.into_iter().collect()
        })
    }
}

fn read(context: &BuildContext, paths: &[PathBuf], with_data: bool) -> Vec<GitOpsObject> {
    parallel::flat_map(paths.len(), paths, |path| {
        if is_template(context, path) {
            return Vec::new();
        }
        let (content, text) = (context.text_at(path), Text::File(path.clone()));
        let mut objects = GitOpsObject::all_in(context, &content, &text, path, with_data);
        for object in &mut objects {
            object.lineage.home = path.parent().unwrap_or(path).into();
            if Unknown::has_stand_in(&content) {
                variables::substitute_configured(context, Arc::make_mut(&mut object.root));
                object.namespace = object.root["metadata"]["namespace"].str().map(String::from);
            }
        }
        objects
    })
}

fn is_template(context: &BuildContext, path: &Path) -> bool {
    path.ancestors().any(|folder| {
        let chart = context.top.join(folder.with_file_name("Chart.yaml"));
        folder.ends_with("templates") && context.files.is_file(&chart)
    })
}

/// Each string in a kustomization, taken as a path, and whether it stands among the patches.
fn named_in(context: &BuildContext, kustomization: &Path) -> Vec<(PathBuf, bool)> {
    let fields = context.document_in(&context.top.join(kustomization));
    let mut paths = Vec::new();
    fields.walk(&mut yaml::Path::default(), &mut |at, node| {
        if let Some(name) = node.str() {
            let is_patch = at.keys().next().unwrap_or_default().starts_with("patches");
            paths.push((normalise(&kustomization.with_file_name(name)), is_patch));
        }
        true
    });
    paths
}
