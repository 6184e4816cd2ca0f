//! Whose a Pod of a snapshot is, and whether that owner replaces it.

use super::scoped::ScopedIndex;
use crate::kube::{Resource, TEMPLATE_HASH, workload_id};
use crate::manifests::Target;
use crate::spread::Replacement;
use crate::systems::{Kind, workloads};
use crate::yaml::Node;

/// A Pod's controller.
pub struct Owner<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    /// `None` if it is not in the snapshot.
    pub object: Option<Resource<'a>>,
    /// The id of the workload that a person knows it by, such as its Deployment.
    pub workload: String,
}

pub struct Owners<'a> {
    pub replica_sets: ScopedIndex<'a>,
    pub stateful_sets: ScopedIndex<'a>,
    jobs: ScopedIndex<'a>,
}

/// Its kind and its name.
fn controller_of(root: &Node) -> Option<(&str, &str)> {
    let references = root["metadata"]["ownerReferences"].items();
    let mut controllers = references
        .iter()
        .filter(|owner| owner["controller"].bool() == Some(true));
    let owner = controllers.next().or(references.first())?;
    Some((owner["kind"].text(), owner["name"].text()))
}

impl<'a> Owners<'a> {
    pub fn of(target: &Target<'a>) -> Self {
        Self {
            replica_sets: ScopedIndex::of_kind(target, Kind::ReplicaSet),
            stateful_sets: ScopedIndex::of_kind(target, Kind::StatefulSet),
            jobs: ScopedIndex::of_kind(target, Kind::Job),
        }
    }

    /// A Pod that nothing controls is its own.
    pub fn of_pod(&self, pod: Resource<'a>) -> Owner<'a> {
        // A static Pod names its node.
        let controller = controller_of(pod.root).filter(|(kind, _)| *kind != "Node");
        let (kind, name) = controller.unwrap_or(("Pod", pod.name));
        let objects = match kind {
            "ReplicaSet" => Some(&self.replica_sets),
            "StatefulSet" => Some(&self.stateful_sets),
            "Job" => Some(&self.jobs),
            _ => None,
        };
        if let Some(object) = objects.and_then(|all| all.find(pod.namespace, name, pod.scope)) {
            return Owner::of_object(kind, object);
        }
        // A Deployment names each ReplicaSet after itself and the hash of its template.
        let hash = pod.root["metadata"]["labels"][TEMPLATE_HASH].text();
        let deployment = name
            .strip_suffix(hash)
            .and_then(|name| name.strip_suffix('-'));
        let workload = match deployment.filter(|_| kind == "ReplicaSet") {
            Some(deployment) => workload_id("Deployment", pod.namespace, deployment),
            None => workload_id(kind, pod.namespace, name),
        };
        Owner {
            kind,
            name,
            object: None,
            workload,
        }
    }
}

impl<'a> Owner<'a> {
    pub fn of_object(kind: &'a str, object: Resource<'a>) -> Self {
        let above = controller_of(object.root).filter(|_| kind != "StatefulSet");
        let (top_kind, top_name) = above.unwrap_or((kind, object.name));
        Self {
            kind,
            name: object.name,
            object: Some(object),
            workload: workload_id(top_kind, object.namespace, top_name),
        }
    }

    /// How many Pods it wants, if it says so.
    pub fn replicas(&self) -> Option<usize> {
        let object = self.object.filter(|_| self.kind != "Job")?;
        Some(workloads::size(&object.root["spec"]["replicas"]).unwrap_or(1))
    }

    /// The template of its Pods' replacements. A StatefulSet's may be of a later revision, so its Pods stand for it.
    pub fn template(&self) -> Option<&'a Node> {
        let object = self.object.filter(|_| self.kind != "StatefulSet")?;
        Some(&object.root["spec"]["template"])
    }

    pub fn makes_pods_in_order(&self) -> bool {
        let policy = self
            .object
            .map(|object| object.root["spec"]["podManagementPolicy"].text());
        self.kind == "StatefulSet" && policy != Some("Parallel")
    }

    pub fn replacement(&self) -> Replacement {
        match self.kind {
            "ReplicaSet" | "ReplicationController" | "StatefulSet" => Replacement::Sure,
            "DaemonSet" => Replacement::Never("a DaemonSet's Pod belongs to its node"),
            "Pod" => Replacement::Never("no controller replaces it"),
            "Job"
                if self
                    .object
                    .is_some_and(|job| retries_at_once(&job.root["spec"])) =>
            {
                Replacement::Sure
            }
            kind => Replacement::Unsure(format!(
                "whether {kind}/{} replaces it is not known",
                self.name
            )),
        }
    }

    pub fn held_on_loss(&self) -> Option<&'static str> {
        (self.kind == "StatefulSet")
            .then_some("a StatefulSet replaces no Pod that stays Terminating")
    }
}

/// Each evicted Pod counts as a failure, and some Jobs wait until it is gone.
fn retries_at_once(job: &Node) -> bool {
    let retries = workloads::size(&job["backoffLimit"]).unwrap_or(6);
    job["podFailurePolicy"].is_null()
        && job["podReplacementPolicy"].text() != "Failed"
        && retries >= workloads::size(&job["parallelism"]).unwrap_or(1)
}
