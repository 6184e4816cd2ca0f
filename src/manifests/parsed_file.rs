//! What is kept of one file or stream. Digests are made on all cores, and then joined into the manifests.

use std::hash::BuildHasher;
use std::path::Path;

use rustc_hash::FxBuildHasher;

use super::generated::{MarkedFile, RenderedFrom, SourceNames};
use super::read::DocumentReader;
use super::{
    File, FileErrorKind, FileGap, Keep, Kustomizations, Mentions, Object, Provenance, Reading,
    Retention, is_generated,
};
use crate::deployed::{Build, BuildId};
use crate::kube::placement;
use crate::paths::{has_extension, is_foreign_code, is_kustomization};
use crate::systems::Kind;
use crate::yaml::{self, MAX_FILE_BYTES, Problem, ProblemKind, Span};

const GENERATED: &str = "strew generated it";

#[derive(Clone, Default)]
pub struct ParsedFile {
    pub(super) file: Option<Box<File>>,
    pub(super) objects: Vec<Object>,
    /// Each with the position of its object.
    pub(super) file_errors: Vec<(Option<usize>, FileErrorKind)>,
    /// It held an object or a mistake.
    pub(super) counts: bool,
    pub(super) is_asked_for: bool,
    /// Its text may ask for a build.
    pub may_declare: bool,
    /// The file's name, if it names a policy and says that strew generated it.
    pub(super) hides_policy: Option<String>,
    /// If it looks rendered: what from, and its name.
    rendered_from: Option<Box<(RenderedFrom, String)>>,
    /// For the log: its name and why it is skipped, unless a build reads it.
    pub(super) skipped: Option<(String, &'static str)>,
}

/// A file, and why it is read.
pub struct FileOrigin<'a> {
    pub name: &'a str,
    pub path: &'a Path,
    /// It was asked for by name, so it is never skipped quietly.
    pub named: bool,
    /// It lies in the paths that were given.
    pub is_asked_for: bool,
    /// It lies in a chart's `templates`.
    pub is_template: bool,
    /// What the builds need of it, if any reads it.
    pub need: Option<Retention>,
    /// Tells whether a text may ask for a build.
    pub may_declare: fn(&str) -> bool,
    pub kustomizations: &'a Kustomizations,
}

impl ParsedFile {
    /// For a file with no content of its own.
    pub fn empty(origin: &FileOrigin) -> Self {
        Self::new(origin).skipped(
            origin,
            "it is another repository, no regular file, or a link to a file that is read",
        )
    }

    fn new(origin: &FileOrigin) -> Self {
        Self {
            is_asked_for: origin.is_asked_for,
            ..Self::default()
        }
    }

    fn skipped(self, origin: &FileOrigin, cause: &'static str) -> Self {
        Self {
            skipped: Some((origin.name.into(), cause)),
            ..self
        }
    }

    /// Whether it holds all that the builds need of its file.
    pub fn meets(&self, need: Retention) -> bool {
        self.file.is_some() && self.rendered_from.is_none() && need <= Retention::Objects
    }

    pub fn stray_link(origin: &FileOrigin) -> Self {
        Self {
            counts: true,
            ..Self::with_error(origin, FileErrorKind::StrayLink)
        }
    }

    /// For a file or folder whose content cannot be had.
    pub fn unseen(origin: &FileOrigin, unseen: FileGap) -> Self {
        Self::with_error(origin, FileErrorKind::FileGap(unseen, Span::default()))
            .skipped(origin, "its content cannot be had")
    }

    fn with_error(origin: &FileOrigin, kind: FileErrorKind) -> Self {
        Self {
            file: Some(Box::new(origin.file())),
            file_errors: vec![(None, kind)],
            ..Self::new(origin)
        }
    }

    pub fn of_file(origin: &FileOrigin, bytes: Vec<u8>, reading: &Reading) -> Self {
        if origin.named || origin.need.is_some() || !is_generated(&bytes) {
            return Self::of_bytes(origin, bytes, reading);
        }
        match MarkedFile::of(origin.path, &bytes) {
            MarkedFile::HandWritten => Self::of_bytes(origin, bytes, reading),
            // Output that was passed through again would outlive its source.
            MarkedFile::Rendered(source) if reading.keep != Keep::Documents => Self {
                rendered_from: Some(Box::new((source, origin.name.into()))),
                // The original declares the same.
                may_declare: false,
                ..Self::of_bytes(origin, bytes, reading)
            },
            _ => Self::new(origin).skipped(origin, GENERATED),
        }
    }

    /// Empties the digests of the rendered files whose sources are among the others.
    pub(super) fn drop_rendered(parsed_files: &mut [Self]) {
        if parsed_files
            .iter()
            .all(|parsed_file| parsed_file.rendered_from.is_none())
        {
            return;
        }
        let written = parsed_files
            .iter()
            .filter(|parsed_file| parsed_file.rendered_from.is_none());
        let sources = SourceNames::new(written.flat_map(|parsed_file| &parsed_file.objects));
        for parsed_file in parsed_files {
            if let Some((source, name)) = parsed_file.rendered_from.take().map(|boxed| *boxed)
                && (sources.explain(&source) || parsed_file.objects.is_empty())
            {
                let mut objects = parsed_file.objects.iter();
                let is_policy = objects.any(|object| object.kind == Kind::PlacementPolicy);
                *parsed_file = Self {
                    is_asked_for: parsed_file.is_asked_for,
                    hides_policy: is_policy.then(|| name.clone()),
                    skipped: Some((name, GENERATED)),
                    ..Self::default()
                };
            }
        }
    }

