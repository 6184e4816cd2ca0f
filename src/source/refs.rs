//! What git knows of a repository's names: its remotes, branches and tags.

use std::collections::BTreeSet;
use std::path::Path;

use super::git;

/// Where CI systems name the branch that a pull request is to be merged into.
const BASE_VARIABLES: [&str; 6] = [
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "CHANGE_TARGET",
];
const LOCAL: &str = "refs/heads/";
const REMOTE: &str = "refs/remotes/";
const TAGS: &str = "refs/tags/";

/// The addresses of every remote, as they are configured and as git would contact them.
pub fn remote_urls(root: &Path) -> Vec<String> {
    let configured = lines(
        root,
        &["config", "--get-regexp", r"^remote\..*\.(push)?url$"],
    );
    let contacted = lines(root, &["remote", "--verbose"]);
    let all = configured.iter().chain(&contacted);
    all.filter_map(|line| Some(line.split_whitespace().nth(1)?.into()))
        .collect()
}

fn lines(root: &Path, arguments: &[&str]) -> Vec<String> {
    let output = git::run(root, arguments).unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    output.lines().map(String::from).collect()
}

/// A repository's branches and tags. Outside git there are none.
#[derive(Default)]
pub struct Refs {
    /// Their whole names.
    names: BTreeSet<String>,
    /// The branches for which the work tree stands.
    current: BTreeSet<String>,
}

impl Refs {
    /// `base` is the revision that the user compares with, as in a `diff`.
    pub fn read(root: Option<&Path>, base: Option<&str>) -> Self {
        let mut refs = Self::default();
        let format = "--format=%(refname) %(symref) %(HEAD)";
        let listed = root.map(|root| lines(root, &["for-each-ref", format, LOCAL, REMOTE, TAGS]));
        let mut knows_default = false;
        for line in listed.unwrap_or_default() {
            let mut fields = line.split(' ');
            let [name, target, mark] = [(); 3].map(|()| fields.next().unwrap_or_default());
            if name.starts_with(REMOTE) && !target.is_empty() {
                knows_default = true;
                refs.current.extend(branch_of(target));
            } else if mark == "*" {
                refs.current.extend(branch_of(name));
            }
            refs.names.insert(name.into());
        }
        if !knows_default {
            refs.current.extend(["main".into(), "master".into()]);
        }
        let bases = BASE_VARIABLES.iter().flat_map(std::env::var);
        refs.current
            .extend(bases.map(|base| base.trim_start_matches(LOCAL).into()));
        if let Some(name) = base {
            let spellings = ["", LOCAL, REMOTE].map(|prefix| format!("{prefix}{name}"));
            let known = spellings.iter().find(|whole| refs.names.contains(*whole));
            refs.current
                .extend(known.and_then(|whole| branch_of(whole)));
        }
        refs
    }

    /// Whether the files at hand are what this revision has, or is about to get.
    pub fn is_work_tree(&self, name: &str) -> bool {
        name == "HEAD" || self.current.contains(name.trim_start_matches(LOCAL))
    }

    /// The ref that has a branch or a tag of the remote's. A local branch may be behind, so it comes last.
    pub fn find(&self, name: &str) -> Option<&str> {
        let branch = name.trim_start_matches(LOCAL);
        let tracking = self.below(REMOTE);
        let mut tracking = tracking.filter(|whole| branch_of(whole).as_deref() == Some(branch));
        let spellings = [
            format!("{REMOTE}origin/{branch}"),
            format!("{TAGS}{name}"),
            name.into(),
        ];
        let exact = spellings.iter().find_map(|whole| self.names.get(whole));
        exact
            .or_else(|| tracking.next())
            .or_else(|| self.names.get(&format!("{LOCAL}{branch}")))
            .map(String::as_str)
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.below(TAGS).map(|whole| &whole[TAGS.len()..])
    }

    fn below(&self, prefix: &'static str) -> impl Iterator<Item = &String> {
        let from_prefix = self.names.range(prefix.to_owned()..);
        from_prefix.take_while(move |whole| whole.starts_with(prefix))
    }
}

fn branch_of(whole_name: &str) -> Option<String> {
    if let Some(tracked) = whole_name.strip_prefix(REMOTE) {
        return Some(tracked.split_once('/')?.1.into());
    }
    whole_name.strip_prefix(LOCAL).map(String::from)
}
