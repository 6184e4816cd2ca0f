//! From the states of one environment to what is built, and for which target.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::chart::{self, ChartName};
use super::environment::TemplateData;
use super::reader::StateReader;
use super::release::HelmfileRelease;
use super::state::HelmfileState;
use super::{lacks, refused, unknowns};
use crate::build::BuildContext;
use crate::build::files::RootedPath;
use crate::build::spec::{
    BuildSource, BuildSpec, KustomizeSource, ReleaseSource, SourcedNode, Subchart,
};
use crate::build::template::unknown;
use crate::deployed::{BuildGap, BuildLayer, LayerRole, SourceSpan, Text};
use crate::gap::Reason;
use crate::paths::has_extension;
use crate::yaml;

const STATE: &str = "a helmfile state";
const RELEASE: &str = "a helmfile release";

/// A build spec, and the `kubeContext` of its cluster.
type PlacedSpec = (String, BuildSpec);

pub fn of_environment(
    context: &BuildContext,
    states: &[HelmfileState],
    target: &str,
) -> Vec<BuildSpec> {
    let placed: Vec<_> = states
        .iter()
        .flat_map(|state| of_state(context, state))
        .collect();
    let releases = placed.iter().filter(|(_, spec)| spec.why == RELEASE);
    let clusters: BTreeSet<_> = releases.map(|(cluster, _)| cluster.clone()).collect();
    let mut counts = HashMap::new();
    let mut specs = Vec::new();
    for (cluster, mut spec) in placed {
        spec.target = target.into();
        if clusters.len() > 1 && !cluster.is_empty() {
            spec.target += &format!("/{}", unknown::with_stand_ins(&cluster));
        }
        let count = counts
            .entry((spec.target.clone(), spec.name.clone()))
            .or_insert(0);
        *count += 1;
        if *count > 1 {
            spec.name += &format!(" ({count})");
        }
        specs.push(spec);
    }
    specs
}

fn of_state(context: &BuildContext, state: &HelmfileState) -> Vec<PlacedSpec> {
    let data = state.environment.data();
    let mut placed = Vec::new();
    let own = match &state.environment.blocker {
        Some(blocker) => Some(of_blocked_state(context, state, &data, blocker)),
        None => {
            let mut gaps = state.gaps.clone();
            placed = of_releases(context, state, &data, &mut gaps);
            of_gaps(context, &state.file, gaps)
        }
    };
    placed.extend(own.map(|spec| (String::new(), spec)));
    for (_, spec) in &mut placed {
        spec.reads.extend(state.reads.iter().cloned());
        keep_to_revision(context, spec, &state.site);
    }
    placed
}

/// One with nothing to build, which reports what is wrong in a file. `None` if nothing is.
pub fn of_gaps(context: &BuildContext, file: &Path, missing: Vec<BuildGap>) -> Option<BuildSpec> {
    let site = missing.first()?.site.clone();
    let spec = BuildSpec::new(context.show(file), file.into(), STATE, site);
    Some(BuildSpec { missing, ..spec })
}

/// What keeps a release from being read at all goes to `gaps`.
fn of_releases(
    context: &BuildContext,
    state: &HelmfileState,
    data: &TemplateData,
    gaps: &mut Vec<BuildGap>,
) -> Vec<PlacedSpec> {
    let mut placed = Vec::new();
    let (mut names, mut needs) = (BTreeSet::new(), Vec::new());
    let mut deployed = HashSet::new();
    for entry in state.fields.items("releases") {
        let mut reader = StateReader::new(context);
        let release = match HelmfileRelease::read(&mut reader, state, &entry, data) {
            Ok(release) => release,
            Err(gap) => {
                names.insert(entry.node["name"].text().to_owned());
                gaps.push(gap);
                continue;
            }
        };
        names.insert(release.about.name.clone());
        match release.is_deployed(&mut reader) {
            Ok(false) => continue,
            Ok(true) => {}
            Err(gap) => reader.add_gap(gap),
        }
        let about = &release.about;
        let is_certain = reader.gaps.is_empty() && unknown::name_in(&about.name).is_none();
        let identity = [&about.kube_context, &about.namespace, &about.name].map(String::clone);
        if is_certain && !deployed.insert(identity) {
            let cause = format!("the state has two releases `{}`", about.name);
            gaps.push(refused(&release.site, cause));
        }
        for need in release.fields.items("needs") {
            match release.render(&mut reader, &need) {
                Ok(name) => needs.push((name, need.site)),
                Err(gap) => gaps.push(gap),
            }
        }
        placed.push((about.kube_context.clone(), of_release(reader, &release)));
    }
    for (need, site) in needs {
        let name = need.rsplit('/').next().unwrap_or_default();
        if !names.contains(name) && unknown::name_in(name).is_none() {
            gaps.push(refused(&site, format!("the state has no release `{name}`")));
        }
    }
    placed
}

