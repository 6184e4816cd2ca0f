//! One revision's objects, with its configuration.

use std::path::PathBuf;

use crate::config::Config;
use crate::kube::ClusterNode;
use crate::manifests::{Manifests, Target};
use crate::model::Model;
use crate::systems::Kind;

pub struct Project {
    /// The top of the repository, if there is one.
    pub root: Option<PathBuf>,
    pub config: Config,
    pub manifests: Manifests,
    /// From a file of their own.
    pub machines: Vec<ClusterNode>,
    /// The one target that is judged, if one was asked for.
    pub target: Option<String>,
    /// That target is a declared one, and only its files were read.
    pub is_narrowed: bool,
}

impl Project {
    pub fn model<'a>(&'a self, target: Target<'a>) -> Model<'a> {
        Model::new(target, &self.config, &self.machines)
    }

    /// Whether any target has nodes to judge by.
    pub fn knows_nodes(&self) -> bool {
        let mut objects = self.manifests.objects.iter();
        !self.machines.is_empty() || objects.any(|object| object.kind == Kind::Node)
    }

    /// All that is written, as if applied to one cluster. This is for the commands that never build.
    pub fn whole(&self) -> Model<'_> {
        let ids = self.manifests.loose.iter().copied();
        self.model(Target::new(
            &self.manifests,
            self.target.as_deref(),
            ids,
            true,
        ))
    }
}
