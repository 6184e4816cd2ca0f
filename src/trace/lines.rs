//! Outlines of texts that are no YAML, read line by line: Helm templates, and files of `NAME=value`.

use super::outline::{Form, Outline, OutlineField};
use crate::yaml::{self, Span, Step};

/// Takes the template for block YAML, and leaves out the lines that are only an action. Both sides of an `if` are kept.
pub fn of_template(text: &str) -> Outline {
    let mut reader = TemplateLines {
        text,
        outline: Outline::default(),
        open: Vec::new(),
    };
    for (start, line) in lines(text) {
        let content = line.trim_start();
        if line.starts_with("---") {
            reader.open.clear();
        } else if !content.is_empty() && !content.starts_with('#') && !content.starts_with("{{") {
            let indent = line.len() - content.len();
            reader.add_line(start + indent, indent, content);
        }
    }
    reader.outline
}

pub fn of_variables(text: &str) -> Outline {
    let mut outline = Outline::default();
    let root = outline.push(root(Span::new(0, text.len())));
    for (start, line) in lines(text) {
        if let Some((name, value)) = line.split_once('=').filter(|_| !line.starts_with('#')) {
            let key_span = Span::new(start, start + name.len());
            let span = Span::new(start + name.len() + 1, start + line.len());
            let step = Step::Key(name.trim().into());
            let field = outline.push(OutlineField::new(
                Some(root),
                step,
                key_span,
                span,
                Form::Bytes,
            ));
            outline.fields[field].value = Some(value.into());
        }
    }
    outline
}

fn root(span: Span) -> OutlineField {
    OutlineField::new(None, Step::Index(0), Span::default(), span, Form::Bytes)
}

/// Each with its offset, and without the space at its end.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |start, line| {
        let found = (*start, line.trim_end());
        *start += line.len();
        Some(found)
    })
}

struct TemplateLines<'a> {
    text: &'a str,
    outline: Outline,
    /// The fields that later lines may lie in, each with its column. The first is the document.
    open: Vec<(usize, usize)>,
}

impl TemplateLines<'_> {
    fn add_line(&mut self, mut start: usize, mut column: usize, mut content: &str) {
        let end = start + content.len();
        if self.open.is_empty() {
            let document = self.outline.push(root(Span::new(start, end)));
            self.open.push((0, document));
        }
        let mut item = None;
        while let Some(rest) = content.strip_prefix("- ").map(str::trim_start) {
            // A dash may stand in its key's column, so it counts as one further in.
            let width = content.len() - rest.len();
            let span = Span::new(start + width, end);
            item = Some(self.open_field(column + 1, Step::Index(0), Span::default(), span));
            (start, column, content) = (start + width, column + width, rest);
        }
        if let Some((key, value)) = split_key(content) {
            let key_span = Span::new(start, start + key.len());
            let step = Step::Key(key.trim_matches(['"', '\'']).into());
            let field = self.open_field(column, step, key_span, Span::new(end - value.len(), end));
            self.set_value(field, end - value.len(), value);
        } else if let Some(item) = item {
            self.set_value(item, start, content);
        }
    }

    fn open_field(&mut self, column: usize, step: Step, key_span: Span, span: Span) -> usize {
        while self.open.len() > 1 && self.open.last().is_some_and(|(open, _)| *open >= column) {
            self.open.pop();
        }
        let parent = self.open.last().map(|(_, field)| *field);
        let field = self
            .outline
            .push(OutlineField::new(parent, step, key_span, span, Form::Bytes));
        self.open.push((column, field));
        field
    }

    fn set_value(&mut self, field: usize, start: usize, value: &str) {
        let value = value.split(" #").next().unwrap_or_default().trim_end();
        if value.is_empty() || value.starts_with('#') {
            return;
        }
        self.outline.fields[field].span = Span::new(start, start + value.len());
        let parsed = yaml::parse_one(value)
            .ok()
            .filter(|_| !value.contains("{{"));
        match parsed {
            Some(mut flow) if !flow.entries().is_empty() || !flow.items().is_empty() => {
                flow.map_spans(&|span| {
                    Span::new(start + span.start as usize, start + span.end as usize)
                });
                self.outline.add_flow(field, &flow, self.text);
            }
            _ => {
                let field = &mut self.outline.fields[field];
                field.value = Some(value.trim_matches(['"', '\'']).into());
                field.is_number = value.parse::<i64>().is_ok();
            }
        }
    }
}

fn split_key(content: &str) -> Option<(&str, &str)> {
    if content.starts_with(['{', '[']) {
        return None;
    }
    match content.split_once(": ") {
        Some((key, value)) => Some((key, value.trim_start())),
        None => Some((content.strip_suffix(':')?, "")),
    }
}
