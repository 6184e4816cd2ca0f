//! Who can reach named, and what they may ask of it.

use super::BindyContext;
use crate::rules::{Findings, Severity};
use crate::systems::bindy::acl::AclEntry;
use crate::systems::bindy::spec::NamedOptions;
use crate::systems::bindy::{BindyOptions, Fleet, Server, named};
use crate::yaml::path;

rules! {
    /// A `listenOn` that no Pod's own address can match.
    ///
    /// It names the Pod's addresses, not the Service's. named then takes no query, and the Pod never becomes ready.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary: {replicas: 2}
    ///    global:
    /// -    listenOn: [192.0.2.53]
    /// +    listenOn: [any]
    /// ```
    NOT_LISTENING = "bindy-not-listening", Warning;

    /// Recursion or zone transfers for everyone, behind a Service that is reached from outside the cluster.
    ///
    /// An open resolver is soon used to flood others, and an open transfer hands out every name. A Service whose
    /// `loadBalancerSourceRanges` leave someone out, or with a cloud's annotation for an internal load balancer, is not
    /// reported.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    ///      service:
    ///        spec: {type: LoadBalancer, externalTrafficPolicy: Local}
    ///    global:
    ///      recursion: true
    /// -    allowQuery: [any]
    /// +    allowQuery: [10.0.0.0/8]
    /// ```
    OPEN = "bindy-open-to-everyone", Warning;

    /// A list of addresses behind a Service that hides the clients' addresses from named.
    ///
    /// Unless `externalTrafficPolicy` is `Local`, a node puts its own address on each query from outside. A list that
    /// covers the nodes then admits everyone, and any other admits nobody. Recursion with no `allowQuery` rests on such a
    /// list too, named's `localnets`. Behind a Service that is restricted or internal, this is a note.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    ///      service:
    /// -      spec: {type: LoadBalancer}
    /// +      spec: {type: LoadBalancer, externalTrafficPolicy: Local}
    ///    global:
    ///      recursion: true
    ///      allowQuery: [10.0.0.0/8]
    ///      rateLimit: {responsesPerSecond: 200}
    /// ```
    NODE_ADDRESS = "bindy-acl-sees-node-address", Warning;

    /// Public nameservers that state no `rateLimit`, and so have one of 15 equal answers a second to a network.
    ///
    /// Beyond it named drops or truncates answers over UDP: of 250 equal queries it answered 15. A large resolver can ask
    /// more often than that, and behind a Service that hides the clients' addresses all clients count as a few.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    ///      service:
    ///        spec: {type: LoadBalancer}
    /// +  global:
    /// +    rateLimit: {responsesPerSecond: 200}
    /// ```
    RATE_LIMIT = "bindy-rate-limit-unstated", Note;
}

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    for fleet in &input.fleets {
        let is_replaced = fleet
            .config_map_refs()
            .is_some_and(|refs| refs.replaces_options());
        if is_replaced || fleet.servers.is_empty() {
            continue;
        }
        let default = NamedOptions::default();
        let options = fleet.named_options().unwrap_or(&default);
        listening(fleet, options, findings);
        let mut servers = fleet.servers.iter();
        if let Some(server) =
            servers.find(|server| exposure(server, input.options) == Exposure::Public)
        {
            open(fleet, server, options, findings);
            rate_limit(fleet, server, options, findings);
        }
        node_address(fleet, options, input.options, findings);
    }
}

/// Malformed entries have findings of their own.
fn entries(list: &Option<Vec<String>>) -> Vec<AclEntry> {
    list.iter()
        .flatten()
        .filter_map(|entry| entry.parse().ok())
        .collect()
}

fn listening(fleet: &Fleet, options: &NamedOptions, findings: &mut Findings) {
    let (v4, v6) = (entries(&options.listen_on), entries(&options.listen_on_v6));
    // `none` alone is how to ask for IPv6 only.
    let wants_v4 = v4.iter().any(AclEntry::admits_someone);
    if is_deaf(&v4) && (wants_v4 || is_deaf(&v6)) {
        let message = "named listens on no IPv4 address that a Pod has";
        findings
            .report(&NOT_LISTENING, fleet.options_at().then("listenOn"), message)
            .help("leave it out; to give a server a fixed address, set that on its Service");
    }
}

fn is_deaf(list: &[AclEntry]) -> bool {
    !list.is_empty() && !list.iter().any(AclEntry::may_admit_a_pod)
}

/// From where a server's Service can be reached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    Cluster,
    Restricted,
    Public,
}

