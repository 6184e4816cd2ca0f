//! The files that the source controller leaves out of an artifact: links, and what its patterns match.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::build::files::{Files, RootedPath};
use crate::build::lock;
use crate::paths::{normalise, show};
use crate::yaml::Node;

pub const IGNORE_FILE: &str = ".sourceignore";

/// What a source drops when it has no pattern of its own.
static DEFAULTS: LazyLock<Gitignore> = LazyLock::new(|| {
    let patterns = ".github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml \
        codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml \
        *.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip";
    matcher(patterns.split(' '))
});

/// The patterns of each folder's `.sourceignore`. All sources share them, since compiling them is slow.
pub type IgnoreFiles = Arc<Mutex<HashMap<PathBuf, Arc<Gitignore>>>>;

#[derive(Clone, Debug)]
pub struct SourceIgnore {
    top: RootedPath,
    /// The source's `spec.ignore`.
    own: Arc<Gitignore>,
    /// The source's `spec.sparseCheckout`: if there are any, a path must begin with one.
    sparse: Vec<String>,
    ignore_files: IgnoreFiles,
}

impl SourceIgnore {
    pub const HELP: &str =
        "see that no link, `.sourceignore`, `ignore` or `sparseCheckout` keeps it from Flux";

    /// `source` is the spec of the source whose files begin at `top`.
    pub fn new(top: &RootedPath, source: &Node, ignore_files: &IgnoreFiles) -> Self {
        let mut sparse = source["sparseCheckout"].scalars();
        // What is included comes whatever is checked out, and may lie anywhere.
        sparse.retain(|_| source["include"].is_null());
        Self {
            top: top.join(normalise(&top.path)),
            own: Arc::new(matcher(source["ignore"].text().lines())),
            sparse,
            ignore_files: ignore_files.clone(),
        }
    }

    pub fn top(&self) -> &Path {
        &self.top.path
    }

    /// A later pattern wins. Unlike in git, it can bring back a file whose folder is ignored.
    pub fn drops(&self, files: &Files, file: &Path) -> bool {
        let file = normalise(file);
        let Ok(below_top) = file.strip_prefix(self.top()) else {
            return false;
        };
        let name = show(below_top);
        let mut kept = self
            .sparse
            .iter()
            .map(|folder| folder.trim_start_matches("./"));
        if !self.sparse.is_empty() && !kept.any(|folder| name.starts_with(folder)) {
            return true;
        }
        let mut matchers = vec![(self.own.clone(), below_top)];
        for path in file.ancestors().take(below_top.iter().count()) {
            if files.is_link(path) {
                return true;
            }
            let folder = path.parent().unwrap_or(path);
            let below = file.strip_prefix(folder).unwrap_or(below_top);
            matchers.push((self.patterns_in(files, folder), below));
        }
        if matchers.iter().all(|(matcher, _)| matcher.is_empty()) {
            let verdict = DEFAULTS.matched_path_or_any_parents(below_top, false);
            return verdict.is_ignore();
        }
        let mut verdicts = matchers
            .iter()
            .map(|(matcher, path)| matcher.matched_path_or_any_parents(path, false));
        let verdict = verdicts.find(|verdict| !verdict.is_none());
        verdict.is_some_and(|verdict| verdict.is_ignore())
    }

    fn patterns_in(&self, files: &Files, folder: &Path) -> Arc<Gitignore> {
        let mut known = lock(&self.ignore_files);
        let patterns = known.entry(folder.into()).or_insert_with(|| {
            let read = files.read(&self.top.join(folder.join(IGNORE_FILE)));
            let text = read.map(|(_, file)| file.text()).unwrap_or_default();
            Arc::new(matcher(text.lines()))
        });
        patterns.clone()
    }
}

/// It takes paths from the folder that the patterns are for.
fn matcher<'a>(patterns: impl Iterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in patterns {
        // As in git, a pattern that makes no sense matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
