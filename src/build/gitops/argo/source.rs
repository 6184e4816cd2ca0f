//! One source of an Application: where its files are, and which tool builds them.

use std::path::Path;

use super::{glob, helm};
use crate::build::files::RootedPath;
use crate::build::first_document;
use crate::build::gitops::estate::{Checkout, Resolver};
use crate::build::gitops::object::{Object, carry, stated};
use crate::build::recipe::{BuildSpec, Kustomization, Source, SourcedNode};
use crate::build::remote::{Reference, Remote};
use crate::deployed::{BuildGap, Role, Text};
use crate::gap::Reason;
use crate::paths::{has_extension, show};
use crate::yaml::Node;

const TOOLS: [&str; 4] = ["helm", "kustomize", "directory", "plugin"];
const SKIP: &str = "+argocd:skip-file-rendering";
pub const PIPE_IT: &str =
    "pipe its output to `strew check -`, and accept this gap with a suppression comment";

/// A source as the Application has it, and then the files in its folder that override it.
pub struct ArgoSource(Vec<SourcedNode>);

impl ArgoSource {
    /// Each that sets a field of a tool, the one that wins last.
    pub fn all(&self, tool: &str, field: &str) -> Vec<SourcedNode> {
        let set = self.0.iter().filter(|it| !it.node[tool][field].is_null());
        set.map(|it| SourcedNode::new(it.site.text.clone(), it.node[tool][field].clone()))
            .collect()
    }

    pub fn get(&self, tool: &str, field: &str) -> &Node {
        let mut values = self.0.iter().rev().map(|it| &it.node[tool][field]);
        values
            .find(|it| !it.is_null())
            .unwrap_or(&self.0[0].node[tool][field])
    }

    pub fn is_on(&self, tool: &str, field: &str) -> bool {
        self.get(tool, field).bool() == Some(true)
    }

    fn tools(&self) -> Vec<&'static str> {
        let is_named = |tool: &&str| self.0.iter().any(|it| it.node[tool].is_map());
        TOOLS.into_iter().filter(is_named).collect()
    }
}

/// The files of a source that is at hand.
pub struct SourceFiles {
    pub root: RootedPath,
    pub folder: RootedPath,
}

pub fn add(estate: &Resolver, object: &Object, written: &Node, recipe: &mut BuildSpec) {
    let is_chart =
        stated(&written["chart"]).is_some() || written["repoURL"].text().starts_with("oci://");
    if !is_chart && stated(&written["path"]).is_none() && stated(&written["ref"]).is_some() {
        return;
    }
    let mut settings = ArgoSource(vec![object.piece(written)]);
    let found = if is_chart {
        chart(estate, object, written)
    } else {
        folder(estate, object, written, recipe)
    };
    let place = found.map_err(|missing| recipe.missing.push(missing)).ok();
    if let Some(place) = &place {
        add_overrides(estate, object, &place.folder, &mut settings, recipe);
    }
    let files = &estate.context.files;
    let tool = match (settings.tools().as_slice(), &place) {
        _ if is_chart => "helm",
        ([tool], _) => tool,
        ([first, second, ..], _) => {
            let message = format!("Argo CD refuses a source with both `{first}` and `{second}`");
            recipe
                .missing
                .push(object.lacks(Reason::BuildFailed, written, message, "keep one"));
            return;
        }
        ([], Some(it)) if files.kustomization_in(&it.folder).is_some() => "kustomize",
        ([], Some(it)) if files.is_file(&it.folder.join("Chart.yaml")) => "helm",
        ([], _) => "directory",
    };
    match (tool, place) {
        ("helm", place) => helm::add(estate, object, written, &settings, place, recipe),
        ("plugin", _) => {
            let message = format!("{} is built by a plugin of Argo CD", recipe.name);
            recipe.missing.insert(
                0,
                object.lacks(Reason::NotOffline, written, message, PIPE_IT),
            );
        }
        ("kustomize", Some(SourceFiles { folder, .. })) => {
            recipe.sources.push(Source::Kustomization(Kustomization {
                folder,
                listing: None,
                edits: kustomize_edits(&settings),
            }));
        }
        (_, Some(place)) => {
            add_directory(estate, object, written, &settings, &place.folder, recipe)
        }
        (_, None) => {
            for patch in written["kustomize"]["patches"].items() {
                recipe
                    .layers
                    .push(object.piece(&patch["patch"]).layer(Role::Patch));
            }
        }
    }
}

