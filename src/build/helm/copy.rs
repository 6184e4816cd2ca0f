//! The copy of a chart that Helm is given, with every dependency in place.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Absent;
use super::chart::{CHART_FILE, Chart, Dependency, is_chart_file};
use super::ignore::{self, HelmIgnore};
use crate::build::files::{FileBytes, ResolvedPath, RootedPath, Unreadable};
use crate::build::inputs::{BuildInputs, GatheredInputs};
use crate::build::job::Job;
use crate::build::remote::Remote;
use crate::build::{BuildContext, lock};
use crate::deployed::{LayerRole, SourceSpan};
use crate::paths::is_kustomization;

/// The chart's place in the private copy.
pub const FOLDER: &str = "chart";
/// Charts that share dependencies can multiply without any cycle.
const MAX_CHARTS: usize = 500;

/// The copies that were made without a fault, by the chart and its place in a job. Many releases share one chart.
#[derive(Default)]
pub struct ChartCopies(Mutex<HashMap<(RootedPath, PathBuf), Arc<CopySlot>>>);

/// It is locked while the copy is made, so that how often that happens does not depend on the threads.
type CopySlot = Mutex<Option<Arc<ChartCopy>>>;

struct ChartCopy {
    /// In the job. `None` if the chart cannot be read.
    name: Option<String>,
    files: BTreeMap<PathBuf, Arc<FileBytes>>,
    /// The real path of each of those that has one, and its path in the job.
    origins: Vec<(PathBuf, PathBuf)>,
    gathered: GatheredInputs,
}

/// Copies a chart's folder or archive into the job, and gives its name there.
pub fn copy(
    inputs: &mut BuildInputs,
    job: &mut Job,
    chart: &RootedPath,
    to: &Path,
    site: &SourceSpan,
) -> Option<String> {
    let copy = ChartCopy::shared(inputs, chart, to, site);
    inputs.take_in(&copy.gathered);
    job.files.append(&mut copy.files.clone());
    for (path, text) in &inputs.overrides.files {
        for (_, name) in copy.origins.iter().filter(|(origin, _)| origin == path) {
            job.files
                .insert(name.clone(), FileBytes::new(text.as_str()));
        }
    }
    copy.name.clone()
}

impl ChartCopy {
    fn shared(inputs: &BuildInputs, chart: &RootedPath, to: &Path, site: &SourceSpan) -> Arc<Self> {
        if !inputs.spec.inclusions.is_empty() {
            return Arc::new(Self::new(inputs, chart, to, site));
        }
        let (copies, key) = (&inputs.context.chart_copies.0, (chart.clone(), to.into()));
        let slot = lock(copies).entry(key).or_default().clone();
        let mut slot = lock(&slot);
        let copy = (slot.clone()).unwrap_or_else(|| Arc::new(Self::new(inputs, chart, to, site)));
        if inputs.overrides.files.is_empty() && copy.gathered.is_sound() {
            *slot = Some(copy.clone());
        }
        copy
    }

    fn new(inputs: &BuildInputs, chart: &RootedPath, to: &Path, site: &SourceSpan) -> Self {
        let mut copying = ChartCopier {
            inputs: inputs.apart(),
            files: BTreeMap::new(),
            origins: Vec::new(),
            parents: Vec::new(),
            charts: 0,
        };
        let name = copying.chart(chart, to, site);
        Self {
            name: name.and_then(|name| name.to_str().map(String::from)),
            files: copying.files,
            origins: copying.origins,
            gathered: copying.inputs.into(),
        }
    }
}

struct ChartCopier<'a> {
    inputs: BuildInputs<'a>,
    files: BTreeMap<PathBuf, Arc<FileBytes>>,
    origins: Vec<(PathBuf, PathBuf)>,
    /// The charts that depend on the one being copied.
    parents: Vec<PathBuf>,
    charts: usize,
}

