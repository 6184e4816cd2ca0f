//! What a text that cannot be parsed may hold.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::kube::{Part, placement};
use crate::systems::operators::Operators;
use crate::systems::{Kind, System};
use crate::yaml::Span;

static BINDY: LazyLock<Vec<String>> = LazyLock::new(|| signs_of(&[System::Bindy]));
static CELLCAST: LazyLock<Vec<String>> =
    LazyLock::new(|| signs_of(&[System::Cellcast, System::Strew]));
static ECK: LazyLock<Vec<String>> = LazyLock::new(|| signs_of(&[System::Eck]));

static KIND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^[^#\n]*?\bkind["']?[ \t]*:[ \t]*["']?(\w+)"#).expect("the pattern is valid")
});

/// The kinds of Flux and Argo CD that say what is deployed.
const DEPLOYERS: [&str; 10] = [
    "Application",
    "ApplicationSet",
    "FluxInstance",
    "GitRepository",
    "HelmChart",
    "HelmRelease",
    "HelmRepository",
    "Kustomization",
    "OCIRepository",
    "ResourceSet",
];

/// Which of strew's subjects a text names. For a file that does not parse, this is all there is to go by.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mentions {
    pub bindy: bool,
    pub cellcast: bool,
    pub eck: bool,
    pub spread: bool,
}

impl Mentions {
    pub fn of(text: &str) -> Self {
        Self {
            bindy: BINDY.iter().any(|sign| text.contains(sign)),
            // The hub's Deployment holds its settings.
            cellcast: CELLCAST.iter().any(|sign| text.contains(sign))
                || text.contains("cellcast-hub"),
            eck: ECK.iter().any(|sign| text.contains(sign)),
            spread: text.contains(Part::Constraints.key()),
        }
    }

    /// Where a text that cannot be parsed first writes out a rule, a budget or one of strew's kinds.
    pub(super) fn first_placement(text: &str) -> Option<Span> {
        let kinds = [&BINDY, &CELLCAST, &ECK].map(|signs| placement::first_mention(text, signs));
        let places = kinds.into_iter().chain([placement::first_rule_in(text)]);
        places.flatten().min().map(|at| Span::new(at, at))
    }

    /// Where a text that cannot be parsed first gives the kind of an object that is judged, or that deploys others.
    pub(super) fn first_object(text: &str, operators: Option<&Operators>) -> Option<Span> {
        let judged = Kind::ALL.iter().filter(|kind| kind.definition().is_read);
        let mut names: Vec<_> = judged.map(|kind| kind.name()).chain(DEPLOYERS).collect();
        let rows = operators.into_iter().flat_map(|operators| operators.rows());
        names.extend(rows.map(|row| row.kind.as_str()));
        let kinds = KIND.captures_iter(text).filter_map(|found| found.get(1));
        let first = kinds
            .into_iter()
            .find(|kind| names.contains(&kind.as_str()))?;
        text.contains("apiVersion")
            .then(|| Span::new(first.start(), first.end()))
    }

    pub fn any(self) -> bool {
        self.bindy || self.cellcast || self.eck || self.spread
    }
}

/// The start of each kind's `apiVersion`, and its name unless that is one ordinary word, as `Cluster` is.
fn signs_of(systems: &[System]) -> Vec<String> {
    let mut signs = Vec::new();
    for kind in Kind::ALL
        .iter()
        .filter(|kind| systems.contains(&kind.system()))
    {
        signs.push(format!("{}/v", kind.definition().group));
        if kind.name().matches(char::is_uppercase).count() > 1 {
            signs.push(kind.name().into());
        }
    }
    signs.sort();
    signs.dedup();
    signs
}
