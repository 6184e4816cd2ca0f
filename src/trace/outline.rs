//! A text as a flat list of its fields, so that values can be looked up wherever they stand.
//!
//! An outline goes on into strings that hold YAML or a template of it, and shows a JSON patch's value below the fields
//! that its pointer names.

use super::lines;
use crate::manifests::StringSource;
use crate::yaml::{Documents, Node, Span, Step, Text, Value};

/// How deep strings are followed into strings: an inline patch, its values, and in those a template for `tpl`.
const MOST_NESTING: usize = 3;

/// The fields are in the order of the text, each after its parent.
#[derive(Default)]
pub struct Outline {
    pub fields: Vec<OutlineField>,
    /// One for each document.
    roots: Vec<usize>,
}

#[derive(Clone)]
pub struct OutlineField {
    /// `None` for the root of a document.
    pub parent: Option<usize>,
    pub step: Step,
    /// Empty for an item of a list.
    pub key_span: Span,
    pub span: Span,
    /// `None` for a map or a list that has fields of its own.
    pub value: Option<Text>,
    pub is_number: bool,
    pub form: Form,
}

/// How a field is written, and so how it can be changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A node of this document of the file.
    Node(Span),
    /// The bytes `inner` of the value of the string that is field `string`.
    InString { string: usize, inner: Span },
    /// Bytes of a text that is no YAML, such as a template.
    Bytes,
    /// A step of a JSON patch's pointer.
    Implied,
}

impl OutlineField {
    pub fn new(parent: Option<usize>, step: Step, key_span: Span, span: Span, form: Form) -> Self {
        Self {
            parent,
            step,
            key_span,
            span,
            value: None,
            is_number: false,
            form,
        }
    }

    /// Its value, or else nothing.
    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    pub fn key(&self) -> Option<&str> {
        match &self.step {
            Step::Key(key) => Some(key),
            Step::Index(_) => None,
        }
    }

    /// From its key, if it has one, to the end of its value.
    pub fn extent(&self) -> Span {
        if self.key_span == Span::default() || self.key_span.start > self.span.end {
            return self.span;
        }
        Span {
            start: self.key_span.start,
            end: self.span.end.max(self.key_span.end),
        }
    }

    /// Whether the two have the same key, or are both items of lists.
    pub fn is_like(&self, other: &OutlineField) -> bool {
        self.key() == other.key() && self.parent.is_some() == other.parent.is_some()
    }
}

/// The text that the nodes being added were parsed from.
#[derive(Clone, Copy)]
struct Within<'a> {
    text: &'a str,
    document: Span,
    /// How many strings hold that text.
    nesting: usize,
}

impl Outline {
    pub fn of_yaml(text: &str) -> Self {
        Self::of_documents(text, 0)
    }

    /// What is no YAML may be a template of it: a string for `tpl`, or a file for helmfile.
    fn of_documents(text: &str, nesting: usize) -> Self {
        let mut outline = Self::default();
        for (index, document) in Documents::without_schemas(text).enumerate() {
            if document.root.is_err() && text.contains("{{") {
                return lines::of_template(text);
            }
            // An empty document has no place in the text, and the fields must stay in order.
            if let Ok(root) = &document.root
                && !root.is_null()
            {
                let within = Within {
                    text,
                    document: document.span,
                    nesting,
                };
                outline.add(None, Step::Index(index), Span::default(), root, within);
            }
        }
        outline
    }

    pub fn push(&mut self, field: OutlineField) -> usize {
        if field.parent.is_none() {
            self.roots.push(self.fields.len());
        }
        self.fields.push(field);
        self.fields.len() - 1
    }

    /// For a flow map or list in a template, whose spans are already the template's.
    pub fn add_flow(&mut self, parent: usize, node: &Node, text: &str) {
        let first = self.fields.len();
        let within = Within {
            text,
            document: Span::default(),
            nesting: MOST_NESTING,
        };
        self.add_children(parent, node, within);
        for field in &mut self.fields[first..] {
            field.form = Form::Bytes;
        }
    }

    fn add(
        &mut self,
        parent: Option<usize>,
        step: Step,
        key_span: Span,
        node: &Node,
        within: Within,
    ) {
        if matches!(&step, Step::Key(key) if key == "openAPIV3Schema") {
            return;
        }
        let form = Form::Node(within.document);
        let at = self.push(OutlineField::new(parent, step, key_span, node.span, form));
        self.fields[at].value = leaf_value(node);
        self.fields[at].is_number = node.int().is_some();
        self.add_children(at, node, within);
        if within.nesting < MOST_NESTING && node.str().is_some() {
            self.add_inside_string(at, node, within);
        }
    }

    fn add_children(&mut self, at: usize, node: &Node, within: Within) {
        if node["op"].str().is_some() && node["path"].text().starts_with('/') {
            return self.add_operation(at, node, within);
        }
        for entry in node.entries() {
            let step = Step::Key(entry.key.clone());
            self.add(Some(at), step, entry.key_span, &entry.value, within);
        }
        for (index, item) in node.items().iter().enumerate() {
            self.add(Some(at), Step::Index(index), Span::default(), item, within);
        }
    }

