//! What a stream says of where its objects came from.

use super::Manifests;
use crate::kube::ObjectId;
use crate::yaml;

/// Helm marks each document that it prints with this comment.
pub const HELM_SOURCE: &str = "# Source: ";
/// For a post-renderer, Helm 4 marks each object with this annotation instead, and `--show-only` goes by that.
pub const HELM_FILE: &str = "postrenderer.helm.sh/postrender-filename";
/// kustomize adds this on request: a YAML map with the `path` of the object's file.
const KUSTOMIZE_ORIGIN: &str = "config.kubernetes.io/origin";

impl Manifests {
    /// The template or file that Helm or kustomize made an object from, if it says.
    pub fn origin(&self, id: ObjectId) -> Option<String> {
        let object = &self[id];
        if let Some(template) = object
            .annotation(HELM_FILE)
            .or_else(|| self.helm_source(id))
        {
            return Some(template.into());
        }
        let origin = yaml::parse_one(object.annotation(KUSTOMIZE_ORIGIN)?).ok()?;
        origin["path"]
            .scalar()
            .or_else(|| origin["configuredIn"].scalar())
    }

    pub fn helm_source(&self, id: ObjectId) -> Option<&str> {
        let document = self[id].document.span.of(&self.file_of(id).text);
        document.lines().next()?.strip_prefix(HELM_SOURCE)
    }

    /// The template that is named above the object that starts at `offset`.
    pub fn helm_source_before(&self, file: usize, offset: u32) -> Option<&str> {
        let before = self.files[file].text.get(..offset as usize)?;
        let mut header = before
            .lines()
            .rev()
            .take_while(|line| !line.starts_with("---"));
        header.find_map(|line| line.strip_prefix(HELM_SOURCE))
    }
}
