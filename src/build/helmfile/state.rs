//! Loads a state for one environment: its parts, their bases, and the states that it nests.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::environment::{Environment, TemplateData, tolerates_missing_files};
use super::fields::{Fields, boolean};
use super::reader::{self, Content, Reader, TextFile};
use super::starts::environments_in;
use super::{DEFAULT, lacks, refused};
use crate::build::BuildContext;
use crate::build::files::{Found, RootedPath};
use crate::build::spec::SourcedNode;
use crate::build::template::{MissingKey, is_among};
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::Reason;
use crate::paths::has_extension;

const STATE_FIELDS: &str = "apiVersions bases chart commonLabels defaultInherit environments helmBinary helmDefaults \
    helmfiles hooks kubeContext kubeVersion kustomizeBinary lockFilePath missingFileHandler missingFileHandlerConfig \
    namespace releases repositories templates values";
const ENVIRONMENT_FIELDS: &str =
    "kubeContext mergeStrategy missingFileHandler missingFileHandlerConfig secrets values";
const NESTING_FIELDS: &str = "path selectors selectorsInherited values";
/// How many states one start may load, over all its environments. Those that nest each other twice double the work.
const MAX_STATES: usize = 5_000;
const MAX_DEPTH: usize = 32;

pub struct State {
    pub file: PathBuf,
    /// What its paths start from.
    pub folder: RootedPath,
    /// The file, or the entry that nests it if the file is not the user's.
    pub site: SourceSpan,
    pub fields: Fields,
    pub templates: Fields,
    pub environment: Environment,
    /// A release is deployed if it has the labels of one of these, or there are none.
    pub selectors: Vec<String>,
    pub reads: BTreeSet<PathBuf>,
    pub gaps: Vec<BuildGap>,
}

/// What some parts of a state say, with their bases.
#[derive(Default)]
struct Parts {
    fields: Fields,
    environments: BTreeMap<String, Fields>,
}

impl Parts {
    fn append(&mut self, later: Self) {
        self.fields.append(later.fields);
        for (name, fields) in later.environments {
            self.environments.entry(name).or_default().append(fields);
        }
    }

    fn overlay(&mut self, later: Self) {
        self.fields.overlay(later.fields);
        self.environments.extend(later.environments);
    }
}

/// How a state comes to be loaded.
#[derive(Clone)]
struct Nesting {
    site: SourceSpan,
    environment: Environment,
    selectors: Vec<String>,
    passes_values: bool,
    parents: Vec<PathBuf>,
}

pub struct Loader<'a> {
    context: &'a BuildContext,
    /// The states that declare each environment.
    pub declared: BTreeMap<String, Vec<RootedPath>>,
    pub reads: BTreeSet<PathBuf>,
    pub skipped: BTreeSet<PathBuf>,
    count: usize,
}

impl<'a> Loader<'a> {
    pub fn new(context: &'a BuildContext) -> Self {
        Self {
            context,
            declared: BTreeMap::new(),
            reads: BTreeSet::new(),
            skipped: BTreeSet::new(),
            count: 0,
        }
    }

    /// The states that helmfile does not skip for this environment. One that cannot be loaded has a `blocker`.
    pub fn load_all(&mut self, files: &[RootedPath], environment: &str) -> Vec<State> {
        let mut states = Vec::new();
        for file in files {
            let nesting = Nesting {
                site: SourceSpan::file(&file.path),
                environment: Environment::named(environment),
                selectors: Vec::new(),
                passes_values: false,
                parents: Vec::new(),
            };
            self.load(file, nesting, &mut states);
        }
        states
    }

    fn load(&mut self, place: &RootedPath, mut nesting: Nesting, states: &mut Vec<State>) {
        let mut reading = StateReading::new(self.context, place);
        let mut state = reading.state(place, &nesting, self.count);
        self.count += 1;
        self.reads.extend(state.reads.iter().cloned());
        for name in &reading.declared {
            let files = self.declared.entry(name.clone()).or_default();
            if !files.contains(place) {
                files.push(place.clone());
            }
        }
        if reading.skips(&nesting) {
            if self.context.is_of_revision(&state.file) {
                self.skipped.insert(state.file);
            }
            return;
        }
        nesting.parents.push(state.file.clone());
        let children = children_of(self.context, &mut state, &nesting);
        self.reads.extend(state.reads.iter().cloned());
        states.push(state);
        for (child, nesting) in children {
            self.load(&child, nesting, states);
        }
    }
}

