//! The targets that are set apart, since nothing deploys them.

use std::collections::BTreeSet;

use super::{Project, TargetSpec};
use crate::manifests::Manifests;

impl Project {
    /// One that is asked for by name is not set apart.
    pub fn left_over_targets(&self) -> BTreeSet<&str> {
        let mut builds = self.manifests.builds.iter();
        if self.target.is_some() || !builds.any(|built| built.build.is_left_over) {
            return BTreeSet::new();
        }
        let mut target_specs = self.target_specs();
        target_specs.retain(|target_spec| target_spec.is_left_over(&self.manifests));
        target_specs
            .iter()
            .filter_map(|target_spec| target_spec.name)
            .collect()
    }
}

impl TargetSpec<'_> {
    /// One that strew.yaml lists is deployed on the user's word.
    pub fn is_left_over(&self, manifests: &Manifests) -> bool {
        let first = self.builds.first();
        !self.is_declared && first.is_some_and(|id| manifests[*id].build.is_left_over)
    }
}
