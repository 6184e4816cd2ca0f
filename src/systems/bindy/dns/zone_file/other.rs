//! The data of the types that no rule looks into, such as DS, TLSA and HTTPS.
//!
//! It is kept as it was written, but with whole names, so named reads what the user meant. The `domain` crate judges it.

use std::collections::BTreeSet;

use domain::base::iana::SvcParamKey;
use domain::base::scan::IterScanner;
use domain::rdata::ZoneRecordData;
use domain::rdata::svcb::ScanSvcParamValue;
use domain::rdata::svcb::value::AllValues;

use super::data::{ReadName, short};
use super::lines::{unescape, unquoted};
use crate::systems::bindy::dns::record::{OtherData, type_name};
use crate::systems::bindy::dns::{Data, Name, Rtype, name};

/// Starts data in the form that any type can have: its length, then its bytes in hex.
pub(super) const GENERIC: &str = "\\#";

pub(super) fn read(rtype: Rtype, fields: &[&str], read_name: ReadName) -> Result<Data, String> {
    let kind = type_name(rtype);
    let mut words = words(rtype, fields)?;
    for position in name_positions(rtype, fields) {
        if let Some(word) = words.get_mut(position) {
            *word = read_name(word)?.fmt_with_dot().to_string();
        }
    }
    let is_checked =
        check(rtype, &words).map_err(|why| format!("this {kind} record is malformed: {why}"))?;
    Ok(Data::Other(Box::new(OtherData {
        rtype,
        text: words.join(" "),
        is_checked,
    })))
}

/// The fields in printable ASCII. A parameter is one word with its quoted value.
fn words(rtype: Rtype, fields: &[&str]) -> Result<Vec<String>, String> {
    let mut words: Vec<String> = Vec::new();
    for field in fields {
        unescape(field)?;
        match words.last_mut() {
            Some(key) if is_service(rtype) && key.ends_with('=') && field.starts_with('"') => {
                key.push_str(&printable(field));
            }
            _ => words.push(printable(field)),
        }
    }
    Ok(words)
}

