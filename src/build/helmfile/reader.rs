//! Reads the files that a state names, and renders those that are templates. What it gives has the spans of the file.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use super::dialect::HelmfileDialect;
use super::environment::TemplateData;
use super::{lacks, refused, unknowns};
use crate::build::files::{RootedPath, Unreadable};
use crate::build::matching::is_glob;
use crate::build::remote::{GitReference, Remote, url};
use crate::build::spec::SourcedNode;
use crate::build::template::{Engine, Rendered, TemplateError, unknown};
use crate::build::{BuildContext, first_document};
use crate::deployed::{BuildGap, SourceSpan, Text};
use crate::gap::Reason;
use crate::paths::{has_extension, normalise};
use crate::yaml::{Documents, Node, Span, Value};

/// The fields that Go declares as strings, and so keep the spelling of a number, such as `1.10`.
const SPELT: [&str; 3] = ["version", "kubeVersion", "value"];

/// Who parses a text decides what its scalars mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContentKind {
    State,
    EnvironmentValues,
    ChartValues,
}

pub struct TextFile {
    pub place: RootedPath,
    pub text: String,
}

impl TextFile {
    pub fn site(&self, range: Range<usize>) -> SourceSpan {
        SourceSpan {
            text: Text::File(self.place.path.clone()),
            span: Span::new(range.start, range.end),
        }
    }

    pub fn whole(&self) -> Range<usize> {
        0..self.text.len()
    }

    pub fn folder(&self) -> RootedPath {
        let path = &self.place.path;
        self.place.join(path.parent().unwrap_or(path))
    }

    pub fn is_template(&self) -> bool {
        has_extension(&self.place.path, &["gotmpl"])
    }
}

pub struct StateReader<'a> {
    pub context: &'a BuildContext,
    pub reads: BTreeSet<PathBuf>,
    /// What was left out, though the rest can be built.
    pub gaps: Vec<BuildGap>,
}

impl<'a> StateReader<'a> {
    pub fn new(context: &'a BuildContext) -> Self {
        Self {
            context,
            reads: BTreeSet::new(),
            gaps: Vec::new(),
        }
    }

    pub fn add_gap(&mut self, gap: BuildGap) {
        if !self.gaps.iter().any(|known| known.site == gap.site) {
            self.gaps.push(gap);
        }
    }

    pub fn read(&mut self, place: &RootedPath, site: &SourceSpan) -> Result<TextFile, BuildGap> {
        let read = self.context.files.read(place);
        let (path, file) = read.map_err(|cause| self.unreadable_file(place, &cause, site))?;
        self.reads.insert(path.clone());
        Ok(TextFile {
            place: place.join(path),
            text: file.text(),
        })
    }

    /// The files that a path, a glob or an address stands for. With `may_be_missing` there may be none.
    pub fn files_named(
        &mut self,
        folder: &RootedPath,
        name: &str,
        site: &SourceSpan,
        may_be_missing: bool,
    ) -> Result<Vec<RootedPath>, BuildGap> {
        unknowns::require_known(name, "this path", site)?;
        if let Some(copy) = self.remote(name, site) {
            return Ok(vec![copy?]);
        }
        let mut files = self.context.expand(folder, name);
        files.retain(|file| self.context.files.is_file(file));
        if !files.is_empty() {
            return Ok(files);
        }
        if may_be_missing {
            self.note_if_out_of_sight(&folder.join(name), site);
            return Ok(files);
        }
        if is_glob(name) {
            return Err(unreadable(site, format!("{name} matches no file")));
        }
        Ok(vec![folder.join(name)])
    }

    /// A file that is kept out of git may be missing, but on the machine that deploys it is not.
    fn note_if_out_of_sight(&mut self, place: &RootedPath, site: &SourceSpan) {
        if let Err(cause @ (Unreadable::Ignored | Unreadable::Outside)) =
            self.context.files.resolve(place)
        {
            self.add_gap(self.unreadable_file(place, &cause, site));
        }
    }

    fn unreadable_file(
        &self,
        place: &RootedPath,
        cause: &Unreadable,
        site: &SourceSpan,
    ) -> BuildGap {
        let name = self.context.show(&normalise(&place.path));
        unreadable(site, format!("{name} {cause}"))
    }

