//! Envoy Gateway: an EnvoyProxy is only a template. Each Gateway that uses it gets Pods of its own.

use super::super::draft::PodSetBuilder;
use super::super::format::OperatorRow;
use super::super::source::{OperatorResource, TargetObjects};
use crate::kube::{Labels, PodSet, Resource, label};
use crate::systems::kinds::GATEWAY_GROUP;
use crate::wording::list;
use crate::yaml::{Node, path};

const OWNER_NAME: &str = "gateway.envoyproxy.io/owning-gateway-name";
const OWNER_NAMESPACE: &str = "gateway.envoyproxy.io/owning-gateway-namespace";
const OWNER_CLASS: &str = "gateway.envoyproxy.io/owning-gatewayclass";
/// Set only where the Pods run in their Gateway's namespace.
const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";

pub fn proxies<'a>(
    row: &'a OperatorRow,
    proxy: Resource<'a>,
    neighbours: &TargetObjects<'a>,
) -> Vec<PodSetBuilder<'a>> {
    let source = OperatorResource::own(proxy);
    let mut classes = neighbours.of_kind(proxy, GATEWAY_GROUP, "GatewayClass");
    classes.retain(|class| {
        let reference = &class.root["spec"]["parametersRef"];
        names(reference, reference["namespace"].str(), proxy)
    });
    let mut gateways = neighbours.of_kind(proxy, GATEWAY_GROUP, "Gateway");
    gateways.retain(|gateway| uses(*gateway, proxy, &classes));

    let is_merged = proxy.root["spec"]["mergeGateways"].bool() == Some(true);
    if is_merged || gateways.is_empty() {
        let mut draft = PodSetBuilder::new(row, &source, None, None);
        match (is_merged, &classes[..]) {
            (true, [class]) => own(&mut draft, &[(OWNER_CLASS, Some(class.name))]),
            (true, _) => own(&mut draft, &[(OWNER_CLASS, None)]),
            (false, _) => {
                own(&mut draft, &[(OWNER_NAME, None), (OWNER_NAMESPACE, None)]);
                excuse_labels_of_unseen_gateways(&mut draft);
            }
        }
        return vec![draft];
    }
    let mut drafts = Vec::new();
    for gateway in &gateways {
        let qualifier = format!("Gateway {}", full_name(gateway));
        let mut draft = PodSetBuilder::new(row, &source, None, Some(qualifier));
        add_infrastructure_labels(&mut draft, gateway);
        let (name, namespace) = (Some(gateway.name), gateway.namespace);
        let owner = [(OWNER_NAME, name), (OWNER_NAMESPACE, namespace)];
        own(&mut draft, &owner);
        excuse_other_owners(&mut draft, &gateways, !classes.is_empty());
        drafts.push(draft);
    }
    drafts
}

fn full_name(gateway: &Resource) -> String {
    match gateway.namespace {
        Some(namespace) => format!("{namespace}/{}", gateway.name),
        None => gateway.name.into(),
    }
}

/// Whether a `parametersRef` into `namespace` is to this proxy.
fn names(reference: &Node, namespace: Option<&str>, proxy: Resource) -> bool {
    let may_be_there =
        namespace.is_none() || proxy.namespace.is_none() || namespace == proxy.namespace;
    reference["kind"].text() == "EnvoyProxy"
        && reference["name"].text() == proxy.name
        && may_be_there
}

/// A Gateway's own reference wins over that of its class.
fn uses(gateway: Resource, proxy: Resource, classes: &[Resource]) -> bool {
    let spec = &gateway.root["spec"];
    let reference = &spec["infrastructure"]["parametersRef"];
    if reference.is_map() {
        return names(reference, gateway.namespace, proxy);
    }
    classes
        .iter()
        .any(|class| class.name == spec["gatewayClassName"].text())
}

fn infrastructure_labels(gateway: &Resource) -> Labels {
    label::read(&gateway.root["spec"]["infrastructure"]["labels"])
}

/// They win over the fixed labels, and lose to those of the proxy's `pod`.
fn add_infrastructure_labels(draft: &mut PodSetBuilder, gateway: &Resource) {
    let of_pod = draft.source.get(&draft.row.pod[0].path().then("labels"));
    let mut labels = infrastructure_labels(gateway);
    labels.extend(of_pod.map(label::read).unwrap_or_default());
    draft.set.labels.extend(labels);
}

/// Gives the Pods the labels that name their owner, by which the operator also selects them.
fn own(draft: &mut PodSetBuilder, owner: &[(&str, Option<&str>)]) {
    let made_up = PodSet::made_up(&draft.id());
    let owner = owner.iter();
    let labels = Labels::from_iter(
        owner.map(|(key, value)| (key.to_string(), value.unwrap_or(&made_up).to_owned())),
    );
    draft.operated.identity_keys = labels.keys().cloned().collect();
    for (key, value) in labels {
        // A layer of the user's may say what the input does not.
        if value != made_up || !draft.set.labels.contains_key(&key) {
            draft.set.labels.insert(key, value);
        }
    }
    draft
        .set
        .labels
        .entry(GATEWAY_NAME.into())
        .or_insert(made_up);
    let selector = draft.selector_of(&draft.operated.identity_keys);
    if let Some(budget) = &mut draft.budget {
        budget.selector = Some(selector);
    }
}

fn excuse_other_owners(draft: &mut PodSetBuilder, gateways: &[Resource], is_of_a_class: bool) {
    let help = match gateways {
        [_] if !is_of_a_class => return,
        [_] => "every Gateway of its class gets this EnvoyProxy".to_owned(),
        _ => format!(
            "the Gateways {} share this EnvoyProxy",
            list(gateways.iter().map(full_name))
        ),
    };
    draft.operated.shares_rules = true;
    let help = format!(
        "{help}: select `app.kubernetes.io/name: envoy`, and list `{OWNER_NAME}` under `matchLabelKeys`"
    );
    draft.excuse(OWNER_NAME, &help);
    draft.excuse(OWNER_NAMESPACE, &help);
    for (key, _) in gateways.iter().flat_map(infrastructure_labels) {
        draft.excuse(&key, &help);
    }
}

fn excuse_labels_of_unseen_gateways(draft: &mut PodSetBuilder) {
    let list = draft.row.pod[0]
        .path()
        .join(&path!["topologySpreadConstraints"]);
    for constraint in draft.source.get(&list).map_or(&[][..], Node::items) {
        let selector = &constraint["labelSelector"];
        let listed = selector["matchLabels"]
            .entries()
            .iter()
            .map(|entry| entry.key.as_str());
        let tested = selector["matchExpressions"]
            .items()
            .iter()
            .map(|item| item["key"].text());
        let mut keys = Vec::from_iter(listed.chain(tested));
        keys.retain(|key| !draft.set.labels.contains_key(*key));
        for key in keys {
            let help = format!(
                "the Pods have `{key}` only if their Gateway's `infrastructure.labels` does: add it to `pod.labels`"
            );
            draft.excuse(key, &help);
        }
    }
}
