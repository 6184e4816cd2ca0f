//! From a symbolic location to the text that a person wrote.

use super::{Manifests, Provenance};
use crate::deployed::SourceSpan;
use crate::kube::{Location, ObjectId};
use crate::yaml::{Change, Path, Span, parse_one, path};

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

/// The written node that a fix's paths start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixAt {
    pub file: usize,
    pub document: Span,
    /// The node's path in the document.
    pub owner: Path,
}

impl Manifests {
    /// The one function that turns a location into a line.
    pub fn locate(&self, anchor: &Anchor) -> ResolvedSpan {
        let (file, span) = self.judged_text(anchor);
        let Some(build) = self.files[file].build else {
            return ResolvedSpan {
                file,
                span,
                precision: Precision::Written,
            };
        };
        match self.trace(file, span) {
            Some(trail) => trail.place,
            None => ResolvedSpan {
                precision: Precision::Approximate,
                ..self.locate(&self[build].declaration)
            },
        }
    }

    /// Where to make changes to an object, and the changes in the terms of that place. For a built object, each must lead
    /// for sure to a plain node, and all to one document.
    pub fn locate_fix(
        &self,
        id: ObjectId,
        changes: Vec<(Path, Change)>,
    ) -> Option<(FixAt, Vec<(Path, Change)>)> {
        let object = &self[id];
        let is_in_file = !self.files[object.file].path.as_os_str().is_empty();
        if object.provenance == Provenance::Written && is_in_file {
            let owner = object
                .item
                .map_or(Path::default(), |index| path!["items", index]);
            return Some((
                FixAt {
                    file: object.file,
                    document: object.document.span,
                    owner,
                },
                changes,
            ));
        }
        let (mut places, mut traced) = (Vec::new(), Vec::new());
        for (path, change) in changes {
            let (place, path) = self.written_path(id, path, &change)?;
            places.push(place);
            traced.push((path, change));
        }
        places.dedup();
        let [place] = places.try_into().ok()?;
        Some((place, traced))
    }

    fn written_path(&self, id: ObjectId, mut path: Path, change: &Change) -> Option<(FixAt, Path)> {
        let object = &self[id];
        self.files[object.file].build?;
        let added = if object.root.at(&path).is_none() {
            path.pop()
        } else {
            None
        };
        let trail = self.trace(
            object.file,
            object
                .root
                .at(&path)
                .map(|_| object.root.locate(&path, false))?,
        )?;
        let (file, document) = (trail.place.file, trail.document?);
        let written = path_of_span(
            document.of(&self.files[file].text),
            trail.place.span,
            document.start,
        )?;
        let moves_key = matches!(change, Change::Rename(_) | Change::Remove);
        if moves_key && written.field() != path.field() {
            return None;
        }
        let written = added.map_or(written.clone(), |step| written.then(step));
        Some((
            FixAt {
                file,
                document,
                owner: Path::default(),
            },
            written,
        ))
    }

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

    /// `file:line`
    pub fn cite(&self, at: &Location) -> String {
        let place = self.locate(&Anchor::Value(at.clone()));
        let file = &self.files[place.file];
        format!("{}:{}", file.name, file.position(place.span.start).0)
    }
}

/// The path in a document of the node that is underlined by `span`. The document starts at `offset`.
fn path_of_span(document: &str, span: Span, offset: u32) -> Option<Path> {
    let root = parse_one(document).ok()?;
    let span = Span {
        start: span.start.checked_sub(offset)?,
        end: span.end.checked_sub(offset)?,
    };
    let mut found = None;
    root.walk(&mut Path::default(), &mut |path, node| {
        if found.is_none() && node.span.end == span.end && root.locate(path, false) == span {
            found = Some(path.clone());
        }
        found.is_none()
    });
    found
}
