//! A dump of a live cluster: its Pods are where it shows them, and belong to their owners.

use rustc_hash::FxHashMap;

use super::admission::Admission;
use super::owners::{Owner, Owners};
use super::volumes::Volumes;
use crate::kube::{ClusterNode, Controller, Labels, Needs, PodSet, PodSize, Resource, label};
use crate::manifests::Target;
use crate::parallel;
use crate::spread::{Cohort, ObservedPod, ObservedWorkload, PodState, Replacement, Snapshot};
use crate::systems::Kind;
use crate::yaml::{Node, path};

/// The Pods of one owner that have the same labels.
struct AlikePods<'a> {
    owner: Owner<'a>,
    labels: Labels,
    /// The first of them, or their owner if there is none.
    sample: Resource<'a>,
    pods: Vec<Resource<'a>>,
    missing: usize,
}

fn has_finished(pod: &Node) -> bool {
    matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed")
}

fn state(pod: &Node) -> PodState {
    let mut conditions = pod["status"]["conditions"].items().iter();
    let ready = conditions.find(|condition| condition["type"].text() == "Ready");
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        PodState::Terminating
    } else if ready.is_some_and(|ready| ready["status"].scalar().as_deref() != Some("True")) {
        PodState::Unready
    } else {
        PodState::Running
    }
}

fn is_active(pod: &Resource) -> bool {
    !has_finished(pod.root) && state(pod.root) != PodState::Terminating
}

/// `None` unless the target shows a Pod on one of these nodes.
pub fn read(
    target: &Target,
    nodes: &[ClusterNode],
    admission: &Admission,
    volumes: &Volumes,
) -> Option<Snapshot> {
    let positions: FxHashMap<_, _> = nodes
        .iter()
        .enumerate()
        .map(|(at, node)| (node.name.as_str(), at))
        .collect();
    // Only the API server gives a Pod a phase or an owner.
    let pods: Vec<_> = target
        .resources(Kind::Pod)
        .filter(|pod| {
            !pod.root["status"]["phase"].is_null()
                || !pod.root["metadata"]["ownerReferences"].is_null()
        })
        .collect();
    if !pods
        .iter()
        .any(|pod| positions.contains_key(pod.root["spec"]["nodeName"].text()))
    {
        return None;
    }
    let groups = group(&pods, &Owners::of(target));
    let has_budgets = target.of_kind(Kind::PodDisruptionBudget).next().is_some();
    let mut snapshot = Snapshot::new(nodes.to_vec(), admission.quotas.clone(), has_budgets);
    let read = parallel::flat_map(groups.len(), &groups, |group| {
        let (set, cohort) = group.read(admission, volumes);
        let needs: Vec<_> = group
            .pods
            .iter()
            .map(|pod| admission.observe(&set, pod.root))
            .collect();
        [(set, cohort, needs)]
    });
    let mut workloads = FxHashMap::default();
    for (group, (set, mut cohort, needs)) in groups.iter().zip(read) {
        cohort.workload = *workloads.entry(&group.owner.workload).or_insert_with(|| {
            let id = group.owner.workload.clone();
            snapshot.workloads.push(ObservedWorkload {
                id,
                sets: Vec::new(),
            });
            snapshot.workloads.len() - 1
        });
        for (pod, needs) in group.pods.iter().zip(needs) {
            add_pod(&mut snapshot, pod.root, needs, &positions);
        }
        snapshot.workloads[cohort.workload]
            .sets
            .push(snapshot.sets.len());
        snapshot.sets.push(set);
        snapshot.cohorts.push(cohort);
    }
    order_stateful_pods(&mut snapshot, &groups);
    Some(snapshot)
}

