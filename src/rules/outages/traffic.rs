//! Services whose traffic policy needs more Pods than there are.

use super::endpoints;
use crate::kube::{ClusterNode, Controller, PodSet, Resource, ZONE};
use crate::model::Model;
use crate::rules::Findings;
use crate::spread::SelectorIndex;
use crate::systems::Kind;
use crate::wording::count;
use crate::yaml::path;

rules! {
    /// A Service whose traffic policy needs a Pod on every node or in every zone, and has fewer.
    ///
    /// With `internalTrafficPolicy: Local`, a caller on a node without a Pod gets no answer. Topology-aware routing
    /// needs an endpoint for each zone, and without that it never starts. It is a note if the nodes are not known, if
    /// an autoscaler may add Pods, or if a DaemonSet leaves nodes out, since those may have no callers.
    ///
    /// ```diff
    ///  kind: Node
    ///  status: {}
    ///  metadata: {name: one}
    ///  ---
    ///  kind: Node
    ///  status: {}
    ///  metadata: {name: two}
    ///  ---
    /// -kind: Deployment
    /// +kind: DaemonSet
    ///  spec:
    ///    template:
    ///      metadata: {labels: {app: lookup}}
    ///  ---
    ///  kind: Service
    ///  spec:
    ///    internalTrafficPolicy: Local
    ///    selector: {app: lookup}
    /// ```
    TOO_FEW = "service-has-too-few-pods", Warning;
}

const ROUTING_ANNOTATIONS: [&str; 2] = [
    "service.kubernetes.io/topology-mode",
    "service.kubernetes.io/topology-aware-hints",
];

/// The Pods behind one Service.
struct ServiceEndpoints {
    pods: usize,
    may_grow: bool,
    has_daemons: bool,
}

pub(super) fn check<'a>(model: &'a Model, selectors: &SelectorIndex<'a>, findings: &mut Findings) {
    for service in model.target.resources(Kind::Service) {
        let annotations = &service.root["metadata"]["annotations"];
        let routing = ROUTING_ANNOTATIONS
            .into_iter()
            .find(|key| annotations[*key].text().eq_ignore_ascii_case("auto"));
        let is_local = service.root["spec"]["internalTrafficPolicy"].text() == "Local";
        if routing.is_none() && !is_local {
            continue;
        }
        let sets = model.sets(&endpoints(service, selectors));
        // A DaemonSet covers every node, unless the nodes show otherwise.
        let has_daemons = sets
            .iter()
            .any(|set| set.controller == Controller::DaemonSet);
        if sets.is_empty() || (has_daemons && (!is_local || untainted_nodes(model) == 0)) {
            continue;
        }
        let endpoints = ServiceEndpoints {
            pods: sets.iter().map(|set| set.replicas).sum(),
            may_grow: sets.iter().copied().any(PodSet::may_grow),
            has_daemons,
        };
        match routing {
            Some(key) if !is_local => fewer_than_zones(service, key, &endpoints, model, findings),
            _ => fewer_than_nodes(service, &endpoints, model, findings),
        }
    }
}

fn untainted_nodes(model: &Model) -> usize {
    let nodes = model.listed_nodes().iter();
    nodes.filter(|node| node.taints.is_empty()).count()
}

fn fewer_than_nodes(
    service: Resource,
    endpoints: &ServiceEndpoints,
    model: &Model,
    findings: &mut Findings,
) {
    let nodes = untainted_nodes(model);
    if nodes > 0 && endpoints.pods >= nodes {
        return;
    }
    let reach = match nodes {
        0 => "every node".into(),
        _ => count(nodes, "node"),
    };
    let message = format!(
        "Service/{} answers only from a Pod on the caller's node, and {} cannot be on {reach}",
        service.name,
        count(endpoints.pods, "Pod")
    );
    let is_sure = nodes > 0 && !endpoints.may_grow;
    let remedy = match endpoints.has_daemons {
        true => "let the DaemonSet run on every node",
        false => "run a DaemonSet",
    };
    findings
        .report(&TOO_FEW, service.id.at(path!["spec", "internalTrafficPolicy"]), message)
        .note_if(!is_sure)
        .help(format!("{remedy}, or use `trafficDistribution: PreferSameNode`, which falls back on other nodes"));
}

fn fewer_than_zones(
    service: Resource,
    key: &str,
    endpoints: &ServiceEndpoints,
    model: &Model,
    findings: &mut Findings,
) {
    let topology = model.topology(&[], ZONE);
    let zones = match topology.nodes() {
        Some(nodes) => ClusterNode::domains(nodes.iter(), ZONE).len(),
        None => topology.named_domains().map_or(0, <[String]>::len),
    };
    if endpoints.pods >= zones {
        return;
    }
    let message = format!(
        "topology-aware routing does not start for Service/{}: it has {} for {zones} zones",
        service.name,
        count(endpoints.pods, "Pod")
    );
    let is_sure = !topology.is_guessed() && !endpoints.may_grow;
    findings
        .report(
            &TOO_FEW,
            service.id.at(path!["metadata", "annotations", key]),
            message,
        )
        .note_if(!is_sure)
        .help("run a Pod or more for each zone, or use `trafficDistribution: PreferClose`");
}
