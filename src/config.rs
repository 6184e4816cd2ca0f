//! `strew.yaml`.

mod generation;
mod require;

mod node_groups;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::deployed::settings as build;
use crate::failure::{Failure, Result};
use crate::kube::ClusterNode;
use crate::paths::normalise;
use crate::severity::Level;
use crate::systems::operators::{Operators, Row};
use crate::systems::{bindy, cellcast, eck, karpenter};
use crate::wording::did_you_mean;
use crate::yaml::{self, path};
use crate::{schema, wording};

pub use generation::Generation;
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
    operators: Option<Vec<Row>>,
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
    pub bindy: bindy::Options,
    pub eck: eck::Options,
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

#[derive(Clone, Default)]
pub struct Globs {
    pub patterns: Vec<String>,
    set: GlobSet,
    /// A file is matched by its path below the first of these that holds it.
    bases: Vec<PathBuf>,
}

impl Globs {
    /// Whether a pattern matches the file or a folder above it.
    pub fn holds(&self, path: &Path) -> bool {
        !self.patterns.is_empty()
            && (self
                .bases
                .iter()
                .find_map(|base| path.strip_prefix(base).ok()))
            .is_some_and(|below| {
                below
                    .ancestors()
                    .any(|part| part.file_name().is_some() && self.set.is_match(part))
            })
    }
}

impl Config {
    pub const FILE: &str = "strew.yaml";

    /// Paths in it are relative to `bases[0]`.
    pub fn parse(name: &str, text: &str, bases: Vec<PathBuf>, rule_names: &[&str]) -> Result<Self> {
        let (settings, root) = schema::read_strictly::<Settings>(name, text)?;
        let fail = |path: yaml::Path, cause: String| {
            Failure::at(name, text, root.locate(&path, false), cause)
        };
        let globs = |patterns: Vec<String>, at: yaml::Path| {
            let mut set = GlobSet::builder();
            for (index, pattern) in patterns.iter().enumerate() {
                let pattern = match pattern.trim_start_matches("./").trim_matches('/') {
                    "" | "." if !pattern.is_empty() => "**",
                    up if up.split('/').any(|part| part == "..") => {
                        return Err(fail(
                            at.then(index),
                            "a pattern cannot leave the folder of this file".into(),
                        ));
                    }
                    pattern => pattern,
                };
                set.add(
                    GlobBuilder::new(pattern)
                        .literal_separator(true)
                        .build()
                        .map_err(|error| fail(at.then(index), error.to_string()))?,
                );
            }
            Ok(Globs {
                set: set.build().map_err(|error| fail(at, error.to_string()))?,
                patterns,
                bases: bases.clone(),
            })
        };
        let rules = settings.rules.unwrap_or_default();
        if let Some(unknown) = rules
            .keys()
            .find(|rule| !rule_names.contains(&rule.as_str()))
        {
            let span = root.locate(&path!["rules", unknown.as_str()], true);
            let near = wording::nearest(unknown, rule_names.iter().copied());
            let help = near.map_or("`strew explain` lists the rules".into(), did_you_mean);
            return Err(
                Failure::at(name, text, span, format!("there is no rule `{unknown}`")).help(help),
            );
        }
        let target = |(name, patterns): (String, _)| {
            Ok((
                name.clone(),
                globs(patterns, path!["targets", name.as_str()])?,
            ))
        };
        let within = |section: &'static str| {
            move |(path, cause): (yaml::Path, String)| fail(path![section].join(&path), cause)
        };
        let fault = |(path, cause): (yaml::Path, String)| fail(path, cause);
        let mut require = Vec::new();
        for (index, mut written) in settings.require.into_iter().flatten().enumerate() {
            let at = path!["require", index, "targets"];
            let targets = written
                .targets
                .take()
                .map(|written| globs(written, at))
                .transpose()?;
            require.push(written.requirement(index, targets).map_err(fault)?);
        }
        let folder = bases.first().cloned().unwrap_or_default();
        let locate = |path: &str| normalise(&folder.join(path));
        let file = folder.join(Path::new(name).file_name().unwrap_or_default());
        if settings.nodes.is_some() && settings.node_groups.is_some() {
            let cause = "`nodes` and `nodeGroups` each say what all the nodes are: keep one";
            return Err(fail(path!["nodes"], cause.into()));
        }
        Ok(Self {
            domains: Vec::new(),
            node_groups: node_groups::machines(&settings.node_groups.unwrap_or_default())
                .map_err(within("nodeGroups"))?,
            karpenter: settings.karpenter.unwrap_or_default(),
            operators: Operators::with(settings.operators.unwrap_or_default())
                .map_err(within("operators"))?,
            build: settings
                .build
                .unwrap_or_default()
                .options(file, &root["build"], locate)
                .map_err(within("build"))?,
            name: Some(name.into()),
            written: root.data(),
            exclude: globs(settings.exclude.unwrap_or_default(), path!["exclude"])?,
            targets: settings
                .targets
                .into_iter()
                .flatten()
                .map(target)
                .collect::<Result<_>>()?,
            rules,
            zones: require::zones(settings.zones.unwrap_or_default()).map_err(fault)?,
            require,
            nodes: settings
                .nodes
                .zip(bases.first())
                .map(|(file, base)| normalise(&base.join(file))),
            hub: settings
                .hub
                .map(cellcast::Hub::from_settings)
                .transpose()
                .map_err(within("hub"))?,
            bindy: settings
                .bindy
                .unwrap_or_default()
                .options()
                .map_err(within("bindy"))?,
            eck: settings
                .eck
                .unwrap_or_default()
                .options()
                .map_err(within("eck"))?,
        })
    }
}
