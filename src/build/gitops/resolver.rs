//! What a controller would find when an object refers to another, or to a repository.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::OnceLock;

use super::argo;
use super::directory::{ObjectDirectory, Wanted};
use super::flux::IgnoreFiles;
use super::object::{GitOpsKind, GitOpsObject};
use super::written::WrittenObjects;
use crate::build::files::RootedPath;
use crate::build::remote::{GitReference, Remote, url};
use crate::build::{BuildContext, BuildScope};
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::{Reason, Setting};
use crate::paths::normalise;
use crate::source::{self, Refs};
use crate::yaml::Node;

/// The name that `flux bootstrap` and the Flux operator give the source that a cluster starts from.
const BOOTSTRAP: &str = "flux-system";

pub struct Resolver<'a> {
    pub context: &'a BuildContext,
    pub written: WrittenObjects<'a>,
    /// The sources, ConfigMaps and Secrets that the builds so far yield, by cluster.
    built: HashMap<String, ObjectDirectory>,
    /// The folders that Flux starts from.
    pub homes: BTreeSet<PathBuf>,
    pub ignore_files: IgnoreFiles,
    identity: OnceLock<RepositoryNames>,
    refs: OnceLock<Refs>,
}

/// The ways in which objects name the repository that they are in.
#[derive(Default)]
struct RepositoryNames {
    urls: BTreeSet<String>,
    /// Of Flux sources that do not say, by a git URL, what they hold.
    sources: BTreeSet<String>,
}

impl RepositoryNames {
    fn add_url(&mut self, url: &str) {
        self.urls.insert(url::repository_identity(url));
    }

    fn is_named_by(&self, objects: &[GitOpsObject]) -> bool {
        let mut urls = objects.iter().flat_map(git_urls);
        urls.any(|url| self.has_url(url))
    }

    fn has_url(&self, url: &str) -> bool {
        self.urls.contains(&url::repository_identity(url))
    }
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
    pub fn new(context: &'a BuildContext, scope: &'a BuildScope<'a>) -> Self {
        Self {
            context,
            written: WrittenObjects::new(context, scope),
            built: HashMap::new(),
            homes: BTreeSet::new(),
            ignore_files: IgnoreFiles::default(),
            identity: OnceLock::new(),
            refs: OnceLock::new(),
        }
    }

    pub fn add_built(&mut self, object: GitOpsObject) {
        let cluster = object.lineage.cluster.clone();
        self.built.entry(cluster).or_default().add(object);
    }

    /// The object that a `kind`, a `name` and perhaps a `namespace` in `from` refer to, if a build has yielded it.
    pub fn find_built(&self, from: &GitOpsObject, reference: &Node) -> Option<&GitOpsObject> {
        let built = self.built.get(&from.lineage.cluster)?;
        built.first(&wanted(from, reference))
    }

    /// The same, or else the written one that is nearest. What a cluster starts from is often applied by hand.
    pub fn find(&self, from: &GitOpsObject, reference: &Node) -> Option<&GitOpsObject> {
        self.find_built(from, reference)
            .or_else(|| self.nearest(from, &wanted(from, reference)))
    }

    /// The sources, ConfigMaps or Secrets of one kind that `from` could use, those that were built first.
    pub fn objects_of_kind(&self, from: &GitOpsObject, kind: &str) -> Vec<&GitOpsObject> {
        let built = self.built.get(&from.lineage.cluster).into_iter();
        let mut objects = Vec::from_iter(built.flat_map(|built| built.of_kind(kind)));
        objects.sort_by_cached_key(|object| object.title());
        objects.extend(self.written.everywhere().of_kind(kind));
        objects
    }

    /// Nearest to the cluster's folder, and then to the object's own. `None` also if several are as near, and differ.
    fn nearest(&self, from: &GitOpsObject, wanted: &Wanted) -> Option<&GitOpsObject> {
        let written = self.written.everywhere();
        written.first(wanted)?;
        let mut nearest = from.lineage.home.ancestors().find_map(|folder| {
            let mut found = written.below(wanted, folder);
            found.retain(|object| !self.is_another_clusters(object, from));
            Some(found).filter(|found| !found.is_empty())
        })?;
        let mut above = from.origin.ancestors();
        let shared = above.find(|path| nearest.iter().any(|near| near.origin.starts_with(path)))?;
        nearest.retain(|near| near.origin.starts_with(shared));
        let (first, others) = nearest.split_first()?;
        let are_alike = others.iter().all(|other| content(other) == content(first));
        are_alike.then_some(first)
    }

    fn is_another_clusters(&self, object: &GitOpsObject, from: &GitOpsObject) -> bool {
        let mut above = object.origin.ancestors();
        object.kind == GitOpsKind::Data
            && !object.origin.starts_with(&from.lineage.home)
            && above.any(|folder| self.homes.contains(folder) && !from.origin.starts_with(folder))
    }

