//! `strew init`

use std::collections::HashMap;
use std::path::Path;

use super::{Outcome, console, input, write};
use crate::deployed::SourceSpan;
use crate::failure::{Failure, Result};
use crate::lint::{self, Purpose, Suppression, result::CoverageRecord};
use crate::paths::CONFIGURATION_NAMES;
use crate::report;
use crate::source::Revision;
use crate::workspace::{Opened, Workspace};

const FILE: &str = CONFIGURATION_NAMES[0];

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> Result<Outcome> {
    let workspace = load_with_settings_file()?;
    let project = &workspace.project;
    let coverage = CoverageRecord::new(
        project,
        &lint::run(project, Purpose::Check(Suppression::Audited)).coverage,
    );
    let flux_folder = folder_that_flux_would_refuse(&workspace);
    let text = report::init::settings_file(&coverage, flux_folder);
    write::report(Path::new(FILE), &text)?;
    console::inform(&report::init::summary(&coverage));
    if let Some(name) = flux_folder {
        console::remark(&format!("warning: {}\n", report::init::flux_warning(name)));
    }
    Ok(Outcome::Fine)
}

/// The repository as it will be once the file holds a setting.
fn load_with_settings_file() -> Result<Workspace> {
    let request = input::BuildFlags::default().request(&[]);
    let Opened { tree, config } = request.open(&Revision::WorkTree)?;
    // A link that leads nowhere is no configuration, but it is still the user's.
    let in_the_way = Path::new(FILE).symlink_metadata().is_ok().then_some(FILE);
    if let Some(name) = config.name.as_deref().or(in_the_way) {
        return Err(
            Failure::new(format!("there is a {name} already, so nothing was written"))
                .help("`strew check --pedantic` prints the settings that would close its gaps"),
        );
    }
    let texts = HashMap::from([(tree.cwd.join(FILE), "rules: {}\n".to_owned())]);
    let opened = Opened {
        tree: tree.with_texts(texts),
        config,
    };
    let listing = request.list(&opened, &Revision::WorkTree)?;
    request.read(opened, listing)
}

/// The name of a build for which Flux lists this folder by itself, and would take the file for a manifest.
fn folder_that_flux_would_refuse(workspace: &Workspace) -> Option<&str> {
    let file = SourceSpan::file(&workspace.tree.cwd.join(FILE));
    let mut builds = workspace
        .project
        .manifests
        .builds
        .iter()
        .map(|built| &built.build);
    let refused = builds.find(|build| {
        build
            .stray_files
            .iter()
            .any(|stray| stray.text == file.text)
    })?;
    Some(&refused.name)
}
