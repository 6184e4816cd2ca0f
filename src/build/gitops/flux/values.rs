//! The values of a HelmRelease: `valuesFrom` in order, and then `values`.

use serde_json::json;

use super::data::is_optional;
use super::{Reconciliation, source};
use crate::build::first_document;
use crate::build::gitops::object::stated;
use crate::build::spec::{ReleaseSource, SourcedNode, Values};
use crate::gap::Reason;
use crate::kube::Unknown;
use crate::kube::placement;
use crate::yaml::{Node, Value};

const ACCEPT: &str =
    "keep placement in plain values, and accept this gap with a suppression comment";

impl Reconciliation<'_> {
    pub(super) fn add_values(&mut self, release: &mut ReleaseSource) {
        let (object, written) = (self.object, &self.object.spec()["values"]);
        for reference in object.spec()["valuesFrom"].items() {
            self.add_values_from(reference, release);
        }
        let mut values = object.sourced(written);
        self.note_placeholders(release, &values);
        if !written.is_map() {
            return;
        }
        if hide_cipher_text(&mut values.node) {
            let title = object.title();
            let message = format!("some values of {title} are encrypted, and may decide placement");
            self.lack(Reason::NotOffline, written, message, ACCEPT);
        }
        release.values.push(Values::Inline(values));
    }

    fn add_values_from(&mut self, reference: &Node, release: &mut ReleaseSource) {
        let key = stated(&reference["valuesKey"]).unwrap_or_else(|| "values.yaml".into());
        let data = self.read_data(reference);
        let found = data.as_ref().and_then(|data| data.get(&key));
        let path = stated(&reference["targetPath"]);
        let may_place = path.as_deref().is_none_or(placement::is_named_in);
        let (cause, help) = match (found, path) {
            // An optional object that is in no file may still be in the cluster.
            (None, _) if is_optional(reference) && (data.is_some() || !may_place) => return,
            (Some(value), None) if !value.node.is_null() => {
                self.note_placeholders(release, &value);
                return add_layer(release, value);
            }
            (Some(value), Some(path)) if !value.node.is_null() => {
                add_parameter(release, &path, value, reference);
                if !may_place || !sets(&self.object.spec()["values"], &path) {
                    return;
                }
                let help = "set it in one place only";
                ("sets a path that `values` sets too", help)
            }
            (_, Some(path)) if !may_place => {
                let mut unknown = self.object.sourced(reference);
                unknown.node = Unknown::stand_in(&key).as_str().into();
                return add_parameter(release, &path, unknown, reference);
            }
            (Some(_), _) => ("is encrypted", ACCEPT),
            (None, _) => ("is not in this repository", ACCEPT),
        };
        let name = source::key(reference);
        let message = format!("`{key}` of {name} {cause}, and may decide placement");
        self.lack(Reason::NotOffline, reference, message, help);
    }
}

/// Makes each string that SOPS has encrypted an unknown one, and leaves other such values to the chart's defaults.
/// False if there are none.
fn hide_cipher_text(node: &mut Node) -> bool {
    let mut has_any = false;
    match &mut node.value {
        Value::Str(text) if Unknown::is_encrypted(text) => {
            *text = Unknown::stand_in("encrypted").into();
            has_any = true;
        }
        Value::List(items) => items.retain_mut(|item| keep_plain(item, &mut has_any)),
        Value::Map(entries) => {
            entries.retain_mut(|entry| keep_plain(&mut entry.value, &mut has_any));
        }
        _ => {}
    }
    has_any
}

fn keep_plain(node: &mut Node, has_any: &mut bool) -> bool {
    let is_kept = !Unknown::is_encrypted(node.text()) || node.text().ends_with("type:str]");
    *has_any |= hide_cipher_text(node);
    is_kept
}

/// Helm lets a parameter win over all values, but for Flux a `targetPath` loses to a later entry.
fn add_layer(release: &mut ReleaseSource, layer: SourcedNode) {
    let values = first_document(layer.node.text()).unwrap_or_default();
    (release.parameters).retain(|earlier| !sets(&values, path_of(earlier)));
    release.values.push(Values::Inline(layer));
}

/// As Flux reads it: like `--set`, but quotes around the value make it a string.
fn add_parameter(release: &mut ReleaseSource, path: &str, value: SourcedNode, reference: &Node) {
    let (text, literal) = (value.node.text(), reference["literal"].bool() == Some(true));
    let mut quotes = ['"', '\''].into_iter().filter(|_| !literal);
    let unquoted = quotes.find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    let parameter = json!([{
        "name": path, "value": unquoted.unwrap_or(text), "forceString": unquoted.is_some(), "literal": literal,
    }]);
    (release.parameters).retain(|earlier| path_of(earlier) != path);
    release.parameters.push(SourcedNode {
        site: value.site,
        node: parameter.into(),
    });
}

fn path_of(parameter: &SourcedNode) -> &str {
    let first = parameter.node.items().first();
    first.map_or("", |first| first["name"].text())
}

/// Whether merging these values replaces what is at a path of `--set`. Only maps merge, so a list or a scalar on the
/// way does.
fn sets(values: &Node, path: &str) -> bool {
    const ESCAPED_DOT: &str = "\0";
    let mut node = values;
    for step in path.replace("\\.", ESCAPED_DOT).split('.') {
        let key = step.split('[').next().unwrap_or(step);
        match node.entry(&key.replace(ESCAPED_DOT, ".")) {
            Some(entry) if entry.value.is_map() => node = &entry.value,
            found => return found.is_some(),
        }
    }
    true
}
