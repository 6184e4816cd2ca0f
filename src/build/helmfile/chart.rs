//! Where a release's `chart` is: in a folder, in a repository that the state names, or at an address.

use std::path::PathBuf;

use super::fields::boolean;
use super::reader::{self, ContentKind, StateReader};
use super::state::HelmfileState;
use super::{lacks, refused, unknowns};
use crate::build::files::RootedPath;
use crate::build::remote::Remote;
use crate::build::template::unknown;
use crate::build::versions::{VersionRange, loose_version};
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::Reason;
use crate::yaml::Node;

/// A chart, as a release or one of its `dependencies` names it.
pub struct ChartName<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub site: &'a SourceSpan,
}

/// A folder or an archive.
pub fn find(
    reader: &mut StateReader,
    state: &HelmfileState,
    chart: &ChartName,
) -> Result<RootedPath, BuildGap> {
    let ChartName { name, site, .. } = *chart;
    let (context, version) = (reader.context, unknown::with_stand_ins(chart.version));
    unknowns::require_known(name, "the chart", site)?;
    if name.is_empty() {
        return Err(refused(site, "the release has no chart"));
    }
    if name.starts_with("oci://") {
        return context.find_remote(&in_registry(name, version), site);
    }
    if let Some(copy) = reader.remote(name, site) {
        return copy;
    }
    let local = state.folder.join(name);
    let (prefix, rest) = name.split_once('/').unwrap_or((".", name));
    if matches!(prefix, "" | "." | "..") || context.files.folder(&local).is_ok() {
        return Ok(local);
    }
    let repositories = state.fields.items("repositories");
    let mut entries = repositories.iter().map(|entry| &entry.node);
    if let Some(repository) = entries.rfind(|entry| entry["name"].text() == prefix) {
        let chart = ChartName {
            name: rest,
            ..*chart
        };
        return in_repository(reader, state, repository, &chart);
    }
    if context.files.is_file(&local) {
        return Ok(local);
    }
    let undeclared = Remote::chart_at(name, version);
    context.stand_in_for(&undeclared).ok_or_else(|| {
    let message = format!("{name} is no folder, and the state has no repository `{prefix}`");
    let help = "list it under `repositories`, or name a local copy under `build.sources` in strew.yaml";
    lacks(Reason::BuildFailed, site, message, help)
 })
}

/// The address may end in a tag or a digest.
fn in_registry(address: &str, version: String) -> Remote {
    let last = address.rsplit('/').next().unwrap_or_default();
    let pin = last.find([':', '@']).map_or("", |at| &last[at..]);
    let version = match pin.rsplit('@').next().unwrap_or_default() {
        "" | ":" => version,
        pin => pin.trim_start_matches(':').into(),
    };
    Remote::chart_at(&address[..address.len() - pin.len()], version)
}

fn in_repository(
    reader: &mut StateReader,
    state: &HelmfileState,
    repository: &Node,
    chart: &ChartName,
) -> Result<RootedPath, BuildGap> {
    let url = unknown::with_stand_ins(repository["url"].text());
    if url.starts_with("git+")
        && let Some(copy) = reader.remote(&url, chart.site)
    {
        return Ok(copy?.join(chart.name));
    }
    let is_registry = boolean(&repository["oci"]) == Some(true) && !url.starts_with("oci://");
    let scheme = if is_registry { "oci://" } else { "" };
    let address = format!("{scheme}{}/{}", url.trim_end_matches('/'), chart.name);
    let version = locked_version(reader, state, chart)?;
    let version = version.unwrap_or_else(|| unknown::with_stand_ins(chart.version));
    reader
        .context
        .find_remote(&Remote::chart_at(&address, version), chart.site)
}

/// `None` if the state has no lock file.
fn locked_version(
    reader: &mut StateReader,
    state: &HelmfileState,
    chart: &ChartName,
) -> Result<Option<String>, BuildGap> {
    let place = state.folder.join(lock_file(state));
    if !reader.context.files.is_file(&place) {
        return Ok(None);
    }
    let file = reader.read(&place, chart.site)?;
    let lock = reader::parse(&file, file.whole(), ContentKind::State)?;
    let range = VersionRange::parse(chart.version);
    let entries = lock.iter().flat_map(|map| map.node["dependencies"].items());
    for entry in entries.filter(|entry| entry["name"].text() == chart.name) {
        let version = entry["version"].text();
        let both = range.as_ref().zip(loose_version(version));
        if chart.version.is_empty() || both.is_none_or(|(range, found)| range.contains(&found)) {
            return Ok(Some(version.into()));
        }
    }
    let (lock, name) = (reader.context.show(&file.place.path), chart.name);
    let message = format!("{lock} pins no version of `{name}` that the release allows");
    let help = "run `helmfile deps`";
    Err(lacks(Reason::BuildFailed, chart.site, message, help))
}

fn lock_file(state: &HelmfileState) -> PathBuf {
    if let Some(path) = state.fields.last("lockFilePath") {
        return path.node.text().into();
    }
    let name = state.file.file_name().unwrap_or_default().to_string_lossy();
    let stem = name
        .trim_end_matches(".gotmpl")
        .trim_end_matches(".yaml")
        .trim_end_matches(".yml");
    format!("{stem}.lock").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_or_a_digest_in_an_address_wins_over_the_version() {
        for (suffix, version) in [
            ("", "1.x"),
            (":2.0.0", "2.0.0"),
            (":2.0.0@sha256:ab", "sha256:ab"),
        ] {
            assert_eq!(
                in_registry(
                    &format!("oci://charts.example:5000/web{suffix}"),
                    "1.x".into()
                ),
                Remote::chart_at("oci://charts.example:5000/web", version.into())
            );
        }
    }
}
