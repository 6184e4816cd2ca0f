//! Whether the addresses that a zone gives its nameservers are those of its servers.

use std::net::IpAddr;

use super::{DnsContext, DnsReporter, ZoneContext};
use crate::kube::Location;
use crate::rules::Severity;
use crate::systems::bindy::dns::{Data, Record, Zone};

rules! {
    /// A nameserver's address that none of the zone's servers has, while a server's own is missing from the zone.
    ///
    /// Resolvers keep asking the old address after a server has moved. This is judged where each server's Service has a
    /// `loadBalancerIP` or `externalIPs`. It is a note if the nameservers may all be outside secondaries.
    ///
    /// ```diff
    ///  kind: Bind9Instance
    ///  metadata: {name: ns1, labels: {tier: edge}}
    ///  spec:
    ///    clusterRef: ""
    ///    role: primary
    ///    bindcarConfig:
    ///      serviceSpec: {type: LoadBalancer, loadBalancerIP: 192.0.2.22}
    ///  ---
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    bind9InstancesFrom: [{selector: {}}]
    ///    nameServers:
    /// -    - {hostname: ns1.example.com., ipv4Address: 192.0.2.2}
    /// +    - {hostname: ns1.example.com., ipv4Address: 192.0.2.22}
    /// ```
    STALE = "dns-stale-glue", Warning;
}

struct ServerAddress<'a> {
    server: &'a str,
    address: IpAddr,
    at: Location,
}

pub(super) fn check(subject: &ZoneContext, input: &DnsContext, reporter: &mut DnsReporter) {
    let Some(fixed) = fixed_addresses(subject, input) else {
        return;
    };
    let glue = glue(subject.zone);
    let (current, stale): (Vec<_>, Vec<_>) = glue
        .iter()
        .partition(|(address, _)| fixed.iter().any(|own| own.address == *address));
    let mut unlisted: Vec<_> = fixed
        .iter()
        .filter(|own| glue.iter().all(|(address, _)| *address != own.address))
        .collect();
    let mut fleets = subject.servers.iter().map(|id| &input.fleets[id.fleet]);
    let may_be_hidden = current.is_empty() && fleets.any(|fleet| fleet.allows_transfers());
    for (address, record) in stale {
        let mut candidates = unlisted.iter();
        let Some(position) = candidates.position(|own| own.address.is_ipv4() == address.is_ipv4())
        else {
            continue;
        };
        let moved = unlisted.remove(position);
        let may_be_translated = is_private(moved.address) && !is_private(address);
        let severity = if may_be_hidden || may_be_translated {
            Severity::Note
        } else {
            Severity::Warning
        };
        let message = format!(
            "{} has the address {address}, which no server of the zone has",
            record.owner
        );
        reporter
            .report_as(severity, &STALE, record.source.data(), message)
            .related(
                &moved.at,
                format!("no nameserver has this address of {}", moved.server),
            )
            .help(format!(
                "write {}, here and at the parent zone's registrar",
                moved.address
            ));
    }
}

/// `None` unless each server of the zone has one.
fn fixed_addresses<'a>(
    subject: &ZoneContext,
    input: &'a DnsContext,
) -> Option<Vec<ServerAddress<'a>>> {
    let mut all = Vec::new();
    for id in &subject.servers {
        let server = id.of(input.fleets).1;
        let own = server.fixed_addresses(input.options);
        if own.is_empty() {
            return None;
        }
        all.extend(own.into_iter().map(|(address, at)| ServerAddress {
            server: &server.name,
            address,
            at,
        }));
    }
    Some(all)
}

/// The addresses of the zone's own nameservers, as far as it holds them.
fn glue(zone: &Zone) -> Vec<(IpAddr, &Record)> {
    let mut glue: Vec<(IpAddr, &Record)> = Vec::new();
    for nameserver in zone.at(&zone.apex) {
        let Data::Ns(host) = &nameserver.data else {
            continue;
        };
        for record in zone.at(host) {
            let address = match record.data {
                Data::A(address) => IpAddr::from(address),
                Data::Aaaa(address) => IpAddr::from(address),
                _ => continue,
            };
            if glue.iter().all(|(known, _)| *known != address) {
                glue.push((address, record));
            }
        }
    }
    glue
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_private(),
        IpAddr::V6(address) => address.is_unique_local(),
    }
}
