//! `strew spread`

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::{Outcome, TextOrJson, console, input};
use crate::failure::{Failure, Result};
use crate::kube::{Selector, ZONE, label};
use crate::lint::Subject;
use crate::model::Model;
use crate::report::{self, json};
use crate::source::Revision;
use crate::spread::{Basis, Group, SelectorIndex, WorstCase};
use crate::workspace::{nodes, open_tree};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    /// Assume these domains, each with as many nodes as are needed
    #[arg(long, value_delimiter = ',', value_name = "A,B,C", conflicts_with = "nodes", value_parser = zone)]
    zones: Vec<String>,
    /// Node objects, such as the output of `kubectl get nodes -o yaml`
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,
    /// The node label whose values are the domains
    #[arg(long, default_value = ZONE, value_name = "LABEL", value_parser = key)]
    key: String,
    /// Treat the Pods that this matches as one group, and show only that
    #[arg(long, short = 'l', value_name = "LABELS")]
    selector: Option<Selector>,
    /// Exit 1 unless this many Pods of each group outlive the loss of any one domain
    #[arg(long, value_name = "N")]
    survive: Option<usize>,
    /// Draw every group, however many there are
    #[arg(long)]
    full: bool,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: TextOrJson,
}

fn zone(text: &str) -> Result<String, &'static str> {
    label::value_fault(text.trim())
        .or(text.trim().is_empty().then_some("it is empty"))
        .map_or(Ok(text.trim().into()), Err)
}

fn key(text: &str) -> Result<String, &'static str> {
    label::key_fault(text).map_or(Ok(text.into()), Err)
}

pub fn run(args: &Args) -> Result<Outcome> {
    let mut project = args.input.load()?.project;
    if let Some(file) = &args.nodes {
        project.machines = nodes::read(&open_tree(file, &Revision::WorkTree)?, file)?;
    }
    project.config.domains.clone_from(&args.zones);
    let divisions = project.divisions();
    let models: Vec<_> = divisions
        .par_iter()
        .map(|division| project.model(project.cluster_of(division)))
        .collect();
    let bases = bases(&models, &args.key);
    let is_guessed = |model: &Model| model.topology(&[], &args.key).is_guessed();
    if bases.contains(&Basis::NodeRules)
        || bases.contains(&Basis::Assumed)
        || models.iter().all(is_guessed)
    {
        return Err(Failure::new("the nodes are not known")
            .help("pass `--zones a,b,c`, or `--nodes FILE` with the output of `kubectl get nodes -o yaml`"));
    }
    let mut result = json::Spread {
        version: json::Version::default(),
        topology_key: args.key.clone(),
        groups: Vec::new(),
        quorums: Vec::new(),
        assumptions: assumptions(&bases),
        coverage: input::prepare(&project, &models, Subject::Pods)?,
    };
    for model in &models {
        add_target(args, model, &mut result);
    }
    if let Some(selector) = args.selector.as_ref().filter(|_| result.groups.is_empty()) {
        return Err(Failure::new(format!("no Pod matches `{selector}`")));
    }
    match args.format {
        TextOrJson::Text => {
            let gaps = report::coverage::text(&result.coverage, false);
            console::show(&(report::spread::text(&result, args.survive, args.full) + &gaps))
        }
        TextOrJson::Json => console::emit(report::pretty(&result)),
    }?;
    let Some(wanted) = args.survive else {
        return Ok(Outcome::Fine);
    };
    if models.iter().all(|model| model.pods.is_empty()) && !args.input.allow_empty {
        console::remark("error: this cannot pass, since strew read no workload\n");
        return Ok(Outcome::Objection);
    }
    let falls_short = result.groups.iter().any(|group| group.survivors() < wanted);
    Ok(Outcome::objects_if(falls_short).unless_gaps(&result.coverage))
}

fn add_target(args: &Args, model: &Model, result: &mut json::Spread) {
    let census = SelectorIndex::new(&model.pods);
    let evictions = model.evictions(&census);
    let groups = match &args.selector {
        Some(selector) => selected(model, selector),
        None => census
            .groups()
            .into_iter()
            .filter(|members| WorstCase::is_of_interest(&census, members))
            .collect(),
    };
    let is_shown = |at: &usize| {
        args.selector
            .as_ref()
            .is_none_or(|selector| selector.matches(&model.pods[*at].labels))
    };
    let quorums = model
        .quorums
        .iter()
        .filter(|quorum| quorum.voters.iter().any(is_shown));
    result.groups.par_extend(groups.par_iter().map(|members| {
        let topology = model.topology(&model.sets(members), &args.key);
        Group {
            target: model.target.name.map(String::from),
            ..topology.worst_case(&census).group(members, &evictions)
        }
    }));
    for quorum in quorums {
        let topology = model.topology(&model.sets(&quorum.voters), &args.key);
        result
            .quorums
            .push(topology.worst_case(&census).quorum(quorum));
    }
}

/// What the nodes of each Pod set rest on.
fn bases(models: &[Model], key: &str) -> Vec<Basis> {
    let mut bases = Vec::new();
    for model in models {
        bases.extend(
            model
                .pods
                .iter()
                .map(|set| model.topology(&[set], key).basis()),
        );
    }
    bases
}

/// One group for each namespace.
fn selected(model: &Model, selector: &Selector) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (at, set) in model
        .pods
        .iter()
        .enumerate()
        .filter(|(_, set)| set.replicas > 0 && selector.matches(&set.labels))
    {
        groups.entry(&set.namespace).or_default().push(at);
    }
    groups.into_values().collect()
}

fn assumptions(bases: &[Basis]) -> Vec<String> {
    let assumes_zones = bases.iter().any(|basis| *basis != Basis::Nodes);
    let has_pools = bases.contains(&Basis::OnDemand);
    let always = [
        "Node capacity is not modelled, and neither is scoring: a soft rule guarantees nothing.",
        "The bounds are for Pods placed afresh, not after a rollout. A lost domain's nodes stay, tainted.",
    ];
    let zones = assumes_zones
        .then_some("Each domain is assumed to have enough nodes of every kind, so rules on other labels do not bind.");
    let pools = has_pools.then_some(
        "A NodePool's nodes may all be in one domain. Another is sure only if it has a listed node, or if `minDomains`, anti-affinity or node rules force it.",
    );
    always
        .into_iter()
        .chain(zones)
        .chain(pools)
        .map(String::from)
        .collect()
}
