//! Reads a hand-written zone file as named does. What it cannot judge makes the zone partial, and is never a fault.
//!
//! The `domain` crate has a reader, but it refuses units in TTLs and timers, which most such files have.

mod data;
mod lines;
mod other;

pub use data::from_text as read_data;

use super::{Data, Fault, FaultKind, Name, Record, RecordSource, Rtype, parse_type};
use crate::kube::{Location, Unknown};
use lines::{ZoneFileEntry, seconds, unquoted};

/// A file that includes itself must not be followed for ever.
const MOST_INCLUDES: usize = 200;

/// A file's text, and the field that holds it.
pub type File<'a> = (&'a str, Location);

/// What was read of a file, and of those that it includes.
#[derive(Default)]
pub struct ZoneFile {
    pub records: Vec<Record>,
    pub faults: Vec<Fault>,
    /// The lines that may stand for records which only named can make, each with what it is.
    pub unread: Vec<(Location, &'static str)>,
    /// Some line is unread or malformed.
    pub is_partial: bool,
}

/// `open` finds the file that an `$INCLUDE` names, if it is in the input. `fallback_ttl` is for a record to which the
/// file gives none, which named would refuse.
pub fn read<'a>(
    apex: &Name,
    file: File<'a>,
    fallback_ttl: Option<u32>,
    open: &dyn Fn(&str) -> Option<File<'a>>,
) -> ZoneFile {
    let mut reader = ZoneFileReader {
        apex,
        open,
        includes: 0,
        default_ttl: None,
        last_ttl: None,
        fallback_ttl,
        read: ZoneFile::default(),
    };
    reader.file(file, apex.clone(), None);
    reader.read
}

/// Whether the first line that is no comment is a directive, or has a type where a record has it.
pub fn starts_like_one(text: &str) -> bool {
    /// The owner, the TTL, the class and the type.
    const HEAD: usize = 4;
    let mut lines = text.lines().map(str::trim_start);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(';'));
    first.is_some_and(|line| {
        let mut head = line.split_whitespace().take(HEAD);
        line.starts_with('$') || head.any(|word| word.parse::<Rtype>().is_ok())
    })
}

struct ZoneFileReader<'r, 'a> {
    apex: &'r Name,
    open: &'r dyn Fn(&str) -> Option<File<'a>>,
    includes: usize,
    /// From `$TTL`.
    default_ttl: Option<u32>,
    last_ttl: Option<u32>,
    fallback_ttl: Option<u32>,
    read: ZoneFile,
}

/// What each file has of its own.
struct FileDefaults {
    origin: Name,
    owner: Option<Name>,
}

