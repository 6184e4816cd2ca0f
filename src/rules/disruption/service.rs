//! Services that send traffic to Pods which do not serve it.

use std::collections::BTreeSet;

use crate::kube::{Controller, ObjectId, PodSet, Selector, label, lasting_containers};
use crate::model::Model;
use crate::rules::Findings;
use crate::rules::pod_labels::telling_label;
use crate::spread::SelectorIndex;
use crate::systems::Kind;
use crate::wording::list;
use crate::yaml::{Node, path};

rules! {
    /// A Service that also selects the Pods of a workload that does not serve its port.
    ///
    /// Those Pods become endpoints too, and their share of the connections is refused. It is reported where one workload
    /// declares the numbered port and another does not. It is a note if the two run the same program. A named
    /// `targetPort` reaches only the Pods that have it, and a headless Service is left alone. A nameserver's generated
    /// Service stands for one server, so there any second workload is reported: a later overlay has rewritten its labels.
    ///
    /// ```diff
    ///  kind: Pod
    ///  metadata: {name: worker, labels: {app: shop, part: worker}}
    ///  spec:
    ///    containers: [{image: worker}]
    ///  ---
    ///  kind: Pod
    ///  metadata: {name: web, labels: {app: shop, part: web}}
    ///  spec:
    ///    containers: [{image: web, ports: [{containerPort: 8080}]}]
    ///  ---
    ///  kind: Service
    ///  spec:
    /// -  selector: {app: shop}
    /// +  selector: {app: shop, part: web}
    ///    ports: [{port: 80, targetPort: 8080}]
    /// ```
    SIBLING = "service-selects-sibling", Warning;
}

/// A set that a Service selects, with its written Pod spec.
struct Backend<'a> {
    set: &'a PodSet,
    pod: &'a Node,
}

impl Backend<'_> {
    fn containers(&self) -> impl Iterator<Item = &Node> {
        lasting_containers(self.pod).map(|(.., container)| container)
    }

    fn declares(&self, number: i64) -> bool {
        self.containers()
            .any(|container| declares(container, number))
    }

    /// Ports need not be declared, so the same program, started in the same way, is taken to serve the same ones.
    fn runs_the_server_of(&self, other: &Backend, number: i64) -> bool {
        let without_ports = self
            .containers()
            .filter(|container| container["ports"].items().is_empty());
        let own: Vec<_> = without_ports.map(program).collect();
        other
            .containers()
            .any(|server| declares(server, number) && own.contains(&program(server)))
    }
}

fn declares(container: &Node, number: i64) -> bool {
    let mut ports = container["ports"].items().iter();
    ports.any(|port| port["containerPort"].int() == Some(number))
}

/// A container's image without its version, its command and its arguments.
fn program(container: &Node) -> (String, Vec<String>, Vec<String>) {
    let image = container["image"].text();
    let repository = image.split('@').next().unwrap_or(image);
    let repository = repository
        .rsplit_once(':')
        .map_or(repository, |(name, _)| name);
    (
        repository.to_owned(),
        container["command"].scalars(),
        container["args"].scalars(),
    )
}

pub(super) fn check<'a>(model: &'a Model, selectors: &SelectorIndex<'a>, findings: &mut Findings) {
    let manifests = model.manifests();
    for (id, scope) in model.target.of_kind(Kind::Service) {
        let service = &manifests[id];
        let spec = &service.root["spec"];
        let selector = Selector::of(&label::read(&spec["selector"]));
        if selector.is_empty()
            || spec["clusterIP"].text() == "None"
            || spec["type"].text() == "ExternalName"
        {
            continue;
        }
        let selected = selectors.selected(service.namespace.as_deref(), scope, &selector);
        if selected.len() < 2 {
            continue;
        }
        let sets = selected.into_iter().map(|at| &selectors.sets[at]);
        if service.generated_from.is_some() {
            shared_by_servers(id, sets, findings);
            continue;
        }
        // An operator adds ports and containers that are not written.
        let known = sets
            .filter(|set| set.replicas > 0 && set.has_whole_template() && set.has_known_labels());
        let backends = Vec::from_iter(known.filter_map(|set| {
            let pod = manifests.node(&set.at)?;
            Some(Backend { set, pod })
        }));
        for port in spec["ports"].items() {
            if target_number(port).is_some_and(|number| siblings(id, number, &backends, findings)) {
                break;
            }
        }
    }
}

fn shared_by_servers<'a>(
    service: ObjectId,
    sets: impl Iterator<Item = &'a PodSet>,
    findings: &mut Findings,
) {
    let message = format!(
        "{} is the address of one nameserver, and selects {}",
        findings.manifests[service].title(),
        list(BTreeSet::from_iter(sets.map(PodSet::id)))
    );
    findings
        .report(&SIBLING, service.at(path!["spec", "selector", "instance"]), message)
        .help("change no generated label, and rename only before strew runs: list its function in the last overlay");
}

/// `None` for a named port.
fn target_number(port: &Node) -> Option<i64> {
    match &port["targetPort"] {
        target if target.is_null() => port["port"].int(),
        target => target.int(),
    }
}

/// Returns whether it has reported the Service.
fn siblings(service: ObjectId, port: i64, backends: &[Backend], findings: &mut Findings) -> bool {
    let (servers, mut others): (Vec<_>, Vec<_>) =
        backends.iter().partition(|backend| backend.declares(port));
    let Some(server) = servers.first() else {
        return false;
    };
    let may_all_serve = others
        .iter()
        .all(|other| other.runs_the_server_of(server, port));
    others.retain(|other| may_all_serve || !other.runs_the_server_of(server, port));
    let kin = Vec::from_iter(servers.iter().map(|backend| backend.set));
    let others = Vec::from_iter(others.iter().map(|backend| backend.set));
    let Some(first) = others.first() else {
        return false;
    };
    let help = match telling_label(server.set, &kin, &others) {
        Some(label) => format!("also select `{label}`"),
        None => format!(
            "give the Pods of {} a label of their own, and select it",
            server.set.id()
        ),
    };
    let message = format!(
        "{} also sends connections to {}, whose Pods do not declare port {port}",
        findings.manifests[service].title(),
        list(BTreeSet::from_iter(others.iter().map(|other| other.id())))
    );
    // A Job runs once, and a Pod that has finished is no endpoint.
    let are_brief = others
        .iter()
        .all(|set| set.controller == Controller::Job && set.is_transient);
    findings
        .report(&SIBLING, service.at(path!["spec", "selector"]), message)
        .note_if(may_all_serve || are_brief)
        .related(&first.labels_at, "these are selected too")
        .help(help);
    true
}
