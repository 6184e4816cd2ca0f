//! The `build` section of `strew.yaml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{SourceSpan, Text};
use crate::kube::label;
use crate::yaml::{Node, Path, path};

/// How kustomizations, charts, and Flux and Argo CD objects are built.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "BuildSettings")]
pub struct BuildSettings {
    /// Whether kustomize and Helm are run. `false` is as if `--no-build` were always given.
    enabled: Option<bool>,
    /// The version of Kubernetes that charts are told of, such as "1.34".
    kube_version: Option<String>,
    /// The APIs that charts are told of beside Kubernetes' own, such as "cert-manager.io/v1".
    api_versions: Option<Vec<String>>,
    /// Values for each `${...}` whose value is in no file.
    variables: Option<BTreeMap<String, String>>,
    /// Local folders that stand in for remote repositories and charts, by URL.
    sources: Option<BTreeMap<String, String>>,
    /// Releases of charts that no Flux or Argo CD object describes.
    releases: Option<Vec<ReleaseSettings>>,
}

/// One installation of a local chart.
#[derive(Deserialize, JsonSchema)]
struct ReleaseSettings {
    /// The release's name.
    name: String,
    /// The chart's folder or archive.
    chart: String,
    /// Files of values. A later one wins.
    values: Option<Vec<String>>,
    /// The namespace that it is installed in.
    namespace: Option<String>,
}

/// The same, checked, and with absolute paths.
#[derive(Clone, Debug)]
pub struct Options {
    pub enabled: bool,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub sources: BTreeMap<String, PathBuf>,
    pub releases: Vec<Release>,
    /// The configuration file, if there is one.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub name: String,
    pub chart: PathBuf,
    pub values: Vec<PathBuf>,
    pub namespace: Option<String>,
    pub site: SourceSpan,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            enabled: true,
            kube_version: "1.34".into(),
            api_versions: Vec::new(),
            variables: BTreeMap::new(),
            sources: BTreeMap::new(),
            releases: Vec::new(),
            file: None,
        }
    }
}

impl BuildSettings {
    /// `section` is what this was read from, in `file`. `locate` makes one of its paths absolute.
    pub fn options(
        self,
        file: PathBuf,
        section: &Node,
        locate: impl Fn(&str) -> PathBuf,
    ) -> Result<Options, (Path, String)> {
        let defaults = Options::default();
        let kube_version = self.kube_version.unwrap_or(defaults.kube_version);
        if !is_version(&kube_version) {
            let cause = format!("`{kube_version}` is not a version such as \"1.34\"");
            return Err((path!["kubeVersion"], cause));
        }
        let mut releases = Vec::new();
        for (index, release) in self.releases.into_iter().flatten().enumerate() {
            let at = path!["releases", index];
            release
                .check()
                .map_err(|(field, cause)| (at.then(field), cause))?;
            releases.push(Release {
                name: release.name,
                chart: locate(&release.chart),
                values: release
                    .values
                    .iter()
                    .flatten()
                    .map(|it| locate(it))
                    .collect(),
                namespace: release.namespace,
                site: SourceSpan {
                    text: Text::File(file.clone()),
                    span: section.locate(&at, false),
                },
            });
        }
        let sources = self.sources.into_iter().flatten();
        Ok(Options {
            enabled: self.enabled.unwrap_or(defaults.enabled),
            kube_version,
            api_versions: self.api_versions.unwrap_or_default(),
            variables: self.variables.unwrap_or_default(),
            sources: sources.map(|(url, to)| (url, locate(&to))).collect(),
            releases,
            file: Some(file),
        })
    }
}

impl ReleaseSettings {
    fn check(&self) -> Result<(), (&'static str, String)> {
        if !is_release_name(&self.name) {
            let cause = "a release's name has up to 53 lower-case letters, digits, `-` and `.`";
            return Err(("name", cause.into()));
        }
        if !self.namespace.as_deref().is_none_or(label::is_dns_label) {
            let cause = "a namespace has up to 63 lower-case letters, digits and `-`";
            return Err(("namespace", cause.into()));
        }
        Ok(())
    }
}

/// Whether Helm accepts it.
pub fn is_release_name(name: &str) -> bool {
    name.len() <= 53 && name.split('.').all(label::is_dns_label)
}

/// `1.34`, `v1.34.2` or `1.34.2-gke.1`.
fn is_version(text: &str) -> bool {
    let numbers = text.trim_start_matches('v').split(['-', '+']).next();
    let parts: Vec<_> = numbers.unwrap_or_default().split('.').collect();
    matches!(parts.len(), 2 | 3) && parts.iter().all(|part| part.parse::<u32>().is_ok())
}
