//! How the hub is started: from `strew.yaml`, or from the flags of its Deployment.

use schemars::JsonSchema;
use serde::Deserialize;

use super::subject::Platform;
use super::{Caller, ttl};
use crate::kube::GoDuration;
use crate::yaml::{Path, path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Github,
    Buildkite,
    Generic,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::Github, Self::Buildkite, Self::Generic];

    pub fn name(self) -> &'static str {
        match self {
            Self::Github => "github",
            Self::Buildkite => "buildkite",
            Self::Generic => "generic",
        }
    }

    /// The only claims that a policy can match.
    pub fn claims(self) -> &'static [&'static str] {
        match self {
            Self::Github => &["repository", "ref", "environment", "job_workflow_ref"],
            Self::Buildkite => &["organization_slug", "pipeline_slug", "build_branch"],
            Self::Generic => &[],
        }
    }

    /// The claim that says whose pipeline it is.
    pub fn tenant_claim(self) -> Option<&'static str> {
        match self {
            Self::Github => Some("repository"),
            Self::Buildkite => Some("organization_slug"),
            Self::Generic => None,
        }
    }

    fn inferred(issuer: &str) -> Self {
        match Platform::of_issuer(issuer) {
            Some(Platform::GitHub) => Self::Github,
            Some(Platform::Buildkite) => Self::Buildkite,
            _ => Self::Generic,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Issuer {
    /// As in `--oidc-issuer=URL=PROVIDER`.
    pub url: String,
    /// Decides which claims a policy can match.
    pub provider: Provider,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HubSettings {
    /// The only namespace that the hub reads. `cellcast-system` by default.
    namespace: Option<String>,
    /// Every issuer that the hub verifies, those of the cells' reporters too.
    issuers: Option<Vec<Issuer>>,
    /// The audience that a token must name.
    audience: Option<String>,
    /// The ceiling on every policy's tokenTTL. 1h by default.
    #[serde(rename = "tokenMaxTTL")]
    token_max_ttl: Option<String>,
    /// How old a capacity report may be. 90s by default.
    capacity_staleness: Option<String>,
    /// How long a workload's cell is remembered. 2160h by default.
    stickiness_expire_after: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hub {
    /// False if nothing is known of it, and all below is assumed.
    pub known: bool,
    pub namespace: String,
    /// `None` if they are not known: then every issuer is taken to be verified.
    pub issuers: Option<Vec<Issuer>>,
    pub audience: Option<String>,
    pub max_ttl: GoDuration,
    pub staleness: GoDuration,
    pub expiry: GoDuration,
}

impl Default for Hub {
    fn default() -> Self {
        Self {
            known: false,
            namespace: "cellcast-system".into(),
            issuers: None,
            audience: None,
            max_ttl: GoDuration::hours(1),
            staleness: GoDuration::seconds(90),
            expiry: GoDuration::hours(2160),
        }
    }
}

/// Why the hub would not start, and where that is written.
pub type HubFault = (Path, String);

impl Hub {
    /// `None` if the hub does not verify this issuer.
    pub fn provider(&self, issuer: &str) -> Option<Provider> {
        match &self.issuers {
            Some(issuers) => issuers
                .iter()
                .find(|known| known.url == issuer)
                .map(|known| known.provider),
            None => Some(Provider::inferred(issuer)),
        }
    }

    /// What an answer rests on when the hub's issuers are not known.
    pub fn assumption(&self) -> Option<String> {
        let inferred = "the hub's issuers are not known, so each is taken to be verified, with its provider inferred from its URL";
        self.issuers.is_none().then(|| inferred.into())
    }

    /// The caller as the hub reads it, or `None` if the answer is 401.
    pub fn authenticate(&self, caller: &Caller) -> Option<Caller> {
        let kept = self.provider(&caller.issuer)?.claims();
        let mut identity = caller.clone();
        identity
            .claims
            .retain(|key, _| kept.contains(&key.as_str()));
        Some(identity)
    }

    pub fn from_settings(settings: HubSettings) -> Result<Self, HubFault> {
        let mut hub = Self {
            known: true,
            issuers: settings.issuers.as_ref().map(|_| Vec::new()),
            ..Self::default()
        };
        for (index, issuer) in settings.issuers.into_iter().flatten().enumerate() {
            hub.add_issuer(issuer)
                .map_err(|cause| (path!["issuers", index, "url"], cause))?;
        }
        for (field, flag, value) in [
            ("namespace", "namespace", settings.namespace),
            ("audience", "oidc-audience", settings.audience),
            ("tokenMaxTTL", "token-max-ttl", settings.token_max_ttl),
            (
                "capacityStaleness",
                "capacity-staleness",
                settings.capacity_staleness,
            ),
            (
                "stickinessExpireAfter",
                "stickiness-expire-after",
                settings.stickiness_expire_after,
            ),
        ] {
            if let Some(value) = value {
                hub.set(flag, &value)
                    .map_err(|cause| (path![field], cause))?;
            }
        }
        Ok(hub)
    }

    pub(super) fn set(&mut self, flag: &str, value: &str) -> Result<(), String> {
        match flag {
            "oidc-issuer" => self.add_issuer(Issuer::of_flag(value)?)?,
            "oidc-audience" => {
                self.audience = Some(value.to_owned()).filter(|audience| !audience.is_empty())
            }
            "namespace" if value.is_empty() => return Err("the namespace is empty".into()),
            "namespace" => self.namespace = value.into(),
            "token-max-ttl" => self.max_ttl = duration(value, ttl::FLOOR)?,
            "capacity-staleness" => self.staleness = duration(value, GoDuration(1))?,
            "stickiness-expire-after" => self.expiry = duration(value, GoDuration::hours(24))?,
            "capacity-retention" => drop(value.parse::<GoDuration>()?),
            "oidc-clock-skew" if duration(value, GoDuration(0))? > GoDuration::minutes(5) => {
                return Err("the clock skew may be 5m at most".into());
            }
            "capacity-max-cells" | "stickiness-max-per-policy" => check_number(flag, value, 1.0)?,
            "placement-rate-limit" => check_number(flag, value, 0.0)?,
            _ => {}
        }
        Ok(())
    }

    fn add_issuer(&mut self, issuer: Issuer) -> Result<(), String> {
        let issuers = self.issuers.get_or_insert_default();
        if !Self::could_verify(&issuer.url) {
            return Err(format!(
                "`{}` must be an https URL with a host, and no query or fragment",
                issuer.url
            ));
        }
        if issuers.iter().any(|known| known.url == issuer.url) {
            return Err(format!("the issuer `{}` is given twice", issuer.url));
        }
        issuers.push(issuer);
        Ok(())
    }

    /// Whether any hub would start with this issuer.
    pub fn could_verify(url: &str) -> bool {
        url.strip_prefix("https://").is_some_and(|rest| {
            !rest.is_empty() && !rest.starts_with('/') && !rest.contains(['?', '#', ' '])
        })
    }
}

impl Issuer {
    fn of_flag(value: &str) -> Result<Self, String> {
        let parts = value.split_once('=');
        let (url, name) = parts.ok_or("`--oidc-issuer` must read URL=PROVIDER")?;
        let known = Provider::ALL.into_iter().find(|known| known.name() == name);
        let provider = known.ok_or(format!(
            "`{name}` is no provider: they are github, buildkite and generic"
        ))?;
        let url = url.into();
        Ok(Self { url, provider })
    }
}

fn duration(value: &str, least: GoDuration) -> Result<GoDuration, String> {
    match value.parse::<GoDuration>()? {
        duration if duration < least => Err(format!(
            "`{value}` is below the least that the hub takes, {least}"
        )),
        duration => Ok(duration),
    }
}

fn check_number(flag: &str, value: &str, least: f64) -> Result<(), String> {
    match value.parse::<f64>() {
        Ok(number) if number >= least => Ok(()),
        _ => Err(format!("`--{flag}` must be at least {least}")),
    }
}
