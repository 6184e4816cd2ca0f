//! Argo CD's build environment: `$ARGOCD_APP_NAME` and its kin.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::build::gitops::object::Object;
use crate::yaml::Node;

/// A text of one of an Application's sources, with the variables filled in. Any other is empty there.
pub fn with_environment(text: &str, application: &Object, source: &Node) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\$|\w+|\{\w+\})").expect("the pattern is valid"));
    let fill = |found: &Captures| value_of(&found[0], application, source).to_owned();
    VARIABLE.replace_all(text, fill).into()
}

fn value_of<'a>(variable: &'a str, application: &'a Object, source: &'a Node) -> &'a str {
    let spec = application.spec();
    match variable[1..].trim_matches(['{', '}']) {
        "$" => "$",
        "ARGOCD_APP_NAME" => application.name(),
        "ARGOCD_APP_NAMESPACE" => spec["destination"]["namespace"].text(),
        "ARGOCD_APP_PROJECT_NAME" => spec["project"].text(),
        "ARGOCD_APP_SOURCE_PATH" => source["path"].text(),
        "ARGOCD_APP_SOURCE_REPO_URL" => source["repoURL"].text(),
        "ARGOCD_APP_SOURCE_TARGET_REVISION" => source["targetRevision"].text(),
        // The true one would make every commit look like a change.
        name if name.starts_with("ARGOCD_APP_REVISION") => "revision",
        // Something else, such as Terraform, may have filled this in before Argo CD sees it.
        _ if variable.ends_with('}') => variable,
        _ => "",
    }
}
