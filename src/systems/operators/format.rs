//! A row: how one kind makes Pods. The shipped operators and those in `strew.yaml` have this one format.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::{ITEM, OperatorResource};
use super::syntax::{FieldPath, Segment, TextTemplate};
use crate::kube::{Controller, Part};
use crate::yaml::Node;

/// How a kind makes Pods. A row without `pod` adds its `labels` to a kind that is already described.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperatorRow {
    /// The API group, without a version.
    pub group: String,
    pub kind: String,
    /// Names these Pods, if the kind makes several sets of them.
    pub part: Option<String>,
    /// The field that holds the settings of these Pods, or a list of such settings. In the row's other paths, `item` stands for it.
    pub each: Option<FieldPath>,
    /// Fields and the values that they must have: `*` for any, and the empty string for none. Of the rows for one kind and part, the first that holds is used.
    #[serde(default)]
    pub when: Conditions,
    /// The workload that the operator makes, which adds its usual labels and has its usual rollout.
    pub controller: Option<WorkloadKind>,
    /// Fields, and last a number. The first that is present is the number of Pods.
    #[serde(default)]
    pub replicas: Vec<Number>,
    /// The same, for the number of shards. Each has `replicas` Pods.
    #[serde(default)]
    pub shards: Vec<Number>,
    /// The field that holds `minReplicas` and `maxReplicas`.
    pub autoscaler: Option<FieldPath>,
    /// The field that holds the controller's `type` and `rollingUpdate`.
    pub strategy: Option<FieldPath>,
    /// The layers of the Pods' labels. A later one wins.
    #[serde(default)]
    pub labels: Vec<LabelLayer>,
    /// The labels that tell these Pods from others. By default, those that are set from `{name}`.
    #[serde(default)]
    pub selector: Vec<String>,
    /// The fields that hold `topologySpreadConstraints`, `affinity`, `nodeSelector` and `tolerations`. An earlier one wins.
    #[serde(default)]
    pub pod: Vec<FieldPath>,
    /// Another place for one of those, or the empty string if the kind lacks it.
    #[serde(default)]
    pub fields: PodFields,
    /// The operator gives `selector` to a constraint that has no `labelSelector`.
    #[serde(default)]
    pub fill_selector: bool,
    /// The soft constraints that the operator adds. A written one on the same key is merged into its default.
    pub default_spread: Option<DefaultSpread>,
    /// The PodDisruptionBudget that the operator makes.
    pub budget: Option<BudgetSource>,
    /// A majority of the Pods must run.
    #[serde(default)]
    pub quorum: bool,
    /// Fields that can change anything in the Pod. With one present, its selectors are not judged.
    #[serde(default)]
    pub silent_if: Vec<FieldPath>,
    /// What a shipped operator does that data cannot say.
    pub builtin: Option<Builtin>,
    /// Its kind's whole schema was read, so what the row does not name is no placement field.
    #[serde(skip)]
    pub is_shipped: bool,
}

pub type Conditions = BTreeMap<FieldPath, String>;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(with = "IntOrString")]
pub enum Number {
    Fixed(i32),
    Field(FieldPath),
}

