//! The APIs that CRDs add to a cluster. A controller tells each chart of them.

use std::collections::BTreeSet;

use super::object::documents;
use super::written::text_of;
use crate::build::files::RootedPath;
use crate::build::{Context, first_document};
use crate::yaml::Node;

const KIND: &str = "CustomResourceDefinition";

/// As `GROUP/VERSION` and `GROUP/VERSION/KIND`, for each CRD in a text.
pub fn defined_in(text: &str) -> BTreeSet<String> {
    let mut apis = BTreeSet::new();
    if !text.contains(KIND) {
        return apis;
    }
    for (_, document) in documents(text).filter(|(_, document)| document.contains(KIND)) {
        let root = without_schemas(document).or_else(|| first_document(document).ok());
        let Some(root) = root.filter(|root| root["kind"].text() == KIND) else {
            continue;
        };
        let spec = &root["spec"];
        for version in spec["versions"].items() {
            if version["served"].bool() != Some(false) {
                let api = format!("{}/{}", spec["group"].text(), version["name"].text());
                apis.insert(format!("{api}/{}", spec["names"]["kind"].text()));
                apis.insert(api);
            }
        }
    }
    apis
}

/// Nearly all of a CRD is its schemas, which are slow to parse. `None` if its layout is not the usual one.
fn without_schemas(document: &str) -> Option<Node> {
    const SCHEMA_INDENT: &str = "       ";
    let lines = document.split_inclusive('\n');
    let outer = String::from_iter(lines.filter(|line| !line.starts_with(SCHEMA_INDENT)));
    let root = first_document(&outer).ok()?;
    let spec = &root["spec"];
    let versions = spec["versions"].items();
    let is_whole = spec["names"]["kind"].str().is_some()
        && !versions.is_empty()
        && versions
            .iter()
            .all(|version| version["served"].bool().is_some());
    (is_whole || root["kind"].text() != KIND).then_some(root)
}

/// Those of the CRDs that Helm installs before a chart and its subcharts.
pub fn installed_with(context: &Context, chart: &RootedPath) -> BTreeSet<String> {
    let mut apis = BTreeSet::new();
    let files = context.files.below_except(chart, |path, is_folder| {
        let is_in_crds = path.iter().any(|name| name == "crds");
        !is_in_crds && !(is_folder && path.starts_with("charts"))
    });
    for name in files.unwrap_or_default() {
        if let Ok((_, file)) = context.files.read(&chart.join(name)) {
            apis.append(&mut defined_in(&file.text()));
        }
    }
    apis
}

/// Those of a build that was not made, since it yields nothing to judge.
pub fn defined_in_files(context: &Context, files: &[std::path::PathBuf]) -> BTreeSet<String> {
    let texts = files.iter().filter_map(|path| text_of(context, path));
    texts.flat_map(|text| defined_in(&text)).collect()
}
