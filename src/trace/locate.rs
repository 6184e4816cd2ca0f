//! From a symbolic location to the text that a person wrote.

use std::sync::PoisonError;

use super::Tracer;
use crate::kube::{Location, ObjectId};
use crate::manifests::{Anchor, FixAt, Precision, Provenance, ResolvedSpan};
use crate::yaml::{FieldChange, Path, Span, parse_one, path};

impl Tracer<'_> {
    /// The one function that turns a location into a line.
    pub fn locate(&self, anchor: &Anchor) -> ResolvedSpan {
        if let Some(line) = self.embedded_line(anchor) {
            return line;
        }
        let (file, span) = self.judged_text(anchor);
        let Some(build) = self.files[file].build else {
            return ResolvedSpan {
                file,
                span,
                precision: Precision::Written,
            };
        };
        match self.follow(file, span, &mut Vec::new()) {
            Some(trail) => trail.place,
            None => self.near_declaration(build),
        }
    }

    /// Where to make changes to an object, and the changes in the terms of that place. For a built object, each must lead
    /// for sure to a plain node, and all to one document.
    pub fn locate_fix(
        &self,
        id: ObjectId,
        changes: Vec<(Path, FieldChange)>,
    ) -> Option<(FixAt, Vec<(Path, FieldChange)>)> {
        let object = &self[id];
        let is_in_file = !self.files[object.file].path.as_os_str().is_empty();
        if object.provenance == Provenance::Written && is_in_file {
            let owner = object
                .item
                .map_or(Path::default(), |index| path!["items", index]);
            let (file, document) = (object.file, object.document.span);
            return Some((
                FixAt {
                    file,
                    document,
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

    fn written_path(
        &self,
        id: ObjectId,
        mut path: Path,
        change: &FieldChange,
    ) -> Option<(FixAt, Path)> {
        let object = &self[id];
        self.files[object.file].build?;
        let added = if object.root.at(&path).is_none() {
            path.pop()
        } else {
            None
        };
        object.root.at(&path)?;
        let trail = self.follow(
            object.file,
            object.root.locate(&path, false),
            &mut Vec::new(),
        )?;
        let (file, document) = (trail.place.file, trail.document?);
        let mut written = path_of_span(&self.files[file].text, document, trail.place.span)?;
        let moves_key = matches!(change, FieldChange::Rename(_) | FieldChange::Remove);
        if moves_key && written.field() != path.field() {
            return None;
        }
        if let Some(step) = added {
            written.push(step);
        }
        let owner = Path::default();
        Some((
            FixAt {
                file,
                document,
                owner,
            },
            written,
        ))
    }

    /// Asks for a place to be made sure. Marked builds are made between passes, so this shows in the next one.
    pub fn want_sure(&self, anchor: &Anchor) {
        let wanted = self.traces.wanted.lock();
        wanted
            .unwrap_or_else(PoisonError::into_inner)
            .push(anchor.clone());
    }

    pub fn take_wanted(&self) -> Vec<Anchor> {
        let wanted = self.traces.wanted.lock();
        std::mem::take(&mut wanted.unwrap_or_else(PoisonError::into_inner))
    }

    /// `file:line`
    pub fn cite(&self, at: &Location) -> String {
        let place = self.locate(&Anchor::Value(at.clone()));
        let file = &self.files[place.file];
        format!("{}:{}", file.name, file.position(place.span.start).0)
    }
}

/// The path, in one document of a text, of the node that is underlined by `span`.
fn path_of_span(text: &str, document: Span, span: Span) -> Option<Path> {
    let root = parse_one(document.of(text)).ok()?;
    let span = Span {
        start: span.start.checked_sub(document.start)?,
        end: span.end.checked_sub(document.start)?,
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
