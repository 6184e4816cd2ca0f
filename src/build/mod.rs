//! Finds what a revision deploys, and builds it with the real kustomize and Helm.
//!
//! A repository is not trusted. The programs see only a vetted private copy of a build's inputs, and nothing here
//! writes to the user's tree. A build that cannot be made says why, and never stops the others.

mod archive;
mod cache;
mod discover;
mod function;
mod gitops;
mod globs;
mod helm;
mod helmfile;
mod inputs;
mod job;
mod kustomize;
mod launcher;
mod left_over;
mod make;
mod matching;
mod process;
mod releases;
mod relevance;
mod remote;
mod roots;
mod secrets;
mod selection;
mod spec;
mod template;
mod versions;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use function::Function;
pub use remote::{AllowedHosts, Fetched, Fetcher, RemoteRef};
pub use spec::BuildOverrides;

use crate::deployed::{Build, BuildId, settings};
use crate::source::{self, Input, Tree, files};
use crate::yaml::{Documents, Node};
use files::{Files, RootedPath};
use gitops::may_declare;
use job::Runner;
use remote::Remotes;
use spec::BuildSpec;

#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// The `build` section of strew.yaml. `--no-build` clears its `enabled`.
    pub settings: settings::CheckedBuildSettings,
    /// For the releases that name none.
    pub namespace: Option<String>,
    /// Where builds and remote copies are kept.
    pub cache_folder: Option<PathBuf>,
    /// Build afresh, and keep no result. Remote copies are still used.
    pub no_cache: bool,
    /// The kinds that strew judges, by name. A build that can yield none of them, and no Pod, is not made.
    pub kinds: BTreeSet<String>,
    /// Make even those, since their objects are to be printed.
    pub wants_every_kind: bool,
    pub function: Function,
    /// Yield what a function generates even where nothing follows it, since that is to be printed.
    pub expands_every_function: bool,
    /// Make only the builds of these targets, and those that they may rest on.
    pub only_targets: Option<BTreeSet<String>>,
    /// For one run of a program, in place of the usual.
    pub time_limit: Option<Duration>,
    /// Show a progress bar, if standard error is a terminal.
    pub progress: bool,
}

impl BuildOptions {
    /// As `STREW_CACHE_DIR` and `STREW_BUILD_SECONDS` say.
    pub fn from_environment(settings: settings::CheckedBuildSettings) -> Self {
        let seconds = std::env::var("STREW_BUILD_SECONDS")
            .ok()
            .and_then(|text| text.parse::<u32>().ok());
        Self {
            settings,
            cache_folder: cache::folder(),
            time_limit: seconds.map(|seconds| Duration::from_secs(seconds.into())),
            progress: true,
            ..Self::default()
        }
    }
}

/// Where to look for builds.
pub struct BuildScope<'a> {
    /// The listed files. Those that were named, and streams, start no build.
    pub inputs: &'a [Input],
    /// The absolute paths that were asked for.
    pub starts: &'a [PathBuf],
    /// The listed files for whose text `may_ask_for_builds` holds. Whoever reads them all anyway can tell for nothing.
    pub declaring: &'a [PathBuf],
}

/// Whether a text may hold a Flux or Argo CD object, or be a helmfile state.
pub fn may_ask_for_builds(text: &str) -> bool {
    may_declare(text) || helmfile::may_be_state(text)
}

/// The builds of one revision.
pub struct Builder {
    context: BuildContext,
    /// One for each build.
    specs: Vec<BuildSpec>,
}

impl Builder {
    pub fn new(tree: &Tree, options: BuildOptions) -> Self {
        let context = BuildContext {
            files: Files::new(tree.clone()),
            runner: Arc::new(Runner::new(&options)),
            remotes: Arc::new(Remotes::new(options.cache_folder.as_deref())),
            options: Arc::new(options),
            chart_copies: Arc::default(),
            top: RootedPath::top(tree.root.as_deref().unwrap_or(&tree.cwd)),
            has_gitops: false,
            has_remote_flux: false,
        };
        Self {
            context,
            specs: Vec::new(),
        }
    }

    /// Finds and makes every build, on all cores. A build's position is its `BuildId`.
    pub fn build(&mut self, scope: &BuildScope) -> Vec<Build> {
        self.context.top = RootedPath::top(&top(&self.context, scope.starts));
        self.context.has_gitops = !scope.declaring.is_empty();
        self.context.has_remote_flux = selection::has_remote_flux(&self.context, scope);
        let (mut specs, mut builds) = discover::discover(&self.context, scope);
        function::add_inputs(&self.context, &mut specs, &mut builds);
        self.specs = specs;
        builds
    }

