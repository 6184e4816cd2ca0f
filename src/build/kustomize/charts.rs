//! `helmCharts`. strew renders each itself and lists the result, since kustomize would let the repository give Helm
//! flags and plugins.

use std::path::PathBuf;

use super::fields::{is_empty, is_field, value_of};
use super::plugins::KustomizePlugin;
use super::{Gathering, PathOrigin};
use crate::build::files::{ResolvedPath, RootedPath};
use crate::build::gitops::GitOpsKind;
use crate::build::helm;
use crate::build::inputs::BuildInputs;
use crate::build::job::Job;
use crate::build::remote::Remote;
use crate::build::spec::{ReleaseSource, SourcedNode, Values};
use crate::deployed::SourceSpan;
use crate::gap::Reason;
use crate::yaml::{self, Documents, Node};

const FIELDS: [&str; 3] = ["helmCharts", "helmGlobals", "helmChartInflationGenerator"];

/// By this kustomize, since 5.8, knows to leave the namespace of a chart's object alone.
const FROM_HELM: &str = "internal.config.kubernetes.io/helm-generated";

/// A chart to render before kustomize runs.
pub struct InflatedChart {
    /// The file of the private copy that gets its objects.
    pub copy: PathBuf,
    pub job: Job,
    is_below_namespace: bool,
}

impl InflatedChart {
    pub fn render(&self, inputs: &mut BuildInputs) -> Option<String> {
        let stream = inputs.run(&self.job)?;
        if !self.is_below_namespace {
            return Some(stream);
        }
        let mut marked = String::new();
        for document in Documents::new(&stream) {
            marked += "---\n";
            match document.root {
                Ok(mut object) if !object["metadata"]["namespace"].text().is_empty() => {
                    *object.slot("metadata").slot("annotations").slot(FROM_HELM) = "true".into();
                    marked += &yaml::write(&object);
                }
                _ => marked += document.span.of(&stream),
            }
        }
        Some(marked)
    }
}

impl Gathering<'_, '_> {
    pub(super) fn charts(&mut self, home: &PathOrigin, fields: &mut Node) {
        let [charts, globals, legacy] = FIELDS.map(|field| value_of(fields, field).clone());
        fields.retain(|key| !FIELDS.iter().any(|field| is_field(key, field)));
        for entry in legacy.items() {
            let message = "`helmChartInflationGenerator` is deprecated, and is not built".into();
            let (help, site) = ("use `helmCharts`", home.site_of(entry));
            self.inputs.lack(Reason::NotOffline, message, help, &site);
        }
        for entry in charts.items() {
            if self.inputs.spec.declarer == Some(GitOpsKind::Kustomization) {
                let cause = "Flux renders no `helmCharts`".into();
                let help = "install the chart with a HelmRelease";
                self.inputs.refuse(cause, help, &home.site_of(entry));
            }
            let mut release = self.release(home, &globals, entry);
            release.namespace = release.namespace.or(self.inherited_namespace());
            self.add_chart(home, fields, &release, &home.site_of(entry));
        }
    }

    /// The plugin behind `helmCharts`. Its settings have the fields of one entry, and those of `helmGlobals`.
    pub(super) fn chart_generator(
        &mut self,
        home: &PathOrigin,
        fields: &mut Node,
        plugin: &KustomizePlugin,
    ) {
        let release = self.release(&home.at(&plugin.site), &plugin.fields, &plugin.fields);
        self.add_chart(home, fields, &release, &plugin.site);
    }

    fn add_chart(
        &mut self,
        home: &PathOrigin,
        fields: &mut Node,
        release: &ReleaseSource,
        site: &SourceSpan,
    ) {
        let Some(job) = helm::gather(self.inputs, release, site) else {
            return;
        };
        let name = format!(".strew-chart-{}.yaml", self.plan.charts.len());
        let copy = home.copy.join(name);
        let mut resources = value_of(fields, "resources").clone();
        resources.list().push(home.reference(&copy));
        fields.retain(|key| !is_field(key, "resources"));
        *fields.slot("resources") = resources;
        self.plan.charts.push(InflatedChart {
            copy,
            job,
            is_below_namespace: self.inherited_namespace().is_some(),
        });
    }

