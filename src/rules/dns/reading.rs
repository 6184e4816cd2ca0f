//! What keeps a single field, or a line of a hand-written file, from being read.

use super::{DnsContext, DnsReporter};
use crate::rules::Rule;
use crate::systems::bindy::dns::{Fault, FaultKind};

rules! {
    /// A malformed name in a DNSZone or a record.
    ///
    /// A label has up to 63 letters, digits, `-`, `_`, `*` and `/`, and a name up to 253 characters. A record's `name`
    /// has no final dot, since the zone's name is always added. The names in a DNSZone are host names, and all but
    /// `zoneName` end in a dot.
    ///
    /// ```diff
    ///  kind: ARecord
    ///  spec:
    /// -  name: www.example.com.
    /// +  name: www
    ///    ipv4Addresses: [192.0.2.80]
    /// ```
    NAME = "dns-name", Error;

    /// An address, number or text that no record can hold.
    ///
    /// Upstream's CRDs admit most of these, and named then refuses the whole zone.
    ///
    /// ```diff
    ///  kind: ARecord
    ///  spec:
    ///    name: www
    /// -  ipv4Addresses: [192.0.2.080]
    /// +  ipv4Addresses: [192.0.2.80]
    /// ```
    DATA = "dns-record-data", Error;

    /// A malformed selector in a DNSZone.
    ///
    /// The operator takes it to select nothing.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom:
    ///      - selector:
    ///          matchExpressions:
    /// -          - {key: zone, operator: Equals, values: [main]}
    /// +          - {key: zone, operator: In, values: [main]}
    /// ```
    SELECTOR = "dns-selector", Error;

    /// A target without its final dot.
    ///
    /// It is taken as a whole name, not as one below the zone as it would be in a zone file.
    ///
    /// ```diff
    ///  kind: CNAMERecord
    ///  spec:
    ///    name: shop
    /// -  target: www
    /// +  target: www.example.com.
    /// ```
    MISSING_DOT = "dns-missing-final-dot", Warning;

    /// A line that named cannot read in a hand-written zone file, or in the declarations of zones.
    ///
    /// After a bad line in a zone file named runs on and the Pod is ready, but every name in the zone gets SERVFAIL.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary: {replicas: 1}
    ///    configMapRefs: {namedConfZones: zones}
    ///  ---
    ///  kind: ConfigMap
    ///  metadata: {name: zones}
    ///  data:
    ///    named.conf.zones: |
    /// -    zone "example.com" { type secondary; primaries { 192.0.2.1 }; };
    /// +    zone "example.com" { type secondary; primaries { 192.0.2.1; }; };
    /// ```
    SYNTAX = "dns-syntax", Error;

    /// A record in a hand-written zone file whose name is outside the zone.
    ///
    /// named drops it. Usually a final dot is one too many.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary: {replicas: 1}
    ///    configMapRefs: {namedConfZones: bindy-zones}
    ///    volumes: [{name: files, configMap: {name: bindy-zones}}]
    ///    volumeMounts: [{name: files, mountPath: /data/zones}]
    ///  ---
    ///  kind: ConfigMap
    ///  metadata: {name: bindy-zones}
    ///  data:
    ///    named.conf.zones: |
    ///      zone "example.com" { type primary; file "/data/zones/example"; };
    ///    example: |
    ///      @ 300 SOA ns.example.net. hostmaster 1 1h 10m 1w 5m
    ///      @ NS ns.example.net.
    /// -    www. A 192.0.2.80
    /// +    www A 192.0.2.80
    /// ```
    OUTSIDE_ZONE = "dns-outside-zone", Warning;

    /// A DNSZone whose `strew.dev/zone-file` is not in the input, or has lines that cannot be compiled.
    ///
    /// The zone would be served without those records. The value is `CONFIGMAP/KEY`, in the zone's namespace. The file may
    /// `$INCLUDE` other keys of that ConfigMap, and cannot use `$GENERATE`.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  metadata:
    ///    name: example
    /// -  annotations: {strew.dev/zone-file: files/example.com}
    /// +  annotations: {strew.dev/zone-file: files/db.example}
    ///  spec: {zoneName: example.com}
    ///  ---
    ///  kind: ConfigMap
    ///  metadata: {name: files}
    ///  data:
    ///    db.example: www A 192.0.2.80
    /// ```
    NOT_IMPORTED = "dns-zone-file-not-compiled", Error;
}

pub(super) fn check(input: &DnsContext, reporter: &mut DnsReporter) {
    let zones = input.zones;
    let of_zones = zones.declared.iter().flat_map(|zone| &zone.faults);
    let of_records = zones.records.iter().flat_map(|record| &record.faults);
    for fault in of_zones.chain(of_records).chain(&zones.written.faults) {
        report(fault, reporter);
    }
}

fn report(fault: &Fault, reporter: &mut DnsReporter) {
    let rule: &Rule = match fault.kind {
        FaultKind::Name => &NAME,
        FaultKind::Data => &DATA,
        FaultKind::Selector => &SELECTOR,
        FaultKind::MissingDot => &MISSING_DOT,
        FaultKind::Syntax => &SYNTAX,
        FaultKind::OutsideZone => &OUTSIDE_ZONE,
        FaultKind::NotImported => &NOT_IMPORTED,
    };
    let (at, message) = (fault.at.clone(), fault.message.clone());
    let draft = if fault.kind == FaultKind::Selector {
        // The schema's own finding on an unknown operator must not silence this one.
        let stops = reporter.compiles;
        reporter
            .findings
            .report(rule, at, message)
            .stops_render(stops)
    } else {
        reporter.report(rule, at, message)
    };
    draft.help(&fault.help).covers();
}
