//! The specs of the four kinds. Doc comments here become the descriptions in the CRDs.
//!
//! Fields that start with `_` exist for the schema alone.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kube::{LabelSelector, Labels};

const KUBECONFIG: &str = "kubeconfig";
const DURATION: &str = r"^[-+]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$";
/// The API server forgives an unchanged value that fails a rule, but not one on which the rule cannot be evaluated. A
/// policy stored with `1d` could then never lose its finalizers.
const UNCHANGED: &str = "(oldSelf.hasValue() && oldSelf.value() == self)";

/// Which callers may reach which cells, and how those cells are ranked.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// The callers. One entry that matches is enough.
    #[schemars(length(min = 1))]
    pub subjects: Vec<PolicySubject>,
    /// The cells, by their labels. An empty selector permits every cell.
    pub permitted_cells: LabelSelector,
    /// How the eligible cells are ranked.
    #[schemars(extend("default" = "LeastLoaded"))]
    pub strategy: Option<PlacementStrategy>,
    /// How long credentials last.
    #[serde(rename = "tokenTTL")]
    pub token_ttl: Option<TokenTtl>,
    /// Whether a caller may ask for a DARK cell.
    #[schemars(extend("default" = false))]
    pub allow_dark_targeting: Option<bool>,
    /// Whether a workload goes back to its last cell.
    #[schemars(extend("default" = {}))]
    pub stickiness: Option<Stickiness>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct PolicySubject {
    /// The token's `iss`, exactly. The hub must also be started with it.
    #[schemars(length(min = 1))]
    pub issuer: String,
    /// The token's `sub`, exactly. There are no wildcards.
    pub subject: Option<String>,
    /// Claims that the token must have, exactly.
    pub claims: Option<Labels>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Strategy")]
pub enum PlacementStrategy {
    #[default]
    LeastLoaded,
    RoundRobin,
}

impl fmt::Display for PlacementStrategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct TokenTtl {
    /// Granted when the caller asks for nothing. A Go duration, such as 15m.
    #[schemars(length(max = 64), regex(pattern = DURATION), extend("x-kubernetes-validations" = [{
        "rule": format!("{UNCHANGED} || duration(self) == duration(self)"),
        "optionalOldSelf": true,
        "message": "the duration is out of range",
    }]))]
    pub default: Option<String>,
    /// The most that a caller can get. At least 10m, below which Kubernetes mints nothing.
    #[schemars(length(max = 64), regex(pattern = DURATION), extend("x-kubernetes-validations" = [{
        "rule": format!("{UNCHANGED} || duration(self) <= duration('0s') || duration(self) >= duration('10m')"),
        "optionalOldSelf": true,
        "message": "no token can be minted for less than 10m",
    }]))]
    pub max: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Stickiness {
    /// Preferred keeps a workload in its cell while that cell is eligible; None decides afresh.
    #[schemars(extend("default" = "Preferred"))]
    pub mode: Option<StickinessMode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum StickinessMode {
    Preferred,
    None,
}

/// A cell: a Kubernetes cluster that workloads can be placed on.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CellSpec {
    /// The cell's API server.
    #[schemars(length(min = 1), regex(pattern = "^https://"))]
    pub endpoint: String,
    /// Its certificate authority: PEM, in base64.
    #[schemars(extend("format" = "byte"))]
    pub ca_bundle: Option<String>,
    /// Where it runs.
    #[serde(rename = "provider")]
    #[schemars(extend("enum" = ["eks", "gke", "aks", "generic"]))]
    _provider: String,
    /// The TrustConfig, in the hub's namespace, by which credentials are minted.
    pub trust_config_ref: TrustReference,
    /// Who may report its capacity. Without it the cell is never placed on.
    pub reporter: Option<CellReporter>,
    // Text, so that a state which the hub does not know is kept. `Cell::state` reads it.
    /// LIVE takes placements, DARK only those that ask for it, and DRAINING none.
    #[schemars(extend("enum" = ["LIVE", "DARK", "DRAINING"], "default" = "LIVE"))]
    pub state: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct TrustReference {
    /// The object's name.
    #[schemars(length(min = 1))]
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub struct CellReporter {
    /// The issuer of the agent's token. The hub must also be started with it.
    #[schemars(length(min = 1), regex(pattern = "^https://"))]
    pub issuer: String,
    /// The subject of the agent's token.
    #[schemars(length(min = 1))]
    pub subject: String,
}

/// How the hub mints credentials for a cell.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.provider != 'kubernetes' || has(self.kubernetes)",
    "message": "the kubernetes provider needs a kubernetes block",
}]))]
pub struct TrustSpec {
    /// Only kubernetes is implemented.
    pub provider: TrustProvider,
    /// How the hub reaches the cell.
    pub credential_source: CredentialSource,
    /// The service account that tokens are minted for.
    pub kubernetes: Option<ServiceAccount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TrustProvider {
    Kubernetes,
    Aws,
}

impl fmt::Display for TrustProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl TrustSpec {
    /// The field that breaks one of the two CEL rules, and how.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        if (self.credential_source.in_cluster == Some(true))
            == self.credential_source.secret_ref.is_some()
        {
            return Some((
                "credentialSource",
                "it needs exactly one of `inCluster: true` and `secretRef`",
            ));
        }
        (self.provider == TrustProvider::Kubernetes && self.kubernetes.is_none()).then_some((
            "kubernetes",
            "the kubernetes provider needs a `kubernetes` block",
        ))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.inCluster) && self.inCluster) != has(self.secretRef)",
    "message": "exactly one of inCluster: true and secretRef is needed",
}]))]
pub struct CredentialSource {
    /// The cell is the cluster that the hub runs in.
    pub in_cluster: Option<bool>,
    /// A Secret with a kubeconfig.
    pub secret_ref: Option<Kubeconfig>,
}

impl fmt::Display for CredentialSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sources = Vec::new();
        if self.in_cluster == Some(true) {
            sources.push("the hub's own cluster".to_owned());
        }
        if let Some(secret) = &self.secret_ref {
            let key = secret.key.as_deref().unwrap_or(KUBECONFIG);
            sources.push(format!("`{key}` in the Secret {}", secret.name));
        }
        if sources.is_empty() {
            return f.write_str("none");
        }
        f.write_str(&sources.join(" and "))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Kubeconfig {
    /// The Secret's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The key within it.
    #[schemars(extend("default" = KUBECONFIG))]
    pub key: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ServiceAccount {
    /// Its name.
    #[serde(rename = "serviceAccountName")]
    #[schemars(length(min = 1))]
    pub name: String,
    /// Its namespace in the cell.
    #[schemars(length(min = 1))]
    pub namespace: String,
    /// The token's audiences. None means the cell's API server.
    pub audiences: Option<Vec<String>>,
}

/// Where the hub last placed a workload.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadPlacementSpec {
    /// The policy that governed.
    #[schemars(length(min = 1, max = 253), extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "policy is immutable"}]))]
    pub policy: String,
    /// The name that the pipeline gave.
    #[schemars(length(min = 1, max = 4096), extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "workload is immutable"}]))]
    pub workload: String,
    /// The cell. Edit it to move the workload on its next deploy.
    #[schemars(length(min = 1, max = 253))]
    pub cell: String,
    /// When.
    #[schemars(extend("format" = "date-time"))]
    pub last_placed_at: String,
}
