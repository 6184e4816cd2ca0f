//! Kubernetes' own kinds that make Pods.

use super::Kind;
use crate::kube::{Autoscaler, Controller, PodSet, PodUnknown, Resource, Rollout, Strategy, label};
use crate::yaml::{Node, Path, Step, path};

/// On a ScaledObject, the number of Pods at which KEDA holds its workload.
const KEDA_PAUSED_REPLICAS: &str = "autoscaling.keda.sh/paused-replicas";

/// How a kind with one Pod template makes Pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkloadShape {
    pub controller: Controller,
    /// The keys that lead to the Pod template.
    pub template: &'static [&'static str],
}

impl WorkloadShape {
    pub fn template_path(self) -> Path {
        Vec::from_iter(self.template.iter().copied().map(Step::from)).into()
    }

    /// `None` if the object has no Pod template.
    pub fn pod_set(self, object: Resource) -> Option<PodSet> {
        let path = self.template_path();
        let (template, spec) = (object.root.at(&path)?, &object.root["spec"]);
        let mut set = PodSet {
            controller: self.controller,
            name: object.name.into(),
            namespace: object.namespace.map(String::from),
            scope: object.scope,
            replicas: self.replicas(spec),
            first_ordinal: size(&spec["ordinals"]["start"]).unwrap_or(0),
            rollout: self.rollout(object),
            labels: label::read(&template["metadata"]["labels"]),
            labels_at: object.id.at(path.join(&path!["metadata", "labels"])),
            at: object.id.at(path.then("spec")),
            ..PodSet::default()
        };
        if !spec["replicas"].is_null() && size(&spec["replicas"]).is_none() {
            set.doubts.push(PodUnknown::UnknownCount);
        }
        if job_spec(spec)["completionMode"].text() == "Indexed" {
            set.add_completion_index();
        }
        if self.has_no_running_pod(object.root) {
            set.replicas = 0;
        }
        set.is_transient = set.runs_to_completion() && is_cleaned_up(object.root);
        let mut set = set.with_spec(&template["spec"]);
        if self.controller == Controller::DaemonSet {
            let on_host_network = template["spec"]["hostNetwork"].bool() == Some(true);
            set.node_rules.tolerate_as_daemon(on_host_network);
        }
        Some(set)
    }

    /// The scheduler counts no Pod that has finished or is being deleted, and a chart's tests are not deployed.
    fn has_no_running_pod(self, root: &Node) -> bool {
        let metadata = &root["metadata"];
        let hooks = metadata["annotations"]["helm.sh/hook"].text();
        let has_finished = self.controller == Controller::Pod
            && matches!(root["status"]["phase"].text(), "Succeeded" | "Failed");
        has_finished
            || !metadata["deletionTimestamp"].is_null()
            || hooks.split(',').all(|hook| hook.trim().starts_with("test"))
    }

    fn rollout(self, object: Resource) -> Option<Rollout> {
        let default = default_strategy(self.controller)?;
        let field = match self.controller {
            Controller::Deployment => "strategy",
            _ => "updateStrategy",
        };
        Some(Rollout {
            at: object.id.at(path!["spec", field]),
            strategy: Strategy::read(&object.root["spec"][field], default)?,
        })
    }

    fn replicas(self, spec: &Node) -> usize {
        match self.controller {
            // A DaemonSet's number depends on the nodes.
            Controller::Pod | Controller::DaemonSet => 1,
            Controller::Job | Controller::CronJob => parallel_pods(job_spec(spec)),
            _ => size(&spec["replicas"]).unwrap_or(1),
        }
    }
}

/// `None` for a controller that rolls nothing out.
pub fn default_strategy(controller: Controller) -> Option<Strategy> {
    match controller {
        Controller::Deployment => Some(Strategy::DEPLOYMENT_DEFAULT),
        Controller::StatefulSet => Some(Strategy::STATEFULSET_DEFAULT),
        Controller::DaemonSet => Some(Strategy::DAEMONSET_DEFAULT),
        _ => None,
    }
}

/// From the spec of a Job or of a CronJob.
fn job_spec(spec: &Node) -> &Node {
    match &spec["jobTemplate"]["spec"] {
        inner if inner.is_map() => inner,
        _ => spec,
    }
}

