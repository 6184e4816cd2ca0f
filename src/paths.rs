//! What a file's path says of it. Nothing here asks the file system.

use std::path::{Component, Path, PathBuf};

/// The names under which kustomize looks for a kustomization.
pub const KUSTOMIZATION_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The names under which strew looks for its own configuration.
pub const CONFIGURATION_NAMES: [&str; 2] = ["strew.yaml", "strew.yml"];

pub fn is_configuration(path: &Path) -> bool {
    CONFIGURATION_NAMES.iter().any(|name| path.ends_with(name))
}

pub fn is_kustomization(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| KUSTOMIZATION_NAMES.iter().any(|known| name == *known))
}

/// The folder in which each file is a state of helmfile.
pub const HELMFILE_FOLDER: &str = "helmfile.d";

/// Whether helmfile takes it for a state without being told.
pub fn is_helmfile(path: &Path) -> bool {
    let path = path.to_string_lossy();
    if !path.contains("helmfile") {
        return false;
    }
    let path = Path::new(path.strip_suffix(".gotmpl").unwrap_or(&path));
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
    path.file_name().is_some_and(|name| name == "helmfile.yaml")
        || (folder == HELMFILE_FOLDER && has_extension(path, &["yaml", "yml"]))
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| {
        extensions
            .iter()
            .any(|extension| found.eq_ignore_ascii_case(extension))
    })
}

/// Resolves `.` and `..` in an absolute path.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// A path as reports show it, with `/` on every system.
pub fn show(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) {
        text.replace('\\', "/")
    } else {
        text.into_owned()
    }
}

/// The way to `path` from the folder `from`. Both are absolute.
pub fn relative(path: &Path, from: &Path) -> PathBuf {
    let mut way = PathBuf::new();
    for folder in from.ancestors() {
        if let Ok(below) = path.strip_prefix(folder) {
            return way.join(below);
        }
        way.push("..");
    }
    path.into()
}

/// Terraform or Jsonnet of the repository's own. strew runs neither, and only looks for placement in them.
pub fn is_foreign_code(path: &Path) -> bool {
    has_extension(
        path,
        &["tf", "tofu", "tfvars", "tftpl", "jsonnet", "libsonnet"],
    ) && !(path.iter()).any(|name| name == "vendor" || name == ".terraform")
}
