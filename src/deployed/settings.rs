//! The `build` section of `strew.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{SourceSpan, Text};
use crate::kube::{Labels, label};
use crate::yaml::{Node, Path, path};

/// How kustomizations, charts, and Flux and Argo CD objects are built.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BuildSettings {
    /// Whether kustomize and Helm are run. `false` is as if `--no-build` were always given.
    enabled: Option<bool>,
    /// The version of Kubernetes that charts are told of, such as "1.34".
    kube_version: Option<String>,
    /// The APIs that charts are told of beside Kubernetes' own, such as "cert-manager.io/v1".
    api_versions: Option<Vec<String>>,
    /// Values for each `${...}` whose value is in no file, and for the environment variables that helmfile reads.
    variables: Option<BTreeMap<String, String>>,
    /// Local folders that stand in for remote repositories and charts, by URL.
    sources: Option<BTreeMap<String, String>>,
    /// Releases of charts that a script or Terraform installs.
    releases: Option<Vec<ReleaseSettings>>,
    /// The clusters that Argo CD knows, for its `clusters` generator.
    clusters: Option<Vec<ClusterSettings>>,
    /// The rows of each of Argo CD's `plugin` generators, by the name of its ConfigMap.
    #[expect(dead_code, reason = "it is read from the YAML, with its places")]
    generators: Option<BTreeMap<String, Vec<BTreeMap<String, Json>>>>,
}

/// One installation of a chart.
#[derive(Deserialize, JsonSchema)]
struct ReleaseSettings {
    /// The release's name.
    name: String,
    /// The chart's folder or archive. With `repo`, its name there.
    chart: String,
    /// The HTTP or `oci://` repository that has the chart.
    repo: Option<String>,
    /// The chart's version in `repo`, or a range. The default is the latest.
    version: Option<String>,
    /// Files of values. A later one wins, and a glob stands for its matches in the order of their names.
    values: Option<Vec<String>>,
    /// Values by their paths, as for `helm --set`. They win over the files.
    #[expect(dead_code, reason = "it is read from the YAML, with its places")]
    set: Option<BTreeMap<String, Json>>,
    /// The namespace that it is installed in.
    namespace: Option<String>,
}

/// One cluster, as its Secret in Argo CD has it.
#[derive(Deserialize, JsonSchema)]
struct ClusterSettings {
    /// Its name in Argo CD, and that of its target.
    name: String,
    /// The address of its API server. The default is `https://NAME`.
    server: Option<String>,
    /// The labels that a generator selects it by.
    labels: Option<Labels>,
    /// The annotations that a template can use.
    annotations: Option<Labels>,
}

/// The same, checked, and with absolute paths.
#[derive(Clone, Debug)]
pub struct CheckedBuildSettings {
    pub enabled: bool,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub sources: BTreeMap<String, PathBuf>,
    pub releases: Vec<StatedRelease>,
    pub clusters: Vec<StatedCluster>,
    pub generators: BTreeMap<String, Vec<StatedRow>>,
    /// The configuration file, if there is one.
    pub file: Option<PathBuf>,
    /// The revision that the command compares with. It comes from the command line, and from no file.
    pub base_revision: Option<String>,
}

#[derive(Clone, Debug)]
pub struct StatedRelease {
    pub name: String,
    pub chart: StatedChart,
    pub values: Vec<PathBuf>,
    /// A map from paths to values.
    pub set: Node,
    pub namespace: Option<String>,
    pub site: SourceSpan,
}

#[derive(Clone, Debug)]
pub enum StatedChart {
    Local(PathBuf),
    Remote {
        repository: String,
        name: String,
        version: String,
    },
}

