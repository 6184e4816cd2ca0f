//! What a Pod asks for once admission has completed it, and what a LimitRange refuses.

use super::resources::{CPU, MEMORY, PODS, describe};
use super::{Location, Resource, Resources};
use crate::yaml::{Node, path};

/// The requests and limits of one Pod spec.
#[derive(Clone, Debug, Default)]
pub struct PodSize {
    /// Init containers first, in their order.
    pub containers: Vec<ContainerSize>,
    pod_requests: Resources,
    pod_limits: Resources,
    pub overhead: Resources,
    /// A value is no quantity, such as a placeholder.
    pub has_unknown: bool,
}

#[derive(Clone, Debug)]
pub struct ContainerSize {
    pub name: String,
    /// Its position in its list.
    index: usize,
    life: Life,
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Life {
    Init,
    Sidecar,
    Main,
}

/// Why the API server makes no such Pod.
#[derive(Clone, Debug)]
pub struct PodRefusal {
    pub by: Admitter,
    /// What follows the workload's name and a colon.
    pub cause: String,
    pub help: String,
    /// In the Pod spec.
    pub at: Location,
    /// In the object that refuses it.
    pub rule_at: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admitter {
    LimitRange,
    Quota,
}

/// One entry of a LimitRange's `limits`.
pub struct LimitRangeItem {
    range: String,
    at: Location,
    is_for_pods: bool,
    min: Resources,
    max: Resources,
    max_ratio: Vec<(String, f64)>,
    default_limits: Resources,
    default_requests: Resources,
}

impl ContainerSize {
    fn read(container: &Node, index: usize, life: Life) -> Self {
        let limits = Resources::read(&container["resources"]["limits"]);
        let mut requests = Resources::read(&container["resources"]["requests"]);
        requests.fill_from(&limits);
        Self {
            name: container["name"].text().into(),
            index,
            life,
            requests,
            limits,
        }
    }

    /// Its `resources`, in the Pod spec at `pod`.
    pub fn at(&self, pod: &Location) -> Location {
        let list = match self.life {
            Life::Main => "containers",
            Life::Init | Life::Sidecar => "initContainers",
        };
        pod.join(&path![list, self.index, "resources"])
    }
}

fn has_unknown_amount(block: &Node) -> bool {
    ["requests", "limits"].into_iter().any(|side| {
        let values = block[side].entries().iter();
        let mut texts = values.filter_map(|entry| entry.value.str());
        block[side].str().is_some() || texts.any(|text| super::quantity(text).is_none())
    }) || block.str().is_some()
}

impl PodSize {
    pub fn read(pod: &Node) -> Self {
        let mut size = Self {
            containers: Vec::new(),
            pod_requests: Resources::read(&pod["resources"]["requests"]),
            pod_limits: Resources::read(&pod["resources"]["limits"]),
            overhead: Resources::read(&pod["overhead"]),
            has_unknown: has_unknown_amount(&pod["resources"]),
        };
        for list in ["initContainers", "containers"] {
            for (index, container) in pod[list].items().iter().enumerate() {
                let life = match (list, container["restartPolicy"].text()) {
                    ("containers", _) => Life::Main,
                    (_, "Always") => Life::Sidecar,
                    _ => Life::Init,
                };
                size.has_unknown |= has_unknown_amount(&container["resources"]);
                size.containers
                    .push(ContainerSize::read(container, index, life));
            }
        }
        size
    }

    /// While a Pod is resized, the larger of what it has and what it wants counts.
    pub fn with_status(mut self, status: &Node) -> Self {
        for list in ["initContainerStatuses", "containerStatuses"] {
            for reported in status[list].items() {
                let mut containers = self.containers.iter_mut();
                if let Some(own) = containers.find(|own| own.name == reported["name"].text()) {
                    let held = Resources::read(&reported["resources"]["requests"]);
                    own.requests.raise_to(&held);
                }
            }
        }
        self
    }

