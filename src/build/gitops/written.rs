//! The Flux and Argo CD objects as they are written in the repository, and which of them a controller starts from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::directory::ObjectDirectory;
use super::object::GitOpsObject;
use super::variables;
use crate::build::{BuildContext, BuildScope, first_document};
use crate::deployed::Text;
use crate::kube::Unknown;
use crate::parallel;
use crate::paths::{is_kustomization, normalise};
use crate::yaml;

pub struct Written<'a> {
    context: &'a BuildContext,
    scope: &'a BuildScope<'a>,
    /// Those that ask for a build, in the folders that were asked for.
    pub declarations: Vec<GitOpsObject>,
    listing: OnceLock<HashSet<PathBuf>>,
    everywhere: OnceLock<ObjectDirectory>,
    named_by_kustomizations: OnceLock<HashSet<(PathBuf, Naming)>>,
}

/// As what a kustomization names a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Naming {
    Patch,
    Other,
}

impl<'a> Written<'a> {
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
        self.context.is_of_revision(path)
            && !path
                .ancestors()
                .any(|folder| self.listing().contains(folder))
    }

    /// The objects of the whole repository, ConfigMaps and Secrets too.
    pub fn everywhere(&self) -> &ObjectDirectory {
        self.everywhere.get_or_init(|| {
            let mut paths: Vec<_> = self.listing().iter().cloned().collect();
            paths.retain(|path| self.context.is_of_revision(path));
            paths.sort();
            self.context
                .files
                .tree
                .prefetch(paths.iter().map(PathBuf::as_path));
            let mut directory = ObjectDirectory::default();
            for object in read(self.context, &paths, true) {
                directory.add(object);
            }
            directory
        })
    }

    /// Whether a kustomization names the file, as a resource, a patch or anything else.
    pub fn is_in_a_kustomization(&self, file: &Path) -> bool {
        self.is_a_patch(file) || self.is_named(file, Naming::Other)
    }

    pub fn is_a_patch(&self, file: &Path) -> bool {
        self.is_named(file, Naming::Patch)
    }

    fn is_named(&self, file: &Path, naming: Naming) -> bool {
        let named = self.named_by_kustomizations.get_or_init(|| {
            let mut paths: Vec<_> = self.scope.inputs.iter().map(|input| &input.path).collect();
            paths.retain(|path| is_kustomization(path));
            let named =
                parallel::flat_map(paths.len(), &paths, |path| named_in(self.context, path));
            named.into_iter().collect()
        });
        named.contains(&(file.into(), naming))
    }
}

pub fn text_of(context: &BuildContext, path: &Path) -> Option<String> {
    let (_, file) = context.files.read(&context.top.join(path)).ok()?;
    Some(file.text())
}

fn read(context: &BuildContext, paths: &[PathBuf], with_data: bool) -> Vec<GitOpsObject> {
    parallel::flat_map(paths.len(), paths, |path| {
        let content = text_of(context, path).unwrap_or_default();
        if is_template(context, path) {
            return Vec::new();
        }
        let text = Text::File(path.clone());
        let mut objects = GitOpsObject::all_in(context, &content, &text, path, with_data);
        for object in &mut objects {
            object.lineage.home = path.parent().unwrap_or(path).into();
            if Unknown::marks(&content) {
                variables::substitute_configured(
                    context,
                    std::sync::Arc::make_mut(&mut object.root),
                );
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

/// Each string in a kustomization, taken as a path.
fn named_in(context: &BuildContext, kustomization: &Path) -> Vec<(PathBuf, Naming)> {
    let fields = text_of(context, kustomization).and_then(|text| first_document(&text).ok());
    let mut paths = Vec::new();
    fields
        .unwrap_or_default()
        .walk(&mut yaml::Path::default(), &mut |at, node| {
            if let Some(name) = node.str() {
                let naming = match at.keys().next() {
                    Some(field) if field.starts_with("patches") => Naming::Patch,
                    _ => Naming::Other,
                };
                paths.push((normalise(&kustomization.with_file_name(name)), naming));
            }
            true
        });
    paths
}
