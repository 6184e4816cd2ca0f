//! From a `sourceRef` to the files that the source controller would serve.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::SourceIgnore;
use crate::build::files::{Inclusion, RootedPath};
use crate::build::gitops::object::{GitOpsObject, stated};
use crate::build::gitops::resolver::{Checkout, Resolver};
use crate::build::remote::{GitReference, OciContent, OciItem, Remote};
use crate::build::versions::TagRange;
use crate::deployed::BuildGap;
use crate::gap::{Reason, Setting};
use crate::paths::normalise;
use crate::yaml::Node;

/// How many sources one may include, at any depth. Two may include each other.
const MAX_INCLUSIONS: usize = 64;

pub struct Artifact {
    pub root: RootedPath,
    pub ignore: SourceIgnore,
    /// What the source's `spec.include` puts into it.
    pub inclusions: Vec<Inclusion>,
    /// Why these may not be the files that Flux gets.
    pub doubts: Vec<BuildGap>,
}

impl Artifact {
    /// A path from the top, whether or not it begins with `/`.
    pub fn join(&self, path: &str) -> RootedPath {
        self.root.join(path.trim_start_matches('/'))
    }
}

/// The key under `build.sources` for a source that is known only by its name.
pub fn key(reference: &Node) -> String {
    format!("{}/{}", reference["kind"].text(), reference["name"].text())
}

/// A `reference` to a source, in the object that uses it.
#[derive(Clone, Copy)]
pub struct SourceRef<'a> {
    resolver: &'a Resolver<'a>,
    user: &'a GitOpsObject,
    reference: &'a Node,
}

impl<'a> SourceRef<'a> {
    pub fn new(resolver: &'a Resolver<'a>, user: &'a GitOpsObject, reference: &'a Node) -> Self {
        Self {
            resolver,
            user,
            reference,
        }
    }

