//! The two syntaxes of an ApplicationSet's templates. Each string is a template of its own.

use serde_json::Value as Json;

use super::dialect::ArgoDialect;
use super::row::{GeneratorRow, Parameters, flatten};
use crate::build::gitops::object::GitOpsObject;
use crate::build::template::{Engine, MissingKey, edit_strings, unknown};
use crate::deployed::BuildGap;
use crate::gap::Reason;
use crate::yaml::Node;

const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetSyntax {
    /// `{{a.b}}`, where a name that is not known stays as it is written.
    Plain,
    Go(MissingKey),
}

impl SetSyntax {
    /// That of the ApplicationSet with this spec.
    pub fn of(spec: &Node) -> Self {
        if spec["goTemplate"].bool() != Some(true) {
            return Self::Plain;
        }
        let options = spec["goTemplateOptions"].scalars();
        Self::Go(match options.last().map(String::as_str) {
            Some("missingkey=error") => MissingKey::Error,
            Some("missingkey=zero") => MissingKey::Zero,
            _ => MissingKey::Invalid,
        })
    }

    /// Plain templates know only flat names, such as `a.b`.
    pub fn parameters(self, written: Json) -> Parameters {
        let Json::Object(nested) = written else {
            return Parameters::new();
        };
        match self {
            Self::Plain => flatten(&nested)
                .into_iter()
                .map(|(key, value)| (key, value.into()))
                .collect(),
            Self::Go(_) => nested,
        }
    }

    pub fn render(self, text: &str, row: &GeneratorRow) -> Result<String, String> {
        match self {
            _ if !text.contains("{{") => Ok(text.into()),
            Self::Plain => render_plain(text, &row.parameters),
            Self::Go(missing_key) => render_go(text, row, missing_key),
        }
    }

    /// Fills each string and key, and keeps their spans.
    pub fn render_node(self, node: &mut Node, row: &GeneratorRow) -> Result<(), String> {
        edit_strings(node, &mut |text, _| self.render(text, row).map(Some))
    }
}

fn render_go(text: &str, row: &GeneratorRow, missing_key: MissingKey) -> Result<String, String> {
    let rendered = Engine::new(&ArgoDialect(missing_key))
        .render(text, &row.go_value())
        .map_err(|error| error.message)?;
    match rendered.undecided.first() {
        Some(block) => Err(not_computed(&block.name)),
        None => Ok(rendered.text),
    }
}

fn not_computed(function: &str) -> String {
    format!("strew does not compute `{function}`")
}

/// Refuses fields that rest on a function whose result is unknown.
pub fn require_known(fields: &Node) -> Result<(), String> {
    match unknown::name_in(&fields.data().to_string()) {
        Some(function) => Err(not_computed(function)),
        None => Ok(()),
    }
}

fn render_plain(text: &str, parameters: &Parameters) -> Result<String, String> {
    let mut pieces = text.split("{{");
    let mut done = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = piece
            .split_once("}}")
            .and_then(|(name, rest)| Some([parameters.get(name.trim())?.as_str()?, rest]));
        done.extend(filled.unwrap_or(["{{", piece]));
        if done.len() > MAX_BYTES {
            return Err(format!("it yields more than {MAX_BYTES} bytes"));
        }
    }
    Ok(done)
}

/// For a template at `at` that could not be filled.
pub fn refusal(set: &GitOpsObject, at: &Node, cause: &str) -> BuildGap {
    let cause = crate::build::secrets::BuildSecrets::default().quote(cause);
    let message = format!(
        "a template of {} cannot be filled offline: {cause}",
        set.title()
    );
    let help = "mend the template, or accept this gap with a suppression comment";
    set.lacks(Reason::NotOffline, at, message, help)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(syntax: SetSyntax, text: &str) -> Result<String, String> {
        let data =
            json!({"env": "Prod_EU", "size": {"pods": 3}, "zones": ["a", "b"], "values": {}});
        let mut row = GeneratorRow::of(syntax.parameters(data));
        row.string_maps.push("/values".into());
        syntax.render(text, &row)
    }

    #[test]
    fn plain_templates_keep_unknown_names() {
        let text = "{{env}} {{ size.pods }} {{zones.1}} {{ .Values.x }} {{";
        assert_eq!(
            render(SetSyntax::Plain, text).as_deref(),
            Ok("Prod_EU 3 b {{ .Values.x }} {{")
        );
    }

    #[test]
    fn go_templates_have_argo_cds_functions_and_types() {
        for (text, rendered) in [
            ("{{ .env | normalize }}", "prod-eu"),
            ("a:{{ .size | toYaml | nindent 2 }}", "a:\n  pods: 3"),
            ("{{ (fromYaml `a: 1`).a }} {{ fromYamlArray `` }}", "1 []"),
            (
                "{{ slugify 6 .env }} {{ slugify 6 false .env }}",
                "prod prod-e",
            ),
            (
                "<{{ index .values `no` }}> {{ index .size `no` }}",
                "<> <no value>",
            ),
        ] {
            let found = render(SetSyntax::Go(MissingKey::Error), text);
            assert_eq!(found.as_deref(), Ok(rendered), "{text}");
        }
    }

    #[test]
    fn a_missing_key_is_what_the_options_say() {
        let text = "{{ .no }}<{{ .values.no }}>";
        let [invalid, zero, error] = [MissingKey::Invalid, MissingKey::Zero, MissingKey::Error]
            .map(|option| render(SetSyntax::Go(option), text));
        assert_eq!(invalid.as_deref(), Ok("<no value><<no value>>"));
        assert_eq!(zero.as_deref(), Ok("<no value><>"));
        assert!(error.is_err());
    }
}
