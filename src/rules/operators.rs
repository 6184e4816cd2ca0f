//! What an operator does not do as it is written. Its Pods are judged by the rules for every workload.

use super::Findings;
use crate::kube::{Location, Part};
use crate::model::Model;
use crate::systems::operators::OperatorFault;
use crate::wording::code_list;
use crate::yaml::FieldChange;

rules! {
    /// A resource of which its operator makes no Pods.
    ///
    /// That is a Rollout with both a `workloadRef` and a template, or whose canary may neither add nor remove a Pod; a
    /// `strimzi.io/` label in a Strimzi template; or a Prometheus constraint whose `additionalLabelSelectors` has an
    /// unknown value or no `matchLabels` to add to.
    ///
    /// ```diff
    ///  apiVersion: kafka.strimzi.io/v1
    ///  kind: KafkaConnect
    ///  spec:
    ///    replicas: 2
    ///    template:
    ///      pod:
    ///        metadata:
    /// -        labels: {strimzi.io/tier: sink}
    /// +        labels: {example.org/tier: sink}
    /// ```
    REFUSED = "operator-refuses-resource", Error;

    /// A placement field that stands where a Pod has it, in a kind that has it elsewhere or not at all.
    ///
    /// A strict client is refused; a lenient one deploys without it.
    ///
    /// ```diff
    ///  apiVersion: postgresql.cnpg.io/v1
    ///  kind: Cluster
    ///  spec:
    ///    instances: 3
    /// -  nodeSelector: {duty: database}
    /// +  affinity:
    /// +    nodeSelector: {duty: database}
    /// ```
    MISPLACED = "operator-misplaced-field", Error;

    /// A rule that the operator drops.
    ///
    /// A KafkaNodePool's `template.pod` replaces its Kafka's whole, and nothing is merged. RabbitMQ merges constraints
    /// into its default by their topology key alone, so of two on the zone only the last is left. Percona's operators
    /// take an `antiAffinityTopologyKey` that they do not know for the host name.
    ///
    /// ```diff
    ///  apiVersion: kafka.strimzi.io/v1
    ///  kind: Kafka
    ///  metadata: {name: events}
    ///  spec:
    ///    kafka:
    ///      template:
    ///        pod:
    ///          tolerations: [{key: streaming, operator: Exists}]
    ///  ---
    ///  apiVersion: kafka.strimzi.io/v1
    ///  kind: KafkaNodePool
    ///  metadata: {name: brokers, labels: {strimzi.io/cluster: events}}
    ///  spec:
    ///    replicas: 3
    ///    roles: [broker]
    ///    template:
    ///      pod:
    ///        priorityClassName: streaming
    /// +      tolerations: [{key: streaming, operator: Exists}]
    /// ```
    DROPPED = "operator-drops-rule", Warning;

    /// A constraint that selects a label which Pods get only after they are scheduled.
    ///
    /// CloudNativePG gives an instance its role once it runs, so the Pod that is being placed never counts itself.
    ///
    /// ```diff
    ///  apiVersion: postgresql.cnpg.io/v1
    ///  kind: Cluster
    ///  metadata: {name: ledger}
    ///  spec:
    ///    instances: 3
    ///    topologySpreadConstraints:
    ///    - maxSkew: 1
    ///      topologyKey: topology.kubernetes.io/zone
    ///      whenUnsatisfiable: DoNotSchedule
    ///      labelSelector:
    ///        matchLabels:
    ///          cnpg.io/cluster: ledger
    /// -        cnpg.io/instanceRole: replica
    /// ```
    SET_LATE = "operator-label-set-late", Warning;

    /// Another controller's revision label under `matchLabelKeys`.
    ///
    /// A key that the Pods lack is ignored without a word, so old and new Pods are counted together. A Rollout's Pods
    /// have no `pod-template-hash`. `--fix` names the operator's own label.
    ///
    /// ```diff
    ///  apiVersion: argoproj.io/v1alpha1
    ///  kind: Rollout
    ///  spec:
    ///    replicas: 3
    ///    template:
    ///      metadata: {labels: {app: web}}
    ///      spec:
    ///        topologySpreadConstraints:
    ///        - maxSkew: 1
    ///          topologyKey: topology.kubernetes.io/zone
    ///          whenUnsatisfiable: DoNotSchedule
    ///          labelSelector: {matchLabels: {app: web}}
    /// -        matchLabelKeys: [pod-template-hash]
    /// +        matchLabelKeys: [rollouts-pod-template-hash]
    /// ```
    FOREIGN_REVISION = "operator-wrong-revision-label", Warning;
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    for (at, fault) in &model.operator_faults {
        report(at.clone(), fault, findings);
    }
}

fn report(at: Location, fault: &OperatorFault, findings: &mut Findings) {
    match fault {
        OperatorFault::Refused { cause, help } => {
            findings
                .report(
                    &REFUSED,
                    at,
                    format!("{cause}, so its operator makes no Pods"),
                )
                .help(*help);
        }
        OperatorFault::Misplaced { kind, belongs_at } => {
            let message = format!(
                "`{}` is not a field of {kind}, so it is refused or dropped",
                at.path
            );
            let help = match belongs_at {
                Some(path) => format!("write it as `{path}`"),
                None if at.path.field() == "nodeSelector" => "use `affinity.nodeAffinity`".into(),
                None => "remove it".into(),
            };
            findings.report(&MISPLACED, at, message).on_key().help(help);
        }
        OperatorFault::Hides {
            owner,
            part,
            hidden,
        } => {
            let field = field_name(*part);
            let message = format!(
                "this template replaces that of {owner} whole, so its `{field}` does not reach these Pods"
            );
            findings
                .report(&DROPPED, at, message)
                .on_key()
                .related(hidden, "this is dropped")
                .help(format!("repeat `{field}` here"));
        }
        OperatorFault::Folded { key, into } => {
            let message = format!(
                "the operator keeps one constraint on `{key}`, so a later one overwrites this"
            );
            findings
                .report(&DROPPED, at, message)
                .related(into, "this one wins")
                .help("keep one of the two");
        }
        OperatorFault::UnknownKey { key, known } => {
            let message = format!(
                "the operator does not know `{key}`, so it keeps the Pods apart only by node"
            );
            findings.report(&DROPPED, at, message).help(format!(
                "use one of {}, or write the term under `affinity.advanced`",
                code_list(*known)
            ));
        }
        OperatorFault::SetLate { key, owner } => {
            let message = format!(
                "a Pod of {owner} gets `{key}` only after it is scheduled, so it never counts itself"
            );
            findings
                .report(&SET_LATE, at, message)
                .help("remove this label from the selector");
        }
        OperatorFault::ForeignRevision {
            key,
            owner,
            own_key,
        } => {
            let message = format!(
                "the Pods of {owner} have no `{key}`, so it is ignored and old Pods count with the new"
            );
            let fix = [(at.path.clone(), FieldChange::Set(own_key.as_str().into()))];
            findings
                .report(&FOREIGN_REVISION, at, message)
                .help(format!("use `{own_key}`"))
                .fix(fix);
        }
    }
}

fn field_name(part: Part) -> String {
    part.keys().join(".")
}
