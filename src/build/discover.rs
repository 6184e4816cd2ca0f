//! Finds the builds of a revision, from the most explicit to the least. What one build uses is no build of its own.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;

use super::files::RootedPath;
use super::gitops::{self, Gitops, PostBuild};
use super::left_over::{self, BuildStart, StartKind};
use super::releases::configured_releases;
use super::spec::{
    BuildOverrides, BuildSource, BuildSpec, BuildStep, KustomizeSource, ReleaseSource, Values,
};
use super::{BuildContext, BuildScope, helm, helmfile, kustomize, make};
use crate::deployed::{Build, SourceSpan};
use crate::source;

/// A generator, or an Application that yields Applications, could otherwise go on for ever.
const MAX_BUILDS: usize = 20_000;

pub fn discover(context: &BuildContext, scope: &BuildScope) -> (Vec<BuildSpec>, Vec<Build>) {
    let (kustomizations, charts) = (
        listed(context, scope, source::is_kustomization),
        listed(context, scope, helm::is_chart_file),
    );
    let mut releases = configured_releases(context, scope);
    for release in &mut releases {
        release.start = Some(BuildStart {
            kind: StartKind::Configured,
            home: release.root.clone(),
        });
    }
    releases.extend(helmfile::specs(context, scope));
    if kustomizations.is_empty()
        && charts.is_empty()
        && releases.is_empty()
        && scope.declaring.is_empty()
    {
        return (Vec::new(), Vec::new());
    }
    context
        .files
        .tree
        .prefetch(scope.inputs.iter().map(|input| input.path.as_path()));
    let mut found = Discovery {
        context,
        gitops: Gitops::new(context, scope),
        specs: Vec::new(),
        builds: Vec::new(),
        reads: HashSet::new(),
        progress: progress_bar(context),
    };
    found.add(releases);
    found.add_all(Gitops::entry_points);
    let charts: Vec<_> = charts
        .iter()
        .map(|file| helm::Chart::survey(context, file))
        .collect();
    let deploying = found.gitops.deploying();
    let kustomizations = kustomization_roots(context, deploying, &kustomizations, &charts);
    // What may deploy other folders goes first, and of that first what nothing seems to use.
    let is_first = |root: &Root| {
        root.may_deploy
            && !root
                .file
                .parent()
                .is_some_and(|folder| found.gitops.may_use(folder))
    };
    let (first_charts, charts) = chart_roots(context, scope, &charts)
        .into_iter()
        .partition(is_first);
    let (first, later): (_, Vec<_>) = kustomizations.into_iter().partition(is_first);
    let (second, last) = later.into_iter().partition(|root| root.may_deploy);
    for roots in [first, first_charts, second, last] {
        found.add_unused(roots);
    }
    found.add_all(Gitops::loose);
    found.add_unused(charts);
    found.progress.finish_and_clear();
    left_over::mark(context, &found.specs, &mut found.builds);
    (found.specs, found.builds)
}

/// A kustomization or a chart that is built by itself, unless some other build turns out to use it.
struct Root {
    /// Its `kustomization.yaml` or `Chart.yaml`.
    file: PathBuf,
    /// It may yield Flux or Argo CD objects that deploy other folders of the repository.
    may_deploy: bool,
    specs: Vec<BuildSpec>,
}

struct Discovery<'a> {
    context: &'a BuildContext,
    gitops: Gitops<'a>,
    specs: Vec<BuildSpec>,
    builds: Vec<Build>,
    /// What the builds so far read.
    reads: HashSet<PathBuf>,
    progress: ProgressBar,
}

