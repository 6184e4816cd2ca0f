//! The rule about a folder that Flux lists by itself.

use super::{Finding, Findings};
use crate::manifests::{Built, Manifests};

rules! {
    /// A YAML file that is no Kubernetes object, in a folder that Flux deploys without a kustomization.
    ///
    /// Flux lists every `.yaml` and `.yml` file below such a folder. If one has no `kind` or no `metadata.name`, it
    /// applies nothing at all. A file of values, or `strew.yaml` under `path: ./`, is enough.
    STRAY_FILE = "build-stray-file", Error;
}

pub fn check<'a>(manifests: &Manifests, builds: impl Iterator<Item = &'a Built>) -> Vec<Finding> {
    let mut findings = Findings::new(manifests, None);
    for built in builds {
        for site in &built.build.stray_files {
            let Some(file) = manifests.file_with(site) else {
                continue;
            };
            let message = format!(
                "this is no Kubernetes object, so Flux refuses all of {}",
                built.build.name
            );
            findings
                .report_text(&STRAY_FILE, file, site.span, message)
                .label("it needs a `kind` and a `metadata.name`")
                .help("move the file, or name it in a `.sourceignore` file in its folder or above, together with `.github/` and `.sops.yaml`, since any pattern there turns Flux's default ones off");
        }
    }
    findings.into_vec()
}
