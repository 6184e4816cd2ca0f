//! The `dnssec-policy` statement, and the values that named takes in it.

use super::acl::is_word;
use super::duration::{DAY, duration};
use super::spec::Signing;

pub const BUILT_IN_POLICIES: [&str; 3] = ["default", "insecure", "none"];
pub const ALGORITHMS: [(&str, u8); 10] = [
    ("ECDSAP256SHA256", 13),
    ("ECDSAP384SHA384", 14),
    ("ED25519", 15),
    ("ED448", 16),
    ("RSASHA256", 8),
    ("RSASHA512", 10),
    ("RSASHA1", 5),
    ("NSEC3RSASHA1", 7),
    ("ECDSA256", 13),
    ("ECDSA384", 14),
];
pub const MAX_NSEC3_ITERATIONS: i64 = 150;
/// named does not load a signed zone that has a longer TTL.
pub const MAX_ZONE_TTL: u32 = DAY;
/// named wants a lifetime longer than a rollover takes. With the timings in `policy`, that of a KSK is the DS record's
/// TTL, the parent's propagation delay and an hour of safety.
pub const SHORTEST_KSK: u32 = DAY + 3600 + 3600 + 1;
/// That of a ZSK is the 25 days until all is signed anew, the longest TTL, the zone's propagation delay and that hour.
pub const SHORTEST_ZSK: u32 = 25 * DAY + DAY + 300 + 3600 + 1;
/// Below this it only complains.
pub const ADVISED_LIFETIME: u32 = 30 * DAY;

/// The number of an algorithm that named can sign with.
pub fn algorithm(text: &str) -> Option<u8> {
    ALGORITHMS
        .iter()
        .find(|(name, number)| name.eq_ignore_ascii_case(text) || text == number.to_string())
        .map(|(_, number)| *number)
}

/// A key lifetime in seconds, with 0 for no limit: `unlimited`, a TTL such as `52w1d`, or ISO 8601 such as `P1Y`.
pub fn lifetime(text: &str) -> Option<u32> {
    if text == "unlimited" {
        return Some(0);
    }
    duration(text)
}

impl Signing {
    pub fn policy_name(&self) -> &str {
        word(&self.policy, "bindy")
    }

    fn algorithm_name(&self) -> &str {
        word(&self.algorithm, ALGORITHMS[0].0)
    }

    pub fn algorithm_number(&self) -> Option<u8> {
        algorithm(self.algorithm_name())
    }

    pub fn secret(&self) -> Option<&str> {
        Some(&self.keys_from.as_ref()?.secret_ref.as_ref()?.name)
    }

    /// The fields that give a key an end.
    pub fn finite_lifetimes(&self) -> impl Iterator<Item = &'static str> {
        [
            ("kskLifetime", &self.ksk_lifetime),
            ("zskLifetime", &self.zsk_lifetime),
        ]
        .into_iter()
        .filter(|(_, text)| text.as_deref().and_then(lifetime) > Some(0))
        .map(|(field, _)| field)
    }
}

/// A value that is not one word is an error that stops rendering; it is never written.
fn word<'a>(value: &'a Option<String>, default: &'a str) -> &'a str {
    let text = value.as_deref().filter(|text| is_word(text));
    text.unwrap_or(default)
}

pub(super) fn policy(signing: &Signing) -> String {
    let (name, algorithm) = (signing.policy_name(), signing.algorithm_name());
    let (ksk, zsk) = (
        word(&signing.ksk_lifetime, "unlimited"),
        word(&signing.zsk_lifetime, "unlimited"),
    );
    let nsec3 = match signing.nsec3 {
        Some(true) => {
            format!(
                "    nsec3param iterations {} optout no salt-length 16;\n",
                signing.nsec3_iterations.unwrap_or(0)
            )
        }
        _ => String::new(),
    };
    format!(
        r#"dnssec-policy "{name}" {{
    keys {{
        ksk lifetime {ksk} algorithm {algorithm};
        zsk lifetime {zsk} algorithm {algorithm};
    }};
{nsec3}    signatures-refresh 5d;
    signatures-validity 30d;
    signatures-validity-dnskey 30d;
    zone-propagation-delay 300;
    parent-propagation-delay 3600;
    max-zone-ttl {MAX_ZONE_TTL};
}};
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_lifetimes_as_named_does() {
        for (text, days) in [
            ("unlimited", 0),
            ("90D", 90),
            ("1w2d", 9),
            ("P1Y", 365),
            ("P5W", 35),
            ("PT720H", 30),
            ("86400", 1),
        ] {
            assert_eq!(lifetime(text), Some(days * DAY), "{text}");
        }
        for text in [
            "1y",
            "30d1",
            "P1Y2W",
            "P1D1Y",
            "Unlimited",
            "7102w",
            "d",
            "30dd",
            "",
        ] {
            assert_eq!(lifetime(text), None, "{text}");
        }
    }
}
