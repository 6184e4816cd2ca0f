//! A nameserver's Service spec: the base, and the user's overlays on it.

use std::net::IpAddr;

use serde_json::{Value as Json, json};

use super::{BindyOptions, DNS_PORT, Server};
use crate::kube::{Labels, Location};
use crate::yaml::path;

/// Fields of an overlay that are dropped.
pub const IGNORED: [&str; 3] = ["selector", "externalName", "trafficDistribution"];
pub const SIDECAR_PORT_NAME: &str = "http";

impl<'a> Server<'a> {
    /// The overlays in the order in which they apply, each with its place.
    pub fn service_overlays(&self, options: &BindyOptions) -> Vec<(&'a Json, Location)> {
        let mut overlays = Vec::new();
        if options.keeps_sidecar_overlay() {
            overlays.extend(self.sidecar_overlay());
        }
        overlays.extend(self.role_overlay());
        overlays
    }

    /// A hand-written member inherits the cluster's sidecar, but not that block's changes to the Service.
    fn sidecar_overlay(&self) -> Option<(&'a Json, Location)> {
        let (block, at) = match (self.instance, self.cluster) {
            (Some(instance), _) => (&instance.spec.bindcar_config, instance.at(path![])),
            (None, cluster) => (
                &cluster?.spec.global.as_ref()?.bindcar_config,
                cluster?.at(path!["global"]),
            ),
        };
        let overlay = block.as_ref()?.service_spec.as_ref()?;
        Some((overlay, at.join(&path!["bindcarConfig", "serviceSpec"])))
    }

    fn role_overlay(&self) -> Option<(&'a Json, Location)> {
        let overlay = self.role_spec()?.service.as_ref()?.spec.as_ref()?;
        Some((
            overlay,
            self.cluster?.at(path![self.role.name(), "service", "spec"]),
        ))
    }

    pub fn service_annotations(&self) -> Option<&'a Labels> {
        self.role_spec()?.service.as_ref()?.annotations.as_ref()
    }

    /// The ports, each with its place if the user wrote it.
    pub fn service_ports(&self, options: &BindyOptions) -> Vec<(Json, Option<Location>)> {
        let mut ports = vec![
            (port("dns-tcp", 53, DNS_PORT, "TCP"), None),
            (port("dns-udp", 53, DNS_PORT, "UDP"), None),
        ];
        if options.has_sidecar() {
            let target = self.sidecar_port(options);
            ports.push((port(SIDECAR_PORT_NAME, 80, target, "TCP"), None));
        }
        for (overlay, at) in self.service_overlays(options) {
            let written = overlay["ports"].as_array().into_iter().flatten();
            for (index, given) in written.enumerate() {
                let entry = (given.clone(), Some(at.join(&path!["ports", index])));
                let name = &given["name"];
                match ports
                    .iter_mut()
                    .find(|(old, _)| old["name"] == *name && name.is_string())
                {
                    Some(old) => *old = entry,
                    None if *name == SIDECAR_PORT_NAME => {}
                    None => ports.push(entry),
                }
            }
        }
        ports
    }

    /// The addresses outside the cluster that its Service asks for, each with its place.
    pub fn fixed_addresses(&self, options: &BindyOptions) -> Vec<(IpAddr, Location)> {
        let overlays = self.service_overlays(options);
        let mut addresses = Vec::new();
        for field in ["loadBalancerIP", "externalIPs"] {
            let mut last_first = overlays.iter().rev();
            let Some((overlay, at)) = last_first.find(|(overlay, _)| !overlay[field].is_null())
            else {
                continue;
            };
            let value = &overlay[field];
            let values = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            let parsed = values
                .iter()
                .filter_map(|value| value.as_str()?.parse().ok());
            addresses.extend(parsed.map(|address| (address, at.then(field))));
        }
        addresses
    }

    pub fn service_spec(&self, options: &BindyOptions) -> Json {
        let mut spec = json!({"type": "ClusterIP", "selector": self.selector()});
        for (overlay, _) in self.service_overlays(options) {
            for (field, value) in overlay.as_object().into_iter().flatten() {
                if !IGNORED.contains(&field.as_str()) {
                    spec[field] = value.clone();
                }
            }
        }
        let ports = self.service_ports(options).into_iter();
        spec["ports"] = ports.map(|(port, _)| port).collect();
        spec
    }
}

fn port(name: &str, port: i32, target: i32, protocol: &str) -> Json {
    json!({"name": name, "port": port, "targetPort": target, "protocol": protocol})
}
