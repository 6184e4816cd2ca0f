//! Values that are in no file: a Flux variable, a helmfile `env`, a number that a chart draws at random.
//!
//! Such a value must pass through kustomize, Helm and the cache, so it travels as the text `${NAME}`. Only this file
//! knows that spelling.

use crate::yaml::{Node, Path, Step};

const OPENING: &str = "${";

/// A value that only the cluster will have.
#[derive(Clone, Debug)]
pub struct Unknown {
    /// Where it stands in its object.
    pub path: Path,
    /// The key or the value, as it is written.
    pub written: String,
}

impl Unknown {
    /// What a build puts in the place of a value that it cannot know.
    pub fn stand_in(name: &str) -> String {
        format!("{OPENING}{name}}}")
    }

    /// Whether some part of this text is not known.
    pub fn marks(text: &str) -> bool {
        text.contains(OPENING)
    }

    /// Each key and each scalar below `root` that is not known.
    pub fn all_in(root: &Node) -> Vec<Self> {
        let mut found = Vec::new();
        root.walk(&mut Path::default(), &mut |path, node| {
            let key = match path.steps().last() {
                Some(Step::Key(key)) => key.as_str(),
                _ => "",
            };
            if let Some(text) = [key, node.text()]
                .into_iter()
                .find(|text| Self::marks(text))
            {
                found.push(Self {
                    path: path.clone(),
                    written: text.into(),
                });
            }
            true
        });
        found
    }
}
