//! What named serves without a word, although it is probably not what was meant.

use std::collections::BTreeSet;

use super::{DnsReporter, ZoneContext, ZoneIndex};
use crate::kube::Location;
use crate::systems::bindy::dns::{Data, Name, Record, Rtype, distinct, name};
use crate::wording::{did_you_mean, nearest};

rules! {
    /// A name that ends in the zone's name twice.
    ///
    /// The zone's name is always added to a record's `name`, and in a zone file to every name without a final dot.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: ARecord
    /// -spec: {name: www.example.com, ipv4Addresses: [192.0.2.80]}
    /// +spec: {name: www, ipv4Addresses: [192.0.2.80]}
    /// ```
    DOUBLED_ORIGIN = "dns-doubled-origin", Warning;

    /// A record that is never served, because its name is delegated or lies in another zone of the same servers.
    ///
    /// Only the addresses of the nameservers belong below a delegation.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: NSRecord
    ///  spec: {name: dev, nameserver: ns.example.net.}
    ///  ---
    ///  kind: ARecord
    /// -spec: {name: api.dev, ipv4Addresses: [192.0.2.80]}
    /// +spec: {name: api-dev, ipv4Addresses: [192.0.2.80]}
    /// ```
    HIDDEN = "dns-hidden-record", Warning;

    /// Two SPF records at one name.
    ///
    /// A receiving mail server takes that as a permanent error, and uses neither.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: TXTRecord
    /// -spec: {name: "@", text: [v=spf1 mx -all]}
    /// ----
    /// -kind: TXTRecord
    /// -spec: {name: "@", text: ["v=spf1 include:example.net -all"]}
    /// +spec: {name: "@", text: ["v=spf1 mx include:example.net -all"]}
    /// ```
    TWO_SPF = "dns-two-spf-records", Warning;

    /// A CAA record with an unknown tag, or with flags other than 0 and 128.
    ///
    /// Certificate authorities ignore an unknown tag, so it restricts nothing; with the flag 128 none of them issues.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: CAARecord
    /// -spec: {name: "@", flags: 0, tag: isue, value: ca.example.net}
    /// +spec: {name: "@", flags: 0, tag: issue, value: ca.example.net}
    /// ```
    CAA = "dns-caa", Warning;

    /// SOA timers that work against each other.
    ///
    /// A secondary drops the zone after `expire`, so that must leave time for a check and a retry. `retry` is meant to be
    /// the shorter wait, and a missing name should not be remembered for more than a day.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    soaRecord:
    ///      primaryNs: ns.example.net.
    ///      adminEmail: hostmaster.example.com.
    ///      serial: 1
    ///      refresh: 3600
    ///      retry: 600
    /// -    expire: 600
    /// +    expire: 604800
    ///      negativeTtl: 300
    /// ```
    SOA_TIMERS = "dns-soa-timers", Warning;
}

/// Those that every authority knows, then the rest of IANA's list.
const CAA_TAGS: [&str; 7] = [
    "issue",
    "issuewild",
    "iodef",
    "issuemail",
    "issuevmc",
    "contactemail",
    "contactphone",
];

pub(super) fn check<'a>(
    subject: &'a ZoneContext<'a>,
    neighbours: &ZoneIndex<'a>,
    reporter: &mut DnsReporter,
) {
    soa_timers(subject, reporter);
    hidden(subject, neighbours, reporter);
    for set in subject.zone.sets() {
        doubled_origin(set, subject, reporter);
        match set[0].rtype() {
            Rtype::TXT => two_spf(set, reporter),
            Rtype::CAA => set.iter().for_each(|record| caa(record, reporter)),
            _ => {}
        }
    }
}

fn doubled_origin(set: &[Record], subject: &ZoneContext, reporter: &mut DnsReporter) {
    let apex = &subject.zone.apex;
    if name::repeats(&set[0].owner, apex) {
        report_doubled(&set[0].owner, set[0].source.owner(), subject, reporter);
    }
    for record in set {
        if let Some(target) = record.data.target()
            && name::repeats(target, apex)
        {
            report_doubled(target, record.source.data(), subject, reporter);
        }
    }
}

fn report_doubled(name: &Name, at: Location, subject: &ZoneContext, reporter: &mut DnsReporter) {
    let help = match subject.is_written() {
        true => "add a final dot, or leave the zone's name out",
        false => "leave the zone's name out, or write `@` for the zone itself",
    };
    reporter
        .report(&DOUBLED_ORIGIN, at, format!("this name is {name}"))
        .related(&subject.declared_at(), "the zone, whose name is added")
        .help(help);
}

