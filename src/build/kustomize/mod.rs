//! Gathers what `kustomize build` needs.
//!
//! No flag keeps kustomize off the network or within a folder. So it never sees a kustomization or a transformer as it
//! was written: each is parsed, has every reference replaced by a path within the private copy, and is written anew.

mod charts;
mod fields;
mod function;
mod partial;
mod plugins;
mod references;
mod survey;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use survey::{Survey, SurveyedRoot};

use super::files::{File, RootedPath};
use super::first_document;
use super::inputs::BuildInputs;
use super::job::{Job, Tool};
use super::make::ManifestFiles;
use super::spec::{self, SourcedNode};
use crate::deployed::kustomization::{FieldUse, Kustomization};
use crate::deployed::{LayerRole, SourceSpan, Text};
use crate::paths::KUSTOMIZATION_NAMES;
use crate::source;
use crate::yaml::{self, Node};
use fields::{is_empty, is_field, value_of};

/// How many times one build may enter a folder. Bases that list each other twice double the work at each level.
const MAX_VISITS: usize = 10_000;
const MAX_DEPTH: usize = 64;
/// Where a post-renderer's input is put.
const RENDERED: &str = "rendered.yaml";

pub struct Plan {
    job: Job,
    charts: Vec<charts::InflatedChart>,
    resources: ManifestFiles,
    /// Some kustomization does more than list resources.
    has_edits: bool,
    /// One for each use of strew's own function, in the order in which they run.
    stages: Vec<function::FunctionStage>,
}

impl Plan {
    /// The resources, if the build would yield them as they are written.
    pub fn only_lists(&self) -> Option<&ManifestFiles> {
        let mut seen = HashSet::new();
        let has_twins = !self.resources.iter().all(|(path, _)| seen.insert(path));
        // kustomize leaves out the objects with this annotation.
        let has_local = || {
            self.resources
                .iter()
                .any(|(_, file)| file.text().contains("config.kubernetes.io/local-config"))
        };
        (!self.has_edits && !has_twins && !has_local()).then_some(&self.resources)
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        let charts = self.charts.iter().map(|chart| &chart.job);
        charts.chain([&self.job])
    }

    pub fn run(mut self, inputs: &mut BuildInputs) -> Option<String> {
        for chart in &self.charts {
            self.job
                .files
                .insert(chart.copy.clone(), File::new(chart.render(inputs)?));
        }
        if self.resources.is_empty() && self.charts.is_empty() && !inputs.missing.is_empty() {
            return None;
        }
        self.run_in_stages(inputs)
    }

    pub fn post_render(mut self, inputs: &mut BuildInputs, stream: String) -> Option<String> {
        self.job.files.insert(RENDERED.into(), File::new(stream));
        inputs.run(&self.job)
    }
}

pub fn gather(inputs: &mut BuildInputs, kustomization: &spec::KustomizeSource) -> Plan {
    let declared = &inputs.spec.declared;
    let mut gathering = Gathering::new(inputs, &kustomization.folder);
    let copy = match gathering.inputs.context.files.folder(&kustomization.folder) {
        Ok(folder) => gathering.folder(
            &folder,
            kustomization.listing.as_deref(),
            &kustomization.edits,
            declared,
        ),
        Err(cause) => {
            gathering
                .inputs
                .cannot_read(&kustomization.folder, &cause, declared);
            PathBuf::new()
        }
    };
    gathering
        .plan
        .job
        .arguments
        .push(format!("./{}", source::show(&copy)));
    gathering.plan
}

pub fn gather_post_renderer(inputs: &mut BuildInputs, piece: &SourcedNode) -> Plan {
    let top = &inputs.context.top;
    let mut gathering = Gathering::new(inputs, top);
    let mut part = Part {
        fields: gathering.inputs.overrides.piece(piece).into_owned(),
        site: piece.site.clone(),
    };
    part.fields.retain(|key| {
        !matches!(
            FieldUse::of(key),
            FieldUse::Resources | FieldUse::Components
        )
    });
    let home = Home {
        folder: top.clone(),
        copy: PathBuf::new(),
    };
    let mut fields = gathering.vet(&home, vec![part]);
    fields.slot("resources").list().insert(0, RENDERED.into());
    gathering.write(&home, &fields);
    gathering.plan.job.arguments.push(".".into());
    gathering.plan
}

