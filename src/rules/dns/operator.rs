//! Where the Bindy operator would serve something else than the objects say.

use super::{DnsContext, DnsReporter};
use crate::systems::bindy::GROUP;
use crate::systems::bindy::dns::{Data, RecordSource, Rtype, Zone};
use crate::systems::bindy::zones::{
    ALLOW_NAMESPACES, Consent, DEFAULT_TTL, DnsZone, MAX_STRING, imported,
};
use crate::wording::count;
use crate::yaml::path;

rules! {
    /// Something that the Bindy operator serves otherwise than it is written. Only in mode `operator`.
    ///
    /// It keeps one of the objects that share a name and type, gives a record with no `ttl` 300 seconds whatever its zone
    /// says, and ignores `clusterRef`. It does not split a long TXT string, and takes only plain CAA records. It knows
    /// neither `Record` nor `strew.dev/zone-file`. A compiled zone has none of these limits.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    ttl: 3600
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: ARecord
    ///  spec:
    ///    name: www
    ///    ipv4Addresses: [192.0.2.80]
    /// +  ttl: 3600
    ///  # file: strew.yaml
    ///  bindy: {mode: operator}
    /// ```
    DIFFERS = "dns-operator-differs", Warning;
}

const COMPILE_IT: &str =
    "use the operator's record kinds, or serve the zone with `--compile-zones`";

pub(super) fn check(input: &DnsContext, reporter: &mut DnsReporter) {
    if input.options.generates() {
        return;
    }
    for zone in &input.zones.declared {
        servers(zone, input, reporter);
        inherited_ttl(zone, input, reporter);
        zone_file(zone, reporter);
        if let Some(contents) = &zone.contents {
            merged_sets(contents, reporter);
        }
    }
    for record in &input.zones.records {
        if reporter.findings.manifests[record.id].group() != GROUP {
            let message = "the operator does not serve this kind, which is strew's own".into();
            reporter
                .report(&DIFFERS, record.id.at(path!["kind"]), message)
                .help(COMPILE_IT);
        }
        for (data, source) in &record.data {
            long_strings(data, source, reporter);
            caa(data, source, reporter);
        }
    }
}

fn servers(zone: &DnsZone, input: &DnsContext, reporter: &mut DnsReporter) {
    let spec = &zone.object.spec;
    let has_selectors = spec.instances_from.iter().flatten().next().is_some();
    let has_cluster = !spec.cluster_ref.as_deref().unwrap_or_default().is_empty();
    if has_cluster && (!has_selectors || zone.chosen.iter().any(|choice| !choice.by_selector)) {
        let message = format!(
            "the operator ignores `clusterRef`, so it adds no server to {}",
            zone.title()
        );
        reporter
            .report(&DIFFERS, zone.object.at(path!["clusterRef"]), message)
            .help("select the label `bindy.firestoned.io/cluster` under `bind9InstancesFrom`");
    }
    if let Some(chosen) = zone
        .chosen
        .iter()
        .find(|choice| choice.consent == Consent::OfCluster)
    {
        let fleet = &input.fleets[chosen.id.fleet];
        let message = format!(
            "the operator does not pass this annotation on to the servers of {}",
            fleet.title()
        );
        let annotation = path!["metadata", "annotations", ALLOW_NAMESPACES];
        reporter
            .report(&DIFFERS, fleet.id.at(annotation), message)
            .related(&zone.object.name_at(), "a zone of another namespace")
            .help("annotate each Bind9Instance, or move the zone into their namespace");
    }
}

fn zone_file(zone: &DnsZone, reporter: &mut DnsReporter) {
    if zone.object.annotations.contains_key(imported::ZONE_FILE) {
        let message = "the operator does not read this zone file".into();
        reporter
            .report(&DIFFERS, imported::annotation_at(&zone.object), message)
            .help(COMPILE_IT);
    }
}

fn inherited_ttl(zone: &DnsZone, input: &DnsContext, reporter: &mut DnsReporter) {
    let Some(ttl) = zone
        .object
        .spec
        .ttl
        .filter(|ttl| *ttl != i64::from(DEFAULT_TTL))
    else {
        return;
    };
    let records = zone
        .records
        .iter()
        .map(|number| &input.zones.records[*number]);
    let without: Vec<_> = records.filter(|record| record.ttl.is_none()).collect();
    if let Some(first) = without.first() {
        let message = format!(
            "the operator serves {} with the TTL {DEFAULT_TTL}, not {ttl}: records do not inherit it",
            count(without.len(), "record")
        );
        reporter
            .report(&DIFFERS, zone.object.at(path!["ttl"]), message)
            .related(&first.id.at(path!["metadata", "name"]), "such as this one")
            .help("give each record its own `ttl`");
    }
}

fn merged_sets(zone: &Zone, reporter: &mut DnsReporter) {
    // Two aliases are wrong whoever serves them.
    for set in zone.sets().filter(|set| set[0].rtype() != Rtype::CNAME) {
        let Some(own) = set
            .iter()
            .find(|record| matches!(record.source, RecordSource::Object { .. }))
        else {
            continue;
        };
        let kept = set
            .iter()
            .filter(|record| record.source.object() == own.source.object());
        let replaced = set
            .iter()
            .find(|other| kept.clone().all(|record| record.data != other.data));
        if let Some(other) = replaced {
            let message = format!(
                "the operator keeps the {} records of only one object at {}",
                own.rtype(),
                own.owner
            );
            let help = if own.is_address() {
                "list all the addresses in one object"
            } else {
                "keep one, or serve the zone with `--compile-zones`, which merges them"
            };
            reporter
                .report(&DIFFERS, own.source.owner(), message)
                .related(&other.source.owner(), "each replaces the other")
                .help(help);
        }
    }
}

fn long_strings(data: &Data, source: &RecordSource, reporter: &mut DnsReporter) {
    if data.rtype() != Rtype::TXT {
        return;
    }
    let at = source.data();
    let strings = reporter.findings.written(&at).items();
    if let Some(index) = strings
        .iter()
        .position(|string| string.text().len() > MAX_STRING)
    {
        let message = format!("the operator fails on a string of more than {MAX_STRING} bytes");
        reporter
            .report(&DIFFERS, at.then(index), message)
            .help("split it into several items of `text`");
    }
}

fn caa(data: &Data, source: &RecordSource, reporter: &mut DnsReporter) {
    let Data::Caa(caa) = data else {
        return;
    };
    let (field, message) = match caa.tag().to_string().as_str() {
        "issue" | "issuewild" if caa.value().contains(&b';') => (
            "value",
            "the operator takes a bare domain here, or an empty value for no authority",
        ),
        "issuemail" | "issuevmc" | "contactemail" | "contactphone" => (
            "tag",
            "the operator takes only the tags `issue`, `issuewild` and `iodef`",
        ),
        _ => return,
    };
    reporter
        .report(&DIFFERS, source.field(field, None), message.into())
        .help("change it, or serve the zone with `--compile-zones`");
}
