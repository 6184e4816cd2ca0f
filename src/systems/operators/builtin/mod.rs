//! What the shipped operators do that a row cannot say.

mod argo;
mod cnpg;
mod envoy;
mod kruise;
mod prometheus;
mod strimzi;
mod victoria_metrics;

use super::draft::PodSetBuilder;
use super::format::{Builtin, Row};
use super::made::Made;
use super::source::{Neighbours, OperatorResource};
use crate::kube::Resource;
use crate::yaml::Node;

pub(super) fn make<'a>(
    row: &'a Row,
    resource: Resource<'a>,
    neighbours: &Neighbours<'a>,
    made: &mut Made,
) {
    let each = |change: fn(&mut PodSetBuilder, &mut Made), made: &mut Made| {
        let mut drafts = PodSetBuilder::all(row, &OperatorResource::own(resource));
        drafts.iter_mut().for_each(|draft| change(draft, made));
        drafts
    };
    let drafts = match row.builtin {
        None => each(|_, _| {}, made),
        Some(Builtin::ArgoRollout) => vec![argo::rollout(row, resource, neighbours, made)],
        Some(Builtin::CloneSet) => each(|draft, _| kruise::clone_set(draft), made),
        Some(Builtin::CnpgCluster) => each(|draft, _| cnpg::cluster(draft), made),
        Some(Builtin::EnvoyProxy) => envoy::proxies(row, resource, neighbours),
        Some(Builtin::Prometheus) => each(prometheus::shard, made),
        Some(Builtin::StrimziConnect) => each(strimzi::connect, made),
        Some(Builtin::StrimziKafka) if strimzi::has_pools(resource, neighbours) => Vec::new(),
        Some(Builtin::StrimziKafka) => each(strimzi::brokers_without_pools, made),
        Some(Builtin::StrimziPool) => vec![strimzi::pool(row, resource, neighbours, made)],
        Some(Builtin::VictoriaMetrics) => each(|draft, _| victoria_metrics::component(draft), made),
    };
    for draft in drafts {
        draft.finish(made);
    }
}

/// For the kinds whose users write the selector, as for a Deployment.
fn identify_by(draft: &mut PodSetBuilder, selector: &Node) {
    draft.operated.takes_whole_template = true;
    let keys = selector["matchLabels"].entries().iter();
    draft.operated.identity_keys = keys.map(|entry| entry.key.to_string()).collect();
}
