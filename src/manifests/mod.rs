//! The objects of one run, each with its provenance. Does no I/O, and keeps no tree that no rule needs.

mod build_status;
mod builds;
mod comments;
mod generated;
mod inline;
mod kustomizations;
mod locate;
mod mentions;
mod origin;
mod parsed_file;
mod read;
mod retention;
mod secrets;
mod snippets;
mod target;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub use build_status::BuildStatus;
pub use builds::Built;
pub use comments::Comment;
pub use generated::{HEADER, RenderedFrom, is_generated};
pub use inline::StringSource;
pub use kustomizations::Kustomizations;
pub use locate::{Anchor, FixAt, Precision, ResolvedSpan};
pub use mentions::Mentions;
pub use origin::{HELM_FILE, HELM_SOURCE};
pub use parsed_file::{FileOrigin, ParsedFile};
pub use retention::{Retention, files_read_by};
pub use snippets::{PlacementSnippet, SnippetShape};
pub use target::Target;

use crate::deployed::{Build, BuildId};
use crate::gap::Reason;
use crate::kube::{Identity, Location, ObjectId};
use crate::systems::operators::Operators;
use crate::systems::{Kind, System};
use crate::yaml::{self, Encoding, Lines, Node, Problem, Span, Text};

#[derive(Default)]
pub struct Manifests {
    /// Those that hold something of interest, and then the builds' streams.
    pub files: Vec<File>,
    pub objects: Vec<Object>,
    pub builds: Vec<Built>,
    /// The objects and fragments that are judged as written, since no build stands for them.
    pub loose: Vec<ObjectId>,
    pub file_errors: Vec<FileError>,
    /// How many files held an object or a mistake, or went into a build, and how many did not.
    pub read: usize,
    pub skipped: usize,
    /// Files that name a policy, but were skipped because they say that strew generated them.
    pub skipped_policies: Vec<String>,
    has_incomplete_build: bool,
    /// How many of `objects`, from the first, were read from files.
    written: usize,
    by_path: FxHashMap<PathBuf, usize>,
    folders: FxHashMap<OsString, usize>,
}

#[derive(Clone, Default)]
pub struct File {
    pub name: String,
    /// Absolute; empty for standard input and for a build's stream.
    pub path: PathBuf,
    /// Empty if nothing can point into it.
    pub text: String,
    pub encoding: Encoding,
    /// Of its bytes.
    pub fingerprint: u64,
    pub folder: usize,
    pub comments: Vec<Comment>,
    /// The build whose stream it is.
    pub build: Option<BuildId>,
    /// It lies in the paths that were given. Otherwise it is here only because a build reads it.
    pub is_asked_for: bool,
    /// A kustomization lists it.
    pub is_listed: bool,
    /// A kustomization that lists it may change its objects.
    may_be_changed: bool,
    uses: Vec<build_status::FileUse>,
    lines: OnceLock<Lines>,
    /// `None` if it holds no Secret.
    masked: OnceLock<Option<String>>,
}

/// Where an object comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// A person wrote it whole.
    Written,
    /// This build made it from its layers.
    Built(BuildId),
    /// It is only a part of something: a patch, or a chart's values.
    Fragment,
}

/// The bytes of one document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DocumentSpan {
    pub span: Span,
    /// It was read as JSON, whose escapes YAML does not all accept.
    pub json: bool,
}

#[derive(Clone)]
pub struct Object {
    pub file: usize,
    pub kind: Kind,
    /// The kind that it was meant to be, if its `apiVersion` or `kind` is wrong.
    pub meant: Option<Kind>,
    pub api_version: Text,
    pub kind_name: Text,
    pub name: Text,
    /// Its own, or the one given for objects that name none.
    pub namespace: Option<Text>,
    /// Null if only the identity matters. A file that is read again and again keeps one tree.
    pub root: Arc<Node>,
    pub provenance: Provenance,
    /// It is judged as written, though a build that did not run may change it.
    pub unbuilt: bool,
    /// Its placement, unless it is a whole object of a kind whose row says where that stands.
    pub snippets: Box<[PlacementSnippet]>,
    pub document: DocumentSpan,
    /// Its position, if the document is a list of objects.
    pub item: Option<usize>,
    /// The value of `GENERATED_FROM`.
    pub generated_from: Option<Text>,
    /// Spares each search for an annotation the walk into a tree that has none.
    is_annotated: bool,
}

/// Something wrong with a file rather than with an object's fields.
pub struct FileError {
    pub file: usize,
    pub object: Option<ObjectId>,
    pub kind: FileErrorKind,
}

#[derive(Clone)]
pub enum FileErrorKind {
    Yaml(Problem),
    NotAnObject(Span),
    StrayLink,
    PolicyInTemplate(Span),
    /// A JSON patch operation, at this path of a policy.
    PolicyOperation(Span, String),
    /// No mistake, but text that may hold placement and could not be looked into.
    FileGap(FileGap, Span),
}

