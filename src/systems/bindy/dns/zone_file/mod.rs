//! Reads a hand-written zone file as named does. What it cannot judge makes the zone partial, and is never a fault.
//!
//! The `domain` crate has a reader, but it refuses units in TTLs and timers, which most such files have.

mod lines;

use domain::rdata::{Mx, Srv};

use super::{Data, Fault, FaultKind, Name, Record, Rtype, Source, Zone};
use crate::kube::Location;
use lines::{Entry, parsed, seconds, unescape};

/// Types that named knows, and the `domain` crate may not.
const RARE_TYPES: [&str; 12] = [
    "AMTRELAY", "AVC", "BRID", "DOA", "DSYNC", "HHIT", "KEYDATA", "NSAP-PTR", "RESINFO", "TA",
    "URI", "WALLET",
];
/// A file that includes itself must not be followed for ever.
const MOST_INCLUDES: usize = 200;

/// A file's text, and the field that holds it.
pub type File<'a> = (&'a str, Location);

/// `open` finds the file that an `$INCLUDE` names, if it is in the input.
pub fn read<'a>(
    apex: &Name,
    file: File<'a>,
    open: &dyn Fn(&str) -> Option<File<'a>>,
) -> (Zone, Vec<Fault>) {
    let mut reader = ZoneFileReader {
        apex,
        open,
        includes: 0,
        default_ttl: None,
        last_ttl: None,
        records: Vec::new(),
        faults: Vec::new(),
        is_partial: false,
    };
    reader.file(file, apex.clone(), None);
    let zone = Zone::new(apex.clone(), reader.records, reader.is_partial);
    (zone, reader.faults)
}

struct ZoneFileReader<'r, 'a> {
    apex: &'r Name,
    open: &'r dyn Fn(&str) -> Option<File<'a>>,
    includes: usize,
    /// From `$TTL`.
    default_ttl: Option<u32>,
    last_ttl: Option<u32>,
    records: Vec<Record>,
    faults: Vec<Fault>,
    is_partial: bool,
}

/// What each file has of its own.
struct Context {
    origin: Name,
    owner: Option<Name>,
}

