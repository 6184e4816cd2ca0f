//! Where CNAME, MX, SRV and NS records lead.

use std::net::Ipv4Addr;

use super::{DnsReporter, ZoneContext, ZoneIndex};
use crate::systems::bindy::BindyOptions;
use crate::systems::bindy::dns::{Data, Lookup, Name, Record, Rtype, name};
use crate::wording::list;

rules! {
    /// Aliases that lead back to themselves.
    ///
    /// named loads them without a word, and no resolver gets an answer.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: CNAMERecord
    ///  spec: {name: www, target: shop.example.com.}
    ///  ---
    ///  kind: CNAMERecord
    /// -spec: {name: shop, target: www.example.com.}
    /// +spec: {name: shop, target: shop.example.net.}
    /// ```
    LOOP = "dns-cname-loop", Error;

    /// An alias of a name that has no record, in a zone of the same servers.
    ///
    /// A name in any other zone is not judged.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: ARecord
    ///  spec: {name: web, ipv4Addresses: [192.0.2.80]}
    ///  ---
    ///  kind: CNAMERecord
    /// -spec: {name: www, target: wbe.example.com.}
    /// +spec: {name: www, target: web.example.com.}
    /// ```
    DANGLING = "dns-dangling-cname", Warning;

    /// An MX, SRV or delegating NS record whose target is an alias, has no address, or is itself an address.
    ///
    /// named loads it, but mail servers and resolvers may give up. A delegation to a nameserver below the delegated name
    /// needs that server's address, the glue, in this zone.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: MXRecord
    ///  spec: {name: "@", priority: 10, mailServer: mail.example.com.}
    /// +---
    /// +kind: ARecord
    /// +spec: {name: mail, ipv4Addresses: [192.0.2.25]}
    /// ```
    NO_ADDRESS = "dns-target-without-address", Warning;
}

/// Resolvers give up on far shorter chains.
const LONGEST_CHAIN: usize = 64;

pub(super) fn check<'a>(
    subject: &'a ZoneContext<'a>,
    neighbours: &ZoneIndex<'a>,
    options: &BindyOptions,
    reporter: &mut DnsReporter,
) {
    let resolver = NameResolver {
        subject,
        neighbours,
        options,
    };
    for record in subject.zone.records() {
        let Some(target) = record.data.target() else {
            continue;
        };
        // A doubled origin has a finding of its own, and a lone dot says that there is no such service.
        if name::repeats(target, &subject.zone.apex) || target.is_root() {
            continue;
        }
        match record.rtype() {
            Rtype::CNAME => resolver.alias(record, target, reporter),
            Rtype::MX | Rtype::SRV => resolver.host(record, target, reporter),
            Rtype::NS if record.owner != subject.zone.apex => {
                resolver.delegation(record, target, reporter)
            }
            _ => {}
        }
    }
}

struct NameResolver<'r, 'a> {
    subject: &'a ZoneContext<'a>,
    neighbours: &'r ZoneIndex<'a>,
    options: &'r BindyOptions,
}

impl<'a> NameResolver<'_, 'a> {
    /// The records that answer for a name, if the input shows them all.
    fn records(&self, name: &Name) -> Option<&'a [Record]> {
        let home = self.neighbours.zone_of(name, self.subject)?;
        if home.operator_may_address(name, self.options) {
            return None;
        }
        match home.zone.look_up(name) {
            Lookup::Found(records) => Some(records),
            Lookup::Nothing if !home.zone.is_partial => Some(&[]),
            Lookup::Nothing | Lookup::Referred => None,
        }
    }

    fn alias(&self, record: &'a Record, target: &Name, reporter: &mut DnsReporter) {
        if self.records(target).is_some_and(<[Record]>::is_empty) {
            let message = format!(
                "{} is an alias of {target}, which has no record",
                record.owner
            );
            let home = self.neighbours.zone_of(target, self.subject);
            let draft = reporter
                .report(&DANGLING, record.source.data(), message)
                .help("correct the target, or add a record for it");
            if let Some(home) = home {
                draft.related(&home.declared_at(), "the zone that would hold it");
            }
        } else if let Some(members) = self.loop_through(record)
            && members.iter().all(|other| record.owner <= other.owner)
        {
            let names = list(members.iter().map(|member| &member.owner));
            let mut draft = reporter
                .report(
                    &LOOP,
                    record.source.data(),
                    format!("these aliases form a loop: {names}"),
                )
                .help("point one of them at a name that has data");
            if let [_, .., last] = members[..] {
                draft = draft.related(&last.source.data(), "this leads back");
            }
            draft.label("this never ends in an answer");
        }
    }

    /// The aliases that lead from `start` back to it, with `start` first.
    fn loop_through(&self, start: &'a Record) -> Option<Vec<&'a Record>> {
        let mut chain = vec![start];
        while chain.len() <= LONGEST_CHAIN {
            let found = self.records(chain.last()?.data.target()?)?;
            let next = found
                .iter()
                .find(|record| matches!(record.data, Data::Cname(_)))?;
            if std::ptr::eq(next, start) {
                return Some(chain);
            }
            chain.push(next);
        }
        None
    }

    fn host(&self, record: &Record, target: &Name, reporter: &mut DnsReporter) {
        let (rtype, at) = (record.rtype(), record.source.data());
        if target.to_string().parse::<Ipv4Addr>().is_ok() {
            reporter
                .report(
                    &NO_ADDRESS,
                    at,
                    format!("{target} is read as a name, not as an address"),
                )
                .help("name a host, and give it an A record");
            return;
        }
        let Some(found) = self.records(target) else {
            return;
        };
        if let Some(alias) = found.iter().find(|record| record.rtype() == Rtype::CNAME) {
            reporter
                .report(
                    &NO_ADDRESS,
                    at,
                    format!("this {rtype} record names {target}, which is an alias"),
                )
                .related(&alias.source.owner(), "its CNAME")
                .help("name the alias's target instead");
        } else if !found.iter().any(Record::is_address) && !self.subject.zone.is_partial {
            reporter
                .report(
                    &NO_ADDRESS,
                    at,
                    format!("this {rtype} record names {target}, which has no address"),
                )
                .help("correct the name, or add an A or AAAA record for it");
        }
    }

    fn delegation(&self, record: &Record, target: &Name, reporter: &mut DnsReporter) {
        let zone = self.subject.zone;
        if !target.ends_with(&record.owner) {
            self.host(record, target, reporter);
        } else if !zone.at(target).iter().any(Record::is_address) && !zone.is_partial {
            let message = format!(
                "{} is delegated to {target}, whose address only {target} knows",
                record.owner
            );
            reporter
                .report(&NO_ADDRESS, record.source.data(), message)
                .help("add an A or AAAA record for it to this zone, as glue");
        }
    }
}
