//! One source of an Application: where its files are, and which tool builds them.

use std::path::PathBuf;

use super::{helm, kustomize};
use crate::build::files::{RootedPath, Unreadable};
use crate::build::gitops::object::{GitOpsObject, stated};
use crate::build::gitops::resolver::{Checkout, Resolver};
use crate::build::globs::{GlobDialect, GoGlob};
use crate::build::remote::{GitReference, Remote};
use crate::build::spec::{BuildSource, BuildSpec, SourcedNode};
use crate::build::{BuildContext, first_document};
use crate::deployed::{BuildGap, LayerRole, Text};
use crate::gap::Reason;
use crate::paths::{has_extension, show};
use crate::yaml::{Node, Value};

const TOOLS: [&str; 4] = ["helm", "kustomize", "directory", "plugin"];
const SKIP: &str = "+argocd:skip-file-rendering";
pub const PIPE_IT: &str =
    "pipe its output to `strew check -`, and accept this gap with a suppression comment";

/// A source as the Application has it, and then the files in its folder that override it.
pub struct ArgoSource(Vec<SourcedNode>);

impl ArgoSource {
    /// Each that sets a field of a tool, the one that wins last.
    pub fn all(&self, tool: &str, field: &str) -> Vec<SourcedNode> {
        let values = self.0.iter().map(|own| own.part(&own.node[tool][field]));
        values.filter(|value| !value.node.is_null()).collect()
    }

    pub fn get(&self, tool: &str, field: &str) -> &Node {
        let mut values = self.0.iter().rev().map(|layer| &layer.node[tool][field]);
        values
            .find(|value| !value.is_null())
            .unwrap_or(&self.0[0].node[tool][field])
    }

    pub fn stated(&self, tool: &str, field: &str) -> Option<String> {
        stated(self.get(tool, field))
    }

    pub fn is_on(&self, tool: &str, field: &str) -> bool {
        self.get(tool, field).bool() == Some(true)
    }

    /// The source in the Application.
    pub fn written(&self) -> &Node {
        &self.0[0].node
    }

    pub fn layers(&self) -> &[SourcedNode] {
        &self.0
    }

    fn names(&self, tool: &str) -> bool {
        let mut blocks = self.0.iter().map(|layer| &layer.node[tool]);
        blocks.any(|block| block.is_map() && (tool == "plugin" || !is_zero(block)))
    }

    /// The one that builds it. Argo CD refuses two.
    fn tool(
        &self,
        context: &BuildContext,
        place: Option<&SourceFiles>,
    ) -> Result<&'static str, String> {
        let named: Vec<_> = TOOLS.into_iter().filter(|tool| self.names(tool)).collect();
        let folder = place.map(|place| &place.folder);
        Ok(match (named.as_slice(), folder) {
            ([tool], _) => tool,
            ([first, second, ..], _) => {
                return Err(format!(
                    "Argo CD refuses a source with both `{first}` and `{second}`"
                ));
            }
            ([], Some(folder)) if context.files.kustomization_in(folder).is_some() => "kustomize",
            ([], Some(folder)) if context.files.is_file(&folder.join("Chart.yaml")) => "helm",
            ([], _) if stated(&self.written()["chart"]).is_some() => "helm",
            ([], _) => "directory",
        })
    }
}

/// The files of a source that is at hand.
pub struct SourceFiles {
    pub root: RootedPath,
    pub folder: RootedPath,
}

pub fn add(resolver: &Resolver, object: &GitOpsObject, written: &Node, build_spec: &mut BuildSpec) {
    let is_chart = stated(&written["chart"]).is_some();
    if !is_chart && stated(&written["path"]).is_none() && stated(&written["ref"]).is_some() {
        return;
    }
    let mut settings = ArgoSource(vec![object.sourced(written)]);
    let found = if is_chart || written["repoURL"].text().starts_with("oci://") {
        package(resolver, object, written)
    } else {
        folder(resolver, object, written, build_spec)
    };
    let place = found
        .map_err(|missing| build_spec.missing.push(missing))
        .ok();
    if let Some(place) = &place {
        add_overrides(resolver, object, &place.folder, &mut settings, build_spec);
    }
    build_with_tool(resolver, object, &settings, place, build_spec);
}

