//! The generators of an ApplicationSet whose rows follow from files alone.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::template::{Parameters, Syntax, flatten, refusal};
use super::{glob, source, split_pattern, sprig};
use crate::build::files::RootedPath;
use crate::build::first_document;
use crate::build::gitops::estate::Resolver;
use crate::build::gitops::object::{Object, stated};
use crate::deployed::{BuildGap, Layer, Role, SourceSpan, Text};
use crate::gap::Reason;
use crate::kube::{LabelSelector, Labels};
use crate::paths::{has_extension, show};
use crate::yaml::Node;

/// A matrix multiplies them.
const MAX_ROWS: usize = 5_000;
/// Argo CD allows a matrix or a merge within another, and no deeper.
const MAX_NESTING: usize = 2;

/// The parameters of one Application, and where they are written.
#[derive(Clone, Default)]
pub struct Row {
    pub parameters: Parameters,
    pub layers: Vec<Layer>,
    pub reads: Vec<PathBuf>,
}

impl Row {
    /// Takes in another row, whose parameters win.
    fn overlay(mut self, other: &Self) -> Self {
        overlay(&mut self.parameters, &other.parameters);
        self.layers.extend(other.layers.iter().cloned());
        self.reads.extend(other.reads.iter().cloned());
        self
    }
}

fn overlay(under: &mut Parameters, over: &Parameters) {
    for (key, value) in over {
        match (under.get_mut(key), value) {
            (Some(Json::Object(inner)), Json::Object(value)) => overlay(inner, value),
            _ => drop(under.insert(key.clone(), value.clone())),
        }
    }
}

type Rows = Result<Vec<Row>, BuildGap>;

pub struct Generators<'a> {
    estate: &'a Resolver<'a>,
    set: &'a Object,
    syntax: Syntax,
    nesting: usize,
    /// What makes the rows unsure, though there are some.
    pub doubts: Vec<BuildGap>,
}

impl<'a> Generators<'a> {
    pub fn new(estate: &'a Resolver<'a>, set: &'a Object, syntax: Syntax) -> Self {
        Self {
            estate,
            set,
            syntax,
            nesting: 0,
            doubts: Vec::new(),
        }
    }

    pub fn rows(&mut self, generator: &Node) -> Rows {
        let Some(entry) = generator
            .entries()
            .iter()
            .find(|entry| entry.key != "selector")
        else {
            return Err(self.refused(generator, "a generator is empty"));
        };
        let fields = &entry.value;
        let mut rows = match entry.key.as_str() {
            "list" => self.list(fields)?,
            "git" => self.git(fields)?,
            "matrix" => self.nested(fields, Self::matrix)?,
            "merge" => self.nested(fields, Self::merge)?,
            other => {
                let message =
                    format!("the rows of a `{other}` generator are known only to Argo CD");
                let help = "write them out in a `list` generator, or list the releases under `build.releases` \
                            and accept this gap with a suppression comment";
                return Err(self.set.lacks(Reason::NotOffline, generator, message, help));
            }
        };
        if generator["selector"].is_map() {
            let selector = LabelSelector::read(&generator["selector"]);
            let tests = row_tests(&selector)
                .ok_or_else(|| self.refused(generator, "a selector has an unknown operator"))?;
            rows.retain(|row| {
                let flat = flatten(&row.parameters);
                tests.iter().all(|term| term.holds(&flat))
            });
        }
        Ok(rows)
    }

    fn refused(&self, at: &Node, cause: &str) -> BuildGap {
        let message = format!("{} cannot be expanded: {cause}", self.set.title());
        self.set
            .lacks(Reason::BuildFailed, at, message, "mend the generator")
    }

    /// Plain templates know only flat names, such as `a.b`.
    fn parameters(&self, written: Json) -> Parameters {
        let Json::Object(nested) = written else {
            return Parameters::new();
        };
        match self.syntax {
            Syntax::Plain => flatten(&nested)
                .into_iter()
                .map(|(key, value)| (key, value.into()))
                .collect(),
            Syntax::Go { .. } => nested,
        }
    }

    fn list(&self, fields: &Node) -> Rows {
        let row = |element: &Node, at: &Node| Row {
            parameters: self.parameters(element.data()),
            layers: vec![self.set.piece(at).layer(Role::Element)],
            reads: Vec::new(),
        };
        let mut rows: Vec<_> = fields["elements"]
            .items()
            .iter()
            .map(|it| row(it, it))
            .collect();
        let more = &fields["elementsYaml"];
        let elements = first_document(more.text()).map_err(|cause| self.refused(more, &cause))?;
        rows.extend(elements.items().iter().map(|element| row(element, more)));
        Ok(rows)
    }

