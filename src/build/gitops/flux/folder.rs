//! What Flux lists for a folder that has no kustomization.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::source::Artifact;
use crate::build::files::{Found, RootedPath};
use crate::build::gitops::estate::Resolver;
use crate::paths::normalise;

const IGNORE_FILE: &str = ".sourceignore";
/// The manifests that a source drops when it has no pattern of its own.
const DEFAULT_PATTERNS: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\n\
    cloudbuild.yaml\ncodeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml\n";

/// The manifests below a resolved folder, with each subfolder that has a kustomization as one entry.
pub fn list(estate: &Resolver, artifact: &Artifact, folder: &RootedPath) -> Vec<PathBuf> {
    let top = normalise(&artifact.checkout.root.path);
    let mut walk = Walk {
        estate,
        own: matcher(&top, &artifact.ignore),
        defaults: matcher(&top, DEFAULT_PATTERNS),
        files: Vec::new(),
        listed: Vec::new(),
    };
    let mut above: Vec<_> = folder.path.ancestors().skip(1).collect();
    above.retain(|it| it.starts_with(&top));
    for parent in above.into_iter().rev() {
        walk.read_patterns(&folder.join(parent));
    }
    walk.enter(folder);
    walk.listed
}

fn matcher(folder: &Path, patterns: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in patterns.lines() {
        // As in git, a pattern that makes no sense matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

struct Walk<'a> {
    estate: &'a Resolver<'a>,
    /// The source's `spec.ignore`.
    own: Gitignore,
    defaults: Gitignore,
    /// The `.sourceignore` files of the folder being listed and of those above it, outermost first.
    files: Vec<Gitignore>,
    listed: Vec<PathBuf>,
}

impl Walk<'_> {
    fn read_patterns(&mut self, folder: &RootedPath) {
        let read = self.estate.context.files.read(&folder.join(IGNORE_FILE));
        let patterns = read.map(|(_, file)| file.text()).unwrap_or_default();
        self.files.push(matcher(&folder.path, &patterns));
    }

    /// A later pattern wins. Unlike in git, it can bring back a file whose folder is ignored.
    fn is_ignored(&self, file: &Path) -> bool {
        let mut matchers: Vec<_> = self.files.iter().chain([&self.own]).collect();
        matchers.retain(|matcher| !matcher.is_empty());
        if matchers.is_empty() {
            matchers.push(&self.defaults);
        }
        matchers.retain(|matcher| file.starts_with(matcher.path()));
        let mut verdicts = matchers
            .iter()
            .rev()
            .map(|it| it.matched_path_or_any_parents(file, false));
        let verdict = verdicts.find(|verdict| !verdict.is_none());
        verdict.is_some_and(|it| it.is_ignore()) || self.estate.written.is_ignored_by_git(file)
    }

    fn enter(&mut self, folder: &RootedPath) {
        let files = &self.estate.context.files;
        self.read_patterns(folder);
        for child in files.children(folder) {
            match files.resolve(&child) {
                _ if files.is_link(&child.path) => {}
                Ok(Found::Folder(inner)) => match files.kustomization_in(&inner) {
                    Some(file) if !self.is_ignored(&file.path) => self.listed.push(inner.path),
                    _ => self.enter(&inner),
                },
                Ok(Found::File(RootedPath { path, .. })) => {
                    let is_yaml = path
                        .extension()
                        .is_some_and(|it| it == "yaml" || it == "yml");
                    if is_yaml && !self.is_ignored(&path) {
                        self.listed.push(path);
                    }
                }
                Err(_) => {}
            }
        }
        self.files.pop();
    }
}
