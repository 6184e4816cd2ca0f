//! From a build spec to a build: gather every input, then run only the programs that are needed.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::files::{FileBytes, RootedPath};
use super::inputs::BuildInputs;
use super::job::Job;
use super::spec::{BuildOverrides, BuildSource, BuildSpec, BuildStep, SourcedNode};
use super::{BuildContext, gitops, helm, kustomize};
use crate::deployed::{Build, LayerRole, Output};
use crate::kube::Unknown;
use crate::yaml::{self, Documents, Node, Value};

/// Manifests, by real path.
pub type ManifestFiles = Vec<(PathBuf, Arc<FileBytes>)>;

/// A source whose inputs have been gathered.
enum SourcePlan {
    Files(ManifestFiles),
    Kustomize(kustomize::KustomizePlan),
    Helm(Job),
}

impl SourcePlan {
    fn may_serve_other_targets(&self, context: &BuildContext) -> bool {
        match self {
            Self::Files(files) => files
                .iter()
                .any(|(_, file)| context.may_instruct_controller(&file.text())),
            Self::Kustomize(plan) => plan.jobs().any(|job| context.may_serve_other_targets(job)),
            Self::Helm(job) => context.may_serve_other_targets(job),
        }
    }
}

enum StepPlan<'a> {
    Kustomize(kustomize::KustomizePlan),
    Substitute(&'a gitops::PostBuild),
    LeaveOut(&'static str, fn(&Node) -> bool),
}

impl StepPlan<'_> {
    fn leaves_alone(&self, files: &ManifestFiles) -> bool {
        let mut texts = files.iter().map(|(_, file)| file.text());
        match self {
            Self::Kustomize(_) => false,
            Self::Substitute(_) => !texts.any(|text| Unknown::has_stand_in(&text)),
            Self::LeaveOut(word, is_left_out) => {
                texts.all(|text| without(&text, word, *is_left_out).is_none())
            }
        }
    }
}

pub fn make(context: &BuildContext, spec: &BuildSpec, overrides: &BuildOverrides) -> Build {
    let context = &BuildContext {
        files: context.files.including(&spec.inclusions),
        ..context.clone()
    };
    let mut inputs = BuildInputs::new(context, spec, overrides);
    let plans: Vec<_> = spec
        .sources
        .iter()
        .filter_map(|source| gather(&mut inputs, source))
        .collect();
    let steps: Vec<_> = spec
        .steps
        .iter()
        .map(|step| gather_step(&mut inputs, step))
        .collect();
    let output = if plans.is_empty() || inputs.is_blocked {
        Output::Unbuilt
    } else if let Some(files) = as_written(context, &plans, &steps) {
        Output::Files(files)
    } else if let Some(cause) = cause_to_skip(&inputs, &plans) {
        tracing::debug!("skipped {}: {cause}", spec.name);
        Output::Irrelevant
    } else {
        run(&mut inputs, plans, steps).map_or(Output::Unbuilt, Output::Stream)
    };
    finish(inputs, output)
}

fn cause_to_skip(inputs: &BuildInputs, plans: &[SourcePlan]) -> Option<&'static str> {
    let context = inputs.context;
    let is_needed = context.is_asked_for(inputs.spec)
        || plans
            .iter()
            .any(|plan| plan.may_serve_other_targets(context));
    let has_all_inputs = inputs.missing.is_empty() && inputs.absent.is_empty();
    if !is_needed {
        Some("its target is not asked for")
    } else if !inputs.is_relevant && has_all_inputs && !context.options.wants_every_kind {
        Some("it can yield no Pod, and no kind that strew judges")
    } else {
        None
    }
}

/// What stands for a build once there are too many.
pub fn past_the_limit(context: &BuildContext, spec: &BuildSpec, limit: usize) -> Build {
    let overrides = BuildOverrides::default();
    let mut inputs = BuildInputs::new(context, spec, &overrides);
    let cause = format!("there are more than {limit} builds");
    inputs.refuse(cause, "name fewer folders", &spec.declared);
    finish(inputs, Output::Unbuilt)
}

