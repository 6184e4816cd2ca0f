//! Which builds can be left out when only some targets are asked for.
//!
//! A build of another target is still made if it may tell a controller what to deploy. That goes by words, since a
//! template cannot be parsed, and errs towards yes.

use super::job::Job;
use super::spec::BuildSpec;
use super::{BuildContext, BuildScope, may_declare};
use crate::source::has_extension;

/// On the Secrets from which Argo CD's generator takes its clusters.
const ARGO_SECRET_LABEL: &str = "argocd.argoproj.io/secret-type";

impl BuildContext {
    pub(super) fn is_asked_for(&self, spec: &BuildSpec) -> bool {
        let targets = self.options.only_targets.as_ref();
        spec.function_input.is_some()
            || targets.is_none_or(|targets| targets.contains(&spec.target))
    }

    pub(super) fn may_serve_other_targets(&self, job: &Job) -> bool {
        job.files.iter().any(|(path, file)| {
            has_extension(path, &["tgz"]) || self.may_instruct_controller(&file.text())
        })
    }

    pub(super) fn may_instruct_controller(&self, text: &str) -> bool {
        let lower_case = text.to_ascii_lowercase();
        let may_hold_values = lower_case.contains("configmap") || lower_case.contains("secret");
        may_declare(text)
            || text.contains(ARGO_SECRET_LABEL)
            || (self.has_remote_flux && may_hold_values)
    }
}

/// Whether some Flux object may have a `kubeConfig`. It matters only when some targets are left out.
pub fn has_remote_flux(context: &BuildContext, scope: &BuildScope) -> bool {
    let mut texts = scope.declaring.iter().map(|path| context.text_at(path));
    context.options.only_targets.is_some() && texts.any(|text| text.contains("kubeConfig"))
}
