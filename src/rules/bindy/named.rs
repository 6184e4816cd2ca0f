//! Values that go into `named.conf`.

use std::net::IpAddr;

use super::{BindyContext, refuse};
use crate::kube::{Location, Refusal};
use crate::rules::Findings;
use crate::systems::bindy::BindyOptions;
use crate::systems::bindy::acl::AclEntry;
use crate::systems::bindy::dnssec::{
    self, ADVISED_LIFETIME, ALGORITHMS, BUILT_IN_POLICIES, MAX_NSEC3_ITERATIONS, SHORTEST_KSK,
    SHORTEST_ZSK,
};
use crate::systems::bindy::named::minor_version;
use crate::systems::bindy::spec::{NamedOptions, Signing};
use crate::wording::code_list;
use crate::yaml::path;

rules! {
    /// An ACL entry or forwarder that is malformed.
    ///
    /// An entry is an address, a prefix without host bits, `any`, `none`, `localhost`, `localnets` or `key NAME`, with
    /// an optional `!`. A forwarder is a bare address. Names from `acls` cannot be used.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    global:
    /// -    allowQuery: [10.0.0.1/8]
    /// +    allowQuery: [10.0.0.0/8]
    /// ```
    ACL = "bindy-acl", Error, stops_render;

    /// A DNSSEC or rate-limit value with which named does not start.
    ///
    /// Upstream's schema admits all of these.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    global:
    ///      dnssec:
    ///        signing:
    ///          enabled: true
    /// -        policy: default
    /// -        kskLifetime: 1y
    /// +        policy: house
    /// +        kskLifetime: 365d
    /// ```
    VALUE = "bindy-named-value", Error, stops_render;

    /// A key lifetime under 30 days.
    ///
    /// named starts, but complains. Lower case `m` means minutes.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    global:
    ///      dnssec:
    ///        signing:
    ///          enabled: true
    /// -        kskLifetime: 7d
    /// +        kskLifetime: 90d
    /// ```
    SHORT_LIFETIME = "bindy-short-key-lifetime", Warning;
}

const MAX_RATE: i64 = 1000;

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    let clusters = input.clusters.iter().map(|cluster| {
        let spec = &cluster.spec;
        (&spec.global, cluster.at(path!["global"]), &spec.version)
    });
    // A member's own options are never written.
    let lone = input
        .instances
        .iter()
        .filter(|instance| instance.spec.cluster_ref.is_empty());
    let lone = lone.map(|instance| {
        let spec = &instance.spec;
        (&spec.config, instance.at(path!["config"]), &spec.version)
    });
    for (block, at, version) in clusters.chain(lone) {
        let Some(block) = block else { continue };
        addresses(block, &at, findings);
        rate_limit(block, &at, findings);
        if let Some(signing) = block.signing() {
            let at = at.join(&path!["dnssec", "signing"]);
            let minor = version.as_deref().and_then(minor_version);
            for refusal in policy_refusals(signing, minor) {
                refuse(findings, &VALUE, &at, refusal).covers();
            }
            lifetimes(signing, &at, input.options, findings);
        }
    }
}

fn rate_limit(block: &NamedOptions, at: &Location, findings: &mut Findings) {
    let limit = block.rate_limit.as_ref();
    if limit.and_then(|limit| limit.responses_per_second) > Some(MAX_RATE) {
        let at = at.join(&path!["rateLimit", "responsesPerSecond"]);
        findings
            .report(&VALUE, at, format!("named refuses a rate above {MAX_RATE}"))
            .help("use 0 for no limit");
    }
}

fn addresses(options: &NamedOptions, at: &Location, findings: &mut Findings) {
    for (field, entries) in options.acls() {
        for (index, entry) in entries.iter().enumerate() {
            if let Err(why) = entry.parse::<AclEntry>() {
                findings
                    .report(&ACL, at.join(&path![field, index]), format!("`{entry}` cannot stand in `{field}`: {why}"))
                    .help("write one address, prefix, `key NAME`, `any`, `none`, `localhost` or `localnets` in each entry");
            }
        }
    }
    for (index, entry) in options.forwarders.iter().flatten().enumerate() {
        if entry.trim().parse::<IpAddr>().is_err() {
            let at = at.join(&path!["forwarders", index]);
            findings
                .report(&ACL, at, format!("`{entry}` is not an IP address"))
                .help("write a bare address, with no name, port or prefix");
        }
    }
}

/// `minor` is 18 for BIND 9.18.
fn policy_refusals(signing: &Signing, minor: Option<u32>) -> Vec<Refusal> {
    const RSASHA1: u8 = 5;
    let (name, mut refusals) = (signing.policy_name(), Vec::new());
    if BUILT_IN_POLICIES.contains(&name) {
        let message = format!("named has a built-in policy `{name}`, and refuses another");
        let help = "choose another name, or leave it out for `bindy`";
        refusals.push(Refusal::new(path!["policy"], message, help));
    }
    let has_nsec3 = signing.nsec3 == Some(true);
    if let Some(name) = &signing.algorithm {
        let number = dnssec::algorithm(name);
        if number.is_none() {
            let message = format!("named cannot sign with `{name}`");
            let usual = code_list(ALGORITHMS[..6].iter().map(|known| known.0));
            let help = format!("use one of {usual}");
            refusals.push(Refusal::new(path!["algorithm"], message, help));
        } else if number == Some(RSASHA1) && has_nsec3 {
            let message = format!("`{name}` cannot be used with NSEC3");
            let help = "use `ECDSAP256SHA256`";
            refusals.push(Refusal::new(path!["algorithm"], message, help));
        }
    }
    let most = match minor {
        Some(20..) => 0,
        _ => MAX_NSEC3_ITERATIONS,
    };
    if has_nsec3 && signing.nsec3_iterations > Some(most) {
        let message = format!("this version of named refuses more than {most} NSEC3 iterations");
        refusals.push(Refusal::new(path!["nsec3Iterations"], message, "use 0"));
    }
    refusals
}

fn lifetimes(signing: &Signing, at: &Location, options: &BindyOptions, findings: &mut Findings) {
    for (field, text, shortest) in [
        ("kskLifetime", &signing.ksk_lifetime, SHORTEST_KSK),
        ("zskLifetime", &signing.zsk_lifetime, SHORTEST_ZSK),
    ] {
        let Some(text) = text else { continue };
        if !options.generates() && text.eq_ignore_ascii_case("unlimited") {
            continue;
        }
        let (rule, message) = match dnssec::lifetime(text) {
            None => (&VALUE, format!("named cannot read the lifetime `{text}`")),
            Some(seconds @ 1..) if seconds < shortest => (
                &VALUE,
                format!("named refuses `{text}`, which is no longer than a key rollover"),
            ),
            Some(1..ADVISED_LIFETIME) => (&SHORT_LIFETIME, format!("`{text}` is under 30 days")),
            Some(_) => continue,
        };
        findings
            .report(rule, at.then(field), message)
            .covers()
            .help("write `unlimited`, or 30 days or more as in `90d` or `P1Y`");
    }
}
