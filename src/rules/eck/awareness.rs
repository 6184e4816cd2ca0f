//! Which attributes shards are kept apart by.

use std::collections::BTreeSet;

use super::attributes::{names_a_zone, sources};
use crate::kube::{Location, Unknown};
use crate::rules::Findings;
use crate::systems::eck::config::{AWARENESS_ATTRIBUTES, ElasticsearchConfig, HOST_ATTRIBUTE};
use crate::systems::eck::{Elasticsearch, NodeSet, Roles};

rules! {
    /// A data NodeSet without an attribute that the masters allocate by.
    ///
    /// It receives no shards.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: main
    ///        count: 3
    ///        config:
    ///          node.attr.rack: a
    ///          cluster.routing.allocation.awareness.attributes: k8s_node_name,rack
    ///      - name: warm
    ///        count: 3
    ///        config:
    ///          node.roles: [data]
    /// +        node.attr.rack: b
    /// ```
    ATTRIBUTE_MISSING = "eck-data-nodes-lack-attribute", Error;

    /// A master-eligible NodeSet that does not list an attribute which another NodeSet does.
    ///
    /// The master decides allocation, so the others' lists do nothing. The cluster settings API may supply it unseen.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: voters
    ///        count: 3
    ///        config:
    ///          node.roles: [master]
    /// +        cluster.routing.allocation.awareness.attributes: k8s_node_name,rack
    ///      - name: hot
    ///        count: 3
    ///        config:
    ///          node.roles: [data]
    ///          node.attr.rack: a
    ///          cluster.routing.allocation.awareness.attributes: k8s_node_name,rack
    /// ```
    MASTERS_UNAWARE = "eck-masters-unaware", Warning;

    /// Awareness attributes that leave out the host, or a zone attribute that no NodeSet lists.
    ///
    /// Your own list replaces ECK's whole. Copies of a shard may then share a host, or a zone.
    ///
    /// ```diff
    ///  kind: Elasticsearch
    ///  spec:
    ///    nodeSets:
    ///      - name: hot
    ///        count: 3
    ///        zoneAwareness: {}
    ///        config:
    /// -        cluster.routing.allocation.awareness.attributes: zone
    /// +        cluster.routing.allocation.awareness.attributes: k8s_node_name,zone
    /// ```
    INCOMPLETE = "eck-awareness-incomplete", Warning;
}

struct AwareNodeSet<'a> {
    set: &'a NodeSet<'a>,
    config: ElasticsearchConfig<'a>,
    roles: Roles,
    listed: Vec<String>,
}

impl<'a> AwareNodeSet<'a> {
    fn of(set: &'a NodeSet<'a>) -> Self {
        let config = ElasticsearchConfig::of(set.lowered);
        Self {
            set,
            roles: Roles::of(&config),
            listed: config.awareness(),
            config,
        }
    }

    fn lists(&self, attribute: &str) -> bool {
        self.listed.iter().any(|listed| listed == attribute)
    }

    fn is_master(&self) -> bool {
        self.roles.has("master")
    }

    fn list_at(&self) -> Location {
        let config = self.set.at.then("config");
        self.config
            .get(AWARENESS_ATTRIBUTES)
            .map_or(config.clone(), |setting| config.join(&setting.path))
    }
}

pub(super) fn check(search: &Elasticsearch, findings: &mut Findings) {
    let node_sets = search.node_sets();
    let members: Vec<_> = node_sets
        .iter()
        .filter(|set| set.written["count"].int() != Some(0))
        .map(AwareNodeSet::of)
        .collect();
    let listed = members.iter().flat_map(|member| &member.listed);
    let attributes =
        BTreeSet::from_iter(listed.filter(|name| *name != HOST_ATTRIBUTE && !Unknown::marks(name)));
    for member in &members {
        for attribute in &attributes {
            attribute_missing(member, attribute, &members, findings);
            master_unaware(member, attribute, &members, findings);
        }
        host_left_out(member, findings);
        zone_left_out(member, &members, findings);
    }
}

fn attribute_missing(
    member: &AwareNodeSet,
    attribute: &str,
    all: &[AwareNodeSet],
    findings: &mut Findings,
) {
    if !member.roles.holds_data() || member.config.attributes().any(|(own, _)| own == attribute) {
        return;
    }
    let Some(master) = all
        .iter()
        .find(|other| other.is_master() && other.lists(attribute))
    else {
        return;
    };
    let name = member.set.name;
    let message = format!("NodeSet {name} receives no shards: it has no `node.attr.{attribute}`");
    findings
        .report(&ATTRIBUTE_MISSING, member.set.at.then("config"), message)
        .related(&master.list_at(), "the masters allocate by it")
        .help(format!("set `node.attr.{attribute}` here"));
}

fn master_unaware(
    member: &AwareNodeSet,
    attribute: &str,
    all: &[AwareNodeSet],
    findings: &mut Findings,
) {
    if !member.is_master() || member.lists(attribute) {
        return;
    }
    let Some(other) = all.iter().find(|other| other.lists(attribute)) else {
        return;
    };
    let message = format!(
        "shards are not kept apart by `{attribute}` while a node of NodeSet {} is master",
        member.set.name
    );
    findings
        .report(&MASTERS_UNAWARE, member.list_at(), message)
        .related(
            &other.list_at(),
            format!("NodeSet {} lists it", other.set.name),
        )
        .help(format!(
            "list `{attribute}` in `{AWARENESS_ATTRIBUTES}` here too"
        ));
}

fn host_left_out(member: &AwareNodeSet, findings: &mut Findings) {
    if member.lists(HOST_ATTRIBUTE) || member.listed.iter().any(|name| Unknown::marks(name)) {
        return;
    }
    let message = format!(
        "this list replaces ECK's and leaves out `{HOST_ATTRIBUTE}`, so copies of a shard may share a host"
    );
    findings
        .report(&INCOMPLETE, member.list_at(), message)
        .help(format!("add `{HOST_ATTRIBUTE}`"));
}

fn zone_left_out(member: &AwareNodeSet, all: &[AwareNodeSet], findings: &mut Findings) {
    for (attribute, setting) in member.config.attributes() {
        let is_zone = names_a_zone(attribute)
            || (sources(member.set, setting).iter()).any(|label| label.ends_with("zone"));
        if is_zone && !all.iter().any(|other| other.lists(attribute)) {
            let at = member.set.at.then("config").join(&setting.path);
            let message = format!(
                "no NodeSet allocates by `{attribute}`, so copies of a shard may share a zone"
            );
            findings
                .report(&INCOMPLETE, at, message)
                .help(format!("list it in `{AWARENESS_ATTRIBUTES}`"));
        }
    }
}
