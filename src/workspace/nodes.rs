//! Nodes from a file of their own.

use std::path::Path;

use super::{ListedFiles, Listing, is_stdin};
use crate::config::Config;
use crate::failure::{Failure, Result};
use crate::kube::ClusterNode;
use crate::manifests::{Reading, Target};
use crate::paths::is_configuration;
use crate::source::files::{ResolvedPath, Unreadable};
use crate::source::{self, Input, Tree, refuse_committed_link};
use crate::{model, rules};

const SAVE: &str = "save the nodes with `kubectl get nodes -o yaml`";

/// The Node objects in a file or folder that the user names.
pub fn read(tree: &Tree, path: &Path) -> Result<Vec<ClusterNode>> {
    if is_stdin(path) {
        return parse(tree, path, vec![Input::stream(std::io::stdin().lock())?]);
    }
    refuse_committed_link(path)?;
    parse(tree, path, list(tree, path)?)
}

/// Those that the configuration gives. Only one from outside the repository may name a file outside it.
pub fn configured(tree: &Tree, config: &Config) -> Result<Vec<ClusterNode>> {
    let (Some(path), Some(file)) = (&config.nodes, &config.build.file) else {
        return Ok(config.node_groups.clone());
    };
    let folder = file.parent().unwrap_or(file);
    let is_trusted = !tree.is_content(file) && (tree.root.is_some() || !is_configuration(file));
    if is_trusted && !tree.is_file(path) {
        return read(&tree.on_disk_at(path), path);
    } else if is_trusted {
        return read(tree, path);
    }
    // A dump is often not committed, and then it is read from the disk.
    let tree = match tree.entry(path) {
        Some(_) => tree.holding(folder),
        None => tree.on_disk_at(folder),
    };
    let real = match source::files::Files::new(tree.clone()).resolve(&tree.rooted(path, folder)) {
        Ok(ResolvedPath::File(real) | ResolvedPath::Folder(real)) => real.path,
        Err(Unreadable::Absent) => return Err(absent(path)),
        Err(cause) => {
            let message = format!("{}, which `nodes` names, {cause}", path.display());
            return Err(Failure::new(message)
                .help("commit it, or name it in a `--config` file outside the repository"));
        }
    };
    parse(&tree, path, list(&tree, &real)?)
}

fn list(tree: &Tree, path: &Path) -> Result<Vec<Input>> {
    tree.list(path)?.ok_or_else(|| absent(path))
}

fn absent(path: &Path) -> Failure {
    Failure::io("read", path, "there is no such file of nodes")
}

/// Nodes that cannot all be read would make every bound wrong.
fn parse(tree: &Tree, path: &Path, inputs: Vec<Input>) -> Result<Vec<ClusterNode>> {
    let mut listing = Listing {
        inputs,
        ..Listing::default()
    };
    listing.sort();
    let manifests =
        ListedFiles::read(tree, &listing, Reading::default(), false)?.into_manifests(Vec::new())?;
    let findings = rules::check_files(&manifests, manifests.file_errors.iter());
    if let Some(finding) = findings.into_iter().find(|finding| finding.is_fatal()) {
        let (file, span) = manifests.judged_text(&finding.anchor);
        let file = &manifests.files[file];
        return Err(Failure::at(&file.name, &file.text, span, finding.message).help(SAVE));
    }
    let nodes = model::nodes(
        &Target::new(&manifests, None, manifests.ids(), true),
        |_| true,
    );
    if nodes.is_empty() {
        return Err(Failure::new(format!("{} holds no Node", path.display()))
            .help("save them with `kubectl get nodes -o yaml`"));
    }
    Ok(nodes)
}
