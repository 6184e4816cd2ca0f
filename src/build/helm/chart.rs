//! What a chart's `Chart.yaml` says of it, and the files of values that belong to it.

use std::path::{Path, PathBuf};

use crate::build::BuildContext;
use crate::build::files::RootedPath;
use crate::deployed::{SourceSpan, Text, settings};
use crate::paths::has_extension;
use crate::yaml::Node;

pub const CHART_FILE: &str = "Chart.yaml";

pub fn is_chart_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == CHART_FILE)
}

pub struct Chart {
    pub folder: RootedPath,
    /// Its `Chart.yaml`.
    pub file: PathBuf,
    pub is_library: bool,
    pub(super) name: String,
    pub(super) dependencies: Vec<Dependency>,
}

pub(super) struct Dependency {
    pub name: String,
    /// The locked version, or else the range.
    pub version: String,
    pub repository: String,
    /// Where a `file://` repository leads.
    pub local: Option<RootedPath>,
    pub site: SourceSpan,
}

impl Chart {
    /// Reads a `Chart.yaml`. If it makes no sense, Helm will say so.
    pub fn survey(context: &BuildContext, file: &RootedPath) -> Self {
        let folder = file.join(file.path.parent().unwrap_or(&file.path));
        let about = document(context, &folder.join(CHART_FILE));
        let (path, about) = about.unwrap_or_else(|| (file.path.clone(), Node::default()));
        // Charts of `apiVersion: v1` list them in a file of their own.
        let dependencies = match document(context, &folder.join("requirements.yaml")) {
            Some((path, list)) => dependencies(context, &folder, &path, &list),
            None => dependencies(context, &folder, &path, &about),
        };
        Self {
            dependencies,
            is_library: about["type"].text() == "library",
            name: about["name"].text().into(),
            file: path,
            folder,
        }
    }

    /// The name that a release of it most likely has.
    pub fn release_name(&self) -> String {
        if settings::is_release_name(&self.name) {
            self.name.clone()
        } else {
            "release-name".into()
        }
    }

    pub fn has_template(&self, path: &Path) -> bool {
        path.strip_prefix(&self.folder.path)
            .is_ok_and(|below| below.starts_with("templates"))
    }

    /// Whether the other is a subchart or a local dependency of this one.
    pub fn includes(&self, other: &Self) -> bool {
        let below = other.folder.path.strip_prefix(&self.folder.path);
        let mut locals = self.dependencies.iter().flat_map(|one| &one.local);
        below.is_ok_and(|below| below.starts_with("charts") || below.starts_with("templates"))
            || locals.any(|local| local.path == other.folder.path)
    }

    /// The files of values that plainly belong to it: those that chart-testing installs it with, and those for
    /// environments.
    pub fn own_values(&self, context: &BuildContext) -> Vec<RootedPath> {
        let mut files = Vec::new();
        for folder in ["ci", ".", "values"] {
            if let Ok(found) = context.files.folder(&self.folder.join(folder)) {
                let children = context.files.children(&found).into_iter();
                files.extend(children.filter(|file| is_values_in(folder, &file.path)));
            }
        }
        files
    }
}

/// Those that `list`, the document in `file`, gives the chart in `folder`.
fn dependencies(
    context: &BuildContext,
    folder: &RootedPath,
    file: &Path,
    list: &Node,
) -> Vec<Dependency> {
    let mut locks = ["Chart.lock", "requirements.lock"].into_iter();
    let lock = locks.find_map(|name| document(context, &folder.join(name)));
    let mut locked = lock.unwrap_or_default().1["dependencies"].items().to_vec();
    let mut dependencies = Vec::new();
    for entry in list["dependencies"].items() {
        let (name, repository) = (entry["name"].text(), entry["repository"].text());
        // One chart may be listed several times, under aliases. The lock keeps their order.
        let position = locked
            .iter()
            .position(|pin| pin["name"].text() == name && pin["repository"].text() == repository);
        let pin = position.map(|at| locked.remove(at));
        let local = (repository.strip_prefix("file://")).map(|path| folder.join(path));
        dependencies.push(Dependency {
            name: name.into(),
            version: (pin.as_ref().unwrap_or(entry)["version"].scalar()).unwrap_or_default(),
            repository: repository.into(),
            local: local.map(|local| context.files.folder(&local).unwrap_or(local)),
            site: SourceSpan {
                text: Text::File(file.into()),
                span: entry.span,
            },
        });
    }
    dependencies
}

/// The real path of a file of settings, and what it says.
fn document(context: &BuildContext, place: &RootedPath) -> Option<(PathBuf, Node)> {
    let (path, _) = context.files.read(place).ok()?;
    Some((path, context.document_in(place)))
}

fn is_values_in(folder: &str, file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let is_named_so = match folder {
        "ci" => stem.ends_with("-values"),
        "values" => true,
        _ => {
            stem.starts_with("values-") || (stem.starts_with("values.") && stem != "values.schema")
        }
    };
    is_named_so && has_extension(file, &["yaml", "yml"])
}
