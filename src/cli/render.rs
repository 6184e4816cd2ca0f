//! `strew render`

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::folder::{Files, Folder, Pruning};
use super::{FailOn, Outcome, check, console, input, render_target};
use crate::failure::{Failure, Result};
use crate::lint::{self, Diagnostic, Project, Purpose};
use crate::manifests::HEADER;
use crate::manifests::{Keep, Manifests, Object};
use crate::model::Model;
use crate::render::{self, FileName, in_order, replacements};
use crate::report::terminal::line;

use crate::wording::count;
use crate::workspace::Workspace;
use crate::yaml;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    /// Pass every other object through as well
    #[arg(long)]
    all: bool,
    /// JSON is one List
    #[arg(long, default_value = "yaml")]
    format: RenderFormat,
    /// Write a file per object here, and remove those generated earlier whose objects are gone
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// With --out, show how the folder differs and write nothing
    #[arg(long, requires = "out")]
    check: bool,
    /// With --out, also exit 1 if the folder was out of date (with --staged, as it is staged)
    #[arg(long, requires = "out", conflicts_with = "check")]
    exit_code: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum RenderFormat {
    Yaml,
    Json,
}

pub fn run(args: &Args) -> Result<Outcome> {
    if args.out.is_some() && args.format == RenderFormat::Json {
        return Err(Failure::new("`--out` writes YAML only"));
    }
    let keep = if args.all {
        Keep::Documents
    } else {
        Keep::Ours
    };
    let (Workspace { tree, project, .. }, unseen) = render_target::load(&args.input, keep)?;
    let model = render_target::model(&project, keep)?;
    let findings = lint::run(&project, Purpose::Render(&model)).findings;
    let colour = console::has_colour(&std::io::stderr());
    let (text, stopped) = verdict(&project, &findings, FailOn::Never, colour);
    console::remark(&text);
    if stopped {
        return Ok(Outcome::Objection);
    }

    render_target::demand_functions_pass(&model)?;
    render_target::demand_no_secret_values(&project, &model)?;
    // As after a build that failed earlier in the pipe, or a wrong path.
    if args.out.is_some() && has_only_earlier_output(&project.manifests) {
        let input = if args.input.request().has_stdin() {
            "standard input"
        } else {
            "the input"
        };
        return Err(Failure::new(format!(
            "{input} has no object, so `--out` would remove every file"
        )));
    }
    warn_of_patches(args, &project, &model);
    let outcome = match &args.out {
        Some(folder) => {
            let pruning = Pruning {
                request: &args.input.request(),
                revision: &args.input.revision(),
                tree: &tree,
                manifests: &project.manifests,
                folder: &tree.absolute(folder),
                all: args.all,
                unseen: &unseen,
            };
            write_folder(args, folder, files(args, &model, folder)?, pruning)?
        }
        None => {
            console::emit(printed(args, &model))?;
            Outcome::Fine
        }
    };
    if !args.check {
        console::inform(&secrets(&model));
    }
    Ok(outcome)
}

/// Whether no file that was read holds anything but what an earlier run generated.
fn has_only_earlier_output(manifests: &Manifests) -> bool {
    let by_file = manifests.written().chunk_by(|a, b| a.file == b.file);
    let generated =
        by_file.filter(|objects| objects.iter().all(|object| object.generated_from.is_some()));
    manifests.read <= generated.count()
}

fn warn_of_patches(args: &Args, project: &Project, model: &Model) {
    for patch in &model.target.patches {
        if args.all || project.renders(&project.manifests[*patch]) {
            let place = line(&project.tracer().cite(&patch.at(yaml::Path::default())));
            console::remark(&format!(
                "warning: the kustomize patch at {place} is not applied; render its overlay, without `--no-build`\n"
            ));
        }
    }
}

fn as_written(model: &Model, object: &Object) -> String {
    render::as_written(&model.manifests().files[object.file], object)
}

fn printed(args: &Args, model: &Model) -> String {
    match args.format {
        RenderFormat::Yaml => {
            let made = replacements(model, |made, _| yaml::write(&made));
            let documents = in_order(model, made, args.all, |object| as_written(model, object));
            documents
                .iter()
                .flat_map(|document| ["---\n", document])
                .collect()
        }
        RenderFormat::Json => {
            let made = replacements(model, |made, _| made);
            let items = in_order(model, made, args.all, |object| {
                yaml::Node::clone(&object.root)
            });
            render::list(&items)
        }
    }
}

/// The findings as text, and whether they stop the output: those that always do, and those that meet `fail_on`.
pub fn verdict(
    project: &Project,
    findings: &[Diagnostic],
    fail_on: FailOn,
    colour: bool,
) -> (String, bool) {
    let mut shown = Vec::from_iter(findings);
    shown.retain(|finding| finding.is_warning_or_error());
    let mut text = check::draw(project, &shown, colour);
    shown.retain(|finding| finding.stops_output(fail_on));
    if !shown.is_empty() {
        let findings = count(shown.len(), "finding");
        text += &format!("nothing was rendered, because of {findings}\n");
    }
    (text, !shown.is_empty())
}

pub fn secrets(model: &Model) -> String {
    let keys = if model.config.bindy.sidecar {
        "the keys rndc.key, secret and algorithm"
    } else {
        "the key rndc.key"
    };
    let needed = render::secrets(model);
    let rndc = format!(", each with {keys} (`tsig-keygen bindy-operator` makes one)");
    let transfer = ", each with TSIG keys under rndc.key (`tsig-keygen NAME` makes one)";
    let mut text = String::new();
    for (names, contents) in [
        (needed.rndc, rndc.as_str()),
        (needed.dnssec, " with the DNSSEC keys"),
        (needed.transfer, transfer),
    ] {
        if !names.is_empty() {
            text += &format!("Create these Secrets{contents}:\n");
            text.extend(names.iter().map(|name| format!("  {}\n", line(name))));
        }
    }
    text
}

/// What the folder should hold.
fn files(args: &Args, model: &Model, folder: &Path) -> Result<Files> {
    let made = replacements(model, |made, parent| {
        let name = FileName::of(&made, parent.namespace.as_deref());
        (name, yaml::write(&made))
    });
    let all = in_order(model, made, args.all, |object| {
        let name = FileName::of(&object.root, object.namespace.as_deref());
        (name, as_written(model, object))
    });
    let (names, texts): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let mut files = Files::new();
    for (name, text) in render::file_names(&names).into_iter().zip(texts) {
        let path = folder.join(&name);
        if name.len() > 255 {
            return Err(Failure::io(
                "write",
                &path,
                "the name is too long for a file",
            ));
        }
        if files.contains_key(&name) {
            let help = "name the folders of one cluster, or list `targets` in strew.yaml and pass `--target`";
            return Err(Failure::io("write", &path, "two objects would have this file").help(help));
        }
        files.insert(name, format!("{HEADER}\n{}", text.replace("\r\n", "\n")));
    }
    Ok(files)
}

fn write_folder(args: &Args, path: &Path, wanted: Files, pruning: Pruning) -> Result<Outcome> {
    let tree = pruning.tree;
    let folder = Folder {
        path,
        wanted,
        owns: |name| name.ends_with(".yaml") && name.matches('_').count() >= 2,
        pruning: Some(pruning),
    };
    if args.check {
        return folder.check(tree);
    }
    let stale = args.exit_code && !folder.is_current(tree)?;
    folder.write()?;
    if stale {
        let name = line(&path.display().to_string());
        console::remark(&format!(
            "{name} was out of date; review it and `git add` it\n"
        ));
    }
    Ok(Outcome::objects_if(stale))
}
