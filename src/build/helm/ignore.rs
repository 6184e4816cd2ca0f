//! `.helmignore`. What it names is not copied, which matters where a chart is the top of a repository.

use std::path::{Path, PathBuf};

use crate::build::globs::{GlobDialect, GoGlob};
use crate::paths::show;

pub const FILE: &str = ".helmignore";

#[derive(Default)]
pub struct HelmIgnore {
    patterns: Vec<Pattern>,
    /// The subchart that they are applied to, relative to the chart that has them.
    subchart: PathBuf,
}

#[derive(Clone)]
struct Pattern {
    glob: GoGlob,
    /// It has no slash, and so stands for a name at any depth.
    is_name: bool,
    is_folder: bool,
}

impl HelmIgnore {
    /// `None` if it has a negation, or anything else that is better left to Helm.
    pub fn parse(text: &str) -> Option<Self> {
        let mut patterns = Vec::new();
        for line in text.lines().map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if line.starts_with('!') || line.contains("**") {
                return None;
            }
            let pattern = line.strip_suffix('/').unwrap_or(line);
            patterns.push(Pattern {
                glob: GoGlob::new(pattern.trim_start_matches('/'), GlobDialect::PathMatch)?,
                is_name: !pattern.contains('/'),
                is_folder: line.ends_with('/'),
            });
        }
        Some(Self {
            patterns,
            subchart: PathBuf::new(),
        })
    }

    /// The same rules, for paths that are relative to a subchart.
    pub fn within(&self, subchart: &Path) -> Self {
        Self {
            patterns: self.patterns.clone(),
            subchart: self.subchart.join(subchart),
        }
    }

    /// `path` is relative to the chart.
    pub fn holds(&self, path: &Path, is_folder: bool) -> bool {
        // Once applied, the rules are kept from Helm, which would apply them to the unpacked dependencies too.
        if path == Path::new(FILE) {
            return true;
        }
        let path = &self.subchart.join(path);
        let name = Path::new(path.file_name().unwrap_or_default());
        self.patterns.iter().any(|pattern| {
            let subject = if pattern.is_name { name } else { path };
            (is_folder || !pattern.is_folder) && pattern.glob.is_match(&show(subject))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_names_paths_and_folders() {
        let ignored = HelmIgnore::parse("# notes\r\n*.md\r\n/top\r\nci/\r\ntemplates/old-*\r\n")
            .unwrap_or_default();

        assert!(
            ignored.holds(Path::new("docs/a.md"), false)
                && ignored.holds(Path::new("top"), false)
                && ignored.holds(Path::new("a/ci"), true)
        );
        assert!(ignored.holds(Path::new("templates/old-a.yaml"), false));
        assert!(
            !ignored.holds(Path::new("a/top"), false)
                && !ignored.holds(Path::new("ci"), false)
                && !ignored.holds(Path::new("a/templates/old-a.yaml"), false)
        );
    }
}
