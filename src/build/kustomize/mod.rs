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

pub use survey::roots;

use super::files::{FileBytes, RootedPath};
use super::first_document;
use super::inputs::BuildInputs;
use super::job::{Job, Tool};
use super::make::ManifestFiles;
use super::spec::{BuildSource, KustomizeSource, SourcedNode};
use crate::deployed::kustomization::{FieldUse, Kustomization};
use crate::deployed::{LayerRole, SourceSpan};
use crate::paths::KUSTOMIZATION_NAMES;
use crate::source;
use crate::yaml::{self, Node};
use fields::{is_empty, is_field, value_of};

/// How many times one build may enter a folder. Bases that list each other twice double the work at each level.
const MAX_VISITS: usize = 10_000;
const MAX_DEPTH: usize = 64;
/// Where a post-renderer's input is put.
const RENDERED: &str = "rendered.yaml";

pub struct KustomizePlan {
    job: Job,
    charts: Vec<charts::InflatedChart>,
    resources: ManifestFiles,
    /// Some kustomization does more than list resources.
    has_edits: bool,
    /// One for each use of strew's own function, in the order in which they run.
    stages: Vec<function::FunctionStage>,
}

impl KustomizePlan {
    /// The resources, if the build would yield them as they are written.
    pub fn only_lists(&self) -> Option<&ManifestFiles> {
        let mut seen = HashSet::new();
        let has_twins = !self.resources.iter().all(|(path, _)| seen.insert(path));
        let mut texts = self.resources.iter().map(|(_, file)| file.text());
        let is_changed = self.has_edits || has_twins || texts.any(|text| is_read_otherwise(&text));
        (!is_changed).then_some(&self.resources)
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        let charts = self.charts.iter().map(|chart| &chart.job);
        charts.chain([&self.job])
    }

    pub fn run(mut self, inputs: &mut BuildInputs) -> Option<String> {
        for chart in &self.charts {
            let file = FileBytes::new(chart.render(inputs)?);
            self.job.files.insert(chart.copy.clone(), file);
        }
        if self.resources.is_empty() && self.charts.is_empty() && !inputs.missing.is_empty() {
            return None;
        }
        self.run_in_stages(inputs)
    }

    pub fn post_render(mut self, inputs: &mut BuildInputs, stream: String) -> Option<String> {
        self.job
            .files
            .insert(RENDERED.into(), FileBytes::new(stream));
        inputs.run(&self.job)
    }
}

/// Whether kustomize may print something else than kubectl would read. It leaves out the objects with an annotation,
/// and takes the booleans of YAML 1.1 for strings.
fn is_read_otherwise(text: &str) -> bool {
    let mut values = text.split(':').filter_map(|rest| rest.strip_prefix(' '));
    text.contains("config.kubernetes.io/local-config") || values.any(starts_with_old_boolean)
}

fn starts_with_old_boolean(text: &str) -> bool {
    let length = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    let (word, rest) = text.split_at(length);
    let mut words = ["y", "n", "yes", "no", "on", "off"].iter();
    words.any(|boolean| word.eq_ignore_ascii_case(boolean))
        && rest
            .trim_start_matches(' ')
            .bytes()
            .next()
            .is_none_or(|end| b"\r\n,}#".contains(&end))
}

impl BuildSource {
    /// The kustomization in a folder, as it is written.
    pub fn kustomization(folder: RootedPath) -> Self {
        Self::Kustomization(KustomizeSource {
            folder,
            listing: None,
            edits: Vec::new(),
        })
    }
}

pub fn gather(inputs: &mut BuildInputs, source: &KustomizeSource) -> KustomizePlan {
    let (files, declared) = (&inputs.context.files, &inputs.spec.declared);
    let mut gathering = Gathering::new(inputs, &source.folder);
    match files.folder(&source.folder) {
        Ok(folder) => {
            let copy = gathering.folder(folder, source.listing.as_deref(), &source.edits, declared);
            gathering.plan.job.arguments = vec![format!("./{}", source::show(&copy))];
        }
        Err(cause) => (gathering.inputs).cannot_read(&source.folder, &cause, declared),
    }
    gathering.plan
}

