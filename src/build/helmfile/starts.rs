//! Which files are states: by their names, or by their content, since `-f` takes any name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::build::discover::listed;
use crate::build::files::RootedPath;
use crate::build::{BuildContext, BuildScope};
use crate::paths::{HELMFILE_FOLDER, is_helmfile};
use crate::yaml::Documents;

/// The states of one run of helmfile.
pub struct HelmfileStart {
    /// Its targets are named for it.
    pub name: String,
    pub files: Vec<RootedPath>,
}

pub fn find(context: &BuildContext, scope: &BuildScope) -> Vec<HelmfileStart> {
    let mut files = listed(context, scope, is_helmfile);
    let by_content = scope.declaring.iter().filter(|path| !is_helmfile(path));
    files.extend(by_content.map(|path| context.top.join(path)));
    among(context, files)
}

/// Those that may use one of these files: all of the repository's. Outside git, where nothing says how far to look,
/// they are those in the folders above the files.
pub fn around(context: &BuildContext, paths: &[PathBuf]) -> Vec<HelmfileStart> {
    let tree = &context.files.tree;
    let mut files = Vec::from_iter(paths.iter().map(|path| context.top.join(path)));
    if let Some(root) = &tree.root {
        let inputs = tree.list(root).ok().flatten().unwrap_or_default();
        files.extend(inputs.iter().map(|input| context.top.join(&input.path)));
    } else {
        for folder in BTreeSet::from_iter(paths.iter().flat_map(|path| path.ancestors())) {
            for pattern in ["*.y*ml*", "helmfile.d/*"] {
                files.extend(context.expand(&context.top.join(folder), pattern));
            }
        }
    }
    files.retain(|file| context.is_of_revision(&file.path));
    files.sort_by(|left, right| left.path.cmp(&right.path));
    files.dedup();
    tree.prefetch(files.iter().map(|file| file.path.as_path()));
    among(context, files)
}

fn among(context: &BuildContext, files: Vec<RootedPath>) -> Vec<HelmfileStart> {
    let mut by_path = BTreeMap::<PathBuf, Vec<RootedPath>>::new();
    for file in files {
        if is_helmfile(&file.path) {
            let folder = file.path.parent();
            let folder = folder.filter(|folder| folder.ends_with(HELMFILE_FOLDER));
            let path = folder.unwrap_or(&file.path).to_owned();
            by_path.entry(path).or_default().push(file);
        } else if has_state(context, &file) {
            by_path.insert(file.path.clone(), vec![file]);
        }
    }
    let starts = by_path.iter().map(|(path, files)| HelmfileStart {
        name: context.show(&name_among(path, &by_path)),
        files: files.clone(),
    });
    starts.collect()
}

/// The three default names are all `helmfile`, so that a target keeps its name when one becomes another.
fn name_among(path: &Path, starts: &BTreeMap<PathBuf, Vec<RootedPath>>) -> PathBuf {
    let defaults = ["helmfile.yaml", "helmfile.yaml.gotmpl", HELMFILE_FOLDER];
    let mut present = defaults.map(|name| path.with_file_name(name)).to_vec();
    present.retain(|other| starts.contains_key(other));
    if present == [path] {
        return path.with_file_name("helmfile");
    }
    path.into()
}

fn has_state(context: &BuildContext, file: &RootedPath) -> bool {
    // The values of a chart that deploys other charts look much the same.
    let name = file.path.file_name().unwrap_or_default();
    let is_values = name.as_encoded_bytes().starts_with(b"values");
    !is_values && may_be_state(&context.text_in(file))
}

/// Whether a file can be a state, a base or values. A manifest is none, and so is checked without a search for states.
pub fn may_be_of_state(context: &BuildContext, path: &Path) -> bool {
    let text = context.text_at(path);
    let mut keys = ["apiVersion:", "kind:"].into_iter();
    let is_manifest = keys.all(|key| text.lines().any(|line| line.starts_with(key)));
    !text.is_empty() && !is_manifest && !text.contains("\"apiVersion\"")
}

/// Whether a file is no YAML, and no template either.
pub fn is_broken(context: &BuildContext, path: &Path) -> bool {
    let text = context.text_at(path);
    !text.contains("{{") && Documents::new(&text).any(|document| document.root.is_err())
}

/// Whether a text has no `kind`, and lists `helmfiles`, or `releases` with charts. It goes by lines, since a state may
/// be a template.
pub fn may_be_state(text: &str) -> bool {
    let has_releases =
        has_list(text, "releases:") && (text.contains("chart:") || text.contains("inherit:"));
    (has_releases || has_list(text, "helmfiles:"))
        && !text.lines().any(|line| line.starts_with("kind:"))
}

fn has_list(text: &str, key: &str) -> bool {
    text.contains(key)
        && text.match_indices(key).any(|(at, _)| {
            let mut lines = text[at + key.len()..].lines().map(str::trim);
            let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
            (at == 0 || text[..at].ends_with('\n'))
                && first.is_some_and(|line| line.starts_with(['-', '[']) || line.starts_with("{{"))
        })
}

/// The keys under `environments`, though a condition of the template may hide them from any one rendering.
pub fn environments_in(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    let (mut is_inside, mut first_indent) = (false, None);
    for line in text.lines() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if content.is_empty() || content.starts_with('#') || content.starts_with("{{") {
            continue;
        }
        if indent == 0 {
            (is_inside, first_indent) = (content.starts_with("environments:"), None);
        } else if is_inside
            && indent == *first_indent.get_or_insert(indent)
            && let Some((name, _)) = content.split_once(':')
            && !name.contains(['{', '<'])
        {
            names.push(name.trim_matches(['"', '\'']).into());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_is_known_by_a_list_at_its_top() {
        for (text, is_state) in [
            ("releases:\r\n  # none yet\r\n  - chart: a\r\n", true),
            ("releases:\n{{ range .Values.all }}\n  - chart: a\n", true),
            ("helmfiles: [a.yaml]\n", true),
            ("releases:\n  web:\n    chart: a\n", false),
            ("releases:\n  - version: 1\n", false),
            ("build:\n  releases:\n  - chart: a\n", false),
            ("kind: Bundle\nreleases:\n  - chart: a\n", false),
        ] {
            assert_eq!(may_be_state(text), is_state, "{text}");
        }
    }

    #[test]
    fn environments_are_found_on_both_sides_of_a_condition() {
        let text = "environments:\n  {{ if a }}\n  one:\n    values: []\n  {{ else }}\n  'two': {}\n  {{ end }}\nreleases:\n  no: 1\n";
        assert_eq!(environments_in(text), ["one", "two"]);
    }
}
