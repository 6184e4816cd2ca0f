//! Flux's `postBuild`: `${...}` in the text of built objects.
//!
//! A placeholder whose value is not known stays as it is written. The rules then know not to judge what rests on it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::envsubst::{Argument, Expression};
use super::object::documents;
use crate::build::{BuildContext, first_document};
use crate::kube::{Unknown, placement};
use crate::yaml::{self, Documents, Node, Span, Value};

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// Past this, a text is left as it is.
const MAX_BYTES: usize = yaml::MAX_FILE_BYTES;
/// How far to look for the end of an expression, in a text that may have any number of unclosed ones.
const LONGEST_EXPRESSION: usize = 4096;

#[derive(Clone, Default)]
struct Variables {
    /// `None` for one that is set to what cannot be read.
    values: BTreeMap<String, Option<String>>,
    /// Flux may substitute, so defaults apply and `$$` is an escape. Otherwise only strew.yaml's variables are put in.
    is_flux: bool,
    /// Flux is sure to substitute, and so to refuse what it cannot parse.
    is_strict: bool,
    /// Some source of variables cannot be read, and may set one that has a default.
    is_open: bool,
}

impl Variables {
    /// `layers` are mappings, of which a later one wins. A null is a mapping, or a value, that cannot be read.
    fn new(context: &BuildContext, layers: &[&Node]) -> Self {
        let mut variables = Self {
            is_flux: !layers.is_empty(),
            is_strict: layers.iter().any(|layer| layer.is_map()),
            is_open: layers.iter().any(|layer| layer.is_null()),
            ..Self::default()
        };
        for entry in layers.iter().flat_map(|layer| layer.entries()) {
            let value = entry.value.scalar().map(|value| value.replace('\n', ""));
            variables.values.insert(entry.key.to_string(), value);
        }
        for (name, value) in &context.options.settings.variables {
            let known = variables.values.entry(name.clone()).or_default();
            known.get_or_insert_with(|| value.replace('\n', ""));
        }
        variables
    }

    /// `may_default` says, of an offset, whether a default can be relied on there. An error is the offset of what Flux
    /// refuses.
    fn expand(&self, text: &str, may_default: &dyn Fn(usize) -> bool) -> Result<String, usize> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some(at) = rest.find('$').filter(|_| done.len() < MAX_BYTES) {
            done += &rest[..at];
            rest = &rest[at..];
            let offset = text.len() - rest.len();
            let length = if rest.starts_with("$$") {
                done += if self.is_flux { "$" } else { "$$" };
                2
            } else if let Some(expression) = self.expression_at(rest) {
                let value = self.value(&expression, may_default(offset));
                done += value.as_deref().unwrap_or(expression.written);
                expression.written.len()
            } else if self.is_strict && rest.starts_with("${") {
                return Err(offset);
            } else {
                done.push('$');
                1
            };
            rest = &rest[length..];
        }
        Ok(done + rest)
    }

    fn expression_at<'t>(&self, text: &'t str) -> Option<Expression<'t>> {
        if self.is_strict {
            return Expression::parse(text);
        }
        Expression::parse(&text[..text.floor_char_boundary(LONGEST_EXPRESSION)])
    }

    /// `None` if it is not known.
    fn value(&self, expression: &Expression, may_default: bool) -> Option<String> {
        let value = match self.values.get(expression.name) {
            Some(value) => value.as_deref()?,
            None if expression.has_default() && self.is_flux && may_default => "",
            None => return None,
        };
        if expression.has_default() && !value.is_empty() {
            return Some(value.into());
        }
        let mut arguments = Vec::new();
        for argument in &expression.arguments {
            arguments.push(match argument {
                Argument::Text(text) => text.clone(),
                Argument::Nested(nested) => self.value(nested, may_default)?,
            });
        }
        if expression.has_default() {
            return Some(arguments.concat());
        }
        expression.apply(value, &arguments)
    }
}

/// `Step::Substitute`: replaces each `${...}` in a stream whose value is known. An error is why Flux refuses it all.
pub fn substitute(
    context: &BuildContext,
    stream: &str,
    layers: &[&Node],
) -> Result<String, String> {
    let variables = Variables::new(context, layers);
    let mut done = String::with_capacity(stream.len());
    for (_, document) in documents(stream) {
        if document.contains('$') && done.len() < MAX_BYTES {
            done += &substitute_in(document, &variables)?;
        } else {
            done += document;
        }
    }
    Ok(done)
}

fn substitute_in(document: &str, variables: &Variables) -> Result<String, String> {
    let may_be_search = variables.is_strict && document.contains("Elasticsearch");
    let mut root = Node::default();
    if variables.is_open || may_be_search || document.contains(SWITCH) {
        let first = Documents::without_schemas(document).next();
        root = first.and_then(|first| first.root.ok()).unwrap_or_default();
    }
    let is_off = |field| root["metadata"][field][SWITCH].text() == "disabled";
    if is_off("labels") || is_off("annotations") {
        return Ok(document.into());
    }
    let mut unsure = Vec::new();
    if variables.is_open {
        unsure = placement_in(&root);
    }
    let may_default = |offset| !unsure.iter().any(|span| span.holds(offset));
    let mut variables = Cow::Borrowed(variables);
    if may_be_search {
        for name in set_by_each_pod(&root) {
            let value = variables.to_mut().values.entry(name.into());
            value.or_insert(Some(String::new()));
        }
    }
    variables
        .expand(document, &may_default)
        .map_err(|offset| refusal(document, offset))
}

