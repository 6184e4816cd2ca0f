//! The two syntaxes of an ApplicationSet's templates. Each string is a template of its own.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use gtmpl_ng::{Limits, Template};
use serde_json::Value as Json;

use super::sprig;
use crate::build::gitops::object::Object;
use crate::deployed::BuildGap;
use crate::gap::Reason;
use crate::yaml::{Node, Value};

const MAX_BYTES: usize = 1 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub type Parameters = serde_json::Map<String, Json>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `{{a.b}}`, where a name that is not known stays as it is written.
    Plain,
    Go {
        missing_key_fails: bool,
    },
}

impl Syntax {
    /// That of the ApplicationSet with this spec.
    pub fn of(spec: &Node) -> Self {
        if spec["goTemplate"].bool() != Some(true) {
            return Self::Plain;
        }
        let options = spec["goTemplateOptions"].scalars();
        Self::Go {
            missing_key_fails: options.iter().any(|option| option == "missingkey=error"),
        }
    }

    pub fn renderer(self, parameters: &Parameters) -> Renderer {
        match self {
            Self::Plain => Renderer::Plain(flatten(parameters)),
            Self::Go { missing_key_fails } => {
                let dot = go_value(&parameters.clone().into(), missing_key_fails);
                Renderer::Go(gtmpl_ng::Context::from(dot))
            }
        }
    }
}

/// The parameters of one row, ready to fill templates.
pub enum Renderer {
    Plain(BTreeMap<String, String>),
    Go(gtmpl_ng::Context),
}

impl Renderer {
    pub fn render(&self, text: &str) -> Result<String, String> {
        match self {
            _ if !text.contains("{{") => Ok(text.into()),
            Self::Plain(parameters) => render_plain(text, parameters),
            Self::Go(context) => {
                let limits = Limits::default()
                    .with_output_bytes(MAX_BYTES)
                    .with_deadline(TIME_LIMIT);
                let mut template = Template::with_limits(limits);
                template.add_funcs(sprig::FUNCTIONS);
                template.parse(text).map_err(|error| error.to_string())?;
                template.render(context).map_err(|error| error.to_string())
            }
        }
    }

