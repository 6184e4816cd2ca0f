//! Go's `text/template` with Sprig's functions, for helmfile, ApplicationSets and ResourceSets.
//!
//! A template yields what it yields in Go, or an error, and never something else. What only the deploying machine
//! knows, such as its environment or the time, is carried as an unknown value. Each byte of the output knows the
//! place in the template that wrote it. Helm can give neither, and referees the rest in the live suite.

mod execute;
mod format;
mod functions;
mod parse;
pub mod unknown;
mod value;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

pub use functions::{call_shared, is_among};
pub use value::{GoValue, MapType};

use crate::yaml::{self, Node, Span};
use parse::GoItem;

/// How deeply brackets, blocks and values may nest.
const MAX_NESTING: usize = 64;
/// The most that a template, or one function, may yield.
const MAX_BYTES: usize = 8 << 20;

/// What a program adds to Go and Sprig.
pub trait Dialect {
    /// Its own functions win over Sprig's. `include` and `tpl` are only named here: the engine runs them.
    fn has_function(&self, name: &str) -> bool;

    /// `None` if the function takes no such arguments.
    fn call(&self, name: &str, arguments: &[GoValue]) -> Result<Option<GoValue>, String>;

    fn missing_key(&self) -> MissingKey;

    /// What opens an action, and what closes it.
    fn delimiters(&self) -> [&'static str; 2] {
        ["{{", "}}"]
    }
}

/// What `.name` is in a map that lacks it. The first three are Go's `missingkey` options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingKey {
    Invalid,
    Zero,
    Error,
    /// Some of the data could not be read, and may have it.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct TemplateError {
    pub message: String,
    /// The action that failed, or that led to the failure.
    pub at: Range<usize>,
}

pub struct Engine<'a> {
    dialect: &'a dyn Dialect,
    definitions: HashMap<String, Rc<[GoItem]>>,
}

impl<'a> Engine<'a> {
    pub fn new(dialect: &'a dyn Dialect) -> Self {
        Self {
            dialect,
            definitions: HashMap::new(),
        }
    }

    /// Takes in the `define` blocks of a file of helpers.
    pub fn define(&mut self, text: &str) -> Result<(), TemplateError> {
        let helpers = parse::parse(text, self.dialect)?;
        self.definitions.extend(helpers.definitions);
        Ok(())
    }

    pub fn render(&self, text: &str, dot: &GoValue) -> Result<Rendered, TemplateError> {
        let template = parse::parse(text, self.dialect)?;
        let mut definitions = self.definitions.clone();
        definitions.extend(template.definitions);
        execute::execute(&template.items, dot, definitions, self.dialect)
    }
}

/// Replaces each string and key of a tree for which `edit` gives another. It is told where each is written.
pub fn edit_strings<E>(
    node: &mut Node,
    edit: &mut impl FnMut(&str, Span) -> Result<Option<String>, E>,
) -> Result<(), E> {
    match &mut node.value {
        yaml::Value::Str(text) => {
            if let Some(edited) = edit(text, node.span)? {
                *text = edited.into();
            }
        }
        yaml::Value::List(items) => {
            for item in items {
                edit_strings(item, edit)?;
            }
        }
        yaml::Value::Map(entries) => {
            for entry in entries {
                if let Some(edited) = edit(&entry.key, entry.key_span)? {
                    entry.key = edited.into();
                }
                edit_strings(&mut entry.value, edit)?;
            }
        }
        _ => {}
    }
    Ok(())
}

#[derive(Debug, Default)]
pub struct Rendered {
    pub text: String,
    /// The blocks whose condition is unknown. Each was run as if that were false.
    pub undecided: Vec<Undecided>,
    /// In the order of the text.
    pieces: Vec<OutputPiece>,
}

#[derive(Clone, Debug)]
pub struct Undecided {
    /// The block in the template, or the action that led to it.
    pub at: Range<usize>,
    /// The name of the unknown value.
    pub name: String,
}

#[derive(Debug)]
struct OutputPiece {
    /// Where it begins in the output.
    start: usize,
    source: Range<usize>,
    /// It is the template's own text, and not what an action printed.
    is_literal: bool,
}

impl Rendered {
    /// The bytes of the template that wrote these bytes of the output.
    pub fn source_of(&self, output: Range<usize>) -> Range<usize> {
        let last = output.end.saturating_sub(1).max(output.start);
        let (Some(first), Some(last)) = (self.piece_at(output.start), self.piece_at(last)) else {
            return 0..0;
        };
        let mut source = first.source.start..last.source.end;
        if first.is_literal {
            source.start += output.start - first.start;
        }
        if last.is_literal {
            source.end = last.source.start + (output.end - last.start);
        }
        source
    }

    fn piece_at(&self, offset: usize) -> Option<&OutputPiece> {
        let after = self.pieces.partition_point(|piece| piece.start <= offset);
        self.pieces.get(after.checked_sub(1)?)
    }
}

#[cfg(test)]
mod tests;
