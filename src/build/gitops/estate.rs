//! What a controller would find when an object refers to another, or to a repository.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::argo;
use super::object::{Kind, Object};
use super::written::Written;
use crate::build::files::RootedPath;
use crate::build::remote::{Reference, Remote, url};
use crate::build::{Context, Scope};
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::Reason;
use crate::paths::normalise;
use crate::source;
use crate::yaml::Node;

/// The name that `flux bootstrap` and the Flux operator give the source that a cluster starts from.
const BOOTSTRAP: &str = "flux-system";

pub struct Resolver<'a> {
    pub context: &'a Context,
    pub written: Written<'a>,
    /// The sources, ConfigMaps and Secrets that the builds so far yield, by cluster and name.
    built: HashMap<(String, String), Vec<Object>>,
    /// The folders that Flux starts from.
    homes: BTreeSet<PathBuf>,
    identity: OnceLock<Identity>,
}

/// The ways in which objects name the repository that they are in.
struct Identity {
    urls: BTreeSet<String>,
    /// Of Flux sources that do not say, by a git URL, what they hold.
    sources: BTreeSet<String>,
}

/// The files of a repository, as a source gives them.
pub struct Checkout {
    pub root: RootedPath,
    /// They are at hand, but may not be the ones that are deployed.
    pub doubt: Option<BuildGap>,
}

impl Checkout {
    pub fn of(root: RootedPath) -> Self {
        Self { root, doubt: None }
    }

    /// A path from the top, whether or not it begins with `/`.
    pub fn join(&self, path: &str) -> RootedPath {
        self.root.join(path.trim_start_matches('/'))
    }
}

impl<'a> Resolver<'a> {
    pub fn new(context: &'a Context, scope: &'a Scope<'a>) -> Self {
        Self {
            context,
            written: Written::new(context, scope),
            built: HashMap::new(),
            homes: BTreeSet::new(),
            identity: OnceLock::new(),
        }
    }

    pub fn add_built(&mut self, object: Object) {
        let key = (object.lineage.cluster.clone(), object.name().into());
        self.built.entry(key).or_default().push(object);
    }

    pub fn add_home(&mut self, folder: PathBuf) {
        self.homes.insert(folder);
    }

    /// The object that a `kind`, a `name` and perhaps a `namespace` in `from` refer to, if a build has yielded it.
    pub fn find_built(&self, from: &Object, reference: &Node) -> Option<&Object> {
        let key = (
            from.lineage.cluster.clone(),
            reference["name"].text().into(),
        );
        let namesakes = self.built.get(&key)?.iter();
        let found = namesakes.filter(|object| is_meant(object, from, reference));
        found.min_by_key(|object| object.namespace.is_none())
    }

    /// The same, or else the written one that is nearest. What a cluster starts from is often applied by hand.
    pub fn find(&self, from: &Object, reference: &Node) -> Option<&Object> {
        self.find_built(from, reference).or_else(|| {
            let written = self.written.everywhere().iter();
            self.nearest(
                from,
                written.filter(|object| is_meant(object, from, reference)),
            )
        })
    }

    /// The sources of one kind that `from` could use, those that were built first.
    pub fn sources_of_kind(&self, from: &Object, kind: &str) -> Vec<&Object> {
        let mut sources: Vec<_> = self.built.values().flatten().collect();
        sources.retain(|it| it.kind_name() == kind && it.lineage.cluster == from.lineage.cluster);
        sources.sort_by_key(|object| object.title());
        sources.extend(
            self.written
                .everywhere()
                .iter()
                .filter(|it| it.kind_name() == kind),
        );
        sources
    }

