//! What the API server adds to a new Pod or holds against it: limit ranges, quotas, priority and runtime classes.

use rustc_hash::FxHashMap;

use super::scoped::ScopedIndex;
use crate::kube::{
    Charge, FolderScope, LimitRangeItem, Needs, NodeRules, PodSet, PodSize, QuotaLine, Resource,
    Resources, Taint, UNREACHABLE,
};
use crate::manifests::Target;
use crate::systems::Kind;
use crate::yaml::Node;

pub struct Admission<'a> {
    pub quotas: Vec<QuotaLine>,
    /// By namespace. A line is given by its position in `quotas`.
    lines: FxHashMap<Option<&'a str>, Vec<(FolderScope, usize)>>,
    ranges: FxHashMap<Option<&'a str>, Vec<(FolderScope, LimitRangeItem)>>,
    priority_classes: ScopedIndex<'a>,
    default_priority: Option<Resource<'a>>,
    runtime_classes: ScopedIndex<'a>,
}

/// The classes that every cluster has.
fn built_in_priority(class: &str) -> Option<i64> {
    match class {
        "system-cluster-critical" => Some(2_000_000_000),
        "system-node-critical" => Some(2_000_001_000),
        _ => None,
    }
}

/// Those of the set's namespace that it is sure to meet.
fn met_by<'m, T>(
    by_namespace: &'m FxHashMap<Option<&'m str>, Vec<(FolderScope, T)>>,
    set: &'m PodSet,
) -> impl Iterator<Item = &'m T> + Clone {
    let own = by_namespace
        .get(&set.namespace.as_deref())
        .into_iter()
        .flatten();
    let met = own.filter(|(theirs, _)| set.scope.meets(*theirs, set.namespace.is_some()));
    met.map(|(_, item)| item)
}

/// The taint manager goes by the first toleration that matches.
fn stays_on_lost_node(pod: &Node) -> bool {
    let taint = Taint {
        effect: "NoExecute".into(),
        ..Taint::no_schedule(UNREACHABLE)
    };
    let mut tolerations = pod["tolerations"].items().iter();
    let first = tolerations.find(|written| NodeRules::is_tolerated_by(written, &taint));
    first.is_some_and(|written| written["tolerationSeconds"].is_null())
}

impl<'a> Admission<'a> {
    pub fn of(target: &Target<'a>) -> Self {
        let priority_classes = ScopedIndex::of_kind(target, Kind::PriorityClass);
        let defaults = priority_classes.all();
        let defaults = defaults.filter(|class| class.root["globalDefault"].bool() == Some(true));
        let mut admission = Self {
            quotas: Vec::new(),
            lines: FxHashMap::default(),
            ranges: FxHashMap::default(),
            default_priority: defaults.min_by_key(|class| (class.root["value"].int(), class.name)),
            priority_classes,
            runtime_classes: ScopedIndex::of_kind(target, Kind::RuntimeClass),
        };
        for quota in ScopedIndex::of_kind(target, Kind::ResourceQuota).all() {
            for line in QuotaLine::read_all(quota) {
                let lines = admission.lines.entry(quota.namespace).or_default();
                lines.push((quota.scope, admission.quotas.len()));
                admission.quotas.push(line);
            }
        }
        for range in ScopedIndex::of_kind(target, Kind::LimitRange).all() {
            let items = LimitRangeItem::read_all(range).into_iter();
            let known = admission.ranges.entry(range.namespace).or_default();
            known.extend(items.map(|item| (range.scope, item)));
        }
        admission
    }

    /// Whether anything here depends on a Pod's size.
    pub fn weighs_pods(&self) -> bool {
        !self.quotas.is_empty() || !self.ranges.is_empty()
    }

