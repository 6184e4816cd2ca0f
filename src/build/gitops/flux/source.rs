//! From a `sourceRef` to the files that the source controller would serve.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::build::files::{Inclusion, RootedPath};
use crate::build::gitops::estate::{Checkout, Resolver};
use crate::build::gitops::object::{GitOpsObject, stated};
use crate::build::remote::{GitReference, OciContent, OciItem, Remote};
use crate::build::versions::TagRange;
use crate::deployed::BuildGap;
use crate::gap::{Reason, Setting};
use crate::paths::normalise;
use crate::yaml::Node;

/// How many sources one may include, at any depth. Two may include each other.
const MAX_INCLUSIONS: usize = 64;

pub struct Artifact {
    pub checkout: Checkout,
    /// The source's `spec.ignore`.
    pub ignore: String,
    /// What the source's `spec.include` puts into it.
    pub inclusions: Vec<Inclusion>,
    /// Why these may not be the files that Flux gets.
    pub doubts: Vec<BuildGap>,
}

/// The key under `build.sources` for a source that is known only by its name.
pub fn key(reference: &Node) -> String {
    format!("{}/{}", reference["kind"].text(), reference["name"].text())
}

/// Whether `artifact` may give files of this repository. Unlike it, this asks for nothing remote.
pub fn may_be_local(estate: &Resolver, from: &GitOpsObject, reference: &Node) -> bool {
    let kind = reference["kind"].text();
    if kind == "HelmRepository" {
        return false;
    }
    let is_mapped = |address: &str| {
        let local = estate.context.stand_in(address);
        local.is_some_and(|local| estate.context.is_of_revision(&local.path))
    };
    let url = estate
        .find(from, reference)
        .and_then(|source| source.spec()["url"].str());
    if kind == "ExternalArtifact" || is_mapped(&key(reference)) || url.is_some_and(is_mapped) {
        return true;
    }
    match url {
        Some(url) if kind == "GitRepository" => estate.is_this_repository(url),
        _ => estate.is_own_source(reference["name"].text()),
    }
}

/// The source that `reference` in `from` names. `path` is what is wanted of it.
pub fn artifact(
    estate: &Resolver,
    from: &GitOpsObject,
    reference: &Node,
    path: &str,
) -> Result<Artifact, BuildGap> {
    let mut artifact = own_files(estate, from, reference, path)?;
    let mut search = InclusionSearch {
        estate,
        doubts: &mut artifact.doubts,
        count: 0,
    };
    for Inclusion { from, to } in search.of_source(from, reference)? {
        let to = normalise(&artifact.checkout.root.path.join(to));
        artifact.inclusions.push(Inclusion { from, to });
    }
    Ok(artifact)
}

/// Follows a source's `include`, and that of each source which it includes.
struct InclusionSearch<'a> {
    estate: &'a Resolver<'a>,
    doubts: &'a mut Vec<BuildGap>,
    count: usize,
}

impl InclusionSearch<'_> {
    /// Each goes to a path from the top of the source that `reference` in `user` names.
    fn of_source(
        &mut self,
        user: &GitOpsObject,
        reference: &Node,
    ) -> Result<Vec<Inclusion>, BuildGap> {
        let mut inclusions = Vec::new();
        let Some(source) = self.estate.find(user, reference) else {
            return Ok(inclusions);
        };
        let source = source.seen_from(user);
        for include in source.spec()["include"].items() {
            let name = include["repository"]["name"].text();
            let mut other = Node::from(json!({"kind": "GitRepository", "name": name}));
            other.span = include.span;
            let to = below_top(&stated(&include["toPath"]).unwrap_or(name.into()));
            self.count += 1;
            if self.count > MAX_INCLUSIONS {
                let message = format!("Flux cannot include {name} in {}", source.title());
                let help = "let no source include itself";
                return Err(source.lacks(Reason::BuildFailed, include, message, help));
            }
            let part = below_top(include["fromPath"].text());
            let included = own_files(self.estate, &source, &other, &part.to_string_lossy())?;
            self.doubts.extend(included.doubts);
            let from = included.checkout.root.join(&part);
            inclusions.push(Inclusion {
                from,
                to: to.clone(),
            });
            for inner in self.of_source(&source, &other)? {
                if let Ok(below) = inner.to.strip_prefix(&part) {
                    inclusions.push(Inclusion {
                        from: inner.from,
                        to: to.join(below),
                    });
                } else if let Ok(below) = part.strip_prefix(&inner.to) {
                    inclusions.push(Inclusion {
                        from: inner.from.join(below),
                        to: to.clone(),
                    });
                }
            }
        }
        Ok(inclusions)
    }
}

