//! Flux's `postBuild`: `${...}` in the text of built objects.
//!
//! A placeholder whose value is not known stays as it is written. The rules then know not to judge what rests on it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::envsubst::{Argument, Expression};
use super::object::documents;
use crate::build::inputs::BuildInputs;
use crate::build::spec::SourcedNode;
use crate::build::{BuildContext, first_document};
use crate::deployed::{BuildGap, SourceSpan};
use crate::kube::{Unknown, placement};
use crate::yaml::{self, Documents, Node, Span, Value};

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// Past this, a text is left as it is.
const MAX_BYTES: usize = yaml::MAX_FILE_BYTES;
/// How far to look for the end of an expression, in a text that may have any number of unclosed ones.
const LONGEST_EXPRESSION: usize = 4096;

/// The variables of one Kustomization. With none, only `build.variables` are filled in.
#[derive(Clone, Debug, Default)]
pub struct PostBuild {
    /// Mappings, of which a later one wins. A null stands for a mapping, or a value, that cannot be read.
    pub layers: Vec<SourcedNode>,
    /// The last entry of `substituteFrom` that is in no file, even if it is optional.
    pub absent: Option<AbsentVariables>,
}

/// A ConfigMap or a Secret that the cluster may have, with other values than those in the files.
#[derive(Clone, Debug)]
pub struct AbsentVariables {
    pub name: String,
    pub site: SourceSpan,
    /// How many of the layers it would win over.
    pub layers_before: usize,
}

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
    /// The variables whose values an absent source cannot replace. `None` if there is no such source.
    settled: Option<BTreeSet<String>>,
}

impl Variables {
    /// The arguments are as in `PostBuild`.
    fn new(context: &BuildContext, layers: &[&Node], absent: Option<&AbsentVariables>) -> Self {
        let mut variables = Self {
            is_flux: !layers.is_empty(),
            is_strict: layers.iter().any(|layer| layer.is_map()),
            is_open: layers.iter().any(|layer| layer.is_null()),
            ..Self::default()
        };
        let (mut settled, replaceable) = (
            BTreeSet::new(),
            absent.map_or(0, |absent| absent.layers_before),
        );
        for (position, layer) in layers.iter().enumerate() {
            for entry in layer.entries() {
                let value = entry.value.scalar().map(|value| value.replace('\n', ""));
                if position >= replaceable && value.is_some() {
                    settled.insert(entry.key.to_string());
                }
                variables.values.insert(entry.key.to_string(), value);
            }
        }
        for (name, value) in &context.options.settings.variables {
            if settled.insert(name.clone()) || variables.values[name].is_none() {
                variables
                    .values
                    .insert(name.clone(), Some(value.replace('\n', "")));
            }
        }
        variables.settled = absent.map(|_| settled);
        variables
    }