/// The variables that an Elasticsearch means its nodes to expand, such as `ZONE`. Flux gets there first, and blanks them.
fn set_by_each_pod(root: &Node) -> impl Iterator<Item = &str> {
    let node_sets = root["spec"]["nodeSets"].items().iter();
    node_sets
        .flat_map(|node_set| node_set["podTemplate"]["spec"]["containers"].items())
        .flat_map(|container| container["env"].items())
        .filter(|variable| variable["valueFrom"]["fieldRef"].is_map())
        .filter_map(|variable| variable["name"].str())
}

fn refusal(document: &str, offset: usize) -> String {
    const LONGEST_QUOTE: usize = 40;
    let root = first_document(document).unwrap_or_default();
    let (kind, name) = (root["kind"].text(), root["metadata"]["name"].text());
    if kind == "Secret" {
        return format!("Flux cannot parse a `${{...}}` in Secret/{name}");
    }
    let written = document[offset..].split_inclusive(['}', '\n']).next();
    let quote = String::from_iter(written.unwrap_or_default().chars().take(LONGEST_QUOTE));
    format!("Flux cannot parse `{}` in {kind}/{name}", quote.trim_end())
}

/// A chart has names of its own for placement.
fn is_placement(key: &str) -> bool {
    placement::field(key).is_some() || placement::is_named_in(key)
}

fn placement_in(root: &Node) -> Vec<Span> {
    let mut spans = Vec::new();
    root.walk(&mut yaml::Path::default(), &mut |path, node| {
        let is_found = is_placement(path.field());
        if is_found {
            spans.push(node.span);
        }
        !is_found
    });
    spans
}

/// Puts strew.yaml's variables into an object that no build yields.
pub fn substitute_configured(context: &BuildContext, root: &mut Node) {
    if !context.options.settings.variables.is_empty() {
        substitute_node(&Variables::new(context, &[]), root, false);
    }
}

/// Puts defaults into a Flux object whose Kustomization is not known, and may set any variable. Placement gets none.
pub fn substitute_defaults(context: &BuildContext, root: &mut Node) {
    substitute_node(&Variables::new(context, &[&Node::default()]), root, true);
}

fn substitute_node(variables: &Variables, node: &mut Node, may_default: bool) {
    match &mut node.value {
        Value::Str(text) if Unknown::marks(text) => {
            let Ok(expanded) = variables.expand(text, &|_| may_default) else {
                return;
            };
            // kustomize drops the quotes around a placeholder, so its value is read as YAML.
            node.value = match first_document(&expanded).map(|read| read.value) {
                Ok(value @ (Value::Bool(_) | Value::Int(_))) => value,
                _ => Value::Str(expanded.into()),
            };
        }
        Value::List(items) => {
            for item in items {
                substitute_node(variables, item, may_default);
            }
        }
        Value::Map(entries) => {
            for entry in entries {
                let may_default = may_default && !is_placement(&entry.key);
                substitute_node(variables, &mut entry.value, may_default);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables() -> Variables {
        let known = [
            ("zone", Some("eu-west-1a")),
            ("empty", Some("")),
            ("sealed", None),
        ];
        Variables {
            values: known
                .map(|(name, value)| (name.into(), value.map(String::from)))
                .into(),
            is_flux: true,
            is_strict: true,
            is_open: false,
        }
    }

    /// The live suite asks Flux for the same answers.
    #[test]
    fn every_form_is_expanded_or_refused_as_by_flux() {
        for line in include_str!("../../../fixtures/upstream/envsubst.txt").lines() {
            let (written, expected) = line.split_once('|').expect(line);
            let answer = substitute_in(written, &variables()).unwrap_or("refused".into());
            assert_eq!(answer, expected, "{written}");
        }
    }

    #[test]
    fn what_is_unknown_stays_as_written() {
        let text = "${no} ${sealed} ${sealed:=a} ${zone/e/${no}} ${no:=${nor}} ${é}";
        assert_eq!(substitute_in(text, &variables()).as_deref(), Ok(text));
        let exempt = format!("metadata: {{labels: {{{SWITCH}: disabled}}}}\na: ${{zone}} ${{\n");
        assert_eq!(substitute_in(&exempt, &variables()), Ok(exempt));
    }

    #[test]
    fn placement_does_not_rest_on_a_default_that_an_unread_source_may_replace() {
        let open = Variables {
            is_open: true,
            ..variables()
        };
        let text = "image: ${a:=b}\nreplicas: ${n:=3}\naffinity:\n  key: ${a:=b} ${zone}\n";
        assert_eq!(
            substitute_in(text, &open).as_deref(),
            Ok("image: b\nreplicas: ${n:=3}\naffinity:\n  key: ${a:=b} eu-west-1a\n")
        );
    }
}
