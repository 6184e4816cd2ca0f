//! `strew post-render`: a filter for Helm and Argo CD, and a kustomize function.
//!
//! On any failure standard output stays empty, since a partial stream makes the host delete objects.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::input::ConfigFlags;
use super::{FailOn, Outcome, console, write};
use crate::failure::{Failure, Result};
use crate::lint::{self, Diagnostic, Project, Purpose};
use crate::model::Model;
use crate::render;
use crate::report::json;

use crate::source::{Input, Revision};
use crate::systems::System;
use crate::systems::bindy::GeneratedObject;
use crate::systems::{Recognition, recognise};
use crate::workspace::{self, FunctionSettings, configuration};
use crate::yaml::{self, Documents, Node};

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    overrides: ConfigFlags,
    /// The least severity that fails the build [default: error]
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<FailOn>,
    /// Also write the findings here, since Helm 4 hides standard error
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Outcome> {
    filter(args, Input::stream(std::io::stdin().lock())?)
}

/// kustomize before 5.7 passes no arguments. `None` if standard input is not a `ResourceList`.
pub fn run_bare() -> Result<Option<Outcome>> {
    if std::io::stdin().is_terminal() {
        return Ok(None);
    }
    let input = Input::stream(std::io::stdin().lock())?;
    match resource_list(&input) {
        Some(_) => filter(Args::default(), input).map(Some),
        None => Ok(None),
    }
}

fn resource_list(input: &Input) -> Option<Node> {
    let text =
        Some(yaml::decode(input.bytes().into()).0).filter(|text| text.contains("ResourceList"))?;
    let first = Documents::new(&text)
        .map_while(|document| document.root.ok())
        .find(|root| !root.is_null())?;
    (first["kind"].text() == "ResourceList"
        && first["apiVersion"]
            .text()
            .starts_with("config.kubernetes.io/"))
    .then_some(first)
}

fn filter(args: Args, input: Input) -> Result<Outcome> {
    let report = args.report.clone();
    let answer = answer(args, input);
    let text = answer
        .as_ref()
        .map_or_else(console::describe, |answer| answer.remarks.clone());
    if !answer.as_ref().is_ok_and(|answer| answer.output.is_some())
        && std::env::var_os("HELM_PLUGIN_NAME").is_some()
    {
        // Helm 4 throws standard error away. Where there is no terminal either, there is `--report`.
        let terminal = std::fs::OpenOptions::new().write(true).open("/dev/tty");
        drop(terminal.and_then(|mut terminal| terminal.write_all(text.as_bytes())));
    }
    if let Some(path) = report {
        write::report(&path, &text)?;
    }
    let output = answer?.output;
    console::remark(&text);
    output.map_or(Ok(Outcome::Objection), |output| {
        console::emit(output).map(|()| Outcome::Fine)
    })
}

struct HostAnswer {
    remarks: String,
    /// `None` if findings stop it.
    output: Option<Vec<u8>>,
}

fn answer(args: Args, mut input: Input) -> Result<HostAnswer> {
    let tree = workspace::open_tree(Path::new("."), &Revision::WorkTree)?;
    let mut settings = FunctionSettings {
        overrides: args.overrides.request().overrides,
        namespace: args.overrides.namespace,
        fail_on: args.fail_on,
        config: match &args.overrides.config {
            Some(file) => configuration::load(&tree, file)?,
            None => configuration::find(&tree)?,
        },
        is_config_named: args.overrides.config.is_some(),
    };
    let mut list = resource_list(&input);
    if let Some(list) = &mut list {
        let own = list["functionConfig"].clone();
        settings.configure(&own, &tree.cwd)?;
        if matches!(recognise(&own), Some(Recognition::Is(kind)) if kind.system() == System::Bindy)
            && list["items"].items().is_empty()
        {
            // As a generator, the configuration is itself the object to expand.
            list.slot("items").list().push(own);
            input = Input::stream(yaml::write(list).as_bytes())?;
        } else if !list["items"].is_list() {
            return Err(Failure::new(
                "the ResourceList on standard input has no list of `items`",
            ));
        }
    }
    let (fail_on, original) = (settings.fail_on(), input.bytes().to_vec());
    let project = settings.read(tree, input)?;
    let model = project.whole();
    let findings = lint::run(&project, Purpose::PostRender(&model)).findings;
    let colour = args.report.is_none() && console::has_colour(&std::io::stderr());
    let (remarks, stopped) = super::render::verdict(&project, &findings, fail_on, colour);
    if stopped {
        return Ok(HostAnswer {
            remarks,
            output: None,
        });
    }
    if project.manifests.objects.is_empty() && list.is_none() {
        return Err(Failure::new("standard input holds no object").help(
            "check the command before this one: an empty stream would delete the whole release",
        ));
    }
    let output = if list.is_some() {
        as_function(&model, results(&project, &findings))
    } else {
        as_filter(&model, original)
    };
    Ok(HostAnswer {
        remarks: remarks + &super::render::secrets(&model) + &shared_account(&model),
        output: Some(output),
    })
}

fn as_function(model: &Model, results: Json) -> Vec<u8> {
    let replaced = render::replacements(model, |made, parent| {
        render::function::item(&render::for_kustomize(made, parent))
    });
    render::function::resource_list(model.manifests(), replaced, results).into()
}

fn as_filter(model: &Model, original: Vec<u8>) -> Vec<u8> {
    let replaced = render::replacements(model, |mut made, parent| {
        render::adopt(&mut made, parent);
        render::stream::StreamItem::beside(made, parent)
    });
    if replaced.is_empty() {
        return original;
    }
    render::stream::splice(model.manifests(), replaced, &original)
}

/// A second release with nameservers in the namespace would bring the same one, and Helm refuses that.
fn shared_account(model: &Model) -> String {
    let manifests = model.manifests();
    let is_from_helm = manifests
        .ids()
        .any(|id| manifests.helm_source(id).is_some());

    if is_from_helm && model.config.bindy.generates() && model.generate(is_account).contains(&true)
    {
        "This release owns the ServiceAccount `bind9`: give any other in its namespace `--no-service-account`\n".into()
    } else {
        String::new()
    }
}

fn is_account(made: GeneratedObject) -> bool {
    made.root["kind"].text() == "ServiceAccount"
}

fn results(project: &Project, findings: &[Diagnostic]) -> Json {
    let shown = findings
        .iter()
        .filter(|finding| finding.is_warning_or_error());
    let records = json::FindingRecord::all(project, shown).into_iter();
    Json::from_iter(records.map(|finding| {
        let message = format!("{} (help: {})", finding.message, finding.help);
        let mut result = json!({"message": crate::secrets::hide(&message), "severity": finding.severity.name(), "tags": {"rule": finding.rule.name}});
        if let Some(object) = finding.object {
            result["resourceRef"] = json!(object);
            result["field"] = json!({"path": finding.path});
        }
        result }))
}
