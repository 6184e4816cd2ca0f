//! strew's own function, where a kustomization lists it.

use std::path::PathBuf;

use super::SourceSpan;
use crate::yaml::{self, Node};

#[derive(Clone, Debug)]
pub struct FunctionCall {
    /// The object that kustomize passes as `functionConfig`.
    pub settings: Node,
    /// That of the kustomization, where the function is started.
    pub folder: PathBuf,
    pub site: SourceSpan,
}

/// What the function makes of the objects that it is given.
#[derive(Default)]
pub struct FunctionOutput {
    /// The `apiVersion`, `kind` and `metadata` of each object that it takes out.
    pub replaced: Vec<Node>,
    /// The YAML stream that it adds.
    pub generated: String,
}

#[derive(Clone, Debug)]
pub struct FunctionRun {
    pub call: FunctionCall,
    pub outcome: FunctionOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FunctionOutcome {
    /// Nothing is changed after it, or it changes nothing. The build has the objects that it was given.
    Passed,
    /// The build has what it generated, as later steps left that.
    Expanded,
    /// It fails the build, for this reason. The build has the objects that it was given.
    Refused(String),
}

/// The `exec` block of a plugin that is a function.
pub fn exec_of(plugin: &Node) -> Node {
    let annotation = plugin["metadata"]["annotations"]["config.kubernetes.io/function"].text();
    yaml::parse_one(annotation).unwrap_or_default()["exec"].clone()
}