    fn release(&mut self, home: &PathOrigin, globals: &Node, entry: &Node) -> ReleaseSource {
        let chart_home = value_of(globals, "chartHome").str().unwrap_or("charts");
        let chart = self.chart(&home.folder.join(chart_home), entry, &home.site_of(entry));
        let name = stated(entry, "releaseName").or_else(|| stated(entry, "nameTemplate"));
        let name = name.unwrap_or_else(|| "release-name".into());
        if name.contains("{{") {
            let cause = "its `nameTemplate` leaves the release's name to Helm".into();
            let help = "name the release with `releaseName`";
            self.inputs.refuse(cause, help, &home.site_of(entry));
        }
        ReleaseSource {
            values: self.values(home, chart.as_ref(), entry),
            kube_version: stated(entry, "kubeVersion"),
            api_versions: value_of(entry, "apiVersions").scalars(),
            ..ReleaseSource::new(chart, name, stated(entry, "namespace"))
        }
    }

    /// The one that the nearest kustomization sets.
    fn inherited_namespace(&self) -> Option<String> {
        let mut nearest_first = self.parents.iter().rev();
        nearest_first.find_map(|(_, namespace)| namespace.clone())
    }

    /// The chart's folder below the chart home, where kustomize would have pulled it to, or else its cached copy.
    fn chart(
        &mut self,
        chart_home: &RootedPath,
        entry: &Node,
        site: &SourceSpan,
    ) -> Option<RootedPath> {
        let [name, version, repository] =
            ["name", "version", "repo"].map(|field| stated(entry, field).unwrap_or_default());
        let local = if repository.is_empty() || version.is_empty() {
            chart_home.join(&name)
        } else {
            chart_home.join(format!("{name}-{version}")).join(&name)
        };
        if repository.is_empty() || self.inputs.context.files.folder(&local).is_ok() {
            return Some(local);
        }
        let remote = Remote::Chart {
            repository,
            name,
            version,
        };
        self.inputs.find_remote(&remote, site)
    }

    fn values(
        &mut self,
        home: &PathOrigin,
        chart: Option<&RootedPath>,
        entry: &Node,
    ) -> Vec<Values> {
        let main = self.values_file(home, value_of(entry, "valuesFile"));
        let names = value_of(entry, "additionalValuesFiles").items().iter();
        let additional = Vec::from_iter(names.filter_map(|name| self.values_file(home, name)));
        let inline =
            Some(value_of(entry, "valuesInline")).filter(|inline| !inline.entries().is_empty());
        let inline = inline
            .map(|inline| Values::Inline(SourcedNode::new(home.site.text.clone(), inline.clone())));
        let first = match value_of(entry, "valuesMerge").text() {
            "replace" if inline.is_some() => [inline, None],
            // The inline values only fill what the file, or else the chart's own, leaves unset.
            "merge" => [inline, main.or_else(|| self.defaults_of(chart?))],
            _ => [main, inline],
        };
        first.into_iter().flatten().chain(additional).collect()
    }

    fn values_file(&mut self, home: &PathOrigin, entry: &Node) -> Option<Values> {
        if is_empty(entry) {
            return None;
        }
        let (ResolvedPath::File(place) | ResolvedPath::Folder(place)) =
            self.find(home, entry, Remote::File)?;
        Some(Values::File(place))
    }

    fn defaults_of(&self, chart: &RootedPath) -> Option<Values> {
        let file = chart.join("values.yaml");
        let is_there = self.inputs.context.files.is_file(&file);
        is_there.then_some(Values::File(file))
    }
}

fn stated(entry: &Node, field: &str) -> Option<String> {
    value_of(entry, field)
        .scalar()
        .filter(|value| !value.is_empty())
}