fn finish(mut inputs: BuildInputs, output: Output) -> Build {
    inputs.settle_absent();
    let spec = inputs.spec;
    Build {
        name: spec.name.clone(),
        target: spec.target.clone(),
        root: spec.root.clone(),
        why: spec.why.clone(),
        declared: spec.declared.clone(),
        namespace: spec.namespace.clone(),
        is_namespace_assumed: spec.is_namespace_assumed,
        reads: inputs.reads.into_iter().collect(),
        layers: inputs.layers,
        output,
        missing: inputs.missing,
        stray_files: spec.stray_files.clone(),
        is_left_over: false,
        functions: inputs.functions,
        is_function_input: spec.function_input.is_some(),
        fetched: inputs.fetched,
    }
}

fn gather(inputs: &mut BuildInputs, source: &BuildSource) -> Option<SourcePlan> {
    match source {
        BuildSource::Files(files) => Some(SourcePlan::Files(gather_files(inputs, files))),
        BuildSource::Rendered(text) => {
            inputs.is_relevant = true;
            let file = FileBytes::new(text.as_str());
            Some(SourcePlan::Files(vec![(PathBuf::new(), file)]))
        }
        BuildSource::Kustomization(kustomization) => Some(SourcePlan::Kustomize(
            kustomize::gather(inputs, kustomization),
        )),
        BuildSource::Release(release) => {
            helm::gather(inputs, release, &inputs.spec.declared).map(SourcePlan::Helm)
        }
    }
}

fn gather_files(inputs: &mut BuildInputs, files: &[RootedPath]) -> ManifestFiles {
    let mut written = Vec::new();
    for place in files {
        if let Some((path, file)) = inputs.read(place, &inputs.spec.declared) {
            inputs.add_file_layer(LayerRole::Resources, &path, &file);
            written.push((path, file));
        }
    }
    written
}

fn gather_step<'a>(inputs: &mut BuildInputs, step: &'a BuildStep) -> StepPlan<'a> {
    match step {
        BuildStep::Kustomize(fields) => {
            let fields = with_patches_as_text(fields, inputs.overrides);
            StepPlan::Kustomize(kustomize::gather_post_renderer(inputs, &fields))
        }
        BuildStep::Substitute(variables) => {
            for sourced in &variables.layers {
                inputs.add_layer(LayerRole::Variables, sourced.site.clone());
            }
            StepPlan::Substitute(variables)
        }
        BuildStep::LeaveOut { word, is_left_out } => StepPlan::LeaveOut(word, *is_left_out),
    }
}

/// kustomize takes them only as strings. They become that last, so that an override can reach one value in them.
fn with_patches_as_text(fields: &SourcedNode, overrides: &BuildOverrides) -> SourcedNode {
    let mut node = overrides.sourced(fields).into_owned();
    if node["patches"].is_list() {
        for entry in node.slot("patches").list() {
            if !entry["patch"].is_null() {
                write_as_text(entry.slot("patch"));
            }
        }
    }
    if node["transformers"].is_list() {
        node.slot("transformers")
            .list()
            .iter_mut()
            .for_each(write_as_text);
    }
    SourcedNode {
        site: fields.site.clone(),
        node,
    }
}

fn write_as_text(node: &mut Node) {
    if node.is_map() || node.is_list() {
        node.value = Value::Str(yaml::write(node).into());
    }
}

/// The files, if the cluster gets the user's own files just as they are.
fn as_written(
    context: &BuildContext,
    plans: &[SourcePlan],
    steps: &[StepPlan],
) -> Option<Vec<PathBuf>> {
    let files = match plans {
        [SourcePlan::Files(files)] => files,
        [SourcePlan::Kustomize(plan)] => plan
            .only_lists()
            .filter(|files| !may_hold_no_object(files))?,
        _ => return None,
    };

    let are_users = files.iter().all(|(path, _)| context.is_of_revision(path));
    if !are_users || !steps.iter().all(|step| step.leaves_alone(files)) {
        return None;
    }
    Some(files.iter().map(|(path, _)| path.clone()).collect())
}

