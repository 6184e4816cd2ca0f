//! `strew place`

use std::path::PathBuf;

use jiff::Timestamp;

use super::caller::{CallerArgs, read_text};
use super::{Outcome, TextOrJson, input};
use crate::failure::{Failure, Result};
use crate::report::{self, json};
use crate::schema;
use crate::source::show;
use crate::systems::cellcast::{Capacity, Decision, HubRefusal, Lane, PlacementRequest, Registry};
use crate::trace::Tracer;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    /// The name under which the hub remembers the workload's cell
    #[arg(long, value_name = "NAME")]
    workload: String,
    #[command(flatten)]
    caller: CallerArgs,
    /// Ask for a DARK cell
    #[arg(long)]
    dark: bool,
    /// The lifetime to ask for, such as 20m
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    ttl: Option<String>,
    /// The hub's capacity dump. Without it, cells are not ranked
    #[arg(long, value_name = "FILE")]
    capacity: Option<PathBuf>,
    /// The time of the request [default: the newest report in --capacity, else the clock]
    #[arg(long, value_name = "RFC3339")]
    now: Option<Timestamp>,
    /// Show where each cell dropped out
    #[arg(long)]
    explain: bool,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: TextOrJson,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let presented = args.caller.read()?.ok_or_else(|| {
        Failure::new("there is no caller")
            .help("pass `--issuer` with `--subject` or `--claim`, or `--token-file`")
    })?;
    let capacity = match &args.capacity {
        Some(path) => Some(schema::read_strictly::<Capacity>(&show(path), &read_text(path)?)?.0),
        None => None,
    };
    let project = args.input.load()?.project;
    let (model, _) = input::prepare_hub(&project)?;

    let decision = model.registry().place(&PlacementRequest {
        presented: &presented,
        workload: &args.workload,
        lane: Lane::of(args.dark),
        ttl: args.ttl.as_deref(),
        capacity: capacity.as_ref(),
        time: args.now,
        clock: Timestamp::now(),
    });
    let result = json::Place {
        version: json::Version::default(),
        workload: args.workload.clone(),
        nearest: nearest(project.tracer(), model.registry(), &decision),
        decision,
    };
    args.format
        .print(&result, |result| report::place::text(result, args.explain))?;
    Ok(Outcome::objects_if(result.decision.refusal.is_some()))
}

fn nearest(tracer: Tracer, registry: &Registry, decision: &Decision) -> Vec<json::Near> {
    let (Some(HubRefusal::NoPolicy), Some(identity)) = (decision.refusal, &decision.identity)
    else {
        return Vec::new();
    };
    let entries = registry.nearest(identity).into_iter();
    entries
        .map(|(id, differences)| json::Near {
            policy: registry.policies[id.0].name().into(),
            at: tracer.cite(&registry.entry_at(id)),
            differences,
        })
        .collect()
}
