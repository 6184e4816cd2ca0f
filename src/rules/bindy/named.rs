//! Values that go into `named.conf`.

use std::net::IpAddr;

use super::BindyContext;
use crate::kube::Location;
use crate::rules::Findings;
use crate::systems::bindy::Options;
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
    for cluster in &input.clusters {
        if let Some(block) = &cluster.spec.global {
            options(
                block,
                &cluster.at(path!["global"]),
                &cluster.spec.version,
                input.options,
                findings,
            );
        }
    }
    // A member's own options are never written.
    for instance in input
        .instances
        .iter()
        .filter(|it| it.spec.cluster_ref.is_empty())
    {
        if let Some(block) = &instance.spec.config {
            options(
                block,
                &instance.at(path!["config"]),
                &instance.spec.version,
                input.options,
                findings,
            );
        }
    }
}

fn options(
    block: &NamedOptions,
    at: &Location,
    version: &Option<String>,
    options: &Options,
    findings: &mut Findings,
) {
    addresses(block, at, findings);
    if block
        .rate_limit
        .as_ref()
        .and_then(|it| it.responses_per_second)
        > Some(MAX_RATE)
    {
        let at = at.join(&path!["rateLimit", "responsesPerSecond"]);
        findings
            .report(&VALUE, at, format!("named refuses a rate above {MAX_RATE}"))
            .help("use 0 for no limit");
    }
    if let Some(signing) = block.signing() {
        let at = at.join(&path!["dnssec", "signing"]);
        policy(
            signing,
            &at,
            version.as_deref().and_then(minor_version),
            findings,
        );
        lifetimes(signing, &at, options, findings);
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
    for (index, entry) in options
        .forwarders
        .iter()
        .flatten()
        .enumerate()
        .filter(|(_, entry)| entry.trim().parse::<IpAddr>().is_err())
    {
        findings
            .report(
                &ACL,
                at.join(&path!["forwarders", index]),
                format!("`{entry}` is not an IP address"),
            )
            .help("write a bare address, with no name, port or prefix");
    }
}

/// `minor` is 18 for BIND 9.18.
fn policy(signing: &Signing, at: &Location, minor: Option<u32>, findings: &mut Findings) {
    const RSASHA1: u8 = 5;
    let mut refuse = |field: &str, message: String, help: &str| {
        findings
            .report(&VALUE, at.then(field), message)
            .covers()
            .help(help);
    };
    let name = signing.policy_name();
    if BUILT_IN_POLICIES.contains(&name) {
        let message = format!("named has a built-in policy `{name}`, and refuses another");
        refuse(
            "policy",
            message,
            "choose another name, or leave it out for `bindy`",
        );
    }
    let has_nsec3 = signing.nsec3 == Some(true);
    if let Some(name) = &signing.algorithm {
        match dnssec::algorithm(name) {
            None => {
                let help = format!(
                    "use one of {}",
                    code_list(ALGORITHMS[..6].iter().map(|it| it.0))
                );
                refuse(
                    "algorithm",
                    format!("named cannot sign with `{name}`"),
                    &help,
                );
            }
            Some(RSASHA1) if has_nsec3 => {
                refuse(
                    "algorithm",
                    format!("`{name}` cannot be used with NSEC3"),
                    "use `ECDSAP256SHA256`",
                );
            }
            Some(_) => {}
        }
    }
    let most = if minor >= Some(20) {
        0
    } else {
        MAX_NSEC3_ITERATIONS
    };
    if has_nsec3 && signing.nsec3_iterations > Some(most) {
        let message = format!("this version of named refuses more than {most} NSEC3 iterations");
        refuse("nsec3Iterations", message, "use 0");
    }
}

fn lifetimes(signing: &Signing, at: &Location, options: &Options, findings: &mut Findings) {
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
