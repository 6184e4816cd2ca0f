//! From `placement` blocks to topology spread constraints whose selectors count a server's siblings.

use serde_json::{Value as Json, json};

use super::spec::{ServerRole, SpreadRule, SpreadScope, WhenUnsatisfiable};
use super::{BindyOptions, CLUSTER_LABEL, Fleet, REVISION_LABEL, ROLE_LABEL, Server};
use crate::kube::{
    Amount, Budget, BudgetLimit, Constraint, Controller, Labels, Location, OperatorManaged, PodSet,
    Rollout, Selector, Strategy, TEMPLATE_HASH, ZONE, label,
};
use crate::yaml::path;

/// A rule with its selector worked out.
#[derive(Clone, PartialEq)]
pub(super) struct ResolvedSpread {
    rule: SpreadRule,
    at: Location,
    selector: Labels,
    /// A label that tells one rollout's Pods from the last one's, and that all counted Pods share.
    revision_key: Option<&'static str>,
}

impl<'a> Fleet<'a> {
    /// The winning block's rules, or the default. A block wins whole, so `{}` on an instance hides the role's rules.
    pub fn rules(
        &self,
        server: &Server<'a>,
        options: &BindyOptions,
    ) -> Vec<(SpreadRule, Location)> {
        let own = server
            .instance
            .and_then(|instance| Some((instance.spec.placement.as_ref()?, server.at())));
        let inherited = server.role_spec().and_then(|role| {
            let at = self.id.at(path!["spec", server.role.name()]);
            Some((role.placement.as_ref()?, at))
        });
        if let Some((block, at)) = own.or(inherited)
            && let Some(rules) = &block.spread
        {
            let places =
                (0..rules.len()).map(|index| at.join(&path!["placement", "spread", index]));
            return rules.iter().cloned().zip(places).collect();
        }
        if !self.is_spread_by_default(server, options) {
            return Vec::new();
        }
        let over_zones = SpreadRule {
            topology_key: ZONE.into(),
            ..SpreadRule::default()
        };
        vec![(over_zones, server.at().then("replicas"))]
    }

    fn is_spread_by_default(&self, server: &Server, options: &BindyOptions) -> bool {
        if options.generates() {
            return self.pods(server.role) >= 2;
        }
        let managed = self.cluster.map_or(1, |cluster| {
            cluster.spec.replicas(ServerRole::Primary).max(1)
        });
        server.role == ServerRole::Primary && managed * server.replicas >= 2
    }

    /// The labels of the Pods that count each other, and the key that tells one rollout of them from the next.
    fn siblings(
        &self,
        server: &Server,
        scope: SpreadScope,
        options: &BindyOptions,
    ) -> (Labels, Option<&'static str>) {
        match (self.cluster, scope) {
            (None, _) | (_, SpreadScope::Instance) if server.instance.is_some() => {
                (server.selector(), Some(TEMPLATE_HASH))
            }
            (None, _) | (_, SpreadScope::Instance) => (server.selector(), Some(REVISION_LABEL)),
            (_, SpreadScope::Cluster) => (label::from([(CLUSTER_LABEL, self.name)]), None),
            (_, SpreadScope::Role) => {
                let labels =
                    label::from([(CLUSTER_LABEL, self.name), (ROLE_LABEL, server.role.name())]);
                let is_shared = self.shares_revision(server.role, options);
                (labels, is_shared.then_some(REVISION_LABEL))
            }
        }
    }

    pub(super) fn spread(
        &self,
        server: &Server<'a>,
        options: &BindyOptions,
    ) -> Vec<ResolvedSpread> {
        let mut spread = Vec::new();
        for (rule, at) in self.rules(server, options) {
            let (selector, key) =
                self.siblings(server, rule.scope.unwrap_or(SpreadScope::Role), options);
            let revision_key = if options.generates() { key } else { None };
            spread.push(ResolvedSpread {
                rule,
                at,
                selector,
                revision_key,
            });
        }
        // A keyed hard rule would forget the Pods that an interrupted apply left behind. So the hard rule stays as
        // asked, and a soft, keyed companion keeps a rollout even.
        let soft = spread.iter().filter(|resolved| !resolved.rule.is_hard());
        let soft_keys = Vec::from_iter(soft.map(|resolved| &resolved.rule.topology_key));
        let lone = spread.iter().filter(|resolved| {
            resolved.revision_key.is_some() && !soft_keys.contains(&&resolved.rule.topology_key)
        });
        let companions: Vec<_> = lone.map(ResolvedSpread::companion).collect();
        spread.extend(companions);
        spread
    }