fn hidden<'a>(
    subject: &'a ZoneContext<'a>,
    neighbours: &ZoneIndex<'a>,
    reporter: &mut DnsReporter,
) {
    let zone = subject.zone;
    let delegations = zone
        .records()
        .iter()
        .filter(|record| record.rtype() == Rtype::NS);
    let nameservers = BTreeSet::from_iter(delegations.filter_map(|record| record.data.target()));
    let has_zone_below = neighbours.has_zone_below(&zone.apex);
    // Each name comes right before those below it.
    let mut delegation: Option<&Record> = None;
    for node in zone.nodes().filter(|node| node[0].owner != zone.apex) {
        let owner = &node[0].owner;
        if !delegation.is_some_and(|record| owner.ends_with(&record.owner)) {
            delegation = node.iter().find(|record| record.rtype() == Rtype::NS);
        }
        let (cut, at, why) = if let Some(ns) = delegation {
            (&ns.owner, ns.source.owner(), "is delegated")
        } else if has_zone_below
            && let Some(child) = neighbours.zone_of(owner, subject)
            && child.zone.apex != zone.apex
        {
            (
                &child.zone.apex,
                child.declared_at(),
                "is a zone of its own",
            )
        } else {
            continue;
        };
        let unserved = node.iter().find(|record| match record.rtype() {
            Rtype::A | Rtype::AAAA => !nameservers.contains(owner),
            Rtype::NS | Rtype::DS | Rtype::NSEC | Rtype::RRSIG => owner != cut,
            _ => true,
        });
        if let Some(record) = unserved {
            let message = format!(
                "this {} record of {owner} is never served: {cut} {why}",
                record.rtype()
            );
            reporter
                .report(&HIDDEN, record.source.owner(), message)
                .related(&at, "here")
                .help(format!("move it into the zone {cut}"));
        }
    }
}

fn two_spf(set: &[Record], reporter: &mut DnsReporter) {
    let mut policies = distinct(set).filter(|record| record.data.is_spf());
    if let (Some(first), Some(second)) = (policies.next(), policies.next()) {
        reporter
            .report(
                &TWO_SPF,
                second.source.data(),
                format!("{} has two SPF records", first.owner),
            )
            .related(&first.source.data(), "the other one")
            .help("join their mechanisms in one record");
    }
}

fn caa(record: &Record, reporter: &mut DnsReporter) {
    let Data::Caa(caa) = &record.data else {
        return;
    };
    let tag = caa.tag().to_string().to_ascii_lowercase();
    if !CAA_TAGS.contains(&tag.as_str()) {
        let help = match nearest(&tag, CAA_TAGS) {
            Some(meant) => did_you_mean(meant),
            None => "use `issue`, `issuewild` or `iodef`".into(),
        };
        reporter
            .report(
                &CAA,
                record.source.data(),
                format!("no authority knows the CAA tag `{tag}`"),
            )
            .help(help);
    }
    let flags = caa.flags().bits();
    if !matches!(flags, 0 | 128) {
        reporter
            .report(
                &CAA,
                record.source.field("flags", None),
                format!("the CAA flags {flags} set a reserved bit"),
            )
            .help("use 0, or 128 to mark the record as critical");
    }
}

fn soa_timers(subject: &ZoneContext, reporter: &mut DnsReporter) {
    const DAY: u64 = 86_400;
    let Some((soa, record)) = subject.zone.soa() else {
        return;
    };
    let [refresh, retry, expire, negative] =
        [soa.refresh(), soa.retry(), soa.expire(), soa.minimum()]
            .map(|time| u64::from(time.as_secs()));
    let (field, message, help) = if expire < refresh + retry {
        (
            "expire",
            format!(
                "a secondary drops the zone after {expire} seconds, before it has tried twice to refresh it"
            ),
            "let it expire after a week or more",
        )
    } else if retry > refresh {
        (
            "retry",
            "a secondary waits longer after a failed check than after a good one".into(),
            "make the retry time shorter than the refresh time",
        )
    } else if negative > DAY {
        (
            "negativeTtl",
            format!("resolvers may remember for {negative} seconds that a name does not exist"),
            "use an hour or less",
        )
    } else {
        return;
    };
    let mut at = record.source.data();
    if !subject.is_written() {
        at = at.then(field);
    }
    reporter.report(&SOA_TIMERS, at, message).help(help);
}
