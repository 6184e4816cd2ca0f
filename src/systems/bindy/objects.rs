//! The objects that fleets stand for. No Secret, owner reference or readiness gate is among them.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::pod::{self, SERVICE_ACCOUNT};
use super::spec::{NamedOptions, ServerRole};
use super::zones::{Bundle, Delivery, Zones};
use super::{BindyOptions, CONFIG_HASH, Fleet, RESTART, REVISION_LABEL, Server, ZONES_HASH, named};
use crate::kube::GENERATED_FROM;
use crate::kube::{Labels, ObjectId, label};
use crate::wording::hex;
use crate::yaml::{Node, Value};

pub struct GeneratedObject {
    /// The object that this one replaces, with others.
    pub source: ObjectId,
    pub root: Node,
}

/// Hands each object to `finish`, on all cores, and returns the results in order.
/// `accounts` are the namespaces whose ServiceAccount the input already has.
pub fn generate<T: Send>(
    fleets: &[Fleet],
    zones: &Zones,
    options: &BindyOptions,
    accounts: &BTreeSet<Option<&str>>,
    finish: impl Fn(GeneratedObject) -> T + Sync,
) -> Vec<T> {
    let mut served = accounts.clone();
    let mut brings_account = Vec::new();
    for fleet in fleets {
        let is_wanted = options.service_account && !fleet.servers.is_empty();
        brings_account.push(is_wanted && served.insert(fleet.namespace));
    }
    let mut deliveries = Vec::new();
    if options.compiles() {
        deliveries = Delivery::for_fleets(zones, fleets);
    }
    let objects = fleets
        .par_iter()
        .enumerate()
        .flat_map_iter(|(position, fleet)| {
            let delivery = deliveries.get(position).and_then(Option::as_ref);
            let objects =
                ObjectMaker::new(fleet, delivery, options).objects(brings_account[position]);
            objects.into_par_iter().map(&finish).collect::<Vec<_>>()
        });
    objects.collect()
}

struct ObjectMaker<'a> {
    fleet: &'a Fleet<'a>,
    delivery: Option<&'a Delivery>,
    options: &'a BindyOptions,
    files: BTreeMap<&'static str, String>,
    config_hash: String,
}

impl<'a> ObjectMaker<'a> {
    fn new(fleet: &'a Fleet, delivery: Option<&'a Delivery>, options: &'a BindyOptions) -> Self {
        let refs = fleet.config_map_refs();
        let includes = named::Includes {
            written_zones: fleet.includes_zones_file(),
            compiled_zones: delivery.is_some(),
            transfer_secrets: fleet.transfer_secrets(options),
        };
        let default = NamedOptions::default();
        let given = fleet.named_options().unwrap_or(&default);
        let mut files = named::files(given, &includes, options.serving().query_log);
        // A cluster keeps the files that it replaces, since a member may bring references of its own.
        if let (Some(refs), None) = (refs, fleet.cluster) {
            if refs.named_conf.is_some() {
                files.remove(named::CONF);
            }
            if refs.named_conf_options.is_some() {
                files.remove(named::OPTIONS);
            }
        }
        let whole: String = files
            .iter()
            .map(|(key, text)| format!("{key}\0{text}\0"))
            .collect();
        Self {
            fleet,
            delivery,
            options,
            files,
            config_hash: hex(&Sha256::digest(whole)),
        }
    }

    fn objects(&self, with_account: bool) -> Vec<GeneratedObject> {
        let mut objects = Vec::new();
        if with_account {
            objects.push(self.service_account());
        }
        objects.push(self.config_map(&self.fleet.config_map_name(), json!(self.files)));
        for map in self.delivery.map_or(&[][..], |own| &own.config_maps) {
            let mut object = self.config_map(&map.name, json!(map.data));
            // The kubelet then keeps no watch on it, and a Pod can mount hundreds.
            object.root.slot("immutable").value = Value::Bool(true);
            if map.has_signing_scripts() {
                let annotations = object.root.slot("metadata").slot("annotations");
                *annotations.slot("kustomize.toolkit.fluxcd.io/substitute") = "disabled".into();
            }
            objects.push(object);
        }
        let mut managed_revisions = BTreeMap::new();
        for (position, server) in self.fleet.servers.iter().enumerate() {
            let zones = self.delivery.map(|delivery| delivery.bundle(position));
            let revision = if !self.options.generates() {
                None
            } else if server.instance.is_some() {
                Some(self.revision(server, zones))
            } else {
                // No selector can tell these siblings apart, so they have the same zones.
                let shared = managed_revisions.entry(server.role);
                Some(
                    shared
                        .or_insert_with(|| self.revision(server, zones))
                        .clone(),
                )
            };
            objects.push(self.deployment(server, zones, revision));
            objects.push(self.service(server));
        }
        for role in ServerRole::BOTH {
            objects.extend(self.budget(role));
        }
        objects
    }

