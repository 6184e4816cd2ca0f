//! What the files say of which words are secret.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::{File, FileErrorKind, Manifests, Provenance};
use crate::secrets;

impl File {
    /// Its text, with a `*` for each byte of a Secret's value.
    pub fn masked_text(&self) -> &str {
        let masked = self.masked.get_or_init(|| match secrets::mask(&self.text) {
            Cow::Owned(masked) => Some(masked),
            Cow::Borrowed(_) => None,
        });
        masked.as_deref().unwrap_or(&self.text)
    }
}

impl Manifests {
    /// Settles which values reports hide, once the builds have noted those that they took.
    pub fn settle_secrets(&self) {
        // The message of a mistake in a file may quote it.
        let mistakes = self.file_errors.iter();
        let mistakes =
            mistakes.filter(|file_error| matches!(file_error.kind, FileErrorKind::Yaml(_)));
        let with_error = BTreeSet::from_iter(mistakes.map(|file_error| file_error.file));
        for file in with_error {
            for value in secrets::values_in(&self.files[file].text) {
                secrets::note(&value);
            }
        }
        let open = LazyCell::new(|| self.open_text());
        secrets::allow_open_words(|word| secrets::occurs(word, &open));
    }

    /// The files' names, and the objects that people wrote, less Secrets' values. It is in lower case.
    fn open_text(&self) -> String {
        let written = self.files.iter().filter(|file| file.build.is_none());
        let mut parts: Vec<_> = written.map(|file| file.name.as_str()).collect();
        for object in &self.objects {
            if object.provenance == Provenance::Written {
                parts.push(&object.name);
                parts.extend(object.namespace.as_deref());
                parts.push(object.root.span.of(self.files[object.file].masked_text()));
            }
        }
        parts.join("\n").to_ascii_lowercase()
    }
}
