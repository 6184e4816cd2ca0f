//! What Flux lists for a folder that has no kustomization.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::source::Artifact;
use crate::build::files::{Files, Found, RootedPath};
use crate::build::gitops::object::documents;
use crate::paths::normalise;
use crate::yaml::{Documents, Node, Span};

pub const IGNORE_FILE: &str = ".sourceignore";
/// The manifests that a source drops when it has no pattern of its own.
const DEFAULT_PATTERNS: &str = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\n\
    cloudbuild.yaml\ncodeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml\n";

#[derive(Default)]
pub struct FolderListing {
    /// The manifests, with each subfolder that has a kustomization as one entry.
    pub resources: Vec<PathBuf>,
    /// The YAML files that hold something else than objects, each with the place of that. Flux refuses them.
    pub strays: Vec<(PathBuf, Span)>,
}

/// `files` have what the artifact includes from other sources.
pub fn list(files: &Files, artifact: &Artifact, folder: &RootedPath) -> FolderListing {
    let top = normalise(&artifact.checkout.root.path);
    let mut walk = Walk {
        files,
        own: matcher(&top, &artifact.ignore),
        defaults: matcher(&top, DEFAULT_PATTERNS),
        ignore_files: Vec::new(),
        listing: FolderListing::default(),
    };
    let mut above: Vec<_> = folder.path.ancestors().skip(1).collect();
    above.retain(|parent| parent.starts_with(&top));
    for parent in above.into_iter().rev() {
        walk.read_patterns(&folder.join(parent));
    }
    walk.enter(folder);
    walk.listing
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
    files: &'a Files,
    /// The source's `spec.ignore`.
    own: Gitignore,
    defaults: Gitignore,
    /// Those of the folder being listed and of the folders above it, outermost first.
    ignore_files: Vec<Gitignore>,
    listing: FolderListing,
}

impl Walk<'_> {
    fn read_patterns(&mut self, folder: &RootedPath) {
        let read = self.files.read(&folder.join(IGNORE_FILE));
        let patterns = read.map(|(_, file)| file.text()).unwrap_or_default();
        self.ignore_files.push(matcher(&folder.path, &patterns));
    }

    /// A later pattern wins. Unlike in git, it can bring back a file whose folder is ignored.
    fn is_ignored(&self, file: &Path) -> bool {
        let mut matchers: Vec<_> = self.ignore_files.iter().chain([&self.own]).collect();
        matchers.retain(|matcher| !matcher.is_empty());
        if matchers.is_empty() {
            matchers.push(&self.defaults);
        }
        matchers.retain(|matcher| file.starts_with(matcher.path()));
        let mut verdicts = matchers
            .iter()
            .rev()
            .map(|matcher| matcher.matched_path_or_any_parents(file, false));
        let verdict = verdicts.find(|verdict| !verdict.is_none());
        verdict.is_some_and(|verdict| verdict.is_ignore())
    }

    fn enter(&mut self, folder: &RootedPath) {
        self.read_patterns(folder);
        for child in self.files.children(folder) {
            match self.files.resolve(&child) {
                _ if self.files.is_link(&child.path) => {}
                Ok(Found::Folder(_)) => match self.files.kustomization_in(&child) {
                    Some(file) if !self.is_ignored(&file.path) => {
                        self.listing.resources.push(child.path);
                    }
                    _ => self.enter(&child),
                },
                Ok(Found::File(_)) => self.add_file(child),
                Err(_) => {}
            }
        }
        self.ignore_files.pop();
    }

    fn add_file(&mut self, place: RootedPath) {
        let extension = place.path.extension().unwrap_or_default();
        if (extension != "yaml" && extension != "yml") || self.is_ignored(&place.path) {
            return;
        }
        // If it cannot be read, the build says why.
        let read = self.files.read(&place).ok();
        match read.and_then(|(path, file)| Some((path, first_stray(&file.text())?))) {
            Some(stray) => self.listing.strays.push(stray),
            None => self.listing.resources.push(place.path),
        }
    }
}

/// The first document that is no object. One that does not parse is reported as that.
fn first_stray(text: &str) -> Option<Span> {
    let mut parts = documents(text);
    parts.find_map(|(start, part)| {
        if part.contains("\nkind: CustomResourceDefinition") {
            return None;
        }
        let mut roots = Documents::new(part).filter_map(|document| document.root.ok());
        let stray = roots.find(|root| !is_resource(root))?.span.range();
        Some(Span::new(start + stray.start, start + stray.end))
    })
}

/// Whether kustomize takes it for an object, for a list of them, or for nothing.
fn is_resource(root: &Node) -> bool {
    match root["kind"].text() {
        "" => root.scalar().is_none() && root.entries().is_empty() && root.items().is_empty(),
        kind if kind.ends_with("List") => root["items"].items().iter().all(is_resource),
        _ => root["metadata"]["name"].scalar().is_some(),
    }
}