    /// What the scheduler will see of each server.
    pub fn pod_sets(&self, options: &BindyOptions) -> Vec<PodSet> {
        let mut sets: Vec<PodSet> = Vec::new();
        let mut last: Option<(Vec<ResolvedSpread>, Vec<Constraint>)> = None;
        for server in &self.servers {
            let (mut set, spread) = (self.pod_set(server, options), self.spread(server, options));
            // A cluster's own servers of one role have one revision, so the same rules count the same Pods.
            set.constraints = match last.take() {
                Some((before, constraints)) if server.instance.is_none() && before == spread => {
                    constraints
                }
                _ => spread
                    .iter()
                    .map(|rule| rule.constraint(&set.labels))
                    .collect(),
            };
            last = Some((spread, set.constraints.clone()));
            sets.push(set);
        }
        sets
    }

    /// Without its constraints.
    fn pod_set(&self, server: &Server<'a>, options: &BindyOptions) -> PodSet {
        let title = match (self.cluster, server.role) {
            (None, _) => self.title(),
            (Some(_), ServerRole::Primary) => format!("the primaries of {}", self.title()),
            (Some(_), ServerRole::Secondary) => format!("the secondaries of {}", self.title()),
        };
        let scope = match server.instance {
            Some(instance) if instance.scope.repeated => instance.scope,
            _ => self.scope,
        };
        let labels = server.pod_labels();
        let mut set = PodSet {
            controller: Controller::Deployment,
            name: server.name.clone(),
            namespace: self.namespace.map(String::from),
            scope,
            operator: Some(Box::new(operated(&labels))),
            title: Some(title),
            at: server.at(),
            labels_at: server.at(),
            replicas: server.replicas,
            rollout: Some(Rollout {
                at: server.at(),
                strategy: Strategy::DEPLOYMENT_DEFAULT,
            }),
            labels,
            ..PodSet::default()
        };
        if options.generates() {
            // Only which Pods share the revision matters here, not its value.
            let is_shared = server.instance.is_none() || self.shares_revision(server.role, options);
            let sharers = if is_shared {
                server.role.name()
            } else {
                &server.name
            };
            set.labels
                .insert(REVISION_LABEL.into(), PodSet::made_up(sharers));
        }
        set.add_controller_labels();

        set
    }

    /// The labels by which a role's budget selects its Pods.
    pub(super) fn budget_selector(&self, role: ServerRole) -> Labels {
        match self.alone() {
            Some(server) => server.selector(),
            None => label::from([
                ("app", "bind9"),
                (CLUSTER_LABEL, self.name),
                (ROLE_LABEL, role.name()),
            ]),
        }
    }

    /// The budgets that are generated. The operator makes none.
    pub fn budgets(&self, options: &BindyOptions) -> Vec<Budget> {
        if !options.generates() {
            return Vec::new();
        }
        let budgets = ServerRole::BOTH.into_iter().filter_map(|role| {
            Some(Budget {
                name: self.budget_name(role)?,
                namespace: self.namespace.map(String::from),
                scope: self.scope,
                at: self.id.at(path!["metadata", "name"]),
                selector: Some(Selector::of(&self.budget_selector(role))),
                limit: BudgetLimit::MaxUnavailable(Amount::Pods(1)),
                made_for: Some(self.title()),
            })
        });
        budgets.collect()
    }
}

fn operated(pod_labels: &Labels) -> OperatorManaged {
    let own_keys = pod_labels
        .keys()
        .filter(|key| key.starts_with(super::GROUP));
    OperatorManaged {
        identity_keys: own_keys.cloned().collect(),
        generates_spec: true,
        keys_repeat: false,
        help_for_strangers: Some("set `scope: Cluster` on both roles, or on neither".into()),
        help_for_rollouts: Some(
            "use `scope: Role` in mode `generate`, with no hand-written member or, with compiled zones, only members that are alike: their Pods then share a revision label",
        ),
        ..OperatorManaged::default()
    }
}

impl ResolvedSpread {
    fn label_key(&self) -> Option<&'static str> {
        self.revision_key.filter(|_| !self.rule.is_hard())
    }

    fn constraint(&self, labels: &Labels) -> Constraint {
        Constraint::read(&self.to_json().into(), self.at.clone(), labels)
    }

    fn companion(&self) -> Self {
        let mut soft = self.clone();
        soft.rule.max_skew = None;
        soft.rule.when_unsatisfiable = None;
        soft.rule.min_domains = None;
        soft
    }

    pub(super) fn to_json(&self) -> Json {
        let rule = &self.rule;
        json!({
            "maxSkew": rule.max_skew.unwrap_or(1),
            "topologyKey": rule.topology_key,
            "whenUnsatisfiable": rule.when_unsatisfiable.unwrap_or(WhenUnsatisfiable::ScheduleAnyway),
            "minDomains": rule.min_domains.filter(|_| rule.is_hard()),
            "nodeAffinityPolicy": rule.node_affinity_policy,
            "nodeTaintsPolicy": rule.node_taints_policy,
            "labelSelector": {"matchLabels": self.selector},
            "matchLabelKeys": self.label_key().map(|key| [key]),
        })
    }
}
