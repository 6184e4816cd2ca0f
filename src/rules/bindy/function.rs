//! strew's own function, where it would fail a kustomization's build.

use std::collections::BTreeSet;

use crate::deployed::function::FunctionOutcome;
use crate::manifests::Provenance;
use crate::model::Model;
use crate::rules::{Findings, Rule};

rules! {
    /// A kustomization that fails, since strew's function refuses what it is given.
    ///
    /// The function may have a `fail-on` or a `strew.yaml` of its own, or a setting that it cannot read. It sees no comments,
    /// since kustomize drops them: silence a finding there with the annotation `strew.dev/ignore`.
    REFUSES = "build-function-refuses", Error;
}

impl Rule {
    pub fn is_function_refusal(&self) -> bool {
        self.is(&REFUSES)
    }
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let manifests = model.manifests();
    let mut builds = BTreeSet::new();
    for (_, object) in model.target.objects() {
        if let Provenance::Built(build) = object.provenance {
            builds.insert(build);
        }
    }
    for built in builds.into_iter().map(|id| &manifests[id]) {
        for run in &built.build.functions {
            let FunctionOutcome::Refused(reason) = &run.outcome else {
                continue;
            };
            let anchor = manifests.anchor_of(&run.call.site);
            let (file, span) = manifests.judged_text(anchor.as_ref().unwrap_or(&built.declaration));
            let message = format!("strew's function fails {}: {reason}", built.build.name);
            findings
                .report_text(&REFUSES, file, span, message)
                .help("mend that, or change the function's settings");
        }
    }
}
