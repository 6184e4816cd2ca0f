//! Gives each Pod set its needs, and in a snapshot its real Pods.

use rustc_hash::FxHashMap;

use super::Model;
use super::admission::Admission;
use super::scoped::ScopedIndex;
use super::snapshot;
use super::volumes::Volumes;
use crate::kube::{Labels, Needs, PodSet, PodSize, PodUnknown, QuotaLine, label};
use crate::manifests::Target;
use crate::parallel;
use crate::systems::Kind;
use crate::yaml::Node;

impl Model<'_> {
    /// Call it once the Pod sets and the nodes are all there.
    pub(super) fn add_needs(&mut self) {
        let target = &self.target;
        let namespaces = namespace_labels(target);
        resolve_namespaces(&mut self.pods, &namespaces);
        let (admission, volumes) = (Admission::of(target), Volumes::of(target));
        let weighs =
            admission.weighs_pods() || self.nodes.iter().any(|node| !node.allocatable.is_empty());
        parallel::for_each(&mut self.pods, |set| {
            let absent = Node::default();
            let written = target.manifests.node(&set.at);
            let pod = written.filter(|_| !set.is_generated()).unwrap_or(&absent);
            set.needs = needs_of(set, pod, target, &admission, &volumes, weighs);
            volumes.settle_attachment(set);
            doubt_other_placers(set, pod, &admission);
        });
        self.snapshot = snapshot::read(target, &self.nodes, &admission, &volumes);
        if let Some(snapshot) = &mut self.snapshot {
            resolve_namespaces(&mut snapshot.sets, &namespaces);
            snapshot::doubt_unknown_namespaces(snapshot);
            snapshot::join(snapshot, &mut self.pods);
        }
        self.quotas = with_use(admission.quotas, &self.pods).into();
        for set in &mut self.pods {
            set.needs.quotas = self.quotas.clone();
        }
    }
}

/// For what places a Pod besides its own rules and the default scheduler.
fn doubt_other_placers(set: &mut PodSet, pod: &Node, admission: &Admission) {
    if !matches!(pod["schedulerName"].text(), "" | "default-scheduler") {
        set.doubt(PodUnknown::Unmodelled("a scheduler other than the default"));
    }
    if waits_for_others(pod) {
        set.doubt(PodUnknown::Unmodelled(
            "a scheduling gate or a device claim",
        ));
    }
    if admission.runtime_selects_nodes(set, pod) {
        set.doubt(PodUnknown::Unmodelled("a RuntimeClass that selects nodes"));
    }
}

/// Whether another controller must act before the Pod can be scheduled.
pub(super) fn waits_for_others(pod: &Node) -> bool {
    !pod["schedulingGates"].items().is_empty() || !pod["resourceClaims"].items().is_empty()
}

fn with_use(mut lines: Vec<QuotaLine>, sets: &[PodSet]) -> Vec<QuotaLine> {
    for set in sets.iter().filter(|set| set.needs.refusal.is_none()) {
        for charge in &set.needs.charges {
            let line = &mut lines[charge.line];
            line.used = line.used.saturating_add(charge.times(set.lasting_pods()));
            line.used_at_peak = line
                .used_at_peak
                .saturating_add(charge.times(set.peak_pods()));
        }
    }
    lines
}

/// `weighs` says whether anything depends on the Pods' sizes.
fn needs_of(
    set: &PodSet,
    pod: &Node,
    target: &Target,
    admission: &Admission,
    volumes: &Volumes,
    weighs: bool,
) -> Needs {
    let size = weighs.then(|| {
        let mut size = PodSize::read(pod);
        size.has_unknown |= !set.has_whole_template() || !set.has_final_labels();
        size
    });
    let object = &target.manifests[set.at.object];
    let templates = match object.kind {
        Kind::StatefulSet => object.root["spec"]["volumeClaimTemplates"].items(),
        _ => &[],
    };
    Needs {
        storage: volumes.storage(set, pod, templates),
        ..admission.admit(set, pod, size)
    }
}

/// Those of the Namespaces that the target has just one copy of.
fn namespace_labels<'a>(target: &Target<'a>) -> FxHashMap<&'a str, Labels> {
    let namespaces = ScopedIndex::of_kind(target, Kind::Namespace);
    let single = namespaces
        .all()
        .filter(|namespace| !namespace.scope.repeated);
    single
        .map(|namespace| {
            (
                namespace.name,
                label::read(&namespace.root["metadata"]["labels"]),
            )
        })
        .collect()
}

fn resolve_namespaces(sets: &mut [PodSet], labels: &FxHashMap<&str, Labels>) {
    let mut own = sets.iter().map(|set| set.namespace.as_deref());
    let are_all_known = own.all(|own| own.is_some_and(|own| labels.contains_key(own)));
    for set in sets {
        for term in &mut set.terms {
            let known = labels.iter().map(|(name, labels)| (*name, labels));
            term.namespaces.resolve(known, are_all_known);
        }
        if are_all_known {
            set.doubts
                .retain(|doubt| *doubt != PodUnknown::NAMESPACE_LABELS);
        }
    }
}
