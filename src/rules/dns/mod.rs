//! Rules about zones and records, whether they are objects or hand-written files.
//!
//! An error here stops `render` only while zones are compiled, so that nothing that renders without them is stopped.

mod advice;
mod glue;
mod loading;
mod operator;
mod reading;
mod selection;
mod serving;
mod signing;
mod targets;
mod wildcards;

use std::collections::BTreeMap;

use super::{FindingBuilder, Findings, Rule, Severity, error_if};
use crate::kube::Location;
use crate::model::Model;
use crate::systems::bindy::dns::{Name, Zone, name};
use crate::systems::bindy::zones::{DnsZone, ServerId, WrittenZone, Zones};
use crate::systems::bindy::{BindyOptions, Fleet};
use crate::yaml::path;

pub(super) fn families() -> [&'static [&'static Rule]; 10] {
    [
        selection::RULES,
        reading::RULES,
        loading::RULES,
        targets::RULES,
        advice::RULES,
        glue::RULES,
        wildcards::RULES,
        serving::RULES,
        signing::RULES,
        operator::RULES,
    ]
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let (zones, options) = (&model.zones, &model.config.bindy);
    if options.compiles() {
        selection::unknown_kinds(model, findings);
    }
    if zones.is_empty() {
        return;
    }
    let input = DnsContext {
        zones,
        fleets: &model.bindy.fleets(options).0,
        options,
    };
    let reporter = &mut DnsReporter {
        findings,
        compiles: options.compiles(),
    };
    reading::check(&input, reporter);
    selection::check(&input, reporter);
    serving::check(&input, reporter);
    signing::check(&input, reporter);
    operator::check(&input, reporter);

    let subjects = ZoneContext::all(zones);
    let neighbours = ZoneIndex::new(&subjects);
    for subject in &subjects {
        loading::check(subject, options, reporter);
        targets::check(subject, &neighbours, options, reporter);
        advice::check(subject, &neighbours, reporter);
        glue::check(subject, &input, reporter);
        wildcards::check(subject.zone, reporter);
    }
}

struct DnsContext<'a> {
    zones: &'a Zones<'a>,
    fleets: &'a [Fleet<'a>],
    options: &'a BindyOptions,
}

struct DnsReporter<'r, 'a> {
    findings: &'r mut Findings<'a>,
    compiles: bool,
}

impl DnsReporter<'_, '_> {
    fn report(&mut self, rule: &'static Rule, at: Location, message: String) -> FindingBuilder<'_> {
        self.report_as(rule.severity, rule, at, message)
    }

    fn report_as(
        &mut self,
        severity: Severity,
        rule: &'static Rule,
        at: Location,
        message: String,
    ) -> FindingBuilder<'_> {
        self.findings
            .report(rule, at, message)
            .severity(severity)
            .stops_render(self.compiles && severity == Severity::Error)
            .rests_on(path!["spec"])
    }
}

/// A zone whose records are known.
struct ZoneContext<'a> {
    zone: &'a Zone,
    author: Author<'a>,
    /// In order.
    servers: Vec<ServerId>,
}

#[derive(Clone, Copy)]
enum Author<'a> {
    Objects(&'a DnsZone),
    Hand(&'a WrittenZone),
}

impl<'a> ZoneContext<'a> {
    fn all(zones: &'a Zones) -> Vec<Self> {
        let declared = zones.declared.iter().filter_map(|zone| {
            Some(Self {
                zone: zone.contents.as_ref()?,
                author: Author::Objects(zone),
                servers: zone.servers().collect(),
            })
        });
        let written = zones.written.zones.iter().filter_map(|zone| {
            Some(Self {
                zone: zone.contents.as_ref()?,
                author: Author::Hand(zone),
                servers: zone.servers.clone(),
            })
        });
        declared.chain(written).collect()
    }

    fn declared_at(&self) -> Location {
        match self.author {
            Author::Objects(zone) => zone.object.at(path!["zoneName"]),
            Author::Hand(zone) => zone.declared_at.clone(),
        }
    }

    fn is_written(&self) -> bool {
        matches!(self.author, Author::Hand(_))
    }

    /// Zones that have no server in the input are taken to have the same ones.
    fn meets(&self, other: &Self) -> bool {
        let mut own = self.servers.iter();
        own.any(|server| other.servers.binary_search(server).is_ok())
            || (self.servers.is_empty() && other.servers.is_empty())
    }

    /// Whether the operator, if it runs, gives this name the address of one of its Pods or load balancers.
    fn operator_may_address(&self, host: &Name, options: &BindyOptions) -> bool {
        let Author::Objects(zone) = self.author else {
            return false;
        };
        let spec = &zone.object.spec;
        if options.compiles() || spec.name_servers.is_some() || spec.name_server_ips.is_some() {
            return false;
        }
        let number = host.first().as_slice().strip_prefix(b"ns");
        let is_numbered = number
            .is_some_and(|digits| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit));
        let is_child = host.parent().is_some_and(|parent| parent == self.zone.apex);
        (is_numbered && is_child) || self.zone.soa().is_some_and(|(soa, _)| soa.mname() == host)
    }
}

/// Finds the zone that a server answers a name from.
struct ZoneIndex<'a>(BTreeMap<&'a Name, Vec<&'a ZoneContext<'a>>>);

impl<'a> ZoneIndex<'a> {
    fn new(subjects: &'a [ZoneContext<'a>]) -> Self {
        let mut by_apex = BTreeMap::<_, Vec<_>>::new();
        for subject in subjects {
            by_apex.entry(&subject.zone.apex).or_default().push(subject);
        }
        Self(by_apex)
    }

    /// The closest zone at or above the name, on a server of `asker`.
    fn zone_of(&self, name: &Name, asker: &'a ZoneContext<'a>) -> Option<&'a ZoneContext<'a>> {
        name::lineage(name).find_map(|above| {
            if above == asker.zone.apex {
                return Some(asker);
            }
            let mut named = self.0.get(&above)?.iter().copied();
            named.find(|other| asker.meets(other))
        })
    }

    fn has_zone_below(&self, apex: &'a Name) -> bool {
        let next = self.0.range::<&Name, _>(apex..).nth(1);
        next.is_some_and(|(name, _)| name.ends_with(apex))
    }
}
