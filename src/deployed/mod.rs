//! What a repository deploys, as plain data: `build` makes it, and `manifests` reads and traces it.

pub mod function;
pub mod kustomization;
pub mod settings;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::gap::{Reason, Setting};
use crate::yaml::{Node, Span};
use function::{FunctionOutcome, FunctionRun};

/// A build's position among those of one revision. A build comes after the one whose output declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId(pub usize);

/// One kustomization, release or folder, and what came of building it.
#[derive(Clone, Debug)]
pub struct Build {
    /// Such as `overlays/prod` or `HelmRelease/shop/web`. It is the same in every revision.
    pub name: String,
    /// The builds that have one target's name are applied to one cluster.
    pub target: String,
    /// The absolute folder or file that the globs under `targets` are matched against.
    pub root: PathBuf,
    /// Why it is a build, in a few words.
    pub why: String,
    /// The kustomization, `Chart.yaml`, release or Application that asks for it.
    pub declared: SourceSpan,
    /// The namespace of those of its objects that name none.
    pub namespace: Option<String>,
    /// No file says where the release is installed, so `namespace` is only Helm's default.
    pub is_namespace_assumed: bool,
    /// Every file of the revision that it reads, or would read, by absolute path.
    pub reads: Vec<PathBuf>,
    /// What wrote its objects, in the order in which they are applied.
    pub layers: Vec<BuildLayer>,
    pub output: Output,
    /// What was left out of it, or why it has no output.
    pub missing: Vec<BuildGap>,
    /// What is no object, in the YAML files of a folder that Flux lists by itself.
    pub stray_files: Vec<SourceSpan>,
    /// Flux, Argo CD or helmfile says what this repository deploys, and none of them reaches its target.
    pub is_left_over: bool,
    /// The remote copies that it reads.
    pub fetched: Vec<FetchedSource>,
    /// Each use of strew's own function, in order.
    pub functions: Vec<FunctionRun>,
    /// It is not deployed: it is what a function is given within another build.
    pub is_function_input: bool,
}

impl Build {
    /// Whether its output has objects that strew's function generated.
    pub fn is_expanded(&self) -> bool {
        let mut runs = self.functions.iter();
        runs.any(|run| run.outcome == FunctionOutcome::Expanded)
    }
}

/// A copy that `strew fetch` made, and what its range, tag or branch stood for then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FetchedSource {
    /// Its address and version, as they are written.
    pub source: String,
    /// Empty for a single file.
    pub version: String,
    /// The commit, or the hash of the archive, manifest or file.
    pub digest: String,
    /// The last fetch could not refresh it.
    pub is_stale: bool,
}

#[derive(Clone, Debug)]
pub enum Output {
    /// The YAML that the programs printed.
    Stream(String),
    /// These files, applied as they are written. No program had to run.
    Files(Vec<PathBuf>),
    /// It was not built, since it can yield nothing that was asked about.
    Irrelevant,
    /// It could not be built, and `missing` says why.
    Unbuilt,
}

/// A piece of text that a build reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceSpan {
    pub text: Text,
    /// The span of a YAML node in the decoded text. An empty span stands for all of the text.
    pub span: Span,
}

impl SourceSpan {
    /// All of a file.
    pub fn file(path: &Path) -> Self {
        Self {
            text: Text::File(path.into()),
            span: Span::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Text {
    /// A file of the revision, by absolute path.
    File(PathBuf),
    /// The stream of an earlier build, such as the one that yields a HelmRelease.
    Output(BuildId),
}

impl Text {
    /// The place of one of its nodes.
    pub fn at(&self, node: &Node) -> SourceSpan {
        SourceSpan {
            text: self.clone(),
            span: node.span,
        }
    }
}

#[derive(Clone, Debug)]
pub struct BuildLayer {
    pub role: LayerRole,
    /// If this is a string, as for an inline patch, the layer is the YAML in it.
    pub site: SourceSpan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayerRole {
    /// Whole objects.
    Resources,
    /// A merge patch or a JSON patch.
    Patch,
    /// A mapping with a kustomization's own edits: labels, names, replicas, replacements or a transformer.
    Edits,
    /// A file that a generator puts into a ConfigMap.
    Data,
    /// A chart's template.
    Template,
    /// A chart's own `values.yaml`.
    Defaults,
    /// Values that a user gives a chart.
    Values,
    /// A list of `name` and `value`, each as for `helm --set`.
    Parameters,
    /// A mapping of the variables that `${...}` stands for.
    Variables,
    /// An element of an ApplicationSet's generator.
    Element,
}

/// Something that a build needed and did not get.
#[derive(Clone, Debug)]
pub struct BuildGap {
    pub reason: Reason,
    pub message: String,
    /// The command or setting that supplies it.
    pub help: String,
    pub setting: Option<Box<Setting>>,
    pub site: SourceSpan,
}

impl BuildGap {
    pub fn new(reason: Reason, site: SourceSpan, message: String, help: &str) -> Self {
        Self {
            reason,
            message,
            help: help.into(),
            setting: None,
            site,
        }
    }

    /// For a message that quotes a `${...}`.
    pub fn for_variable(site: SourceSpan, message: String) -> Self {
        let help = "give the value under `build.variables` in strew.yaml";
        Self::new(Reason::Placeholder, site, message, help)
    }

    pub fn closed_by(self, setting: Setting) -> Self {
        let setting = Some(Box::new(setting));
        Self { setting, ..self }
    }
}
