//! Who can reach named, and what they may ask of it.

use super::BindyContext;
use crate::rules::Findings;
use crate::systems::bindy::acl::AclEntry;
use crate::systems::bindy::spec::NamedOptions;
use crate::systems::bindy::{Fleet, Options, Server};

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
    /// An open resolver is soon used to flood others, and an open transfer hands out every name. A Service with
    /// `loadBalancerSourceRanges`, or with an annotation that calls it internal, is not reported.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 2
    ///      service:
    ///        spec: {type: LoadBalancer}
    ///    global:
    ///      recursion: true
    /// -    allowQuery: [any]
    /// +    allowQuery: [10.0.0.0/8]
    /// ```
    OPEN = "bindy-open-to-everyone", Warning;
}

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    for fleet in &input.fleets {
        let is_replaced = fleet
            .config_map_refs()
            .is_some_and(|it| it.replaces_options());
        let Some(options) = fleet.named_options() else {
            continue;
        };
        if is_replaced || fleet.servers.is_empty() {
            continue;
        }
        listening(fleet, options, findings);
        if let Some(server) = fleet.servers.iter().find(|it| is_public(it, input.options)) {
            open(fleet, server, options, findings);
        }
    }
}

/// Malformed entries have findings of their own.
fn entries(list: &Option<Vec<String>>) -> Vec<AclEntry> {
    list.iter()
        .flatten()
        .filter_map(|it| it.parse().ok())
        .collect()
}

fn listening(fleet: &Fleet, options: &NamedOptions, findings: &mut Findings) {
    let (v4, v6) = (entries(&options.listen_on), entries(&options.listen_on_v6));
    let is_deaf =
        |list: &[AclEntry]| !list.is_empty() && !list.iter().any(AclEntry::may_admit_a_pod);
    // `none` alone is how to ask for IPv6 only.
    let wants_v4 = v4.iter().any(AclEntry::admits_someone);
    if is_deaf(&v4) && (wants_v4 || is_deaf(&v6)) {
        let message = "named listens on no IPv4 address that a Pod has";
        findings
            .report(&NOT_LISTENING, fleet.options_at().then("listenOn"), message)
            .help("leave it out; to give a server a fixed address, set that on its Service");
    }
}

fn is_public(server: &Server, options: &Options) -> bool {
    if server.service_overlays(options).is_empty() {
        return false;
    }
    let spec = server.service_spec(options);
    let mut annotations = server.service_annotations().into_iter().flatten();
    let is_internal = annotations.any(|(key, value)| {
        (key.contains("internal") && value != "false") || value.eq_ignore_ascii_case("internal")
    });
    let is_restricted = is_internal || !spec["loadBalancerSourceRanges"][0].is_null();
    (spec["type"] == "LoadBalancer" && !is_restricted)
        || spec["type"] == "NodePort"
        || !spec["externalIPs"][0].is_null()
}

fn open(fleet: &Fleet, server: &Server, options: &NamedOptions, findings: &mut Findings) {
    // The first entry that matches decides.
    let admits_everyone = |list| {
        let everyone = entries(list).into_iter().find(AclEntry::is_everyone);
        everyone.is_some_and(|entry| entry.admits_someone())
    };
    let mut report = |field: &str, what: &str, help: &str| {
        let message = format!("anyone who reaches {} can {what}", fleet.title());
        findings
            .report(&OPEN, fleet.options_at().then(field), message)
            .related(&server.at(), "its Service is reached from outside")
            .help(help);
    };
    if options.recursion == Some(true) && admits_everyone(&options.allow_query) {
        report(
            "allowQuery",
            "use it as a resolver",
            "list your own networks, or turn `recursion` off",
        );
    }
    if admits_everyone(&options.allow_transfer) {
        report(
            "allowTransfer",
            "copy its whole zones",
            "list the addresses of your secondaries",
        );
    }
}
