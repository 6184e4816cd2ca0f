//! DNSSEC set-ups whose answers cannot be validated. named serves most of them, and only its log tells.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{DnsContext, DnsReporter, error_if};
use crate::kube::Location;
use crate::rules::{FindingBuilder, Rule, Severity};
use crate::systems::bindy::dns::Zone;
use crate::systems::bindy::dnssec::{BUILT_IN_POLICIES, MAX_ZONE_TTL};
use crate::systems::bindy::spec::ServerRole;
use crate::systems::bindy::zones::{DnsZone, ServerId, SigningPolicy, WrittenZone};
use crate::systems::bindy::{Fleet, Server};
use crate::yaml::path;

rules! {
    /// Servers that would sign a zone with different keys.
    ///
    /// No DS record can match them all. Without `keysFrom.secretRef` each Pod makes its own keys at each start, and when
    /// a shared key's lifetime ends each Pod makes its own successor. This is an error while zones are compiled.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata: {name: edge}
    ///  spec:
    ///    primary: {replicas: 3}
    ///    global:
    ///      dnssec:
    ///        signing:
    ///          enabled: true
    /// +        keysFrom:
    /// +          secretRef: {name: bindy-dnssec-keys}
    ///  ---
    ///  kind: DNSZone
    ///  spec: {zoneName: example.com, clusterRef: edge}
    ///  # file: strew.yaml
    ///  bindy: {compileZones: true}
    /// ```
    KEYS_DIFFER = "dns-keys-differ", Warning;

    /// A zone that is meant to be signed, and would be served unsigned or not at all.
    ///
    /// Its policy must be the one that its servers define, and no TTL in it may exceed a day. A hand-written zone also
    /// needs `inline-signing`, a writable folder for its file, and a writable one for its keys, which a Secret is not. A
    /// compiled DNSZone gets those. This is an error while zones are compiled.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata: {name: edge}
    ///  spec:
    ///    primary: {replicas: 3}
    ///    global:
    ///      dnssec:
    ///        signing:
    ///          enabled: true
    ///          policy: house
    ///          keysFrom:
    ///            secretRef: {name: bindy-dnssec-keys}
    ///  ---
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    clusterRef: edge
    /// -  dnssecPolicy: default
    /// +  dnssecPolicy: house
    ///  # file: strew.yaml
    ///  bindy: {compileZones: true}
    /// ```
    NOT_SIGNED = "dns-not-signed", Warning;

    /// A signed zone that outside secondaries transfer, whose serial is above the Unix time, as a date is.
    ///
    /// Signing raises the served serial by an amount that differs from Pod to Pod, so a new Pod can fall behind the old
    /// one, and the secondaries keep signatures that expire. Below the Unix time, the served serial follows the clock.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  metadata: {name: edge}
    ///  spec:
    ///    primary: {replicas: 2}
    ///    global:
    ///      allowTransfer: [198.51.100.7]
    ///      dnssec: {signing: {enabled: true, keysFrom: {secretRef: {name: bindy-keys}}}}
    ///  ---
    ///  kind: DNSZone
    ///  spec:
    ///    zoneName: example.com
    ///    clusterRef: edge
    ///    soaRecord:
    ///      primaryNs: ns.example.net.
    ///      adminEmail: hostmaster.example.com.
    /// -    serial: 2099010101
    /// +    serial: 1
    ///      refresh: 3600
    ///      retry: 600
    ///      expire: 604800
    ///      negativeTtl: 300
    ///  # file: strew.yaml
    ///  bindy: {compileZones: true}
    /// ```
    SERIAL_FALLS = "dns-signed-serial-falls", Warning;
}

const ADD_INLINE_SIGNING: &str = "add `inline-signing yes;`";

