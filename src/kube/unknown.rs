//! Values that are in no file: a Flux variable, a helmfile `env`, a number that a chart draws at random, or what
//! SOPS has encrypted.
//!
//! Such a value must pass through kustomize, Helm and the cache, so it travels as the text `${NAME}`. Only this file
//! knows that spelling.

use super::Location;
use crate::yaml::Node;

const OPENING: &str = "${";

/// A value that only the cluster will have.
#[derive(Clone, Debug)]
pub struct Unknown {
    pub at: Location,
    /// The key or the value, as it is written.
    pub written: String,
}

impl Unknown {
    /// What a build puts in the place of a value that it cannot know.
    pub fn stand_in(name: &str) -> String {
        format!("{OPENING}{name}}}")
    }

    /// The names of the values that a text lacks.
    pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
        let starts = text.split(OPENING).skip(1);
        let names = starts.filter_map(|rest| {
            rest.split(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
        });
        names.filter(|name| !name.is_empty())
    }

    /// Whether some part of this text is not known.
    pub fn marks(text: &str) -> bool {
        Self::has_stand_in(text) || Self::is_encrypted(text)
    }

    pub fn has_stand_in(text: &str) -> bool {
        text.contains(OPENING)
    }

    /// Whether SOPS has encrypted a value, or some of a file.
    pub fn is_encrypted(text: &str) -> bool {
        text.contains("ENC[AES256_GCM,")
    }

    /// Each key and each scalar that is not known, in the node at `at`.
    pub fn all_in(node: &Node, at: &Location) -> Vec<Self> {
        let mut found = Vec::new();
        node.walk(&mut at.path.clone(), &mut |path, node| {
            if let Some(text) = [path.own_key(), node.text()]
                .into_iter()
                .find(|text| Self::marks(text))
            {
                found.push(Self {
                    at: at.object.at(path.clone()),
                    written: text.into(),
                });
            }
            true
        });
        found
    }

    pub fn is_within(&self, place: &Location) -> bool {
        self.at.object == place.object && self.at.path.starts_with(&place.path)
    }
}
