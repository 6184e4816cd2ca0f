//! What Flux and Argo CD objects deploy, as build specs. The controllers are imitated, and kustomize and Helm do the rest.

mod apis;
mod argo;
mod clusters;
mod directory;
mod entry;
mod envsubst;
mod flux;
mod object;
mod resolver;
mod variables;
mod written;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use clusters::is_conventional_home;
pub use flux::SourceIgnore;
pub use object::GitOpsKind;
pub use variables::PostBuild;

use super::spec::{BuildSource, BuildSpec};
use super::{BuildContext, BuildScope};
use crate::deployed::{Build, BuildId, Output, Text};
use crate::gap::Reason;
use crate::parallel;
use entry::EntryPoints;
use object::{GitOpsObject, Lineage};
use resolver::Resolver;

/// How many objects may lead one to the next. Only one that yields itself under ever new names goes further.
const MAX_DEPTH: usize = 16;
/// A chart of Applications may serve three levels, each with its own values, and the third may have this many builds.
/// One that deploys itself would multiply at every level.
const MAX_THIRD_LEVEL: usize = 100;

/// Whether a text may hold a Flux or Argo CD object.
pub fn may_declare(text: &str) -> bool {
    (text.contains("argoproj.io/v1") && text.contains("Application"))
        || text.contains(".fluxcd.io/v")
        || text.contains("fluxcd.controlplane.io/v")
}

/// Whether a chart's template may yield an object that deploys a folder.
pub fn template_may_deploy(context: &BuildContext, file: &Path) -> bool {
    let text = context.text_at(file);
    let mut kinds = text.lines().filter_map(|line| line.strip_prefix("kind:"));
    kinds.any(|kind| kind.contains("Application") || kind.contains("Kustomization"))
}

/// What is known of the Flux and Argo CD objects of one revision. It gives build specs, and is told of their builds.
pub struct Gitops<'a> {
    resolver: Resolver<'a>,
    pub entries: EntryPoints,
    /// Objects whose build specs are still to be made.
    waiting: Vec<GitOpsObject>,
    /// The cluster and title of each object that was taken. A cluster has one of each, so cycles end here. Two
    /// releases of one name that differ take turns in the cluster, so their specs are told apart too.
    taken: HashSet<[String; 3]>,
    /// By the target and name of each build spec.
    issued: HashMap<(String, String), IssuedBuild>,
    /// By chart or folder, how many of its builds follow from two earlier ones of its own.
    third_level: HashMap<PathBuf, usize>,
    /// What the CRDs of each cluster add.
    apis: HashMap<String, BTreeSet<String>>,
}

/// What a build gives the controllers.
#[derive(Default)]
struct BuildYield {
    objects: Vec<GitOpsObject>,
    apis: BTreeSet<String>,
}

struct IssuedBuild {
    /// That of the object which asks for it. All the build specs of a set share one.
    spec: Arc<serde_json::Value>,
    /// That of the objects which its build yields.
    lineage: Lineage,
}

impl<'a> Gitops<'a> {
    pub fn new(context: &'a BuildContext, scope: &'a BuildScope<'a>) -> Self {
        let resolver = Resolver::new(context, scope);
        Self {
            entries: EntryPoints::new(&resolver),
            resolver,

            waiting: Vec::new(),
            taken: HashSet::new(),
            issued: HashMap::new(),
            third_level: HashMap::new(),
            apis: HashMap::new(),
        }
    }

    /// What is declared in the output of the builds from the position `first` on.
    pub fn declared_by(&mut self, builds: &[Build], first: usize) -> Vec<BuildSpec> {
        let new: Vec<_> = builds.iter().zip(0..).skip(first).collect();
        let size = new.iter().map(|(build, _)| build.reads.len()).sum();
        let yields = parallel::flat_map(size, &new, |(build, index)| {
            [self.yielded_by(build, BuildId(*index))]
        });
        for ((build, _), BuildYield { objects, apis }) in new.iter().zip(yields) {
            let known = self.apis.entry(build.target.clone()).or_default();
            known.extend(apis);
            for object in objects {
                if object.asks_for_a_build() {
                    self.take(object);
                } else {
                    self.resolver.add_built(object);
                }
            }
        }
        self.next_build_specs()
    }

    /// The written objects from which a controller starts. `reads` has what the builds so far read.
    pub fn entry_points(&mut self, reads: &HashSet<PathBuf>) -> Vec<BuildSpec> {
        for object in self.entries.take_starts(&self.resolver, reads) {
            if object.kind == GitOpsKind::Kustomization {
                self.resolver.homes.insert(object.lineage.home.clone());
            }
            self.take(object);
        }
        self.next_build_specs()
    }