    /// `placement` has the parts of the text that bear on that, and `assumed` gets the variables there whose values an
    /// absent source may replace. An error is the offset of what Flux refuses.
    fn expand(
        &self,
        text: &str,
        placement: &[Span],
        assumed: &mut BTreeSet<String>,
    ) -> Result<String, usize> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some(at) = rest.find('$').filter(|_| done.len() < MAX_BYTES) {
            done += &rest[..at];
            rest = &rest[at..];
            let offset = text.len() - rest.len();
            let length = if rest.starts_with("$$") {
                done += if self.is_flux { "$" } else { "$$" };
                2
            } else if let Some(expression) = self.expression_at(rest) {
                let places = placement.iter().any(|span| span.holds(offset));
                let value = self.value(&expression, !(places && self.is_open));
                if places && value.is_some() && self.may_be_replaced(expression.name) {
                    assumed.insert(expression.name.into());
                }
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

    fn may_be_replaced(&self, name: &str) -> bool {
        (self.settled.as_ref()).is_some_and(|settled| !settled.contains(name))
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

impl PostBuild {
    /// Replaces each `${...}` in a stream whose value is known. `None` if Flux refuses the stream.
    pub fn apply(&self, inputs: &mut BuildInputs, stream: &str) -> Option<String> {
        let layers = Vec::from_iter(
            self.layers
                .iter()
                .map(|layer| inputs.overrides.sourced(layer)),
        );
        let layers = Vec::from_iter(layers.iter().map(Cow::as_ref));
        let variables = Variables::new(inputs.context, &layers, self.absent.as_ref());
        let (mut done, mut assumed) = (String::with_capacity(stream.len()), BTreeSet::new());
        for (_, document) in documents(stream) {
            if !document.contains('$') || done.len() >= MAX_BYTES {
                done += document;
                continue;
            }
            match substitute_in(document, &variables, &mut assumed) {
                Ok(text) => done += &text,
                Err(cause) => {
                    let help = "mend it, or write `$${` for a `${` that Flux is to leave alone";
                    inputs.refuse(cause, help, &inputs.spec.declared);
                    return None;
                }
            }
        }
        if let Some(absent) = self.absent.as_ref().filter(|_| !assumed.is_empty()) {
            inputs.missing.push(absent.gap(&assumed));
        }
        Some(done)
    }
}

impl AbsentVariables {
    fn gap(&self, variables: &BTreeSet<String>) -> BuildGap {
        let written = variables.iter().map(|name| Unknown::stand_in(name));
        let message = format!(
            "{} is not in this repository, and may change `{}`, on which placement rests",
            self.name,
            Vec::from_iter(written).join("`, `")
        );
        BuildGap::for_variable(self.site.clone(), message)
    }
}

/// An error is why Flux refuses it.
fn substitute_in(
    document: &str,
    variables: &Variables,
    assumed: &mut BTreeSet<String>,
) -> Result<String, String> {
    let may_be_search = variables.is_strict && document.contains("Elasticsearch");
    let mut root = Node::default();
    let has_unread_source = variables.is_open || variables.settled.is_some();
    if has_unread_source || may_be_search || document.contains(SWITCH) {
        let first = Documents::without_schemas(document).next();
        root = first.and_then(|first| first.root.ok()).unwrap_or_default();
    }
    let switches = ["labels", "annotations"].map(|field| root["metadata"][field][SWITCH].text());
    if switches.contains(&"disabled") {
        return Ok(document.into());
    }

    let mut variables = Cow::Borrowed(variables);
    if may_be_search {
        for name in set_by_each_pod(&root) {
            let value = variables.to_mut().values.entry(name.into());
            value.or_insert(Some(String::new()));
        }
    }
    variables
        .expand(document, &placement_in(&root), assumed)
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
        substitute_node(&Variables::new(context, &[], None), root, false);
    }
}

/// Puts defaults into a Flux object whose Kustomization is not known, and may set any variable. Placement gets none.
pub fn substitute_defaults(context: &BuildContext, root: &mut Node) {
    substitute_node(
        &Variables::new(context, &[&Node::default()], None),
        root,
        false,
    );
}

fn substitute_node(variables: &Variables, node: &mut Node, places: bool) {
    match &mut node.value {
        Value::Str(text) if Unknown::has_stand_in(text) => {
            let placement = Span::new(0, if places { text.len() } else { 0 });
            let Ok(expanded) = variables.expand(text, &[placement], &mut BTreeSet::new()) else {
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
                substitute_node(variables, item, places);
            }
        }
        Value::Map(entries) => {
            for entry in entries {
                let places = places || is_placement(&entry.key);
                substitute_node(variables, &mut entry.value, places);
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
            settled: None,
        }
    }

    fn substituted(text: &str, variables: &Variables) -> Result<String, String> {
        substitute_in(text, variables, &mut BTreeSet::new())
    }

    /// The live suite asks Flux for the same answers.
    #[test]
    fn every_form_is_expanded_or_refused_as_by_flux() {
        for line in include_str!("../../../fixtures/upstream/envsubst.txt").lines() {
            let (written, expected) = line.split_once('|').expect(line);
            let answer = substituted(written, &variables()).unwrap_or("refused".into());
            assert_eq!(answer, expected, "{written}");
        }
    }

    #[test]
    fn what_is_unknown_stays_as_written() {
        let text = "${no} ${sealed} ${sealed:=a} ${zone/e/${no}} ${no:=${nor}} ${é}";
        assert_eq!(substituted(text, &variables()).as_deref(), Ok(text));
        let exempt = format!("metadata: {{labels: {{{SWITCH}: disabled}}}}\na: ${{zone}} ${{\n");
        assert_eq!(substituted(&exempt, &variables()), Ok(exempt));
    }

    #[test]
    fn placement_does_not_rest_on_a_default_that_an_unread_source_may_replace() {
        let open = Variables {
            is_open: true,
            ..variables()
        };
        let text = "image: ${a:=b}\nreplicas: ${n:=3}\naffinity:\n  key: ${a:=b} ${zone}\n";
        assert_eq!(
            substituted(text, &open).as_deref(),
            Ok("image: b\nreplicas: ${n:=3}\naffinity:\n  key: ${a:=b} eu-west-1a\n")
        );
    }
}
