//! What to build, said in the same terms whoever asks for it: strew.yaml, discovery, Flux or Argo CD.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use super::BuildContext;
use super::files::{Inclusion, RootedPath};
use super::gitops::{GitOpsKind, PostBuild, SourceIgnore};
use super::left_over::BuildStart;
use crate::deployed::{BuildGap, BuildLayer, LayerRole, SourceSpan, Text};
use crate::yaml::{Node, Span, Value};

/// The first seven fields are passed on to the `Build`.
#[derive(Clone, Debug)]
pub struct BuildSpec {
    pub name: String,
    pub target: String,
    pub root: PathBuf,
    pub why: String,
    pub declared: SourceSpan,
    pub namespace: Option<String>,
    pub is_namespace_assumed: bool,
    /// Each is built by itself, and of two equal objects the last is kept. With none, the build is `Unbuilt`.
    pub sources: Vec<BuildSource>,
    /// What is then done to the objects, in order.
    pub steps: Vec<BuildStep>,
    /// End with what this use of strew's function is given, counted from 0.
    pub function_input: Option<usize>,
    /// Layers that come before those of the sources, such as a generator's element.
    pub layers: Vec<BuildLayer>,
    /// Files that were read to make the build spec.
    pub reads: Vec<PathBuf>,
    /// What is already known to be missing. It does not stop the build.
    pub missing: Vec<BuildGap>,
    /// Values that came from Secrets, and must not appear in a message.
    pub secrets: Vec<String>,
    /// What its source takes in from others.
    pub inclusions: Vec<Inclusion>,
    /// What its source leaves out.
    pub source_ignore: Option<SourceIgnore>,
    /// The YAML files that make Flux refuse its folder.
    pub stray_files: Vec<SourceSpan>,
    /// The kind of the controller's object that asks for it.
    pub declarer: Option<GitOpsKind>,
    pub start: Option<BuildStart>,
}

impl BuildSpec {
    /// One with nothing to build yet, in a target of its own.
    pub fn new(name: String, root: PathBuf, why: impl Into<String>, declared: SourceSpan) -> Self {
        Self {
            target: name.clone(),
            name,
            root,
            why: why.into(),
            declared,
            namespace: None,
            is_namespace_assumed: false,
            sources: Vec::new(),
            steps: Vec::new(),
            function_input: None,
            layers: Vec::new(),
            reads: Vec::new(),
            missing: Vec::new(),
            secrets: Vec::new(),
            inclusions: Vec::new(),
            source_ignore: None,
            stray_files: Vec::new(),
            declarer: None,
            start: None,
        }
    }

    /// For a release, which has the default namespace if it states none.
    pub fn set_namespace(&mut self, context: &BuildContext, stated: Option<String>) {
        self.is_namespace_assumed = stated.is_none() && context.options.namespace.is_none();
        self.namespace = Some(stated.unwrap_or_else(|| context.default_namespace()));
    }

    /// A file of a remote copy is nothing that a change can touch.
    pub fn note_read(&mut self, context: &BuildContext, path: PathBuf) {
        if context.is_of_revision(&path) {
            self.reads.push(path);
        }
    }

    /// Says that it would deploy the chart in this folder, which is then not built with defaults that nobody uses.
    pub fn claim_chart(&mut self, context: &BuildContext, folder: &RootedPath) {
        if let Ok((path, _)) = context.files.read(&folder.join("Chart.yaml")) {
            self.note_read(context, path);
        }
    }
}

#[derive(Clone, Debug)]
pub enum BuildSource {
    Kustomization(KustomizeSource),
    /// Manifests that are applied as they are written.
    Files(Vec<RootedPath>),
    Release(ReleaseSource),
    /// Objects that strew has made itself, as a controller would.
    Rendered(String),
}

