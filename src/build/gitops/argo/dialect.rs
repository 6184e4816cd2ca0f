//! What Argo CD adds to Go's templates and Sprig.

use crate::build::first_document;
use crate::build::template::GoValue::{self, Bool, Int, Str};
use crate::build::template::{Dialect, MissingKey, is_among};

/// How long a slug may be, unless `slugify` is told.
const SLUG_LENGTH: i64 = 50;

pub struct ArgoDialect(pub MissingKey);

impl Dialect for ArgoDialect {
    fn has_function(&self, name: &str) -> bool {
        is_among(name, "normalize slugify toYaml fromYaml fromYamlArray")
    }

    fn call(&self, name: &str, arguments: &[GoValue]) -> Result<Option<GoValue>, String> {
        Ok(Some(match (name, arguments) {
            ("normalize", [Str(text)]) => normalize(text).into(),
            ("slugify", [Str(text)]) => slugify(text, SLUG_LENGTH, true),
            ("slugify", [Int(length), Str(text)]) => slugify(text, *length, true),
            ("slugify", [Int(length), Bool(keeps_words), Str(text)]) => {
                slugify(text, *length, *keeps_words)
            }
            ("toYaml", [value]) => value.to_yaml().trim_end_matches('\n').into(),
            ("fromYaml" | "fromYamlArray", [Str(text)]) => {
                let mut data = first_document(text)?;
                let wants_list = name == "fromYamlArray";
                if data.is_null() {
                    data = first_document(if wants_list { "[]" } else { "{}" })?;
                }
                if (wants_list && !data.is_list()) || (!wants_list && !data.is_map()) {
                    return Ok(None);
                }
                GoValue::from_json(&data.data())
            }
            _ => return Ok(None),
        }))
    }

    fn missing_key(&self) -> MissingKey {
        self.0
    }
}

/// A name that is fit for an object.
pub fn normalize(name: &str) -> String {
    let mut name = name.to_lowercase();
    name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    name.truncate(253);
    name.trim_matches(['-', '.']).into()
}

/// Words in lower case, joined by `-`.
pub fn slugify(name: &str, length: i64, keeps_words: bool) -> GoValue {
    let name = normalize(name);
    let words = name.split(['-', '.']).filter(|word| !word.is_empty());
    let mut slug = Vec::from_iter(words).join("-");
    let length = usize::try_from(length).unwrap_or(0);
    if length > 0 && slug.len() > length {
        let word_end = slug[..=length].rfind('-').filter(|_| keeps_words);
        slug.truncate(word_end.unwrap_or(length));
    }
    slug.into()
}
