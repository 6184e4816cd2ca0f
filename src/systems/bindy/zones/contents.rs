//! The records of a DNSZone: those that its own fields stand for, and those of its zone file and the objects that it selects.

use super::fields::FieldReader;
use super::mounted::ConfigMaps;
use super::spec::ZoneSpec;
use super::{RecordObject, imported};
use crate::kube::{Located, Location};
use crate::systems::bindy::dns::{
    Data, Fault, FaultKind, MAX_SECONDS, Name, Record, RecordSource, Rtype, Zone, name,
};
use crate::yaml::path;

pub const DEFAULT_TTL: u32 = 300;

/// There is no zone if its name is malformed.
pub(super) fn build<'a>(
    object: &Located<ZoneSpec>,
    selected: impl Iterator<Item = &'a RecordObject<'a>>,
    config_maps: &ConfigMaps,
) -> (Option<Zone>, Vec<Fault>) {
    let mut fields = FieldReader::default();
    let Some(apex) = apex(object, &mut fields) else {
        return (None, fields.faults);
    };
    let ttl = fields.ttl(object.spec.ttl, &|| object.at(path!["ttl"]));
    let mut builder = ZoneBuilder {
        object,
        apex,
        ttl: ttl.unwrap_or(DEFAULT_TTL),
        fields,
        records: Vec::new(),
        is_partial: false,
    };
    builder.soa();
    builder.name_servers();
    builder.zone_file(config_maps);
    for record in selected {
        builder.record_object(record);
    }
    let zone = Zone::new(builder.apex, builder.records, builder.is_partial);
    (Some(zone), builder.fields.faults)
}

fn apex(object: &Located<ZoneSpec>, fields: &mut FieldReader) -> Option<Name> {
    let (text, at) = (&object.spec.zone_name, || object.at(path!["zoneName"]));
    let apex = fields.name(text, &at)?;
    if text.ends_with('.') || !name::is_host(&apex) {
        let message = format!("`{text}` cannot name a DNSZone");
        let help = "use only letters, digits and inner hyphens in each label, and no final dot";
        fields.fault(FaultKind::Name, at(), message, help);
    }
    (name::is_host(&apex) && !apex.is_root()).then_some(apex)
}

struct ZoneBuilder<'a> {
    object: &'a Located<ZoneSpec>,
    apex: Name,
    ttl: u32,
    fields: FieldReader,
    records: Vec<Record>,
    is_partial: bool,
}

