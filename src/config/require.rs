//! `zones` and `require`: what a team asks of its workloads.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Globs, SettingError};
use crate::kube::{PodSet, Selector, ZONE, label};
use crate::spread::Enforcement;
use crate::yaml::path;

/// What the workloads that pass all of `targets`, `namespaces` and `selector` must do.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Requirement")]
pub struct RequireSettings {
    /// Globs of the names of targets, or of the files that hold the workloads.
    targets: Option<Vec<String>>,
    /// The workloads' namespaces.
    namespaces: Option<Vec<String>>,
    /// The labels of their Pods, as for `kubectl get --selector`.
    selector: Option<String>,
    /// So many Pods must outlive the loss of any one domain.
    #[schemars(range(min = 1))]
    survive: Option<u32>,
    /// So many Pods must run again once that loss has settled, with nobody stepping in.
    #[schemars(range(min = 1))]
    recover: Option<u32>,
    /// From two replicas up, a PodDisruptionBudget that keeps a Pod running through a drain.
    budget: Option<bool>,
    /// From two replicas up, a working rule that is at least so strong.
    spread: Option<RequiredSpread>,
    /// The node label whose values are the domains; `topology.kubernetes.io/zone` by default.
    key: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RequiredSpread {
    Soft,
    Hard,
}

#[derive(Clone)]
pub struct Requirement {
    /// In the list, for messages.
    position: usize,
    targets: Option<Globs>,
    pub namespaces: Option<Vec<String>>,
    pub selector: Selector,
    pub survive: Option<usize>,
    pub recover: Option<usize>,
    pub budget: bool,
    pub spread: Option<Enforcement>,
    pub key: String,
}

impl RequireSettings {
    pub fn requirement(
        self,
        position: usize,
        bases: &[PathBuf],
    ) -> Result<Requirement, SettingError> {
        let at = path!["require", position];
        if self.survive.or(self.recover).is_none() && self.spread.is_none() && self.budget.is_none()
        {
            return Err((
                at,
                "a requirement needs `survive`, `recover`, `spread` or `budget`".into(),
            ));
        }
        let targets = self
            .targets
            .map(|patterns| Globs::new(patterns, bases, at.then("targets")));
        let selector = self.selector.map(|text| text.parse()).transpose();
        let key = self.key.unwrap_or_else(|| ZONE.into());
        if let Some(why) = label::key_fault(&key) {
            return Err((at.then("key"), format!("`{key}` is not a label key: {why}")));
        }
        Ok(Requirement {
            position,
            targets: targets.transpose()?,
            namespaces: self.namespaces,
            selector: selector
                .map_err(|why| (at.then("selector"), why))?
                .unwrap_or_default(),
            survive: self.survive.map(|pods| pods as usize),
            recover: self.recover.map(|pods| pods as usize),
            budget: self.budget.unwrap_or_default(),
            spread: self.spread.map(|strength| match strength {
                RequiredSpread::Soft => Enforcement::Soft,
                RequiredSpread::Hard => Enforcement::Hard,
            }),
            key,
        })
    }
}

impl Requirement {
    /// For a finding about it.
    pub fn label(&self) -> String {
        format!("`require[{}]` in the configuration", self.position)
    }

    pub fn covers_pods(&self, set: &PodSet) -> bool {
        let is_listed = match (&self.namespaces, &set.namespace) {
            (None, _) => true,
            (Some(listed), Some(own)) => listed.contains(own),
            (Some(_), None) => false,
        };
        is_listed && self.selector.matches(&set.labels)
    }

    /// For a workload that is written in `file`.
    pub fn covers_target(&self, name: Option<&str>, file: &Path) -> bool {
        let Some(globs) = &self.targets else {
            return true;
        };
        name.is_some_and(|name| globs.holds_name(name)) || globs.holds(file)
    }
}

pub fn zones(mut names: Vec<String>) -> Result<Vec<String>, SettingError> {
    for (index, name) in names.iter().enumerate() {
        if let Some(why) = zone_fault(name) {
            return Err((
                path!["zones", index],
                format!("`{name}` cannot name a zone: {why}"),
            ));
        }
    }
    names.sort();
    names.dedup();
    Ok(names)
}

pub fn zone_fault(name: &str) -> Option<&'static str> {
    if name.is_empty() {
        return Some("it is empty");
    }
    label::value_fault(name)
}