/// As for Flux, neither `/` nor `..` leads out of the source.
fn below_top(path: &str) -> PathBuf {
    normalise(&Path::new("/").join(path))
        .iter()
        .skip(1)
        .collect()
}

/// The same, without what it includes.
fn own_files(
    estate: &Resolver,
    from: &GitOpsObject,
    reference: &Node,
    path: &str,
) -> Result<Artifact, BuildGap> {
    let source = estate.find(from, reference);
    let checkout = if let Some(root) = estate.context.stand_in(&key(reference)) {
        Checkout::of(root)
    } else if reference["kind"].text() == "ExternalArtifact" {
        return generated(estate, from, reference, path);
    } else if let Some(git) = source.filter(|source| source.kind_name() == "GitRepository") {
        let (url, pin) = (git.spec()["url"].text(), &git.spec()["ref"]);
        let site = from.site(reference);
        estate.check_out(url, git_reference(pin), &site, git.site(pin))?
    } else {
        Checkout::of(without_git(estate, from, reference, source, path)?)
    };
    let ignore = source.map(|source| source.spec()["ignore"].text().into());
    let mut doubts = Vec::from_iter(checkout.doubt.clone());
    doubts.extend(source.into_iter().flat_map(|source| source.doubts.clone()));
    Ok(Artifact {
        checkout,
        doubts,
        inclusions: Vec::new(),
        ignore: ignore.unwrap_or_default(),
    })
}

fn git_reference(written: &Node) -> GitReference {
    let field = |name| stated(&written[name]);
    if let Some(name) = field("commit").or(field("name")) {
        GitReference::Name(name)
    } else if let Some(range) = field("semver") {
        GitReference::Range(TagRange {
            range,
            prefix: String::new(),
            needs_whole_versions: true,
        })
    } else if let Some(tag) = field("tag") {
        GitReference::Name(format!("refs/tags/{tag}"))
    } else {
        GitReference::Name(format!(
            "refs/heads/{}",
            field("branch").as_deref().unwrap_or("master")
        ))
    }
}

/// An OCI artifact, a bucket, or a source that is in no file.
fn without_git(
    estate: &Resolver,
    from: &GitOpsObject,
    reference: &Node,
    source: Option<&GitOpsObject>,
    path: &str,
) -> Result<RootedPath, BuildGap> {
    let url = source.and_then(|source| source.spec()["url"].str());
    if let Some(source) = source
        && let Some(root) = url.and_then(|url| estate.context.stand_in(url))
    {
        estate
            .context
            .note_stand_in(&in_registry(source, OciContent::Chart), &root);
        return Ok(root);
    }
    if estate.is_own_source(reference["name"].text()) {
        match own_root(estate, from, path) {
            Some(root) => return Ok(root),
            // The build then says that the path does not exist.
            None if source.is_none() => return Ok(estate.context.top.clone()),
            None => {}
        }
    }
    match source {
        Some(source) if source.kind_name() == "OCIRepository" => {
            let media_type = source.spec()["layerSelector"]["mediaType"].text().into();
            let remote = in_registry(source, OciContent::Artifact { media_type });
            estate.context.find_remote(&remote, &from.site(reference))
        }
        Some(_) => {
            let message = format!("only the cluster can read {}", key(reference));
            Err(needs_stand_in(from, reference, message))
        }
        None => Err(undefined(from, reference)),
    }
}

