//! What helmfile deploys, as build specs. The program itself is never run, since even its safe mode runs hooks.

mod chart;
mod dialect;
mod environment;
mod fields;
mod loader;
mod patches;
mod reader;
mod release;
mod spec;
mod starts;
mod state;
mod unknowns;
mod unpassed;
mod values;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use rayon::prelude::*;

pub use starts::may_be_state;

use super::files::RootedPath;
use super::spec::BuildSpec;
use super::{BuildContext, BuildScope};
use crate::deployed::{BuildGap, SourceSpan};
use crate::gap::Reason;
use loader::StateLoader;
use starts::HelmfileStart;
use state::HelmfileState;

/// The environment that needs no declaration.
const DEFAULT: &str = "default";

/// The releases of each state that no other names, once for each environment.
pub fn specs(context: &BuildContext, scope: &BuildScope) -> Vec<BuildSpec> {
    let loaded = load(context, starts::find(context, scope));
    let loaded = loaded.par_iter();
    loaded.flat_map_iter(|start| start.specs(context)).collect()
}

/// Those of the `named` files that are states or that a state uses, and the states that they are loaded through.
pub fn files_to_build(context: &BuildContext, named: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut named = named.to_vec();
    named.retain(|path| starts::may_be_of_state(context, path));
    let mut files = BTreeSet::new();
    if named.is_empty() {
        return files;
    }
    for loaded in load(context, starts::around(context, &named)) {
        let used = loaded.files_used(context);
        if named.iter().any(|path| used.contains(path)) {
            files.extend(named.iter().filter(|path| used.contains(*path)).cloned());
            files.extend(loaded.start.files.into_iter().map(|file| file.path));
        }
    }
    // These stay named, and so are errors.
    files.retain(|path| !(named.contains(path) && starts::is_broken(context, path)));
    files
}

fn load(context: &BuildContext, starts: Vec<HelmfileStart>) -> Vec<LoadedStart> {
    let starts = starts.into_par_iter();
    outermost(
        starts
            .map(|start| LoadedStart::of(context, start))
            .collect(),
    )
}

/// All that one start loads.
struct LoadedStart {
    start: HelmfileStart,
    /// By environment.
    states: BTreeMap<String, Vec<HelmfileState>>,
    /// The files that it names, for any environment.
    reads: BTreeSet<PathBuf>,
    /// The states that some environment skips.
    skipped: BTreeSet<PathBuf>,
}

impl LoadedStart {
    /// An environment may be declared where only another one leads, so each is loaded in its turn.
    fn of(context: &BuildContext, start: HelmfileStart) -> Self {
        let mut loader = StateLoader::new(context);
        let mut states = BTreeMap::new();
        let mut next = Some(DEFAULT.to_owned());
        while let Some(name) = next {
            let mut loaded = loader.load_all(&start.files, &name);
            if loaded.is_empty() {
                let nested: Vec<RootedPath> =
                    loader.declared.get(&name).cloned().unwrap_or_default();
                loaded = loader.load_all(&nested, &name);
            }
            states.insert(name, loaded);
            let mut declared = loader.declared.keys();
            next = declared.find(|name| !states.contains_key(*name)).cloned();
        }
        states.retain(|_, loaded| !loaded.is_empty());
        if states.len() > 1 && !loader.declared.contains_key(DEFAULT) {
            states.remove(DEFAULT);
        }
        Self {
            start,
            states,
            reads: loader.reads,
            skipped: loader.skipped,
        }
    }

    fn names(&self, other: &Self) -> bool {
        let mut files = other.start.files.iter();
        self.start.name != other.start.name && files.all(|file| self.reads.contains(&file.path))
    }

    fn specs(&self, context: &BuildContext) -> Vec<BuildSpec> {
        let mut specs = Vec::new();
        for (environment, states) in &self.states {
            let target = if self.states.len() == 1 && environment == DEFAULT {
                self.start.name.clone()
            } else {
                format!("{}@{environment}", self.start.name)
            };
            specs.extend(spec::of_environment(context, states, &target));
        }
        let states = self.states.values().flatten();
        let rules = Vec::from_iter(states.flat_map(|state| state.environment.rules()));
        specs.extend(unpassed::specs(context, &rules, &specs));
        specs.extend(self.never_loaded(context));
        specs
    }

    fn files_used(&self, context: &BuildContext) -> BTreeSet<PathBuf> {
        let mut used = self.reads.clone();
        for spec in self.specs(context) {
            used.extend(spec.reads);
        }
        used
    }

    fn never_loaded(&self, context: &BuildContext) -> Vec<BuildSpec> {
        let loaded = self.states.values().flatten();
        let loaded: HashSet<_> = loaded.map(|state| &state.file).collect();
        let mut specs = Vec::new();
        for file in self.skipped.iter().filter(|file| !loaded.contains(file)) {
            let message = "helmfile skips this state for every environment that is declared";
            let help = "declare its environments in it, or `default` if it is deployed with none";
            let gap = lacks(Reason::Unused, &SourceSpan::file(file), message, help);
            specs.extend(spec::of_gaps(context, file, vec![gap]));
        }
        specs
    }
}

/// Those that no other names, and one of each cycle that none of those reaches.
fn outermost(starts: Vec<LoadedStart>) -> Vec<LoadedStart> {
    let named = starts.iter();
    let named = Vec::from_iter(named.map(|start| starts.iter().any(|other| other.names(start))));
    let mut ordered: Vec<_> = named.into_iter().zip(starts).collect();
    ordered.sort_by_key(|(is_named, _)| *is_named);
    let mut kept: Vec<LoadedStart> = Vec::new();
    for (_, start) in ordered {
        if !kept.iter().any(|other| other.names(&start)) {
            kept.push(start);
        }
    }
    kept
}

fn lacks(reason: Reason, site: &SourceSpan, message: impl Into<String>, help: &str) -> BuildGap {
    BuildGap::new(reason, site.clone(), message.into(), help)
}

/// For what the program would stop at.
fn refused(site: &SourceSpan, cause: impl std::fmt::Display) -> BuildGap {
    let message = format!("helmfile would refuse this: {cause}");
    lacks(Reason::BuildFailed, site, message, "mend it")
}