    /// The git repository at `url`: a stand-in, this one, or a copy in the cache. `pin` is where `reference` is written.
    pub fn check_out(
        &self,
        url: &str,
        reference: GitReference,
        site: &SourceSpan,
        pin: SourceSpan,
    ) -> Result<Checkout, BuildGap> {
        let remote = Remote::Git {
            url: url.into(),
            reference: reference.clone(),
        };
        if let Some(root) = self.context.stand_in(url) {
            self.context.note_stand_in(&remote, &root);
            return Ok(Checkout::of(root));
        }
        if !self.is_this_repository(url) {
            return self.context.find_remote(&remote, site).map(Checkout::of);
        }
        if let Some(root) = self.own_revision(&reference) {
            return Ok(Checkout::of(root));
        }
        let url = url::without_credentials(url);
        let message = format!(
            "this deploys `{reference}` of this repository, which git does not have here, so the files at hand were judged in its place"
        );
        let help = format!(
            "bring it with `git fetch`; or, to accept the files at hand, add `{url}: .` under `build.sources` in strew.yaml"
        );
        let doubt = BuildGap::new(Reason::NotOffline, pin, message, &help);
        Ok(Checkout {
            root: self.context.top.clone(),
            doubt: Some(doubt.closed_by(Setting::OwnSource(url))),
        })
    }

    /// The top of a revision of this repository. `None` if git does not have it.
    fn own_revision(&self, reference: &GitReference) -> Option<RootedPath> {
        let BuildContext { files, options, .. } = self.context;
        let root = files.tree.root.as_deref();
        let base = options.settings.base_revision.as_deref();
        let refs = self.refs.get_or_init(|| Refs::read(root, base));
        match reference {
            GitReference::Name(name) if refs.is_work_tree(name) => Some(self.context.top.clone()),
            GitReference::Name(name) => {
                let is_hash = name.bytes().all(|byte| byte.is_ascii_hexdigit());
                files.commit(refs.find(name).or(is_hash.then_some(name))?)
            }
            GitReference::Range(range) => {
                files.commit(&format!("refs/tags/{}", range.highest(refs.tags()).ok()?))
            }
        }
    }

    pub fn is_this_repository(&self, url: &str) -> bool {
        self.identity().has_url(url)
    }

    /// Whether a Flux source of this name, which has no git URL, is taken to hold this repository's files.
    pub fn is_own_source(&self, name: &str) -> bool {
        name == BOOTSTRAP || self.identity().sources.contains(name)
    }

    fn identity(&self) -> &RepositoryNames {
        self.identity.get_or_init(|| {
            let root = self.context.files.tree.root.as_deref();
            let mut identity = RepositoryNames::default();
            for remote in root.map(source::remote_urls).unwrap_or_default() {
                identity.add_url(&remote);
            }
            // Only a fork, or a checkout with no remote, must be told by what its objects say. The declarations are
            // asked first, since the rest of the repository may not have been read.
            if !identity.is_named_by(&self.written.declarations)
                && !identity.is_named_by(self.written.everywhere().all())
            {
                for object in self.written.everywhere().all() {
                    self.infer_identity(object, &mut identity);
                }
            }
            identity
        })
    }

    /// An object that deploys the folder that it is written in names this repository.
    fn infer_identity(&self, object: &GitOpsObject, identity: &mut RepositoryNames) {
        let spec = object.spec();
        if object.kind == GitOpsKind::Kustomization {
            let name = spec["sourceRef"]["name"].text();
            if self.holds(&spec["path"], object, name == BOOTSTRAP) {
                identity.sources.insert(name.into());
                let source = self.find(object, &spec["sourceRef"]);
                for url in source.into_iter().flat_map(git_urls) {
                    identity.add_url(url);
                }
            }
        } else if object.kind == GitOpsKind::Application {
            for source in argo::sources_of(spec) {
                if self.holds(&source["path"], object, false) {
                    identity.add_url(source["repoURL"].text());
                }
            }
        }
    }

    /// The top of any repository would hold the object, so that counts only for a bootstrap.
    fn holds(&self, path: &Node, object: &GitOpsObject, is_bootstrap: bool) -> bool {
        let top = &self.context.top.path;
        let folder = normalise(&top.join(path.text().trim_start_matches('/')));
        object.origin.starts_with(&folder) && (folder != *top || is_bootstrap)
    }
}

fn git_urls(object: &GitOpsObject) -> Vec<&str> {
    let spec = match object.kind {
        GitOpsKind::ApplicationSet => &object.spec()["template"]["spec"],
        _ => object.spec(),
    };
    if object.kind_name() == "GitRepository" {
        return vec![spec["url"].text()];
    }
    let urls = argo::sources_of(spec)
        .iter()
        .map(|source| &source["repoURL"]);
    urls.filter_map(Node::str).collect()
}

fn wanted<'a>(from: &'a GitOpsObject, reference: &'a Node) -> Wanted<'a> {
    Wanted {
        kind: reference["kind"].text(),
        name: reference["name"].text(),
        namespace: reference["namespace"].str().or(from.namespace.as_deref()),
    }
}

/// All that a reference takes from an object.
fn content(object: &GitOpsObject) -> [serde_json::Value; 5] {
    let (root, spec) = (&object.root, object.spec());
    let parts = [
        &root["data"],
        &root["stringData"],
        &spec["url"],
        &spec["ref"],
        &spec["defaultValues"],
    ];
    parts.map(Node::data)
}
