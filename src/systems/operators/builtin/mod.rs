//! What the shipped operators do that a row cannot say.

mod argo;
mod cnpg;
mod envoy;
mod kruise;
mod percona;
mod prometheus;
mod strimzi;
mod victoria_metrics;

use super::draft::PodSetBuilder;
use super::format::{Builtin, OperatorRow};
use super::made::Made;
use super::source::{OperatorResource, TargetObjects};
use crate::kube::{Amount, Autoscaler, Strategy};
use crate::systems::workloads::size;
use crate::yaml::{Node, path};

pub(super) fn make<'a>(
    row: &'a OperatorRow,
    source: &OperatorResource<'a>,
    neighbours: &TargetObjects<'a>,
    made: &mut Made,
) {
    let resource = source.resource;
    let drafts = match row.builtin {
        Some(Builtin::ArgoRollout) => vec![argo::rollout(row, resource, neighbours, made)],
        Some(Builtin::EnvoyProxy) => envoy::proxies(row, resource, neighbours),
        Some(Builtin::StrimziKafka) if strimzi::has_pools(resource, neighbours) => Vec::new(),
        Some(Builtin::StrimziPool) => vec![strimzi::pool(row, resource, neighbours, made)],
        _ => PodSetBuilder::all(row, source),
    };
    for mut draft in drafts {
        adjust(&mut draft, made);
        draft.finish(made);
    }
}

/// The operators that need only one resource to know its Pods.
fn adjust(draft: &mut PodSetBuilder, made: &mut Made) {
    match draft.row.builtin {
        Some(Builtin::CloneSet) => kruise::clone_set(draft),
        Some(Builtin::CnpgCluster) => cnpg::cluster(draft),
        Some(Builtin::Dragonfly) => drop_budget_of_lone_pod(draft),
        Some(Builtin::OpenTelemetry) => take_replicas_for_floor(draft),
        Some(Builtin::PerconaMongo) => percona::mongo(draft, made),
        Some(Builtin::PerconaXtraDb) => percona::xtradb(draft, made),
        Some(Builtin::Prometheus) => prometheus::shard(draft, made),
        Some(Builtin::StrimziConnect) => strimzi::connect(draft, made),
        Some(Builtin::StrimziKafka) => strimzi::brokers_without_pools(draft, made),
        Some(Builtin::VictoriaMetrics) => victoria_metrics::component(draft),
        Some(Builtin::ArgoRollout | Builtin::EnvoyProxy | Builtin::StrimziPool) | None => {}
    }
}

fn drop_budget_of_lone_pod(draft: &mut PodSetBuilder) {
    if draft.set.is_single() {
        draft.budget = None;
    }
}

/// OpenTelemetry's operator fills in a missing `minReplicas` from `replicas`.
fn take_replicas_for_floor(draft: &mut PodSetBuilder) {
    let spec = &draft.root()["spec"];
    if spec["autoscaler"]["minReplicas"].is_null()
        && let Some(replicas) = size(&spec["replicas"])
        && let Some(autoscaler) = draft.set.autoscaler.take()
    {
        draft.set.scale_by(Autoscaler {
            least: replicas,
            least_at: draft.source.at(&path!["spec", "replicas"]),
            ..*autoscaler
        });
    }
}

/// For the kinds whose users write the selector, as for a Deployment.
fn identify_by(draft: &mut PodSetBuilder, selector: &Node) {
    draft.operated.takes_whole_template = true;
    let keys = selector["matchLabels"].entries().iter();
    draft.operated.identity_keys = keys.map(|entry| entry.key.to_string()).collect();
}

/// From a map with `maxSurge` and `maxUnavailable`, which have these defaults.
fn rolling(written: &Node, mut surge: Amount, mut unavailable: Amount) -> Option<Strategy> {
    for (field, amount) in [
        ("maxSurge", &mut surge),
        ("maxUnavailable", &mut unavailable),
    ] {
        if !written[field].is_null() {
            *amount = Amount::read(&written[field])?;
        }
    }
    Some(Strategy::Rolling { surge, unavailable })
}
