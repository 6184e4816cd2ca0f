//! Domain names: reading them from objects, and the forms that named demands of some.

use domain::base::name::{Label, NameBuilder, PushError};

/// Always in lower case, so that equal names are written alike.
pub type Name = domain::base::Name<Vec<u8>>;
pub type RelativeName = domain::base::RelativeName<Vec<u8>>;

const TOO_LONG: &str = "the whole name is longer than 253 characters";

/// Reads labels from an object. It takes no character that means something in a zone file or in `named.conf`, which
/// is what lets a name be written there as it is.
pub fn relative(text: &str) -> Result<RelativeName, String> {
    let mut others = text.chars().filter(|c| !c.is_ascii_alphanumeric());
    match others.find(|c| !"-_*/.".contains(*c)) {
        Some(c) if c.is_ascii() => Err(format!("a name cannot hold {c:?}")),
        Some(c) => Err(format!("{c:?} is not ASCII; write the name's `xn--` form")),
        None => from_labels(text.split('.').map(str::as_bytes)),
    }
}

/// The same for a whole name, with or without its final dot.
pub fn absolute(text: &str) -> Result<Name, String> {
    if text == "." {
        return Ok(Name::root_vec());
    }
    let labels = relative(text.strip_suffix('.').unwrap_or(text))?;
    below(&labels, &Name::root_vec())
}

pub fn from_labels<'a>(labels: impl Iterator<Item = &'a [u8]>) -> Result<RelativeName, String> {
    let mut builder = NameBuilder::new_vec();
    for label in labels {
        if label.is_empty() {
            return Err("a label is empty".into());
        }
        match builder.append_label(&label.to_ascii_lowercase()) {
            Ok(()) => {}
            Err(PushError::LongLabel) => return Err("a label is longer than 63 characters".into()),
            Err(_) => return Err(TOO_LONG.into()),
        }
    }
    Ok(builder.finish())
}

pub fn below(labels: &RelativeName, parent: &Name) -> Result<Name, String> {
    Name::from_octets([labels.as_slice(), parent.as_slice()].concat()).map_err(|_| TOO_LONG.into())
}

/// The name itself, then each name above it up to the root.
pub fn lineage(name: &Name) -> impl Iterator<Item = Name> {
    suffixes(name).map_while(|wire| Name::from_octets(wire.into()).ok())
}

/// The same in wire form, which borrows.
pub fn suffixes(name: &Name) -> impl Iterator<Item = &[u8]> {
    name.iter_suffixes().map(domain::base::Name::into_octets)
}

pub fn is_wildcard(name: &Name) -> bool {
    name.first().is_wildcard()
}

/// Whether the zone's name stands twice at the end, as in `www.example.com.example.com`.
pub fn repeats(name: &Name, apex: &Name) -> bool {
    let labels = &apex.as_slice()[..apex.len() - 1];
    let twice = Name::from_octets([labels, apex.as_slice()].concat());
    !apex.is_root() && twice.is_ok_and(|twice| name.ends_with(&twice))
}

fn is_host_label(label: &Label) -> bool {
    let text = label.as_slice();
    let mut bytes = text.iter();
    bytes.all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
        && !text.starts_with(b"-")
        && !text.ends_with(b"-")
}

/// Whether every label has only letters, digits and inner hyphens.
pub fn is_host(name: &Name) -> bool {
    is_host_after(name, 0)
}

/// The same, whatever the first `free` labels are.
pub fn is_host_after(name: &Name, free: usize) -> bool {
    name.iter().skip(free).all(is_host_label)
}

pub fn starts_with(name: &Name, labels: &[&str]) -> bool {
    let first = name.iter().take(labels.len()).map(Label::as_slice);
    first.eq(labels.iter().map(|label| label.as_bytes()))
}

pub fn has_label(name: &Name, wanted: &str) -> bool {
    name.iter()
        .any(|label| label.as_slice() == wanted.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_could_end_a_field_or_a_line() {
        for text in [
            "a b", "a\nb", "a;b", "a\"b", "a(b", "$ttl", "a\\.b", "a@b", "a..b", "", "é",
        ] {
            assert!(absolute(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn holds_the_limits_of_labels_and_names() {
        let name = |last: usize| format!("{0}.{0}.{0}.{1}", "a".repeat(63), "b".repeat(last));
        assert!(absolute(&name(61)).is_ok());
        assert!(absolute(&name(62)).is_err());
        assert!(absolute(&"a".repeat(64)).is_err());
    }

    #[test]
    fn sees_a_doubled_origin_only_at_a_label_boundary() {
        let apex = absolute("shop.test").unwrap();
        assert!(repeats(
            &absolute("www.Shop.test.shop.test").unwrap(),
            &apex
        ));
        assert!(!repeats(&absolute("myshop.test.shop.test").unwrap(), &apex));
    }
}