    /// Those of these files that helmfile's states use, and those states.
    pub fn helmfile_files(mut self, named: &[PathBuf]) -> BTreeSet<PathBuf> {
        self.context.top = RootedPath::top(&top(&self.context, named));
        helmfile::files_to_build(&self.context, named)
    }

    /// All that the builds asked for from elsewhere, whether or not the cache had it.
    pub fn wants(&self) -> BTreeSet<RemoteRef> {
        self.context.remotes.wants()
    }

    /// Makes one build again, with other text in some of its inputs. What earlier builds gave it stays as it was.
    pub fn rebuild(&self, id: BuildId, overrides: &BuildOverrides) -> Build {
        let context = self.context.with_texts(&overrides.files);
        make::make(&context, &self.specs[id.0], overrides)
    }
}

/// The folder that builds may read. Outside git it is the outermost that holds what was asked for, of the folder
/// of strew.yaml and the working folder.
fn top(context: &BuildContext, starts: &[PathBuf]) -> PathBuf {
    let tree = &context.files.tree;
    if let Some(root) = &tree.root {
        return root.clone();
    }
    let start = starts.iter().find(|start| start.is_dir());
    let start = start.unwrap_or(&tree.cwd);
    let file = context.options.settings.file.as_deref();
    let configured = file.filter(|file| crate::paths::is_configuration(file));
    let around = configured
        .and_then(Path::parent)
        .into_iter()
        .chain([&*tree.cwd]);
    let holding = around.filter(|folder| folder.parent().is_some() && start.starts_with(folder));
    holding.min().unwrap_or(start).into()
}

/// What all the builds of a revision share.
#[derive(Clone)]
struct BuildContext {
    files: Files,
    options: Arc<BuildOptions>,
    runner: Arc<Runner>,
    remotes: Arc<Remotes>,
    chart_copies: Arc<helm::ChartCopies>,
    /// The top of the repository.
    top: RootedPath,
    /// Flux or Argo CD may take values from a ConfigMap or a Secret that a build yields.
    has_gitops: bool,
    /// Flux may take such values in one cluster, and apply them to another.
    has_remote_flux: bool,
}

impl BuildContext {
    fn with_texts(&self, texts: &HashMap<PathBuf, String>) -> Self {
        Self {
            files: self.files.with_texts(texts),
            ..self.clone()
        }
    }

    /// A path from strew.yaml. It may be outside the repository only if that file is.
    fn configured(&self, path: &Path) -> RootedPath {
        let file = self.options.settings.file.as_deref();
        let is_trusted = file
            .is_some_and(|file| !self.is_in_repository(file) && !self.files.tree.is_content(file));
        if !is_trusted || self.is_in_repository(path) {
            return self.top.join(path);
        }
        let path = self.files.tree.absolute(path);
        let folder = path.ancestors().find(|folder| folder.is_dir());
        let bound = source::repository_root(&path);
        RootedPath::top(bound.as_deref().or(folder).unwrap_or(&path)).join(&path)
    }

    /// Empty if the file cannot be read. A build that needs it says why.
    fn text_in(&self, file: &RootedPath) -> String {
        let read = self.files.read(file);
        read.map(|(_, file)| file.text()).unwrap_or_default()
    }

    /// The same, for a file of the revision.
    fn text_at(&self, path: &Path) -> String {
        self.text_in(&self.top.join(path))
    }

    /// The first document of a file, or null. A build that needs it says why.
    fn document_in(&self, file: &RootedPath) -> Node {
        first_document(&self.text_in(file)).unwrap_or_default()
    }

    /// For a release that names none. Helm puts its objects there whether or not their templates name it.
    fn default_namespace(&self) -> String {
        self.options
            .namespace
            .as_deref()
            .unwrap_or("default")
            .into()
    }

    fn is_in_repository(&self, path: &Path) -> bool {
        path.starts_with(&self.top.path)
    }

    /// Whether a file is the user's, and not part of a remote copy.
    fn is_of_revision(&self, path: &Path) -> bool {
        let cache = self.options.cache_folder.as_deref();
        let cache = cache.filter(|cache| !self.top.path.starts_with(cache));
        self.is_in_repository(path) && !cache.is_some_and(|cache| path.starts_with(cache))
    }

    /// A path as names and messages show it: from the top of the repository.
    fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.top.path) {
            Ok(below) if below.as_os_str().is_empty() => ".".into(),
            Ok(below) => source::show(below),
            Err(_) => source::show(path),
        }
    }
}

/// The first document of a file that kustomize or Helm reads settings from.
fn first_document(text: &str) -> Result<Node, String> {
    for document in Documents::new(text) {
        let root = document.root.map_err(|problem| problem.message)?;
        if !root.is_null() {
            return Ok(root);
        }
    }
    Ok(Node::default())
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
