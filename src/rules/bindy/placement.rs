//! `placement` blocks. Every block is judged, also one that another hides.

use super::BindyContext;
use crate::kube::{Location, label};
use crate::rules::Findings;
use crate::systems::bindy::spec::{
    LEAST_DOMAINS, LEAST_SKEW, MAX_SPREAD_RULES, Placement, ServerRole, SpreadRule, SpreadScope,
};
use crate::yaml::path;

rules! {
    /// More than eight spread rules in one block.
    ///
    /// Each becomes a constraint that the scheduler weighs for every Pod.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      placement:
    ///        spread:
    ///          - topologyKey: region
    ///          - topologyKey: zone
    ///          - topologyKey: site
    ///          - topologyKey: hall
    ///          - topologyKey: row
    ///          - topologyKey: rack
    ///          - topologyKey: chassis
    ///          - topologyKey: host
    /// -        - topologyKey: socket
    /// ```
    TOO_MANY = "bindy-too-many-spread-rules", Error, stops_render;

    /// A `topologyKey` that is not a label key.
    ///
    /// Kubernetes would accept the Deployment, but no node can have such a label.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      placement:
    ///        spread:
    /// -        - topologyKey: Example.com/rack
    /// +        - topologyKey: example.com/rack
    /// ```
    TOPOLOGY_KEY = "bindy-invalid-topology-key", Error, stops_render;

    /// A `maxSkew` of zero or less.
    ///
    /// The tightest spread is a skew of 1, which is the default.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      placement:
    ///        spread:
    ///          - topologyKey: rack
    /// -          maxSkew: 0
    /// ```
    MAX_SKEW = "bindy-invalid-max-skew", Error, stops_render;

    /// A `minDomains` of zero or less, or on a soft rule.
    ///
    /// Kubernetes refuses both. A rule is soft unless it says `DoNotSchedule`.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      placement:
    ///        spread:
    ///          - topologyKey: rack
    ///            minDomains: 3
    /// +          whenUnsatisfiable: DoNotSchedule
    /// ```
    MIN_DOMAINS = "bindy-invalid-min-domains", Error, stops_render;

    /// Two rules with the same key and the same `whenUnsatisfiable`.
    ///
    /// Kubernetes refuses the pair, whatever their scopes. One hard and one soft rule may share a key.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      placement:
    ///        spread:
    ///          - topologyKey: rack
    /// -        - topologyKey: rack
    /// -          scope: Cluster
    /// ```
    DUPLICATE = "bindy-duplicate-spread-rule", Error, stops_render;

    /// `nodeSelector`, `tolerations`, `affinity` or a hand-written selector.
    ///
    /// The first three would let whoever can write a Bindy object put a Pod with the operator's credentials on a
    /// control-plane node. Selectors are generated from `scope`, because a wrong one fails silently.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    /// -    placement:
    /// -      tolerations:
    /// -        - operator: Exists
    /// +    placement: {}
    /// ```
    REFUSED = "bindy-placement-refused", Error, stops_render;

    /// A `scope` that does not count what it seems to.
    ///
    /// `Instance` on a server with one Pod is satisfied by any placement. `ServerRole` and `Cluster` on a server that stands
    /// alone fall back to `Instance`.
    ///
    /// ```diff
    ///  kind: Bind9Cluster
    ///  spec:
    ///    primary:
    ///      replicas: 3
    ///      placement:
    ///        spread:
    ///          - topologyKey: rack
    /// -          scope: Instance
    /// +          scope: Role
    /// ```
    SCOPE = "bindy-spread-scope", Warning;
}

pub(super) fn check(input: &BindyContext, findings: &mut Findings) {
    for cluster in &input.clusters {
        refused(&cluster.at(path![]), findings);
        for role in ServerRole::BOTH {
            if let Some(spec) = cluster.spec.role(role) {
                let at = cluster.at(path![role.name()]);
                block(spec.placement.as_ref(), &at, findings);
            }
        }
    }
    for instance in &input.instances {
        let at = instance.at(path![]);
        block(instance.spec.placement.as_ref(), &at, findings);
    }
    for (fleet, server) in input
        .fleets
        .iter()
        .flat_map(|fleet| fleet.servers.iter().map(move |server| (fleet, server)))
    {
        for (rule, at) in fleet.rules(server, input.options) {
            let (message, help) = match rule.scope {
                Some(SpreadScope::Role | SpreadScope::Cluster) if fleet.cluster.is_none() => (
                    "this server stands alone, so the rule counts only its own Pods",
                    "remove `scope`, or give the server a `clusterRef`",
                ),
                Some(SpreadScope::Instance) if server.replicas == 1 => (
                    "this rule spreads nothing: each server counts only its one Pod",
                    "use `scope: Role` in a cluster, so that siblings count each other",
                ),
                _ => continue,
            };
            findings
                .report(&SCOPE, at.then("scope"), message)
                .help(help);
        }
    }
}

