//! Values of cellcast objects that Flux fills in from the cluster.

use super::{Cell, Registry};
use crate::kube::Unknown;
use crate::yaml::Node;

/// Whether the `spec` of a policy has one.
pub fn is_in(policy: &Node) -> bool {
    Unknown::marks(&policy["spec"].data().to_string())
}

impl Cell {
    fn is_unknown(&self) -> bool {
        let reporter = self.spec.reporter.as_ref();
        let mut deciding = (self.labels.values().chain([&self.name]))
            .chain(&self.spec.state)
            .chain(reporter.map(|reporter| &reporter.issuer));
        deciding.any(|text| Unknown::marks(text))
    }
}

impl Registry {
    /// Whether such a value decides which policies a cell is open to.
    pub fn has_unknown_cell(&self) -> bool {
        self.cells.iter().any(Cell::is_unknown)
    }
}