    /// The priority class that the Pod names, if it is not in the input.
    pub fn unseen_class<'p>(&self, set: &PodSet, pod: &'p Node) -> Option<&'p str> {
        let name = pod["priorityClassName"]
            .str()
            .filter(|name| !name.is_empty())?;
        let is_seen = self.priority_classes.find(None, name, set.scope).is_some();
        (!is_seen && built_in_priority(name).is_none()).then_some(name)
    }

    pub fn runtime_selects_nodes(&self, set: &PodSet, pod: &Node) -> bool {
        let name = pod["runtimeClassName"].text();
        let class = self.runtime_classes.find(None, name, set.scope);
        class.is_some_and(|class| {
            !class.root["scheduling"]["nodeSelector"]
                .entries()
                .is_empty()
        })
    }

    /// For a new Pod of the set, with this spec. Without a size, only what does not depend on one.
    pub fn admit(&self, set: &PodSet, pod: &Node, size: Option<PodSize>) -> Needs {
        let named = pod["priorityClassName"]
            .str()
            .filter(|name| !name.is_empty());
        let class = match named {
            Some(name) => self.priority_classes.find(None, name, set.scope),
            None => self.default_priority,
        };
        let (priority, policy) = match class {
            Some(class) => (class.root["value"].int(), &class.root["preemptionPolicy"]),
            None => (
                named.and_then(|name| built_in_priority(name).or(pod["priority"].int())),
                &pod["preemptionPolicy"],
            ),
        };
        let mut needs = Needs {
            priority: priority.unwrap_or(0),
            may_preempt: policy.text() != "Never",
            stays_on_lost_node: stays_on_lost_node(pod),
            ..Needs::default()
        };
        if let Some(size) = size {
            self.weigh(
                &mut needs,
                set,
                pod,
                size,
                named.or(class.map(|class| class.name)),
            );
        }
        needs
    }

    fn weigh(
        &self,
        needs: &mut Needs,
        set: &PodSet,
        pod: &Node,
        mut size: PodSize,
        class: Option<&str>,
    ) {
        let runtime = self
            .runtime_classes
            .find(None, pod["runtimeClassName"].text(), set.scope);
        if let Some(runtime) = runtime {
            size.overhead = Resources::read(&runtime.root["overhead"]["podFixed"]);
        }
        let mut ranges = met_by(&self.ranges, set);
        if !size.has_unknown {
            ranges.clone().for_each(|item| size.apply_defaults(item));
            let mut lines = self.lines_over(set, pod, &size, class);
            let refusal = ranges.find_map(|item| item.refusal(&size, &set.at));
            let refusal = refusal
                .or_else(|| lines.find_map(|line| self.quotas[line].refusal(&size, &set.at)));
            needs.refusal = refusal.map(Box::new);
        }
        needs.has_unknown_size = size.has_unknown;
        needs.charges = self.charges(set, pod, &size, class);
        needs.requests = size.requests();
    }

    /// For a Pod that exists, and so has been admitted.
    pub fn observe(&self, set: &PodSet, root: &Node) -> Needs {
        let pod = &root["spec"];
        let size = PodSize::read(pod).with_status(&root["status"]);
        Needs {
            priority: pod["priority"].int().unwrap_or(set.needs.priority),
            charges: self.charges(set, pod, &size, pod["priorityClassName"].str()),
            requests: size.requests(),
            ..Needs::default()
        }
    }

    fn lines_over<'s>(
        &'s self,
        set: &'s PodSet,
        pod: &'s Node,
        size: &'s PodSize,
        class: Option<&'s str>,
    ) -> impl Iterator<Item = usize> {
        let lines = met_by(&self.lines, set).copied();
        lines.filter(move |line| self.quotas[*line].covers(pod, size, class))
    }

    fn charges(
        &self,
        set: &PodSet,
        pod: &Node,
        size: &PodSize,
        class: Option<&str>,
    ) -> Vec<Charge> {
        let charges = self.lines_over(set, pod, size, class).map(|line| Charge {
            line,
            amount: self.quotas[line].amount_for(size),
        });
        charges.filter(|charge| charge.amount > 0).collect()
    }
}