pub fn gather_post_renderer(inputs: &mut BuildInputs, sourced: &SourcedNode) -> KustomizePlan {
    let top = &inputs.context.top;
    let mut part = overridden(inputs, sourced);
    (part.node)
        .retain(|key| ![FieldUse::Resources, FieldUse::Components].contains(&FieldUse::of(key)));
    let home = PathOrigin {
        folder: top.clone(),
        copy: PathBuf::new(),
        site: sourced.site.clone(),
    };
    let mut gathering = Gathering::new(inputs, top);
    let mut fields = gathering.vet(&home, vec![part]);
    fields.slot("resources").list().insert(0, RENDERED.into());
    gathering.write(&home, fields);
    gathering.plan.job.arguments.push(".".into());
    gathering.plan
}

fn overridden(inputs: &BuildInputs, sourced: &SourcedNode) -> SourcedNode {
    SourcedNode {
        node: inputs.overrides.sourced(sourced).into_owned(),
        site: sourced.site.clone(),
    }
}

/// Where paths are written, and the folder that they start from.
#[derive(Clone)]
struct PathOrigin {
    folder: RootedPath,
    /// That folder's place in the private copy.
    copy: PathBuf,
    /// A kustomization, a controller's edits to it, or a plugin that it uses.
    site: SourceSpan,
}

impl PathOrigin {
    /// The same folder, for the paths in another text.
    fn at(&self, site: &SourceSpan) -> Self {
        let site = site.clone();
        Self {
            site,
            ..self.clone()
        }
    }

    fn site_of(&self, node: &Node) -> SourceSpan {
        self.site.text.at(node)
    }

    /// The way to something else in the private copy.
    fn reference(&self, copy: &Path) -> Node {
        local_path(copy, &self.copy)
    }
}

/// A path that kustomize cannot take for a URL.
fn local_path(path: &Path, from: &Path) -> Node {
    let way = source::show(&crate::paths::relative(path, from));
    format!("./{way}").as_str().into()
}

struct Gathering<'a, 'b> {
    inputs: &'a mut BuildInputs<'b>,
    plan: KustomizePlan,
    /// The repositories that have a folder in the copy. The first is the build's own.
    bounds: Vec<Arc<Path>>,
    /// The folders being gathered, outermost first, each with the namespace that it sets.
    parents: Vec<(PathBuf, Option<String>)>,
    visits: usize,
    /// The folder of the copy that stands for the current kustomization once strew's function has run.
    wrapper: Option<PathBuf>,
    /// Those that Components list.
    waiting_functions: Vec<plugins::KustomizePlugin>,
}