fn refused(at: &Location, findings: &mut Findings) {
    for entry in findings.written(at).entries() {
        let field = entry.key.as_str();
        let why = match field {
            "nodeSelector" | "tolerations" | "affinity" => {
                "it would let a tenant put a Pod with the operator's credentials on a control-plane node"
            }
            "labelSelector" | "matchLabelKeys" | "topologySpreadConstraints" => {
                "selectors are generated, so that siblings count each other"
            }
            _ => continue,
        };
        let message = format!("`{field}` is not accepted: {why}");
        findings
            .report(&REFUSED, at.then(field), message)
            .on_key()
            .covers()
            .help("remove it; `placement.spread` and its `scope` are what can be set");
    }
}

fn block(placement: Option<&Placement>, owner: &Location, findings: &mut Findings) {
    refused(owner, findings);
    refused(&owner.then("placement"), findings);
    let spread = placement.and_then(|block| block.spread.as_deref());
    let rules = spread.unwrap_or_default();
    let at = owner.join(&path!["placement", "spread"]);
    if rules.len() > MAX_SPREAD_RULES {
        findings
            .report(
                &TOO_MANY,
                at.clone(),
                format!("there are {} spread rules", rules.len()),
            )
            .covers()
            .help(format!("keep at most {MAX_SPREAD_RULES}"));
    }
    let mut first = std::collections::BTreeMap::new();
    for (index, rule) in rules.iter().enumerate() {
        let earlier = *first
            .entry((&rule.topology_key, rule.is_hard()))
            .or_insert(index);
        let same_as = (earlier != index).then(|| at.then(earlier));
        one_rule(rule, &at.then(index), same_as, findings);
    }
}

fn one_rule(rule: &SpreadRule, at: &Location, same_as: Option<Location>, findings: &mut Findings) {
    let written = findings.written(at);
    // A misspelt `whenUnsatisfiable` was read as absent; the schema reports it.
    let is_softness_known =
        rule.when_unsatisfiable.is_some() || written["whenUnsatisfiable"].is_null();
    refused(at, findings);
    numbers(rule, at, is_softness_known, findings);
    if written["topologyKey"].is_null() {
        return;
    }
    let (key, key_at) = (&rule.topology_key, at.then("topologyKey"));
    if let Some(why) = label::key_fault(key) {
        findings
            .report(
                &TOPOLOGY_KEY,
                key_at.clone(),
                format!("`{key}` is not a label key: {why}"),
            )
            .covers()
            .help("name a label of the nodes, such as `topology.kubernetes.io/zone`");
    }
    if let Some(earlier) = same_as
        && is_softness_known
    {
        let strength = if rule.is_hard() { "hard" } else { "soft" };
        findings
            .report(
                &DUPLICATE,
                key_at,
                format!("there is already a {strength} rule on `{key}`"),
            )
            .related(&earlier, "this one")
            .rests_on(earlier.path.then("whenUnsatisfiable"))
            .help("keep one of the two");
    }
}

fn numbers(rule: &SpreadRule, at: &Location, is_softness_known: bool, findings: &mut Findings) {
    if let Some(skew @ ..LEAST_SKEW) = rule.max_skew {
        findings
            .report(
                &MAX_SKEW,
                at.then("maxSkew"),
                format!("`maxSkew` is {skew}"),
            )
            .covers()
            .help("use 1 for the most even spread");
    }
    let Some(domains) = rule.min_domains else {
        return;
    };
    let at = at.then("minDomains");
    if domains < LEAST_DOMAINS {
        findings
            .report(&MIN_DOMAINS, at, format!("`minDomains` is {domains}"))
            .covers()
            .help("use 1 or more, or remove it");
    } else if !rule.is_hard() && is_softness_known {
        findings
            .report(
                &MIN_DOMAINS,
                at,
                "`minDomains` needs a hard rule, and this one is soft",
            )
            .help("add `whenUnsatisfiable: DoNotSchedule`, or remove it");
    }
}
