//! `strew spread`

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;

use super::{Outcome, console, input};
use crate::failure::{Failure, Result};
use crate::kube::{PodSet, Selector, ZONE, label};
use crate::lint::PredictionTopic;
use crate::model::{self, Model};
use crate::report::{self, json};
use crate::source::Revision;
use crate::spread::{Group, SelectorIndex, WorstCase};
use crate::wording::code_list;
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
    /// Drill the loss of this domain: who outlives it, who comes back, and why the rest do not
    #[arg(long, value_name = "ZONE", value_parser = zone)]
    lose: Option<String>,
    /// Treat the Pods that this matches as one group, and show only that
    #[arg(long, short = 'l', value_name = "LABELS")]
    selector: Option<Selector>,
    /// Exit 1 unless this many Pods of each group outlive the loss of any one domain
    #[arg(long, value_name = "N")]
    survive: Option<usize>,
    /// Draw every group and list every workload, however many there are
    #[arg(long)]
    full: bool,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: SpreadFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SpreadFormat {
    Text,
    Json,
    Markdown,
}

impl Args {
    fn shows(&self, set: &PodSet) -> bool {
        let selector = self.selector.as_ref();
        selector.is_none_or(|selector| selector.matches(&set.labels))
    }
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
        project.nodes = nodes::read(&open_tree(file, &Revision::WorkTree)?, file)?;
    }
    project.config.domains.clone_from(&args.zones);
    let target_specs = project.target_specs();
    let models: Vec<_> = target_specs
        .par_iter()
        .map(|target_spec| project.model(project.cluster_of(target_spec)))
        .collect();
    if !knows_nodes(&models, &args.key) {
        return Err(Failure::new("the nodes are not known")
            .help("pass `--zones a,b,c`, or `--nodes FILE` with the output of `kubectl get nodes -o yaml`"));
    }
    let mut result = json::Spread {
        version: json::Version::default(),
        topology_key: args.key.clone(),
        groups: Vec::new(),
        quorums: Vec::new(),
        drill: None,
        drills: Vec::new(),
        assumptions: model::assumptions(&models, &args.key),
        coverage: input::prepare(&project, &models, PredictionTopic::Pods)?,
    };
    add_drills(args, &models, &mut result)?;
    if args.lose.is_none() || args.survive.is_some() {
        for model in &models {
            add_target(args, model, &mut result);
        }
    }
    if let Some(lost) = &args.lose {
        keep_outages_of(lost, &mut result);
    }
    let is_empty =
        result.groups.is_empty() && result.drills.iter().all(|drill| drill.workloads.is_empty());
    if let Some(selector) = args.selector.as_ref().filter(|_| is_empty) {
        return Err(Failure::new(format!("no Pod matches `{selector}`")));
    }
    match args.format {
        SpreadFormat::Text => {
            let gaps = report::coverage::text(&result.coverage, false);
            console::show(&(report::spread::text(&result, args.survive, args.full) + &gaps))
        }
        SpreadFormat::Json => console::emit(report::pretty(&result)),
        SpreadFormat::Markdown => {
            console::emit(report::spread::markdown(&result, args.survive, args.full))
        }
    }?;
    let Some(wanted) = args.survive else {
        return Ok(Outcome::Fine);
    };
    if models.iter().all(|model| model.pods.is_empty())
        && result.groups.is_empty()
        && !args.input.allow_empty
    {
        console::remark("error: this cannot pass, since strew read no workload\n");
        return Ok(Outcome::Objection);
    }
    let falls_short = result.groups.iter().any(|group| group.survivors() < wanted);
    Ok(Outcome::objects_if(falls_short).unless_gaps(&result.coverage))
}

fn add_target(args: &Args, model: &Model, result: &mut json::Spread) {
    let selectors = SelectorIndex::new(&model.pods);
    let evictions = model.evictions(&selectors);
    let groups = match &args.selector {
        Some(selector) => selected(model, selector),
        None => selectors
            .groups()
            .into_iter()
            .filter(|members| WorstCase::is_of_interest(&selectors, members))
            .collect(),
    };
    let quorums = model.quorums.iter();
    let quorums =
        quorums.filter(|quorum| quorum.voters.iter().any(|at| args.shows(&model.pods[*at])));
    result.groups.par_extend(groups.par_iter().map(|members| {
        let topology = model.topology(&model.sets(members), &args.key);
        Group {
            target: model.target.name.map(String::from),
            ..topology.worst_case(&selectors).group(members, &evictions)
        }
    }));
    let topology = model.topology(&[], &args.key);
    for mut group in topology
        .worst_case(&selectors)
        .ownerless_groups(|set| args.shows(set))
    {
        group.target = model.target.name.map(String::from);
        result.groups.push(group);
    }
    for quorum in quorums {
        let topology = model.topology(&model.sets(&quorum.voters), &args.key);
        result
            .quorums
            .push(topology.worst_case(&selectors).quorum(quorum));
    }
}

fn knows_nodes(models: &[Model], key: &str) -> bool {
    let is_any_guessed = models.iter().any(|model| {
        let mut sets = model.pods.iter();
        sets.any(|set| model.topology(&[set], key).is_guessed())
    });
    !is_any_guessed
        && !models
            .iter()
            .all(|model| model.topology(&[], key).is_guessed())
}

/// The loss that is asked for, or else that of each domain of a snapshot.
fn add_drills(args: &Args, models: &[Model], result: &mut json::Spread) -> Result<()> {
    let mut known = BTreeSet::new();
    for model in models {
        let topology = model.topology(&[], &args.key);
        let mut domains = topology.domains();
        known.extend(domains.iter().map(|domain| domain.to_string()));
        match args.lose.as_deref() {
            Some(lost) if domains.contains(&lost) || model.may_have_nodes_in(&args.key, lost) => {
                domains = vec![lost]
            }
            None if topology.snapshot().is_some() => {}
            _ => continue,
        }
        result
            .drills
            .extend(model.drills(&args.key, &domains, |set| args.shows(set)));
    }
    result
        .drills
        .sort_by_cached_key(|drill| Reverse(drill.harm()));
    let Some(lost) = &args.lose else {
        return Ok(());
    };
    if result.drills.is_empty() {
        let help = match known.is_empty() {
            true => "no node has that label; name another with `--key`".into(),
            false => format!("the domains are {}", code_list(known)),
        };
        return Err(Failure::new(format!("no node has `{}: {lost}`", args.key)).help(help));
    }
    let mut worst = BTreeMap::new();
    for (id, recovery) in result.drills.iter().flat_map(|drill| &drill.workloads) {
        let known = worst.entry(id.clone()).or_insert_with(|| recovery.clone());
        if (recovery.recovered, recovery.survivors) < (known.recovered, known.survivors) {
            known.clone_from(recovery);
        }
    }
    result.drill = Some(worst);
    Ok(())
}

/// A group whose pool may have put it anywhere keeps all of its outages.
fn keep_outages_of(lost: &str, result: &mut json::Spread) {
    for outages in result
        .groups
        .iter_mut()
        .map(|group| &mut group.bounds.outages)
    {
        if outages.iter().any(|outage| outage.domain == lost) {
            outages.retain(|outage| outage.domain == lost);
        }
    }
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