/// The folder that a kustomization's paths start from.
struct Home {
    folder: RootedPath,
    /// Its place in the private copy.
    copy: PathBuf,
}

/// A kustomization as it is written, or a controller's edits to it.
struct Part {
    fields: Node,
    site: SourceSpan,
}

fn site_in(text: &Text, node: &Node) -> SourceSpan {
    SourceSpan {
        text: text.clone(),
        span: node.span,
    }
}

struct Gathering<'a, 'b> {
    inputs: &'a mut BuildInputs<'b>,
    plan: Plan,
    /// The repositories that have a folder in the copy. The first is the build's own.
    bounds: Vec<Arc<Path>>,
    /// The folders being gathered, outermost first, each with the namespace that it sets.
    parents: Vec<(PathBuf, Option<String>)>,
    visits: usize,
    /// The folder of the copy that stands for the current kustomization once strew's function has run.
    wrapper: Option<PathBuf>,
    /// Those that Components list.
    waiting_functions: Vec<plugins::Plugin>,
}

impl<'a, 'b> Gathering<'a, 'b> {
    fn new(inputs: &'a mut BuildInputs<'b>, start: &RootedPath) -> Self {
        let plan = Plan {
            job: Job::new(Tool::Kustomize),
            charts: Vec::new(),
            resources: Vec::new(),
            has_edits: false,
            stages: Vec::new(),
        };
        Self {
            inputs,
            plan,
            bounds: vec![start.bound.clone()],
            parents: Vec::new(),
            visits: 0,
            wrapper: None,
            waiting_functions: Vec::new(),
        }
    }

    /// Where a resolved path is in the private copy. kustomize's messages then show the user's own paths.
    fn copy_of(&mut self, place: &RootedPath) -> PathBuf {
        if !self.bounds.contains(&place.bound) {
            self.bounds.push(place.bound.clone());
        }
        let below = place
            .path
            .strip_prefix(&place.bound)
            .unwrap_or(Path::new(""));
        // kustomize takes a base that holds the folder that lists it for a cycle, so no copy is within another.
        match self.bounds.iter().position(|bound| *bound == place.bound) {
            Some(0) | None => Path::new(OWN).join(below),
            Some(index) => Path::new(&format!("remote-{index}")).join(below),
        }
    }

    /// Gathers the kustomization in a resolved folder, which `site` lists, and gives the folder's copy.
    fn folder(
        &mut self,
        folder: &RootedPath,
        listing: Option<&[PathBuf]>,
        edits: &[SourcedNode],
        site: &SourceSpan,
    ) -> PathBuf {
        let home = Home {
            folder: folder.clone(),
            copy: self.copy_of(folder),
        };
        if !self.may_enter(folder, site) {
            return home.copy;
        }
        let own = match listing {
            Some(paths) => Some(listed_part(folder, paths, site)),
            None => self.written_part(folder, site),
        };
        let edits = edits.iter().map(|piece| Part {
            fields: self.inputs.overrides.piece(piece).into_owned(),
            site: piece.site.clone(),
        });
        let parts: Vec<_> = own.into_iter().chain(edits).collect();
        let namespace = parts
            .iter()
            .rev()
            .find_map(|part| value_of(&part.fields, "namespace").str());
        self.parents
            .push((folder.path.clone(), namespace.map(String::from)));
        let fields = self.vet(&home, parts);
        self.parents.pop();
        self.write(&home, &fields);
        self.wrapper.take().unwrap_or(home.copy)
    }

    fn may_enter(&mut self, folder: &RootedPath, site: &SourceSpan) -> bool {
        self.visits += 1;
        if self
            .parents
            .iter()
            .any(|(parent, _)| *parent == folder.path)
        {
            let name = self.inputs.context.show(&folder.path);
            self.inputs.refuse(
                format!("{name} lists itself, in a cycle"),
                "remove this entry",
                site,
            );
            return false;
        }
        if self.visits > MAX_VISITS || self.parents.len() > MAX_DEPTH {
            let cause = format!(
                "it lists more than {MAX_VISITS} folders, or nests them more than {MAX_DEPTH} deep"
            );
            self.inputs
                .refuse(cause, "split it", &self.inputs.spec.declared);
            return false;
        }
        true
    }

