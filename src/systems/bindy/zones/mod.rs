//! The zones that nameservers serve: DNSZones with their records, and zone files written by hand.
//!
//! This only reads and joins. What is wrong with a zone as a whole is for the rules to say.

mod contents;
mod delivery;
mod fields;
mod files;
pub mod imported;
pub mod mounted;
mod records;
pub mod schemas;
mod selection;
pub mod spec;
mod written;

pub use contents::DEFAULT_TTL;
pub(super) use delivery::{Bundle, Delivery};
pub use delivery::{VOLUMES, pod_overhead};
pub use files::{APPLY_BYTES, DECLARATIONS_PATH, json_size};
pub use records::{MAX_STRING, RecordObject};
pub use selection::{ALLOW_NAMESPACES, Chosen, Consent};
pub use written::{WrittenZone, WrittenZones};

use std::collections::BTreeSet;

use super::dns::{Fault, FaultKind, Zone};
use super::spec::Signing;
use super::{Fleet, Server};
use crate::kube::{Located, ObjectId, Resource, Selector};
use crate::parallel;
use mounted::ConfigMaps;
use selection::{Records, Servers};
use spec::ZoneSpec;

/// A server, by its place in the result of `Specs::fleets`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerId {
    pub fleet: usize,
    pub server: usize,
}

impl ServerId {
    pub fn all(fleets: &[Fleet]) -> impl Iterator<Item = Self> {
        let sizes = fleets.iter().map(|fleet| fleet.servers.len()).enumerate();
        sizes.flat_map(|(fleet, size)| (0..size).map(move |server| Self { fleet, server }))
    }

    pub fn of<'f, 'a>(self, fleets: &'f [Fleet<'a>]) -> (&'f Fleet<'a>, &'f Server<'a>) {
        let fleet = &fleets[self.fleet];
        (fleet, &fleet.servers[self.server])
    }
}

#[derive(Default)]
pub struct Zones<'a> {
    pub declared: Vec<DnsZone>,
    pub records: Vec<RecordObject<'a>>,
    pub written: WrittenZones,
    pub config_maps: ConfigMaps<'a>,
}

pub struct DnsZone {
    pub object: Located<ZoneSpec>,
    /// `None` if its name is malformed.
    pub contents: Option<Zone>,
    pub record_selectors: Vec<Selector>,
    /// Positions in `Zones::records`.
    pub records: Vec<usize>,
    /// In order, with those that withhold their consent.
    pub chosen: Vec<Chosen>,
    pub faults: Vec<Fault>,
}

/// How a fleet signs a zone.
pub enum SigningPolicy<'a> {
    Unsigned,
    Signed(&'a Signing),
    /// The zone names this policy, and the fleet does not define it.
    Undefined(&'a str),
}

impl<'a> Zones<'a> {
    /// `objects` are the DNSZones and the records.
    pub fn new(objects: &[Resource<'a>], config_maps: ConfigMaps<'a>, fleets: &[Fleet]) -> Self {
        let records =
            parallel::flat_map(objects.len(), objects, |object| RecordObject::read(*object));
        let mut zones = objects.to_vec();
        zones.retain(|object| object.root["kind"].text() == "DNSZone");
        let mut declared = Vec::new();
        if !zones.is_empty() {
            let labelled = Servers::list(fleets);
            let (index, servers) = (Records::new(&records), Servers::new(fleets, &labelled));
            declared = parallel::flat_map(objects.len(), &zones, |zone| {
                DnsZone::read(*zone, &records, &index, &servers, &config_maps)
            });
        }
        Self {
            declared,
            records,
            written: WrittenZones::read(&config_maps, fleets),
            config_maps,
        }
    }

    pub fn is_empty(&self) -> bool {
        let written = &self.written;
        self.declared.is_empty()
            && self.records.is_empty()
            && written.zones.is_empty()
            && written.others.is_empty()
            && written.faults.is_empty()
    }

    /// The positions of the fleets that serve a DNSZone.
    pub fn serving_fleets(&self) -> BTreeSet<usize> {
        let servers = self.declared.iter().flat_map(DnsZone::servers);
        servers.map(|id| id.fleet).collect()
    }
}

impl DnsZone {
    fn read(
        resource: Resource,
        all: &[RecordObject],
        index: &Records,
        servers: &Servers,
        config_maps: &ConfigMaps,
    ) -> Option<Self> {
        let object = resource.with_spec(schemas::ZONE.read(resource.root)?);
        let mut faults = Vec::new();
        let [record_selectors, server_selectors] = ["recordsFrom", "bind9InstancesFrom"]
            .map(|field| selection::selectors(&object, resource.root, field, &mut faults));
        let records = index.of(&object, &record_selectors);
        let chosen = servers.of(&object, &server_selectors);
        let selected = records.iter().map(|at| &all[*at]);
        let (mut contents, more) = contents::build(&object, selected, config_maps);
        if let Some(contents) = &mut contents {
            contents.is_partial |= !faults.is_empty();
        }
        faults.extend(more);
        Some(Self {
            object,
            contents,
            record_selectors,
            records,
            chosen,
            faults,
        })
    }

    pub fn title(&self) -> String {
        format!("DNSZone/{}", self.object.name)
    }

    /// The objects that its records, and the faults in them, are written in.
    pub fn sources(&self, zones: &Zones) -> BTreeSet<ObjectId> {
        let selected = self.records.iter().map(|at| zones.records[*at].id);
        let records = self.contents.iter().flat_map(Zone::records);
        selected
            .chain([self.object.id])
            .chain(records.map(|record| record.source.object()))
            .chain(self.faults.iter().map(|fault| fault.at.object))
            .collect()
    }

    /// If so, what it fails to select proves nothing.
    pub fn has_invalid_selector(&self) -> bool {
        self.faults
            .iter()
            .any(|fault| fault.kind == FaultKind::Selector)
    }

    pub fn servers(&self) -> impl Iterator<Item = ServerId> {
        let willing = self
            .chosen
            .iter()
            .filter(|choice| choice.consent != Consent::Withheld);
        willing.map(|choice| choice.id)
    }

    pub fn policy_on<'a>(&'a self, fleet: &Fleet<'a>) -> SigningPolicy<'a> {
        // named's own `insecure` keeps signing until the DS record is withdrawn, but only if it remembers having
        // signed. A new Pod does not, and would serve the zone unsigned at once. So it stays signed until `none`.
        match (self.object.spec.dnssec_policy.as_deref(), fleet.signing()) {
            (Some("none"), _) | (None | Some("insecure"), None) => SigningPolicy::Unsigned,
            (None | Some("insecure"), Some(signing)) => SigningPolicy::Signed(signing),
            (Some(name), Some(signing)) if name == signing.policy_name() => {
                SigningPolicy::Signed(signing)
            }
            (Some(name), _) => SigningPolicy::Undefined(name),
        }
    }
}
