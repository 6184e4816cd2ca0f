//! The passwords and tokens in addresses.

use std::ops::Range;

/// The parameters by which kustomize and git hosts choose what to fetch. Any other may be a token.
const PLAIN_PARAMETERS: [&str; 5] = ["ref", "version", "timeout", "submodules", "path"];

/// The user and password of each HTTP or OCI address in the text, and the values in its query.
pub fn credentials_in(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut end = 0;
    for (at, _) in text.match_indices("://") {
        let before = text[text.floor_char_boundary(at.saturating_sub(5))..at].to_lowercase();
        if at < end
            || !["http", "https", "oci"]
                .iter()
                .any(|scheme| before.ends_with(scheme))
        {
            continue;
        }
        let start = at + "://".len();
        let mut words = text[start..].split(|c: char| c.is_whitespace() || "\"'`<>\\".contains(c));
        let address = words.next().unwrap_or_default();
        let address = address.trim_end_matches([':', ',', ';', ')', ']']);
        end = start + address.len();
        let authority = address.split('/').next().unwrap_or_default();
        found.extend(authority.rfind('@').map(|length| start..start + length));
        if let Some((path, query)) = address.split_once('?') {
            found.extend(query_values(query, start + path.len() + 1));
        }
    }
    // A variable's name is no secret, and the reader may have to give it a value.
    found.retain(|part| !part.is_empty() && !text[part.clone()].contains("${"));
    found
}

fn query_values(query: &str, mut offset: usize) -> Vec<Range<usize>> {
    let mut values = Vec::new();
    for parameter in query.split('&') {
        match parameter.split_once('=') {
            Some((name, _)) if PLAIN_PARAMETERS.contains(&name) => {}
            Some((name, _)) => values.push(offset + name.len() + 1..offset + parameter.len()),
            None => values.push(offset..offset + parameter.len()),
        }
        offset += parameter.len() + 1;
    }
    values
}

#[cfg(test)]
mod tests {
    use crate::secrets::hide;

    #[test]
    fn an_address_keeps_all_but_its_credentials() {
        assert_eq!(
            hide("`https://me:word@a.example/x@1?ref=v1&sig=abc`, ssh://git@b.example?"),
            "`https://***@a.example/x@1?ref=v1&sig=***`, ssh://git@b.example?"
        );
        let unknown = "https://a.example/x?token=${TOKEN}";
        assert_eq!(hide(unknown), unknown);
    }
}