impl<'a> Discovery<'a> {
    /// Makes these builds, and then those that they declare.
    fn add(&mut self, mut specs: Vec<BuildSpec>) {
        let mut surplus = Vec::new();
        while !specs.is_empty() {
            let room = MAX_BUILDS.saturating_sub(self.builds.len());
            surplus.extend(specs.drain(room.min(specs.len())..));
            for spec in &mut specs {
                tracing::debug!(
                    "found {}, for the target {}: {}",
                    spec.name,
                    spec.target,
                    spec.why
                );
                add_configured_variables(self.context, spec);
            }
            self.progress.inc_length(specs.len() as u64);
            let (context, progress) = (self.context, &self.progress);
            let make = |spec| {
                let build = make::make(context, spec, &BuildOverrides::default());
                progress.inc(1);
                build
            };
            // One build may take a hundred times as long as the next, so each is handed out by itself.
            let builds: Vec<_> = specs.par_iter().with_max_len(1).map(make).collect();
            self.reads
                .extend(builds.iter().flat_map(|build| build.reads.iter().cloned()));
            self.builds.extend(builds);
            self.specs.append(&mut specs);
            specs = self.gitops.declared_by(&self.builds);
        }
        for spec in surplus {
            self.builds
                .push(make::past_the_limit(self.context, &spec, MAX_BUILDS));
            self.specs.push(spec);
        }
    }

