//! How a project's objects divide into targets.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Project;
use crate::config::Globs;
use crate::deployed::BuildId;
use crate::kube::ObjectId;
use crate::manifests::{Manifests, Target};
use crate::systems::Kind;

/// What one target is made of.
#[derive(Clone, Default)]
pub struct TargetSpec<'a> {
    /// `None` for what is in no target.
    pub name: Option<&'a str>,
    /// It is listed under `targets` in the configuration.
    pub is_declared: bool,
    pub builds: Vec<BuildId>,
    /// The objects that are in it as they are written, outside every build.
    pub loose: Vec<ObjectId>,
}

impl Project {
    /// The declared targets, then those of the builds, and last whatever is in none. With `--target`, only that one,
    /// and what its functions are given.
    pub fn target_specs(&self) -> Vec<TargetSpec<'_>> {
        let Some(name) = &self.target else {
            let declared = self.config.targets.iter();
            return self.divide(declared.map(|(name, globs)| (name.as_str(), globs)));
        };
        let mut only = TargetSpec {
            name: Some(name),
            ..TargetSpec::default()
        };
        if self.selects_builds() {
            only.builds = self
                .build_ids()
                .filter(|id| self.manifests[*id].build.target == *name)
                .collect();
            only.loose = self.loose_of_kind(Kind::Node).collect();
        } else {
            // Nothing else was read.
            only.is_declared = true;
            only.builds = self.build_ids().collect();
            only.builds
                .retain(|id| !self.manifests[*id].build.is_function_input);
            only.loose.clone_from(&self.manifests.loose);
        }
        let inputs = self
            .build_ids()
            .filter(|id| self.manifests[*id].build.is_function_input);
        let inputs = inputs.map(|id| TargetSpec {
            name: Some(&self.manifests[id].build.target),
            builds: vec![id],
            ..TargetSpec::default()
        });
        [only].into_iter().chain(inputs).collect()
    }

    /// Whether `--target` names the target of some builds, and not one in the configuration.
    pub(super) fn selects_builds(&self) -> bool {
        self.target.is_some() && !self.is_narrowed
    }

    /// As `target_specs`, with these targets for the declared ones.
    pub fn divide<'a>(
        &'a self,
        declared: impl Iterator<Item = (&'a str, &'a Globs)>,
    ) -> Vec<TargetSpec<'a>> {
        let mut target_specs: Vec<_> = declared
            .map(|(name, globs)| self.declared(name, globs))
            .collect();
        let held_builds =
            FxHashSet::from_iter(target_specs.iter().flat_map(|held| held.builds.clone()));
        let held_objects =
            FxHashSet::from_iter(target_specs.iter().flat_map(|held| held.loose.clone()));
        let mut loose = self.manifests.loose.clone();
        loose.retain(|id| !held_objects.contains(id));

        let mut by_target = BTreeMap::<&str, Vec<_>>::new();
        for id in self.build_ids().filter(|id| !held_builds.contains(id)) {
            let name = &self.manifests[id].build.target;
            by_target.entry(name).or_default().push(id);
        }
        // A dump of nodes that lies beside the builds describes their cluster.
        let mut nodes = loose.clone();
        nodes.retain(|id| self.manifests[*id].kind == Kind::Node);
        for (name, builds) in by_target {
            target_specs.push(TargetSpec {
                name: Some(name),
                is_declared: false,
                builds,
                loose: nodes.clone(),
            });
        }

        target_specs.push(TargetSpec {
            loose,
            ..TargetSpec::default()
        });
        target_specs
    }

    /// A glob holds the files that it matches, the builds whose roots it matches, and the builds that those declare.
    fn declared<'a>(&'a self, name: &'a str, globs: &Globs) -> TargetSpec<'a> {
        let manifests = &self.manifests;
        let holds_file = Vec::from_iter(manifests.files.iter().map(|file| globs.holds(&file.path)));
        let mut builds = Vec::new();
        for (id, built) in self.build_ids().zip(&manifests.builds) {
            let holds_parent = built
                .parent
                .is_some_and(|parent| builds.binary_search(&parent).is_ok());
            if (holds_parent || globs.holds(&built.build.root)) && !built.build.is_function_input {
                builds.push(id);
            }
        }
        let mut loose = manifests.loose.clone();
        loose.retain(|id| holds_file[manifests[*id].file]);
        TargetSpec {
            name: Some(name),
            is_declared: true,
            builds,
            loose,
        }
    }

    fn build_ids(&self) -> impl Iterator<Item = BuildId> + use<> {
        (0..self.manifests.builds.len()).map(BuildId)
    }

    pub(super) fn loose_of_kind(&self, kind: Kind) -> impl Iterator<Item = ObjectId> {
        let loose = self.manifests.loose.iter().copied();
        loose.filter(move |id| self.manifests[*id].kind == kind)
    }

    /// Of what is in no target, only the objects of one file are known to be applied together.
    pub fn target_of<'a>(&'a self, target_spec: &TargetSpec<'a>) -> Target<'a> {
        let mut target = target_spec.target(&self.manifests, target_spec.name.is_some());
        target.is_whole = self.is_all_that_is_deployed(target_spec);
        target
    }

    /// Whether it is a target whose builds lacked nothing, or a stream.
    fn is_all_that_is_deployed(&self, target_spec: &TargetSpec) -> bool {
        let manifests = &self.manifests;
        if target_spec.name.is_some() {
            return (target_spec.builds.iter()).all(|id| manifests[*id].is_complete());
        }
        (target_spec.loose.iter()).all(|id| manifests.file_of(*id).path.as_os_str().is_empty())
    }

    /// For predictions, which take even what is in no target for one cluster.
    pub fn cluster_of<'a>(&'a self, target_spec: &TargetSpec<'a>) -> Target<'a> {
        target_spec.target(&self.manifests, true)
    }
}

impl<'a> TargetSpec<'a> {
    fn target(&self, manifests: &'a Manifests, together: bool) -> Target<'a> {
        let (ids, rivals) = self.gather(manifests);
        let mut target = Target::new(manifests, self.name, ids.into_iter(), together);
        let between_rivals = target.conflicts.extract_if(.., |(first, later)| {
            rivals.contains(first) || rivals.contains(later)
        });
        target.alternatives.extend(between_rivals);
        target
    }

    pub fn objects(&self, manifests: &Manifests) -> Vec<ObjectId> {
        self.gather(manifests).0
    }

    /// An object that two builds of one cluster both yield counts once. If their specs differ, both are judged, and the
    /// later one is also among the rivals that are returned.
    fn gather(&self, manifests: &Manifests) -> (Vec<ObjectId>, FxHashSet<ObjectId>) {
        let (mut ids, mut rivals) = (self.loose.clone(), FxHashSet::default());
        let mut yielded = FxHashMap::default();
        for &build in &self.builds {
            for &id in &manifests[build].objects {
                let object = &manifests[id];
                let key = (&manifests[build].build.target, object.identity());
                let (first_build, first) = *yielded.entry(key).or_insert((build, id));
                if first_build == build || object.name.is_empty() {
                    ids.push(id);
                } else if manifests[first].root["spec"].data() != object.root["spec"].data() {
                    ids.push(id);
                    rivals.insert(id);
                }
            }
        }
        if !self.builds.is_empty() {
            ids.sort_unstable();
            ids.dedup();
        }
        (ids, rivals)
    }
}
