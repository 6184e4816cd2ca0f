//! Whether a zone's file reaches named.

use std::collections::{BTreeMap, BTreeSet};

use super::{DnsContext, DnsReporter, error_if};
use crate::rules::Severity;
use crate::systems::bindy::dns::declarations::{self, ConfStatement};
use crate::systems::bindy::dns::{Record, Rtype};
use crate::systems::bindy::zones::mounted::MountedFile;
use crate::systems::bindy::zones::{
    APPLY_BYTES, DECLARATIONS_PATH, ServerId, SigningPolicy, VOLUMES, json_size, pod_overhead,
};
use crate::systems::bindy::{Fleet, Server, named};
use crate::yaml::path;

rules! {
    /// A zone that is declared by hand, with a file that the Pod does not have.
    ///
    /// named runs on, and every name in the zone gets SERVFAIL.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary: {replicas: 1}
    ///    configMapRefs: {namedConfZones: zones}
    ///    volumes: [{name: files, configMap: {name: bindy-zone-files}}]
    /// +  volumeMounts: [{name: files, mountPath: /data/zones}]
    ///  ---
    ///  kind: ConfigMap
    ///  metadata: {name: zones}
    ///  data:
    ///    named.conf.zones: |
    ///      zone "example.com" { type primary; file "/data/zones/example"; };
    /// ```
    FILE_MISSING = "dns-zone-file-missing", Error;

    /// A server whose own `named.conf`, or volume, keeps its compiled zones from being loaded.
    ///
    /// A `named.conf` of your own must include `/etc/bind/compiled/zones.conf`. The volume names `compiled-zones` and
    /// `dnssec-keys-source` are taken.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata: {name: edge}
    ///  spec:
    ///    primary: {replicas: 1}
    ///    configMapRefs: {namedConf: own}
    ///  ---
    ///  kind: ConfigMap
    ///  metadata: {name: own}
    ///  data:
    ///    named.conf: |
    ///      include "/etc/bind/named.conf.options";
    /// +    include "/etc/bind/compiled/zones.conf";
    ///  ---
    ///  kind: DNSZone
    ///  spec: {zoneName: example.com, clusterRef: edge}
    ///  # file: strew.yaml
    ///  bindy: {compileZones: true}
    /// ```
    NOT_LOADED = "dns-zones-not-loaded", Error;

    /// A compiled object that is too large for `kubectl apply`, and cannot be split.
    ///
    /// That is a Deployment with thousands of zones, or a ConfigMap with one record of many escaped bytes. A client-side
    /// apply takes 256 KiB; `kubectl apply --server-side` has no such limit.
    TOO_LARGE = "dns-too-large-to-apply", Warning;
}

pub(super) fn check(input: &DnsContext, reporter: &mut DnsReporter) {
    for zone in &input.zones.written.zones {
        if let Some(why) = &zone.missing {
            let server = zone.servers[0].of(input.fleets).1;
            let message = format!("named cannot load the zone {}: {why}", zone.apex);
            // The operator's sidecar, or an overlay that was not built, may still bring the file.
            let severity = error_if(input.options.generates());
            reporter
                .report_as(severity, &FILE_MISSING, zone.declared_at.clone(), message)
                .related(
                    &server.setting_at("volumeMounts", |pod| &pod.volume_mounts),
                    "the Pod's mounts",
                )
                .help("correct the path, or mount the ConfigMap that holds the file");
        }
    }
    if !input.options.compiles() {
        return;
    }
    let declared = &input.zones.declared;
    for id in BTreeSet::from_iter(declared.iter().flat_map(|zone| zone.servers())) {
        let (fleet, server) = id.of(input.fleets);
        own_conf(fleet, server, input, reporter);
        own_volumes(server, reporter);
    }
    large_deployments(input, reporter);
    let zones = declared.iter().filter_map(|zone| zone.contents.as_ref());
    for record in zones.flat_map(|zone| zone.records()) {
        large_record(record, reporter);
    }
}

fn own_conf(fleet: &Fleet, server: &Server, input: &DnsContext, reporter: &mut DnsReporter) {
    let refs = server.setting(|pod| &pod.config_map_refs);
    let Some(name) = refs.and_then(|refs| refs.named_conf.as_ref()) else {
        return;
    };
    let (severity, message) = match input.zones.config_maps.key(fleet, name, named::CONF) {
        MountedFile::Absent(_) => return,
        MountedFile::Text(text, _) => match declarations::read(text) {
            Ok(statements) if statements.iter().any(includes_compiled_zones) => return,
            Err(_) if text.contains(DECLARATIONS_PATH) => (
                Severity::Note,
                "strew cannot read this `named.conf`, which may not include the compiled zones",
            ),
            _ => (
                Severity::Error,
                "this `named.conf` does not include the compiled zones",
            ),
        },
        MountedFile::Unknown => (
            Severity::Warning,
            "this `named.conf` is not in the input, and may not include the compiled zones",
        ),
    };
    let at = server.setting_at("configMapRefs", |pod| &pod.config_map_refs);
    reporter
        .report_as(severity, &NOT_LOADED, at.then("namedConf"), message.into())
        .help(format!(
            "add the line `include \"{DECLARATIONS_PATH}\";` to it"
        ));
}

/// It may do so within a view.
fn includes_compiled_zones(statement: &ConfStatement) -> bool {
    statement.all_words().contains(&DECLARATIONS_PATH)
}

fn own_volumes(server: &Server, reporter: &mut DnsReporter) {
    let volumes = server.setting(|pod| &pod.volumes).into_iter().flatten();
    for (index, volume) in volumes.enumerate() {
        if let Some(name) = VOLUMES.iter().find(|name| volume["name"] == **name) {
            let at = server.setting_at("volumes", |pod| &pod.volumes);
            let message = format!("the compiled zones need the volume name `{name}`");
            reporter
                .report(&NOT_LOADED, at.join(&path![index, "name"]), message)
                .help("choose another");
        }
    }
}

fn large_deployments(input: &DnsContext, reporter: &mut DnsReporter) {
    let mut sizes = BTreeMap::<ServerId, usize>::new();
    for zone in &input.zones.declared {
        let Some(contents) = &zone.contents else {
            continue;
        };
        for id in zone.servers() {
            let fleet = &input.fleets[id.fleet];
            let is_signed = matches!(zone.policy_on(fleet), SigningPolicy::Signed(_));
            *sizes.entry(id).or_default() += pod_overhead(fleet, &contents.apex, is_signed);
        }
    }
    for (id, _) in sizes.into_iter().filter(|(_, size)| *size > APPLY_BYTES) {
        let fleet = &input.fleets[id.fleet];
        let message = format!(
            "{} has so many zones that a client-side apply refuses its Deployments",
            fleet.title()
        );
        reporter
            .report(&TOO_LARGE, fleet.id.at(path!["metadata", "name"]), message)
            .help("apply with `--server-side`, or divide the zones among several clusters");
    }
}

fn large_record(record: &Record, reporter: &mut DnsReporter) {
    /// A byte takes at most this many in the JSON of a zone file.
    const MOST_PER_BYTE: usize = 6;
    if matches!(record.rtype(), Rtype::TXT | Rtype::CAA)
        && record.data.stored_size() * MOST_PER_BYTE > APPLY_BYTES
        && json_size(&record.to_string()) > APPLY_BYTES
    {
        let message = "once escaped, this record alone is too large for a client-side apply".into();
        reporter
            .report(&TOO_LARGE, record.source.data(), message)
            .help("apply with `--server-side`, or shorten it");
    }
}