/// kustomize refuses such a resource, and so is run to say that.
fn may_hold_no_object(files: &ManifestFiles) -> bool {
    files.iter().any(|(_, file)| {
        file.text().split("\n---").any(|document| {
            let mut lines = document.lines().map(str::trim_start);
            !document.contains("kind")
                && lines.any(|line| line.contains(": ") && !line.starts_with('#'))
        })
    })
}

fn run(inputs: &mut BuildInputs, plans: Vec<SourcePlan>, steps: Vec<StepPlan>) -> Option<String> {
    let mut streams = Vec::new();
    for plan in plans {
        streams.push(match plan {
            SourcePlan::Files(files) => files
                .iter()
                .map(|(_, file)| documents(&file.text()))
                .collect(),
            SourcePlan::Kustomize(plan) => plan.run(inputs)?,
            SourcePlan::Helm(job) => inputs.run(&job)?,
        });
    }
    let mut stream = join(streams);
    for step in steps {
        stream = match step {
            StepPlan::Kustomize(plan) => plan.post_render(inputs, stream)?,
            StepPlan::Substitute(variables) => variables.apply(inputs, &stream)?,
            StepPlan::LeaveOut(word, is_left_out) => {
                without(&stream, word, is_left_out).unwrap_or(stream)
            }
        };
    }
    Some(stream)
}

/// `None` if no object is left out.
fn without(stream: &str, word: &str, is_left_out: fn(&Node) -> bool) -> Option<String> {
    if !stream.contains(word) {
        return None;
    }
    let (dropped, kept): (Vec<_>, Vec<_>) =
        Documents::new(stream).partition(|document| document.root.as_ref().is_ok_and(is_left_out));
    let texts = kept.iter().map(|document| document.span.of(stream));
    (!dropped.is_empty()).then(|| texts.map(separated).collect())
}

/// A file's documents, each after a separator, so that they can follow those of another.
fn documents(text: &str) -> String {
    Documents::new(text)
        .map(|document| separated(document.span.of(text)))
        .collect()
}

fn separated(document: &str) -> String {
    let end = if document.ends_with('\n') { "" } else { "\n" };
    format!("---\n{document}{end}")
}

/// One stream, without the objects that a later stream has too.
fn join(mut streams: Vec<String>) -> String {
    if streams.len() == 1 {
        return streams.remove(0);
    }
    let mut later = HashSet::new();
    let mut parts = Vec::new();
    for stream in streams.iter().rev() {
        let (mut part, mut own) = (String::new(), Vec::new());
        for document in Documents::new(stream) {
            let identity = document.root.as_ref().ok().and_then(identity);
            if identity
                .as_ref()
                .is_none_or(|identity| !later.contains(identity))
            {
                part.push_str(&separated(document.span.of(stream)));
            }
            own.extend(identity);
        }
        later.extend(own);
        parts.push(part);
    }
    parts.into_iter().rev().collect()
}

/// An object's group, kind, namespace and name.
pub fn identity(object: &Node) -> Option<[String; 4]> {
    let group = object["apiVersion"]
        .text()
        .rsplit_once('/')
        .unwrap_or_default()
        .0;
    let metadata = &object["metadata"];
    let parts = [
        group,
        object["kind"].str()?,
        metadata["namespace"].text(),
        metadata["name"].str()?,
    ];
    Some(parts.map(String::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_sources_with_one_object_the_last_wins() {
        let pod =
            |name, from| format!("---\nkind: Pod\nmetadata: {{name: {name}}}\nfrom: {from}\n");
        let joined = join(vec![pod("a", 1) + &pod("b", 1), pod("a", 2)]);
        assert_eq!(joined, pod("b", 1) + &pod("a", 2));
    }
}
