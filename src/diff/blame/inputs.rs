//! The lines that differ between what goes into a build on the two sides.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use similar::DiffTag;

use crate::deployed::{BuildId, SourceSpan};
use crate::diff::{Side, Sides};
use crate::kube::ObjectId;
use crate::line_diff;
use crate::manifests::Manifests;
use crate::yaml::{Documents, Span};

/// What made an object.
#[derive(Clone, Copy)]
pub enum ObjectOrigin {
    File(usize),
    Build(BuildId),
}

#[derive(Default)]
pub struct ChangedInputs<'a> {
    pub lines: Vec<ChangedLine<'a>>,
    /// The files that only one side reads.
    lone: Sides<BTreeSet<usize>>,
}

pub struct ChangedLine<'a> {
    pub side: Side,
    pub file: usize,
    /// Without its indentation.
    pub span: Span,
    text: &'a str,

    /// It says which version of a chart, a repository or a remote base is used.
    pub picks_a_version: bool,
    /// The builds that print it, if it is in a stream.
    pub makers: Option<Sides<BuildId>>,
}

impl ObjectOrigin {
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

impl<'a> ChangedInputs<'a> {
    pub fn new(manifests: Sides<&'a Manifests>, origins: Sides<ObjectOrigin>) -> Self {
        let spans = Sides::from_fn(|side| origins[side].spans(manifests[side]));
        let mut changed = Self::default();
        changed.lone.base.extend(spans.base.keys());
        for (head, head_spans) in &spans.head {
            match counterpart(manifests, origins, *head, &spans) {
                Some(base) => {
                    let spans = Sides::new(&spans.base[&base][..], head_spans);
                    changed.compare(manifests, Sides { base, head: *head }, spans);
                    changed.lone.base.remove(&base);
                }
                None => drop(changed.lone.head.insert(*head)),
            }
        }
        changed
    }

    pub fn is_lone(&self, side: Side, file: usize) -> bool {
        self.lone[side].contains(&file)
    }

    /// Whether just one line was edited, added or removed, which must then be the cause.
    pub fn is_one_line(&self) -> bool {
        match &self.lines[..] {
            [] | [_] => true,
            [old, new] => {
                old.side == Side::Base && new.side == Side::Head && old.key() == new.key()
            }
            _ => false,
        }
    }

    fn compare(
        &mut self,
        manifests: Sides<&'a Manifests>,
        files: Sides<usize>,
        spans: Sides<&[Span]>,
    ) {
        let inputs = Sides::from_fn(|side| &manifests[side].files[files[side]]);
        if inputs.base.text == inputs.head.text {
            return;
        }
        let lines = Sides::from_fn(|side| content_lines(&inputs[side].text, spans[side]));
        let texts = Sides::from_fn(|side| {
            Vec::from_iter(lines[side].iter().map(|line| line.of(&inputs[side].text)))
        });
        let hunks = line_diff::hunks(&texts.base, &texts.head);
        for hunk in hunks.iter().filter(|hunk| hunk.tag() != DiffTag::Equal) {
            let ranges = Sides::new(hunk.old_range(), hunk.new_range());
            for side in Side::BOTH {
                for at in ranges[side].clone() {
                    let (text, end) = (texts[side][at].trim_start(), lines[side][at].end as usize);
                    self.lines.push(ChangedLine {
                        side,
                        file: files[side],
                        span: Span::new(end - text.len(), end),
                        text,
                        picks_a_version: picks_a_version(&texts[side][..=at]),
                        makers: inputs.map(|input| input.build).transpose(),
                    });
                }
            }
        }
    }
}

/// The base's input that stands for one of the head's: the same file or stream, or else the file that has its place below
/// the build's root, which may have been renamed.
fn counterpart(
    manifests: Sides<&Manifests>,
    origins: Sides<ObjectOrigin>,
    head: usize,
    inputs: &Sides<BTreeMap<usize, Vec<Span>>>,
) -> Option<usize> {
    let file = &manifests.head.files[head];
    let mut read = inputs.base.keys().copied();
    if file.build.is_some() || matches!(origins.base, ObjectOrigin::File(_)) {
        return read.find(|base| manifests.base.files[*base].name == file.name);
    }
    let roots = Sides::from_fn(|side| origins[side].root(manifests[side])).transpose();
    let moved =
        roots.and_then(|roots| Some(roots.base.join(file.path.strip_prefix(roots.head).ok()?)));
    let paths = [&file.path].into_iter().chain(&moved);
    paths
        .filter_map(|path| manifests.base.file_at(path))
        .find(|base| inputs.base.contains_key(base))
}

/// The lines of the documents that `spans` touch, without blanks and comments.
fn content_lines(text: &str, spans: &[Span]) -> Vec<Span> {
    let mut documents = vec![Span::new(0, text.len())];
    if !spans.contains(&Span::default()) {
        documents = Documents::new(text).map(|document| document.span).collect();
        documents.retain(|document| spans.iter().any(|span| document.holds(span.start as usize)));
    }
    let mut lines = Vec::new();
    for document in documents {
        let mut start = document.start as usize;
        for line in document.of(text).split_inclusive('\n') {
            if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
                lines.push(Span::new(start, start + line.trim_end().len()));
            }
            start += line.len();
        }
    }
    lines
}

/// A line's keys and values.
fn tokens(line: &str) -> impl Iterator<Item = &str> {
    line.split([' ', ',', ':', '[', ']', '{', '}', '"', '\''])
}

fn has_token(line: &str, wanted: &[&str]) -> bool {
    tokens(line).any(|token| wanted.contains(&token))
}

/// Of the last of `lines`. Templates are no YAML, so indentation is all that tells what a line stands under.
fn picks_a_version(lines: &[&str]) -> bool {
    const SOURCES: [&str; 4] = ["chart", "helmCharts", "dependencies", "ref"];
    const VERSIONS: [&str; 6] = ["version", "tag", "semver", "digest", "commit", "branch"];
    let own = lines.last().copied().unwrap_or_default();
    if !has_token(own, &VERSIONS) {
        return has_token(own, &["targetRevision"]) || own.contains("?ref=");
    }
    let mut depth = usize::MAX;
    lines.iter().rev().any(|line| {
        let indent = line.len() - line.trim_start_matches([' ', '-']).len();
        let is_above = indent < depth;
        depth = depth.min(indent);
        is_above && has_token(line, &SOURCES)
    })
}

impl<'a> ChangedLine<'a> {
    fn key(&self) -> Option<&'a str> {
        self.text.split_once(':').map(|(key, _)| key)
    }

    pub fn touches(&self, span: Span) -> bool {
        self.span.start < span.end && span.start < self.span.end
    }

    pub fn holds(&self, span: Span) -> bool {
        self.span.start <= span.start && span.end <= self.span.end
    }

    /// The path on this line that names a file, or a folder above it.
    pub fn entry_for(&self, file: &str) -> Option<&'a str> {
        tokens(self.text).find(|token| {
            let path = token.trim_start_matches(['.', '/']).trim_end_matches('/');
            let is_key = self.text.contains(&format!("{token}:"));
            !path.is_empty() && !is_key && format!("/{file}/").contains(&format!("/{path}/"))
        })
    }
}
