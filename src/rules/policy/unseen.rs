//! Policies whose final form strew cannot see.

use crate::kube::ObjectId;
use crate::rules::Findings;
use crate::yaml::{Span, path};

rules! {
    /// A Helm template that names `PlacementPolicy`.
    ///
    /// Templates are not read, so the policy is not checked until the chart is rendered.
    ///
    /// ```diff
    ///  # file: chart/Chart.yaml
    ///  name: hub
    ///  # file: chart/templates/policy.yaml
    /// +# strew: ignore policy-in-template (the pipeline checks the rendered chart)
    ///  kind: PlacementPolicy
    /// ```
    TEMPLATE = "policy-in-template", Warning;

    /// A kustomize patch that may widen a policy.
    ///
    /// A null or a JSON operation under `subjects`, `permittedCells` or `tokenTTL` can remove what held it narrow, and
    /// strew does not apply patches.
    ///
    /// ```diff
    ///  # file: kustomization.yaml
    ///  patches:
    ///    - path: patch.yaml
    ///  # file: patch.yaml
    ///  kind: PlacementPolicy
    ///  spec:
    ///    permittedCells:
    ///      matchLabels:
    /// -      env: null
    /// +      env: dev
    /// ```
    PATCH = "policy-patch-may-widen", Warning;
}

const CHECK_BUILT: &str = "check what is built: `kustomize build DIR | strew check -`";

pub fn template(findings: &mut Findings, file: usize, span: Span) {
    findings
        .report_text(
            &TEMPLATE,
            file,
            span,
            "this policy is in a template, so it is not checked",
        )
        .help("check what is rendered: `helm template CHART | strew check -`");
}

pub fn operation(findings: &mut Findings, file: usize, span: Span, pointer: &str) {
    findings
        .report_text(
            &PATCH,
            file,
            span,
            format!("an operation on `{pointer}` can widen the policy"),
        )
        .help(CHECK_BUILT);
}

pub(super) fn nulls(id: ObjectId, findings: &mut Findings) {
    let spec = &findings.manifests[id].root["spec"];
    for field in ["subjects", "permittedCells", "tokenTTL"] {
        let Some(entry) = spec.entry(field) else {
            continue;
        };
        entry
            .value
            .walk(&mut path!["spec", field], &mut |path, node| {
                let emptied =
                    path.field() == "matchExpressions" && node.is_list() && node.items().is_empty();
                if node.is_null() || emptied || path.field() == "$patch" {
                    let message =
                        format!("this removes from `{field}`, which can widen the policy");
                    findings
                        .report(&PATCH, id.at(path.clone()), message)
                        .help(CHECK_BUILT);
                }
                // A list replaces the old one whole, and is judged as it stands.
                !node.is_list()
            });
    }
}
