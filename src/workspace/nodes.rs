//! Nodes from a file of their own.

use std::path::Path;

use super::{Files, Listing, is_stdin};
use crate::failure::{Failure, Result};
use crate::kube::ClusterNode;
use crate::manifests::{Reading, Target};
use crate::source::{Input, Tree};
use crate::{model, rules};

const TRIM: &str = "save the nodes with `kubectl get nodes -o json | jq 'del(.items[].status)'`";

/// The Node objects in a file or folder. Nodes that cannot all be read would make every bound wrong.
pub fn read(tree: &Tree, path: &Path) -> Result<Vec<ClusterNode>> {
    let inputs = if is_stdin(path) {
        Some(vec![Input::stream(std::io::stdin().lock())?])
    } else {
        tree.list(path)?
    };
    let inputs =
        inputs.ok_or_else(|| Failure::io("read", path, "there is no such file of nodes"))?;
    let mut listing = Listing {
        inputs,
        ..Listing::default()
    };
    listing.sort();
    let manifests =
        Files::read(tree, &listing, Reading::default(), false)?.into_manifests(Vec::new())?;
    let findings = rules::check_files(&manifests, manifests.troubles.iter());
    if let Some(finding) = findings.into_iter().find(|finding| finding.is_fatal()) {
        let place = manifests.locate(&finding.anchor);
        let file = &manifests.files[place.file];
        return Err(Failure::at(&file.name, &file.text, place.span, finding.message).help(TRIM));
    }
    let machines = model::machines(&Target::new(&manifests, None, manifests.ids(), true));
    if machines.is_empty() {
        return Err(Failure::new(format!("{} holds no Node", path.display()))
            .help("save them with `kubectl get nodes -o yaml`"));
    }
    Ok(machines)
}
