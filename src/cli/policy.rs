//! `strew policy status`, `access` and `test`

use clap::ValueEnum;

use super::caller::CallerArgs;
use super::{Outcome, TextOrJson, console, input};
use crate::failure::{Failure, Result};
use crate::kube::Selector;
use crate::lint::{PredictionTopic, Project};
use crate::model::Model;
use crate::report::json::{self, LineRegion, Version};
use crate::report::{self, policy};
use crate::rules;
use crate::systems::Kind;
use crate::systems::System;
use crate::systems::cellcast::expect::{self, PolicyTestCase};
use crate::systems::cellcast::{Callers, Cell, Registry, verify};
use crate::trace::Tracer;
use crate::wording::{did_you_mean, nearest};

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Whether each policy selects a cell, and names only issuers that the hub verifies
    Status(PlainArgs),
    /// Who can reach which cell, after precedence between policies
    Access(AccessArgs),
    /// Check the expectations in PolicyTest objects
    Test(PlainArgs),
}

#[derive(clap::Args)]
pub struct PlainArgs {
    #[command(flatten)]
    input: input::Args,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: TextOrJson,
}

#[derive(clap::Args)]
pub struct AccessArgs {
    #[command(flatten)]
    input: input::Args,
    /// Only this cell; repeat it for more
    #[arg(long, value_name = "NAME")]
    cell: Vec<String>,
    /// Only the cells that this label selector matches
    #[arg(long, short = 'l', value_name = "LABELS")]
    selector: Option<Selector>,
    #[command(flatten)]
    caller: CallerArgs,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: AccessFormat,
}

impl AccessArgs {
    fn names(&self, cell: &Cell) -> bool {
        self.cell.contains(&cell.name)
            || (self.selector.as_ref()).is_some_and(|selector| selector.matches(&cell.labels))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum AccessFormat {
    Text,
    Json,
    Mermaid,
}

pub fn run(command: &PolicyCommand) -> Result<Outcome> {
    let (PolicyCommand::Status(PlainArgs { input, .. })
    | PolicyCommand::Access(AccessArgs { input, .. })
    | PolicyCommand::Test(PlainArgs { input, .. })) = command;
    let project = input.load()?.project;
    match command {
        PolicyCommand::Status(args) => status(args, input::prepare_hub(&project)?.0.registry()),
        PolicyCommand::Access(args) => access(args, input::prepare_hub(&project)?.0.registry()),
        PolicyCommand::Test(args) => test(args, &project),
    }
}

fn status(args: &PlainArgs, registry: &Registry) -> Result<Outcome> {
    let result = json::PolicyStatus {
        version: Version::default(),
        policies: registry
            .policies
            .iter()
            .map(|policy| registry.status(policy))
            .collect(),
    };
    args.format.print(&result, policy::status)?;
    Ok(Outcome::Fine)
}

fn access(args: &AccessArgs, registry: &Registry) -> Result<Outcome> {
    let names = Vec::from_iter(registry.cells.iter().map(|cell| cell.name.as_str()));
    if let Some(unknown) = args
        .cell
        .iter()
        .find(|name| !names.contains(&name.as_str()))
    {
        let help = nearest(unknown, names).map(did_you_mean);
        let failure = Failure::new(format!("there is no cell `{unknown}`"));
        return Err(failure.help(help.unwrap_or_default()));
    }
    let presented = args.caller.read()?;
    let callers = match &presented {
        Some(only) if args.caller.is_only_issuer() => Callers::OfIssuer(&only.caller().issuer),
        Some(presented) => Callers::One(presented),
        None => Callers::All,
    };

    let table = if args.cell.is_empty() && args.selector.is_none() {
        registry.access_table(callers, None)
    } else {
        registry.access_table(callers, Some(&|cell: &Cell| args.names(cell)))
    };
    let result = json::PolicyAccess {
        version: Version::default(),
        table,
    };
    match args.format {
        AccessFormat::Text => console::show(&policy::access(&result.table)),
        AccessFormat::Json => console::emit(report::pretty(&result)),
        AccessFormat::Mermaid => console::emit(policy::mermaid(&result.table.access)),
    }?;
    Ok(Outcome::Fine)
}

/// The tests that bind one hub. One that cannot be read is a failure.
fn read_tests(tracer: Tracer, model: &Model) -> Result<Vec<PolicyTestCase>> {
    let manifests = model.manifests();
    // A test that cannot be read must not pass by being left out.
    let of_files = rules::check_files(manifests, manifests.file_errors.iter());
    for finding in of_files.into_iter().chain(rules::check_sources(model)) {
        if finding.severity != rules::Severity::Error {
            continue;
        }
        let place = tracer.locate(&finding.anchor);
        let file = &manifests.files[place.file];
        let is_in_test = match finding.object {
            Some(id) => manifests[id].meant_for() == System::Strew,
            None => file.text.contains("PolicyTest"),
        };
        if is_in_test {
            let failure = Failure::at(&file.name, &file.text, place.span, finding.message);
            return Err(failure.help(finding.help));
        }
    }
    let mut tests = Vec::new();
    for (id, _) in model.target.of_kind(Kind::PolicyTest) {
        for test in expect::read(id, &manifests[id].root) {
            tests.push(test.map_err(|malformed| {
                let at = tracer.cite(&malformed.at);
                Failure::new(format!("{at}: this is no test: {}", malformed.why))
            })?);
        }
    }
    Ok(tests)
}

fn outcome(
    project: &Project,
    test: &PolicyTestCase,
    miss: Option<verify::Miss>,
) -> json::TestOutcome {
    let at = miss.as_ref().map_or(&test.at, |miss| &miss.at);
    let manifests = &project.manifests;
    let (file, span) = (manifests[at.object].file, manifests.span(at, false));
    let region = LineRegion::new(project, file, span);
    let (expected, actual) = miss.map(|miss| (miss.expected, miss.actual)).unzip();
    json::TestOutcome {
        name: test.name.clone(),
        passed: expected.is_none(),
        expected,
        actual,
        region,
    }
}

fn test(args: &PlainArgs, project: &Project) -> Result<Outcome> {
    let hubs = project.hubs().into_iter();
    let models = Vec::from_iter(hubs.map(|hub| project.model(hub.target(&project.manifests))));
    let coverage = input::prepare(project, &models, PredictionTopic::Policies)?;
    console::remark(&report::coverage::text(&coverage, false));
    if project.target.is_none()
        && let Some(test) = project.hub_parts().stranded_tests().first()
    {
        let file = report::terminal::line(&project.manifests.file_of(*test).name);
        console::remark(&format!(
            "error: the tests in {file} cannot pass, since what they are held to was not built\n"
        ));
        return Ok(Outcome::Objection);
    }
    let mut tests = Vec::new();
    for model in &models {
        let written = read_tests(project.tracer(), model)?;
        for (test, miss) in written.iter().zip(verify::run(model.registry(), &written)) {
            let mut outcome = outcome(project, test, miss);
            if let Some(target) = model.target.name.filter(|_| models.len() > 1) {
                outcome.name += &format!(" (in {target})");
            }
            tests.push(outcome);
        }
    }
    if tests.is_empty() {
        return Err(Failure::new("the input has no PolicyTest")
            .help("write one with `apiVersion: strew.dev/v1` and `kind: PolicyTest`"));
    }
    let passed = tests.iter().filter(|test| test.passed).count();
    let result = json::PolicyTests {
        version: Version::default(),
        failed: tests.len() - passed,
        passed,
        tests,
    };
    args.format.print(&result, policy::tests)?;
    Ok(Outcome::objects_if(result.failed > 0).unless_gaps(&coverage))
}
