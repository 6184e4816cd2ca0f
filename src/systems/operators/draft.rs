//! From a row and a resource to a Pod set. A named function can change the draft before it is finished.

use std::borrow::Cow;

use super::format::{Number, OperatorRow};
use super::made::{Made, OperatorFault, Voter};
use super::source::OperatorResource;
use super::syntax::{FieldPath, Segment};
use super::{constraints, labels};
use crate::kube::{
    Amount, Autoscaler, Budget, BudgetLimit, Claim, Controller, Excuse, HostPort, Location,
    OperatorManaged, Part, PodField, PodSet, PodTerm, PodUnknown, Rollout, Selector, SelectorTerm,
    Strategy,
};
use crate::systems::workloads::{default_strategy, size};
use crate::yaml::{Node, Path, path};

/// More than any operator is run with.
const MOST_SHARDS: usize = 256;

#[derive(Clone)]
pub(super) struct PodSetBuilder<'a> {
    pub row: &'a OperatorRow,
    pub source: OperatorResource<'a>,
    pub shard: Option<usize>,
    /// Its labels, count and rollout. Its rules come from the fields below.
    pub set: PodSet,
    pub operated: OperatorManaged,
    pub fields: Vec<PassedField<'a>>,
    /// What the operator adds to the Pods' affinity.
    pub added_terms: Vec<PodTerm>,
    pub added_node_terms: Vec<SelectorTerm>,
    pub budget: Option<Budget>,
    pub voter: Option<Voter>,
}

/// A placement field, as the operator passes it on.
#[derive(Clone)]
pub(super) struct PassedField<'a> {
    pub part: Part,
    pub node: Cow<'a, Node>,
    pub at: Location,
}

enum Count {
    Known(usize),
    Unknown,
    Absent,
}

fn count(numbers: &[Number], source: &OperatorResource) -> Count {
    for number in numbers {
        match number {
            Number::Fixed(number) => return Count::Known(*number as usize),
            Number::Field(field) => {
                if let Some(node) = source.get(field.path()) {
                    return size(node).map_or(Count::Unknown, Count::Known);
                }
            }
        }
    }
    Count::Absent
}

impl<'a> PodSetBuilder<'a> {
    /// One for each shard.
    pub fn all(row: &'a OperatorRow, source: &OperatorResource<'a>) -> Vec<Self> {
        let shards = match count(&row.shards, source) {
            Count::Absent => return vec![Self::new(row, source, None, None)],
            Count::Known(shards @ ..=MOST_SHARDS) => shards.max(1),
            Count::Known(_) | Count::Unknown => {
                let mut draft = Self::new(row, source, Some(0), None);
                draft.set.doubt(PodUnknown::Hidden(
                    "a number of shards that cannot be followed",
                ));
                return vec![draft];
            }
        };
        let drafts = (0..shards).map(|shard| {
            let name = (shards > 1).then(|| format!("shard {shard}"));
            Self::new(row, source, Some(shard), name)
        });
        drafts.collect()
    }

    /// `qualifier` tells this set from others that the row makes of the same resource.
    pub fn new(
        row: &'a OperatorRow,
        source: &OperatorResource<'a>,
        shard: Option<usize>,
        qualifier: Option<String>,
    ) -> Self {
        let resource = source.resource;
        let mut id = format!("{}/{}", row.kind, resource.name);
        let qualifiers: Vec<_> = [source.item_name.clone(), row.part.clone(), qualifier]
            .into_iter()
            .flatten()
            .collect();
        if !qualifiers.is_empty() {
            id += &format!(" ({})", qualifiers.join(", "));
        }
        let set = PodSet {
            controller: row.controller(),
            name: resource.name.into(),
            namespace: resource.namespace.map(String::from),
            scope: resource.scope,
            at: source.at(row.pod[0].path()),
            labels: labels::of(row, source, shard, &PodSet::made_up(&id)),
            labels_at: labels::location(row, source),
            rollout: rollout(row, source),
            ..PodSet::default()
        };
        let mut draft = Self {
            row,
            source: source.clone(),
            shard,
            voter: row.quorum.then(|| Voter {
                cluster: id.clone(),
                noun: "node",
                resource: Some(resource.id),
            }),
            set,
            operated: operated(row, id),
            fields: Part::ALL
                .into_iter()
                .flat_map(|part| written(row, source, part))
                .collect(),
            added_terms: Vec::new(),
            added_node_terms: Vec::new(),
            budget: None,
        };
        draft.operated.strays_within = known_fields(row).map(|path| source.at(&path));
        draft.count_pods();
        draft.budget = draft.budget_of_row();
        let mut patches = row.silent_if.iter();
        if patches.any(|field| source.get(field.path()).is_some()) {
            draft.set.doubt(PodUnknown::Hidden(
                "a patch that the operator applies to the Pods",
            ));
        }
        draft
    }