    /// The size of a new Pod from `template`, with what admission added to this one: containers and overhead.
    pub fn renewed_from(mut self, template: Self) -> Self {
        for own in &mut self.containers {
            let mut written = template.containers.iter();
            if let Some(written) = written.find(|written| written.name == own.name) {
                own.requests = written.requests.clone();
                own.limits = written.limits.clone();
            }
        }
        self.pod_requests = template.pod_requests;
        self.pod_limits = template.pod_limits;
        self
    }

    pub fn apply_defaults(&mut self, item: &LimitRangeItem) {
        for container in &mut self.containers {
            container.limits.fill_from(&item.default_limits);
            container.requests.fill_from(&item.default_requests);
        }
    }

    /// What the scheduler finds room for.
    pub fn requests(&self) -> Resources {
        let mut total = self.peak(|container| &container.requests);
        for resource in [CPU, MEMORY] {
            let own = self.pod_requests.get(resource).or(total.get(resource));
            if let Some(amount) = own.or(self.pod_limits.get(resource)) {
                total.set(resource, amount);
            }
        }
        total.add(&self.overhead);
        total.set(PODS, 1);
        total
    }

    pub fn limits(&self) -> Resources {
        let mut total = self.pod_limits.clone();
        total.fill_from(&self.peak(|container| &container.limits));
        for (resource, overhead) in self.overhead.iter() {
            if let Some(limit) = total.get(resource) {
                total.set(resource, limit + overhead);
            }
        }
        total
    }

    /// The most that its containers need at one time.
    fn peak(&self, side: impl Fn(&ContainerSize) -> &Resources) -> Resources {
        let (mut lasting, mut peak) = (Resources::default(), Resources::default());
        for container in &self.containers {
            if container.life == Life::Init {
                let mut together = lasting.clone();
                together.add(side(container));
                peak.raise_to(&together);
            } else {
                lasting.add(side(container));
            }
        }
        peak.raise_to(&lasting);
        peak
    }

    pub fn has_pod_level(&self) -> bool {
        !self.pod_requests.is_empty() || !self.pod_limits.is_empty()
    }

    pub fn is_best_effort(&self) -> bool {
        let (requests, limits) = (self.peak(|each| &each.requests), self.limits());
        let amounts = [&requests, &limits, &self.pod_requests];
        let mut asked = amounts
            .into_iter()
            .flat_map(|side| [side.get(CPU), side.get(MEMORY)]);
        asked.all(|amount| amount.unwrap_or(0) == 0)
    }
}

/// The field of a LimitRange's entry, its resource, what is wrong, and what to do.
type Breach<'a> = (&'static str, &'a str, String, &'static str);

impl LimitRangeItem {
    pub fn read_all(range: Resource) -> Vec<Self> {
        let mut items = Vec::new();
        for (index, item) in range.root["spec"]["limits"].items().iter().enumerate() {
            let mut read = Self {
                range: range.name.into(),
                at: range.id.at(path!["spec", "limits", index]),
                is_for_pods: item["type"].text() == "Pod",
                min: Resources::read(&item["min"]),
                max: Resources::read(&item["max"]),
                max_ratio: ratios(&item["maxLimitRequestRatio"]),
                default_limits: Resources::read(&item["default"]),
                default_requests: Resources::read(&item["defaultRequest"]),
            };
            match item["type"].text() {
                "Container" => {
                    read.default_limits.fill_from(&read.max);
                    read.default_requests.fill_from(&read.default_limits);
                    read.default_requests.fill_from(&read.min);
                }
                "Pod" => {}
                _ => continue,
            }
            items.push(read);
        }
        items
    }

    /// For a Pod that has its defaults, and whose spec is at `pod`.
    pub fn refusal(&self, size: &PodSize, pod: &Location) -> Option<PodRefusal> {
        if self.is_for_pods {
            let breach = self.breach(&size.requests(), &size.limits())?;
            return Some(self.refuse("the Pod", pod.then("containers"), breach));
        }
        size.containers.iter().find_map(|container| {
            let breach = self.breach(&container.requests, &container.limits)?;
            let subject = format!("container `{}`", container.name);
            Some(self.refuse(&subject, container.at(pod), breach))
        })
    }

