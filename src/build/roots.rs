//! The kustomizations and charts that are built by themselves, unless some other build turns out to use them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::files::RootedPath;
use super::gitops::{self, Gitops};
use super::left_over::{BuildStart, StartKind};
use super::spec::{BuildSource, BuildSpec, ReleaseSource, Values};
use super::{BuildContext, BuildScope, helm, kustomize};
use crate::deployed::SourceSpan;

pub struct BuildRoot {
    /// Its `kustomization.yaml` or `Chart.yaml`.
    pub file: PathBuf,
    pub turn: RootTurn,
    pub specs: Vec<BuildSpec>,
}

/// What may yield objects that deploy other folders goes first, and of that first what no such object seems to name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RootTurn {
    DeployingKustomization,
    DeployingChart,
    NamedDeployingKustomization,
    Kustomization,
    Chart,
}

impl RootTurn {
    pub const BEFORE_LOOSE_OBJECTS: [Self; 4] = [
        Self::DeployingKustomization,
        Self::DeployingChart,
        Self::NamedDeployingKustomization,
        Self::Kustomization,
    ];
}

/// `kustomizations` and `charts` are their files.
pub fn find(
    context: &BuildContext,
    scope: &BuildScope,
    gitops: &Gitops,
    kustomizations: &[RootedPath],
    charts: &[RootedPath],
) -> Vec<BuildRoot> {
    let charts = Vec::from_iter(charts.iter().map(|file| helm::Chart::survey(context, file)));
    let mut files = kustomizations.to_vec();
    files.retain(|file| !charts.iter().any(|chart| chart.has_template(&file.path)));
    let mut roots = Vec::new();
    for found in kustomize::roots(context, &files) {
        let name = root_name(context, &found.folder, &found.file);
        let (why, declared) = (
            "a kustomization that nothing lists",
            SourceSpan::file(&found.file),
        );
        let mut spec = BuildSpec::new(name, found.folder.path.clone(), why, declared);
        spec.sources.push(BuildSource::kustomization(found.folder));
        let may_deploy = (found.reaches.iter()).any(|file| gitops.entries.deploying.contains(file));
        roots.push(root(context, gitops, found.file, vec![spec], may_deploy));
    }
    let listed = HashSet::from_iter(scope.inputs.iter().map(|input| &*input.path));
    for chart in &charts {
        let is_part = (charts.iter()).any(|other| other.includes(chart) && !chart.includes(other));
        if chart.is_library || is_part {
            let name = context.show(&chart.file);
            tracing::debug!("skipped {name} as a build of its own: it is a library or a subchart");
            continue;
        }
        let may_deploy = (scope.declaring.iter())
            .any(|file| chart.has_template(file) && gitops::template_may_deploy(context, file));
        let specs = chart_specs(context, chart, &listed);
        roots.push(root(context, gitops, chart.file.clone(), specs, may_deploy));
    }
    roots
}

fn root(
    context: &BuildContext,
    gitops: &Gitops,
    file: PathBuf,
    mut specs: Vec<BuildSpec>,
    may_deploy: bool,
) -> BuildRoot {
    let folder = file.parent().unwrap_or(&file);
    let home_above = gitops.entries.homes.get(folder).map(PathBuf::as_path);
    for spec in &mut specs {
        if let Some(home) = home_above {
            spec.target = context.show(home);
        }
        spec.start = Some(BuildStart {
            home: home_above.unwrap_or(folder).into(),
            kind: if may_deploy {
                StartKind::ByHand
            } else {
                StartKind::Unlisted
            },
        });
    }
    let is_named = gitops.entries.named.contains(folder);
    let turn = match (helm::is_chart_file(&file), may_deploy, is_named) {
        (false, true, false) => RootTurn::DeployingKustomization,
        (true, true, false) => RootTurn::DeployingChart,
        (false, true, true) => RootTurn::NamedDeployingKustomization,
        (false, false, _) => RootTurn::Kustomization,
        (true, ..) => RootTurn::Chart,
    };
    BuildRoot { file, turn, specs }
}

/// The folder's, but at the top of the repository the file's, since `.` makes a poor name.
fn root_name(context: &BuildContext, folder: &RootedPath, file: &Path) -> String {
    let is_top = *folder == context.top;
    context.show(if is_top { file } else { &folder.path })
}

/// One with the chart's defaults, and one with each file of values of its own that is listed.
fn chart_specs(
    context: &BuildContext,
    chart: &helm::Chart,
    listed: &HashSet<&Path>,
) -> Vec<BuildSpec> {
    let name = root_name(context, &chart.folder, &chart.file);
    let why = "a chart that nothing uses, with its defaults";
    let mut spec = BuildSpec::new(
        name,
        chart.folder.path.clone(),
        why,
        SourceSpan::file(&chart.file),
    );
    spec.set_namespace(context, None);
    let release = ReleaseSource::new(
        Some(chart.folder.clone()),
        chart.release_name(),
        spec.namespace.clone(),
    );
    spec.sources.push(BuildSource::Release(release.clone()));
    let mut specs = vec![spec];
    for values in chart.own_values(context) {
        if listed.contains(&*values.path) {
            let mut release = release.clone();
            release.values.push(Values::File(values.clone()));
            specs.push(BuildSpec {
                name: context.show(&values.path),
                target: context.show(&values.path),
                root: values.path,
                why: "a chart that nothing uses, with one of its files of values".into(),
                sources: vec![BuildSource::Release(release)],
                ..specs[0].clone()
            });
        }
    }
    specs
}
