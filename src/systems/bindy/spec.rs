//! The specs of the three kinds. Doc comments here become the descriptions in the CRDs.
//!
//! Core types that only pass through stay as JSON, under k8s-openapi's schema, so that nothing in them is lost.
//! Fields that start with `_` exist for the schema alone.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::kube::Labels;

pub const MAX_REPLICAS: i32 = 100;
pub const MAX_SPREAD_RULES: usize = 8;
pub const LEAST_SKEW: i32 = 1;
pub const LEAST_DOMAINS: i32 = 1;

/// A set of BIND nameservers, each with its own Deployment and Service.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSpec {
    /// The tag of the BIND image. Write it in quotes.
    #[schemars(extend("default" = "9.18"))]
    pub version: Option<String>,
    #[serde(flatten)]
    pub pod: PodSettings,
    /// Options of named for every server of the cluster.
    pub global: Option<NamedOptions>,
    /// The primary servers, named CLUSTER-primary-N.
    pub primary: Option<RoleSpec>,
    /// The secondary servers, named CLUSTER-secondary-N. They load compiled zones just as the primaries do.
    pub secondary: Option<RoleSpec>,
    /// Has no effect: write the addresses into `global.allowQuery` or `global.allowTransfer`.
    #[serde(rename = "acls")]
    _acls: Option<BTreeMap<String, Vec<String>>>,
    /// Secrets with TSIG keys for `allowTransfer`, each under `rndc.key`. Loaded only with strew's `bindy.transferKeys`.
    pub rndc_secret_refs: Option<Vec<SecretRef>>,
}

/// A Bind9Cluster offered to every namespace.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ProviderSpec {
    /// Where the servers run while no Bind9Instance refers to this provider. By default, the operator's namespace.
    pub namespace: Option<String>,
    #[serde(flatten)]
    pub cluster: ClusterSpec,
}

/// One BIND nameserver with its own Deployment and Service.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceSpec {
    /// A Bind9Cluster in this namespace, or a ClusterBind9Provider. Empty for a server that stands alone.
    pub cluster_ref: String,
    /// Which of the cluster's role blocks applies.
    pub role: ServerRole,
    /// How many Pods serve this one address.
    #[schemars(range(min = 0, max = MAX_REPLICAS), extend("default" = 1))]
    pub replicas: Option<i32>,
    /// The tag of the BIND image. Write it in quotes.
    pub version: Option<String>,
    #[serde(flatten)]
    pub pod: PodSettings,
    /// Options of named. Used only by a server that stands alone.
    pub config: Option<NamedOptions>,
    /// The bindcar sidecar. Replaces the cluster's block whole; the operator merges the two by field.
    pub bindcar_config: Option<Sidecar>,
    /// The Secret with the RNDC key.
    pub rndc_key: Option<RndcKey>,
    /// Deprecated: use rndcKey.
    pub rndc_secret_ref: Option<SecretRef>,
    /// How the Pods are spread. Replaces the role's block whole.
    pub placement: Option<Placement>,
    /// Has no effect: compiled zones need no transfers, and a hand-written zone names its own primaries.
    #[serde(rename = "primaryServers")]
    _primary_servers: Option<Vec<String>>,
    /// Has no effect: a server keeps nothing from one Pod to the next.
    #[serde(rename = "storage")]
    _storage: Option<StorageSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ServerRole {
    Primary,
    Secondary,
}

impl ServerRole {
    pub const BOTH: [Self; 2] = [Self::Primary, Self::Secondary];

    pub fn name(self) -> &'static str {
        if self == Self::Primary {
            "primary"
        } else {
            "secondary"
        }
    }
}

impl ClusterSpec {
    pub fn role(&self, role: ServerRole) -> Option<&RoleSpec> {
        if role == ServerRole::Primary {
            self.primary.as_ref()
        } else {
            self.secondary.as_ref()
        }
    }

    /// How many servers the cluster itself makes.
    pub fn replicas(&self, role: ServerRole) -> usize {
        within_limits(
            self.role(role)
                .and_then(|block| block.replicas)
                .unwrap_or(0),
        )
    }
}