    pub fn root(&self) -> &'a Node {
        self.source.resource.root
    }

    /// What to call it in a message.
    pub fn id(&self) -> String {
        self.operated.id.clone().unwrap_or_default()
    }

    /// Selects these labels, with the values that the Pods have.
    pub fn selector_of<K: AsRef<str>>(&self, keys: impl IntoIterator<Item = K>) -> Selector {
        let keys = keys.into_iter();
        let pairs = keys.filter_map(|key| self.set.labels.get_key_value(key.as_ref()));
        let labels = pairs.map(|(key, value)| (key.clone(), value.clone()));
        Selector::of(&labels.collect())
    }

    /// The spread constraints, to change as the operator does. Each keeps its position.
    pub fn constraints(&mut self) -> &mut [Node] {
        let found = self
            .fields
            .iter_mut()
            .find(|field| field.part == Part::Constraints && field.node.is_list());
        match found {
            Some(field) => field.node.to_mut().list(),
            None => &mut [],
        }
    }

    pub fn field(&self, part: Part) -> Option<&PassedField<'a>> {
        self.fields.iter().find(|field| field.part == part)
    }

    /// Says why a selector on this label may miss the Pods, whatever value it asks for.
    pub fn excuse(&mut self, key: &str, help: &str) {
        self.operated.excuses.push(Excuse {
            key: key.into(),
            value: None,
            help: help.into(),
        });
    }

    /// A budget for these Pods, as the operator makes one.
    pub fn new_budget(&self, at: Location, selector: Selector, limit: BudgetLimit) -> Budget {
        Budget {
            name: String::new(),
            namespace: self.set.namespace.clone(),
            scope: self.set.scope,
            at,
            selector: Some(selector),
            limit,
            made_for: Some(self.id()),
        }
    }

    fn count_pods(&mut self) {
        match count(&self.row.replicas, &self.source) {
            Count::Known(replicas) => self.set.replicas = replicas,
            _ if self.set.controller == Controller::DaemonSet => self.set.replicas = 1,
            Count::Unknown | Count::Absent => {
                self.set.replicas = 1;
                self.set.doubt(PodUnknown::UnknownCount);
            }
        }
        let Some(path) = self.row.autoscaler.as_ref().map(FieldPath::path) else {
            return;
        };
        // An autoscaler leaves a workload that was switched off at zero.
        if let Some(limits) = self.source.get(path)
            && !limits["maxReplicas"].is_null()
            && self.set.replicas > 0
        {
            self.set.scale_by(Autoscaler {
                least: size(&limits["minReplicas"]).unwrap_or(1),
                least_at: self.source.at(&path.then("minReplicas")),
                most: size(&limits["maxReplicas"]),
                most_at: self.source.at(&path.then("maxReplicas")),
            });
        }
    }

    fn budget_of_row(&self) -> Option<Budget> {
        let budget = self.row.budget.as_ref()?;
        let path = budget.from.as_ref().map(FieldPath::path);
        let (at, limit) = match path.and_then(|path| Some((path, self.source.get(path)?))) {
            Some((path, node)) => (self.source.at(path), BudgetLimit::read(node)),
            None => {
                let most = Amount::Pods(budget.max_unavailable?.into());
                (
                    self.source.at(&path!["metadata", "name"]),
                    BudgetLimit::MaxUnavailable(most),
                )
            }
        };
        let shard_keys = self.row.keys_set_from(&Segment::Shard);
        let selector = self.selector_of(self.operated.identity_keys.iter().chain(&shard_keys));
        let name = budget.name.as_ref();
        let name = name.and_then(|name| labels::fill(name, &self.source, self.shard));
        Some(Budget {
            name: name.unwrap_or_default(),
            ..self.new_budget(at, selector, limit)
        })
    }

    pub fn finish(mut self, made: &mut Made) {
        made.faults.extend(misplaced(self.row, &self.source));
        let defaults = constraints::apply_defaults(&mut self);
        let mut set = self.set;
        set.operator = Some(Box::new(self.operated));
        set.add_controller_labels();
        let pod = self.source.get(self.row.pod[0].path());
        if let Some(pod) = pod {
            set.host_ports = HostPort::read_all(pod, &set.at);
            set.claims = Claim::read_all(pod, &set.at);
        }
        let fields = self.fields.iter().map(|field| PodField {
            part: field.part,
            node: &field.node,
            at: field.at.clone(),
        });
        let mut set = set.with_fields(&Vec::from_iter(fields));
        set.terms.extend(self.added_terms);
        for term in self.added_node_terms {
            set.node_rules.require(term);
        }
        if set.controller == Controller::DaemonSet {
            let on_host_network = pod.is_some_and(|pod| pod["hostNetwork"].bool() == Some(true));
            set.node_rules.tolerate_as_daemon(on_host_network);
        }
        constraints::settle(self.row, &mut set, defaults, &mut made.faults);
        made.budgets.extend(self.budget);
        made.sets.push((set, self.voter));
    }
}