    fn git(&mut self, fields: &Node) -> Rows {
        let checkout = source::check_out(self.estate, self.set, fields, &fields["revision"])?;
        self.doubts.extend(checkout.doubt);
        let root = &checkout.root;
        let mut rows = Vec::new();
        let folders = |pattern: &str| self.folders_matching(root, pattern);
        for folder in chosen(&fields["directories"], folders, false) {
            rows.push(Row {
                parameters: self.path_parameters(fields, &folder, None),
                ..Row::default()
            });
        }
        let files = |pattern: &str| self.files_below(root, pattern);
        for name in chosen(&fields["files"], files, true) {
            rows.extend(self.rows_of_file(fields, root, &name)?);
        }
        for row in &mut rows {
            self.add_values(row, &fields["values"])?;
        }
        Ok(rows)
    }

    /// Each part of the pattern stands for one level of folders.
    fn folders_matching(&self, root: &RootedPath, pattern: &str) -> Vec<PathBuf> {
        let files = &self.estate.context.files;
        let mut found = vec![PathBuf::new()];
        for part in pattern.split('/') {
            let matcher = glob(part, false);
            let mut inner = Vec::new();
            for parent in found {
                let children = files
                    .folder(&root.join(&parent))
                    .map(|it| files.children(&it));
                for child in children.unwrap_or_default() {
                    let name = child.path.file_name().unwrap_or_default().to_string_lossy();
                    let is_folder = !files.is_link(&child.path) && files.folder(&child).is_ok();
                    let matches = matcher.as_ref().is_some_and(|it| it.is_match(&*name));
                    if is_folder && matches && !name.starts_with('.') {
                        inner.push(parent.join(&*name));
                    }
                }
            }
            found = inner;
        }
        found
    }

    /// The files that a pattern could match.
    fn files_below(&self, root: &RootedPath, pattern: &str) -> Vec<PathBuf> {
        let (folder, _) = split_pattern(pattern);
        let names = self
            .estate
            .context
            .files
            .below(&root.join(folder))
            .unwrap_or_default();
        let mut names: Vec<_> = names
            .iter()
            .map(|name| Path::new(folder).join(name))
            .collect();
        names.retain(|name| {
            !has_extension(name, &["yaml", "yml", "json"])
                || !self
                    .estate
                    .written
                    .is_ignored_by_git(&crate::paths::normalise(&root.path.join(name)))
        });
        names
    }

