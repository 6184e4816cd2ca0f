//! What is learnt of a build while its inputs are gathered, before any program runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::BuildContext;
use super::files::{FileBytes, RootedPath, Unreadable};
use super::helm::{Absent, note_lookups};
use super::job::{Job, Stop, Tool};
use super::remote::Remote;
use super::secrets::BuildSecrets;
use super::spec::{BuildOverrides, BuildSpec};
use crate::deployed::function::FunctionRun;
use crate::deployed::{BuildGap, BuildLayer, FetchedSource, LayerRole, SourceSpan, Text};
use crate::gap::Reason;
use crate::yaml::{Documents, Span};

/// How many bytes of input one build may have.
const MAX_BYTES: usize = 256 << 20;

pub struct BuildInputs<'a> {
    pub context: &'a BuildContext,
    pub spec: &'a BuildSpec,
    pub overrides: &'a BuildOverrides,
    pub reads: BTreeSet<PathBuf>,
    pub layers: Vec<BuildLayer>,
    pub missing: Vec<BuildGap>,
    pub functions: Vec<FunctionRun>,
    pub fetched: Vec<FetchedSource>,
    /// Dependencies of charts, which are missing unless they turn out to be turned off.
    pub absent: Vec<Absent>,
    pub secrets: BuildSecrets,
    /// Some input can hold a Pod, or a kind that strew judges.
    pub is_relevant: bool,
    /// Something is missing without which the programs would fail, or mislead.
    pub is_blocked: bool,
    bytes: usize,
}

/// What was learnt of some inputs, for any build that has them.
pub struct GatheredInputs {
    reads: BTreeSet<PathBuf>,
    layers: Vec<BuildLayer>,
    missing: Vec<BuildGap>,
    fetched: Vec<FetchedSource>,
    absent: Vec<Absent>,
    is_relevant: bool,
    is_blocked: bool,
    bytes: usize,
}

impl GatheredInputs {
    /// A gap names the build that met it, and so holds for no other.
    pub fn is_sound(&self) -> bool {
        self.missing.is_empty()
    }
}

impl From<BuildInputs<'_>> for GatheredInputs {
    fn from(inputs: BuildInputs) -> Self {
        Self {
            reads: inputs.reads,
            layers: inputs.layers,
            missing: inputs.missing,
            fetched: inputs.fetched,
            absent: inputs.absent,
            is_relevant: inputs.is_relevant,
            is_blocked: inputs.is_blocked,
            bytes: inputs.bytes,
        }
    }
}

impl<'a> BuildInputs<'a> {
    pub fn new(
        context: &'a BuildContext,
        spec: &'a BuildSpec,
        overrides: &'a BuildOverrides,
    ) -> Self {
        for value in &spec.secrets {
            crate::secrets::note(value);
        }
        Self {
            context,
            spec,
            overrides,
            reads: spec.reads.iter().cloned().collect(),
            layers: spec.layers.clone(),
            missing: spec.missing.clone(),
            fetched: Vec::new(),
            functions: Vec::new(),
            absent: Vec::new(),
            secrets: BuildSecrets::default(),
            is_relevant: false,
            is_blocked: false,
            bytes: 0,
        }
    }

    /// One that knows nothing yet, for inputs that other builds may share.
    pub fn apart(&self) -> Self {
        Self {
            reads: BTreeSet::new(),
            layers: Vec::new(),
            missing: Vec::new(),
            ..Self::new(self.context, self.spec, self.overrides)
        }
    }

    pub fn take_in(&mut self, gathered: &GatheredInputs) {
        self.reads.append(&mut gathered.reads.clone());
        self.layers.extend_from_slice(&gathered.layers);
        self.absent.extend_from_slice(&gathered.absent);
        for missing in &gathered.missing {
            self.add_missing(missing.clone());
        }
        for fetched in &gathered.fetched {
            if !self.fetched.contains(fetched) {
                self.fetched.push(fetched.clone());
            }
        }
        self.is_relevant |= gathered.is_relevant;
        self.is_blocked |= gathered.is_blocked;
        self.bytes += gathered.bytes;
    }