    pub fn find(self) -> Option<&'a GitOpsObject> {
        self.resolver.find(self.user, self.reference)
    }

    pub fn stand_in(self) -> Option<RootedPath> {
        self.resolver.context.stand_in(&key(self.reference))
    }

    /// Whether `artifact` may give files of this repository. Unlike it, this asks for nothing remote.
    pub fn may_be_local(self) -> bool {
        let context = self.resolver.context;
        let url = self.find().and_then(|source| source.spec()["url"].str());
        let stand_in = self.stand_in().or_else(|| context.stand_in(url?));
        match (self.reference["kind"].text(), url) {
            ("HelmRepository", _) => false,
            ("ExternalArtifact", _) => true,
            _ if stand_in.is_some_and(|local| context.is_of_revision(&local.path)) => true,
            ("GitRepository", Some(url)) => self.resolver.is_this_repository(url),
            _ => self.resolver.is_own_source(self.reference["name"].text()),
        }
    }

    /// `path` is what is wanted of it.
    pub fn artifact(self, path: &str) -> Result<Artifact, BuildGap> {
        let mut artifact = self.own_files(path)?;
        for Inclusion { from, to } in self.inclusions(&mut artifact.doubts, &mut 0)? {
            let to = normalise(&artifact.root.path.join(to));
            artifact.inclusions.push(Inclusion { from, to });
        }
        Ok(artifact)
    }

    /// At any depth, each to a path from the source's top. `count` is how many were followed so far.
    fn inclusions(
        self,
        doubts: &mut Vec<BuildGap>,
        count: &mut usize,
    ) -> Result<Vec<Inclusion>, BuildGap> {
        let mut inclusions = Vec::new();
        let Some(source) = self.find().map(|source| source.seen_from(self.user)) else {
            return Ok(inclusions);
        };
        for include in source.spec()["include"].items() {
            let name = include["repository"]["name"].text();
            *count += 1;
            if *count > MAX_INCLUSIONS {
                let message = format!("Flux cannot include {name} in {}", source.title());
                let help = "let no source include itself";
                return Err(source.lacks(Reason::BuildFailed, include, message, help));
            }
            let mut reference = Node::from(json!({"kind": "GitRepository", "name": name}));
            reference.span = include.span;
            let other = SourceRef::new(self.resolver, &source, &reference);
            let part = below_top(include["fromPath"].text());
            let folder = below_top(&stated(&include["toPath"]).unwrap_or(name.into()));
            let included = other.own_files(&part.to_string_lossy())?;
            doubts.extend(included.doubts);
            // All of the other source lies at its top, and only `part` of that is taken.
            let (from, to) = (included.root, PathBuf::new());
            for inner in [
                vec![Inclusion { from, to }],
                other.inclusions(doubts, count)?,
            ]
            .concat()
            {
                let (from, to) = match (inner.to.strip_prefix(&part), part.strip_prefix(&inner.to))
                {
                    (Ok(below), _) => (inner.from, folder.join(below)),
                    (_, Ok(below)) => (inner.from.join(below), folder.clone()),
                    _ => continue,
                };
                inclusions.push(Inclusion { from, to });
            }
        }
        Ok(inclusions)
    }

    /// The artifact without what it includes.
    fn own_files(self, path: &str) -> Result<Artifact, BuildGap> {
        let source = self.find();
        let checkout = if let Some(root) = self.stand_in() {
            Checkout::of(root)
        } else if self.reference["kind"].text() == "ExternalArtifact" {
            return self.generated(path);
        } else if let Some(git) = source.filter(|source| source.kind_name() == "GitRepository") {
            let (url, pin) = (git.spec()["url"].text(), &git.spec()["ref"]);
            let site = self.user.site(self.reference);
            (self.resolver).check_out(url, git_reference(pin), &site, git.site(pin))?
        } else {
            Checkout::of(self.without_git(path)?)
        };
        let mut doubts = Vec::from_iter(checkout.doubt);
        doubts.extend(source.into_iter().flat_map(|source| source.doubts.clone()));
        let spec = source
            .map(|source| source.spec().clone())
            .unwrap_or_default();
        let ignore = SourceIgnore::new(&checkout.root, &spec, &self.resolver.ignore_files);
        Ok(Artifact {
            root: checkout.root,
            ignore,
            inclusions: Vec::new(),
            doubts,
        })
    }

    /// An OCI artifact, a bucket, or a source that is in no file.
    fn without_git(self, path: &str) -> Result<RootedPath, BuildGap> {
        let (context, source) = (self.resolver.context, self.find());
        if let Some(source) = source
            && let Some(root) = context.stand_in(source.spec()["url"].text())
        {
            context.note_stand_in(&in_registry(source, OciContent::Chart), &root);
            return Ok(root);
        }
        let is_own = self.resolver.is_own_source(self.reference["name"].text());
        if is_own && let Some(root) = self.own_root(path) {
            return Ok(root);
        }
        match source {
            Some(source) if source.kind_name() == "OCIRepository" => {
                let media_type = source.spec()["layerSelector"]["mediaType"].text().into();
                let remote = in_registry(source, OciContent::Artifact { media_type });
                context.find_remote(&remote, &self.user.site(self.reference))
            }
            Some(_) => {
                let message = format!("only the cluster can read {}", key(self.reference));
                Err(self.needs_stand_in(message))
            }
            // The build then says that the path does not exist.
            None if is_own => Ok(context.top.clone()),
            None => Err(self.undefined()),
        }
    }

    /// An artifact is often packed from one folder of the repository: the one, above the entry point, that has `path`.
    fn own_root(self, path: &str) -> Option<RootedPath> {
        let (context, path) = (self.resolver.context, below_top(path));
        let above = self.user.lineage.home.ancestors();
        let roots = above.map(|folder| context.top.join(folder));
        roots
            .filter(|root| context.files.resolve(&root.join(&path)).is_ok())
            .last()
    }

    /// An ExternalArtifact that an ArtifactGenerator makes by copying from one folder of one source.
    fn generated(self, path: &str) -> Result<Artifact, BuildGap> {
        let generators = self
            .resolver
            .objects_of_kind(self.user, "ArtifactGenerator");
        let found = generators.into_iter().find_map(|generator| {
            let mut artifacts = generator.spec()["artifacts"].items().iter();
            let made = artifacts.find(|made| made["name"].str() == self.reference["name"].str())?;
            Some((generator.seen_from(self.user), made))
        });
        let (generator, made) = found.ok_or_else(|| self.undefined())?;
        if let Some((alias, folder)) = common_origin(made["copy"].items()) {
            for source in generator.spec()["sources"].items() {
                if source["alias"].text() == alias && source["kind"].text() != "ExternalArtifact" {
                    let source = SourceRef::new(self.resolver, &generator, source);
                    let mut artifact =
                        source.artifact(&folder.join(below_top(path)).to_string_lossy())?;
                    artifact.root = artifact.root.join(folder);
                    return Ok(artifact);
                }
            }
        }
        let name = key(self.reference);
        Err(self.needs_stand_in(format!("{name} rearranges the files of its sources")))
    }

    pub fn undefined(self) -> BuildGap {
        let Self {
            user, reference, ..
        } = self;
        if reference.is_null() {
            let message = format!("{} names no source", user.title());
            let help = "give it a `sourceRef` or, if it is a patch, list it in a kustomization";
            return user.lacks(Reason::BuildFailed, &user.root, message, help);
        }
        let message = format!("{} is not defined in this repository", key(reference));
        self.needs_stand_in(message)
    }

    fn needs_stand_in(self, message: String) -> BuildGap {
        let (key, site) = (key(self.reference), self.user.site(self.reference));
        let help =
            format!("name a folder that stands for `{key}` under `build.sources` in strew.yaml");
        BuildGap::new(Reason::NotOffline, site, message, &help).closed_by(Setting::Source(key))
    }
}

/// As for Flux, neither `/` nor `..` leads out of the source.
fn below_top(path: &str) -> PathBuf {
    normalise(Path::new(path.trim_start_matches('/')))
}

fn git_reference(pin: &Node) -> GitReference {
    if let Some(name) = stated(&pin["commit"]).or(stated(&pin["name"])) {
        GitReference::Name(name)
    } else if let Some(range) = stated(&pin["semver"]) {
        GitReference::Range(TagRange::of_whole_versions(range))
    } else if let Some(tag) = stated(&pin["tag"]) {
        GitReference::Name(format!("refs/tags/{tag}"))
    } else {
        let branch = stated(&pin["branch"]).unwrap_or("master".into());
        GitReference::Name(format!("refs/heads/{branch}"))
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

/// The alias of a source, and its folder that is the artifact's top, if every copy agrees on them.
fn common_origin(copies: &[Node]) -> Option<(&str, PathBuf)> {
    let first = origin_of(copies.first()?)?;
    let is_common = (copies.iter()).all(|copy| origin_of(copy).as_ref() == Some(&first));
    is_common.then_some(first)
}

fn origin_of(copy: &Node) -> Option<(&str, PathBuf)> {
    let ((alias, from), (_, to)) = (split_alias(&copy["from"])?, split_alias(&copy["to"])?);
    let top = from.ancestors().nth(to.components().count())?;
    from.ends_with(to).then(|| (alias, top.to_owned()))
}

/// `@ALIAS/PATH/**`
fn split_alias(place: &Node) -> Option<(&str, &Path)> {
    let place = place.text().strip_prefix('@')?;
    let (alias, path) = place.split_once('/').unwrap_or((place, ""));
    Some((alias, Path::new(path.trim_end_matches("**"))))
}
