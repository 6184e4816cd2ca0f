//! ResourceQuotas, as far as they decide whether a Pod is made.

use super::resources::{self, CPU, EPHEMERAL_STORAGE, MEMORY, PODS};
use super::{Admitter, LabelTest, Location, PodRefusal, PodSize, Resource};
use crate::wording::count;
use crate::yaml::{Node, path};

/// One value under a quota's `hard` that Pods count against.
#[derive(Clone, Debug)]
pub struct QuotaLine {
    pub quota: String,
    /// Such as `limits.cpu`.
    pub name: String,
    pub at: Location,
    pub hard: i64,
    measure: QuotaMeasure,
    scopes: Vec<QuotaScope>,
    /// What the lasting workloads of the input take, each at its least size.
    pub used: i64,
    /// The same with the Jobs, and with each autoscaler at its maximum.
    pub used_at_peak: i64,
}

#[derive(Clone, Debug)]
enum QuotaMeasure {
    /// `count/pods`, which counts a Pod for as long as its object exists.
    Objects,
    Requests(String),
    Limits(String),
}

#[derive(Clone, Debug)]
struct QuotaScope {
    name: String,
    /// Only a priority class is tested for more than being there.
    test: Option<LabelTest>,
}

/// What one Pod takes of a line, which is given by its position in the model's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Charge {
    pub line: usize,
    pub amount: i64,
}

impl QuotaMeasure {
    fn of(name: &str) -> Option<Self> {
        match name.split_once('.') {
            _ if name == "count/pods" => Some(Self::Objects),
            _ if matches!(name, PODS | CPU | MEMORY | EPHEMERAL_STORAGE) => {
                Some(Self::Requests(name.into()))
            }
            _ if name.starts_with("hugepages-") => Some(Self::Requests(name.into())),
            Some(("requests", resource)) if resource != "storage" => {
                Some(Self::Requests(resource.into()))
            }
            Some(("limits", resource @ (CPU | MEMORY | EPHEMERAL_STORAGE))) => {
                Some(Self::Limits(resource.into()))
            }
            _ => None,
        }
    }

    fn resource(&self) -> &str {
        match self {
            Self::Objects => PODS,
            Self::Requests(resource) | Self::Limits(resource) => resource,
        }
    }
}

impl QuotaScope {
    fn read_all(spec: &Node) -> Vec<Self> {
        let listed = spec["scopes"].scalars().into_iter().map(|name| Self {
            name,
            test: Some(LabelTest::Exists),
        });
        let expressions = spec["scopeSelector"]["matchExpressions"].items().iter();
        let selected = expressions.map(|expression| Self {
            name: expression["scopeName"].text().into(),
            test: LabelTest::new(
                expression["operator"].text(),
                &expression["values"].scalars(),
            ),
        });
        listed.chain(selected).collect()
    }

    fn holds(&self, pod: &Node, size: &PodSize, class: Option<&str>) -> bool {
        let has_deadline = !pod["activeDeadlineSeconds"].is_null();
        match self.name.as_str() {
            "Terminating" => has_deadline,
            "NotTerminating" => !has_deadline,
            "BestEffort" => size.is_best_effort(),
            "NotBestEffort" => !size.is_best_effort(),
            "PriorityClass" => self.test.as_ref().is_some_and(|test| test.holds(class)),
            "CrossNamespacePodAffinity" => names_other_namespaces(&pod["affinity"]),
            _ => false,
        }
    }
}

fn names_other_namespaces(affinity: &Node) -> bool {
    let mut is_found = false;
    affinity.walk(&mut path![], &mut |_, node| {
        is_found |= !node["namespaces"].items().is_empty() || node["namespaceSelector"].is_map();
        !is_found
    });
    is_found
}

impl QuotaLine {
    pub fn read_all(quota: Resource) -> Vec<Self> {
        let spec = &quota.root["spec"];
        let mut lines = Vec::new();
        for entry in spec["hard"].entries() {
            if let Some(measure) = QuotaMeasure::of(&entry.key)
                && let Some(text) = entry.value.scalar()
                && let Some(hard) = resources::amount(measure.resource(), &text)
            {
                lines.push(Self {
                    quota: quota.name.into(),
                    name: entry.key.to_string(),
                    at: quota.id.at(path!["spec", "hard", entry.key.as_str()]),
                    hard,
                    measure,
                    scopes: QuotaScope::read_all(spec),
                    used: 0,
                    used_at_peak: 0,
                });
            }
        }
        lines
    }

    /// `class` is the name of the Pod's priority class.
    pub fn covers(&self, pod: &Node, size: &PodSize, class: Option<&str>) -> bool {
        let mut scopes = self.scopes.iter();
        scopes.all(|scope| scope.holds(pod, size, class))
    }

    pub fn amount_for(&self, size: &PodSize) -> i64 {
        match &self.measure {
            QuotaMeasure::Objects => 1,
            QuotaMeasure::Requests(resource) => size.requests().get(resource).unwrap_or(0),
            QuotaMeasure::Limits(resource) => size.limits().get(resource).unwrap_or(0),
        }
    }

    /// Whether a Pod that has finished, or that stays Terminating, still counts.
    pub fn counts_ended_pods(&self) -> bool {
        matches!(self.measure, QuotaMeasure::Objects)
    }

    /// A quota on CPU or memory refuses a Pod in which a container does not state it.
    pub fn refusal(&self, size: &PodSize, pod: &Location) -> Option<PodRefusal> {
        let resource = self.measure.resource();
        if !matches!(resource, CPU | MEMORY) || size.has_pod_level() {
            return None;
        }
        let is_limit = matches!(self.measure, QuotaMeasure::Limits(_));
        let lacking = size.containers.iter().find(|container| match is_limit {
            true => container.limits.get(resource).is_none(),
            false => container.requests.get(resource).is_none(),
        })?;
        let side = if is_limit { "limit" } else { "request" };
        Some(PodRefusal {
            by: Admitter::Quota,
            cause: format!(
                "container `{}` has no {resource} {side}, which ResourceQuota/{} demands",
                lacking.name, self.quota
            ),
            help: format!("set `{side}s.{resource}`, or add a LimitRange with a default for it"),
            at: lacking.at(pod),
            rule_at: self.at.clone(),
        })
    }

    /// `` `limits.cpu` of ResourceQuota/team ``
    pub fn describe(&self) -> String {
        format!("`{}` of ResourceQuota/{}", self.name, self.quota)
    }

    pub fn describe_amount(&self, amount: i64) -> String {
        match self.measure.resource() {
            PODS => count(amount as usize, "Pod"),
            resource => resources::describe(resource, amount),
        }
    }
}

impl Charge {
    pub fn times(self, pods: usize) -> i64 {
        self.amount.saturating_mul(pods as i64)
    }

    /// How many Pods fit in what is left of the line.
    pub fn pods_within(self, left: i64) -> usize {
        (left.max(0) / self.amount) as usize
    }
}