fn build_with_tool(
    resolver: &Resolver,
    object: &GitOpsObject,
    settings: &ArgoSource,
    place: Option<SourceFiles>,
    build_spec: &mut BuildSpec,
) {
    let (context, written) = (resolver.context, settings.written());
    let missing = match (settings.tool(context, place.as_ref()), &place) {
        (Ok("helm"), _) => return helm::add(resolver, object, settings, place, build_spec),
        (Ok("plugin"), _) => {
            let message = format!("{} is built by a plugin of Argo CD", build_spec.name);
            object.lacks(Reason::NotOffline, written, message, PIPE_IT)
        }
        (Err(message), _) => object.lacks(Reason::BuildFailed, written, message, "keep one"),
        (Ok("kustomize"), Some(place)) => {
            let source = kustomize::kustomization(context, object, settings, place.folder.clone());
            return build_spec.sources.push(BuildSource::Kustomization(source));
        }
        (Ok(_), Some(place)) => {
            return add_directory(resolver, object, settings, &place.folder, build_spec);
        }
        (Ok(_), None) => {
            let patches = written["kustomize"]["patches"].items().iter();
            let layers =
                patches.map(|patch| object.sourced(&patch["patch"]).layer(LayerRole::Patch));
            return build_spec.layers.extend(layers);
        }
    };
    build_spec.missing.insert(0, missing);
    if let Some(place) = place {
        build_spec.claim_chart(context, &place.folder);
    }
}

/// A chart, or an OCI artifact that may hold anything.
fn package(
    resolver: &Resolver,
    object: &GitOpsObject,
    written: &Node,
) -> Result<SourceFiles, BuildGap> {
    let url = written["repoURL"].text();
    // A registry is written with no scheme.
    let url = if url.contains("://") {
        url.into()
    } else {
        format!("oci://{url}")
    };
    let version =
        stated(&written["targetRevision"]).filter(|range| range != "*" && range != "HEAD");
    let version = version.unwrap_or_default();
    let (remote, path) = match stated(&written["chart"]) {
        Some(name) => (
            Remote::Chart {
                repository: url,
                name,
                version,
            },
            "",
        ),
        None => (
            Remote::ChartOrArtifact { url, version },
            written["path"].text(),
        ),
    };
    let root = resolver
        .context
        .find_remote(&remote, &object.site(written))?;
    Ok(SourceFiles {
        folder: root.join(path.trim_start_matches('/')),
        root,
    })
}

/// The git repository that a source or a generator names, at `revision`.
pub fn check_out(
    resolver: &Resolver,
    object: &GitOpsObject,
    written: &Node,
    revision: &Node,
) -> Result<Checkout, BuildGap> {
    let name = stated(revision).unwrap_or_default();
    let reference = GitReference::named_or_range(&name, written["tagPrefix"].text());
    let url = written["repoURL"].text();
    resolver.check_out(url, reference, &object.site(written), object.site(revision))
}

fn folder(
    resolver: &Resolver,
    object: &GitOpsObject,
    written: &Node,
    build_spec: &mut BuildSpec,
) -> Result<SourceFiles, BuildGap> {
    let checkout = check_out(resolver, object, written, &written["targetRevision"])?;
    let (context, path) = (resolver.context, written["path"].text());
    let folder = context
        .files
        .folder(&checkout.join(path))
        .map_err(|cause| {
            let message = format!("{} cannot be built: {path} {cause}", build_spec.name);
            let help = "correct the path, or add the folder to git";
            object.lacks(Reason::BuildFailed, &written["path"], message, help)
        })?;
    if build_spec.sources.is_empty() && context.is_of_revision(&folder.path) {
        build_spec.root = folder.path.clone();
    }
    build_spec.missing.extend(checkout.doubt);
    Ok(SourceFiles {
        root: checkout.root,
        folder,
    })
}

