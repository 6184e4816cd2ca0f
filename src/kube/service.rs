//! What the API server refuses in a Service's spec, whatever its cluster's ranges are.

use std::net::IpAddr;

use super::{Refusal, label};
use crate::wording::code_list;
use crate::yaml::{Node, path};

/// The spec of a Service that selects Pods.
#[derive(Clone, Copy)]
pub struct ServiceSpec<'a>(pub &'a Node);

const TYPES: [&str; 3] = ["ClusterIP", "NodePort", "LoadBalancer"];

/// A field, the test of each of its values, and the help for one that fails.
type ValueForm = (&'static str, fn(&str) -> bool, &'static str);

const ADDRESS_HELP: &str = "write an IP address, or `None`";
const FORMS: [ValueForm; 6] = [
    (
        "clusterIP",
        |address| address.is_empty() || is_cluster_ip(address),
        ADDRESS_HELP,
    ),
    ("clusterIPs", is_cluster_ip, ADDRESS_HELP),
    (
        "externalIPs",
        is_external,
        "write an IP address that is not loopback or link-local",
    ),
    (
        "ipFamilies",
        |family| matches!(family, "IPv4" | "IPv6"),
        "use `IPv4` or `IPv6`",
    ),
    (
        "loadBalancerSourceRanges",
        is_prefix,
        "write a prefix such as `192.0.2.0/24`",
    ),
    (
        "loadBalancerClass",
        |key| label::key_fault(key).is_none(),
        "write it in the form of a label key",
    ),
];

impl<'a> ServiceSpec<'a> {
    fn kind(self) -> &'a str {
        self.0["type"].str().unwrap_or(TYPES[0])
    }

    pub fn is_balanced(self) -> bool {
        self.kind() == "LoadBalancer"
    }

    pub fn has_node_ports(self) -> bool {
        self.is_balanced() || self.kind() == "NodePort"
    }

    /// A field's one value, or its items.
    pub fn values(self, field: &str) -> Vec<String> {
        match self.0[field].scalar() {
            Some(value) => vec![value],
            None => self.0[field].scalars(),
        }
    }

    /// All but those of its ports.
    pub fn refusals(self) -> Vec<Refusal> {
        let mut refusals = self.unknown_values();
        if TYPES.contains(&self.kind()) {
            refusals.extend(self.fields_of_other_types());
        }
        refusals.extend(self.malformed_values());
        refusals.extend(self.contradictions());
        refusals
    }

    fn unknown_values(self) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for (field, choices) in [
            ("type", &TYPES[..]),
            ("externalTrafficPolicy", &["Cluster", "Local"]),
            ("internalTrafficPolicy", &["Cluster", "Local"]),
            ("sessionAffinity", &["ClientIP", "None"]),
            (
                "ipFamilyPolicy",
                &["SingleStack", "PreferDualStack", "RequireDualStack"],
            ),
        ] {
            if let Some(value) = self.0[field].str().filter(|value| !choices.contains(value)) {
                let message = format!("`{value}` is not a `{field}` for a Service with Pods");
                let help = format!("use one of {}", code_list(choices));
                refusals.push(Refusal::new(path![field], message, help));
            }
        }
        refusals
    }

    fn fields_of_other_types(self) -> Vec<Refusal> {
        let is_external = self.has_node_ports() || !self.values("externalIPs").is_empty();
        let mut refusals = Vec::new();
        for (field, is_allowed) in [
            ("externalTrafficPolicy", is_external),
            ("loadBalancerSourceRanges", self.is_balanced()),
            ("loadBalancerClass", self.is_balanced()),
            ("allocateLoadBalancerNodePorts", self.is_balanced()),
            ("healthCheckNodePort", self.is_balanced()),
        ] {
            if !is_allowed && !self.0[field].is_null() {
                let message = format!("a {} Service cannot have `{field}`", self.kind());
                let help = "remove it, or set `type: LoadBalancer`";
                refusals.push(Refusal::new(path![field], message, help));
            }
        }
        refusals
    }

    fn malformed_values(self) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for (field, is_valid, help) in FORMS {
            for value in self.values(field).iter().filter(|value| !is_valid(value)) {
                let message = format!("`{value}` cannot stand in `{field}`");
                refusals.push(Refusal::new(path![field], message, help));
            }
        }
        refusals
    }

    fn contradictions(self) -> Vec<Refusal> {
        let spec = self.0;
        let (cluster_ip, families) = (spec["clusterIP"].str(), self.values("ipFamilies"));
        let first_address = self.values("clusterIPs").into_iter().next();
        let has_health_port = spec["healthCheckNodePort"].int().unwrap_or(0) != 0;
        let is_local = spec["externalTrafficPolicy"].text() == "Local";
        let timeout = spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"].int();
        let mut refusals = Vec::new();
        for (is_wrong, field, message, help) in [
            (
                cluster_ip == Some("None") && self.has_node_ports(),
                "clusterIP",
                "only a ClusterIP Service can be headless",
                "remove it, or the `type`",
            ),
            (
                first_address.is_some_and(|first| cluster_ip != Some(&first)),
                "clusterIPs",
                "`clusterIPs` must start with the address in `clusterIP`",
                "give `clusterIP` the same address",
            ),
            (
                families.len() > 2 || matches!(&families[..], [first, second] if first == second),
                "ipFamilies",
                "`ipFamilies` names a family twice",
                "name each once",
            ),
            (
                self.is_balanced() && has_health_port && !is_local,
                "healthCheckNodePort",
                "`healthCheckNodePort` needs `externalTrafficPolicy: Local`",
                "add that, or remove the port",
            ),
            (
                spec["sessionAffinity"].text() == "ClientIP"
                    && timeout.is_some_and(|seconds| !(1..=86_400).contains(&seconds)),
                "sessionAffinityConfig",
                "the timeout of the session affinity is out of range",
                "use 1 to 86400 seconds",
            ),
        ] {
            if is_wrong {
                refusals.push(Refusal::new(path![field], message, help));
            }
        }
        refusals
    }

    /// The first fault of one port among several. Where it clashes with one of `others`, it is the one at fault.
    pub fn port_refusal(self, port: &Node, others: &[&Node]) -> Option<Refusal> {
        if let Some(refusal) = malformed_port(port) {
            return Some(refusal);
        }
        if let Some((number, twin)) = clash(port, others, "port") {
            let message = format!(
                "{number}/{} is already the port `{}`",
                protocol(port),
                twin["name"].text()
            );
            let help = "give each port a number or a `protocol` of its own";
            return Some(Refusal::new(path![], message, help));
        }
        if !port["nodePort"].is_null() && self.kind() == "ClusterIP" {
            let (message, help) = (
                "a ClusterIP Service cannot have a `nodePort`",
                "remove it, or set `type: NodePort`",
            );
            return Some(Refusal::new(path!["nodePort"], message, help));
        }
        let (number, _) = clash(port, others, "nodePort")?;
        let message = format!("node port {number}/{} is taken", protocol(port));
        Some(Refusal::new(path!["nodePort"], message, "choose another"))
    }
}

