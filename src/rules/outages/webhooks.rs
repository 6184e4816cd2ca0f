//! Admission webhooks that stop new Pods while their own Pods are down.

use super::endpoints;
use crate::kube::{LabelSelector, Labels, Location, PodSet, Resource, label};
use crate::model::Model;
use crate::rules::{Findings, Severity};
use crate::spread::SelectorIndex;
use crate::systems::Kind;
use crate::yaml::{Node, path};

rules! {
    /// A webhook that must admit its own Pods, and refuses when it is down.
    ///
    /// Once its Pods are all gone, none can be made, nor any other Pod that it gates. It is a note if that depends on
    /// `matchConditions`, or on the labels of a Namespace that is not in the input.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  metadata: {namespace: gate}
    ///  spec:
    ///    replicas: 2
    ///    template:
    ///      metadata: {labels: {app: porter}}
    ///  ---
    ///  kind: Service
    ///  metadata: {name: porter, namespace: gate}
    ///  spec: {selector: {app: porter}}
    ///  ---
    ///  kind: ValidatingWebhookConfiguration
    ///  webhooks:
    ///  - name: porter.example.org
    ///    clientConfig: {service: {name: porter, namespace: gate}}
    ///    rules: [{apiGroups: [""], operations: [CREATE], resources: [pods]}]
    /// +  namespaceSelector:
    /// +    matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [gate]}]
    /// ```
    OWN_PODS = "webhook-gates-own-pods", Warning;

    /// A webhook with one Pod, which refuses new Pods in nearly every namespace when it is down.
    ///
    /// Draining its node then stops the replacements of all the Pods that were evicted with it.
    ///
    /// ```diff
    ///  kind: Deployment
    ///  metadata: {namespace: gate}
    ///  spec:
    /// +  replicas: 2
    ///    template:
    ///      metadata: {labels: {app: porter}}
    ///  ---
    ///  kind: Service
    ///  metadata: {name: porter, namespace: gate}
    ///  spec: {selector: {app: porter}}
    ///  ---
    ///  kind: ValidatingWebhookConfiguration
    ///  webhooks:
    ///  - name: porter.example.org
    ///    clientConfig: {service: {name: porter, namespace: gate}}
    ///    rules: [{apiGroups: [""], operations: [CREATE], resources: [pods]}]
    ///    objectSelector:
    ///      matchExpressions: [{key: app, operator: NotIn, values: [porter]}]
    /// ```
    ONE_POD = "webhook-rests-on-one-pod", Note;
}

/// The API server gives this label to every namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// One that refuses new Pods when it cannot be reached.
struct Webhook<'a> {
    node: &'a Node,
    at: Location,
}

impl Webhook<'_> {
    fn name(&self) -> &str {
        self.node["name"].text()
    }

    /// An absent selector selects everything.
    fn selects(&self, field: &str, labels: &Labels) -> bool {
        let selector = LabelSelector::read(&self.node[field]).compile();
        selector.is_ok_and(|selector| selector.matches(labels))
    }

    fn gates(&self, namespace: &Labels, pod: &Labels) -> bool {
        self.selects("namespaceSelector", namespace) && self.selects("objectSelector", pod)
    }

    fn asks_for_namespace_labels(&self) -> bool {
        let selector = LabelSelector::read(&self.node["namespaceSelector"]).compile();
        selector.is_ok_and(|selector| {
            selector
                .terms()
                .iter()
                .any(|term| term.key != NAMESPACE_NAME)
        })
    }
}

pub(super) fn check<'a>(model: &'a Model, census: &SelectorIndex<'a>, findings: &mut Findings) {
    for kind in [
        Kind::ValidatingWebhookConfiguration,
        Kind::MutatingWebhookConfiguration,
    ] {
        for (id, visibility) in model.target.of_kind(kind) {
            configuration(
                model.target.resource(id, visibility),
                model,
                census,
                findings,
            );
        }
    }
}

