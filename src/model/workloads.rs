//! The Pod sets of a target's workloads, with what its other objects say of them.

use rustc_hash::FxHashMap;

use crate::kube::{
    Budget, ClusterNode, Controller, FolderScope, Limit, ObjectId, PodSet, PodUnknown, Resource,
    Volume,
};
use crate::manifests::{Manifests, Target};
use crate::parallel;
use crate::systems::{Kind, flagger, workloads};
use crate::yaml::Node;

pub fn pod_sets(target: &Target) -> Vec<PodSet> {
    let companions = WorkloadRefs::of(target);
    let read = |&(id, visibility): &(ObjectId, FolderScope)| {
        let object = &target.manifests[id];
        let workload = object.kind.workload()?;
        if workloads::is_owned(&object.root) {
            return None;
        }
        let resource = target.resource(id, visibility);
        let primary = companions.flagger_primary(resource, &object.kind_name);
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
        companions.scale(&mut set, &object.kind_name);
        companions.find_claims(&mut set);
        Some(set)
    };
    parallel::flat_map(target.members.len(), &target.members, read)
}

/// The objects that say more about a workload than it does itself.
pub struct WorkloadRefs<'a> {
    manifests: &'a Manifests,
    autoscalers: Directory<'a>,
    canaries: Directory<'a>,
    claims: Directory<'a>,
}

impl<'a> WorkloadRefs<'a> {
    pub fn of(target: &Target<'a>) -> Self {
        Self {
            manifests: target.manifests,
            autoscalers: autoscalers(target),
            canaries: canaries(target),
            claims: claims(target),
        }
    }

    /// The workload as Flagger runs it, if a Canary names it.
    fn flagger_primary(&self, workload: Resource, kind: &str) -> Option<Node> {
        let reference = (workload.namespace, kind, workload.name);
        self.canaries.find(reference, workload.visibility)?;
        flagger::primary(workload.root)
    }

    /// `kind` is that of the set's own object.
    pub fn scale(&self, set: &mut PodSet, kind: &str) {
        let Some(found) = self
            .autoscalers
            .find((set.namespace.as_deref(), kind, &set.name), set.visibility)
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
                .find((set.namespace.as_deref(), "", &claim.name), set.visibility);
            claim.volume = found
                .filter(|it| !self.manifests[it.id].unbuilt)
                .map(Volume::read);
        }
    }
}

/// A DaemonSet has a Pod on each node that suits it.
pub fn count_daemons(sets: &mut [PodSet], machines: &[ClusterNode]) {
    for set in sets {
        if set.controller == Controller::DaemonSet && set.replicas > 0 && !machines.is_empty() {
            set.replicas = machines
                .iter()
                .filter(|node| set.node_rules.admits(node))
                .count();
        }
    }
}

/// A namespace, a kind and a name.
type Reference<'a> = (Option<&'a str>, &'a str, &'a str);

#[derive(Default)]
struct Directory<'a>(FxHashMap<Reference<'a>, Vec<Resource<'a>>>);

impl<'a> Directory<'a> {
    fn add(&mut self, reference: Reference<'a>, object: Resource<'a>) {
        self.0.entry(reference).or_default().push(object);
    }

    /// The first that an object with this visibility can meet.
    fn find<'s>(&'s self, reference: Reference<'s>, from: FolderScope) -> Option<Resource<'s>> {
        let map: &FxHashMap<Reference<'s>, Vec<Resource<'s>>> = &self.0;
        let meets = |resource: &&Resource| {
            let is_unnamed = resource.namespace.is_none();
            from.sees(resource.visibility)
                && (!is_unnamed || from.folder == resource.visibility.folder)
        };
        map.get(&reference)?.iter().find(meets).copied()
    }
}

/// By the workload that they scale.
fn autoscalers<'a>(target: &Target<'a>) -> Directory<'a> {
    let mut found = Directory::default();
    // KEDA makes a HorizontalPodAutoscaler of its own, so its word comes first.
    for kind in [Kind::ScaledObject, Kind::HorizontalPodAutoscaler] {
        for (id, visibility) in target.of_kind(kind) {
            let object = target.resource(id, visibility);
            let scaled = workloads::ScaleTarget::of(object.root);
            found.add((object.namespace, scaled.kind, scaled.name), object);
        }
    }
    found
}

/// By the workload that they release.
fn canaries<'a>(target: &Target<'a>) -> Directory<'a> {
    let mut found = Directory::default();
    for (id, visibility) in target.of_kind(Kind::Canary) {
        let object = target.resource(id, visibility);
        let released = &object.root["spec"]["targetRef"];
        found.add(
            (
                object.namespace,
                released["kind"].text(),
                released["name"].text(),
            ),
            object,
        );
    }
    found
}

fn claims<'a>(target: &Target<'a>) -> Directory<'a> {
    let mut found = Directory::default();
    for (id, visibility) in target.of_kind(Kind::PersistentVolumeClaim) {
        let object = target.resource(id, visibility);
        found.add((object.namespace, "", object.name), object);
    }
    found
}

pub fn budgets(target: &Target) -> Vec<Budget> {
    let read = |(id, visibility)| {
        let mut budget = Budget::read(target.resource(id, visibility));
        // An overlay may change both what it selects and what it allows.
        if target.manifests[id].unbuilt {
            (budget.selector, budget.limit) = (None, Limit::Unknown);
        }
        budget
    };
    target
        .of_kind(Kind::PodDisruptionBudget)
        .map(read)
        .collect()
}
