//! What `strew render` renders: the one target whose builds yield something to generate from, or else what is written.

use std::collections::BTreeSet;

use super::folder::unseen_in;
use super::{build, console, input};
use crate::deployed::function::FunctionOutcome;
use crate::failure::{Failure, Result};
use crate::kube::ObjectId;
use crate::lint::{Project, TargetSpec};
use crate::manifests::{Built, Keep, Provenance, Target};
use crate::model::Model;
use crate::report::terminal::line;
use crate::secrets;
use crate::systems::System;
use crate::wording::count;
use crate::workspace::{Request, Workspace};

/// It has builds only if one of their targets is to be rendered. With it come the builds and files that were not seen whole.
pub fn load(input: &input::Args, keep: Keep) -> Result<(Workspace, BTreeSet<String>)> {
    let request = Request {
        keep,
        expands_every_function: true,
        ..input.request()
    };
    let workspace = if input.settings.no_build || request.has_stdin() {
        input.load_as_written(keep)?
    } else {
        request.load(&input.revision())?
    };
    let unseen = unseen_in(&workspace.project.manifests);
    Ok((settle(input, request, workspace)?, unseen))
}

/// The workspace itself, or the same files read in the way that its builds call for.
fn settle(input: &input::Args, request: Request, workspace: Workspace) -> Result<Workspace> {
    let keep = request.keep;
    let project = &workspace.project;
    if project.manifests.builds.is_empty() {
        return Ok(workspace);
    }
    let target = built_target(project, keep)?;
    demand_whole_builds(project, target.as_ref())?;
    let Some(target) = target else {
        return input.load_as_written(keep);
    };
    if keep == Keep::Ours && builds(project, &target).any(|built| built.build.is_expanded()) {
        // What the function generated is printed as the build has it, so all of each object is needed.
        let keep = Keep::Documents;
        return Request { keep, ..request }.load(&input.revision());
    }
    Ok(workspace)
}

pub fn model(project: &Project, keep: Keep) -> Result<Model<'_>> {
    let Some(mut target) = built_target(project, keep)? else {
        return Ok(project.whole());
    };
    if project.target.is_none() {
        target.loose = written_beside(project, &target);
    }
    let ids = target.objects(&project.manifests).into_iter();
    Ok(project.model(Target::new(&project.manifests, target.name, ids, true)))
}

fn is_source(project: &Project, id: ObjectId) -> bool {
    let object = &project.manifests[id];
    let is_nameserver = object.meant_for() == System::Bindy;
    is_nameserver || (project.renders(object) && object.meant_for() != System::Zones)
}

fn yields_source(project: &Project, built: &Built) -> bool {
    built.build.is_expanded() || built.objects.iter().any(|id| is_source(project, *id))
}

fn builds<'a>(project: &'a Project, target: &'a TargetSpec) -> impl Iterator<Item = &'a Built> {
    target.builds.iter().map(|id| &project.manifests[*id])
}

fn built_target(project: &Project, keep: Keep) -> Result<Option<TargetSpec<'_>>> {
    let mut targets = project.target_specs();
    targets.retain(|target| !target.builds.is_empty());
    let (mut with_sources, mut others): (Vec<_>, Vec<_>) = targets
        .into_iter()
        .partition(|target| builds(project, target).any(|built| yields_source(project, built)));
    if with_sources.len() > 1 {
        return Err(build::several_targets(&with_sources));
    }
    let is_all_there_is = others.len() == 1 && written_beside(project, &others[0]).is_empty();
    let is_named = project.target.is_some() && !project.is_narrowed;
    if with_sources.is_empty() && (is_named || (keep == Keep::Documents && is_all_there_is)) {
        return Ok(others.pop());
    }
    Ok(with_sources.pop())
}

/// What no build reads. A file that lies in a kustomization's folder and is not listed there is not deployed.
fn written_beside(project: &Project, target: &TargetSpec) -> Vec<ObjectId> {
    let manifests = &project.manifests;
    let mut loose = manifests.loose.clone();
    loose.retain(|id| {
        let path = &manifests.file_of(*id).path;
        let is_unlisted = builds(project, target).any(|built| path.starts_with(&built.build.root));
        !is_unlisted && (!target.is_declared || target.loose.contains(id))
    });
    loose
}

/// A build that lacked something must not pass for what is deployed, if it may bear on the output.
fn demand_whole_builds(project: &Project, target: Option<&TargetSpec>) -> Result<()> {
    let manifests = &project.manifests;
    let mut written = manifests.loose.clone();
    written.retain(|id| is_source(project, *id));

    let has_nothing_else = written.is_empty() && target.is_none();
    let target_specs = project.target_specs();
    let considered = target_specs
        .iter()
        .flat_map(|target| builds(project, target));
    let mut passed_over = 0;
    for built in considered.filter(|built| !built.is_complete()) {
        let mut paths = written.iter().map(|id| &manifests.file_of(*id).path);
        let reads_source = paths.any(|path| built.build.reads.contains(path));
        if has_nothing_else || yields_source(project, built) || reads_source {
            return Err(incomplete(built));
        }
        passed_over += 1;
    }
    if passed_over > 0 {
        console::remark(&format!(
            "warning: {} could not be made whole, and may hold more to render; `strew targets` says why\n",
            count(passed_over, "build")
        ));
    }
    Ok(())
}

fn incomplete(built: &Built) -> Failure {
    const AS_WRITTEN: &str = "`--no-build` renders the files as they are written";
    match built.build.missing.first() {
        Some(gap) => Failure::new(line(&gap.message)).help(format!("{}; {AS_WRITTEN}", gap.help)),
        None => Failure::new(format!("{} was not built", built.build.name)).help(AS_WRITTEN),
    }
}

/// A function may refuse more than `render` does, by its own `fail-on`.
pub fn demand_functions_pass(model: &Model) -> Result<()> {
    for (_, object) in model.target.objects() {
        if let Provenance::Built(build) = object.provenance
            && let Some(run) = model.manifests()[build].build.functions.last()
            && let FunctionOutcome::Refused(reason) = &run.outcome
        {
            let message = format!("strew's function fails the build: {}", line(reason));
            return Err(Failure::new(message).help("`strew check` shows where"));
        }
    }
    Ok(())
}

/// Generated objects are committed and shown, so none may get a value that a build took from a Secret.
pub fn demand_no_secret_values(project: &Project, model: &Model) -> Result<()> {
    for (_, object) in model.target.objects() {
        let is_built = matches!(object.provenance, Provenance::Built(_));
        let is_rendered = project.renders(object) || object.generated_from.is_some();
        if is_built && is_rendered && secrets::holds_value(&crate::yaml::write(&object.root)) {
            let message = format!("{} is built with a value from a Secret", object.title());
            return Err(Failure::new(message)
                .help("refer to the Secret instead, or take the value from a ConfigMap"));
        }
    }
    Ok(())
}
