//! The hosts that a fetch may ask.

use std::collections::BTreeSet;

/// Each is a name, `*.` and a domain, or either with `:PORT`. Without a port it stands for every port.
#[derive(Clone, Debug, Default)]
pub struct AllowedHosts(pub BTreeSet<String>);

impl AllowedHosts {
    pub fn allows(&self, host: &str) -> bool {
        let name = match host.rsplit_once(':') {
            Some((name, port)) if !port.ends_with(']') => name,
            _ => host,
        };
        let mut patterns = self.0.iter().map(|pattern| pattern.to_lowercase());
        patterns.any(|pattern| matches(&pattern, host) || matches(&pattern, name))
    }
}

fn matches(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix('*') {
        Some(domain) => domain.starts_with('.') && host.ends_with(domain),
        None => pattern == host,
    }
}

/// The host of `scheme://user@host:port/path` or `user@host:path`, with its port if that is written. `None` for a
/// spelling that git, curl and ssh might not all read alike.
pub fn host_of(address: &str) -> Option<String> {
    let (scheme, authority) = match address.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.split('/').next()?),
        None => ("ssh", address.split_once(':')?.0),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let is_web = ["http", "https"].contains(&scheme.to_lowercase().as_str());
    let user_marks = if is_web { "-._~:%!$&'()*+,;=" } else { "-._" };
    let is_ipv6 = host.starts_with('[') && is_made_of(host, "[]:.");
    let is_plain = is_made_of(scheme, "+")
        && is_made_of(user, user_marks)
        && (is_ipv6 || is_made_of(host, "-._:"));
    (is_plain && !host.is_empty()).then(|| host.to_lowercase())
}

fn is_made_of(text: &str, marks: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_allowed_by_name_domain_or_port() {
        let names = ["Git.example", "*.cdn.example", "oci.example:5000", "[::1]"];
        let allowed = AllowedHosts(names.map(String::from).into());
        for (address, is_allowed) in [
            ("https://ci:word@git.example:8443/a", true),
            ("git@GIT.example:team/app.git", true),
            ("https://eu.cdn.example/a", true),
            ("oci://oci.example:5000/a", true),
            ("http://[::1]:80/a", true),
            ("oci://oci.example:5001/a", false),
            ("https://mycdn.example/a", false),
            ("https://git.example.other.example/a", false),
            ("https://git.example@other.example/a", false),
            ("https://other.example#@git.example/a", false),
            ("https://other.example\\@git.example/a", false),
            ("ssh://other.example%2f@git.example/a", false),
        ] {
            let host = host_of(address);
            let answer = host.is_some_and(|host| allowed.allows(&host));
            assert_eq!(answer, is_allowed, "{address}");
        }
    }
}
