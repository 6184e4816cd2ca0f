//! Gathers what `helm template` needs: a chart with its dependencies, and a stack of values.

mod absent;
mod added;
mod calls;
mod chart;
mod copy;
mod ignore;
mod lookups;
mod varying;

use std::path::Path;

pub use absent::Absent;
pub use chart::{Chart, is_chart_file};
pub use copy::ChartCopies;
pub use lookups::note_lookups;
pub use varying::steady_output;

use super::files::FileBytes;
use super::first_document;
use super::inputs::BuildInputs;
use super::job::{Job, Tool};
use super::spec::{ReleaseSource, SourcedNode, Values};
use crate::deployed::{BuildGap, LayerRole, SourceSpan};
use crate::gap::Reason;
use crate::kube::Unknown;
use crate::yaml::{self, Node, Null};

/// Every supported cluster serves these, but offline Helm knows only of groups. A chart that asks for one would
/// otherwise fall back to a version that was removed long ago.
const API_VERSIONS: [&str; 6] = [
    "apps/v1/Deployment",
    "apps/v1/StatefulSet",
    "autoscaling/v2/HorizontalPodAutoscaler",
    "batch/v1/CronJob",
    "networking.k8s.io/v1/Ingress",
    "policy/v1/PodDisruptionBudget",
];

/// `None` if the chart is not at hand. The values become layers even so. `site` is what asks for the release.
pub fn gather(inputs: &mut BuildInputs, release: &ReleaseSource, site: &SourceSpan) -> Option<Job> {
    let mut job = Job::new(Tool::Helm);
    let folder = Path::new(copy::FOLDER);
    let chart = release.chart.as_ref();
    let chart = chart.and_then(|chart| copy::copy(inputs, &mut job, chart, folder, site));
    if chart.is_some() && !release.subcharts.is_empty() {
        added::add_subcharts(inputs, &mut job, &release.subcharts, site);
    }
    if !release.defaults.is_empty() {
        replace_defaults(inputs, &mut job, release, site);
    }
    for (index, values) in release.values.iter().enumerate() {
        add_values(inputs, &mut job, values, index, site);
    }
    for parameters in &release.parameters {
        add_parameters(inputs, &mut job, parameters);
    }
    let settings = &inputs.context.options.settings;
    let kube_version = (release.kube_version.as_ref()).unwrap_or(&settings.kube_version);
    let namespace = release.namespace.as_deref().unwrap_or("default");
    let api_versions = API_VERSIONS
        .into_iter()
        .chain(settings.api_versions.iter().map(String::as_str))
        .chain(release.api_versions.iter().map(String::as_str));
    job.arguments
        .extend(api_versions.map(|version| format!("--api-versions={version}")));
    job.arguments.extend([
        format!("--namespace={namespace}"),
        format!("--kube-version={kube_version}"),
        // A schema can refer to any URL or file.
        "--skip-schema-validation".into(),
        "--skip-tests".into(),
        // The name comes from the repository, and could be a flag.
        "--".into(),
        release.name.clone(),
        format!("./{}", chart?),
    ]);
    Some(job)
}

/// For a file of values that is left out of a build.
pub fn encrypted_values(name: &str, site: SourceSpan) -> BuildGap {
    let message = format!("the values in {name} are encrypted, and may decide placement");
    let help = "keep placement in plain values, and accept this gap with a suppression comment";
    BuildGap::new(Reason::NotOffline, site, message, help)
}

fn replace_defaults(
    inputs: &mut BuildInputs,
    job: &mut Job,
    release: &ReleaseSource,
    site: &SourceSpan,
) {
    if let Some(chart) = &release.chart
        && let Ok((own, _)) = inputs.context.files.read(&chart.join("values.yaml"))
    {
        let own = SourceSpan::file(&own);
        inputs.layers.retain(|layer| layer.site != own);
    }
    let mut merged = Node::default();
    for place in &release.defaults {
        let Some((path, file)) = inputs.read(place, site) else {
            continue;
        };
        inputs.add_file_layer(LayerRole::Values, &path, &file);
        match first_document(&file.text()) {
            Ok(values) => merged.merge(&values, Null::Replaces),
            Err(cause) => {
                let message = format!("{} does not parse: {cause}", inputs.context.show(&path));
                inputs.refuse(message, "mend its syntax", &SourceSpan::file(&path));
            }
        }
    }
    job.files.insert(
        Path::new(copy::FOLDER).join("values.yaml"),
        FileBytes::new(yaml::write(&merged)),
    );
}

fn add_values(
    inputs: &mut BuildInputs,
    job: &mut Job,
    values: &Values,
    index: usize,
    site: &SourceSpan,
) {
    let (name, file) = match values {
        Values::File(place) => {
            let Some((path, file)) = inputs.read(place, site) else {
                return;
            };
            inputs.add_file_layer(LayerRole::Values, &path, &file);
            if Unknown::is_encrypted(&file.text()) {
                let name = inputs.context.show(&path);
                return inputs.missing.push(encrypted_values(&name, site.clone()));
            }
            // Helm's messages name the file. Its flag splits at commas, and takes some names for URLs.
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (
                name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-"),
                file,
            )
        }
        Values::Inline(sourced) => {
            let node = inputs.overrides.sourced(sourced);
            let text = node.str().map_or_else(|| yaml::write(&node), String::from);
            inputs.add_layer(LayerRole::Values, sourced.site.clone());
            inputs.consider(&text);
            ("inline.yaml".into(), FileBytes::new(text))
        }
    };
    let name = format!("values/{index}/{name}");
    job.arguments.push(format!("--values={name}"));
    job.files.insert(name.into(), file);
}

fn add_parameters(inputs: &mut BuildInputs, job: &mut Job, parameters: &SourcedNode) {
    inputs.add_layer(LayerRole::Parameters, parameters.site.clone());
    for parameter in inputs.overrides.sourced(parameters).items() {
        let is_json = parameter["json"].bool() == Some(true);
        let flag = if is_json {
            "--set-json"
        } else if parameter["literal"].bool() == Some(true) {
            "--set-literal"
        } else if parameter["forceString"].bool() == Some(true) {
            "--set-string"
        } else {
            "--set"
        };
        let [name, mut value] =
            ["name", "value"].map(|field| parameter[field].scalar().unwrap_or_default());
        if is_json {
            value = parameter["value"].data().to_string();
        }
        inputs.consider(&name);
        job.arguments.push(format!("{flag}={name}={value}"));
    }
}
