//! References to what is not in the repository, and the local copies that stand for them. Builds never fetch: they
//! only note what they want, for `strew fetch` to bring.

mod fetch;
mod item;
mod stand_ins;
mod store;
pub mod url;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub use fetch::{AllowedHosts, Fetched, Fetcher};
pub use item::{GitReference, OciContent, OciItem, RemoteItem};
pub use url::is_remote;

use super::files::RootedPath;
use super::{BuildContext, lock};
use crate::deployed::{BuildGap, FetchedSource, SourceSpan};
use crate::gap::Reason;
use crate::kube::Unknown;
use crate::paths::has_extension;
use store::{CachedItem, LocalCopy, Store};
use url::GitBase;

/// A reference, as it is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remote {
    /// A chart in an HTTP or OCI repository. The version may be a range, a digest, a tag, or empty.
    Chart {
        repository: String,
        name: String,
        version: String,
    },
    /// A chart or an artifact, as an OCIRepository names it.
    Oci(OciItem),
    /// What Argo CD's `oci://` source names. Only the registry knows whether that is a chart.
    ChartOrArtifact { url: String, version: String },
    /// The top of a git repository.
    Git {
        url: String,
        reference: GitReference,
    },
    /// A URL where a kustomization may name a folder: a git repository with a path and a ref, or one file.
    Base(String),
    /// A URL where only a file may stand.
    File(String),
}

impl Remote {
    /// The chart at an address whose last part is its name.
    pub fn chart_at(url: &str, version: String) -> Self {
        let parts = url.trim_end_matches('/').rsplit_once('/');
        let (repository, name) = parts.unwrap_or((url, ""));
        Self::Chart {
            repository: repository.into(),
            name: name.into(),
            version,
        }
    }

    /// The items that it may mean, the likeliest first.
    fn readings(&self) -> RemoteRef {
        RemoteRef(match self.clone() {
            Self::Oci(oci) => vec![RemoteItem::Oci(oci)],
            Self::ChartOrArtifact { url, version } => {
                let chart = OciItem::chart(&url, &version);
                let (mut artifact, media_type) = (chart.clone(), String::new());
                artifact.content = OciContent::Artifact { media_type };
                vec![RemoteItem::Oci(chart), RemoteItem::Oci(artifact)]
            }
            Self::Chart {
                repository,
                name,
                version,
            } => {
                if repository.starts_with("oci://") {
                    let url = format!("{}/{name}", repository.trim_end_matches('/'));
                    vec![RemoteItem::Oci(OciItem::chart(&url, &version))]
                } else {
                    vec![RemoteItem::Chart {
                        repository,
                        name,
                        version,
                    }]
                }
            }
            Self::Git { url, reference } => vec![RemoteItem::Git { url, reference }],
            Self::File(url) => vec![RemoteItem::File(url)],
            Self::Base(url) => readings_of_base(url),
        })
    }

    /// What it names in the copy of one of those items.
    fn path_in(&self, item: &RemoteItem) -> String {
        match (self, item) {
            (_, RemoteItem::File(_)) => store::FILE.into(),
            (Self::Base(url), _) => GitBase::parse(url).path,
            _ => String::new(),
        }
    }

    /// The whole address, which the keys under `build.sources` are compared with.
    fn address(&self) -> String {
        match self {
            Self::Chart {
                repository, name, ..
            } => format!("{repository}/{name}"),
            Self::Git { url, .. }
            | Self::ChartOrArtifact { url, .. }
            | Self::Base(url)
            | Self::File(url) => url.clone(),
            Self::Oci(oci) => oci.url.clone(),
        }
    }
}

fn readings_of_base(url: String) -> Vec<RemoteItem> {
    let path = Path::new(url.split('?').next().unwrap_or_default());
    if url::is_http(&url) && has_extension(path, &["yaml", "yml", "json"]) {
        return vec![RemoteItem::File(url)];
    }
    let base = GitBase::parse(&url);
    let mut items = vec![RemoteItem::Git {
        url: base.repository,
        reference: GitReference::named(&base.reference),
    }];
    if base.may_be_file {
        items.push(RemoteItem::File(url));
    }
    items
}

/// What one reference needs: any one of these items, the likeliest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemoteRef(Vec<RemoteItem>);