    fn of_bytes(origin: &FileOrigin, bytes: Vec<u8>, reading: &Reading) -> Self {
        if bytes.len() > MAX_FILE_BYTES && bytes.len() > yaml::size_limit(&bytes) {
            return Self::too_large(origin, &bytes);
        }
        let mut file = origin.file();
        file.fingerprint = FxBuildHasher.hash_one(&bytes);
        if !origin.is_asked_for && origin.need == Some(Retention::Fingerprint) {
            return Self {
                file: Some(Box::new(file)),
                ..Self::default()
            };
        }
        let (text, encoding) = yaml::decode(bytes);
        if !is_foreign_code(origin.path) && origin.is_data(&text) {
            return Self::new(origin)
                .skipped(origin, "it is large, and holds no Kubernetes object");
        }
        let mut reader = origin.reader(&text, reading);
        let is_code = is_foreign_code(origin.path);
        if is_code {
            reader.foreign_code();
        } else if (origin.is_template && !origin.named) || origin.need == Some(Retention::Template)
        {
            reader.template();
        } else {
            reader.documents();
        }
        let DocumentReader {
            mut found,
            comments,
            ..
        } = reader;
        found.may_declare = !is_code && (origin.may_declare)(&text);
        found.objects.shrink_to_fit();
        if !found.counts {
            found = found.skipped(
                origin,
                "it holds no Kubernetes object, and no build takes it in",
            );
        }
        let is_pointed_into = reading.keep == Keep::Documents
            || origin.need >= Some(Retention::Text)
            || !found.file_errors.is_empty()
            || !comments.is_empty()
            || found.objects.iter().any(|object| !object.root.is_null());
        if is_pointed_into || origin.need.is_some() || !found.objects.is_empty() {
            let text = if is_pointed_into { text } else { String::new() };
            found.file = Some(Box::new(File {
                text,
                encoding,
                comments,
                ..file
            }));
        }
        found
    }

    fn too_large(origin: &FileOrigin, bytes: &[u8]) -> Self {
        let is_data = !origin.named
            && has_extension(origin.path, &["json"])
            && !String::from_utf8_lossy(bytes).contains("\"apiVersion\"");
        if is_data {
            return Self::new(origin)
                .skipped(origin, "it is large, and holds no Kubernetes object");
        }
        let message = format!(
            "this file is larger than the limit of {} MiB",
            yaml::size_limit(bytes) >> 20
        );
        let problem = Problem::new(ProblemKind::Limit, Span::default(), message);
        Self {
            counts: true,
            ..Self::with_error(origin, FileErrorKind::Yaml(problem))
        }
    }

    pub(super) fn of_stream(build: &Build, id: BuildId, text: &str, reading: &Reading) -> Self {
        let reading = Reading {
            namespace: build.namespace.as_deref().or(reading.namespace),
            ..*reading
        };
        let mut reader = DocumentReader {
            reading: &reading,
            text,
            named: false,
            is_kustomization: false,
            is_passed_over: false,
            provenance: Provenance::Built(id),
            patched_kind: "",
            comments: Vec::new(),
            found: Self::default(),
        };
        reader.documents();
        let mut found = reader.found;
        // Many charts repeat a label. That is for their authors to mend, unless placement is lost by it.
        found.file_errors.retain(|(_, kind)| match kind {
            FileErrorKind::Yaml(problem) if problem.kind == ProblemKind::DuplicateKey => {
                placement::is_part_key(problem.span.of(text))
            }
            FileErrorKind::Yaml(problem) => problem.kind != ProblemKind::Dropped,
            FileErrorKind::FileGap(..) => true,
            _ => false,
        });
        let name = format!("{}/<built>", build.name);
        found.file = Some(Box::new(File {
            name,
            text: text.into(),
            ..File::default()
        }));
        found
    }
}

impl FileOrigin<'_> {
    /// Whether it is a large file in which no rule could find anything. A tree can take many times its text's size.
    fn is_data(&self, text: &str) -> bool {
        const LARGE: usize = 256 << 10;
        let is_only_met = !self.named
            && self.need.is_none()
            && self.kustomizations.patched_kind(self.path).is_none();
        if !is_only_met || text.len() < LARGE || is_kustomization(self.path) {
            return false;
        }
        let may_hold_object = match yaml::top_level_keys(text) {
            Some(keys) => keys.iter().any(|key| key == "apiVersion" || key == "kind"),
            None => text.contains("apiVersion"),
        };
        !may_hold_object && !Mentions::of(text).any() && !placement::may_hold_rule(text)
    }

    fn file(&self) -> File {
        File {
            name: self.name.into(),
            path: self.path.into(),
            is_asked_for: self.is_asked_for,
            is_listed: self.kustomizations.lists(self.path),
            may_be_changed: self.kustomizations.may_change(self.path),
            ..File::default()
        }
    }

    fn reader<'a>(&'a self, text: &'a str, reading: &'a Reading) -> DocumentReader<'a> {
        let patched_kind = self.kustomizations.patched_kind(self.path);
        let is_patch = patched_kind.is_some() || self.need == Some(Retention::Patch);
        DocumentReader {
            reading,
            text,
            named: self.named,
            is_kustomization: is_kustomization(self.path),
            is_passed_over: reading.keep != Keep::Documents
                && self.kustomizations.passes_over(self.path),
            provenance: if is_patch {
                Provenance::Fragment
            } else {
                Provenance::Written
            },
            patched_kind: patched_kind.unwrap_or_default(),
            comments: Vec::new(),
            found: ParsedFile::new(self),
        }
    }
}