/// What an OCIRepository names.
pub fn in_registry(repository: &GitOpsObject, content: OciContent) -> Remote {
    let (spec, pin) = (repository.spec(), &repository.spec()["ref"]);
    let mut versions = ["digest", "semver", "tag"].into_iter();
    let version = versions.find_map(|field| stated(&pin[field]));
    Remote::Oci(OciItem {
        url: spec["url"].text().trim_end_matches('/').into(),
        version: version.unwrap_or("latest".into()),
        tag_filter: pin["semverFilter"].text().into(),
        content,
    })
}

/// An artifact is often packed from one folder of the repository: the one, above the entry point, that has `path`.
fn own_root(estate: &Resolver, from: &GitOpsObject, path: &str) -> Option<RootedPath> {
    let context = estate.context;
    let mut folders: Vec<_> = from.lineage.home.ancestors().collect();
    folders.retain(|folder| context.is_in_repository(folder));
    let mut roots = folders
        .into_iter()
        .rev()
        .map(|folder| context.top.join(folder));
    roots.find(|root| {
        context
            .files
            .resolve(&root.join(path.trim_start_matches('/')))
            .is_ok()
    })
}

pub fn undefined(from: &GitOpsObject, reference: &Node) -> BuildGap {
    if reference.is_null() {
        let message = format!("{} names no source", from.title());
        let help = "give it a `sourceRef` or, if it is a patch, list it in a kustomization";
        return from.lacks(Reason::BuildFailed, &from.root, message, help);
    }
    let message = format!("{} is not defined in this repository", key(reference));
    needs_stand_in(from, reference, message)
}

fn needs_stand_in(from: &GitOpsObject, reference: &Node, message: String) -> BuildGap {
    let key = key(reference);
    let help = format!("name a folder that stands for `{key}` under `build.sources` in strew.yaml");
    from.lacks(Reason::NotOffline, reference, message, &help)
        .closed_by(Setting::Source(key))
}

/// An ExternalArtifact that an ArtifactGenerator makes by copying from one folder of one source.
fn generated(
    estate: &Resolver,
    from: &GitOpsObject,
    reference: &Node,
    path: &str,
) -> Result<Artifact, BuildGap> {
    let name = reference["name"].text();
    let mut generators = estate
        .objects_of_kind(from, "ArtifactGenerator")
        .into_iter();
    let found = generators.find_map(|generator| {
        let mut artifacts = generator.spec()["artifacts"].items().iter();
        Some((
            generator,
            artifacts.find(|artifact| artifact["name"].text() == name)?,
        ))
    });
    let (generator, made) = found.ok_or_else(|| undefined(from, reference))?;
    let rearranged = || {
        let message = format!("{} rearranges the files of its sources", key(reference));
        needs_stand_in(from, reference, message)
    };
    let (alias, folder) = common_origin(made["copy"].items()).ok_or_else(rearranged)?;
    let mut sources = generator.spec()["sources"].items().iter();
    let is_it =
        |node: &&Node| node["alias"].text() == alias && node["kind"].text() != "ExternalArtifact";
    let source = sources.find(is_it).ok_or_else(rearranged)?;
    let generator = GitOpsObject {
        lineage: from.lineage.clone(),
        ..generator.clone()
    };
    let wanted = folder.join(path.trim_start_matches('/'));
    let mut artifact = artifact(estate, &generator, source, &wanted.to_string_lossy())?;
    artifact.checkout.root = artifact.checkout.root.join(folder);
    Ok(artifact)
}

/// The alias of a source, and its folder that is the artifact's top, if every copy agrees on them.
fn common_origin(copies: &[Node]) -> Option<(&str, PathBuf)> {
    fn split(place: &Node) -> Option<(&str, &Path)> {
        let place = place.text().strip_prefix('@')?;
        let (alias, path) = place.split_once('/').unwrap_or((place, ""));
        Some((alias, Path::new(path.trim_end_matches("**"))))
    }
    fn origin(copy: &Node) -> Option<(&str, PathBuf)> {
        let ((alias, from), (_, to)) = (split(&copy["from"])?, split(&copy["to"])?);
        let top = from.ancestors().nth(to.components().count())?;
        from.ends_with(to).then(|| (alias, top.to_owned()))
    }
    let first = origin(copies.first()?)?;
    copies
        .iter()
        .all(|copy| origin(copy).as_ref() == Some(&first))
        .then_some(first)
}