/// Nothing is built, but the charts and values that it names are its own, and are not judged as if nothing used them.
fn of_blocked_state(
    context: &BuildContext,
    state: &HelmfileState,
    data: &TemplateData,
    blocker: &BuildGap,
) -> BuildSpec {
    let name = context.show(&state.file);
    let mut spec = BuildSpec::new(name, state.file.clone(), STATE, state.site.clone());
    spec.missing.push(blocker.clone());
    spec.layers.clone_from(&state.environment.layers);
    let mut reader = StateReader::new(context);
    for entry in state.fields.items("releases") {
        let Ok(release) = HelmfileRelease::read(&mut reader, state, &entry, data) else {
            continue;
        };
        spec.claim_chart(context, &state.folder.join(&release.about.chart));
        spec.layers.extend(files_of_values(&mut reader, &release));
    }
    spec.reads.extend(reader.reads);
    spec
}

fn files_of_values(reader: &mut StateReader, release: &HelmfileRelease) -> Vec<BuildLayer> {
    let entries = release.fields.items("values");
    let files = entries
        .iter()
        .filter_map(|entry| release.file_named(reader, entry).ok().flatten());
    let layers = files.map(|file| BuildLayer {
        role: LayerRole::Values,
        site: file.site(file.whole()),
    });
    layers.collect()
}

fn of_release(mut reader: StateReader, release: &HelmfileRelease) -> BuildSpec {
    let (context, state) = (reader.context, release.state);
    let [name, namespace] =
        [&release.about.name, &release.about.namespace].map(|text| unknown::with_stand_ins(text));
    let title = match namespace.as_str() {
        "" => format!("Release/{name}"),
        _ => format!("Release/{namespace}/{name}"),
    };
    let mut spec = BuildSpec::new(title, state.file.clone(), RELEASE, release.site.clone());
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    spec.set_namespace(context, namespace.clone());
    spec.layers.clone_from(&state.environment.layers);
    let mut helm = ReleaseSource::new(None, name, spec.namespace.clone());
    if let Err(gap) = tell_helm(&mut reader, release, &mut helm, &mut spec) {
        helm.forgo_chart(context, &mut spec);
        spec.layers.extend(files_of_values(&mut reader, release));
        spec.missing.push(gap);
    }
    let chart = helm.chart.as_ref();
    match chart.and_then(|chart| plain_folder(context, chart)) {
        Some(folder) if context.files.kustomization_in(&folder).is_some() => {
            let wrapper = release.wrapper(&reader, &helm.values, namespace.as_deref());
            spec.steps.splice(..0, wrapper);
            spec.sources
                .push(BuildSource::Kustomization(KustomizeSource {
                    folder,
                    listing: None,
                    edits: Vec::new(),
                }));
        }
        Some(folder) => {
            let added = add_manifests(&mut reader, release, &folder, &mut spec);
            spec.missing.extend(added.err());
        }
        None => spec.sources.push(BuildSource::Release(helm)),
    }
    note_what_only_helmfile_runs(&mut reader, release);
    spec.missing.extend(reader.gaps);
    spec.reads.extend(reader.reads);
    spec
}

