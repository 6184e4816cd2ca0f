//! The clusters that Argo CD knows: those under `build.clusters`, and those that have a Secret in the repository.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::build::gitops::clusters::IN_CLUSTER;
use crate::build::gitops::object::{GitOpsObject, stated};
use crate::build::gitops::resolver::Resolver;
use crate::build::remote::url;
use crate::deployed::{SourceSpan, Text, settings};
use crate::kube::Labels;
use crate::kube::Unknown;
use crate::yaml::Node;

/// The label of a cluster's Secret has this key, and the value `cluster`.
pub const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
/// The address of the cluster that Argo CD runs in.
pub const LOCAL_SERVER: &str = "https://kubernetes.default.svc";

pub struct ArgoCluster {
    pub name: String,
    /// Empty if it is encrypted.
    pub server: String,
    pub project: String,
    pub labels: Labels,
    pub annotations: Labels,
    /// Its entry in strew.yaml. A Secret has none, since a finding would show its lines.
    pub site: Option<SourceSpan>,
    /// The file of its Secret.
    pub file: Option<PathBuf>,
}

impl ArgoCluster {
    fn stated(cluster: &settings::StatedCluster) -> Self {
        let mut labels = cluster.labels.clone();
        labels.insert(SECRET_TYPE.into(), "cluster".into());
        Self {
            name: cluster.name.clone(),
            server: cluster.server.clone(),
            project: String::new(),
            labels,
            annotations: cluster.annotations.clone(),
            site: Some(cluster.site.clone()),
            file: None,
        }
    }

    fn of_secret(secret: &GitOpsObject) -> Self {
        let metadata = &secret.root["metadata"];
        Self {
            name: secret_text(&secret.root, "name"),
            server: url::without_credentials(&secret_text(&secret.root, "server")),
            project: secret_text(&secret.root, "project"),
            labels: strings(&metadata["labels"]),
            annotations: strings(&metadata["annotations"]),
            site: None,
            file: match &secret.text {
                Text::File(path) => Some(path.clone()),
                Text::Output(_) => None,
            },
        }
    }

    pub fn is_readable(&self) -> bool {
        !self.name.is_empty() && !self.server.is_empty()
    }
}

/// In the order of their names. Of two with one name, strew.yaml's wins, and then one that a build yields.
pub fn known_to(resolver: &Resolver, object: &GitOpsObject) -> Vec<ArgoCluster> {
    let mut clusters = BTreeMap::new();
    for cluster in &resolver.context.options.settings.clusters {
        clusters.insert(cluster.name.clone(), ArgoCluster::stated(cluster));
    }
    for secret in resolver.objects_of_kind(object, "Secret") {
        if secret.root["metadata"]["labels"][SECRET_TYPE].text() != "cluster" {
            continue;
        }
        let cluster = ArgoCluster::of_secret(secret);
        let key = if cluster.is_readable() {
            cluster.name.clone()
        } else {
            secret.title()
        };
        clusters.entry(key).or_insert(cluster);
    }
    clusters.into_values().collect()
}

/// The name of the cluster that an Application deploys to, or else its address. `None` for the one that it is in.
/// `known` is filled only if it is needed, since that takes a search of the whole repository.
pub fn destination_of(
    resolver: &Resolver,
    application: &GitOpsObject,
    known: &OnceCell<Vec<ArgoCluster>>,
) -> Option<String> {
    let destination = &application.spec()["destination"];
    let name = stated(&destination["name"]);
    let server = url::without_credentials(destination["server"].text());
    if name
        .as_ref()
        .map_or(server.is_empty() || is_local(&server), |name| {
            name == IN_CLUSTER
        })
    {
        return None;
    }
    let known = known.get_or_init(|| known_to(resolver, application));
    let mut known = known.iter().filter(|cluster| cluster.is_readable());
    if let Some(name) = name {
        let is_local = known.any(|cluster| cluster.name == name && is_local(&cluster.server));
        return (!is_local).then_some(name);
    }
    let cluster = known.find(|cluster| address(&cluster.server) == address(&server));
    Some(
        cluster
            .map_or(address(&server), |cluster| &cluster.name)
            .into(),
    )
}

fn address(server: &str) -> &str {
    server.trim_start_matches("https://").trim_end_matches('/')
}

fn is_local(server: &str) -> bool {
    let host = address(server).trim_end_matches(":443");
    matches!(
        host,
        "kubernetes.default" | "kubernetes.default.svc" | "kubernetes.default.svc.cluster.local"
    )
}

/// Empty if the Secret lacks the key, or it is encrypted.
fn secret_text(secret: &Node, key: &str) -> String {
    let plain = secret["stringData"][key].scalar().or_else(|| {
        let bytes = STANDARD.decode(secret["data"][key].text().trim()).ok()?;
        String::from_utf8(bytes).ok()
    });
    plain
        .filter(|text| !Unknown::is_encrypted(text))
        .unwrap_or_default()
}

fn strings(map: &Node) -> Labels {
    let entries = map.entries().iter();
    entries
        .filter_map(|entry| Some((entry.key.to_string(), entry.value.scalar()?)))
        .collect()
}
