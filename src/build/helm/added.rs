//! What helmfile adds to a chart: more subcharts, or a `Chart.yaml` for a folder of templates.

use std::path::Path;

use serde_json::json;

use super::chart::{self, Chart};
use crate::build::draft::BuildInputs;
use crate::build::files::{File, RootedPath};
use crate::build::first_document;
use crate::build::job::Job;
use crate::build::recipe::Subchart;
use crate::deployed::{Role, SourceSpan};
use crate::yaml;

/// Makes a chart of templates alone, and gives its name in the job.
pub fn chart_of(
    draft: &mut BuildInputs,
    job: &mut Job,
    templates: &[RootedPath],
    site: &SourceSpan,
) -> String {
    let folder = Path::new(chart::FOLDER);
    let about = json!({"apiVersion": "v2", "name": "manifests", "version": "0.0.0"});
    job.files
        .insert(folder.join("Chart.yaml"), File::new(about.to_string()));
    for place in templates {
        if let Some((path, file)) = draft.read(place, site) {
            draft.add_file_layer(Role::Template, &path, &file);
            let name = path.strip_prefix(&place.bound).unwrap_or(&path);
            job.files.insert(folder.join("templates").join(name), file);
        }
    }
    chart::FOLDER.into()
}

/// Copies the subcharts into the job's chart, and lists them as its dependencies.
pub fn add_subcharts(
    draft: &mut BuildInputs,
    job: &mut Job,
    subcharts: &[Subchart],
    site: &SourceSpan,
) {
    let folder = Path::new(chart::FOLDER);
    let about = job.files.get(&folder.join("Chart.yaml"));
    let Some(Ok(mut about)) = about.map(|file| first_document(&file.text())) else {
        let cause = "strew adds `dependencies` only to a chart that is a folder".into();
        return draft.refuse(cause, "unpack the chart", site);
    };
    for (index, subchart) in subcharts.iter().enumerate() {
        let to = folder.join(format!("charts/added-{index}"));
        chart::copy(draft, job, &subchart.folder, &to, site);
        let name = Chart::survey(draft.context, &subchart.folder.join("Chart.yaml")).release_name();
        let key = if subchart.alias.is_empty() {
            &name
        } else {
            &subchart.alias
        };
        let entry = json!({"name": name, "version": ">=0.0.0-0", "alias": key, "condition": format!("{key}.enabled")});
        about.slot("dependencies").list().push(entry.into());
    }
    job.files
        .insert(folder.join("Chart.yaml"), File::new(yaml::write(&about)));
}
