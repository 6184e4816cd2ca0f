//! A target's NodePools, and which nodes each Pod set may be judged on.

use super::Model;
use crate::kube::{ClusterNode, FolderScope, ObjectId, PodSet, PodUnknown};
use crate::spread::sure_domains;
use crate::systems::Kind;
use crate::systems::karpenter::{self, Pools};

impl Model<'_> {
    /// Call it once the Pod sets and the nodes are all there.
    pub(super) fn add_pools(&mut self) {
        let read =
            |(id, visibility): (ObjectId, FolderScope)| match self.target.manifests[id].unbuilt {
                true => karpenter::unknown(self.target.resource(id, visibility)),
                false => karpenter::read(self.target.resource(id, visibility)),
            };
        let all: Vec<_> = self.target.of_kind(Kind::NodePool).map(read).collect();
        if all.is_empty() {
            return;
        }
        self.pools = Pools {
            all,
            are_complete: self.config.karpenter.complete,
        };
        for set in &mut self.pods {
            if !self.machines.is_empty() && self.pools.may_serve(set) {
                set.doubt(PodUnknown::MoreNodes);
            }
            let has_other_nodes = self.machines.iter().any(|it| set.node_rules.admits(it));
            self.pools.confine(set, has_other_nodes);
        }
    }

    /// The domains that these Pods are sure of, where pools make their nodes.
    pub fn sure_domains(&self, sets: &[&PodSet], key: &str) -> Vec<String> {
        sure_domains(sets, &self.pools.all, &self.machines, key)
    }

    /// All the nodes that the set's Pods can get, or none if they are not known.
    pub fn machines_for(&self, set: &PodSet) -> &[ClusterNode] {
        if set.may_get_more_nodes() {
            &[]
        } else {
            &self.machines
        }
    }
}