impl InstanceSpec {
    pub fn pods(&self) -> usize {
        within_limits(self.replicas.unwrap_or(1))
    }
}

/// A count past the limit is an error, and is not expanded.
fn within_limits(replicas: i32) -> usize {
    replicas.clamp(0, MAX_REPLICAS) as usize
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSettings {
    /// The BIND image, if not the official one.
    pub image: Option<Image>,
    /// ConfigMaps of your own that replace or extend the generated configuration.
    pub config_map_refs: Option<ConfigMapRefs>,
    /// More volumes: emptyDir, or a Secret, ConfigMap or claim whose name starts with `bindy-`.
    #[schemars(with = "Option<Vec<core::Volume>>")]
    pub volumes: Option<Vec<Json>>,
    /// More mounts in the bind9 container, below /data/ or /var/log/bind/.
    #[schemars(with = "Option<Vec<core::VolumeMount>>")]
    pub volume_mounts: Option<Vec<Json>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// The whole image reference. With it, version is unused.
    pub image: Option<String>,
    /// The pull policy of the bind9 container. IfNotPresent by default.
    pub image_pull_policy: Option<String>,
    /// Names of Secrets to pull with.
    pub image_pull_secrets: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigMapRefs {
    /// A ConfigMap whose key `named.conf` replaces that file.
    pub named_conf: Option<String>,
    /// A ConfigMap whose key `named.conf.options` replaces that file.
    pub named_conf_options: Option<String>,
    /// A ConfigMap whose key `named.conf.zones` declares static zones.
    pub named_conf_zones: Option<String>,
}

impl ConfigMapRefs {
    /// Whether the generated options may not be read.
    pub fn replaces_options(&self) -> bool {
        self.named_conf.is_some() || self.named_conf_options.is_some()
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoleSpec {
    /// How many servers have this role. Absent means none.
    #[schemars(range(min = 0, max = MAX_REPLICAS))]
    pub replicas: Option<i32>,
    /// How the role's Pods are spread.
    pub placement: Option<Placement>,
    /// Changes to each server's Service.
    pub service: Option<ServiceSettings>,
    /// The Secret with the RNDC key.
    pub rndc_key: Option<RndcKey>,
    /// Labels by which a DNSZone can select the role's servers. They reach no Pod.
    pub labels: Option<Labels>,
    /// Has no effect: use global.allowTransfer.
    #[serde(rename = "allowTransfer")]
    _allow_transfer: Option<Vec<String>>,
    /// Has no effect: use rndcKey.
    #[serde(rename = "rndcSecretRef")]
    _rndc_secret_ref: Option<SecretRef>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ServiceSettings {
    /// Annotations of each Service.
    pub annotations: Option<Labels>,
    /// Fields that replace the defaults. A port replaces the whole port of the same name.
    #[schemars(with = "Option<core::ServiceSpec>")]
    pub spec: Option<Json>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Placement {
    /// Topology spread rules. Absent means a soft spread over zones; an empty list means none.
    #[schemars(length(max = MAX_SPREAD_RULES), extend("x-kubernetes-validations" = [{
        "rule": "self.all(a, self.exists_one(b, a.topologyKey == b.topologyKey && \
                 (has(a.whenUnsatisfiable) && a.whenUnsatisfiable == 'DoNotSchedule') == \
                 (has(b.whenUnsatisfiable) && b.whenUnsatisfiable == 'DoNotSchedule')))",
        "message": "two rules have the same topologyKey and whenUnsatisfiable",
    }]))]
    pub spread: Option<Vec<SpreadRule>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.minDomains) || (has(self.whenUnsatisfiable) && self.whenUnsatisfiable == 'DoNotSchedule')",
        "message": "minDomains needs whenUnsatisfiable: DoNotSchedule",
    },
    {"rule": "self.topologyKey.indexOf('/') <= 253", "message": "the prefix of topologyKey is longer than 253 characters"},
    {
        "rule": "size(self.topologyKey) - self.topologyKey.indexOf('/') <= 64",
        "message": "the name in topologyKey is longer than 63 characters",
    },
]))]
pub struct SpreadRule {
    /// The node label whose values are the domains to spread over.
    #[schemars(length(min = 1, max = 317))]
    #[schemars(regex(
        pattern = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"
    ))]
    pub topology_key: String,
    /// How many more Pods one domain may hold than another. 1 by default.
    #[schemars(range(min = LEAST_SKEW, max = 100))]
    pub max_skew: Option<i32>,
    /// DoNotSchedule leaves a Pod Pending rather than break the rule. ScheduleAnyway by default.
    pub when_unsatisfiable: Option<WhenUnsatisfiable>,
    /// Which Pods count each other. Role by default; Instance for a server that stands alone.
    pub scope: Option<SpreadScope>,
    /// How many domains there should be. Only with DoNotSchedule.
    #[schemars(range(min = LEAST_DOMAINS, max = 1000))]
    pub min_domains: Option<i32>,
    /// Whether nodes that the Pod cannot select are left out of the count. Kubernetes assumes Honor.
    pub node_affinity_policy: Option<NodeInclusionPolicy>,
    /// Whether tainted nodes are left out of the count. Kubernetes assumes Ignore.
    pub node_taints_policy: Option<NodeInclusionPolicy>,
}

