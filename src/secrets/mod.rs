//! Keeps Secrets' values, and the passwords and tokens in addresses, out of every report.
//!
//! A value can be in two sorts of place. In its own file it is found by where it stands: see [`mask`]. Once a build
//! has taken it, it can be anywhere, so it is [`note`]d for the whole process, and each format [`hide`]s it as it
//! escapes users' text. What is deployed passes through neither.

mod addresses;
mod in_files;
mod values;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use in_files::{mask, values_in};
pub use values::{SecretValues, occurs, scalars_in};

const HIDDEN: &str = "***";

static NOTED: LazyLock<RwLock<SecretValues>> = LazyLock::new(RwLock::default);

fn noted() -> RwLockReadGuard<'static, SecretValues> {
    NOTED.read().unwrap_or_else(PoisonError::into_inner)
}

fn noted_mut() -> RwLockWriteGuard<'static, SecretValues> {
    NOTED.write().unwrap_or_else(PoisonError::into_inner)
}

/// From now on no report shows this value, or a telling part of it.
pub fn note(value: &str) {
    noted_mut().add(value);
}

/// Stops hiding the words that the repository also writes in the open, such as a name that is a user name too.
/// Hiding those would garble reports, and so give them away.
pub fn allow_open_words(is_open: impl Fn(&str) -> bool) {
    noted_mut().allow(is_open);
}

/// For a process that reads the files again and again. What still holds is noted again.
pub fn forget() {
    *noted_mut() = SecretValues::default();
}

pub fn any_noted() -> bool {
    !noted().is_empty()
}

pub fn holds_value(text: &str) -> bool {
    !noted().find(text).is_empty()
}

/// The text, fit for a report.
pub fn hide(text: &str) -> Cow<'_, str> {
    replace(text, secret_parts(text), |_| HIDDEN.into())
}

/// The same, with each byte in its place, for an excerpt.
pub fn hide_in_place(text: &str) -> Cow<'_, str> {
    replace(text, secret_parts(text), |length| "*".repeat(length))
}

/// The text without Secrets' values, but with its addresses as they are.
pub fn hide_values(text: &str) -> Cow<'_, str> {
    noted().hide(text)
}

fn secret_parts(text: &str) -> Vec<Range<usize>> {
    let mut parts = noted().find(text);
    parts.extend(addresses::credentials_in(text));
    parts
}

/// Parts that touch or overlap are one. `stand_in` is given the length of each.
fn replace(
    text: &str,
    mut parts: Vec<Range<usize>>,
    stand_in: impl Fn(usize) -> String,
) -> Cow<'_, str> {
    if parts.is_empty() {
        return text.into();
    }
    parts.sort_by_key(|part| part.start);
    let (mut shown, mut copied) = (String::new(), 0);
    let mut parts = parts.into_iter().peekable();
    while let Some(mut part) = parts.next() {
        while let Some(next) = parts.next_if(|next| next.start <= part.end) {
            part.end = part.end.max(next.end);
        }
        shown.push_str(&text[copied..part.start]);
        shown.push_str(&stand_in(part.len()));
        copied = part.end;
    }
    (shown + &text[copied..]).into()
}