    fn written_part(&mut self, folder: &RootedPath, site: &SourceSpan) -> Option<Part> {
        let Some(place) = self.inputs.context.files.kustomization_in(folder) else {
            let cause = format!(
                "{} has no kustomization.yaml",
                self.inputs.context.show(&folder.path)
            );
            self.inputs
                .refuse(cause, "add one, or list its files", site);
            return None;
        };
        let (path, file) = self.inputs.read(&place, site)?;
        let site = SourceSpan::file(&path);
        let names = KUSTOMIZATION_NAMES.iter();
        let files = &self.inputs.context.files;
        let present = Vec::from_iter(names.filter(|name| files.is_file(&folder.join(name))));
        if let [first, second, ..] = present[..] {
            let name = self.inputs.context.show(&folder.path);
            let cause =
                format!("{name} has both a {first} and a {second}, which kustomize refuses");
            self.inputs.refuse(cause, "merge them into one", &site);
        }
        let cause = match first_document(&file.text()) {
            Ok(mut fields) if fields.is_map() || fields.is_null() => {
                self.inputs.overrides.replace_in(&site.text, &mut fields);
                return Some(Part { fields, site });
            }
            Ok(fields) => format!("holds {}", fields.type_name()),
            Err(cause) => format!("does not parse: {cause}"),
        };
        let cause = format!("{} {cause}", self.inputs.context.show(&path));
        self.inputs.refuse(cause, "mend its syntax", &site);
        None
    }

    /// Copies all that the parts refer to, in the order in which kustomize applies it, and joins them.
    fn vet(&mut self, home: &Home, mut parts: Vec<Part>) -> Node {
        for part in &parts {
            self.plan.has_edits |= !Kustomization::new(&part.fields).only_lists();
            self.refuse_what_is_no_list(part);
        }
        let stages: [fn(&mut Self, &Home, &mut Part); 9] = [
            Self::resources,
            Self::generators,
            Self::charts,
            Self::components,
            Self::patches,
            Self::own_edits,
            Self::json_patches,
            Self::replacements,
            Self::transformers,
        ];
        for stage in stages {
            for part in &mut parts {
                stage(self, home, part);
            }
        }
        let mut parts = parts.into_iter().map(|part| part.fields);
        let mut joined = parts.next().unwrap_or_default();
        for edits in parts {
            fields::edit(&mut joined, &edits);
        }
        if self.inputs.is_partial() {
            self.make_patches_optional(home, &mut joined);
        }
        joined
    }

    /// kustomize is not always run, and never sees `helmCharts`, so it cannot be left to say this.
    fn refuse_what_is_no_list(&mut self, part: &Part) {
        for field in ["resources", "bases", "components", "helmCharts"] {
            let value = value_of(&part.fields, field);
            if !value.is_list() && !is_empty(value) {
                let cause = format!(
                    "`{field}` holds {}, where kustomize wants a list",
                    value.type_name()
                );
                let site = site_in(&part.site.text, value);
                self.inputs
                    .refuse(cause, "begin each entry with `- `", &site);
            }
        }
    }

    fn own_edits(&mut self, _: &Home, part: &mut Part) {
        if Kustomization::new(&part.fields).has_own_edits() {
            self.inputs.add_layer(LayerRole::Edits, part.site.clone());
        }
    }

    fn write(&mut self, home: &Home, fields: &Node) {
        let mut fields = fields.clone();
        // kustomize refuses an empty kustomization, and one may have lost its only, remote, resource.
        if is_empty(value_of(&fields, "metadata")) {
            fields.retain(|key| !is_field(key, "metadata"));
            *fields.slot("metadata").slot("name") = "strew".into();
        }
        let file = File::new(yaml::write(&fields));
        self.plan
            .job
            .files
            .insert(home.copy.join("kustomization.yaml"), file);
    }
}

/// The folder of the private copy that stands for the build's own repository.
pub const OWN: &str = "repository";

/// The kustomization that a bare folder lacks.
fn listed_part(folder: &RootedPath, paths: &[PathBuf], site: &SourceSpan) -> Part {
    let mut fields = Node::default();
    for path in paths {
        let way = crate::paths::relative(&folder.path.join(path), &folder.path);
        let mut entry = Node::from(format!("./{}", source::show(&way)).as_str());
        entry.span = site.span;
        fields.slot("resources").list().push(entry);
    }
    Part {
        fields,
        site: site.clone(),
    }
}
