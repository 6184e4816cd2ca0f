//! The paths that a glob stands for.

use std::path::Path;

use super::BuildContext;
use super::files::{RootedPath, Unreadable};
use super::globs::{GlobDialect, GoGlob};
use crate::paths::show;

const MARKS: [char; 4] = ['*', '?', '[', '{'];
/// Links, or `..` after `*`, can make a small tree look endless.
const MAX_MATCHES: usize = 100_000;

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(MARKS)
}

impl BuildContext {
    /// The files and folders that Go's `filepath.Glob` finds, in order.
    pub fn expand(&self, from: &RootedPath, pattern: &str) -> Vec<RootedPath> {
        let mut found = vec![from.clone()];
        for part in Path::new(pattern) {
            let parents = found.iter();
            let children = parents.flat_map(|parent| self.children_matching(parent, part.as_ref()));
            found = children.take(MAX_MATCHES).collect();
        }
        found.retain(|place| self.files.resolve(place).is_ok());
        found
    }

    fn children_matching(&self, parent: &RootedPath, part: &Path) -> Vec<RootedPath> {
        let pattern = part.to_string_lossy();
        if !is_glob(&pattern) {
            return vec![parent.join(part)];
        }
        let glob = GoGlob::new(&pattern, GlobDialect::PathMatch);
        let (Some(glob), Ok(folder)) = (glob, self.files.folder(parent)) else {
            return Vec::new();
        };
        let children = self.files.children(&folder);
        let names = children.iter().filter_map(|child| child.path.file_name());
        names
            .filter(|name| glob.is_match(&name.to_string_lossy()))
            .map(|name| parent.join(name))
            .collect()
    }

    /// The files that match in a dialect whose patterns can cross folders, relative to `from`. A folder's own files
    /// come before those of its subfolders.
    pub fn files_matching(
        &self,
        from: &RootedPath,
        pattern: &str,
        dialect: GlobDialect,
    ) -> Result<Vec<String>, Unreadable> {
        let literal = pattern.split(MARKS).next().unwrap_or_default();
        let (folder, rest) = pattern.split_at(literal.rfind('/').map_or(0, |at| at + 1));
        let rest = if rest.is_empty() { "*" } else { rest };
        let Some(glob) = GoGlob::new(rest, dialect) else {
            return Err(Unreadable::Other("is no glob".into()));
        };
        let mut names = match self.files.below(&from.join(folder)) {
            Err(Unreadable::Absent) => Vec::new(),
            names => names?,
        };
        names.retain(|name| glob.is_match(&show(name)));
        names.sort_by(|left, right| (left.parent(), left).cmp(&(right.parent(), right)));
        let names = names.iter().map(|name| format!("{folder}{}", show(name)));
        Ok(names.collect())
    }
}
