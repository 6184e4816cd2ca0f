//! What Flux and Argo CD objects deploy, as recipes. The controllers are imitated, and kustomize and Helm do the rest.

mod argo;
mod entry;
mod estate;
mod flux;
mod object;
mod variables;
mod written;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use variables::substitute;

use super::recipe::BuildSpec;
use super::{Context, Scope};
use crate::deployed::{Build, BuildId, Output, Text};
use crate::gap::Reason;
use crate::parallel;
use entry::Entries;
use estate::Resolver;
use object::{Kind, Lineage, Object};

/// How many objects may lead one to the next. Only one that yields itself under ever new names goes further.
const MAX_DEPTH: usize = 16;

/// Whether a text may hold a Flux or Argo CD object.
pub fn may_declare(text: &str) -> bool {
    let is_flux = || text.contains(".fluxcd.io/v") || text.contains("fluxcd.controlplane.io/v");
    (text.contains("argoproj.io/v1") && text.contains("Application")) || is_flux()
}

/// Whether a chart's template may yield an object that deploys a folder.
pub fn template_may_deploy(context: &Context, file: &Path) -> bool {
    let text = written::text_of(context, file).unwrap_or_default();
    let mut kinds = text.lines().filter_map(|line| line.strip_prefix("kind:"));
    kinds.any(|kind| kind.contains("Application") || kind.contains("Kustomization"))
}

/// What is known of the Flux and Argo CD objects of one revision. Each question is asked again, with the builds of
/// its answer added, until it gives no recipe. A build's position in `builds` is its `BuildId`.
pub struct Gitops<'a> {
    estate: Resolver<'a>,
    entries: Entries,
    /// How many builds have been searched for objects.
    searched: usize,
    /// What those builds read.
    reads: HashSet<PathBuf>,
    /// Objects whose recipes are still to be made.
    waiting: Vec<Object>,
    /// The cluster and title of each object that was taken. A cluster has one of each, so cycles end here.
    taken: HashSet<(String, String)>,
    /// By the target and name of each recipe.
    issued: HashMap<(String, String), Issued>,
}

struct Issued {
    spec: serde_json::Value,
    /// That of the objects which its build yields.
    lineage: Lineage,
}

impl<'a> Gitops<'a> {
    pub fn new(context: &'a Context, scope: &'a Scope<'a>) -> Self {
        let estate = Resolver::new(context, scope);
        Self {
            entries: Entries::new(&estate),
            estate,
            searched: 0,
            reads: HashSet::new(),
            waiting: Vec::new(),
            taken: HashSet::new(),
            issued: HashMap::new(),
        }
    }

    /// What is declared in the output of the builds that are new since the last call.
    pub fn declared_by(&mut self, builds: &[Build]) -> Vec<BuildSpec> {
        let new: Vec<_> = builds.iter().zip(0..).skip(self.searched).collect();
        self.searched = builds.len();
        if !self.entries.is_empty() {
            self.reads.extend(
                new.iter()
                    .flat_map(|(build, _)| build.reads.iter().cloned()),
            );
        }
        let size = new.iter().map(|(build, _)| build.reads.len()).sum();
        let yielded = |(build, index): &(&Build, usize)| self.yielded_by(build, BuildId(*index));
        for object in parallel::flat_map(size, &new, yielded) {
            if object.asks_for_a_build() {
                self.take(object);
            } else {
                self.estate.add_built(object);
            }
        }
        self.next_recipes()
    }

    /// The written objects from which a controller starts. Asked before any kustomization is built by itself.
    pub fn entry_points(&mut self, _: &[Build]) -> Vec<BuildSpec> {
        let objects = self.entries.take_starts(&self.estate, &self.reads);
        for object in objects.iter().filter(|it| it.kind == Kind::Kustomization) {
            self.estate.add_home(object.lineage.home.clone());
        }
        self.start_from(objects)
    }

    /// The written objects that no build reads. Asked after the kustomizations, and before unused charts.
    pub fn loose(&mut self, _: &[Build]) -> Vec<BuildSpec> {
        loop {
            let objects = self.entries.take_loose(&self.estate, &self.reads);
            if objects.is_empty() {
                return Vec::new();
            }
            let recipes = self.start_from(objects);
            if !recipes.is_empty() {
                return recipes;
            }
        }
    }

    /// Whether some written object seems to name this folder, so that it is built by itself only as a last resort.
    pub fn may_use(&self, folder: &Path) -> bool {
        self.entries.names(folder)
    }

    /// The files whose objects, once they are built, may deploy other folders of this repository.
    pub fn deploying(&self) -> &HashSet<PathBuf> {
        self.entries.deploying()
    }

    fn start_from(&mut self, objects: Vec<Object>) -> Vec<BuildSpec> {
        for object in objects {
            self.take(object);
        }
        self.next_recipes()
    }

