//! The Pod sets of a target's workloads, with what its other objects say of them.

use super::scoped::ScopedIndex;
use crate::kube::{
    Budget, BudgetLimit, ClusterNode, Controller, FolderScope, ObjectId, PodSet, PodUnknown,
    Resource, Volume,
};
use crate::manifests::{Manifests, Target};
use crate::parallel;
use crate::systems::workloads::{self, ScaleTarget};
use crate::systems::{Kind, flagger};
use crate::yaml::Node;

pub fn pod_sets(target: &Target) -> Vec<PodSet> {
    let references = WorkloadRefs::of(target);
    parallel::flat_map(target.members.len(), &target.members, |&(id, scope)| {
        pod_set(target, id, scope, &references)
    })
}

fn pod_set(
    target: &Target,
    id: ObjectId,
    scope: FolderScope,
    references: &WorkloadRefs,
) -> Option<PodSet> {
    let object = &target.manifests[id];
    let workload = object.kind.workload()?;
    if workloads::is_owned(&object.root) {
        return None;
    }
    let resource = target.resource(id, scope);
    let primary = references.flagger_primary(resource, &object.kind_name);
    let root = primary.as_ref().unwrap_or(resource.root);
    let mut set = workload.pod_set(Resource { root, ..resource })?;
    if primary.is_some() {
        set.title = Some(format!("{} (as Flagger's primary)", set.id()));
    }
    if object.unbuilt {
        set.doubt(PodUnknown::Unbuilt);
    }
    if workloads::is_applied_in_part(object.kind, &object.root, target.name.is_some()) {
        set.doubt(PodUnknown::Hidden(workloads::APPLIED_IN_PART));
    }
    references.scale(&mut set, &object.kind_name);
    references.find_claims(&mut set);
    Some(set)
}

/// The objects that say more about a workload than it does itself.
pub struct WorkloadRefs<'a> {
    manifests: &'a Manifests,
    /// By the name of the workload that they scale.
    autoscalers: ScopedIndex<'a>,
    /// By the name of the workload that they release.
    canaries: ScopedIndex<'a>,
    claims: ScopedIndex<'a>,
}

impl<'a> WorkloadRefs<'a> {
    pub fn of(target: &Target<'a>) -> Self {
        let (mut autoscalers, mut canaries) = (ScopedIndex::default(), ScopedIndex::default());
        // KEDA makes a HorizontalPodAutoscaler of its own, so its word comes first.
        for kind in [Kind::ScaledObject, Kind::HorizontalPodAutoscaler] {
            for scaler in target.resources(kind) {
                autoscalers.add(scaler.namespace, ScaleTarget::of(scaler.root).name, scaler);
            }
        }
        for canary in target.resources(Kind::Canary) {
            let name = canary.root["spec"]["targetRef"]["name"].text();
            canaries.add(canary.namespace, name, canary);
        }
        Self {
            manifests: target.manifests,
            autoscalers,
            canaries,
            claims: ScopedIndex::of_kind(target, Kind::PersistentVolumeClaim),
        }
    }

    /// The workload as Flagger runs it, if a Canary names it.
    fn flagger_primary(&self, workload: Resource, kind: &str) -> Option<Node> {
        self.canaries
            .met(workload.namespace, workload.name, workload.scope)
            .find(|canary| canary.root["spec"]["targetRef"]["kind"].text() == kind)?;
        flagger::primary(workload.root)
    }

    /// `kind` is that of the set's own object.
    pub fn scale(&self, set: &mut PodSet, kind: &str) {
        let Some(found) = self
            .autoscalers
            .met(set.namespace.as_deref(), &set.name, set.scope)
            .find(|scaler| ScaleTarget::of(scaler.root).kind == kind)
        else {
            return;
        };
        let scaler = &self.manifests[found.id];
        // `replicas: 0` switches a workload off together with its autoscaler. KEDA starts it again.
        if scaler.kind == Kind::HorizontalPodAutoscaler && set.replicas == 0 {
            return;
        }
        match workloads::autoscaler(scaler.kind, found) {
            Some(autoscaler) if !scaler.unbuilt => set.scale_by(autoscaler),
            Some(_) => set.doubt(PodUnknown::Unbuilt),
            None => set.doubt(PodUnknown::UnknownCount),
        }
    }

    pub fn find_claims(&self, set: &mut PodSet) {
        for claim in &mut set.claims {
            let found = self
                .claims
                .find(set.namespace.as_deref(), &claim.name, set.scope);
            claim.volume = found.map(Volume::read);
        }
    }
}

/// A DaemonSet has a Pod on each node that suits it.
pub fn count_daemons(sets: &mut [PodSet], nodes: &[ClusterNode]) {
    for set in sets {
        if set.controller == Controller::DaemonSet && set.replicas > 0 && !nodes.is_empty() {
            set.replicas = nodes
                .iter()
                .filter(|node| set.node_rules.admits(node))
                .count();
        }
    }
}

pub fn budgets(target: &Target) -> Vec<Budget> {
    let mut budgets = Vec::from_iter(
        target
            .resources(Kind::PodDisruptionBudget)
            .map(Budget::read),
    );
    for budget in &mut budgets {
        // An overlay may change both what it selects and what it allows.
        if target.manifests[budget.at.object].unbuilt {
            (budget.selector, budget.limit) = (None, BudgetLimit::Unknown);
        }
    }
    budgets
}
