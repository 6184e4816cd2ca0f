//! `strew build`

use super::{Outcome, console, input};
use crate::failure::{Failure, Result};
use crate::kube::ObjectId;
use crate::lint::{PredictionTopic, Project, TargetSpec};
use crate::manifests::{Keep, Object};
use crate::report::coverage;
use crate::systems::Kind;
use crate::wording::{code_list, count};
use crate::workspace::Request;
use crate::{rules, secrets, yaml};

/// Past this many, targets are not named in a message.
const MOST_NAMED: usize = 10;

/// Kubernetes' own kinds that have no namespace, beside those that strew judges.
const CLUSTER_SCOPED: [&str; 12] = [
    "APIService",
    "CSIDriver",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
    "ValidatingWebhookConfiguration",
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let request = Request {
        keep: Keep::Documents,
        expands_every_function: true,
        ..args.input.request()
    };
    let project = request.load(&args.input.revision())?.project;
    let target = only_target(&project)?;
    let unjudged = input::prepare(&project, &[], PredictionTopic::Pods)?;
    console::remark(&coverage::text(&unjudged, false));

    let objects = deployed_objects(&project, &target);
    let documents = objects.iter().map(|id| document(&project.manifests[*id]));
    console::emit(documents.collect::<String>())?;
    if is_whole(&project, &target) {
        return Ok(Outcome::Fine);
    }
    console::remark("error: the output may lack objects, or changes to them\n");
    Ok(Outcome::Objection)
}

/// The one target, or else all that is written.
fn only_target(project: &Project) -> Result<TargetSpec<'_>> {
    let target_specs = project.target_specs().into_iter();
    let (mut named, mut rest): (Vec<_>, Vec<_>) = target_specs
        .filter(|target_spec| !target_spec.builds.is_empty() || !target_spec.loose.is_empty())
        .partition(|target_spec| target_spec.name.is_some());
    if named.len() > 1 {
        return Err(several_targets(&named));
    }
    let rest = rest.pop().unwrap_or_default();
    let Some(target) = named.pop() else {
        return Ok(rest);
    };
    let left_out = deployed_objects(project, &rest).len();
    if left_out > 0 {
        let objects = count(left_out, "object");
        console::inform(&format!("note: left out {objects} outside the target\n"));
    }
    Ok(target)
}

pub fn several_targets(targets: &[TargetSpec]) -> Failure {
    let help = if targets.len() > MOST_NAMED {
        "pass `--target`; `strew targets` lists them".into()
    } else {
        let names = code_list(targets.iter().filter_map(|target| target.name));
        format!("pass `--target` with one of {names}")
    };
    Failure::new(format!("there are {} targets", targets.len())).help(help)
}

fn deployed_objects(project: &Project, target: &TargetSpec) -> Vec<ObjectId> {
    let mut ids = target.objects(&project.manifests);
    ids.retain(|id| {
        let object = &project.manifests[*id];
        // A dump of nodes beside the builds only describes their cluster.
        let is_dump =
            object.kind == Kind::Node && !target.builds.is_empty() && target.loose.contains(id);
        let is_for_tools = matches!(object.kind, Kind::Kustomization | Kind::PolicyTest);
        !object.is_fragment() && !is_dump && !is_for_tools
    });
    ids
}

/// Whether every build of the target had all its inputs, and every file of it could be read.
fn is_whole(project: &Project, target: &TargetSpec) -> bool {
    let manifests = &project.manifests;
    let file_errors = manifests.file_errors.iter().filter(|file_error| {
        let mut readers = manifests.builds_reading(file_error.file);
        target.builds.is_empty()
            || target.is_declared
            || readers.any(|built| Some(built.build.target.as_str()) == target.name)
    });
    let findings = rules::check_files(manifests, file_errors);
    target.builds.iter().all(|id| manifests[*id].is_complete())
        && !findings.iter().any(|finding| finding.is_fatal())
}

fn document(object: &Object) -> String {
    let mut root = yaml::Node::clone(&object.root);
    if let Some(namespace) = &object.namespace
        && !CLUSTER_SCOPED.contains(&object.kind_name.as_str())
    {
        *root.slot("metadata").slot("namespace") = namespace.as_str().into();
    }
    without_secret_values(&mut root);
    format!("---\n{}", yaml::write(&root))
}

/// Empties each Secret, wherever it is nested, and hides what builds took from one.
fn without_secret_values(node: &mut yaml::Node) {
    if node["kind"].text() == "Secret" {
        for field in ["data", "stringData"] {
            for entry in node[field].clone().entries() {
                *node.slot(field).slot(&entry.key) = "".into();
            }
        }
    }
    match &mut node.value {
        yaml::Value::Str(text) => {
            *text = secrets::hide_values(&secrets::mask(text)).as_ref().into()
        }
        yaml::Value::List(items) => items.iter_mut().for_each(without_secret_values),
        yaml::Value::Map(entries) => {
            for entry in entries {
                entry.key = secrets::hide_values(&entry.key).as_ref().into();
                without_secret_values(&mut entry.value);
            }
        }
        // Such as a PIN that Flux has substituted.
        yaml::Value::Int(number) if secrets::holds_value(&number.to_string()) => {
            *node = "***".into()
        }
        _ => {}
    }
}