/// For the set that comes next.
fn add_pod(snapshot: &mut Snapshot, pod: &Node, needs: Needs, nodes: &FxHashMap<&str, usize>) {
    if has_finished(pod) {
        for charge in needs.charges {
            let line = &mut snapshot.quotas[charge.line];
            line.used += i64::from(line.counts_ended_pods());
        }
        return;
    }
    let name = pod["spec"]["nodeName"].text();
    let node = nodes.get(name).copied();
    if node.is_none() && !name.is_empty() {
        snapshot.strays += 1;
        return;
    }
    let (set, state) = (snapshot.sets.len(), state(pod));
    snapshot.pods.push(ObservedPod {
        set,
        node,
        state,
        needs,
    });
}

fn group<'a>(pods: &[Resource<'a>], owners: &Owners<'a>) -> Vec<AlikePods<'a>> {
    let mut groups: Vec<AlikePods> = Vec::new();
    let (mut positions, mut by_owner) = (FxHashMap::default(), FxHashMap::default());
    for &pod in pods {
        let (owner, labels) = (
            owners.of_pod(pod),
            label::read(&pod.root["metadata"]["labels"]),
        );
        let identity = (pod.namespace, owner.kind, owner.name);
        let at = *positions
            .entry((identity, labels.clone()))
            .or_insert(groups.len());
        if at == groups.len() {
            groups.push(AlikePods {
                owner,
                labels,
                sample: pod,
                pods: Vec::new(),
                missing: 0,
            });
        }
        if !is_active(&groups[at].sample) {
            groups[at].sample = pod;
        }
        groups[at].pods.push(pod);
        by_owner.entry(identity).or_insert((at, 0)).1 += usize::from(is_active(&pod));
    }
    for (kind, objects) in [
        ("ReplicaSet", &owners.replica_sets),
        ("StatefulSet", &owners.stateful_sets),
    ] {
        for object in objects.all() {
            let owner = Owner::of_object(kind, object);
            let (first, active) = by_owner
                .get(&(object.namespace, kind, object.name))
                .copied()
                .unzip();
            let missing = owner
                .replicas()
                .unwrap_or(0)
                .saturating_sub(active.unwrap_or(0));
            // What has no Pod and no trace of the API server is a manifest beside the dump.
            let is_live = first.is_some()
                || !object.root["status"].is_null()
                || !object.root["metadata"]["ownerReferences"].is_null();
            match first.filter(|_| kind == "ReplicaSet") {
                Some(first) => groups[first].missing = missing,
                None if missing > 0 && is_live => {
                    let labels =
                        label::read(&object.root["spec"]["template"]["metadata"]["labels"]);
                    groups.push(AlikePods {
                        owner,
                        labels,
                        sample: object,
                        pods: Vec::new(),
                        missing,
                    });
                }
                None => {}
            }
        }
    }
    groups
}

