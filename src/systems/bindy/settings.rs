//! The section `bindy` of `strew.yaml`.

use k8s_openapi::api::core::v1::ResourceRequirements;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::kube::{GoDuration, container, label};
use crate::yaml::{Path, path};

const LONGEST_SHUTDOWN_DELAY: GoDuration = GoDuration::hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Generate,
    Operator,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BindySettings {
    /// `generate` replaces Bindy objects by what they stand for; `operator` leaves them to the Bindy operator.
    mode: Option<Mode>,
    /// Whether Pods get the bindcar sidecar, and Services its port. True by default.
    sidecar: Option<bool>,
    /// Whether the ServiceAccount `bind9` is generated. True by default.
    service_account: Option<bool>,
    /// Whether DNSZones and their records are compiled into the nameservers, in mode `generate`. False by default.
    compile_zones: Option<bool>,
    /// The operator's namespace: the sidecar admits its service account, and providers default to it.
    operator_namespace: Option<String>,
    /// The requests and limits of named's container, and of the one that copies DNSSEC keys. None by default.
    #[schemars(with = "Option<ResourceRequirements>")]
    resources: Option<Json>,
    /// How long named keeps answering once its Pod is told to stop, such as `10s`. No time by default.
    shutdown_delay: Option<String>,
    /// Whether named logs each query, with the client's address. True by default.
    query_log: Option<bool>,
    /// Whether named loads the TSIG keys under `rndc.key` in each Secret of a cluster's `rndcSecretRefs`. False by default.
    transfer_keys: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BindyOptions {
    /// `None` if it was not stated, which means `Generate`.
    pub mode: Option<Mode>,
    pub sidecar: bool,
    pub service_account: bool,
    pub compile_zones: bool,
    pub operator_namespace: String,
    /// strew runs as a kustomize function, after which kustomize makes the Pods follow renamed ConfigMaps.
    pub is_function: bool,
    serving: Serving,
}

/// How generated servers run, where Bindy's kinds have no field for it. The default changes no Pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Serving {
    pub resources: Option<Json>,
    pub shutdown_seconds: i64,
    pub query_log: bool,
    pub transfer_keys: bool,
}

static OPERATOR_SERVING: Serving = Serving::DEFAULT;

impl Serving {
    const DEFAULT: Self = Self {
        resources: None,
        shutdown_seconds: 0,
        query_log: true,
        transfer_keys: false,
    };
}

impl Default for BindyOptions {
    fn default() -> Self {
        Self {
            mode: None,
            sidecar: true,
            service_account: true,
            compile_zones: false,
            operator_namespace: "bindy-system".into(),
            is_function: false,
            serving: Serving::DEFAULT,
        }
    }
}

impl BindyOptions {
    pub fn generates(&self) -> bool {
        self.mode != Some(Mode::Operator)
    }

    pub fn compiles(&self) -> bool {
        self.compile_zones && self.generates()
    }

    /// Whether `bindcarConfig.serviceSpec` applies. It is the only way to give one server a fixed address, which glue
    /// needs.
    pub fn keeps_sidecar_overlay(&self) -> bool {
        self.has_sidecar() || self.compiles()
    }

    /// The operator always adds it.
    pub fn has_sidecar(&self) -> bool {
        self.sidecar || !self.generates()
    }

    pub fn serving(&self) -> &Serving {
        if self.generates() {
            &self.serving
        } else {
            &OPERATOR_SERVING
        }
    }

    /// The keys of `strew.yaml` that are set, and that the operator knows nothing of.
    pub fn ignored_by_operator(&self) -> Vec<&'static str> {
        if self.generates() {
            return Vec::new();
        }
        let keys = [
            ("bindy.resources", self.serving.resources.is_some()),
            ("bindy.shutdownDelay", self.serving.shutdown_seconds > 0),
            ("bindy.queryLog", !self.serving.query_log),
            ("bindy.transferKeys", self.serving.transfer_keys),
        ];
        let set = keys.into_iter().filter(|(_, is_set)| *is_set);
        set.map(|(key, _)| key).collect()
    }
}

impl BindySettings {
    pub fn options(self) -> Result<BindyOptions, (Path, String)> {
        let default = BindyOptions::default();
        let operator_namespace = self
            .operator_namespace
            .unwrap_or(default.operator_namespace);
        if !label::is_dns_label(&operator_namespace) {
            return Err((
                path!["operatorNamespace"],
                format!("`{operator_namespace}` cannot name a namespace"),
            ));
        }
        if let Some(resources) = &self.resources {
            check_resources(resources)?;
        }
        let shutdown_seconds = match &self.shutdown_delay {
            Some(text) => whole_seconds(text).map_err(|why| (path!["shutdownDelay"], why))?,
            None => default.serving.shutdown_seconds,
        };
        Ok(BindyOptions {
            mode: self.mode,
            sidecar: self.sidecar.unwrap_or(default.sidecar),
            service_account: self.service_account.unwrap_or(default.service_account),
            compile_zones: self.compile_zones.unwrap_or(default.compile_zones),
            operator_namespace,
            is_function: false,
            serving: Serving {
                resources: self.resources,
                shutdown_seconds,
                query_log: self.query_log.unwrap_or(default.serving.query_log),
                transfer_keys: self.transfer_keys.unwrap_or(default.serving.transfer_keys),
            },
        })
    }
}

fn check_resources(resources: &Json) -> Result<(), (Path, String)> {
    if !resources["claims"][0].is_null() {
        let why = "the Pod has no resource claims to name";
        return Err((path!["resources", "claims"], why.into()));
    }
    match container::resource_refusals(&resources.clone().into()).first() {
        Some(refusal) => Err((
            path!["resources"].join(&refusal.path),
            format!("{}: {}", refusal.message, refusal.help),
        )),
        None => Ok(()),
    }
}

fn whole_seconds(text: &str) -> Result<i64, String> {
    const SECOND: GoDuration = GoDuration::seconds(1);
    let delay: GoDuration = text.parse()?;
    if delay.0 < 0 || delay > LONGEST_SHUTDOWN_DELAY || delay.0 % SECOND.0 != 0 {
        return Err(format!("`{text}` is not whole seconds, from `0s` to `1h`"));
    }
    Ok(delay.0 / SECOND.0)
}