#[derive(Clone)]
pub struct FileGap {
    pub reason: Reason,
    pub message: String,
    pub help: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    /// What the rules need.
    #[default]
    Ours,
    /// Custom resources too, to compare them.
    Resources,
    /// Every object and every text, to pass through.
    Documents,
}

#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    pub keep: Keep,
    /// For objects that name none.
    pub namespace: Option<&'a str>,
    pub operators: Option<&'a Operators>,
}

impl Manifests {
    /// `parsed_files` are in the order of their files' paths.
    pub fn new(mut parsed_files: Vec<ParsedFile>, builds: Vec<Build>, reading: &Reading) -> Self {
        ParsedFile::drop_rendered(&mut parsed_files);
        let mut manifests = Self::default();
        manifests.files.reserve(parsed_files.len());
        manifests.objects.reserve(
            parsed_files
                .iter()
                .map(|parsed_file| parsed_file.objects.len())
                .sum(),
        );
        let mut quiet = Vec::new();
        for mut parsed_file in parsed_files {
            manifests
                .skipped_policies
                .extend(parsed_file.hides_policy.take());
            let (is_asked_for, counts) = (parsed_file.is_asked_for, parsed_file.counts);
            let skipped = parsed_file.skipped.take();
            let file = manifests.add_parsed(parsed_file);
            if is_asked_for && counts {
                manifests.read += 1;
            } else if is_asked_for {
                quiet.push((file, skipped));
            }
        }
        manifests.add_builds(builds, reading);
        for (file, skipped) in quiet {
            if file.is_some_and(|file| manifests.builds_reading(file).any(Built::has_output)) {
                manifests.read += 1;
            } else {
                manifests.skipped += 1;
                if let Some((name, cause)) = skipped {
                    tracing::debug!("skipped {name}: {cause}");
                }
            }
        }
        manifests
    }

    /// Returns the file's position, if it is kept.
    fn add_parsed(&mut self, parsed_file: ParsedFile) -> Option<usize> {
        let mut file = *parsed_file.file?;
        let (index, first) = (self.files.len(), self.objects.len());
        file.folder = match file.path.parent() {
            Some(folder) => *self.folders.entry(folder.into()).or_insert(index),
            None => index,
        };
        self.files.push(file);
        for object in parsed_file.objects {
            self.objects.push(Object {
                file: index,
                ..object
            });
        }
        for (object, kind) in parsed_file.file_errors {
            let object = object.map(|at| ObjectId(first + at));
            self.file_errors.push(FileError {
                file: index,
                object,
                kind,
            });
        }
        Some(index)
    }

    /// The objects and fragments in files, in the files' order.
    pub fn written(&self) -> &[Object] {
        &self.objects[..self.written]
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.objects.len()).map(ObjectId)
    }

    pub fn file_of(&self, id: ObjectId) -> &File {
        &self.files[self[id].file]
    }

    /// The value written at `place`, if any is.
    pub fn node(&self, place: &Location) -> Option<&Node> {
        self[place.object].root.at(&place.path)
    }

    /// In the text that was judged, which may be a build's stream. `locate` gives the text that a person wrote.
    pub fn span(&self, place: &Location, on_key: bool) -> Span {
        let (root, text) = (&self[place.object].root, &self.file_of(place.object).text);
        yaml::locate_line(text, root, &place.path)
            .unwrap_or_else(|| root.locate(&place.path, on_key))
    }
}

impl std::ops::Index<ObjectId> for Manifests {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.objects[id.0]
    }
}

impl File {
    /// Whether a kustomization that lists it may change its objects.
    pub fn may_be_rebuilt(&self) -> bool {
        self.may_be_changed
    }

    pub fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::new(&self.text))
    }

    /// Line and column, from 1.
    pub fn position(&self, offset: u32) -> (usize, usize) {
        self.lines().position(&self.text, offset as usize)
    }
}

impl Object {
    pub fn is_fragment(&self) -> bool {
        self.provenance == Provenance::Fragment
    }

    /// The system that it is meant for, even if it is misfiled.
    pub fn meant_for(&self) -> System {
        self.meant.unwrap_or(self.kind).system()
    }

    pub fn group(&self) -> &str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    pub fn identity(&self) -> Identity<'_> {
        (
            self.group(),
            &self.kind_name,
            self.namespace.as_deref(),
            &self.name,
        )
    }

    /// `Kind/name`
    pub fn title(&self) -> String {
        format!("{}/{}", self.kind_name, self.name)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        if !self.is_annotated {
            return None;
        }
        self.root["metadata"]["annotations"][key].str()
    }
}
