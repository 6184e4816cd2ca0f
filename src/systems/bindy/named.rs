//! The files in a ConfigMap: `named.conf`, `named.conf.options` and `rndc.conf`.
//!
//! Their text is hashed into every Pod, so changing a byte here restarts every user's nameservers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;

use super::acl::AclEntry;
use super::pod::{KEYS_FOLDER, TRANSFER_KEYS_FOLDER};
use super::spec::NamedOptions;
use super::zones::DECLARATIONS_PATH;
use super::{DNS_PORT, RNDC_PORT, dnssec};

pub const CONF: &str = "named.conf";
pub const OPTIONS: &str = "named.conf.options";
pub const ZONES: &str = "named.conf.zones";
pub const RNDC: &str = "rndc.conf";
const KEY_FILE: &str = r#"include "/etc/bind/keys/rndc.key";"#;

/// What `named.conf` includes, besides the options and the RNDC key.
pub(super) struct Includes<'a> {
    pub written_zones: bool,
    pub compiled_zones: bool,
    pub transfer_secrets: BTreeSet<&'a str>,
}

pub(super) fn files(
    options: &NamedOptions,
    includes: &Includes,
    query_log: bool,
) -> BTreeMap<&'static str, String> {
    BTreeMap::from([
        (CONF, conf(includes)),
        (OPTIONS, self::options(options, query_log)),
        (RNDC, rndc()),
    ])
}

/// 18 for the image tag `9.18`.
pub fn minor_version(tag: &str) -> Option<u32> {
    tag.strip_prefix("9.")?.get(..2)?.parse().ok()
}

fn block(head: &str, lines: impl IntoIterator<Item = String>) -> String {
    let mut body = String::new();
    for text in lines {
        body.extend(text.lines().map(|line| format!("    {line}\n")));
    }
    format!("{head} {{\n{body}}};\n")
}

fn conf(includes: &Includes) -> String {
    let mut text = format!("include \"/etc/bind/{OPTIONS}\";\n");
    for secret in &includes.transfer_secrets {
        text += &format!("include \"{TRANSFER_KEYS_FOLDER}/{secret}/rndc.key\";\n");
    }
    if includes.written_zones {
        text += &format!("include \"/etc/bind/{ZONES}\";\n");
    }
    if includes.compiled_zones {
        text += &format!("include \"{DECLARATIONS_PATH}\";\n");
    }
    let control = format!(
        r#"inet 127.0.0.1 port {RNDC_PORT} allow {{ localhost; }} keys {{ "bindy-operator"; }};"#
    );
    format!(
        "{text}{KEY_FILE}\n{}{}",
        block("controls", [control]),
        logging()
    )
}

fn logging() -> String {
    const CHANNELS: [(&str, &str, &[&str]); 3] = [
        (
            "default_stderr",
            "info",
            &[
                "default", "general", "config", "network", "xfer-in", "xfer-out", "notify",
                "update",
            ],
        ),
        ("queries_stderr", "info", &["queries"]),
        (
            "security_stderr",
            "warning",
            &["security", "dnssec", "update-security"],
        ),
    ];
    let mut statements = Vec::new();
    for (name, severity, categories) in CHANNELS {
        let settings = [
            "stderr",
            &format!("severity {severity}"),
            "print-time iso8601",
            "print-category yes",
            "print-severity yes",
        ];
        let settings = settings.map(|setting| format!("{setting};"));
        statements.push(block(&format!("channel {name}"), settings));
        for category in categories {
            statements.push(format!("category {category} {{ {name}; }};"));
        }
    }
    block("logging", statements)
}

/// `{ a; b; }` from the entries that parse, if there are any.
fn list<T: FromStr + Display>(entries: &Option<Vec<String>>) -> Option<String> {
    let parsed = entries
        .iter()
        .flatten()
        .filter_map(|entry| entry.trim().parse::<T>().ok());
    let body: String = parsed.map(|entry| format!("{entry}; ")).collect();
    if body.is_empty() {
        return None;
    }
    Some(format!("{{ {body}}}"))
}

/// The settings that name a file or folder in named's cache.
const CACHE_FILES: [(&str, &str); 6] = [
    ("directory", ""),
    ("pid-file", "/named.pid"),
    ("session-keyfile", "/session.key"),
    ("dump-file", "/cache_dump.db"),
    ("statistics-file", "/named_stats.txt"),
    ("memstatistics-file", "/named_mem_stats.txt"),
];
/// Equal answers a second to one network, unless `rateLimit` says otherwise.
pub const DEFAULT_RATE: i64 = 15;

fn options(given: &NamedOptions, query_log: bool) -> String {
    let mut lines = Vec::new();
    for (name, file) in CACHE_FILES {
        lines.push(format!("{name} \"/var/cache/bind{file}\";"));
    }
    if given.signing().is_some() {
        lines.push(format!("key-directory \"{KEYS_FOLDER}\";"));
    }
    for (name, entries) in [
        ("listen-on", &given.listen_on),
        ("listen-on-v6", &given.listen_on_v6),
    ] {
        let addresses = list::<AclEntry>(entries).unwrap_or("{ any; }".into());
        lines.push(format!("{name} port {DNS_PORT} {addresses};"));
    }
    lines.push("allow-new-zones yes;".into());
    lines.push(match given.recursion {
        Some(true) => "recursion yes;".into(),
        _ => "recursion no;".into(),
    });
    if let Some(forwarders) = list::<IpAddr>(&given.forwarders) {
        lines.push(format!("forwarders {forwarders};"));
    }
    if let Some(clients) = list::<AclEntry>(&given.allow_query) {
        lines.push(format!("allow-query {clients};"));
    }
    let secondaries = list::<AclEntry>(&given.allow_transfer).unwrap_or("{ none; }".into());
    lines.push(format!("allow-transfer {secondaries};"));
    match given.dnssec.as_ref().map(|dnssec| dnssec.validation) {
        Some(Some(true)) => lines.push("dnssec-validation auto;".into()),
        Some(_) => lines.push("dnssec-validation no;".into()),
        None => {}
    }
    let limit = given.rate_limit.as_ref();
    let rate = limit.and_then(|limit| limit.responses_per_second);
    if let rate @ 1.. = rate.unwrap_or(DEFAULT_RATE) {
        lines.push(format!("rate-limit {{ responses-per-second {rate}; }};"));
    }
    if !query_log {
        lines.push("querylog no;".into());
    }
    block("options", lines) + &given.signing().map(dnssec::policy).unwrap_or_default()
}

fn rndc() -> String {
    let key = r#"key "bindy-operator";"#;
    let port = format!("port {RNDC_PORT};");
    let defaults = ["server 127.0.0.1;", &port, key].map(|setting| format!("default-{setting}"));
    let server = block("server 127.0.0.1", [key.into(), port]);
    format!("{KEY_FILE}\n{}{server}", block("options", defaults))
}
