//! The APIs that CRDs add to a cluster. A controller tells each chart of them.

use std::collections::BTreeSet;

use super::object::documents;

use crate::build::BuildContext;
use crate::build::files::RootedPath;
use crate::yaml::Documents;

const KIND: &str = "CustomResourceDefinition";

/// As `GROUP/VERSION` and `GROUP/VERSION/KIND`, for each CRD in a text.
pub fn defined_in(text: &str) -> BTreeSet<String> {
    let mut apis = BTreeSet::new();

    let candidates = documents(text).filter(|(_, document)| document.contains(KIND));
    for document in candidates.flat_map(|(_, document)| Documents::without_schemas(document)) {
        let root = document.root.unwrap_or_default();
        if root["kind"].text() != KIND {
            continue;
        }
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

/// Those of the CRDs that Helm installs before a chart and its subcharts.
pub fn installed_with(context: &BuildContext, chart: &RootedPath) -> BTreeSet<String> {
    let mut apis = BTreeSet::new();
    let files = context.files.below_except(chart, |path, is_folder| {
        let is_in_crds = path.iter().any(|name| name == "crds");
        let is_subchart = is_folder && path.starts_with("charts");
        !is_in_crds && !is_subchart
    });
    for name in files.unwrap_or_default() {
        apis.append(&mut defined_in(&context.text_in(&chart.join(name))));
    }
    apis
}