/// One layer of labels. It has one of `from`, `set`, `unknown`, `perPod`, `perRevision`, `late` and `changing`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LabelLayer {
    /// A field that holds labels.
    pub from: Option<FieldPath>,
    /// With `from`, the keys to take. A final `*` stands for any ending.
    pub keys: Vec<String>,
    /// With `from`, a field that lists the keys to take, with commas between them.
    pub only: Option<FieldPath>,
    /// With `from`, the keys to leave out.
    pub except: Vec<String>,
    /// Labels, whose values may hold `{name}`, `{namespace}`, `{shard}` or `{a.field}`.
    pub set: BTreeMap<String, TextTemplate>,
    /// Keys whose values are not known before the Pods exist.
    pub unknown: Vec<String>,
    /// Keys whose values differ on every Pod.
    pub per_pod: Vec<String>,
    /// Keys whose values change with each rollout.
    pub per_revision: Vec<String>,
    /// Keys that a Pod gets only after it is scheduled.
    pub late: Vec<String>,
    /// Fields that hold labels which come and go while the Pods run.
    pub changing: Vec<FieldPath>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodFields {
    topology_spread_constraints: Option<FieldPath>,
    node_selector: Option<FieldPath>,
    tolerations: Option<FieldPath>,
    #[serde(rename = "affinity.nodeAffinity")]
    node_affinity: Option<FieldPath>,
    #[serde(rename = "affinity.podAffinity")]
    pod_affinity: Option<FieldPath>,
    #[serde(rename = "affinity.podAntiAffinity")]
    pod_anti_affinity: Option<FieldPath>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct DefaultSpread {
    /// Their topology keys.
    pub keys: Vec<String>,
    /// Fields and the values with which there are none.
    #[serde(default)]
    pub unless: Conditions,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetSource {
    /// The field that holds `minAvailable` or `maxUnavailable`.
    pub from: Option<FieldPath>,
    /// The limit where that field is absent. Without it there is then no budget.
    pub max_unavailable: Option<u16>,
    /// The name that the operator gives it. A written budget of that name is the same object.
    pub name: Option<TextTemplate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Builtin {
    ArgoRollout,
    CloneSet,
    CnpgCluster,
    Dragonfly,
    EnvoyProxy,
    OpenTelemetry,
    PerconaMongo,
    PerconaXtraDb,
    Prometheus,
    StrimziConnect,
    StrimziKafka,
    StrimziPool,
    VictoriaMetrics,
}

impl OperatorRow {
    pub fn is_for(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    /// The usual field for the number of Pods.
    pub fn count_field(&self) -> Option<String> {
        let field = self.replicas.iter().rev().find_map(|number| match number {
            Number::Field(field) => Some(field.text()),
            Number::Fixed(_) => None,
        })?;
        Some(match (&self.each, field.strip_prefix(ITEM)) {
            (Some(each), Some(rest)) => format!("{}{rest}", each.text()),
            _ => field.into(),
        })
    }

    /// The label that best tells these Pods from others.
    pub fn own_label(&self) -> Option<&str> {
        let named = self.keys_set_from(&Segment::Name);
        let key = self.selector.iter().find(|key| named.contains(key));
        key.or(self.selector.first()).map(String::as_str)
    }

    pub(super) fn only_adds_labels(&self) -> bool {
        self.pod.is_empty()
    }

    pub(super) fn adds_to(&self, other: &OperatorRow) -> bool {
        other.is_for(&self.group, &self.kind) && (self.part.is_none() || self.part == other.part)
    }

    /// The labels whose values hold this.
    pub(super) fn keys_set_from(&self, segment: &Segment) -> Vec<String> {
        let set = self.labels.iter().flat_map(|layer| &layer.set);
        let holding = set.filter(|(_, value)| value.has(segment));
        holding.map(|(key, _)| key.clone()).collect()
    }

    pub(super) fn controller(&self) -> Controller {
        match self.controller {
            Some(WorkloadKind::Deployment) => Controller::Deployment,
            Some(WorkloadKind::StatefulSet) => Controller::StatefulSet,
            Some(WorkloadKind::DaemonSet) => Controller::DaemonSet,
            None => Controller::Custom,
        }
    }
}

impl LabelLayer {
    /// The lists of keys whose values cannot be known, each with its field's name.
    pub(super) fn made_up_keys(&self) -> [(&'static str, &[String]); 4] {
        [
            ("unknown", &self.unknown),
            ("perPod", &self.per_pod),
            ("perRevision", &self.per_revision),
            ("late", &self.late),
        ]
    }
}

impl PodFields {
    pub(super) fn of(&self, part: Part) -> Option<&FieldPath> {
        match part {
            Part::Constraints => self.topology_spread_constraints.as_ref(),
            Part::NodeSelector => self.node_selector.as_ref(),
            Part::Tolerations => self.tolerations.as_ref(),
            Part::NodeAffinity => self.node_affinity.as_ref(),
            Part::PodAffinity => self.pod_affinity.as_ref(),
            Part::PodAntiAffinity => self.pod_anti_affinity.as_ref(),
        }
    }
}

pub(super) fn all_hold(conditions: &Conditions, source: &OperatorResource) -> bool {
    conditions.iter().all(|(field, wanted)| {
        let found = source.get(field.path());
        match wanted.as_str() {
            "*" => found.is_some(),
            "" => found.is_none_or(|node| node.str() == Some("")),
            _ => found.and_then(Node::scalar).as_ref() == Some(wanted),
        }
    })
}
