//! Building the rest of a kustomization whose remote base is not at hand.

use serde_json::json;

use super::fields::{is_field, value_of};
use super::references::is_inline;
use super::{Gathering, PathOrigin};
use crate::yaml::{Documents, Node};

impl Gathering<'_, '_> {
    /// Gives each merge patch a `target`. Without one, a patch for an object of the missing base fails the build.
    pub(super) fn make_patches_optional(&self, home: &PathOrigin, fields: &mut Node) {
        let mut patches = Vec::new();
        for entry in value_of(fields, "patchesStrategicMerge").items() {
            let patch = match entry.text() {
                patch if is_inline(patch) => json!({"patch": patch}),
                path => json!({"path": path}),
            };
            patches.extend(self.with_targets(home, &patch.into()));
        }
        for entry in value_of(fields, "patches").items() {
            patches.extend(self.with_targets(home, entry));
        }
        fields.retain(|key| !is_field(key, "patches") && !is_field(key, "patchesStrategicMerge"));
        *fields.slot("patches").list() = patches;
    }

    /// An entry for each document of the patch, or the entry itself if it needs no target or makes no sense.
    fn with_targets(&self, home: &PathOrigin, entry: &Node) -> Vec<Node> {
        if !value_of(entry, "target").is_null() {
            return vec![entry.clone()];
        }
        let copy = home.copy.join(value_of(entry, "path").text());
        let text = match self.plan.job.files.get(&copy) {
            Some(file) => file.text(),
            None => value_of(entry, "patch").text().into(),
        };
        let mut entries = Vec::new();
        for document in Documents::new(&text) {
            let patch = match document.root {
                Ok(patch) if patch.is_null() => continue,
                Ok(patch) if patch.is_map() => patch,
                _ => return vec![entry.clone()],
            };
            let metadata = &patch["metadata"];
            let mut targeted = entry.clone();
            targeted.retain(|key| is_field(key, "options"));
            *targeted.slot("patch") = document.span.of(&text).into();
            *targeted.slot("target") = Node::from(json!({
                "kind": patch["kind"].text(),
                "name": regex_lite::escape(metadata["name"].text()),
                "namespace": metadata["namespace"].text(),
            }));
            entries.push(targeted);
        }
        entries
    }
}
