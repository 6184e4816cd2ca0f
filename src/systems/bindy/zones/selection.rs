//! Which records belong to a DNSZone, and which servers serve it.

use rustc_hash::FxHashMap;

use super::spec::ZoneSpec;
use super::{RecordObject, ServerId};
use crate::kube::{LabelIndex, LabelSelector, Labels, Located, Selector};
use crate::systems::bindy::dns::{Fault, FaultKind};
use crate::systems::bindy::{Fleet, Server};
use crate::yaml::{Node, path};

/// On a Bind9Instance or a cluster: the other namespaces whose zones it serves, as a list with commas, or `*`.
pub const ALLOW_NAMESPACES: &str = "bindy.firestoned.io/allow-zone-namespaces";

/// The selectors in a list of a DNSZone. They are read as written, since the typed spec hides an unknown operator.
pub(super) fn selectors(
    zone: &Located<ZoneSpec>,
    root: &Node,
    field: &str,
    faults: &mut Vec<Fault>,
) -> Vec<Selector> {
    let mut selectors = Vec::new();
    for (index, item) in root["spec"][field].items().iter().enumerate() {
        if !item["selector"].is_map() {
            continue;
        }
        match LabelSelector::read(&item["selector"]).compile() {
            Ok(selector) => selectors.push(selector),
            Err(invalid) => faults.extend(invalid.into_iter().map(|mistake| Fault {
                kind: FaultKind::Selector,
                at: zone.at(path![field, index, "selector"].join(&mistake.path)),
                message: mistake.cause,
                help: "mend the selector; as it is, it selects nothing".into(),
            })),
        }
    }
    selectors
}

fn matching_any(index: &LabelIndex, selectors: &[Selector]) -> Vec<usize> {
    let mut found: Vec<_> = selectors
        .iter()
        .flat_map(|selector| index.matching(selector))
        .collect();
    found.sort_unstable();
    found.dedup();
    found
}

pub(super) struct Records<'a> {
    all: &'a [RecordObject<'a>],
    by_namespace: FxHashMap<Option<&'a str>, LabelIndex<'a>>,
}

impl<'a> Records<'a> {
    pub fn new(all: &'a [RecordObject<'a>]) -> Self {
        let mut by_namespace = FxHashMap::<_, LabelIndex>::default();
        for (number, record) in all.iter().enumerate() {
            let index = by_namespace.entry(record.namespace).or_default();
            index.add(number, &record.labels);
        }
        Self { all, by_namespace }
    }

    /// Positions in the list of all records.
    pub fn of(&self, zone: &Located<ZoneSpec>, selectors: &[Selector]) -> Vec<usize> {
        let Some(index) = self.by_namespace.get(&zone.namespace.as_deref()) else {
            return Vec::new();
        };
        let mut found = matching_any(index, selectors);
        found.retain(|number| zone.scope.sees(self.all[*number].scope));
        found
    }
}

/// A server that a zone asks for.
#[derive(Clone, Copy)]
pub struct Chosen {
    pub id: ServerId,
    /// Else only `clusterRef` names it.
    pub by_selector: bool,
    pub consent: Consent,
}

/// Why a server takes a zone from the zone's namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    /// It is in that namespace, or its Bind9Instance allows it.
    Own,
    /// Its cluster allows it.
    OfCluster,
    Withheld,
}

pub(super) struct Servers<'a> {
    fleets: &'a [Fleet<'a>],
    all: &'a [(ServerId, Labels)],
    labelled: LabelIndex<'a>,
    by_cluster: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> Servers<'a> {
    /// Every server, with the labels of its Bind9Instance.
    pub fn list(fleets: &[Fleet]) -> Vec<(ServerId, Labels)> {
        ServerId::all(fleets)
            .map(|id| (id, id.of(fleets).1.instance_labels()))
            .collect()
    }

    pub fn new(fleets: &'a [Fleet<'a>], all: &'a [(ServerId, Labels)]) -> Self {
        let mut labelled = LabelIndex::default();
        let mut by_cluster = FxHashMap::<_, Vec<_>>::default();
        for (number, (id, labels)) in all.iter().enumerate() {
            // To the operator, not even an empty selector matches an instance without labels.
            if !labels.is_empty() {
                labelled.add(number, labels);
            }
            if let Some(cluster) = id.of(fleets).0.cluster {
                by_cluster.entry(&*cluster.name).or_default().push(number);
            }
        }
        Self {
            fleets,
            all,
            labelled,
            by_cluster,
        }
    }

    pub fn of(&self, zone: &Located<ZoneSpec>, selectors: &[Selector]) -> Vec<Chosen> {
        let selected = matching_any(&self.labelled, selectors);
        let mut numbers = self.referred_to(zone);
        numbers.extend(&selected);
        numbers.sort_unstable();
        numbers.dedup();

        let mut visible = numbers.clone();
        visible.retain(|number| {
            let (fleet, server) = self.all[*number].0.of(self.fleets);
            let own = server.instance.map(|instance| instance.scope);
            zone.scope.sees(own.unwrap_or(fleet.scope))
        });
        // If every copy of a cluster is in another folder, the zone is in a base that they share.
        if !visible.is_empty() {
            numbers = visible;
        }
        let chosen = numbers.into_iter().map(|number| {
            let id = self.all[number].0;
            let (fleet, server) = id.of(self.fleets);
            Chosen {
                id,
                by_selector: selected.binary_search(&number).is_ok(),
                consent: consent(zone, fleet, server),
            }
        });
        chosen.collect()
    }

    /// A cluster in the zone's own namespace wins over others of that name.
    fn referred_to(&self, zone: &Located<ZoneSpec>) -> Vec<usize> {
        let name = zone.spec.cluster_ref.as_deref().unwrap_or_default();
        let named = self.by_cluster.get(name).into_iter().flatten().copied();
        let (near, far): (Vec<_>, Vec<_>) = named.partition(|number| {
            self.all[*number].0.of(self.fleets).0.namespace == zone.namespace.as_deref()
        });
        if near.is_empty() { far } else { near }
    }
}

fn consent(zone: &Located<ZoneSpec>, fleet: &Fleet, server: &Server) -> Consent {
    let namespace = zone.namespace.as_deref();
    if fleet.namespace == namespace || server.instance.is_some_and(|own| allows(own, namespace)) {
        Consent::Own
    } else if server.cluster.is_some_and(|own| allows(own, namespace)) {
        Consent::OfCluster
    } else {
        Consent::Withheld
    }
}

fn allows<T>(object: &Located<T>, namespace: Option<&str>) -> bool {
    let allowed = object.annotations.get(ALLOW_NAMESPACES);
    let mut names = allowed.map_or("", String::as_str).split(',').map(str::trim);
    names.any(|name| name == "*" || Some(name) == namespace)
}
