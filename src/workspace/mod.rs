//! Options in, a project out. This is where reading and building meet the pure core.

mod changed;
mod comparison;
pub mod configuration;
mod editing;
mod files;
mod fix;
mod function;
mod listing;
mod marking;
pub mod nodes;
mod parsed;
mod wants;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub use comparison::Loosened;
pub use editing::EditedTree;
pub use function::FunctionSettings;
pub use listing::Listing;

use crate::build::{self, BuildScope, Builder};
use crate::config::{Config, ConfigOverrides};
use crate::failure::{Failure, Result};
use crate::lint::Project;
use crate::manifests::{Keep, Reading};
use crate::source::{Revision, Tree, refuse_committed_link};
use crate::systems::{Kind, System};
use crate::trace::Traces;
use crate::wording::{code_list, count, did_you_mean, nearest};
use files::ListedFiles;

/// What to read, and how.
#[derive(Clone, Default)]
pub struct Request {
    /// Files, folders, or `-` for standard input. With none, the working folder.
    pub paths: Vec<PathBuf>,
    pub target: Option<String>,
    /// Build only what these targets need. The builds of all others are found, and yield nothing.
    pub only_targets: Option<BTreeSet<String>>,
    /// The configuration file, if it is not the nearest `strew.yaml`.
    pub config: Option<PathBuf>,
    pub overrides: ConfigOverrides,
    /// For objects that name none.
    pub namespace: Option<String>,
    pub keep: Keep,
    pub building: Building,
    /// Have builds yield what strew's function generates, even where nothing follows it.
    pub expands_every_function: bool,
    pub allow_empty: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Building {
    /// Builds are not even looked for, and every file is read as written.
    #[default]
    Never,
    /// Builds are found, and those that need a program are gaps.
    WithoutPrograms,
    Afresh,
    Cached,
}

/// One revision, opened and configured, but not yet read.
pub struct Opened {
    pub tree: Tree,
    pub config: Config,
}

/// One revision, read and built.
pub struct Workspace {
    pub tree: Tree,
    pub project: Project,
    /// `None` if the input asks for no build.
    builder: Option<Builder>,
    /// What was read, but for standard input.
    listing: Listing,
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn open_tree(near: &Path, revision: &Revision) -> Result<Tree> {
    let cwd = std::env::current_dir()
        .map_err(|error| Failure::new(format!("cannot find the working folder: {error}")))?;
    Tree::open(&cwd, near, revision)
}

impl Request {
    pub fn has_stdin(&self) -> bool {
        self.paths.iter().any(|path| is_stdin(path))
    }

    pub fn open(&self, revision: &Revision) -> Result<Opened> {
        self.open_with_texts(revision, HashMap::new())
    }

    fn open_with_texts(
        &self,
        revision: &Revision,
        texts: HashMap<PathBuf, String>,
    ) -> Result<Opened> {
        for path in &self.paths {
            refuse_committed_link(path)?;
        }
        let first = self.paths.iter().find(|path| !is_stdin(path));
        let tree =
            open_tree(first.map_or(Path::new("."), PathBuf::as_path), revision)?.with_texts(texts);
        let config = match &self.config {
            Some(file) => configuration::load(&tree, file)?,
            None => configuration::find(&tree)?,
        };
        let named = self.paths.iter().map(|path| tree.absolute(path));
        Ok(Opened {
            tree: tree.with_named(named.chain(config.build.sources.values().cloned())),
            config: self.overrides.apply(config),
        })
    }

    /// Every path that was given must exist.
    pub fn list(&self, opened: &Opened, revision: &Revision) -> Result<Listing> {
        let listing = Listing::new(opened, self, &self.paths, &[&opened.config])?;
        if let Some(path) = listing.missing.first() {
            let place = match revision {
                Revision::WorkTree => String::new(),
                Revision::Staged => " among the staged files".into(),
                Revision::Commit(name) => format!(" in {name}"),
            };
            return Err(Failure::io(
                "read",
                path,
                format!("there is no such file or folder{place}"),
            ));
        }
        if let Some(name) = &self.target
            && listing.is_narrowed
            && listing.inputs.is_empty()
        {
            return Err(
                Failure::new(format!("the target `{name}` matches no file here"))
                    .help("check its patterns in strew.yaml"),
            );
        }
        Ok(listing)
    }

