//! The subcharts that helmfile's `dependencies` add to a chart.

use std::path::Path;

use serde_json::json;

use super::chart::Chart;
use super::copy;
use crate::build::files::FileBytes;
use crate::build::first_document;
use crate::build::inputs::BuildInputs;
use crate::build::job::Job;
use crate::build::spec::Subchart;
use crate::deployed::SourceSpan;
use crate::yaml;

/// Copies the subcharts into the job's chart, and lists them as its dependencies.
pub fn add_subcharts(
    inputs: &mut BuildInputs,
    job: &mut Job,
    subcharts: &[Subchart],
    site: &SourceSpan,
) {
    let folder = Path::new(copy::FOLDER);
    let about = job.files.get(&folder.join("Chart.yaml"));
    let Some(Ok(mut about)) = about.map(|file| first_document(&file.text())) else {
        let cause = "strew adds `dependencies` only to a chart that is a folder".into();
        return inputs.refuse(cause, "unpack the chart", site);
    };
    for (index, subchart) in subcharts.iter().enumerate() {
        let to = folder.join(format!("charts/added-{index}"));
        copy::copy(inputs, job, &subchart.folder, &to, site);
        let name =
            Chart::survey(inputs.context, &subchart.folder.join("Chart.yaml")).release_name();
        let key = if subchart.alias.is_empty() {
            &name
        } else {
            &subchart.alias
        };
        let entry = json!({"name": name, "version": ">=0.0.0-0", "alias": key, "condition": format!("{key}.enabled")});
        about.slot("dependencies").list().push(entry.into());
    }
    job.files.insert(
        folder.join("Chart.yaml"),
        FileBytes::new(yaml::write(&about)),
    );
}