fn exposure(server: &Server, options: &BindyOptions) -> Exposure {
    if server.service_overlays(options).is_empty() {
        return Exposure::Cluster;
    }
    let spec = server.service_spec(options);
    let mut annotations = server.service_annotations().into_iter().flatten();
    let is_internal = annotations.any(|(key, value)| makes_internal(key, value));
    let ranges = spec["loadBalancerSourceRanges"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let lists_everyone = ranges
        .iter()
        .filter_map(|range| range.as_str())
        .any(|range| range.trim().ends_with("/0"));
    let is_restricted = is_internal || (!ranges.is_empty() && !lists_everyone);
    match spec["type"].as_str() {
        _ if !spec["externalIPs"][0].is_null() => Exposure::Public,
        Some("LoadBalancer") if is_restricted => Exposure::Restricted,
        Some("LoadBalancer" | "NodePort") => Exposure::Public,
        _ => Exposure::Cluster,
    }
}

/// Whether a cloud takes this annotation of a Service to ask for a load balancer without a public address.
fn makes_internal(key: &str, value: &str) -> bool {
    let Some((_, setting)) = key
        .rsplit_once("load-balancer")
        .or(key.rsplit_once("loadbalancer"))
    else {
        return false;
    };
    // AWS once took the range of all addresses for `true`.
    let is_on = value.eq_ignore_ascii_case("true") || value == "0.0.0.0/0";
    match setting {
        "-internal" => is_on,
        "" => key.ends_with("internal-load-balancer") && is_on,
        "-type" | "-scheme" | "-address-type" | "-ip-type" => {
            ["internal", "intranet", "private"].contains(&value.to_lowercase().as_str())
        }
        _ => false,
    }
}

fn rate_limit(fleet: &Fleet, server: &Server, options: &NamedOptions, findings: &mut Findings) {
    let limit = options.rate_limit.as_ref();
    if limit.is_none_or(|limit| limit.responses_per_second.is_none()) {
        let message = format!(
            "{} has the default rate limit, of {} equal answers a second to a network",
            fleet.title(),
            named::DEFAULT_RATE
        );
        let at = fleet
            .options_at()
            .join(&path!["rateLimit", "responsesPerSecond"]);
        findings
            .report(&RATE_LIMIT, at, message)
            .related(&server.at(), "its Service is reached from outside")
            .help("state `rateLimit.responsesPerSecond`; 0 turns the limit off");
    }
}

/// The fields that decide by a client's address.
fn address_lists(options: &NamedOptions) -> Vec<&'static str> {
    let (query, mut fields) = (entries(&options.allow_query), Vec::new());
    if options.recursion == Some(true) && query.is_empty() {
        fields.push("recursion");
    }
    if rests_on_address(&query) {
        fields.push("allowQuery");
    }
    if rests_on_address(&entries(&options.allow_transfer)) {
        fields.push("allowTransfer");
    }
    fields
}

/// The first entry that matches decides, so none counts after one for everyone.
fn rests_on_address(list: &[AclEntry]) -> bool {
    let mut reached = list.iter().take_while(|entry| !entry.is_everyone());
    reached.any(AclEntry::rests_on_address)
}

fn node_address(
    fleet: &Fleet,
    given: &NamedOptions,
    options: &BindyOptions,
    findings: &mut Findings,
) {
    for field in address_lists(given) {
        let rewriting = (fleet.servers.iter())
            .filter(|server| server.service_spec(options)["externalTrafficPolicy"] != "Local");
        let widest = rewriting
            .rev()
            .max_by_key(|server| exposure(server, options));
        let (server, severity) = match widest.map(|server| (server, exposure(server, options))) {
            Some((server, Exposure::Public)) => (server, Severity::Warning),
            Some((server, Exposure::Restricted)) => (server, Severity::Note),
            Some((_, Exposure::Cluster)) | None => return,
        };
        let message = format!(
            "`{field}` cannot tell clients apart: named sees a node's address on each query from outside"
        );
        findings
            .report(&NODE_ADDRESS, fleet.options_at().then(field), message)
            .severity(severity)
            .related(&server.at(), "its Service replaces the client's address")
            .help("give the Service `externalTrafficPolicy: Local`");
    }
}

fn open(fleet: &Fleet, server: &Server, options: &NamedOptions, findings: &mut Findings) {
    let mut abuses = Vec::new();
    if options.recursion == Some(true) && admits_everyone(&options.allow_query) {
        let remedy = "turn `recursion` off, or list your own networks";
        abuses.push(("allowQuery", "use it as a resolver", remedy));
    }
    if admits_everyone(&options.allow_transfer) {
        let remedy = "name a TSIG key, or list the addresses of your secondaries";
        abuses.push(("allowTransfer", "copy its whole zones", remedy));
    }
    for (field, abuse, remedy) in abuses {
        let message = format!("anyone who reaches {} can {abuse}", fleet.title());
        findings
            .report(&OPEN, fleet.options_at().then(field), message)
            .related(&server.at(), "its Service is reached from outside")
            .help(format!(
                "{remedy} and give the Service `externalTrafficPolicy: Local`"
            ));
    }
}

/// The first entry that matches decides.
fn admits_everyone(list: &Option<Vec<String>>) -> bool {
    let everyone = entries(list).into_iter().find(AclEntry::is_everyone);
    everyone.is_some_and(|entry| entry.admits_someone())
}
