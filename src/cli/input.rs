//! The flags that say what to read.

use std::path::PathBuf;

use crate::config;
use crate::failure::{Failure, Result};
use crate::kube::label;
use crate::lint::{self, PredictionTopic, Project, Purpose, result};
use crate::manifests::Keep;
use crate::model::Model;
use crate::source::Revision;
use crate::systems::bindy::Mode;
use crate::workspace::{Building, Request, Workspace};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Files, folders, or `-` for standard input [default: .]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Read this git revision instead of the work tree
    #[arg(long, value_name = "REV", conflicts_with = "staged")]
    pub rev: Option<String>,
    /// Read what is staged in git
    #[arg(long)]
    pub staged: bool,
    /// Accept standard input that has no bytes
    #[arg(long)]
    pub allow_empty: bool,
    #[command(flatten)]
    pub settings: BuildFlags,
}

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct BuildFlags {
    /// Take only this target: one in strew.yaml, or one that `strew targets` lists
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// Run neither kustomize nor Helm; what needs them is a gap
    #[arg(long)]
    pub no_build: bool,
    /// Build afresh, and keep nothing
    #[arg(long)]
    pub no_cache: bool,
    #[command(flatten)]
    pub overrides: ConfigFlags,
}

/// Flags that win over `strew.yaml`.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct ConfigFlags {
    /// The configuration file [default: the nearest strew.yaml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The namespace of objects that name none
    #[arg(long, short = 'n', value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,
    /// Whether strew generates the nameservers, or the Bindy operator does [default: generate]
    #[arg(long, value_name = "MODE")]
    pub bindy: Option<Mode>,
    /// Leave out the bindcar sidecar and its port
    #[arg(long)]
    pub no_sidecar: bool,
    /// Leave out the ServiceAccount
    #[arg(long)]
    pub no_service_account: bool,
    /// Compile DNSZones and their records into the nameservers
    #[arg(long)]
    pub compile_zones: bool,
    /// Write out what Elasticsearch's zoneAwareness stands for
    #[arg(long)]
    pub lower_zone_awareness: bool,
}

/// What `--rev` and `--staged` name.
pub fn revision(name: Option<&String>, is_staged: bool) -> Revision {
    match name {
        Some(name) => Revision::Commit(name.clone()),
        None if is_staged => Revision::Staged,
        None => Revision::WorkTree,
    }
}

pub fn namespace(text: &str) -> Result<String, String> {
    if label::is_dns_label(text) {
        Ok(text.into())
    } else {
        Err("a namespace has up to 63 lower-case letters, digits and `-`".into())
    }
}

impl ConfigFlags {
    /// A request that reads everything as written.
    pub fn request(&self) -> Request {
        Request {
            config: self.config.clone(),
            namespace: self.namespace.clone(),
            overrides: config::ConfigOverrides {
                bindy: self.bindy,
                no_sidecar: self.no_sidecar,
                no_service_account: self.no_service_account,
                compile_zones: self.compile_zones,
                lower_zone_awareness: self.lower_zone_awareness,
                is_function: false,
            },
            ..Request::default()
        }
    }
}

impl BuildFlags {
    pub fn request(&self, paths: &[PathBuf]) -> Request {
        let building = if self.no_build {
            Building::WithoutPrograms
        } else if self.no_cache {
            Building::Afresh
        } else {
            Building::Cached
        };
        Request {
            paths: paths.to_vec(),
            target: self.target.clone(),
            building,
            ..self.overrides.request()
        }
    }
}

impl Args {
    pub fn revision(&self) -> Revision {
        revision(self.rev.as_ref(), self.staged)
    }

    pub fn request(&self) -> Request {
        Request {
            allow_empty: self.allow_empty,
            ..self.settings.request(&self.paths)
        }
    }

    /// Reads and builds.
    pub fn load(&self) -> Result<Workspace> {
        self.request().load(&self.revision())
    }

    /// Reads, and builds nothing.
    pub fn load_as_written(&self, keep: Keep) -> Result<Workspace> {
        Request {
            keep,
            building: Building::Never,
            ..self.request()
        }
        .load(&self.revision())
    }
}

/// For commands that predict. Stops if objects that they need collide, mentions the findings that bear on the answer,
/// and returns the gaps that do.
pub fn prepare(
    project: &Project,
    models: &[Model],
    subject: PredictionTopic,
) -> Result<result::CoverageRecord> {
    for model in models {
        if let Some(collision) = subject.collision(project.tracer(), &model.target) {
            let help = "name the folders of one cluster, or list `targets` in strew.yaml and pass `--target`";
            return Err(Failure::new(collision).help(help));
        }
    }
    let verdict = lint::run(project, Purpose::Predict(models, subject));
    super::console::mention(project, &verdict.findings);
    Ok(result::CoverageRecord::new(project, &verdict.coverage))
}

/// As `prepare`, for the commands that ask the hub. Their results have no place for gaps, so those go to standard error.
pub fn prepare_hub(project: &Project) -> Result<(Model<'_>, result::CoverageRecord)> {
    let model = project.model(project.hub()?);
    let models = std::slice::from_ref(&model);
    let coverage = prepare(project, models, PredictionTopic::Policies)?;
    super::console::remark(&crate::report::coverage::text(&coverage, false));
    Ok((model, coverage))
}