fn chart(estate: &Resolver, object: &Object, written: &Node) -> Result<SourceFiles, BuildGap> {
    let url = written["repoURL"].text();
    // A registry is written with no scheme.
    let url = if url.contains("://") {
        url.into()
    } else {
        format!("oci://{url}")
    };
    let version = stated(&written["targetRevision"]).filter(|it| it != "*" && it != "HEAD");
    let version = version.unwrap_or_default();
    let remote = match stated(&written["chart"]) {
        Some(name) => Remote::Chart {
            repository: url,
            name,
            version,
        },
        None => Remote::chart_at(&url, version),
    };
    let folder = estate.context.find_remote(&remote, &object.site(written))?;
    Ok(SourceFiles {
        root: folder.clone(),
        folder,
    })
}

/// The git repository that a source or a generator names, at `revision`.
pub fn check_out(
    estate: &Resolver,
    object: &Object,
    written: &Node,
    revision: &Node,
) -> Result<Checkout, BuildGap> {
    let name = stated(revision).unwrap_or_default();
    let reference = Reference::named_or_range(&name, written["tagPrefix"].text());
    let url = written["repoURL"].text();
    estate.check_out(url, reference, &object.site(written), object.site(revision))
}

fn folder(
    estate: &Resolver,
    object: &Object,
    written: &Node,
    recipe: &mut BuildSpec,
) -> Result<SourceFiles, BuildGap> {
    let checkout = check_out(estate, object, written, &written["targetRevision"])?;
    let (context, path) = (estate.context, written["path"].text());
    let folder = context
        .files
        .folder(&checkout.join(path))
        .map_err(|cause| {
            let message = format!("{} cannot be built: {path} {cause}", recipe.name);
            let help = "correct the path, or add the folder to git";
            object.lacks(Reason::BuildFailed, &written["path"], message, help)
        })?;
    if recipe.sources.is_empty() && context.is_of_revision(&folder.path) {
        recipe.root = folder.path.clone();
    }
    recipe.missing.extend(checkout.doubt);
    Ok(SourceFiles {
        root: checkout.root,
        folder,
    })
}

fn add_overrides(
    estate: &Resolver,
    object: &Object,
    folder: &RootedPath,
    settings: &mut ArgoSource,
    recipe: &mut BuildSpec,
) {
    for name in [
        ".argocd-source.yaml".into(),
        format!(".argocd-source-{}.yaml", object.name()),
    ] {
        let Ok((path, file)) = estate.context.files.read(&folder.join(&name)) else {
            continue;
        };
        if estate.context.is_of_revision(&path) {
            recipe.reads.push(path.clone());
        }
        match first_document(&file.text()) {
            Ok(node) => settings.0.push(SourcedNode::new(Text::File(path), node)),
            Err(cause) => {
                let message = format!("{} does not parse: {cause}", estate.context.show(&path));
                let help = "mend its syntax";
                recipe
                    .missing
                    .push(object.lacks(Reason::Syntax, &object.root, message, help));
            }
        }
    }
}

/// What Argo CD writes into the folder's kustomization: from each of the settings, the fields that it has last.
fn kustomize_edits(settings: &ArgoSource) -> Vec<SourcedNode> {
    let mut edits = Vec::new();
    for SourcedNode { site, node } in &settings.0 {
        let mut fields = Node {
            span: node["kustomize"].span,
            ..Node::default()
        };
        for entry in node["kustomize"].entries() {
            let wins = std::ptr::eq(settings.get("kustomize", &entry.key), &entry.value);
            if wins || entry.value.is_map() {
                add_edit(&mut fields, &entry.key, &entry.value, settings);
            }
        }
        if fields.is_map() {
            edits.push(SourcedNode::new(site.text.clone(), fields));
        }
    }
    edits
}