    fn add_all(&mut self, ask: fn(&mut Gitops<'a>, &[Build]) -> Vec<BuildSpec>) {
        loop {
            let specs = ask(&mut self.gitops, &self.builds);
            if specs.is_empty() {
                return;
            }
            self.add(specs);
        }
    }

    fn add_unused(&mut self, mut roots: Vec<Root>) {
        for used in roots.extract_if(.., |root| self.reads.contains(&root.file)) {
            let name = self.context.show(&used.file);
            tracing::debug!("skipped {name} as a build of its own: another build reads it");
        }
        let specs = roots.into_iter().flat_map(|root| self.start_from(root));
        self.add(specs.collect());
    }

    fn start_from(&self, root: Root) -> Vec<BuildSpec> {
        let folder = root.file.parent().unwrap_or(&root.file);
        let home_above = self.gitops.home_above(folder);
        let mut specs = root.specs;
        for spec in &mut specs {
            if let Some(home) = home_above {
                spec.target = self.context.show(home);
            }
            spec.start = Some(BuildStart {
                home: home_above.unwrap_or(folder).into(),
                kind: if root.may_deploy {
                    StartKind::ByHand
                } else {
                    StartKind::Unlisted
                },
            });
        }
        specs
    }
}

/// Has a build fill in `build.variables`, where no Flux Kustomization does.
fn add_configured_variables(context: &BuildContext, spec: &mut BuildSpec) {
    let substitutes = |step: &BuildStep| matches!(step, BuildStep::Substitute(_));
    if !context.options.settings.variables.is_empty() && !spec.steps.iter().any(substitutes) {
        spec.steps.push(BuildStep::Substitute(PostBuild::default()));
    }
}

fn progress_bar(context: &BuildContext) -> ProgressBar {
    if !context.options.progress || !context.options.settings.enabled {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("Building {bar:30} {pos}/{len}")
        .expect("the template is valid");
    ProgressBar::new(0)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// The files of one sort that a folder walk found, in order.
pub fn listed(
    context: &BuildContext,
    scope: &BuildScope,
    is_wanted: fn(&Path) -> bool,
) -> Vec<RootedPath> {
    let walked = scope
        .inputs
        .iter()
        .filter(|input| !input.named && is_wanted(&input.path));
    let mut paths: Vec<_> = walked.map(|input| &input.path).collect();
    paths.sort();
    paths.dedup();
    let place = |path: &PathBuf| {
        let start = scope.starts.iter().find(|start| path.starts_with(start));
        match start {
            Some(start) if !context.is_in_repository(path) => RootedPath::top(start).join(path),
            _ => context.top.join(path),
        }
    };
    let is_users =
        |path: &&PathBuf| context.is_of_revision(path) || !context.is_in_repository(path);
    let places = paths.into_iter().filter(is_users).map(place);
    places
        .filter(|place| context.files.is_file(place))
        .collect()
}

/// The folder's, but at the top of the repository the file's, since `.` makes a poor name.
fn root_name(context: &BuildContext, folder: &RootedPath, file: &Path) -> String {
    context.show(if *folder == context.top {
        file
    } else {
        &folder.path
    })
}

fn folder_of(file: &RootedPath) -> RootedPath {
    file.join(file.path.parent().unwrap_or(&file.path))
}

/// The kustomizations that no other lists, and one of each cycle that none of those reaches.
fn kustomization_roots(
    context: &BuildContext,
    deploying: &HashSet<PathBuf>,
    files: &[RootedPath],
    charts: &[helm::Chart],
) -> Vec<Root> {
    let is_template =
        |file: &&RootedPath| charts.iter().any(|chart| chart.has_template(&file.path));
    let folders: Vec<_> = files
        .iter()
        .filter(|file| !is_template(file))
        .map(folder_of)
        .collect();
    let survey = kustomize::Survey::new(context, folders);
    let root = |root: kustomize::SurveyedRoot| {
        let source = BuildSource::Kustomization(KustomizeSource {
            folder: root.folder.clone(),
            listing: None,
            edits: Vec::new(),
        });
        let (name, declared) = (
            root_name(context, &root.folder, &root.file),
            SourceSpan::file(&root.file),
        );
        let spec = BuildSpec {
            sources: vec![source],
            ..BuildSpec::new(
                name,
                root.folder.path,
                "a kustomization that nothing lists",
                declared,
            )
        };
        Root {
            file: root.file,
            may_deploy: root.reaches.iter().any(|file| deploying.contains(file)),
            specs: vec![spec],
        }
    };
    survey.roots().into_iter().map(root).collect()
}

/// The charts that are not part of another, each with its defaults and with each file of values of its own.
fn chart_roots(context: &BuildContext, scope: &BuildScope, charts: &[helm::Chart]) -> Vec<Root> {
    let mut roots = Vec::new();
    let listed: HashSet<_> = scope.inputs.iter().map(|input| &input.path).collect();
    for chart in charts {
        if chart.is_library
            || charts
                .iter()
                .any(|other| other.includes(chart) && !chart.includes(other))
        {
            let name = context.show(&chart.file);
            tracing::debug!("skipped {name} as a build of its own: it is a library or a subchart");
            continue;
        }
        let name = root_name(context, &chart.folder, &chart.file);
        let mut specs = vec![chart_spec(context, chart, name, None)];
        let mut own_values = chart.own_values(context);
        own_values.retain(|values| listed.contains(&values.path));
        for values in own_values {
            specs.push(chart_spec(
                context,
                chart,
                context.show(&values.path),
                Some(values),
            ));
        }
        roots.push(Root {
            file: chart.file.clone(),
            may_deploy: (scope.declaring.iter())
                .any(|file| chart.has_template(file) && gitops::template_may_deploy(context, file)),
            specs,
        });
    }
    roots
}

fn chart_spec(
    context: &BuildContext,
    chart: &helm::Chart,
    name: String,
    values: Option<RootedPath>,
) -> BuildSpec {
    let (why, root) = match &values {
        Some(values) => (
            "a chart that nothing uses, with one of its files of values",
            &values.path,
        ),
        None => (
            "a chart that nothing uses, with its defaults",
            &chart.folder.path,
        ),
    };
    let mut spec = BuildSpec::new(name, root.clone(), why, SourceSpan::file(&chart.file));
    spec.namespace = Some(context.default_namespace());
    spec.is_namespace_assumed = context.options.namespace.is_none();
    spec.sources.push(BuildSource::Release(ReleaseSource {
        values: values.into_iter().map(Values::File).collect(),
        ..ReleaseSource::new(
            Some(chart.folder.clone()),
            chart.release_name(),
            spec.namespace.clone(),
        )
    }));
    spec
}
