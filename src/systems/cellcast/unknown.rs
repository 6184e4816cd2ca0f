//! Values of cellcast objects that Flux fills in from the cluster.

use super::{Cell, Registry};
use crate::yaml::{Node, Path, path};

pub fn is_placeholder(text: &str) -> bool {
    text.contains("${")
}

/// Where an object first has such a value, of those that the hub reads.
pub fn first(root: &Node) -> Option<Path> {
    let mut found = None;
    for mut start in [path!["metadata", "labels"], path!["spec"]] {
        if let Some(part) = root.at(&start) {
            part.walk(&mut start, &mut |path, node| {
                if found.is_none() && is_placeholder(node.text()) {
                    found = Some(path.clone());
                }
                found.is_none()
            });
        }
    }
    found
}

impl Cell {
    fn is_unknown(&self) -> bool {
        let reporter = self.spec.reporter.as_ref();
        let mut deciding = (self.labels.values().chain([&self.name]))
            .chain(&self.spec.state)
            .chain(reporter.map(|reporter| &reporter.issuer));
        deciding.any(|text| is_placeholder(text))
    }
}

impl Registry {
    /// Whether such a value decides which policies a cell is open to.
    pub fn has_unknown_cell(&self) -> bool {
        self.cells.iter().any(Cell::is_unknown)
    }
}