    fn service_account(&self) -> GeneratedObject {
        let labels = label::from([
            ("app.kubernetes.io/name", "bind9"),
            ("app.kubernetes.io/component", "dns-server"),
            ("app.kubernetes.io/part-of", "bindy"),
        ]);
        let head = ["v1", "ServiceAccount", SERVICE_ACCOUNT];
        self.object(None, head, labels, None)
    }

    fn config_map(&self, name: &str, data: Json) -> GeneratedObject {
        let body = Some(("data", data));
        self.object(None, ["v1", "ConfigMap", name], self.shared_labels(), body)
    }

    fn deployment(
        &self,
        server: &Server,
        zones: Option<&Bundle>,
        revision: Option<String>,
    ) -> GeneratedObject {
        let mut spec =
            json!({"replicas": server.replicas, "selector": {"matchLabels": server.selector()}});
        if zones.is_some() {
            // By default, a Deployment of four Pods or more stops one before its successor is ready.
            spec["strategy"] = json!({"rollingUpdate": {"maxUnavailable": 0}});
        }
        spec["template"] = self.template(server, zones, revision);
        let head = ["apps/v1", "Deployment", &server.name];
        self.object(Some(server), head, server.selector(), Some(("spec", spec)))
    }

    fn service(&self, server: &Server) -> GeneratedObject {
        let body = Some(("spec", server.service_spec(self.options)));
        let head = ["v1", "Service", &server.name];
        let mut service = self.object(Some(server), head, server.selector(), body);
        let annotations = service.root.slot("metadata").slot("annotations");
        for (key, value) in server.service_annotations().into_iter().flatten() {
            *annotations.slot(key) = value.as_str().into();
        }
        service
    }

    fn object(
        &self,
        server: Option<&Server>,
        [api_version, kind, name]: [&str; 3],
        labels: Labels,
        body: Option<(&str, Json)>,
    ) -> GeneratedObject {
        let instance = server.and_then(|server| server.instance);
        let source = instance.map_or_else(
            || self.fleet.title(),
            |instance| format!("Bind9Instance/{}", instance.name),
        );
        let metadata = json!({"name": name, "namespace": self.fleet.namespace, "labels": labels, "annotations": {GENERATED_FROM: source}});
        let head = [
            ("apiVersion", api_version.into()),
            ("kind", kind.into()),
            ("metadata", metadata),
        ];
        GeneratedObject {
            source: server.map_or(self.fleet.id, Server::source),
            root: without_nulls(head.into_iter().chain(body).collect()),
        }
    }

    fn shared_labels(&self) -> Labels {
        self.fleet.alone().map(Server::selector).unwrap_or_else(|| {
            label::from([
                ("app", "bind9"),
                ("cluster", self.fleet.name),
                ("app.kubernetes.io/name", "bind9"),
                ("app.kubernetes.io/instance", self.fleet.name),
                ("app.kubernetes.io/component", "dns-cluster"),
                ("app.kubernetes.io/managed-by", "Bind9Cluster"),
                ("app.kubernetes.io/part-of", "bindy"),
            ])
        })
    }

    fn template(&self, server: &Server, zones: Option<&Bundle>, revision: Option<String>) -> Json {
        let mut labels = server.pod_labels();
        labels.extend(revision.map(|revision| (REVISION_LABEL.into(), revision)));
        let annotations = [
            server.cluster.map(|cluster| &cluster.annotations),
            server.instance.map(|instance| &instance.annotations),
        ];
        let restarts: Vec<_> = annotations
            .into_iter()
            .filter_map(|annotations| annotations?.get(RESTART).cloned())
            .collect();
        let restart =
            (self.options.generates() && !restarts.is_empty()).then(|| restarts.join(","));
        let mut template = json!({"metadata": {"labels": labels, "annotations": {CONFIG_HASH: self.config_hash, RESTART: restart}}});
        template["spec"] = pod::spec(self.fleet, server, self.options);
        if let Some(zones) = zones {
            template["metadata"]["annotations"][ZONES_HASH] = zones.hash().into();
            zones.equip(&mut template["spec"], self.fleet, server);
        }
        template
    }

    /// A hash of all that restarts the Pods, less the server's own name, which is all that siblings differ in.
    fn revision(&self, server: &Server, zones: Option<&Bundle>) -> String {
        let template = without_nulls(self.template(&server.nameless(), zones, None));
        hex(&Sha256::digest(template.data().to_string())[..5])
    }

    fn budget(&self, role: ServerRole) -> Option<GeneratedObject> {
        let name = self.fleet.budget_name(role)?;
        let selector = self.fleet.budget_selector(role);
        // Without AlwaysAllow, one Pod that never becomes ready would block every drain.
        let spec = json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": selector}});
        let head = ["policy/v1", "PodDisruptionBudget", &name];
        Some(self.object(None, head, self.shared_labels(), Some(("spec", spec))))
    }
}

fn without_nulls(json: Json) -> Node {
    fn prune(node: &mut Node) {
        match &mut node.value {
            Value::Map(entries) => {
                entries.retain(|entry| !entry.value.is_null());
                entries.iter_mut().for_each(|entry| prune(&mut entry.value));
            }
            Value::List(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut node = json.into();
    prune(&mut node);
    node
}