/// The states under `helmfiles`.
fn children_of(
    context: &BuildContext,
    state: &mut State,
    parent: &Nesting,
) -> Vec<(RootedPath, Nesting)> {
    let mut reader = Reader::new(context);
    let mut children = Vec::new();
    let is_users = context.is_of_revision(&state.file);
    for entry in state.fields.items("helmfiles") {
        note_unknown_fields(&mut reader, &entry, NESTING_FIELDS);
        let fields = Fields::of(&entry);
        let inherits = boolean(&entry.node["selectorsInherited"]);
        let nesting = Nesting {
            site: if is_users { &entry.site } else { &state.site }.clone(),
            environment: state
                .environment
                .of_child(&mut reader, &fields, &state.folder),
            selectors: if entry.node["selectors"].is_null() || inherits == Some(true) {
                parent.selectors.clone()
            } else {
                fields.scalars("selectors")
            },
            passes_values: fields.last("values").is_some(),
            parents: parent.parents.clone(),
        };
        let path = entry.node.str().unwrap_or(entry.node["path"].text());
        let may_be_missing = tolerates_missing_files(&[&state.fields]);
        let named = match local_states(context, &state.folder, path) {
            files if files.is_empty() || path.is_empty() => {
                reader.files_named(&state.folder, path, &entry.site, may_be_missing)
            }
            files => Ok(files),
        };
        match named {
            Ok(files) => children.extend(files.into_iter().map(|file| (file, nesting.clone()))),
            Err(gap) => reader.add_gap(gap),
        }
    }
    state.reads.extend(reader.reads);
    state.gaps.extend(reader.gaps);
    children
}

/// The local files that an entry of `helmfiles` names. A folder among them is read as `helmfile.d` is.
fn local_states(context: &BuildContext, from: &RootedPath, path: &str) -> Vec<RootedPath> {
    let mut files = Vec::new();
    for place in context.expand(from, path) {
        match context.files.resolve(&place) {
            Ok(Found::Folder(folder)) => {
                let children = context.files.children(&folder).into_iter();
                files.extend(children.filter(|file| is_named_as_state(&file.path)));
            }
            _ => files.push(place),
        }
    }
    files
}

fn is_named_as_state(path: &Path) -> bool {
    let name = path.to_string_lossy();
    has_extension(
        Path::new(name.trim_end_matches(".gotmpl")),
        &["yaml", "yml"],
    )
}

/// One state while it is read.
struct StateReading<'a> {
    reader: Reader<'a>,
    /// Paths in a base start from here too.
    folder: RootedPath,
    /// The environments that it and its bases declare, under any condition.
    declared: BTreeSet<String>,
}

impl<'a> StateReading<'a> {
    fn new(context: &'a BuildContext, place: &RootedPath) -> Self {
        let folder = place.join(place.path.parent().unwrap_or(&place.path));
        Self {
            reader: Reader::new(context),
            folder: context.files.folder(&folder).unwrap_or(folder),
            declared: BTreeSet::new(),
        }
    }

    /// A state that lacks the environment is skipped, unless it declares none and its parent passes values.
    fn skips(&self, nesting: &Nesting) -> bool {
        let name = &nesting.environment.name;
        let takes_any = self.declared.is_empty() && nesting.passes_values;
        name != DEFAULT && !self.declared.contains(name) && !takes_any
    }

    fn state(&mut self, place: &RootedPath, nesting: &Nesting, loaded: usize) -> State {
        let context = self.reader.context;
        let name = place.path.file_name().unwrap_or_default();
        let file = self.folder.path.join(name);
        let mut environment = nesting.environment.clone();
        let parts = if nesting.parents.contains(&file) {
            Err(refused(&nesting.site, "the state nests itself"))
        } else if loaded >= MAX_STATES || nesting.parents.len() >= MAX_DEPTH {
            let message = format!(
                "there are more than {MAX_STATES} states, or they nest more than {MAX_DEPTH} deep"
            );
            let help = "name fewer folders";
            Err(lacks(Reason::BuildFailed, &nesting.site, message, help))
        } else {
            self.file(place, &nesting.site, &mut environment, true)
        };
        let parts = parts.unwrap_or_else(|gap| {
            environment.blocker.get_or_insert(gap);
            Parts::default()
        });
        let is_users = context.is_of_revision(&file) && context.files.is_file(place);
        State {
            site: if is_users {
                SourceSpan::file(&file)
            } else {
                nesting.site.clone()
            },
            file,
            folder: self.folder.clone(),
            templates: parts.fields.inner("templates"),
            fields: parts.fields,
            environment,
            selectors: nesting.selectors.clone(),
            reads: std::mem::take(&mut self.reader.reads),
            gaps: std::mem::take(&mut self.reader.gaps),
        }
    }

