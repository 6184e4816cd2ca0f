//! What named refuses in a zone whose every line it can read. It runs on, and the whole zone gets SERVFAIL.

use super::{Author, DnsReporter, ZoneContext, error_if};
use crate::rules::Severity;
use crate::systems::bindy::BindyOptions;
use crate::systems::bindy::dns::{
    Data, Lookup, MAX_SET_BYTES, MAX_SET_RECORDS, Name, Record, Rtype, distinct, name,
};

rules! {
    /// A CNAME beside other data, beside another CNAME, or at the zone's own name.
    ///
    /// An alias stands for all of a name's data, so named refuses the zone. Case does not tell names apart.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: CNAMERecord
    ///  spec: {name: www, target: cdn.example.net.}
    ///  ---
    ///  kind: TXTRecord
    /// -spec: {name: www, text: [proof=abc]}
    /// +spec: {name: _proof.www, text: [proof=abc]}
    /// ```
    CNAME_CONFLICT = "dns-cname-conflict", Error;

    /// A name that must be a host's, and has more than letters, digits and inner hyphens.
    ///
    /// named refuses the zone, although `named-checkzone` only warns. This holds for the names of A, AAAA and MX records,
    /// and for the targets of MX, NS, SRV and, in a reverse zone, PTR records. It is a note for a hand-written zone under
    /// options of your own, which may set `check-names`.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: ARecord
    /// -spec: {name: build_01, ipv4Addresses: [192.0.2.7]}
    /// +spec: {name: build-01, ipv4Addresses: [192.0.2.7]}
    /// ```
    HOST_NAME = "dns-host-name", Error;

    /// A nameserver of the zone that lies inside it, and has no address or is an alias.
    ///
    /// named refuses the zone. Where a DNSZone has no `nameServers`, the operator looks the addresses up in the cluster;
    /// a compiled zone must state them.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    nameServers:
    ///      - hostname: ns2.example.com.
    /// +      ipv4Address: 192.0.2.53
    /// ```
    NAMESERVER_ADDRESS = "dns-nameserver-address", Error;

    /// A hand-written zone that lacks its SOA or its NS records, or has two SOA records.
    ///
    /// named refuses it. A first line that names another zone has the same effect.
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
    /// +    @ NS ns.example.net.
    /// ```
    APEX = "dns-incomplete-apex", Error;

    /// A wildcard that is delegated, or a `*` that is no wildcard.
    ///
    /// named refuses NS records at a wildcard. A `*` stands for other names only as the whole first label; elsewhere it
    /// is a character like any other, and this is a warning.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: NSRecord
    /// -spec: {name: "*.dev", nameserver: ns.example.net.}
    /// +spec: {name: dev, nameserver: ns.example.net.}
    /// ```
    WILDCARD = "dns-wildcard", Error;

    /// More than 100 records, or more than 64 KiB, under one name and type.
    ///
    /// named refuses the zone, and of too many records `named-checkzone` says nothing. It is a note for a hand-written zone
    /// under options of your own, which may raise the limit.
    SET_TOO_LARGE = "dns-record-set-too-large", Error;

    /// A DS record at the zone's own name, or two DNAME records at one name.
    ///
    /// named refuses the zone. A zone's DS record belongs in its parent, beside the NS records that delegate it.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  apiVersion: strew.dev/v1
    ///  kind: Record
    ///  spec:
    /// -  name: "@"
    /// +  name: shop
    ///    type: DS
    ///    data: [12345 13 1 0123456789abcdef0123456789abcdef01234567]
    /// ```
    MISPLACED = "dns-misplaced-record", Error;

    /// Records of one name and type with different TTLs.
    ///
    /// An answer has one TTL, and named picks it by the order of the lines. A record with none has the zone's, as do the
    /// NS and address records that `nameServers` stands for. In a hand-written file this is a warning.
    ///
    /// ```diff
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    recordsFrom: [{selector: {}}]
    ///  ---
    ///  kind: TXTRecord
    ///  spec: {name: "@", text: [proof=abc], ttl: 3600}
    ///  ---
    ///  kind: TXTRecord
    /// -spec: {name: "@", text: [v=spf1 -all]}
    /// +spec: {name: "@", text: [v=spf1 -all], ttl: 3600}
    /// ```
    TTL_MISMATCH = "dns-ttl-mismatch", Error;
}