impl ChartCopier<'_> {
    fn add(&mut self, name: PathBuf, origin: PathBuf, file: Arc<FileBytes>) {
        self.files.insert(name.clone(), file);
        self.origins.push((origin, name));
    }

    /// Gives the path of the copy: `to` for a folder, and with `.tgz` added for an archive.
    fn chart(&mut self, place: &RootedPath, to: &Path, site: &SourceSpan) -> Option<PathBuf> {
        let copied = match self.inputs.context.files.resolve(place) {
            Ok(ResolvedPath::File(archive)) => {
                return self.archive(&archive, &to.with_added_extension("tgz"), site);
            }
            Ok(ResolvedPath::Folder(folder)) => {
                let text = self.inputs.context.text_in(&folder.join(ignore::FILE));
                self.folder(&folder, to, HelmIgnore::parse(&text).as_ref())
            }
            Err(cause) => Err(cause),
        };
        copied
            .map_err(|cause| self.inputs.cannot_read(place, &cause, site))
            .ok()?;
        Some(to.into())
    }

    fn archive(&mut self, archive: &RootedPath, to: &Path, site: &SourceSpan) -> Option<PathBuf> {
        let (_, file) = self.inputs.read(archive, site)?;
        self.inputs.is_relevant = true;
        self.files.insert(to.into(), file);
        Some(to.into())
    }

    /// With no rules, the chart's `.helmignore` is left to Helm.
    fn folder(
        &mut self,
        folder: &RootedPath,
        to: &Path,
        ignored: Option<&HelmIgnore>,
    ) -> Result<(), Unreadable> {
        let context = self.inputs.context;
        self.charts += 1;
        if self.parents.contains(&folder.path) {
            return Err(Unreadable::Other("depends on itself".into()));
        }
        if self.charts > MAX_CHARTS {
            return Err(Unreadable::Other(format!(
                "is past the limit of {MAX_CHARTS} subcharts"
            )));
        }
        if !context.files.is_file(&folder.join(CHART_FILE)) {
            return Err(Unreadable::Other(format!("has no {CHART_FILE}")));
        }
        let chart = Chart::survey(context, &folder.join(CHART_FILE));
        self.parents.push(folder.path.clone());
        // A parent's values win over its subcharts' defaults, so the subcharts' layers come first.
        let present = self.subcharts(&chart, &to.join("charts"), ignored);
        self.dependencies(&chart, &present, &to.join("charts"));
        self.parents.pop();
        self.own_files(&chart, to, ignored)
    }

    /// Copies what is under `charts`, and gives the names of those charts.
    fn subcharts(&mut self, chart: &Chart, to: &Path, ignored: Option<&HelmIgnore>) -> Vec<String> {
        let context = self.inputs.context;
        let site = SourceSpan::file(&chart.file);
        let Ok(folder) = context.files.folder(&chart.folder.join("charts")) else {
            return Vec::new();
        };
        let mut names = Vec::new();
        for child in context.files.children(&folder) {
            let file_name = child.path.file_name().unwrap_or_default().to_string_lossy();
            let relative = Path::new("charts").join(&*file_name);
            let is_folder = context.files.folder(&child).is_ok();
            let is_ignored = ignored.is_some_and(|rules| rules.holds(&relative, is_folder));
            if is_ignored || file_name.starts_with(['.', '_']) {
                continue;
            }
            if context.files.is_file(&child.join(CHART_FILE)) {
                names.push(Chart::survey(context, &child.join(CHART_FILE)).name);
                // Helm heeds the rules of the outermost chart, and not a subchart's own.
                let rules = ignored.map(|rules| rules.within(&relative));
                let copied = (context.files.folder(&child))
                    .and_then(|inner| self.folder(&inner, &to.join(&*file_name), rules.as_ref()));
                if let Err(cause) = copied {
                    self.inputs.cannot_read(&child, &cause, &site);
                }
            } else if let Some(stem) = file_name.strip_suffix(".tgz") {
                let name = archived_name(stem, &chart.dependencies);
                // `helm dependency build` leaves an archive of a local dependency, which is soon out of date.
                let mut listed = chart.dependencies.iter();
                if !listed.any(|one| one.name == name && one.is_at_hand(context)) {
                    names.push(name.into());
                    self.archive(&child, &to.join(&*file_name), &site);
                }
            }
        }
        names
    }

    /// Copies the dependencies that are not yet under `charts`, as `helm dependency build` would.
    fn dependencies(&mut self, chart: &Chart, present: &[String], to: &Path) {
        let mut copied = Vec::new();
        for (index, dependency) in chart.dependencies.iter().enumerate() {
            let identity = (&dependency.name, &dependency.version);
            if present.contains(&dependency.name) || copied.contains(&identity) {
                continue;
            }
            copied.push(identity);
            self.dependency(dependency, &to.join(format!("dependency-{index}")));
        }
    }

    fn dependency(&mut self, dependency: &Dependency, to: &Path) {
        let (name, version, site) = (&dependency.name, &dependency.version, &dependency.site);
        if let Some(local) = &dependency.local {
            self.chart(local, to, site);
            return;
        }
        if dependency.repository.is_empty() {
            let cause =
                format!("its dependency `{name}` has no repository, and is not under `charts`");
            return self
                .inputs
                .refuse(cause, "add the chart there, or name its repository", site);
        }
        let remote = Remote::Chart {
            repository: dependency.repository.clone(),
            name: name.clone(),
            version: version.clone(),
        };
        match self.inputs.context.find_remote(&remote, site) {
            Ok(copy) => drop(self.chart(&copy, to, site)),
            Err(missing) => {
                self.inputs
                    .absent
                    .push(Absent::new(&mut self.files, to, name, version, missing))
            }
        }
    }

    fn own_files(
        &mut self,
        chart: &Chart,
        to: &Path,
        ignored: Option<&HelmIgnore>,
    ) -> Result<(), Unreadable> {
        let context = self.inputs.context;
        let site = SourceSpan::file(&chart.file);
        let names = context
            .files
            .below_except(&chart.folder, |name, is_folder| {
                name == Path::new("charts")
                    || ignored.is_some_and(|rules| rules.holds(name, is_folder))
            })?;
        let (core, spare): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| is_core(name));
        let names = core.iter().chain(&spare);
        let paths = Vec::from_iter(names.map(|name| chart.folder.path.join(name)));
        (context.files.tree).prefetch(paths.iter().map(PathBuf::as_path));
        let mut reads_files = false;
        for name in core {
            let Some((path, file)) = self.inputs.read(&chart.folder.join(&name), &site) else {
                continue;
            };
            if name.starts_with("templates") {
                self.inputs
                    .add_file_layer(LayerRole::Template, &path, &file);
                reads_files = reads_files || file.text().contains(".Files");
            } else if name == Path::new("values.yaml") {
                self.inputs
                    .add_file_layer(LayerRole::Defaults, &path, &file);
            }
            self.add(to.join(name), path, file);
        }
        self.inputs.is_relevant |= reads_files;
        for name in spare {
            let place = chart.folder.join(&name);
            let read = if reads_files && may_be_printed(&name) {
                self.inputs.read(&place, &site)
            } else {
                self.inputs.load(&place).ok()
            };
            if let Some((path, file)) = read {
                self.add(to.join(name), path, file);
            }
        }
        Ok(())
    }
}

