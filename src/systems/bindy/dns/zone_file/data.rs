//! Reads the data of one record, of any type.

use domain::rdata::{Mx, Srv};

use super::lines::{self, parsed, seconds, unescape, unquoted};
use super::other;
use crate::systems::bindy::dns::{Data, Name, Rtype};

/// Makes a whole name of a field.
pub type ReadName<'a> = &'a mut dyn FnMut(&str) -> Result<Name, String>;

/// Reads what follows the type in a line of a zone file.
pub fn from_text(rtype: Rtype, text: &str, name: ReadName) -> Result<Data, String> {
    from_fields(rtype, &lines::fields(text)?, name)
}

pub(super) fn from_fields(rtype: Rtype, fields: &[&str], name: ReadName) -> Result<Data, String> {
    Ok(match (rtype, fields) {
        (_, [other::GENERIC, ..]) => other::read(rtype, fields, name)?,
        (Rtype::A, [address]) => Data::A(parsed(address, "an IPv4 address")?),
        (Rtype::AAAA, [address]) => Data::Aaaa(parsed(address, "an IPv6 address")?),
        (Rtype::CNAME, [target]) => Data::Cname(name(target)?),
        (Rtype::NS, [target]) => Data::Ns(name(target)?),
        (Rtype::PTR, [target]) => Data::Ptr(name(target)?),
        (Rtype::MX, [priority, target]) => Data::Mx(Mx::new(short(priority)?, name(target)?)),
        (Rtype::SRV, [priority, weight, port, target]) => {
            let (priority, weight, port) = (short(priority)?, short(weight)?, short(port)?);
            Data::Srv(Srv::new(priority, weight, port, name(target)?))
        }
        (Rtype::CAA, [flags, tag, value]) => Data::caa(
            parsed(flags, "a number from 0 to 255")?,
            unquoted(tag),
            unescape(unquoted(value))?,
        )?,
        (Rtype::TXT, strings) => {
            let strings = strings.iter().map(|string| unescape(unquoted(string)));
            let strings: Vec<_> = strings.collect::<Result<_, _>>()?;
            Data::txt(strings.iter().map(Vec::as_slice))?
        }
        (Rtype::SOA, [primary, mailbox, serial, refresh, retry, expire, negative]) => {
            let serial = parsed(serial, "a serial from 0 to 4294967295")?;
            let timers = [
                seconds(refresh)?,
                seconds(retry)?,
                seconds(expire)?,
                seconds(negative)?,
            ];
            Data::soa(name(primary)?, name(mailbox)?, serial, timers)
        }
        (
            Rtype::A
            | Rtype::AAAA
            | Rtype::CAA
            | Rtype::CNAME
            | Rtype::MX
            | Rtype::NS
            | Rtype::PTR
            | Rtype::SOA
            | Rtype::SRV,
            _,
        ) => {
            return Err(format!(
                "this {rtype} record has the wrong number of values"
            ));
        }
        _ => other::read(rtype, fields, name)?,
    })
}

pub(super) fn short(field: &str) -> Result<u16, String> {
    parsed(field, "a number from 0 to 65535")
}
