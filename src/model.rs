//! What the objects of one view mean: each system's typed form, and the Pods of them all.

mod admission;
mod assumptions;
mod drill;
mod elasticsearch;
mod hub;
mod nameservers;
mod needs;
mod operators;
mod owners;
mod quorums;
mod scoped;
mod snapshot;
mod topology;
mod unknowns;
mod volumes;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use self::nameservers::Nameservers;
use crate::config::Config;
use crate::kube::{
    Budget, ClusterNode, FolderScope, Located, Location, ObjectId, PodSet, QuotaLine,
};
use crate::manifests::{Manifests, Object, Provenance, Target};
use crate::parallel::both;
use crate::spread::{Quorum, Snapshot};
use crate::systems::Kind;
use crate::systems::bindy;
use crate::systems::cellcast::Registry;
use crate::systems::eck::Elasticsearch;
use crate::systems::karpenter::Pools;
use crate::systems::operators::OperatorFault;

pub use assumptions::assumptions;
pub use drill::{Drill, LostQuorum};
pub use hub::discover_hub;
pub use quorums::{MAJORITY, QUORUM_ANNOTATION};
pub use scoped::ScopedIndex;

pub struct Model<'a> {
    pub target: Target<'a>,
    pub config: &'a Config,
    pub bindy: bindy::Specs,
    pub zones: bindy::zones::Zones<'a>,
    /// The hub's namespace first. The others hold what no known hub reads.
    pub registries: Vec<Registry>,
    /// Flags that would stop a hub in the input from starting.
    pub hub_faults: Vec<(Location, String)>,
    pub elasticsearches: Vec<Elasticsearch<'a>>,
    pub pods: Vec<PodSet>,
    /// Those that are written, and those that operators make.
    pub budgets: Vec<Budget>,
    pub quorums: Vec<Quorum>,
    pub unknowns: unknowns::Unknowns,
    /// Only `topology.rs` reads these four.
    nodes: Vec<ClusterNode>,
    pools: Pools,
    quotas: Arc<[QuotaLine]>,
    snapshot: Option<Snapshot>,
    /// What operators will not do as it is written.
    pub operator_faults: Vec<(Location, OperatorFault)>,
    /// Placement that an operator is known to drop.
    settled: Vec<Location>,
}

/// An object's spec, as far as it can be read. `None` if it has none.
pub fn typed<T: DeserializeOwned>(
    target: &Target,
    id: ObjectId,
    scope: FolderScope,
) -> Option<Located<T>> {
    let object = &target.manifests[id];
    let spec = Some(&object.root["spec"]).filter(|spec| spec.is_map())?;
    let spec = object.kind.definition().schema?.spec.read_lenient(spec)?;
    Some(target.resource(id, scope).with_spec(spec))
}

fn all_typed<T: DeserializeOwned>(target: &Target, kind: Kind) -> Vec<Located<T>> {
    target
        .of_kind(kind)
        .filter_map(|(id, scope)| typed(target, id, scope))
        .collect()
}

impl<'a> Model<'a> {
    /// `nodes` come from outside the view, and win over any Nodes in it.
    pub fn new(target: Target<'a>, config: &'a Config, nodes: &[ClusterNode]) -> Self {
        let size = target.members.len();
        let ((hub, mut pods), nameservers) = both(
            size,
            || {
                both(
                    size,
                    || discover_hub(&target, config.hub.as_ref()),
                    || workloads::pod_sets(&target),
                )
            },
            || Nameservers::of(&target, &config.bindy),
        );
        let elasticsearches = elasticsearch::all_in(&target);
        // A Pod set is large, so the list grows only once.
        let node_sets = elasticsearches.iter().flat_map(Elasticsearch::node_sets);
        pods.reserve_exact(nameservers.pods.len() + node_sets.count());
        pods.extend(nameservers.pods);
        let mut budgets = nameservers.budgets;
        budgets.extend(workloads::budgets(&target));

        let mut quorums = Vec::new();
        let mut operated = operators::make(&target, config);
        operators::drop_copies(&target, &mut operated, &mut pods, &budgets);
        operators::add_pods(&mut operated, &mut pods, &mut quorums);
        budgets.append(&mut operated.budgets);
        for search in &elasticsearches {
            elasticsearch::add_pods(search, &target, &mut pods, &mut quorums);
        }
        let nodes = if nodes.is_empty() {
            self::nodes(&target, |node| !is_node_patch(node))
        } else {
            nodes.to_vec()
        };
        workloads::count_daemons(&mut pods, &nodes);
        let mut model = Self {
            target,
            config,
            bindy: nameservers.specs,
            zones: nameservers.zones,
            registries: hub.registries,
            hub_faults: hub.faults,
            elasticsearches,
            pods,
            budgets,
            quorums,
            unknowns: unknowns::Unknowns::default(),
            nodes,
            pools: Pools::default(),
            quotas: Arc::default(),
            snapshot: None,
            operator_faults: operated.faults,
            settled: operated.settled,
        };
        model.add_unknowns();
        model.add_pools();
        model.add_needs();
        model.add_declared_quorums();
        model
    }

    pub fn manifests(&self) -> &'a Manifests {
        self.target.manifests
    }

    /// Enough of the Pods of each patch that was not applied to judge the keys that it names.
    pub fn pods_of_patches(&self) -> Vec<PodSet> {
        let mut sets = Vec::new();
        for id in &self.target.patches {
            if let Some(workload) = self.manifests()[*id].kind.workload() {
                sets.extend(workload.pod_set(self.target.resource(*id, FolderScope::default())));
            }
        }
        sets
    }

    pub fn registry(&self) -> &Registry {
        &self.registries[0]
    }

    /// Hands each object that the Bindy objects stand for to `finish`, and returns the results in order.
    pub fn generate<T: Send>(&self, finish: impl Fn(bindy::GeneratedObject) -> T + Sync) -> Vec<T> {
        let accounts = self.target.objects().filter(|(_, object)| {
            object.kind_name == "ServiceAccount" && object.name == bindy::SERVICE_ACCOUNT
        });
        let accounts = accounts
            .map(|(_, object)| object.namespace.as_deref())
            .collect();
        bindy::generate(
            &self.bindy.fleets(&self.config.bindy).0,
            &self.zones,
            &self.config.bindy,
            &accounts,
            finish,
        )
    }
}

/// A Node that a build yields, or that KWOK simulates, stands beside real ones that are not listed.
fn is_beside_others(node: &Object) -> bool {
    let is_built = matches!(node.provenance, Provenance::Built(_));
    is_built || node.annotation("kwok.x-k8s.io/node").is_some()
}

/// Whether it only adds to a node that the cluster has. A kubelet gives every real one a status and its hostname.
pub fn is_node_patch(node: &Object) -> bool {
    let hostname = &node.root["metadata"]["labels"]["kubernetes.io/hostname"];
    node.root["status"].is_null() && hostname.is_null()
}

/// A kind or k3d configuration, or a patch, can say `kind: Node` too; a real one has a name.
pub fn nodes(target: &Target, counts: fn(&Object) -> bool) -> Vec<ClusterNode> {
    let read = target
        .of_kind(Kind::Node)
        .filter(|(id, _)| {
            counts(&target.manifests[*id]) && !is_beside_others(&target.manifests[*id])
        })
        .map(|(id, _)| ClusterNode::read(&target.manifests[id].root));
    read.filter(|node| !node.name.is_empty())
        .map(|node| (node.name.clone(), node))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect()
}
