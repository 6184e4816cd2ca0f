//! The objects that Flux and Argo CD act on, each with where it was found.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{flux, may_declare};
use crate::build::BuildContext;
use crate::build::left_over::BuildStart;
use crate::build::make::make;
use crate::build::spec::{BuildOverrides, BuildSpec, SourcedNode};
use crate::deployed::{BuildGap, Output, SourceSpan, Text};
use crate::gap::Reason;
use crate::yaml::{Documents, Node, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GitOpsKind {
    Kustomization,
    HelmRelease,
    Application,
    ApplicationSet,
    ResourceSet,
    /// It stands for a source and a Kustomization, which take its place as it is read.
    FluxInstance,
    /// A GitRepository, a HelmRepository and their like, an ArtifactGenerator, or a provider of a ResourceSet's inputs.
    Source,
    /// A ConfigMap or a Secret.
    Data,
}

impl GitOpsKind {
    fn of(root: &Node) -> Option<Self> {
        let group = root["apiVersion"].text().split('/').next()?;
        Some(match (group, root["kind"].text()) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Self::Kustomization,
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Self::HelmRelease,
            ("argoproj.io", "Application") => Self::Application,
            ("argoproj.io", "ApplicationSet") => Self::ApplicationSet,
            ("source.toolkit.fluxcd.io" | "source.extensions.fluxcd.io", _) => Self::Source,
            ("fluxcd.controlplane.io", "ResourceSet") => Self::ResourceSet,
            ("fluxcd.controlplane.io", "FluxInstance") => Self::FluxInstance,
            ("fluxcd.controlplane.io", "ResourceSetInputProvider") => Self::Source,
            ("v1", "ConfigMap" | "Secret") => Self::Data,
            _ => return None,
        })
    }

    /// Whether it can deploy any folder, and so more objects of these kinds.
    pub fn deploys_folders(self) -> bool {
        matches!(self, Self::Kustomization | Self::ResourceSet) || self.is_argo()
    }

    pub fn is_argo(self) -> bool {
        matches!(self, Self::Application | Self::ApplicationSet)
    }
}

/// What an object has from the build that yields it, or from the place where it is written.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// The target that it is applied to.
    pub cluster: String,
    /// The folder that the chain of builds began in.
    pub home: PathBuf,
    /// How many Flux and Argo CD objects led to it.
    pub depth: usize,
    /// The charts and folders whose builds led to it.
    pub sources: Vec<PathBuf>,
    /// For a Flux object that no build yields.
    pub start: Option<BuildStart>,
    /// The values of Secrets that may have been substituted into it.
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct GitOpsObject {
    pub kind: GitOpsKind,
    pub root: Arc<Node>,
    /// What the spans in `root` refer to.
    pub text: Text,
    /// `None` if whoever applies it decides.
    pub namespace: Option<String>,
    /// Its file, or the root of the build that prints it.
    pub origin: PathBuf,
    pub lineage: Lineage,
    /// Why the controller may get another object than this one.
    pub doubts: Vec<BuildGap>,
}

impl GitOpsObject {
    /// Those in a text. ConfigMaps and Secrets are many and large, so they are read only `with_data`.
    pub fn all_in(
        context: &BuildContext,
        content: &str,
        text: &Text,
        origin: &Path,
        with_data: bool,
    ) -> Vec<Self> {
        let mut objects = Vec::new();
        for (start, document) in documents(content).filter(|(_, part)| may_hold(part, with_data)) {
            for mut root in Documents::new(document).filter_map(|parsed| parsed.root.ok()) {
                root.map_spans(&|span| {
                    Span::new(start + span.start as usize, start + span.end as usize)
                });
                let roots = match root["kind"].text() {
                    "List" => root["items"].items().to_vec(),
                    _ => vec![root],
                };
                for root in roots {
                    match Self::new(root, text, origin) {
                        Some(instance) if instance.kind == GitOpsKind::FluxInstance => {
                            objects.extend(flux::synced_by(context, &instance));
                        }
                        object => objects.extend(object),
                    }
                }
            }
        }
        objects
    }

    fn new(root: Node, text: &Text, origin: &Path) -> Option<Self> {
        Some(Self {
            kind: GitOpsKind::of(&root)?,
            namespace: root["metadata"]["namespace"].str().map(String::from),
            root: Arc::new(root),
            text: text.clone(),
            origin: origin.into(),
            lineage: Lineage::default(),
            doubts: Vec::new(),
        })
    }