impl<'a> ZoneFileReader<'_, 'a> {
    fn file(&mut self, (text, at): File<'a>, origin: Name, owner: Option<Name>) {
        let entries = match lines::entries(text) {
            Ok(entries) => entries,
            Err((line, why)) => return self.refuse(at.then(line), why.into()),
        };
        let mut context = Context { origin, owner };
        for entry in entries {
            let outcome = if entry.fields.iter().any(|field| field.contains("${")) {
                // A placeholder, or a `$GENERATE`.
                self.is_partial = true;
                Ok(())
            } else if !entry.is_indented && entry.fields[0].starts_with('$') {
                self.directive(&entry, &mut context)
            } else {
                self.record(&entry, &mut context, at.then(entry.line))
            };
            if let Err(why) = outcome {
                self.refuse(at.then(entry.line), why);
            }
        }
    }

    fn refuse(&mut self, at: Location, why: String) {
        self.is_partial = true;
        self.faults.push(Fault {
            kind: FaultKind::Syntax,
            at,
            message: format!("named refuses the zone {}: {why}", self.apex),
            help: "mend this line; until then every name in the zone gets SERVFAIL".into(),
        });
    }

    fn directive(&mut self, entry: &Entry, context: &mut Context) -> Result<(), String> {
        let directive = entry.fields[0].to_ascii_uppercase();
        match (directive.as_str(), &entry.fields[1..]) {
            ("$ORIGIN", [origin]) => context.origin = lines::name(origin, &context.origin)?,
            ("$TTL", [ttl]) => {
                // Even if it is malformed, the records after it do not lack one.
                self.default_ttl = Some(0);
                self.default_ttl = Some(seconds(ttl)?);
            }
            ("$INCLUDE", [path]) => self.include(path, context.origin.clone(), context),
            ("$INCLUDE", [path, origin]) => {
                self.include(path, lines::name(origin, &context.origin)?, context);
            }
            ("$GENERATE", _) => self.is_partial = true,
            ("$DATE", _) => {}
            ("$ORIGIN" | "$TTL" | "$INCLUDE", _) => {
                return Err(format!("`{directive}` has the wrong number of values"));
            }
            _ => return Err(format!("there is no directive `{directive}`")),
        }
        Ok(())
    }

    fn include(&mut self, path: &str, origin: Name, context: &Context) {
        self.includes += 1;
        match (self.open)(path) {
            Some(file) if self.includes <= MOST_INCLUDES => {
                self.file(file, origin, context.owner.clone());
            }
            _ => self.is_partial = true,
        }
    }

    fn record(&mut self, entry: &Entry, context: &mut Context, at: Location) -> Result<(), String> {
        let mut fields = &entry.fields[..];
        if !entry.is_indented {
            context.owner = Some(lines::name(fields[0], &context.origin)?);
            fields = &fields[1..];
        }
        let (own_ttl, type_name, fields) = split_head(fields)?;
        let Ok(rtype) = type_name.parse::<Rtype>() else {
            if RARE_TYPES.contains(&type_name.to_ascii_uppercase().as_str()) {
                self.is_partial = true;
                return Ok(());
            }
            return Err(format!("there is no record type `{type_name}`"));
        };
        let data = data(rtype, fields, &context.origin)?;
        let Some(ttl) = self.ttl(own_ttl, &data) else {
            return self.lacks("this record has no TTL, and no `$TTL` comes before it");
        };
        let Some(owner) = context.owner.clone() else {
            return self.lacks("the first record starts with a blank, so it has no name");
        };
        if rtype == Rtype::SOA && owner != *self.apex {
            return Err(format!("the SOA record is at {owner}, not at the apex"));
        }
        if owner.ends_with(self.apex) {
            let source = Source::Whole(at);
            self.records.push(Record {
                owner,
                ttl,
                data,
                source,
            });
        } else {
            self.faults.push(Fault {
                kind: FaultKind::OutsideZone,
                at,
                message: format!(
                    "{owner} is not in the zone {}, so named drops it",
                    self.apex
                ),
                help: "write the name without its final dot, or move it to its own zone".into(),
            });
        }
        Ok(())
    }

    /// An earlier line that could not be read may have given what is missing.
    fn lacks(&self, why: &str) -> Result<(), String> {
        if self.is_partial {
            Ok(())
        } else {
            Err(why.into())
        }
    }

    fn ttl(&mut self, own: Option<u32>, data: &Data) -> Option<u32> {
        self.last_ttl = own.or(self.last_ttl);
        if let (None, None, Data::Soa(soa)) = (self.default_ttl, self.last_ttl, data) {
            self.default_ttl = Some(soa.minimum().as_secs());
        }
        own.or(self.default_ttl).or(self.last_ttl)
    }
}

/// What follows the owner: the TTL if there is one, the type's name, and the data.
fn split_head<'f>(fields: &'f [&str]) -> Result<(Option<u32>, &'f str, &'f [&'f str]), String> {
    let mut ttl = None;
    for (index, field) in fields.iter().enumerate() {
        let is = |word: &str| field.eq_ignore_ascii_case(word);
        if ttl.is_none() && field.starts_with(|c: char| c.is_ascii_digit()) {
            ttl = Some(seconds(field).or(Err(format!("`{field}` is no TTL and no type")))?);
        } else if is("CH") || is("HS") {
            return Err(format!("the zone's class is IN, not {field}"));
        } else if !is("IN") && !is("CLASS1") {
            return Ok((ttl, field, &fields[index + 1..]));
        }
    }
    Err("this record has no type".into())
}

fn data(rtype: Rtype, fields: &[&str], origin: &Name) -> Result<Data, String> {
    let name = |field: &str| lines::name(field, origin);
    let short = |field: &str| parsed::<u16>(field, "a number from 0 to 65535");
    Ok(match (rtype, fields) {
        (_, ["\\#", ..]) => Data::Opaque(rtype, fields.join(" ")),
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
            tag,
            unescape(value)?,
        )?,
        (Rtype::TXT, strings) => {
            let strings: Result<Vec<_>, _> = strings.iter().map(|it| unescape(it)).collect();
            Data::txt(strings?.iter().map(Vec::as_slice))?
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
        _ => Data::Opaque(rtype, fields.join(" ")),
    })
}