pub fn size(node: &Node) -> Option<usize> {
    let number = node.int().or_else(|| node.text().parse().ok())?;
    Some(number.clamp(0, i32::MAX.into()) as usize)
}

/// Whether something deletes a Job, and its Pods with it, once it has run.
fn is_cleaned_up(root: &Node) -> bool {
    let annotations = &root["metadata"]["annotations"];
    let signs = [
        ("helm.sh/hook-delete-policy", "hook-succeeded"),
        ("helm.sh/hook", "delete"),
        ("argocd.argoproj.io/hook-delete-policy", "HookSucceeded"),
    ];
    !job_spec(&root["spec"])["ttlSecondsAfterFinished"].is_null()
        || signs
            .iter()
            .any(|(key, word)| annotations[*key].text().contains(*word))
}

fn parallel_pods(job: &Node) -> usize {
    let completions = size(&job["completions"]).unwrap_or(usize::MAX);
    size(&job["parallelism"]).unwrap_or(1).min(completions)
}

/// The workload that a HorizontalPodAutoscaler or a ScaledObject names.
#[derive(Clone, Copy)]
pub struct ScaleTarget<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
}

impl<'a> ScaleTarget<'a> {
    pub fn of(autoscaler: &'a Node) -> Self {
        let reference = &autoscaler["spec"]["scaleTargetRef"];
        Self {
            api_version: reference["apiVersion"].text(),
            // Kubernetes also finds a kind by its name in lower case.
            kind: match reference["kind"].str() {
                None | Some("deployment") => "Deployment",
                Some("statefulset") => "StatefulSet",
                Some("replicaset") => "ReplicaSet",
                Some(kind) => kind,
            },
            name: reference["name"].text(),
        }
    }
}

/// From a HorizontalPodAutoscaler or a ScaledObject. `None` if its floor is not a number.
pub fn autoscaler(kind: Kind, object: Resource) -> Option<Autoscaler> {
    let paused = path!["metadata", "annotations", KEDA_PAUSED_REPLICAS];
    if kind == Kind::ScaledObject
        && let Some(held) = object.root.at(&paused)
    {
        return Some(Autoscaler {
            least: size(held)?,
            least_at: object.id.at(paused.clone()),
            most: size(held),
            most_at: object.id.at(paused),
        });
    }
    let (least, most, default_least) = match kind {
        Kind::ScaledObject => ("minReplicaCount", "maxReplicaCount", 0),
        _ => ("minReplicas", "maxReplicas", 1),
    };
    let spec = &object.root["spec"];
    Some(Autoscaler {
        least: match spec[least].is_null() {
            true => default_least,
            false => size(&spec[least])?,
        },
        least_at: object.id.at(path!["spec", least]),
        most: size(&spec[most]),
        most_at: object.id.at(path!["spec", most]),
    })
}

pub const APPLIED_IN_PART: &str = "labels and replicas that only the cluster has";

/// Whether a server-side apply merges it into a workload that the cluster came with. Flux applies everything so.
pub fn is_applied_in_part(kind: Kind, root: &Node, is_in_a_target: bool) -> bool {
    let annotations = &root["metadata"]["annotations"];
    let argo_options = annotations["argocd.argoproj.io/sync-options"].text();
    let says_so = !annotations["kustomize.toolkit.fluxcd.io/ssa"].is_null()
        || argo_options.contains("ServerSideApply=true");
    (says_so || is_in_a_target) && is_only_a_part(kind, root)
}

/// Whether it lacks both the selector and the Pod labels that its kind needs, and so can only be a patch.
pub fn is_only_a_part(kind: Kind, root: &Node) -> bool {
    use Kind::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
    let spec = &root["spec"];
    matches!(kind, Deployment | StatefulSet | DaemonSet | ReplicaSet)
        && spec["selector"].is_null()
        && spec["template"]["metadata"]["labels"].is_null()
}

/// Whether another workload made this one, as in a dump of a cluster, so that its Pods are already counted.
pub fn is_owned(root: &Node) -> bool {
    let owners = root["metadata"]["ownerReferences"].items();
    owners.iter().any(|owner| {
        matches!(
            owner["kind"].text(),
            "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job" | "CronJob"
        )
    })
}
