//! The values of a HelmRelease: `valuesFrom` in order, and then `values`.

use serde_json::json;

use super::data::{ReferencedData, is_optional};
use super::{placeholders, source};
use crate::build::first_document;
use crate::build::gitops::estate::Resolver;
use crate::build::gitops::object::{GitOpsObject, stated};
use crate::build::helm::is_encrypted;
use crate::build::spec::{BuildSpec, ReleaseSource, SourcedNode, Values};
use crate::gap::Reason;
use crate::kube::Unknown;
use crate::kube::placement;
use crate::yaml::{Node, Value};

const ACCEPT: &str =
    "keep placement in plain values, and accept this gap with a suppression comment";

pub fn add(
    estate: &Resolver,
    object: &GitOpsObject,
    release: &mut ReleaseSource,
    build_spec: &mut BuildSpec,
) {
    for reference in object.spec()["valuesFrom"].items() {
        add_values_from(estate, object, reference, release, build_spec);
    }
    let written = &object.spec()["values"];
    let mut values = object.piece(written);
    note_placeholders(estate, release, &values, build_spec);
    if !written.is_map() {
        return;
    }
    if hide_cipher_text(&mut values.node) {
        let message = format!(
            "some values of {} are encrypted, and may decide placement",
            object.title()
        );
        let gap = object.lacks(Reason::NotOffline, written, message, ACCEPT);
        build_spec.missing.push(gap);
    }

    release.values.push(Values::Inline(values));
}

/// Makes each string that SOPS has encrypted an unknown one, and leaves other such values to the chart's defaults.
/// False if there are none.
fn hide_cipher_text(node: &mut Node) -> bool {
    let mut has_any = false;
    match &mut node.value {
        Value::Str(text) if is_encrypted(text) => {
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
    let is_kept = !is_encrypted(node.text()) || node.text().ends_with("type:str]");
    *has_any |= hide_cipher_text(node);
    is_kept
}

fn note_placeholders(
    estate: &Resolver,
    release: &ReleaseSource,
    layer: &SourcedNode,
    build_spec: &mut BuildSpec,
) {
    let gaps = placeholders::gaps(
        estate.context,
        &build_spec.name,
        release.chart.as_ref(),
        layer,
    );
    build_spec.missing.extend(gaps);
}

fn add_values_from(
    estate: &Resolver,
    object: &GitOpsObject,
    reference: &Node,
    release: &mut ReleaseSource,
    build_spec: &mut BuildSpec,
) {
    let key = stated(&reference["valuesKey"]).unwrap_or_else(|| "values.yaml".into());
    let data = ReferencedData::find(estate, object, reference, build_spec);
    let found = data.as_ref().and_then(|data| data.get(&key));
    let path = stated(&reference["targetPath"]);
    let may_place = path.as_deref().is_none_or(placement::is_named_in);
    // An optional object that is in no file may still be in the cluster.
    if found.is_none() && is_optional(reference) && (data.is_some() || !may_place) {
        return;
    }
    let (cause, help) = match (found, path) {
        (Some(value), None) if !value.node.is_null() => {
            note_placeholders(estate, release, &value, build_spec);
            return add_layer(release, value);
        }
        (Some(value), Some(path)) if !value.node.is_null() => {
            add_parameter(release, &path, value, reference);
            if !may_place || !sets(&object.spec()["values"], &path) {
                return;
            }
            (
                "sets a path that `values` sets too",
                "set it in one place only",
            )
        }
        (_, Some(path)) if !may_place => {
            let mut unknown = object.piece(reference);
            unknown.node = Unknown::stand_in(&key).as_str().into();
            return add_parameter(release, &path, unknown, reference);
        }
        (Some(_), _) => ("is encrypted", ACCEPT),
        (None, _) => ("is not in this repository", ACCEPT),
    };
    let message = format!(
        "`{key}` of {} {cause}, and may decide placement",
        source::key(reference)
    );
    let gap = object.lacks(Reason::NotOffline, reference, message, help);
    build_spec.missing.push(gap);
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
