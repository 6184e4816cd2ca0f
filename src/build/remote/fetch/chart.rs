//! A chart in a repository that has an index. Each index is read once, however many of its charts are wanted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Deserialize;

use super::credentials::AddedRepository;
use super::http::{self, Authorization, HttpSession};
use super::{Download, Fetcher, Workplace, cannot_write, registry};
use crate::build::lock;
use crate::build::remote::item::OciItem;
use crate::build::remote::store::RequestTrail;
use crate::build::remote::url;
use crate::build::versions::{TagRange, VersionRange};

type SharedIndex = Arc<OnceLock<Result<ChartIndex, String>>>;

#[derive(Default)]
pub struct Indexes {
    read: Mutex<BTreeMap<String, SharedIndex>>,
    /// The names of those that Helm has brought up to date.
    updated: Mutex<BTreeSet<String>>,
}

#[derive(Deserialize)]
struct ChartIndex {
    entries: BTreeMap<String, Option<Vec<IndexEntry>>>,
    #[serde(skip)]
    trail: RequestTrail,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IndexEntry {
    version: String,
    urls: Option<Vec<String>>,
}

impl ChartIndex {
    fn download(
        session: &mut HttpSession,
        address: &str,
        authorization: &Authorization,
    ) -> Result<Self, String> {
        let body = session.get(address, authorization, &[])?.into_body()?;
        let mut index: Self = serde_yaml::from_slice(&body)
            .map_err(|_| format!("{address} is no index of charts"))?;
        index.trail = session.trail.clone();
        Ok(index)
    }

    /// As for Helm, a version that is spelt alike wins, and then the highest in the range.
    fn choose(&self, name: &str, version: &str) -> Result<&IndexEntry, String> {
        let entries = self.entries.get(name).and_then(Option::as_ref);
        let entries = entries.ok_or("the repository has no chart of that name")?;
        let range = TagRange {
            range: if version.is_empty() { "*" } else { version }.into(),
            ..TagRange::default()
        };
        let versions = entries.iter().map(|entry| entry.version.as_str());
        let exact = versions.clone().find(|listed| *listed == version);
        if exact.is_none() && VersionRange::parse(&range.range).is_none() {
            return Err(format!(
                "`{range}` is neither a version nor a range of them"
            ));
        }
        let chosen = exact.or_else(|| range.highest(versions).ok());
        let entry = entries.iter().find(|entry| Some(&*entry.version) == chosen);
        entry.ok_or_else(|| format!("the repository has no version `{range}` of it"))
    }
}

pub fn pull(
    fetcher: &Fetcher,
    session: &mut HttpSession,
    [repository, name, version]: [&str; 3],
) -> Result<Download, String> {
    let added = fetcher.credentials.added_repository(repository);
    if let Some(added) = added.filter(|added| added.needs_helm()) {
        session.admit(&added.url)?;
        session.trail.is_private = true;
        return pull_with_helm(fetcher, added, name, version);
    }
    let (repository, in_address) = http::split_user(added.map_or(repository, |added| &added.url));
    if !url::is_http(&repository) {
        return Err(
            "it is not an HTTP or OCI repository, nor one that `helm repo list` shows".into(),
        );
    }
    let login = in_address.or(added.map(AddedRepository::authorization));
    let mut login = login.unwrap_or_default();
    let (folder, query) = repository.split_at(repository.find('?').unwrap_or(repository.len()));
    let page = format!("{}/index.yaml{query}", folder.trim_end_matches('/'));

    session.admit(&page)?;
    let key = format!("{page} {}", matches!(login, Authorization::User(_)));
    let shared = lock(&fetcher.indexes.read).entry(key).or_default().clone();
    let index = shared.get_or_init(|| ChartIndex::download(session, &page, &login));
    let index = index.as_ref().map_err(String::clone)?;
    session.trail = index.trail.clone();

    let entry = index.choose(name, version)?;
    let reference = entry.urls.iter().flatten().next();
    let reference = reference.ok_or("the index gives it no address")?;
    let mut address = http::join(&page, reference);
    if address.starts_with("oci://") {
        let item = OciItem::chart_in_index(&address, &entry.version);
        return registry::pull(session, &fetcher.credentials, &item);
    }
    let is_beside_index = http::origin(&address) == http::origin(&page);
    if is_beside_index && !address.contains('?') {
        address += query;
    }
    if !is_beside_index && !added.is_some_and(|added| added.pass_credentials_all) {
        login = Authorization::None;
    }
    let bytes = session.get(&address, &login, &[])?.into_body()?;
    Ok(Download::of(bytes, &entry.version))
}

fn pull_with_helm(
    fetcher: &Fetcher,
    added: &AddedRepository,
    name: &str,
    version: &str,
) -> Result<Download, String> {
    let workplace = Workplace::new(&fetcher.store)?;
    let mut updated = lock(&fetcher.indexes.updated);
    if !updated.contains(&added.name) {
        helm(&workplace, &["repo", "update", "--", &added.name])?;
        updated.insert(added.name.clone());
    }
    drop(updated);
    let version = format!("--version={version}");
    let chart = format!("{}/{name}", added.name);
    helm(&workplace, &["pull", &version, "--", &chart])?;
    let mut pulled = std::fs::read_dir(workplace.path()).map_err(cannot_write)?;
    let archive = pulled.find_map(Result::ok).ok_or("Helm pulled nothing")?;
    let bytes = std::fs::read(archive.path()).map_err(cannot_write)?;
    // Helm names it `NAME-VERSION.tgz`.
    let file_name = archive.file_name().to_string_lossy().into_owned();
    let version = file_name.trim_start_matches(name).trim_start_matches('-');
    Ok(Download::of(bytes, version.trim_end_matches(".tgz")))
}

fn helm(workplace: &Workplace, arguments: &[&str]) -> Result<String, String> {
    workplace.run("helm", |command| {
        command.args(arguments);
    })
}