fn add_edit(fields: &mut Node, field: &str, value: &Node, settings: &ArgoSource) {
    match field {
        "commonLabels" if settings.is_on("kustomize", "labelWithoutSelector") => {
            let mut entry = Node::default();
            carry(&mut entry, "pairs", value);
            carry(
                &mut entry,
                "includeTemplates",
                settings.get("kustomize", "labelIncludeTemplates"),
            );
            fields.slot("labels").list().push(entry);
        }
        "images" => fields
            .slot(field)
            .list()
            .extend(value.items().iter().map(|it| image(it.text()))),
        "replicas" => {
            for mut entry in value.items().iter().cloned() {
                if let Ok(count) = entry["count"].text().parse() {
                    entry.slot("count").value = crate::yaml::Value::Int(count);
                }
                fields.slot(field).list().push(entry);
            }
        }
        "namePrefix" | "nameSuffix" | "namespace" | "patches" | "components" | "commonLabels"
        | "commonAnnotations" => carry(fields, field, value),
        _ => {}
    }
}

/// `[OLD=]NAME[:TAG][@DIGEST]`, as an entry of `images`.
fn image(written: &str) -> Node {
    let (old, new) = written.split_once('=').unwrap_or(("", written));
    let (new, digest) = new.split_once('@').unwrap_or((new, ""));
    let tagged = new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = tagged.unwrap_or((new, ""));
    let old = if old.is_empty() { name } else { old };
    let mut entry = Node::default();
    for (field, value) in [
        ("name", old),
        ("newName", name),
        ("newTag", tag),
        ("digest", digest),
    ] {
        if !value.is_empty() {
            *entry.slot(field) = value.into();
        }
    }
    entry
}

fn add_directory(
    estate: &Resolver,
    object: &Object,
    written: &Node,
    settings: &ArgoSource,
    folder: &RootedPath,
    recipe: &mut BuildSpec,
) {
    let files = &estate.context.files;
    let mut places = files.children(folder);
    if settings.is_on("directory", "recurse") {
        match files.below(folder) {
            Ok(names) => places = names.iter().map(|name| folder.join(name)).collect(),
            Err(cause) => {
                let message = format!("{} {cause}", estate.context.show(&folder.path));
                let help = "name a smaller folder";
                recipe
                    .missing
                    .push(object.lacks(Reason::BuildFailed, written, message, help));
            }
        }
    }
    let [include, exclude] = ["include", "exclude"]
        .map(|field| stated(settings.get("directory", field)).map(|pattern| glob(&pattern, true)));
    let name = |place: &RootedPath| {
        show(
            place
                .path
                .strip_prefix(&folder.path)
                .unwrap_or(Path::new("")),
        )
    };
    places.retain(|place| {
        let matches = |glob: &Option<globset::GlobMatcher>| {
            glob.as_ref().is_some_and(|it| it.is_match(name(place)))
        };
        include.as_ref().is_none_or(matches) && !exclude.as_ref().is_some_and(matches)
    });
    if let Some(place) = places
        .iter()
        .find(|place| has_extension(&place.path, &["jsonnet"]))
    {
        let message = format!("{} is Jsonnet, which strew does not run", name(place));
        recipe
            .missing
            .push(object.lacks(Reason::NotOffline, written, message, PIPE_IT));
    }
    let is_skipped = |place| {
        files
            .read(place)
            .is_ok_and(|(_, file)| file.text().contains(SKIP))
    };
    let manifests = places.iter().filter(|place| {
        has_extension(&place.path, &["yaml", "yml", "json"])
            && files.is_file(place)
            && !estate.written.is_ignored_by_git(&place.path)
            && !is_skipped(place)
    });
    recipe
        .sources
        .push(Source::Files(manifests.cloned().collect()));
}