    /// The local copy of what an address such as `git::URL@PATH?ref=REF` names. `None` for a path.
    pub fn remote(&self, address: &str, site: &SourceSpan) -> Option<Result<RootedPath, BuildGap>> {
        let (scheme, _) = address.split_once("://")?;
        if url::is_http(address) {
            let remote = Remote::File(address.into());
            return Some(self.context.find_remote(&remote, site));
        }
        let Some(address) = address
            .strip_prefix("git::")
            .or(address.strip_prefix("git+"))
        else {
            let message = format!("strew cannot read from `{scheme}://`");
            let help =
                "keep a copy in the repository, or accept this gap with a suppression comment";
            return Some(Err(lacks(Reason::NotOffline, site, message, help)));
        };
        let (remote, path) = git_address(address);
        let copy = self.context.find_remote(&remote, site);
        Some(copy.map(|copy| copy.join(path)))
    }

    /// The maps in a file, which is rendered if its name says that it is a template.
    pub fn maps_in(
        &mut self,
        file: &TextFile,
        content: ContentKind,
        data: &TemplateData,
    ) -> Result<Vec<SourcedNode>, BuildGap> {
        if !file.is_template() {
            return parse(file, file.whole(), content);
        }
        self.render_part(file, file.whole(), &file.folder(), content, data)
    }

    /// The maps that a part of a file yields. `folder` is where its paths and helpers are looked for.
    pub fn render_part(
        &mut self,
        file: &TextFile,
        part: Range<usize>,
        folder: &RootedPath,
        content: ContentKind,
        data: &TemplateData,
    ) -> Result<Vec<SourcedNode>, BuildGap> {
        let rendered = self
            .run(&file.text[part.clone()], folder, data)
            .map_err(|error| not_rendered(&file.site(in_file(&part, error.at)), &error.message))?;
        for block in &rendered.undecided {
            let at = in_file(&part, block.at.clone());
            if unknowns::block_matters(&file.text, at.clone(), content) {
                self.add_gap(unknowns::gap(&block.name, "this condition", &file.site(at)));
            }
        }
        maps(&rendered.text, content, |span| {
            file.site(in_file(&part, rendered.source_of(span.range())))
        })
    }

    /// One string, which is written at `site`.
    pub fn render_text(
        &mut self,
        text: &str,
        site: &SourceSpan,
        folder: &RootedPath,
        data: &TemplateData,
    ) -> Result<String, BuildGap> {
        if !text.contains("{{") {
            return Ok(text.into());
        }
        let rendered = self
            .run(text, folder, data)
            .map_err(|error| not_rendered(site, &error.message))?;
        Ok(match rendered.undecided.first() {
            Some(block) => unknown::mark(&block.name),
            None => rendered.text,
        })
    }

    fn run(
        &mut self,
        text: &str,
        folder: &RootedPath,
        data: &TemplateData,
    ) -> Result<Rendered, TemplateError> {
        let dialect = HelmfileDialect {
            context: self.context,
            folder,
            missing_key: data.missing_key,
            reads: RefCell::default(),
        };
        let mut engine = Engine::new(&dialect);
        for place in self.context.expand(folder, "_*.tpl") {
            let Ok((path, helpers)) = self.context.files.read(&place) else {
                continue;
            };
            engine
                .define(&helpers.text())
                .map_err(|error| TemplateError {
                    message: format!("in {}, {}", self.context.show(&path), error.message),
                    at: 0..0,
                })?;
            self.reads.insert(path);
        }
        let rendered = engine.render(text, &data.go_value());
        self.reads.extend(dialect.reads.take());
        rendered
    }
}

/// The maps in a part of a file that is no template.
pub fn parse(
    file: &TextFile,
    part: Range<usize>,
    content: ContentKind,
) -> Result<Vec<SourcedNode>, BuildGap> {
    maps(&file.text[part.clone()], content, |span| {
        file.site(in_file(&part, span.range()))
    })
}

fn in_file(part: &Range<usize>, in_part: Range<usize>) -> Range<usize> {
    part.start + in_part.start..part.start + in_part.end
}