    /// Each part is rendered with the values of the earlier ones.
    fn file(
        &mut self,
        place: &RootedPath,
        site: &SourceSpan,
        environment: &mut Environment,
        may_have_bases: bool,
    ) -> Result<Parts, BuildGap> {
        let file = self.reader.read(place, site)?;
        self.declared.extend(environments_in(&file.text));
        let is_old = !file.is_template() && parses_only_if_rendered(&file);
        let mut all = Parts::default();
        for range in parts_of(&file.text) {
            let maps = if is_old {
                self.render_twice(&file, range, environment, may_have_bases)?
            } else if file.is_template() {
                self.render(&file, range, &environment.data())?
            } else {
                reader::parse(&file, range, Content::State)?
            };
            all.overlay(self.take_in(&maps, environment, may_have_bases)?);
        }
        Ok(all)
    }

    fn render(
        &mut self,
        file: &TextFile,
        part: Range<usize>,
        data: &TemplateData,
    ) -> Result<Vec<SourcedNode>, BuildGap> {
        self.reader
            .render_part(file, part, &self.folder, Content::State, data)
    }

    /// Before version 1 every state was rendered, and a part saw its own values: a first pass forgave missing keys, and
    /// served only to find those.
    fn render_twice(
        &mut self,
        file: &TextFile,
        part: Range<usize>,
        environment: &Environment,
        may_have_bases: bool,
    ) -> Result<Vec<SourcedNode>, BuildGap> {
        let length = file.text[part.clone()]
            .find("\nreleases:")
            .unwrap_or(part.len());
        let mut first_pass = Self::new(self.reader.context, &file.place);
        first_pass.folder = self.folder.clone();
        let mut data = environment.data();
        data.missing_key = MissingKey::Zero;
        let mut own = environment.clone();
        if let Ok(maps) = first_pass.render(file, part.start..part.start + length, &data) {
            first_pass.take_in(&maps, &mut own, may_have_bases)?;
        }
        self.render(file, part, &own.data())
            .map_err(|gap| own.blocker.unwrap_or(gap))
    }

    /// Loads a part's bases, and adds the values of both to the environment.
    fn take_in(
        &mut self,
        maps: &[SourcedNode],
        environment: &mut Environment,
        may_have_bases: bool,
    ) -> Result<Parts, BuildGap> {
        let own = self.part(maps);
        let mut part = self.bases(&own, environment, may_have_bases)?;
        part.append(own);
        let declared = part.environments.get(&environment.name).cloned();
        let declared = declared.unwrap_or_default();
        environment.add(&mut self.reader, &part.fields, &declared, &self.folder);
        Ok(part)
    }

    fn part(&mut self, maps: &[SourcedNode]) -> Parts {
        let mut part = Parts::default();
        for map in maps {
            note_unknown_fields(&mut self.reader, map, STATE_FIELDS);
            part.fields.append(Fields::of(map));
            for entry in map.node["environments"].entries() {
                self.declared.insert(entry.key.to_string());
                let declaration = map.part(&entry.value);
                note_unknown_fields(&mut self.reader, &declaration, ENVIRONMENT_FIELDS);
                let fields = Fields::of(&declaration);
                part.environments.insert(entry.key.to_string(), fields);
            }
        }
        part
    }

    fn bases(
        &mut self,
        part: &Parts,
        environment: &Environment,
        are_allowed: bool,
    ) -> Result<Parts, BuildGap> {
        let mut bases = Parts::default();
        for entry in part.fields.items("bases") {
            if !are_allowed {
                return Err(refused(&entry.site, "a base cannot have bases"));
            }
            for place in
                (self.reader).files_named(&self.folder, entry.node.text(), &entry.site, false)?
            {
                bases.append(self.file(&place, &entry.site, &mut environment.clone(), false)?);
            }
        }
        Ok(bases)
    }
}

/// The text between the `---` lines.
fn parts_of(text: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let (mut start, mut end) = (0, 0);
    for line in text.split_inclusive('\n') {
        if line.trim_end_matches(['\r', '\n']) == "---" {
            parts.push(start..end);
            start = end + line.len();
        }
        end += line.len();
    }
    parts.push(start..end);
    parts
}

fn parses_only_if_rendered(file: &TextFile) -> bool {
    file.text.contains("{{") && reader::parse(file, file.whole(), Content::State).is_err()
}

/// `known` has the fields, with spaces between them.
pub fn note_unknown_fields(reader: &mut Reader, map: &SourcedNode, known: &str) {
    for entry in map.node.entries() {
        if !is_among(&entry.key, known) {
            let site = SourceSpan {
                span: entry.key_span,
                ..map.site.clone()
            };
            let message = format!(
                "strew knows no field `{}` here, and helmfile refuses one that it does not know",
                entry.key
            );
            let help =
                "mend the field's name or place, or accept this gap with a suppression comment";
            reader.add_gap(lacks(Reason::BuildFailed, &site, message, help));
        }
    }
}