    fn add_operation(&mut self, at: usize, operation: &Node, within: Within) {
        let Some(value) = operation.entry("value") else {
            return;
        };
        let pointer = &operation["path"];
        let mut steps = Vec::from_iter(pointer.text().split('/').skip(1).map(pointer_step));
        let Some(last) = steps.pop() else {
            return;
        };
        let (mut parent, span) = (at, self.fields[at].span);
        for step in steps {
            let implied = OutlineField::new(Some(parent), step, pointer.span, span, Form::Implied);
            parent = self.push(implied);
        }
        self.add(Some(parent), last, value.key_span, &value.value, within);
    }

    fn add_inside_string(&mut self, at: usize, string: &Node, within: Within) {
        let text = string.text();
        let may_be_yaml = text.contains(':') && (text.contains('\n') || text.starts_with('['));
        if may_be_yaml {
            let inner = Self::of_documents(text, within.nesting + 1);
            self.graft(at, inner, &StringSource::new(within.text, string));
        } else if let Some((name, value)) = text.split_once('=')
            && let Some(list) = self.fields[at].parent
            && self.fields[list].key() == Some("literals")
        {
            let (span, inner) = (self.fields[at].span, Span::new(name.len() + 1, text.len()));
            let form = Form::InString { string: at, inner };
            let literal = self.push(OutlineField::new(
                Some(at),
                Step::Key(name.into()),
                span,
                span,
                form,
            ));
            self.fields[literal].value = Some(value.trim_matches(['"', '\'']).into());
        }
    }

    /// Adds the outline of a string's value below the string, which takes the place of each document's root.
    fn graft(&mut self, string: usize, inner: Outline, source: &StringSource) {
        let mut positions = Vec::new();
        for mut field in inner.fields {
            let Some(parent) = field.parent else {
                positions.push(string);
                continue;
            };
            field.parent = Some(positions[parent]);
            if field.form != Form::Implied {
                let inner = field.span;
                field.form = Form::InString { string, inner };
            }
            if field.key_span != Span::default() {
                field.key_span = source.outer_span(field.key_span);
            }
            field.span = source.outer_span(field.span);
            positions.push(self.push(field));
        }
    }

    /// The field, and those above it up to its document's root.
    pub fn lineage(&self, at: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(at), |at| self.fields[*at].parent)
    }

    pub fn root_of(&self, at: usize) -> usize {
        self.lineage(at).last().unwrap_or(at)
    }

    /// All that lie below it.
    pub fn below(&self, at: usize) -> impl Iterator<Item = usize> + '_ {
        (at + 1..self.fields.len())
            .take_while(move |next| self.fields[*next].parent.is_some_and(|parent| parent >= at))
    }

    pub fn children(&self, at: usize) -> impl Iterator<Item = usize> + '_ {
        self.below(at)
            .filter(move |next| self.fields[*next].parent == Some(at))
    }

    pub fn child(&self, at: usize, step: &Step) -> Option<usize> {
        self.children(at)
            .find(|child| self.fields[*child].step == *step)
    }

    /// The value that these keys lead to, or else nothing.
    pub fn text_at(&self, at: usize, keys: &[&str]) -> &str {
        let mut steps = keys.iter().map(|key| Step::Key((*key).into()));
        let found = steps.try_fold(at, |at, step| self.child(at, &step));
        found.map_or("", |at| self.fields[at].text())
    }

    pub fn roots(&self) -> impl Iterator<Item = usize> + '_ {
        self.roots.iter().copied()
    }

    /// The smallest field that holds all of `span`. Of several that are as small, the outermost.
    pub fn holding(&self, span: Span) -> Option<usize> {
        let after =
            (self.roots).partition_point(|root| self.fields[*root].span.start <= span.start);
        let root = self.roots[after.checked_sub(1)?];
        let holding = [root].into_iter().chain(self.below(root)).filter(|at| {
            let (field, extent) = (&self.fields[*at], self.fields[*at].extent());
            extent.start <= span.start && span.end <= extent.end && field.form != Form::Implied
        });
        holding.min_by_key(|at| self.fields[*at].extent().range().len())
    }
}

fn leaf_value(node: &Node) -> Option<Text> {
    match &node.value {
        Value::Null => Some("null".into()),
        Value::Map(entries) => entries.is_empty().then(|| "{}".into()),
        Value::List(items) => items.is_empty().then(|| "[]".into()),
        _ => node.scalar().map(Text::from),
    }
}

fn pointer_step(step: &str) -> Step {
    match step.parse() {
        Ok(index) => Step::Index(index),
        Err(_) if step == "-" => Step::Index(0),
        Err(_) => Step::Key(step.replace("~1", "/").replace("~0", "~").into()),
    }
}