    /// Reads a file that `site` names, and gives its real path. The build is blocked if that fails.
    pub fn read(
        &mut self,
        place: &RootedPath,
        site: &SourceSpan,
    ) -> Option<(PathBuf, Arc<FileBytes>)> {
        let (path, file) = self
            .load(place)
            .map_err(|cause| self.cannot_read(place, &cause, site))
            .ok()?;
        if self.context.is_of_revision(&path) {
            self.reads.insert(path.clone());
            // The listing knows a link by its own name.
            if self.context.files.is_link(&place.path) {
                self.reads.insert(crate::source::normalise(&place.path));
            }
        }
        Some((path, file))
    }

    /// Reads a file, and notes nothing but its size.
    pub fn load(&mut self, place: &RootedPath) -> Result<(PathBuf, Arc<FileBytes>), Unreadable> {
        if self.bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(Unreadable::Other(format!(
                "is past the limit of {limit} MiB for one build"
            )));
        }
        let (path, file) = self.context.files.read(place)?;
        self.bytes += file.bytes.len();
        if place.bound != self.context.top.bound {
            self.note_copy(&place.bound);
        }
        Ok((path, file))
    }

    /// A stale copy is still built, so that its faults stay in sight, but it is a gap.
    fn note_copy(&mut self, folder: &Path) {
        let fetched = self.context.remotes.source_of(folder);
        let Some(fetched) = fetched.filter(|fetched| !self.fetched.contains(fetched)) else {
            return;
        };
        if fetched.is_stale {
            let message = format!(
                "{} may be out of date: its last fetch failed",
                fetched.source
            );
            let help = "run `strew fetch`";
            self.lack(Reason::NotFetched, message, help, &self.spec.declared);
        }
        self.fetched.push(fetched);
    }

    /// Whether something remote is left out.
    pub fn is_partial(&self) -> bool {
        self.absent.iter().any(|absent| !absent.is_turned_off())
            || self
                .missing
                .iter()
                .any(|missing| missing.reason == Reason::NotFetched)
    }

    pub fn cannot_read(&mut self, place: &RootedPath, cause: &Unreadable, site: &SourceSpan) {
        if self.bytes > MAX_BYTES && self.is_blocked {
            return;
        }
        let name = self.context.show(&crate::source::normalise(&place.path));
        let help = match cause {
            Unreadable::Absent => "correct the path, or add the file to git",
            Unreadable::Ignored => "add it to git: a build reads nothing that git ignores",
            Unreadable::Outside => "move it into the repository: a build reads nothing else",
            Unreadable::Other(_) => "make it an ordinary, readable file",
        };
        self.refuse(format!("{name} {cause}"), help, site);
    }

    /// Blocks the build.
    pub fn refuse(&mut self, cause: String, help: &str, site: &SourceSpan) {
        let message = format!("{} cannot be built: {cause}", self.spec.name);
        self.lack(Reason::BuildFailed, message, help, site);
        self.is_blocked = true;
    }

    /// Notes something that the build has to do without.
    pub fn lack(&mut self, reason: Reason, message: String, help: &str, site: &SourceSpan) {
        self.add_missing(BuildGap::new(reason, site.clone(), message, help));
    }

    /// Notes the absent dependencies that matter, once the programs have run.
    pub fn settle_absent(&mut self) {
        let others = std::mem::take(&mut self.missing);
        for absent in std::mem::take(&mut self.absent) {
            if !absent.is_turned_off() {
                self.add_missing(absent.missing);
            }
        }
        self.missing.extend(others);
    }

    fn add_missing(&mut self, mut missing: BuildGap) {
        if !self.is_users(&missing.site) {
            missing.site = self.spec.declared.clone();
        }
        let mut known = self.missing.iter();
        if !known.any(|known| known.message == missing.message && known.site == missing.site) {
            self.missing.push(missing);
        }
    }

    /// The local copy of something remote. If there is none, that is noted.
    pub fn find_remote(&mut self, remote: &Remote, site: &SourceSpan) -> Option<RootedPath> {
        let found = self.context.find_remote(remote, site);
        found.map_err(|missing| self.add_missing(missing)).ok()
    }

    /// Whether a person can edit it, which is not so of a remote copy.
    fn is_users(&self, site: &SourceSpan) -> bool {
        match &site.text {
            Text::File(path) => self.context.is_of_revision(path) || *site == self.spec.declared,
            Text::Output(_) => true,
        }
    }

    pub fn add_layer(&mut self, role: LayerRole, site: SourceSpan) {
        if self.is_users(&site) {
            self.layers.push(BuildLayer { role, site });
        }
    }

    /// Adds a file as a layer, and notes whether it makes the build worth making.
    pub fn add_file_layer(&mut self, role: LayerRole, path: &Path, file: &FileBytes) {
        self.add_layer(role, SourceSpan::file(path));
        if !self.is_relevant {
            self.consider(&file.text());
        }
    }

    pub fn consider(&mut self, text: &str) {
        self.is_relevant = self.is_relevant || self.context.is_relevant(text);
    }

    /// What the program prints. If it prints no objects, the reason is noted.
    pub fn run(&mut self, job: &Job) -> Option<String> {
        let (name, program) = (&self.spec.name, job.tool.name());
        if !self.context.options.settings.enabled {
            let message = format!("{name} was not built, since it needs {program}");
            let help = "allow builds: leave out `--no-build`, and `build.enabled` in strew.yaml";
            self.lack(Reason::NotBuilt, message, help, &self.spec.declared);
            return None;
        }
        let _in_log = tracing::debug_span!("build", %name).entered();
        let (reason, message, help) = match self.context.runner.run(job) {
            Ok(stream) => {
                for absent in &mut self.absent {
                    absent.observe(job, &stream);
                }
                self.secrets.note_copied(job, &stream);
                return Some(note_lookups(self, stream));
            }
            Err(Stop::NotInstalled) => (
                Reason::ProgramMissing,
                format!("{name} was not built, since {program} is not on the PATH"),
                match job.tool {
                    Tool::Kustomize => "install kustomize or kubectl",
                    Tool::Helm => "install Helm 3.16 or later",
                },
            ),
            // What is left out is the likely cause, and has been noted.
            Err(Stop::Refused(_)) if self.is_partial() => return None,
            Err(Stop::Refused(words)) => (
                Reason::BuildFailed,
                format!("{program} cannot build {name}: {}", self.quote(job, &words)),
                match job.tool {
                    Tool::Kustomize => "mend what kustomize names",
                    Tool::Helm => {
                        "mend what Helm names, or give the values or the API that the chart asks for under `build.releases` or `build.apiVersions`"
                    }
                },
            ),
            Err(Stop::Broke(words)) => (
                Reason::BuildFailed,
                format!(
                    "{name} was not built, since {program} {}",
                    self.quote(job, &words)
                ),
                "run the program by hand, to see what it does; STREW_BUILD_SECONDS sets its time",
            ),
        };
        let broken = self
            .broken_values()
            .filter(|_| reason == Reason::BuildFailed);
        self.lack(
            reason,
            message,
            help,
            broken.as_ref().unwrap_or(&self.spec.declared),
        );
        None
    }

    /// Where a file of values does not parse. That is then what stopped Helm, and the place to mend.
    fn broken_values(&self) -> Option<SourceSpan> {
        let mut layers = self.layers.iter();
        layers.find_map(|BuildLayer { role, site }| {
            let (LayerRole::Defaults | LayerRole::Values, Text::File(path)) = (role, &site.text)
            else {
                return None;
            };
            let text = self.context.text_at(path);
            let problem = Documents::new(&text).find_map(|document| document.root.err())?;
            let is_given_whole = site.span == Span::default();
            is_given_whole.then(|| SourceSpan {
                span: problem.span,
                ..site.clone()
            })
        })
    }

    fn quote(&mut self, job: &Job, words: &str) -> String {
        for value in &self.spec.secrets {
            self.secrets.add(value);
        }
        self.secrets.add_files(job);
        self.secrets.quote(words)
    }
}
