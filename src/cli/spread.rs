//! `strew spread`

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::{Outcome, TextOrJson, console, input};
use crate::failure::{Failure, Result};
use crate::kube::{PodSet, Selector, ZONE, label};
use crate::lint::Subject;
use crate::model::Model;
use crate::report::{self, json};
use crate::source::Revision;
use crate::spread::{Cluster, Evictions, Group, Progress, SelectorIndex, WorstCase};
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
    let divisions = project.divisions();
    let models: Vec<_> = divisions
        .par_iter()
        .map(|division| project.model(project.cluster_of(division)))
        .collect();
    let lacks_nodes = |model: &Model| model.machines.is_empty() && model.pools.all.is_empty();
    let is_unknown = models.iter().all(lacks_nodes)
        || models
            .iter()
            .any(|model| lacks_nodes(model) && !model.pods.is_empty());
    let has_zones =
        !args.zones.is_empty() || (args.key == ZONE && !project.config.zones.is_empty());
    if !has_zones && is_unknown {
        return Err(Failure::new("the nodes are not known")
            .help("pass `--zones a,b,c`, or `--nodes FILE` with the output of `kubectl get nodes -o yaml`"));
    }
    let is_on_demand = |model: &Model| model.pods.iter().any(|set| is_on_demand(args, model, set));
    let has_pools = models.iter().any(is_on_demand);
    let assumes_zones = !args.zones.is_empty()
        || has_pools
        || models
            .iter()
            .any(|model| model.machines.is_empty() && !model.pods.is_empty());
    let mut result = json::Spread {
        version: json::Version::default(),
        topology_key: args.key.clone(),
        groups: Vec::new(),
        quorums: Vec::new(),
        assumptions: assumptions(assumes_zones, has_pools),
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
    let evictions = Evictions::new(&census, &model.budgets, !model.machines.is_empty());
    let nodes = Nodes {
        args,
        model,
        census: &census,
    };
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
    let target = || model.target.name.map(String::from);
    let group = |members: &Vec<usize>| Group {
        target: target(),
        ..nodes.group(members, &evictions)
    };
    result.groups.par_extend(groups.par_iter().map(group));
    result
        .quorums
        .extend(quorums.map(|quorum| nodes.judge(&quorum.voters, |it| it.quorum(quorum))));
}

/// Whether NodePools make the set's nodes, and nobody has said which domains have some.
fn is_on_demand(args: &Args, model: &Model, set: &PodSet) -> bool {
    let has_zones = args.key == ZONE && !model.config.zones.is_empty();
    let has_only_pools = !model.pools.all.is_empty() && model.machines.is_empty() && !has_zones;
    args.zones.is_empty() && (has_only_pools || set.may_get_more_nodes())
}

/// Chooses the nodes on which each group of a target is judged.
struct Nodes<'a> {
    args: &'a Args,
    model: &'a Model<'a>,
    census: &'a SelectorIndex<'a>,
}

impl Nodes<'_> {
    fn are_on_demand(&self, members: &[usize]) -> bool {
        members
            .iter()
            .any(|at| is_on_demand(self.args, self.model, &self.model.pods[*at]))
    }

    fn judge<T>(&self, members: &[usize], question: impl FnOnce(WorstCase) -> T) -> T {
        let Self {
            args,
            model,
            census,
        } = *self;
        let sure;
        let cluster = match (&args.zones[..], &model.machines[..]) {
            _ if self.are_on_demand(members) => {
                let sets: Vec<_> = members.iter().map(|at| &model.pods[*at]).collect();
                sure = model.sure_domains(&sets, &args.key);
                Cluster::Zones(&sure)
            }
            ([], []) => Cluster::Zones(&model.config.zones),
            ([], machines) => Cluster::Nodes(machines),
            (zones, _) => Cluster::Zones(zones),
        };
        question(WorstCase {
            census,
            cluster,
            key: &args.key,
        })
    }

    fn group(&self, members: &[usize], evictions: &Evictions) -> Group {
        let mut group = self.judge(members, |worst_case| worst_case.group(members, evictions));
        // A Pod that has no room in the sure domains may get a node in another.
        if self.are_on_demand(members) {
            group.rollout = group
                .rollout
                .map(|progress| progress.min(Progress::Unknown));
        }
        group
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

fn assumptions(assumes_zones: bool, has_pools: bool) -> Vec<String> {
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
