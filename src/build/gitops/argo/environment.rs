//! Argo CD's build environment: `$ARGOCD_APP_NAME` and its kin.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::build::gitops::object::GitOpsObject;
use crate::kube::Unknown;
use crate::yaml::Node;

/// A text of one of an Application's sources, with the variables filled in. Any other is empty there.
pub fn with_environment(text: &str, application: &GitOpsObject, source: &Node) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\$|\w+|\{\w+\})").expect("the pattern is valid"));
    let filled = VARIABLE.replace_all(text, |found: &Captures| {
        value_of(&found[0], application, source)
    });
    filled.into()
}

fn value_of(variable: &str, application: &GitOpsObject, source: &Node) -> String {
    let spec = application.spec();
    let name = variable[1..].trim_matches(['{', '}']);
    let value = match name {
        "$" => "$",
        "ARGOCD_APP_NAME" => application.name(),
        "ARGOCD_APP_NAMESPACE" => spec["destination"]["namespace"].text(),
        "ARGOCD_APP_PROJECT_NAME" => spec["project"].text(),
        "ARGOCD_APP_SOURCE_PATH" => source["path"].text(),
        "ARGOCD_APP_SOURCE_REPO_URL" => source["repoURL"].text(),
        "ARGOCD_APP_SOURCE_TARGET_REVISION" => source["targetRevision"].text(),
        // The true one would make every commit look like a change.
        _ if name.starts_with("ARGOCD_APP_REVISION") => "revision",
        "KUBE_VERSION" | "KUBE_API_VERSIONS" => return Unknown::stand_in(name),
        // Something else, such as Terraform, may have filled this in before Argo CD sees it.
        _ if variable.ends_with('}') => variable,
        _ => "",
    };
    value.into()
}