fn operated(row: &OperatorRow, id: String) -> OperatorManaged {
    let layers = row.labels.iter();
    let mut identity_keys = row.selector.clone();
    if identity_keys.is_empty() {
        identity_keys = row.keys_set_from(&Segment::Name);
    }
    OperatorManaged {
        id: Some(id),
        identity_keys,
        per_pod_keys: layers.clone().flat_map(|own| own.per_pod.clone()).collect(),
        revision_keys: layers.flat_map(|own| own.per_revision.clone()).collect(),
        help_for_hangs: row.strategy.as_ref().map(|field| {
            format!(
                "set `rollingUpdate: {{maxSurge: 0, maxUnavailable: 1}}` under `{}`",
                field.text()
            )
        }),
        ..OperatorManaged::default()
    }
}

/// The part of a resource in which all the placement fields are known to be the Pod's own.
fn known_fields(row: &OperatorRow) -> Option<Path> {
    let mut pod = row.pod[0].path().clone();
    let is_in_template = pod.steps().len() > 1 && pod.field() == "spec";
    if !is_in_template {
        let has_own_affinity = row.fields.of(Part::PodAntiAffinity).is_some();
        return (row.is_shipped && !has_own_affinity).then_some(pod);
    }
    pod.pop();
    Some(if row.is_shipped && row.pod.len() == 1 {
        Path::default()
    } else {
        pod
    })
}

fn rollout(row: &OperatorRow, source: &OperatorResource) -> Option<Rollout> {
    let default = default_strategy(row.controller())?;
    let Some(path) = row.strategy.as_ref().map(FieldPath::path) else {
        return Some(Rollout {
            at: source.at(&path!["metadata", "name"]),
            strategy: default,
        });
    };
    let strategy = match source.get(path) {
        Some(node) => Strategy::read(node, default)?,
        None => default,
    };
    Some(Rollout {
        at: source.at(path),
        strategy,
    })
}

/// Where a Pod spec would have a part, in each of the row's places.
fn usual_paths(row: &OperatorRow, part: Part) -> impl Iterator<Item = Path> {
    row.pod.iter().map(move |pod| pod.path().join(&part.path()))
}

fn written<'a>(
    row: &OperatorRow,
    source: &OperatorResource<'a>,
    part: Part,
) -> Vec<PassedField<'a>> {
    let paths: Vec<_> = match row.fields.of(part) {
        Some(field) if field.text().is_empty() => Vec::new(),
        Some(field) => vec![field.path().clone()],
        None => usual_paths(row, part).collect(),
    };
    let mut found: Vec<PassedField> = Vec::new();
    for path in paths {
        let Some(mut node) = source.get(&path).map(Cow::Borrowed) else {
            continue;
        };
        if let Some(first) = found.first() {
            // An affinity is a map of two lists, and an override of one leaves the other.
            if !matches!(part, Part::PodAffinity | Part::PodAntiAffinity) {
                break;
            }
            node.to_mut().retain(|list| first.node[list].is_null());
        }
        found.push(PassedField {
            part,
            node,
            at: source.at(&path),
        });
    }
    found
}

/// The fields that stand where a Pod has them, though this kind does not.
fn misplaced(row: &OperatorRow, source: &OperatorResource) -> Vec<(Location, OperatorFault)> {
    let mut faults = Vec::new();
    for part in Part::ALL {
        let Some(field) = row.fields.of(part) else {
            continue;
        };
        for path in usual_paths(row, part).filter(|path| path != field.path()) {
            if source.get(&path).is_some_and(has_content) {
                let belongs_at = (!field.text().is_empty()).then(|| source.at(field.path()).path);
                let kind = row.kind.clone();
                let fault = OperatorFault::Misplaced { kind, belongs_at };
                faults.push((source.at(&path), fault));
            }
        }
    }
    faults
}

pub(super) fn has_content(node: &Node) -> bool {
    !node.entries().is_empty() || !node.items().is_empty()
}