pub(super) fn check(input: &DnsContext, reporter: &mut DnsReporter) {
    let mut signing_fleets = BTreeSet::new();
    if input.options.compiles() || !input.options.generates() {
        for zone in &input.zones.declared {
            signing_fleets.extend(declared(zone, input, reporter));
        }
    }
    let with_copied_keys = if input.options.compiles() {
        input.zones.serving_fleets()
    } else {
        BTreeSet::new()
    };
    for zone in &input.zones.written.zones {
        let Some(policy) = zone.policy() else {
            continue;
        };
        let id = zone.servers[0];
        // The operator copies the keys out of their Secret too.
        let keys_are_copied = with_copied_keys.contains(&id.fleet) || !input.options.generates();
        written(zone, policy, input, reporter);
        written_keys(zone, policy, keys_are_copied, input, reporter);
        signing_fleets.insert(id.fleet);
    }
    // The operator refuses finite lifetimes outright, and has zones that are not in the input.
    if input.options.generates() {
        for position in &signing_fleets {
            lifetimes(&input.fleets[*position], reporter);
        }
        let written = input.zones.written.zones.iter();
        for zone in written.filter(|zone| !zone.has_own_options) {
            let position = zone.servers[0].fleet;
            if !with_copied_keys.contains(&position) && signing_fleets.insert(position) {
                unused_policy(&input.fleets[position], zone, reporter);
            }
        }
    }
}

/// `zone` is one of the fleet's, none of which is signed.
fn unused_policy(fleet: &Fleet, zone: &WrittenZone, reporter: &mut DnsReporter) {
    let (Some(signing), None) = (fleet.signing(), zone.declaration.option("dnssec-policy")) else {
        return;
    };
    let at = fleet
        .options_at()
        .join(&path!["dnssec", "signing", "enabled"]);
    let message = format!(
        "no zone is signed: none names the policy `{}`",
        signing.policy_name()
    );
    reporter
        .report(&NOT_SIGNED, at, message)
        .related(&zone.declared_at, "a hand-written zone does not inherit it")
        .help("serve the zones as DNSZones with `--compile-zones`, which signs them");
}

impl DnsReporter<'_, '_> {
    fn cannot_validate(
        &mut self,
        rule: &'static Rule,
        at: Location,
        message: String,
    ) -> FindingBuilder<'_> {
        self.report_as(error_if(self.compiles), rule, at, message)
    }
}

/// Returns the positions of the fleets that sign it.
fn declared(zone: &DnsZone, input: &DnsContext, reporter: &mut DnsReporter) -> BTreeSet<usize> {
    let compiles = input.options.compiles();
    let (mut signers, mut others) = (Vec::new(), Vec::new());
    for id in zone.servers() {
        let (fleet, server) = id.of(input.fleets);
        // The operator's secondaries get the zone from its primaries, signatures and all.
        if !compiles && server.role == ServerRole::Secondary {
            continue;
        }
        let refs = server.setting(|pod| &pod.config_map_refs);
        let has_own_options = refs.is_some_and(|refs| refs.replaces_options());
        match zone.policy_on(fleet) {
            SigningPolicy::Unsigned => others.push(id),
            _ if has_own_options && compiles => own_options(server, reporter),
            _ if has_own_options => {}
            SigningPolicy::Undefined("default") if !compiles => own_keys(fleet, server, reporter),
            SigningPolicy::Undefined(name) => undefined(zone, name, fleet, reporter),
            SigningPolicy::Signed(_) if server.key_secret().is_none() => {
                own_keys(fleet, server, reporter)
            }
            SigningPolicy::Signed(_) => signers.push(id),
        }
    }
    if !signers.is_empty() {
        disagreement(zone, &signers, &others, input, reporter);
        if let Some(contents) = &zone.contents {
            long_ttls(contents, reporter);
        }
    }
    if compiles
        && signers
            .iter()
            .any(|id| input.fleets[id.fleet].allows_transfers())
    {
        serial_above_clock(zone, reporter);
    }
    signers.iter().map(|id| id.fleet).collect()
}