pub(super) fn check(subject: &ZoneContext, options: &BindyOptions, reporter: &mut DnsReporter) {
    let of_names = severity_under(subject, "check-names");
    let of_sizes = severity_under(subject, "max-records-per-type");
    apex(subject, reporter);
    nameservers(subject, options, reporter);
    for node in subject.zone.nodes() {
        cname_conflict(node, &subject.zone.apex, reporter);
    }
    for set in subject.zone.sets() {
        if let Some(severity) = of_names {
            host_names(set, severity, reporter);
        }
        if let Some(severity) = of_sizes {
            size(set, severity, reporter);
        }
        wildcard(&set[0], reporter);
        misplaced(set, &subject.zone.apex, reporter);
        // The operator keeps one object of a set, which has a finding of its own.
        if subject.is_written() || options.generates() {
            ttls(set, subject, options, reporter);
        }
    }
}

/// How grave a breach is of the limit that this option of named's sets. `None` if the zone lifts it.
fn severity_under(subject: &ZoneContext, option: &str) -> Option<Severity> {
    let Author::Hand(zone) = subject.author else {
        return Some(Severity::Error);
    };
    match zone.declaration.option(option) {
        None if zone.has_own_options => Some(Severity::Note),
        None | Some("fail") => Some(Severity::Error),
        Some(_) => None,
    }
}

fn apex(subject: &ZoneContext, reporter: &mut DnsReporter) {
    let (Author::Hand(written), zone) = (subject.author, subject.zone) else {
        return;
    };
    let own = zone.at(&zone.apex);
    if let Some(second) = distinct(own)
        .filter(|record| record.rtype() == Rtype::SOA)
        .nth(1)
    {
        let message = format!("the zone {} has two SOA records", zone.apex);
        reporter
            .report(&APEX, second.source.data(), message)
            .help("keep one");
    }
    let lacking = [Rtype::SOA, Rtype::NS]
        .into_iter()
        .find(|rtype| own.iter().all(|record| record.rtype() != *rtype));
    if let (Some(rtype), false) = (lacking, zone.is_partial) {
        let message = format!(
            "the zone {} has no {rtype} record at its own name",
            zone.apex
        );
        reporter
            .report(&APEX, written.declared_at.clone(), message)
            .help("add one to its file, with the name `@`");
    }
}

fn nameservers(subject: &ZoneContext, options: &BindyOptions, reporter: &mut DnsReporter) {
    let zone = subject.zone;
    for record in distinct(zone.at(&zone.apex)) {
        let Data::Ns(host) = &record.data else {
            continue;
        };
        let found = match zone.holds(host).then(|| zone.look_up(host)) {
            Some(Lookup::Found(found)) => found,
            Some(Lookup::Nothing) => &[],
            Some(Lookup::Referred) | None => continue,
        };
        if found.iter().any(Record::is_address) {
            continue;
        }
        let at = record.source.data();
        if let Some(alias) = found.iter().find(|record| record.rtype() == Rtype::CNAME) {
            reporter
                .report(
                    &NAMESERVER_ADDRESS,
                    at,
                    format!("the nameserver {host} is an alias"),
                )
                .related(&alias.source.owner(), "its CNAME")
                .help("give it an address in place of the CNAME");
        } else if !zone.is_partial && !subject.operator_may_address(host, options) {
            // Under the operator, its record may be deployed from elsewhere.
            let severity = error_if(subject.is_written() || options.compiles());
            let message = format!("the nameserver {host} is inside the zone, and has no address");
            let help = if subject.is_written() {
                "add an A or AAAA record for it"
            } else {
                "list it under `nameServers` with an `ipv4Address`, or add an ARecord for it"
            };
            reporter
                .report_as(severity, &NAMESERVER_ADDRESS, at, message)
                .help(help);
        }
    }
}

