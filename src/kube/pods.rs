//! A set of alike Pods and their placement rules, whichever system makes them.

use super::label::{self, Labels};
use super::{
    Autoscaler, COMPLETION_INDEX, Claim, Direction, FolderScope, HostPort, LabelTest, Location,
    Needs, NodeRules, OperatorManaged, POD_INDEX, POD_NAME, Part, PodField, PodTerm, REVISION_HASH,
    Rollout, Selector, TEMPLATE_HASH,
};
use crate::yaml::Node;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Controller {
    #[default]
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    Job,
    CronJob,
    Pod,
    /// An operator's own. It adds no label, has a number of replicas, and replaces a Pod that is lost.
    Custom,
}

impl Controller {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::ReplicaSet => "ReplicaSet",
            Self::Job => "Job",
            Self::CronJob => "CronJob",
            Self::Pod => "Pod",
            Self::Custom => "workload",
        }
    }
}

/// Something about a Pod set that is not known. The rules, the bounds, coverage and `diff` all read these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodUnknown {
    /// An overlay that was not built may change its labels, its count or its rules.
    Unbuilt,
    /// Its `replicas` is not a number, such as a placeholder.
    UnknownCount,
    /// It has this required rule, which the bounds cannot follow.
    Unmodelled(&'static str),
    /// Its operator takes its labels, its count or its rules from this, which cannot be seen.
    Hidden(&'static str),
    /// One of its rules selects a label whose value its operator takes from outside the input.
    UnknownLabel,
    /// One of its constraints, terms, node rules or tolerations has an `Unknown` in it.
    PlaceholderInRule,
    /// A selector tests one of its labels, and that label is an `Unknown`.
    PlaceholderInLabel,
    /// A NodePool may add nodes for it to those that are listed.
    MoreNodes,
}

impl PodUnknown {
    /// It holds until the input shows the labels of every namespace.
    pub const NAMESPACE_LABELS: Self = Self::Unmodelled("anti-affinity with a `namespaceSelector`");

    /// Why the bounds of such a set are not exact.
    pub fn cause(self) -> &'static str {
        match self {
            Self::Unbuilt => "an overlay that was not built",
            Self::UnknownCount => "a `replicas` that is not a number, taken as 1",
            Self::Unmodelled(cause) | Self::Hidden(cause) => cause,
            Self::UnknownLabel => "a selector on a label whose value is not in the input",
            Self::PlaceholderInRule => "a placeholder in a rule",
            Self::PlaceholderInLabel => "a placeholder in a label that is selected",
            Self::MoreNodes => "nodes that a NodePool may add",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct PodSet {
    pub controller: Controller,
    pub name: String,
    pub namespace: Option<String>,
    pub scope: FolderScope,
    /// `None` if the user writes the whole Pod template.
    pub operator: Option<Box<OperatorManaged>>,
    /// For generated sets, what the user calls them. Sets with the same title are siblings.
    pub title: Option<String>,
    /// The Pod spec, or what it is generated from.
    pub at: Location,
    pub labels_at: Location,
    pub replicas: usize,
    /// The number of its first Pod, if it numbers them.
    pub first_ordinal: usize,
    /// Its Pods run briefly and are then removed, as a Helm hook's are.
    pub is_transient: bool,
    /// With one, `replicas` is the least. Set it with `scale_by`.
    pub autoscaler: Option<Box<Autoscaler>>,
    /// `None` if nothing replaces its Pods on a change, or it is not known how.
    pub rollout: Option<Rollout>,
    /// With those that Kubernetes adds.
    pub labels: Labels,

    pub constraints: Vec<Constraint>,
    pub node_rules: NodeRules,
    /// If it can run only on some NodePools, `node_rules` also has their domains, and these are the rules without.
    pub own_node_rules: Option<Box<NodeRules>>,
    /// Pod affinity and anti-affinity, required and preferred.
    pub terms: Vec<PodTerm>,
    pub host_ports: Vec<HostPort>,
    pub claims: Vec<Claim>,
    pub needs: Needs,
    /// In a snapshot, the positions of the workloads that are its real Pods.
    pub observed: Vec<usize>,
    /// Where each of its placement fields is written.
    pub written: Vec<(Part, Location)>,
    pub doubts: Vec<PodUnknown>,
}

#[derive(Clone, Debug, Default)]
pub struct Constraint {
    pub at: Location,
    pub key: String,
    pub max_skew: usize,
    pub hard: bool,
    pub min_domains: usize,
    pub honours_affinity: bool,
    pub honours_taints: bool,
    /// `None` if it is absent or invalid.
    pub selector: Option<Selector>,
    pub label_keys: Vec<String>,
    /// What the scheduler counts: the selector, narrowed by `label_keys`. `None` if that is nothing.
    pub counts: Option<Selector>,
}

fn at_least_one(number: &Node) -> usize {
    number.int().unwrap_or(1).clamp(1, i32::MAX.into()) as usize
}

impl Constraint {
    /// For a `maxSkew` that is not a number, such as a placeholder.
    const ANY_SKEW: usize = 1 << 20;

    pub fn read(node: &Node, at: Location, labels: &Labels) -> Self {
        Self {
            at,
            key: node["topologyKey"].text().into(),
            max_skew: if node["maxSkew"].str().is_some() {
                Self::ANY_SKEW
            } else {
                at_least_one(&node["maxSkew"])
            },
            hard: node["whenUnsatisfiable"].text() == "DoNotSchedule",
            min_domains: at_least_one(&node["minDomains"]),
            honours_affinity: node["nodeAffinityPolicy"].text() != "Ignore",
            honours_taints: node["nodeTaintsPolicy"].text() == "Honor",
            counts: None,
            selector: Selector::read(&node["labelSelector"]),
            label_keys: node["matchLabelKeys"].scalars(),
        }
        .for_labels(labels)
    }

    /// This constraint on a Pod with these labels.
    pub fn for_labels(mut self, labels: &Labels) -> Self {
        let narrowed = self
            .selector
            .as_ref()
            .map(|selector| selector.with(&self.label_keys, labels, LabelTest::Equals));
        self.counts = narrowed.filter(|selector| !selector.is_empty());
        self
    }

    /// All that the scheduler reads of it.
    pub fn meaning(&self) -> impl Eq + '_ {
        let policies = (self.hard, self.honours_affinity, self.honours_taints);
        (
            &self.key,
            self.max_skew,
            self.min_domains,
            policies,
            &self.counts,
        )
    }

    pub fn counts(&self, labels: &Labels) -> bool {
        self.counts
            .as_ref()
            .is_some_and(|selector| selector.matches(labels))
    }
}

impl PodSet {
    /// Stands for a label value that Kubernetes makes up. No written value can equal it.
    const MADE_UP: char = '<';

    /// Fills in the rules from a Pod spec at `self.at`. The name and the written labels must be set.
    pub fn with_spec(mut self, pod: &Node) -> Self {
        self.add_controller_labels();
        self.host_ports = HostPort::read_all(pod, &self.at);
        self.claims = Claim::read_all(pod, &self.at);
        let mut fields = PodField::all_in(pod, &self.at);
        let Some(node) = pod["nodeName"].str().filter(|name| !name.is_empty()) else {
            return self.with_fields(&fields);
        };
        // A bound Pod never meets the scheduler, but its anti-affinity still repels those that do.
        for field in fields.extract_if(.., |field| field.part != Part::PodAntiAffinity) {
            self.written.push((field.part, field.at));
        }
        Self {
            node_rules: NodeRules::pinned(node),
            ..self.with_fields(&fields)
        }
    }

    pub fn scale_by(&mut self, autoscaler: Autoscaler) {
        // At a floor of 0 there is nothing to judge, and the next size is 1.
        let most = autoscaler.most.unwrap_or(usize::MAX);
        self.replicas = autoscaler.least.max(self.replicas.min(1).min(most));
        self.autoscaler = Some(Box::new(autoscaler));
    }

    /// Whether a rollout starts new Pods while the old ones still run.
    pub fn surges(&self) -> bool {
        let rollout = self.rollout.as_ref();
        rollout.is_some_and(|rollout| rollout.strategy.surges())
    }

    /// The required anti-affinity terms that can select a Pod.
    pub fn anti_affinities(&self) -> impl Iterator<Item = &PodTerm> {
        self.terms.iter().filter(|term| {
            term.required && term.direction == Direction::Away && term.selector.is_some()
        })
    }

    pub fn has_anti_affinity(&self) -> bool {
        self.anti_affinities().next().is_some()
    }

    pub fn repels(&self, other: &PodSet) -> bool {
        self.anti_affinities().any(|term| term.selects(self, other))
    }

    pub fn repels_on(&self, key: &str, other: &PodSet) -> bool {
        self.anti_affinities()
            .any(|term| term.key == key && term.selects(self, other))
    }

    pub fn hard_constraints(&self) -> impl Iterator<Item = &Constraint> {
        self.constraints.iter().filter(|constraint| constraint.hard)
    }

    /// Whether where its Pods can go depends on other Pods.
    pub fn has_hard_rules(&self) -> bool {
        self.hard_constraints().next().is_some()
            || self.has_anti_affinity()
            || !self.host_ports.is_empty()
    }

    /// A host port of its own that keeps it off the nodes of `other`.
    pub fn port_shared_with(&self, other: &PodSet) -> Option<&HostPort> {
        let mut ports = self.host_ports.iter();
        ports.find(|port| {
            other
                .host_ports
                .iter()
                .any(|theirs| theirs.conflicts_with(port))
        })
    }

    /// Whether a drain evicts its Pods, and a controller then makes new ones that are meant to last.
    pub fn is_replaced_on_eviction(&self) -> bool {
        !self.runs_to_completion()
            && !matches!(self.controller, Controller::DaemonSet | Controller::Pod)
    }

    pub fn runs_to_completion(&self) -> bool {
        matches!(self.controller, Controller::Job | Controller::CronJob)
    }

    /// A value that is made up later, and is shared by the Pods of `sharers`.
    pub fn made_up(sharers: &str) -> String {
        format!("{}{sharers}>", Self::MADE_UP)
    }

    pub fn add_controller_labels(&mut self) {
        let made_up = Self::made_up(&self.id());
        let job = if self.controller == Controller::Job {
            &self.name
        } else {
            &made_up
        };
        let added = match self.controller {
            Controller::Deployment => label::from([(TEMPLATE_HASH, &made_up)]),
            Controller::StatefulSet => label::from([
                (REVISION_HASH, &made_up),
                (POD_NAME, &made_up),
                (POD_INDEX, &made_up),
            ]),
            Controller::DaemonSet => label::from([
                (REVISION_HASH, &made_up),
                ("pod-template-generation", &made_up),
            ]),
            Controller::Job | Controller::CronJob => label::from([
                ("job-name", job),
                ("batch.kubernetes.io/job-name", job),
                ("controller-uid", &made_up),
                ("batch.kubernetes.io/controller-uid", &made_up),
            ]),
            Controller::ReplicaSet | Controller::Pod | Controller::Custom => return,
        };
        self.labels.extend(added);
    }

    /// The label that numbers the Pods of an indexed Job.
    pub fn add_completion_index(&mut self) {
        self.labels
            .insert(COMPLETION_INDEX.into(), Self::made_up("index"));
    }

    /// The labels whose values are known before the Pods exist.
    pub fn known_labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.labels
            .iter()
            .filter(|(_, value)| !value.starts_with(Self::MADE_UP))
    }

    pub fn is_made_up(&self, key: &str) -> bool {
        self.labels
            .get(key)
            .is_some_and(|value| value.starts_with(Self::MADE_UP))
    }

    /// Whether it is sure to have no more than one Pod.
    pub fn is_single(&self) -> bool {
        self.replicas <= 1 && !self.may_grow()
    }

    /// Whether it may have more Pods than `replicas` says.
    pub fn may_grow(&self) -> bool {
        self.autoscaler.is_some()
            || self.controller == Controller::DaemonSet
            || !self.has_known_count()
    }

    /// Whether `replicas` is what the cluster will get.
    pub fn has_known_count(&self) -> bool {
        !self.doubts.iter().any(|doubt| {
            matches!(
                doubt,
                PodUnknown::Unbuilt | PodUnknown::UnknownCount | PodUnknown::Hidden(_)
            )
        })
    }

    /// Whether its labels and selectors are those that the cluster will get.
    pub fn has_final_labels(&self) -> bool {
        !self.doubts.contains(&PodUnknown::Unbuilt) && self.hidden_by().is_none()
    }

    pub fn hidden_by(&self) -> Option<&'static str> {
        self.doubts.iter().find_map(|doubt| match doubt {
            PodUnknown::Hidden(cause) => Some(*cause),
            _ => None,
        })
    }

    pub fn may_get_more_nodes(&self) -> bool {
        self.doubts.contains(&PodUnknown::MoreNodes)
    }

    /// Its labels are final, and the value of each that a selector tests is known.
    pub fn has_known_labels(&self) -> bool {
        self.has_final_labels()
            && !self.doubts.contains(&PodUnknown::UnknownLabel)
            && !self.doubts.contains(&PodUnknown::PlaceholderInLabel)
    }

    /// The same, and so is every value in its rules.
    pub fn has_known_rules(&self) -> bool {
        self.has_known_labels() && !self.doubts.contains(&PodUnknown::PlaceholderInRule)
    }

    /// Why its bounds cannot be exact, if they cannot.
    pub fn inexact_because(&self) -> Option<&'static str> {
        self.doubts.first().map(|doubt| doubt.cause())
    }

    /// Whether its Pod spec is written nowhere.
    pub fn is_generated(&self) -> bool {
        self.operator
            .as_ref()
            .is_some_and(|operator| operator.generates_spec)
    }

    /// Whether a fix may rename one of its topology keys in place.
    pub fn may_rename_keys(&self) -> bool {
        self.operator
            .as_ref()
            .is_none_or(|operator| !operator.keys_repeat)
    }

    /// Whether this label may be what tells its Pods from others. Of the labels that a user writes, any may.
    pub fn may_identify(&self, key: &str) -> bool {
        self.operator
            .as_ref()
            .is_none_or(|operator| operator.identity_keys.iter().any(|own| own == key))
    }

    /// `Deployment/web`
    pub fn id(&self) -> String {
        let own = self
            .operator
            .as_ref()
            .and_then(|operator| operator.id.clone());
        own.unwrap_or_else(|| format!("{}/{}", self.controller.name(), self.name))
    }

    /// What to call it in a message.
    pub fn describe(&self) -> String {
        self.title.clone().unwrap_or_else(|| self.id())
    }

    /// Whether the two can be in one cluster, as far as the files tell.
    pub fn meets(&self, other: &PodSet) -> bool {
        let have_namespaces = self.namespace.is_some() && other.namespace.is_some();
        self.scope.meets(other.scope, have_namespaces)
    }
}
