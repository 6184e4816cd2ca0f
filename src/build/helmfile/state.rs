//! Reads one state for one environment: its parts, and their bases.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use super::environment::{Environment, TemplateData};
use super::fields::StateFields;
use super::reader::{self, ContentKind, StateReader, TextFile};
use super::starts::environments_in;
use super::{DEFAULT, lacks, refused};
use crate::build::BuildContext;
use crate::build::files::RootedPath;
use crate::build::spec::SourcedNode;
use crate::build::template::{MissingKey, is_among};
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::Reason;

const STATE_FIELDS: &str = "apiVersions bases chart commonLabels defaultInherit environments helmBinary helmDefaults \
    helmfiles hooks kubeContext kubeVersion kustomizeBinary lockFilePath missingFileHandler missingFileHandlerConfig \
    namespace releases repositories templates values";
const ENVIRONMENT_FIELDS: &str =
    "kubeContext mergeStrategy missingFileHandler missingFileHandlerConfig secrets values";
/// How many states one start may load, over all its environments. Those that nest each other twice double the work.
const MAX_STATES: usize = 5_000;
const MAX_DEPTH: usize = 32;

pub struct HelmfileState {
    pub file: PathBuf,
    /// What its paths start from.
    pub folder: RootedPath,
    /// The file, or the entry that nests it if the file is not the user's.
    pub site: SourceSpan,
    pub fields: StateFields,
    pub templates: StateFields,
    pub environment: Environment,
    /// A release is deployed if it has the labels of one of these, or there are none.
    pub selectors: Vec<String>,
    pub reads: BTreeSet<PathBuf>,
    pub gaps: Vec<BuildGap>,
}

/// What some parts of a state say, with their bases.
#[derive(Default)]
struct StateParts {
    fields: StateFields,
    environments: BTreeMap<String, StateFields>,
}

impl StateParts {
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
pub struct Nesting {
    pub site: SourceSpan,
    pub environment: Environment,
    pub selectors: Vec<String>,
    pub passes_values: bool,
    pub parents: Vec<PathBuf>,
}

/// One state while it is read.
pub struct StateReading<'a> {
    reader: StateReader<'a>,
    /// Paths in a base start from here too.
    folder: RootedPath,
    /// The environments that it and its bases declare, under any condition.
    pub declared: BTreeSet<String>,
}

impl<'a> StateReading<'a> {
    pub fn new(context: &'a BuildContext, place: &RootedPath) -> Self {
        let folder = place.join(place.path.parent().unwrap_or(&place.path));
        Self {
            reader: StateReader::new(context),
            folder: context.files.folder(&folder).unwrap_or(folder),
            declared: BTreeSet::new(),
        }
    }

    /// A state that lacks the environment is skipped, unless it declares none and its parent passes values.
    pub fn skips(&self, nesting: &Nesting) -> bool {
        let name = &nesting.environment.name;
        let takes_any = self.declared.is_empty() && nesting.passes_values;
        name != DEFAULT && !self.declared.contains(name) && !takes_any
    }

    pub fn state(&mut self, place: &RootedPath, nesting: &Nesting, loaded: usize) -> HelmfileState {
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
            StateParts::default()
        });
        let is_users = context.is_of_revision(&file) && context.files.is_file(place);
        HelmfileState {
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
    ) -> Result<StateParts, BuildGap> {
        let file = self.reader.read(place, site)?;
        self.declared.extend(environments_in(&file.text));
        let is_old = !file.is_template() && parses_only_if_rendered(&file);
        let mut all = StateParts::default();
        for range in parts_of(&file.text) {
            let maps = if is_old {
                self.render_twice(&file, range, environment, may_have_bases)?
            } else if file.is_template() {
                self.render(&file, range, &environment.data())?
            } else {
                reader::parse(&file, range, ContentKind::State)?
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
            .render_part(file, part, &self.folder, ContentKind::State, data)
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
    ) -> Result<StateParts, BuildGap> {
        let own = self.part(maps);
        let mut part = self.bases(&own, environment, may_have_bases)?;
        part.append(own);
        let declared = part.environments.get(&environment.name).cloned();
        let declared = declared.unwrap_or_default();
        environment.add(&mut self.reader, &part.fields, &declared, &self.folder);
        Ok(part)
    }

    fn part(&mut self, maps: &[SourcedNode]) -> StateParts {
        let mut part = StateParts::default();
        for map in maps {
            note_unknown_fields(&mut self.reader, map, STATE_FIELDS);
            part.fields.append(StateFields::of(map));
            for entry in map.node["environments"].entries() {
                self.declared.insert(entry.key.to_string());
                let declaration = map.part(&entry.value);
                note_unknown_fields(&mut self.reader, &declaration, ENVIRONMENT_FIELDS);
                let fields = StateFields::of(&declaration);
                part.environments.insert(entry.key.to_string(), fields);
            }
        }
        part
    }

    fn bases(
        &mut self,
        part: &StateParts,
        environment: &Environment,
        are_allowed: bool,
    ) -> Result<StateParts, BuildGap> {
        let mut bases = StateParts::default();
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
    file.text.contains("{{") && reader::parse(file, file.whole(), ContentKind::State).is_err()
}

/// `known` has the fields, with spaces between them.
pub fn note_unknown_fields(reader: &mut StateReader, map: &SourcedNode, known: &str) {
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
