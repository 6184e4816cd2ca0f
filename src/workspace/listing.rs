//! The files that a command is asked about.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::files::unlisted;
use super::parsed::ParsedFiles;
use super::{Opened, Request, is_stdin};
use crate::build::Builder;
use crate::config::{Config, Globs};
use crate::failure::{Failure, Result};
use crate::lint::FileReach;
use crate::paths::{is_helmfile, is_kustomization};
use crate::source::{Input, Tree};

#[derive(Clone, Default)]
pub struct Listing {
    pub(super) inputs: Vec<Input>,
    /// The paths that were given, made absolute.
    pub(super) starts: Vec<PathBuf>,
    /// Kustomizations outside the declared target that was asked for. They still tell which of its files are patches.
    pub(super) bystanders: Vec<Input>,
    /// Only the files of a declared target are listed.
    pub(super) is_narrowed: bool,
    /// The paths that were given and do not exist.
    pub missing: Vec<PathBuf>,
    /// For one that is read many times.
    pub(super) parsed: Option<Arc<ParsedFiles>>,
}

impl Listing {
    pub fn of_stream(input: Input) -> Self {
        Self {
            inputs: vec![input],
            ..Self::default()
        }
    }

    /// A file in a folder is left out only if all of `configs` exclude it.
    pub fn new(
        opened: &Opened,
        request: &Request,
        paths: &[PathBuf],
        configs: &[&Config],
    ) -> Result<Self> {
        let here = [default_path(opened, request)];
        let paths = if paths.is_empty() { &here } else { paths };
        let mut listing = Self::default();
        for path in paths.iter().filter(|path| !is_stdin(path)) {
            match opened.tree.list(path)? {
                Some(found) => listing.inputs.extend(found),
                None => listing.missing.push(path.clone()),
            }
            listing.starts.push(opened.tree.absolute(path));
        }
        let excluded = listing.inputs.extract_if(.., |input| {
            !input.named
                && configs
                    .iter()
                    .all(|config| config.exclude.holds(&input.path))
        });
        for input in excluded {
            tracing::debug!("skipped {}: it is under `exclude`", input.name);
        }
        if let Some(name) = &request.target {
            let mut configs = [&opened.config].into_iter().chain(configs.iter().copied());
            if let Some(globs) = configs.find_map(|config| config.targets.get(name)) {
                listing.narrow(name, globs)?;
            }
        }
        if paths.iter().any(|path| is_stdin(path)) {
            listing.inputs.push(standard_input(request)?);
        }
        Ok(listing)
    }

    fn narrow(&mut self, target: &str, globs: &Globs) -> Result<()> {
        for outside in self
            .inputs
            .extract_if(.., |input| !globs.holds(&input.path))
        {
            if outside.named {
                return Err(Failure::new(format!(
                    "{} is not in the target `{target}`",
                    outside.name
                )));
            }
            if is_kustomization(&outside.path) {
                self.bystanders.push(outside);
            }
        }
        self.is_narrowed = true;
        Ok(())
    }

    /// Adds those of another listing's files that are `wanted`.
    pub(super) fn add(&mut self, other: Listing, wanted: impl Fn(&Path) -> bool) {
        self.inputs
            .extend(other.inputs.into_iter().filter(|input| wanted(&input.path)));
    }

    /// A helmfile state or a file of its values means nothing by itself. So one that was named is taken as a walk would
    /// find it, and brings the states that use it.
    pub(super) fn add_helmfile_states(
        &mut self,
        tree: &Tree,
        config: &Config,
        builder: Builder,
    ) -> Result<()> {
        let named = self.inputs.iter().filter(|input| input.named);
        let named = Vec::from_iter(named.map(|input| input.path.clone()));
        let files = builder.helmfile_files(&named);
        for input in self.inputs.iter_mut().filter(|input| input.named) {
            input.named = !files.contains(&input.path);
        }
        for path in files.iter().filter(|path| !config.exclude.holds(path)) {
            self.inputs.extend(unlisted(tree, path)?);
        }
        Ok(())
    }

    /// The files that an edit reaches, if those are few enough to be worth reading by themselves. Otherwise all.
    pub(super) fn within(&self, reach: &FileReach) -> Self {
        let Some(files) = &reach.files else {
            return self.clone();
        };
        let inputs = self.inputs.iter();
        let inputs = Vec::from_iter(inputs.filter(|input| files.contains(input.path.as_os_str())));
        if inputs.len() >= self.inputs.len() / 2 {
            return self.clone();
        }
        Self {
            inputs: inputs.into_iter().cloned().collect(),
            starts: self.starts.clone(),
            ..Self::default()
        }
    }

    pub(super) fn has_builds(&self) -> bool {
        let paths = self.inputs.par_iter().map(|input| &input.path);
        paths
            .any(|path| is_kustomization(path) || is_helmfile(path) || path.ends_with("Chart.yaml"))
    }

    /// By path, and each file once.
    pub(super) fn sort(&mut self) {
        self.inputs.par_sort_unstable_by(|a, b| {
            let by_path = a.path.as_os_str().cmp(b.path.as_os_str());
            by_path
                .then(b.named.cmp(&a.named))
                .then(a.name.cmp(&b.name))
        });
        self.inputs
            .dedup_by(|later, first| later.path.as_os_str() == first.path.as_os_str());
    }

    /// The listing must be sorted.
    pub(super) fn position(&self, path: &Path) -> Option<usize> {
        self.inputs
            .binary_search_by(|input| input.path.as_os_str().cmp(path.as_os_str()))
            .ok()
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        self.position(path).is_some()
    }
}

/// The working folder. But a target is all of its files, from whichever folder it is asked for.
fn default_path(opened: &Opened, request: &Request) -> PathBuf {
    let here = PathBuf::from(".");
    match &opened.config.name {
        Some(file) if request.target.is_some() && request.config.is_none() => {
            here.join(Path::new(file).parent().unwrap_or(Path::new("")))
        }
        _ => here,
    }
}

/// No bytes are what a failed `helm template` or `kustomize build` leaves in a pipe.
fn standard_input(request: &Request) -> Result<Input> {
    let input = Input::stream(std::io::stdin().lock())?;
    if input.bytes().is_empty() && !request.allow_empty {
        return Err(Failure::new("standard input is empty").help(
            "check the command before this one, or pass `--allow-empty` if that is expected",
        ));
    }
    Ok(input)
}