    /// Takes the spec of its namesake in a build that patches it. What differs is placed at `span`.
    pub fn take_spec_from(
        &mut self,
        context: &BuildContext,
        trial: &BuildSpec,
        span: Span,
    ) -> Result<(), Vec<BuildGap>> {
        let build = make(context, trial, &BuildOverrides::default());
        let Output::Stream(stream) = &build.output else {
            return Err(build.missing);
        };
        let built = Self::all_in(context, stream, &self.text, &self.origin, false);
        let Some(patched) = built.iter().find(|other| other.title() == self.title()) else {
            return Ok(());
        };
        let spec = Arc::make_mut(&mut self.root).slot("spec");
        spec.retain(|key| patched.spec().entry(key).is_some());
        for entry in patched.spec().entries() {
            if spec[&entry.key].data() != entry.value.data() {
                let field = spec.slot(&entry.key);
                *field = entry.value.clone();
                field.map_spans(&|_| span);
            }
        }
        Ok(())
    }

    /// The one that it is written in, unless a build prints it.
    pub fn file(&self) -> Option<PathBuf> {
        matches!(self.text, Text::File(_)).then(|| self.origin.clone())
    }

    /// The same object, as a part of the cluster that `user` is in.
    pub fn seen_from(&self, user: &Self) -> Self {
        Self {
            lineage: user.lineage.clone(),
            ..self.clone()
        }
    }

    pub fn kind_name(&self) -> &str {
        self.root["kind"].text()
    }

    pub fn name(&self) -> &str {
        self.root["metadata"]["name"].text()
    }

    pub fn spec(&self) -> &Node {
        &self.root["spec"]
    }

    /// Such as `HelmRelease/shop/web`.
    pub fn title(&self) -> String {
        title(self.kind_name(), self.namespace.as_deref(), self.name())
    }

    /// Whether it says what to deploy. A patch for one need not, nor need a reference to one.
    pub fn asks_for_a_build(&self) -> bool {
        let fields: &[&str] = match self.kind {
            GitOpsKind::Kustomization => &["sourceRef"],
            GitOpsKind::HelmRelease => &["chart", "chartRef"],
            GitOpsKind::Application => &["source", "sources", "sourceHydrator"],
            GitOpsKind::ApplicationSet => &["generators"],
            GitOpsKind::ResourceSet => &["resources", "resourcesTemplate", "steps"],
            GitOpsKind::FluxInstance | GitOpsKind::Source | GitOpsKind::Data => &[],
        };
        fields.iter().any(|field| !self.spec()[*field].is_null())
    }

    /// The place of one of its nodes, or its own if the node is not written.
    pub fn site(&self, node: &Node) -> SourceSpan {
        let is_written = node.span != Span::default();
        self.text.at(if is_written { node } else { &self.root })
    }

    pub fn sourced(&self, node: &Node) -> SourcedNode {
        SourcedNode {
            site: self.site(node),
            node: node.clone(),
        }
    }

    /// One with nothing to build yet, for the cluster that the object is in.
    pub fn build_spec(&self, why: impl Into<String>) -> BuildSpec {
        let declared = self.site(&self.root);
        BuildSpec {
            target: self.lineage.cluster.clone(),
            secrets: self.lineage.secrets.clone(),
            missing: self.doubts.clone(),
            declarer: Some(self.kind),
            start: self.lineage.start.clone(),
            ..BuildSpec::new(self.title(), self.origin.clone(), why, declared)
        }
    }

    pub fn lacks(&self, reason: Reason, at: &Node, message: String, help: &str) -> BuildGap {
        BuildGap::new(reason, self.site(at), message, help)
    }
}

fn may_hold(document: &str, with_data: bool) -> bool {
    let is_data = with_data && (document.contains("ConfigMap") || document.contains("Secret"));
    (is_data || may_declare(document)) && !document.contains("\nkind: CustomResourceDefinition")
}

/// The text cut before each `---`, with the offset of each part. This is far quicker than parsing it.
pub fn documents(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = text.match_indices("\n---").map(|(at, _)| at + 1);
    let mut start = 0;
    ends.chain([text.len()]).map(move |end| {
        let begins = std::mem::replace(&mut start, end);
        (begins, &text[begins..end])
    })
}

pub fn title(kind: &str, namespace: Option<&str>, name: &str) -> String {
    match namespace {
        Some(namespace) => format!("{kind}/{namespace}/{name}"),
        None => format!("{kind}/{name}"),
    }
}

/// A string or a number as text, unless it is empty. The controllers take an empty field for one that is not set.
pub fn stated(node: &Node) -> Option<String> {
    node.scalar().filter(|text| !text.is_empty())
}

/// Sets a field of a made-up mapping, unless the value is null.
pub fn carry(to: &mut Node, field: &str, value: &Node) {
    if !value.is_null() {
        *to.slot(field) = value.clone();
    }
}