/// The port's number in this field, and the first of `others` that has it too.
fn clash<'a>(port: &Node, others: &[&'a Node], field: &str) -> Option<(i64, &'a Node)> {
    let number = port[field].int()?;
    let mut twins = others
        .iter()
        .filter(|other| other[field].int() == Some(number));
    Some((
        number,
        twins.find(|other| protocol(other) == protocol(port))?,
    ))
}

fn protocol(port: &Node) -> &str {
    port["protocol"].str().unwrap_or("TCP")
}

fn malformed_port(port: &Node) -> Option<Refusal> {
    if !label::is_dns_label(port["name"].text()) {
        let message = "each port of a Service with several needs a name";
        return Some(Refusal::new(
            path!["name"],
            message,
            "name it with lower-case letters, digits and `-`",
        ));
    }
    let numbers = ["port", "targetPort", "nodePort"].map(|field| port[field].int());
    if numbers
        .iter()
        .flatten()
        .any(|number| !(1..=65535).contains(number))
        || !matches!(protocol(port), "TCP" | "UDP" | "SCTP")
    {
        let help = "numbers run from 1 to 65535, and the protocols are TCP, UDP and SCTP";
        return Some(Refusal::new(path![], "this port is malformed", help));
    }
    let target = port["targetPort"].text();
    if !target.is_empty() && !is_port_name(target) {
        let message = format!("`{target}` cannot name a container's port");
        return Some(Refusal::new(
            path!["targetPort"],
            message,
            "write a number without quotes, or the port's name",
        ));
    }
    let name = port["appProtocol"].str()?;
    let why = label::key_fault(name)?;
    Some(Refusal::new(
        path!["appProtocol"],
        format!("`{name}` cannot name a protocol"),
        why,
    ))
}

/// Whether this can name a container's port.
fn is_port_name(text: &str) -> bool {
    text.len() <= 15
        && label::is_dns_label(text)
        && text.contains(char::is_alphabetic)
        && !text.contains("--")
}

fn is_cluster_ip(text: &str) -> bool {
    text == "None" || text.parse::<IpAddr>().is_ok()
}

fn is_external(text: &str) -> bool {
    match text.parse() {
        Ok(IpAddr::V4(v4)) => !(v4.is_unspecified() || v4.is_loopback() || v4.is_link_local()),
        Ok(IpAddr::V6(v6)) => {
            !(v6.is_unspecified() || v6.is_loopback() || v6.is_unicast_link_local())
        }
        Err(_) => false,
    }
}

fn is_prefix(text: &str) -> bool {
    text.trim().split_once('/').is_some_and(|(host, length)| {
        match (host.parse::<IpAddr>(), length.parse::<u8>()) {
            (Ok(address), Ok(length)) => length <= if address.is_ipv4() { 32 } else { 128 },
            _ => false,
        }
    })
}
