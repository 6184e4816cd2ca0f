//! The record kinds, read into one form.

use domain::rdata::{Mx, Srv};
use serde::de::DeserializeOwned;

use super::fields::FieldReader;
use super::schemas;
use super::spec::{self, RecordSpec};
use crate::kube::{FolderScope, Labels, Location, ObjectId, Resource, label};
use crate::schema::Schema;
use crate::systems::bindy::dns::name::{self, RelativeName};
use crate::systems::bindy::dns::{Data, Fault, FaultKind, Name, RecordSource, Rtype, parse_type};
use crate::yaml::path;

/// The longest string of a TXT record, in bytes.
pub const MAX_STRING: usize = 255;

pub struct RecordObject<'a> {
    pub id: ObjectId,
    pub scope: FolderScope,
    pub namespace: Option<&'a str>,
    pub labels: Labels,
    /// Below the zone. `None` if it is malformed.
    pub owner: Option<RelativeName>,
    pub ttl: Option<u32>,
    pub data: Vec<(Data, RecordSource)>,
    pub faults: Vec<Fault>,
}

impl<'a> RecordObject<'a> {
    /// `None` if it has no spec, or is of no record kind.
    pub fn read(object: Resource<'a>) -> Option<Self> {
        match object.root["kind"].text() {
            "ARecord" => read(object, &schemas::A, |reader, spec: spec::A| {
                reader.addresses(Rtype::A, "ipv4Addresses", &spec.ipv4_addresses);
            }),
            "AAAARecord" => read(object, &schemas::AAAA, |reader, spec: spec::Aaaa| {
                reader.addresses(Rtype::AAAA, "ipv6Addresses", &spec.ipv6_addresses);
            }),
            "CNAMERecord" => read(object, &schemas::CNAME, |reader, spec: spec::Cname| {
                let data = reader.target("target", &spec.target).map(Data::Cname);
                reader.add(Rtype::CNAME, "target", data);
            }),
            "NSRecord" => read(object, &schemas::NS, |reader, spec: spec::Ns| {
                let data = reader.target("nameserver", &spec.nameserver).map(Data::Ns);
                reader.add(Rtype::NS, "nameserver", data);
            }),
            "PTRRecord" => read(object, &schemas::PTR, |reader, spec: spec::Ptr| {
                let data = reader.target("target", &spec.target).map(Data::Ptr);
                reader.add(Rtype::PTR, "target", data);
            }),
            "MXRecord" => read(object, &schemas::MX, RecordReader::mx),
            "SRVRecord" => read(object, &schemas::SRV, RecordReader::srv),
            "TXTRecord" => read(object, &schemas::TXT, RecordReader::txt),
            "CAARecord" => read(object, &schemas::CAA, RecordReader::caa),
            "Record" => read(object, &schemas::ANY_TYPE, RecordReader::any_type),
            _ => None,
        }
    }
}

fn read<'a, T: DeserializeOwned>(
    object: Resource<'a>,
    schema: &Schema,
    read_data: fn(&mut RecordReader, T),
) -> Option<RecordObject<'a>> {
    let spec: RecordSpec<T> = schema.read(object.root)?;
    let mut reader = RecordReader {
        id: object.id,
        fields: FieldReader::default(),
        data: Vec::new(),
    };
    // A missing name reads as an empty one, which is the apex.
    let written = object.root["spec"]["name"].str();
    let owner = written.and_then(|_| reader.owner(&spec.name));
    let ttl = reader.fields.ttl(spec.ttl, &at(object.id, "ttl"));
    read_data(&mut reader, spec.data);
    Some(RecordObject {
        id: object.id,
        scope: object.scope,
        namespace: object.namespace,
        labels: label::read(&object.root["metadata"]["labels"]),
        owner,
        ttl,
        data: reader.data,
        faults: reader.fields.faults,
    })
}

fn at(id: ObjectId, field: &str) -> impl Fn() -> Location {
    move || id.at(path!["spec", field])
}

struct RecordReader {
    id: ObjectId,
    fields: FieldReader,
    data: Vec<(Data, RecordSource)>,
}

impl RecordReader {
    fn refuse(&mut self, kind: FaultKind, field: &str, message: String, help: &str) {
        let at = self.id.at(path!["spec", field]);
        self.fields.fault(kind, at, message, help);
    }

