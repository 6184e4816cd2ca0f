//! What Flux lists for a folder that has no kustomization.

use std::collections::HashSet;
use std::path::PathBuf;

use super::SourceIgnore;
use crate::build::files::{Files, ResolvedPath, RootedPath};
use crate::build::make::identity;
use crate::yaml::{Documents, Node, Span};

#[derive(Default)]
pub struct FolderListing {
    /// The manifests, with each subfolder that has a kustomization as one entry.
    pub resources: Vec<PathBuf>,
    /// The YAML files that hold something else than objects, each with the place of that. Flux refuses them.
    pub strays: Vec<(PathBuf, Span)>,
    /// The kind and name of the first object that the files have twice, which Flux refuses too.
    pub twin: Option<String>,
    identities: HashSet<[String; 4]>,
}

/// Whether Flux gets no kustomization for this folder.
pub fn is_bare(files: &Files, ignore: &SourceIgnore, folder: &RootedPath) -> bool {
    let file = files.kustomization_in(folder);
    file.is_none_or(|file| ignore.drops(files, &file.path))
}

impl FolderListing {
    /// `files` have what the source includes from others.
    pub fn add_folder(&mut self, files: &Files, ignore: &SourceIgnore, folder: &RootedPath) {
        for child in files.children(folder) {
            match files.resolve(&child) {
                _ if files.is_link(&child.path) => {}
                Ok(ResolvedPath::Folder(_)) if is_bare(files, ignore, &child) => {
                    self.add_folder(files, ignore, &child);
                }
                Ok(ResolvedPath::Folder(_)) => self.resources.push(child.path),
                Ok(ResolvedPath::File(_)) => self.add_file(files, ignore, child),
                Err(_) => {}
            }
        }
    }

    fn add_file(&mut self, files: &Files, ignore: &SourceIgnore, place: RootedPath) {
        let extension = place.path.extension().unwrap_or_default();
        if (extension != "yaml" && extension != "yml") || ignore.drops(files, &place.path) {
            return;
        }
        // If it cannot be read, the build says why.
        let read = files.read(&place).ok();
        let (path, text) = read
            .map(|(path, file)| (path, file.text()))
            .unwrap_or_default();
        // A document that does not parse is reported as that.
        for root in Documents::without_schemas(&text).filter_map(|document| document.root.ok()) {
            if !is_resource(&root) {
                return self.strays.push((path, root.span));
            }
            if identity(&root).is_some_and(|identity| !self.identities.insert(identity)) {
                let (kind, name) = (root["kind"].text(), root["metadata"]["name"].text());
                self.twin.get_or_insert(format!("{kind}/{name}"));
            }
        }
        self.resources.push(place.path);
    }
}

/// Whether kustomize takes it for an object, for a list of them, or for nothing.
fn is_resource(root: &Node) -> bool {
    match root["kind"].text() {
        "" => root.scalar().is_none() && root.entries().is_empty() && root.items().is_empty(),
        kind if kind.ends_with("List") => root["items"].items().iter().all(is_resource),
        _ => root["metadata"]["name"].scalar().is_some(),
    }
}