fn cname_conflict(node: &[Record], apex: &Name, reporter: &mut DnsReporter) {
    let Some(alias) = node.iter().find(|node| node.rtype() == Rtype::CNAME) else {
        return;
    };
    let conflicting = node.iter().find(|other| match other.rtype() {
        Rtype::RRSIG | Rtype::NSEC | Rtype::KEY | Rtype::SIG | Rtype::NXT => false,
        _ => other.data != alias.data,
    });
    let Some(other) = conflicting else {
        return;
    };
    let owner = &alias.owner;
    let (message, help) = if owner == apex {
        (
            format!("{owner} is the zone's own name, and cannot be an alias"),
            "give it A and AAAA records instead",
        )
    } else if other.rtype() == Rtype::CNAME {
        (
            format!("{owner} is an alias of two names"),
            "keep one of the two",
        )
    } else {
        (
            format!("{owner} is an alias, and has {} data too", other.rtype()),
            "move the other record to the alias's target, or to another name",
        )
    };
    reporter
        .report(&CNAME_CONFLICT, alias.source.owner(), message)
        .related(
            &other.source.owner(),
            format!("its {} record", other.rtype()),
        )
        .help(help);
}

/// named makes exceptions for Active Directory's global catalog, and for the names that SPF's `exists` asks for.
fn has_valid_owner(record: &Record) -> bool {
    const SPF_LABELS: [&str; 3] = ["_spf", "_spf_verify", "_spf_rate"];
    let (owner, rtype) = (&record.owner, record.rtype());
    !matches!(rtype, Rtype::A | Rtype::AAAA | Rtype::MX)
        || name::is_host_after(owner, usize::from(name::is_wildcard(owner)))
        || (record.is_address()
            && name::starts_with(owner, &["gc", "_msdcs"])
            && name::is_host_after(owner, 2))
        || (rtype == Rtype::A && SPF_LABELS.iter().any(|label| name::has_label(owner, label)))
}

/// Whether the name is below `in-addr.arpa`, `ip6.arpa` or `ip6.int`, and not one that DNS-SD browses by.
fn stands_for_an_address(owner: &Name) -> bool {
    let trees = [
        ["in-addr", "arpa", ""],
        ["ip6", "arpa", ""],
        ["ip6", "int", ""],
    ];
    let browsing = ["b", "db", "r", "dr", "lb"];
    name::lineage(owner).any(|above| trees.iter().any(|tree| name::starts_with(&above, tree)))
        && !browsing
            .iter()
            .any(|label| name::starts_with(owner, &[label, "_dns-sd", "_udp"]))
}

/// The name in its data that must be a host's.
fn host_in_data(record: &Record) -> Option<&Name> {
    match &record.data {
        Data::Cname(_) => None,
        Data::Ptr(_) if !stands_for_an_address(&record.owner) => None,
        Data::Soa(soa) if !name::is_host_after(soa.rname(), 1) => Some(soa.rname()),
        Data::Soa(soa) => Some(soa.mname()),
        data => data.target(),
    }
}

fn host_names(set: &[Record], severity: Severity, reporter: &mut DnsReporter) {
    const HELP: &str = "use only letters, digits and inner hyphens in each label";
    let (first, rtype) = (&set[0], set[0].rtype());
    if !has_valid_owner(first) {
        let message = format!(
            "{} is not a host name, which named demands of {rtype} records",
            first.owner
        );
        reporter
            .report_as(severity, &HOST_NAME, first.source.owner(), message)
            .help(HELP);
    }
    for record in set {
        if let Some(host) = host_in_data(record).filter(|host| !name::is_host(host)) {
            let message =
                format!("{host} is not a host name, which named demands in {rtype} records");
            reporter
                .report_as(severity, &HOST_NAME, record.source.data(), message)
                .help(HELP);
        }
    }
}