impl ZoneBuilder<'_> {
    fn add(&mut self, owner: Name, data: Data, at: Location) {
        self.records.push(Record {
            owner,
            ttl: self.ttl,
            data,
            source: RecordSource::Whole(at),
        });
    }

    fn soa(&mut self) {
        let (object, soa) = (self.object, &self.object.spec.soa_record);
        let at = object.at(path!["soaRecord"]);
        let fields = &mut self.fields;
        let primary = fields.host_with_dot(&soa.primary_ns, &|| at.then("primaryNs"));
        let mailbox = if soa.admin_email.contains('@') {
            let message = format!("`{}` is not a mailbox as DNS writes it", soa.admin_email);
            let help = "write a dot in place of the `@`, and a final dot";
            fields.fault(FaultKind::Name, at.then("adminEmail"), message, help);
            None
        } else {
            fields.host_with_dot(&soa.admin_email, &|| at.then("adminEmail"))
        };
        let serial = fields.number(soa.serial, 0..=u32::MAX, &|| at.then("serial"));
        let timers = [
            ("refresh", soa.refresh, 1),
            ("retry", soa.retry, 1),
            ("expire", soa.expire, 1),
            ("negativeTtl", soa.negative_ttl, 0),
        ]
        .map(|(field, value, least)| fields.number(value, least..=MAX_SECONDS, &|| at.then(field)));

        let data = match (primary.clone(), mailbox, serial, timers) {
            (Some(primary), Some(mailbox), Some(serial), [Some(a), Some(b), Some(c), Some(d)]) => {
                Data::soa(primary, mailbox, serial, [a, b, c, d])
            }
            _ => Data::Opaque(Rtype::SOA, String::new()),
        };
        self.add(self.apex.clone(), data, at.clone());
        let ns = primary.map_or(Data::Opaque(Rtype::NS, String::new()), Data::Ns);
        self.add(self.apex.clone(), ns, at.then("primaryNs"));
    }

    fn name_servers(&mut self) {
        let object = self.object;
        let Some(servers) = &object.spec.name_servers else {
            return self.deprecated_name_servers();
        };
        for (index, server) in servers.iter().enumerate() {
            let at = object.at(path!["nameServers", index]);
            let host = (self.fields).host_with_dot(&server.hostname, &|| at.then("hostname"));
            let Some(host) = host else {
                self.is_partial = true;
                continue;
            };
            self.add(
                self.apex.clone(),
                Data::Ns(host.clone()),
                at.then("hostname"),
            );
            if let Some(address) = &server.ipv4_address {
                self.glue(&host, Rtype::A, address, at.then("ipv4Address"));
            }
            if let Some(address) = &server.ipv6_address {
                self.glue(&host, Rtype::AAAA, address, at.then("ipv6Address"));
            }
        }
    }

    fn deprecated_name_servers(&mut self) {
        let object = self.object;
        for (hostname, address) in object.spec.name_server_ips.iter().flatten() {
            let at = object.at(path!["nameServerIps", hostname.as_str()]);
            let Some(host) = self.fields.name(hostname, &|| at.clone()) else {
                self.is_partial = true;
                continue;
            };
            self.add(self.apex.clone(), Data::Ns(host.clone()), at.clone());
            self.glue(&host, Rtype::A, address, at);
        }
    }

    /// The address of a nameserver outside the zone is for that other zone to give.
    fn glue(&mut self, host: &Name, rtype: Rtype, address: &str, at: Location) {
        let data = self.fields.address(rtype, address, &|| at.clone());
        if host.ends_with(&self.apex) {
            self.add(host.clone(), data, at);
        }
    }

    /// The DNSZone's SOA record takes the place of the file's.
    fn zone_file(&mut self, config_maps: &ConfigMaps) {
        let mut file = match imported::read(self.object, &self.apex, self.ttl, config_maps) {
            None => return,
            Some(Ok(file)) => file,
            Some(Err(fault)) => {
                self.is_partial = true;
                return self.fields.faults.push(fault);
            }
        };
        self.is_partial |= file.is_partial;
        self.fields.faults.extend(file.faults);
        for (at, what) in file.unread {
            let message = format!("strew cannot compile {what}");
            let help = "write the records out; `named-compilezone -o - ZONE FILE` prints them";
            self.fields.fault(FaultKind::NotImported, at, message, help);
        }
        file.records.retain(|record| record.rtype() != Rtype::SOA);
        // A set has one TTL, and the DNSZone's fields can give none to theirs alone.
        for own in &mut self.records {
            let mut written = file.records.iter();
            if let Some(same) =
                written.find(|other| other.rtype() == own.rtype() && other.owner == own.owner)
            {
                own.ttl = same.ttl;
            }
        }
        self.records.extend(file.records);
    }

    fn record_object(&mut self, object: &RecordObject) {
        let owner = object.owner.as_ref();
        let owner = owner.map(|owner| name::below(owner, &self.apex));
        if let Some(Err(why)) = &owner {
            let at = object.id.at(path!["spec", "name"]);
            let message = format!("below {}, {why}", self.apex);
            self.fields
                .fault(FaultKind::Name, at, message, "shorten it");
        }
        let Some(Ok(owner)) = owner else {
            self.is_partial = true;
            return;
        };
        for (data, source) in &object.data {
            self.records.push(Record {
                owner: owner.clone(),
                ttl: object.ttl.unwrap_or(self.ttl),
                data: data.clone(),
                source: source.clone(),
            });
        }
    }
}