impl BuildSource {
    /// Of the kustomization or the chart.
    pub fn folder(&self) -> Option<PathBuf> {
        match self {
            Self::Kustomization(kustomization) => Some(kustomization.folder.path.clone()),
            Self::Release(release) => Some(release.chart.as_ref()?.path.clone()),
            Self::Files(_) | Self::Rendered(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct KustomizeSource {
    pub folder: RootedPath,
    /// For a bare folder, the files and folders to list in the kustomization that it lacks.
    pub listing: Option<Vec<PathBuf>>,
    /// Mappings of a kustomization's fields, which are written into it in place: a scalar overwrites, a mapping
    /// merges, `images` and `replicas` merge by name, and any other list is appended.
    pub edits: Vec<SourcedNode>,
}

/// A chart, and all that `helm template` is told.
#[derive(Clone, Debug, Default)]
pub struct ReleaseSource {
    /// A folder or an archive. `None` if it cannot be had, for a reason that is in the build spec's `missing`.
    pub chart: Option<RootedPath>,
    pub name: String,
    pub namespace: Option<String>,
    /// Files that are merged, and replace the chart's `values.yaml`.
    pub defaults: Vec<RootedPath>,
    /// A later one wins.
    pub values: Vec<Values>,
    /// Lists of `name` and `value`, as for `--set`, with `forceString`, `literal` or `json` for `--set-string`,
    /// `--set-literal` or `--set-json`. They win over all values.
    pub parameters: Vec<SourcedNode>,
    /// By default, the one in strew.yaml.
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    /// Dependencies that the chart itself does not list.
    pub subcharts: Vec<Subchart>,
}

#[derive(Clone, Debug)]
pub struct Subchart {
    pub folder: RootedPath,
    /// Empty for the chart's own name.
    pub alias: String,
}

impl ReleaseSource {
    /// One with the chart's defaults.
    pub fn new(chart: Option<RootedPath>, name: String, namespace: Option<String>) -> Self {
        Self {
            chart,
            name,
            namespace,
            ..Self::default()
        }
    }

    /// Keeps it from being built, since it would mislead without what its build spec lacks.
    pub fn forgo_chart(&mut self, context: &BuildContext, spec: &mut BuildSpec) {
        if let Some(chart) = self.chart.take() {
            spec.claim_chart(context, &chart);
        }
    }
}

#[derive(Clone, Debug)]
pub enum Values {
    File(RootedPath),
    /// A mapping, or a string of YAML.
    Inline(SourcedNode),
}

#[derive(Clone, Debug)]
pub enum BuildStep {
    /// A post-renderer: the fields of a kustomization whose one resource is the objects so far. A patch or a
    /// transformer in them may be YAML itself, and not a string of it.
    Kustomize(SourcedNode),
    /// Fills in each `${...}` whose value is known.
    Substitute(PostBuild),
    /// Drops the objects that a controller does not apply. Each of them has the word in its text.
    LeaveOut {
        word: &'static str,
        is_left_out: fn(&Node) -> bool,
    },
}

/// YAML that is not a file of its own.
#[derive(Clone, Debug)]
pub struct SourcedNode {
    pub site: SourceSpan,
    /// The spans in it are in the site's text. Those of each patch become a layer's.
    pub node: Node,
}

impl SourcedNode {
    pub fn new(text: Text, node: Node) -> Self {
        let span = node.span;
        Self {
            site: SourceSpan { text, span },
            node,
        }
    }

    /// One of its nodes. One that is not written has the place of the whole.
    pub fn part(&self, node: &Node) -> Self {
        let mut part = Self::new(self.site.text.clone(), node.clone());
        if node.span == Span::default() {
            part.site.span = self.site.span;
        }
        part
    }

    pub fn layer(&self, role: LayerRole) -> BuildLayer {
        BuildLayer {
            role,
            site: self.site.clone(),
        }
    }
}

/// What a rebuild reads in place of the real thing.
#[derive(Clone, Debug, Default)]
pub struct BuildOverrides {
    /// The text of files, by absolute path.
    pub files: HashMap<PathBuf, String>,
    /// Nodes within a piece or a kustomization, such as an inline patch or one value, by their exact sites.
    pub nodes: HashMap<SourceSpan, Node>,
}

impl BuildOverrides {
    pub(super) fn sourced<'a>(&self, sourced: &'a SourcedNode) -> Cow<'a, Node> {
        if self.nodes.is_empty() {
            return Cow::Borrowed(&sourced.node);
        }
        let mut node = self
            .nodes
            .get(&sourced.site)
            .unwrap_or(&sourced.node)
            .clone();
        if !self.nodes.contains_key(&sourced.site) {
            self.replace_in(&sourced.site.text, &mut node);
        }
        Cow::Owned(node)
    }

    pub(super) fn replace_in(&self, text: &Text, node: &mut Node) {
        if self.nodes.is_empty() {
            return;
        }
        let site = SourceSpan {
            text: text.clone(),
            span: node.span,
        };
        if let Some(replacement) = self.nodes.get(&site) {
            node.value = replacement.value.clone();
            return;
        }
        match &mut node.value {
            Value::List(items) => {
                for item in items {
                    self.replace_in(text, item);
                }
            }
            Value::Map(entries) => {
                for entry in entries {
                    self.replace_in(text, &mut entry.value);
                }
            }
            _ => {}
        }
    }
}