fn tell_helm(
    reader: &mut StateReader,
    release: &HelmfileRelease,
    helm: &mut ReleaseSource,
    spec: &mut BuildSpec,
) -> Result<(), BuildGap> {
    let (state, about) = (release.state, &release.about);
    let version = release.own_or(&state.fields, "kubeVersion");
    helm.kube_version = version.and_then(|version| version.node.scalar());
    helm.api_versions = release.fields.scalars("apiVersions");
    if helm.api_versions.is_empty() {
        helm.api_versions = state.fields.scalars("apiVersions");
    }
    let values = release.add_values(reader, helm);
    let chart = ChartName {
        name: &about.chart,
        version: release.version_range(),
        site: &release.site,
    };
    helm.chart = Some(chart::find(reader, state, &chart)?);
    values?;
    unknowns::require_known(&about.name, "the release's name", release.site_of("name"))?;
    for entry in release.fields.items("dependencies") {
        helm.subcharts.push(subchart(reader, state, &entry)?);
    }
    spec.steps = release.steps(reader)?;
    Ok(())
}

fn subchart(
    reader: &mut StateReader,
    state: &HelmfileState,
    entry: &SourcedNode,
) -> Result<Subchart, BuildGap> {
    let name = ChartName {
        name: entry.node["chart"].text(),
        version: entry.node["version"].text(),
        site: &entry.site,
    };
    Ok(Subchart {
        folder: chart::find(reader, state, &name)?,
        alias: entry.node["alias"].text().into(),
    })
}

/// The folder, if it is one and no chart.
fn plain_folder(context: &BuildContext, chart: &RootedPath) -> Option<RootedPath> {
    let folder = context.files.folder(chart).ok()?;
    (!context.files.is_file(&folder.join("Chart.yaml"))).then_some(folder)
}

/// Only the `.gotmpl` files are rendered, and with what a file of values would see.
fn add_manifests(
    reader: &mut StateReader,
    release: &HelmfileRelease,
    folder: &RootedPath,
    spec: &mut BuildSpec,
) -> Result<(), BuildGap> {
    let context = reader.context;
    let shown = context.show(&folder.path);
    let names = context.files.below(folder);
    let names = names.map_err(|cause| refused(&release.site, format!("{shown} {cause}")))?;
    let mut stream = String::new();
    for name in names.iter().filter(|name| has_extension(name, &["gotmpl"])) {
        let file = reader.read(&folder.join(name), &release.site)?;
        for object in release.maps_in(reader, &file)? {
            stream += &format!("---\n{}", yaml::write(&object.node));
            spec.layers.push(object.layer(LayerRole::Element));
        }
    }
    let mut plain = Vec::from_iter(names.iter().map(|name| folder.join(name)));
    plain.retain(|file| has_extension(&file.path, &["yaml", "yml"]));
    spec.sources.push(BuildSource::Files(plain));
    if !stream.is_empty() {
        spec.sources.push(BuildSource::Rendered(stream));
    }
    Ok(())
}

fn note_what_only_helmfile_runs(reader: &mut StateReader, release: &HelmfileRelease) {
    let defaults = release.state.fields.inner("helmDefaults");
    let help = "pipe `helmfile template` to `strew check -`, and accept this gap with a suppression comment";
    if let Some(renderer) = release.own_or(&defaults, "postRenderer") {
        let message = "strew runs no post-renderer, and judged what the chart itself prints";
        reader.add_gap(lacks(Reason::NotOffline, &renderer.site, message, help));
    }
    for argument in ["args", "syncArgs"]
        .iter()
        .flat_map(|field| defaults.items(field))
    {
        let mut words = argument.node.text().split_whitespace();
        let flags = ["--set", "--values", "-f", "--post-renderer"];
        if words.any(|word| flags.iter().any(|flag| word.starts_with(flag))) {
            let message = "strew does not pass this flag to Helm";
            reader.add_gap(lacks(Reason::NotOffline, &argument.site, message, help));
        }
    }
}

/// A remote state, base or file of values is nothing that a finding can point into. `site` stands for those.
fn keep_to_revision(context: &BuildContext, spec: &mut BuildSpec, site: &SourceSpan) {
    spec.reads.retain(|path| context.is_of_revision(path));
    spec.layers.retain(|layer| is_users(context, &layer.site));
    let sites = spec.missing.iter_mut().map(|gap| &mut gap.site);
    for own in sites.chain([&mut spec.declared]) {
        if !is_users(context, own) {
            own.clone_from(site);
        }
    }
}

fn is_users(context: &BuildContext, site: &SourceSpan) -> bool {
    matches!(&site.text, Text::File(path) if context.is_of_revision(path))
}