    /// `None` also if several are as near, and differ.
    fn nearest<'b>(
        &self,
        from: &Object,
        candidates: impl Iterator<Item = &'b Object>,
    ) -> Option<&'b Object> {
        let is_another_clusters = |object: &Object| {
            let mut homes = self.homes.iter();
            object.kind == Kind::Data
                && !object.origin.starts_with(&from.lineage.home)
                && homes
                    .any(|home| object.origin.starts_with(home) && !from.origin.starts_with(home))
        };
        let candidates: Vec<_> = candidates.filter(|it| !is_another_clusters(it)).collect();
        let nearness = |object: &Object| {
            let shared = |path: &Path| {
                path.iter()
                    .zip(&object.origin)
                    .take_while(|(a, b)| a == b)
                    .count()
            };
            (shared(&from.lineage.home), shared(&from.origin))
        };
        let best = candidates.iter().map(|object| nearness(object)).max()?;
        let mut nearest = candidates
            .into_iter()
            .filter(|object| nearness(object) == best);
        let first = nearest.next()?;
        let content = |it: &Object| {
            let (root, spec) = (&it.root, it.spec());
            [
                &root["data"],
                &root["stringData"],
                &spec["url"],
                &spec["ref"],
            ]
            .map(Node::data)
        };
        nearest
            .all(|other| content(other) == content(first))
            .then_some(first)
    }

    /// The git repository at `url`: a stand-in, this one, or a copy in the cache. `pin` is where `reference` is written.
    pub fn check_out(
        &self,
        url: &str,
        reference: Reference,
        site: &SourceSpan,
        pin: SourceSpan,
    ) -> Result<Checkout, BuildGap> {
        if let Some(root) = self.context.stand_in(url) {
            return Ok(Checkout::of(root));
        }
        if !self.is_this_repository(url) {
            let remote = Remote::Git {
                url: url.into(),
                reference,
            };
            return self.context.find_remote(&remote, site).map(Checkout::of);
        }
        let mut checkout = Checkout::of(self.context.top.clone());
        if reference.is_pinned() || matches!(reference, Reference::Range(_)) {
            let url = url::without_credentials(url);
            checkout.doubt = Some(BuildGap {
                reason: Reason::NotOffline,
                message: format!(
                    "this deploys `{reference}` of this repository, but the files at hand were judged in its place"
                ),
                help: format!("to accept that, add `{url}: .` under `build.sources` in strew.yaml"),
                site: pin,
            });
        }
        Ok(checkout)
    }

    pub fn is_this_repository(&self, url: &str) -> bool {
        self.identity().urls.contains(&url::identity(url))
    }

    /// Whether a Flux source of this name, which has no git URL, is taken to hold this repository's files.
    pub fn is_own_source(&self, name: &str) -> bool {
        self.identity().sources.contains(name)
    }

    fn identity(&self) -> &Identity {
        self.identity.get_or_init(|| {
            let remotes = source::remote_urls(&self.context.top.path);
            let mut identity = Identity {
                urls: remotes.iter().map(|remote| url::identity(remote)).collect(),
                sources: BTreeSet::from([BOOTSTRAP.into()]),
            };
            let objects = self.written.everywhere();
            let is_remote = |url: &str| identity.urls.contains(&url::identity(url));
            // Only a fork, or a checkout with no remote, must be told by what its objects say.
            if !objects.iter().flat_map(git_urls).any(is_remote) {
                for object in objects {
                    self.infer_identity(object, &mut identity);
                }
            }
            identity
        })
    }

    /// An object that deploys the folder that it is written in names this repository.
    fn infer_identity(&self, object: &Object, identity: &mut Identity) {
        let top = &self.context.top.path;
        let folder = |path: &Node| normalise(&top.join(path.text().trim_start_matches('/')));
        // The top of any repository would hold it.
        let holds_it =
            |path: &Node| folder(path) != *top && object.origin.starts_with(folder(path));
        match object.kind {
            Kind::Kustomization => {
                let (path, reference) = (&object.spec()["path"], &object.spec()["sourceRef"]);
                let name = reference["name"].text();
                if holds_it(path) || (name == BOOTSTRAP && folder(path) == *top) {
                    identity.sources.insert(name.into());
                    let source = self.find(object, reference);
                    identity
                        .urls
                        .extend(source.into_iter().flat_map(git_urls).map(url::identity));
                }
            }
            Kind::Application => {
                for source in argo::sources_of(object.spec()) {
                    if holds_it(&source["path"]) {
                        identity
                            .urls
                            .insert(url::identity(source["repoURL"].text()));
                    }
                }
            }
            _ => {}
        }
    }
}

fn git_urls(object: &Object) -> Vec<&str> {
    let spec = match object.kind {
        Kind::ApplicationSet => &object.spec()["template"]["spec"],
        _ => object.spec(),
    };
    if object.kind_name() == "GitRepository" {
        return vec![spec["url"].text()];
    }
    argo::sources_of(spec)
        .iter()
        .filter_map(|source| source["repoURL"].str())
        .collect()
}

fn is_meant(object: &Object, from: &Object, reference: &Node) -> bool {
    let namespace = reference["namespace"].str().or(from.namespace.as_deref());
    let namespaces = namespace.zip(object.namespace.as_deref());
    object.name() == reference["name"].text()
        && object.kind_name() == reference["kind"].text()
        && namespaces.is_none_or(|(wanted, found)| wanted == found)
}
