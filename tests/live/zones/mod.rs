//! Compiled zones, served by a real named on the files that each rendered Pod mounts.

mod admission;
mod answers;
mod keys;
mod other_types;
mod platform;
mod refusals;
mod rollover;
mod serving;
mod signing;

use serde_json::{Value, json};

use crate::harness::{Nameserver, merged, of_kind, yaml};

const COMPILE: &[&str] = &["--compile-zones", "--no-sidecar"];

fn object(kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "dns"});
    json!({"apiVersion": "bindy.firestoned.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec})
}

/// Two primaries and a secondary that listen on 127.0.0.1 alone, and ask no other server anything.
fn cluster(changes: &Value) -> Value {
    let spec = yaml(
        "{primary: {replicas: 2}, secondary: {replicas: 1}, global: {listenOn: [127.0.0.1], listenOnV6: [none],
          allowTransfer: [127.0.0.1], rateLimit: {responsesPerSecond: 0}, dnssec: {validation: false}}}",
    );
    object("Bind9Cluster", "edge", merged(&spec, changes))
}

/// A zone on all of that cluster, whose nameserver is outside it.
fn zone(name: &str) -> Value {
    let soa = yaml(
        "{primaryNs: ns.outside.test., adminEmail: keeper.outside.test., serial: 7, refresh: 3600, retry: 600,
          expire: 604800, negativeTtl: 60}",
    );
    let records = json!([{"selector": {"matchLabels": {"zone": name}}}]);
    let spec =
        json!({"zoneName": name, "clusterRef": "edge", "soaRecord": soa, "recordsFrom": records});
    object("DNSZone", name, spec)
}

fn record(zone: &str, number: usize, rtype: &str, spec: Value) -> Value {
    let mut record = object(
        &format!("{rtype}Record"),
        &format!("r{number}.{zone}"),
        spec,
    );
    record["metadata"]["labels"] = json!({"zone": zone});
    record
}

fn servers(objects: &[Value]) -> Vec<Nameserver> {
    let deployments = of_kind(objects, "Deployment");
    deployments
        .map(|it| Nameserver::mount(it, objects))
        .collect()
}

/// TXT records of many escaped bytes, enough for several ConfigMaps.
fn bulk(zone: &str) -> Vec<Value> {
    let text = "<\"é\\>".repeat(700);
    let one = |number| {
        record(
            zone,
            number,
            "TXT",
            json!({"name": format!("bulk{number}"), "text": [text]}),
        )
    };
    (0..40).map(one).collect()
}
