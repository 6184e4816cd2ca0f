//! Values that are not known offline. One is a string with a marked name in it, so it survives quoting and YAML.

use crate::kube::Unknown;

/// Private characters, which no YAML context treats specially.
const OPEN: char = '\u{E001}';
const CLOSE: char = '\u{E002}';

/// The text that stands for the unknown value of this name.
pub fn mark(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("{OPEN}{name}{CLOSE}")
}

/// The name of the first unknown value in a text.
pub fn name_in(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once(OPEN)?;
    rest.split(CLOSE).next()
}

/// Whether all of a text is unknown, so that it may be empty, or no text at all.
pub fn is_whole(text: &str) -> bool {
    let mut parts = text.split_terminator(CLOSE);
    !text.is_empty() && parts.all(|part| part.starts_with(OPEN))
}

/// With the stand-in that the rules and the reports know for each unknown value.
pub fn with_stand_ins(text: &str) -> String {
    let mut parts = text.split(OPEN);
    let mut done = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once(CLOSE).unwrap_or((part, ""));
        done += &Unknown::stand_in(name);
        done += rest;
    }
    done
}
