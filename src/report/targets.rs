//! The result of `strew targets`: what is deployed where, why, and what is missing.

use schemars::JsonSchema;
use serde::Serialize;

use super::json::{LineRegion, Version};
use super::terminal::{self, row};
use crate::deployed::{FetchedSource, Output};
use crate::lint::result::GapRecord;
use crate::lint::{Project, TargetSpec};
use crate::manifests::Built;
use crate::wording::count;

/// The result of `strew targets`.
#[derive(Serialize, JsonSchema)]
pub struct Targets {
    version: Version,
    targets: Vec<TargetRecord>,
}

/// What one cluster gets.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Target")]
struct TargetRecord {
    /// What `--target` takes. Null for the objects that are in no target.
    name: Option<String>,
    /// Whether it is listed under `targets` in the configuration.
    declared: bool,
    /// None of Flux, Argo CD and helmfile deploys it, though they deploy other targets.
    left_over: bool,
    builds: Vec<BuildRecord>,
    /// How many objects are judged as they are written, since no build yields them.
    loose_objects: usize,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Build")]
struct BuildRecord {
    name: String,
    /// Why it is a build.
    why: String,
    /// What asks for it.
    #[serde(flatten)]
    region: LineRegion,
    /// The build among whose objects it is declared.
    parent: Option<String>,
    status: BuildState,
    objects: usize,
    /// What it had to do without, or why it was not built.
    missing: Vec<GapRecord>,
    /// The remote copies that it reads.
    fetched: Vec<FetchedSource>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Status")]
enum BuildState {
    /// kustomize or Helm built it.
    Built,
    /// Its files are applied as they are, so no program was needed.
    AsWritten,
    /// It can hold nothing that strew judges.
    Skipped,
    /// It could not be built.
    Unbuilt,
}

impl Targets {
    pub fn new(project: &Project) -> Self {
        let mut target_specs = project.target_specs();
        target_specs
            .retain(|target_spec| target_spec.name.is_some() || !target_spec.loose.is_empty());
        Self {
            version: Version::default(),
            targets: target_specs
                .iter()
                .map(|target_spec| TargetRecord::new(project, target_spec))
                .collect(),
        }
    }

    pub fn text(&self) -> String {
        let (left_over, deployed): (Vec<_>, Vec<_>) =
            self.targets.iter().partition(|target| target.left_over);
        let named = deployed.iter().filter(|target| target.name.is_some());
        let builds: Vec<_> = deployed.iter().flat_map(|target| &target.builds).collect();
        let mut summary = format!(
            "{} with {}",
            count(named.count(), "target"),
            count(builds.len(), "build")
        );
        let incomplete = builds.iter().filter(|build| !build.missing.is_empty());
        if let number @ 1.. = incomplete.count() {
            summary += &format!(", {number} incomplete");
        }
        let mut sections: String = deployed.iter().map(|target| target.text() + "\n").collect();
        if let Some(first) = left_over.first() {
            sections += &terminal::line(&format!(
                "Left over: {} that no cluster deploys, such as {}. `--format json` lists them.",
                count(left_over.len(), "target"),
                first.name.as_deref().unwrap_or_default()
            ));
            sections += "\n\n";
        }
        format!("{sections}{summary}.\n")
    }
}

impl TargetRecord {
    fn new(project: &Project, target_spec: &TargetSpec) -> Self {
        let builds = target_spec
            .builds
            .iter()
            .map(|id| BuildRecord::new(project, &project.manifests[*id]));
        Self {
            name: target_spec.name.map(String::from),
            declared: target_spec.is_declared,
            left_over: project.target.is_none() && target_spec.is_left_over(&project.manifests),
            builds: builds.collect(),
            loose_objects: target_spec.loose.len(),
        }
    }

    fn text(&self) -> String {
        let heading = match &self.name {
            Some(name) if self.declared => format!("{name} (in strew.yaml)"),
            Some(name) => name.clone(),
            None => "In no target".into(),
        };
        let mut out = terminal::line(&heading) + "\n";
        let rows: Vec<_> = self
            .builds
            .iter()
            .map(|build| row![build.name, build.outcome(), build.why])
            .collect();
        for (row, build) in terminal::table(&rows).lines().zip(&self.builds) {
            out += &format!("  {row}\n");
            out.extend(build.fetched.iter().map(fetched_line));
            for gap in &build.missing {
                let [missing, help] =
                    [&super::coverage::describe(gap), &gap.help].map(|text| terminal::line(text));
                out += &format!("    {missing}\n      help: {help}\n");
            }
        }
        if self.loose_objects > 0 || self.builds.is_empty() {
            out += &format!(
                "  {} judged as written\n",
                count(self.loose_objects, "object")
            );
        }
        out
    }
}

fn fetched_line(fetched: &FetchedSource) -> String {
    let resolved = format!("{} {}", fetched.version, fetched.digest);
    let line = format!("fetched {} as {}", fetched.source, resolved.trim());
    format!("    {}\n", terminal::line(&line))
}

impl BuildRecord {
    fn new(project: &Project, built: &Built) -> Self {
        let (manifests, build) = (&project.manifests, &built.build);
        let missing = build.missing.iter().map(|missing| {
            let anchor = manifests.anchor_of(&missing.site);
            GapRecord {
                reason: missing.reason,
                message: missing.message.clone(),
                help: missing.help.clone(),
                region: LineRegion::at(project, anchor.as_ref().unwrap_or(&built.declaration)),
                target: Some(build.target.clone()),
                left_over: build.is_left_over,
                settings: Vec::new(),
            }
        });
        Self {
            name: build.name.clone(),
            why: build.why.clone(),
            region: LineRegion::at(project, &built.declaration),
            parent: built
                .parent
                .map(|parent| manifests[parent].build.name.clone()),
            status: match build.output {
                Output::Stream(_) => BuildState::Built,
                Output::Files(_) => BuildState::AsWritten,
                Output::Irrelevant => BuildState::Skipped,
                Output::Unbuilt => BuildState::Unbuilt,
            },
            objects: built
                .objects
                .iter()
                .filter(|id| !manifests[**id].is_fragment())
                .count(),
            missing: missing.collect(),
            fetched: build.fetched.clone(),
        }
    }

    fn outcome(&self) -> String {
        let objects = count(self.objects, "object");
        match self.status {
            BuildState::Built => format!("{objects} built"),
            BuildState::AsWritten => format!("{objects} as written"),
            BuildState::Skipped => "nothing to judge".into(),
            BuildState::Unbuilt => "not built".into(),
        }
    }
}