/// Whether Helm itself reads this file of a chart. Any other is there only for templates to ask for.
fn is_core(name: &Path) -> bool {
    let settings = [
        CHART_FILE,
        "Chart.lock",
        "requirements.yaml",
        "requirements.lock",
        "values.yaml",
    ];
    name.starts_with("templates") || settings.iter().any(|known| name == Path::new(known))
}

/// Not so of the values, examples and other charts that are only kept in a chart's folder.
fn may_be_printed(name: &Path) -> bool {
    let is_apart = ["ci", "crds", "examples", "tests", "unittests"]
        .iter()
        .any(|folder| name.starts_with(folder));
    !is_apart
        && !name.to_string_lossy().contains("values")
        && !is_chart_file(name)
        && !is_kustomization(name)
}

impl Dependency {
    fn is_at_hand(&self, context: &BuildContext) -> bool {
        let local = self.local.as_ref();
        local.is_some_and(|local| context.files.is_file(&local.join(CHART_FILE)))
    }
}

/// The chart in an archive that Helm named `NAME-VERSION.tgz`. Both parts may hold dashes.
fn archived_name<'a>(stem: &'a str, dependencies: &'a [Dependency]) -> &'a str {
    let mut cuts = stem.rmatch_indices('-').map(|(at, _)| stem.split_at(at));
    let cut = cuts.find(|(name, rest)| {
        let version = rest[1..].trim_start_matches('v');
        version.starts_with(|c: char| c.is_ascii_digit())
            && dependencies
                .iter()
                .any(|dependency| dependency.name == *name)
    });
    cut.map_or(stem, |(name, _)| name)
}