fn serial_above_clock(zone: &DnsZone, reporter: &mut DnsReporter) {
    let serial = zone.object.spec.soa_record.serial;
    if serial > Timestamp::now().as_second() {
        let message =
            format!("signing raises the serial {serial} differently in each Pod, so it can fall");
        reporter
            .report(&SERIAL_FALLS, zone.object.at(path!["soaRecord", "serial"]), message)
            .help("count from 1, and have each outside secondary transfer the zone afresh, as `rndc retransfer` does");
    }
}

fn own_options(server: &Server, reporter: &mut DnsReporter) {
    let at = server.setting_at("configMapRefs", |pod| &pod.config_map_refs);
    let message = "this replaces the generated options, which define how compiled zones are signed";
    reporter
        .cannot_validate(&NOT_SIGNED, at, message.into())
        .help("remove `namedConf` and `namedConfOptions`, or give the zones `dnssecPolicy: none`");
}

fn undefined(zone: &DnsZone, name: &str, fleet: &Fleet, reporter: &mut DnsReporter) {
    let message = if name == "default" {
        "under named's policy `default`, each Pod signs with a key of its own".into()
    } else {
        format!("{} defines no policy `{name}`", fleet.title())
    };
    let help = match fleet.signing() {
        Some(signing) => format!(
            "name its policy `{}`, or leave the field out",
            signing.policy_name()
        ),
        None => {
            "enable `dnssec.signing` there, with `keysFrom.secretRef`, and leave this field out"
                .into()
        }
    };
    reporter
        .cannot_validate(&NOT_SIGNED, zone.object.at(path!["dnssecPolicy"]), message)
        .related(
            &fleet.options_at().join(&path!["dnssec", "signing"]),
            "its servers' policy",
        )
        .help(help);
}

fn own_keys(fleet: &Fleet, server: &Server, reporter: &mut DnsReporter) {
    let message = format!(
        "each Pod of {} makes its own keys at each start, so no DS record can match",
        fleet.title()
    );
    reporter
        .cannot_validate(&KEYS_DIFFER, server.signing_at(fleet), message)
        .on_key()
        .help(
            "put the keys in a Secret under `keysFrom.secretRef`, and serve the zones as DNSZones",
        );
}

fn disagreement(
    zone: &DnsZone,
    signers: &[ServerId],
    unsigned: &[ServerId],
    input: &DnsContext,
    reporter: &mut DnsReporter,
) {
    let (fleet, first) = signers[0].of(input.fleets);
    let (other, how) = if let Some(id) = unsigned.first() {
        (id, "serves it unsigned")
    } else if let Some(id) = signers
        .iter()
        .find(|id| keys(id.of(input.fleets)) != keys((fleet, first)))
    {
        (id, "has another Secret or algorithm")
    } else {
        return;
    };
    let (other_fleet, other) = other.of(input.fleets);
    let message = format!(
        "{} signs {}, but {} {how}",
        first.name,
        zone.title(),
        other.name
    );
    reporter
        .cannot_validate(&KEYS_DIFFER, zone.object.at(path!["zoneName"]), message)
        .related(&first.signing_at(fleet), "the one")
        .related(&other.signing_at(other_fleet), "the other")
        .help("give all of the zone's servers the same `dnssec.signing`");
}

/// The Secret and the algorithm with which a server signs.
fn keys<'a>((fleet, server): (&Fleet, &'a Server)) -> (Option<&'a str>, Option<u8>) {
    let signing = fleet.signing();
    (
        server.key_secret(),
        signing.and_then(|signing| signing.algorithm_number()),
    )
}

