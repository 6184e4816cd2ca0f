//! The specs of DNSZone and the record kinds. Doc comments here become the descriptions in the CRDs.
//!
//! Numbers are wider than their limits, so that one out of range is still read, and reported. Fields that
//! start with `_` exist for the schema alone.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kube::LabelSelector;
use crate::systems::bindy::dns::{MAX_SECONDS, MAX_SET_RECORDS};

const MAX_NAME: usize = 253;
const ZONE_NAME: &str = r"^[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?(\.[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?)*$";
const HOST_WITH_DOT: &str = r"^([A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?\.)+$";
const OWNER: &str = r"^(@|[-\w*/]{1,63}(\.[-\w*/]{1,63})*)?$";
const TARGET: &str = r"^(\.|[-\w*/]{1,63}(\.[-\w*/]{1,63})*\.?)$";

/// A zone, the nameservers that serve it, and the records that belong to it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ZoneSpec {
    /// The zone's name, without a final dot.
    #[schemars(length(max = MAX_NAME), regex(pattern = ZONE_NAME))]
    pub zone_name: String,
    /// The record that starts the zone.
    pub soa_record: SoaSpec,
    /// The TTL of records that have none of their own. 300 by default.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub ttl: Option<i64>,
    /// The zone's nameservers besides primaryNs, and the addresses of those inside the zone.
    #[schemars(length(max = MAX_SET_RECORDS))]
    pub name_servers: Option<Vec<NameServer>>,
    /// Deprecated: use nameServers. IPv4 addresses by host name.
    pub name_server_ips: Option<BTreeMap<String, String>>,
    /// The servers of the zone: each Bind9Instance that any of these selects.
    #[serde(rename = "bind9InstancesFrom")]
    pub instances_from: Option<Vec<Selection>>,
    /// The records of the zone: each one in this namespace that any of these selects.
    #[serde(rename = "recordsFrom")]
    _records_from: Option<Vec<Selection>>,
    /// A Bind9Cluster or ClusterBind9Provider whose servers all serve the zone. The operator ignores it.
    pub cluster_ref: Option<String>,
    /// The policy that signs the zone, or `none`. By default, the one that the servers define.
    #[schemars(regex(pattern = "^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"))]
    pub dnssec_policy: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SoaSpec {
    /// The first nameserver, with a final dot.
    #[schemars(length(max = MAX_NAME + 1), regex(pattern = HOST_WITH_DOT))]
    pub primary_ns: String,
    /// The mailbox of the zone's keeper, with a dot in place of the `@`, and a final dot.
    #[schemars(length(max = MAX_NAME + 1), regex(pattern = HOST_WITH_DOT))]
    pub admin_email: String,
    /// The zone's version, which outside secondaries compare.
    #[schemars(range(min = 0, max = u32::MAX))]
    pub serial: i64,
    /// Seconds between a secondary's checks of the serial.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub refresh: i64,
    /// Seconds until it tries again after a failed check.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub retry: i64,
    /// Seconds after which it stops serving a zone that it could not check.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub expire: i64,
    /// Seconds for which resolvers remember that a name does not exist.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub negative_ttl: i64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NameServer {
    /// With a final dot.
    #[schemars(length(max = MAX_NAME + 1), regex(pattern = HOST_WITH_DOT))]
    pub hostname: String,
    /// Its A record, if it is inside the zone.
    #[schemars(extend("format" = "ipv4"))]
    pub ipv4_address: Option<String>,
    /// Its AAAA record, if it is inside the zone.
    #[schemars(extend("format" = "ipv6"))]
    pub ipv6_address: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Selection {
    /// An empty selector selects everything.
    #[serde(rename = "selector")]
    _selector: LabelSelector,
}

/// Records of one name and type. They belong to each DNSZone in the namespace that selects this object.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct RecordSpec<T> {
    /// The name below the zone, such as `www` or `*.dev`; `@` for the zone itself.
    #[schemars(length(max = MAX_NAME), regex(pattern = OWNER))]
    pub name: String,
    /// Seconds for which resolvers keep the answer.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub ttl: Option<i64>,
    #[serde(flatten)]
    pub data: T,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct A {
    /// One record for each.
    #[schemars(length(min = 1, max = MAX_SET_RECORDS))]
    #[schemars(extend("items" = {"type": "string", "format": "ipv4"}))]
    pub ipv4_addresses: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Aaaa {
    /// One record for each.
    #[schemars(length(min = 1, max = MAX_SET_RECORDS))]
    #[schemars(extend("items" = {"type": "string", "format": "ipv6"}))]
    pub ipv6_addresses: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Cname {
    /// The name that this one is an alias of, with a final dot.
    #[schemars(length(max = MAX_NAME + 1), regex(pattern = TARGET))]
    pub target: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Ptr {
    /// The host that has this address, with a final dot.
    #[schemars(length(max = MAX_NAME + 1), regex(pattern = TARGET))]
    pub target: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mx {
    /// The lowest is tried first.
    #[schemars(range(min = 0, max = u16::MAX))]
    pub priority: i64,
    /// With a final dot. A lone dot says that the name takes no mail.
    #[schemars(length(max = MAX_NAME + 1), regex(pattern = TARGET))]
    pub mail_server: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Ns {
    /// A nameserver of the zone that starts at this name, with a final dot.
    #[schemars(length(max = MAX_NAME + 1), regex(pattern = TARGET))]
    pub nameserver: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Srv {
    /// The lowest is tried first.
    #[schemars(range(min = 0, max = u16::MAX))]
    pub priority: i64,
    /// Its share among those of one priority.
    #[schemars(range(min = 0, max = u16::MAX))]
    pub weight: i64,
    /// The port of the service.
    #[schemars(range(min = 0, max = u16::MAX))]
    pub port: i64,
    /// The host, with a final dot. A lone dot says that there is no such service.
    #[schemars(length(max = MAX_NAME + 1), regex(pattern = TARGET))]
    pub target: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Txt {
    /// The strings of one record, which most readers join.
    #[schemars(length(min = 1))]
    pub text: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Caa {
    /// 128 if an authority that does not know the tag must not issue; else 0.
    #[schemars(range(min = 0, max = u8::MAX))]
    pub flags: i64,
    /// `issue`, `issuewild` or `iodef`.
    #[schemars(regex(pattern = "^[A-Za-z0-9]{1,255}$"))]
    pub tag: String,
    /// An authority's domain, or for `iodef` a URL.
    pub value: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct AnyType {
    /// Any type but SOA, such as DS, TLSA, SSHFP, HTTPS or SVCB.
    #[serde(rename = "type")]
    pub rtype: String,
    /// One record for each: what follows the type in a zone file. Names in it are whole, with a final dot.
    #[schemars(length(min = 1, max = MAX_SET_RECORDS))]
    pub data: Vec<String>,
}