impl StatedChart {
    pub fn folder(&self) -> Option<&PathBuf> {
        match self {
            Self::Local(path) => Some(path),
            Self::Remote { .. } => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct StatedCluster {
    pub name: String,
    pub server: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub site: SourceSpan,
}

#[derive(Clone, Debug)]
pub struct StatedRow {
    pub parameters: Json,
    pub site: SourceSpan,
}

impl Default for CheckedBuildSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            kube_version: "1.34".into(),
            api_versions: Vec::new(),
            variables: BTreeMap::new(),
            sources: BTreeMap::new(),
            releases: Vec::new(),
            clusters: Vec::new(),
            generators: BTreeMap::new(),
            file: None,
            base_revision: None,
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
    ) -> Result<CheckedBuildSettings, (Path, String)> {
        let defaults = CheckedBuildSettings::default();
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
                .map_err(|(field, cause)| (at.then(field), cause.into()))?;
            let values = release.values.iter().flatten();
            releases.push(StatedRelease {
                chart: release.chart(&locate),
                name: release.name,
                values: values.map(|path| locate(path)).collect(),
                set: section.at(&at.then("set")).cloned().unwrap_or_default(),
                namespace: release.namespace,
                site: site(&file, section, &at),
            });
        }
        let sources = self.sources.into_iter().flatten();
        Ok(CheckedBuildSettings {
            enabled: self.enabled.unwrap_or(defaults.enabled),
            kube_version,
            api_versions: self.api_versions.unwrap_or_default(),
            variables: self.variables.unwrap_or_default(),
            sources: sources.map(|(url, to)| (url, locate(&to))).collect(),
            releases,
            clusters: clusters(self.clusters.unwrap_or_default(), &file, section)?,
            generators: generators(&file, section),
            file: Some(file),
            base_revision: None,
        })
    }
}

fn site(file: &std::path::Path, section: &Node, at: &Path) -> SourceSpan {
    SourceSpan {
        text: Text::File(file.into()),
        span: section.locate(at, false),
    }
}

fn clusters(
    written: Vec<ClusterSettings>,
    file: &std::path::Path,
    section: &Node,
) -> Result<Vec<StatedCluster>, (Path, String)> {
    let mut names = BTreeSet::new();
    let mut clusters = Vec::new();
    for (index, cluster) in written.into_iter().enumerate() {
        let at = path!["clusters", index];
        if cluster.name.is_empty() || !names.insert(cluster.name.clone()) {
            return Err((
                at.then("name"),
                "each cluster needs a name of its own".into(),
            ));
        }
        clusters.push(StatedCluster {
            server: cluster
                .server
                .unwrap_or_else(|| format!("https://{}", cluster.name)),
            name: cluster.name,
            labels: cluster.labels.unwrap_or_default(),
            annotations: cluster.annotations.unwrap_or_default(),
            site: site(file, section, &at),
        });
    }
    Ok(clusters)
}

fn generators(file: &std::path::Path, section: &Node) -> BTreeMap<String, Vec<StatedRow>> {
    let mut generators = BTreeMap::new();
    for entry in section["generators"].entries() {
        let rows = entry.value.items().iter().map(|row| StatedRow {
            parameters: row.data(),
            site: Text::File(file.into()).at(row),
        });
        generators.insert(entry.key.to_string(), rows.collect());
    }
    generators
}

impl ReleaseSettings {
    fn chart(&self, locate: impl Fn(&str) -> PathBuf) -> StatedChart {
        match &self.repo {
            None => StatedChart::Local(locate(&self.chart)),
            Some(repository) => StatedChart::Remote {
                repository: repository.trim_end_matches('/').into(),
                name: self.chart.clone(),
                version: self.version.clone().unwrap_or_default(),
            },
        }
    }

    fn check(&self) -> Result<(), (&'static str, &'static str)> {
        if !is_release_name(&self.name) {
            let cause = "a release's name has up to 53 lower-case letters, digits, `-` and `.`";
            return Err(("name", cause));
        }
        if !self.namespace.as_deref().is_none_or(label::is_dns_label) {
            let cause = "a namespace has up to 63 lower-case letters, digits and `-`";
            return Err(("namespace", cause));
        }
        let scheme = (self.repo.as_ref()).map(|repo| repo.split_once("://").unwrap_or_default().0);
        match scheme {
            None if self.version.is_some() => Err((
                "version",
                "only a chart in a `repo` has a version to choose",
            )),
            None | Some("http" | "https" | "oci") => Ok(()),
            Some(_) => Err((
                "repo",
                "a repository begins with `https://`, `http://` or `oci://`",
            )),
        }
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
