//! Address match list entries. Only a parsed entry is written to `named.conf`, so user text cannot add a statement.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

#[derive(Debug, PartialEq)]
pub struct AclEntry {
    negated: bool,
    subject: AclElement,
}

#[derive(Debug, PartialEq)]
enum AclElement {
    BuiltIn(&'static str),
    Address(IpAddr, Option<u32>),
    Key(String),
}

impl FromStr for AclEntry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.len() > 256 {
            return Err("it is longer than 256 bytes".into());
        }
        let body = text.strip_prefix('!').map_or(text, str::trim_start);
        let subject = if let Some(word) = ["any", "none", "localhost", "localnets"]
            .into_iter()
            .find(|word| *word == body)
        {
            AclElement::BuiltIn(word)
        } else if let Some(name) = body.strip_prefix("key ") {
            key(name.trim())?
        } else {
            address(body)?
        };
        Ok(Self {
            negated: text.starts_with('!'),
            subject,
        })
    }
}

impl AclEntry {
    pub fn admits_someone(&self) -> bool {
        !self.negated && self.subject != AclElement::BuiltIn("none")
    }

    /// The name of the TSIG key that it matches.
    pub fn key(&self) -> Option<&str> {
        match &self.subject {
            AclElement::Key(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it tells some clients outside the Pod from others by their addresses.
    pub fn rests_on_address(&self) -> bool {
        match self.subject {
            AclElement::Address(address, _) => !address.is_loopback() && !self.is_everyone(),
            AclElement::BuiltIn(word) => word == "localnets",
            AclElement::Key(_) => false,
        }
    }

    pub fn is_everyone(&self) -> bool {
        matches!(
            self.subject,
            AclElement::BuiltIn("any") | AclElement::Address(_, Some(0))
        )
    }

    /// Whether it can match a Pod's own address, which is neither loopback nor known beforehand.
    pub fn may_admit_a_pod(&self) -> bool {
        match self.subject {
            AclElement::Address(address, Some(length)) => {
                let width = if address.is_ipv4() { 32 } else { 128 };
                !self.negated && !address.is_loopback() && length < width
            }
            AclElement::Address(_, None) | AclElement::Key(_) => false,
            AclElement::BuiltIn(_) => self.admits_someone(),
        }
    }
}

/// Whether it can stand in `named.conf` as it is.
pub(super) fn is_word(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn key(name: &str) -> Result<AclElement, String> {
    let name = name
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(name);
    let mut labels = name.strip_suffix('.').unwrap_or(name).split('.');
    if name.len() <= 253 && labels.all(|label| (1..=63).contains(&label.len()) && is_word(label)) {
        return Ok(AclElement::Key(name.into()));
    }
    Err("a key's name must be a domain name of letters, digits, `_` and `-`".into())
}

fn address(text: &str) -> Result<AclElement, String> {
    let (host, length) = text
        .split_once('/')
        .map_or((text, None), |(host, length)| (host, Some(length)));
    let address: IpAddr = host
        .parse()
        .map_err(|_| "it is no address, prefix, key or built-in name")?;
    let Some(length) = length else {
        return Ok(AclElement::Address(address, None));
    };
    let (width, bits) = match address {
        IpAddr::V4(v4) => (32, u128::from(v4.to_bits())),
        IpAddr::V6(v6) => (128, v6.to_bits()),
    };
    let parsed = length
        .parse::<u32>()
        .ok()
        .filter(|parsed| *parsed <= width && !length.starts_with('+'));
    let length = parsed.ok_or(format!(
        "the prefix length must be a number from 0 to {width}"
    ))?;
    let network = bits
        .checked_shr(width - length)
        .map_or(0, |kept| kept << (width - length));
    if network != bits {
        let meant = if address.is_ipv4() {
            IpAddr::V4((network as u32).into())
        } else {
            IpAddr::V6(network.into())
        };
        return Err(format!(
            "named refuses host bits in a prefix; the network is `{meant}/{length}`"
        ));
    }
    Ok(AclElement::Address(address, Some(length)))
}

impl fmt::Display for AclEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.negated { "!" } else { "" })?;
        match &self.subject {
            AclElement::BuiltIn(word) => f.write_str(word),
            AclElement::Address(address, None) => write!(f, "{address}"),
            AclElement::Address(address, Some(length)) => write!(f, "{address}/{length}"),
            AclElement::Key(name) => write!(f, "key \"{name}\""),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_entries_in_one_form() {
        for (text, written) in [
            (" ! any ", "!any"),
            ("key a.b", "key \"a.b\""),
            ("::/0", "::/0"),
            ("10.0.0.0/08", "10.0.0.0/8"),
        ] {
            assert_eq!(text.parse::<AclEntry>().unwrap().to_string(), written);
        }
    }

    #[test]
    fn refuses_what_named_would_and_anything_that_ends_the_list() {
        for text in [
            "",
            "Any",
            "!!any",
            "10.0.0.1/8",
            "10.0.0.0/+8",
            "10.0.0.0/33",
            "key a..b",
            "any; }; x {",
            "key \"a\"; any",
        ] {
            assert!(text.parse::<AclEntry>().is_err(), "{text}");
        }
    }
}