    /// Fills each string and key, and keeps their spans.
    pub fn render_node(&self, node: &mut Node) -> Result<(), String> {
        match &mut node.value {
            Value::Str(text) => *text = self.render(text)?.into(),
            Value::List(items) => {
                for item in items {
                    self.render_node(item)?;
                }
            }
            Value::Map(entries) => {
                for entry in entries {
                    entry.key = self.render(&entry.key)?.into();
                    self.render_node(&mut entry.value)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn render_plain(text: &str, parameters: &BTreeMap<String, String>) -> Result<String, String> {
    let mut pieces = text.split("{{");
    let mut done = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = piece
            .split_once("}}")
            .and_then(|(name, rest)| Some([parameters.get(name.trim())?, rest]));
        done.extend(filled.unwrap_or(["{{", piece]));
        if done.len() > MAX_BYTES {
            return Err(format!("it yields more than {MAX_BYTES} bytes"));
        }
    }
    Ok(done)
}

/// Every scalar as text, under a name such as `a.b.0`.
pub fn flatten(parameters: &Parameters) -> BTreeMap<String, String> {
    let mut flat = BTreeMap::new();
    let mut pending: Vec<_> = parameters
        .iter()
        .map(|(name, value)| (name.clone(), value))
        .collect();
    while let Some((name, value)) = pending.pop() {
        match value {
            Json::Object(map) => {
                pending.extend(map.iter().map(|(key, it)| (format!("{name}.{key}"), it)))
            }
            Json::Array(items) => pending.extend(
                items
                    .iter()
                    .zip(0..)
                    .map(|(it, at)| (format!("{name}.{at}"), it)),
            ),
            Json::String(text) => drop(flat.insert(name, text.clone())),
            other => drop(flat.insert(name, other.to_string())),
        }
    }
    flat
}

/// A field that an `Object` lacks is an error, and one that a `Map` lacks is not.
pub fn go_value(json: &Json, missing_key_fails: bool) -> gtmpl_ng::Value {
    use gtmpl_ng::Value as Go;
    let inner = |json| go_value(json, missing_key_fails);
    match json {
        Json::Null => Go::Nil,
        Json::Bool(truth) => Go::Bool(*truth),
        Json::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or_default().into(), Go::from),
        Json::String(text) => Go::String(text.clone()),
        Json::Array(items) => Go::Array(items.iter().map(inner).collect()),
        Json::Object(map) => {
            let fields: HashMap<_, _> = map
                .iter()
                .map(|(key, it)| (key.clone(), inner(it)))
                .collect();
            if missing_key_fails {
                Go::Object(fields)
            } else {
                Go::Map(fields)
            }
        }
    }
}

/// For a template at `at` that could not be filled.
pub fn refusal(set: &Object, at: &Node, cause: &str) -> BuildGap {
    let cause = crate::build::secrets::Secrets::default().quote(cause);
    let message = format!(
        "a template of {} cannot be filled offline: {cause}",
        set.title()
    );
    let help = "mend it, use only the functions that strew's manual lists, or accept this gap with a suppression comment";
    set.lacks(Reason::NotOffline, at, message, help)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(syntax: Syntax, text: &str) -> Result<String, String> {
        let row = json!({"env": "Prod_EU", "size": {"pods": 3}, "zones": ["a", "b"], "none": ""});
        syntax
            .renderer(row.as_object().expect("it is a map"))
            .render(text)
    }

    #[test]
    fn plain_templates_keep_unknown_names() {
        let rendered = render(
            Syntax::Plain,
            "{{env}} {{ size.pods }} {{zones.1}} {{ .Values.x }} {{",
        );
        assert_eq!(rendered.as_deref(), Ok("Prod_EU 3 b {{ .Values.x }} {{"));
    }

    #[test]
    fn go_templates_have_the_common_functions() {
        let strict = Syntax::Go {
            missing_key_fails: true,
        };
        for (text, rendered) in [
            (
                "{{ .env | normalize }} {{ index .zones 0 }} {{ index . \"env\" | lower }}",
                "prod-eu a prod_eu",
            ),
            (
                "{{ .none | default \"x\" | quote }} {{ index . \"no\" | default 2 }}",
                "\"x\" 2",
            ),
            (
                "{{ dig \"size\" \"pods\" 1 . }} {{ dig \"size\" \"no\" 1 . }} {{ hasKey . \"no\" }}",
                "3 1 false",
            ),
            ("a:{{ .size | toYaml | nindent 2 }}", "a:\n  pods: 3"),
            (
                "{{ splitList \"_\" .env | last }} {{ join \",\" .zones }} {{ toJson .zones }}",
                "EU a,b [\"a\",\"b\"]",
            ),
            (
                "{{ trunc 4 .env }} {{ trunc -2 .env }} {{ .env | replace \"_\" \"-\" | trimSuffix \"-EU\" }}",
                "Prod EU Prod",
            ),
            (
                "{{ if eq .size.pods 3 }}{{ ternary \"y\" \"n\" (has \"b\" .zones) }}{{ end }}",
                "y",
            ),
            (
                "{{ regexReplaceAll \"_(.*)\" .env \"/${1}\" | base }} {{ (split \"_\" .env)._0 }}",
                "EU Prod",
            ),
            (
                "{{ slugify .env }} {{ slugify 6 .env }} {{ slugify 6 false .env }}",
                "prod-eu prod prod-e",
            ),
        ] {
            assert_eq!(render(strict, text).as_deref(), Ok(rendered), "{text}");
        }
    }

    #[test]
    fn what_cannot_be_computed_is_an_error() {
        let go = |missing_key_fails| Syntax::Go { missing_key_fails };
        assert_eq!(render(go(false), "{{ .no }}").as_deref(), Ok("<no value>"));
        assert!(render(go(true), "{{ .no }}").is_err());
        assert!(render(go(false), "{{ now }}").is_err_and(|cause| cause.contains("now")));
        assert!(render(go(false), "{{ indent 99999999999 \"a\" }}").is_err());
        assert!(
            render(
                go(false),
                "{{ range 9999 }}{{ range 9999 }}{{ end }}{{ end }}"
            )
            .is_err()
        );
    }
}
