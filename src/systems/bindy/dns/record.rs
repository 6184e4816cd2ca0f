//! A record, and its one written form.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use domain::base::charstr::CharStr;
use domain::base::rdata::ComposeRecordData;
use domain::base::{Rtype, Serial, Ttl};
use domain::rdata::caa::{Caa, CaaFlags, CaaTag};
use domain::rdata::rfc1035::TxtBuilder;
use domain::rdata::{Mx, Soa, Srv, Txt};

use super::{Name, RecordSource};

/// The most that a TTL or a timer can be.
pub const MAX_SECONDS: u32 = i32::MAX as u32;
/// named's `max-records-per-type`.
pub const MAX_SET_RECORDS: usize = 100;
/// What named can store under one name and type, counted as `Data::stored_size` does.
pub const MAX_SET_BYTES: usize = 65_512;

#[derive(Clone, Debug)]
pub struct Record {
    pub owner: Name,
    pub ttl: u32,
    pub data: Data,
    pub source: RecordSource,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Data {
    A(Ipv4Addr),
    Aaaa(Ipv6Addr),
    Caa(Caa<Vec<u8>>),
    Cname(Name),
    Mx(Mx<Name>),
    Ns(Name),
    Ptr(Name),
    Soa(Box<Soa<Name>>),
    Srv(Srv<Name>),
    Txt(Txt<Vec<u8>>),
    Other(Box<OtherData>),
    /// Text with a fault. It shows that the name has the type, and is never compiled.
    Opaque(Rtype, String),
}

/// The data of a type that no rule looks into.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OtherData {
    pub rtype: Rtype,
    /// As in a zone file: one line of printable ASCII, with whole names.
    pub text: String,
    /// If not, named may still refuse it.
    pub is_checked: bool,
}

/// Types that named knows, and that the `domain` crate may not, or spells otherwise.
const RARE_TYPES: [(&str, u16); 11] = [
    ("AMTRELAY", 260),
    ("AVC", 258),
    ("BRID", 68),
    ("DOA", 259),
    ("DSYNC", 66),
    ("HHIT", 67),
    ("NSAP-PTR", 23),
    ("RESINFO", 261),
    ("TA", 32768),
    ("URI", 256),
    ("WALLET", 262),
];

/// Reads the name of a type that a zone can hold.
pub fn parse_type(text: &str) -> Result<Rtype, String> {
    let mut rare = RARE_TYPES.iter();
    let rtype = match rare.find(|(name, _)| name.eq_ignore_ascii_case(text)) {
        Some((_, number)) => Rtype::from_int(*number),
        None => (text.parse()).or(Err(format!("there is no record type `{text}`")))?,
    };
    let is_for_messages = matches!(rtype.to_int(), 0 | 128..=255) || rtype == Rtype::OPT;
    if is_for_messages || matches!(rtype, Rtype::MD | Rtype::MF) {
        return Err(format!("no zone can hold the type `{text}`"));
    }
    Ok(rtype)
}

/// As named spells it.
pub fn type_name(rtype: Rtype) -> String {
    let mut rare = RARE_TYPES.iter();
    match rare.find(|(_, number)| *number == rtype.to_int()) {
        Some((name, _)) => (*name).into(),
        None => rtype.to_string(),
    }
}

impl Data {
    /// `timers` are refresh, retry, expire and the TTL of negative answers.
    pub fn soa(primary: Name, mailbox: Name, serial: u32, timers: [u32; 4]) -> Self {
        let [refresh, retry, expire, negative] = timers.map(Ttl::from_secs);
        let serial = Serial(serial);
        let soa = Soa::new(primary, mailbox, serial, refresh, retry, expire, negative);
        Self::Soa(Box::new(soa))
    }

