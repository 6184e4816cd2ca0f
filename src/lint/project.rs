//! One revision's objects, with its configuration.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::config::{Config, Generation};
use crate::deployed::BuildId;
use crate::kube::ClusterNode;
use crate::manifests::{Manifests, Provenance, Target};
use crate::model::Model;
use crate::systems::Kind;
use crate::trace::{Tracer, Traces};

pub struct Project {
    /// The top of the repository, if there is one.
    pub root: Option<PathBuf>,
    pub config: Config,
    pub manifests: Manifests,
    pub traces: Traces,
    /// For the builds that list strew's function.
    pub generations: BTreeMap<BuildId, Generation>,
    /// From a file of their own.
    pub nodes: Vec<ClusterNode>,
    /// The one target that is judged, if one was asked for.
    pub target: Option<String>,
    /// That target is a declared one, and only its files were read.
    pub is_narrowed: bool,
}

impl Project {
    pub fn tracer(&self) -> Tracer<'_> {
        Tracer::new(&self.manifests, &self.traces)
    }

    pub fn model<'a>(&'a self, target: Target<'a>) -> Model<'a> {
        let generation = self.generation_of(&target);
        let config = generation.map_or(&self.config, |own| own.over(&self.config));
        Model::new(target, config, &self.nodes)
    }

    /// That of the first function which a build of the target lists.
    fn generation_of(&self, target: &Target) -> Option<&Generation> {
        if self.generations.is_empty() {
            return None;
        }
        target
            .objects()
            .find_map(|(_, object)| match object.provenance {
                Provenance::Built(build) => self.generations.get(&build),
                Provenance::Written | Provenance::Fragment => None,
            })
    }

    /// Whether any target has nodes to judge by.
    pub fn knows_nodes(&self) -> bool {
        let mut objects = self.manifests.objects.iter();
        !self.nodes.is_empty() || objects.any(|object| object.kind == Kind::Node)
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