    pub fn load(&self, revision: &Revision) -> Result<Workspace> {
        let opened = self.open(revision)?;
        let listing = self.list(&opened, revision)?;
        let workspace = self.read(opened, listing)?;
        self.check_target(&[&workspace.project])?;
        Ok(workspace)
    }

    pub fn read(&self, Opened { tree, config }: Opened, mut listing: Listing) -> Result<Workspace> {
        if self.building != Building::Never && listing.inputs.iter().any(|input| input.named) {
            let builder = Builder::new(&tree, self.build_options(&tree, &config));
            listing.add_helmfile_states(&tree, &config, builder)?;
        }
        listing.sort();
        let is_narrowed = listing.is_narrowed;
        let reading = Reading {
            keep: self.keep,
            namespace: self.namespace.as_deref(),
            operators: Some(&config.operators),
        };
        let files = ListedFiles::read(&tree, &listing, reading, !config.targets.is_empty())?;
        tracing::debug!("read {}", count(listing.inputs.len(), "file"));
        let declaring = files.declaring();
        let may_build = self.building != Building::Never
            && (listing.has_builds() || !declaring.is_empty() || !config.build.releases.is_empty());
        let mut builder = None;
        let mut builds = Vec::new();
        if may_build {
            let scope = BuildScope {
                inputs: &listing.inputs,
                starts: &listing.starts,
                declaring: &declaring,
            };
            let mut options = self.build_options(&tree, &config);
            options.only_targets = match &self.target {
                Some(name) if !is_narrowed => Some(BTreeSet::from([name.clone()])),
                _ => self.only_targets.clone(),
            };
            builds = builder.insert(Builder::new(&tree, options)).build(&scope);
        }
        let manifests = files.into_manifests(builds)?;
        manifests.settle_secrets();
        let project = Project {
            root: tree.root.clone(),
            generations: function::generations(&manifests, &tree, &config, &self.overrides),
            nodes: nodes::configured(&tree, &config)?,
            traces: Traces::new(&manifests),
            config,
            manifests,
            target: self.target.clone(),
            is_narrowed,
        };
        listing.inputs.retain(|input| input.bytes().is_empty());
        Ok(Workspace {
            tree,
            project,
            builder,
            listing,
        })
    }

    fn build_options(&self, tree: &Tree, config: &Config) -> build::BuildOptions {
        let mut options = build::BuildOptions::from_environment(config.build.clone());
        options.settings.enabled &= self.building != Building::WithoutPrograms;
        options.namespace.clone_from(&self.namespace);
        options.wants_every_kind = self.keep == Keep::Documents;
        options.function = function::for_builds(tree, config);
        options.expands_every_function = self.expands_every_function;
        options.no_cache = self.building == Building::Afresh;
        let judged = Kind::ALL
            .iter()
            .filter(|kind| kind.system() != System::Kustomize);
        options.kinds = judged.map(|kind| kind.name().into()).collect();
        let operated = config.operators.rows().iter();
        options.kinds.extend(operated.map(|row| row.kind.clone()));
        options
    }

    /// The target that was asked for must be declared or built in one of `projects`.
    fn check_target(&self, projects: &[&Project]) -> Result<()> {
        let Some(name) = &self.target else {
            return Ok(());
        };
        let mut known = BTreeSet::new();
        for project in projects {
            known.extend(project.config.targets.keys().map(String::as_str));
            known.extend(
                project
                    .manifests
                    .builds
                    .iter()
                    .map(|built| built.build.target.as_str()),
            );
        }
        if known.contains(name.as_str()) {
            return Ok(());
        }
        let help = match nearest(name, known.iter().copied()) {
            Some(near) => did_you_mean(near),
            None if known.is_empty() => "list it under `targets` in strew.yaml".into(),
            None if known.len() > 10 => "`strew targets` lists them".into(),
            None => format!("the targets are {}", code_list(known)),
        };
        Err(Failure::new(format!("there is no target `{name}`")).help(help))
    }
}