fn configuration<'a>(
    object: Resource<'a>,
    model: &'a Model,
    census: &SelectorIndex<'a>,
    findings: &mut Findings,
) {
    // A configuration of this version fails open unless it says otherwise.
    let default_policy = match object.root["apiVersion"].text().ends_with("v1beta1") {
        true => "Ignore",
        false => "Fail",
    };
    for (index, node) in object.root["webhooks"].items().iter().enumerate() {
        let fails_closed = node["failurePolicy"].str().unwrap_or(default_policy) == "Fail";
        if !fails_closed || !node["rules"].items().iter().any(covers_new_pods) {
            continue;
        }
        let Some(service) = service_of(node, object, model) else {
            continue;
        };
        let webhook = Webhook {
            node,
            at: object.id.at(path!["webhooks", index]),
        };
        let servers = model.sets(&endpoints(service, census));
        if !gates_own_pods(&webhook, &servers, model, findings) {
            rests_on_one_pod(&webhook, &servers, findings);
        }
    }
}

fn covers_new_pods(rule: &Node) -> bool {
    lists_any(&rule["apiGroups"], &["", "*"])
        && lists_any(&rule["operations"], &["CREATE", "*"])
        && lists_any(&rule["resources"], &["pods", "*", "*/*"])
        && rule["scope"].text() != "Cluster"
}

fn lists_any(list: &Node, wanted: &[&str]) -> bool {
    let mut items = list.items().iter().filter_map(Node::str);
    items.any(|item| wanted.contains(&item))
}

fn service_of<'a>(webhook: &Node, owner: Resource, model: &Model<'a>) -> Option<Resource<'a>> {
    let reference = &webhook["clientConfig"]["service"];
    let services = model.target.of_kind(Kind::Service);
    services
        .map(|(id, visibility)| model.target.resource(id, visibility))
        .find(|service| {
            service.name == reference["name"].text()
                && service
                    .namespace
                    .is_none_or(|own| own == reference["namespace"].text())
                && owner.visibility.sees(service.visibility)
        })
}

/// Returns whether it has reported the webhook.
fn gates_own_pods(
    webhook: &Webhook,
    servers: &[&PodSet],
    model: &Model,
    findings: &mut Findings,
) -> bool {
    let name = webhook.node["clientConfig"]["service"]["namespace"].text();
    let mut namespaces = model
        .target
        .of_kind(Kind::Namespace)
        .map(|(id, _)| &model.manifests()[id]);
    let namespace = namespaces.find(|namespace| namespace.name == name);
    let mut labels = namespace.map_or_else(Labels::new, |namespace| {
        label::read(&namespace.root["metadata"]["labels"])
    });
    labels.insert(NAMESPACE_NAME.into(), name.into());
    if servers.is_empty()
        || !servers
            .iter()
            .all(|set| webhook.gates(&labels, &set.labels))
    {
        return false;
    }
    let own = servers[0];
    let message = format!(
        "`{}` must admit the Pods of {}, which serve it, so once they are gone none can be made",
        webhook.name(),
        own.describe()
    );
    let (severity, help) = if !webhook.node["matchConditions"].items().is_empty() {
        (
            Severity::Note,
            "that is sound if its `matchConditions` leave those Pods out".into(),
        )
    } else if webhook.asks_for_namespace_labels() && namespace.is_none() {
        (
            Severity::Note,
            format!("that is sound if a label on the namespace `{name}` leaves it out"),
        )
    } else {
        (
            Severity::Warning,
            format!("leave the namespace `{name}` out with a `namespaceSelector`"),
        )
    };
    findings
        .report(&OWN_PODS, webhook.at.then("name"), message)
        .severity(severity)
        .related(&own.labels_at, "these Pods serve it")
        .help(help);
    true
}

fn rests_on_one_pod(webhook: &Webhook, servers: &[&PodSet], findings: &mut Findings) {
    let [set] = servers else { return };
    let any_namespace = label::from([(NAMESPACE_NAME, &PodSet::made_up("any namespace"))]);
    if set.is_single() && webhook.gates(&any_namespace, &Labels::new()) {
        let message = format!(
            "`{}` refuses new Pods whenever the one Pod of {} is down",
            webhook.name(),
            set.describe()
        );
        findings
            .report(&ONE_POD, webhook.at.then("name"), message)
            .related(&set.labels_at, "this Pod serves it")
            .help("run two Pods under a budget, or set `failurePolicy: Ignore`");
    }
}
