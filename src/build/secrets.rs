//! Quotes kustomize and Helm, which repeat their input when they refuse it, without the Secrets' values in it.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::files::FileBytes;
use super::job::{Job, Tool};
use crate::paths::is_kustomization;
use crate::secrets::{self, SecretValues};
use crate::yaml::Node;

/// How many characters of a program's words are quoted.
const LONGEST_QUOTE: usize = 400;

/// Where a whole object starts, in Go's notation or as JSON, or a list of byte values.
static DUMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"map\[(string|interface \{\})\]interface \{\}\{|\{"apiVersion"|\[(\d+ ){3}|\[\]byte\{"#,
    )
    .expect("the pattern is valid")
});

/// The values that one build is given as Secrets, beside those in its Secret objects.
#[derive(Default)]
pub struct BuildSecrets(Vec<String>);

impl BuildSecrets {
    pub fn add(&mut self, value: &str) {
        self.0.push(value.into());
    }

    pub fn add_scalars(&mut self, list: &Node) {
        self.0.extend(list.scalars());
    }

    /// Adds the values of the Secrets among a job's files. A template holds code in their place, which errors must show.
    pub fn add_files(&mut self, job: &Job) {
        for file in job.files.values() {
            let text = file.text();
            if job.tool != Tool::Helm || !text.contains("{{") {
                self.0.extend(secrets::values_in(&text));
            }
        }
    }

    /// Notes the values that kustomize's `replacements` or `vars` have copied out of their Secrets.
    pub fn note_copied(&mut self, job: &Job, stream: &str) {
        let mut files = job.files.iter();
        if job.tool != Tool::Kustomize || !files.any(|(path, file)| copies_fields(path, file)) {
            return;
        }
        self.add_files(job);
        let outside = secrets::mask(stream);
        for place in self.values().find(&outside) {
            secrets::note(&outside[place]);
        }
    }

    fn values(&self) -> SecretValues {
        let mut values = SecretValues::default();
        for value in &self.0 {
            values.add(value);
            // A generator encodes what follows the key of a literal, or of a line in a file of variables.
            for (_, value) in value.lines().filter_map(|line| line.split_once('=')) {
                values.add(value);
            }
        }
        values
    }

    /// A program's words on one short line, without any secret value.
    pub fn quote(&self, words: &str) -> String {
        let mut values = self.values();
        values.add_every_word();
        let before_dump = &words[..DUMP.find(words).map_or(words.len(), |dump| dump.start())];
        let words = secrets::hide(&values.hide(before_dump)).replace(char::is_control, " ");
        let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
        // The cause is at the end of a chain of wrapped errors, and the file at its start.
        let characters: Vec<_> = line.chars().collect();
        if characters.len() <= LONGEST_QUOTE {
            return line;
        }
        let start = String::from_iter(&characters[..LONGEST_QUOTE / 4]);
        let end = String::from_iter(&characters[characters.len() - LONGEST_QUOTE * 3 / 4..]);
        format!("{start} ... {end}")
    }
}

fn copies_fields(path: &Path, file: &FileBytes) -> bool {
    let text = str::from_utf8(&file.bytes).unwrap_or_default();
    if !is_kustomization(path) {
        return text.contains("ReplacementTransformer");
    }
    let text = text.to_lowercase();
    text.contains("replacements") || text.contains("objref")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_of_a_secrets_template_are_quoted() {
        let template = "kind: Secret\ndata:\n  word: {{ required \"a password is needed\" .x }}\n";
        let mut job = Job::new(Tool::Helm);
        job.files
            .insert("secret.yaml".into(), FileBytes::new(template));
        let mut secrets = BuildSecrets::default();
        secrets.add_files(&job);
        let words = "a password is needed";
        assert_eq!(secrets.quote(words), words);
    }

    #[test]
    fn no_part_of_a_value_is_quoted_in_any_spelling() {
        let mut secrets = BuildSecrets::default();
        secrets.add("KEY=ab,walrus");
        assert_eq!(
            secrets.quote("bad:\n  key \"walrus\" in [75 69 89 61 97]"),
            "bad: key \"***\" in"
        );
    }
}