    fn owner(&mut self, text: &str) -> Option<RelativeName> {
        if matches!(text, "" | "@") {
            return Some(RelativeName::empty_vec());
        }
        if text.ends_with('.') {
            let message = format!("`{text}` ends in a dot, but the zone's name is always added");
            let help = "write only the part before the zone's name, or `@` for the zone itself";
            self.refuse(FaultKind::Name, "name", message, help);
            return None;
        }

        name::relative(text)
            .map_err(|why| self.fields.not_a_name(text, &why, &at(self.id, "name")))
            .ok()
    }

    /// Without `data` the name still has the type, so that one mistake gives one finding.
    fn add(&mut self, rtype: Rtype, field: &'static str, data: Option<Data>) {
        let data = data.unwrap_or(Data::Opaque(rtype, String::new()));
        let (id, index) = (self.id, None);
        self.data
            .push((data, RecordSource::Object { id, field, index }));
    }

    fn target(&mut self, field: &str, text: &str) -> Option<Name> {
        self.fields.target(text, &at(self.id, field))
    }

    fn short(&mut self, field: &str, value: i64) -> Option<u16> {
        self.fields.number(value, 0..=u16::MAX, &at(self.id, field))
    }

    fn addresses(&mut self, rtype: Rtype, field: &'static str, addresses: &[String]) {
        if addresses.is_empty() {
            let message = "this record has no address".into();
            self.refuse(FaultKind::Data, field, message, "list at least one");
            self.add(rtype, field, None);
        }
        for (position, text) in addresses.iter().enumerate() {
            let (id, index) = (self.id, Some(position));
            let source = RecordSource::Object { id, field, index };
            let data = self.fields.address(rtype, text, &|| source.data());
            self.data.push((data, source));
        }
    }

    fn any_type(&mut self, spec: spec::AnyType) {
        let rtype = match parse_type(&spec.rtype) {
            Ok(Rtype::SOA) => {
                let message = "a zone has one SOA record, from its DNSZone".into();
                return self.refuse(FaultKind::Data, "type", message, "change `soaRecord` there");
            }
            Ok(rtype) => rtype,
            Err(why) => {
                let help = "write a type such as `DS`, `TLSA` or `HTTPS`, or `TYPE` and its number";
                return self.refuse(FaultKind::Data, "type", why, help);
            }
        };
        if spec.data.is_empty() {
            let message = "this record has no data".into();
            self.refuse(FaultKind::Data, "data", message, "list at least one");
            self.add(rtype, "data", None);
        }
        for (position, text) in spec.data.iter().enumerate() {
            let (id, field, index) = (self.id, "data", Some(position));
            let source = RecordSource::Object { id, field, index };
            let data = self.fields.any_data(rtype, text, &|| source.data());
            self.data.push((data, source));
        }
    }

    fn mx(&mut self, spec: spec::Mx) {
        let priority = self.short("priority", spec.priority);
        let server = self.target("mailServer", &spec.mail_server);
        let data = priority
            .zip(server)
            .map(|(priority, server)| Data::Mx(Mx::new(priority, server)));
        self.add(Rtype::MX, "mailServer", data);
    }

    fn srv(&mut self, spec: spec::Srv) {
        let priority = self.short("priority", spec.priority);
        let weight = self.short("weight", spec.weight);
        let port = self.short("port", spec.port);
        let data = match (priority, weight, port, self.target("target", &spec.target)) {
            (Some(priority), Some(weight), Some(port), Some(target)) => {
                Some(Data::Srv(Srv::new(priority, weight, port, target)))
            }
            _ => None,
        };
        self.add(Rtype::SRV, "target", data);
    }

    fn txt(&mut self, spec: spec::Txt) {
        let mut strings = Vec::new();
        for text in &spec.text {
            if text.is_empty() {
                strings.push(&b""[..]);
            }
            strings.extend(text.as_bytes().chunks(MAX_STRING));
        }
        let data = Data::txt(strings.into_iter());
        if let Err(why) = data {
            let help = "list one string or more, of under 64 KiB in all";
            self.refuse(FaultKind::Data, "text", why.into(), help);
        }
        self.add(Rtype::TXT, "text", data.ok());
    }

    fn caa(&mut self, spec: spec::Caa) {
        let flags_at = at(self.id, "flags");
        let flags = self.fields.number(spec.flags, 0..=u8::MAX, &flags_at);
        let data = Data::caa(flags.unwrap_or(0), &spec.tag, spec.value.into_bytes());
        if let Err(why) = data {
            let help = "write `issue` or `issuewild` with a domain, or `iodef` with a URL";
            self.refuse(FaultKind::Data, "tag", why.into(), help);
        }
        self.add(Rtype::CAA, "tag", data.ok());
    }
}
