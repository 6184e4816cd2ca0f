//! `strew diff`

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::ValueEnum;

use super::{Outcome, console, gate, input};
use crate::diff::{EffectGate, Impact};
use crate::failure::{Failure, Result};
use crate::manifests::Keep;
use crate::report::{self, diff};
use crate::source::Revision;
use crate::wording::code_list;
use crate::workspace::Request;

#[derive(clap::Args)]
pub struct Args {
    /// The git revision before the change
    base: String,
    /// The revision after it [default: the work tree]
    #[arg(conflicts_with_all = ["staged", "rev"])]
    head: Option<String>,
    /// Files or folders to compare [default: .]
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The revision after the change, in place of the second argument
    #[arg(long, value_name = "REV", conflicts_with = "staged")]
    rev: Option<String>,
    /// Compare with what is staged
    #[arg(long)]
    staged: bool,
    #[command(flatten)]
    settings: input::BuildFlags,
    /// Exit 1 if the change has one of these effects; separate several with commas
    #[arg(long, value_name = "EFFECT", value_delimiter = ',')]
    fail_on: Vec<EffectGate>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DiffFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum DiffFormat {
    Text,
    Markdown,
    Json,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (settings, paths) = (&args.settings, &args.paths);
    if paths.iter().any(|path| path.as_os_str() == "-") {
        return Err(Failure::new(
            "`diff` reads both sides from git, not from standard input",
        ));
    }
    let after = input::revision(args.head.as_ref().or(args.rev.as_ref()), args.staged);
    let request = Request {
        keep: Keep::Resources,
        ..settings.request(paths)
    };
    let (mut base, mut head) = request.load_both(&Revision::Commit(args.base.clone()), &after)?;
    let impact = head.impact_since(&mut base);
    match args.format {
        DiffFormat::Text => console::show_diff(&diff::text(&impact)),
        DiffFormat::Markdown => console::show(&diff::markdown(&impact)),
        DiffFormat::Json => console::emit(report::pretty(&impact)),
    }?;
    Ok(judge(&impact, &args.fail_on))
}

fn judge(impact: &Impact, gates: &[EffectGate]) -> Outcome {
    let tripped = BTreeSet::from_iter(gates.iter().copied().filter(|gate| impact.trips(*gate)));
    if !tripped.is_empty() {
        console::remark(&refusal(impact, &tripped));
        return Outcome::Objection;
    }
    if impact.serials.iter().any(|serial| serial.compiled) {
        return Outcome::Objection;
    }
    if !gates.is_empty() && impact.trips(EffectGate::NotComputed) {
        console::remark(
            "note: this passes on what was computed; `--fail-on not-computed` fails on the rest\n",
        );
    }
    Outcome::Fine
}

fn refusal(impact: &Impact, tripped: &BTreeSet<EffectGate>) -> String {
    let values = Vec::from_iter(tripped.iter().filter_map(|gate| gate.to_possible_value()));
    let names = code_list(values.iter().map(|value| value.get_name()));
    let mut text = format!("error: the change fails on {names}\n");
    let unseen = tripped.iter().filter(|gate| !impact.has(**gate));
    let unseen = unseen.flat_map(|gate| impact.unseen_by(*gate));
    let unseen = BTreeSet::from_iter(unseen.map(|entry| (entry.what.clone(), entry.why.clone())));
    if !unseen.is_empty() {
        text += "note: a gate passes only on what it saw, and this was not computed:\n";
        text += &gate::listed(unseen.into_iter());
    }
    text + "help: no comment or setting within a change lifts this gate; if the change is meant, a reviewer must let it in\n"
}