    /// The next of the written objects that no build reads. `None` once there are no more.
    pub fn loose(&mut self, reads: &HashSet<PathBuf>) -> Option<Vec<BuildSpec>> {
        let objects = self.entries.take_loose(&self.resolver, reads);
        if objects.is_empty() {
            return None;
        }
        for object in objects {
            self.take(object);
        }
        Some(self.next_build_specs())
    }

    fn yielded_by(&self, build: &Build, id: BuildId) -> BuildYield {
        let context = self.resolver.context;
        let mut found = BuildYield::default();
        match &build.output {
            Output::Stream(stream) => found.add(context, stream, &Text::Output(id), &build.root),
            Output::Files(paths) => {
                for path in paths {
                    let text = Text::File(path.clone());
                    found.add(context, &context.text_at(path), &text, path);
                }
            }
            Output::Irrelevant if context.has_gitops => {
                let texts = build.reads.iter().map(|path| context.text_at(path));
                found.apis = texts.flat_map(|text| apis::defined_in(&text)).collect();
            }
            Output::Irrelevant | Output::Unbuilt => {}
        }
        for object in &mut found.objects {
            object.namespace = object.namespace.take().or(build.namespace.clone());
            object.lineage = self.lineage_of(build);
        }
        // If a folder that was built by itself yields the Kustomization that deploys it, only that one is followed. Its
        // build yields the others again, with its patches and variables.
        let objects = &mut found.objects;
        if objects
            .iter()
            .any(|object| self.is_bootstrap(object, build))
        {
            objects.retain(|object| !object.asks_for_a_build() || self.is_bootstrap(object, build));
        }
        found
    }

    fn is_bootstrap(&self, object: &GitOpsObject, build: &Build) -> bool {
        object.kind == GitOpsKind::Kustomization
            && object.lineage.depth == 0
            && flux::local_folder(&self.resolver, object).as_ref() == Some(&build.root)
    }

    fn lineage_of(&self, build: &Build) -> Lineage {
        match self.issued.get(&(build.target.clone(), build.name.clone())) {
            Some(issued) => issued.lineage.clone(),
            None => Lineage {
                cluster: build.target.clone(),
                home: build.root.clone(),
                ..Lineage::default()
            },
        }
    }

    fn take(&mut self, mut object: GitOpsObject) {
        // A chart would take `${REPLICAS:=3}` for no Pods at all.
        if object.kind == GitOpsKind::HelmRelease && object.lineage.depth == 0 {
            variables::substitute_defaults(self.resolver.context, Arc::make_mut(&mut object.root));
        }
        let variant = match object.kind {
            GitOpsKind::HelmRelease => object.spec().data().to_string(),
            _ => String::new(),
        };
        let key = [object.lineage.cluster.clone(), object.title(), variant];
        if self.taken.insert(key) {
            self.waiting.push(object);
        }
    }

    /// Empty only when nothing waits.
    fn next_build_specs(&mut self) -> Vec<BuildSpec> {
        let mut build_specs = Vec::new();
        while build_specs.is_empty() && !self.waiting.is_empty() {
            for object in self.take_ready() {
                let spec = Arc::new(object.spec().data());
                for build_spec in self.build_specs_of(&object) {
                    build_specs.extend(self.issue(&object, spec.clone(), build_spec));
                }
            }
        }
        self.tell_charts_of_apis(&mut build_specs);
        build_specs
    }

    /// A controller tries a release again until its cluster has the APIs that it needs, so order does not matter.
    fn tell_charts_of_apis(&mut self, build_specs: &mut [BuildSpec]) {
        let mut releases = Vec::new();
        for build_spec in build_specs {
            for source in &mut build_spec.sources {
                if let BuildSource::Release(release) = source {
                    releases.push((&build_spec.target, release));
                }
            }
        }
        let mut installed = HashMap::new();
        for (cluster, release) in &releases {
            if let Some(chart) = &release.chart {
                let own = (installed.entry(chart.clone()))
                    .or_insert_with(|| apis::installed_with(self.resolver.context, chart));
                let known = self.apis.entry((*cluster).clone()).or_default();
                known.extend(own.iter().cloned());
            }
        }
        for (cluster, release) in releases {
            if release.chart.is_some() {
                release.api_versions.extend(self.apis[cluster].clone());
            }
        }
    }

    /// An object may refer to what another build is yet to yield. So those that have all they need go first, then the
    /// Kustomizations in the order of `dependsOn`, and the HelmReleases last.
    fn take_ready(&mut self) -> Vec<GitOpsObject> {
        let waiting = std::mem::take(&mut self.waiting);
        let kustomizations = waiting
            .iter()
            .filter(|other| other.kind == GitOpsKind::Kustomization);
        let names = kustomizations.map(|other| (&*other.lineage.cluster, other.name()));
        let names = HashSet::from_iter(names);
        let turns = Vec::from_iter(waiting.iter().map(|object| self.turn_of(object, &names)));
        let first = turns.iter().min().copied();
        let mut turns = turns.into_iter();
        let ready;
        (ready, self.waiting) = waiting.into_iter().partition(|_| turns.next() == first);
        ready
    }

