//! `strew.yaml`.

mod generation;
mod globs;
mod node_groups;
mod require;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::deployed::settings as build;
use crate::failure::{Failure, Result};
use crate::kube::ClusterNode;
use crate::paths::normalise;
use crate::schema;
use crate::severity::Level;
use crate::systems::operators::{OperatorRow, Operators};
use crate::systems::{bindy, cellcast, eck, karpenter};
use crate::wording::{did_you_mean, nearest};
use crate::yaml::{self, path};

pub use generation::Generation;
pub use globs::Globs;
pub use require::Requirement;

/// strew's configuration. Every key is optional.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Settings {
    /// Globs of files and folders to leave out of folder walks.
    exclude: Option<Vec<String>>,
    /// Named lists of globs. The files of one target are applied to one cluster together.
    targets: Option<BTreeMap<String, Vec<String>>>,
    /// Severities, by rule name.
    rules: Option<BTreeMap<String, Level>>,
    /// A file of Node objects, which sharpens the spread rules.
    nodes: Option<String>,
    /// All the nodes in a few lines, in place of `nodes`.
    #[serde(rename = "nodeGroups")]
    node_groups: Option<Vec<node_groups::NodeGroup>>,
    /// What Karpenter's NodePools say of the nodes.
    karpenter: Option<karpenter::KarpenterSettings>,
    /// How other operators' kinds make Pods, and labels that the shipped operators are set to add.
    operators: Option<Vec<OperatorRow>>,
    /// The cluster's zones, for where its nodes are not known.
    zones: Option<Vec<String>>,
    /// What `check` holds workloads to.
    require: Option<Vec<require::RequireSettings>>,
    /// How kustomizations, charts, and Flux and Argo CD objects are built.
    build: Option<build::BuildSettings>,
    /// How the cellcast hub is started. Without it, a hub Deployment's flags are read.
    hub: Option<cellcast::HubSettings>,
    /// What to make of Bindy objects.
    bindy: Option<bindy::BindySettings>,
    /// The ECK operator that will read Elasticsearch resources.
    eck: Option<eck::EckSettings>,
}

#[derive(Clone, Default)]
pub struct Config {
    /// The file's name, for messages.
    pub name: Option<String>,
    /// The file as data, to tell which sections a change touches.
    pub written: serde_json::Value,
    pub exclude: Globs,
    pub targets: BTreeMap<String, Globs>,
    pub rules: BTreeMap<String, Level>,
    pub nodes: Option<PathBuf>,
    pub node_groups: Vec<ClusterNode>,
    pub karpenter: karpenter::KarpenterSettings,
    pub operators: Operators,
    pub zones: Vec<String>,
    /// From `--zones`: the domains of whichever key is asked about, whatever else is known of the nodes.
    pub domains: Vec<String>,
    pub require: Vec<Requirement>,
    pub build: build::CheckedBuildSettings,
    pub hub: Option<cellcast::Hub>,
    pub bindy: bindy::BindyOptions,
    pub eck: eck::EckOptions,
}

/// Flags that win over the file.
#[derive(Clone, Default)]
pub struct ConfigOverrides {
    pub bindy: Option<bindy::Mode>,
    pub no_sidecar: bool,
    pub no_service_account: bool,
    pub compile_zones: bool,
    pub lower_zone_awareness: bool,
    /// kustomize has started strew as its function.
    pub is_function: bool,
}

impl ConfigOverrides {
    pub fn apply(&self, mut config: Config) -> Config {
        config.bindy.mode = self.bindy.or(config.bindy.mode);
        config.bindy.sidecar &= !self.no_sidecar;
        config.bindy.service_account &= !self.no_service_account;
        config.bindy.compile_zones |= self.compile_zones;
        config.bindy.is_function |= self.is_function;
        config.eck.lower |= self.lower_zone_awareness;
        config
    }
}

/// A path in the file, and what is wrong there.
type SettingError = (yaml::Path, String);

impl Config {
    pub const FILE: &str = "strew.yaml";

    /// Paths in it are relative to `bases[0]`.
    pub fn parse(name: &str, text: &str, bases: Vec<PathBuf>, rule_names: &[&str]) -> Result<Self> {
        let (settings, root) = schema::read_strictly::<Settings>(name, text)?;
        if let Some(unknown) = settings.unknown_rule(rule_names) {
            let span = root.locate(&path!["rules", unknown], true);
            let near = nearest(unknown, rule_names.iter().copied());
            let help = near.map_or("`strew explain` lists the rules".into(), did_you_mean);
            let cause = format!("there is no rule `{unknown}`");
            return Err(Failure::at(name, text, span, cause).help(help));
        }
        settings
            .into_config(name, &root, &bases)
            .map_err(|(path, cause)| Failure::at(name, text, root.locate(&path, false), cause))
    }
}

impl Settings {
    fn unknown_rule(&self, rule_names: &[&str]) -> Option<&str> {
        let mut named = self.rules.iter().flatten().map(|(rule, _)| rule.as_str());
        named.find(|rule| !rule_names.contains(rule))
    }

    fn into_config(
        self,
        name: &str,
        root: &yaml::Node,
        bases: &[PathBuf],
    ) -> Result<Config, SettingError> {
        if self.nodes.is_some() && self.node_groups.is_some() {
            let cause = "`nodes` and `nodeGroups` each say what all the nodes are: keep one";
            return Err((path!["nodes"], cause.into()));
        }
        let mut targets = BTreeMap::new();
        for (target, patterns) in self.targets.into_iter().flatten() {
            let globs = Globs::new(patterns, bases, path!["targets", target.as_str()])?;
            targets.insert(target, globs);
        }
        let mut require = Vec::new();
        for (position, written) in self.require.into_iter().flatten().enumerate() {
            require.push(written.requirement(position, bases)?);
        }
        let folder = bases.first().cloned().unwrap_or_default();
        let file = folder.join(Path::new(name).file_name().unwrap_or_default());
        let build = self.build.unwrap_or_default();
        let build = build.options(file, &root["build"], |path| normalise(&folder.join(path)));
        let node_groups = node_groups::nodes(&self.node_groups.unwrap_or_default());
        let operators = Operators::with(self.operators.unwrap_or_default());
        let hub = self.hub.map(cellcast::Hub::from_settings).transpose();
        Ok(Config {
            name: Some(name.into()),
            written: root.data(),
            exclude: Globs::new(self.exclude.unwrap_or_default(), bases, path!["exclude"])?,
            targets,
            rules: self.rules.unwrap_or_default(),
            nodes: self.nodes.map(|file| normalise(&folder.join(file))),
            node_groups: within("nodeGroups", node_groups)?,
            karpenter: self.karpenter.unwrap_or_default(),
            operators: within("operators", operators)?,
            zones: require::zones(self.zones.unwrap_or_default())?,
            domains: Vec::new(),
            require,
            build: within("build", build)?,
            hub: within("hub", hub)?,
            bindy: within("bindy", self.bindy.unwrap_or_default().options())?,
            eck: within("eck", self.eck.unwrap_or_default().options())?,
        })
    }
}

/// For a result whose error has a path below that section.
fn within<T>(section: &'static str, result: Result<T, SettingError>) -> Result<T, SettingError> {
    result.map_err(|(path, cause)| (path![section].join(&path), cause))
}
