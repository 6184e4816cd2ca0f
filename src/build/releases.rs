//! The releases under `build.releases`: what a script or Terraform installs.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::files::RootedPath;
use super::matching::is_glob;
use super::remote::Remote;
use super::spec::{BuildSource, BuildSpec, ReleaseSource, SourcedNode, Values};
use super::{BuildContext, BuildScope};
use crate::deployed::settings::{self, StatedChart};
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::Reason;
use crate::yaml::{Entry, Node, Value};

/// Those whose chart or values are among the folders asked for.
pub fn configured_releases(context: &BuildContext, scope: &BuildScope) -> Vec<BuildSpec> {
    let settings = &context.options.settings;
    let mut specs: Vec<BuildSpec> = Vec::new();
    for (index, release) in settings.releases.iter().enumerate() {
        let mut paths = (release.values.iter().chain(release.chart.folder()))
            .chain(&settings.file)
            .chain([&context.top.path]);
        if !paths.any(|path| is_asked_for(context, scope, path)) {
            continue;
        }
        let mut name = name_of(context, release);
        if specs.iter().any(|spec| spec.name == name) {
            name = format!("{name} ({})", index + 1);
        }
        specs.push(spec(context, name, release));
    }
    specs
}

fn is_asked_for(context: &BuildContext, scope: &BuildScope, path: &Path) -> bool {
    let mut starts = scope.starts.iter();
    starts.any(|start| path.starts_with(start) && !context.files.tree.is_file(start))
}

fn name_of(context: &BuildContext, release: &settings::StatedRelease) -> String {
    let name = match &release.namespace {
        Some(namespace) => format!("{namespace}/{}", release.name),
        None => release.name.clone(),
    };
    // One release is often installed in several clusters, with other values.
    let others = context.options.settings.releases.iter();
    let namesakes =
        others.filter(|other| other.name == release.name && other.namespace == release.namespace);
    match distinguishing_path(release) {
        Some(last) if namesakes.count() > 1 => format!("{name} with {}", context.show(last)),
        _ => name,
    }
}

/// The last values are what sets one installation apart from another.
fn distinguishing_path(release: &settings::StatedRelease) -> Option<&PathBuf> {
    release.values.last().or(release.chart.folder())
}

fn spec(context: &BuildContext, name: String, stated: &settings::StatedRelease) -> BuildSpec {
    let root = distinguishing_path(stated).unwrap_or(&context.top.path);
    let why = "listed under `build.releases`";
    let mut spec = BuildSpec::new(name, root.clone(), why, stated.site.clone());
    spec.set_namespace(context, stated.namespace.clone());
    let mut release = ReleaseSource::new(None, stated.name.clone(), spec.namespace.clone());
    match chart_of(context, stated) {
        Ok(chart) => release.chart = Some(chart),
        Err(missing) => spec.missing.push(missing),
    }
    for path in &stated.values {
        let files = files_of(context, path);
        if files.is_empty() {
            let message = format!("{} matches no file of values", context.show(path));
            let help = "correct the pattern, or add the files to git";
            let gap = BuildGap::new(Reason::BuildFailed, stated.site.clone(), message, help);
            spec.missing.push(gap);
            release.forgo_chart(context, &mut spec);
        }
        release.values.extend(files.into_iter().map(Values::File));
    }
    for entry in stated.set.entries() {
        release.parameters.push(parameter(entry, &stated.site));
    }
    spec.sources.push(BuildSource::Release(release));
    spec
}

fn chart_of(
    context: &BuildContext,
    release: &settings::StatedRelease,
) -> Result<RootedPath, BuildGap> {
    match release.chart.clone() {
        StatedChart::Local(path) => Ok(context.configured(&path)),
        StatedChart::Remote {
            repository,
            name,
            version,
        } => {
            let remote = Remote::Chart {
                repository,
                name,
                version,
            };
            context.find_remote(&remote, &release.site)
        }
    }
}

fn files_of(context: &BuildContext, path: &Path) -> Vec<RootedPath> {
    let place = context.configured(path);
    let below = place.path.strip_prefix(&place.bound).unwrap_or(path);
    let pattern = below.to_string_lossy();
    if !is_glob(&pattern) || context.files.is_file(&place) {
        return vec![place];
    }
    let mut files = context.expand(&RootedPath::top(&place.bound), &pattern);
    files.retain(|file| context.files.is_file(file));
    files
}

/// A value keeps the type that YAML gives it, and a comma in it is no separator.
fn parameter(entry: &Entry, release: &SourceSpan) -> SourcedNode {
    let mut parameter = Node::from(json!({"name": entry.key.as_str()}));
    *parameter.slot("value") = entry.value.clone();
    match &entry.value.value {
        Value::Bool(_) | Value::Int(_) => {}
        _ => parameter.slot("json").value = Value::Bool(true),
    }
    let mut list = Node::default();
    list.list().push(parameter);
    list.span = entry.key_span;
    list.span.end = entry.value.span.end.max(entry.key_span.end);
    SourcedNode::new(release.text.clone(), list)
}
