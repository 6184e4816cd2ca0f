//! Whether a build is worth making. It goes by words, since a template cannot be parsed, and errs towards yes.

use super::BuildContext;
use crate::kube::placement;

impl BuildContext {
    /// Whether a manifest, patch, template or file of values may hold a Pod, placement, or a kind that strew judges.
    pub(super) fn is_relevant(&self, text: &str) -> bool {
        without_definitions(text).any(|text| {
            kinds(text).any(|kind| self.is_relevant_kind(kind))
                || super::may_declare(text)
                || placement::is_named_in(text)
        })
    }

    pub(super) fn is_relevant_kind(&self, kind: &str) -> bool {
        let is_computed = kind.is_empty();
        let may_hold_values = self.has_gitops && matches!(kind, "ConfigMap" | "Secret");
        is_computed || may_hold_values || self.options.kinds.contains(kind)
    }
}

/// The documents that are not CRDs, whose schemas have all the words and are slow to build.
fn without_definitions(text: &str) -> impl Iterator<Item = &str> {
    text.split("\n---").filter(|document| {
        let mut kinds = document.lines().filter(|line| line.starts_with("kind:"));
        let first = kinds.next().map(str::trim_end);
        first != Some("kind: CustomResourceDefinition") || kinds.next().is_some()
    })
}

/// The word after each `kind:`. It is empty where a template or a placeholder gives the kind.
fn kinds(text: &str) -> impl Iterator<Item = &str> {
    text.split("kind").skip(1).filter_map(|after| {
        let value = after
            .trim_start_matches(['"', '\'', ' '])
            .strip_prefix(':')?;
        let value = value.trim_start().trim_start_matches(['"', '\'']);
        value.split(|c: char| !c.is_ascii_alphanumeric()).next()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crd_is_passed_over_unless_a_template_may_put_something_else_there() {
        let crd = "kind: CustomResourceDefinition\r\nspec: {containers: {}}";
        let either = format!("{crd}\n{{{{ else }}}}\nkind: Pod");
        let text = format!("{crd}\n---\n{either}");
        assert_eq!(
            Vec::from_iter(without_definitions(&text)),
            [format!("\n{either}")]
        );
    }

    #[test]
    fn kinds_are_found_in_yaml_json_and_templates() {
        let text = "kind: Role\n{\"kind\" : \"Pod\"}\n# a kind of note\nkind: {{ .Values.type }}\n";
        assert_eq!(kinds(text).collect::<Vec<_>>(), ["Role", "Pod", ""]);
    }
}