fn printable(field: &str) -> String {
    let (mut text, mut is_escaped) = (String::new(), false);
    for byte in field.bytes() {
        match byte {
            b' '..=b'~' => text.push(byte.into()),
            _ if is_escaped => text.push_str(&format!("{byte:03}")),
            _ => text.push_str(&format!("\\{byte:03}")),
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text
}

fn is_service(rtype: Rtype) -> bool {
    matches!(rtype, Rtype::HTTPS | Rtype::SVCB)
}

/// Which fields are names. Those without a final dot would change their meaning in another file.
fn name_positions(rtype: Rtype, fields: &[&str]) -> std::ops::Range<usize> {
    /// The kind of gateway or relay that is a name.
    const BY_NAME: &str = "3";
    match (type_name(rtype).as_str(), fields) {
        (_, [GENERIC, ..]) => 0..0,
        ("DNAME" | "MB" | "MG" | "MR" | "NSAP-PTR" | "NSEC", _) => 0..1,
        ("MINFO" | "RP" | "TALINK", _) => 0..2,
        ("AFSDB" | "HTTPS" | "KX" | "LP" | "RT" | "SVCB", _) => 1..2,
        ("PX", _) => 1..3,
        ("DSYNC", _) | ("IPSECKEY", [_, BY_NAME, ..]) | ("AMTRELAY", [_, _, BY_NAME, ..]) => 3..4,
        ("HIP", _) => 3..fields.len(),
        ("NAPTR", _) => 5..6,
        ("RRSIG" | "SIG", _) => 7..8,
        _ => 0..0,
    }
}

/// `Ok(false)` if only named can tell whether the data is right.
fn check(rtype: Rtype, words: &[String]) -> Result<bool, String> {
    let kind = type_name(rtype);
    let is_unnamed = kind.starts_with("TYPE");
    match (kind.as_str(), words) {
        (_, [mark, rest @ ..]) if mark == GENERIC => return generic(rest).map(|()| is_unnamed),
        (_, []) if rtype != Rtype::APL => return Err("it has no data".into()),
        _ if is_unnamed => return Err("write its data as `\\# LENGTH HEX`".into()),
        ("HTTPS" | "SVCB", _) => service(words)?,
        // An algorithm may be given by its name, which the crate does not read.
        ("DS" | "CDS", [_, algorithm, ..]) if !algorithm.starts_with(char::is_numeric) => {
            return Ok(false);
        }
        ("DS" | "CDS" | "SSHFP" | "ZONEMD", _) => {
            scan(rtype, words)?;
            digest_length(rtype, words)?;
        }
        ("SMIMEA", _) => scan(Rtype::TLSA, words)?,
        ("SPF", _) => scan(Rtype::TXT, words)?,
        ("DNAME" | "HINFO" | "NAPTR" | "OPENPGPKEY" | "RP" | "TLSA", _) => scan(rtype, words)?,
        _ => return Ok(false),
    }
    // named also holds a CDS record to the zone's keys.
    Ok(rtype != Rtype::CDS)
}

fn scan(rtype: Rtype, words: &[String]) -> Result<(), String> {
    let mut scanner = IterScanner::<_, Vec<u8>>::new(words.iter().map(|word| unquoted(word)));
    ZoneRecordData::<_, Name>::scan(rtype, &mut scanner).map_err(|error| error.to_string())?;
    if !scanner.is_exhausted() {
        return Err("it has too many values".into());
    }
    Ok(())
}

fn generic(words: &[String]) -> Result<(), String> {
    let [length, hex @ ..] = words else {
        return Err("`\\#` needs a length".into());
    };
    let (length, hex) = (usize::from(short(length)?), hex.concat());
    if hex.len() != 2 * length || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(format!("{length} bytes need {} hex digits", 2 * length));
    }
    Ok(())
}

/// The digest is all that follows the number of its type.
fn digest_length(rtype: Rtype, words: &[String]) -> Result<(), String> {
    let start = if rtype == Rtype::SSHFP { 2 } else { 3 };
    let Some(([.., digest_type], digest)) = words.split_at_checked(start) else {
        return Ok(());
    };
    let digits = digest.concat().len();
    let wanted = match (rtype, short(digest_type)) {
        (Rtype::ZONEMD, Ok(1)) | (Rtype::DS | Rtype::CDS, Ok(4)) => 96,
        (Rtype::ZONEMD, Ok(2)) => 128,
        (_, Ok(1)) => 40,
        (_, Ok(2)) => 64,
        _ => return Ok(()),
    };
    if digits != wanted {
        return Err(format!(
            "a digest of type {digest_type} has {wanted} hex digits, not {digits}"
        ));
    }
    Ok(())
}

fn service(words: &[String]) -> Result<(), String> {
    let [priority, target, parameters @ ..] = words else {
        return Err("it needs a priority and a target".into());
    };
    if short(priority)? > 0 && !name::absolute(target).is_ok_and(|host| name::is_host(&host)) {
        return Err(format!("`{target}` is not a host name"));
    }
    let (mut keys, mut needed) = (BTreeSet::new(), Vec::new());
    for parameter in parameters {
        let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let (number, value) = service_parameter(key, value)?;
        if !keys.insert(number) {
            return Err(format!("`{key}` is given twice"));
        }
        match value {
            AllValues::Mandatory(listed) => needed.extend(listed.iter()),
            AllValues::NoDefaultAlpn(_) => needed.push(SvcParamKey::ALPN),
            _ => {}
        }
    }
    match needed.iter().find(|key| !keys.contains(key)) {
        Some(absent) => Err(format!("its other parameters call for `{absent}`")),
        None => Ok(()),
    }
}

fn service_parameter(key: &str, value: &str) -> Result<(SvcParamKey, AllValues<Vec<u8>>), String> {
    let unknown = format!("there is no parameter `{key}`");
    let number = match key.parse::<SvcParamKey>() {
        Ok(number) if !key.contains(char::is_uppercase) => number,
        _ => return Err(unknown),
    };
    let mut scanner = IterScanner::<_, Vec<u8>>::new([""; 0]);
    let bytes = unescape(unquoted(value))?;
    match AllValues::value_from_scan_octets(&mut scanner, number, &bytes[..]) {
        Ok(Some(value)) => Ok((number, value)),
        Ok(None) => Err(unknown),
        Err(error) => Err(format!("`{key}`: {error}")),
    }
}
