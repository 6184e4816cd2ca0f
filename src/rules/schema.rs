//! What the API server refuses in an object of strew's kinds, given strew's CRDs.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::Findings;
use crate::kube::{ObjectId, label};
use crate::manifests::Object;
use crate::model::Model;
use crate::schema::Schema;
use crate::schema::{Nulls, Shape, Violation, ViolationKind};
use crate::systems::{System, bindy};
use crate::wording::{code_list, did_you_mean, nearest};
use crate::yaml::{FieldChange, Node, Path, path};

rules! {
    /// One of strew's kinds with a missing or unknown `apiVersion`, or a misspelt `kind`.
    ///
    /// The API server refuses it, and none of its fields are checked.
    ///
    /// ```diff
    /// -apiVersion: bindy.firestoned.io/v1
    /// +apiVersion: bindy.firestoned.io/v1beta1
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    /// ```
    API_VERSION = "schema-api-version", Error;

    /// A version that is still served, but deprecated.
    ///
    /// Both versions of the cellcast kinds have the same fields.
    ///
    /// ```diff
    /// -apiVersion: cellcast.io/v1alpha1
    /// +apiVersion: cellcast.io/v1beta1
    ///  kind: TrustConfig
    /// ```
    DEPRECATED_VERSION = "schema-deprecated-version", Note;

    /// A field that the kind does not have.
    ///
    /// A strict client is refused; a lenient one loses the field without a word.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    /// -    replcas: 2
    /// +    replicas: 2
    /// ```
    UNKNOWN_FIELD = "schema-unknown-field", Error;

    /// A required field that is missing.
    ///
    /// A kustomize patch may leave fields out, except within a list, which it replaces whole.
    ///
    /// ```diff
    ///  kind: Bind9Instance
    ///  spec:
    ///    role: primary
    /// +  clusterRef: ""
    /// ```
    MISSING_FIELD = "schema-missing-field", Error;

    /// A value of the wrong type, or a null where none is allowed.
    ///
    /// kubectl reads unquoted `9.20` as a number, and `yes`, `on` and `n` as booleans.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    /// -  version: 9.20
    /// +  version: "9.20"
    /// ```
    WRONG_TYPE = "schema-wrong-type", Error;

    /// A value that is not one of a field's choices.
    ///
    /// In a Bindy object, `--fix` mends a value that differs only in case.
    ///
    /// ```diff
    ///  kind: Bind9Instance
    ///  spec:
    ///    clusterRef: ""
    /// -  role: Primary
    /// +  role: primary
    /// ```
    UNKNOWN_VALUE = "schema-unknown-value", Error;

    /// A value past one of the limits that the CRDs enforce.
    ///
    /// These are ranges, lengths and patterns, the syntax of names and labels, and rules between fields.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    /// -    replicas: 101
    /// +    replicas: 100
    /// ```
    LIMIT = "schema-limit", Error;
}

static METADATA: LazyLock<Shape> = LazyLock::new(|| Shape::of::<ObjectMeta>(Nulls::Allowed));

/// Each is located by a search of its map, so without a limit a huge map would take quadratic time.
const MOST_PER_OBJECT: usize = 1000;

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let options = &model.config.bindy;
    for (id, object) in model.target.with_patches() {
        if let Some(schema) = object.kind.definition().schema {
            let mut violations = envelope(object, schema);
            if !object.root["spec"].is_null() {
                violations.extend(schema.spec.validate(&object.root["spec"], &path!["spec"]));
            }
            violations.retain(|violation| !object.is_fragment() || counts_in_patch(violation));
            for violation in violations.into_iter().take(MOST_PER_OBJECT) {
                report(findings, id, violation, options);
            }
        }
        version(findings, id, object, options);
    }
    for trust in model
        .registries
        .iter()
        .flat_map(|registry| registry.trusts.values().flatten())
    {
        if let Some((field, why)) = trust.spec.fault() {
            findings
                .report(
                    &LIMIT,
                    trust.at(path![field]),
                    format!("TrustConfig/{} is refused", trust.name),
                )
                .help(why);
        }
    }
}

