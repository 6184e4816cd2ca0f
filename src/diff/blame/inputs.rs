//! The lines that go into a build.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::deployed::{BuildId, SourceSpan};
use crate::diff::Sides;
use crate::kube::ObjectId;
use crate::manifests::Manifests;
use crate::yaml::Span;

/// What made an object.
#[derive(Clone, Copy)]
pub enum Origin {
    File(usize),
    Build(BuildId),
}

/// What makes two inputs the same one, on the two sides.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    File(PathBuf),
    /// Below the build's root, and at a path that the other side does not read. The root may have been renamed.
    BelowRoot(PathBuf),
    /// An earlier build's output, by that build's name.
    Stream(String),
}

pub struct BuildInput<'a> {
    pub file: usize,
    pub name: &'a str,
    /// It is neither fetched nor built.
    pub is_in_repository: bool,
    /// Those of the documents that the build reads, without blanks and comments.
    pub lines: Vec<Line<'a>>,
}

pub struct Line<'a> {
    /// From 1.
    pub number: usize,
    pub text: &'a str,
    /// The lines that it is indented under. Templates are no YAML, so indentation is all there is to go by.
    pub parents: Vec<&'a str>,
    /// The first `name` in its document.
    pub owner: &'a str,
}

impl Origin {
    pub fn of(manifests: &Manifests, id: ObjectId) -> Self {
        match manifests.file_of(id).build {
            Some(build) => Self::Build(build),
            None => Self::File(manifests[id].file),
        }
    }

    pub fn parent(self, manifests: &Manifests) -> Option<Self> {
        match self {
            Self::Build(build) => manifests[build].parent.map(Self::Build),
            Self::File(_) => None,
        }
    }

    fn root(self, manifests: &Manifests) -> Option<&Path> {
        match self {
            Self::Build(build) => Some(&manifests[build].build.root),
            Self::File(_) => None,
        }
    }

    /// The parts that it reads of each file. An empty span stands for all of it.
    fn spans(self, manifests: &Manifests) -> BTreeMap<usize, Vec<Span>> {
        let build = match self {
            Self::Build(build) => &manifests[build].build,
            Self::File(file) => return [(file, vec![Span::default()])].into(),
        };
        let mut spans = BTreeMap::<_, Vec<_>>::new();
        let sites = build.layers.iter().map(|layer| &layer.site);
        for site @ SourceSpan { span, .. } in sites.chain([&build.declared]) {
            if let Some(file) = manifests.file_with(site) {
                spans.entry(file).or_default().push(*span);
            }
        }
        for file in build
            .reads
            .iter()
            .filter_map(|path| manifests.file_at(path))
        {
            spans.entry(file).or_insert_with(|| vec![Span::default()]);
        }
        spans
    }
}

pub fn of<'a>(
    manifests: Sides<&'a Manifests>,
    origins: Sides<Origin>,
) -> Sides<BTreeMap<Key, BuildInput<'a>>> {
    let spans = Sides::from_fn(|side| origins[side].spans(manifests[side]));
    let paths = Sides::from_fn(|side| {
        BTreeSet::from_iter(
            spans[side]
                .keys()
                .map(|at| &manifests[side].files[*at].path),
        )
    });
    Sides::from_fn(|side| {
        let (manifests, root) = (manifests[side], origins[side].root(manifests[side]));
        let mut inputs = BTreeMap::new();
        for (&at, spans) in &spans[side] {
            let file = &manifests.files[at];
            let below_root = root.and_then(|root| file.path.strip_prefix(root).ok());
            let key = match (file.build, below_root) {
                (Some(build), _) => Key::Stream(manifests[build].build.name.clone()),
                (_, Some(path)) if !paths[side.other()].contains(&file.path) => {
                    Key::BelowRoot(path.into())
                }
                _ => Key::File(file.path.clone()),
            };
            let input = BuildInput {
                file: at,
                name: &file.name,
                is_in_repository: file.build.is_none()
                    && (file.is_asked_for || is_below(&file.name)),
                lines: lines(&file.text, spans),
            };
            inputs.insert(key, input);
        }
        inputs
    })
}

/// Whether a file's name leads down from the working folder, as none in the cache does.
fn is_below(name: &str) -> bool {
    Path::new(name).is_relative() && !name.starts_with("..")
}

fn lines<'a>(text: &'a str, spans: &[Span]) -> Vec<Line<'a>> {
    let numbered = Vec::from_iter(text.split_inclusive('\n').zip(1..));
    let (mut all, mut start) = (Vec::new(), 0);
    for document in numbered.split_inclusive(|(line, _)| line.starts_with("---")) {
        let end = start + document.iter().map(|(line, _)| line.len()).sum::<usize>();
        let touches = |span: &Span| span.range().start < end && start < span.range().end;
        if spans
            .iter()
            .any(|span| *span == Span::default() || touches(span))
        {
            all.extend(lines_of_document(document));
        }
        start = end;
    }
    all
}

fn lines_of_document<'a>(document: &[(&'a str, usize)]) -> Vec<Line<'a>> {
    let name = |(line, _): &(&'a str, usize)| line.split_once("name: ")?.1.split([',', '}']).next();
    let owner = document.iter().find_map(name).unwrap_or_default();
    let owner = owner.trim().trim_matches(['"', '\'']);
    let depth = |text: &str| text.len() - text.trim_start_matches([' ', '-']).len();
    let (mut lines, mut parents) = (Vec::new(), Vec::<&str>::new());
    for &(text, number) in document {
        let text = text.trim_end();
        if text.is_empty() || text.starts_with("---") || text.trim_start().starts_with('#') {
            continue;
        }
        parents.retain(|parent| depth(parent) < depth(text));
        lines.push(Line {
            number,
            text,
            parents: parents.clone(),
            owner,
        });
        parents.push(text);
    }
    lines
}

impl<'a> Line<'a> {
    /// Its keys and values.
    fn tokens(text: &'a str) -> impl Iterator<Item = &'a str> {
        text.split([' ', ',', ':', '[', ']', '{', '}', '"', '\''])
    }

    /// Whether it says which version of a chart, a repository or a remote base is used.
    pub fn picks_a_version(&self) -> bool {
        const SOURCES: [&str; 4] = ["chart", "helmCharts", "dependencies", "ref"];
        const VERSIONS: [&str; 6] = ["version", "tag", "semver", "digest", "commit", "branch"];
        let has = |text: &'a str, keys: &[&str]| Self::tokens(text).any(|it| keys.contains(&it));
        let is_of_source = self
            .parents
            .iter()
            .chain([&self.text])
            .any(|it| has(it, &SOURCES));
        (is_of_source && has(self.text, &VERSIONS))
            || has(self.text, &["targetRevision"])
            || self.text.contains("?ref=")
    }

    /// The path on this line that names a file, or a folder above it.
    pub fn entry_for(&self, file: &str) -> Option<&'a str> {
        Self::tokens(self.text).find(|token| {
            let path = token.trim_start_matches(['.', '/']).trim_end_matches('/');
            let is_key = self.text.contains(&format!("{token}:"));
            !path.is_empty() && !is_key && format!("/{file}/").contains(&format!("/{path}/"))
        })
    }
}
