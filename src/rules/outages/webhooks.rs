//! Admission webhooks that stop new Pods while their own Pods are down.

use rustc_hash::FxHashMap;

use super::endpoints;
use crate::kube::{
    Controller, FolderScope, LabelSelector, Labels, Location, PodSet, Selector, Unknown, label,
};
use crate::model::{Model, ScopedIndex};
use crate::rules::Findings;
use crate::spread::SelectorIndex;
use crate::systems::Kind;
use crate::yaml::{Node, path};

rules! {
    /// A webhook that must admit its own Pods, and refuses when it is down.
    ///
    /// Once its Pods are all gone, none can be made, nor any other Pod that it gates. It is a note if that depends on
    /// `matchConditions`, on a value that is not known, or on the labels of a Namespace that is not in the input.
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
    /// Draining its node then stops the replacements of all the Pods that were evicted with it. An autoscaled
    /// webhook is judged at its floor.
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

/// One that refuses new Pods, or may, when it cannot be reached.
struct Webhook<'a> {
    node: &'a Node,
    at: Location,
    scope: FolderScope,
}

impl Webhook<'_> {
    fn name(&self) -> &str {
        self.node["name"].text()
    }

    /// A field of its reference to a Service.
    fn service(&self, field: &str) -> &str {
        self.node["clientConfig"]["service"][field].text()
    }

    fn is_unknown(&self, field: &str) -> bool {
        !Unknown::all_in(&self.node[field], &self.at).is_empty()
    }

    /// An absent selector selects everything, and one with an unknown value may.
    fn selects(&self, field: &str, labels: &Labels) -> bool {
        let selector = LabelSelector::read(&self.node[field]).compile();
        selector.is_ok_and(|selector| selector.matches(labels)) || self.is_unknown(field)
    }

    fn gates(&self, namespace: &Labels, pod: &Labels) -> bool {
        self.selects("namespaceSelector", namespace) && self.selects("objectSelector", pod)
    }

    fn asks_for_namespace_labels(&self) -> bool {
        let selector = Selector::read(&self.node["namespaceSelector"]);
        let mut terms = selector.iter().flat_map(Selector::terms);
        terms.any(|term| term.key != NAMESPACE_NAME)
    }
}

pub(super) fn check<'a>(model: &'a Model, selectors: &SelectorIndex<'a>, findings: &mut Findings) {
    let webhooks = closed_webhooks(model);
    if webhooks.is_empty() {
        return;
    }
    // `ScopedIndex::of_kind` would leave out those that an overlay which was not built may change.
    let mut services = ScopedIndex::default();
    for service in model.target.resources(Kind::Service) {
        services.add(service.namespace, service.name, service);
    }
    let mut namespaces = FxHashMap::default();
    for namespace in model.target.resources(Kind::Namespace) {
        namespaces.entry(namespace.name).or_insert(namespace.root);
    }
    for webhook in &webhooks {
        let (namespace, name) = (webhook.service("namespace"), webhook.service("name"));
        let named = services.find(Some(namespace), name, webhook.scope);
        let Some(service) = named.or_else(|| services.find(None, name, webhook.scope)) else {
            continue;
        };
        let servers = model.sets(&endpoints(service, selectors));
        let namespace = namespaces.get(namespace).copied();
        if !gates_own_pods(webhook, &servers, namespace, findings) {
            rests_on_one_pod(webhook, &servers, findings);
        }
    }
}

fn closed_webhooks<'a>(model: &Model<'a>) -> Vec<Webhook<'a>> {
    let validating = model.target.of_kind(Kind::ValidatingWebhookConfiguration);
    let mutating = model.target.of_kind(Kind::MutatingWebhookConfiguration);
    let mut webhooks = Vec::new();
    for (id, scope) in validating.chain(mutating) {
        let configuration = &model.manifests()[id];
        // A configuration of this version fails open unless it says otherwise.
        let default_policy = match configuration.version() {
            "v1beta1" => "Ignore",
            _ => "Fail",
        };
        for (index, node) in configuration.root["webhooks"].items().iter().enumerate() {
            let policy = node["failurePolicy"].str().unwrap_or(default_policy);
            let fails_closed = policy == "Fail" || Unknown::marks(policy);
            if fails_closed && node["rules"].items().iter().any(covers_new_pods) {
                let at = id.at(path!["webhooks", index]);
                webhooks.push(Webhook { node, at, scope });
            }
        }
    }
    webhooks
}

fn covers_new_pods(rule: &Node) -> bool {
    lists_any(&rule["apiGroups"], &["", "*"])
        && lists_any(&rule["operations"], &["CREATE", "*"])
        && lists_any(&rule["resources"], &["pods", "pods/*", "*", "*/*"])
        && rule["scope"].text() != "Cluster"
}

fn lists_any(list: &Node, wanted: &[&str]) -> bool {
    let mut items = list.items().iter().filter_map(Node::str);
    items.any(|item| wanted.contains(&item))
}

/// Returns whether it has reported the webhook.
fn gates_own_pods(
    webhook: &Webhook,
    servers: &[&PodSet],
    namespace: Option<&Node>,
    findings: &mut Findings,
) -> bool {
    let name = webhook.service("namespace");
    let mut labels = namespace.map_or_else(Labels::new, |namespace| {
        label::read(&namespace["metadata"]["labels"])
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
    let fields = ["failurePolicy", "namespaceSelector", "objectSelector"];
    let excuse = if !webhook.node["matchConditions"].items().is_empty() {
        Some("its `matchConditions` leave those Pods out".into())
    } else if let Some(field) = fields.into_iter().find(|field| webhook.is_unknown(field)) {
        Some(format!(
            "the unknown value in `{field}` lets those Pods through"
        ))
    } else if webhook.asks_for_namespace_labels() && namespace.is_none() {
        Some(format!("a label on the namespace `{name}` leaves it out"))
    } else {
        None
    };
    let help = match &excuse {
        Some(excuse) => format!("that is sound if {excuse}"),
        None => format!("leave the namespace `{name}` out with a `namespaceSelector`"),
    };
    findings
        .report(&OWN_PODS, webhook.at.then("name"), message)
        .note_if(excuse.is_some())
        .related(&own.labels_at, "these Pods serve it")
        .help(help);
    true
}

fn rests_on_one_pod(webhook: &Webhook, servers: &[&PodSet], findings: &mut Findings) {
    let [set] = servers else { return };
    let any_namespace = label::from([(NAMESPACE_NAME, &PodSet::made_up("any namespace"))]);
    let has_one_pod =
        set.replicas == 1 && set.has_known_count() && set.controller != Controller::DaemonSet;
    if has_one_pod && webhook.gates(&any_namespace, &Labels::new()) {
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