/// A patch leaves fields out, deletes them with null, and has directives that start with `$`. Its lists are whole.
fn counts_in_patch(violation: &Violation) -> bool {
    let in_list = violation.path.keys().count() < violation.path.steps().len();
    !violation.path.field().starts_with('$')
        && (in_list
            || !matches!(
                violation.breach,
                ViolationKind::MissingField | ViolationKind::Null
            ))
}

fn report(
    findings: &mut Findings,
    id: ObjectId,
    violation: Violation,
    options: &bindy::BindyOptions,
) {
    let (breach, path) = (violation.breach, violation.path);
    let rule = match breach {
        ViolationKind::UnknownField => &UNKNOWN_FIELD,
        ViolationKind::MissingField => &MISSING_FIELD,
        ViolationKind::Null | ViolationKind::WrongType => &WRONG_TYPE,
        ViolationKind::UnknownValue => &UNKNOWN_VALUE,
        ViolationKind::Limit => &LIMIT,
    };
    let object = &findings.manifests[id];
    // A policy is never edited: even a change of case can widen it.
    let fix = match violation.recased {
        Some(meant) if object.kind.system() == System::Bindy => {
            Some((path.clone(), FieldChange::Set(meant.into())))
        }
        _ => None,
    };
    let draft = findings
        .report(rule, id.at(path), violation.message)
        .help(violation.help)
        .breach(breach)
        .stops_render(object.kind.system().is_rendered(options))
        .fix(fix);
    if breach == ViolationKind::UnknownField {
        draft.on_key();
    }
}

/// All that is wrong outside `spec`.
fn envelope(object: &Object, schema: &Schema) -> Vec<Violation> {
    let (root, metadata) = (&object.root, &object.root["metadata"]);
    // Nulls in metadata are dropped or made empty by every client.
    let mut found: Vec<_> = METADATA
        .validate(metadata, &path!["metadata"])
        .into_iter()
        .filter(|violation| violation.breach != ViolationKind::Null)
        .collect();
    let fields = ["apiVersion", "kind", "metadata", "spec", "status"];
    let fields = &fields[..if schema.status.is_some() { 5 } else { 4 }];
    let mut meant = Vec::new();
    for entry in root.entries() {
        let key = entry.key.as_str();
        if !fields.contains(&key) {
            let near = nearest(key, fields.iter().copied());
            let help = near.map_or(
                "an object's own fields go under `spec`".into(),
                did_you_mean,
            );
            let message = format!("`{key}` is not a known field");
            found.push(violation(
                ViolationKind::UnknownField,
                path![key],
                message,
                &help,
            ));
            meant.extend(near);
        }
    }
    if root["spec"].is_null()
        && (root.entry("spec").is_some() || schema.requires_spec)
        && !meant.contains(&"spec")
    {
        found.push(required(path!["spec"]));
    }
    let needs_name = object.kind.system() == System::Bindy || metadata["generateName"].is_null();
    if metadata["name"].is_null() && needs_name && !meant.contains(&"metadata") {
        found.push(required(path!["metadata", "name"]));
    }
    found.extend(malformed_names(object));
    if fields.contains(&"status") && !root["status"].is_null() && !root["status"].is_map() {
        found.push(violation(
            ViolationKind::WrongType,
            path!["status"],
            "`status` must be a map".into(),
            "remove it: controllers write it",
        ));
    }
    found.extend(metadata_limits(metadata));
    found
}