fn size(set: &[Record], severity: Severity, reporter: &mut DnsReporter) {
    let (first, last) = (&set[0], &set[set.len() - 1]);
    let (owner, rtype) = (&first.owner, first.rtype());
    let count = distinct(set).count();
    let bytes: usize = distinct(set).map(|record| record.data.stored_size()).sum();
    let message = if count > MAX_SET_RECORDS {
        format!("{owner} has {count} {rtype} records, and named takes {MAX_SET_RECORDS}")
    } else if bytes > MAX_SET_BYTES {
        format!(
            "the {rtype} records of {owner} hold {bytes} bytes, and named takes {MAX_SET_BYTES}"
        )
    } else {
        return;
    };
    // The whole list, so that this stands in for the schema's limit on its length.
    let mut at = last.source.data();
    if last.is_address() && at.path.field().ends_with("Addresses") {
        at.path.pop();
    }
    let draft = reporter
        .report_as(severity, &SET_TOO_LARGE, at, message)
        .covers();
    let other = set
        .iter()
        .find(|record| record.source.object() != last.source.object());
    let draft = draft.help("remove some, or divide them among several names");
    if let Some(other) = other {
        draft.related(&other.source.data(), "more of them");
    }
}

fn misplaced(set: &[Record], apex: &Name, reporter: &mut DnsReporter) {
    let first = &set[0];
    if first.rtype() == Rtype::DS && first.owner == *apex {
        let message = format!("the zone {apex} cannot hold its own DS record");
        reporter
            .report(&MISPLACED, first.source.owner(), message)
            .help("give it to the parent zone, or to its registrar");
    } else if let (Rtype::DNAME, Some(second)) = (first.rtype(), distinct(set).nth(1)) {
        let message = format!("{} has two DNAME records", first.owner);
        reporter
            .report(&MISPLACED, second.source.data(), message)
            .related(&first.source.data(), "the other one")
            .help("keep one of the two");
    }
}

fn wildcard(record: &Record, reporter: &mut DnsReporter) {
    let owner = &record.owner;
    let mut other_labels = owner.iter().skip(usize::from(name::is_wildcard(owner)));
    if record.rtype() == Rtype::NS && name::is_wildcard(owner) {
        let message = format!("{owner} is a wildcard, and cannot be delegated");
        reporter
            .report(&WILDCARD, record.source.owner(), message)
            .help("delegate the name above it, or each name below it");
    } else if other_labels.any(|label| label.as_slice().contains(&b'*')) && has_valid_owner(record)
    {
        let message = format!("the `*` in {owner} stands for nothing but itself");
        reporter
            .report_as(Severity::Warning, &WILDCARD, record.source.owner(), message)
            .help("a wildcard is the whole first label, as in `*.dev`");
    }
}

fn ttls(set: &[Record], subject: &ZoneContext, options: &BindyOptions, reporter: &mut DnsReporter) {
    let first = &set[0];
    let Some(other) = set.iter().find(|record| record.ttl != first.ttl) else {
        return;
    };
    if first.rtype() == Rtype::RRSIG {
        return;
    }
    let severity = error_if(options.compiles() && !subject.is_written());
    let (owner, rtype) = (&first.owner, first.rtype());
    let message = format!(
        "the {rtype} records of {owner} have the TTLs {} and {}",
        other.ttl, first.ttl
    );
    reporter
        .report_as(severity, &TTL_MISMATCH, other.source.ttl(), message)
        .related(&first.source.ttl(), format!("this one has {}", first.ttl))
        .help("give them the same TTL");
}
