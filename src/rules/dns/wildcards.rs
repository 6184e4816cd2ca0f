//! Names that a wildcard was meant to answer for, and does not.

use std::collections::BTreeSet;

use super::DnsReporter;
use crate::systems::bindy::dns::{Lookup, Name, Record, Rtype, Zone, name};

rules! {
    /// A record that takes a host's name out of a wildcard's reach, so that the host has no address.
    ///
    /// A wildcard answers only for names that do not exist, and a name exists once there is any record at or below it.
    /// The records of mail and of SRV services name no host, and are not reported.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: ARecord
    ///  spec: {name: "*.apps", ipv4Addresses: [192.0.2.80]}
    ///  ---
    ///  kind: TXTRecord
    ///  spec: {name: _acme-challenge.till.apps, text: [token]}
    /// +---
    /// +kind: ARecord
    /// +spec: {name: till.apps, ipv4Addresses: [192.0.2.80]}
    /// ```
    HIDES = "dns-name-hides-wildcard", Warning;
}

/// Labels below which a name says something of a mail domain, which need not be a host.
const MAIL_LABELS: [&str; 6] = ["_domainkey", "_dmarc", "_mta-sts", "_smtp", "_bimi", "_spf"];

pub(super) fn check(zone: &Zone, reporter: &mut DnsReporter) {
    if zone.is_partial || !zone.nodes().any(|node| name::is_wildcard(&node[0].owner)) {
        return;
    }
    let mut judged = BTreeSet::new();
    for record in zone
        .records()
        .iter()
        .filter(|record| is_about_a_host(record))
    {
        let host = host_of(&record.owner);
        if !zone.holds(&host) || !lacks_address(zone, &host) || !judged.insert(host.clone()) {
            continue;
        }
        let Some(wildcard) = hidden_wildcard(zone, &host) else {
            continue;
        };
        let message = format!(
            "{host} gets no address from {}: this record makes the name exist",
            wildcard.owner
        );
        reporter
            .report(&HIDES, record.source.owner(), message)
            .related(&wildcard.source.owner(), "the wildcard")
            .help(format!("give {host} an address of its own"));
    }
}

fn is_about_a_host(record: &Record) -> bool {
    let owner = &record.owner;
    !matches!(record.rtype(), Rtype::MX | Rtype::SRV | Rtype::PTR)
        && !record.data.is_spf()
        && !MAIL_LABELS
            .iter()
            .any(|label| name::has_label(owner, label))
}

/// The name less the labels that stand for a service, as in `_443._tcp.www`.
fn host_of(owner: &Name) -> Name {
    let service = name::lineage(owner).filter(|above| above.first().as_slice().starts_with(b"_"));
    let above_service = service.last().and_then(|last| name::lineage(&last).nth(1));
    above_service.unwrap_or_else(|| owner.clone())
}

fn gives_address(record: &Record) -> bool {
    record.is_address() || record.rtype() == Rtype::CNAME
}

/// A name with a wildcard below it is a parent of hosts, and one that takes mail need not be a host.
fn lacks_address(zone: &Zone, host: &Name) -> bool {
    let mut own = zone.at(host).iter();
    !name::is_wildcard(host)
        && !matches!(zone.look_up(host), Lookup::Referred)
        && !own.any(|record| gives_address(record) || record.rtype() == Rtype::MX)
        && zone.wildcard_below(host).is_empty()
}

/// The record that would give the host its address, if its name did not exist.
fn hidden_wildcard<'a>(zone: &'a Zone, host: &Name) -> Option<&'a Record> {
    let mut parents = name::lineage(host)
        .skip(1)
        .take_while(|above| zone.holds(above));
    let closest = parents
        .find(|above| !zone.at(above).is_empty() || !zone.wildcard_below(above).is_empty())?;
    zone.wildcard_below(&closest)
        .iter()
        .find(|record| gives_address(record))
}