fn long_ttls(zone: &Zone, reporter: &mut DnsReporter) {
    let mut long = zone
        .records()
        .iter()
        .filter(|record| record.ttl > MAX_ZONE_TTL);
    let Some(first) = long.next() else {
        return;
    };
    let message = format!(
        "named refuses the signed zone {}: {} has the TTL {}",
        zone.apex, first.owner, first.ttl
    );
    let help = match long.count() {
        0 => format!("use at most {MAX_ZONE_TTL}"),
        more => format!("use at most {MAX_ZONE_TTL}, here and in {more} more"),
    };
    reporter
        .cannot_validate(&NOT_SIGNED, first.source.ttl(), message)
        .help(help);
}

fn lifetimes(fleet: &Fleet, reporter: &mut DnsReporter) {
    let has_shared_keys = fleet
        .servers
        .iter()
        .any(|server| server.key_secret().is_some());
    let Some(signing) = fleet.signing().filter(|_| has_shared_keys) else {
        return;
    };
    for field in signing.finite_lifetimes() {
        let at = fleet.options_at().join(&path!["dnssec", "signing", field]);
        let message = "when this lifetime ends, each Pod makes a successor of its own".into();
        reporter
            .cannot_validate(&KEYS_DIFFER, at, message)
            .help("write `unlimited`, and replace the keys in the Secret yourself");
    }
}

fn written(zone: &WrittenZone, policy: &str, input: &DnsContext, reporter: &mut DnsReporter) {
    let (fleet, server) = zone.servers[0].of(input.fleets);
    let is_generated = fleet
        .signing()
        .is_some_and(|signing| signing.policy_name() == policy);
    let is_defined = is_generated
        || BUILT_IN_POLICIES.contains(&policy)
        || zone.policies.iter().any(|own| own == policy);
    let is_dynamic = zone
        .declaration
        .find(&["allow-update", "update-policy"])
        .is_some();
    let is_inline = match zone.declaration.option("inline-signing") {
        Some(value) => Some(matches!(value, "yes" | "true" | "1")),
        None => server.runs_at_least(20),
    };
    if is_inline.is_none() && !is_dynamic {
        let message =
            "if this named is older than 9.20, it does not start without `inline-signing`";
        let at = zone.declared_at.clone();
        reporter
            .report_as(Severity::Note, &NOT_SIGNED, at, message.into())
            .help(ADD_INLINE_SIGNING);
    }
    let (message, help) = if !is_defined && !zone.has_own_options {
        (
            format!("named does not start: there is no policy `{policy}`"),
            "enable `dnssec.signing`, and name its policy",
        )
    } else if is_inline == Some(false) && !is_dynamic {
        (
            "named does not start: a zone with a policy needs `inline-signing`".into(),
            ADD_INLINE_SIGNING,
        )
    } else if zone.is_in_read_only_folder {
        (
            format!(
                "{} is served unsigned: named cannot write beside its file",
                zone.apex
            ),
            "serve it as a DNSZone with `--compile-zones`, or mount the file by `subPath` into an `emptyDir`",
        )
    } else {
        if is_generated
            && !zone.has_own_options
            && let Some(contents) = &zone.contents
        {
            long_ttls(contents, reporter);
        }
        return;
    };
    reporter
        .cannot_validate(&NOT_SIGNED, zone.declared_at.clone(), message)
        .help(help);
}

fn written_keys(
    zone: &WrittenZone,
    policy: &str,
    keys_are_copied: bool,
    input: &DnsContext,
    reporter: &mut DnsReporter,
) {
    if policy == "insecure"
        || zone.has_own_options
        || zone.declaration.option("key-directory").is_some()
    {
        return;
    }
    let (fleet, server) = zone.servers[0].of(input.fleets);
    if server.key_secret().is_none() {
        own_keys(fleet, server, reporter);
    } else if !keys_are_copied {
        let message = format!(
            "{} serves its zones unsigned: named cannot write the keys' state into a Secret",
            fleet.title()
        );
        reporter
            .cannot_validate(&NOT_SIGNED, server.signing_at(fleet).then("keysFrom"), message)
            .help("serve the zones as DNSZones with `--compile-zones`, which copies the keys out of the Secret");
    }
}
