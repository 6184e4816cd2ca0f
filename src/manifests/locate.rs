//! Places: as the rules name them, and as a person sees them. `Tracer::locate` leads from one to the other.

use super::Manifests;
use crate::deployed::SourceSpan;
use crate::kube::Location;
use crate::yaml::{Path, Span};

/// Where something is, in the terms of what was judged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    /// A field's value.
    Value(Location),
    /// A field's key.
    Key(Location),
    /// Bytes of a file, for what has no path in an object.
    Text(usize, Span),
}

/// Bytes of a file that a person can open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResolvedSpan {
    pub file: usize,
    pub span: Span,
    pub precision: Precision,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Precision {
    /// This is the text that was judged.
    #[default]
    Written,
    /// This is the text that wrote the built value.
    Traced,
    /// This is a guess, or what asks for the build, since the text that wrote the value could not be told for sure.
    Approximate,
}

impl Precision {
    pub fn of_trace(is_sure: bool) -> Self {
        if is_sure {
            Self::Traced
        } else {
            Self::Approximate
        }
    }
}

/// The written node that a fix's paths start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixAt {
    pub file: usize,
    pub document: Span,
    /// The node's path in the document.
    pub owner: Path,
}

impl Manifests {
    /// The file and the bytes that the rules saw. The file may be a build's stream.
    pub fn judged_text(&self, anchor: &Anchor) -> (usize, Span) {
        match anchor {
            Anchor::Value(at) => (self[at.object].file, self.span(at, false)),
            Anchor::Key(at) => (self[at.object].file, self.span(at, true)),
            Anchor::Text(file, span) => (*file, *span),
        }
    }

    pub fn anchor_of(&self, site: &SourceSpan) -> Option<Anchor> {
        Some(Anchor::Text(self.file_with(site)?, site.span))
    }
}
