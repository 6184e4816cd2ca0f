//! `nodeGroups`: the nodes in a few lines, for those who have no dump of them to commit.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::SettingError;
use super::require::zone_fault;
use crate::kube::{ClusterNode, HOSTNAME, Labels, Resources, Taint, ZONE, label, resources};
use crate::yaml::path;

/// The most nodes that Kubernetes supports.
const MOST_NODES: usize = 5000;

/// Nodes that are alike but for their zones.
#[derive(Deserialize, JsonSchema)]
pub struct NodeGroup {
    /// Its nodes are called NAME-1, NAME-2 and so on.
    name: String,
    /// How many nodes it has in all. They are dealt to its zones in turn. By default, one for each zone.
    #[schemars(range(min = 1, max = MOST_NODES))]
    count: Option<usize>,
    /// The most nodes that an autoscaler may give it. Pods are then judged on so many.
    #[schemars(range(min = 1, max = MOST_NODES))]
    max: Option<usize>,
    /// What one node has for Pods, as in a Node's `status`: `{cpu: 3900m, memory: 14Gi, pods: 110}`.
    allocatable: Option<BTreeMap<String, WrittenQuantity>>,
    zones: Option<Vec<String>>,
    /// Every label that a Pod selects. The host name and the zone are added, and by default Linux on amd64.
    labels: Option<Labels>,
    /// Each as `key=value:Effect` or `key:Effect`.
    taints: Option<Vec<String>>,
}

/// A quantity, such as `4`, `3900m` or `14Gi`.
#[derive(Deserialize, JsonSchema)]
struct WrittenQuantity(serde_json::Value);

/// A mistake comes with its path below `nodeGroups`.
pub fn nodes(groups: &[NodeGroup]) -> Result<Vec<ClusterNode>, SettingError> {
    let mut nodes = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        if groups[..index]
            .iter()
            .any(|earlier| earlier.name == group.name)
        {
            return Err((
                path![index, "name"],
                format!("there is already a group `{}`", group.name),
            ));
        }
        let made = group.nodes();
        nodes.extend(made.map_err(|(path, cause)| (path![index].join(&path), cause))?);
        if nodes.len() > MOST_NODES {
            return Err((
                path![index, "count"],
                format!("the groups have more than {MOST_NODES} nodes"),
            ));
        }
    }
    Ok(nodes)
}

impl NodeGroup {
    fn nodes(&self) -> Result<Vec<ClusterNode>, SettingError> {
        if !label::is_dns_label(&self.name) {
            return Err((
                path!["name"],
                "a group's name has only lower-case letters, digits and `-`".into(),
            ));
        }
        let (zones, labels, taints) = (self.zones()?, self.labels()?, self.taints()?);
        let count = self.count.unwrap_or(zones.len().max(1));
        if count < zones.len() {
            let cause = format!(
                "`count` is for all the zones, so it must be at least {}",
                zones.len()
            );
            return Err((path!["count"], cause));
        }
        let most = self.max.unwrap_or(count);
        if most < count {
            return Err((
                path!["max"],
                format!("`max` must be at least the count, {count}"),
            ));
        }
        let allocatable = self.allocatable()?;
        let mut nodes = Vec::new();
        for index in 0..most {
            let name = format!("{}-{}", self.name, index + 1);
            let mut labels = labels.clone();
            labels.insert(HOSTNAME.into(), name.clone());
            if !zones.is_empty() {
                labels.insert(ZONE.into(), zones[index % zones.len()].clone());
            }
            nodes.push(ClusterNode {
                name,
                labels,
                taints: taints.clone(),
                allocatable: allocatable.clone(),
                is_down: false,
                is_yet_to_come: index >= count,
            });
        }
        Ok(nodes)
    }

    fn allocatable(&self) -> Result<Resources, SettingError> {
        let mut allocatable = Resources::default();
        for (name, WrittenQuantity(written)) in self.allocatable.iter().flatten() {
            let at = path!["allocatable", name.as_str()];
            if !resources::is_resource(name) && name != resources::PODS {
                return Err((
                    at,
                    format!("`{name}` is not a resource, as `cpu`, `memory` and `pods` are"),
                ));
            }
            let text = written.as_str().map_or(written.to_string(), String::from);
            let amount = resources::amount(name, &text);
            let cause = format!("`{text}` is not a quantity, as `3900m` and `14Gi` are");
            allocatable.set(name, amount.ok_or((at, cause))?);
        }
        Ok(allocatable)
    }

    fn zones(&self) -> Result<&[String], SettingError> {
        let zones = self.zones.as_deref().unwrap_or_default();
        for (index, zone) in zones.iter().enumerate() {
            let why = match zone_fault(zone) {
                Some(why) => why,
                None if zones[..index].contains(zone) => "it is listed twice",
                None => continue,
            };
            return Err((
                path!["zones", index],
                format!("`{zone}` cannot be a zone here: {why}"),
            ));
        }
        Ok(zones)
    }

    fn labels(&self) -> Result<Labels, SettingError> {
        let mut labels = label::from([
            ("kubernetes.io/os", "linux"),
            ("kubernetes.io/arch", "amd64"),
        ]);
        for (key, value) in self.labels.iter().flatten() {
            let fault = match key.as_str() {
                HOSTNAME => Some("it is made from `name`"),
                ZONE => Some("list it under `zones`"),
                _ => label::key_fault(key).or(label::value_fault(value)),
            };
            if let Some(why) = fault {
                return Err((
                    path!["labels", key.as_str()],
                    format!("`{key}: {value}` cannot be a label here: {why}"),
                ));
            }
            labels.insert(key.clone(), value.clone());
        }
        Ok(labels)
    }

    /// Only those that keep Pods away.
    fn taints(&self) -> Result<Vec<Taint>, SettingError> {
        let mut taints = Vec::new();
        for (index, text) in self.taints.iter().flatten().enumerate() {
            let taint = taint(text).map_err(|why| {
                (
                    path!["taints", index],
                    format!("`{text}` is not a taint: {why}"),
                )
            })?;
            if taint.effect != "PreferNoSchedule" {
                taints.push(taint);
            }
        }
        Ok(taints)
    }
}

fn taint(text: &str) -> Result<Taint, &'static str> {
    let (pair, effect) = text
        .rsplit_once(':')
        .ok_or("write `key=value:Effect` or `key:Effect`")?;
    if !matches!(effect, "NoSchedule" | "PreferNoSchedule" | "NoExecute") {
        return Err("the effects are NoSchedule, PreferNoSchedule and NoExecute");
    }
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    match label::key_fault(key).or(label::value_fault(value)) {
        Some(why) => Err(why),
        None => Ok(Taint {
            key: key.into(),
            value: value.into(),
            effect: effect.into(),
        }),
    }
}