    fn yielded_by(&self, build: &Build, id: BuildId) -> Vec<Object> {
        let context = self.estate.context;
        let in_text = |content: &str, text, origin| {
            Object::all_in(
                content,
                &text,
                origin,
                context.has_gitops || may_declare(content),
            )
        };
        let mut objects = Vec::new();
        match &build.output {
            Output::Stream(stream) => objects = in_text(stream, Text::Output(id), &build.root),
            Output::Files(paths) => {
                for path in paths {
                    let content = written::text_of(context, path).unwrap_or_default();
                    objects.extend(in_text(&content, Text::File(path.clone()), path));
                }
            }
            Output::Irrelevant | Output::Unbuilt => {}
        }
        for object in &mut objects {
            object.namespace = object.namespace.take().or(build.namespace.clone());
            object.lineage = self.lineage_of(build);
        }
        self.leave_to_bootstrap(build, &mut objects);
        objects
    }

    /// If a folder that was built by itself yields the Kustomization that deploys it, only that one is followed. Its
    /// build yields the others again, with its patches and variables.
    fn leave_to_bootstrap(&self, build: &Build, objects: &mut Vec<Object>) {
        let is_bootstrap = |object: &Object| {
            object.kind == Kind::Kustomization
                && object.lineage.depth == 0
                && flux::local_folder(&self.estate, object).as_ref() == Some(&build.root)
        };
        if objects.iter().any(is_bootstrap) {
            objects.retain(|object| !object.asks_for_a_build() || is_bootstrap(object));
        }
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

    fn take(&mut self, mut object: Object) {
        // A chart would take `${REPLICAS:=3}` for no Pods at all.
        if object.kind == Kind::HelmRelease && object.lineage.depth == 0 {
            variables::substitute_defaults(self.estate.context, Arc::make_mut(&mut object.root));
        }
        if self
            .taken
            .insert((object.lineage.cluster.clone(), object.title()))
        {
            self.waiting.push(object);
        }
    }

    /// Empty only when nothing waits.
    fn next_recipes(&mut self) -> Vec<BuildSpec> {
        let mut recipes = Vec::new();
        while recipes.is_empty() && !self.waiting.is_empty() {
            for object in self.take_ready() {
                for recipe in self.recipes_of(&object) {
                    recipes.extend(self.issue(&object, recipe));
                }
            }
        }
        recipes
    }

    /// An object may refer to what another build is yet to yield. So those that have all they need go first, then the
    /// Kustomizations in the order of `dependsOn`, and the HelmReleases last.
    fn take_ready(&mut self) -> Vec<Object> {
        let waiting = std::mem::take(&mut self.waiting);
        let is_kustomization = |object: &Object| object.kind == Kind::Kustomization;
        let has_all = |object: &Object| {
            object.kind.is_argo()
                || (is_kustomization(object) && flux::has_all(&self.estate, object))
        };
        let is_first = |object: &Object| {
            is_kustomization(object) && !waiting.iter().any(|other| flux::depends_on(object, other))
        };
        let tests: [&dyn Fn(&Object) -> bool; 3] = [&has_all, &is_first, &is_kustomization];
        let Some(test) = tests.into_iter().find(|test| waiting.iter().any(test)) else {
            return waiting;
        };
        let (ready, rest) = waiting.iter().cloned().partition(|object| test(object));
        self.waiting = rest;
        ready
    }

    fn recipes_of(&self, object: &Object) -> Vec<BuildSpec> {
        if object.lineage.depth >= MAX_DEPTH {
            let mut recipe = object.recipe("declared by another build");
            let message = format!("{} is nested more than {MAX_DEPTH} deep", recipe.name);
            let help = "look for an object that deploys itself under a new name";
            recipe
                .missing
                .push(object.lacks(Reason::BuildFailed, &object.root, message, help));
            return vec![recipe];
        }
        match object.kind {
            Kind::Kustomization => vec![flux::kustomization(&self.estate, object)],
            Kind::HelmRelease => vec![flux::release(&self.estate, object)],
            Kind::Application => vec![argo::application(&self.estate, object)],
            Kind::ApplicationSet => argo::application_set(&self.estate, object),
            Kind::Source | Kind::Data => Vec::new(),
        }
    }

    /// `None` if the target has this build already, as when an Application deploys itself.
    fn issue(&mut self, object: &Object, mut recipe: BuildSpec) -> Option<BuildSpec> {
        let (spec, title) = (object.spec().data(), recipe.name.clone());
        for number in 2.. {
            match self
                .issued
                .get(&(recipe.target.clone(), recipe.name.clone()))
            {
                Some(earlier) if earlier.spec == spec => return None,
                Some(_) => recipe.name = format!("{title} ({number})"),
                None => break,
            }
        }
        let lineage = Lineage {
            cluster: recipe.target.clone(),
            home: object.lineage.home.clone(),
            depth: object.lineage.depth + 1,
            secrets: recipe.secrets.clone(),
        };
        let key = (recipe.target.clone(), recipe.name.clone());
        self.issued.insert(key, Issued { spec, lineage });
        Some(recipe)
    }
}
