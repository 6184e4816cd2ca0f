//! Lists of globs, which are relative to the configuration file.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};

use super::SettingError;
use crate::yaml;

#[derive(Clone, Default)]
pub struct Globs {
    pub patterns: Vec<String>,
    set: GlobSet,
    /// A file is matched by its path below the first of these that holds it.
    bases: Vec<PathBuf>,
}

impl Globs {
    /// `at` is where the patterns are written.
    pub(super) fn new(
        patterns: Vec<String>,
        bases: &[PathBuf],
        at: yaml::Path,
    ) -> Result<Self, SettingError> {
        let mut set = GlobSet::builder();
        for (index, pattern) in patterns.iter().enumerate() {
            set.add(compile(pattern).map_err(|cause| (at.then(index), cause))?);
        }
        Ok(Self {
            set: set.build().map_err(|error| (at, error.to_string()))?,
            patterns,
            bases: bases.to_vec(),
        })
    }

    /// Whether a pattern matches the file or a folder above it.
    pub fn holds(&self, path: &Path) -> bool {
        if self.patterns.is_empty() {
            return false;
        }
        let mut below = self.bases.iter().flat_map(|base| path.strip_prefix(base));
        let mut parts = below.next().into_iter().flat_map(Path::ancestors);
        parts.any(|part| part.file_name().is_some() && self.set.is_match(part))
    }

    /// Whether a pattern matches a target's name, or what stands before a slash in it.
    pub(super) fn holds_name(&self, name: &str) -> bool {
        Path::new(name)
            .ancestors()
            .any(|part| self.set.is_match(part))
    }
}

fn compile(written: &str) -> Result<Glob, String> {
    let pattern = match written.trim_start_matches("./").trim_matches('/') {
        "" | "." if !written.is_empty() => "**",
        pattern => pattern,
    };
    if pattern.split('/').any(|part| part == "..") {
        return Err("a pattern cannot leave the folder of this file".into());
    }
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.map_err(|error| error.to_string())
}