    pub fn txt<'a>(strings: impl Iterator<Item = &'a [u8]>) -> Result<Self, &'static str> {
        const TOO_LONG: &str = "the text is longer than the 64 KiB that a record holds";
        let mut builder = TxtBuilder::<Vec<u8>>::new();
        let mut is_empty = true;
        for string in strings {
            let string =
                CharStr::from_slice(string).or(Err("a string is longer than 255 bytes"))?;
            builder.append_charstr(string).or(Err(TOO_LONG))?;
            is_empty = false;
        }
        if is_empty {
            return Err("a TXT record needs at least one string");
        }
        builder.finish().map(Self::Txt).or(Err(TOO_LONG))
    }

    pub fn caa(flags: u8, tag: &str, value: Vec<u8>) -> Result<Self, &'static str> {
        const BAD_TAG: &str = "a CAA tag has 1 to 255 letters and digits";
        if tag.is_empty() || tag.len() > 255 {
            return Err(BAD_TAG);
        }
        let tag = CaaTag::from_octets(tag.as_bytes().to_vec()).or(Err(BAD_TAG))?;
        let caa = Caa::try_new(CaaFlags::new(flags), tag, value);
        caa.map(Self::Caa).or(Err(
            "the value is longer than the 64 KiB that a record holds",
        ))
    }

    pub fn rtype(&self) -> Rtype {
        match self {
            Self::A(_) => Rtype::A,
            Self::Aaaa(_) => Rtype::AAAA,
            Self::Caa(_) => Rtype::CAA,
            Self::Cname(_) => Rtype::CNAME,
            Self::Mx(_) => Rtype::MX,
            Self::Ns(_) => Rtype::NS,
            Self::Ptr(_) => Rtype::PTR,
            Self::Soa(_) => Rtype::SOA,
            Self::Srv(_) => Rtype::SRV,
            Self::Txt(_) => Rtype::TXT,
            Self::Other(other) => other.rtype,
            Self::Opaque(rtype, _) => *rtype,
        }
    }

    /// The name that it points at.
    pub fn target(&self) -> Option<&Name> {
        match self {
            Self::Cname(name) | Self::Ns(name) | Self::Ptr(name) => Some(name),
            Self::Mx(mx) => Some(mx.exchange()),
            Self::Srv(srv) => Some(srv.target()),
            _ => None,
        }
    }

    pub fn is_spf(&self) -> bool {
        let Self::Txt(txt) = self else {
            return false;
        };
        let start = Vec::from_iter(txt.iter().flatten().take(7).map(u8::to_ascii_lowercase));
        matches!(&start[..], b"v=spf1" | b"v=spf1 ")
    }

    /// The bytes that named keeps for it, if they can add up to `MAX_SET_BYTES` within `MAX_SET_RECORDS`.
    pub fn stored_size(&self) -> usize {
        const LENGTH_FIELD: usize = 2;
        match self {
            Self::Txt(txt) => LENGTH_FIELD + txt.len(),
            Self::Caa(caa) => LENGTH_FIELD + usize::from(caa.rdlen(false).unwrap_or_default()),
            _ => 0,
        }
    }
}

/// As in a zone file. Text is quoted, with every byte that is not printable ASCII escaped.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::A(address) => address.fmt(f),
            Self::Aaaa(address) => address.fmt(f),
            Self::Caa(caa) => caa.fmt(f),
            Self::Txt(txt) => txt.fmt(f),
            Self::Cname(name) | Self::Ns(name) | Self::Ptr(name) => name.fmt_with_dot().fmt(f),
            Self::Mx(mx) => write!(f, "{} {}", mx.preference(), mx.exchange().fmt_with_dot()),
            Self::Srv(srv) => {
                let (priority, weight, port) = (srv.priority(), srv.weight(), srv.port());
                write!(
                    f,
                    "{priority} {weight} {port} {}",
                    srv.target().fmt_with_dot()
                )
            }
            Self::Soa(soa) => {
                let (primary, mailbox) = (soa.mname().fmt_with_dot(), soa.rname().fmt_with_dot());
                write!(f, "{primary} {mailbox} {}", soa.serial())?;
                for timer in [soa.refresh(), soa.retry(), soa.expire(), soa.minimum()] {
                    write!(f, " {}", timer.as_secs())?;
                }
                Ok(())
            }
            Self::Other(other) => f.write_str(&other.text),
            Self::Opaque(_, text) => f.write_str(text),
        }
    }
}

impl Record {
    pub fn rtype(&self) -> Rtype {
        self.data.rtype()
    }

    pub fn is_address(&self) -> bool {
        matches!(self.rtype(), Rtype::A | Rtype::AAAA)
    }

    pub fn is_opaque(&self) -> bool {
        matches!(self.data, Data::Opaque(..))
    }
}

/// A line of a zone file that depends on no other.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (owner, rtype) = (self.owner.fmt_with_dot(), type_name(self.rtype()));
        write!(f, "{owner} {} IN {rtype} {}", self.ttl, self.data)
    }
}

/// The records of one sorted set, without repeats.
pub fn distinct(set: &[Record]) -> impl Iterator<Item = &Record> {
    set.chunk_by(|a, b| a.data == b.data).map(|same| &same[0])
}