    /// `waiting` has the cluster and the name of each Kustomization that waits.
    fn turn_of(&self, object: &GitOpsObject, waiting: &HashSet<(&str, &str)>) -> ReconcileTurn {
        let cluster = &*object.lineage.cluster;
        let mut dependencies = object.spec()["dependsOn"].items().iter();
        match object.kind {
            GitOpsKind::HelmRelease => ReconcileTurn::Release,
            GitOpsKind::ResourceSet if !object.spec()["inputsFrom"].is_null() => {
                ReconcileTurn::Dependent
            }
            GitOpsKind::Kustomization if !flux::has_all(&self.resolver, object) => {
                if dependencies.any(|other| waiting.contains(&(cluster, other["name"].text()))) {
                    ReconcileTurn::Dependent
                } else {
                    ReconcileTurn::Independent
                }
            }
            _ => ReconcileTurn::Ready,
        }
    }

    fn build_specs_of(&self, object: &GitOpsObject) -> Vec<BuildSpec> {
        if object.lineage.depth >= MAX_DEPTH {
            let mut build_spec = object.build_spec("declared by another build");
            let cause = format!("is nested more than {MAX_DEPTH} deep");
            stop_endless(object, &mut build_spec, &cause);
            return vec![build_spec];
        }
        match object.kind {
            GitOpsKind::Kustomization | GitOpsKind::HelmRelease | GitOpsKind::ResourceSet => {
                vec![flux::build_spec(&self.resolver, object)]
            }
            GitOpsKind::Application => vec![argo::application(&self.resolver, object)],
            GitOpsKind::ApplicationSet => argo::application_set(&self.resolver, object),
            GitOpsKind::FluxInstance | GitOpsKind::Source | GitOpsKind::Data => Vec::new(),
        }
    }

    /// Whether a chart or a folder goes on deploying itself.
    fn is_endless(&mut self, source: &Path, lineage: &Lineage) -> bool {
        let earlier = lineage.sources.iter().filter(|above| *above == source);
        match earlier.count() {
            0 | 1 => false,
            2 => {
                let builds = self.third_level.entry(source.into()).or_default();
                *builds += 1;
                *builds > MAX_THIRD_LEVEL
            }
            _ => true,
        }
    }

    /// `None` if the target has this build already, as when an Application deploys itself.
    fn issue(
        &mut self,
        object: &GitOpsObject,
        spec: Arc<serde_json::Value>,
        mut build_spec: BuildSpec,
    ) -> Option<BuildSpec> {
        let mut key = (build_spec.target.clone(), build_spec.name.clone());
        for number in 2.. {
            match self.issued.get(&key) {
                Some(earlier) if earlier.spec == spec => return None,
                Some(_) => key.1 = format!("{} ({number})", build_spec.name),
                None => break,
            }
        }
        build_spec.name.clone_from(&key.1);
        let above = &object.lineage;
        let sources = Vec::from_iter(build_spec.sources.iter().filter_map(BuildSource::folder));
        if sources.iter().any(|source| self.is_endless(source, above)) {
            let cause = "follows from builds of its own source";
            stop_endless(object, &mut build_spec, cause);
        }
        let lineage = Lineage {
            sources: [&above.sources[..], &sources].concat(),
            start: None,
            cluster: build_spec.target.clone(),
            home: above.home.clone(),
            depth: above.depth + 1,
            secrets: build_spec.secrets.clone(),
        };
        self.issued.insert(key, IssuedBuild { spec, lineage });
        Some(build_spec)
    }
}

/// When an object's build specs are made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ReconcileTurn {
    Ready,
    Independent,
    Dependent,
    Release,
}

impl BuildYield {
    fn add(&mut self, context: &BuildContext, content: &str, text: &Text, origin: &Path) {
        if context.has_gitops || may_declare(content) {
            self.objects
                .extend(GitOpsObject::all_in(context, content, text, origin, true));
            self.apis.extend(apis::defined_in(content));
        }
    }
}

fn stop_endless(object: &GitOpsObject, build_spec: &mut BuildSpec, cause: &str) {
    let message = format!("{} {cause}", build_spec.name);
    let help = "look for an object that deploys itself under a new name";
    let gap = object.lacks(Reason::BuildFailed, &object.root, message, help);
    build_spec.sources.clear();
    build_spec.missing.push(gap);
}