/// `site_of` tells where a span of the text is written.
fn maps(
    text: &str,
    content: ContentKind,
    site_of: impl Fn(Span) -> SourceSpan,
) -> Result<Vec<SourcedNode>, BuildGap> {
    let mut maps = Vec::new();
    for document in Documents::new(text) {
        let mut node = document.root.map_err(|problem| {
            let (site, line) = (site_of(problem.span), line_at(text, problem.span));
            match unknown::name_in(line) {
                Some(name) => unknowns::gap(name, "what is written here", &site),
                None => refused(&site, format!("it is not YAML: {}", problem.message)),
            }
        })?;
        let site = site_of(node.span);
        if node.is_null() {
            continue;
        }
        unknowns::require_known(node.text(), "all of this file", &site)?;
        if !node.is_map() {
            let cause = format!("it is {}, and no map", node.type_name());
            return Err(refused(&site, cause));
        }
        if content != ContentKind::ChartValues {
            read_as_helmfile(&mut node, text, content == ContentKind::State);
        }
        node.map_spans(&|span| site_of(span).span);
        maps.push(SourcedNode { site, node });
    }
    Ok(maps)
}

fn line_at(text: &str, span: Span) -> &str {
    let before = text.get(..span.start as usize).unwrap_or_default();
    let start = before.rfind('\n').map_or(0, |at| at + 1);
    text[start..].lines().next().unwrap_or_default()
}

pub fn first_document_as_helmfile(text: &str) -> Result<Node, String> {
    let mut node = first_document(text)?;
    read_as_helmfile(&mut node, text, false);
    Ok(node)
}

/// helmfile reads YAML 1.2, in which `on` and `no` are strings. Outside `values`, a state has typed fields.
fn read_as_helmfile(node: &mut Node, text: &str, is_typed: bool) {
    let spelling = spelling(node.span, text);
    match &mut node.value {
        Value::Bool(truth) if !spelling.eq_ignore_ascii_case(&truth.to_string()) => {
            node.value = Value::Str(spelling.into());
        }
        Value::List(items) => {
            for item in items {
                read_as_helmfile(item, text, is_typed);
            }
        }
        Value::Map(entries) => {
            for entry in entries {
                if matches!(entry.key.as_str(), "true" | "false") {
                    entry.key = self::spelling(entry.key_span, text)
                        .trim_matches(['"', '\''])
                        .into();
                }
                let is_number = matches!(entry.value.value, Value::Int(_) | Value::Float(_));
                if is_typed && is_number && SPELT.contains(&entry.key.as_str()) {
                    entry.value.value = Value::Str(self::spelling(entry.value.span, text).into());
                }
                read_as_helmfile(&mut entry.value, text, is_typed && !holds_data(&entry.key));
            }
        }
        _ => {}
    }
}

fn holds_data(field: &str) -> bool {
    field.starts_with("values") || field.ends_with("Patches") || field == "transformers"
}

/// A scalar's text, without its anchor or tag.
fn spelling(span: Span, text: &str) -> &str {
    span.of(text).rsplit(' ').next().unwrap_or_default()
}

/// `URL@PATH?ref=REF`, where the URL may have a user's name before another `@`.
fn git_address(address: &str) -> (Remote, &str) {
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    let reference = query.split('&').find_map(|pair| pair.strip_prefix("ref="));
    let (url, path) = match address.rsplit_once('@') {
        Some((url, path)) if url.matches('/').count() > 2 => (url, path),
        _ => (address, ""),
    };
    let remote = Remote::Git {
        url: url.into(),
        reference: GitReference::named(reference.unwrap_or_default()),
    };
    (remote, path.trim_start_matches('/'))
}

fn unreadable(site: &SourceSpan, message: String) -> BuildGap {
    let help = "correct the path, or add the file to git";
    lacks(Reason::BuildFailed, site, message, help)
}

fn not_rendered(site: &SourceSpan, cause: &str) -> BuildGap {
    let cause =
        crate::build::secrets::BuildSecrets::default().quote(&unknown::with_stand_ins(cause));
    let message = format!("this template cannot be rendered: {cause}");
    let help = "mend it, or give the environment the value that it lacks";
    lacks(Reason::BuildFailed, site, message, help)
}