impl AlikePods<'_> {
    /// A Pod of the same template shows all that admission adds to it.
    fn read(&self, admission: &Admission, volumes: &Volumes) -> (PodSet, Cohort) {
        let path = match self.pods.is_empty() {
            true => path!["spec", "template", "spec"],
            false => path!["spec"],
        };
        let mut pod = self.sample.root.at(&path).cloned().unwrap_or_default();
        let mut size = PodSize::read(&pod);
        let template = self.owner.template().map(|template| &template["spec"]);
        if template.is_none_or(|template| template["nodeName"].is_null()) {
            pod.retain(|field| field != "nodeName");
        }
        if let Some(template) = template {
            size = size.renewed_from(PodSize::read(template));
            // The name of a default class is filled in, and the default may have changed.
            *pod.slot("priorityClassName") = template["priorityClassName"].clone();
        }
        let mut set = PodSet {
            controller: Controller::Pod,
            name: self.owner.name.into(),
            namespace: self.sample.namespace.map(String::from),
            scope: self.sample.scope,
            replicas: self.pods.len() * 2 + self.missing,
            labels: self.labels.clone(),
            at: self.sample.id.at(path),
            ..PodSet::default()
        }
        .with_spec(&pod);
        set.needs = Needs {
            storage: volumes.storage(&set, &pod, &[]),
            ..admission.admit(&set, &pod, Some(size))
        };
        let is_exclusive = set.needs.storage.is_exclusive;
        let cohort = Cohort {
            workload: 0,
            missing: self.missing,
            replacement: self.replacement(&set, &pod, admission),
            held_on_loss: self
                .owner
                .held_on_loss()
                .or(is_exclusive.then_some("the lost Pod holds its `ReadWriteOncePod` claim")),
            has_attached_disk: volumes.has_attached_disk(&set, &pod),
            follows: None,
        };
        (set, cohort)
    }

    fn replacement(&self, set: &PodSet, pod: &Node, admission: &Admission) -> Replacement {
        let (storage, scheduler) = (&set.needs.storage, pod["schedulerName"].text());
        let doubt = if self.owner.replacement() != Replacement::Sure {
            return self.owner.replacement();
        } else if self.owner.kind == "StatefulSet" && self.pods.is_empty() {
            return Replacement::Never("its StatefulSet has not made it");
        } else if let Some(class) = admission.unseen_class(set, pod) {
            format!("PriorityClass/{class} is not in the snapshot, and no Pod is made without it")
        } else if let Some(unseen) = storage.unseen.first() {
            format!("{unseen} is not in the snapshot, and no Pod starts without it")
        } else if let Some((class, _)) = &storage.placed_early_by {
            format!("StorageClass/{class} may put its new volume in the lost zone")
        } else if !matches!(scheduler, "" | "default-scheduler") {
            format!("the scheduler `{scheduler}` places it, by rules that strew does not know")
        } else if super::needs::waits_for_others(pod) {
            "it waits for a scheduling gate or a device claim, which strew does not follow".into()
        } else {
            return Replacement::Sure;
        };
        Replacement::Unsure(doubt)
    }
}

/// An `OrderedReady` StatefulSet makes no Pod while one with a lower ordinal is not ready.
fn order_stateful_pods(snapshot: &mut Snapshot, groups: &[AlikePods]) {
    for workload in &snapshot.workloads {
        let mut sets = workload.sets.clone();
        sets.retain(|set| {
            groups[*set].owner.makes_pods_in_order() && !groups[*set].pods.is_empty()
        });
        sets.sort_by_key(|set| (groups[*set].sample.name.len(), groups[*set].sample.name));
        for pair in sets.windows(2) {
            snapshot.cohorts[pair[1]].follows = Some(pair[0]);
        }
    }
}

/// An affinity whose namespaces are not known may find none of the Pods that it is taken to.
pub fn doubt_unknown_namespaces(snapshot: &mut Snapshot) {
    for (set, cohort) in snapshot.sets.iter().zip(&mut snapshot.cohorts) {
        let is_unknown = set
            .required_affinities()
            .any(|term| term.namespaces.needs_labels());
        if is_unknown && cohort.replacement == Replacement::Sure {
            let why =
                "its affinity selects namespaces by their labels, which are not in the snapshot";
            cohort.replacement = Replacement::Unsure(why.into());
        }
    }
}

/// Tells each set of the model which workloads of the snapshot are its Pods.
pub fn join(snapshot: &Snapshot, sets: &mut [PodSet]) {
    let workloads = snapshot.workloads.iter().enumerate();
    let by_id: FxHashMap<_, _> = workloads
        .clone()
        .map(|(at, workload)| (workload.id.as_str(), at))
        .collect();
    for set in sets {
        if let Some(workload) = by_id.get(set.workload_id().as_str()) {
            set.observed = vec![*workload];
        } else if set
            .operator
            .as_ref()
            .is_some_and(|operator| !operator.identity_keys.is_empty())
        {
            let own = workloads.clone().filter(|(_, workload)| {
                let pods = &snapshot.sets[workload.sets[0]];
                pods.namespace == set.namespace && set.identifies(&pods.labels)
            });
            set.observed = own.map(|(at, _)| at).collect();
        }
    }
}
