//! Overlays on a nameserver's Service.

use rustc_hash::FxHashMap;

use super::{BindyContext, refuse};
use crate::kube::{Location, ServiceSpec, label};
use crate::rules::Findings;
use crate::systems::bindy::service::SIDECAR_PORT_NAME;
use crate::systems::bindy::{BindyOptions, Fleet, Server};
use crate::yaml::{Node, path};

rules! {
    /// An overlay that makes a Service which the API server refuses.
    ///
    /// A port replaces the whole port of its name, so an omitted `protocol` becomes TCP and an omitted `targetPort`
    /// becomes `port`.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 1
    ///      service:
    ///        spec:
    ///          ports:
    ///            - name: dns-udp
    ///              port: 53
    /// +            targetPort: 5353
    /// +            protocol: UDP
    /// ```
    INVALID = "bindy-invalid-service", Error, stops_render;

    /// A fixed address or node port that several siblings would share.
    ///
    /// Every server of a role gets the same overlay, and only one of them can have it. Give each address its own
    /// Bind9Instance, with the overlay under `bindcarConfig.serviceSpec`.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    /// -    replicas: 2
    /// +    replicas: 1
    ///      service:
    ///        spec:
    ///          clusterIP: 10.96.0.53
    /// ```
    SHARED_ADDRESS = "bindy-shared-address", Error, stops_render;

    /// A `NodePort` or `LoadBalancer` Service that also publishes the sidecar's API.
    ///
    /// No field removes its `http` port. Without the operator nothing calls the sidecar, so leave it out.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 1
    ///      service:
    ///        spec:
    ///          type: LoadBalancer
    ///  # file: strew.yaml
    /// +bindy:
    /// +  sidecar: false
    /// ```
    SIDECAR_PUBLISHED = "bindy-sidecar-published", Warning;
}

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    for fleet in &input.fleets {
        let mut owners = FxHashMap::default();
        for server in &fleet.servers {
            annotations(fleet, server, findings);
            let Some(service) = OverlaidService::of(server, input.options) else {
                continue;
            };
            service.refusals(findings);
            service.published_sidecar(input.options, findings);
            for (address, at) in service.fixed_addresses() {
                if *owners.entry(address.clone()).or_insert(&server.name) != &server.name {
                    let message =
                        format!("every sibling would ask for {address}, and only one can have it");
                    findings
                        .report(&SHARED_ADDRESS, at, message)
                        .help("remove it, or give each address its own Bind9Instance");
                }
            }
        }
    }
}

fn annotations(fleet: &Fleet, server: &Server, findings: &mut Findings) {
    for (key, _) in server.service_annotations().into_iter().flatten() {
        if let Some(why) = label::key_fault(&key.to_lowercase()) {
            let block = path!["spec", server.role.name(), "service", "annotations"];
            let message = format!("`{key}` is not an annotation key");
            findings
                .report(&INVALID, fleet.id.at(block.then(key.as_str())), message)
                .on_key()
                .help(why);
        }
    }
}

/// A server's Service, and where the user wrote its parts.
struct OverlaidService<'a> {
    server: &'a Server<'a>,
    spec: Node,
    overlays: Vec<(&'a serde_json::Value, Location)>,
    /// For each port, unless it is one of the defaults.
    ports_at: Vec<Option<Location>>,
}

impl<'a> OverlaidService<'a> {
    /// `None` if the user changes nothing in its spec.
    fn of(server: &'a Server<'a>, options: &BindyOptions) -> Option<Self> {
        let overlays = server.service_overlays(options);
        if overlays.is_empty() {
            return None;
        }
        Some(Self {
            server,
            spec: server.service_spec(options).into(),
            overlays,
            ports_at: server
                .service_ports(options)
                .into_iter()
                .map(|(_, at)| at)
                .collect(),
        })
    }

    /// The overlay that sets a field last.
    fn setter(&self, field: &str) -> Location {
        let last = self
            .overlays
            .iter()
            .rfind(|(overlay, _)| !overlay[field].is_null());
        last.map_or_else(|| self.server.at(), |(_, at)| at.clone())
    }

    fn written_ports(&self) -> impl Iterator<Item = (usize, &Node, &Location)> {
        let ports = self.spec["ports"]
            .items()
            .iter()
            .zip(&self.ports_at)
            .enumerate();
        ports.filter_map(|(index, (port, at))| Some((index, port, at.as_ref()?)))
    }

    fn refusals(&self, findings: &mut Findings) {
        let spec = ServiceSpec(&self.spec);
        for refusal in spec.refusals() {
            let at = self.setter(refusal.path.field());
            refuse(findings, &INVALID, &at, refusal);
        }
        for (index, port, at) in self.written_ports() {
            // A default port is never the one at fault.
            let mut others = Vec::new();
            for (position, other) in self.spec["ports"].items().iter().enumerate() {
                if position < index || self.ports_at[position].is_none() {
                    others.push(other);
                }
            }
            if let Some(refusal) = spec.port_refusal(port, &others) {
                refuse(findings, &INVALID, at, refusal)
                    .label("this replaces any default port of its name, whole");
            }
        }
    }

    fn fixed_addresses(&self) -> Vec<(String, Location)> {
        let mut fixed = Vec::new();
        for (_, port, at) in self.written_ports() {
            if let Some(number) = port["nodePort"].int() {
                fixed.push((format!("node port {number}"), at.then("nodePort")));
            }
        }
        for field in [
            "clusterIP",
            "clusterIPs",
            "loadBalancerIP",
            "externalIPs",
            "healthCheckNodePort",
        ] {
            for value in ServiceSpec(&self.spec).values(field) {
                if !matches!(value.as_str(), "" | "None") {
                    fixed.push((format!("`{value}`"), self.setter(field).then(field)));
                }
            }
        }
        fixed
    }

    fn published_sidecar(&self, options: &BindyOptions, findings: &mut Findings) {
        if !ServiceSpec(&self.spec).has_node_ports() || !options.has_sidecar() {
            return;
        }
        let help = if options.generates() {
            "leave the sidecar out with `bindy: {sidecar: false}` in strew.yaml"
        } else {
            "restrict who can reach the Service"
        };
        let message = format!("this also publishes the sidecar's `{SIDECAR_PORT_NAME}` port");
        findings
            .report(
                &SIDECAR_PUBLISHED,
                self.setter("type").then("type"),
                message,
            )
            .help(help);
    }
}