    fn rows_of_file(&self, fields: &Node, root: &RootedPath, name: &Path) -> Rows {
        let context = self.estate.context;
        let refused = |cause: String| self.refused(fields, &format!("{} {cause}", show(name)));
        let (path, file) = context
            .files
            .read(&root.join(name))
            .map_err(|cause| refused(cause.to_string()))?;
        let content = first_document(&file.text())
            .map_err(|cause| refused(format!("does not parse: {cause}")))?;
        let objects = if content.is_list() {
            content.items()
        } else {
            std::slice::from_ref(&content)
        };
        let folder = name
            .parent()
            .filter(|it| !it.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let mut rows = Vec::new();
        for object in objects {
            let mut row = Row {
                parameters: self.parameters(object.data()),
                ..Row::default()
            };
            row.parameters.extend(self.path_parameters(
                fields,
                folder,
                name.file_name().and_then(|it| it.to_str()),
            ));
            if context.is_of_revision(&path) {
                let site = SourceSpan {
                    text: Text::File(path.clone()),
                    span: object.span,
                };
                row.layers.push(Layer {
                    role: Role::Element,
                    site,
                });
                row.reads.push(path.clone());
            }
            rows.push(row);
        }
        Ok(rows)
    }

    fn path_parameters(&self, fields: &Node, folder: &Path, file: Option<&str>) -> Parameters {
        let path = show(folder);
        let segments: Vec<_> = path.split('/').collect();
        let basename = segments.last().copied().unwrap_or_default();
        let mut about =
            json!({"basename": basename, "basenameNormalized": sprig::normalize(basename)});
        if let Some(file) = file {
            about["filename"] = file.into();
            about["filenameNormalized"] = sprig::normalize(file).into();
        }
        let mut parameters = json!({});
        if self.syntax == Syntax::Plain {
            parameters = self.parameters(json!({"path": about})).into();
            for (index, segment) in segments.iter().enumerate() {
                parameters[format!("path[{index}]")] = (*segment).into();
            }
            parameters["path"] = path.into();
        } else {
            about["segments"] = segments.into();
            about["path"] = path.into();
            parameters["path"] = about;
        }
        self.parameters(match stated(&fields["pathParamPrefix"]) {
            Some(prefix) => json!({prefix: parameters}),
            None => parameters,
        })
    }

    /// A generator's `values` are templates, filled from the rest of the row.
    fn add_values(&self, row: &mut Row, written: &Node) -> Result<(), BuildGap> {
        if written.entries().is_empty() {
            return Ok(());
        }
        let mut values = written.clone();
        let rendered = self
            .syntax
            .renderer(&row.parameters)
            .render_node(&mut values);
        rendered.map_err(|cause| refusal(self.set, written, &cause))?;
        overlay(
            &mut row.parameters,
            &self.parameters(json!({"values": values})),
        );
        row.layers
            .push(self.set.piece(written).layer(Role::Element));
        Ok(())
    }

    fn nested(&mut self, fields: &Node, combine: fn(&mut Self, &Node) -> Rows) -> Rows {
        if self.nesting == MAX_NESTING {
            return Err(self.refused(fields, "its generators are nested too deeply"));
        }
        self.nesting += 1;
        let rows = combine(self, fields);
        self.nesting -= 1;
        rows
    }

    fn matrix(&mut self, fields: &Node) -> Rows {
        let [first, second] = fields["generators"].items() else {
            return Err(self.refused(fields, "a matrix takes exactly two generators"));
        };
        let mut rows = Vec::new();
        for left in self.rows(first)? {
            let second = self.filled(second, &left)?;
            for right in self.rows(&second)? {
                let differs = |(key, value): (&String, &Json)| {
                    right.parameters.get(key).is_some_and(|it| it != value)
                };
                if self.syntax == Syntax::Plain && left.parameters.iter().any(differs) {
                    return Err(
                        self.refused(fields, "both generators of a matrix set one parameter")
                    );
                }
                rows.push(right.overlay(&left));
            }
            if rows.len() > MAX_ROWS {
                return Err(
                    self.refused(fields, &format!("a matrix has more than {MAX_ROWS} rows"))
                );
            }
        }
        Ok(rows)
    }

    /// The second generator of a matrix, with a row of the first in it.
    fn filled(&self, generator: &Node, row: &Row) -> Result<Node, BuildGap> {
        let mut filled = generator.clone();
        let rendered = self
            .syntax
            .renderer(&row.parameters)
            .render_node(&mut filled);
        rendered.map_err(|cause| refusal(self.set, generator, &cause))?;
        Ok(filled)
    }

    fn merge(&mut self, fields: &Node) -> Rows {
        let keys = fields["mergeKeys"].scalars();
        let ([first, later @ ..], false) = (fields["generators"].items(), keys.is_empty()) else {
            return Err(self.refused(fields, "a merge needs generators and `mergeKeys`"));
        };
        let key_of = |row: &Row| {
            let flat = flatten(&row.parameters);
            Vec::from_iter(keys.iter().map(|key| flat.get(key).cloned()))
        };
        let mut rows = self.rows(first)?;
        for generator in later {
            let overrides: std::collections::HashMap<_, _> = self
                .rows(generator)?
                .into_iter()
                .map(|row| (key_of(&row), row))
                .collect();
            for row in &mut rows {
                if let Some(other) = overrides.get(&key_of(row)) {
                    *row = std::mem::take(row).overlay(other);
                }
            }
        }
        Ok(rows)
    }
}

/// The paths that some entry includes and none excludes, in order.
fn chosen(
    entries: &Node,
    candidates: impl Fn(&str) -> Vec<PathBuf>,
    crosses_folders: bool,
) -> Vec<PathBuf> {
    let (excluding, including): (Vec<_>, Vec<_>) = entries
        .items()
        .iter()
        .partition(|entry| entry["exclude"].bool() == Some(true));
    let pattern = |entry: &Node| {
        entry["path"]
            .text()
            .trim_start_matches("./")
            .trim_matches('/')
            .to_owned()
    };
    let matcher = |entry: &Node| glob(&pattern(entry), crosses_folders);
    let mut paths = Vec::new();
    for entry in including {
        let matcher = matcher(entry);
        let matches = |path: &PathBuf| matcher.as_ref().is_some_and(|it| it.is_match(path));
        paths.extend(candidates(&pattern(entry)).into_iter().filter(matches));
    }
    for matcher in excluding.into_iter().filter_map(matcher) {
        paths.retain(|path| !matcher.is_match(path));
    }
    paths.sort();
    paths.dedup();
    paths
}

/// A selector's terms. Unlike those for labels, they may name any text, such as a URL.
fn row_tests(selector: &LabelSelector) -> Option<Vec<crate::kube::Term>> {
    use crate::kube::{Selector, Term, Test};
    let equal = Selector::of(selector.match_labels.as_ref().unwrap_or(&Labels::new()));
    let mut terms = equal.terms().to_vec();
    for expression in selector.match_expressions.iter().flatten() {
        terms.push(Term {
            key: expression.key.clone(),
            test: Test::new(
                &expression.operator,
                expression.values.as_deref().unwrap_or_default(),
            )?,
        });
    }
    Some(terms)
}