impl std::fmt::Display for RemoteRef {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.last().map_or(Ok(()), |item| item.fmt(formatter))
    }
}

/// The cache, as the builds of one revision use it.
#[derive(Default)]
pub struct Remotes {
    store: Option<Store>,
    wants: Mutex<BTreeSet<RemoteRef>>,
    /// By the folder of each copy that was handed out.
    used: Mutex<BTreeMap<PathBuf, FetchedSource>>,
    stand_ins: Mutex<stand_ins::StandIns>,
}

impl Remotes {
    pub fn new(cache: Option<&Path>) -> Self {
        Self {
            store: cache.map(Store::new),
            ..Self::default()
        }
    }

    /// What the copy in this folder is of, if it is one.
    pub fn source_of(&self, folder: &Path) -> Option<FetchedSource> {
        lock(&self.used).get(folder).cloned()
    }

    fn hand_out(&self, item: &RemoteItem, copy: LocalCopy) -> RootedPath {
        let top = RootedPath::top(&copy.folder);
        let source = FetchedSource {
            source: item.to_string(),
            version: copy.receipt.version,
            digest: copy.receipt.digest,
            is_stale: copy.is_stale,
        };
        lock(&self.used).insert(copy.folder, source);
        top
    }

    /// All that was asked for, whether or not the cache had it.
    pub fn wants(&self) -> BTreeSet<RemoteRef> {
        lock(&self.wants).clone()
    }
}

impl BuildContext {
    /// The local copy of a chart's folder, a repository, a base or a file, which `site` asks for.
    pub fn find_remote(&self, remote: &Remote, site: &SourceSpan) -> Result<RootedPath, BuildGap> {
        if let Some(local) = self.stand_in_for(remote) {
            return Ok(local);
        }
        let want = remote.readings();
        if Unknown::marks(&want.to_string()) {
            let message = format!("{want} has a `${{...}}` whose value is not known");
            return Err(BuildGap::for_variable(site.clone(), message));
        }
        lock(&self.remotes.wants).insert(want.clone());
        let mut state = "is not in the cache";
        for item in &want.0 {
            match self.remotes.store.as_ref().map(|store| store.get(item)) {
                Some(CachedItem::Whole(copy)) => {
                    return Ok(self.remotes.hand_out(item, copy).join(remote.path_in(item)));
                }
                Some(CachedItem::Damaged) => state = "is damaged in the cache",
                Some(CachedItem::Absent) | None => {}
            }
        }
        let (site, message) = (site.clone(), format!("{want} {state}"));
        let help = "run `strew fetch`, or name a local copy under `build.sources`";
        Err(BuildGap::new(Reason::NotFetched, site, message, help))
    }

    pub fn stand_in_for(&self, remote: &Remote) -> Option<RootedPath> {
        let local = self.nearest_stand_in(remote)?;
        self.note_stand_in(remote, &local);
        Some(local)
    }

    fn nearest_stand_in(&self, remote: &Remote) -> Option<RootedPath> {
        let address = remote.address();
        if let Some(local) = self.stand_in(&address) {
            return Some(local);
        }
        // A whole repository may stand in, or a folder of charts.
        let address = address.split('?').next().unwrap_or_default();
        let sources = self.options.settings.sources.iter();
        let holders = sources.filter_map(|(key, local)| Some((url::below(address, key)?, local)));
        let (rest, local) = holders.min_by_key(|(rest, _)| rest.len())?;
        let local = self.configured(local);
        let is_chart = match remote {
            Remote::Oci(oci) => oci.content == OciContent::Chart,
            other => matches!(other, Remote::Chart { .. }),
        };
        let mut places = [local.join(&rest), local.join("charts").join(&rest)].into_iter();
        places.find(|place| !is_chart || self.files.is_file(&place.join("Chart.yaml")))
    }

    /// What `build.sources` has for exactly this address, however either is spelt.
    pub fn stand_in(&self, address: &str) -> Option<RootedPath> {
        let address = url::identity(address);
        let mut sources = self.options.settings.sources.iter();
        let (_, local) = sources.find(|(key, _)| url::identity(key) == address)?;
        Some(self.configured(local))
    }
}