impl SpreadRule {
    pub fn is_hard(&self) -> bool {
        self.when_unsatisfiable == Some(WhenUnsatisfiable::DoNotSchedule)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum WhenUnsatisfiable {
    DoNotSchedule,
    ScheduleAnyway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum SpreadScope {
    Instance,
    Role,
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum NodeInclusionPolicy {
    Honor,
    Ignore,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamedOptions {
    /// Whether named resolves names for clients. False by default.
    pub recursion: Option<bool>,
    /// Who may query: addresses, prefixes, any, none, localhost, localnets or `key NAME`, each with an optional `!`.
    pub allow_query: Option<Vec<String>>,
    /// Who may transfer zones, in the same form. Nobody by default.
    pub allow_transfer: Option<Vec<String>>,
    /// Addresses of resolvers to forward to.
    pub forwarders: Option<Vec<String>>,
    /// IPv4 addresses to listen on. Any by default.
    pub listen_on: Option<Vec<String>>,
    /// IPv6 addresses to listen on. Any by default.
    pub listen_on_v6: Option<Vec<String>>,
    /// The limit on equal answers over UDP. It is on unless it is set to 0.
    pub rate_limit: Option<RateLimit>,
    /// DNSSEC validation and signing.
    pub dnssec: Option<Dnssec>,
    /// The bindcar sidecar. Used under global; has no effect under an instance's config.
    pub bindcar_config: Option<Sidecar>,
    /// Has no effect: use rndcKey.
    #[serde(rename = "rndcSecretRef")]
    _rndc_secret_ref: Option<SecretRef>,
}

impl NamedOptions {
    /// The lists of ACL entries, by field name.
    pub fn acls(&self) -> [(&'static str, &[String]); 4] {
        [
            ("allowQuery", &self.allow_query),
            ("allowTransfer", &self.allow_transfer),
            ("listenOn", &self.listen_on),
            ("listenOnV6", &self.listen_on_v6),
        ]
        .map(|(field, entries)| (field, entries.as_deref().unwrap_or_default()))
    }

    /// The signing block, if it is enabled.
    pub fn signing(&self) -> Option<&Signing> {
        self.dnssec
            .as_ref()?
            .signing
            .as_ref()
            .filter(|signing| signing.enabled == Some(true))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    /// Identical answers a second to one client network. 15 by default; 0 turns the limit off.
    #[schemars(range(min = 0))]
    pub responses_per_second: Option<i64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Dnssec {
    /// Whether answers from other servers are validated.
    pub validation: Option<bool>,
    /// A signing policy that zones can name.
    pub signing: Option<Signing>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Signing {
    /// Whether named gets the policy. With compiled zones, it then signs each that does not opt out.
    #[schemars(extend("default" = false))]
    pub enabled: Option<bool>,
    /// The policy's name. `bindy` by default.
    #[schemars(regex(pattern = "^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"))]
    pub policy: Option<String>,
    /// The algorithm of both keys. ECDSAP256SHA256 by default.
    #[schemars(regex(pattern = "^[A-Za-z0-9]{1,32}$"))]
    pub algorithm: Option<String>,
    /// The lifetime of the key-signing key, such as 365d or P1Y. Unlimited by default, as compiled zones demand.
    #[schemars(regex(pattern = "^[A-Za-z0-9]{1,32}$"))]
    pub ksk_lifetime: Option<String>,
    /// The lifetime of the zone-signing key, such as 90d. Unlimited by default, as compiled zones demand.
    #[schemars(regex(pattern = "^[A-Za-z0-9]{1,32}$"))]
    pub zsk_lifetime: Option<String>,
    /// Whether NSEC3 takes the place of NSEC, so that the zone's names cannot simply be listed. False by default.
    pub nsec3: Option<bool>,
    /// Extra NSEC3 iterations. 0 by default.
    #[schemars(range(min = 0))]
    pub nsec3_iterations: Option<i64>,
    /// Whether named makes its own keys. True by default.
    pub auto_generate: Option<bool>,
    /// Where the keys are that all servers share. Compiled zones are signed only with these.
    pub keys_from: Option<KeysFrom>,
    /// Has no effect: named draws a salt of 16 bytes.
    #[serde(rename = "nsec3Salt")]
    _nsec3_salt: Option<String>,
    /// Has no effect: make the keys yourself, and name their Secret under keysFrom.
    #[serde(rename = "exportToSecret")]
    _export_to_secret: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeysFrom {
    /// A Secret with the key files.
    pub secret_ref: Option<KeySecret>,
    /// Has no effect: the keys are kept in an emptyDir.
    #[serde(rename = "persistentVolume")]
    #[schemars(with = "Option<core::PersistentVolumeClaimSpec>")]
    _persistent_volume: Option<Json>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct KeySecret {
    /// The Secret's name, which must start with `bindy-`.
    pub name: String,
    /// Has no effect.
    #[serde(rename = "namespace")]
    _namespace: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sidecar {
    /// The sidecar's whole image reference.
    pub image: Option<String>,
    /// The sidecar's pull policy. IfNotPresent by default.
    pub image_pull_policy: Option<String>,
    /// The sidecar's log level. `info` by default.
    pub log_level: Option<String>,
    /// The port of its HTTP API. 8080 by default.
    pub port: Option<i32>,
    /// The sidecar's requests and limits. Those of named are `bindy.resources` in strew.yaml.
    #[schemars(with = "Option<core::ResourceRequirements>")]
    pub resources: Option<Json>,
    /// More environment variables.
    #[schemars(with = "Option<Vec<core::EnvVar>>")]
    pub env_vars: Option<Vec<Json>>,
    /// Changes to the server's one Service, applied before the role's.
    #[schemars(with = "Option<core::ServiceSpec>")]
    pub service_spec: Option<Json>,
    /// TLS for the HTTP API. Only the operator acts on it.
    #[serde(rename = "tls")]
    _tls: Option<SidecarTls>,
}

impl Sidecar {
    /// Each field that `over` sets wins. Variables are merged by name, and come out sorted.
    pub fn overlaid(self, over: &Self) -> Self {
        let over = over.clone();
        let variables = self.env_vars.into_iter().chain(over.env_vars).flatten();
        let named =
            variables.map(|variable| (variable["name"].as_str().map(String::from), variable));
        let by_name = BTreeMap::from_iter(named);
        Self {
            image: over.image.or(self.image),
            image_pull_policy: over.image_pull_policy.or(self.image_pull_policy),
            log_level: over.log_level.or(self.log_level),
            port: over.port.or(self.port),
            resources: over.resources.or(self.resources),
            env_vars: Some(by_name.into_values().collect()),
            service_spec: over.service_spec.or(self.service_spec),
            _tls: over._tls.or(self._tls),
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RndcKey {
    /// An existing Secret.
    pub secret_ref: Option<SecretRef>,
    /// The Secret that the operator makes. Only its name is used.
    pub secret: Option<SecretTemplate>,
    /// The algorithm of a key that the operator makes.
    #[serde(rename = "algorithm")]
    #[schemars(extend("default" = "hmac-sha256"))]
    _algorithm: Option<Hmac>,
    /// Whether the operator replaces the key from time to time.
    #[serde(rename = "autoRotate")]
    #[schemars(extend("default" = false))]
    _auto_rotate: Option<bool>,
    /// How often: digits and one of h, d or w, from 1h to 8760h.
    #[serde(rename = "rotateAfter")]
    #[schemars(extend("default" = "720h"))]
    _rotate_after: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's name.
    pub name: String,
    /// The key's algorithm.
    #[serde(rename = "algorithm")]
    #[schemars(extend("default" = "hmac-sha256"))]
    _algorithm: Option<Hmac>,
    /// Has no effect.
    #[serde(rename = "keyNameKey")]
    #[schemars(extend("default" = "key-name"))]
    _key_name_key: Option<String>,
    /// Has no effect.
    #[serde(rename = "secretKey")]
    #[schemars(extend("default" = "secret"))]
    _secret_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Hmac {
    #[serde(rename = "hmac-sha1")]
    Sha1,
    #[serde(rename = "hmac-sha224")]
    Sha224,
    #[serde(rename = "hmac-sha256")]
    Sha256,
    #[serde(rename = "hmac-sha384")]
    Sha384,
    #[serde(rename = "hmac-sha512")]
    Sha512,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SecretTemplate {
    /// The Secret's metadata.
    pub metadata: SecretMetadata,
    /// Has no effect.
    #[serde(rename = "type")]
    #[schemars(extend("default" = "Opaque"))]
    _type: Option<String>,
    /// Has no effect.
    #[serde(rename = "data")]
    _data: Option<Labels>,
    /// Has no effect.
    #[serde(rename = "stringData")]
    _string_data: Option<Labels>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SecretMetadata {
    /// The Secret's name.
    pub name: String,
    /// Has no effect.
    #[serde(rename = "labels")]
    _labels: Option<Labels>,
    /// Has no effect.
    #[serde(rename = "annotations")]
    _annotations: Option<Labels>,
}

use unused::{SidecarTls, StorageSpec};

/// Blocks that strew only validates.
#[expect(dead_code, reason = "the schema is their only reader")]
mod unused {
    use super::{Deserialize, Json, JsonSchema, Quantity};

    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct StorageSpec {
        #[schemars(extend("enum" = ["emptyDir", "persistentVolumeClaim"], "default" = "emptyDir"))]
        storage_type: Option<String>,
        empty_dir: Option<EmptyDir>,
        persistent_volume_claim: Option<VolumeClaimSpec>,
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct EmptyDir {
        medium: Option<String>,
        #[schemars(with = "Option<Quantity>")]
        size_limit: Option<Json>,
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct VolumeClaimSpec {
        claim_name: Option<String>,
        storage_class_name: Option<String>,
        size: Option<String>,
        access_modes: Option<Vec<String>>,
    }

    #[derive(Clone, Debug, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct SidecarTls {
        /// Whether the API is served over TLS.
        enabled: Option<bool>,
        /// The Secret with the certificate and key.
        secret_name: Option<String>,
        /// The certificates that the operator trusts.
        ca_bundle: Option<CaBundle>,
        /// The name that the certificate must bear.
        server_name: Option<String>,
        /// How often the certificate is read again.
        reload_interval_seconds: Option<i64>,
    }

    #[derive(Clone, Debug, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct CaBundle {
        /// A ConfigMap that holds them.
        config_map_ref: Option<KeyRef>,
        /// A Secret that holds them.
        secret_ref: Option<KeyRef>,
    }

    #[derive(Clone, Debug, Deserialize, JsonSchema)]
    struct KeyRef {
        /// The object's name.
        name: String,
        /// The key that holds the certificates.
        key: Option<String>,
    }
}