fn add_overrides(
    resolver: &Resolver,
    object: &GitOpsObject,
    folder: &RootedPath,
    settings: &mut ArgoSource,
    build_spec: &mut BuildSpec,
) {
    for name in [
        ".argocd-source.yaml".into(),
        format!(".argocd-source-{}.yaml", object.name()),
    ] {
        let (path, file) = match resolver.context.files.read(&folder.join(&name)) {
            Ok(found) => found,
            Err(Unreadable::Absent) => continue,
            Err(cause) => {
                let (message, help) =
                    (format!("{name} {cause}"), "make it an ordinary file in git");
                let missing = object.lacks(Reason::Unread, settings.written(), message, help);
                build_spec.missing.push(missing);
                continue;
            }
        };
        build_spec.note_read(resolver.context, path.clone());
        match first_document(&file.text()) {
            Ok(node) => settings.0.push(SourcedNode::new(Text::File(path), node)),
            Err(cause) => {
                let message = format!("{} does not parse: {cause}", resolver.context.show(&path));
                let help = "mend its syntax";
                build_spec
                    .missing
                    .push(object.lacks(Reason::Syntax, &object.root, message, help));
            }
        }
    }
}

fn add_directory(
    resolver: &Resolver,
    object: &GitOpsObject,
    settings: &ArgoSource,
    folder: &RootedPath,
    build_spec: &mut BuildSpec,
) {
    let (context, written) = (resolver.context, settings.written());
    let names = names_in_directory(context, settings, folder).unwrap_or_else(|cause| {
        let message = format!("{} {cause}", context.show(&folder.path));
        let help = "mend `directory`, or name a smaller folder";
        let missing = object.lacks(Reason::BuildFailed, written, message, help);
        build_spec.missing.push(missing);
        Vec::new()
    });
    if let Some(name) = names.iter().find(|name| has_extension(name, &["jsonnet"])) {
        let message = format!("{} is Jsonnet, which strew does not run", show(name));
        build_spec
            .missing
            .push(object.lacks(Reason::NotOffline, written, message, PIPE_IT));
    }
    let places = names.iter().map(|name| folder.join(name));
    let manifests = places.filter(|place| is_manifest(resolver, place));
    build_spec
        .sources
        .push(BuildSource::Files(manifests.collect()));
}

/// What `recurse`, `include` and `exclude` leave.
fn names_in_directory(
    context: &BuildContext,
    settings: &ArgoSource,
    folder: &RootedPath,
) -> Result<Vec<PathBuf>, String> {
    let recurses = settings.is_on("directory", "recurse");
    let names = (context.files).below_except(folder, |_, is_folder| is_folder && !recurses);
    let mut names = names.map_err(|cause| cause.to_string())?;
    for (field, keeps) in [("include", true), ("exclude", false)] {
        if let Some(pattern) = settings.stated("directory", field) {
            let glob = GoGlob::new(&pattern, GlobDialect::Gobwas)
                .ok_or_else(|| format!("has an `{field}` that is no glob"))?;
            names.retain(|name| glob.is_match(&show(name)) == keeps);
        }
    }
    Ok(names)
}

fn is_manifest(resolver: &Resolver, place: &RootedPath) -> bool {
    has_extension(&place.path, &["yaml", "yml", "json"])
        && !resolver.written.is_ignored_by_git(&place.path)
        && !resolver.context.text_in(place).contains(SKIP)
}

/// Whether a tool's block says nothing, so that Argo CD drops it.
fn is_zero(block: &Node) -> bool {
    match &block.value {
        Value::Map(entries) => entries.iter().all(|entry| is_zero(&entry.value)),
        Value::List(items) => items.is_empty(),
        _ => block.is_null() || block.bool() == Some(false) || block.str() == Some(""),
    }
}
