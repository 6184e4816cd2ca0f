//! The command line. The only code that prints, writes files, exits or reads the environment.

mod build;
mod caller;
mod check;
mod console;
mod diff;
mod explain;
mod fetch;
mod fix;
mod folder;
mod gate;
mod help;
mod init;
mod input;
mod log;
mod place;
mod policy;
mod post_render;
mod render;
mod render_target;
mod schema;
mod selection;
mod server;
mod spread;
mod targets;
mod verdict;
mod write;

use std::process::ExitCode;

use clap::{ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::failure::Result;
use crate::severity::FailOn;

/// An offline manifest generator and linter for Kubernetes placement
#[derive(Parser)]
#[command(
    name = "strew",
    version,
    after_help = "Exit status: 0 fine; 1 findings, a refusal, a failed expectation or drift; 2 wrong usage, bad configuration or failed I/O."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<StrewCommand>,
    /// Print results, gaps, warnings and errors, but no summary or progress
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// When to use colour; `auto` heeds the terminal, NO_COLOR and CLICOLOR_FORCE
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    /// Say on standard error what is discovered, skipped, run and found in the cache
    #[arg(long, short, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum StrewCommand {
    /// Find the mistakes in placement and in policies, and say what was not judged
    Check(check::Args),
    /// Generate the nameservers that Bindy objects describe
    Render(render::Args),
    /// Check, then render, from standard input to standard output: for Helm, kustomize and Argo CD
    PostRender(post_render::Args),
    /// Print the CRDs, or JSON Schemas for editors
    Schema(schema::Args),
    /// Show the worst placement that the scheduler's filters allow
    Spread(spread::Args),
    /// Say what the cellcast hub would decide for one caller
    Place(place::Args),
    /// Readiness, access and tests of cellcast policies
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    /// Say which guarantees a change weakens, what it restarts, and who gains access
    Diff(diff::Args),
    /// List what is deployed: each target, its builds, and what is missing
    Targets(targets::Args),
    /// Print the objects that a target deploys
    Build(build::Args),
    /// Put the remote charts and bases that builds need into the cache
    Fetch(fetch::Args),
    /// Check as you type: a language server for editors
    Server(server::Args),
    /// Write a commented strew.yaml, with the settings that would close this repository's gaps
    Init(init::Args),
    /// List the rules, or explain one, or a kind's fields
    Explain(explain::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

/// Whether a command that ran to its end has anything to object to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Fine,
    Objection,
}

impl Outcome {
    /// A gate does not pass on what it did not see.
    fn unless_gaps(self, coverage: &crate::lint::result::CoverageRecord) -> Self {
        if self == Self::Fine && !coverage.gaps.is_empty() {
            let places = crate::wording::count(coverage.gaps.len(), "place");
            console::remark(&format!(
                "error: this cannot pass, since the answer rests on {places} that strew did not judge\n"
            ));
            return Self::Objection;
        }
        self
    }

    fn objects_if(condition: bool) -> Self {
        if condition {
            Self::Objection
        } else {
            Self::Fine
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum TextOrJson {
    Text,
    Json,
}

impl TextOrJson {
    fn print<T: serde::Serialize>(self, result: &T, text: impl Fn(&T) -> String) -> Result<()> {
        match self {
            Self::Text => console::show(&text(result)),
            Self::Json => console::emit(crate::report::pretty(result)),
        }
    }
}

pub fn main() -> ExitCode {
    console::hush_parser_panics();
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    console::configure(cli.color, cli.quiet);
    if cli.verbose {
        log::start();
    }
    let outcome = crate::parallel::with_threads(|| run(cli)).unwrap_or_else(|error| {
        Err(crate::failure::Failure::new(format!(
            "cannot start: {error}"
        )))
    });
    match outcome {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Objection) => ExitCode::from(1),
        Err(failure) => {
            console::remark(&console::describe(&failure));
            ExitCode::from(2)
        }
    }
}

fn command() -> clap::Command {
    help::lay_out(Cli::command())
}

fn run(cli: Cli) -> Result<Outcome> {
    match cli.command {
        Some(StrewCommand::Check(args)) => check::run(&args),
        Some(StrewCommand::Render(args)) => render::run(&args),
        Some(StrewCommand::PostRender(args)) => post_render::run(args),
        Some(StrewCommand::Schema(args)) => schema::run(&args),
        Some(StrewCommand::Spread(args)) => spread::run(&args),
        Some(StrewCommand::Place(args)) => place::run(&args),
        Some(StrewCommand::Policy(command)) => policy::run(&command),
        Some(StrewCommand::Diff(args)) => diff::run(&args),
        Some(StrewCommand::Build(args)) => build::run(&args),
        Some(StrewCommand::Targets(args)) => targets::run(&args),
        Some(StrewCommand::Fetch(args)) => fetch::run(&args),
        Some(StrewCommand::Server(args)) => server::run(&args),
        Some(StrewCommand::Init(args)) => init::run(&args),
        Some(StrewCommand::Explain(args)) => explain::run(&args),
        Some(StrewCommand::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "strew", &mut script);
            console::emit(&script).map(|()| Outcome::Fine)
        }
        None => post_render::run_bare()?.ok_or_else(|| {
            console::remark(&format!("{}\n", command().render_help()));
            crate::failure::Failure::new("name a command")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_help(command: &clap::Command) -> Vec<String> {
        let name = command.get_name();
        let mut bare = Vec::new();
        if command.get_about().is_none() {
            bare.push(name.to_owned());
        }
        for argument in command.get_arguments() {
            if argument.get_help().is_none() {
                bare.push(format!("{name} {}", argument.get_id()));
            }
        }
        bare.extend(command.get_subcommands().flat_map(without_help));
        bare
    }

    #[test]
    fn every_command_and_flag_has_help() {
        assert_eq!(without_help(&Cli::command()), Vec::<String>::new());
    }
}
