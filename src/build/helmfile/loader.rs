//! Loads the states of one start for one environment, and those that they nest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::environment::{Environment, tolerates_missing_files};
use super::fields::{StateFields, boolean};
use super::reader::StateReader;
use super::state::{HelmfileState, Nesting, StateReading, note_unknown_fields};
use crate::build::BuildContext;
use crate::build::files::RootedPath;
use crate::build::spec::SourcedNode;
use crate::deployed::{BuildGap, SourceSpan};
use crate::paths::has_extension;

const NESTING_FIELDS: &str = "path selectors selectorsInherited values";

pub struct StateLoader<'a> {
    context: &'a BuildContext,
    /// The states that declare each environment.
    pub declared: BTreeMap<String, Vec<RootedPath>>,
    pub reads: BTreeSet<PathBuf>,
    pub skipped: BTreeSet<PathBuf>,
    count: usize,
}

impl<'a> StateLoader<'a> {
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
    pub fn load_all(&mut self, files: &[RootedPath], environment: &str) -> Vec<HelmfileState> {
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

    fn load(&mut self, place: &RootedPath, mut nesting: Nesting, states: &mut Vec<HelmfileState>) {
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
    state: &mut HelmfileState,
    parent: &Nesting,
) -> Vec<(RootedPath, Nesting)> {
    let mut reader = StateReader::new(context);
    let mut children = Vec::new();
    let is_users = context.is_of_revision(&state.file);
    for entry in state.fields.items("helmfiles") {
        note_unknown_fields(&mut reader, &entry, NESTING_FIELDS);
        let fields = StateFields::of(&entry);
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
        match states_named(&mut reader, state, &entry) {
            Ok(files) => children.extend(files.into_iter().map(|file| (file, nesting.clone()))),
            Err(gap) => reader.add_gap(gap),
        }
    }
    state.reads.extend(reader.reads);
    state.gaps.extend(reader.gaps);
    children
}

/// The files that an entry of `helmfiles` names. A folder among them is read as `helmfile.d` is.
fn states_named(
    reader: &mut StateReader,
    parent: &HelmfileState,
    entry: &SourcedNode,
) -> Result<Vec<RootedPath>, BuildGap> {
    let context = reader.context;
    let path = entry.node.str().unwrap_or(entry.node["path"].text());
    let mut files = Vec::new();
    for place in context.expand(&parent.folder, path) {
        match context.files.folder(&place) {
            Ok(folder) => {
                let children = context.files.children(&folder).into_iter();
                files.extend(children.filter(|file| is_named_as_state(&file.path)));
            }
            Err(_) => files.push(place),
        }
    }
    if files.is_empty() || path.is_empty() {
        let may_be_missing = tolerates_missing_files(&[&parent.fields]);
        return reader.files_named(&parent.folder, path, &entry.site, may_be_missing);
    }
    Ok(files)
}

fn is_named_as_state(path: &Path) -> bool {
    let name = path.to_string_lossy();
    has_extension(
        Path::new(name.trim_end_matches(".gotmpl")),
        &["yaml", "yml"],
    )
}