impl<'a> ZoneFileReader<'_, 'a> {
    fn file(&mut self, (text, at): File<'a>, origin: Name, owner: Option<Name>) {
        let entries = match lines::entries(text) {
            Ok(entries) => entries,
            Err((line, why)) => return self.refuse(at.then(line), why.into()),
        };
        let mut context = FileDefaults { origin, owner };
        for entry in entries {
            let line = at.then(entry.line);
            let outcome = if entry.fields[0].eq_ignore_ascii_case("$GENERATE") {
                self.pass_over(line, "a `$GENERATE`");
                Ok(())
            } else if entry.fields.iter().any(|field| Unknown::marks(field)) {
                self.pass_over(line, "a placeholder");
                Ok(())
            } else if !entry.is_indented && entry.fields[0].starts_with('$') {
                self.directive(&entry, &mut context, line)
            } else {
                self.record(&entry, &mut context, line)
            };
            if let Err(why) = outcome {
                self.refuse(at.then(entry.line), why);
            }
        }
    }

    fn pass_over(&mut self, at: Location, what: &'static str) {
        self.read.is_partial = true;
        self.read.unread.push((at, what));
    }

    fn refuse(&mut self, at: Location, why: String) {
        self.read.is_partial = true;
        let message = format!("named refuses the zone {}: {why}", self.apex);
        let help = "mend this line; until then every name in the zone gets SERVFAIL";
        let fault = FaultKind::Syntax.at(at, message, help);
        self.read.faults.push(fault);
    }

    fn directive(
        &mut self,
        entry: &ZoneFileEntry,
        context: &mut FileDefaults,
        at: Location,
    ) -> Result<(), String> {
        let directive = entry.fields[0].to_ascii_uppercase();
        match (directive.as_str(), &entry.fields[1..]) {
            ("$ORIGIN", [origin]) => context.origin = lines::name(origin, &context.origin)?,
            ("$TTL", [ttl]) => {
                // Even if it is malformed, the records after it do not lack one.
                self.default_ttl = Some(0);
                self.default_ttl = Some(seconds(ttl)?);
            }
            ("$INCLUDE", [path]) => self.include(path, context.origin.clone(), context, at),
            ("$INCLUDE", [path, origin]) => {
                self.include(path, lines::name(origin, &context.origin)?, context, at);
            }
            ("$DATE", _) => {}
            ("$ORIGIN" | "$TTL" | "$INCLUDE", _) => {
                return Err(format!("`{directive}` has the wrong number of values"));
            }
            _ => return Err(format!("there is no directive `{directive}`")),
        }
        Ok(())
    }

    fn include(&mut self, path: &str, origin: Name, context: &FileDefaults, at: Location) {
        self.includes += 1;
        match (self.open)(unquoted(path)) {
            Some(file) if self.includes <= MOST_INCLUDES => {
                self.file(file, origin, context.owner.clone());
            }
            _ => self.pass_over(at, "an `$INCLUDE` of a file that is not in the input"),
        }
    }

    fn record(
        &mut self,
        entry: &ZoneFileEntry,
        context: &mut FileDefaults,
        at: Location,
    ) -> Result<(), String> {
        let mut fields = &entry.fields[..];
        if !entry.is_indented {
            context.owner = Some(lines::name(fields[0], &context.origin)?);
            fields = &fields[1..];
        }
        let (own_ttl, type_name, fields) = split_head(fields)?;
        let data = data::from_fields(parse_type(type_name)?, fields, &mut |field| {
            lines::name(field, &context.origin)
        })?;
        let Some(ttl) = self.ttl(own_ttl, &data) else {
            return self.lacks("this record has no TTL, and no `$TTL` comes before it");
        };
        let Some(owner) = context.owner.clone() else {
            return self.lacks("the first record starts with a blank, so it has no name");
        };
        if data.rtype() == Rtype::SOA && owner != *self.apex {
            return Err(format!("the SOA record is at {owner}, not at the apex"));
        }
        if owner.ends_with(self.apex) {
            let source = RecordSource::Whole(at);
            self.read.records.push(Record {
                owner,
                ttl,
                data,
                source,
            });
        } else {
            let apex = self.apex;
            let message = format!("{owner} is not in the zone {apex}, so named drops it");
            let help = "write the name without its final dot, or move it to its own zone";
            let fault = FaultKind::OutsideZone.at(at, message, help);
            self.read.faults.push(fault);
        }
        Ok(())
    }

    /// An earlier line that could not be read may have given what is missing.
    fn lacks(&self, why: &str) -> Result<(), String> {
        if self.read.is_partial {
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
        own.or(self.default_ttl)
            .or(self.last_ttl)
            .or(self.fallback_ttl)
    }
}

/// What follows the owner: the TTL if there is one, the type's name, and the data.
fn split_head<'f>(fields: &'f [&str]) -> Result<(Option<u32>, &'f str, &'f [&'f str]), String> {
    let mut ttl = None;
    for (index, field) in fields.iter().enumerate() {
        if ttl.is_none() && field.starts_with(|c: char| c.is_ascii_digit()) {
            ttl = Some(seconds(field).or(Err(format!("`{field}` is no TTL and no type")))?);
        } else if is_any(field, ["CH", "HS"]) {
            return Err(format!("the zone's class is IN, not {field}"));
        } else if !is_any(field, ["IN", "CLASS1"]) {
            return Ok((ttl, field, &fields[index + 1..]));
        }
    }
    Err("this record has no type".into())
}

fn is_any(field: &str, words: [&str; 2]) -> bool {
    words.iter().any(|word| field.eq_ignore_ascii_case(word))
}
