//! Finds the builds of a revision, from the most explicit to the least. What one build uses is no build of its own.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;

use super::files::RootedPath;
use super::gitops::{Gitops, PostBuild};
use super::left_over::{self, BuildStart, StartKind};
use super::releases::configured_releases;
use super::roots::{self, BuildRoot, RootTurn};
use super::spec::{BuildOverrides, BuildSpec, BuildStep};
use super::{BuildContext, BuildScope, helm, helmfile, make};
use crate::deployed::Build;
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
    let has_roots = !kustomizations.is_empty() || !charts.is_empty();
    if !has_roots && releases.is_empty() && scope.declaring.is_empty() {
        return (Vec::new(), Vec::new());
    }
    let paths = scope.inputs.iter().map(|input| input.path.as_path());
    context.files.tree.prefetch(paths);
    let mut found = BuildDiscovery {
        context,
        gitops: Gitops::new(context, scope),
        specs: Vec::new(),
        builds: Vec::new(),
        reads: HashSet::new(),
        progress: progress_bar(context),
    };
    found.add(releases);
    let entry_points = found.gitops.entry_points(&found.reads);
    found.add(entry_points);
    let mut roots = roots::find(context, scope, &found.gitops, &kustomizations, &charts);
    for turn in RootTurn::BEFORE_LOOSE_OBJECTS {
        found.add_unused(roots.extract_if(.., |root| root.turn == turn).collect());
    }
    while let Some(specs) = found.gitops.loose(&found.reads) {
        found.add(specs);
    }
    found.add_unused(roots);
    found.progress.finish_and_clear();
    left_over::mark(context, &found.specs, &mut found.builds);
    (found.specs, found.builds)
}

struct BuildDiscovery<'a> {
    context: &'a BuildContext,
    gitops: Gitops<'a>,
    specs: Vec<BuildSpec>,
    builds: Vec<Build>,
    /// What the builds so far read.
    reads: HashSet<PathBuf>,
    progress: ProgressBar,
}

impl BuildDiscovery<'_> {
    /// Makes these builds, and then those that they declare.
    fn add(&mut self, mut specs: Vec<BuildSpec>) {
        let mut surplus = Vec::new();
        while !specs.is_empty() {
            let room = MAX_BUILDS.saturating_sub(self.builds.len());
            surplus.extend(specs.drain(room.min(specs.len())..));
            for spec in &mut specs {
                let (name, target) = (&spec.name, &spec.target);
                tracing::debug!("found {name}, for the target {target}: {}", spec.why);
                add_configured_variables(self.context, spec);
            }
            self.progress.inc_length(specs.len() as u64);
            let (context, first) = (self.context, self.builds.len());
            // One build may take a hundred times as long as the next, so each is handed out by itself.
            let one_by_one = specs.par_iter().with_max_len(1);
            let builds =
                one_by_one.map(|spec| make::make(context, spec, &BuildOverrides::default()));
            self.builds
                .par_extend(builds.inspect(|_| self.progress.inc(1)));
            for build in &self.builds[first..] {
                self.reads.extend(build.reads.iter().cloned());
            }
            self.specs.append(&mut specs);
            specs = self.gitops.declared_by(&self.builds, first);
        }
        for spec in surplus {
            self.builds
                .push(make::past_the_limit(self.context, &spec, MAX_BUILDS));
            self.specs.push(spec);
        }
    }

    fn add_unused(&mut self, mut roots: Vec<BuildRoot>) {
        for used in roots.extract_if(.., |root| self.reads.contains(&root.file)) {
            let name = self.context.show(&used.file);
            tracing::debug!("skipped {name} as a build of its own: another build reads it");
        }
        self.add(roots.into_iter().flat_map(|root| root.specs).collect());
    }
}

/// Has a build fill in `build.variables`, where no Flux Kustomization does.
fn add_configured_variables(context: &BuildContext, spec: &mut BuildSpec) {
    let substitutes = (spec.steps.iter()).any(|step| matches!(step, BuildStep::Substitute(_)));
    if !context.options.settings.variables.is_empty() && !substitutes {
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
    let walked = scope.inputs.iter().filter(|input| !input.named);
    let paths = walked
        .map(|input| &input.path)
        .filter(|path| is_wanted(path));
    let mut places = Vec::new();
    for path in BTreeSet::from_iter(paths) {
        if context.is_of_revision(path) {
            places.push(context.top.join(path));
        } else if !context.is_in_repository(path) {
            let start = scope.starts.iter().find(|start| path.starts_with(start));
            places.push(RootedPath::top(start.unwrap_or(&context.top.path)).join(path));
        }
    }
    places.retain(|place| context.files.is_file(place));
    places
}