impl<'a, 'b> Gathering<'a, 'b> {
    fn new(inputs: &'a mut BuildInputs<'b>, start: &RootedPath) -> Self {
        let plan = KustomizePlan {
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
        let below = place.path.strip_prefix(&place.bound);
        let below = below.unwrap_or(Path::new(""));
        // kustomize takes a base that holds the folder that lists it for a cycle, so no copy is within another.
        match self.bounds.iter().position(|bound| *bound == place.bound) {
            Some(0) | None => Path::new(OWN).join(below),
            Some(index) => Path::new(&format!("remote-{index}")).join(below),
        }
    }

    /// Gathers the kustomization in a resolved folder, which `site` lists, and gives the folder's copy.
    fn folder(
        &mut self,
        folder: RootedPath,
        listing: Option<&[PathBuf]>,
        edits: &[SourcedNode],
        site: &SourceSpan,
    ) -> PathBuf {
        let (copy, site) = (self.copy_of(&folder), site.clone());
        let home = PathOrigin { folder, copy, site };
        if !self.may_enter(&home) {
            return home.copy;
        }
        let mut parts = Vec::from_iter(match listing {
            Some(paths) => Some(listed_part(&home, paths)),
            None => self.written_part(&home),
        });
        parts.extend(edits.iter().map(|sourced| overridden(self.inputs, sourced)));
        let namespaces = parts.iter().map(|part| value_of(&part.node, "namespace"));
        let namespace = namespaces.rev().find_map(Node::str).map(String::from);
        self.parents.push((home.folder.path.clone(), namespace));
        let fields = self.vet(&home, parts);
        self.parents.pop();
        self.write(&home, fields);
        self.wrapper.take().unwrap_or(home.copy)
    }

    fn may_enter(&mut self, PathOrigin { folder, site, .. }: &PathOrigin) -> bool {
        self.visits += 1;
        let (inputs, mut above) = (&mut *self.inputs, self.parents.iter());
        if above.any(|(parent, _)| *parent == folder.path) {
            let name = inputs.context.show(&folder.path);
            let cause = format!("{name} lists itself, in a cycle");
            inputs.refuse(cause, "remove this entry", site);
            return false;
        }
        if self.visits > MAX_VISITS || self.parents.len() > MAX_DEPTH {
            let cause = format!(
                "it lists more than {MAX_VISITS} folders, or nests them more than {MAX_DEPTH} deep"
            );
            inputs.refuse(cause, "split it", &inputs.spec.declared);
            return false;
        }
        true
    }

    fn written_part(
        &mut self,
        PathOrigin { folder, site, .. }: &PathOrigin,
    ) -> Option<SourcedNode> {
        let inputs = &mut *self.inputs;
        let (context, name) = (inputs.context, inputs.context.show(&folder.path));
        let names = KUSTOMIZATION_NAMES.iter();
        let mut present = names.filter(|name| context.files.is_file(&folder.join(name)));
        let Some(first) = present.next() else {
            let cause = format!("{name} has no kustomization.yaml");
            inputs.refuse(cause, "add one, or list its files", site);
            return None;
        };
        let (path, file) = inputs.read(&folder.join(first), site)?;
        let site = SourceSpan::file(&path);
        if let Some(second) = present.next() {
            let cause =
                format!("{name} has both a {first} and a {second}, which kustomize refuses");
            inputs.refuse(cause, "merge them into one", &site);
        }
        let cause = match first_document(&file.text()) {
            Ok(mut node) if node.is_map() || node.is_null() => {
                inputs.overrides.replace_in(&site.text, &mut node);
                return Some(SourcedNode { node, site });
            }
            Ok(node) => format!("holds {}", node.type_name()),
            Err(cause) => format!("does not parse: {cause}"),
        };
        let cause = format!("{} {cause}", context.show(&path));
        inputs.refuse(cause, "mend its syntax", &site);
        None
    }

    /// Copies all that the parts refer to, in the order in which kustomize applies it, and joins them.
    fn vet(&mut self, home: &PathOrigin, parts: Vec<SourcedNode>) -> Node {
        let mut parts = Vec::from_iter(
            parts
                .into_iter()
                .map(|part| (home.at(&part.site), part.node)),
        );
        for (home, fields) in &parts {
            self.plan.has_edits |= !Kustomization::new(fields).only_lists();
            self.refuse_what_is_no_list(home, fields);
        }
        let stages: [fn(&mut Self, &PathOrigin, &mut Node); 9] = [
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
            for (home, fields) in &mut parts {
                stage(self, home, fields);
            }
        }
        let mut parts = parts.into_iter().map(|(_, fields)| fields);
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
    fn refuse_what_is_no_list(&mut self, home: &PathOrigin, fields: &Node) {
        for field in ["resources", "bases", "components", "helmCharts"] {
            let value = value_of(fields, field);
            if !value.is_list() && !is_empty(value) {
                let (found, help) = (value.type_name(), "begin each entry with `- `");
                let cause = format!("`{field}` holds {found}, where kustomize wants a list");
                self.inputs.refuse(cause, help, &home.site_of(value));
            }
        }
    }

    fn own_edits(&mut self, home: &PathOrigin, fields: &mut Node) {
        if Kustomization::new(fields).has_own_edits() {
            self.inputs.add_layer(LayerRole::Edits, home.site.clone());
        }
    }

    fn write(&mut self, home: &PathOrigin, mut fields: Node) {
        // kustomize refuses an empty kustomization, and one may have lost its only, remote, resource.
        if is_empty(value_of(&fields, "metadata")) {
            fields.retain(|key| !is_field(key, "metadata"));
            *fields.slot("metadata").slot("name") = "strew".into();
        }
        let (path, text) = (home.copy.join("kustomization.yaml"), yaml::write(&fields));
        self.plan.job.files.insert(path, FileBytes::new(text));
    }
}

/// The folder of the private copy that stands for the build's own repository.
pub const OWN: &str = "repository";

/// The kustomization that a bare folder lacks.
fn listed_part(PathOrigin { folder, site, .. }: &PathOrigin, paths: &[PathBuf]) -> SourcedNode {
    let (mut node, site) = (Node::default(), site.clone());
    for path in paths {
        let mut entry = local_path(&folder.path.join(path), &folder.path);
        entry.span = site.span;
        node.slot("resources").list().push(entry);
    }
    SourcedNode { node, site }
}
