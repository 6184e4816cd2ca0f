//! Reads single fields of a DNSZone or a record object, and keeps what is wrong with each.

use std::ops::RangeInclusive;

use crate::kube::Location;
use crate::systems::bindy::dns::{
    Data, Fault, FaultKind, MAX_SECONDS, Name, Rtype, name, zone_file,
};

/// Builds a field's location. Most fields are right, and never need it.
pub(super) type At<'a> = &'a dyn Fn() -> Location;

#[derive(Default)]
pub(super) struct FieldReader {
    pub faults: Vec<Fault>,
}

impl FieldReader {
    pub fn fault(&mut self, kind: FaultKind, at: Location, message: String, help: &str) {
        self.faults.push(kind.at(at, message, help));
    }

    pub fn number<T>(&mut self, value: i64, range: RangeInclusive<T>, at: At) -> Option<T>
    where
        T: TryFrom<i64> + PartialOrd + std::fmt::Display,
    {
        let number = T::try_from(value)
            .ok()
            .filter(|number| range.contains(number));
        if number.is_none() {
            let message = format!("`{}` cannot be {value}", at().path.field());
            let help = format!("use a number from {} to {}", range.start(), range.end());
            self.fault(FaultKind::Data, at(), message, &help);
        }
        number
    }

    pub fn ttl(&mut self, value: Option<i64>, at: At) -> Option<u32> {
        self.number(value?, 0..=MAX_SECONDS, at)
    }

    /// `rtype` is A or AAAA.
    pub fn address(&mut self, rtype: Rtype, text: &str, at: At) -> Data {
        let (parsed, family, example) = if rtype == Rtype::A {
            (text.parse().map(Data::A), "IPv4", "192.0.2.1")
        } else {
            (text.parse().map(Data::Aaaa), "IPv6", "2001:db8::1")
        };
        parsed.unwrap_or_else(|_| {
            let message = format!("`{text}` is not an {family} address");
            let help = format!("write one such as `{example}`, with no prefix length or padding");
            self.fault(FaultKind::Data, at(), message, &help);
            Data::Opaque(rtype, text.into())
        })
    }

    /// What follows the type in a line of a zone file.
    pub fn any_data(&mut self, rtype: Rtype, text: &str, at: At) -> Data {
        let mut without_dot = Vec::new();
        let data = zone_file::read_data(rtype, text, &mut |field| {
            if !field.ends_with('.') {
                without_dot.push(field.to_owned());
            }
            name::absolute(field).map_err(|why| format!("`{field}` is not a name: {why}"))
        });
        match data {
            Ok(data) => {
                without_dot.iter().for_each(|name| self.lacks_dot(name, at));
                data
            }
            Err(why) => {
                let help = "write what follows the type in a zone file, with whole names";
                self.fault(FaultKind::Data, at(), why, help);
                Data::Opaque(rtype, text.into())
            }
        }
    }

    fn lacks_dot(&mut self, text: &str, at: At) {
        let message = format!("`{text}` is taken as `{text}.`, not as a name below the zone");
        let help = "write the whole name, with a final dot";
        self.fault(FaultKind::MissingDot, at(), message, help);
    }

    pub fn name(&mut self, text: &str, at: At) -> Option<Name> {
        name::absolute(text)
            .map_err(|why| self.not_a_name(text, &why, at))
            .ok()
    }

    pub fn not_a_name(&mut self, text: &str, why: &str, at: At) {
        let message = format!("`{text}` is not a name: {why}");
        let help = "write labels of letters, digits, `-` and `_`, with a dot between each two";
        self.fault(FaultKind::Name, at(), message, help);
    }

    /// The name that a record points at.
    pub fn target(&mut self, text: &str, at: At) -> Option<Name> {
        let target = self.name(text, at)?;
        if !text.ends_with('.') {
            self.lacks_dot(text, at);
        }
        Some(target)
    }

    /// A name in a DNSZone, which the API server demands in exactly this form.
    pub fn host_with_dot(&mut self, text: &str, at: At) -> Option<Name> {
        let host = self.name(text, at)?;
        if !name::is_host(&host) || host.is_root() {
            let message = format!("`{text}` is not a host name");
            let help = "use only letters, digits and inner hyphens in each label";
            self.fault(FaultKind::Name, at(), message, help);
            return None;
        }
        if !text.ends_with('.') {
            let message = format!("`{text}` lacks its final dot");
            self.fault(FaultKind::Name, at(), message, &format!("write `{text}.`"));
        }
        Some(host)
    }
}