fn malformed_names(object: &Object) -> Vec<Violation> {
    let (metadata, mut found) = (&object.root["metadata"], Vec::new());
    if let Some(name) = metadata["name"].str()
        && !label::is_subdomain(name)
        && !object.is_fragment()
    {
        let message = format!("`{name}` cannot name an object");
        let help = "use lower-case letters, digits, `-` and `.`";
        found.push(past_limit(path!["name"], message, help));
    }
    let namespace = metadata["namespace"].text();
    if !namespace.is_empty() && !label::is_dns_label(namespace) {
        let message = format!("`{namespace}` cannot name a namespace");
        let help = "use up to 63 lower-case letters, digits and `-`";
        found.push(past_limit(path!["namespace"], message, help));
    }
    found
}

fn metadata_limits(metadata: &Node) -> Vec<Violation> {
    const MOST_ANNOTATION_BYTES: usize = 256 * 1024;
    let mut found = Vec::new();
    for map in ["labels", "annotations"] {
        for entry in metadata[map].entries() {
            let fault = if map == "labels" {
                label::key_fault(&entry.key).or(label::value_fault(entry.value.text()))
            } else {
                label::key_fault(&entry.key.to_lowercase())
            };
            if let Some(why) = fault {
                let message = format!("`{}` is malformed under `{map}`", entry.key);
                found.push(past_limit(path![map, entry.key.as_str()], message, why));
            }
        }
    }
    let size: usize = metadata["annotations"]
        .entries()
        .iter()
        .map(|entry| entry.key.len() + entry.value.text().len())
        .sum();
    if size > MOST_ANNOTATION_BYTES {
        let message = format!("the annotations hold {size} bytes");
        let help = "the most allowed is 256 KiB";
        found.push(past_limit(path!["annotations"], message, help));
    }
    for (index, name) in metadata["finalizers"].items().iter().enumerate() {
        if let Some(why) = name.str().and_then(label::key_fault) {
            let message = format!("`{}` cannot name a finalizer", name.text());
            found.push(past_limit(path!["finalizers", index], message, why));
        }
    }
    found
}

/// `path` starts below `metadata`.
fn past_limit(path: Path, message: String, help: &str) -> Violation {
    let path = path!["metadata"].join(&path);
    violation(ViolationKind::Limit, path, message, help)
}

fn required(path: Path) -> Violation {
    let message = format!("`{path}` is required");
    let help = format!("add `{}`", path.field());
    violation(ViolationKind::MissingField, path, message, &help)
}

fn violation(breach: ViolationKind, path: Path, message: String, help: &str) -> Violation {
    Violation {
        breach,
        path,
        message,
        help: help.into(),
        recased: None,
    }
}

fn version(findings: &mut Findings, id: ObjectId, object: &Object, options: &bindy::BindyOptions) {
    if let Some(kind) = object.meant {
        let (group, name) = (kind.definition().group, kind.name());
        let versions = kind.definition().versions.iter();
        let served = code_list(versions.map(|version| format!("{group}/{version}")));
        let (field, message, help) = match object.api_version.as_str() {
            _ if object.kind_name.is_empty() => (
                "apiVersion",
                format!("this object of {group} has no `kind`"),
                "add the key `kind`, spelt so".into(),
            ),
            _ if object.kind_name != name => (
                "kind",
                format!("{group} has no kind `{}`", object.kind_name),
                did_you_mean(name),
            ),
            "" => (
                "kind",
                format!("this {name} has no `apiVersion`"),
                format!("add one of {served}"),
            ),
            given => (
                "apiVersion",
                format!("`{given}` does not serve {name}"),
                format!("use one of {served}"),
            ),
        };
        findings
            .report(&API_VERSION, id.at(path![field]), message)
            .help(help)
            .stops_render(kind.system().is_rendered(options));
    } else if object.kind.system() == System::Cellcast
        && object.version() != object.kind.definition().versions[0]
    {
        let help = format!(
            "use `{}/{}`, which has the same fields",
            object.group(),
            object.kind.definition().versions[0]
        );
        findings
            .report(
                &DEPRECATED_VERSION,
                id.at(path!["apiVersion"]),
                format!("`{}` is deprecated", object.api_version),
            )
            .help(help);
    }
}
