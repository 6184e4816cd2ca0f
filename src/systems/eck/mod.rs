//! Elasticsearch zone awareness as ECK 3.4 does it. Pure, and judges nothing else about the resource.

pub mod config;
mod lower;
mod pods;
pub mod restart;
mod template;

use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

pub use lower::lower;
pub use pods::Roles;

use crate::kube::{Located, Location, REQUIRED, ZONE, label};
use crate::schema::{Nulls, Shape};
use crate::yaml::{Node, Path, path};

pub const GROUP: &str = "elasticsearch.k8s.elastic.co";
/// Lists the node labels that the operator copies to each Pod's annotations.
pub const DOWNWARD_LABELS: &str = "eck.k8s.elastic.co/downward-node-labels";
pub const CLUSTER_NAME: &str = "elasticsearch.k8s.elastic.co/cluster-name";
pub const STATEFULSET_NAME: &str = "elasticsearch.k8s.elastic.co/statefulset-name";
pub const MAIN_CONTAINER: &str = "elasticsearch";
/// The variables that ECK appends to the main container, unless the user defined them.
pub const OWN_ENV: [&str; 9] = [
    "POD_IP",
    "POD_NAME",
    "NODE_NAME",
    "NAMESPACE",
    "HEADLESS_SERVICE_NAME",
    "PROBE_PASSWORD_PATH",
    "PROBE_USERNAME",
    "READINESS_PROBE_PROTOCOL",
    "NSS_SDB_USE_CACHE",
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EckSettings {
    /// The operator's version, such as "3.4.0". By default, 3.4 or later.
    version: Option<String>,
    /// The operator's `--exposed-node-labels`. By default, the list that its chart ships.
    exposed_node_labels: Option<Vec<String>>,
    /// Whether zoneAwareness is lowered, as if `--lower-zone-awareness` were always given.
    lower_zone_awareness: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct EckOptions {
    version: Option<Version>,
    /// `None` is the stock list.
    exposed: Option<Vec<Regex>>,
    pub lower: bool,
}

/// Major and minor.
pub type Version = (u32, u32);

pub fn version(text: &str) -> Option<Version> {
    let mut numbers = text
        .trim_start_matches('v')
        .split(['.', '-'])
        .map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

impl EckSettings {
    pub fn options(self) -> Result<EckOptions, (Path, String)> {
        let mut options = EckOptions {
            lower: self.lower_zone_awareness.unwrap_or(false),
            ..EckOptions::default()
        };
        if let Some(text) = self.version {
            let why = format!("`{text}` is not a version such as 3.4.0");
            options.version = Some(version(&text).ok_or((path!["version"], why))?);
        }
        if let Some(patterns) = self.exposed_node_labels {
            let compiled = patterns.iter().enumerate().map(|(index, pattern)| {
                Regex::new(pattern)
                    .map_err(|error| (path!["exposedNodeLabels", index], error.to_string()))
            });
            options.exposed = Some(compiled.collect::<Result<_, _>>()?);
        }
        Ok(options)
    }
}

impl EckOptions {
    pub fn is_before(&self, version: Version) -> bool {
        self.version.is_some_and(|ours| ours < version)
    }

    /// The patterns are not anchored.
    pub fn exposes(&self, key: &str) -> bool {
        static STOCK: LazyLock<Vec<Regex>> = LazyLock::new(|| {
            [
                "topology.kubernetes.io/.*",
                "failure-domain.beta.kubernetes.io/.*",
            ]
            .into_iter()
            .flat_map(Regex::new)
            .collect()
        });
        let patterns = self.exposed.as_ref().unwrap_or(&STOCK);
        patterns.iter().any(|pattern| pattern.is_match(key))
    }

    pub fn exposes_nothing(&self) -> bool {
        self.exposed.as_ref().is_some_and(Vec::is_empty)
    }
}

/// What the CRD admits as `zoneAwareness`.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its shape is used")]
struct ZoneAwareness {
    topology_key: Option<String>,
    #[schemars(length(min = 1))]
    zones: Option<Vec<String>>,
}

pub static ZONE_AWARENESS: LazyLock<Shape> =
    LazyLock::new(|| Shape::of::<ZoneAwareness>(Nulls::Allowed));

/// A NodeSet's `zoneAwareness`, less whatever in it is malformed.
#[derive(Clone, Debug)]
pub struct Awareness {
    pub key: String,
    pub zones: Vec<String>,
}

impl Awareness {
    pub fn of(node_set: &Node) -> Option<Self> {
        let written = Some(&node_set["zoneAwareness"]).filter(|node| node.is_map())?;
        let key = Some(written["topologyKey"].text().trim())
            .filter(|key| label::key_fault(key).is_none());
        Some(Self {
            key: key.unwrap_or(ZONE).into(),
            zones: written["zones"].scalars(),
        })
    }

    /// The key of the first NodeSet that opts in. `None` means that the cluster is off.
    pub fn cluster_key(root: &Node) -> Option<String> {
        root["spec"]["nodeSets"]
            .items()
            .iter()
            .find_map(Self::of)
            .map(|awareness| awareness.key)
    }
}

/// An Elasticsearch resource, as written and as lowered. Lowering only appends, so a path means the same in both.
pub struct Forms<'a> {
    pub written: &'a Node,
    pub lowered: Node,
}

pub type Elasticsearch<'a> = Located<Forms<'a>>;

pub struct NodeSet<'a> {
    pub name: &'a str,
    pub at: Location,
    pub awareness: Option<Awareness>,
    pub written: &'a Node,
    pub lowered: &'a Node,
}

impl Elasticsearch<'_> {
    pub fn node_sets(&self) -> Vec<NodeSet<'_>> {
        let both = self.spec.written["spec"]["nodeSets"]
            .items()
            .iter()
            .zip(self.spec.lowered["spec"]["nodeSets"].items());
        let with_places = both
            .enumerate()
            .filter(|(_, (written, _))| written.is_map());
        with_places
            .map(|(index, (written, lowered))| NodeSet {
                name: written["name"].text(),
                at: self.at(path!["nodeSets", index]),
                awareness: Awareness::of(written),
                written,
                lowered,
            })
            .collect()
    }

    /// The labels that the operator copies, with the zone key that it adds.
    pub fn downward_labels(&self) -> Vec<&str> {
        downward_labels(&self.spec.lowered)
    }

    pub fn title(&self) -> String {
        format!("Elasticsearch/{}", self.name)
    }
}

pub fn downward_labels(root: &Node) -> Vec<&str> {
    root["metadata"]["annotations"][DOWNWARD_LABELS]
        .text()
        .split(',')
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
        .collect()
}

pub fn statefulset_name(cluster: &str, node_set: &str) -> String {
    format!("{cluster}-es-{node_set}")
}

/// From a NodeSet to the terms of its required node affinity.
pub fn terms_path() -> Path {
    path![
        "podTemplate",
        "spec",
        "affinity",
        "nodeAffinity",
        REQUIRED,
        "nodeSelectorTerms"
    ]
}