    fn refuse(&self, subject: &str, at: Location, breach: Breach) -> PodRefusal {
        let (field, resource, fault, help) = breach;
        PodRefusal {
            by: Admitter::LimitRange,
            cause: format!("{subject} {fault} of LimitRange/{}", self.range),
            help: help.into(),
            at,
            rule_at: self.at.join(&path![field, resource]),
        }
    }

    fn breach(&self, requests: &Resources, limits: &Resources) -> Option<Breach<'_>> {
        self.above_default(requests, limits)
            .or_else(|| self.above_max(requests, limits))
            .or_else(|| self.below_min(requests))
            .or_else(|| self.above_ratio(requests, limits))
    }

    fn above_default(&self, requests: &Resources, limits: &Resources) -> Option<Breach<'_>> {
        self.default_limits.iter().find_map(|(resource, default)| {
            let request = requests.get(resource)?;
            if request <= default || limits.get(resource) != Some(default) {
                return None;
            }
            let (request, default) = (describe(resource, request), describe(resource, default));
            let fault = format!("asks for {request}, above the default limit ({default})");
            let help = "give it a limit of its own, at least as high as its request";
            Some(("default", resource, fault, help))
        })
    }

    fn above_max(&self, requests: &Resources, limits: &Resources) -> Option<Breach<'_>> {
        self.max.iter().find_map(|(resource, max)| {
            let bound = format!("the maximum ({})", describe(resource, max));
            let Some(limit) = limits.get(resource) else {
                let fault = format!("has no limit to hold to {bound}");
                return Some(("max", resource, fault, "give each container a limit"));
            };
            let most = limit.max(requests.get(resource).unwrap_or(0));
            let fault = format!("may use {}, above {bound}", describe(resource, most));
            (most > max).then_some(("max", resource, fault, "lower it, or raise `max`"))
        })
    }

    fn below_min(&self, requests: &Resources) -> Option<Breach<'_>> {
        self.min.iter().find_map(|(resource, min)| {
            let request = requests.get(resource).unwrap_or(0);
            let fault = format!(
                "asks for {}, below the minimum ({})",
                describe(resource, request),
                describe(resource, min)
            );
            (request < min).then_some(("min", resource, fault, "raise it, or lower `min`"))
        })
    }

    fn above_ratio(&self, requests: &Resources, limits: &Resources) -> Option<Breach<'_>> {
        self.max_ratio.iter().find_map(|(resource, ratio)| {
            let request = requests.get(resource).unwrap_or(0);
            let limit = limits.get(resource).unwrap_or(0);
            if request > 0 && limit > 0 && limit as f64 / request as f64 <= *ratio {
                return None;
            }
            let fault = format!("does not keep its {resource} limit within the ratio ({ratio})");
            let help = "set a request and a limit that are no further apart";
            Some(("maxLimitRequestRatio", resource.as_str(), fault, help))
        })
    }
}

fn ratios(map: &Node) -> Vec<(String, f64)> {
    let entries = map.entries().iter();
    entries
        .filter_map(|entry| {
            Some((
                entry.key.to_string(),
                super::quantity(&entry.value.scalar()?)?,
            ))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::parse_one;

    fn cpu(spec: &str) -> Option<i64> {
        PodSize::read(&parse_one(spec).ok()?).requests().get(CPU)
    }

    #[test]
    fn an_init_container_counts_with_the_sidecars_before_it() {
        let sidecar = "{restartPolicy: Always, resources: {requests: {cpu: 300m}}}";
        let init = "{resources: {requests: {cpu: 800m}}}";
        let main = "containers: [{resources: {limits: {cpu: 700m}}}]";
        let before = format!("{main}\ninitContainers: [{sidecar}, {init}]");
        let after = format!("{main}\ninitContainers: [{init}, {sidecar}]");
        assert_eq!([cpu(&before), cpu(&after)], [Some(1100), Some(1000)]);
    }

    #[test]
    fn a_pod_level_limit_is_the_request_only_if_no_container_has_one() {
        let limit = "resources: {limits: {cpu: 2}}\noverhead: {cpu: 50m}";
        let asking = format!("{limit}\ncontainers: [{{resources: {{requests: {{cpu: 1}}}}}}]");
        assert_eq!([cpu(limit), cpu(&asking)], [Some(2050), Some(1050)]);
    }
}
